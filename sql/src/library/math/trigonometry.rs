//! Trigonometric and hyperbolic functions.
//!
//! Those in degrees are scaled, range by range, so that the angles of school geometry give exact answers.

use std::ops::RangeBounds;

use super::float::{RADIANS_PER_DEGREE, Unary, declare_unary, plain, unary};
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail};

const UNARY: [Unary; 20] = [
    unary!("sin", "The sine of an angle in radians.", of_angle, f64::sin),
    unary!("cos", "The cosine of an angle in radians.", of_angle, f64::cos),
    unary!("tan", "The tangent of an angle in radians.", of_angle, f64::tan),
    unary!("cot", "The cotangent of an angle in radians.", of_angle, |x| 1.0 / x.tan()),
    unary!("asin", "The inverse sine, in radians.", |call, function| within(call, -1.0..=1.0, function), f64::asin),
    unary!("acos", "The inverse cosine, in radians.", |call, function| within(call, -1.0..=1.0, function), f64::acos),
    unary!("atan", "The inverse tangent, in radians.", plain, f64::atan),
    unary!("sind", "The sine of an angle in degrees.", of_angle, |x| sine_and_cosine(x).0),
    unary!("cosd", "The cosine of an angle in degrees.", of_angle, |x| sine_and_cosine(x).1),
    unary!("tand", "The tangent of an angle in degrees.", of_angle, |x| ratio(x, |(sin, cos)| sin / cos)),
    unary!("cotd", "The cotangent of an angle in degrees.", of_angle, |x| ratio(x, |(sin, cos)| cos / sin)),
    unary!("asind", "The inverse sine, in degrees.", |call, function| within(call, -1.0..=1.0, function), |x| {
        asin_degrees(x.abs()).copysign(x)
    }),
    unary!(
        "acosd",
        "The inverse cosine, in degrees.",
        |call, function| within(call, -1.0..=1.0, function),
        acos_degrees
    ),
    unary!("atand", "The inverse tangent, in degrees.", plain, |x| in_degrees(x.atan())),
    unary!("sinh", "The hyperbolic sine.", plain, f64::sinh),
    unary!("cosh", "The hyperbolic cosine.", plain, f64::cosh),
    unary!("tanh", "The hyperbolic tangent.", plain, f64::tanh),
    unary!("asinh", "The inverse hyperbolic sine.", plain, libm::asinh),
    unary!("acosh", "The inverse hyperbolic cosine.", |call, function| within(call, 1.0.., function), libm::acosh),
    unary!(
        "atanh",
        "The inverse hyperbolic tangent.",
        |call, function| within(call, -1.0..=1.0, function),
        libm::atanh
    ),
];

pub(super) fn declare(table: &mut Vec<Function>) {
    use Type::Float8;
    table.extend(UNARY.map(declare_unary));
    table.extend([
        Function::scalar("atan2", [Float8, Float8], Float8, "The inverse tangent of y/x, in radians.", |call| {
            plain(call, |y| y.atan2(call.float(1)))
        }),
        Function::scalar("atan2d", [Float8, Float8], Float8, "The inverse tangent of y/x, in degrees.", |call| {
            plain(call, |y| in_degrees(y.atan2(call.float(1))))
        }),
    ]);
}

fn within<'a>(call: &Call<'a>, domain: impl RangeBounds<f64>, function: fn(f64) -> f64) -> Result<Datum<'a>> {
    if !domain.contains(&call.float(0)) && !call.float(0).is_nan() {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range");
    }
    plain(call, function)
}

fn of_angle<'a>(call: &Call<'a>, function: fn(f64) -> f64) -> Result<Datum<'a>> {
    within(call, f64::MIN..=f64::MAX, function)
}

fn sine_to_30(degrees: f64) -> f64 {
    (degrees * RADIANS_PER_DEGREE).sin() / (30.0 * RADIANS_PER_DEGREE).sin() / 2.0
}

fn cosine_to_60(degrees: f64) -> f64 {
    1.0 - (1.0 - (degrees * RADIANS_PER_DEGREE).cos()) / (1.0 - (60.0 * RADIANS_PER_DEGREE).cos()) / 2.0
}

/// Folds the angle into the first quadrant.
fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    let (mut angle, mut sine_sign, mut cosine_sign) = (degrees % 360.0, 1.0, 1.0);
    if angle < 0.0 {
        (angle, sine_sign) = (-angle, -sine_sign);
    }
    if angle > 180.0 {
        (angle, sine_sign) = (360.0 - angle, -sine_sign);
    }
    if angle > 90.0 {
        (angle, cosine_sign) = (180.0 - angle, -cosine_sign);
    }
    let sine = if angle <= 30.0 { sine_to_30(angle) } else { cosine_to_60(90.0 - angle) };
    let cosine = if angle <= 60.0 { cosine_to_60(angle) } else { sine_to_30(90.0 - angle) };
    (sine_sign * sine, cosine_sign * cosine)
}

/// A ratio of sine and cosine, exactly 1 at 45 degrees and never minus zero.
fn ratio(degrees: f64, divide: fn((f64, f64)) -> f64) -> f64 {
    divide(sine_and_cosine(degrees)) / divide(sine_and_cosine(45.0)) + 0.0
}

fn in_degrees(radians: f64) -> f64 {
    radians / 1.0_f64.atan() * 45.0
}

fn asin_to_half(x: f64) -> f64 {
    x.asin() / 0.5_f64.asin() * 30.0
}

fn acos_from_half(x: f64) -> f64 {
    x.acos() / 0.5_f64.acos() * 60.0
}

/// For an argument that is not negative.
fn asin_degrees(x: f64) -> f64 {
    if x <= 0.5 { asin_to_half(x) } else { 90.0 - acos_from_half(x) }
}

fn acos_degrees(x: f64) -> f64 {
    match x {
        ..0.0 => 90.0 + asin_degrees(-x),
        ..=0.5 => 90.0 - asin_to_half(x),
        _ => acos_from_half(x),
    }
}
