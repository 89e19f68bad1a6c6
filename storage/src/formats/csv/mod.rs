//! Delimited text as people save it.
//!
//! The start of the file decides its separator and its header ([`sniff`], [`header`]). Types come from every row.

mod bulk;
mod cells;
mod dates;
mod header;
mod index;
mod numbers;
mod sniff;
mod values;

use std::ops::Range;

use wimble_sql::{Datum, Result, SqlError, Type};

use self::cells::{Cell, Dialect};
use super::text::marks::Alphabet;
use super::text::reader::TextReader;
use super::text::seen::Seen;
use super::text::shape::{COLUMNS_MAX, Node};
use super::text::source::Text;
use super::text::window::Window;
use super::text::{Bulk, Decoder, Fault, Problem, Reading, Step, Syntax};
use super::{FileReader, Format, Opening};
use crate::options::Hints;

/// Drill's array of a record's fields, and the option that asks for it in place of named columns.
pub const COLUMNS_ARRAY: &str = "columns";
pub const COLUMNS_ARRAY_OPTION: &str = "columnsArray";

const SKIP_OPTION: &str = "skipMalformedRows";

/// A guess tries this many lines, and takes the first from which this many records look right.
const GUESS_TRIES: usize = 64;
const GUESS_RECORDS: usize = 8;

/// A last row with such a label would be counted twice by a sum. It might be data, so it only earns a notice.
const TOTAL_LABELS: [&str; 9] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "итого", "合计", "合計"];

const TOO_MANY_FIELDS: Problem = Problem::new("expected no more fields than the header has")
    .hint("A value that holds the separator must be in quotes.");
const TOO_WIDE: Problem = Problem::new("expected at most 16384 fields");

pub struct Csv;

impl Format for Csv {
    fn options(&self) -> &'static [&'static str] {
        &[
            "fieldDelimiter",
            "delimiter",
            "lineDelimiter",
            "quote",
            "escape",
            "comment",
            "skipFirstLine",
            "extractHeader",
            "decimalComma",
            "allTextMode",
            SKIP_OPTION,
            COLUMNS_ARRAY_OPTION,
            "encoding",
            "blockSize",
        ]
    }

    fn needs_pass(&self) -> bool {
        true
    }

    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let text = Text::open(opening.file, opening.options)?;
        let layout = sniff::file(&text, opening.options)?;
        open(opening, text, layout)
    }
}

/// Opens a sheet that was written as comma-separated text, with quotes around each text cell and no other.
pub fn open_sheet(opening: &Opening, text: Text) -> Result<Box<dyn FileReader>> {
    let layout = sniff::sheet(&text, opening.options)?;
    open(opening, text, layout)
}

fn open(opening: &Opening, text: Text, layout: Layout) -> Result<Box<dyn FileReader>> {
    let too_wide = || SqlError::internal("a record had more fields than is checked for");
    Ok(Box::new(TextReader::open(opening, text, layout)?.ok_or_else(too_wide)?))
}

struct Layout {
    dialect: Dialect,
    start: u64,
    names: header::Names,
    /// Whether a record may have more fields than there are names.
    may_widen: bool,
    /// Whether the one column is [`COLUMNS_ARRAY`].
    is_raw: bool,
    /// The rows above the header.
    titles: usize,
}

impl Layout {
    #[inline(always)]
    fn note(&self, window: &Window, cell: &Cell, column: &mut Node, row: u32) {
        column.seen |= values::classify(window, cell, &self.dialect, column.seen);
        if let Some(capture) = &mut column.capture {
            capture.note(row, cell.span.clone());
        }
    }

