//! Turns JSON that has been checked into values of the type that its column has.

use std::ops::Range;

use wimble_sql::{Datum, Field, Result, SqlError, Type, bail, nested};

use super::tokens::{Dialect, Tokens};
use crate::formats::text::window::Window;
use crate::formats::text::{Decoder, Fault};

/// PostgreSQL's limit for a value.
const VALUE_BYTES_MAX: usize = 1 << 30;

/// Accepts whatever the scan may have.
const LENIENT: Dialect = Dialect { nan_inf: true, escapes_any: true };

impl From<Fault> for SqlError {
    fn from(fault: Fault) -> Self {
        SqlError::internal(format!("text that was checked does not parse: {}", fault.problem.message))
    }
}

#[inline(always)]
pub fn int(window: &Window, span: Range<usize>, ty: &Type) -> Option<i64> {
    match (ty, window.byte(span.start)) {
        (Type::Int8, _) => window.int(span),
        (Type::Bool, first @ (b't' | b'f')) => Some((first == b't').into()),
        _ => None,
    }
}

/// What lies between the quotes of a string that has no escapes.
#[inline(always)]
pub fn verbatim(window: &Window, span: Range<usize>) -> Option<Range<usize>> {
    let body = span.start + 1..span.end - 1;
    (window.byte(span.start) == b'"' && window.stops.next(body.start) == body.end).then_some(body)
}

/// Appends an item of a list or a field of an object. The commonest kinds take no detour through a `Result`.
#[inline(always)]
fn push_item(
    window: &Window,
    span: Range<usize>,
    ty: &Type,
    out: &mut Vec<u8>,
    scratch: &mut Vec<u8>,
    decoder: &mut Decoder,
) -> Result<()> {
    match ty {
        Type::Text if let Some(body) = verbatim(window, span.clone()) => {
            nested::push_item(out, Datum::Text(window.text(body)));
        }
        _ if let Some(value) = int(window, span.clone(), ty) => nested::push_item(out, Datum::Int(value)),
        _ => nested::push_item(out, value(window, span, ty, scratch, decoder)?),
    }
    Ok(())
}

#[inline(always)]
pub fn value<'a>(
    window: &Window<'a>,
    span: Range<usize>,
    ty: &Type,
    out: &'a mut Vec<u8>,
    decoder: &'a mut Decoder,
) -> Result<Datum<'a>> {
    Ok(match (ty, window.byte(span.start)) {
        (_, b'n') => Datum::Null,
        (Type::Text | Type::Drifted, b'"') => Datum::Text(string(window, span.start + 1..span.end - 1, out)),
        (Type::Float8, _) if let Some(value) = window.decimal(span.clone(), b'.') => Datum::Float(value),
        (Type::Float8, _) if let Some(value) = window.float(span.clone()) => Datum::Float(value),
        _ => return other_value(window, span, ty, out, decoder),
    })
}

fn other_value<'a>(
    window: &Window<'a>,
    span: Range<usize>,
    ty: &Type,
    out: &'a mut Vec<u8>,
    decoder: &'a mut Decoder,
) -> Result<Datum<'a>> {
    let tokens = Tokens { window: *window, dialect: LENIENT };
    out.clear();
    let text = match (ty, window.byte(span.start)) {
        (Type::Array(item), b'[') => return list(&tokens, span.start, item, out, decoder).map(|_| Datum::Bytes(out)),
        (Type::Struct(fields), b'{') => {
            return object(&tokens, span.start, fields, out, decoder).map(|_| Datum::Bytes(out));
        }
        (Type::Variant | Type::Mixed | Type::Json | Type::Jsonb, _) | (_, b'[' | b'{') => compact(&tokens, span, out)?,
        (_, b'"') => string(window, span.start + 1..span.end - 1, out),
        _ => window.text(span),
    };
    match ty {
        Type::Text | Type::Drifted | Type::Variant | Type::Mixed => Ok(Datum::Text(text)),
        _ => decoder.parse(ty, text),
    }
}

