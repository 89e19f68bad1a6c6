//! Runs once the aggregates that a statement computes several times over the same rows.
//!
//! Two plans match if they differ only in what they load and compute, and not in which rows they give.
//! The shared plan then computes what both need.

use std::cmp::Reverse;
use std::mem::{discriminant, take};

use foldhash::HashMap;

use super::build::map;
use super::context::{Context, Renaming, with};
use super::ctes::count;
use crate::expr::{ColumnId, Expr};
use crate::logical::{JoinKind, Plan, Relation};

/// Each pair of candidates with one outline is compared, so their number is bounded.
const CANDIDATES_MAX: usize = 64;

/// Tells a candidate from all others while the plan around it changes.
#[derive(Clone, Copy, PartialEq)]
struct Key {
    first_column: ColumnId,
    /// The nodes between it and the aggregate.
    height: usize,
}

/// Only summaries are worth keeping: other plans give about as many rows as they read, and gain from runtime filters.
fn key(plan: &Plan) -> Option<Key> {
    match plan {
        Plan::Aggregate { .. } => Some(Key { first_column: **plan.defined_columns().first()?, height: 0 }),
        Plan::Join { kind: JoinKind::Semi | JoinKind::Anti, left: input, .. }
        | Plan::Filter { input, .. }
        | Plan::Map { input, .. } => key(input).map(|key| Key { height: key.height + 1, ..key }),
        _ => None,
    }
}

