//! Functions on the lists and maps in files, whether they have one shape or are a `Variant`.

use super::regexp::is_found;
use crate::Type::{Bool, Int4, Jsonb, Mixed, Text, Variant};
use crate::function::{Argument, Call, Function, Param, Returns, Rows};
use crate::json::{Document, Kind};
use crate::{Datum, Field, Result, SqlError, Type, cast, compare, error, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::set("flatten", [Param::Any], Returns::Computed(item_type), "A row for each item of a list.", flatten),
        Function::scalar(
            "repeated_count",
            [Param::Any],
            Returns::Computed(|args| item_type(args).map(|_| Int4)),
            "The length of a list, or 0 if it is missing.",
            |call| Ok(Datum::Int(items(call).count() as i64)),
        )
        .called_on_null(),
        Function::scalar(
            "repeated_contains",
            [Param::Any, Param::Any],
            Returns::Computed(|args| item_type(args).map(|_| Bool)),
            "Whether a list holds a value, or text in which a regular expression finds a match.",
            repeated_contains,
        )
        .called_on_null(),
    ]);
    for ty in [Variant, Mixed] {
        table.push(Function::scalar("$path", [ty.clone(), Text], ty.clone(), "", member));
        table.push(Function::scalar("$path", [ty.clone(), Int4], ty, "", |call| {
            let item = Document::of(call.args[0]).item(call.int(1)).filter(|_| call.int(1) >= 0);
            Ok(item.map(Document::datum_or_null).into())
        }));
    }
    for name in ["kvgen", "mappify"] {
        let doc = "A map's members that are not null, as a list of `{key, value}`.";
        table.push(Function::scalar(name, [Param::Any], Returns::Computed(entries_type), doc, kvgen).called_on_null());
    }
}

fn wrong_type(wanted: &str, ty: &Type) -> SqlError {
    error!(DATATYPE_MISMATCH, "argument must be a {wanted}, not type {ty}")
}

fn item_type(args: &[Argument]) -> Result<Type> {
    list_item(&args[0].ty).cloned()
}

fn list_item(list: &Type) -> Result<&Type> {
    match list {
        Type::Array(element) => Ok(element),
        Variant | Mixed | Jsonb | Type::Json => Ok(list),
        _ => Err(wrong_type("list", list)),
    }
}

/// A missing list has no items, and nor has a value of another shape.
fn items<'a>(call: &Call<'a>) -> Box<dyn Iterator<Item = Datum<'a>> + 'a> {
    match (call.args[0], &call.types[0]) {
        (Datum::Null, _) => Box::new(std::iter::empty()),
        (list, Type::Array(_)) => Box::new(nested::array_items(list)),
        (list, _) => Box::new(Document::of(list).items().map(Document::datum_or_null)),
    }
}

fn flatten<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    Ok(Box::new(items(call).map(Ok)))
}

fn repeated_contains<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (item_type, wanted_type) = (list_item(&call.types[0])?, &call.types[1]);
    // A quoted literal arrives as text.
    let as_item = || (*wanted_type == Text).then(|| item_type.clone());
    let Some(ty) = cast::comparison_type(item_type, wanted_type).or_else(as_item) else {
        return Err(wrong_type(&format!("value of type {item_type}"), wanted_type));
    };
    let Some(wanted) = cast::convert(wanted_type, &ty, call.args[1], call.env, call.arena)?.non_null() else {
        return Ok(false.into());
    };
    for item in items(call).filter_map(Datum::non_null) {
        let is_match = match cast::convert(item_type, &ty, item, call.env, call.arena) {
            Ok(Datum::Text(text)) if ty.is_string() => is_found(call, wanted.text(), text)?,
            Ok(item) => compare::compare(&ty, item, wanted).is_eq(),
            // In a list of mixed items, one that is not a number is simply another value.
            Err(_) => false,
        };
        if is_match {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

/// As for a column's name, a key in the very same case wins over one in another.
fn member<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (object, name) = (Document::of(call.args[0]), call.text(1));
    let in_any_case = || object.members().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
    Ok(object.member(name).or_else(|| Some(in_any_case()?.1)).map(Document::datum_or_null).into())
}

fn entries_type(args: &[Argument]) -> Result<Type> {
    let value = match &args[0].ty {
        Type::Struct(fields) | Type::Row(fields) => {
            let types: Vec<Type> = fields.iter().map(|field| field.ty.clone()).collect();
            cast::common_type(&types).unwrap_or(Variant)
        }
        ty @ (Variant | Mixed | Jsonb | Type::Json) => ty.clone(),
        ty => return Err(wrong_type("map", ty)),
    };
    Ok(Type::array(Type::Struct([Field::new("key", Text), Field::new("value", value)].into())))
}

fn kvgen<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let mut entries = nested::ArrayBuilder::default();
    let mut add = |key: &str, value: Datum| entries.push(nested::row(call.arena, [key.into(), value]));
    match (call.args[0], call.types[0].fields()) {
        (Datum::Null, _) => {}
        (map, Some(fields)) => {
            let value_type = call.returns.leaf().fields().map_or(&Variant, |entry| &entry[1].ty);
            for (field, value) in fields.iter().zip(nested::row_items(map)).filter(|(_, value)| !value.is_null()) {
                add(&field.name, cast::convert(&field.ty, value_type, value, call.env, call.arena)?);
            }
        }
        (map, None) => {
            for member in Document::of(map).members() {
                let (key, value) = member?;
                if value.kind() != Kind::Null {
                    add(&key, value.datum());
                }
            }
        }
    }
    Ok(entries.datum().copy_to(call.arena))
}
