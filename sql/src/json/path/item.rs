//! What a path yields: a JSON value, or a date or time that a method made of one.

use std::cmp::Ordering;

use super::Query;
use crate::json::{Jsonb, Kind, to_jsonb};
use crate::numeric::Numeric;
use crate::{Datum, Result, Type, cast, error};

#[derive(Clone, Debug)]
pub enum Item<'a> {
    Json(Jsonb<'a>),
    Datetime(Type, i64),
}

impl<'a> Item<'a> {
    pub fn json(&self) -> Option<Jsonb<'a>> {
        if let Item::Json(value) = self { Some(*value) } else { None }
    }

    pub fn of_kind(&self, kind: Kind) -> Option<Jsonb<'a>> {
        self.json().filter(|value| value.kind() == kind)
    }

    pub fn as_str(&self) -> Option<&'a str> {
        self.json()?.as_str()
    }

    pub fn as_number(&self) -> Option<Numeric> {
        self.json()?.as_number()
    }
}

impl<'a> Query<'a> {
    pub(super) fn to_jsonb(&self, item: &Item<'a>) -> Result<Jsonb<'a>> {
        match item {
            Item::Json(value) => Ok(*value),
            Item::Datetime(ty, value) => to_jsonb(ty, Datum::Int(*value), self.env, self.arena),
        }
    }

    /// `None` if the one type does not convert to the other.
    pub(super) fn cast_datetime(&self, from: &Type, to: &Type, value: i64) -> Result<Option<i64>> {
        if from != to && (*from == Type::Time || *from == Type::Date && *to == Type::Time) {
            return Ok(None);
        }
        if (*from == Type::TimestampTz) != (*to == Type::TimestampTz) && !self.uses_time_zone {
            let (from, to) = (from.catalog_name(), to.catalog_name());
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "cannot convert value from {from} to {to} without time zone usage"
            )
            .hint("Use *_tz() function for time zone support."));
        }
        Ok(Some(cast::convert(from, to, Datum::Int(value), self.env, self.arena)?.int()))
    }

    /// `None` if the two cannot be compared.
    pub(super) fn order(&self, left: &Item, right: &Item) -> Result<Option<Ordering>> {
        Ok(match (left, right) {
            (Item::Json(left), Item::Json(right)) if left.kind() == right.kind() => match left.kind() {
                Kind::Null | Kind::Bool => Some(left.as_bool().cmp(&right.as_bool())),
                Kind::Number => Some(left.as_number().cmp(&right.as_number())),
                Kind::String => Some(left.as_str().cmp(&right.as_str())),
                Kind::Array | Kind::Object => None,
            },
            (Item::Datetime(left_type, left), Item::Datetime(right_type, right))
                if (*left_type == Type::Time) == (*right_type == Type::Time)
                    && let Some(ty) = cast::comparison_type(left_type, right_type) =>
            {
                Some(self.cast_datetime(left_type, &ty, *left)?.cmp(&self.cast_datetime(right_type, &ty, *right)?))
            }
            _ => None,
        })
    }
}
