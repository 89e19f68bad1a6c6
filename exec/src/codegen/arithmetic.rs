//! The IR forms of common functions. Each covers the ordinary case, and leaves the rest to the function's kernel.

use wimble_ir::{Binary, Unary, Value, Width};
use wimble_sql::datetime::Interval;
use wimble_sql::function::{Call, Kernel, OfFloats};
use wimble_sql::pattern::Like;
use wimble_sql::{Result, Type};

use super::{Pipeline, Val};
use crate::form::{Range, Repr};
use crate::runtime::host;

pub const DAY_MICROS: i128 = 86_400_000_000;
/// The years 1 to 9999, in days. The calendar's ends and the infinities are left to kernels.
pub const ORDINARY_DAYS: Range = Range::new(-719_162, 2_932_896);
pub const ORDINARY_MICROS: Range = Range::new(ORDINARY_DAYS.min * DAY_MICROS, ORDINARY_DAYS.max * DAY_MICROS);

/// An integer on its way to a result, which is right unless `unsure` holds.
#[derive(Clone, Copy)]
pub struct Number {
    pub value: Value,
    pub range: Range,
    pub unsure: Value,
    /// Whether the kernel may give a result, and not only an error, where this is unsure.
    pub escapes: bool,
}

pub fn scale_of(ty: &Type) -> Option<u8> {
    match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => Some(0),
        Type::Decimal { scale, .. } => Some(*scale),
        _ => None,
    }
}

impl Pipeline {
    pub(super) fn inline_call(
        &mut self,
        name: &str,
        kernel: Kernel,
        args: &[Val],
        returns: &Type,
    ) -> Result<Option<Val>> {
        let op = match name {
            "+" => Binary::Add,
            "-" if args.len() == 2 => Binary::Sub,
            "*" => Binary::Mul,
            "/" => Binary::Div,
            "%" => Binary::Rem,
            "~~" | "!~~" => return Ok(self.like(args, name == "!~~")),
            "extract" | "date_part" | "date_trunc" => return self.by_time_step(kernel, args, returns),
            "greatest" | "least" => return Ok(self.extreme(args, returns, name == "greatest")),
            _ => return Ok(self.of_number(name, kernel, args, returns)),
        };
        let [left, right] = args else { return Ok(None) };
        let number = match (left.ty(), right.ty(), returns, op) {
            (Type::Float8, Type::Float8, Type::Float8, _) if op != Binary::Rem => {
                return Ok(Some(self.float_arithmetic(op, kernel, args)));
            }
            (Type::Date, Type::Int4, Type::Date, Binary::Add | Binary::Sub)
            | (Type::Date, Type::Date, Type::Int4, Binary::Sub) => {
                let [days, other] = [left, right].map(|date| self.limited(self.number(date), ORDINARY_DAYS));
                self.operate(op, days, other)
            }
            (Type::Timestamp, Type::Interval, Type::Timestamp, Binary::Add | Binary::Sub) => {
                let interval = right
                    .constant
                    .as_deref()
                    .and_then(|value| value.datum().non_null())
                    .map(|value| Interval::from_wide(value.wide()));
                let Some(Interval { months: 0, days, micros }) = interval else { return Ok(None) };
                let micros = i128::from(days) * DAY_MICROS + i128::from(micros);
                let shift = Number {
                    value: self.argument(Range::point(micros).register(), micros),
                    range: Range::point(micros),
                    ..self.number(left)
                };
                self.limited(self.operate(op, self.limited(self.number(left), ORDINARY_MICROS), shift), ORDINARY_MICROS)
            }
            _ => match self.exact_arithmetic(op, left, right, returns) {
                Some(number) => number,
                None => return Ok(None),
            },
        };
        Ok(Some(self.settle(number, kernel, args, returns)))
    }

