//! Drops the sorts whose order nothing sees, and hands the order of a sorted subquery to the operators that see it.

use std::mem::take;

use wimble_sql::function::Body;

use super::facts::order_of;
use crate::expr::AggregateCall;
use crate::logical::Plan;

pub fn drop_needless_sorts(plan: &mut Plan, is_order_seen: bool) {
    let is_input_order_seen = match plan {
        Plan::Sort { input, .. } if !is_order_seen => {
            *plan = take(input);
            return drop_needless_sorts(plan, false);
        }
        Plan::Aggregate { input, aggregates, .. } => {
            let order = order_of(input);
            let mut callers = aggregates.iter_mut().map(|(_, call)| call).filter(|call| sees_input_order(call));
            // Rows that one input row expands to tie under the keys, so only their stream has their order.
            let is_expanded = input.any(|plan| matches!(plan, Plan::Expand { .. }));
            if is_expanded || order.iter().any(|key| key.expr.is_volatile()) {
                callers.next().is_some()
            } else {
                callers.for_each(|call| call.order = order.to_vec());
                false
            }
        }
        // Rows are numbered as they come, which also picks the first of each for `DISTINCT ON`.
        Plan::Window { input, order, calls, partition }
            if order.is_empty()
                && !partition.is_empty()
                && calls.iter().all(|(_, call)| call.function.get().name == "row_number") =>
        {
            order.extend(order_of(input).iter().take_while(|key| !key.expr.is_volatile()).cloned());
            false
        }
        Plan::Sort { .. } | Plan::Join { .. } => false,
        Plan::Window { partition, order, .. } => partition.is_empty() && order.is_empty(),
        Plan::Limit { .. } | Plan::With { .. } | Plan::Recursive { .. } => true,
        _ => is_order_seen,
    };
    plan.inputs_mut().into_iter().for_each(|input| drop_needless_sorts(input, is_input_order_seen));
}

/// Whether the call collects its rows, as `array_agg` does, with no order of its own.
fn sees_input_order(call: &AggregateCall) -> bool {
    let function = call.function.get();
    matches!(function.body, Body::Aggregate(_))
        && call.order.is_empty()
        && !call.distinct
        && (function.name.contains("_agg") || function.name == "any_value")
}
