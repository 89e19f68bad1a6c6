//! The text and binary forms of values that are not NULL.

mod binary;
mod composite;
mod number;
mod oid;

pub use binary::{parse_binary, write_binary};
pub use composite::array_literal_depth;
pub(crate) use number::{float_out_of_range, parse_float};

use crate::{Arena, Datum, Env, Result, SqlError, Type, bail, cast, datetime, error, json, numeric};

/// Appends the text that PostgreSQL sends for the value.
pub fn write_text(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    use Type::*;
    match ty {
        Bool => out.push(if value.bool() { b't' } else { b'f' }),
        Int2 | Int4 | Int8 | Oid => out.extend_from_slice(itoa::Buffer::new().format(value.int()).as_bytes()),
        Float4 => number::write_float(value.float() as f32, out),
        Float8 => number::write_float(value.float(), out),
        Decimal { .. } | Numeric => numeric::Numeric::from_datum(ty, value).write_text(out),
        Unknown | Text | Varchar(_) | Char(_) | Drifted | Name | InternalChar | Void | JsonPath => {
            out.extend_from_slice(value.bytes())
        }
        Reg(kind) => out.extend_from_slice(oid::reg_text(*kind, value.int() as u32, env).as_bytes()),
        Bytea => {
            out.extend_from_slice(b"\\x");
            write_hex(value.bytes(), out);
        }
        Date | Time | Timestamp | TimestampTz | Interval => datetime::write_text(ty, value, env, out),
        Uuid => {
            let uuid = uuid::Uuid::from_u128(value.wide() as u128).hyphenated();
            out.extend_from_slice(uuid.encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
        }
        Json | Jsonb | Struct(_) | Variant | Mixed => json::write_text(ty, value, env, out),
        Array(_) if ty.is_document() => json::write_text(ty, value, env, out),
        Array(element) => composite::write_array(element, value, env, out),
        Row(fields) => composite::write_row(fields, value, env, out),
    }
}

pub(crate) fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    for (pair, byte) in out[start..].as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]);
    }
}

/// The text form as a string.
pub fn to_text(ty: &Type, value: Datum, env: &Env) -> String {
    let mut text = Vec::new();
    write_text(ty, value, env, &mut text);
    String::from_utf8(text).expect("text forms are UTF-8")
}

/// Reads the text form. A string that is too long for its type is cut, as in a cast.
pub fn parse_text<'a>(ty: &Type, text: &'a str, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    use Type::*;
    Ok(match ty {
        Bool => parse_bool(text).ok_or_else(|| invalid_syntax(ty, text))?.into(),
        Int2 | Int4 | Int8 => number::parse_integer(ty, text)?.into(),
        Float4 | Float8 => parse_float(ty, text)?.into(),
        Decimal { .. } | Numeric => numeric::Numeric::parse(text)?.to_typed(ty, arena)?,
        Unknown | Text | Drifted | Varchar(None) | Char(None) | Name => text.into(),
        InternalChar => first_chars(text, 1).into(),
        Void => "".into(),
        JsonPath => Datum::Text(arena.alloc_str(&json::path::Path::parse(text)?.to_string())),
        Oid => Datum::Int(oid::parse_oid(text)?.into()),
        Reg(kind) => Datum::Int(oid::parse_reg(*kind, text, env)?.into()),
        Varchar(Some(length)) => first_chars(text, *length).into(),
        Char(Some(length)) => {
            let kept = first_chars(text, *length);
            let padding = " ".repeat(*length as usize - kept.chars().count());
            Datum::Text(arena.alloc_str(&[kept, &padding].concat()))
        }
        Bytea => Datum::Bytes(&parse_bytea(text)?).copy_to(arena),
        Date | Time | Timestamp | TimestampTz | Interval => datetime::parse_text(ty, text, env)?,
        Uuid => Datum::Wide(parse_uuid(text).ok_or_else(|| invalid_syntax(ty, text))? as i128),
        Json | Jsonb | Struct(_) | Variant | Mixed => json::parse_text(ty, text, arena)?,
        Array(_) if ty.is_document() => json::parse_text(ty, text, arena)?,
        Array(element) => composite::parse_array(element, text, env, arena)?,
        Row(_) => return Err(row_input_unsupported()),
    })
}

/// As [`parse_text`], but a string that is too long is an error, as in a column.
pub(crate) fn parse_strictly<'a>(ty: &Type, text: &'a str, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    if !cast::has_length(ty) {
        return parse_text(ty, text, env, arena);
    }
    cast::fit_length(ty, parse_text(&ty.unconstrained(), text, env, arena)?, env, arena)
}

/// Reads bytes as text, which may not hold a zero.
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    let invalid =
        |byte: u8| error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": 0x{byte:02x}");
    let text = str::from_utf8(bytes).map_err(|error| invalid(bytes[error.valid_up_to()]))?;
    if text.contains('\0') { Err(invalid(0)) } else { Ok(text) }
}

fn row_input_unsupported() -> SqlError {
    error!(FEATURE_NOT_SUPPORTED, "input of anonymous composite types is not implemented")
}

fn first_chars(text: &str, count: u32) -> &str {
    text.char_indices().nth(count as usize).map_or(text, |(end, _)| &text[..end])
}

/// Reads any start of `true`, `false`, `yes`, `no`, `on` or `off` that is not ambiguous, or a digit.
pub fn parse_bool(text: &str) -> Option<bool> {
    let text = trim_space(text);
    let starts = |word: &&str| word.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
    let (yes, no) = (["true", "yes", "on", "1"].iter().any(starts), ["false", "no", "off", "0"].iter().any(starts));
    (yes != no).then_some(yes)
}

/// Reads 32 hexadecimal digits, perhaps in braces, with a hyphen allowed after any group of four.
fn parse_uuid(text: &str) -> Option<u128> {
    let digits = text.strip_prefix('{').map_or(Some(text), |rest| rest.strip_suffix('}'))?;
    let grouped = digits.split('-').all(|group| !group.is_empty() && group.len() % 4 == 0);
    let mut bytes = [0; 16];
    hex::decode_to_slice(digits.replace('-', ""), &mut bytes).ok()?;
    grouped.then(|| u128::from_be_bytes(bytes))
}

/// Reads the hex format, after `\x`, or the escape format.
fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    text.strip_prefix("\\x").map_or_else(|| parse_escaped_bytes(text), parse_hex)
}

/// Reads pairs of hexadecimal digits, with white space allowed between pairs.
pub(crate) fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let digit =
        |c: char| c.to_digit(16).ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid hexadecimal digit: \"{c}\""));
    let (mut bytes, mut chars) = (Vec::with_capacity(text.len() / 2), text.chars());
    while let Some(high) = chars.find(|c| !matches!(c, ' ' | '\n' | '\t' | '\r')) {
        let high = digit(high)?;
        let Some(low) = chars.next() else {
            bail!(INVALID_PARAMETER_VALUE, "invalid hexadecimal data: odd number of digits");
        };
        bytes.push((high << 4 | digit(low)?) as u8);
    }
    Ok(bytes)
}

/// Reads bytes in which a backslash starts another backslash or three octal digits.
pub(crate) fn parse_escaped_bytes(text: &str) -> Result<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', ..] => bail!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea"),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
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