    /// Integers and decimals.
    fn exact_arithmetic(&mut self, op: Binary, left: &Val, right: &Val, returns: &Type) -> Option<Number> {
        let (left_scale, right_scale, scale) = (scale_of(left.ty())?, scale_of(right.ty())?, scale_of(returns)?);
        let (a, b) = (self.number(left), self.number(right));
        match op {
            Binary::Mul => (left_scale + right_scale == scale).then(|| self.operate(op, a, b)),
            Binary::Add | Binary::Sub => Some(self.operate(
                op,
                self.rescale(a, scale.checked_sub(left_scale)?)?,
                self.rescale(b, scale.checked_sub(right_scale)?)?,
            )),
            _ if matches!(returns, Type::Decimal { .. }) => None,
            _ => {
                // A constant divisor stays in the code, where it becomes a multiplication.
                let (divisor, unsure) = match b.range {
                    Range { min: constant @ 1.., .. } if right.constant.is_some() => {
                        (self.int(constant), self.bool(false))
                    }
                    _ => {
                        let unsure = self.below(self.add(b.value, 1), 2);
                        (self.select(unsure, 1, b.value), unsure)
                    }
                };
                let magnitude = |range: Range| range.min.abs().max(range.max.abs());
                let range = match op {
                    Binary::Div if b.range.min > 0 => a.range.combine(b.range, i128::checked_div)?,
                    Binary::Div => Range::new(-magnitude(a.range), magnitude(a.range)).clamp(Range::of(returns)),
                    _ => Range::new(if a.range.min < 0 { -magnitude(b.range) } else { 0 }, magnitude(b.range))
                        .clamp(Range::of(returns)),
                };
                Some(Number { value: self.binary(op, a.value, divisor), range, unsure, escapes: false })
            }
        }
    }

    pub(super) fn number(&self, val: &Val) -> Number {
        Number {
            value: val.data,
            range: val.int_range().expect("the type is held as an integer"),
            unsure: self.bool(false),
            escapes: false,
        }
    }

    /// Leaves a number outside the limits to the kernel.
    pub(super) fn limited(&self, number: Number, limits: Range) -> Number {
        if number.range.within(limits) {
            return number;
        }
        let range = number.range.clamp(limits);
        let wide = self.convert(number.value, number.range.union(limits).register());
        let unsure = self.or(number.unsure, self.is_outside(wide, limits));
        Number { value: self.convert(number.value, range.register()), range, unsure, escapes: true }
    }

    /// Adds, subtracts or multiplies, in a register that the result cannot overflow.
    pub(super) fn operate(&self, op: Binary, a: Number, b: Number) -> Number {
        let checked = match op {
            Binary::Add => i128::checked_add,
            Binary::Sub => i128::checked_sub,
            _ => i128::checked_mul,
        };
        let Some(range) = a.range.combine(b.range, checked) else {
            return self.operate(op, self.limited(a, Range::INT), self.limited(b, Range::INT));
        };
        // Arithmetic wraps, so operands that are cut to the result's width still give its value.
        let [left, right] = [a, b].map(|operand| self.convert(operand.value, range.register()));
        Number {
            value: self.binary(op, left, right),
            range,
            unsure: self.or(a.unsure, b.unsure),
            escapes: a.escapes || b.escapes,
        }
    }

    pub(super) fn times(&self, number: Number, factor: i128) -> Number {
        let range = Range::point(factor);
        self.operate(Binary::Mul, number, Number { value: self.constant(range.register(), factor), range, ..number })
    }

    pub(super) fn rescale(&self, number: Number, digits: u8) -> Option<Number> {
        Some(self.times(number, 10i64.checked_pow(digits.into())?.into()))
    }

    /// Checks the number against its type, unless its range proves that it fits.
    pub(super) fn settle(&mut self, number: Number, kernel: Kernel, args: &[Val], returns: &Type) -> Val {
        let checked = self.limited(number, Range::of(returns));
        let range = if number.escapes { Range::of(returns) } else { checked.range };
        self.or_kernel(checked.value, checked.unsure, Repr::Int(range), kernel, args, returns)
    }

