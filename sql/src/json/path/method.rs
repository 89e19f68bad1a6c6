//! A path's item methods, such as `.double()` and `.datetime()`.

use super::evaluate::Flow;
use super::item::Item;
use super::{Conversion, Query, Stop};
use crate::json::{Builder, Document, Jsonb, Kind};
use crate::numeric::{Numeric, Rounding};
use crate::{Datum, Result, SqlError, Type, bail, cast, error, io};

fn only_for(name: &str, operand: &str) -> SqlError {
    error!(NON_NUMERIC_SQL_JSON_ITEM, "jsonpath item method .{name}() can only be applied to {operand}")
}

impl<'a> Query<'a> {
    /// An object's `id` is its place in the root value, which tells it from all others there.
    pub(super) fn key_values(&self, object: Option<Jsonb<'a>>) -> Result<Vec<Item<'a>>> {
        let Some(object) = object else {
            bail!(SQL_JSON_OBJECT_NOT_FOUND, "jsonpath item method .keyvalue() can only be applied to an object")
        };
        let address = |value: Jsonb| value.datum().bytes().as_ptr().addr() as i64;
        let id = Numeric::from((address(object) - address(self.root)).abs());
        let pairs = object.members().map(|(key, value)| {
            let mut pair = Builder::default();
            pair.open(Kind::Object).key("id").number(&id).key("key").string(key).key("value").value(value);
            pair.close().finish(self.arena).map(Item::Json)
        });
        pairs.collect()
    }

    pub(super) fn convert(&self, name: &str, conversion: &Conversion, item: &Item<'a>) -> Flow<Item<'a>> {
        let number = || item.as_number().ok_or_else(|| only_for(name, "a numeric value"));
        let read = |ty: &Type| self.read_as(name, ty, item);
        let read_finite = |ty: &Type| {
            let value = read(ty)?;
            let number = if ty.is_float() { Numeric::from_f64(value.float()) } else { Numeric::from_datum(ty, value) };
            if !number.is_finite() {
                bail!(NON_NUMERIC_SQL_JSON_ITEM, "NaN or Infinity is not allowed for jsonpath item method .{name}()");
            }
            Ok(number)
        };
        Ok(match conversion {
            Conversion::Abs => self.number(&number()?.abs())?,
            Conversion::Floor => self.number(&number()?.rescale(0, Rounding::Floor))?,
            Conversion::Ceiling => self.number(&number()?.rescale(0, Rounding::Ceiling))?,
            Conversion::Double => {
                let converted = read_finite(&Type::Float8)?;
                self.number(&item.as_number().unwrap_or(converted))?
            }
            Conversion::Number(None) => self.number(&read_finite(&Type::Numeric)?)?,
            &Conversion::Number(Some((precision, scale))) => {
                let scale = scale.unwrap_or(0);
                if !(1..=1000).contains(&precision) || !(-1000..=1000).contains(&scale) {
                    let message = "NUMERIC precision must be between 1 and 1000, and scale between -1000 and 1000";
                    return Err(Stop::Fatal(error!(INVALID_PARAMETER_VALUE, "{message}")));
                }
                let constrained = read_finite(&Type::Numeric)?.constrain(precision, scale);
                self.number(&constrained.map_err(|_| self.invalid_argument(name, &Type::Numeric, item))?)?
            }
            Conversion::Integer(ty) => self.number(&read_finite(ty)?)?,
            Conversion::Boolean if item.of_kind(Kind::Bool).is_some() => item.clone(),
            Conversion::Boolean => Item::Json(Jsonb::from_bool(match item.as_number() {
                Some(number) if number.scale() == Some(0) => read(&Type::Int4)?.bool(),
                _ => read(&Type::Bool)?.bool(),
            })),
            Conversion::String => self.string(
                self.scalar_text(item)?
                    .ok_or_else(|| only_for(name, "a boolean, string, numeric, or datetime value"))?,
            )?,
            Conversion::Datetime(method) => self.datetime(name, method, item)?,
        })
    }

    fn scalar_text(&self, item: &Item<'a>) -> Result<Option<&'a str>> {
        let value = self.to_jsonb(item)?;
        let text = if value.kind().is_scalar() { Document::Binary(value).to_text(self.arena)? } else { Datum::Null };
        Ok(text.non_null().map(Datum::text))
    }

    fn invalid_argument(&self, name: &str, ty: &Type, item: &Item<'a>) -> SqlError {
        let text = self.scalar_text(item).ok().flatten().unwrap_or_default();
        error!(
            NON_NUMERIC_SQL_JSON_ITEM,
            "argument \"{text}\" of jsonpath item method .{name}() is invalid for type {ty}"
        )
    }

    /// Casts a number, or parses a string.
    fn read_as(&self, name: &str, ty: &Type, item: &Item<'a>) -> Result<Datum<'a>> {
        let value = match (item.as_number(), item.as_str()) {
            (Some(_), _) if *ty == Type::Bool => return Err(self.invalid_argument(name, ty, item)),
            (Some(number), _) => cast::convert(&Type::Numeric, ty, number.to_datum(self.arena), self.env, self.arena),
            (_, Some(string)) => io::parse_text(ty, string, self.env, self.arena),
            _ => return Err(only_for(name, "a string or numeric value")),
        };
        value.map_err(|_| self.invalid_argument(name, ty, item))
    }
}
