//! Folds constants and puts expressions in the forms that later passes and the executor know best.
//!
//! Folding never fails: a constant that raises an error is left as it is. [`raise_constant_errors`] reports those
//! that remain once dead branches and unused columns are gone, which is when PostgreSQL reports them.

use std::mem;

use foldhash::HashSet;
use wimble_sql::{Env, Result, Type, Value};

use super::build::{self, and, not, null, or, take};
use super::facts::{as_bool, conjuncts, is_null_constant};
use super::narrowing;
use crate::eval;
use crate::expr::{Comparison, Expr, ExprKind};
use crate::logical::Plan;

pub fn simplify_plan(plan: &mut Plan, env: &Env) {
    plan.update(|plan| plan.expressions_mut().into_iter().for_each(|expr| simplify(expr, env)));
}

pub fn simplify(expr: &mut Expr, env: &Env) {
    expr.rewrite(&mut |expr| {
        if is_foldable(expr)
            && let Ok(value) = eval::constant(expr, env)
        {
            expr.kind = ExprKind::Constant(value);
        } else if let Some(simpler) = simpler_form(expr, env) {
            *expr = simpler;
        }
    });
}

pub fn raise_constant_errors(plan: &Plan, env: &Env) -> Result<()> {
    let mut unfolded = Vec::new();
    plan.walk(&mut |plan| {
        for expr in plan.expressions() {
            expr.walk(&mut |expr| unfolded.extend(is_foldable(expr).then_some(expr)));
        }
    });
    unfolded.into_iter().try_for_each(|expr| eval::constant(expr, env).map(drop))
}

fn is_foldable(expr: &Expr) -> bool {
    !matches!(expr.kind, ExprKind::Column(_) | ExprKind::Constant(_) | ExprKind::Subquery(_))
        && expr.children().iter().all(|child| child.as_constant().is_some())
        && !expr.is_volatile()
}

/// The operands are already simple. They may be moved out of `expr` only if something is returned.
fn simpler_form(expr: &mut Expr, env: &Env) -> Option<Expr> {
    let ty = expr.ty.clone();
    match &mut expr.kind {
        ExprKind::Call(function, args) if function.get().strict && args.iter().any(is_null_constant) => Some(null(ty)),
        ExprKind::Cast(arg) if arg.ty == ty => Some(take(arg)),
        ExprKind::Compare(comparison, left, right) => Some(compare(*comparison, take(left), take(right), env)),
        ExprKind::InList(arg, values) => Some(narrowing::in_list(take(arg), mem::take(values), env)),
        ExprKind::Not(arg) => Some(negate(take(arg))),
        ExprKind::And(args) => Some(and(connect(mem::take(args), false))),
        ExprKind::Or(args) => Some(factor(connect(mem::take(args), true))),
        ExprKind::Case(branches, otherwise) => {
            branches.retain(|(when, _)| when.as_constant().is_none() || as_bool(when) == Some(true));
            if let Some(taken) = branches.iter().position(|(when, _)| when.as_constant().is_some()) {
                **otherwise = take(&mut branches[taken].1);
                branches.truncate(taken);
            }
            (branches.is_empty()).then(|| build::cast(take(otherwise), ty))
        }
        ExprKind::Coalesce(args) => {
            args.retain(|arg| !is_null_constant(arg));
            if let Some(last) = args.iter().position(|arg| arg.as_constant().is_some()) {
                args.truncate(last + 1);
            }
            (args.len() <= 1).then(|| args.pop().map_or(null(ty.clone()), |arg| build::cast(arg, ty)))
        }
        _ => None,
    }
}

/// Puts a constant on the right.
fn compare(comparison: Comparison, left: Expr, right: Expr, env: &Env) -> Expr {
    if left.as_constant().is_some() && right.as_constant().is_none() {
        return compare(comparison.flipped(), right, left, env);
    }
    match right.as_constant() {
        Some(Value::Null) if comparison == Comparison::Same => build::is_null(left),
        Some(Value::Null) => null(Type::Bool),
        _ => narrowing::comparison(comparison, left, right, env),
    }
}

