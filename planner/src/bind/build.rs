//! The constructors of [`crate::build`], and those that only the binder needs.

use wimble_sql::function::{self, FunctionId};
use wimble_sql::{Dialect, Field, Type, Value};

pub use crate::build::*;
use crate::expr::{Expr, ExprKind, SortKey};
use crate::logical::{Plan, Subquery, SubqueryKind};

pub fn text(value: &str, ty: Type) -> Expr {
    Expr::constant(Value::Text(value.into()), ty)
}

pub fn not_if(negated: bool, expr: Expr) -> Expr {
    if negated { not(expr) } else { expr }
}

pub fn field(row: Expr, index: usize) -> Expr {
    let ty = row.ty.fields().expect("only a row or a struct has fields")[index].ty.clone();
    Expr { kind: ExprKind::Field(Box::new(row), index as u32), ty }
}

pub fn subquery(kind: SubqueryKind, plan: Plan, operands: Vec<Expr>, ty: Type) -> Expr {
    Expr { kind: ExprKind::Subquery(Box::new(Subquery { kind, plan, operands })), ty }
}

/// A function that has one overload, and whose result's type the caller knows.
pub fn hidden_function(name: &str) -> FunctionId {
    function::overloads(name, Dialect::Postgres).next().expect("the library has the functions that the binder calls")
}

pub fn hidden(name: &str, args: Vec<Expr>, ty: Type) -> Expr {
    Expr { kind: ExprKind::Call(hidden_function(name), args), ty }
}

pub fn row(fields: impl IntoIterator<Item = (String, Expr)>) -> Expr {
    let (fields, items): (Vec<_>, _) =
        fields.into_iter().map(|(name, item)| (Field::new(name, item.ty.clone()), item)).unzip();
    hidden("$row", items, Type::Row(fields.into()))
}

/// A row whose fields are named `f1`, `f2`…
pub fn anonymous_row(items: impl IntoIterator<Item = Expr>) -> Expr {
    row(items.into_iter().enumerate().map(|(index, item)| (format!("f{}", index + 1), item)))
}

/// The arguments of a call of the function with this name.
pub fn arguments_of<'a>(expr: &'a Expr, name: &str) -> Option<&'a [Expr]> {
    match &expr.kind {
        ExprKind::Call(function, args) if function.get().name == name => Some(args),
        _ => None,
    }
}

pub fn sort(input: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() { input } else { Plan::Sort { input: Box::new(input), keys } }
}
