//! The text and binary forms of values that are not NULL.

use crate::{Arena, Datum, Env, Result, SqlError, Type, error};

/// Appends the text that PostgreSQL sends for the value.
pub fn write_text(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    todo!("{ty} {value:?} {env:?} {out:?}")
}

pub fn parse_text<'a>(ty: &Type, text: &'a str, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    todo!("{ty} {text:?} {env:?} {arena:?}")
}

pub fn write_binary(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    todo!("{ty} {value:?} {env:?} {out:?}")
}

pub fn parse_binary<'a>(ty: &Type, bytes: &'a [u8], arena: &'a Arena) -> Result<Datum<'a>> {
    todo!("{ty} {bytes:?} {arena:?}")
}

pub(crate) fn invalid_syntax(ty: &Type, text: &str) -> SqlError {
    error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type {}: \"{text}\"", ty.name())
}

/// C's `isspace`.
pub(crate) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

pub(crate) fn trim_space(text: &str) -> &str {
    text.trim_matches(is_space)
}
