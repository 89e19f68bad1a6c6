//! Short ways to make expressions and plan nodes.

use wimble_sql::function::{self, FunctionId};
use wimble_sql::{Dialect, Field, Type, Value};

use crate::expr::{ColumnId, Expr, ExprKind, SortKey};
use crate::logical::{JoinKind, Plan, Subquery, SubqueryKind};

pub fn null(ty: Type) -> Expr {
    Expr::constant(Value::Null, ty)
}

pub fn boolean(value: bool) -> Expr {
    Expr::constant(Value::Int(value.into()), Type::Bool)
}

pub fn integer(value: i64, ty: Type) -> Expr {
    Expr::constant(Value::Int(value), ty)
}

pub fn text(value: &str, ty: Type) -> Expr {
    Expr::constant(Value::Text(value.into()), ty)
}

fn predicate(kind: ExprKind) -> Expr {
    Expr { kind, ty: Type::Bool }
}

pub fn not(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Not(inner) => *inner,
        _ => predicate(ExprKind::Not(Box::new(expr))),
    }
}

pub fn not_if(negated: bool, expr: Expr) -> Expr {
    if negated { not(expr) } else { expr }
}

pub fn is_null(expr: Expr) -> Expr {
    predicate(ExprKind::IsNull(Box::new(expr)))
}

pub fn and(mut operands: Vec<Expr>) -> Expr {
    if operands.len() > 1 { predicate(ExprKind::And(operands)) } else { operands.pop().unwrap_or(boolean(true)) }
}

pub fn or(mut operands: Vec<Expr>) -> Expr {
    if operands.len() > 1 { predicate(ExprKind::Or(operands)) } else { operands.pop().unwrap_or(boolean(false)) }
}

/// All the results have one type.
pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    Expr { ty: otherwise.ty.clone(), kind: ExprKind::Case(branches, Box::new(otherwise)) }
}

/// There is an operand, and all have one type.
pub fn coalesce(operands: Vec<Expr>) -> Expr {
    Expr { ty: operands[0].ty.clone(), kind: ExprKind::Coalesce(operands) }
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

pub fn one_row() -> Plan {
    Plan::Values { columns: Vec::new(), rows: vec![Vec::new()] }
}

pub fn map(input: Plan, columns: Vec<(ColumnId, Expr)>) -> Plan {
    if columns.is_empty() { input } else { Plan::Map { input: Box::new(input), columns } }
}

pub fn filter(input: Plan, predicate: Option<Expr>) -> Plan {
    match predicate {
        Some(predicate) => Plan::Filter { input: Box::new(input), predicate },
        None => input,
    }
}

pub fn sort(input: Plan, keys: Vec<SortKey>) -> Plan {
    if keys.is_empty() { input } else { Plan::Sort { input: Box::new(input), keys } }
}

pub fn join(kind: JoinKind, left: Plan, right: Plan, on: Vec<Expr>) -> Plan {
    Plan::Join { kind, left: Box::new(left), right: Box::new(right), on }
}

/// The order that a plan's rows are in because a query asked for it.
pub fn order_of(plan: &Plan) -> &[SortKey] {
    match plan {
        Plan::Sort { keys, .. } => keys,
        Plan::Map { input, .. }
        | Plan::Filter { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { body: input, .. } => order_of(input),
        _ => &[],
    }
}
