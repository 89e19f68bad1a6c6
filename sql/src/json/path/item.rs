//! What a path yields: a JSON value, or a date or time that a method made of one.

use std::cmp::Ordering;

use super::Query;
use super::datetime::Datetime;
use crate::json::{Jsonb, Kind};
use crate::numeric::Numeric;
use crate::{Result, Type, cast};

#[derive(Clone, Debug)]
pub enum Item<'a> {
    Json(Jsonb<'a>),
    Datetime(Datetime),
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
            Item::Datetime(datetime) => datetime.to_jsonb(self),
        }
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
            (Item::Datetime(left), Item::Datetime(right))
                if (left.ty == Type::Time) == (right.ty == Type::Time)
                    && let Some(ty) = cast::comparison_type(&left.ty, &right.ty) =>
            {
                Some(left.value_as(&ty, self)?.cmp(&right.value_as(&ty, self)?))
            }
            _ => None,
        })
    }
}