fn negate(expr: Expr) -> Expr {
    use Comparison::*;
    match expr.kind {
        ExprKind::Not(arg) => *arg,
        ExprKind::And(args) => or(connect(args.into_iter().map(negate).collect(), true)),
        ExprKind::Or(args) => and(connect(args.into_iter().map(negate).collect(), false)),
        ExprKind::Constant(Value::Null) => expr,
        ExprKind::Compare(comparison, left, right) => {
            let opposite = match comparison {
                Eq => NotEq,
                NotEq => Eq,
                Less => GreaterOrEq,
                LessOrEq => Greater,
                Greater => LessOrEq,
                GreaterOrEq => Less,
                Same => return not(Expr::compare(Same, *left, *right)),
            };
            Expr::compare(opposite, *left, *right)
        }
        _ => not(expr),
    }
}

/// The operands of an `OR` (whose `decisive` value is true) or an `AND`: flat, and with no needless ones.
fn connect(operands: Vec<Expr>, decisive: bool) -> Vec<Expr> {
    let mut flat = Vec::with_capacity(operands.len());
    for operand in operands {
        match operand.kind {
            ExprKind::Or(inner) if decisive => flat.extend(inner),
            ExprKind::And(inner) if !decisive => flat.extend(inner),
            _ => match as_bool(&operand) {
                Some(value) if value == decisive => return vec![operand],
                Some(_) => {}
                None => flat.push(operand),
            },
        }
    }
    deduplicate(&mut flat);
    flat
}

/// Drops the predicates that repeat an earlier one.
pub fn deduplicate(predicates: &mut Vec<Expr>) {
    let mut seen = HashSet::default();
    let is_new: Vec<_> = predicates.iter().map(|predicate| seen.insert(predicate) || predicate.is_volatile()).collect();
    let mut is_new = is_new.into_iter();
    predicates.retain(|_| is_new.next() == Some(true));
}

/// The `OR` of these operands, with what all of them require taken out: `a AND b OR a AND c` is `a AND (b OR c)`.
fn factor(operands: Vec<Expr>) -> Expr {
    if operands.len() < 2 {
        return or(operands);
    }
    let mut branches: Vec<_> = operands.into_iter().map(conjuncts).collect();
    // A conjunct that may fail stays behind the ones that may be guarding it.
    let is_common = |conjunct: &&Expr| {
        branches[1..].iter().all(|branch| branch.contains(conjunct)) && !super::facts::may_fail(conjunct)
    };
    let mut common: Vec<_> = branches[0].iter().filter(is_common).cloned().collect();
    branches.iter_mut().for_each(|branch| branch.retain(|conjunct| !common.contains(conjunct)));
    if branches.iter().all(|branch| !branch.is_empty()) {
        common.push(or(gather_lists(connect(branches.into_iter().map(and).collect(), true))));
    }
    and(common)
}

/// Turns the operands of an `OR` that compare one expression with constants into one `IN` list.
fn gather_lists(operands: Vec<Expr>) -> Vec<Expr> {
    fn as_list(expr: &Expr) -> Option<(&Expr, &[Value])> {
        match &expr.kind {
            ExprKind::InList(tested, values) => Some((tested, values)),
            ExprKind::Compare(Comparison::Eq, tested, value) => {
                Some((tested, std::slice::from_ref(value.as_constant()?)))
            }
            _ => None,
        }
    }
    let mut gathered: Vec<Expr> = Vec::new();
    let mut places = foldhash::HashMap::<Expr, usize>::default();
    for operand in operands {
        match as_list(&operand).filter(|(tested, _)| !tested.is_volatile()) {
            Some((tested, values)) if let Some(&place) = places.get(tested) => match &mut gathered[place].kind {
                ExprKind::InList(_, listed) => listed.extend_from_slice(values),
                _ => {
                    let first = as_list(&gathered[place]).map_or(&[][..], |(_, first)| first);
                    gathered[place].kind = ExprKind::InList(Box::new(tested.clone()), [first, values].concat());
                }
            },
            list => {
                places.extend(list.map(|(tested, _)| (tested.clone(), gathered.len())));
                gathered.push(operand);
            }
        }
    }
    gathered
}