pub fn share(plan: &mut Plan, context: &mut Context) {
    let mut places = HashMap::default();
    let mut groups: Vec<(usize, Vec<Key>)> = Vec::new();
    plan.walk(&mut |candidate| {
        let Some(key) = key(candidate).filter(|_| !matches!(candidate, Plan::Map { .. })) else { return };
        let mut outline = Vec::new();
        candidate.walk(&mut |node| match node {
            Plan::Map { .. } => {}
            Plan::Scan { table, .. } => outline.push((discriminant(node), Some(*table))),
            _ => outline.push((discriminant(node), None)),
        });
        let size = outline.len();
        let place = *places.entry(outline).or_insert_with(|| {
            groups.push((size, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(key);
    });
    groups.sort_by_key(|(size, _)| Reverse(*size));
    for (_, mut keys) in groups {
        keys.truncate(CANDIDATES_MAX);
        while keys.len() > 1 {
            share_first(plan, &mut keys, context);
        }
    }
}

/// Takes out of `keys` the first, and those that it could share a plan with.
fn share_first(plan: &mut Plan, keys: &mut Vec<Key>, context: &mut Context) {
    let mut candidates = Vec::new();
    plan.walk(&mut |node| candidates.extend(key(node).filter(|key| keys.contains(key)).map(|key| (key, node))));
    *keys = candidates.iter().skip(1).map(|(key, _)| *key).collect();
    let Some(&(first_key, first)) = candidates.first() else { return };
    if first.is_volatile() || count(first, |node| matches!(node, Plan::Scan { .. })) == 0 {
        return;
    }
    let mut shared = first.clone();
    let mut readers = vec![(first_key, Renaming::default())];
    for &(key, other) in &candidates[1..] {
        let (mut merged, mut renaming) = (shared.clone(), Renaming::default());
        if !other.is_volatile() && merge(&mut merged, other, &mut renaming) {
            shared = merged;
            readers.push((key, renaming));
            keys.retain(|known| *known != key);
        }
    }
    if readers.len() == 1 {
        return;
    }
    let id = context.new_cte();
    let mut columns: Vec<_> = shared.output_columns().iter().collect();

    replace(plan, &mut |node| {
        let (_, to_shared) = readers.iter().find(|(reader, _)| key(node) == Some(*reader))?;
        let read = context.twins(&columns);
        let to_read = Renaming::new(columns.iter().copied().zip(read.iter().copied()));
        let alias = |own: ColumnId| (own, context.expr(to_read.get(to_shared.get(own))));
        Some(map(Plan::CteScan { id, columns: read }, node.output_columns().iter().map(alias).collect()))
    });
    // The readers now define the ids that the shared plan gave.
    let renaming = Renaming::new(columns.iter().copied().zip(context.twins(&columns)));
    renaming.apply(&mut shared);
    columns.iter_mut().for_each(|column| renaming.column(column));
    *plan = with(id, Relation { plan: shared, columns }, take(plan));
}

fn replace(plan: &mut Plan, replacement: &mut impl FnMut(&Plan) -> Option<Plan>) {
    match replacement(plan) {
        Some(new) => *plan = new,
        None => plan.inputs_mut().into_iter().for_each(|input| replace(input, replacement)),
    }
}

/// Makes `shared` also give the columns of `other`, if both have the same rows. `renaming` learns where they are.
fn merge(shared: &mut Plan, other: &Plan, renaming: &mut Renaming) -> bool {
    if let Plan::Map { input, columns } = other {
        if !matches!(shared, Plan::Map { .. }) {
            *shared = Plan::Map { input: Box::new(take(shared)), columns: Vec::new() };
        }
        let Plan::Map { input: shared_input, columns: known } = shared else { return false };
        let is_same = merge(shared_input, input, renaming);
        columns.iter().for_each(|(column, expr)| add(known, *column, renamed(expr, renaming), renaming));
        return is_same;
    }
    if let Plan::Map { input, .. } = shared {
        return merge(input, other, renaming);
    }
    let (own_inputs, other_inputs) = (shared.inputs_mut(), other.inputs());
    if own_inputs.len() != other_inputs.len()
        || !own_inputs.into_iter().zip(other_inputs).all(|(a, b)| merge(a, b, renaming))
    {
        return false;
    }
    match (shared, other) {
        (Plan::Scan { table, columns: known, .. }, Plan::Scan { table: other_table, columns, .. }) => {
            columns.iter().for_each(|(column, path)| add(known, *column, path.clone(), renaming));
            table == other_table
        }
        (Plan::Filter { predicate, .. }, Plan::Filter { predicate: other, .. }) => {
            *predicate == renamed(other, renaming)
        }
        (Plan::Join { kind, on, .. }, Plan::Join { kind: other_kind, on: other, .. }) => {
            kind == other_kind && other.iter().map(|condition| renamed(condition, renaming)).eq(on.iter().cloned())
        }
        (Plan::Aggregate { keys: known_keys, aggregates: known, .. }, Plan::Aggregate { keys, aggregates, .. }) => {
            let key_count = known_keys.len();
            keys.iter().for_each(|(column, key)| add(known_keys, *column, renamed(key, renaming), renaming));
            for (column, call) in aggregates {
                let mut call = call.clone();
                call.expressions_mut().for_each(|expr| renaming.expr(expr));
                add(known, *column, call, renaming);
            }
            let is_wanted = |known: ColumnId| keys.iter().any(|(column, _)| renaming.get(*column) == known);
            known_keys.len() == key_count && known_keys.iter().all(|(known, _)| is_wanted(*known))
        }
        (Plan::SetOperation { inputs, columns: known, .. }, Plan::SetOperation { inputs: others, columns, .. }) => {
            for (place, &column) in columns.iter().enumerate() {
                let sources: Vec<_> = others.iter().map(|other| renaming.get(other.columns[place])).collect();
                let has_sources = |&place: &usize| inputs.iter().map(|input| &input.columns[place]).eq(&sources);
                if let Some(place) = (0..known.len()).find(has_sources) {
                    renaming.columns.insert(column, known[place]);
                } else {
                    known.push(column);
                    inputs.iter_mut().zip(sources).for_each(|(input, source)| input.columns.push(source));
                }
            }
            true
        }
        _ => false,
    }
}

fn renamed(expr: &Expr, renaming: &Renaming) -> Expr {
    let mut expr = expr.clone();
    renaming.expr(&mut expr);
    expr
}

/// Adds a definition, unless there is one like it.
fn add<T: PartialEq>(known: &mut Vec<(ColumnId, T)>, column: ColumnId, definition: T, renaming: &mut Renaming) {
    match known.iter().find(|(_, known)| *known == definition) {
        Some((same, _)) => renaming.columns.extend([(column, *same)]),
        None => known.push((column, definition)),
    }
}
