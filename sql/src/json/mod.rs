//! `json`, `jsonb`, and the nested types of files, which read and print as JSON.

use crate::function::Kernel;
use crate::{Arena, Datum, Env, Result, Type};

/// Appends the text form of a `Json`, `Jsonb`, `Struct` or `Variant`.
pub fn write_text(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    todo!("{ty} {value:?} {env:?} {out:?}")
}

/// Reads a `Json`, `Jsonb`, `Struct` or `Variant`.
pub fn parse_text<'a>(ty: &Type, text: &'a str, arena: &'a Arena) -> Result<Datum<'a>> {
    todo!("{ty} {text:?} {arena:?}")
}

/// The casts that do not go through the text forms:
/// `Json`, `Struct`, `Variant` and arrays of those two to `Jsonb`; `Jsonb` to `Bool` and the numbers;
/// and any type to `Variant`.
pub fn cast_kernel(from: &Type, to: &Type) -> Option<Kernel> {
    todo!("{from} {to}")
}

/// Appends a key that orders `jsonb` values as PostgreSQL does. No key is a prefix of another.
pub fn write_key(value: Datum, out: &mut Vec<u8>) {
    todo!("{value:?} {out:?}")
}

/// Appends any value, NULL too, as the JSON text that `to_json` gives.
pub fn to_json(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) {
    todo!("{ty} {value:?} {env:?} {out:?}")
}
