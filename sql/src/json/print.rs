//! Writes JSON text, from `jsonb` and from values of any type.

use super::text::plain_len;
use super::{Jsonb, Kind};
use crate::{Arena, Class, Datum, Env, Result, Type, VALUE_BYTES_MAX, check_size, io, nested};

/// Copies finished JSON text to the arena.
pub fn finish_text<'a>(text: &[u8], arena: &'a Arena) -> Result<&'a str> {
    check_size(text.len())?;
    Ok(arena.alloc_str(str::from_utf8(text).expect("JSON text is UTF-8")))
}

/// Appends a string in quotes.
pub fn write_string(string: &str, out: &mut Vec<u8>) {
    if plain_len(string.as_bytes()) < string.len() {
        return serde_json::to_writer(out, string).expect("writing to memory cannot fail");
    }
    out.push(b'"');
    out.extend_from_slice(string.as_bytes());
    out.push(b'"');
}

pub fn write_jsonb(value: Jsonb, out: &mut Vec<u8>) {
    write_indented(value, None, out);
}

pub fn write_pretty(value: Jsonb, out: &mut Vec<u8>) {
    write_indented(value, Some(0), out);
}

fn write_indented(value: Jsonb, indent: Option<usize>, out: &mut Vec<u8>) {
    let [open, close] = match value.kind() {
        Kind::Array => *b"[]",
        Kind::Object => *b"{}",
        _ => return write_scalar(value, out),
    };
    let new_line = |indent: usize, out: &mut Vec<u8>| {
        out.push(b'\n');
        out.resize(out.len() + indent, b' ');
    };
    let inner = indent.map(|indent| indent + 4);
    out.push(open);
    let children = value.items().map(|item| (None, item)).chain(value.members().map(|(key, value)| (Some(key), value)));
    for (index, (key, child)) in children.enumerate() {
        // Indents make much from little. `finish_text` refuses a text of this size.
        if indent.is_some() && out.len() > VALUE_BYTES_MAX {
            return;
        }
        if index > 0 {
            out.extend_from_slice(if inner.is_some() { b"," } else { b", " });
        }
        if let Some(inner) = inner {
            new_line(inner, out);
        }
        if let Some(key) = key {
            write_string(key, out);
            out.extend_from_slice(b": ");
        }
        write_indented(child, inner, out);
    }
    if let Some(indent) = indent {
        new_line(indent, out);
    }
    out.push(close);
}

fn write_scalar(value: Jsonb, out: &mut Vec<u8>) {
    if let Some(string) = value.as_str() {
        write_string(string, out);
    } else if let Some(number) = value.as_number() {
        number.write_text(out);
    } else {
        out.extend_from_slice(value.as_bool().map_or("null", |value| if value { "true" } else { "false" }).as_bytes());
    }
}

/// Appends any value, NULL too, as the JSON text that `to_json` gives.
pub fn to_json(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    match ty {
        _ if value.is_null() => out.extend_from_slice(b"null"),
        Type::Bool => write_scalar(Jsonb::from_bool(value.bool()), out),
        Type::Json | Type::Variant | Type::Mixed => out.extend_from_slice(value.bytes()),
        Type::Jsonb => write_jsonb(Jsonb::of(value), out),
        Type::Array(element) => {
            out.push(b'[');
            for (index, item) in nested::array_items(value).enumerate() {
                out.extend((index > 0).then_some(b','));
                to_json(element, item, env, out);
            }
            out.push(b']');
        }
        Type::Row(fields) | Type::Struct(fields) => {
            out.push(b'{');
            for (index, (field, item)) in fields.iter().zip(nested::row_items(value)).enumerate() {
                out.extend((index > 0).then_some(b','));
                write_string(&field.name, out);
                out.push(b':');
                to_json(&field.ty, item, env, out);
            }
            out.push(b'}');
        }
        _ if ty.class() == Class::Text => write_string(value.text(), out),
        _ if ty.is_number() => {
            let start = out.len();
            io::write_text(ty, value, env, out);
            // NaN and the infinities become strings.
            if !out.last().is_some_and(u8::is_ascii_digit) {
                out.insert(start, b'"');
                out.push(b'"');
            }
        }
        _ => match io::to_text(ty, value, env) {
            text if matches!(ty, Type::Timestamp | Type::TimestampTz) => write_string(&iso_8601(&text), out),
            text => write_string(&text, out),
        },
    }
}

/// Respells a printed timestamp with a `T`, and with minutes in its offset.
fn iso_8601(timestamp: &str) -> String {
    let Some((date, rest)) = timestamp.split_once(' ') else { return timestamp.into() };
    let (time, era) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
    let minutes = if time.find(['+', '-']).is_some_and(|sign| time.len() - sign == 3) { ":00" } else { "" };
    format!("{date}T{time}{minutes}{era}")
}
