//! Checks JSON text, and turns it into `jsonb`.

use super::text::{invalid, unescape};
use super::{Builder, DEPTH_MAX, Jsonb, Kind, too_deep};
use crate::numeric::Numeric;
use crate::{Arena, Result, SqlError};

pub fn validate(text: &str) -> Result<()> {
    Parser { rest: text, builder: None }.document()
}

pub fn parse_jsonb<'a>(text: &str, arena: &'a Arena) -> Result<Jsonb<'a>> {
    let mut builder = Builder::default();
    Parser { rest: text, builder: Some(&mut builder) }.document()?;
    builder.finish(arena)
}

struct Parser<'a> {
    rest: &'a str,
    builder: Option<&'a mut Builder>,
}

impl<'a> Parser<'a> {
    fn document(mut self) -> Result<()> {
        self.value(0)?;
        if self.peek().is_some() { Err(self.expected("end of input")) } else { Ok(()) }
    }

    /// Skips white space first.
    fn peek(&mut self) -> Option<u8> {
        let spaces = self.rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
        self.rest = &self.rest[spaces..];
        self.rest.bytes().next()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn build(&mut self, add: impl FnOnce(&mut Builder) -> &mut Builder) {
        self.builder.as_deref_mut().map(add);
    }

    /// The number or name that comes next.
    fn word(&self) -> &'a str {
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'+' | b'-' | 0x80..);
        &self.rest[..self.rest.bytes().take_while(is_part).count()]
    }

    fn expected(&self, what: &str) -> SqlError {
        let word = self.word();
        invalid(match self.rest.bytes().next() {
            None => "The input string ended unexpectedly.".to_string(),
            Some(byte) if word.is_empty() => format!("Expected {what}, but found \"{}\".", char::from(byte)),
            _ if is_number(word) => format!("Expected {what}, but found \"{word}\"."),
            _ => format!("Token \"{word}\" is invalid."),
        })
    }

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
        self.rest = &self.rest[1..];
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
        }
        self.build(Builder::close);
        Ok(())
    }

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
                    builder.number(&word.parse::<i64>().map(Numeric::from).or_else(|_| Numeric::parse(word))?);
                }
            }
        }
        self.rest = &self.rest[word.len()..];
        Ok(())
    }

    fn string(&mut self, add: for<'b> fn(&'b mut Builder, &str) -> &'b mut Builder) -> Result<()> {
        let bytes = self.rest.as_bytes();
        let (mut at, mut has_escapes) = (1, false);
        loop {
            at += bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            at += match &bytes[at..] {
                [b'"', ..] => break,
                [] | [b'\\'] => return Err(invalid("The input string ended unexpectedly.")),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', rest @ ..] => match rest.first_chunk::<4>() {
                    Some(digits) if digits.iter().all(u8::is_ascii_hexdigit) => 6,
                    _ => return Err(invalid("\"\\u\" must be followed by four hexadecimal digits.")),
                },
                [b'\\', ..] => {
                    let escape: String = self.rest[at..].chars().take(2).collect();
                    return Err(invalid(format!("Escape sequence \"{escape}\" is invalid.")));
                }
                [byte, ..] => return Err(invalid(format!("Character with value 0x{byte:02x} must be escaped."))),
            };
            has_escapes = true;
        }
        if let Some(builder) = &mut self.builder {
            let body = &self.rest[1..at];
            add(builder, &if has_escapes { unescape(body)? } else { body.into() });
        }
        self.rest = &self.rest[at + 1..];
        Ok(())
    }
}

pub(super) fn is_number(word: &str) -> bool {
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
