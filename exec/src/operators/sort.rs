//! `ORDER BY`, and top-N. A top-N drops a row by its leading sort words, before its other columns are loaded.

use std::sync::Arc;

use wimble_ir::Width;
use wimble_planner::expr::SortKey;
use wimble_planner::physical::Node;
use wimble_sql::Result;

use super::{Demand, open as open_input, relation};
use crate::codegen::{Pipeline, Purpose, SortWords, agree, finish_all};
use crate::run::Run;
use crate::runtime::order::{self, bound_words, keep_best};
use crate::runtime::rows::{Layout, Relation};
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Sink, rows_of, word};

/// What sorting takes for each row besides the row: its address, and an entry of a word and an address.
pub const SORT_BYTES_FOR_EACH_ROW: usize = 24;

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

    let (mut sink, levels) = (Sink::rows(layout.width(), 1), words.levels.clone());
    if let Some(limit) = limit {
        sink.prepare = Some(Box::new(move |local| keep_best(local, &levels, limit.max(1))));
    }
    let (jobs, mut keep) = finish_all(pipelines, if limit.is_some() { "Top-N" } else { "Sort" }, sink)?;
    let locals = run_to_end(jobs)?;
    let memory =
        run.budget().reserve(locals.iter().map(|local| local.len(0)).sum::<usize>() * SORT_BYTES_FOR_EACH_ROW)?;
    let mut rows = rows_of(&locals, 0);
    order::sort(&words.levels, &mut rows);
    rows.truncate(limit.unwrap_or(usize::MAX));
    keep.push(Arc::new((locals, memory)));
    Ok(relation::read(run, "Sorted rows", Arc::new(Relation { fields, rows, keep }), columns.into_iter().zip(0..)))
}
