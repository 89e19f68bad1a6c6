//! Joins on `a = b OR c = d`, and on ranges that overlap, as a few joins that each find their matches directly.

use wimble_sql::{Result, Type};

use super::{Pairing, Pass, Test};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::logical::{JoinKind, Plan};
use crate::optimize::build::{by_existence, filter, is_true, join, not, or};
use crate::optimize::context::Shared;
use crate::optimize::facts::{conjuncts, may_fail, sides};
use crate::optimize::pushdown::push_filters;
use crate::optimize::simplify::simplify;

/// Each case is a pass over both sides.
const CASES_MAX: usize = 8;

/// Sets of conditions, of which a pair that matches passes at least one.
pub(super) enum Cases {
    /// The operands of an `OR`, and the other conditions.
    Alternatives(Vec<Expr>, Vec<Expr>),
    /// Of two ranges that overlap, one starts within the other. This tells which.
    Overlap(Expr),
}

impl Pass<'_, '_, '_> {
    pub(super) fn cases_of(&mut self, pairing: &Pairing) -> Option<Cases> {
        let cases =
            pairing.on.iter().find_map(|condition| alternatives(condition, pairing)).or_else(|| overlap(pairing))?;
        (!pairing.on.iter().any(Expr::is_volatile) && self.is_quadratic(pairing)).then_some(cases)
    }

    pub(super) fn split(&mut self, kind: JoinKind, pairing: &Pairing, cases: &Cases) -> Result<Option<Plan>> {
        if kind.tests_existence() {
            return self.any_case(kind, pairing, cases);
        }
        if !matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return Ok(None);
        }
        let sides = [pairing.left, pairing.right].map(|side| Shared::new(side.clone(), self.context));
        let [left, right] = sides.each_ref().map(Shared::read);
        let exclusive: Vec<Vec<_>> = match cases {
            Cases::Alternatives(all, others) => {
                let earlier_fail = |index: usize| all[..index].iter().map(|earlier| not(is_true(earlier.clone())));
                (0..all.len())
                    .map(|index| earlier_fail(index).chain([all[index].clone()]).chain(others.clone()).collect())
                    .collect()
            }
            Cases::Overlap(starts_within) => {
                [starts_within.clone(), not(starts_within.clone())].map(|case| [&[case], pairing.on].concat()).into()
            }
        };
        let mut parts = Vec::new();
        for mut case in exclusive {
            case.iter_mut().for_each(|condition| simplify(condition, self.context.env));
            let part = join(JoinKind::Inner, left.clone(), right.clone(), case);
            push_filters(parts.push_mut(part), self.context);
        }
        if kind == JoinKind::Left {
            let Some(lone) = self.any_case(JoinKind::Anti, &Pairing::new(&left, &right, pairing.on), cases)? else {
                return Ok(None);
            };
            parts.push(lone);
        }
        let all = self.context.union_padded(parts, &left.output_columns().union(&right.output_columns()))?;
        sides.into_iter().try_fold(all, |body, side| side.around(body, self.context)).map(Some)
    }

    fn any_case(&mut self, kind: JoinKind, pairing: &Pairing, cases: &Cases) -> Result<Option<Plan>> {
        let Cases::Alternatives(alternatives, others) = cases else {
            return if pairing.has_only_bounds() { self.test_extreme(kind, pairing) } else { Ok(None) };
        };
        let right = Shared::new(pairing.right.clone(), self.context);
        let (mut plan, mut marks) = (pairing.left.clone(), Vec::new());
        for alternative in alternatives {
            let mut on = [conjuncts(alternative.clone()), others.clone()].concat();
            let columns = pairing.right.output_columns();
            let mut read =
                filter(right.read(), on.extract_if(.., |condition| condition.columns().is_subset(&columns)).collect());
            let renaming = self.context.refresh(&mut read)?;
            on.iter_mut().for_each(|condition| renaming.expr(condition));
            let mark = self.context.columns.add("exists", Type::Bool);
            plan = join(JoinKind::Mark(mark), plan, read, on);
            marks.push(self.context.expr(mark));
        }
        right.around(by_existence(kind, plan, or(marks)), self.context).map(Some)
    }
}

/// The operands of an `OR`, if each has a key, or is for the few rows with a NULL.
fn alternatives(condition: &Expr, pairing: &Pairing) -> Option<Cases> {
    let ExprKind::Or(operands) = &condition.kind else { return None };
    // The cases of several would multiply.
    if pairing.on.iter().filter(|other| matches!(other.kind, ExprKind::Or(_))).count() > 1 {
        return None;
    }
    let columns = pairing.right.output_columns();
    let narrows = |conjunct: &Expr| {
        matches!(conjunct.kind, ExprKind::IsNull(_))
            || matches!(sides(conjunct, &columns), Some((Comparison::Eq | Comparison::Same, ..)))
    };
    let all_narrow = operands.iter().all(|operand| conjuncts(operand.clone()).iter().any(narrows));
    (operands.len() <= CASES_MAX && all_narrow && !may_fail(condition)).then(|| {
        Cases::Alternatives(operands.clone(), pairing.on.iter().filter(|other| *other != condition).cloned().collect())
    })
}

/// `right.start <= left.end AND right.end >= left.start`, where no expression lies between two bounds.
fn overlap(pairing: &Pairing) -> Option<Cases> {
    let (upper, lower): (Vec<&Test>, Vec<_>) = pairing.bounds.iter().partition(|bound| bound.is_upper_bound());
    let ([upper], [lower]) = (&upper[..], &lower[..]) else { return None };
    let (right_start, left_start) = (upper.right, lower.left);
    (right_start != lower.right && left_start != upper.left && right_start.ty == left_start.ty)
        .then(|| Cases::Overlap(Expr::compare(Comparison::GreaterOrEq, right_start.clone(), left_start.clone())))
}