    /// Passes the fields past the named ones to `each`, from the separator at `end`. Gives the record's end.
    #[cold]
    fn extra_cells(&self, window: &Window, mut end: usize, mut each: impl FnMut(usize, &Cell)) -> Result<usize, Fault> {
        for position in self.names.len().. {
            if window.byte(end) != self.dialect.separator {
                break;
            }
            let cell = self.dialect.cell(window, end + 1)?;
            match position {
                // Empty ones lose nothing, and spreadsheets write them.
                _ if cell.span.is_empty() => {}
                _ if !self.may_widen => return TOO_MANY_FIELDS.at(end),
                COLUMNS_MAX.. => return TOO_WIDE.at(end),
                _ => each(position, &cell),
            }
            end = cell.end;
        }
        Ok(end)
    }

    fn scan_raw(&self, window: &Window, at: usize, column: &mut Node, row: u32) -> Result<Step, Fault> {
        let end = self.dialect.record(window, at, drop)?;
        if let Some(capture) = column.capture.as_mut().filter(|_| end > at) {
            capture.note(row, at..end);
        }
        Ok(Step { next: self.dialect.after_line(window, end)?, is_row: end > at })
    }

    /// Whether the records from here on have the table's width, and no quote in an odd place.
    fn reads_on(&self, window: &Window, mut at: usize) -> bool {
        (0..GUESS_RECORDS).all(|_| {
            let (mut width, mut is_odd) = (0, false);
            let end = self.dialect.record(window, at, |cell| {
                width += 1;
                is_odd |= !cell.is_quoted && window.quotes.next(cell.span.start) < cell.span.end;
            });
            match end.and_then(|end| self.dialect.after_line(window, end)) {
                Ok(next) => {
                    at = next;
                    !is_odd && (width == self.names.len() || self.is_raw || next == window.len)
                }
                Err(fault) => window.may_have_cut(fault),
            }
        })
    }
}

impl Syntax for Layout {
    const SKIP_OPTION: &str = SKIP_OPTION;

    type BulkState = index::Index;

    fn alphabet(&self) -> Alphabet {
        self.dialect.alphabet()
    }

    fn start(&self) -> u64 {
        self.start
    }

    fn root(&self, hints: &Hints) -> Node {
        let mut root = Node::root();
        self.names.iter().for_each(|name| _ = root.field(name, hints));
        if self.is_raw {
            root.fields[0].seen = Seen::LIST;
            root.fields[0].item.get_or_insert_default().seen = Seen::TEXT;
        }
        root
    }

    #[inline(always)]
    fn scan(&self, window: &Window, start: usize, root: &mut Node, row: u32, hints: &Hints) -> Result<Step, Fault> {
        let dialect = &self.dialect;
        if let Some(next) = dialect.comment(window, start)? {
            return Ok(Step { next, is_row: false });
        }
        if self.is_raw {
            return self.scan_raw(window, start, &mut root.fields[0], row);
        }
        let (mut at, mut is_row) = (start, false);
        for column in &mut root.fields[..self.names.len()] {
            let cell = dialect.cell(window, at)?;
            if !cell.span.is_empty() {
                self.note(window, &cell, column, row);
                is_row = true;
            }
            if window.byte(cell.end) != dialect.separator {
                return Ok(Step { next: dialect.after_line(window, cell.end)?, is_row });
            }
            at = cell.end + 1;
        }
        let end = self.extra_cells(window, at - 1, |position, cell| {
            if let Some(position) = root.field(&self.names.invent(position), hints) {
                self.note(window, cell, &mut root.fields[position], row);
                is_row = true;
            }
        })?;
        Ok(Step { next: dialect.after_line(window, end)?, is_row })
    }

    fn scan_bulk(
        &self,
        state: &mut Self::BulkState,
        window: &Window,
        span: Range<usize>,
        root: &mut Node,
        row: u32,
        _: &Hints,
    ) -> Bulk {
        if self.is_raw {
            return Bulk { next: span.start, rows: 0, was_worthwhile: false };
        }
        bulk::scan(state, window, span, &self.dialect, &mut root.fields[..self.names.len()], row)
    }

