//! Cuts one record into its fields.

use wimble_sql::{Arena, Result, bail};

use super::records::integer_at;
use crate::session::copy::Kind;
use crate::session::{CopyFormat, client_text};

#[derive(Clone, Copy)]
pub enum Given<'a> {
    Null,
    Default,
    Text(&'a str),
    Binary(&'a [u8]),
}

/// The record is whole.
pub fn split_binary<'a>(record: &'a [u8], fields: &mut Vec<Given<'a>>) {
    let mut at = size_of::<i16>();
    while let Some(length) = integer_at(record, at) {
        let start = at + size_of::<i32>();
        at = start + length.max(0) as usize;
        fields.push(if length < 0 { Given::Null } else { Given::Binary(&record[start..at]) });
    }
}

pub struct Splitter<'f> {
    format: &'f CopyFormat,
    /// What makes a field more than its bytes: a quote, or a backslash.
    special: u8,
}

impl<'f> Splitter<'f> {
    pub fn new(format: &'f CopyFormat) -> Self {
        Self { format, special: if format.kind == Kind::Csv { format.quote } else { b'\\' } }
    }

    #[inline]
    pub fn split<'a>(&self, line: &'a str, arena: &'a Arena, mut take: impl FnMut(Given<'a>)) -> Result<()> {
        let (bytes, delimiter, mut start) = (line.as_bytes(), self.format.delimiter, 0);
        for place in 0.. {
            let plain = bytes[start..].iter().position(|byte| *byte == delimiter || *byte == self.special);
            let mut end = plain.map_or(bytes.len(), |length| start + length);
            take(if bytes.get(end) != Some(&self.special) {
                self.unquoted(&line[start..end], place)
            } else if self.format.kind == Kind::Csv {
                let text;
                (text, end) = self.unquote(line, start, arena)?;
                let is_null = self.format.force_null.get(place) == Some(&true) && text == self.format.null;
                if is_null { Given::Null } else { Given::Text(text) }
            } else {
                while bytes.get(end).is_some_and(|byte| *byte != delimiter) {
                    end = bytes.len().min(end + 1 + usize::from(bytes[end] == b'\\'));
                }
                match self.unquoted(&line[start..end], place) {
                    Given::Text(text) => Given::Text(unescape(text, arena)?),
                    marker => marker,
                }
            });
            if end == bytes.len() {
                break;
            }
            start = end + 1;
        }
        Ok(())
    }

    #[inline]
    fn unquoted<'a>(&self, text: &'a str, place: usize) -> Given<'a> {
        let CopyFormat { null, default, force_not_null, .. } = self.format;
        if text == null && force_not_null.get(place) != Some(&true) {
            Given::Null
        } else if default.as_deref() == Some(text) {
            Given::Default
        } else {
            Given::Text(text)
        }
    }

    /// Reads a CSV field that has quotes, which may open and close anywhere in it. Also gives where it ends.
    fn unquote<'a>(&self, line: &'a str, start: usize, arena: &'a Arena) -> Result<(&'a str, usize)> {
        let (CopyFormat { delimiter, quote, escape, .. }, bytes) = (self.format, line.as_bytes());
        if bytes[start] == *quote
            && let Some(close) = memchr::memchr2(*quote, *escape, &bytes[start + 1..]).map(|length| start + 1 + length)
            && bytes[close] == *quote
            && bytes.get(close + 1).is_none_or(|next| next == delimiter)
        {
            return Ok((&line[start + 1..close], close + 1));
        }
        let (mut text, mut at, mut in_quotes) = (Vec::new(), start, false);
        while let Some(byte) = bytes.get(at).filter(|byte| in_quotes || *byte != delimiter) {
            at += 1;
            match bytes.get(at) {
                Some(next) if in_quotes && byte == escape && (next == quote || next == escape) => {
                    text.push(*next);
                    at += 1;
                }
                _ if byte == quote => in_quotes = !in_quotes,
                _ => text.push(*byte),
            }
        }
        if in_quotes {
            bail!(BAD_COPY_FILE_FORMAT, "unterminated CSV quoted field");
        }
        Ok((arena.alloc_str(client_text(&text)?), at))
    }
}

fn unescape<'a>(field: &str, arena: &'a Arena) -> Result<&'a str> {
    let (mut rest, mut text) = (field.as_bytes(), Vec::with_capacity(field.len()));
    let number = |digits: &mut &[u8], radix: u32, count: usize| {
        let values = digits.iter().take(count).map_while(|digit| char::from(*digit).to_digit(radix));
        let (count, value) = values.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
        *digits = &digits[count..];
        value as u8
    };
    while let Some(&byte) = rest.split_off_first() {
        text.push(match rest {
            _ if byte != b'\\' => byte,
            [] => break,
            [b'0'..=b'7', ..] => number(&mut rest, 8, 3),
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => {
                rest = &rest[1..];
                number(&mut rest, 16, 2)
            }
            [letter, after @ ..] => {
                rest = after;
                b"btnvfr".iter().position(|known| known == letter).map_or(*letter, |place| place as u8 + 8)
            }
        });
    }
    Ok(arena.alloc_str(client_text(&text)?))
}
