//! The operators and functions on `json` and `jsonb`.

mod access;
mod aggregate;
mod build;
mod change;
mod expand;
mod path;
mod standard;

use crate::function::{Call, Function};
use crate::json::{Document, Jsonb};
use crate::{Datum, Result, Type, bail, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    access::declare(table);
    change::declare(table);
    build::declare(table);
    aggregate::declare(table);
    expand::declare(table);
    path::declare(table);
    standard::declare(table);
}

/// The name of a function for one of the two types.
fn name_for(ty: &Type, json: &'static str, jsonb: &'static str) -> &'static str {
    if *ty == Type::Json { json } else { jsonb }
}

fn document<'a>(call: &Call<'a>, index: usize) -> Document<'a> {
    Document::of(call.args[index])
}

fn jsonb<'a>(call: &Call<'a>, index: usize) -> Jsonb<'a> {
    Jsonb::of(call.args[index])
}

/// Gives JSON text that a kernel wrote as the call's result type.
fn result<'a>(call: &Call<'a>, text: &[u8]) -> Result<Datum<'a>> {
    let text = crate::json::finish_text(text, call.arena)?;
    if *call.returns == Type::Jsonb { Ok(Document::Text(text).to_jsonb(call.arena)?.datum()) } else { Ok(text.into()) }
}

/// The strings in a `text[]`.
fn strings(array: Datum<'_>) -> impl Iterator<Item = &str> {
    nested::array_items(array).filter_map(Datum::non_null).map(Datum::text)
}

fn require_object(document: Document, function: &str) -> Result<()> {
    match document.kind() {
        crate::json::Kind::Object => Ok(()),
        kind if kind.is_scalar() => bail!(INVALID_PARAMETER_VALUE, "cannot call {function} on a scalar"),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot call {function} on an array"),
    }
}
