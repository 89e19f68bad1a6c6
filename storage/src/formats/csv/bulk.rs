//! Reads a run of regular records a column at a time, looking only at the cells that are wanted or unusual.
//!
//! A record is regular if it is in the [`Index`], has exactly the table's width, and is no comment or blank row.

use std::ops::Range;

use super::cells::Dialect;
use super::index::{ENDS_LINE, HAS_COMMA, HAS_POINT, IS_PADDED, Index, NOT_NUMBER, STARTS_LIKE_NUMBER};
use super::values::{self, Usual};
use crate::formats::text::shape::Node;
use crate::formats::text::window::Window;
use crate::formats::text::{BULK_BYTES, Bulk};

/// Regular records, each with `stride` cells of the index.
struct Run<'a> {
    window: &'a Window<'a>,
    dialect: &'a Dialect,
    start: usize,
    /// One more than there are cells: the first is the end of the cell before the run.
    ends: &'a [u16],
    flags: &'a [u8],
    stride: usize,
    first_row: u32,
}

pub fn scan(
    index: &mut Index,
    window: &Window,
    span: Range<usize>,
    dialect: &Dialect,
    columns: &mut [Node],
    row: u32,
) -> Bulk {
    let (start, width) = (span.start, columns.len());
    let (ends, flags) = index.of(window, start..start + BULK_BYTES, dialect);
    let is_pair = |end: u16| window.load(start + usize::from(end)) == dialect.line_ends;
    let has_pairs = ends.get(width).is_some_and(|&end| is_pair(end));
    let stride = width + usize::from(has_pairs);
    let mut run = Run { window, dialect, start, ends, flags, stride, first_row: row };
    let (mut next, mut rows) = (start, 0);
    for (ends, flags) in ends[1..].chunks_exact(stride).zip(flags.chunks_exact(stride)) {
        let line_end = start + usize::from(ends[width - 1]);
        let may_be_regular = next < span.end
            && line_end + 1 < window.len
            && flags[width - 1] & ENDS_LINE != 0
            && is_pair(ends[width - 1]) == has_pairs
            && window.byte(next) != dialect.comment
            && has_value(window, next, dialect);
        if !may_be_regular {
            break;
        }
        (next, rows) = (line_end + 1 + usize::from(has_pairs), rows + 1);
    }
    let column_flags = flags_by_column(&flags[..rows * stride], stride);
    let ends_early = |flags: &[u8]| flags[..width - 1].iter().any(|flags| flags & ENDS_LINE != 0);
    if ends_early(&column_flags) {
        rows = flags.chunks_exact(stride).take_while(|flags| !ends_early(flags)).count();
        next = run.start(rows * stride);
    }
    run.flags = &flags[..rows * stride];
    for (position, column) in columns.iter_mut().enumerate() {
        run.classify(position, column, column_flags[position]);
        run.capture(position, column, column_flags[position]);
    }
    Bulk { next, rows, was_worthwhile: next - start > BULK_BYTES / 8 || next >= span.end }
}

/// The flags that any cell of each column has. Folding the rows in half makes long loops of it.
fn flags_by_column(flags: &[u8], stride: usize) -> Vec<u8> {
    let mut folded = flags.to_vec();
    while folded.len() > stride {
        let kept = (folded.len() / stride).div_ceil(2) * stride;
        let (front, back) = folded.split_at_mut(kept);
        front.iter_mut().zip(back).for_each(|(front, back)| *front |= *back);
        folded.truncate(kept);
    }
    folded.resize(stride, 0);
    folded
}

#[inline(always)]
fn has_value(window: &Window, at: usize, dialect: &Dialect) -> bool {
    // No mark of a dialect is a letter or a digit.
    let first = window.byte(at + usize::from(window.byte(at) == dialect.quote));
    let mut found = first.is_ascii_alphanumeric();
    if !found {
        _ = dialect.record(window, at, |cell| found |= !cell.span.is_empty());
    }
    found
}

impl Run<'_> {
    #[inline(always)]
    fn cells(&self, position: usize) -> impl Iterator<Item = usize> {
        (position..self.flags.len()).step_by(self.stride)
    }

    #[inline(always)]
    fn start(&self, cell: usize) -> usize {
        self.start + usize::from(self.ends[cell].wrapping_add(1))
    }

    /// Without any quotes, but with any padding.
    #[inline(always)]
    fn span(&self, cell: usize) -> Range<usize> {
        let (start, end) = (self.start(cell), self.start + usize::from(self.ends[cell + 1]));
        let quotes = usize::from(self.window.byte(start) == self.dialect.quote);
        start + quotes..end - quotes
    }

    #[inline(never)]
    fn classify(&self, position: usize, column: &mut Node, any_flags: u8) {
        let usual = Usual::of(column.seen);
        let unusual = match usual {
            Usual::Anything => return,
            Usual::Words => STARTS_LIKE_NUMBER | IS_PADDED,
            Usual::Integers => NOT_NUMBER | HAS_POINT | HAS_COMMA,
            Usual::Decimals(b'.') => NOT_NUMBER | HAS_COMMA,
            Usual::Decimals(_) => NOT_NUMBER | HAS_POINT,
            Usual::Iso(kinds) => return self.classify_spans(position, column, Usual::Iso(kinds)),
            Usual::Truths => return self.classify_spans(position, column, Usual::Truths),
            Usual::Nothing => NOT_NUMBER | STARTS_LIKE_NUMBER,
        };
        if any_flags & unusual != 0 {
            let cells = self.cells(position).filter(|&cell| self.flags[cell] & unusual != 0);
            cells.for_each(|cell| self.classify_cell(cell, column));
        }
    }

    /// For the kinds that the flags do not tell.
    #[inline(always)]
    fn classify_spans(&self, position: usize, column: &mut Node, usual: Usual) {
        for cell in self.cells(position) {
            if !usual.covers(self.window, self.span(cell)) {
                self.classify_cell(cell, column);
            }
        }
    }

    #[inline(never)]
    fn classify_cell(&self, cell: usize, column: &mut Node) {
        if let Ok(cell) = self.dialect.cell(self.window, self.start(cell))
            && !cell.span.is_empty()
        {
            column.seen |= values::classify(self.window, &cell, self.dialect, column.seen);
        }
    }

    #[inline(never)]
    fn capture(&self, position: usize, column: &mut Node, any_flags: u8) {
        let Some(capture) = &mut column.capture else { return };
        let trimmed = |cell| self.dialect.cell(self.window, self.start(cell)).map_or(0..0, |cell| cell.span);
        let (cells, rows) = (self.cells(position), self.flags.len() / self.stride);
        if any_flags & IS_PADDED == 0 {
            capture.note_each(self.first_row, rows, cells.map(|cell| self.span(cell)));
        } else {
            capture.note_each(self.first_row, rows, cells.map(trimmed));
        }
    }
}
