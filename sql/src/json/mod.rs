//! `json`, `jsonb`, and the nested types of files, which read and print as JSON.
//!
//! `Json` and `Variant` are held as JSON text and `Jsonb` in the form that [`binary`] describes. A [`Document`] reads
//! either in place, so most functions are written once for both.

pub(crate) mod binary;
mod cast;
mod document;
pub(crate) mod edit;
mod parse;
pub(crate) mod path;
mod print;
mod text;

pub(crate) use binary::{Builder, Jsonb};
pub use cast::cast_kernel;
pub(crate) use cast::{populate, to_jsonb, to_variant};
pub(crate) use document::{Document, Kind};
pub(crate) use parse::{parse_jsonb, validate};
pub use print::to_json;
pub(crate) use print::{finish_text, write_jsonb, write_pretty, write_string};

use crate::{Arena, Datum, Env, Result, SqlError, Type, compare, error};

/// Arrays and objects inside one another. Reading, printing and comparing recurse this deep.
pub const DEPTH_MAX: usize = 1000;

fn too_deep() -> SqlError {
    error!(STATEMENT_TOO_COMPLEX, "JSON value is nested too deeply").detail(format!("The limit is {DEPTH_MAX} levels."))
}

/// Appends the text form of a `Json`, `Jsonb`, `Variant`, `Struct`, or array of the last two.
pub fn write_text(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    match ty {
        Type::Json | Type::Variant => out.extend_from_slice(value.bytes()),
        Type::Mixed => out.extend_from_slice(variant_text(value.text(), &Arena::new()).as_bytes()),
        Type::Jsonb => write_jsonb(Jsonb::of(value), out),
        _ => match to_jsonb(ty, value, env, &Arena::new()) {
            Ok(jsonb) => write_jsonb(jsonb, out),
            // A file may hold what jsonb cannot, such as a zero character.
            Err(_) => to_json(ty, value, env, out),
        },
    }
}

/// A `Variant` where text is needed: its JSON, but a string without its quotes.
pub fn variant_text<'a>(json: &'a str, arena: &'a Arena) -> &'a str {
    match text::string_body(json).map(text::unescape) {
        Some(Ok(string)) => arena.alloc_str(&string),
        _ => json,
    }
}

/// Reads what [`write_text`] writes.
pub fn parse_text<'a>(ty: &Type, text: &'a str, arena: &'a Arena) -> Result<Datum<'a>> {
    match ty {
        Type::Json => validate(text).map(|()| text.into()),
        Type::Jsonb => Ok(parse_jsonb(text, arena)?.datum()),
        Type::Variant | Type::Mixed if validate(text).is_ok() => Ok(Document::of(text.into()).datum()),
        Type::Variant | Type::Mixed => to_variant(&Type::Text, text.into(), &Env::default(), arena),
        _ => validate(text).and_then(|()| populate(ty, Document::of(text.into()), &Env::default(), arena)),
    }
}

/// Appends a key that orders a `Variant`'s strings as text, then its numbers by value, then the rest by their JSON.
pub fn write_variant_key(json: &str, out: &mut Vec<u8>) {
    let arena = Arena::new();
    let is_number = json.starts_with(|first| matches!(first, '-' | '0'..='9'));
    if is_number && let Ok(number) = crate::io::parse_text(&Type::Numeric, json, &Env::default(), &arena) {
        out.push(1);
        compare::write_key(&Type::Numeric, number, out);
    } else {
        out.push(if json.starts_with('"') { 0 } else { 2 });
        compare::write_bytes_key(variant_text(json, &arena).as_bytes(), out);
    }
}

/// Appends a key that orders `jsonb` values as PostgreSQL does. No key is a prefix of another.
pub fn write_key(value: Datum, out: &mut Vec<u8>) {
    let value = Jsonb::of(value);
    // PostgreSQL puts an empty array before all else, but only at the top.
    if value.kind() == Kind::Array && value.len() == 0 { out.push(0) } else { value.write_key(out) }
}
