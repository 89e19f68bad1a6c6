//! Arithmetic, rounding, powers and logarithms on floats. A finite operation never gives an infinity in silence.

use std::f64::consts::PI;

use super::doc;
use crate::cast::{checked_float, float_overflow};
use crate::function::{Call, Function, Kernel, OfFloats};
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

pub(super) type Unary = (&'static str, &'static str, Kernel, OfFloats);

/// A function, and the check that turns some of its results into errors.
macro_rules! unary {
    ($name:expr, $doc:expr, $check:expr, $function:expr) => {{
        const FUNCTION: fn(f64) -> f64 = $function;
        const CHECK: for<'a> fn(&Call<'a>, fn(f64) -> f64) -> Result<Datum<'a>> = $check;
        ($name, $doc, |call| CHECK(call, FUNCTION), |x, _| FUNCTION(x))
    }};
}
pub(super) use unary;

pub(super) fn declare_unary((name, doc, kernel, ordinary): Unary) -> Function {
    Function { ordinary: Some(ordinary), ..Function::scalar(name, [Type::Float8], Type::Float8, doc, kernel) }
}

const UNARY: [Unary; 20] = [
    unary!("ceil", doc::CEIL, plain, f64::ceil),
    unary!("ceiling", doc::CEIL, plain, f64::ceil),
    unary!("floor", doc::FLOOR, plain, f64::floor),
    unary!("round", "Rounds to an integer, to the even one on a tie.", plain, f64::round_ties_even),
    unary!("trunc", doc::TRUNC, plain, f64::trunc),
    unary!("sign", doc::SIGN, plain, |x| f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))),
    unary!("sqrt", doc::SQRT, root, f64::sqrt),
    unary!("|/", doc::SQRT, root, f64::sqrt),
    unary!("cbrt", "The cube root.", plain, f64::cbrt),
    unary!("||/", "The cube root.", plain, f64::cbrt),
    unary!("exp", doc::EXP, in_range, f64::exp),
    unary!("ln", doc::LN, logarithm, f64::ln),
    unary!("log", doc::LOG10, logarithm, f64::log10),
    unary!("log10", doc::LOG10, logarithm, f64::log10),
    unary!("degrees", "Converts radians to degrees.", in_range, |x| x / RADIANS_PER_DEGREE),
    unary!("radians", "Converts degrees to radians.", in_range, |x| x * RADIANS_PER_DEGREE),
    unary!("erf", "The error function.", plain, libm::erf),
    unary!("erfc", "The complementary error function.", plain, libm::erfc),
    unary!("gamma", "The gamma function.", gamma, libm::tgamma),
    unary!("lgamma", "The natural logarithm of the gamma function's absolute value.", may_overflow, libm::lgamma),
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
    table.extend(UNARY.map(declare_unary));
    table.extend(["^", "power", "pow"].map(|name| Function {
        ordinary: Some(f64::powf),
        ..Function::scalar(name, [Float8, Float8], Float8, doc::POWER, power)
    }));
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

fn root<'a>(call: &Call<'a>, function: fn(f64) -> f64) -> Result<Datum<'a>> {
    if call.float(0) < 0.0 { Err(negative_square_root()) } else { plain(call, function) }
}

fn may_overflow<'a>(call: &Call<'a>, function: fn(f64) -> f64) -> Result<Datum<'a>> {
    Ok(checked_float(call.returns, function(call.float(0)), call.float(0).is_infinite(), true)?.into())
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

fn gamma<'a>(call: &Call<'a>, function: fn(f64) -> f64) -> Result<Datum<'a>> {
    let x = call.float(0);
    match function(x) {
        value if value.is_nan() && !x.is_nan() => Err(float_overflow()),
        value => Ok(checked_float(call.returns, value, x == f64::INFINITY, false)?.into()),
    }
}
