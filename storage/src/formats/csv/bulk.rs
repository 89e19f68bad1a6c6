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
    let has_pairs = ends.get(width - 1).is_some_and(|&end| is_pair(end));
    let stride = width + usize::from(has_pairs);
    let (mut next, mut rows) = (start, 0);
    for (ends, flags) in ends.chunks_exact(stride).zip(flags.chunks_exact(stride)) {
        let line_end = start + usize::from(ends[width - 1]);
        let is_regular = next < span.end
            && line_end + 1 < window.len
            && flags.iter().position(|flags| flags & ENDS_LINE != 0) == Some(width - 1)
            && is_pair(ends[width - 1]) == has_pairs
            && window.byte(next) != dialect.comment
            && has_value(window, next, dialect);
        if !is_regular {
            break;
        }
        (next, rows) = (line_end + 1 + usize::from(has_pairs), rows + 1);
    }
    let (ends, flags) = (&ends[..rows * stride], &flags[..rows * stride]);
    let run = Run { window, dialect, start, ends, flags, stride, first_row: row };
    for (position, column) in columns.iter_mut().enumerate() {
        run.classify(position, column);
        run.capture(position, column);
    }
    Bulk { next, rows, was_worthwhile: next - start > BULK_BYTES / 8 || next >= span.end }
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
        (position..self.ends.len()).step_by(self.stride)
    }

    #[inline(always)]
    fn start(&self, cell: usize) -> usize {
        self.start + self.ends.get(cell.wrapping_sub(1)).map_or(0, |&end| usize::from(end) + 1)
    }

    /// Without any quotes, but with any padding.
    #[inline(always)]
    fn span(&self, cell: usize) -> Range<usize> {
        let (start, end) = (self.start(cell), self.start + usize::from(self.ends[cell]));
        let quotes = usize::from(self.window.byte(start) == self.dialect.quote);
        start + quotes..end - quotes
    }

    #[inline(never)]
    fn classify(&self, position: usize, column: &mut Node) {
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
        let mut cell = position;
        while let Some(flags) = self.flags.get(cell) {
            if flags & unusual != 0 {
                self.classify_cell(cell, column);
            }
            cell += self.stride;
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
    fn capture(&self, position: usize, column: &mut Node) {
        let Some(capture) = &mut column.capture else { return };
        let trimmed = |cell| self.dialect.cell(self.window, self.start(cell)).map_or(0..0, |cell| cell.span);
        let spans = self
            .cells(position)
            .map(|cell| if self.flags[cell] & IS_PADDED == 0 { self.span(cell) } else { trimmed(cell) });
        capture.note_each(self.first_row, self.ends.len() / self.stride, spans);
    }
}
