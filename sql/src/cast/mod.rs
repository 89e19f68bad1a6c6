//! Which types convert to which, and the conversions.

mod number;
mod rules;

pub(crate) use number::{checked_float, checked_integer, fits, float_overflow};
pub(crate) use rules::{Category, is_preferred};
pub use rules::{Coercion, coercion, common_type, comparison_type};

use crate::function::{Call, Kernel, Memo};
use crate::nested::{self, ArrayBuilder, array_items, row_items};
use crate::{Arena, Datum, Env, Result, Type, datetime, io, json};

/// The strict kernel that converts its one argument to the call's result type.
pub fn kernel(from: &Type, to: &Type) -> Kernel {
    use Type::*;
    match (from, to) {
        _ if keeps_value(from, to) => |call| Ok(call.args[0]),
        (Int2 | Int4 | Int8, Oid | Reg(_)) => to_oid,
        (InternalChar, Int4) => |call| Ok(Datum::Int(call.bytes(0).first().map_or(0, |byte| (*byte as i8).into()))),
        (Int4, InternalChar) => to_internal_char,
        (Oid | Reg(_), Int4) => |call| Ok(Datum::Int((call.int(0) as i32).into())),
        _ if let Some(kernel) = number::kernel(from, to) => kernel,
        (Char(_), Text | Varchar(_) | Drifted) => |call| parse(call, call.text(0).trim_end_matches(' ')),
        (Bool, _) if to.is_string() => |call| parse(call, if call.bool(0) { "true" } else { "false" }),
        (Array(_), Array(_)) => cast_array,
        (Row(_), Row(_)) | (Struct(_), Struct(_)) => cast_fields,
        _ if let Some(kernel) = datetime::cast_kernel(from, to).or_else(|| json::cast_kernel(from, to)) => kernel,
        (Variant | Mixed, _) => |call| parse(call, json::variant_text(call.text(0), call.arena)),
        _ if from.is_string() || *from == Unknown => |call| parse(call, call.text(0)),
        (_, Text | Varchar(None)) => print,
        _ => |call| parse(call, print(call)?.text()),
    }
}

/// Whether the cast leaves every value as it is held.
pub fn keeps_value(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to) {
        (Int2, Int4 | Int8) | (Int4, Int8) | (Bool, Int4) | (Float4, Float8) | (Char(_), Char(None)) => true,
        (Variant | Mixed, Variant | Mixed) => true,
        (
            Unknown | Text | Varchar(_) | Drifted | Name | InternalChar,
            Text | Varchar(None) | Char(None) | Drifted | Name,
        ) => true,
        (Oid | Reg(_), Oid | Reg(_) | Int8) => true,
        (Decimal { precision, scale }, Decimal { precision: room, scale: same }) => scale == same && precision <= room,
        (Array(from), Array(to)) => keeps_value(from, to),
        _ => from == to,
    }
}

/// Casts one value, which may be NULL.
pub fn convert<'a>(from: &Type, to: &Type, value: Datum<'a>, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    if value.is_null() || keeps_value(from, to) {
        return Ok(value);
    }
    let call =
        Call { args: &[value], types: std::slice::from_ref(from), returns: to, env, arena, memo: &Memo::default() };
    Ok(kernel(from, to)(&call)?.copy_to(arena))
}

/// Whether it is `varchar(n)` or `char(n)`, or an array of one.
pub fn has_length(ty: &Type) -> bool {
    matches!(ty.leaf(), Type::Varchar(Some(_)) | Type::Char(Some(_)))
}

/// Fits a string, or an array's, to the length of a column's type. Unlike a cast, it cuts only spaces.
pub fn fit_length<'a>(ty: &Type, value: Datum<'a>, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    match ty {
        _ if value.is_null() => Ok(value),
        Type::Varchar(Some(length)) if value.text().len() <= *length as usize => Ok(value),
        Type::Varchar(Some(length)) | Type::Char(Some(length)) => {
            if value.text().trim_end_matches(' ').chars().count() > *length as usize {
                crate::bail!(STRING_DATA_RIGHT_TRUNCATION, "value too long for type {ty}");
            }
            io::parse_text(ty, value.text(), env, arena)
        }
        Type::Array(element) => {
            let items = array_items(value).map(|item| fit_length(element, item, env, arena));
            Ok(nested::array(arena, items.collect::<Result<Vec<_>>>()?))
        }
        _ => Ok(value),
    }
}

fn print<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    call.build_text(|out| {
        io::write_text(&call.types[0], call.args[0], call.env, out);
        Ok(())
    })
}

#[inline]
fn parse<'a>(call: &Call<'a>, text: &'a str) -> Result<Datum<'a>> {
    if call.env.casts_empty_to_null && text.is_empty() && !call.returns.is_string() {
        return Ok(Datum::Null);
    }
    io::parse_text(call.returns, text, call.env, call.arena)
}

/// A negative `integer` stands for the OID with the same bits.
fn to_oid<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.types[0] == Type::Int8 && u32::try_from(call.int(0)).is_err() {
        crate::bail!(NUMERIC_VALUE_OUT_OF_RANGE, "OID out of range");
    }
    Ok(Datum::Int((call.int(0) as u32).into()))
}

fn to_internal_char<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    match call.int(0) {
        0 => Ok("".into()),
        code @ 1..128 => Ok(call.new_text(char::from(code as u8).encode_utf8(&mut [0]))),
        -128..0 => Err(crate::SqlError::unsupported("a \"char\" that is not ASCII")),
        _ => crate::bail!(NUMERIC_VALUE_OUT_OF_RANGE, "\"char\" out of range"),
    }
}

fn cast_array<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (Type::Array(from), Type::Array(to)) = (&call.types[0], call.returns) else { unreachable!("both are arrays") };
    let mut array = ArrayBuilder::default();
    for item in array_items(call.args[0]) {
        array.push(convert(from, to, item, call.env, call.arena)?);
        crate::check_size(array.datum().bytes().len())?;
    }
    Ok(array.datum().copy_to(call.arena))
}

/// Rows go by position. Structs go by name, and a missing field is NULL.
fn cast_fields<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (from, to) = (call.types[0].fields().unwrap_or_default(), call.returns.fields().unwrap_or_default());
    let items: Vec<Datum> = row_items(call.args[0]).collect();
    let converted = to.iter().enumerate().map(|(position, field)| {
        let source = match call.returns {
            Type::Struct(_) => from.iter().position(|source| source.name == field.name),
            _ => Some(position),
        };
        source
            .map_or(Ok(Datum::Null), |source| convert(&from[source].ty, &field.ty, items[source], call.env, call.arena))
    });
    Ok(nested::row(call.arena, converted.collect::<Result<Vec<_>>>()?))
}
