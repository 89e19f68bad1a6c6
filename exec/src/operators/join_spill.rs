//! Puts the probe side of a join whose table is on disk in the order of that table's parts.

use std::sync::Arc;

use wimble_planner::expr::ColumnId;
use wimble_planner::physical::Join;
use wimble_sql::Result;

use super::join_keys::Keys;
use crate::codegen::{Pipeline, agree, finish_all};
use crate::run::Run;
use crate::runtime::join_table::SPILLED_PART_BITS;
use crate::runtime::rows::Layout;
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Sink, count_rows, finish_spilling, pages_of};
use crate::runtime::source::{RowSource, only};

pub(super) fn order_by_part(
    run: &Arc<Run>,
    mut pipelines: Vec<Pipeline>,
    join: &Join,
    keys: &Keys,
    columns: Vec<ColumnId>,
) -> Result<Pipeline> {
    let (forms, vals) = agree(&mut pipelines, |p| columns.iter().map(|&column| p.column(column)).collect())?;
    let mut layout = Layout::default();
    let fields: Vec<_> = forms.into_iter().map(|form| layout.add(form)).collect();
    for (p, vals) in pipelines.iter_mut().zip(vals) {
        let key_vals = keys.of_probe(p, join)?;
        let (tag, _) = keys.tag_of(p, &key_vals);
        let row = p.append(p.shift_right(p.bloom_hash(tag), i128::from(64 - SPILLED_PART_BITS)), layout.width());
        p.store_all(row, &fields, &vals);
    }
    let (jobs, mut keep) = finish_all(pipelines, "Partition", Sink::spilling(layout.shape(), 1 << SPILLED_PART_BITS))?;
    let mut locals = run_to_end(jobs)?;
    let is_spilled = finish_spilling(run, &mut locals, false)?;
    let pages: Vec<_> = (0..1 << SPILLED_PART_BITS).flat_map(|part| pages_of(&locals, part)).collect();
    keep.retain(|_| !is_spilled);
    keep.push(Arc::new(locals));

    let (rows, fields): (_, Vec<_>) =
        (count_rows(&pages), fields.iter().map(|field| field.spilled_if(is_spilled)).collect());
    let mut p = Pipeline::new(run, "Partitioned rows", rows as u64);
    p.keep_rows(keep, &fields);
    let row = p.source_row();
    columns.into_iter().zip(fields).for_each(|(column, field)| p.bind_field(column, row, field));
    p.read_from(only(RowSource::new(pages.len(), rows, move |page| Ok(pages[page].rows().collect::<Vec<_>>().into()))));
    Ok(p)
}
