//! Copies the definitions of CTEs into their readers, where filters and join ordering can reach them.
//!
//! Copies that are still alike after filters have moved are put back together by [`super::sharing`].

use std::mem::take;

use wimble_sql::{Class, Result};

use super::aggregates::is_spread;
use super::build::map;
use super::context::Context;
use crate::logical::{CteId, Plan};

/// The most plan nodes that the copies of one definition may add.
const COPIED_NODES_MAX: usize = 400;

pub fn inline(plan: &mut Plan, context: &mut Context) -> Result<()> {
    let Plan::With { id, definition, materialized, body } = plan else { return Ok(()) };
    let readers = count(body, |plan| reads(plan, *id));
    let may_copy = readers <= 1
        || (readers - 1) * count(&definition.plan, |_| true) <= COPIED_NODES_MAX && is_repeatable(&definition.plan);
    if readers > 0 && (*materialized || !may_copy || definition.plan.is_volatile()) {
        return Ok(());
    }
    body.rewrite(&mut |reader| {
        if let Plan::CteScan { id: read, columns } = reader
            && read == id
        {
            let copy = context.refreshed((**definition).clone())?;
            *reader = map(copy.plan, context.assign(columns, &copy.columns));
        }
        Ok(())
    })?;
    *plan = take(body);
    Ok(())
}

pub fn reads(plan: &Plan, cte: CteId) -> bool {
    matches!(plan, Plan::CteScan { id, .. } if *id == cte)
}

pub fn count(plan: &Plan, test: impl Fn(&Plan) -> bool) -> usize {
    let mut count = 0;
    plan.walk(&mut |plan| count += usize::from(test(plan)));
    count
}

/// Whether two runs give the same rows, whatever the order in which threads happen to read them.
pub fn is_repeatable(plan: &Plan) -> bool {
    !plan.is_volatile()
        && !plan.any(|plan| match plan {
            Plan::Limit { .. } | Plan::Window { .. } | Plan::Recursive { .. } => true,
            Plan::Aggregate { aggregates, .. } => aggregates.iter().any(|(_, call)| match call.function.get().name {
                "count" | "min" | "max" => false,
                "sum" | "avg" => call.ty.class() == Class::Float,
                name if is_spread(name) => call.ty.class() == Class::Float,
                _ => true,
            }),
            _ => false,
        })
}
