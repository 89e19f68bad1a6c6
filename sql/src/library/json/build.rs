//! Making JSON from SQL values. All of it is written as text first, spaced as PostgreSQL spaces it.

use super::access::repeated_key;
use super::{name_for, result};
use crate::Type::{Bool, Json, Jsonb, Text};
use crate::function::{Argument, Call, Function, Kernel, Param, Returns};
use crate::json::{Document, to_json, to_jsonb, write_string};
use crate::{Datum, Result, Type, bail, check_size, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    let any_and_pretty = || [Param::Any, Bool.into()];
    table.extend([
        Function::scalar("to_json", [Param::Element], Json, "Converts any value to JSON.", convert),
        Function::scalar("to_jsonb", [Param::Element], Jsonb, "Converts any value to JSON.", |call| {
            Ok(to_jsonb(&call.types[0], call.args[0], call.env, call.arena)?.datum())
        }),
        Function::scalar("array_to_json", [Param::Array, Bool.into()], Json, "Converts an array to JSON.", convert)
            .defaults(&["false"]),
        Function::scalar(
            "row_to_json",
            any_and_pretty(),
            Returns::Computed(row_type),
            "Converts a row to JSON.",
            convert,
        )
        .defaults(&["false"]),
    ]);
    // The standard's constructors. The parser passes `ABSENT ON NULL` and then `WITH UNIQUE KEYS` first.
    table.extend([
        Function::scalar("json_array", [Bool], Json, "", |_| Ok("[]".into())),
        Function::scalar("json_array", [Bool.into(), Param::Any], Json, "", |call| array(call, 1, call.bool(0)))
            .variadic()
            .called_on_null(),
        Function::scalar("json_object", [Bool.into(), Bool.into(), Param::Any], Json, "", |call| {
            object(call, 2, call.bool(0), call.bool(1))
        })
        .variadic()
        .called_on_null(),
        Function::scalar("json_scalar", [Param::Any], Json, "Converts a scalar to JSON.", convert),
        Function::scalar("json_serialize", [Json], Text, "The text of a JSON value.", |call| Ok(call.args[0])),
        Function::scalar("json", [Json, Bool], Json, "", |call| {
            if call.bool(1) {
                require_unique_keys(call.bytes(0), true)?;
            }
            Ok(call.args[0])
        }),
    ]);
    for ty in [Json, Jsonb] {
        let name = |json, jsonb| name_for(&ty, json, jsonb);
        let builders: [(_, _, Kernel); 2] = [
            (name("json_build_array", "jsonb_build_array"), "An array of the arguments.", |call| array(call, 0, false)),
            (name("json_build_object", "jsonb_build_object"), "An object of keys and values in turn.", |call| {
                object(call, 0, false, false)
            }),
        ];
        for (name, doc, kernel) in builders {
            table.push(Function::scalar(name, [Param::Any; 0], ty.clone(), doc, kernel));
            table.push(Function::scalar(name, [Param::Any], ty.clone(), doc, kernel).variadic().called_on_null());
        }
        let texts = Type::array(Text);
        for params in [vec![texts.clone()], vec![Type::array(texts.clone())], vec![texts.clone(), texts]] {
            let doc = "An object from an array of keys and values, or from an array of each.";
            table.push(Function::scalar(
                name("json_object", "jsonb_object"),
                params,
                ty.clone(),
                doc,
                object_of_arrays,
            ));
        }
    }
}

fn row_type(args: &[Argument]) -> Result<Type> {
    match args[0].ty.fields() {
        Some(_) => Ok(Json),
        None => bail!(UNDEFINED_FUNCTION, "function row_to_json({}) does not exist", args[0].ty.name()),
    }
}

/// A second argument may ask for a line for each item.
fn convert<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let mut text = Vec::new();
    to_json(&call.types[0], call.args[0], call.env, &mut text);
    if call.args.get(1).is_some_and(|pretty| pretty.bool()) {
        let compact = Document::of(result(call, &text)?);
        text.truncate(1);
        for item in compact.items() {
            text.extend_from_slice(if text.len() > 1 { b",\n " } else { b"" });
            text.extend_from_slice(item.datum().bytes());
        }
        for member in compact.members() {
            let (key, value) = member?;
            text.extend_from_slice(if text.len() > 1 { b",\n " } else { b"" });
            write_string(&key, &mut text);
            text.push(b':');
            text.extend_from_slice(value.datum().bytes());
        }
        text.extend(compact.datum().bytes().last());
    }
    result(call, &text)
}

