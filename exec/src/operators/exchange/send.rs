//! The sending end of an exchange: runs a minor fragment, and routes its rows.

use std::sync::Arc;

use wimble_planner::expr::Expr;
use wimble_planner::physical::{Exchange, Hot, Node, Operator, Partitioning, Route};
use wimble_sql::{Class, Result, Type};

use super::relation::{open_limited, stream_of};
use super::{Demand, Reading, columns, place, request};
use crate::cluster::{Outflow, Place};
use crate::codegen::{Pipeline, Val};
use crate::form::{Form, Range, Repr};
use crate::run::Run;
use crate::runtime::rows::{Field, Relation, Row};

/// A batch ends with the row that takes it past either.
const BATCH_ROWS: usize = 32 << 10;
const BATCH_STRING_BYTES: usize = 1 << 20;

pub fn send(run: &Arc<Run>, exchange: &Exchange, requests: &[&[u8]], outflow: Outflow) -> Result<()> {
    let reading = request::apply(run, exchange, requests)?;
    let evaluate = |p: &mut Pipeline| {
        let columns = exchange.columns.iter().map(|&column| p.column(column)).collect::<Result<Vec<_>>>()?;
        Ok([columns, routing(p, &exchange.route)?].concat())
    };
    let demand = Demand::new(exchange.columns.iter().copied(), reading).and(exchange.route.expressions());
    let (pipelines, offset, count) = open_limited(run, &exchange.input, demand)?;
    let mut stream = stream_of(pipelines, evaluate, None, offset, count)?;
    let all_fields = stream.fields.clone();
    let (fields, routing) = all_fields.split_at(exchange.columns.len());
    let is_broadcast = matches!(exchange.route, Route::Broadcast);
    let lists = if matches!(exchange.route, Route::Partition { .. }) { requests.len() } else { 1 };
    // Enough rows to give each thread a full batch, unless someone may be waiting for the first.
    let round_rows = if reading == Reading::Whole { BATCH_ROWS * run.threads.max(lists.min(16)) } else { 1 };
    let (mut is_open, mut memory) = (vec![true; requests.len()], run.budget().reservation());
    while is_open.contains(&true) {
        let (mut round, mut rows, start) = (Vec::<Relation>::new(), 0, stream.kept_bytes);
        while rows < round_rows
            && stream.kept_bytes - start < run.unspilled_bytes()
            && let Some(relation) = stream.next()?
        {
            rows += round.push_mut(relation).rows.len();
        }
        if rows == 0 {
            break;
        }
        let routed = route(run, &exchange.route, routing, &round, lists)?;
        let pieces = routed.iter().enumerate().flat_map(|(list, rows)| cut(fields, rows).map(move |rows| (list, rows)));
        // Long strings are copied only as they are about to be sent.
        for pieces in Vec::from_iter(pieces).chunks(run.threads) {
            let batches = run.in_parallel(pieces, |&(list, rows)| Ok((list, columns::to_batch(fields, rows)?)))?;
            memory.resize(batches.iter().map(|(_, batch)| batch.get_array_memory_size()).sum())?;
            for (list, batch) in batches {
                for receiver in if is_broadcast { 0..requests.len() } else { list..list + 1 } {
                    is_open[receiver] = is_open[receiver] && outflow(receiver, batch.clone())?;
                }
            }
        }
    }
    drop(stream);
    forget_received(run, &exchange.input);
    Ok(())
}

fn forget_received(run: &Run, node: &Node) {
    match *node.operator {
        Operator::Exchange(_) => _ = run.received.lock().remove(&node.id),
        _ => node.inputs().into_iter().for_each(|input| forget_received(run, input)),
    }
}

/// The key or its hash, and then whether it is hot.
fn routing(p: &mut Pipeline, route: &Route) -> Result<Vec<Val>> {
    let Route::Partition { keys, by, hot } = route else { return Ok(Vec::new()) };
    let key = match by {
        Partitioning::Range(_) => p.eval(&keys[0])?,
        Partitioning::Hash => {
            let keys = keys.iter().map(|key| hashed_alike(p, key)).collect::<Result<Vec<_>>>()?;
            let keys = Vec::from_iter(keys.iter().map(|key| p.fetch(key)));
            // Without the last round, a node's rows would all fall into a few of its own partitions.
            p.val(&Type::Int8, Repr::Int(Range::INT), p.mix(p.bloom_hash(p.hash(&keys))), p.bool(false))
        }
    };
    let hot = hot.iter().map(|(Hot::Stays(test) | Hot::GoesEverywhere(test))| p.eval(test));
    [Ok(key)].into_iter().chain(hot).collect()
}

/// A key in a form that depends on neither a node's data nor a decimal's precision.
fn hashed_alike(p: &mut Pipeline, key: &Expr) -> Result<Val> {
    let val = p.eval(key)?;
    let mut form = Form::general(&key.ty);
    if key.ty.class() == Class::Wide {
        form.repr = Repr::Int(Range::new(i128::MIN, i128::MAX));
    }
    let val = p.coerce(&val, &form);
    p.comparable(val)
}

fn route(run: &Run, route: &Route, routing: &[Field], round: &[Relation], lists: usize) -> Result<Vec<Vec<Row>>> {
    let rows = round.iter().flat_map(|relation| relation.rows.iter().copied());
    let Route::Partition { by, hot, .. } = route else { return Ok(vec![rows.collect()]) };
    let (mut routed, key, Place { node, in_range_order, .. }) = (vec![Vec::new(); lists], &routing[0], place(run)?);
    rows.for_each(|row| match (hot.as_ref().filter(|_| !routing[1].is_null(row) && routing[1].bits(row) != 0), by) {
        (Some(Hot::Stays(_)), _) => routed[*node].push(row),
        (Some(Hot::GoesEverywhere(_)), _) => routed.iter_mut().for_each(|rows| rows.push(row)),
        (None, Partitioning::Hash) => routed[((key.bits(row) as u64 >> 32) as usize * lists) >> 32].push(row),
        (None, Partitioning::Range(_)) if key.is_null(row) => routed[in_range_order[0]].push(row),
        (None, Partitioning::Range(cuts)) => {
            routed[in_range_order[cuts.partition_point(|cut| *cut <= key.bits(row) as i64)]].push(row)
        }
    });
    Ok(routed)
}

fn cut<'a>(fields: &[Field], mut rows: &'a [Row]) -> impl Iterator<Item = &'a [Row]> {
    let strings =
        Vec::from_iter(fields.iter().filter(|field| matches!(field.form.repr, Repr::View { .. } | Repr::Code(_))));
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let is_full = |row: &Row| {
            bytes += strings.iter().map(|field| columns::string(field, *row).len()).sum::<usize>();
            bytes > BATCH_STRING_BYTES
        };
        let most = &rows[..rows.len().min(BATCH_ROWS)];
        let last = if strings.is_empty() { None } else { most.iter().position(is_full) };
        rows.split_off(..last.map_or(most.len(), |last| last + 1)).filter(|piece| !piece.is_empty())
    })
}
