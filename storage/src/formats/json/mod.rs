//! JSON: values one after another, on any number of lines, or the items of one top-level array.

mod bulk;
mod decode;
mod scan;
mod skeleton;
mod tokens;

use std::ops::Range;

use wimble_sql::{Datum, Result, SqlError, Type};

use self::scan::Scan;
use self::tokens::{Dialect, Tokens};
use super::text::marks::Alphabet;
use super::text::reader::TextReader;
use super::text::shape::Node;
use super::text::source::Text;
use super::text::window::{Buffer, Window};
use super::text::{Bulk, Decoder, FENCE, Fault, Problem, Reading, Rules, Step, Syntax};
use super::{FileReader, Format, Opening};
use crate::options::Hints;

/// The one column of a file whose records are not objects, or have too many distinct keys.
const VALUE_COLUMN: &str = "value";

/// What is looked at first for the start of the first record.
const HEAD_BYTES: usize = 4 << 10;

/// The longest comment that may come before it.
const HEAD_BYTES_MAX: usize = 16 << 20;

/// A guess tries this many places, and takes the first from which this many records can be read.
const GUESS_TRIES: usize = 256;
const GUESS_RECORDS: usize = 16;

const ALPHABET: Alphabet = Alphabet { stops: *br#""\""#, stops_below: 0x20, quotes: [b'"'; 2] };

const OBJECT: Problem = Problem::new("expected an object");
const NEXT_RECORD: Problem = Problem::new("expected the end of the line, or another object");
const END_OF_FILE: Problem = Problem::new("expected nothing after the top-level array");

pub struct Json;

impl Format for Json {
    fn options(&self) -> &'static [&'static str] {
        &["allTextMode", "readNumbersAsDouble", Layout::SKIP_OPTION, "escapeAnyChar", "nanInf", "encoding", "blockSize"]
    }

    fn needs_pass(&self) -> bool {
        true
    }

    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let text = Text::open(opening.file, opening.options)?;
        let layout = Layout::find(&text, opening)?;
        let reader = match TextReader::open(opening, text.clone(), layout)? {
            Some(reader) => Some(reader),
            None => TextReader::open(opening, text, Layout { is_wrapped: true, ..layout })?,
        };
        Ok(Box::new(reader.ok_or_else(|| SqlError::internal("one column was taken for too many"))?))
    }
}

#[derive(Clone, Copy)]
struct Layout {
    dialect: Dialect,
    start: u64,
    /// Whether the records are the items of an array.
    in_array: bool,
    /// Whether each record is the value of one column, not a row of columns.
    is_wrapped: bool,
    /// The blanks before the first record on its line.
    indent: usize,
}

impl Layout {
    fn find(text: &Text, opening: &Opening) -> Result<Self> {
        let options = opening.options;
        let dialect = Dialect {
            nan_inf: options.flag("nanInf")?.unwrap_or(true),
            escapes_any: options.flag("escapeAnyChar")?.unwrap_or(false),
        };
        let skips_bad_records = Rules::new::<Self>(options)?.skips_bad_records;
        let (mut start, mut first, mut indent) = next_token(text, 0)?;
        let in_array = first == Some(b'[');
        if in_array {
            (start, first, indent) = next_token(text, start + 1)?;
            if first.is_none() {
                return Err(text.file.damaged("expected an object or ']', but the file ends"));
            }
            if first == Some(b']')
                && let (end, None, _) = next_token(text, start + 1)?
            {
                (start, first) = (end, None);
            }
        }
        // A bad first line must not decide what the others are.
        let is_wrapped = first.is_some_and(|byte| byte != b'{') && (in_array || !skips_bad_records);
        Ok(Self { dialect, start, in_array, is_wrapped, indent })
    }

    /// From the end of a record to the start of the next.
    #[inline(always)]
    fn next_record(&self, window: &Window, end: usize) -> Result<usize, Fault> {
        if !self.in_array && window.load(end) == *b"\n{" {
            return Ok(end + 1);
        }
        let at = tokens::skip_gap(window, end);
        let next = match window.byte(at) {
            b',' if self.in_array => match tokens::skip_gap(window, at + 1) {
                next if next == window.len => return tokens::VALUE.at(next),
                next if window.byte(next) == b']' => return tokens::LAST_COMMA.at(next),
                next => next,
            },
            b']' if self.in_array => self.after_array(window, at + 1)?,
            _ if self.in_array => return tokens::NEXT_ITEM.at(at),
            b'{' => at,
            _ if at == window.len || window.bytes(end..at).iter().any(|byte| b"\r\n".contains(byte)) => at,
            _ => return NEXT_RECORD.at(at),
        };
        // The window may end within the mark that opens a comment.
        if window.runs_out(next + FENCE.len()) { NEXT_RECORD.at(next) } else { Ok(next) }
    }

    /// Further arrays of objects go on with the same table, as when pages of results were appended to one file.
    fn after_array(&self, window: &Window, mut at: usize) -> Result<usize, Fault> {
        loop {
            at = tokens::skip_gap(window, at);
            if at == window.len {
                return Ok(at);
            }
            if self.is_wrapped || window.byte(at) != b'[' {
                return END_OF_FILE.at(at);
            }
            at = tokens::skip_gap(window, at + 1);
            match window.byte(at) {
                b'{' => return Ok(at),
                b']' => at += 1,
                _ => return OBJECT.at(at),
            }
        }
    }

