//! The operators and functions that give a changed copy of a JSON value.

use super::{document, jsonb, name_for, result, strings};
use crate::Type::{Bool, Int4, Json, Jsonb, Text};
use crate::function::{Call, Function};
use crate::json::edit::{Edit, concatenate, edit_at};
use crate::json::{self, Builder, Document, Kind, validate, write_string};
use crate::{Datum, Result, Type, bail, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    let path = || Type::array(Text);
    table.extend([
        Function::scalar("||", [Jsonb, Jsonb], Jsonb, "Merges two objects, or joins two arrays.", |call| {
            Ok(concatenate(jsonb(call, 0), jsonb(call, 1), &mut Builder::default()).finish(call.arena)?.datum())
        }),
        Function::scalar("-", [Jsonb, Text], Jsonb, "Removes a key, or the items equal to a string.", |call| {
            without(call, |key| key == call.text(1))
        }),
        Function::scalar("-", [Jsonb, path()], Jsonb, "Removes several keys or items.", |call| {
            without(call, |key| strings(call.args[1]).any(|removed| removed == key))
        }),
        Function::scalar("-", [Jsonb, Int4], Jsonb, "Removes an array's item by its index.", without_index),
        Function::scalar("#-", [Jsonb, path()], Jsonb, "Removes the part at a path.", |call| edit(call, Edit::Delete)),
        Function::scalar("jsonb_set", [Jsonb, path(), Jsonb, Bool], Jsonb, "Sets the part at a path.", set)
            .named(&["jsonb_in", "path", "replacement", "create_if_missing"])
            .defaults(&["true"]),
        Function::scalar(
            "jsonb_set_lax",
            [Jsonb, path(), Jsonb, Bool, Text],
            Jsonb,
            "Like `jsonb_set`, with a choice of what a NULL value does.",
            set_lax,
        )
        .named(&["jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"])
        .defaults(&["true", "use_json_null"])
        .called_on_null(),
        Function::scalar("jsonb_insert", [Jsonb, path(), Jsonb, Bool], Jsonb, "Inserts a value at a path.", |call| {
            edit(call, Edit::Insert { value: jsonb(call, 2), after: call.bool(3) })
        })
        .named(&["jsonb_in", "path", "replacement", "insert_after"])
        .defaults(&["false"]),
    ]);
    for ty in [Json, Jsonb] {
        let name = name_for(&ty, "json_strip_nulls", "jsonb_strip_nulls");
        let doc = "Removes the members that are null, and on request such items of arrays.";
        let function = Function::scalar(name, [ty.clone(), Bool], ty, doc, |call| {
            // Text that other functions built may be nested beyond the limit.
            if let Datum::Text(text) = call.args[0] {
                validate(text)?;
            }
            let mut text = Vec::new();
            write_without_nulls(call, document(call, 0), &mut text)?;
            result(call, &text)
        });
        table.push(function.named(&["target", "strip_in_arrays"]).defaults(&["false"]));
    }
}

fn without<'a>(call: &Call<'a>, is_removed: impl Fn(&str) -> bool) -> Result<Datum<'a>> {
    let (target, mut builder) = (jsonb(call, 0), Builder::default());
    match target.kind() {
        Kind::Object => builder.object(target.members().filter(|(key, _)| !is_removed(key))),
        Kind::Array => builder.array(target.items().filter(|item| !item.as_str().is_some_and(&is_removed))),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot delete from scalar"),
    };
    Ok(builder.finish(call.arena)?.datum())
}

fn without_index<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let target = jsonb(call, 0);
    match target.kind() {
        Kind::Array => {}
        Kind::Object => bail!(INVALID_PARAMETER_VALUE, "cannot delete from object using integer index"),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot delete from scalar"),
    }
    let removed = call.int(1) + if call.int(1) < 0 { target.len() as i64 } else { 0 };
    let kept = target.items().zip(0..).filter(|(_, index)| *index != removed).map(|(item, _)| item);
    Ok(Builder::default().array(kept).finish(call.arena)?.datum())
}

fn edit<'a>(call: &Call<'a>, edit: Edit) -> Result<Datum<'a>> {
    let (target, path) = (jsonb(call, 0), nested::array_items(call.args[1]).collect::<Vec<_>>());
    if target.kind().is_scalar() {
        let verb = if matches!(edit, Edit::Delete) { "delete" } else { "set" };
        bail!(INVALID_PARAMETER_VALUE, "cannot {verb} path in scalar");
    }
    if path.is_empty() || target.len() == 0 && matches!(edit, Edit::Delete | Edit::Set { create: false, .. }) {
        return Ok(target.datum());
    }
    let mut builder = Builder::default();
    edit_at(target, &path, 0, edit, &mut builder)?;
    Ok(builder.finish(call.arena)?.datum())
}

fn set<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let value = call.args[2].non_null().map_or(json::Jsonb::NULL, json::Jsonb::of);
    edit(call, Edit::Set { value, create: call.bool(3) })
}

fn set_lax<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if [0, 1, 3].iter().any(|&index| call.args[index].is_null()) {
        return Ok(Datum::Null);
    }
    match (call.args[2], call.args[4]) {
        (Datum::Bytes(_), Datum::Text(_)) | (_, Datum::Text("use_json_null")) => set(call),
        (_, Datum::Text("delete_key")) => edit(call, Edit::Delete),
        (_, Datum::Text("return_target")) => Ok(call.args[0]),
        (_, Datum::Text("raise_exception")) => bail!(NULL_VALUE_NOT_ALLOWED, "JSON value must not be null"),
        _ => bail!(
            INVALID_PARAMETER_VALUE,
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\""
        ),
    }
}

fn write_without_nulls<'a>(call: &Call<'a>, value: Document<'a>, out: &mut Vec<u8>) -> Result<()> {
    let close = match value.kind() {
        Kind::Array => {
            out.push(b'[');
            for item in value.items().filter(|item| item.kind() != Kind::Null || !call.bool(1)) {
                write_without_nulls(call, item, out)?;
                out.push(b',');
            }
            b']'
        }
        Kind::Object => {
            out.push(b'{');
            for member in value.members() {
                let (key, member) = member?;
                if member.kind() != Kind::Null {
                    write_string(&key, out);
                    out.push(b':');
                    write_without_nulls(call, member, out)?;
                    out.push(b',');
                }
            }
            b'}'
        }
        Kind::String => return value.to_text(call.arena).map(|string| write_string(string.text(), out)),
        _ => return value.to_json(call.arena).map(|text| out.extend_from_slice(text.as_bytes())),
    };
    out.pop_if(|byte| *byte == b',');
    out.push(close);
    Ok(())
}
