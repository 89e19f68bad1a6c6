//! Finds the records in data that arrives in pieces of any size. It looks at each byte once.

use std::ops::Range;

use memchr::{memchr2, memchr3};
use wimble_sql::{Result, SqlError, bail, error};

use crate::session::CopyFormat;
use crate::session::copy::{BINARY_SIGNATURE, Kind};

/// As in PostgreSQL.
const RECORD_BYTES_MAX: usize = 1 << 30;

pub struct Framer {
    kind: Kind,
    quote: u8,
    escape: u8,
    /// Where the first record that is not yet whole starts.
    start: usize,
    /// How far that record has been looked at.
    scanned: usize,
    in_quotes: bool,
    /// What ended the first line, and so must end all.
    line_end: Option<&'static [u8]>,
    has_binary_header: bool,
    /// The data had a marker of its end.
    has_ended: bool,
}

impl Framer {
    pub fn new(format: &CopyFormat) -> Self {
        let CopyFormat { kind, quote, escape, .. } = *format;
        let (in_quotes, has_binary_header, has_ended) = (false, false, false);
        Self { kind, quote, escape, start: 0, scanned: 0, in_quotes, line_end: None, has_binary_header, has_ended }
    }

    pub fn record_start(&self) -> usize {
        self.start
    }

    /// Gives the place of the first byte that is in no record so far. The data must start with that byte from now on.
    pub fn restart(&mut self) -> usize {
        self.scanned -= self.start;
        std::mem::take(&mut self.start)
    }

    /// Adds the records that have become whole, without their line ends. `is_all` says that no more data will come.
    pub fn frame(&mut self, data: &mut Vec<u8>, is_all: bool, records: &mut Vec<Range<usize>>) -> Result<()> {
        match self.kind {
            Kind::Binary => self.frame_tuples(data, is_all, records)?,
            _ if self.has_ended => data.truncate(self.start),
            _ => self.frame_lines(data, is_all, records)?,
        }
        if data.len() - self.start > RECORD_BYTES_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a row of COPY data is longer than {RECORD_BYTES_MAX} bytes");
        }
        Ok(())
    }

    fn frame_lines(&mut self, data: &[u8], is_all: bool, records: &mut Vec<Range<usize>>) -> Result<()> {
        let special = if self.kind == Kind::Csv { self.quote } else { b'\\' };
        loop {
            let rest = &data[self.scanned..];
            let found = if self.in_quotes {
                memchr2(self.quote, self.escape, rest)
            } else {
                memchr3(b'\n', b'\r', special, rest)
            };
            let Some(at) = found.map(|at| self.scanned + at) else {
                self.scanned = data.len();
                records.extend((is_all && self.start < data.len()).then_some(self.start..data.len()));
                return Ok(());
            };
            // What a byte means may depend on the two after it.
            self.scanned = at;
            if data.len() < at + 3 && !is_all {
                return Ok(());
            }
            let (byte, next) = (data[at], data.get(at + 1).copied());
            self.scanned += 1;
            if self.in_quotes {
                let escapes = byte != self.quote && next.is_some_and(|next| next == self.quote || next == self.escape);
                self.scanned += usize::from(escapes);
                self.in_quotes = byte != self.quote;
            } else if byte == special && self.kind == Kind::Csv {
                self.in_quotes = true;
            } else if byte == special && next == Some(b'.') {
                if at != self.start || !matches!(data.get(at + 2), Some(b'\n' | b'\r')) {
                    bail!(BAD_COPY_FILE_FORMAT, "end-of-copy marker is not alone on its line");
                }
                (self.has_ended, self.scanned) = (true, self.start);
                return Ok(());
            } else if byte == special {
                self.scanned += usize::from(next.is_some());
            } else {
                let found: &[u8] = match (byte, next) {
                    (b'\n', _) => b"\n",
                    (_, Some(b'\n')) if self.line_end != Some(b"\r") => b"\r\n",
                    _ => b"\r",
                };
                if *self.line_end.get_or_insert(found) != found {
                    return Err(self.stray(byte));
                }
                records.push(self.start..at);
                (self.start, self.scanned) = (at + found.len(), at + found.len());
            }
        }
    }

    #[cold]
    fn stray(&self, byte: u8) -> SqlError {
        let (name, escaped) = if byte == b'\n' { ("newline", "\\n") } else { ("carriage return", "\\r") };
        match self.kind {
            Kind::Csv => error!(BAD_COPY_FILE_FORMAT, "unquoted {name} found in data")
                .hint(format!("Use quoted CSV field to represent {name}.")),
            _ => error!(BAD_COPY_FILE_FORMAT, "literal {name} found in data")
                .hint(format!("Use \"{escaped}\" to represent {name}.")),
        }
    }

    fn frame_tuples(&mut self, data: &[u8], is_all: bool, records: &mut Vec<Range<usize>>) -> Result<()> {
        const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();
        while self.start < data.len() || !self.has_binary_header {
            let rest = &data[self.start..];
            let length = if self.has_ended {
                bail!(BAD_COPY_FILE_FORMAT, "received copy data after EOF marker");
            } else if !self.has_binary_header {
                header_length(rest, is_all)?.inspect(|_| self.has_binary_header = true)
            } else if rest.starts_with(&TRAILER) {
                self.has_ended = true;
                Some(TRAILER.len())
            } else {
                tuple_length(rest)?.inspect(|length| records.push(self.start..self.start + length))
            };
            match length {
                Some(length) => (self.start, self.scanned) = (self.start + length, self.start + length),
                None if is_all => bail!(BAD_COPY_FILE_FORMAT, "unexpected EOF in COPY data"),
                None => break,
            }
        }
        Ok(())
    }
}

pub fn integer_at(data: &[u8], at: usize) -> Option<i32> {
    Some(i32::from_be_bytes(*data.get(at..)?.first_chunk()?))
}

/// Gives `None` until the data has all of it.
fn header_length(data: &[u8], is_all: bool) -> Result<Option<usize>> {
    let flags = BINARY_SIGNATURE.len();
    if !data.starts_with(BINARY_SIGNATURE) && (is_all || data.len() >= flags) {
        bail!(BAD_COPY_FILE_FORMAT, "COPY file signature not recognized");
    }
    match (integer_at(data, flags), integer_at(data, flags + 4)) {
        (Some(flags), _) if flags >> 16 != 0 => {
            bail!(BAD_COPY_FILE_FORMAT, "unrecognized critical flags in COPY file header")
        }
        (_, Some(..0)) => bail!(BAD_COPY_FILE_FORMAT, "invalid COPY file header (missing length)"),
        (_, extension) => Ok(extension.map(|bytes| flags + 8 + bytes as usize).filter(|length| *length <= data.len())),
    }
}

/// Gives `None` until the data has all of it.
fn tuple_length(data: &[u8]) -> Result<Option<usize>> {
    let Some(count) = data.first_chunk().copied().map(i16::from_be_bytes) else { return Ok(None) };
    let mut length = size_of::<i16>();
    for _ in 0..count {
        match integer_at(data, length) {
            Some(bytes @ -1..) => length += size_of::<i32>() + bytes.max(0) as usize,
            Some(_) => bail!(BAD_COPY_FILE_FORMAT, "invalid field size"),
            None => return Ok(None),
        }
    }
    Ok((length <= data.len()).then_some(length))
}
