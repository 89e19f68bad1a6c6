//! Predicates that follow from others and can be tested sooner than those.

use foldhash::HashMap;
use wimble_sql::Env;

use super::build::{and, or};
use super::context::Renaming;
use super::facts::{conjuncts, may_fail};
use super::simplify::simplify;
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Comparison, Expr, ExprKind};

/// The two columns of `a = b`.
pub fn equated_columns(predicate: &Expr) -> Option<(ColumnId, ColumnId)> {
    let ExprKind::Compare(Comparison::Eq, left, right) = &predicate.kind else { return None };
    left.as_column().zip(right.as_column()).filter(|(left, right)| left != right)
}

/// Groups the columns that the predicates make equal.
pub fn equivalence_classes<'a>(predicates: impl IntoIterator<Item = &'a Expr>) -> Vec<Vec<ColumnId>> {
    let mut classes: Vec<Vec<ColumnId>> = Vec::new();
    let mut class_of = HashMap::<ColumnId, usize>::default();
    for (left, right) in predicates.into_iter().filter_map(equated_columns) {
        let [kept, merged] = [left, right].map(|column| {
            *class_of.entry(column).or_insert_with(|| {
                classes.push(vec![column]);
                classes.len() - 1
            })
        });
        let (kept, merged) = (kept.min(merged), kept.max(merged));
        if kept != merged {
            let members = std::mem::take(&mut classes[merged]);
            class_of.extend(members.iter().map(|&member| (member, kept)));
            classes[kept].extend(members);
        }
    }
    classes.retain(|class| !class.is_empty());
    classes
}

/// From `a = b` among a join's conditions, and `a < 5` among them or `others`, follows `b < 5`.
pub fn across_equalities(on: &[Expr], others: &[Expr]) -> Vec<Expr> {
    let mut derived = Vec::new();
    let classes = equivalence_classes(on);
    for predicate in on.iter().chain(others) {
        let Some(column) = tested_against_constants(predicate) else { continue };
        let class = classes.iter().find(|class| class.contains(&column));
        for &other in class.into_iter().flatten().filter(|&&other| other != column) {
            let mut copy = predicate.clone();
            Renaming::new([(column, other)]).expr(&mut copy);
            if !derived.contains(&copy) && !on.contains(&copy) {
                derived.push(copy);
            }
        }
    }
    derived
}

fn tested_against_constants(predicate: &Expr) -> Option<ColumnId> {
    match &predicate.kind {
        ExprKind::Compare(_, tested, constant) => constant.as_constant().and(tested.as_column()),
        ExprKind::InList(tested, _) => tested.as_column(),
        _ => None,
    }
}

/// From `a = 1 AND x = 2 OR a = 3 AND x = 4` follows `a = 1 OR a = 3`, which needs only `columns`.
pub fn from_disjunctions(predicates: &[Expr], columns: &ColumnSet, env: &Env) -> Vec<Expr> {
    let disjunctions = predicates.iter().filter(|predicate| matches!(predicate.kind, ExprKind::Or(_)));
    let weaker = disjunctions.filter_map(|predicate| weaken(predicate, columns));
    weaker
        .flat_map(|mut predicate| {
            simplify(&mut predicate, env);
            conjuncts(predicate)
        })
        .collect()
}

fn weaken(predicate: &Expr, columns: &ColumnSet) -> Option<Expr> {
    match &predicate.kind {
        ExprKind::Or(operands) => {
            operands.iter().map(|operand| weaken(operand, columns)).collect::<Option<_>>().map(or)
        }
        ExprKind::And(operands) => {
            let kept: Vec<_> = operands.iter().filter_map(|operand| weaken(operand, columns)).collect();
            (!kept.is_empty()).then(|| and(kept))
        }
        _ => (predicate.columns().is_subset(columns) && !may_fail(predicate)).then(|| predicate.clone()),
    }
}
