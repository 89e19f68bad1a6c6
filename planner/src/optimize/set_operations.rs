//! Turns every set operation into `UNION ALL`, grouping and joins.

use std::mem::take;

use wimble_sql::Result;

use super::build::{distinct, join, map, same, union_all};
use super::context::Context;
use crate::expr::ColumnId;
use crate::logical::{JoinKind, Plan, Relation, SetOperator};

pub fn lower(plan: &mut Plan, context: &mut Context) -> Result<()> {
    let Plan::SetOperation { operator, all, inputs, columns } = plan else { return Ok(()) };
    let (all, inputs, columns) = (*all, take(inputs), take(columns));
    *plan = match operator {
        SetOperator::Union => {
            let inputs = inputs.into_iter().flat_map(|input| union_branches(input, all)).collect();
            if all {
                union_all(inputs, columns)
            } else {
                let united = context.twins(&columns);
                let keys = context.assign(&columns, &united);
                distinct(union_all(inputs, united), keys)
            }
        }
        SetOperator::Intersect => match_rows(JoinKind::Semi, all, inputs, &columns, context)?,
        SetOperator::Except => match_rows(JoinKind::Anti, all, inputs, &columns, context)?,
    };
    Ok(())
}

/// The inputs of a union that is itself the input of one, or else the input alone.
fn union_branches(input: Relation, keep_duplicates: bool) -> Vec<Relation> {
    match input.plan {
        Plan::SetOperation { inputs, columns, .. } if columns == input.columns => inputs,
        Plan::Aggregate { input: rows, keys, aggregates, sets: None }
            if !keep_duplicates
                && aggregates.is_empty()
                && keys.iter().map(|(key, _)| key).eq(&input.columns)
                && let Some(columns) = keys.iter().map(|(_, key)| key.as_column()).collect() =>
        {
            union_branches(Relation { plan: *rows, columns }, false)
        }
        _ => vec![input],
    }
}

/// Keeps the rows of the first input that are (`Semi`) or are not (`Anti`) in each of the others.
/// With `all`, the copies of a row are numbered, so that each matches one other at most.
fn match_rows(
    kind: JoinKind,
    all: bool,
    inputs: Vec<Relation>,
    columns: &[ColumnId],
    context: &mut Context,
) -> Result<Plan> {
    let mut inputs = inputs.into_iter();
    let Some(first) = inputs.next() else { return Ok(Plan::default()) };
    let definitions = context.assign(columns, &first.columns);
    let mut plan = if all { map(first.plan, definitions) } else { distinct(first.plan, definitions) };
    for mut other in inputs {
        let mut own = columns.to_vec();
        if all {
            for (plan, columns) in [(&mut plan, &mut own), (&mut other.plan, &mut other.columns)] {
                let partition = columns.iter().map(|&column| context.expr(column)).collect();
                columns.push(context.number_rows(plan, partition, Vec::new())?);
            }
        }
        let on = own.iter().zip(&other.columns).map(|(&a, &b)| same(context.expr(a), context.expr(b))).collect();
        plan = join(kind, plan, other.plan, on);
    }
    Ok(plan)
}
