//! Stores rows, on disk if need be, and gives them back in the order of the high bits of a hash.
//! Whatever reads them then needs only a small part of its own state at a time.

use std::sync::Arc;

use wimble_ir::Value;
use wimble_planner::expr::ColumnId;
use wimble_sql::Result;

use crate::codegen::{Pipeline, agree, finish_all};
use crate::run::Run;
use crate::runtime::join_table::SPILLED_PART_BITS;
use crate::runtime::rows::Layout;
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Sink, count_rows, finish_spilling, list_rows, pages_of};
use crate::runtime::source::{Morsel, RowSource, only};

pub(super) enum Morsels {
    Pages,
    /// Each is all the rows of one part, in the order in which they came.
    Parts,
}

pub(super) fn by_hash(
    run: &Arc<Run>,
    mut pipelines: Vec<Pipeline>,
    columns: Vec<ColumnId>,
    morsels: Morsels,
    hash: impl Fn(&mut Pipeline) -> Result<Value>,
) -> Result<Pipeline> {
    let (forms, vals) = agree(&mut pipelines, |p| columns.iter().map(|&column| p.column(column)).collect())?;
    let mut layout = Layout::default();
    let fields: Vec<_> = forms.into_iter().map(|form| layout.add(form)).collect();
    for (p, vals) in pipelines.iter_mut().zip(vals) {
        p.serial |= p.ordered && matches!(morsels, Morsels::Parts);
        let hash = hash(p)?;
        let row = p.append(p.shift_right(hash, i128::from(64 - SPILLED_PART_BITS)), layout.width());
        p.store_all(row, &fields, &vals);
    }
    let (jobs, mut keep) = finish_all(pipelines, "Partition", Sink::spilling(layout.shape(), 1 << SPILLED_PART_BITS))?;
    let mut locals = run_to_end(jobs)?;
    let is_spilled = finish_spilling(run, &mut locals, false)?;
    let pages: Vec<_> = (0..1 << SPILLED_PART_BITS).flat_map(|part| pages_of(&locals, part)).collect();
    keep.retain(|_| !is_spilled);
    let locals = Arc::new(locals);
    keep.push(locals.clone());

    let (rows, fields): (_, Vec<_>) =
        (count_rows(&pages), fields.iter().map(|field| field.spilled_if(is_spilled)).collect());
    let mut p = Pipeline::new(run, "Partitioned rows", rows as u64);
    p.keep_rows(keep, &fields);
    let row = p.source_row();
    columns.into_iter().zip(fields).for_each(|(column, field)| p.bind_field(column, row, field));
    let run = run.clone();
    p.read_from(only(match morsels {
        Morsels::Pages => RowSource::new(pages.len(), rows, move |page| Ok(Vec::from_iter(pages[page].rows()).into())),
        Morsels::Parts => RowSource::new(1 << SPILLED_PART_BITS, rows, move |part| {
            Ok(Morsel { rows: list_rows(&run, &locals, part)?, _keep: Vec::new() })
        }),
    }));
    Ok(p)
}
