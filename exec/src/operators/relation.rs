//! Rows that are kept in order: a query's result, `VALUES`, `LIMIT`, and common table expressions.

use std::sync::Arc;

use foldhash::HashSet;
use wimble_planner::eval;
use wimble_planner::expr::{ColumnId, Expr};
use wimble_planner::logical::CteId;
use wimble_planner::physical::{Fragment, Node, Operator};
use wimble_sql::{Result, SqlError, Value};

use super::{Demand, Reading, open};
use crate::codegen::{Pipeline, Val, agree, finish_all};
use crate::form::{Form, Range, Repr};
use crate::run::{Cte, Run};
use crate::runtime::collector::write_sort_key;
use crate::runtime::memory::Block;
use crate::runtime::rows::{Field, Layout, Relation, Row, register_bits};
use crate::runtime::sink::Sink;
use crate::runtime::source::{RowSource, Source, only};
use crate::runtime::stream::Stream;

pub fn stream_fragment(run: &Arc<Run>, fragment: &Fragment, reading: Reading) -> Result<Stream> {
    run.declare_children(fragment);
    let mut stream = stream(run, &fragment.node, &fragment.output, reading, None)?;
    stream.limit_node = matches!(*fragment.node.operator, Operator::Limit { .. }).then_some(fragment.node.id);
    Ok(stream)
}

/// The rows are stored in `forms` if they are given, and otherwise in the narrowest forms that hold them.
fn stream(
    run: &Arc<Run>,
    node: &Node,
    columns: &[ColumnId],
    reading: Reading,
    forms: Option<&[Form]>,
) -> Result<Stream> {
    let (pipelines, offset, count) = open_limited(run, node, Demand::new(columns.iter().copied(), reading))?;
    stream_of(pipelines, |p| columns.iter().map(|&column| p.column(column)).collect(), forms, offset, count)
}

/// Opens what is below the node if it is a `LIMIT`, and gives its offset and count.
pub(super) fn open_limited(
    run: &Arc<Run>,
    node: &Node,
    mut demand: Demand,
) -> Result<(Vec<Pipeline>, u64, Option<u64>)> {
    let (node, offset, count) = match &*node.operator {
        Operator::Limit { input, offset, count } => (input, *offset, *count),
        _ => (node, 0, None),
    };
    if count.is_some() {
        demand.reading = Reading::UpToLimit;
    }
    Ok((open(run, node, &demand)?, offset, count))
}

pub(super) fn stream_of(
    mut pipelines: Vec<Pipeline>,
    evaluate: impl FnMut(&mut Pipeline) -> Result<Vec<Val>>,
    forms: Option<&[Form]>,
    offset: u64,
    count: Option<u64>,
) -> Result<Stream> {
    let (agreed, vals) = agree(&mut pipelines, evaluate)?;
    let mut layout = Layout::default();
    let fields: Arc<[Field]> = forms.unwrap_or(&agreed).iter().map(|form| layout.add(form.clone())).collect();
    for (p, vals) in pipelines.iter_mut().zip(vals) {
        let vals: Vec<_> = vals.iter().zip(&*fields).map(|(val, field)| p.coerce(val, &field.form)).collect();
        let row = p.append(p.int(0), layout.width());
        p.store_all(row, &fields, &vals);
    }
    let (jobs, strings) = finish_all(pipelines, "Output", Sink::passing(layout.shape(), 1))?;
    Ok(Stream::new(fields, strings, jobs, offset, count))
}

/// A pipeline over finished rows. Each column comes with the position of its field.
pub(super) fn read(
    run: &Arc<Run>,
    name: &str,
    relation: Arc<Relation>,
    columns: impl IntoIterator<Item = (ColumnId, usize)>,
) -> Pipeline {
    let mut p = Pipeline::new(run, name, relation.rows.len() as u64);
    let row = p.source_row();
    columns.into_iter().for_each(|(column, position)| p.bind_field(column, row, relation.fields[position].clone()));
    p.keep_rows([relation.clone() as _], &*relation.fields);
    p.read_from(only(RowSource::over(relation)));
    p.ordered = true;
    p
}

pub(super) fn open_limit(run: &Arc<Run>, node: &Node, demand: &Demand) -> Result<Pipeline> {
    let columns = demand.of(node);
    let relation = stream(run, node, &columns, Reading::Whole, None)?.collect()?;
    Ok(read(run, "Limit", Arc::new(relation), columns.into_iter().zip(0..)))
}

