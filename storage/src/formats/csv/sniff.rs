//! Works out a file's layout from its options and its first rows.

use wimble_sql::{Result, SqlError, error};

use super::cells::{ABSENT, Dialect};
use super::header::{self, Names, Row, Value};
use super::{COLUMNS_ARRAY, COLUMNS_ARRAY_OPTION, Layout, values};
use crate::formats::split_extension;
use crate::formats::text::seen::Seen;
use crate::formats::text::shape::COLUMNS_MAX;
use crate::formats::text::source::Text;
use crate::formats::text::window::{Buffer, Window};
use crate::formats::text::{NOT_UTF8, invalid_option};
use crate::options::Options;

/// A tie goes to the later one, since a comma is the likeliest to be part of a value.
const SEPARATORS: [u8; 4] = *b",|;\t";

const SAMPLE_ROWS: usize = 64;

/// The sample grows from the first size to the second while it has too few lines.
const SAMPLE_BYTES: std::ops::Range<usize> = 16 << 10..16 << 20;

pub fn file(text: &Text, options: &Options) -> Result<Layout> {
    let extension = split_extension(&text.file.path).1.to_lowercase();
    let mut sample = Sample::read(text)?;
    let mut dialect = dialect(options)?;
    let declared = sample.separator_line(&dialect);
    let skips_first_line = options.flag("skipFirstLine")? == Some(true);
    if skips_first_line {
        sample.skip_line(&dialect);
    }
    let has_header = options.flag("extractHeader")?.or((extension == "csvh").then_some(true));
    let is_raw = options.flag(COLUMNS_ARRAY_OPTION)? == Some(true) && has_header != Some(true);
    let decimal_comma = options.flag("decimalComma")?;
    let with = |separator| Dialect {
        separator,
        padding: if is_raw || separator == b' ' { ABSENT } else { b' ' },
        has_decimal_commas: decimal_comma.unwrap_or(separator == b';'),
        // With one column, nothing tells a comment from a value.
        comment: if separator == ABSENT && !dialect.comments_may_have_fields { ABSENT } else { dialect.comment },
        ..dialect
    };
    let usual = match &*extension {
        "tsv" | "tab" => b'\t',
        "tbl" | "psv" => b'|',
        _ => b',',
    };
    let given = mark(options, "fieldDelimiter")?.or(mark(options, "delimiter")?).or(declared);
    let separator = given.or_else(|| {
        let fit =
            |separator| Some((fit(&sample.rows(&with(separator)), separator == usual && usual != b',')?, separator));
        SEPARATORS.into_iter().filter_map(fit).max_by_key(|&(fit, _)| fit).map(|(_, separator)| separator)
    });
    dialect = with(separator.unwrap_or(if is_raw { usual } else { ABSENT }));
    if [dialect.quote, dialect.escape].contains(&dialect.separator) && dialect.separator != ABSENT {
        return Err(invalid_option("fieldDelimiter", "a character other than the quote and the escape"));
    }

    let mut layout =
        sample.layout(text, dialect, has_header.or((skips_first_line || is_raw).then_some(false)), options)?;
    if is_raw {
        layout = Layout { names: Names::new(&[COLUMNS_ARRAY], |_| false), is_raw, ..layout };
    }
    Ok(layout)
}

pub fn sheet(text: &Text, options: &Options) -> Result<Layout> {
    let dialect = Dialect { quotes_mean_text: true, ..Dialect::COMMAS };
    let layout = Sample::read(text)?.layout(text, dialect, options.flag("extractHeader")?, options)?;
    Ok(Layout { may_widen: true, ..layout })
}

/// All but what depends on the separator.
fn dialect(options: &Options) -> Result<Dialect> {
    let quote = mark(options, "quote")?.unwrap_or(b'"');
    let escape = mark(options, "escape")?.filter(|&escape| escape != ABSENT && quote != ABSENT).unwrap_or(quote);
    let line_ends = match options.get("lineDelimiter") {
        None | Some("\r\n" | "\\r\\n") => *b"\r\n",
        Some(_) => match mark(options, "lineDelimiter")? {
            None | Some(b'\n' | b'\r' | ABSENT) => *b"\r\n",
            Some(end) => [end, ABSENT],
        },
    };
    let comment = mark(options, "comment")?;
    let (comment, comments_may_have_fields) = (comment.unwrap_or(b'#'), comment.is_some());
    Ok(Dialect { quote, escape, line_ends, comment, comments_may_have_fields, ..Dialect::COMMAS })
}

/// An option that is one character, or empty to say that the file has no such mark.
fn mark(options: &Options, name: &str) -> Result<Option<u8>> {
    let parse = |value: &str| match value.as_bytes() {
        [] => Ok(ABSENT),
        b"\\t" => Ok(b'\t'),
        b"\\n" => Ok(b'\n'),
        b"\\r" => Ok(b'\r'),
        b"\\u0001" => Ok(1),
        &[byte] if byte != 0 && !byte.is_ascii_alphanumeric() => Ok(byte),
        _ => Err(invalid_option(name, "one ASCII character that is not a letter or a digit")),
    };
    options.get(name).map(parse).transpose()
}

/// How well a separator makes a table of the rows, or `None` if it makes none.
fn fit(rows: &[Row], is_expected: bool) -> Option<(bool, usize, usize, usize)> {
    let titles = header::titles(rows);
    let table = &rows[titles..];
    let first = table.first().filter(|first| first.cells.len() > 1)?;
    let regular = table.iter().filter(|row| row.cells.len() == first.cells.len()).count();
    // A header above one column of text, some of which has the separator in it, looks much like a title above a table.
    if titles > 0 && !first.follows_blank && rows[0].cells.len() == 1 {
        let cut = table.iter().filter(|row| row.cells.len() > 1).count();
        let has_data = table[1..].iter().any(|row| row.cells.iter().any(Value::is_data));
        if cut * 5 < table.len() * 4 || (first.has_padding && !has_data) {
            return None;
        }
    }
    let cells = || table.iter().flat_map(|row| &row.cells);
    let data_per_mille = cells().filter(|cell| cell.is_data()).count() * 1000 / cells().count();
    Some((is_expected, regular, data_per_mille, first.cells.len()))
}