/// Appends `"key" : value`.
pub(super) fn write_member(call: &Call, types: &[Type], pair: &[Datum], out: &mut Vec<u8>) -> Result<()> {
    if pair[0].is_null() {
        match call.returns {
            Jsonb => bail!(INVALID_PARAMETER_VALUE, "key must not be null"),
            _ => bail!(NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key"),
        }
    }
    let start = out.len();
    to_json(&types[0], pair[0], call.env, out);
    if matches!(types[0], Json | Jsonb) || matches!(out[start], b'[' | b'{') {
        bail!(INVALID_PARAMETER_VALUE, "key value must be scalar, not array, composite, or json");
    }
    if out[start] != b'"' {
        out.insert(start, b'"');
        out.push(b'"');
    }
    out.extend_from_slice(b" : ");
    to_json(&types[1], pair[1], call.env, out);
    check_size(out.len()).map(drop)
}

pub(super) fn require_unique_keys(text: &[u8], is_deep: bool) -> Result<()> {
    match repeated_key(Document::of(Datum::Text(&String::from_utf8_lossy(text))), is_deep)? {
        Some(key) => bail!(DUPLICATE_JSON_OBJECT_KEY_VALUE, "duplicate JSON object key value: \"{key}\""),
        None => Ok(()),
    }
}

/// An array of the arguments from `first` on.
fn array<'a>(call: &Call<'a>, first: usize, omits_nulls: bool) -> Result<Datum<'a>> {
    call.build(|text| {
        text.push(b'[');
        for (ty, item) in
            call.types.iter().zip(call.args).skip(first).filter(|(_, item)| !omits_nulls || !item.is_null())
        {
            text.extend_from_slice(if text.len() > 1 { b", " } else { b"" });
            to_json(ty, *item, call.env, text);
            check_size(text.len())?;
        }
        text.push(b']');
        result(call, text)
    })
}

/// An object of the arguments from `first` on.
fn object<'a>(call: &Call<'a>, first: usize, omits_nulls: bool, is_unique: bool) -> Result<Datum<'a>> {
    let (types, args) = (&call.types[first..], &call.args[first..]);
    if args.len() % 2 == 1 {
        bail!(INVALID_PARAMETER_VALUE, "argument list must have even number of elements");
    }
    let members = types.chunks(2).zip(args.chunks(2));
    if is_unique {
        with_object(call, members.clone(), |text| require_unique_keys(text, false))?;
    }
    with_object(call, members.filter(|(_, pair)| !omits_nulls || !pair[1].is_null()), |text| result(call, text))
}

fn with_object<'m, T>(
    call: &Call,
    members: impl Iterator<Item = (&'m [Type], &'m [Datum<'m>])>,
    read: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    call.build(|text| {
        text.push(b'{');
        for (types, pair) in members {
            if text.len() > 1 {
                text.extend_from_slice(b", ");
            }
            write_member(call, types, pair, text)?;
        }
        text.push(b'}');
        read(text)
    })
}

fn object_of_arrays<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let items = nested::array_items(call.args[0]);
    let flat: Vec<Datum> = if let Some(&values) = call.args.get(1) {
        if nested::array_len(values) != nested::array_len(call.args[0]) {
            bail!(ARRAY_SUBSCRIPT_ERROR, "mismatched array dimensions");
        }
        items.zip(nested::array_items(values)).flat_map(<[Datum; 2]>::from).collect()
    } else if items.clone().any(|item| matches!(item, Datum::Bytes(_))) {
        if items.clone().any(|pair| pair.is_null() || nested::array_len(pair) != 2) {
            bail!(ARRAY_SUBSCRIPT_ERROR, "array must have two columns");
        }
        items.flat_map(nested::array_items).collect()
    } else {
        items.collect()
    };
    if flat.len() % 2 == 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "array must have even number of elements");
    }
    if flat.iter().step_by(2).any(|key| key.is_null()) {
        bail!(NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key");
    }
    let types = [Text, Text];
    with_object(call, flat.chunks(2).map(|pair| (&types[..], pair)), |text| result(call, text))
}
