//! When one type may stand for another, and where several types meet.

use crate::{DECIMAL_DIGITS_MAX, Field, Type};

/// Where a cast is allowed without being written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

/// `pg_type.typcategory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Category {
    Array,
    Boolean,
    DateTime,
    Number,
    Pseudo,
    String,
    Timespan,
    Unknown,
    User,
}

impl Category {
    pub(crate) fn of(ty: &Type) -> Self {
        use Type::*;
        match ty {
            Unknown => Self::Unknown,
            Bool => Self::Boolean,
            Int2 | Int4 | Int8 | Float4 | Float8 | Decimal { .. } | Numeric | Oid | Reg(_) => Self::Number,
            Text | Varchar(_) | Char(_) | Drifted | Name | InternalChar => Self::String,
            Date | Time | Timestamp | TimestampTz => Self::DateTime,
            Interval => Self::Timespan,
            Bytea | Uuid | Json | Jsonb | JsonPath | Struct(_) | Variant | Mixed => Self::User,
            Array(_) => Self::Array,
            Row(_) | Void => Self::Pseudo,
        }
    }
}

/// Whether the type wins a tie within its category.
pub(crate) fn is_preferred(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Float8 | Type::Text | Type::TimestampTz | Type::Interval)
}

/// A number casts implicitly to any of a higher rank.
fn number_rank(ty: &Type) -> Option<u8> {
    match ty {
        Type::Int2 => Some(0),
        Type::Int4 => Some(1),
        Type::Int8 => Some(2),
        Type::Decimal { .. } | Type::Numeric => Some(3),
        Type::Float4 => Some(4),
        Type::Float8 => Some(5),
        _ => None,
    }
}

/// The weakest context in which `from` converts to `to`, or `None` if it never does.
pub fn coercion(from: &Type, to: &Type) -> Option<Coercion> {
    use Coercion::*;
    use Type::*;
    if let (Some(from), Some(to)) = (number_rank(from), number_rank(to)) {
        return Some(if from <= to { Implicit } else { Assignment });
    }
    Some(match (from, to) {
        _ if from == to => Implicit,
        (Unknown, _) => Implicit,
        (_, Unknown) => return None,
        (_, InternalChar) if from.is_string() => Assignment,
        (Int2 | Int4 | Int8 | Oid | Reg(_), Oid | Reg(_)) | (Text | Varchar(_), Reg(crate::Reg::Class)) => Implicit,
        (Oid | Reg(_), Int4 | Int8) => Assignment,
        _ if from.is_string() && to.is_string() => Implicit,
        (Drifted, _) if to.is_number() => Implicit,
        (Date, Timestamp | TimestampTz) | (Timestamp, TimestampTz) | (Time, Interval) => Implicit,
        (Timestamp | TimestampTz, Date | Time) | (TimestampTz, Timestamp) | (Interval, Time) => Assignment,
        (Bool, Int4) | (Int4, Bool) | (Int2 | Int4 | Int8, Bytea) | (Bytea, Int2 | Int4 | Int8) => Explicit,
        (Json, Jsonb) | (Jsonb, Json) => Assignment,
        (Jsonb, _) if to.is_number() || *to == Bool => Explicit,
        (_, Jsonb) if from.is_document() => Implicit,
        (_, Json) if from.is_document() => Assignment,
        (Array(_), Array(_)) if from.dimensions() != to.dimensions() && !to.leaf().is_variant() => return None,
        (Array(from), Array(to)) => return coercion(from, to),
        (Row(from), Row(to)) if from.len() == to.len() => {
            return weakest(from.iter().zip(to.iter()).map(|(from, to)| coercion(&from.ty, &to.ty)));
        }
        (Struct(from), Struct(to)) => {
            let shared = to.iter().filter_map(|to| Some((from.iter().find(|from| from.name == to.name)?, to)));
            return weakest(shared.map(|(from, to)| coercion(&from.ty, &to.ty)));
        }
        (_, Variant | Mixed) => Assignment,
        _ if to.is_string() => Assignment,
        (Variant | Mixed, _) => Explicit,
        _ if from.is_string() => Explicit,
        _ => return None,
    })
}

/// The context that allows all of these casts.
fn weakest(mut casts: impl Iterator<Item = Option<Coercion>>) -> Option<Coercion> {
    casts.try_fold(Coercion::Implicit, |all, cast| Some(all.max(cast?)))
}

fn is_implicit(from: &Type, to: &Type) -> bool {
    coercion(from, to) == Some(Coercion::Implicit)
}

/// The type of `CASE`, `COALESCE`, `UNION`, `VALUES` or `ARRAY[…]` over these types.
/// Each value keeps its printed form, so decimals of different scales give `Numeric`.
///
/// An `Unknown` may be any literal, so it lifts a length or a scale. Leave out NULL literals to keep those.
pub fn common_type(types: &[Type]) -> Option<Type> {
    let mut known = types.iter().filter(|ty| **ty != Type::Unknown);
    let Some(first) = known.next() else { return Some(Type::Text) };
    let common = known.try_fold(first.clone(), |common, ty| meet(&common, ty))?;
    Some(if types.contains(&Type::Unknown) { common.unconstrained() } else { common })
}

