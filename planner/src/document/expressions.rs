//! Checks that each expression has the type that it claims, by the rules that the binder builds them by.

use std::mem::discriminant;

use wimble_sql::compare::require_order;
use wimble_sql::function::{Argument, Body, FunctionId, resolve};
use wimble_sql::{Dialect, Result, SqlError, Type, Value, cast, error};

use super::operators::Checker;
use super::{invalid, require};
use crate::column_set::ColumnSet;
use crate::expr::{Expr, ExprKind};

/// Whether each value of the one type is held just as it would be as a value of the other.
pub fn fits(ty: &Type, wanted: &Type) -> bool {
    match (ty, wanted) {
        (Type::Array(own), Type::Array(wanted)) => fits(own, wanted),
        (Type::Row(own), Type::Row(wanted)) => {
            own.len() == wanted.len() && own.iter().zip(&**wanted).all(|(a, b)| fits(&a.ty, &b.ty))
        }
        (Type::Unknown, _) | (_, Type::Text) => cast::keeps_value(ty, wanted),
        _ => discriminant(ty) == discriminant(wanted) && cast::keeps_value(ty, wanted),
    }
}

pub fn require_fit(ty: &Type, wanted: &Type) -> Result<()> {
    let mismatch = || error!(DATATYPE_MISMATCH, "invalid plan: it has type {ty} where type {wanted} is needed");
    fits(ty, wanted).then_some(()).ok_or_else(mismatch)
}

pub fn require_comparable(left: &Type, right: &Type) -> Result<()> {
    let is_alike = match (left, right) {
        (Type::Char(_), Type::Char(_)) | (Type::Varchar(_), Type::Varchar(_)) => true,
        _ => fits(right, left),
    };
    require_order(left).and_then(|()| if is_alike { Ok(()) } else { require_fit(left, right) })
}

impl Checker<'_> {
    pub fn expression(&self, expr: &Expr, scope: &ColumnSet) -> Result<()> {
        let (operands, ty) = (expr.children(), &expr.ty);
        operands.iter().try_for_each(|operand| self.expression(operand, scope))?;
        let all_fit =
            |operands: &[&Expr], wanted| operands.iter().try_for_each(|operand| require_fit(&operand.ty, wanted));
        let gives_bool = || require_fit(&Type::Bool, ty);
        match &expr.kind {
            ExprKind::Column(column) => {
                let unknown =
                    || error!(UNDEFINED_COLUMN, "invalid plan: column {} is not there where it is used", column.0);
                scope.contains(*column).then_some(()).ok_or_else(unknown)?;
                require_fit(self.columns.ty(*column), ty).and_then(|()| require_fit(ty, self.columns.ty(*column)))
            }
            ExprKind::Constant(_) => Ok(()),
            ExprKind::Call(function, args) => {
                require(
                    matches!(function.get().body, Body::Scalar(_)),
                    format_args!("{} is not scalar", function.get().name),
                )?;
                call(*function, args, ty)
            }
            ExprKind::Cast(operand) => match cast::coercion(&operand.ty, ty) {
                Some(_) => Ok(()),
                None => Err(error!(CANNOT_COERCE, "cannot cast type {} to {ty}", operand.ty)),
            },
            ExprKind::Compare(_, left, right) => require_comparable(&left.ty, &right.ty).and_then(|()| gives_bool()),
            ExprKind::InList(operand, values) => {
                require(
                    !values.is_empty() && !values.iter().any(Value::is_null),
                    "InList needs values, and takes no NULL",
                )?;
                require_order(&operand.ty).and_then(|()| gives_bool())
            }
            ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_) => {
                all_fit(&operands, &Type::Bool).and_then(|()| gives_bool())
            }
            ExprKind::IsNull(_) => gives_bool(),
            ExprKind::Case(branches, otherwise) => {
                branches
                    .iter()
                    .try_for_each(|(when, then)| all_fit(&[when], &Type::Bool).and_then(|()| all_fit(&[then], ty)))?;
                all_fit(&[otherwise], ty)
            }
            ExprKind::Coalesce(_) => {
                require(!operands.is_empty(), "Coalesce needs operands").and_then(|()| all_fit(&operands, ty))
            }
            ExprKind::Field(row, place) => match row.ty.fields().and_then(|fields| fields.get(*place as usize)) {
                Some(field) => require_fit(&field.ty, ty),
                None => Err(invalid(format_args!("type {} has no field {place}", row.ty))),
            },
            ExprKind::Subquery(_) => Err(invalid("a subquery must be a join")),
        }
    }
}

pub fn call(id: FunctionId, args: &[Expr], returns: &Type) -> Result<()> {
    let function = id.get();
    if function.name.starts_with('$') {
        return syntax(function.name, &Vec::from_iter(args.iter().map(|arg| arg.ty.clone())), returns);
    }
    let given = Vec::from_iter(
        args.iter().map(|arg| Argument { ty: arg.ty.clone(), constant: arg.as_constant().map(Value::datum) }),
    );
    let in_dialect = |dialect| resolve(function.name, &given, function.dialect.unwrap_or(dialect));
    let resolved = in_dialect(Dialect::Postgres).or_else(|_| in_dialect(Dialect::Drill))?;
    if resolved.function != id || resolved.params.len() != args.len() {
        let (chosen, fitting) = (function.signature(), resolved.function.get().signature());
        return Err(error!(UNDEFINED_FUNCTION, "invalid plan: it calls {chosen} with the arguments of {fitting}"));
    }
    args.iter().zip(&resolved.params).try_for_each(|(arg, param)| require_fit(&arg.ty, param))?;
    require_fit(&resolved.returns, returns)
}

/// The functions that stand for syntax declare no types, since only the binder calls them.
fn syntax(name: &str, args: &[Type], returns: &Type) -> Result<()> {
    let are_integers = |types: &[Type]| types.iter().all(Type::is_integer);
    let is_sound = match (name, args) {
        ("$row", _) => returns.fields().is_some_and(|fields| {
            fields.len() == args.len() && args.iter().zip(fields).all(|(arg, field)| fits(arg, &field.ty))
        }),
        ("$make_array", _) => returns.element().is_some_and(|element| args.iter().all(|arg| fits(arg, element))),
        ("$item", [Type::Array(element), place]) => fits(element, returns) && place.is_integer(),
        ("$slice", [array @ Type::Array(_), bounds @ ..]) => fits(array, returns) && are_integers(bounds),
        ("$any", [value, array @ Type::Array(_), Type::Bool, Type::Bool, Type::Bool]) => {
            require_comparable(value, array.leaf()).is_ok() && *returns == Type::Bool
        }
        ("$not_null", [value, Type::Text]) | ("$once", [value]) => fits(value, returns),
        ("$draw", [Type::Row(_)]) => *returns == Type::Float8,
        ("$limit" | "$offset", [Type::Int8]) => *returns == Type::Int8,
        ("$item" | "$slice" | "$any" | "$not_null" | "$once" | "$draw" | "$limit" | "$offset", _) => false,
        _ => return Err(SqlError::unsupported(format_args!("{name} in a submitted plan"))),
    };
    require(is_sound, format_args!("{name} does not take these types"))
}
