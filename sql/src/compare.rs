//! The order of each type's values.

use std::cmp::Ordering;

use crate::datetime::Interval;
use crate::nested::{array_items, array_len, row_items};
use crate::numeric::Numeric;
use crate::{Datum, Result, Type, bail, json};

/// Compares two values that are not NULL.
#[inline]
pub fn compare(ty: &Type, left: Datum, right: Datum) -> Ordering {
    match (left, right) {
        (Datum::Int(left), Datum::Int(right)) => left.cmp(&right),
        (Datum::Float(left), Datum::Float(right)) => float_key(left).cmp(&float_key(right)),
        _ => compare_by_type(ty, left, right),
    }
}

fn compare_by_type(ty: &Type, left: Datum, right: Datum) -> Ordering {
    match (ty, left, right) {
        (_, Datum::Wide(left), Datum::Wide(right)) => wide_key(ty, left).cmp(&wide_key(ty, right)),
        (Type::Numeric, ..) => Numeric::decode(left.bytes()).cmp(&Numeric::decode(right.bytes())),
        (Type::Char(_), ..) => unpadded(left).cmp(unpadded(right)),
        (Type::Jsonb | Type::Variant | Type::Mixed, ..) => key(ty, left).cmp(&key(ty, right)),
        (Type::Array(element), ..) => {
            let items = array_items(left).zip(array_items(right));
            first_difference(items.map(|(left, right)| compare_nulls_last(element, left, right)))
                .then_with(|| array_len(left).cmp(&array_len(right)))
        }
        (Type::Row(fields) | Type::Struct(fields), ..) => {
            let items = fields.iter().zip(row_items(left).zip(row_items(right)));
            first_difference(items.map(|(field, (left, right))| compare_nulls_last(&field.ty, left, right)))
        }
        _ => left.bytes().cmp(right.bytes()),
    }
}

/// Compares as the items of arrays and rows do: NULL equals NULL and is above all else.
pub fn compare_nulls_last(ty: &Type, left: Datum, right: Datum) -> Ordering {
    if left.is_null() || right.is_null() { left.is_null().cmp(&right.is_null()) } else { compare(ty, left, right) }
}

/// Fails as PostgreSQL does for a type whose values have no order.
pub fn require_order(ty: &Type) -> Result<()> {
    if let leaf @ (Type::Json | Type::JsonPath) = ty.leaf() {
        bail!(UNDEFINED_FUNCTION, "could not identify a comparison function for type {leaf}");
    }
    ty.leaf().fields().unwrap_or_default().iter().try_for_each(|field| require_order(&field.ty))
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn unpadded<'a>(value: Datum<'a>) -> &'a str {
    value.text().trim_end_matches(' ')
}

/// Both zeros are equal, and NaN equals itself and is above all else.
fn float_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    match value {
        _ if value.is_nan() => u64::MAX,
        ..0.0 => !bits,
        _ => bits | 1 << 63,
    }
}

fn wide_key(ty: &Type, value: i128) -> u128 {
    match ty {
        Type::Uuid => value as u128,
        Type::Interval => (Interval::from_wide(value).span() ^ i128::MIN) as u128,
        _ => (value ^ i128::MIN) as u128,
    }
}

fn key(ty: &Type, value: Datum) -> Vec<u8> {
    let mut key = Vec::new();
    write_key(ty, value, &mut key);
    key
}

const END_OF_ARRAY: u8 = 0;
const VALUE: u8 = 1;
const NULL: u8 = 2;

/// Appends a key for a value that is not NULL. Keys compare, byte by byte, as [`compare`] does,
/// and no key is a prefix of another, so keys can be joined end to end.
pub fn write_key(ty: &Type, value: Datum, out: &mut Vec<u8>) {
    match (ty, value) {
        (_, Datum::Int(value)) => out.extend((value ^ i64::MIN).to_be_bytes()),
        (_, Datum::Float(value)) => out.extend(float_key(value).to_be_bytes()),
        (_, Datum::Wide(value)) => out.extend(wide_key(ty, value).to_be_bytes()),
        (Type::Numeric, _) => Numeric::decode(value.bytes()).write_key(out),
        (Type::Char(_), _) => write_bytes_key(unpadded(value).as_bytes(), out),
        (Type::Jsonb, _) => json::write_key(value, out),
        (Type::Variant | Type::Mixed, _) => json::write_variant_key(value.text(), out),
        (Type::Array(element), _) => {
            array_items(value).for_each(|item| write_key_nulls_last(element, item, out));
            out.push(END_OF_ARRAY);
        }
        (Type::Row(fields) | Type::Struct(fields), _) => {
            fields.iter().zip(row_items(value)).for_each(|(field, item)| write_key_nulls_last(&field.ty, item, out));
        }
        _ => write_bytes_key(value.bytes(), out),
    }
}

/// Appends a key for a value that may be NULL, in the order of [`compare_nulls_last`].
pub fn write_key_nulls_last(ty: &Type, value: Datum, out: &mut Vec<u8>) {
    out.push(if value.is_null() { NULL } else { VALUE });
    if !value.is_null() {
        write_key(ty, value, out);
    }
}

/// A zero byte ends the key, so the bytes 0 and 1 are written as 1, 1 and 1, 2.
pub(crate) fn write_bytes_key(mut bytes: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(0, 1, bytes) {
        out.extend_from_slice(&bytes[..at]);
        out.extend([1, bytes[at] + 1]);
        bytes = &bytes[at + 1..];
    }
    out.extend_from_slice(bytes);
    out.push(0);
}
