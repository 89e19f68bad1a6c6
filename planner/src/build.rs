//! Constructors for the expressions and plans that the binder and the optimizer make.

use wimble_sql::function::{self, Argument, FunctionId, Resolved};
use wimble_sql::{Dialect, Result, Type, Value};

use crate::expr::{AggregateCall, ColumnId, Comparison, Expr, ExprKind};
use crate::logical::{JoinKind, Plan, Relation, SetOperator};

pub fn boolean(value: bool) -> Expr {
    Expr::constant(Value::Int(value.into()), Type::Bool)
}

pub fn integer(value: i64, ty: Type) -> Expr {
    Expr::constant(Value::Int(value), ty)
}

pub fn null(ty: Type) -> Expr {
    Expr::constant(Value::Null, ty)
}

fn predicate(kind: ExprKind) -> Expr {
    Expr { kind, ty: Type::Bool }
}

pub fn and(mut operands: Vec<Expr>) -> Expr {
    if operands.len() > 1 { predicate(ExprKind::And(operands)) } else { operands.pop().unwrap_or(boolean(true)) }
}

pub fn or(mut operands: Vec<Expr>) -> Expr {
    if operands.len() > 1 { predicate(ExprKind::Or(operands)) } else { operands.pop().unwrap_or(boolean(false)) }
}

pub fn not(operand: Expr) -> Expr {
    predicate(ExprKind::Not(Box::new(operand)))
}

pub fn is_null(operand: Expr) -> Expr {
    predicate(ExprKind::IsNull(Box::new(operand)))
}

pub fn is_true(operand: Expr) -> Expr {
    coalesce(operand, boolean(false))
}

pub fn is_not_false(operand: Expr) -> Expr {
    coalesce(operand, boolean(true))
}

pub fn same(left: Expr, right: Expr) -> Expr {
    Expr::compare(Comparison::Same, left, right)
}

pub fn coalesce(first: Expr, second: Expr) -> Expr {
    Expr { ty: first.ty.clone(), kind: ExprKind::Coalesce(vec![first, second]) }
}

pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    Expr { ty: otherwise.ty.clone(), kind: ExprKind::Case(branches, Box::new(otherwise)) }
}

/// `value` where the condition holds, and NULL elsewhere.
pub fn only_when(condition: Expr, value: Expr) -> Expr {
    let otherwise = null(value.ty.clone());
    case(vec![(condition, value)], otherwise)
}

pub fn cast(operand: Expr, ty: Type) -> Expr {
    if operand.ty == ty { operand } else { Expr { kind: ExprKind::Cast(Box::new(operand)), ty } }
}

/// Moves an expression out of its place.
pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, boolean(true))
}

/// Resolves one of PostgreSQL's functions and casts the arguments for it.
pub fn resolve(name: &str, args: Vec<Expr>) -> Result<(FunctionId, Vec<Expr>, Type)> {
    let arguments: Vec<_> =
        args.iter().map(|arg| Argument { ty: arg.ty.clone(), constant: arg.as_constant().map(Value::datum) }).collect();
    let Resolved { function, params, returns } = function::resolve(name, &arguments, Dialect::Postgres)?;
    Ok((function, args.into_iter().zip(params).map(|(arg, ty)| cast(arg, ty)).collect(), returns))
}

pub fn call(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let (function, args, ty) = resolve(name, args)?;
    Ok(Expr { kind: ExprKind::Call(function, args), ty })
}

pub fn aggregate_call(name: &str, args: Vec<Expr>) -> Result<AggregateCall> {
    let (function, args, ty) = resolve(name, args)?;
    Ok(AggregateCall { function, args, distinct: false, filter: None, order: Vec::new(), ty })
}

/// One row of no columns.
impl Default for Plan {
    fn default() -> Self {
        Plan::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }
}

pub fn filter(input: Plan, predicates: Vec<Expr>) -> Plan {
    if predicates.is_empty() { input } else { Plan::Filter { input: Box::new(input), predicate: and(predicates) } }
}

pub fn map(input: Plan, columns: Vec<(ColumnId, Expr)>) -> Plan {
    if columns.is_empty() { input } else { Plan::Map { input: Box::new(input), columns } }
}

pub fn join(kind: JoinKind, left: Plan, right: Plan, on: Vec<Expr>) -> Plan {
    Plan::Join { kind, left: Box::new(left), right: Box::new(right), on }
}

/// What a join that tests existence gives, if `matches` tells whether a row of `input` has a match.
pub fn by_existence(kind: JoinKind, input: Plan, matches: Expr) -> Plan {
    match kind {
        JoinKind::Mark(mark) => map(input, vec![(mark, is_true(matches))]),
        JoinKind::Anti => filter(input, vec![not(is_true(matches))]),
        _ => filter(input, vec![matches]),
    }
}

pub fn aggregate(input: Plan, keys: Vec<(ColumnId, Expr)>, aggregates: Vec<(ColumnId, AggregateCall)>) -> Plan {
    Plan::Aggregate { input: Box::new(input), keys, aggregates, sets: None }
}

pub fn distinct(input: Plan, keys: Vec<(ColumnId, Expr)>) -> Plan {
    if keys.is_empty() {
        return Plan::Limit { input: Box::new(input), offset: 0, count: Some(1) };
    }
    aggregate(input, keys, Vec::new())
}

pub fn union_all(inputs: Vec<Relation>, columns: Vec<ColumnId>) -> Plan {
    Plan::SetOperation { operator: SetOperator::Union, all: true, inputs, columns }
}

/// No rows, with the columns of `plan`.
pub fn empty_like(plan: &Plan) -> Plan {
    Plan::Values { columns: plan.output_columns().iter().collect(), rows: Vec::new() }
}
