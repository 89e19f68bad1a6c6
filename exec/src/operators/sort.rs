//! `ORDER BY`, and top-N. A top-N drops a row by its leading sort words, before its other columns are loaded.

use std::sync::Arc;

use wimble_ir::Width;
use wimble_planner::expr::SortKey;
use wimble_planner::physical::Node;
use wimble_sql::Result;

use super::{Demand, open as open_input, relation};
use crate::codegen::{Pipeline, Purpose, SortWords, agree, finish_all};
use crate::run::Run;
use crate::runtime::external_sort::{self, SORT_BYTES_FOR_EACH_ROW, Sorted};
use crate::runtime::order::{Order, bound_words, keep_best};
use crate::runtime::rows::{Layout, Relation};
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Arrangement, Sink, finish_spilling, word};

pub(super) fn open(
    run: &Arc<Run>,
    input: &Node,
    keys: &[SortKey],
    limit: Option<u64>,
    demand: &Demand,
) -> Result<Pipeline> {
    let mut pipelines = open_input(run, input, &demand.whole().and(keys.iter().map(|key| &key.expr)))?;
    let (columns, mut layout) = (demand.of(input), Layout::default());
    let limit = limit.map(|limit| limit.try_into().unwrap_or(usize::MAX));
    let words = SortWords::new(&mut pipelines, keys, &mut layout, Purpose::Order(limit))?;
    if limit.is_some() {
        for (p, vals) in pipelines.iter_mut().zip(&words.vals) {
            let leading = vals.iter().take(bound_words(&words.levels).count()).enumerate().rev();
            let is_beyond = leading.fold(p.bool(false), |beyond, (index, val)| {
                let bound = p.hoisted(|| p.load(Width::Int, p.sink_word(word::BOUND + index * 8)));
                p.or(p.below(bound, val.data), p.and(p.eq(bound, val.data), beyond))
            });
            p.skip_unless(p.not(is_beyond));
        }
    }
    let (forms, payloads) = agree(&mut pipelines, |p| columns.iter().map(|&column| p.column(column)).collect())?;
    let fields: Arc<[_]> = forms.into_iter().map(|form| layout.add(form)).collect();
    for (index, (p, payload)) in pipelines.iter_mut().zip(payloads).enumerate() {
        let row = p.append(p.int(0), layout.width());
        words.store(p, index, row);
        p.store_all(row, &fields, &payload);
    }

    let (mut sink, levels) = (Sink::spilling(layout.shape(), 1), words.levels.clone());
    sink.arrangement = Arrangement::Sorted(levels.clone());
    if let Some(limit) = limit {
        sink.prepare = Some(Box::new(move |local| keep_best(local, &levels, limit.max(1))));
    }
    let (jobs, mut keep) = finish_all(pipelines, if limit.is_some() { "Top-N" } else { "Sort" }, sink)?;
    let mut locals = run_to_end(jobs)?;
    let sorting_bytes = locals.iter().map(|local| local.len(0)).sum::<usize>() * SORT_BYTES_FOR_EACH_ROW;
    let is_short = sorting_bytes > run.unspilled_bytes() && !run.has_room(sorting_bytes);
    let is_spilled = finish_spilling(run, &mut locals, is_short)?;
    let Sorted { rows, runs } = external_sort::sort(run, &words.levels, &locals, 0, is_spilled, |rows| {
        Order::new(&words.levels, run).sort(rows).map(|()| rows.truncate(limit.unwrap_or(usize::MAX)))
    })?;
    keep.retain(|_| !is_spilled);
    keep.push(Arc::new(run.budget().reserve(if is_spilled { 0 } else { size_of_val(&rows[..]) })?));
    keep.push(runs.unwrap_or_else(|| Arc::new(locals)));
    let fields = fields.iter().map(|field| field.spilled_if(is_spilled)).collect();
    Ok(relation::read(run, "Sorted rows", Arc::new(Relation { fields, rows, keep }), columns.into_iter().zip(0..)))
}
