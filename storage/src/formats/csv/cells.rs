//! Cuts delimited text into records and cells.

use std::ops::Range;

use crate::formats::text::marks::Alphabet;
use crate::formats::text::window::Window;
use crate::formats::text::{FENCE, Fault, Problem};

/// Stands for a mark that the file does not use, since UTF-8 never has this byte.
pub const ABSENT: u8 = 0xFF;

const LINE_END: Problem = Problem::new("expected the end of the line");
const CLOSING_QUOTE: Problem = Problem::new("expected a closing quote")
    .hint("If quotes in this file are ordinary text, set the option quote => ''.");
const AFTER_QUOTE: Problem = Problem::new("expected a separator after the closing quote")
    .hint("If a backslash escapes quotes in this file, set the option escape => '\\'.");

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    pub quote: u8,
    /// Within quotes, what comes before a quote that is part of the value.
    pub escape: u8,
    /// Either ends a line, and so do the two in this order.
    pub line_ends: [u8; 2],
    /// Starts a line that is not a record.
    pub comment: u8,
    /// Whether a line that starts so is a comment even if it has several fields, as `#ff0000,red` does.
    pub comments_may_have_fields: bool,
    /// What is dropped from both ends of a value.
    pub padding: u8,
    pub has_decimal_commas: bool,
    /// Whether quotes say that a value is text, as they do in a sheet.
    pub quotes_mean_text: bool,
}

pub struct Cell {
    /// Without padding and quotes.
    pub span: Range<usize>,
    /// Where the separator or the end of the line is.
    pub end: usize,
    pub is_quoted: bool,
}

impl Dialect {
    pub const COMMAS: Self = Self {
        separator: b',',
        quote: b'"',
        escape: b'"',
        line_ends: *b"\r\n",
        comment: ABSENT,
        comments_may_have_fields: false,
        padding: b' ',
        has_decimal_commas: false,
        quotes_mean_text: false,
    };

    pub fn alphabet(&self) -> Alphabet {
        let stops = [self.separator, self.line_ends[0], self.line_ends[1]];
        Alphabet { stops, stops_below: 0, quotes: [self.quote, self.escape] }
    }

    #[inline(always)]
    pub fn cell(&self, window: &Window, mut at: usize) -> Result<Cell, Fault> {
        while window.byte(at) == self.padding {
            at += 1;
        }
        if window.byte(at) == self.quote { self.quoted(window, at) } else { self.bare(window, at) }
    }

    #[inline(always)]
    fn bare(&self, window: &Window, start: usize) -> Result<Cell, Fault> {
        let end = window.stops.next(start);
        if window.runs_out(end) {
            return LINE_END.at(end);
        }
        let mut span = start..end;
        while !span.is_empty() && window.byte(span.end - 1) == self.padding {
            span.end -= 1;
        }
        Ok(Cell { span, end, is_quoted: false })
    }

    #[inline(always)]
    fn quoted(&self, window: &Window, open: usize) -> Result<Cell, Fault> {
        let mut close = window.quotes.next(open + 1);
        while window.byte(close) != self.quote || window.byte(close + 1) == self.quote {
            if close >= window.len {
                return CLOSING_QUOTE.at(close);
            }
            close = window.quotes.next(close + 1 + usize::from(self.is_escape(window, close)));
        }
        let mut end = close + 1;
        while window.byte(end) == self.padding {
            end += 1;
        }
        match window.stops.bits(end) & 1 {
            _ if window.runs_out(end) => LINE_END.at(end),
            0 => self.starts_with_quotation(window, open, close),
            _ => Ok(Cell { span: open + 1..close, end, is_quoted: true }),
        }
    }

    /// Whether the quote or escape at `at` stands only to make the next byte part of the value.
    #[inline(always)]
    fn is_escape(&self, window: &Window, at: usize) -> bool {
        let [mark, next] = window.load(at);
        next == self.quote || (mark == self.escape && next == self.escape)
    }

    /// Takes `"Hello" she said` as it stands, but not a stray quote that has swallowed other cells.
    #[cold]
    fn starts_with_quotation(&self, window: &Window, open: usize, close: usize) -> Result<Cell, Fault> {
        if window.stops.next(open) < close || window.byte(close - 1) == b'\\' {
            return AFTER_QUOTE.at(close + 1);
        }
        self.bare(window, open)
    }

    /// Passes each cell of a record to `each`, and gives the end of its last line.
    pub fn record(&self, window: &Window, mut at: usize, mut each: impl FnMut(Cell)) -> Result<usize, Fault> {
        loop {
            let cell = self.cell(window, at)?;
            let end = cell.end;
            each(cell);
            if window.byte(end) != self.separator {
                return Ok(end);
            }
            at = end + 1;
        }
    }

    /// From the end of a line to the start of the next.
    #[inline(always)]
    pub fn after_line(&self, window: &Window, end: usize) -> Result<usize, Fault> {
        if window.runs_out(end + 1) {
            return LINE_END.at(end + 1);
        }
        let is_pair = window.load(end) == self.line_ends;
        Ok((end + 1 + usize::from(is_pair)).min(window.len))
    }

    pub fn line_end(&self, window: &Window, at: usize) -> usize {
        let [first, second] = self.line_ends;
        memchr::memchr2(first, second, window.rest(at)).map_or(window.len, |len| at + len)
    }

    /// The start of the next line, if this one is a comment.
    #[inline(always)]
    pub fn comment(&self, window: &Window, at: usize) -> Result<Option<usize>, Fault> {
        if window.byte(at) != self.comment && (window.load(at) != FENCE || self.comment == ABSENT) {
            return Ok(None);
        }
        let end = self.line_end(window, at);
        let is_comment = self.comments_may_have_fields || window.stops.next(at) == end;
        is_comment.then(|| self.after_line(window, end)).transpose()
    }

    /// The value of the cell with this span.
    #[inline(always)]
    pub fn text<'a>(&self, window: &Window<'a>, span: Range<usize>, out: &'a mut Vec<u8>) -> &'a str {
        let is_quoted = span.start > 0 && window.byte(span.start - 1) == self.quote;
        if is_quoted && window.quotes.next(span.start) < span.end {
            self.unescape(window, span, out)
        } else {
            window.text(span)
        }
    }

    fn unescape<'a>(&self, window: &Window, span: Range<usize>, out: &'a mut Vec<u8>) -> &'a str {
        out.clear();
        let mut at = span.start;
        loop {
            let mark = window.quotes.next(at).min(span.end);
            out.extend_from_slice(window.bytes(at..mark));
            if mark == span.end {
                return simdutf8::basic::from_utf8(out).expect("only ASCII marks were taken out");
            }
            at = mark + 1 + usize::from(self.is_escape(window, mark));
            out.push(window.byte(at - 1));
        }
    }
}
