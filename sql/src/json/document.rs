//! One way to read a JSON value, whether it is held as text or as `jsonb`.

use std::borrow::Cow;

use super::text::{Pieces, string_body, unescape};
use super::{Jsonb, finish_text, parse_jsonb, write_jsonb};
use crate::{Arena, Datum, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub fn is_scalar(self) -> bool {
        !matches!(self, Kind::Array | Kind::Object)
    }

    pub fn name(self) -> &'static str {
        match self {
            Kind::Null => "null",
            Kind::Bool => "boolean",
            Kind::Number => "number",
            Kind::String => "string",
            Kind::Array => "array",
            Kind::Object => "object",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Document<'a> {
    /// Valid JSON, with no white space around it.
    Text(&'a str),
    Binary(Jsonb<'a>),
}

impl<'a> Document<'a> {
    /// Reads a `Json`, a `Variant` or a `Jsonb`.
    pub fn of(value: Datum<'a>) -> Self {
        match value {
            Datum::Text(text) => Self::Text(text.trim_ascii()),
            _ => Self::Binary(Jsonb::of(value)),
        }
    }

    pub fn datum(self) -> Datum<'a> {
        match self {
            Self::Text(text) => text.into(),
            Self::Binary(jsonb) => jsonb.datum(),
        }
    }

    /// The same, but JSON's null becomes SQL's.
    pub fn datum_or_null(self) -> Datum<'a> {
        if self.kind() == Kind::Null { Datum::Null } else { self.datum() }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Binary(jsonb) => jsonb.kind(),
            Self::Text(text) => match text.bytes().next() {
                Some(b'{') => Kind::Object,
                Some(b'[') => Kind::Array,
                Some(b'"') => Kind::String,
                Some(b't' | b'f') => Kind::Bool,
                Some(b'n') => Kind::Null,
                _ => Kind::Number,
            },
        }
    }

    /// None unless it is an array.
    pub fn items(self) -> Box<dyn Iterator<Item = Self> + 'a> {
        match self {
            Self::Text(text) => Box::new(Pieces::new(text, '[').map(Self::Text)),
            Self::Binary(jsonb) => Box::new(jsonb.items().map(Self::Binary)),
        }
    }

    /// None unless it is an object.
    pub fn members(self) -> Box<dyn Iterator<Item = Result<(Cow<'a, str>, Self)>> + 'a> {
        match self {
            Self::Text(text) => {
                Box::new(Pieces::new(text, '{').pairs().map(|(key, value)| Ok((unescape(key)?, Self::Text(value)))))
            }
            Self::Binary(jsonb) => Box::new(jsonb.members().map(|(key, value)| Ok((key.into(), Self::Binary(value))))),
        }
    }

    /// The number of items, if it is an array.
    pub fn array_len(self) -> Option<usize> {
        (self.kind() == Kind::Array).then(|| match self {
            Self::Text(text) => Pieces::new(text, '[').count(),
            Self::Binary(jsonb) => jsonb.len(),
        })
    }

    /// A negative index counts from the end.
    pub fn item(self, index: i64) -> Option<Self> {
        let index = usize::try_from(if index < 0 { self.array_len()? as i64 + index } else { index }).ok()?;
        match self {
            Self::Text(text) => Pieces::new(text, '[').nth(index).map(Self::Text),
            Self::Binary(jsonb) => jsonb.item(index).map(Self::Binary),
        }
    }

    /// The last member with this key.
    pub fn member(self, key: &str) -> Option<Self> {
        match self {
            Self::Text(text) => (Pieces::new(text, '{').pairs())
                .filter(|(escaped, _)| escaped.len() >= key.len() && unescape(escaped).is_ok_and(|own| own == key))
                .last()
                .map(|(_, value)| Self::Text(value)),
            Self::Binary(jsonb) => jsonb.member(key).map(Self::Binary),
        }
    }

    /// As `->>` gives it: a string without its quotes, null as NULL, and all else as JSON.
    pub fn to_text(self, arena: &'a Arena) -> Result<Datum<'a>> {
        Ok(match self {
            _ if self.kind() == Kind::Null => Datum::Null,
            Self::Text(text) if let Some(body) = string_body(text) => match unescape(body)? {
                Cow::Borrowed(string) => string.into(),
                Cow::Owned(string) => Datum::Text(arena.alloc_str(&string)),
            },
            Self::Binary(jsonb) if let Some(string) = jsonb.as_str() => string.into(),
            _ => self.to_json(arena)?.into(),
        })
    }

    pub fn to_json(self, arena: &'a Arena) -> Result<&'a str> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Binary(jsonb) => {
                let mut text = Vec::new();
                write_jsonb(jsonb, &mut text);
                finish_text(&text, arena)
            }
        }
    }

    pub fn to_jsonb(self, arena: &'a Arena) -> Result<Jsonb<'a>> {
        match self {
            Self::Text(text) => parse_jsonb(text, arena),
            Self::Binary(jsonb) => Ok(jsonb),
        }
    }
}
