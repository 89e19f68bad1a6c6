//! Every function in the table, called with extreme values, gives a value of its type or an error. None panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use wimble_sql::function::{Argument, Body, Call, Function, FunctionId, Memo, Param, resolve};
use wimble_sql::{Arena, Class, Datum, Env, Type, Value, io};

use crate::samples::samples;

const CALLS_PER_FUNCTION: usize = 60;
const ROWS_PER_CALL: usize = 10;

pub fn assert_held_as(ty: &Type, value: Datum, context: &str) {
    let class = match value {
        Datum::Null => return,
        Datum::Int(_) => Class::Int,
        Datum::Float(_) => Class::Float,
        Datum::Wide(_) => Class::Wide,
        Datum::Text(_) => Class::Text,
        Datum::Bytes(_) => Class::Bytes,
    };
    assert_eq!(class, ty.class(), "{context}");
    let text = io::to_text(ty, value, &Env::default());
    if ty.is_number() {
        assert!(io::parse_text(ty, &text, &Env::default(), &Arena::new()).is_ok(), "{context} gave {text}");
    }
}

/// Arguments for the function's parameters, with `element` for those that take any type.
pub fn arguments(function: &Function, element: &Type) -> Vec<Argument<'static>> {
    let ty = |param: &Param| match param {
        Param::Is(ty) => ty.clone(),
        Param::Any | Param::Element => element.clone(),
        Param::Array | Param::DeepArray => Type::array(element.clone()),
    };
    function.params.iter().map(|param| Argument { ty: ty(param), constant: None }).collect()
}

/// The values that a parameter is called with.
pub fn choices(function: &Function, ty: &Type) -> Vec<Value> {
    let values = samples(ty).into_iter().map(|(_, value)| value);
    values.chain((!function.strict).then_some(Value::Null)).collect()
}

#[test]
fn no_kernel_panics_or_gives_another_type() {
    let (mut random, mut failed) = (StdRng::seed_from_u64(2), Vec::new());
    for id in FunctionId::all().filter(|id| id.get().name != "pg_sleep") {
        let function = id.get();
        let env = Env { dialect: function.dialect.unwrap_or_default(), ..Env::default() };
        let resolved = resolve(function.name, &arguments(function, &Type::Int4), env.dialect);
        // Functions without a description trust the binder, which alone calls them.
        let Some(resolved) = resolved.ok().filter(|resolved| resolved.function == id && !function.doc.is_empty())
        else {
            continue;
        };
        let choices: Vec<_> = resolved.params.iter().map(|ty| choices(function, ty)).collect();
        for _ in 0..CALLS_PER_FUNCTION {
            let args = choices.iter().map(|values| values.choose(&mut random).map(Value::datum));
            let Some(args) = args.collect::<Option<Vec<_>>>() else { break };
            let (arena, memo, returns) = (Arena::new(), Memo::default(), &resolved.returns);
            let call = Call { args: &args, types: &resolved.params, returns, env: &env, arena: &arena, memo: &memo };
            let context = format!("{}{args:?}", function.name);
            let check = |value| assert_held_as(returns, value, &context);
            let outcome = catch_unwind(AssertUnwindSafe(|| match function.body {
                Body::Scalar(kernel) => kernel(&call).into_iter().for_each(check),
                Body::Set(kernel) => kernel(&call).into_iter().flatten().take(ROWS_PER_CALL).flatten().for_each(check),
                _ => {}
            }));
            if outcome.is_err() {
                failed.push(context);
                break;
            }
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}