/// The common type of two. Where each casts to the other, the first wins.
fn meet(first: &Type, second: &Type) -> Option<Type> {
    use Type::*;
    Some(match (first, second) {
        _ if first == second => first.clone(),
        (Unknown, other) | (other, Unknown) => other.unconstrained(),
        (Drifted, other) | (other, Drifted) if other.is_number() => Drifted,
        (Array(first), Array(second)) => Type::array(meet(first, second)?),
        (Row(first), Row(second)) => pair_fields(first, second, meet)?,
        (Struct(first), Struct(second)) => merge_fields(first, second).unwrap_or(Variant),
        (Jsonb, other) | (other, Jsonb) if other.is_document() => Jsonb,
        (Mixed, other) | (other, Mixed) if other.is_string() => other.unconstrained(),
        (Mixed, _) | (_, Mixed) => Mixed,
        (Variant, _) | (_, Variant) => Variant,
        _ if Category::of(first) != Category::of(second) => return None,
        (Decimal { .. }, _) | (_, Decimal { .. }) if let Some(decimal) = decimal_of_one_scale(first, second) => decimal,
        _ if is_implicit(second, first) => first.unconstrained(),
        _ if is_implicit(first, second) => second.unconstrained(),
        _ => return None,
    })
}

fn decimal_of_one_scale(first: &Type, second: &Type) -> Option<Type> {
    let ((first_precision, scale), (second_precision, second_scale)) =
        (first.precision_and_scale()?, second.precision_and_scale()?);
    (scale == second_scale).then(|| Type::Decimal { precision: first_precision.max(second_precision), scale })
}

fn pair_fields(first: &[Field], second: &[Field], pair: fn(&Type, &Type) -> Option<Type>) -> Option<Type> {
    if first.len() != second.len() {
        return None;
    }
    let fields = first.iter().zip(second).map(|(a, b)| Some(Field::new(&a.name, pair(&a.ty, &b.ty)?)));
    fields.collect::<Option<_>>().map(Type::Row)
}

/// A struct with the fields of both.
fn merge_fields(first: &[Field], second: &[Field]) -> Option<Type> {
    let mut fields = first.to_vec();
    for field in second {
        match fields.iter_mut().find(|known| known.name == field.name) {
            Some(known) => known.ty = meet(&known.ty, &field.ty)?,
            None => fields.push(field.clone()),
        }
    }
    Some(Type::Struct(fields.into()))
}

/// The one type that both sides of a comparison are cast to, or `None` if PostgreSQL has no such operator.
/// Decimals and integers meet at a `Decimal` wherever 38 digits hold both.
pub fn comparison_type(left: &Type, right: &Type) -> Option<Type> {
    use Type::*;
    Some(match (left, right) {
        (Json | JsonPath, _) | (_, Json | JsonPath) => return None,
        (Unknown | Drifted | Varchar(_), Unknown | Drifted | Varchar(_)) => Text,
        (Unknown, other) | (other, Unknown) if other.is_document() && !other.is_variant() => Jsonb,
        (Variant | Mixed, other) | (other, Variant | Mixed) if other.is_string() || *other == Unknown => Text,
        (Unknown, other) | (other, Unknown) => return comparison_type(&other.unconstrained(), &other.unconstrained()),
        (Drifted | Variant | Mixed, other) | (other, Drifted | Variant | Mixed) if other.is_number() => {
            if other.is_float() { Float8 } else { Numeric }
        }
        (Drifted | Variant | Mixed, Bool) | (Bool, Drifted | Variant | Mixed) => Bool,
        (Variant | Mixed, other) | (other, Variant | Mixed) if other.is_datetime() => other.clone(),
        (Char(_), Char(_) | Varchar(_)) | (Varchar(_), Char(_)) => Char(None),
        _ if left.is_string() && right.is_string() => Text,
        (Row(left), Row(right)) => pair_fields(left, right, comparison_type)?,
        (Array(left), Array(right)) if left.oid() == right.oid() => match comparison_type(left, right)? {
            _ if left == right => Array(left.clone()),
            element => Type::array(element),
        },
        (Array(_), Array(_)) => return None,
        (Oid | Reg(_), Int2 | Int4 | Int8) | (Int2 | Int4 | Int8, Oid | Reg(_)) => Int8,
        (Time, Interval) | (Interval, Time) => Interval,
        (Float4, other) | (other, Float4) if other.is_number() && *other != Float4 => Float8,
        (Decimal { .. }, _) | (_, Decimal { .. }) if let Some(decimal) = decimal_holding_both(left, right) => decimal,
        _ => meet(left, right)?,
    })
}

fn decimal_holding_both(left: &Type, right: &Type) -> Option<Type> {
    let (left, right) = (left.precision_and_scale()?, right.precision_and_scale()?);
    let scale = left.1.max(right.1);
    let precision = (left.0 + scale - left.1).max(right.0 + scale - right.1);
    (precision <= DECIMAL_DIGITS_MAX).then_some(Type::Decimal { precision, scale })
}
