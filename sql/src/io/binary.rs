//! The binary forms of the wire protocol.

use super::composite::{DIMENSIONS_MAX, other_dimensions, other_lower_bound};
use super::{parse_text, row_input_unsupported, utf8, write_text};
use crate::nested::{ArrayBuilder, array_items, array_len, row_items};
use crate::{Arena, Datum, Env, Result, SqlError, Type, bail, datetime, error, numeric};

const JSONB_VERSION: u8 = 1;
const NULL_LENGTH: i32 = -1;

/// Appends the binary form. Fails for a file's list of lists that is not a rectangle, which has none.
pub fn write_binary(ty: &Type, value: Datum, env: &Env, out: &mut Vec<u8>) -> Result<()> {
    use Type::*;
    match ty {
        Bool => out.push(value.bool().into()),
        Int2 => out.extend((value.int() as i16).to_be_bytes()),
        Int4 | Oid | Reg(_) => out.extend((value.int() as i32).to_be_bytes()),
        Int8 => out.extend(value.int().to_be_bytes()),
        Float4 => out.extend((value.float() as f32).to_be_bytes()),
        Float8 => out.extend(value.float().to_be_bytes()),
        Decimal { .. } | Numeric => numeric::Numeric::from_datum(ty, value).write_binary(out),
        Unknown | Text | Varchar(_) | Char(_) | Drifted | Json | Bytea | Name | Void => {
            out.extend_from_slice(value.bytes())
        }
        Mixed => write_text(ty, value, env, out),
        InternalChar => out.push(value.bytes().first().copied().unwrap_or(0)),
        Date | Time | Timestamp | TimestampTz | Interval => datetime::write_binary(ty, value, out),
        Uuid => out.extend(value.wide().to_be_bytes()),
        Array(_) if !ty.is_document() => write_array(ty, value, env, out)?,
        Jsonb | JsonPath | Struct(_) | Variant | Array(_) => {
            out.push(JSONB_VERSION);
            write_text(ty, value, env, out);
        }
        Row(fields) => {
            out.extend((fields.len() as i32).to_be_bytes());
            for (field, item) in fields.iter().zip(row_items(value)) {
                out.extend(field.ty.oid().to_be_bytes());
                write_item(&field.ty, item, env, out)?;
            }
        }
    }
    Ok(())
}

