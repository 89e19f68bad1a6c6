//! An aggregate gives the same answer however its rows are split between accumulators.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use wimble_sql::function::{Accumulator, Body, Call, FunctionId, Memo, resolve};
use wimble_sql::{Arena, Datum, Env, Type, Value, io};

use crate::kernels::{arguments, choices};

const ROWS: usize = 6;

/// Small numbers, whose sums neither overflow nor depend on their order.
fn small(ty: &Type, random: &mut StdRng) -> Option<Value> {
    let text = random.random_range(-9..10).to_string();
    let parsed = io::parse_text(ty, &text, &Env::default(), &Arena::new()).map(Datum::to_value);
    parsed.ok().filter(|_| ty.is_number() || *ty == Type::Interval)
}

#[test]
fn merging_equals_updating() {
    let (mut random, env, arena, memo) = (StdRng::seed_from_u64(3), Env::default(), Arena::new(), Memo::default());
    for function in FunctionId::all().map(FunctionId::get).filter(|function| !function.is_external()) {
        let Body::Aggregate(start) = function.body else { continue };
        let resolved = resolve(function.name, &arguments(function, &Type::Int4), env.dialect).unwrap();
        let mut value = |ty| {
            let choices = choices(function, ty);
            small(ty, &mut random).unwrap_or_else(|| choices[random.random_range(0..choices.len())].clone())
        };
        let rows: Vec<Vec<Value>> = (0..ROWS).map(|_| resolved.params.iter().map(&mut value).collect()).collect();
        let call = Call {
            args: &[],
            types: &resolved.params,
            returns: &resolved.returns,
            env: &env,
            arena: &arena,
            memo: &memo,
        };
        let accumulate = |rows: &[Vec<Value>]| -> wimble_sql::Result<Box<dyn Accumulator>> {
            let mut accumulator = start();
            for row in rows {
                accumulator.update(&Call { args: &row.iter().map(Value::datum).collect::<Vec<_>>(), ..call })?;
            }
            Ok(accumulator)
        };
        let whole = accumulate(&rows).and_then(|all| all.finish(&call));
        for split in 0..=ROWS {
            let merged = accumulate(&rows[..split]).and_then(|mut first| {
                first.merge(&*accumulate(&rows[split..])?)?;
                first.finish(&call)
            });
            match (&whole, &merged) {
                (Ok(Datum::Float(a)), Ok(Datum::Float(b))) => assert!((a - b).abs() < 1e-9, "{}", function.name),
                (Ok(Datum::Bytes(a)), Ok(Datum::Bytes(b))) if function.name == "sums of pairs" => {
                    let sums = a.as_chunks().0.iter().zip(b.as_chunks().0);
                    sums.for_each(|(a, b)| assert!((f64::from_le_bytes(*a) - f64::from_le_bytes(*b)).abs() < 1e-9));
                }
                _ => assert_eq!(whole, merged, "{}{rows:?} split at {split}", function.name),
            }
        }
    }
}
