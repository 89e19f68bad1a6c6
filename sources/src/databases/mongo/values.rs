//! Turns BSON into values of the type that its column has.

use mongodb::bson::{Bson, RawBsonRef, RawDocument};
use wimble_sql::datetime::{MICROS_PER_SECOND, TIMESTAMPS};
use wimble_sql::nested::{self, ArrayBuilder};
use wimble_sql::numeric::Numeric;
use wimble_sql::{Arena, Datum, Env, Field, Result, SqlError, Type, bail, cast, error, json};
use wimble_storage::drift;

use crate::databases::failure;

pub const MICROS_PER_MILLI: i64 = 1000;
/// Twice what MongoDB stores.
const DEPTH_MAX: usize = 200;

pub fn deeper(depth: usize) -> Result<usize> {
    if depth >= DEPTH_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "a document nests more than {DEPTH_MAX} levels deep");
    }
    Ok(depth + 1)
}

pub fn changed() -> SqlError {
    error!(SERIALIZATION_FAILURE, "a document does not have the types that were found for its collection")
        .hint("Run the statement again if the collection was being changed, or raise any schemaSampleSize.")
}

#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub arena: &'a Arena,
    pub env: &'a Env,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub fn value(self, ty: &Type, value: RawBsonRef<'a>) -> Result<Datum<'a>> {
        Ok(match (ty, value) {
            (_, RawBsonRef::Null | RawBsonRef::Undefined) => Datum::Null,
            (Type::Int8, RawBsonRef::Int32(number)) => Datum::Int(number.into()),
            (Type::Int8, RawBsonRef::Int64(number)) => Datum::Int(number),
            (Type::Float8, RawBsonRef::Double(number)) => Datum::Float(number),
            (Type::Text | Type::Drifted, RawBsonRef::String(text)) => Datum::Text(text),
            _ => return self.other_value(ty, value),
        })
    }

    fn other_value(self, ty: &Type, value: RawBsonRef<'a>) -> Result<Datum<'a>> {
        match (ty, value) {
            (Type::Variant | Type::Mixed, _) => {
                let mut text = Vec::new();
                self.write_json(value, &mut text, 0)?;
                Ok(Datum::Text(self.arena.alloc_str(&String::from_utf8_lossy(&text))))
            }
            (Type::Struct(fields), RawBsonRef::Document(document)) => self.object(fields, document),
            (Type::Array(item), RawBsonRef::Array(items)) => {
                let mut array = ArrayBuilder::default();
                for value in items {
                    array.push(self.value(item, value.map_err(failure)?)?);
                }
                Ok(array.datum().copy_to(self.arena))
            }
            _ => match self.scalar(value)? {
                (own, value) if own == *ty => Ok(value),
                (own, value) if drift::merge(&own, ty) == *ty => {
                    cast::convert(&own, if ty.is_string() { &Type::Text } else { ty }, value, self.env, self.arena)
                }
                _ => Err(changed()),
            },
        }
    }

    /// Of duplicate keys the first wins, as in MongoDB's own filters.
    fn object(self, fields: &[Field], document: &'a RawDocument) -> Result<Datum<'a>> {
        let (items, mut expected) = (self.arena.alloc_slice_fill_copy(fields.len(), None), 0);
        for element in document {
            let (name, value) = element.map_err(failure)?;
            let position = (expected..fields.len()).chain(0..expected).find(|&at| fields[at].name == name.as_str());
            if let Some(position) = position.filter(|&position| items[position].is_none()) {
                items[position] = Some(self.value(&fields[position].ty, value)?);
                expected = position + 1;
            }
        }
        Ok(nested::row(self.arena, items.iter().map(|item| item.unwrap_or(Datum::Null))))
    }

    fn scalar(self, value: RawBsonRef<'a>) -> Result<(Type, Datum<'a>)> {
        let text = |text: &str| (Type::Text, Datum::Text(self.arena.alloc_str(text)));
        Ok(match value {
            RawBsonRef::Document(_) | RawBsonRef::Array(_) => return Err(changed()),
            RawBsonRef::Null | RawBsonRef::Undefined => (Type::Unknown, Datum::Null),
            RawBsonRef::Boolean(value) => (Type::Bool, value.into()),
            RawBsonRef::Int32(number) => (Type::Int8, Datum::Int(number.into())),
            RawBsonRef::Int64(number) => (Type::Int8, Datum::Int(number)),
            RawBsonRef::Double(number) => (Type::Float8, Datum::Float(number)),
            RawBsonRef::Decimal128(number) => {
                (Type::Numeric, Numeric::parse(&number.to_string())?.to_typed(&Type::Numeric, self.arena)?)
            }
            RawBsonRef::DateTime(moment) => match moment.timestamp_millis().checked_mul(MICROS_PER_MILLI) {
                Some(micros) if TIMESTAMPS.contains(&micros) => (Type::Timestamp, Datum::Int(micros)),
                _ => bail!(DATETIME_FIELD_OVERFLOW, "timestamp out of range: {} ms", moment.timestamp_millis()),
            },
            RawBsonRef::Timestamp(stamp) => (Type::Timestamp, Datum::Int(i64::from(stamp.time) * MICROS_PER_SECOND)),
            RawBsonRef::ObjectId(id) => (Type::Bytea, Datum::Bytes(self.arena.alloc_slice_copy(&id.bytes()))),
            RawBsonRef::Binary(binary) => (Type::Bytea, Datum::Bytes(binary.bytes)),
            RawBsonRef::String(text) | RawBsonRef::Symbol(text) | RawBsonRef::JavaScriptCode(text) => {
                (Type::Text, text.into())
            }
            RawBsonRef::JavaScriptCodeWithScope(script) => (Type::Text, script.code.into()),
            RawBsonRef::RegularExpression(regex) => text(&format!("/{}/{}", regex.pattern, regex.options)),
            RawBsonRef::DbPointer(_) => {
                text(&serde_json::to_string(&Bson::try_from(value).map_err(failure)?).map_err(failure)?)
            }
            RawBsonRef::MinKey => text("MinKey"),
            RawBsonRef::MaxKey => text("MaxKey"),
        })
    }

    fn write_json(self, value: RawBsonRef<'a>, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        let (elements, [open, close]) = match value {
            RawBsonRef::Document(document) => (document.iter_elements(), *b"{}"),
            RawBsonRef::Array(items) => (items.iter_elements(), *b"[]"),
            _ => return self.scalar(value).map(|(ty, value)| json::to_json(&ty, value, self.env, out)),
        };
        out.push(open);
        for (index, element) in elements.enumerate() {
            let element = element.map_err(failure)?;
            out.extend((index > 0).then_some(b','));
            if open == b'{' {
                json::to_json(&Type::Text, element.key().as_str().into(), self.env, out);
                out.push(b':');
            }
            self.write_json(element.value().map_err(failure)?, out, deeper(depth)?)?;
        }
        out.push(close);
        Ok(())
    }
}
