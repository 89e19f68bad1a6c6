//! `COPY`'s options, and how `COPY … TO STDOUT` writes text, CSV and binary.

use wimble_planner::parse::StatementOption;
use wimble_sql::{Field, Result, SqlError, SqlState, bail, error};

use super::command::switch;
use super::cursor::Cursor;
use super::{Formats, Row, Sink};
use crate::settings::is_utf8;

/// The signature, then flags and a header extension that are both empty.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const BINARY_SIGNATURE: &[u8] = BINARY_HEADER.split_at(11).0;
const BINARY_TRAILER: [u8; 2] = (-1i16).to_be_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Csv,
    Binary,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Header {
    Absent,
    Present,
    /// Its names must be those of the columns.
    Matching,
}

pub struct CopyFormat {
    pub(super) kind: Kind,
    pub(super) header: Header,
    pub(super) delimiter: u8,
    pub(super) null: String,
    /// What stands for a column's default.
    pub(super) default: Option<String>,
    pub(super) quote: u8,
    pub(super) escape: u8,
    /// Each of these is for each column, or empty for none.
    force_quote: Vec<bool>,
    pub(super) force_null: Vec<bool>,
    pub(super) force_not_null: Vec<bool>,
}

impl CopyFormat {
    pub fn csv() -> Self {
        let null = String::new();
        Self {
            kind: Kind::Csv,
            header: Header::Absent,
            default: None,
            delimiter: b',',
            null,
            quote: b'"',
            escape: b'"',
            force_quote: Vec::new(),
            force_null: Vec::new(),
            force_not_null: Vec::new(),
        }
    }

    pub(super) fn new(options: &[StatementOption], fields: &[Field], direction: Direction) -> Result<Self> {
        let given = |name: &str| options.iter().filter(|option| option.name == name).collect::<Vec<_>>();
        let mut format = match given("format").first().map(|option| option.values.concat()).as_deref() {
            None | Some("text") => Self { kind: Kind::Text, delimiter: b'\t', null: "\\N".into(), ..Self::csv() },
            Some("csv") => Self::csv(),
            Some("binary") => Self { kind: Kind::Binary, ..Self::csv() },
            Some(other) => bail!(INVALID_PARAMETER_VALUE, "COPY format \"{other}\" not recognized"),
        };
        for option in options {
            if given(&option.name).len() > 1 {
                bail!(SYNTAX_ERROR, "conflicting or redundant options");
            }
            format.apply(option, fields, direction)?;
        }
        if given("escape").is_empty() {
            format.escape = format.quote;
        }
        format.check()?;
        Ok(format)
    }

    fn apply(&mut self, option: &StatementOption, fields: &[Field], direction: Direction) -> Result<()> {
        let (name, value) = (option.name.as_str(), option.values.concat());
        let byte = || match value.as_bytes() {
            [byte] => Ok(*byte),
            _ => Err(error!(FEATURE_NOT_SUPPORTED, "COPY {name} must be a single one-byte character")),
        };
        let chosen = || match option.values.iter().find(|name| fields.iter().all(|field| field.name != **name)) {
            Some(name) if value != "*" => Err(error!(UNDEFINED_COLUMN, "column \"{name}\" does not exist")),
            _ => Ok(fields.iter().map(|field| value == "*" || option.values.contains(&field.name)).collect()),
        };
        match name {
            "format" => {}
            "encoding" if is_utf8(&value) => {}
            "encoding" => return Err(SqlError::unsupported(format_args!("COPY in the encoding \"{value}\""))),
            "delimiter" | "null" | "default" | "header" if self.kind == Kind::Binary => {
                bail!(SYNTAX_ERROR, "cannot specify {} in BINARY mode", name.to_uppercase())
            }
            "quote" | "escape" | "force_quote" | "force_null" | "force_not_null" if self.kind != Kind::Csv => {
                bail!(FEATURE_NOT_SUPPORTED, "COPY {} requires CSV mode", name.to_uppercase())
            }
            "force_quote" if direction == Direction::In => {
                bail!(FEATURE_NOT_SUPPORTED, "COPY FORCE_QUOTE cannot be used with COPY FROM")
            }
            "force_null" | "force_not_null" | "freeze" | "default" | "on_error" if direction == Direction::Out => {
                let state =
                    if name == "default" { SqlState::FEATURE_NOT_SUPPORTED } else { SqlState::INVALID_PARAMETER_VALUE };
                return Err(SqlError::new(state, format!("COPY {} cannot be used with COPY TO", name.to_uppercase())));
            }
            "header" if value.eq_ignore_ascii_case("match") => match direction {
                Direction::In => self.header = Header::Matching,
                Direction::Out => bail!(FEATURE_NOT_SUPPORTED, "cannot use \"match\" with HEADER in COPY TO"),
            },
            "header" => self.header = if switch(option)? { Header::Present } else { Header::Absent },
            "default" => self.default = Some(value),
            // Rows never need freezing.
            "freeze" => _ = switch(option)?,
            "on_error" if value.eq_ignore_ascii_case("stop") => {}
            "on_error" | "reject_limit" | "log_verbosity" => {
                return Err(SqlError::unsupported(format_args!("COPY {} {value}", name.to_uppercase())));
            }
            "delimiter" => self.delimiter = byte()?,
            "null" => self.null = value,
            "quote" => self.quote = byte()?,
            "escape" => self.escape = byte()?,
            "force_quote" => self.force_quote = chosen()?,
            "force_null" => self.force_null = chosen()?,
            "force_not_null" => self.force_not_null = chosen()?,
            _ => bail!(SYNTAX_ERROR, "option \"{name}\" not recognized"),
        }
        Ok(())
    }

