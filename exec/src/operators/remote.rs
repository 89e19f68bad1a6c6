//! Scans of other databases. The query's own thread waits for rows, and the pool only ever works on those that have come.

use std::sync::Arc;

use foldhash::HashSet;
use wimble_planner::expr::ColumnId;
use wimble_planner::physical::{self, FilterId, Join, Node, Operator};
use wimble_sql::pushdown::{Filter, Output, Selection, Support, Test};
use wimble_sql::{Class, Result, Type, Value};
use wimble_storage::remote::{Batch, Remote};
use wimble_storage::table::{Split, column_type};

use super::scan::{bind, lay_out};
use super::{Demand, bind_nulls, filter};
use crate::codegen::{Pipeline, Val, agree};
use crate::form::Range;
use crate::run::Run;
use crate::runtime::rows::{Field, Layout, Page, Row};
use crate::runtime::scan::{Chunks, Scan, ScanColumn};
use crate::runtime::sink::count_rows;
use crate::runtime::source::Source;

/// A join's build side is small if it has no more rows than this, and its keys are sent if they are as few as this.
const BUILD_ROWS_MAX: usize = 1_000_000;
const KEYS_MAX: usize = 10_000;
const KEY_BYTES_MAX: usize = 1 << 20;

pub(super) fn open(run: &Arc<Run>, scan: &physical::Scan, table: Arc<dyn Remote>, demand: &Demand) -> Result<Pipeline> {
    let pushed = scan.pushed.as_deref().cloned().unwrap_or_default();
    let wanted = demand.clone().and(&scan.predicates).columns;
    let columns = scan.columns.iter().filter(|(id, _)| wanted.contains(id));
    let columns = || columns.map(|(id, path)| (*id, Output::Column(path.clone()))).collect();
    let (ids, outputs): (Vec<ColumnId>, Vec<_>) = pushed.grouped.clone().unwrap_or_else(columns).into_iter().unzip();

    let mut filters: Vec<_> = pushed.filters.into_iter().map(|(_, filter)| filter).collect();
    let name = format!("Scan {}", scan.name);
    match join_keys(run, scan, &*table) {
        Some(keys) if keys.tests()[0].1.values().is_empty() => {
            let mut p = Pipeline::new(run, name, 0);
            bind_nulls(&mut p, ids);
            return Ok(p);
        }
        keys => filters.extend(keys),
    }
    let selection = Selection {
        filters,
        is_grouped: pushed.grouped.is_some(),
        outputs: outputs.into_iter().zip(ids.iter().map(|&id| run.plan.columns.ty(id).clone())).collect(),
        order: pushed.order.into_iter().map(|(_, order)| order).collect(),
        limit: pushed.limit,
    };

    let mut p = Pipeline::new(run, name, u64::MAX);
    let columns = lay_out(&mut p, &ids, None);
    bind(&mut p, &ids, &columns, false);
    // The source is asked only once the pipeline runs.
    let (budget, cancel) = (run.budget().clone(), run.env.cancel.clone());
    let start =
        move || table.scan(selection, &budget, &cancel).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
    p.read_from(Box::new(std::iter::once_with(start).flatten().map(move |batches| Ok(source_of(&columns, batches?)))));
    filter(&mut p, scan.predicates.iter())?;
    Ok(p)
}

fn source_of(columns: &[ScanColumn], batches: Vec<Batch>) -> Arc<dyn Source> {
    let splits = batches.iter().enumerate().map(|(id, batch)| Split { id, rows: batch.rows }).collect();
    Arc::new(Scan::new(columns.to_vec(), Vec::new(), splits, Chunks::Received(batches)))
}

