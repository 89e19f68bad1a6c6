//! `ANY` where NULL and false differ, as under `NOT`.
//!
//! The result is NULL if no row passes the test and some row makes it NULL. Looking for such a row directly would
//! compare every pair. But `x = y` is NULL just when `x` or `y` is, so the search splits into cases that hash or filter.

use std::mem::take;

use wimble_sql::{Result, Type};

use super::Extractor;
use crate::expr::{Comparison, Expr};
use crate::logical::{JoinKind, Plan};
use crate::optimize::build::{and, boolean, case, is_not_false, is_null, join, null, or};
use crate::optimize::facts::{conjuncts, sides};

/// Each comparison that is split triples the number of cases. So any later one is split only in the
/// case that has no NULL so far, and is tested pair by pair in the others, which have few rows.
const SPLIT_COMPARISONS_MAX: usize = 2;

/// One way for a row of the subquery not to fail the test.
#[derive(Clone, Default)]
struct Way {
    /// What must hold of the outer row alone.
    outer: Vec<Expr>,
    on: Vec<Expr>,
}

impl Extractor<'_, '_> {
    pub(super) fn any(&mut self, plan: Plan, test: Expr) -> Result<Expr> {
        let inner = plan.output_columns();
        if let Some((Comparison::Eq, ..)) = sides(&test, &inner)
            && test.columns().without(&inner).is_subset(&self.input.output_columns())
            && plan.free_columns().is_empty()
            // A CTE may be correlated where this plan does not show it.
            && !plan.any(|plan| matches!(plan, Plan::CteScan { .. }))
        {
            let result = self.context.columns.add("in", Type::Bool);
            *self.input = join(JoinKind::In(result), take(self.input), plan, vec![test]);
            return Ok(self.context.expr(result));
        }

        let comparisons = conjuncts(test);
        let mut ways = vec![Way::default()];
        for (index, comparison) in comparisons.iter().enumerate() {
            let operands = sides(comparison, &inner).filter(|(kind, ..)| *kind != Comparison::Same);
            let branch = |mut way: Way| {
                let is_split = index < SPLIT_COMPARISONS_MAX || way.on == comparisons[..index];
                let Some((_, inner_value, outer_value)) = operands.filter(|_| is_split) else {
                    way.on.push(is_not_false(comparison.clone()));
                    return vec![way];
                };
                let [mut holds, mut inner_null, mut outer_null] = [way.clone(), way.clone(), way];
                holds.on.push(comparison.clone());
                inner_null.on.push(is_null(inner_value.clone()));
                outer_null.outer.push(is_null(outer_value.clone()));
                vec![holds, inner_null, outer_null]
            };
            ways = ways.into_iter().flat_map(branch).collect();
        }

        let mut unknown = Vec::new();
        for mut way in ways.into_iter().filter(|way| way.on != comparisons) {
            let mut copy = plan.clone();
            let renaming = self.context.refresh(&mut copy)?;
            way.on.iter_mut().for_each(|condition| renaming.expr(condition));
            way.outer.push(self.exists(copy, way.on)?);
            unknown.push(and(way.outer));
        }
        let found = self.exists(plan, comparisons)?;
        Ok(case(vec![(found, boolean(true)), (or(unknown), null(Type::Bool))], boolean(false)))
    }
}