    fn check(&self, window: &Window, at: usize) -> Result<usize, Fault> {
        if let Some(next) = self.dialect.comment(window, at)? {
            return Ok(next);
        }
        let mut ends = (0, at);
        let end = self.dialect.record(window, at, |cell| {
            if ends.0 < self.names.len() {
                ends = (ends.0 + 1, cell.end);
            }
        })?;
        if !self.is_raw {
            self.extra_cells(window, ends.1, |_, _| {})?;
        }
        self.dialect.after_line(window, end)
    }

    /// After the record if its quotes pair up, and otherwise after its first line.
    fn resume(&self, window: &Window, at: usize) -> Option<usize> {
        let end = self.dialect.record(window, at, drop).unwrap_or_else(|_| self.dialect.line_end(window, at));
        self.dialect.after_line(window, end).ok()
    }

    fn guess(&self, window: &Window) -> Option<usize> {
        let next_line = |&at: &usize| {
            self.dialect.after_line(window, self.dialect.line_end(window, at)).ok().filter(|&next| next < window.len)
        };
        let first = next_line(&0);
        std::iter::successors(first, next_line).take(GUESS_TRIES).find(|&at| self.reads_on(window, at)).or(first)
    }

    #[inline(always)]
    fn int(&self, window: &Window, span: Range<usize>, ty: &Type) -> Option<i64> {
        values::int(window, span, ty).filter(|_| !self.is_raw)
    }

    #[inline(always)]
    fn float(&self, window: &Window, span: Range<usize>, reading: &Reading) -> Option<f64> {
        values::float(window, span, reading).filter(|_| !self.is_raw)
    }

    #[inline(always)]
    fn verbatim(&self, window: &Window, span: Range<usize>) -> Option<Range<usize>> {
        (!self.is_raw && window.quotes.next(span.start) >= span.end).then_some(span)
    }

    fn decode<'a>(
        &self,
        window: &Window<'a>,
        span: Range<usize>,
        reading: &Reading,
        out: &'a mut Vec<u8>,
        decoder: &'a mut Decoder,
    ) -> Result<Datum<'a>> {
        if self.is_raw {
            return values::array(window, span.start, &self.dialect, &reading.ty, out);
        }
        values::decode(self.dialect.text(window, span, out), reading, decoder)
    }

    /// Where other columns have decimal commas, `1.234` among integers is one too. Among its like it could be either.
    fn settle(&self, root: &mut Node) {
        if root.fields.iter().any(|column| column.seen.has(Seen::COMMA) && !column.seen.has(Seen::TEXT)) {
            for Node { seen, .. } in &mut root.fields {
                if seen.has(Seen::POINT_OR_THOUSANDS | Seen::THOUSANDS) && !seen.has(Seen::POINT | Seen::COMMA) {
                    *seen = if seen.has(Seen::INT) { *seen | Seen::COMMA } else { Seen::TEXT };
                }
            }
        }
    }

    fn is_filler(&self, column: &Node) -> bool {
        column.seen == Seen::NOTHING && self.names.is_optional(&column.name)
    }

    fn notices(&self, ending: &str) -> Vec<String> {
        let rows = if self.titles == 1 { "row" } else { "rows" };
        let titles = (self.titles > 0).then(|| format!("skipped {} title {rows} above the header", self.titles));
        let is_mark = |mark: char| {
            mark.is_whitespace() || [self.dialect.separator, self.dialect.quote].map(char::from).contains(&mark)
        };
        let last_line = ending.trim_end_matches(is_mark).rsplit_once(['\n', '\r']).map_or("", |(_, line)| line);
        let label = last_line
            .trim_start_matches(is_mark)
            .split([self.dialect.separator, self.dialect.quote].map(char::from))
            .next();
        let total = label.filter(|label| TOTAL_LABELS.contains(&&*label.trim_end_matches([':', ' ']).to_lowercase()));
        let total = total.map(|label| format!("its last row is labelled \"{label}\", and is read like any other"));
        titles.into_iter().chain(total).collect()
    }
}