    #[inline(always)]
    fn expect_record(&self, window: &Window, at: usize) -> Result<(), Fault> {
        if self.is_wrapped || window.byte(at) == b'{' { Ok(()) } else { OBJECT.at(at) }
    }
}

/// The offset of the first token from `offset` on, its first byte, and the blanks before it on its line.
fn next_token(text: &Text, mut offset: u64) -> Result<(u64, Option<u8>, usize)> {
    let (mut buffer, mut size) = (Buffer::default(), HEAD_BYTES);
    loop {
        buffer.fill(text, offset, size)?;
        let window = buffer.window(ALPHABET);
        let at = tokens::skip_gap(&window, 0);
        if window.runs_out(tokens::skip_blanks(&window, 0)) {
            offset += window.len as u64;
        } else if window.runs_out(at + FENCE.len()) && size < HEAD_BYTES_MAX {
            size *= 2;
        } else {
            let indent = window.bytes(0..at).iter().rev().take_while(|byte| b" \t".contains(byte)).count();
            let at = if window.runs_out(at) { 0 } else { at };
            return Ok((offset + at as u64, window.rest(at).first().copied(), indent));
        }
    }
}

impl Syntax for Layout {
    const SKIP_OPTION: &str = "skipMalformedJSONRecords";
    const NULL_START: Option<u8> = Some(b'n');

    type BulkState = bulk::Known;

    fn alphabet(&self) -> Alphabet {
        ALPHABET
    }

    fn start(&self) -> u64 {
        self.start
    }

    fn root(&self, hints: &Hints) -> Node {
        let mut root = Node::root();
        if self.is_wrapped {
            root.field(VALUE_COLUMN, hints);
        }
        root
    }

    #[inline(always)]
    fn scan(&self, window: &Window, at: usize, root: &mut Node, row: u32, hints: &Hints) -> Result<Step, Fault> {
        self.expect_record(window, at)?;
        let scan = Scan { tokens: Tokens { window: *window, dialect: self.dialect }, row, hints };
        let end = if self.is_wrapped { scan.field(at, &mut root.fields[0], 0) } else { scan.object(at, root, 0) }?;
        Ok(Step { next: self.next_record(window, end)?, is_row: true })
    }

    fn scan_bulk(
        &self,
        state: &mut Self::BulkState,
        window: &Window,
        span: Range<usize>,
        root: &mut Node,
        row: u32,
        hints: &Hints,
    ) -> Bulk {
        state.scan(self, window, span, root, row, hints)
    }

    fn check(&self, window: &Window, at: usize) -> Result<usize, Fault> {
        self.expect_record(window, at)?;
        self.next_record(window, Tokens { window: *window, dialect: self.dialect }.skip(at, 0)?)
    }

    /// The next line or, after a pretty-printed record, the next that opens an object at the records' indent.
    fn resume(&self, window: &Window, at: usize) -> Option<usize> {
        let mut lines = memchr::memchr_iter(b'\n', window.rest(at)).map(|end| at + end + 1).peekable();
        let Some(&second) = lines.peek() else { return (!self.in_array).then_some(window.len) };
        let opens_record = |&line: &usize| {
            tokens::skip_blanks(window, line) == line + self.indent && window.byte(line + self.indent) == b'{'
        };
        let is_pretty = window.bytes(at..second).trim_ascii() == b"{";
        let line = if is_pretty { lines.find(opens_record).unwrap_or(window.len) } else { second };
        match tokens::skip_blanks(window, line) {
            next if self.in_array && window.byte(next) == b']' => self.after_array(window, next + 1).ok(),
            next => Some(next),
        }
    }

    fn guess(&self, window: &Window) -> Option<usize> {
        let reads_on = |&start: &usize| {
            let mut at = start;
            for _ in 0..GUESS_RECORDS {
                match self.check(window, at) {
                    Ok(next) if next == window.len => break,
                    Ok(next) => at = next,
                    Err(fault) => return at > start && window.may_have_cut(fault),
                }
            }
            true
        };
        let rest = window.rest(0);
        let after_line = memchr::memchr_iter(b'\n', rest).map(|end| tokens::skip_blanks(window, end + 1));
        let braces = memchr::memchr_iter(b'{', rest).filter(|&at| at > 0);
        let is_one_a_line = |_: &usize| self.is_wrapped && !self.in_array;
        after_line.take_while(is_one_a_line).chain(braces).take(GUESS_TRIES).find(reads_on)
    }

    #[inline(always)]
    fn int(&self, window: &Window, span: Range<usize>, ty: &Type) -> Option<i64> {
        decode::int(window, span, ty)
    }

    #[inline(always)]
    fn float(&self, window: &Window, span: Range<usize>, _: &Reading) -> Option<f64> {
        window.decimal(span.clone(), b'.').or_else(|| window.float(span))
    }

    #[inline(always)]
    fn verbatim(&self, window: &Window, span: Range<usize>) -> Option<Range<usize>> {
        decode::verbatim(window, span)
    }

    fn decode<'a>(
        &self,
        window: &Window<'a>,
        span: Range<usize>,
        reading: &Reading,
        out: &'a mut Vec<u8>,
        decoder: &'a mut Decoder,
    ) -> Result<Datum<'a>> {
        decode::value(window, span, &reading.ty, out, decoder)
    }
}
