//! Converts between JSON values and values of other types.

use super::{Document, Jsonb, Kind, finish_text, parse_jsonb, to_json};
use crate::function::{Call, Kernel};
use crate::{Arena, Datum, Env, Field, Result, Type, bail, cast, error, io, nested};

/// The casts that do not go through the text forms.
pub fn cast_kernel(from: &Type, to: &Type) -> Option<Kernel> {
    Some(match (from, to) {
        (Type::Unknown, _) => return None,
        (_, Type::Variant | Type::Mixed) => |call| to_variant(&call.types[0], call.args[0], call.env, call.arena),
        (_, Type::Jsonb) if *from == Type::Json || from.is_document() => {
            |call| Ok(to_jsonb(&call.types[0], call.args[0], call.env, call.arena)?.datum())
        }
        (_, Type::Json) if from.is_document() => |call| to_variant(&call.types[0], call.args[0], call.env, call.arena),
        (Type::Jsonb, _) if to.is_number() || *to == Type::Bool => scalar_of_jsonb,
        (Type::Variant | Type::Mixed, Type::Array(_) | Type::Struct(_) | Type::Row(_)) => {
            |call| populate(call.returns, Document::of(call.args[0]), call.env, call.arena)
        }
        _ => return None,
    })
}

/// The value as JSON text.
pub fn to_variant<'a>(ty: &Type, value: Datum, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    let mut text = Vec::new();
    to_json(ty, value, env, &mut text);
    Ok(finish_text(text.trim_ascii(), arena)?.into())
}

/// Takes any value, NULL too.
pub fn to_jsonb<'a>(ty: &Type, value: Datum<'a>, env: &Env, arena: &'a Arena) -> Result<Jsonb<'a>> {
    match ty {
        _ if value.is_null() => Ok(Jsonb::NULL),
        Type::Json | Type::Jsonb | Type::Variant | Type::Mixed => Document::of(value).to_jsonb(arena),
        _ => parse_jsonb(to_variant(ty, value, env, arena)?.text(), arena),
    }
}

fn scalar_of_jsonb<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (value, to) = (Jsonb::of(call.args[0]), call.returns);
    match value.kind() {
        Kind::Null => Ok(Datum::Null),
        Kind::Bool if *to == Type::Bool => Ok(value.as_bool().into()),
        _ if to.is_number()
            && let Some(number) = value.as_number() =>
        {
            cast::convert(&Type::Numeric, to, number.to_datum(call.arena), call.env, call.arena)
        }
        kind => {
            let kind = if kind == Kind::Number { "numeric" } else { kind.name() };
            bail!(INVALID_PARAMETER_VALUE, "cannot cast jsonb {kind} to type {}", to.name())
        }
    }
}

/// Reads a JSON value as a value of any type, the way `json_to_record` fills a column.
pub fn populate<'a>(ty: &Type, document: Document<'a>, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    match (ty, document.kind()) {
        (_, Kind::Null) => Ok(Datum::Null),
        (Type::Json | Type::Variant | Type::Mixed, _) => Ok(document.to_json(arena)?.into()),
        (Type::Jsonb, _) => Ok(document.to_jsonb(arena)?.datum()),
        (Type::Array(element), Kind::Array) => {
            let items = document.items().map(|item| populate(element, item, env, arena));
            Ok(nested::array(arena, items.collect::<Result<Vec<_>>>()?))
        }
        (Type::Row(fields) | Type::Struct(fields), Kind::Object) => {
            let read = |field: &Field| match document.member(&field.name) {
                Some(member) => populate(&field.ty, member, env, arena),
                None => Ok(Datum::Null),
            };
            Ok(nested::row(arena, fields.iter().map(read).collect::<Result<Vec<_>>>()?))
        }
        (Type::Array(_), kind) if kind != Kind::String || ty.is_document() => {
            Err(error!(INVALID_TEXT_REPRESENTATION, "expected JSON array"))
        }
        (Type::Row(_) | Type::Struct(_), kind) if kind != Kind::String || ty.is_document() => {
            Err(error!(INVALID_PARAMETER_VALUE, "expected JSON object, but found {}", kind.name()))
        }
        _ => io::parse_strictly(ty, document.to_text(arena)?.text(), env, arena),
    }
}
