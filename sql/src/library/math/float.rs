//! Arithmetic, rounding, powers and logarithms on floats. A finite operation never gives an infinity in silence.

use std::f64::consts::PI;

use super::doc;
use crate::cast::{checked_float, float_overflow};
use crate::function::{Call, Function, Kernel};
use crate::numeric::{bad_logarithm, complex_power, division_by_zero, negative_square_root, zero_to_negative_power};
use crate::{Datum, Result, Type};

pub(super) const RADIANS_PER_DEGREE: f64 = PI / 180.0;

const SIGNS: [(&str, &str, Kernel); 4] = [
    ("-", doc::NEGATE, |call| plain(call, |x| -x)),
    ("+", doc::PLUS, |call| Ok(call.args[0])),
    ("@", doc::ABS, |call| plain(call, f64::abs)),
    ("abs", doc::ABS, |call| plain(call, f64::abs)),
];

const ARITHMETIC: [(&str, &str, Kernel); 4] = [
    ("+", doc::ADD, |call| Ok(add(call.returns, call.float(0), call.float(1))?.into())),
    ("-", doc::SUBTRACT, |call| Ok(add(call.returns, call.float(0), -call.float(1))?.into())),
    ("*", doc::MULTIPLY, multiply),
    ("/", doc::DIVIDE, divide),
];

const UNARY: [(&str, &str, Kernel); 20] = [
    ("ceil", doc::CEIL, |call| plain(call, f64::ceil)),
    ("ceiling", doc::CEIL, |call| plain(call, f64::ceil)),
    ("floor", doc::FLOOR, |call| plain(call, f64::floor)),
    ("round", "Rounds to an integer, to the even one on a tie.", |call| plain(call, f64::round_ties_even)),
    ("trunc", doc::TRUNC, |call| plain(call, f64::trunc)),
    ("sign", doc::SIGN, |call| plain(call, |x| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)))),
    ("sqrt", doc::SQRT, sqrt),
    ("|/", doc::SQRT, sqrt),
    ("cbrt", "The cube root.", |call| plain(call, f64::cbrt)),
    ("||/", "The cube root.", |call| plain(call, f64::cbrt)),
    ("exp", doc::EXP, |call| in_range(call, f64::exp)),
    ("ln", doc::LN, |call| logarithm(call, f64::ln)),
    ("log", doc::LOG10, |call| logarithm(call, f64::log10)),
    ("log10", doc::LOG10, |call| logarithm(call, f64::log10)),
    ("degrees", "Converts radians to degrees.", |call| in_range(call, |x| x / RADIANS_PER_DEGREE)),
    ("radians", "Converts degrees to radians.", |call| in_range(call, |x| x * RADIANS_PER_DEGREE)),
    ("erf", "The error function.", |call| plain(call, libm::erf)),
    ("erfc", "The complementary error function.", |call| plain(call, libm::erfc)),
    ("gamma", "The gamma function.", gamma),
    ("lgamma", "The natural logarithm of the gamma function's absolute value.", |call| {
        Ok(checked_float(call.returns, libm::lgamma(call.float(0)), call.float(0).is_infinite(), true)?.into())
    }),
];

pub(super) fn declare(table: &mut Vec<Function>) {
    use Type::{Float4, Float8};
    for ty in [Float4, Float8] {
        table.extend(SIGNS.map(|(name, doc, kernel)| Function::scalar(name, [ty.clone()], ty.clone(), doc, kernel)));
    }
    // The mixed overloads are why a `real` and an integer give a `double precision`.
    for params in [[Float4, Float4], [Float4, Float8], [Float8, Float4], [Float8, Float8]] {
        let returns = if params.contains(&Float8) { Float8 } else { Float4 };
        table.extend(
            ARITHMETIC.map(|(name, doc, kernel)| Function::scalar(name, params.clone(), returns.clone(), doc, kernel)),
        );
    }
    table.extend(UNARY.map(|(name, doc, kernel)| Function::scalar(name, [Float8], Float8, doc, kernel)));
    table.extend(["^", "power", "pow"].map(|name| Function::scalar(name, [Float8, Float8], Float8, doc::POWER, power)));
    table.push(Function::scalar::<Type>("pi", [], Float8, "The number π.", |_| Ok(PI.into())));
}

pub(super) fn plain<'a>(call: &Call<'a>, function: impl Fn(f64) -> f64) -> Result<Datum<'a>> {
    Ok(function(call.float(0)).into())
}

/// For a function that is infinite or zero only at the infinities or at zero.
fn in_range<'a>(call: &Call<'a>, function: impl Fn(f64) -> f64) -> Result<Datum<'a>> {
    let x = call.float(0);
    Ok(checked_float(call.returns, function(x), x.is_infinite(), x.is_infinite() || x == 0.0)?.into())
}

#[inline]
pub(in crate::library) fn add(ty: &Type, a: f64, b: f64) -> Result<f64> {
    checked_float(ty, a + b, a.is_infinite() || b.is_infinite(), true)
}

fn multiply<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (a, b) = (call.float(0), call.float(1));
    Ok(checked_float(call.returns, a * b, a.is_infinite() || b.is_infinite(), a == 0.0 || b == 0.0)?.into())
}

fn divide<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (a, b) = (call.float(0), call.float(1));
    if b == 0.0 && !a.is_nan() {
        return Err(division_by_zero());
    }
    Ok(checked_float(call.returns, a / b, a.is_infinite(), a == 0.0 || b.is_infinite())?.into())
}

fn sqrt<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.float(0) < 0.0 { Err(negative_square_root()) } else { plain(call, f64::sqrt) }
}

fn logarithm<'a>(call: &Call<'a>, function: fn(f64) -> f64) -> Result<Datum<'a>> {
    if call.float(0) <= 0.0 { Err(bad_logarithm(call.float(0) == 0.0)) } else { plain(call, function) }
}

fn power<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (base, exponent) = (call.float(0), call.float(1));
    if base == 0.0 && exponent < 0.0 {
        return Err(zero_to_negative_power());
    }
    if base < 0.0 && exponent.floor() < exponent {
        return Err(complex_power());
    }
    let infinite = base.is_infinite() || exponent.is_infinite();
    Ok(checked_float(call.returns, base.powf(exponent), infinite, infinite || base == 0.0)?.into())
}

fn gamma<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let x = call.float(0);
    match libm::tgamma(x) {
        value if value.is_nan() && !x.is_nan() => Err(float_overflow()),
        value => Ok(checked_float(call.returns, value, x == f64::INFINITY, false)?.into()),
    }
}
