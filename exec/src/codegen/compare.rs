//! Comparisons and `IN` lists.

use wimble_ir::{Compare, Type as Register, Unary, Value};
use wimble_planner::expr::Comparison;
use wimble_sql::{Result, Type, compare};

use super::{Pipeline, Val};
use crate::form::{Range, Repr};
use crate::runtime::host::{self, ValueSet};
use crate::runtime::view::View;

/// A longer list is looked up in a set.
const COMPARED_VALUES_MAX: usize = 8;

impl Pipeline {
    pub(super) fn compare_vals(&mut self, comparison: Comparison, left: Val, right: Val) -> Result<Val> {
        if left.constant.is_some() && right.constant.is_none() {
            return self.compare_vals(comparison.flipped(), right, left);
        }
        let holds = self.holds(comparison, &left, &right)?;
        let null = self.any_null([&left, &right]);
        if comparison != Comparison::Same {
            return Ok(self.bool_val(holds, null));
        }
        Ok(self.bool_val(self.or(self.and(holds, self.not(null)), self.and(left.null, right.null)), self.bool(false)))
    }

    /// The outcome for values that are not NULL.
    pub fn holds(&mut self, comparison: Comparison, left: &Val, right: &Val) -> Result<Value> {
        let ty = left.ty();
        if let (Repr::Code(_), Some(constant)) = (&left.form.repr, right.constant.as_deref())
            && let Some(constant) = constant.datum().non_null()
            && let Some(val) = self.tabulate(left, &Type::Bool, |value, _, _| {
                Ok(wimble_sql::Value::Int(comparison.holds(compare::compare(ty, value, constant)).into()))
            })?
        {
            return Ok(self.ne(val.data, 0));
        }
        let is_equality = matches!(comparison, Comparison::Eq | Comparison::NotEq | Comparison::Same);
        let (left, right) = match &left.form.repr {
            Repr::Float => (self.ordered_float(left.data), self.ordered_float(right.data)),
            _ if !ty.compares_as_held() => (
                self.call_kernel(host::compare_kernel, true, &[left.clone(), right.clone()], &Type::Int4).data,
                self.int(0),
            ),
            _ if is_equality => {
                let equal = self.are_equal(left, right);
                return Ok(self.xor(equal, i128::from(comparison == Comparison::NotEq)));
            }
            Repr::Int(_) => self.in_one_register(left.data, right.data),
            _ => {
                let ([left, right], reached) =
                    ([left, right].map(|side| self.decode(side.clone()).data), self.is_reached());
                (
                    self.call_if(reached, &host::COMPARE_STRINGS, &[self.halves(left), self.halves(right)].concat()),
                    self.int(0),
                )
            }
        };
        Ok(match comparison {
            Comparison::Eq | Comparison::Same => self.compare(Compare::Eq, left, right),
            Comparison::NotEq => self.compare(Compare::NotEq, left, right),
            Comparison::Less => self.compare(Compare::Less, left, right),
            Comparison::LessOrEq => self.compare(Compare::LessOrEq, left, right),
            Comparison::Greater => self.compare(Compare::Less, right, left),
            Comparison::GreaterOrEq => self.compare(Compare::LessOrEq, right, left),
        })
    }

    fn in_one_register(&self, left: Value, right: Value) -> (Value, Value) {
        let register = if self.type_of(left) == self.type_of(right) { self.type_of(left) } else { Register::Wide };
        (self.convert(left, register), self.convert(right, register))
    }

