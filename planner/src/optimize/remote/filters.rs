//! Restates a predicate as tests of single columns against constants.

use wimble_sql::pushdown::{Filter, Support, Test};
use wimble_sql::{Type, Value};

use super::operand;
use crate::expr::{Comparison, Expr, ExprKind};
use crate::optimize::runtime_filters::decoded;
use crate::physical::Scan;

/// MongoDB limits how deep a filter nests.
const DEPTH_MAX: usize = 16;

/// A filter that passes every row for which the predicate is true, and whether it passes only those.
pub fn translate(scan: &Scan, predicate: &Expr) -> Option<(Filter, Support)> {
    let mut translator = Translator { scan, fidelity: Support::Exact, depth: 0 };
    Some((translator.filter(predicate, true)?, translator.fidelity))
}

struct Translator<'a> {
    scan: &'a Scan,
    fidelity: Support,
    depth: usize,
}

impl Translator<'_> {
    /// Passes the rows for which the predicate has this value.
    fn filter(&mut self, predicate: &Expr, truth: bool) -> Option<Filter> {
        let membership = |values| if truth { Test::In(values) } else { Test::NotIn(values) };
        match &predicate.kind {
            ExprKind::Not(inner) => self.filter(inner, !truth),
            ExprKind::And(parts) | ExprKind::Or(parts) if self.depth < DEPTH_MAX => {
                self.depth += 1;
                let parts = parts.iter().map(|part| self.filter(part, truth)).collect::<Option<_>>()?;
                self.depth -= 1;
                let needs_all = matches!(predicate.kind, ExprKind::And(_)) == truth;
                Some(if needs_all { Filter::All(parts) } else { Filter::Any(parts) })
            }
            ExprKind::Column(_) => self.test(predicate, Test::In(vec![Value::Int(truth.into())])),
            ExprKind::IsNull(tested) => self.test(tested, if truth { Test::Null } else { Test::NotNull }),
            ExprKind::InList(tested, values) if !values.is_empty() => self.test(tested, membership(values.clone())),
            ExprKind::Compare(comparison, tested, constant) => {
                let value = constant.as_constant().filter(|value| !value.is_null())?.clone();
                let or_equal = comparison.holds(std::cmp::Ordering::Equal) == truth;
                let test = match (comparison, truth) {
                    (Comparison::Same, false) => {
                        let others = self.test(tested, Test::NotIn(vec![value]))?;
                        return Some(Filter::Any(vec![others, self.test(tested, Test::Null)?]));
                    }
                    (Comparison::Eq | Comparison::Same | Comparison::NotEq, _) if or_equal => Test::In(vec![value]),
                    (Comparison::Eq | Comparison::Same | Comparison::NotEq, _) => Test::NotIn(vec![value]),
                    _ if comparison.holds(std::cmp::Ordering::Less) == truth => Test::Below { value, or_equal },
                    _ => Test::Above { value, or_equal },
                };
                self.test(tested, test)
            }
            ExprKind::Call(function, args) if let ([tested, argument], true) = (&args[..], truth) => {
                let Value::Text(text) = argument.as_constant().filter(|_| tested.ty == Type::Text)? else {
                    return None;
                };
                match function.get().name {
                    "starts_with" | "^@" => self.prefix(tested, text),
                    "~~" => {
                        let (start, rest) = text.split_at(text.find(['%', '_', '\\']).unwrap_or(text.len()));
                        self.loosen_unless(rest == "%");
                        self.prefix(tested, start)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn loosen_unless(&mut self, is_exact: bool) {
        self.fidelity = self.fidelity.min(if is_exact { Support::Exact } else { Support::Loose });
    }

    fn prefix(&mut self, tested: &Expr, start: &str) -> Option<Filter> {
        let mut end = start.to_owned();
        let last = end.pop()?;
        end.push((last..=char::MAX).nth(1)?);
        let from = self.test(tested, Test::Above { value: Value::Text(start.into()), or_equal: true })?;
        let to = self.test(tested, Test::Below { value: Value::Text(end.into()), or_equal: false })?;
        Some(Filter::All(vec![from, to]))
    }

    fn test(&mut self, tested: &Expr, test: Test) -> Option<Filter> {
        let Some((bytes, encoding)) = decoded(tested) else {
            return Some(Filter::Test(operand(self.scan, tested)?, test));
        };
        // Bytes that are not in the encoding may pass, and are then an error.
        self.loosen_unless(false);
        let column = operand(self.scan, bytes)?;
        let big_endian = |width: usize| {
            move |value: &Value| Value::Bytes(value.datum().int().to_be_bytes()[size_of::<i64>() - width..].into())
        };
        let encode = match &*encoding {
            "UTF8" => return Some(Filter::Test(column, encoded(test, |it| Value::Bytes(it.datum().bytes().into())))),
            "INT_BE" => big_endian(size_of::<i32>()),
            "BIGINT_BE" => big_endian(size_of::<i64>()),
            _ => return None,
        };
        // As bytes, the negative numbers come after the others.
        let sign = || Value::Bytes([0x80].into());
        let negative = Filter::Test(column.clone(), Test::Above { value: sign(), or_equal: true });
        let others = Filter::Test(column.clone(), Test::Below { value: sign(), or_equal: false });
        let is_negative = test.values().first().is_some_and(|value| value.datum().int() < 0);
        let test = encoded(test, encode);
        let own = Filter::Test(column, test.clone());
        Some(match (test, is_negative) {
            (Test::Above { .. }, false) => Filter::All(vec![own, others]),
            (Test::Above { .. }, true) => Filter::Any(vec![own, others]),
            (Test::Below { .. }, false) => Filter::Any(vec![own, negative]),
            (Test::Below { .. }, true) => Filter::All(vec![own, negative]),
            _ => own,
        })
    }
}

fn encoded(mut test: Test, encode: impl Fn(&Value) -> Value) -> Test {
    match &mut test {
        Test::In(values) | Test::NotIn(values) => values.iter_mut().for_each(|value| *value = encode(value)),
        Test::Below { value, .. } | Test::Above { value, .. } => *value = encode(value),
        Test::Null | Test::NotNull => {}
    }
    test
}
