//! Window functions. A large input is cut by the hash of its partition keys, and each part is sorted and computed as
//! one morsel of the next pipeline, while it is in cache.

use std::ops::RangeInclusive;
use std::sync::Arc;

use wimble_planner::expr::{self, ColumnId, Expr, FrameBound, SortKey};
use wimble_planner::physical::Node;
use wimble_sql::Result;
use wimble_sql::function::{Body, WindowFunction};

use super::{Demand, open as open_input, rows_max};
use crate::codegen::{Pipeline, Purpose, SortWords, agree, finish_all};
use crate::form::{Form, Range, Repr};
use crate::run::Run;
use crate::runtime::external_sort::SORT_BYTES_FOR_EACH_ROW;
use crate::runtime::host::{Argument, Signature};
use crate::runtime::rows::{Field, Layout, Shape};
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Arrangement, Local, Sink, finish_spilling};
use crate::runtime::source::{RowSource, only};
use crate::runtime::window::{Bound, Window, WindowCall};

/// Fewer rows than this are sorted together, and so come out in the order of their partitions.
const HASHED_ROWS_MIN: u64 = 1 << 15;
/// Parts of this size stay in cache, unless there would be more of them than can be written at once.
const PART_ROWS: f64 = 8192.0;
const PART_BITS: RangeInclusive<u32> = 5..=11;

fn inputs(call: &expr::WindowCall) -> impl Iterator<Item = &Expr> {
    let bounds = [&call.frame.start, &call.frame.end].into_iter().flat_map(|bound| match bound {
        FrameBound::Range { key, target } => vec![key, target],
        _ => Vec::new(),
    });
    call.args.iter().chain(&call.filter).chain(bounds)
}

pub(super) fn open(
    run: &Arc<Run>,
    input: &Node,
    partition: &[Expr],
    order: &[SortKey],
    calls: &[(ColumnId, expr::WindowCall)],
    demand: &Demand,
) -> Result<Pipeline> {
    let columns = demand.of(input);
    let mut stored: Vec<Expr> = columns.iter().map(|&column| run.plan.columns.expr(column)).collect();
    for expr in calls.iter().flat_map(|(_, call)| inputs(call)) {
        if !stored.contains(expr) {
            stored.push(expr.clone());
        }
    }
    let mut pipelines = open_input(
        run,
        input,
        &demand.whole().and(partition.iter().chain(order.iter().map(|key| &key.expr)).chain(&stored)),
    )?;
    let input_rows_max = rows_max(&pipelines);
    let is_hashed = !partition.is_empty() && input_rows_max >= HASHED_ROWS_MIN;
    let part_bits = ((input.estimated_rows / PART_ROWS).log2() as u32).clamp(*PART_BITS.start(), *PART_BITS.end());

    let mut layout = Layout::default();
    let partition: Vec<_> =
        partition.iter().map(|expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false }).collect();
    let partition_words = SortWords::new(
        &mut pipelines,
        &partition,
        &mut layout,
        if is_hashed { Purpose::Group } else { Purpose::Order(None) },
    )?;
    let order_words = SortWords::new(&mut pipelines, order, &mut layout, Purpose::Order(None))?;
    let (forms, vals) = agree(&mut pipelines, |p| p.eval_all(&stored))?;
    let fields: Vec<Field> = forms.into_iter().map(|form| layout.add(form)).collect();
    let field_of = |expr: &Expr| fields[stored.iter().position(|other| other == expr).expect("it was stored")].clone();
    // The results are not written until the rows are sorted.
    let views = layout.shape().views;
    let computed: Vec<_> =
        calls.iter().map(|(_, call)| plan_call(call, field_of, input_rows_max, &mut layout)).collect();
    for (index, (p, vals)) in pipelines.iter_mut().zip(vals).enumerate() {
        let part = if is_hashed {
            p.shift_right(p.mix(p.hash(&partition_words.vals[index])), i128::from(64 - part_bits))
        } else {
            p.int(0)
        };
        let row = p.append(part, layout.width());
        partition_words.store(p, index, row);
        order_words.store(p, index, row);
        p.store_all(row, &fields, &vals);
    }
    let parts = if is_hashed { 1 << part_bits } else { 1 };
    let (partition_levels, levels) =
        (partition_words.levels.len(), [partition_words.levels, order_words.levels].concat());
    let arrangement = if is_hashed { Arrangement::AsStored } else { Arrangement::Sorted(levels.clone()) };
    let sink = Sink { arrangement, ..Sink::spilling(Shape { width: layout.width(), views }, parts) };
    let (jobs, mut keep) = finish_all(pipelines, "Window", sink)?;
    let mut locals = run_to_end(jobs)?;
    let is_spilled = finish_spilling(run, &mut locals, false)?;
    keep.retain(|_| !is_spilled);
    let locals = Arc::new(locals);
    let rows: usize = locals.iter().map(Local::rows).sum();

    let mut p = Pipeline::new(run, "Windowed rows", rows as u64);
    let row = p.source_row();
    // A part that turns out to be large is sorted on disk, in copies that last no longer than its morsel.
    let may_be_copied = is_spilled || !run.has_room(rows * SORT_BYTES_FOR_EACH_ROW);
    let outputs =
        columns.iter().zip(&fields).chain(calls.iter().zip(&computed).map(|((id, _), call)| (id, &call.result)));
    outputs.for_each(|(&column, field)| p.bind_field(column, row, field.spilled_if(may_be_copied)));
    keep.push(locals.clone());
    p.keep_rows(keep, &fields);
    let window = Window {
        run: run.clone(),
        partition_levels,
        levels,
        direction: order.first().map_or_default(|key| (key.descending, key.nulls_first)),
        calls: computed,
        wanted_rows: wanted_rows(calls, demand),
        may_copy: may_be_copied,
    };
    let compute = move |part| window.compute(&locals, part);
    p.ordered = !is_hashed;
    p.read_from(only(if is_hashed {
        RowSource::new(parts, rows, compute)
    } else {
        let all = compute(0)?;
        RowSource::ranges(all.rows.len(), move |range| Ok(all.slice(range)))
    }));
    Ok(p)
}