    /// For values that compare as they are held, and are not NULL.
    pub fn are_equal(&mut self, left: &Val, right: &Val) -> Value {
        let are_numbers = match (&left.form.repr, &right.form.repr) {
            (Repr::Code(left), Repr::Code(right)) => left.views.ptr_eq(&right.views),
            (repr, _) => matches!(repr, Repr::Int(_)),
        };
        if are_numbers {
            let (left, right) = self.in_one_register(left.data, right.data);
            return self.eq(left, right);
        }
        let is_inline = |side: &Val| {
            let constant = side.constant.as_ref().and_then(|value| value.datum().non_null());
            constant.is_some_and(|value| value.bytes().len() <= View::INLINE_BYTES)
        };
        let bits_decide = is_inline(left) || is_inline(right);
        let [left, right] = [left, right].map(|side| self.decode(side.clone()).data);
        if bits_decide {
            return self.eq(left, right);
        }
        let ([left_head, left_tail], [right_head, right_tail]) = (self.halves(left), self.halves(right));
        let (heads, tails) = (self.eq(left_head, right_head), self.eq(left_tail, right_tail));
        let undecided = self.and(self.and(heads, self.is_long(left_head)), self.not(tails));
        let order = self.call_if(undecided, &host::COMPARE_STRINGS, &[left_head, left_tail, right_head, right_tail]);
        self.or(self.and(heads, tails), self.and(undecided, self.eq(order, 0)))
    }

    /// An integer that orders as PostgreSQL orders the float: the zeros are equal, and NaN is above all else.
    pub fn ordered_float(&self, float: Value) -> Value {
        let bits = self.unary(Unary::FloatBits, float);
        let magnitude = self.and(bits, i128::from(i64::MAX));
        let signed = self.select(self.less(bits, 0), self.sub(self.int(0), magnitude), magnitude);
        self.select(self.ne(float, float), i128::from(i64::MAX), signed)
    }

    /// A value that equals and orders, as it is held, the way the given one does by its type.
    pub fn comparable(&mut self, val: Val) -> Result<Val> {
        match val.form.repr {
            Repr::Float => Ok(self.val(&Type::Int8, Repr::Int(Range::INT), self.ordered_float(val.data), val.null)),
            _ if val.ty().compares_as_held() => Ok(val),
            _ => {
                let key = self.call_pure(host::key_kernel, std::slice::from_ref(&val), &Type::Bytea)?;
                Ok(self.val(&Type::Bytea, key.form.repr, key.data, val.null))
            }
        }
    }

    pub(super) fn in_list(&mut self, operand: Val, values: &[wimble_sql::Value]) -> Result<Val> {
        let ty = operand.ty().clone();
        let key = |value: wimble_sql::Datum| {
            let mut key = Vec::new();
            compare::write_key(&ty, value, &mut key);
            key.into_boxed_slice()
        };
        let keys = || values.iter().map(|value| key(value.datum())).collect::<foldhash::HashSet<_>>();
        if matches!(operand.form.repr, Repr::Code(_)) || values.len() > COMPARED_VALUES_MAX {
            let keys = keys();
            let contains =
                |value: wimble_sql::Datum, _: &_, _: &_| Ok(wimble_sql::Value::Int(keys.contains(&key(value)).into()));
            if let Some(val) = self.tabulate(&operand, &Type::Bool, contains)? {
                return Ok(val);
            }
        }
        if values.len() <= COMPARED_VALUES_MAX {
            let mut found = self.bool(false);
            for value in values {
                let value = self.literal(value, &ty);
                let equal = self.holds(Comparison::Eq, &operand, &value)?;
                found = self.or(found, equal);
            }
            return Ok(self.bool_val(found, operand.null));
        }
        let datums = values.iter().map(wimble_sql::Value::datum);
        let (set, probe) = match operand.form.repr {
            _ if !ty.compares_as_held() => (
                ValueSet::Strings(keys()),
                self.call_pure(host::key_kernel, std::slice::from_ref(&operand), &Type::Bytea)?,
            ),
            Repr::Int(_) => {
                (ValueSet::Numbers(datums.filter_map(crate::runtime::rows::register_bits).collect()), operand.clone())
            }
            _ => (ValueSet::Strings(datums.map(|value| value.bytes().into()).collect()), operand.clone()),
        };
        let (set, probe, reached) = (self.share(set), self.decode(probe), self.is_reached());
        let [low, high] = self.halves(probe.data);
        Ok(self.bool_val(self.ne(self.call_if(reached, &host::IS_IN_SET, &[set, low, high]), 0), operand.null))
    }
}