    /// The kernel decides whether an infinity, a NaN or a zero is an error.
    fn float_arithmetic(&mut self, op: Binary, kernel: Kernel, args: &[Val]) -> Val {
        let (result, zero) = (self.binary(op, args[0].data, args[1].data), self.float(0.0));
        let mut unsure = self.not(self.is_finite(result));
        if matches!(op, Binary::Mul | Binary::Div) {
            let operands_are_not_zero = self.and(self.ne(args[0].data, zero), self.ne(args[1].data, zero));
            unsure = self.or(unsure, self.and(self.eq(result, zero), operands_are_not_zero));
        }
        self.or_kernel(result, unsure, Repr::Float, kernel, args, &Type::Float8)
    }

    /// A plain call costs a fraction of a kernel's.
    pub(super) fn of_floats(&mut self, ordinary: OfFloats, kernel: Kernel, args: &[Val]) -> Val {
        let (function, reached, place) = (self.share(ordinary), self.is_reached(), self.allocate(8));
        let [x, y] = [&args[0], &args[args.len() - 1]].map(|arg| self.unary(Unary::FloatBits, arg.data));
        let runs = self.and(reached, self.not(self.any_null(args)));
        self.store(Width::Int, self.frame_address(place), self.call_if(runs, &host::OF_FLOATS, &[function, x, y]));
        let result = self.load(Width::Float, self.frame_address(place));
        let unsure = self.or(self.not(self.is_finite(result)), self.eq(result, self.float(0.0)));
        self.or_kernel(result, unsure, Repr::Float, kernel, args, &Type::Float8)
    }

    pub fn is_finite(&self, float: Value) -> Value {
        let magnitude = self.and(self.unary(Unary::FloatBits, float), i128::from(i64::MAX));
        self.below(magnitude, i128::from(f64::INFINITY.to_bits()))
    }

    fn like(&mut self, args: &[Val], negated: bool) -> Option<Val> {
        let [text, Val { constant: Some(pattern), .. }] = args else { return None };
        let (Repr::View { .. }, wimble_sql::Value::Text(pattern)) = (&text.form.repr, &**pattern) else { return None };
        let pattern = Like::new(pattern, &self.run.env.cancel).ok()?;
        let (pattern, reached, [head, tail]) = (self.share(pattern), self.is_reached(), self.halves(text.data));
        let matches = self.call_if(reached, &host::LIKE, &[pattern, head, tail]);
        Some(self.bool_val(self.xor(self.ne(matches, 0), i128::from(negated)), text.null))
    }

    /// `extract` and `date_trunc` depend only on a timestamp's day, hour or minute, of which data spans few.
    fn by_time_step(&mut self, kernel: Kernel, args: &[Val], returns: &Type) -> Result<Option<Val>> {
        let [Val { constant: Some(unit), form, .. }, stamp] = args else { return Ok(None) };
        let (wimble_sql::Value::Text(name), Type::Timestamp) = (&**unit, stamp.ty()) else { return Ok(None) };
        let step = match &*name.to_ascii_lowercase() {
            "minute" => DAY_MICROS / (24 * 60),
            "hour" => DAY_MICROS / 24,
            "day" | "dow" | "isodow" | "doy" | "week" | "month" | "quarter" | "year" | "isoyear" => DAY_MICROS,
            _ => return Ok(None),
        };
        if !self.number(stamp).range.within(ORDINARY_MICROS) {
            return Ok(None);
        }
        let steps = self.time_steps(self.number(stamp), step);
        let steps = self.val(&Type::Int8, Repr::Int(steps.range), steps.value, stamp.null);
        let (types, env) = ([form.ty.clone(), Type::Timestamp], self.run.env.clone());
        self.tabulate(&steps, returns, |steps, arena, memo| {
            let args = &[unit.datum(), (steps.int() * step as i64).into()];
            Ok(kernel(&Call { args, types: &types, returns, env: &env, arena, memo })?.to_value())
        })
    }

    /// Divides an ordinary timestamp by a step that divides a day, rounding down.
    pub(super) fn time_steps(&self, stamp: Number, step: i128) -> Number {
        let steps = self.add(self.div(self.sub(stamp.value, ORDINARY_MICROS.min), step), ORDINARY_MICROS.min / step);
        Number {
            value: steps,
            range: Range::new(stamp.range.min.div_euclid(step), stamp.range.max.div_euclid(step)),
            ..stamp
        }
    }
}
