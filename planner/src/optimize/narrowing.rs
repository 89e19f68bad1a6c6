//! Takes widening casts off the operands of comparisons, so that scans and joins see bare columns.

use std::cmp::Ordering;

use wimble_sql::compare::compare;
use wimble_sql::{Env, Type, Value};

use super::build::cast;
use crate::eval;
use crate::expr::{Comparison, Expr, ExprKind};

/// `left comparison right`, where a constant is on the right and is not NULL.
pub fn comparison(comparison: Comparison, left: Expr, right: Expr, env: &Env) -> Expr {
    use Comparison::*;
    if let Some(narrow) = widened(&left) {
        if let Some(other) = widened(&right).filter(|other| other.ty == narrow.ty) {
            return self::comparison(comparison, narrow.clone(), other.clone(), env);
        }
        if let Some((neighbor, side)) = nearest(&right, &narrow.ty, env) {
            // No narrow value lies between the constant and its neighbor.
            let narrowed = match (side, comparison) {
                (Ordering::Equal, _) => Some(comparison),
                (Ordering::Less, Less | LessOrEq) => Some(LessOrEq),
                (Ordering::Less, Greater | GreaterOrEq) => Some(Greater),
                (Ordering::Greater, Less | LessOrEq) => Some(Less),
                (Ordering::Greater, Greater | GreaterOrEq) => Some(GreaterOrEq),
                (_, Eq | NotEq | Same) => None,
            };
            if let Some(narrowed) = narrowed {
                return self::comparison(narrowed, narrow.clone(), Expr::constant(neighbor, narrow.ty.clone()), env);
            }
        }
    }
    Expr::compare(comparison, left, right)
}

pub fn in_list(tested: Expr, values: Vec<Value>, env: &Env) -> Expr {
    if let Some(narrow) = widened(&tested) {
        let exactly = |value: &Value| {
            let (neighbor, side) = nearest(&Expr::constant(value.clone(), tested.ty.clone()), &narrow.ty, env)?;
            side.is_eq().then_some(neighbor)
        };
        if let Some(values) = values.iter().map(exactly).collect() {
            return in_list(narrow.clone(), values, env);
        }
    }
    if let [value] = &values[..] {
        let value = Expr::constant(value.clone(), tested.ty.clone());
        return Expr::compare(Comparison::Eq, tested, value);
    }
    Expr { kind: ExprKind::InList(Box::new(tested), values), ty: Type::Bool }
}

/// The operand of a cast that keeps different values different and in their order.
pub fn widened(expr: &Expr) -> Option<&Expr> {
    use Type::*;
    let ExprKind::Cast(arg) = &expr.kind else { return None };
    let widens = match (&arg.ty, &expr.ty) {
        (Int2, Int4 | Int8) | (Int4, Int8) | (Int2 | Int4 | Float4, Float8) | (Date, Timestamp) => true,
        (Varchar(_), Text) => true,
        (from, Numeric) => digits(from).is_some(),
        (from, to @ Decimal { .. }) => digits(from).zip(digits(to)).is_some_and(|(a, b)| a.0 <= b.0 && a.1 <= b.1),
        _ => false,
    };
    widens.then_some(arg)
}

/// The digits before and after the point that hold every value of an exact type.
pub fn digits(ty: &Type) -> Option<(u8, u8)> {
    match ty {
        Type::Int2 => Some((5, 0)),
        Type::Int4 => Some((10, 0)),
        Type::Int8 => Some((19, 0)),
        Type::Decimal { precision, scale } => Some((precision.saturating_sub(*scale), *scale)),
        _ => None,
    }
}

/// A value of the narrow type that is next to a constant, and the side of the constant that it is on.
fn nearest(constant: &Expr, narrow: &Type, env: &Env) -> Option<(Value, Ordering)> {
    let value = constant.as_constant()?;
    if matches!(narrow, Type::Varchar(_)) {
        return Some((value.clone(), Ordering::Equal));
    }
    let neighbor = eval::constant(&cast(constant.clone(), narrow.clone()), env).ok()?;
    let widened =
        eval::constant(&cast(Expr::constant(neighbor.clone(), narrow.clone()), constant.ty.clone()), env).ok()?;
    Some((neighbor, compare(&constant.ty, widened.datum(), value.datum())))
}
