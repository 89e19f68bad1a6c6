//! Turns a `numeric` division that leaves no remainder, such as `cents / 100`, into a multiplication.
//!
//! PostgreSQL gives a quotient about sixteen digits, so its scale depends on the dividend. It falls in steps as the
//! dividend grows: at one more than the divisor, and at each 10,000 times that.

use wimble_sql::numeric::{Numeric, POWERS_OF_TEN};
use wimble_sql::{Type, Value};

use super::build::{and, call, case, integer};
use super::narrowing::digits;
use crate::expr::{Comparison, Expr};

const STEP_DIGITS: usize = 4;
const DIVISOR_MAX: i128 = 9_999;

/// The quotient of a `Decimal` as a `Decimal`, and the scale that it prints with.
pub fn exact_quotient(dividend: Expr, divisor: &Numeric) -> Option<(Expr, Expr)> {
    let whole_divisor = divisor.to_units(0).filter(|&whole| Numeric::new(whole, 0) == *divisor)?;
    let (whole, scale) = digits(&dividend.ty).filter(|_| (1..=DIVISOR_MAX).contains(&whole_divisor))?;
    let places = POWERS_OF_TEN.iter().position(|power| power % whole_divisor == 0)?;
    let scale_at = |units: i128| Numeric::new(units, scale).divide(divisor).ok()?.scale();
    let largest = POWERS_OF_TEN[usize::from(whole + scale)] - 1;
    let least_scale = scale_at(largest).filter(|&least| least >= i32::from(scale) + places as i32)?;

    let constant = |units| Expr::constant(Value::Wide(units), dividend.ty.clone());
    let compare = |comparison, units| Expr::compare(comparison, dividend.clone(), constant(units));
    let mut branches = vec![(compare(Comparison::Eq, 0), scale_at(0)?)];
    let powers = POWERS_OF_TEN.iter().skip(usize::from(scale) % STEP_DIGITS).step_by(STEP_DIGITS);
    let steps = powers.map_while(|power| power.checked_mul(whole_divisor + 1)).filter(|&step| step <= largest);
    // Below the first step, the leading digits lie further right of the point than a step can.
    let first =
        (POWERS_OF_TEN[usize::from(scale) % STEP_DIGITS] * (whole_divisor + 1) + DIVISOR_MAX) / (DIVISOR_MAX + 1);
    for step in [first].into_iter().filter(|step| (2..=largest).contains(step)).chain(steps) {
        branches.push((
            and(vec![compare(Comparison::Less, step), compare(Comparison::Greater, -step)]),
            scale_at(step - 1)?,
        ));
    }
    let branches = branches.into_iter().map(|(when, scale)| (when, integer(scale.into(), Type::Int4))).collect();

    let inverse_type = Type::Decimal { precision: places as u8 + 1, scale: places as u8 };
    let inverse = Expr::constant(Value::Wide(POWERS_OF_TEN[places] / whole_divisor), inverse_type);
    let product = call("*", vec![dividend, inverse]).ok().filter(|product| digits(&product.ty).is_some())?;
    Some((product, case(branches, integer(least_scale.into(), Type::Int4))))
}