/// Appends the list's value, and gives its end.
fn list(tokens: &Tokens, start: usize, item: &Type, out: &mut Vec<u8>, decoder: &mut Decoder) -> Result<usize> {
    let mut scratch = decoder.buffers.pop().unwrap_or_default();
    let mut count = 0_u32;
    out.extend(count.to_le_bytes());
    let end = tokens.items(start, |at| {
        count += 1;
        if out.len() > VALUE_BYTES_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a list takes more than {} MiB", VALUE_BYTES_MAX >> 20);
        }
        // An object finds its own end, which spares passing over it twice.
        if let (Type::Struct(fields), b'{') = (item, tokens.window.byte(at)) {
            scratch.clear();
            let end = object(tokens, at, fields, &mut scratch, decoder)?;
            nested::push_item(out, Datum::Bytes(&scratch));
            return Ok(end);
        }
        let end = tokens.skip(at, 0)?;
        push_item(&tokens.window, at..end, item, out, &mut scratch, decoder)?;
        Ok(end)
    })?;
    out[..4].copy_from_slice(&count.to_le_bytes());
    decoder.buffers.push(scratch);
    Ok(end)
}

/// Appends the object's value, and gives its end.
fn object(tokens: &Tokens, start: usize, fields: &[Field], out: &mut Vec<u8>, decoder: &mut Decoder) -> Result<usize> {
    let window = &tokens.window;
    let mut scratch = decoder.buffers.pop().unwrap_or_default();
    let base = decoder.spans.len();
    decoder.spans.resize(base + fields.len(), 0..0);
    let (mut at, mut expected) = (start, 0);
    let end = loop {
        let member = match tokens.member(at, at == start)? {
            Ok(member) => member,
            Err(end) => break end,
        };
        at = tokens.skip(member.value, 0)?;
        let key = string(window, member.key, &mut scratch);
        if let Some(position) = (expected..fields.len()).chain(0..expected).find(|&at| fields[at].name == key) {
            decoder.spans[base + position] = member.value..at;
            expected = position + 1;
        }
    };
    for (position, field) in fields.iter().enumerate() {
        let span = decoder.spans[base + position].clone();
        if span.is_empty() {
            nested::push_item(out, Datum::Null);
        } else {
            push_item(window, span, &field.ty, out, &mut scratch, decoder)?;
        }
    }
    decoder.spans.truncate(base);
    decoder.buffers.push(scratch);
    Ok(end)
}

/// The string between a pair of quotes.
#[inline(always)]
pub fn string<'a>(window: &Window<'a>, span: Range<usize>, out: &'a mut Vec<u8>) -> &'a str {
    if window.stops.next(span.start) == span.end { window.text(span) } else { unescape(window, span, out) }
}

fn unescape<'a>(window: &Window, span: Range<usize>, out: &'a mut Vec<u8>) -> &'a str {
    out.clear();
    let mut at = span.start;
    loop {
        let stop = window.stops.next(at);
        out.extend_from_slice(window.bytes(at..stop));
        if stop == span.end {
            return as_text(out);
        }
        at = stop + 2;
        match window.byte(stop + 1) {
            b'b' => out.push(8),
            b'f' => out.push(12),
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'u' => {
                let units = [stop, stop + 6].into_iter().map_while(|at| code_unit(window, at));
                let character = char::decode_utf16(units).next().and_then(Result::ok);
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                at = stop + 6 * character.len_utf16();
            }
            other => out.push(other),
        }
    }
}

fn code_unit(window: &Window, at: usize) -> Option<u16> {
    let [b'\\', b'u', digits @ ..] = window.load::<6>(at) else { return None };
    u16::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok()
}

/// Standard JSON with no blanks between tokens, so that the text does not depend on how the file was laid out.
fn compact<'a>(tokens: &Tokens, span: Range<usize>, out: &'a mut Vec<u8>) -> Result<&'a str> {
    let window = &tokens.window;
    let (mut at, mut unescaped) = (span.start, Vec::new());
    while at < span.end {
        let start = at;
        at += 1;
        match window.byte(start) {
            b' ' | b'\n' | b'\r' | b'\t' => {}
            mark @ (b'{' | b'}' | b'[' | b']' | b',' | b':') => out.push(mark),
            first => {
                at = tokens.skip(start, 0)?;
                let text = match first {
                    b'"' if window.stops.next(start + 1) < at - 1 => {
                        unescape(window, start + 1..at - 1, &mut unescaped)
                    }
                    // The standard has no NaN or Infinity, and PostgreSQL writes them as strings.
                    _ if matches!(window.byte(at - 1), b'N' | b'y') => window.text(start..at),
                    _ => {
                        out.extend_from_slice(window.bytes(start..at));
                        continue;
                    }
                };
                serde_json::to_writer(&mut *out, text).expect("writing to memory succeeds");
            }
        }
    }
    Ok(as_text(out))
}

fn as_text(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).expect("pieces of UTF-8 were joined")
}
