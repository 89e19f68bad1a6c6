//! Hands filters, aggregates, limits and join keys to the databases that scans read, as far as each has Wimble's meaning.

mod filters;

use wimble_sql::pushdown::{Abilities, Order, Output, Support};

use super::facts::standard_name;
use super::runtime_filters::as_text;
use crate::catalog::{ColumnPath, Statistics};
use crate::expr::{AggregateCall, ColumnId, Expr, SortKey};
use crate::physical::{Fragment, Node, Operator, Pushed, Scan};

/// One scan's filters hold no more tests and values than this, since databases limit a statement's size.
const TESTS_MAX: usize = 256;
const VALUES_MAX: usize = 10_000;

pub fn push(fragment: &mut Fragment, tables: &dyn Statistics) {
    fragment.children.iter_mut().for_each(|(_, child)| push(child, tables));
    visit(&mut fragment.node, tables);
}

fn visit(node: &mut Node, tables: &dyn Statistics) {
    node.inputs_mut().into_iter().for_each(|input| visit(input, tables));
    match &mut *node.operator {
        Operator::Recursive { start, step, .. } => [start, step].into_iter().for_each(|part| push(part, tables)),
        Operator::Scan(scan) if let Some(source) = tables.abilities(scan.table) => push_filters(scan, &*source),
        Operator::Aggregate { input, keys, aggregates } => {
            if let Operator::Scan(scan) = &*input.operator
                && let Some(grouped) = tables.abilities(scan.table).and_then(|it| group(scan, keys, aggregates, &*it))
            {
                *node.operator = Operator::Scan(grouped);
            }
        }
        Operator::Limit { input, offset, count: Some(count) } => {
            limit(input, &[], offset.saturating_add(*count), tables);
        }
        Operator::Sort { input, keys, limit: Some(rows) } => _ = limit(input, keys, *rows, tables),
        _ => {}
    }
}

fn path_of(scan: &Scan, column: ColumnId) -> Option<ColumnPath> {
    scan.columns.iter().find(|(id, _)| *id == column).map(|(_, path)| path.clone())
}

fn operand(scan: &Scan, expr: &Expr) -> Option<ColumnPath> {
    path_of(scan, as_text(expr).as_column()?)
}

fn push_filters(scan: &mut Scan, source: &dyn Abilities) {
    let (mut pushed, mut tests, mut values) = (Pushed::default(), 0, 0);
    for predicate in std::mem::take(&mut scan.predicates) {
        let mut support = Support::None;
        if let Some((filter, fidelity)) = filters::translate(scan, &predicate) {
            let added = filter.tests();
            let total = (tests + added.len(), values + added.iter().map(|(_, it)| it.values().len()).sum::<usize>());
            if total.0 <= TESTS_MAX && total.1 <= VALUES_MAX {
                support = source.filter(&filter).min(fidelity);
            }
            if support > Support::None {
                (tests, values) = total;
                pushed.filters.push((predicate.clone(), filter));
            }
        }
        scan.predicates.extend((support < Support::Exact).then_some(predicate));
    }
    let keys = scan.runtime_filters.iter().filter_map(|&(_, column)| Some((column, path_of(scan, column)?)));
    pushed.keys = keys.filter(|(_, path)| source.looks_up(path)).collect();
    scan.pushed = Some(Box::new(pushed));
}

/// What has been pushed, if the source's rows are just those that the scan gives.
fn whole(scan: &Scan) -> Option<&Pushed> {
    scan.pushed.as_deref().filter(|pushed| scan.predicates.is_empty() && pushed.grouped.is_none())
}

/// A scan that gives what the aggregate would.
fn group(
    scan: &Scan,
    keys: &[(ColumnId, Expr)],
    calls: &[(ColumnId, AggregateCall)],
    source: &dyn Abilities,
) -> Option<Scan> {
    let pushed = whole(scan)?;
    let of_call = |call: &AggregateCall| {
        let is_plain = !call.distinct && call.filter.is_none() && call.order.is_empty();
        Some(match (standard_name(call.function).filter(|_| is_plain)?, &call.args[..]) {
            ("count", []) => Output::CountRows,
            ("count", [arg]) => Output::Count(operand(scan, arg)?),
            ("sum", [arg]) => Output::Sum(operand(scan, arg)?),
            ("min", [arg]) => Output::Min(operand(scan, arg)?),
            ("max", [arg]) => Output::Max(operand(scan, arg)?),
            _ => return None,
        })
    };
    let outputs = keys.iter().map(|(id, key)| Some((*id, Output::Column(operand(scan, key)?))));
    let outputs: Vec<_> =
        outputs.chain(calls.iter().map(|(id, call)| Some((*id, of_call(call)?)))).collect::<Option<_>>()?;
    (!outputs.is_empty() && outputs.iter().all(|(_, output)| source.groups(output))).then(|| Scan {
        columns: outputs.iter().map(|(id, output)| (*id, output.column().cloned().unwrap_or_default())).collect(),
        pushed: Some(Box::new(Pushed { grouped: Some(outputs), ..pushed.clone() })),
        ..scan.clone()
    })
}

fn limit(node: &mut Node, keys: &[SortKey], rows: u64, tables: &dyn Statistics) -> Option<()> {
    let scan = match &mut *node.operator {
        Operator::Map { input, .. } => return limit(input, keys, rows, tables),
        Operator::Scan(scan) => scan,
        _ => return None,
    };
    let source = whole(scan).and_then(|_| tables.abilities(scan.table))?;
    let order = |key: &SortKey| {
        let column = operand(scan, &key.expr).filter(|column| source.orders(column))?;
        Some((key.clone(), Order { column, descending: key.descending, nulls_first: key.nulls_first }))
    };
    let order = keys.iter().map(order).collect::<Option<_>>()?;
    let pushed = scan.pushed.as_mut().filter(|_| (1..=i64::MAX as u64).contains(&rows))?;
    (pushed.order, pushed.limit) = (order, Some(rows));
    Some(())
}
