//! The type that holds the values of two others, for a column whose type differs between rows or files.
//!
//! Invariants:
//! 1. Merging never fails, and the merged type has a form for every value of both sides.
//! 2. Apart from the order of a struct's fields, the order of merging does not matter.

use std::sync::Arc;

use hashbrown::HashMap;
use wimble_sql::{DECIMAL_DIGITS_MAX, Field, Type};

/// An object with more distinct keys than this is a map keyed by data, not a record, and becomes a `Variant`.
pub const STRUCT_FIELDS_MAX: usize = 500;

/// The type of integers past 64 bits.
pub const WIDE_INTEGER: Type = Type::Decimal { precision: DECIMAL_DIGITS_MAX, scale: 0 };

/// `Unknown` stands for a column that has held only nulls so far.
pub fn merge(left: &Type, right: &Type) -> Type {
    use Type::*;
    match (left, right) {
        _ if left == right => left.clone(),
        (Unknown, other) | (other, Unknown) => other.clone(),
        (Array(left), Array(right)) => Array(Arc::new(merge(left, right))),
        (Struct(left), Struct(right)) => {
            let fields = merge_fields(left, right);
            if fields.len() > STRUCT_FIELDS_MAX { Variant } else { Struct(fields.into()) }
        }
        _ if is_object(left) && is_object(right) => Variant,
        _ if is_nested(left) || is_nested(right) => Mixed,
        _ if is_number(left) && is_number(right) => merge_numbers(left, right),
        (Date | Timestamp, Date | Timestamp) => Timestamp,
        (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz) => TimestampTz,
        _ if [left, right].into_iter().any(|ty| is_number(ty) || *ty == Drifted) => Drifted,
        _ => Text,
    }
}

/// Merges by exact name. Fields keep the order in which they were first seen.
pub fn merge_fields(left: &[Field], right: &[Field]) -> Vec<Field> {
    let positions: HashMap<&str, usize> = left.iter().enumerate().map(|(at, field)| (&*field.name, at)).collect();
    let mut merged = left.to_vec();
    for field in right {
        match positions.get(&*field.name) {
            Some(&at) => merged[at].ty = merge(&merged[at].ty, &field.ty),
            None => merged.push(field.clone()),
        }
    }
    merged
}

fn is_object(ty: &Type) -> bool {
    matches!(ty, Type::Struct(_) | Type::Row(_) | Type::Variant | Type::Json | Type::Jsonb)
}

fn is_nested(ty: &Type) -> bool {
    is_object(ty) || matches!(ty, Type::Array(_) | Type::Mixed)
}

fn is_number(ty: &Type) -> bool {
    matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric) || digits(ty).is_some()
}

/// The most digits before and after the point, for the exact types of fixed scale.
fn digits(ty: &Type) -> Option<(u8, u8)> {
    match *ty {
        Type::Int2 => Some((5, 0)),
        Type::Int4 => Some((10, 0)),
        Type::Int8 => Some((19, 0)),
        Type::Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
        _ => None,
    }
}

/// The two types differ.
fn merge_numbers(left: &Type, right: &Type) -> Type {
    use Type::*;
    match (left, right) {
        (Float4 | Float8, _) | (_, Float4 | Float8) => Float8,
        (Int2 | Int4, Int2 | Int4) => Int4,
        (Int2 | Int4 | Int8, Int2 | Int4 | Int8) => Int8,
        _ => digits(left)
            .zip(digits(right))
            .map(|(left, right)| (left.0.max(right.0), left.1.max(right.1)))
            .filter(|(whole, scale)| whole + scale <= DECIMAL_DIGITS_MAX)
            .map_or(Numeric, |(whole, scale)| Decimal { precision: whole + scale, scale }),
    }
}

/// The type that a table shows: whatever never held a value is text that also serves as a number, a list or an object.
pub fn settle(ty: &Type) -> Type {
    match ty {
        Type::Unknown => Type::Mixed,
        Type::Array(item) => Type::array(settle(item)),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Field::new(&field.name, settle(&field.ty))).collect())
        }
        other => other.clone(),
    }
}
