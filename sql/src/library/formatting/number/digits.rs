//! Turns the value that `to_char` was given into decimal digits.

use std::io::Write;

use super::template::Template;
use crate::function::Call;
use crate::numeric::Numeric;
use crate::{Datum, Result, Type};

/// Every digit of a float past this place is 0. Rust's formatter takes only so many places.
const FLOAT_PLACES_MAX: usize = 1074;

pub(super) fn power_of_ten(exponent: i64) -> Result<Numeric> {
    Numeric::parse(&format!("1e{exponent}"))
}

/// Appends the value, shifted and rounded as the template asks, and gives the number of digits after its point.
/// A float has no more digits than its type is sure of.
pub(super) fn write_plain(call: &Call, template: &Template, out: &mut Vec<u8>) -> Result<usize> {
    let Datum::Float(value) = call.args[0] else {
        let mut number = call.numeric(0);
        if template.shift > 0 {
            number = &number * &power_of_ten(template.shift as i64)?;
        }
        number.round(template.fraction_places.try_into().unwrap_or(i32::MAX)).write_text(out);
        return Ok(template.fraction_places);
    };
    let single = call.types[0] == Type::Float4;
    let value = value * 10_f64.powi(template.shift as i32);
    let value = if single { f64::from(value as f32) } else { value };
    let write = |places: usize, out: &mut Vec<u8>| match value.is_finite() {
        true => write!(out, "{value:.places$}").expect("a vector takes all"),
        false => Numeric::from_f64(value).write_text(out),
    };
    let start = out.len();
    write(0, out);
    let whole_digits = out.drain(start..).filter(|&byte| byte != b'-').count();
    let sure_digits = if single { f32::DIGITS } else { f64::DIGITS } as usize;
    let places = template.fraction_places.min(sure_digits.saturating_sub(whole_digits));
    write(places, out);
    Ok(places)
}

/// Appends the value as ` 1.23e+04`.
pub(super) fn write_scientific(call: &Call, template: &Template, out: &mut Vec<u8>) -> Result<()> {
    let places = template.fraction_places;
    let float = match (&call.types[0], call.args[0]) {
        (Type::Int4, Datum::Int(value)) => Some(value as f64),
        (_, Datum::Float(value)) => Some(value),
        _ => None,
    };
    if !float.map_or_else(|| call.numeric(0).is_finite(), f64::is_finite) {
        write!(out, " {}.{}", "#".repeat(template.whole_places), "#".repeat(places + 4)).expect("a vector takes all");
        return Ok(());
    }
    let (mantissa, exponent) = match float {
        Some(value) => split_scientific(value, places),
        None => {
            let number = call.numeric(0);
            let text = number.abs().to_string();
            let (point, first) = (text.find('.').unwrap_or(text.len()), text.find(|c| !matches!(c, '0' | '.')));
            let exponent = first.map_or(0, |first| point as i64 - first as i64 - i64::from(first < point));
            ((&number * &power_of_ten(-exponent)?).round(places as i32).to_string(), exponent)
        }
    };
    let space = if mantissa.starts_with('-') { "" } else { " " };
    write!(out, "{space}{mantissa}e{exponent:+03}").expect("a vector takes all");
    Ok(())
}

/// A finite float's mantissa, with so many digits after its point, and its exponent.
fn split_scientific(value: f64, places: usize) -> (String, i64) {
    let exact = places.min(FLOAT_PLACES_MAX);
    let text = format!("{value:.exact$e}");
    let (mantissa, exponent) = text.split_once('e').expect("the float is finite");
    (mantissa.to_owned() + &"0".repeat(places - exact), exponent.parse().expect("an exponent is an integer"))
}
