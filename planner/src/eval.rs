//! Evaluates an expression a row at a time, with the kernels that compiled pipelines call.
//!
//! It folds constants, tests samples, and runs over the entries of a dictionary.

use std::cmp::Ordering;

use wimble_sql::compare::compare;
use wimble_sql::function::{Body, Call, Kernel, Memo};
use wimble_sql::{Arena, Datum, Env, Result, SqlError, Type, Value, cast, nested};

use crate::expr::{ColumnId, Comparison, Expr, ExprKind};

/// The value of an expression that names no column.
pub fn constant(expr: &Expr, env: &Env) -> Result<Value> {
    if let Some(value) = expr.as_constant() {
        return Ok(value.clone());
    }
    if !expr.columns().is_empty() {
        return Err(SqlError::internal("a constant expression names a column"));
    }
    // A statement that is past the limit computes no more.
    env.count_folded(Datum::Null)?;
    let (evaluator, arena) = (Evaluator::new(expr), Arena::new());
    let value = evaluator.evaluate(&|_| Datum::Null, env, &arena)?;
    env.cancel.check()?;
    env.count_folded(value).map(|()| value.to_value())
}

/// An expression with its kernels looked up. It keeps what they prepare, so each thread needs its own.
pub struct Evaluator(Step);

enum Step {
    Column(ColumnId),
    Constant(Value),
    Call {
        kernel: Kernel,
        strict: bool,
        args: Vec<Step>,
        types: Vec<Type>,
        returns: Type,
        memo: Memo,
    },
    Compare(Comparison, Type, Box<[Step; 2]>),
    /// The values are sorted.
    InList(Box<Step>, Type, Vec<Value>),
    /// `AND` or `OR`, with the value of an operand that decides it.
    Connective(bool, Vec<Step>),
    Not(Box<Step>),
    IsNull(Box<Step>),
    Case(Vec<(Step, Step)>, Box<Step>),
    Coalesce(Vec<Step>),
    Field(Box<Step>, usize),
    /// A subquery, or a function that is not scalar.
    NeedsPlan,
}

struct Row<'r, 'a> {
    column: &'r dyn Fn(ColumnId) -> Datum<'a>,
    env: &'a Env,
    arena: &'a Arena,
}

impl Evaluator {
    pub fn new(expr: &Expr) -> Self {
        Self(Step::new(expr))
    }

    pub fn evaluate<'a>(
        &'a self,
        column: &dyn Fn(ColumnId) -> Datum<'a>,
        env: &'a Env,
        arena: &'a Arena,
    ) -> Result<Datum<'a>> {
        self.0.run(&Row { column, env, arena })
    }
}

impl Step {
    fn new(expr: &Expr) -> Self {
        let all = |exprs: &[Expr]| exprs.iter().map(Step::new).collect();
        let one = |expr: &Expr| Box::new(Step::new(expr));
        let call = |kernel, strict, args: &[Expr]| Step::Call {
            kernel,
            strict,
            args: all(args),
            types: args.iter().map(|arg| arg.ty.clone()).collect(),
            returns: expr.ty.clone(),
            memo: Memo::default(),
        };
        match &expr.kind {
            ExprKind::Column(column) => Step::Column(*column),
            ExprKind::Constant(value) => Step::Constant(value.clone()),
            ExprKind::Call(function, args) => match function.get().body {
                Body::Scalar(kernel) => call(kernel, function.get().strict, args),
                _ => Step::NeedsPlan,
            },
            ExprKind::Cast(arg) => call(cast::kernel(&arg.ty, &expr.ty), true, std::slice::from_ref(arg)),
            ExprKind::Compare(comparison, left, right) => {
                Step::Compare(*comparison, left.ty.clone(), Box::new([Step::new(left), Step::new(right)]))
            }
            ExprKind::InList(arg, values) => {
                let mut values = values.clone();
                values.sort_by(|a, b| order(&arg.ty, a.datum(), b.datum()));
                Step::InList(one(arg), arg.ty.clone(), values)
            }
            ExprKind::And(args) => Step::Connective(false, all(args)),
            ExprKind::Or(args) => Step::Connective(true, all(args)),
            ExprKind::Not(arg) => Step::Not(one(arg)),
            ExprKind::IsNull(arg) => Step::IsNull(one(arg)),
            ExprKind::Case(branches, otherwise) => Step::Case(
                branches.iter().map(|(when, then)| (Step::new(when), Step::new(then))).collect(),
                one(otherwise),
            ),
            ExprKind::Coalesce(args) => Step::Coalesce(all(args)),
            ExprKind::Field(arg, index) => Step::Field(one(arg), *index as usize),
            ExprKind::Subquery(_) => Step::NeedsPlan,
        }
    }

    fn run<'a>(&'a self, row: &Row<'_, 'a>) -> Result<Datum<'a>> {
        Ok(match self {
            Step::Column(column) => (row.column)(*column),
            Step::Constant(value) => value.datum(),
            Step::Call { kernel, strict, args, types, returns, memo } => {
                let values = row.arena.alloc_slice_fill_copy(args.len(), Datum::Null);
                for (value, arg) in values.iter_mut().zip(args) {
                    *value = arg.run(row)?;
                }
                if *strict && values.iter().any(|value| value.is_null()) {
                    return Ok(Datum::Null);
                }
                kernel(&Call { args: values, types, returns, env: row.env, arena: row.arena, memo })?
            }
            Step::Compare(comparison, ty, sides) => match (sides[0].run(row)?, sides[1].run(row)?) {
                (Datum::Null, other) | (other, Datum::Null) => {
                    (*comparison == Comparison::Same).then_some(other.is_null()).into()
                }
                (left, right) => comparison.holds(order(ty, left, right)).into(),
            },
            Step::InList(arg, ty, values) => {
                let is_listed = |value| values.binary_search_by(|listed| order(ty, listed.datum(), value)).is_ok();
                arg.run(row)?.non_null().map(is_listed).into()
            }
            Step::Connective(decisive, args) => {
                let mut result = Datum::from(!decisive);
                for arg in args {
                    match arg.run(row)? {
                        Datum::Null => result = Datum::Null,
                        value if value.bool() == *decisive => return Ok(value),
                        _ => {}
                    }
                }
                result
            }
            Step::Not(arg) => arg.run(row)?.non_null().map(|value| !value.bool()).into(),
            Step::IsNull(arg) => arg.run(row)?.is_null().into(),
            Step::Case(branches, otherwise) => {
                for (when, then) in branches {
                    if when.run(row)? == Datum::from(true) {
                        return then.run(row);
                    }
                }
                otherwise.run(row)?
            }
            Step::Coalesce(args) => {
                for arg in args {
                    if let Some(value) = arg.run(row)?.non_null() {
                        return Ok(value);
                    }
                }
                Datum::Null
            }
            Step::Field(arg, index) => {
                arg.run(row)?.non_null().and_then(|value| nested::row_items(value).nth(*index)).unwrap_or(Datum::Null)
            }
            Step::NeedsPlan => return Err(SqlError::unsupported("a subquery or a set-returning function here")),
        })
    }
}

#[inline]
fn order(ty: &Type, left: Datum, right: Datum) -> Ordering {
    match (left, right) {
        (Datum::Int(left), Datum::Int(right)) => left.cmp(&right),
        _ => compare(ty, left, right),
    }
}
