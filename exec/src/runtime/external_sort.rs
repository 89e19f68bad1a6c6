//! Puts a sink's rows in order, in memory or through sorted runs on disk.
//!
//! Runs are not merged into a copy. Samples of them cut the order into ranges, and a thread sorts the addresses of each
//! range's rows. Whoever follows those addresses reads every run from its start to its end.

use std::sync::Arc;

use rayon::prelude::*;
use wimble_sql::Result;

use super::Keep;
use super::order::{Level, Order, compare};
use super::rows::{Page, Row, RowList, Shape};
use super::sink::{Local, count_rows, pages_of};
use super::spill::Copied;
use crate::run::Run;

/// What sorting takes for each row besides the row: its address, and two entries of a word and an address.
pub const SORT_BYTES_FOR_EACH_ROW: usize = 40;
/// A run has at least this many rows, however little memory there is.
const RUN_ROWS_MIN: usize = 256;
const SAMPLE_STRIDE: usize = 128;

pub struct Sorted {
    pub rows: RowList,
    /// Holds the rows if they were copied to disk.
    pub runs: Option<Keep>,
}

/// `in_memory` sorts rows that are few enough, and may drop some.
pub fn sort(
    run: &Run,
    levels: &[Level],
    locals: &[Local],
    partition: usize,
    is_short_of_memory: bool,
    in_memory: impl FnOnce(&mut Vec<Row>) -> Result<()>,
) -> Result<Sorted> {
    let pages = pages_of(locals, partition);
    let len = count_rows(&pages);
    let mut runs: Vec<_> = locals.iter().flat_map(|local| local.runs.iter().cloned()).collect();
    let row_bytes = locals.iter().map(Local::row_bytes).max().unwrap_or(0) + SORT_BYTES_FOR_EACH_ROW;
    let run_rows = (run.resident_bytes() / row_bytes).max(RUN_ROWS_MIN);
    if runs.is_empty() && (len <= run_rows || !is_short_of_memory) {
        let _memory = run.budget().reserve(len * SORT_BYTES_FOR_EACH_ROW)?;
        let mut rows = Vec::with_capacity(len);
        pages.iter().try_for_each(|page| run.checkpoint().map(|()| rows.extend(page.rows())))?;
        in_memory(&mut rows)?;
        return Ok(Sorted { rows: rows.into(), runs: None });
    }

    let mut rows_before = 0;
    let mut shares: Vec<Vec<Page>> = Vec::new();
    for page in pages {
        shares.resize_with(rows_before / run_rows + 1, Vec::new);
        rows_before += shares[rows_before / run_rows].push_mut(page).len;
    }
    let sort_share = |pages: &Vec<Page>| SortedRun::new(run, levels, &locals[0].sink.shape, pages).map(Arc::new);
    runs.extend(run.in_parallel(&shares, sort_share)?);
    Ok(Sorted { rows: merge(run, Order::new(levels, run), &runs)?, runs: Some(Arc::new(runs)) })
}

pub struct SortedRun {
    pub rows: Page,
    /// Copies of its first row and of those at each stride after it. They lie together, so are cheap to search.
    samples: Page,
    bytes: usize,
    _files: [Keep; 2],
}

impl SortedRun {
    pub fn new(run: &Run, levels: &[Level], shape: &Shape, pages: &[Page]) -> Result<Self> {
        let _memory = run.budget().reserve(count_rows(pages) * SORT_BYTES_FOR_EACH_ROW)?;
        let mut sorted: Vec<_> = pages.iter().flat_map(|page| page.rows()).collect();
        Order::new(levels, run).sort(&mut sorted)?;
        let copy = |stride| Copied::in_order(run, shape, sorted.iter().copied().step_by(stride));
        let ((rows, file), (samples, sample_file)) = (copy(1)?, copy(SAMPLE_STRIDE)?);
        Ok(Self { rows, samples, bytes: file.bytes(), _files: [file, sample_file] })
    }
}

/// A sample, as its run and its place there. Ties are ordered by these, so equal rows are cut into ranges too.
type Sample = (usize, usize);

fn merge(run: &Run, order: Order, runs: &[Arc<SortedRun>]) -> Result<RowList> {
    let row_of = |(run, index): Sample| runs[run].samples.row(index);
    let mut samples: Vec<Sample> =
        runs.iter().enumerate().flat_map(|(at, run)| (0..run.samples.len).map(move |index| (at, index))).collect();
    samples.par_sort_by(|&a, &b| compare(order.levels, row_of(a), row_of(b)));

    let rows_before = |cut: Sample, (at, run): (usize, &Arc<SortedRun>)| {
        if at == cut.0 {
            return cut.1 * SAMPLE_STRIDE;
        }
        let is_before = |row| compare(order.levels, row, row_of(cut)).then(at.cmp(&cut.0)).is_lt();
        let sampled = run.samples.partition_point(0..run.samples.len, is_before);
        run.rows.partition_point(
            sampled.saturating_sub(1) * SAMPLE_STRIDE..run.rows.len.min(sampled * SAMPLE_STRIDE),
            is_before,
        )
    };
    let (len, bytes) = runs.iter().fold((0, 0), |(len, bytes), run| (len + run.rows.len, bytes + run.bytes));
    let range_rows = run.resident_bytes() / 4 / (bytes / len.max(1) + SORT_BYTES_FOR_EACH_ROW);
    let cut_at = |&cut: &Sample| Ok(runs.iter().enumerate().map(|run| rows_before(cut, run)).collect());
    let cuts = samples.iter().step_by((range_rows / SAMPLE_STRIDE).max(runs.len()));
    let mut cuts: Vec<Vec<usize>> = run.in_parallel(cuts, cut_at)?;
    cuts.push(runs.iter().map(|run| run.rows.len).collect());

    let mut list = RowList::zeroed(run, len)?;
    let mut rest = &mut list[..];
    let ranges = cuts.array_windows().map(|[from, to]| {
        let len = to.iter().sum::<usize>() - from.iter().sum::<usize>();
        (from, to, rest.split_off_mut(..len).expect("the ranges cover the rows"))
    });
    run.in_parallel(ranges, |(from, to, places)| {
        let _memory = run.budget().reserve(places.len() * SORT_BYTES_FOR_EACH_ROW)?;
        let rows = runs.iter().zip(from).zip(to).flat_map(|((run, &from), &to)| (from..to).map(|at| run.rows.row(at)));
        places.iter_mut().zip(rows).for_each(|(place, row)| *place = row);
        order.sort(places)
    })?;
    Ok(list)
}
