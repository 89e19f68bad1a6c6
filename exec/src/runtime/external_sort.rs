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
const SAMPLES_FOR_EACH_RUN: usize = 256;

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
    in_memory: impl FnOnce(&mut Vec<Row>),
) -> Result<Sorted> {
    let pages = pages_of(locals, partition);
    let len = count_rows(&pages);
    let spilled_row_bytes = locals.iter().filter_map(Local::spilled_row_bytes).max();
    let shape = locals.first().map(|local| &local.sink.shape);
    let row_bytes = spilled_row_bytes.or(shape.map(|shape| shape.width)).unwrap_or(0) + SORT_BYTES_FOR_EACH_ROW;
    let run_rows = (run.resident_bytes().min(run.budget().limit() / 8 / run.threads) / row_bytes).max(RUN_ROWS_MIN);
    let fits = len <= run_rows || !is_short_of_memory;
    let Some(shape) = shape.filter(|_| !fits) else {
        let _memory = run.budget().reserve(len * SORT_BYTES_FOR_EACH_ROW)?;
        let mut rows = Vec::with_capacity(len);
        pages.iter().for_each(|page| rows.extend(page.rows()));
        in_memory(&mut rows);
        run.check_canceled()?;
        return Ok(Sorted { rows: rows.into(), runs: None });
    };

    let mut shares = vec![(0, Vec::new())];
    for page in pages {
        if shares[shares.len() - 1].0 >= run_rows {
            shares.push((0, Vec::new()));
        }
        let (rows, pages) = shares.last_mut().expect("there is one");
        *rows += pages.push_mut(page).len;
    }
    let (order, stride) = (Order::new(levels, run), run_rows.div_ceil(SAMPLES_FOR_EACH_RUN));
    let runs = shares.par_iter().with_max_len(1).map(|(_, pages)| SortedRun::new(run, order, shape, pages, stride));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let rows = merge(run, order, &runs, stride)?;
    Ok(Sorted { rows, runs: Some(Arc::new(Vec::from_iter(runs.into_iter().map(|run| run.keep[0].clone())))) })
}

struct SortedRun {
    rows: Page,
    /// Copies of its first row and of those at each stride after it.
    samples: Page,
    /// What holds each of those.
    keep: [Keep; 2],
}

impl SortedRun {
    fn new(run: &Run, order: Order, shape: &Shape, pages: &[Page], stride: usize) -> Result<Self> {
        let _memory = run.budget().reserve(count_rows(pages) * SORT_BYTES_FOR_EACH_ROW)?;
        let mut sorted: Vec<_> = pages.iter().flat_map(|page| page.rows()).collect();
        order.sort(&mut sorted);
        let (rows, on_disk) = Copied::in_order(shape, sorted.iter().copied(), |bytes| run.disk_block(bytes))?;
        let (samples, kept) =
            Copied::in_order(shape, sorted.iter().copied().step_by(stride), |bytes| run.block(bytes))?;
        Ok(Self { rows, samples, keep: [on_disk, kept] })
    }
}

/// A sample, as its run and its place there. Ties are ordered by these, so equal rows are cut into ranges too.
type Sample = (usize, usize);

fn merge(run: &Run, order: Order, runs: &[SortedRun], stride: usize) -> Result<RowList> {
    let row_of = |(run, index): Sample| runs[run].samples.row(index);
    let mut samples: Vec<Sample> =
        runs.iter().enumerate().flat_map(|(at, run)| (0..run.samples.len).map(move |index| (at, index))).collect();
    samples.par_sort_by(|&a, &b| compare(order.levels, row_of(a), row_of(b)));

    let rows_before = |cut: Sample, (at, run): (usize, &SortedRun)| {
        if at == cut.0 {
            return cut.1 * stride;
        }
        let is_before = |row| compare(order.levels, row, row_of(cut)).then(at.cmp(&cut.0)).is_lt();
        let sampled = run.samples.partition_point(0..run.samples.len, is_before);
        run.rows.partition_point(sampled.saturating_sub(1) * stride..run.rows.len.min(sampled * stride), is_before)
    };
    let cut_at = |&cut: &Sample| runs.iter().enumerate().map(|run| rows_before(cut, run)).collect();
    let mut cuts: Vec<Vec<usize>> = samples.par_iter().step_by(SAMPLES_FOR_EACH_RUN).map(cut_at).collect();
    cuts.push(runs.iter().map(|run| run.rows.len).collect());

    let mut list = RowList::zeroed(run, runs.iter().map(|run| run.rows.len).sum())?;
    let mut rest = &mut list[..];
    let ranges = cuts.array_windows().map(|[from, to]| {
        let len = to.iter().sum::<usize>() - from.iter().sum::<usize>();
        (from, to, rest.split_off_mut(..len).expect("the ranges cover the rows"))
    });
    ranges.collect::<Vec<_>>().into_par_iter().with_max_len(1).try_for_each(|(from, to, places)| {
        let _memory = run.budget().reserve(places.len() * SORT_BYTES_FOR_EACH_ROW)?;
        let rows = runs.iter().zip(from).zip(to).flat_map(|((run, &from), &to)| (from..to).map(|at| run.rows.row(at)));
        places.iter_mut().zip(rows).for_each(|(place, row)| *place = row);
        order.sort(places);
        run.check_canceled()
    })?;
    Ok(list)
}
