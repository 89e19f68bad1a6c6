//! Reading parts of a JSON value, and asking about it.

use std::collections::HashSet;

use super::{document, jsonb, name_for, strings};
use crate::Type::{Bool, Bytea, Int4, Json, Text};
use crate::function::{Call, Function};
use crate::json::edit::parse_index;
use crate::json::{Document, Jsonb, Kind, finish_text, validate, write_pretty};
use crate::{Datum, Result, Type, bail, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    let texts = || Type::array(Text);
    for ty in [Json, Type::Jsonb] {
        let name = |json, jsonb| name_for(&ty, json, jsonb);
        let part = |name, key: Type, doc, kernel| Function::scalar(name, [ty.clone(), key], ty.clone(), doc, kernel);
        let text = |name, key: Type, doc, kernel| Function::scalar(name, [ty.clone(), key], Text, doc, kernel);
        let extract = name("json_extract_path", "jsonb_extract_path");
        let extract_text = name("json_extract_path_text", "jsonb_extract_path_text");
        table.extend([
            part("->", Text, "An object's member.", |call| as_json(member(call))),
            text("->>", Text, "An object's member, as text.", |call| as_text(call, member(call))),
            part("->", Int4, "An array's item, counted from 0, or from the end if negative.", |call| {
                as_json(item(call))
            }),
            text("->>", Int4, "An array's item, as text.", |call| as_text(call, item(call))),
            part("#>", texts(), "The part at a path.", |call| as_json(follow(call, nested::array_items(call.args[1])))),
            text("#>>", texts(), "The part at a path, as text.", |call| {
                as_text(call, follow(call, nested::array_items(call.args[1])))
            }),
            part(extract, Text, "The part at a path.", |call| as_json(follow(call, call.args[1..].iter().copied())))
                .variadic(),
            text(extract_text, Text, "The part at a path, as text.", |call| {
                as_text(call, follow(call, call.args[1..].iter().copied()))
            })
            .variadic(),
        ]);
        let length = name("json_array_length", "jsonb_array_length");
        table.extend([
            Function::scalar(name("json_typeof", "jsonb_typeof"), [ty.clone()], Text, "The kind of value.", |call| {
                Ok(document(call, 0).kind().name().into())
            }),
            Function::scalar(length, [ty.clone()], Int4, "The number of items.", array_length),
        ]);
    }
    let test = |name, right: Type, doc, kernel| Function::scalar(name, [Type::Jsonb, right], Bool, doc, kernel);
    for [contains, contained, exists, any, all] in [
        ["@>", "<@", "?", "?|", "?&"],
        ["jsonb_contains", "jsonb_contained", "jsonb_exists", "jsonb_exists_any", "jsonb_exists_all"],
    ] {
        table.extend([
            test(contains, Type::Jsonb, "Whether the first value contains the second.", |call| {
                Ok(jsonb(call, 0).contains(jsonb(call, 1)).into())
            }),
            test(contained, Type::Jsonb, "Whether the second value contains the first.", |call| {
                Ok(jsonb(call, 1).contains(jsonb(call, 0)).into())
            }),
            test(exists, Text, "Whether a string is a key or an item at the top level.", |call| {
                Ok(has(jsonb(call, 0), call.text(1)).into())
            }),
            test(any, texts(), "Whether any of the strings is a key or an item.", |call| {
                Ok(strings(call.args[1]).any(|key| has(jsonb(call, 0), key)).into())
            }),
            test(all, texts(), "Whether all of the strings are keys or items.", |call| {
                Ok(strings(call.args[1]).all(|key| has(jsonb(call, 0), key)).into())
            }),
        ]);
    }
    table.push(Function::scalar("jsonb_pretty", [Type::Jsonb], Text, "Prints with indentation.", |call| {
        let mut text = Vec::new();
        write_pretty(jsonb(call, 0), &mut text);
        Ok(finish_text(&text, call.arena)?.into())
    }));
    table.extend(
        [Text, Bytea, Json, Type::Jsonb].map(|ty| Function::scalar("$is_json", [ty, Text, Bool], Bool, "", is_json)),
    );
}

fn as_json(part: Option<Document<'_>>) -> Result<Datum<'_>> {
    Ok(part.map(Document::datum).into())
}

fn as_text<'a>(call: &Call<'a>, part: Option<Document<'a>>) -> Result<Datum<'a>> {
    part.map_or(Ok(Datum::Null), |part| part.to_text(call.arena))
}

fn member<'a>(call: &Call<'a>) -> Option<Document<'a>> {
    document(call, 0).member(call.text(1))
}

fn item<'a>(call: &Call<'a>) -> Option<Document<'a>> {
    match (document(call, 0), call.int(1)) {
        // PostgreSQL holds a `jsonb` scalar as an array of one, and it shows here.
        (scalar @ Document::Binary(_), 0 | -1) if scalar.kind().is_scalar() => Some(scalar),
        (array, index) => array.item(index),
    }
}

fn follow<'a>(call: &Call<'a>, mut path: impl Iterator<Item = Datum<'a>>) -> Option<Document<'a>> {
    path.try_fold(document(call, 0), |from, step| {
        let step = step.non_null()?.text();
        if from.kind() == Kind::Array { from.item(parse_index(step)?) } else { from.member(step) }
    })
}

fn array_length<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let array = document(call, 0);
    match array.array_len() {
        Some(len) => Ok(Datum::Int(len as i64)),
        None if array.kind().is_scalar() => bail!(INVALID_PARAMETER_VALUE, "cannot get array length of a scalar"),
        None => bail!(INVALID_PARAMETER_VALUE, "cannot get array length of a non-array"),
    }
}

fn has(value: Jsonb, key: &str) -> bool {
    value.member(key).is_some() || value.items().chain([value]).any(|item| item.as_str() == Some(key))
}

/// Takes the value, the kind that it must be, and whether its keys must be unique.
fn is_json<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let value = match call.types[0] {
        Type::Jsonb => document(call, 0),
        _ => match crate::io::utf8(call.bytes(0))? {
            text if validate(text).is_ok() => Document::of(text.into()),
            _ => return Ok(false.into()),
        },
    };
    let has_kind = match call.text(1) {
        "value" => true,
        "scalar" => value.kind().is_scalar(),
        kind => value.kind().name() == kind,
    };
    Ok((has_kind && (!call.bool(2) || repeated_key(value, true)?.is_none())).into())
}

/// A key that an object has twice. With `is_deep`, the objects inside the value count too.
pub(super) fn repeated_key(value: Document, is_deep: bool) -> Result<Option<String>> {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        let mut keys = HashSet::new();
        for member in value.members() {
            let (key, member) = member?;
            if let Some(key) = keys.replace(key) {
                return Ok(Some(key.into()));
            }
            pending.extend(is_deep.then_some(member));
        }
        pending.extend(value.items());
    }
    Ok(None)
}