/// How many of each partition's first rows can pass the filter above, if the calls look at no later ones.
fn wanted_rows(calls: &[(ColumnId, expr::WindowCall)], demand: &Demand) -> Option<usize> {
    use WindowFunction::{Rank, RowNumber};
    let counts = |call: &expr::WindowCall| matches!(call.function.get().body, Body::Window(RowNumber | Rank));
    let bounds = demand.at_most.iter().filter(|(bounded, _)| calls.iter().any(|(column, _)| column == bounded));
    let least = bounds.map(|&(_, bound)| bound.max(1) as usize).min();
    least.filter(|_| calls.iter().all(|(_, call)| counts(call)))
}

fn plan_call(
    call: &expr::WindowCall,
    field_of: impl Fn(&Expr) -> Field,
    rows_max: u64,
    layout: &mut Layout,
) -> WindowCall {
    let bound = |bound: &FrameBound| match bound {
        FrameBound::Unbounded => Bound::Unbounded,
        FrameBound::Rows(offset) => Bound::Rows(*offset),
        FrameBound::Groups(offset) => Bound::Groups(*offset),
        FrameBound::Range { key, target } => Bound::Range { key: field_of(key), target: field_of(target) },
    };
    let function = call.function.get();
    let result = match function.body {
        Body::Window(WindowFunction::RowNumber | WindowFunction::Rank | WindowFunction::DenseRank) => {
            Form::new(call.ty.clone(), false, Repr::Int(Range::new(1, rows_max.max(1).into())))
        }
        // The value is copied as it is held, so what is known of it stays known.
        Body::Window(WindowFunction::Lag | WindowFunction::Lead) if let [value] = &call.args[..] => {
            Form::new(call.ty.clone(), true, field_of(value).form.repr)
        }
        _ => Form::general(&call.ty),
    };
    let signature = Signature {
        arguments: call.args.iter().map(|arg| Argument::Stored(field_of(arg))).collect(),
        types: call.args.iter().map(|arg| arg.ty.clone()).collect(),
        returns: call.ty.clone(),
    };
    let (start, end, filter) = (bound(&call.frame.start), bound(&call.frame.end), call.filter.as_ref().map(&field_of));
    WindowCall { function, signature, filter, start, end, exclude: call.frame.exclude, result: layout.add(result) }
}
