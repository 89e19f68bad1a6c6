//! Turning a JSON value into rows and columns.

use super::{document, name_for, require_object};
use crate::Type::{Json, Jsonb, Text};
use crate::function::{Argument, Call, Function, Param, Returns, Rows};
use crate::json::{Document, Kind, populate};
use crate::{Datum, Field, Result, Type, bail, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    let pair = |value: Type| Type::Row([Field::new("key", Text), Field::new("value", value)].into());
    // The caller's column list takes the place of this type.
    let record = || Type::Row([].into());
    for ty in [Json, Jsonb] {
        let name = |json, jsonb| name_for(&ty, json, jsonb);
        let set = |name, returns: Type, doc, kernel| Function::set(name, [ty.clone()], returns, doc, kernel);
        let with_base = || [Param::Any, ty.clone().into()];
        table.extend([
            set(name("json_array_elements", "jsonb_array_elements"), ty.clone(), "A row for each item.", elements)
                .column_name("value"),
            set(name("json_array_elements_text", "jsonb_array_elements_text"), Text, "Each item as text.", elements)
                .column_name("value"),
            set(name("json_each", "jsonb_each"), pair(ty.clone()), "A row for each member.", each),
            set(name("json_each_text", "jsonb_each_text"), pair(Text), "Each member, with its value as text.", each),
            set(name("json_object_keys", "jsonb_object_keys"), Text, "A row for each key.", keys),
            set(name("json_to_recordset", "jsonb_to_recordset"), record(), "An array of objects as rows.", recordset),
            Function::scalar(
                name("json_to_record", "jsonb_to_record"),
                [ty.clone()],
                record(),
                "An object as a row.",
                one_record,
            ),
            Function::scalar(
                name("json_populate_record", "jsonb_populate_record"),
                with_base(),
                Returns::Computed(base_type),
                "An object as a row, with the missing columns taken from another row.",
                one_record,
            )
            .called_on_null(),
            Function::set(
                name("json_populate_recordset", "jsonb_populate_recordset"),
                with_base(),
                Returns::Computed(base_type),
                "An array of objects as rows, with the missing columns taken from another row.",
                recordset,
            )
            .called_on_null(),
        ]);
    }
    let (doc, returns) = (
        "Whether `jsonb_populate_record` would succeed.",
        Returns::Computed(|args| base_type(args).map(|_| Type::Bool)),
    );
    table.push(
        Function::scalar("jsonb_populate_record_valid", [Param::Any, Jsonb.into()], returns, doc, |call| {
            Ok(one_record(&Call { returns: &call.types[0], ..*call }).is_ok().into())
        })
        .called_on_null(),
    );
}

fn base_type(args: &[Argument]) -> Result<Type> {
    match args[0].ty.fields() {
        Some(_) => Ok(args[0].ty.clone()),
        None => bail!(DATATYPE_MISMATCH, "first argument of json_populate_record must be a row type"),
    }
}

fn as_type<'a>(call: &Call<'a>, ty: &Type, value: Document<'a>) -> Result<Datum<'a>> {
    if *ty == Text { value.to_text(call.arena) } else { Ok(value.datum()) }
}

fn items(array: Document<'_>) -> Result<impl Iterator<Item = Document<'_>>> {
    match array.kind() {
        Kind::Array => Ok(array.items()),
        Kind::Object => bail!(INVALID_PARAMETER_VALUE, "cannot extract elements from an object"),
        _ => bail!(INVALID_PARAMETER_VALUE, "cannot extract elements from a scalar"),
    }
}

fn elements<'a>(&call: &Call<'a>) -> Result<Rows<'a>> {
    Ok(Box::new(items(document(&call, 0))?.map(move |item| as_type(&call, call.returns, item))))
}

fn each<'a>(&call: &Call<'a>) -> Result<Rows<'a>> {
    let object = document(&call, 0);
    require_object(object, name_for(&call.types[0], "json_each", "jsonb_each"))?;
    let value_type = call.returns.fields().map_or(&Text, |fields| &fields[1].ty);
    Ok(Box::new(object.members().map(move |member| {
        let (key, value) = member?;
        Ok(nested::row(call.arena, [Datum::Text(&key), as_type(&call, value_type, value)?]))
    })))
}

fn keys<'a>(&call: &Call<'a>) -> Result<Rows<'a>> {
    let object = document(&call, 0);
    require_object(object, name_for(&call.types[0], "json_object_keys", "jsonb_object_keys"))?;
    Ok(Box::new(object.members().map(move |member| Ok(call.new_text(&member?.0)))))
}

/// The row that fills in missing columns, or NULL, and the JSON value.
fn base_and_value<'a>(call: &Call<'a>) -> (Datum<'a>, Option<Document<'a>>) {
    let base = if call.args.len() == 2 { call.args[0] } else { Datum::Null };
    (base, call.args[call.args.len() - 1].non_null().map(Document::of))
}

fn to_row<'a>(call: &Call<'a>, base: Datum<'a>, object: Document<'a>) -> Result<Datum<'a>> {
    let fields = call.returns.fields().unwrap_or_default();
    if fields.is_empty() {
        bail!(FEATURE_NOT_SUPPORTED, "could not determine row type for result of json_to_record");
    }
    require_object(object, "populate_composite")?;
    let mut defaults = base.non_null().into_iter().flat_map(nested::row_items);
    let columns = fields.iter().map(|field| match (object.member(&field.name), defaults.next()) {
        (Some(member), _) => populate(&field.ty, member, call.env, call.arena),
        (None, default) => Ok(default.into()),
    });
    Ok(nested::row(call.arena, columns.collect::<Result<Vec<_>>>()?))
}

fn one_record<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (base, object) = base_and_value(call);
    object.map_or(Ok(base), |object| to_row(call, base, object))
}

fn recordset<'a>(&call: &Call<'a>) -> Result<Rows<'a>> {
    let (base, array) = base_and_value(&call);
    let objects = array.map(items).transpose()?.into_iter().flatten();
    Ok(Box::new(objects.map(move |object| to_row(&call, base, object))))
}
