//! Checks JSON text, and turns it into `jsonb`.

use std::cell::RefCell;

use super::text::{invalid, plain_len, unescape};
use super::{Builder, DEPTH_MAX, Jsonb, Kind, too_deep};
use crate::numeric::Numeric;
use crate::{Arena, Result, SqlError};

pub fn validate(text: &str) -> Result<()> {
    Parser { text, at: 0, builder: None }.document()
}

pub fn parse_jsonb<'a>(text: &str, arena: &'a Arena) -> Result<Jsonb<'a>> {
    /// For a longer text, the builder's buffers are not worth keeping.
    const SHORT_BYTES: usize = 1 << 16;
    thread_local!(static BUILDER: RefCell<Builder> = RefCell::default());
    let parse = |builder: &mut Builder| {
        Parser { text, at: 0, builder: Some(builder.clear()) }.document()?;
        builder.finish(arena)
    };
    if text.len() > SHORT_BYTES { parse(&mut Builder::default()) } else { BUILDER.with_borrow_mut(parse) }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    builder: Option<&'a mut Builder>,
}

impl<'a> Parser<'a> {
    fn document(mut self) -> Result<()> {
        self.value(0)?;
        if self.peek().is_some() { Err(self.expected("end of input")) } else { Ok(()) }
    }

    /// Skips white space first.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn build(&mut self, add: impl FnOnce(&mut Builder) -> &mut Builder) {
        self.builder.as_deref_mut().map(add);
    }

    /// The number or name that comes next.
    fn word(&self) -> &'a str {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'+' | b'-' | 0x80..);
        let rest = &self.text[self.at..];
        &rest[..rest.bytes().take_while(is_part).count()]
    }

    #[cold]
    fn expected(&self, what: &str) -> SqlError {
        let word = self.word();
        invalid(match self.text.as_bytes().get(self.at).copied() {
            None => "The input string ended unexpectedly.".to_string(),
            Some(byte) if word.is_empty() => format!("Expected {what}, but found \"{}\".", char::from(byte)),
            _ if is_number(word) => format!("Expected {what}, but found \"{word}\"."),
            _ => format!("Token \"{word}\" is invalid."),
        })
    }

    #[inline]
    fn value(&mut self, depth: usize) -> Result<()> {
        match self.peek() {
            Some(b'[') => self.container(Kind::Array, b']', depth),
            Some(b'{') => self.container(Kind::Object, b'}', depth),
            Some(b'"') => self.string(Builder::string),
            _ => self.literal(),
        }
    }

    fn container(&mut self, kind: Kind, close: u8, depth: usize) -> Result<()> {
        if depth == DEPTH_MAX {
            return Err(too_deep());
        }
        self.at += 1;
        self.build(|builder| builder.open(kind));
        let mut is_first = true;
        while !self.eat(close) {
            if !std::mem::take(&mut is_first) && !self.eat(b',') {
                return Err(self.expected(if kind == Kind::Array { r#""," or "]""# } else { r#""," or "}""# }));
            }
            if kind == Kind::Object {
                self.key()?;
            }
            self.value(depth + 1)?;
            self.builder.as_deref().map_or(Ok(()), Builder::check_size)?;
        }
        self.build(Builder::close);
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Result<()> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("string"));
        }
        self.string(Builder::key)?;
        if self.eat(b':') { Ok(()) } else { Err(self.expected("\":\"")) }
    }

    fn literal(&mut self) -> Result<()> {
        let word = self.word();
        match word {
            "null" => self.build(|builder| builder.value(Jsonb::NULL)),
            "true" | "false" => self.build(|builder| builder.value(Jsonb::from_bool(word == "true"))),
            _ if !is_number(word) => return Err(self.expected("JSON value")),
            _ => {
                if let Some(builder) = &mut self.builder {
                    builder.number(&Numeric::parse(word)?);
                }
            }
        }
        self.at += word.len();
        Ok(())
    }

    #[inline]
    fn string(&mut self, add: impl for<'b> Fn(&'b mut Builder, &str) -> &'b mut Builder) -> Result<()> {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let (mut end, mut has_escapes) = (start + plain_len(&bytes[start..]), false);
        while bytes.get(end) != Some(&b'"') {
            end += escape_len(&self.text[end..])?;
            end += plain_len(&bytes[end..]);
            has_escapes = true;
        }
        match &mut self.builder {
            Some(builder) if has_escapes => _ = add(builder, &unescape(&self.text[start..end])?),
            Some(builder) => _ = add(builder, &self.text[start..end]),
            None => {}
        }
        self.at = end + 1;
        Ok(())
    }
}

fn escape_len(text: &str) -> Result<usize> {
    Err(invalid(match text.as_bytes() {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => return Ok(2),
        [b'\\', b'u', rest @ ..] => match rest.first_chunk::<4>() {
            Some(digits) if digits.iter().all(u8::is_ascii_hexdigit) => return Ok(6),
            _ => "\"\\u\" must be followed by four hexadecimal digits.".into(),
        },
        [] | [b'\\'] => "The input string ended unexpectedly.".into(),
        [b'\\', ..] => format!("Escape sequence \"{}\" is invalid.", text.chars().take(2).collect::<String>()),
        [byte, ..] => format!("Character with value 0x{byte:02x} must be escaped."),
    }))
}

fn is_number(word: &str) -> bool {
    fn after_digits(bytes: &[u8]) -> Option<&[u8]> {
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(&bytes[count..])
    }
    let after_whole = match word.strip_prefix('-').unwrap_or(word).as_bytes() {
        [b'0', rest @ ..] => Some(rest),
        digits => after_digits(digits),
    };
    let after_fraction = after_whole.and_then(|rest| rest.strip_prefix(b".").map_or(Some(rest), after_digits));
    match after_fraction {
        Some([b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..]) => after_digits(digits) == Some(&[]),
        rest => rest == Some(&[]),
    }
}
