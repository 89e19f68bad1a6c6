//! `sum` and `avg`.

use super::{Start, State, start};
use crate::cast::checked_integer;
use crate::datetime::Interval;
use crate::function::{Argument, Body, Call, Function, Returns};
use crate::library::math::float;
use crate::numeric::Numeric;
use crate::{DECIMAL_DIGITS_MAX, Datum, Result, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    use Type::{Float4, Float8, Int2, Int4, Int8};
    let mut add = |ty: Type, (total, sum): (Returns, Start), (mean, avg): (Type, Start)| {
        table.push(Function::new("sum", [ty.clone()], total, Body::Aggregate(sum), "The sum of the values."));
        table.push(Function::new("avg", [ty], mean, Body::Aggregate(avg), "The mean of the values."));
    };
    let exact_sum: Start = || start(|sum: &Sum<Numeric>, call| sum.finish(|total, _| exact_total(total, call)));
    let exact_mean: Start =
        || start(|sum: &Sum<Numeric>, call| sum.finish(|total, count| call.new_numeric(&total.divide(&count.into())?)));
    for ty in [Int2, Int4, Int8, Type::Numeric] {
        let total = if matches!(ty, Int2 | Int4) { Int8.into() } else { Returns::Computed(exact_sum_type) };
        add(ty, (total, exact_sum), (Type::Numeric, exact_mean));
    }

    let float_mean: Start = || start(|sum: &Sum<f64>, _| sum.finish(|total, count| Ok((total / count as f64).into())));
    let single_sum: Start = || start(|sum: &Sum<f32>, _| sum.finish(|total, _| Ok(f64::from(*total).into())));
    let double_sum: Start = || start(|sum: &Sum<f64>, _| sum.finish(|total, _| Ok((*total).into())));
    add(Float4, (Float4.into(), single_sum), (Float8, float_mean));
    add(Float8, (Float8.into(), double_sum), (Float8, float_mean));

    let interval_sum: Start = || start(|sum: &Sum<Interval>, _| sum.finish(|total, _| Ok((*total).into())));
    let interval_mean: Start =
        || start(|sum: &Sum<Interval>, _| sum.finish(|total, count| Ok(total.checked_div(count as f64)?.into())));
    add(Type::Interval, (Type::Interval.into(), interval_sum), (Type::Interval, interval_mean));
}

/// A sum keeps its argument's scale, unless that leaves too little room for it to grow.
fn exact_sum_type(args: &[Argument]) -> Result<Type> {
    const SCALE_MAX: u8 = 18;
    Ok(match args[0].ty.precision_and_scale() {
        Some((_, scale @ ..=SCALE_MAX)) => Type::Decimal { precision: DECIMAL_DIGITS_MAX, scale },
        _ => Type::Numeric,
    })
}

fn exact_total<'a>(total: &Numeric, call: &Call<'a>) -> Result<Datum<'a>> {
    if *call.returns == Type::Int8 { checked_integer(call.returns, total.to_i64()) } else { call.new_numeric(total) }
}

trait Addend: Clone + Send + 'static {
    fn read(call: &Call) -> Self;
    fn add(&mut self, other: Self) -> Result<()>;
}

impl Addend for Numeric {
    #[inline(always)]
    fn read(call: &Call) -> Self {
        call.numeric(0)
    }

    #[inline(always)]
    fn add(&mut self, other: Self) -> Result<()> {
        *self += other;
        Ok(())
    }
}

impl Addend for f32 {
    fn read(call: &Call) -> Self {
        call.float(0) as f32
    }

    fn add(&mut self, other: Self) -> Result<()> {
        float::add(&Type::Float4, f64::from(*self), f64::from(other)).map(|sum| *self = sum as f32)
    }
}

impl Addend for f64 {
    fn read(call: &Call) -> Self {
        call.float(0)
    }

    fn add(&mut self, other: Self) -> Result<()> {
        float::add(&Type::Float8, *self, other).map(|sum| *self = sum)
    }
}

impl Addend for Interval {
    fn read(call: &Call) -> Self {
        Interval::from_wide(call.args[0].wide())
    }

    fn add(&mut self, other: Self) -> Result<()> {
        self.checked_add(other).map(|sum| *self = sum)
    }
}

struct Sum<T> {
    total: Option<T>,
    count: i64,
}

impl<T> Default for Sum<T> {
    fn default() -> Self {
        Self { total: None, count: 0 }
    }
}

impl<T: Addend> Sum<T> {
    #[inline(always)]
    fn add(&mut self, value: T, count: i64) -> Result<()> {
        match &mut self.total {
            Some(total) => total.add(value)?,
            None => self.total = Some(value),
        }
        self.count += count;
        Ok(())
    }

    fn finish<'a>(&self, result: impl FnOnce(&T, i64) -> Result<Datum<'a>>) -> Result<Datum<'a>> {
        self.total.as_ref().map_or(Ok(Datum::Null), |total| result(total, self.count))
    }
}

impl<T: Addend> State for Sum<T> {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.add(T::read(call), 1)
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        later.total.clone().map_or(Ok(()), |total| self.add(total, later.count))
    }
}
