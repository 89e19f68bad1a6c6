//! Offers the keys that each join has built to the scans on its probe side.
//!
//! A filter on a column may go wherever dropping a row changes only those rows above whose column is not among
//! the keys, or is NULL. The join drops those anyway.

use wimble_sql::{Type, Value};

use super::facts::is_integer;
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::physical::{FilterId, Fragment, Join, JoinKind, Node, Operator};

pub fn add(fragment: &mut Fragment) {
    visit_fragment(fragment, &mut 0);
}

fn visit_fragment(fragment: &mut Fragment, next_id: &mut u32) {
    fragment.children.iter_mut().for_each(|(_, child)| visit_fragment(child, next_id));
    visit(&mut fragment.node, next_id);
}

/// Lower joins go first. They are the more selective, so a scan lists their filters first.
fn visit(node: &mut Node, next_id: &mut u32) {
    if let Operator::Recursive { start, step, .. } = &mut *node.operator {
        return [start, step].into_iter().for_each(|fragment| visit_fragment(fragment, next_id));
    }
    node.inputs_mut().into_iter().for_each(|input| visit(input, next_id));
    let Operator::Join(Join { kind, probe, keys, .. }) = &mut *node.operator else { return };
    use JoinKind::*;
    if matches!(kind, Inner | ProbeSemi | BuildOuter | BuildSemi | BuildAnti | BuildMark(_)) {
        for key in keys.iter_mut().filter(|key| !key.nulls_match) {
            let filter = FilterId(*next_id);
            if source(&key.probe).is_some_and(|column| offer(probe, column, filter)) {
                key.filter = Some(filter);
                *next_id += 1;
            }
        }
    }
}

/// The column that is held as the same value as the expression.
pub(super) fn source(expr: &Expr) -> Option<ColumnId> {
    match &expr.kind {
        ExprKind::Cast(arg) if is_integer(&arg.ty) && is_integer(&expr.ty) => source(arg),
        _ if let Some((bytes, encoding)) = decoded(expr) => bytes.as_column().filter(|_| encoding == "UTF8"),
        _ => as_text(expr).as_column(),
    }
}

/// The expression, less a cast from `varchar` to `text`.
pub(super) fn as_text(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast(arg) if matches!((&arg.ty, &expr.ty), (Type::Varchar(_), Type::Text)) => arg,
        _ => expr,
    }
}

/// The `bytea` that a `convert_from` reads, and its encoding in upper case.
pub(super) fn decoded(expr: &Expr) -> Option<(&Expr, String)> {
    let ExprKind::Call(function, args) = &expr.kind else { return None };
    let ("convert_from", [bytes, encoding]) = (function.get().name, &args[..]) else { return None };
    let Value::Text(encoding) = encoding.as_constant()? else { return None };
    (bytes.ty == Type::Bytea).then(|| (bytes, encoding.to_ascii_uppercase()))
}

/// Tells whether any scan took the filter. None does if the node has no such column.
fn offer(node: &mut Node, column: ColumnId, filter: FilterId) -> bool {
    let through =
        |input: &mut Node, definition: &Expr| source(definition).is_some_and(|column| offer(input, column, filter));
    match &mut *node.operator {
        Operator::Scan(scan) => {
            let has_column = scan.columns.iter().any(|(id, _)| *id == column);
            if has_column && !scan.runtime_filters.contains(&(filter, column)) {
                scan.runtime_filters.push((filter, column));
            }
            has_column
        }
        Operator::Map { input, columns } => match columns.iter().find(|(id, _)| *id == column) {
            Some((_, definition)) => through(input, definition),
            None => offer(input, column, filter),
        },
        Operator::Filter { input, .. } | Operator::Expand { input, .. } | Operator::Sort { input, limit: None, .. } => {
            offer(input, column, filter)
        }
        Operator::Aggregate { input, keys, .. } => keys.iter().any(|(id, key)| *id == column && through(input, key)),
        Operator::Window { input, partition, .. } => {
            partition.iter().any(|key| key.as_column() == Some(column)) && offer(input, column, filter)
        }
        Operator::Union { inputs, columns } => columns.iter().position(|id| *id == column).is_some_and(|place| {
            inputs.iter_mut().fold(false, |taken, (input, sources)| offer(input, sources[place], filter) | taken)
        }),
        Operator::Join(join) => offer_to_join(join, column, filter),
        _ => false,
    }
}

/// A side that has the column takes the filter, and so does the other side if a key makes one of its columns equal.
fn offer_to_join(join: &mut Join, column: ColumnId, filter: FilterId) -> bool {
    let mut taken = false;
    for is_probe in [true, false] {
        let (own, other) =
            if is_probe { (&mut join.probe, &mut join.build) } else { (&mut join.build, &mut join.probe) };
        taken |= offer(own, column, filter);
        if !matches!(join.kind, JoinKind::ProbeIn(_)) {
            for key in &join.keys {
                let (own_key, other_key) = if is_probe { (&key.probe, &key.build) } else { (&key.build, &key.probe) };
                if let (true, Some(equal)) = (source(own_key) == Some(column), source(other_key)) {
                    taken |= offer(other, equal, filter);
                }
            }
        }
    }
    taken
}