struct Sample {
    buffer: Buffer,
    start: usize,
}

impl Sample {
    fn read(text: &Text) -> Result<Self> {
        let (mut buffer, mut size) = (Buffer::default(), SAMPLE_BYTES.start);
        loop {
            buffer.fill(text, 0, size)?;
            let window = buffer.window(Dialect::COMMAS.alphabet());
            let line_ends = memchr::memchr2_iter(b'\n', b'\r', window.rest(0)).count();
            if window.is_last || line_ends >= 2 * SAMPLE_ROWS || size >= SAMPLE_BYTES.end {
                return Ok(Self { buffer, start: 0 });
            }
            size *= 4;
        }
    }

    /// Passes over Excel's `sep=;`, and gives the separator that it names.
    fn separator_line(&mut self, dialect: &Dialect) -> Option<u8> {
        let window = self.buffer.window(dialect.alphabet());
        let line = window.bytes(0..dialect.line_end(&window, 0));
        let (&[b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator]
        | &[b'"', b's', b'e', b'p', b'=', separator, b'"']) = line
        else {
            return None;
        };
        self.skip_line(dialect);
        Some(separator)
    }

    fn skip_line(&mut self, dialect: &Dialect) {
        let window = self.buffer.window(dialect.alphabet());
        self.start = dialect.after_line(&window, dialect.line_end(&window, self.start)).unwrap_or(window.len);
    }

    /// The first rows, as far as they can be read. The full pass reports any fault.
    fn rows(&mut self, dialect: &Dialect) -> Vec<Row> {
        let window = self.buffer.window(dialect.alphabet());
        let (mut rows, mut at, mut follows_blank) = (Vec::new(), self.start, false);
        while at < window.len && rows.len() < SAMPLE_ROWS {
            if let Ok(Some(next)) = dialect.comment(&window, at) {
                at = next;
                continue;
            }
            let Some(row) = row(&window, at, dialect, follows_blank) else { break };
            at = row.next;
            follows_blank = row.cells.iter().all(|cell| cell.text.is_empty());
            if !follows_blank {
                rows.push(row);
            }
        }
        rows
    }

    fn layout(&mut self, text: &Text, dialect: Dialect, has_header: Option<bool>, options: &Options) -> Result<Layout> {
        let rows = self.rows(&dialect);
        let titles = if has_header == Some(false) { 0 } else { header::titles(&rows) };
        let table = &rows[titles..];
        let header = table.first().filter(|_| has_header.unwrap_or_else(|| header::is_header(table)));
        let width = header.map_or_else(|| table.iter().map(|row| row.cells.len()).max(), |row| Some(row.cells.len()));
        let width = width.unwrap_or(1);
        let start = header.map_or(self.start, |row| row.next);
        self.check_start(text, &dialect, table.first().map_or(0..0, |row| row.start..row.next), width)?;
        let names = match header {
            Some(row) => Names::new(&row.cells.iter().map(|cell| cell.text.trim()).collect::<Vec<_>>(), |_| true),
            None => {
                let declared =
                    |position| options.schema.get(position).map_or("", |field: &wimble_sql::Field| &field.name);
                Names::new(&(0..width).map(declared).collect::<Vec<_>>(), |position| position + 1 == width)
            }
        };
        Ok(Layout { dialect, start: start as u64, names, may_widen: header.is_none(), is_raw: false, titles })
    }

    /// A header in another encoding would give wrong names, and the full pass does not look at it.
    fn check_start(
        &mut self,
        text: &Text,
        dialect: &Dialect,
        first: std::ops::Range<usize>,
        width: usize,
    ) -> Result<()> {
        let window = self.buffer.window(dialect.alphabet());
        let zero = memchr::memchr(0, window.bytes(first.clone())).map(|at| first.start + at);
        if let Some(at) = window.first_invalid(first.clone()).or(zero) {
            let error = error!(CHARACTER_NOT_IN_REPERTOIRE, "{}", NOT_UTF8.message);
            return Err(text.locate(at as u64, NOT_UTF8.hint.into_iter().fold(error, SqlError::hint)));
        }
        if width > COLUMNS_MAX {
            let error = error!(TOO_MANY_COLUMNS, "expected at most {COLUMNS_MAX} fields");
            return Err(text.locate(first.start as u64, error));
        }
        Ok(())
    }
}

fn row(window: &Window, start: usize, dialect: &Dialect, follows_blank: bool) -> Option<Row> {
    let (mut cells, mut has_padding, mut unescaped) = (Vec::new(), false, Vec::new());
    let end = dialect.record(window, start, |cell| {
        has_padding |= window.byte(cell.end) == dialect.separator && window.byte(cell.end + 1) == b' ';
        if cells.len() <= COLUMNS_MAX {
            let seen = if cell.span.is_empty() {
                Seen::NOTHING
            } else {
                values::classify(window, &cell, dialect, Seen::NOTHING)
            };
            cells.push(Value { text: dialect.text(window, cell.span, &mut unescaped).to_owned(), seen });
        }
    });
    let next = end.and_then(|end| dialect.after_line(window, end)).ok()?;
    Some(Row { start, next, follows_blank, has_padding, cells })
}
