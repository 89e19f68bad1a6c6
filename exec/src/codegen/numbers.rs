//! The IR forms of common functions of integers and decimals, other than arithmetic.

use wimble_ir::Binary;
use wimble_sql::Type;
use wimble_sql::function::Kernel;
use wimble_sql::numeric::Rounding;

use super::arithmetic::{Number, scale_of};
use super::{Pipeline, Val};
use crate::form::{Form, Range, Repr};

/// Adding a divisor to one of these cannot overflow.
const ROUNDED: Range = Range::new(-(1 << 62), 1 << 62);

impl Pipeline {
    pub(super) fn of_number(&mut self, name: &str, kernel: Kernel, args: &[Val], returns: &Type) -> Option<Val> {
        let (operand, scale) = (args.first()?, scale_of(returns)?);
        let dropped = scale_of(operand.ty())?.checked_sub(scale)?;
        let places = match &args[1..] {
            [] => 0,
            [Val { constant: Some(places), .. }] if let wimble_sql::Value::Int(places) = **places => places,
            _ => return None,
        };
        let number = self.number(operand);
        let result = match name {
            "-" | "abs" | "@" if args.len() == 1 && dropped == 0 => {
                let zero = Number { value: self.int(0), range: Range::point(0), ..number };
                let negated = self.operate(Binary::Sub, zero, number);
                if name == "-" { negated } else { self.magnitude(number, negated) }
            }
            _ if places != i64::from(scale) => return None,
            "round" => self.drop_digits(number, dropped, Rounding::Nearest)?,
            "trunc" => self.drop_digits(number, dropped, Rounding::TowardZero)?,
            "floor" => self.drop_digits(number, dropped, Rounding::Floor)?,
            "ceil" | "ceiling" => self.drop_digits(number, dropped, Rounding::Ceiling)?,
            _ => return None,
        };
        Some(self.settle(result, kernel, args, returns))
    }

    fn magnitude(&self, number: Number, negated: Number) -> Number {
        let range = Range::new(0, number.range.max.max(negated.range.max));
        let [own, other] = [number, negated].map(|side| self.convert(side.value, range.register()));
        Number { value: self.select(self.less(number.value, 0), other, own), range, ..negated }
    }

    pub(super) fn drop_digits(&self, number: Number, digits: u8, rounding: Rounding) -> Option<Number> {
        let (divisor, number) = (i128::from(10i64.checked_pow(digits.into())?), self.limited(number, ROUNDED));
        // What to add to a negative number and to any other, so that dividing toward zero rounds as it should.
        let (below, above) = match rounding {
            Rounding::Nearest => (-(divisor / 2), divisor / 2),
            Rounding::TowardZero => (0, 0),
            Rounding::Floor => (1 - divisor, 0),
            Rounding::Ceiling => (0, divisor - 1),
        };
        let nudge = self.select(self.less(number.value, 0), below, self.int(above));
        let rounded = |end: i128| (end + if end < 0 { below } else { above }) / divisor;
        let range = Range::new(rounded(number.range.min), rounded(number.range.max));
        Some(Number { value: self.div(self.add(number.value, nudge), divisor), range, ..number })
    }

    /// `greatest` and `least`, which pass over NULLs.
    pub(super) fn extreme(&mut self, args: &[Val], returns: &Type, is_greatest: bool) -> Option<Val> {
        let is_plain =
            |arg: &Val| arg.ty() == returns && returns.compares_as_held() && matches!(arg.form.repr, Repr::Int(_));
        let (first, rest) = args.split_first().filter(|_| args.iter().all(is_plain))?;
        let form = rest.iter().fold(first.form.clone(), |form: Form, arg| form.merge(&arg.form));
        let Val { mut data, mut null, .. } = self.coerce(first, &form);
        for arg in rest {
            let arg = self.coerce(arg, &form);
            let wins = if is_greatest { self.less(data, arg.data) } else { self.less(arg.data, data) };
            data = self.select(self.or(null, self.and(wins, self.not(arg.null))), arg.data, data);
            null = self.and(null, arg.null);
        }
        Some(self.val(returns, form.repr, data, null))
    }
}