pub(super) fn open_values(run: &Arc<Run>, columns: &[ColumnId], rows: &[Vec<Expr>]) -> Result<Pipeline> {
    let evaluate = |row: &Vec<Expr>| row.iter().map(|expr| eval::constant(expr, &run.env)).collect();
    let values: Arc<Vec<Vec<Value>>> = Arc::new(rows.iter().map(evaluate).collect::<Result<_>>()?);
    let mut layout = Layout::default();
    let fields = columns.iter().enumerate().map(|(index, &column)| {
        let (ty, bits) = (run.plan.columns.ty(column), values.iter().map(|row| register_bits(row[index].datum())));
        let repr = match Repr::general(ty) {
            Repr::Int(all) => Repr::Int(bits.clone().flatten().map(Range::point).reduce(Range::union).unwrap_or(all)),
            Repr::View { .. } => Repr::View { stable: true },
            repr => repr,
        };
        layout.add(Form::new(ty.clone(), bits.clone().any(|bits| bits.is_none()), repr))
    });
    let fields: Arc<[Field]> = fields.collect();
    let block = Block::new(run.budget(), rows.len() * layout.width(), false)?;
    let rows: Vec<_> = (0..rows.len()).map(|index| Row(block.address() + index * layout.width())).collect();
    for (&row, values) in rows.iter().zip(&*values) {
        fields.iter().zip(values).for_each(|(field, value)| field.write(row, value.datum()));
    }
    let relation = Relation { fields, rows: rows.into(), keep: vec![Arc::new(block), values] };
    Ok(read(run, "Values", Arc::new(relation), columns.iter().copied().zip(0..)))
}

pub(super) fn open_cte(run: &Arc<Run>, id: CteId, columns: &[(ColumnId, usize)]) -> Result<Pipeline> {
    let cte = run.ctes.lock().get(&id).cloned();
    let relation = match cte.ok_or_else(|| SqlError::internal("the plan reads a fragment that it does not have"))? {
        Cte::Round(relation) => relation,
        // Several of a node's fragments may come for it at once.
        Cte::Shared(shared) => {
            let (fragment, rows) = &*shared;
            rows.get_or_init(|| Ok(Arc::new(stream_fragment(run, fragment, Reading::Whole)?.collect()?))).clone()?
        }
    };
    Ok(read(run, "Shared rows", relation, columns.iter().copied()))
}

/// Each round runs when the pipeline has read the one before, so a `LIMIT` above ends a recursion that has no end.
pub(super) fn open_recursive(
    run: &Arc<Run>,
    id: CteId,
    start: &Fragment,
    step: &Fragment,
    all: bool,
    columns: &[ColumnId],
) -> Result<Pipeline> {
    // Rounds share one layout, and their strings are copied on, so that no round keeps the one before alive.
    let forms: Vec<_> = columns.iter().map(|&column| Form::general(run.plan.columns.ty(column))).collect();
    let mut p = Pipeline::new(run, "Recursion", u64::MAX);
    let (row, mut layout) = (p.source_row(), Layout::default());
    columns.iter().zip(&forms).for_each(|(&column, form)| p.bind_field(column, row, layout.add(form.clone())));

    let (run, mut start, step) = (run.clone(), Some(start.clone()), step.clone());
    let (mut seen, mut seen_memory) = (HashSet::default(), run.budget().reservation());
    let mut next_round = move || {
        let first = start.take();
        let fragment = first.as_ref().unwrap_or(&step);
        run.declare_children(fragment);
        let mut round = stream(&run, &fragment.node, &fragment.output, Reading::Whole, Some(&forms))?.collect()?;
        if !all {
            let mut grown = 0;
            let fresh = run.env.cancel.until_set(round.rows.iter().copied()).filter(|&row| {
                let mut key = Vec::new();
                round
                    .fields
                    .iter()
                    .for_each(|field| write_sort_key(&field.form.ty, field.read(row), false, false, &mut key));
                let bytes = key.len() + 2 * size_of_val(&key);
                let is_new = seen.insert(key);
                grown += usize::from(is_new) * bytes;
                is_new
            });
            round.rows = fresh.collect::<Vec<_>>().into();
            seen_memory.grow(grown)?;
        }
        let round = Arc::new(round);
        run.ctes.lock().insert(id, Cte::Round(round.clone()));
        Ok((!round.rows.is_empty()).then(|| Arc::new(RowSource::over(round)) as Arc<dyn Source>))
    };
    p.read_from(Box::new(std::iter::from_fn(move || next_round().transpose())));
    p.ordered = true;
    Ok(p)
}
