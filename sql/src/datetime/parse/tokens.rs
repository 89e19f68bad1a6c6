//! Cuts date and time input into tokens by their shape, and reads the numbers within a token.

use super::{Fault, Parsed};
use crate::datetime::word::Keyword;
use crate::datetime::{MICROS_PER_SECOND, OFFSET_HOURS_MAX};

/// As in PostgreSQL. No value needs as many.
const TOKENS_MAX: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// Digits with at most one point.
    Number(&'a str),
    /// Digits with colons.
    Clock(&'a str),
    /// Parts joined by punctuation: a date, the name of a zone, or `120000-05`.
    Joined(&'a str),
    Word(&'a str),
    /// What follows a sign: an offset, a count, a clock or `infinity`.
    Signed {
        negative: bool,
        text: &'a str,
    },
}

pub(super) struct Tokens<'a> {
    tokens: [Token<'a>; TOKENS_MAX],
    len: usize,
}

impl<'a> Tokens<'a> {
    pub fn split(text: &'a str) -> Parsed<Self> {
        let mut all = Self { tokens: [Token::Word(""); _], len: 0 };
        let mut cursor = Cursor { text, at: 0 };
        while let Some(token) = cursor.token()? {
            *all.tokens.get_mut(all.len).ok_or(Fault::Syntax)? = token;
            all.len += 1;
        }
        Ok(all)
    }

    pub fn as_slice(&self) -> &[Token<'a>] {
        &self.tokens[..self.len]
    }
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Passes over ASCII bytes, and gives all from `start`.
    fn take(&mut self, start: usize, wanted: impl Fn(u8) -> bool) -> &'a str {
        while self.peek().is_some_and(&wanted) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    fn token(&mut self) -> Parsed<Option<Token<'a>>> {
        self.take(self.at, |byte| is_space(byte) || byte.is_ascii_punctuation() && !b"+-.".contains(&byte));
        let (start, Some(first)) = (self.at, self.peek()) else { return Ok(None) };
        self.at += 1;
        Ok(Some(match first {
            b'0'..=b'9' => self.after_digit(start),
            b'.' => Token::Number(self.take(start, |byte| byte.is_ascii_digit())),
            b'a'..=b'z' | b'A'..=b'Z' => self.after_letter(start),
            b'+' | b'-' => {
                self.take(start, is_space);
                let text = match self.peek() {
                    Some(b'0'..=b'9') => self.take(self.at, |byte| byte.is_ascii_digit() || b":.-".contains(&byte)),
                    Some(b'a'..=b'z' | b'A'..=b'Z') => self.take(self.at, |byte| byte.is_ascii_alphabetic()),
                    _ => return Err(Fault::Syntax),
                };
                Token::Signed { negative: first == b'-', text }
            }
            _ => return Err(Fault::Syntax),
        }))
    }

    fn after_digit(&mut self, start: usize) -> Token<'a> {
        let digits = self.take(start, |byte| byte.is_ascii_digit());
        match self.peek() {
            Some(b':') => Token::Clock(self.take(start, |byte| byte.is_ascii_digit() || b":.".contains(&byte))),
            Some(separator @ (b'-' | b'/' | b'.')) => {
                self.at += 1;
                if !self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                    return Token::Joined(self.take(start, |byte| byte.is_ascii_alphanumeric() || byte == separator));
                }
                let pair = self.take(start, |byte| byte.is_ascii_digit());
                if separator == b'.' && self.peek() != Some(b'.') {
                    return Token::Number(pair);
                }
                Token::Joined(self.take(start, |byte| byte.is_ascii_digit() || byte == separator))
            }
            _ => Token::Number(digits),
        }
    }

    fn after_letter(&mut self, start: usize) -> Token<'a> {
        let word = self.take(start, |byte| byte.is_ascii_alphabetic());
        let joined = match self.peek() {
            Some(b'-' | b'/' | b'.') => true,
            Some(b'+' | b'0'..=b'9') => Keyword::find(word).is_none(),
            _ => false,
        };
        if joined {
            Token::Joined(self.take(start, |byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(&byte)))
        } else {
            Token::Word(word)
        }
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Takes the digits at the front, which must fit `T`. No digits count as 0.
pub(super) fn take_number<T: std::str::FromStr + Default>(text: &mut &str) -> Parsed<T> {
    let digits;
    (digits, *text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    if digits.is_empty() { Ok(T::default()) } else { digits.parse().map_err(|_| Fault::FieldOverflow) }
}

pub(super) fn take_char(text: &mut &str, wanted: char) -> bool {
    text.strip_prefix(wanted).map(|rest| *text = rest).is_some()
}

/// The rest of a token: nothing, or a point and digits.
pub(super) fn fraction(text: &str) -> Parsed<f64> {
    match text.strip_prefix('.') {
        None if text.is_empty() => Ok(0.0),
        Some("") => Ok(0.0),
        Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => text.parse().map_err(|_| Fault::Syntax),
        _ => Err(Fault::Syntax),
    }
}

pub(super) fn fraction_micros(text: &str) -> Parsed<i64> {
    Ok((fraction(text)? * MICROS_PER_SECOND as f64).round_ties_even() as i64)
}

/// Reads `h:m`, `h:m:s.f` or `m:s.f` as hours, minutes and microseconds. With `minutes_first`, `h:m` is `m:s`.
pub(super) fn clock(mut text: &str, minutes_first: bool) -> Parsed<(i64, i64, i64)> {
    let first = take_number::<i64>(&mut text)?;
    if !take_char(&mut text, ':') {
        return Err(Fault::Syntax);
    }
    let second = take_number::<i32>(&mut text)?.into();
    let (hours, minutes, seconds) = if take_char(&mut text, ':') {
        (first, second, take_number::<i32>(&mut text)?.into())
    } else if minutes_first || !text.is_empty() {
        (0, first, second)
    } else {
        (first, second, 0)
    };
    let micros = seconds * MICROS_PER_SECOND + fraction_micros(text)?;
    if minutes > 59 || seconds > 60 { Err(Fault::FieldOverflow) } else { Ok((hours, minutes, micros)) }
}

/// Reads what follows the sign of an offset, as seconds east of Greenwich.
pub(super) fn offset(negative: bool, mut text: &str) -> Parsed<i64> {
    let run_together = text.len() > 2 && text.bytes().all(|byte| byte.is_ascii_digit());
    let part = |text: &mut &str| take_number::<i64>(text).map_err(|_| Fault::OffsetOverflow);
    let first = part(&mut text)?;
    let mut next_part = || if take_char(&mut text, ':') { part(&mut text) } else { Ok(0) };
    let (hours, minutes, seconds) =
        if run_together { (first / 100, first % 100, 0) } else { (first, next_part()?, next_part()?) };
    if hours > OFFSET_HOURS_MAX || minutes > 59 || seconds > 59 {
        return Err(Fault::OffsetOverflow);
    }
    if !text.is_empty() {
        return Err(Fault::Syntax);
    }
    Ok((hours * 3600 + minutes * 60 + seconds) * if negative { -1 } else { 1 })
}