/// Appends a value after its length.
fn write_item(ty: &Type, item: Datum, env: &Env, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    out.extend(NULL_LENGTH.to_be_bytes());
    if !item.is_null() {
        write_binary(ty, item, env, out)?;
        let length = (out.len() - start - 4) as i32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

fn write_array(ty: &Type, array: Datum, env: &Env, out: &mut Vec<u8>) -> Result<()> {
    let (mut items, mut lengths) = (vec![array], Vec::new());
    for _ in 0..ty.dimensions() {
        let length_of = |item: &Datum| item.non_null().map(array_len);
        let length = items.first().and_then(length_of).unwrap_or(0);
        if items.iter().any(|item| length_of(item) != Some(length)) {
            return Err(SqlError::unsupported("the binary format of a list of lists of different lengths")
                .hint("Ask for the text format, or convert the column with to_jsonb."));
        }
        lengths.push(length as u32);
        items = items.into_iter().flat_map(array_items).collect();
    }
    if items.is_empty() {
        lengths.clear();
    }
    let header = [lengths.len() as u32, items.contains(&Datum::Null).into(), ty.leaf().oid()];
    let bounds = lengths.into_iter().flat_map(|length| [length, 1]);
    out.extend(header.into_iter().chain(bounds).flat_map(u32::to_be_bytes));
    items.into_iter().try_for_each(|item| write_item(ty.leaf(), item, env, out))
}

pub fn parse_binary<'a>(ty: &Type, bytes: &'a [u8], arena: &'a Arena) -> Result<Datum<'a>> {
    use Type::*;
    let text = |bytes: &'a [u8]| parse_text(ty, utf8(bytes)?, &Env::default(), arena);
    Ok(match ty {
        Bool => (exactly(bytes)? != [0]).into(),
        Int2 => i64::from(i16::from_be_bytes(exactly(bytes)?)).into(),
        Int4 => i64::from(i32::from_be_bytes(exactly(bytes)?)).into(),
        Int8 => i64::from_be_bytes(exactly(bytes)?).into(),
        Float4 => f64::from(f32::from_be_bytes(exactly(bytes)?)).into(),
        Float8 => f64::from_be_bytes(exactly(bytes)?).into(),
        Decimal { .. } | Numeric => {
            numeric::Numeric::parse_binary(bytes).ok_or_else(bad_format)?.to_typed(ty, arena)?
        }
        Unknown | Text | Varchar(_) | Char(_) | Drifted | Mixed | Json | Name | Void => text(bytes)?,
        InternalChar => text(bytes.strip_suffix(&[0]).unwrap_or(bytes))?,
        Oid | Reg(_) => i64::from(u32::from_be_bytes(exactly(bytes)?)).into(),
        Bytea => Datum::Bytes(bytes),
        Date | Time | Timestamp | TimestampTz | Interval => datetime::parse_binary(ty, bytes)?,
        Uuid => Datum::Wide(i128::from_be_bytes(exactly(bytes)?)),
        Array(_) if !ty.is_document() => parse_array(ty, bytes, arena)?,
        Jsonb | JsonPath | Struct(_) | Variant | Array(_) => {
            text(bytes.strip_prefix(&[JSONB_VERSION]).ok_or_else(bad_format)?)?
        }
        Row(_) => return Err(row_input_unsupported()),
    })
}

fn bad_format() -> SqlError {
    error!(INVALID_BINARY_REPRESENTATION, "incorrect binary data format")
}

fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| bad_format())
}

fn take_i32(bytes: &mut &[u8]) -> Result<i32> {
    Ok(i32::from_be_bytes(exactly(bytes.split_off(..4).ok_or_else(bad_format)?)?))
}

fn parse_array<'a>(ty: &Type, mut bytes: &'a [u8], arena: &'a Arena) -> Result<Datum<'a>> {
    let (dimensions, _has_nulls, oid) = (take_i32(&mut bytes)? as usize, take_i32(&mut bytes)?, take_i32(&mut bytes)?);
    if dimensions > DIMENSIONS_MAX {
        return Err(bad_format());
    }
    if Type::from_oid(oid as u32).is_none_or(|sent| sent.oid() != ty.leaf().oid()) {
        bail!(DATATYPE_MISMATCH, "binary data has array element type {oid} instead of expected {}", ty.leaf().oid());
    }
    let mut lengths = Vec::new();
    for _ in 0..dimensions {
        lengths.push(usize::try_from(take_i32(&mut bytes)?).map_err(|_| bad_format())?);
        if take_i32(&mut bytes)? != 1 {
            return Err(other_lower_bound());
        }
    }
    if lengths.is_empty() || lengths.contains(&0) {
        lengths = vec![0];
    } else if dimensions != ty.dimensions() {
        return Err(other_dimensions());
    }
    let array = take_items(ty.leaf(), &lengths, &mut bytes, arena)?;
    if bytes.is_empty() { Ok(array) } else { Err(bad_format()) }
}

/// Reads an array of these dimensions, or one element if there are none.
fn take_items<'a>(leaf: &Type, lengths: &[usize], bytes: &mut &'a [u8], arena: &'a Arena) -> Result<Datum<'a>> {
    let Some((length, inner)) = lengths.split_first() else {
        return match take_i32(bytes)? {
            NULL_LENGTH => Ok(Datum::Null),
            length => parse_binary(leaf, bytes.split_off(..length as usize).ok_or_else(bad_format)?, arena),
        };
    };
    let mut array = ArrayBuilder::default();
    for _ in 0..*length {
        array.push(take_items(leaf, inner, bytes, arena)?);
    }
    Ok(array.datum().copy_to(arena))
}
