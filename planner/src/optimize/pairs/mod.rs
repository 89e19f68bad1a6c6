//! Replaces the joins that would test far more pairs of rows than they read, and so take quadratic time.
//!
//! - [`running`] sorts both sides together, where only a summary of each row's matches is wanted.
//! - [`cases`] splits a condition into cases that each hash or search.

mod cases;
mod running;

use wimble_sql::Result;

use super::context::Context;
use super::estimate::Estimator;
use super::facts::sides;
use crate::expr::{Comparison, Expr};
use crate::logical::{JoinKind, Plan};

/// Sorting or storing a row costs about as much as testing this many pairs.
const PAIRS_FOR_EACH_ROW_MAX: f64 = 64.0;

/// A node goes before its inputs, since it may do without a join below it.
pub fn avoid(plan: &mut Plan, estimator: &mut Estimator, context: &mut Context) -> Result<()> {
    if let Some(replacement) = (Pass { estimator, context }).replacement(plan)? {
        *plan = replacement;
        estimator.survey_part(plan, &context.columns);
    }
    plan.inputs_mut().into_iter().try_for_each(|input| avoid(input, estimator, context))
}

struct Pass<'a, 'e, 'c> {
    estimator: &'a mut Estimator<'e>,
    context: &'a mut Context<'c>,
}

impl Pass<'_, '_, '_> {
    fn replacement(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        Ok(match plan {
            Plan::Aggregate { .. } => self.running_aggregates(plan)?,
            Plan::Filter { .. } => self.nearest_match(plan)?,
            Plan::Join { kind, left, right, on } => {
                let pairing = Pairing::new(left, right, on);
                match self.cases_of(&pairing) {
                    Some(cases) => self.split(*kind, &pairing, &cases)?,
                    None if kind.tests_existence() && pairing.has_only_bounds() && self.is_quadratic(&pairing) => {
                        self.test_extreme(*kind, &pairing)?
                    }
                    None => None,
                }
            }
            _ => None,
        })
    }

    /// Whether the keys leave each row with many others to test.
    fn is_quadratic(&mut self, pairing: &Pairing) -> bool {
        let [left, right] = [pairing.left, pairing.right].map(|side| self.estimator.estimate(side));
        let keys: Vec<_> = pairing.keys.iter().map(Test::expr).collect();
        let pairs = self.estimator.link(&left, &right, &keys).choose(JoinKind::Inner, left.size, right.size).size.rows;
        pairs > PAIRS_FOR_EACH_ROW_MAX * (left.size.rows + right.size.rows)
    }
}

/// A condition of the form `right comparison left`, where each is an expression of that side.
#[derive(Clone, Copy)]
struct Test<'a> {
    comparison: Comparison,
    right: &'a Expr,
    left: &'a Expr,
}

impl Test<'_> {
    fn expr(&self) -> Expr {
        Expr::compare(self.comparison, self.right.clone(), self.left.clone())
    }

    /// Whether small values on the right pass.
    fn is_upper_bound(&self) -> bool {
        matches!(self.comparison, Comparison::Less | Comparison::LessOrEq)
    }
}

/// The sides of a join, and its conditions by kind.
struct Pairing<'a> {
    left: &'a Plan,
    right: &'a Plan,
    on: &'a [Expr],
    keys: Vec<Test<'a>>,
    bounds: Vec<Test<'a>>,
}

impl<'a> Pairing<'a> {
    fn new(left: &'a Plan, right: &'a Plan, on: &'a [Expr]) -> Self {
        let columns = right.output_columns();
        let (keys, bounds) = (on.iter().filter_map(|condition| sides(condition, &columns)))
            .map(|(comparison, right, left)| Test { comparison, right, left })
            .filter(|test| test.comparison != Comparison::NotEq)
            .partition(|test| matches!(test.comparison, Comparison::Eq | Comparison::Same));
        Self { left, right, on, keys, bounds }
    }

    /// Whether it has bounds, and nothing else but keys.
    fn has_only_bounds(&self) -> bool {
        !self.bounds.is_empty() && self.keys.len() + self.bounds.len() == self.on.len()
    }

    /// The ways round in which a join may be taken, with the side whose rows are kept on the left.
    fn both_ways(join: &'a Plan) -> Vec<Self> {
        match join {
            Plan::Join { kind: JoinKind::Inner, left, right, on } => {
                vec![Self::new(left, right, on), Self::new(right, left, on)]
            }
            Plan::Join { kind: JoinKind::Left, left, right, on } => vec![Self::new(left, right, on)],
            _ => Vec::new(),
        }
    }
}