/// A test for the fewest keys that any join above has published, and that the source takes.
fn join_keys(run: &Run, scan: &physical::Scan, table: &dyn Remote) -> Option<Filter> {
    let (published, pushed) = (run.key_values.lock(), scan.pushed.as_ref()?);
    let of_join = |(filter, column): &(FilterId, ColumnId)| {
        let (_, path) = pushed.keys.iter().find(|(id, _)| id == column)?;
        let ty = column_type(table.fields(), path);
        let values = published.get(filter)?.iter().filter_map(|key| held_as(ty, key)).collect::<Vec<_>>();
        let (count, filter) = (values.len(), Filter::Test(path.clone(), Test::In(values)));
        (count == 0 || table.filter(&filter) > Support::None).then_some((count, filter))
    };
    scan.runtime_filters.iter().filter_map(of_join).min_by_key(|(count, _)| *count).map(|(_, filter)| filter)
}

/// The column's value that the join takes for this key, if there is one.
fn held_as(ty: &Type, key: &Value) -> Option<Value> {
    match (ty.class(), key) {
        (Class::Int, &Value::Int(number)) => Range::point(number.into()).within(Range::of(ty)).then(|| key.clone()),
        (Class::Bytes, Value::Text(text)) => Some(Value::Bytes(text.as_bytes().into())),
        (Class::Text, Value::Bytes(bytes)) => Some(Value::Text(str::from_utf8(bytes).ok()?.into())),
        _ => Some(key.clone()),
    }
}

/// The keys of a join that some database will be sent, kept as plain values in the build side's rows.
pub(super) struct SentKeys {
    filters: Vec<FilterId>,
    fields: Vec<Field>,
    vals: Vec<Vec<Val>>,
}

impl SentKeys {
    pub fn new(pipelines: &mut [Pipeline], join: &Join, layout: &mut Layout) -> Result<Self> {
        let is_plain = |key: &&physical::JoinKey| {
            (key.build.ty.compares_as_held() || key.build.ty == Type::Uuid) && !key.build.is_volatile()
        };
        let keys = join.keys.iter().filter(is_plain).filter_map(|key| Some((key.filter?, &key.build)));
        let (filters, keys): (Vec<_>, Vec<_>) = keys.filter(|(filter, _)| is_sent(&join.probe, *filter)).unzip();
        let (forms, vals) = agree(pipelines, |p| p.eval_all(keys.iter().copied()))?;
        Ok(Self { filters, fields: forms.into_iter().map(|form| layout.add(form)).collect(), vals })
    }

    pub fn stored(&self, pipeline: usize) -> (&[Field], &[Val]) {
        (&self.fields, &self.vals[pipeline])
    }

    pub fn publish(&self, run: &Run, pages: &[Page], is_spilled: bool) {
        for (filter, field) in self.filters.iter().zip(&self.fields) {
            let is_small = !is_spilled && count_rows(pages) <= BUILD_ROWS_MAX;
            let rows = pages.iter().flat_map(|page| page.rows());
            match is_small.then(|| distinct(field, rows)).flatten() {
                Some(keys) => run.key_values.lock().insert(*filter, keys),
                None => run.key_values.lock().remove(filter),
            };
        }
    }
}

fn distinct(field: &Field, rows: impl Iterator<Item = Row>) -> Option<Vec<Value>> {
    let (mut keys, mut bytes) = (HashSet::default(), 0);
    for key in rows.filter_map(|row| Some(field.read(row).non_null()?.to_value())) {
        let size = if let Value::Text(_) | Value::Bytes(_) = key { key.datum().bytes().len() } else { 0 };
        bytes += usize::from(keys.insert(key)) * size;
        if keys.len() > KEYS_MAX || bytes > KEY_BYTES_MAX {
            return None;
        }
    }
    Some(keys.into_iter().collect())
}

fn is_sent(node: &Node, filter: FilterId) -> bool {
    let Operator::Scan(scan) = &*node.operator else {
        return node.inputs().into_iter().any(|input| is_sent(input, filter));
    };
    let mut keys = scan.pushed.iter().flat_map(|pushed| &pushed.keys);
    keys.any(|(column, _)| scan.runtime_filters.contains(&(filter, *column)))
}
