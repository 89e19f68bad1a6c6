//! Turns `count(DISTINCT x)` into a count over groups of `x`, which runs in parallel and holds no lists of values.

use std::mem::take;

use wimble_sql::Result;

use super::Calls;
use super::partial::{is_decomposable, split};
use crate::expr::{AggregateCall, ColumnId, Expr};
use crate::logical::{JoinKind, Plan, Relation};
use crate::optimize::build::{aggregate, join, map, only_when, same};
use crate::optimize::context::{Context, Renaming, with};
use crate::optimize::facts::standard_name;

type Keys = Vec<(ColumnId, Expr)>;

pub fn lower(plan: &mut Plan, context: &mut Context) -> Result<()> {
    let Plan::Aggregate { input, keys, aggregates, .. } = plan else { return Ok(()) };
    if aggregates.iter().all(|(_, call)| distinct_value(call).is_none())
        || keys.iter().any(|(_, key)| key.is_volatile())
    {
        return Ok(());
    }
    let mut parts: Vec<Part> = Vec::new();
    let mut others = Vec::new();
    for (column, call) in take(aggregates) {
        match distinct_value(&call) {
            Some(value) if let Some(part) = parts.iter_mut().find(|part| part.value.as_ref() == Some(&value)) => {
                part.calls.push((column, call));
            }
            Some(value) => parts.push(Part { value: Some(value), calls: vec![(column, call)] }),
            None => others.push((column, call)),
        }
    }
    if others.iter().all(|(_, call)| is_decomposable(call)) {
        parts[0].calls.extend(others);
    } else {
        parts.push(Part { value: None, calls: others });
    }
    *plan = match <[Part; 1]>::try_from(parts) {
        Ok([only]) => only.plan(take(input), take(keys), context)?,
        Err(parts) => join_parts(take(input), take(keys), parts, context)?,
    };
    Ok(())
}

/// What a call wants each distinct value of. It is NULL in the rows that the call's filter drops.
fn distinct_value(call: &AggregateCall) -> Option<Expr> {
    let ([arg], Some("count" | "sum")) = (&call.args[..], standard_name(call.function)) else { return None };
    let is_plain = call.distinct && !call.expressions().any(Expr::is_volatile);
    is_plain.then(|| call.filter.clone().map_or(arg.clone(), |filter| only_when(filter, arg.clone())))
}

/// Calls that one pass over the input can serve.
struct Part {
    value: Option<Expr>,
    calls: Calls,
}

impl Part {
    fn plan(self, input: Plan, mut keys: Keys, context: &mut Context) -> Result<Plan> {
        let Some(value) = self.value else { return Ok(aggregate(input, keys, self.calls)) };
        let mut fine_keys = Vec::new();
        for (key, expr) in &mut keys {
            let fine = context.twin(*key);
            fine_keys.push((fine, std::mem::replace(expr, context.expr(fine))));
        }
        let (value, definition) = context.define("value", value);
        fine_keys.push((value, definition));
        let (distinct, plain) = self.calls.into_iter().partition::<Calls, _>(|(_, call)| call.distinct);
        let (partials, mut combination) = split(plain, context)?;
        combination.calls.extend(distinct.into_iter().map(|(column, call)| {
            (
                column,
                AggregateCall {
                    args: vec![context.expr(value)],
                    distinct: false,
                    filter: None,
                    order: Vec::new(),
                    ..call
                },
            )
        }));
        Ok(map(aggregate(aggregate(input, fine_keys, partials), keys, combination.calls), combination.results))
    }
}

/// Every part has the same groups, so a join on the keys puts their results side by side.
fn join_parts(input: Plan, keys: Keys, parts: Vec<Part>, context: &mut Context) -> Result<Plan> {
    let columns: Vec<_> = input.output_columns().iter().collect();
    let id = context.new_cte();
    let mut joined = None;
    for mut part in parts {
        let read = context.twins(&columns);
        let renaming = Renaming::new(columns.iter().copied().zip(read.iter().copied()));
        let mut own_keys = keys.clone();
        let arguments = part.calls.iter_mut().flat_map(|(_, call)| call.expressions_mut());
        own_keys
            .iter_mut()
            .map(|(_, key)| key)
            .chain(&mut part.value)
            .chain(arguments)
            .for_each(|expr| renaming.expr(expr));
        let mut on = Vec::new();
        if joined.is_some() {
            for (key, _) in &mut own_keys {
                let original = std::mem::replace(key, context.twin(*key));
                on.push(same(context.expr(original), context.expr(*key)));
            }
        }
        let plan = part.plan(Plan::CteScan { id, columns: read }, own_keys, context)?;
        joined = Some(match joined {
            Some(joined) => join(JoinKind::Inner, joined, plan, on),
            None => plan,
        });
    }
    let is_cheap_to_repeat =
        !input.any(|plan| !matches!(plan, Plan::Scan { .. } | Plan::Filter { .. } | Plan::Map { .. }));
    let mut plan = with(id, Relation { plan: input, columns }, joined.unwrap_or_default());
    if let Plan::With { materialized, .. } = &mut plan {
        *materialized = !is_cheap_to_repeat;
    }
    crate::optimize::ctes::inline(&mut plan, context)?;
    Ok(plan)
}