    /// Refuses options whose output could not be read back.
    fn check(&self) -> Result<()> {
        let (delimiter, null, csv) = (self.delimiter, self.null.as_bytes(), self.kind == Kind::Csv);
        let problem = if matches!(delimiter, b'\n' | b'\r') {
            "delimiter cannot be newline or carriage return".into()
        } else if self.null.contains(['\n', '\r']) {
            "null representation cannot use newline or carriage return".into()
        } else if !csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
            format!("delimiter cannot be \"{}\"", delimiter as char)
        } else if csv && delimiter == self.quote {
            "delimiter and quote must be different".into()
        } else if null.contains(&delimiter) || (csv && null.contains(&self.quote)) {
            "delimiter and quote characters must not appear in the NULL specification".into()
        } else if self.default.as_ref() == Some(&self.null) {
            bail!(FEATURE_NOT_SUPPORTED, "NULL specification and DEFAULT specification cannot be the same");
        } else {
            return Ok(());
        };
        Err(error!(INVALID_PARAMETER_VALUE, "COPY {problem}"))
    }

    /// Gives the count of rows.
    pub(super) fn copy(&self, cursor: &mut Cursor, sink: &mut impl Sink) -> Result<u64> {
        sink.start_copy(cursor.fields.len(), self.kind == Kind::Binary)?;
        let rows = if self.kind == Kind::Binary {
            // Some clients expect the header in the same message as the first row.
            let (mut header, binary) = (BINARY_HEADER, Formats(vec![true]));
            let rows = cursor.fetch(None, |row| {
                sink.copy_data(&mut |out| {
                    out.extend_from_slice(std::mem::take(&mut header));
                    row.write_tuple(&binary, out)
                })
            })?;
            send(sink, |out| out.extend(header.iter().chain(&BINARY_TRAILER)))?;
            rows
        } else {
            if self.header != Header::Absent {
                send(sink, |out| self.write_header(&cursor.fields, out))?;
            }
            cursor.fetch(None, |row| send(sink, |out| self.write_line(row, out)))?
        };
        sink.end_copy()?;
        Ok(rows)
    }

    pub fn write_header(&self, fields: &[Field], out: &mut Vec<u8>) {
        self.write_values(fields.len(), &[], out, |column, out| {
            out.extend_from_slice(fields[column].name.as_bytes());
            true
        });
    }

    pub fn write_line(&self, row: Row, out: &mut Vec<u8>) {
        self.write_values(row.fields.len(), &self.force_quote, out, |column, out| row.write_text(column, out));
    }

    /// `write` appends a value, or gives false for NULL. Few values need escaping, so it is done afterwards.
    pub fn write_values(
        &self,
        count: usize,
        force_quote: &[bool],
        out: &mut Vec<u8>,
        write: impl Fn(usize, &mut Vec<u8>) -> bool,
    ) {
        for column in 0..count {
            if column > 0 {
                out.push(self.delimiter);
            }
            let start = out.len();
            if !write(column, out) {
                out.extend_from_slice(self.null.as_bytes());
            } else if self.kind == Kind::Text {
                self.escape_text(start, out);
            } else if force_quote.get(column) == Some(&true) || self.needs_quotes(&out[start..], count) {
                self.quote_csv(start, out);
            }
        }
        out.push(b'\n');
    }

    fn needs_quotes(&self, value: &[u8], columns: usize) -> bool {
        let ends_data = columns == 1 && value == b"\\.";
        let special = |byte: &u8| [self.delimiter, self.quote, b'\n', b'\r'].contains(byte);
        ends_data || value == self.null.as_bytes() || value.iter().any(special)
    }

    fn quote_csv(&self, start: usize, out: &mut Vec<u8>) {
        let value = out.split_off(start);
        out.push(self.quote);
        for byte in value {
            if byte == self.quote || byte == self.escape {
                out.push(self.escape);
            }
            out.push(byte);
        }
        out.push(self.quote);
    }

    fn escape_text(&self, start: usize, out: &mut Vec<u8>) {
        let escape = |byte: u8| match byte {
            8..=13 => Some(b"btnvfr"[usize::from(byte - 8)]),
            _ => (byte == b'\\' || byte == self.delimiter).then_some(byte),
        };
        let Some(first) = out[start..].iter().position(|&byte| escape(byte).is_some()) else { return };
        for byte in out.split_off(start + first) {
            match escape(byte) {
                Some(letter) => out.extend([b'\\', letter]),
                None => out.push(byte),
            }
        }
    }
}

fn send(sink: &mut impl Sink, write: impl Fn(&mut Vec<u8>)) -> Result<()> {
    sink.copy_data(&mut |out| {
        write(out);
        Ok(())
    })
}
