//! The IR forms of common casts.

use wimble_ir::Unary;
use wimble_sql::numeric::Rounding;
use wimble_sql::{Result, Type, cast};

use super::arithmetic::{DAY_MICROS, ORDINARY_DAYS, ORDINARY_MICROS, scale_of};
use super::{Pipeline, Val};
use crate::form::{Range, Repr};

/// Integers up to this, and powers of ten up to `10^22`, are exact as floats, so their quotient is rounded correctly.
const EXACT_FLOATS: Range = Range::new(-(1 << 53), 1 << 53);
const EXACT_POWER_OF_TEN_MAX: u8 = 22;

impl Pipeline {
    pub(super) fn cast(&mut self, operand: Val, to: &Type) -> Result<Val> {
        let from = operand.ty().clone();
        let (kernel, args) = (cast::kernel(&from, to), std::slice::from_ref(&operand));
        let number = match (&from, to) {
            _ if from == *to => return Ok(operand),
            (Type::Varchar(_) | Type::Text | Type::Drifted, Type::Text | Type::Varchar(None))
            | (Type::Float4, Type::Float8)
            | (Type::Bool, Type::Int4) => {
                return Ok(operand);
            }
            (Type::Int2 | Type::Int4 | Type::Int8, Type::Float8) => {
                return Ok(self.val(to, Repr::Float, self.unary(Unary::ToFloat, operand.data), operand.null));
            }
            (&Type::Decimal { scale: scale @ ..=EXACT_POWER_OF_TEN_MAX, .. }, Type::Float8) => {
                let digits = self.limited(self.number(&operand), EXACT_FLOATS);
                let quotient =
                    self.div(self.unary(Unary::ToFloat, digits.value), self.float(10i128.pow(scale.into()) as f64));
                return Ok(self.or_kernel(quotient, digits.unsure, Repr::Float, kernel, args, to));
            }
            (Type::Date, Type::Timestamp) => {
                Some(self.times(self.limited(self.number(&operand), ORDINARY_DAYS), DAY_MICROS))
            }
            (Type::Timestamp, Type::Date) => {
                Some(self.time_steps(self.limited(self.number(&operand), ORDINARY_MICROS), DAY_MICROS))
            }
            _ => scale_of(to).zip(scale_of(&from)).and_then(|(to, from)| match to.checked_sub(from) {
                Some(added) => self.rescale(self.number(&operand), added),
                None => self.drop_digits(self.number(&operand), from - to, Rounding::Nearest),
            }),
        };
        match number {
            Some(number) => Ok(self.settle(number, kernel, args, to)),
            None => self.call_pure(kernel, args, to),
        }
    }
}
