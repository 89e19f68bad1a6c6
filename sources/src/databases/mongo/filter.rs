//! Filters in MongoDB's language.
//!
//! MongoDB looks into arrays, and compares only values of like kinds. So a test is sent only for a field that has held
//! one family of scalars, below fields that have held only objects.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::spec::ElementType as Kind;
use mongodb::bson::{Bson, DateTime, Document, doc};
use wimble_sql::numeric::Numeric;
use wimble_sql::pushdown::{Filter, Support, Test};
use wimble_sql::{Env, Type, Value, io};
use wimble_storage::table::column_type;

use super::collection::Collection;
use super::shape::Shape;
use super::values::MICROS_PER_MILLI;

/// From here on, a `long` may be rounded when it is read as a double.
const EXACT_DOUBLE_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

impl Collection {
    pub(super) fn translate(&self, filter: &Filter) -> Option<(Document, Support)> {
        let (operator, parts) = match filter {
            Filter::Test(column, test) => return self.translate_test(column, test),
            Filter::All(parts) => ("$and", parts),
            Filter::Any(parts) => ("$or", parts),
        };
        let (parts, support): (Vec<_>, Vec<_>) = parts.iter().map(|it| self.translate(it)).collect::<Option<_>>()?;
        Some((doc! { operator: parts }, support.into_iter().min()?))
    }

    fn translate_test(&self, column: &[u32], test: &Test) -> Option<(Document, Support)> {
        let (path, shape) = (self.address(column)?, self.shape_of(column));
        let ty = column_type(&self.fields, column);
        if shape.has(Kind::Array) || shape.has(Kind::Undefined) || ty.fields().is_some() {
            return None;
        }
        let all = |values: &[Value]| values.iter().map(|value| constant(shape, ty, value)).collect::<Option<Vec<_>>>();
        let condition = match test {
            Test::Null => doc! { "$eq": null },
            Test::NotNull => doc! { "$ne": null },
            Test::In(values) => doc! { "$in": all(values)? },
            Test::NotIn(values) => doc! { "$nin": ([all(values)?, vec![Bson::Null]].concat()) },
            Test::Below { value, or_equal } => {
                let (value, or_equal) = whole_millis(ty, value).map_or((value.clone(), *or_equal), |it| (it, true));
                doc! { (if or_equal { "$lte" } else { "$lt" }): constant(shape, ty, &value)? }
            }
            Test::Above { value, or_equal } => {
                let (value, or_equal) = whole_millis(ty, value).map_or((value.clone(), *or_equal), |it| (it, false));
                doc! { (if or_equal { "$gte" } else { "$gt" }): constant(shape, ty, &value)? }
            }
        };
        let support = match test {
            _ if !self.has_collation || *ty != Type::Text => Support::Exact,
            Test::Null | Test::NotNull => Support::Exact,
            Test::In(_) => Support::Loose,
            _ => return None,
        };
        let mut filter = doc! { &path: condition };
        // To MongoDB, NaN is neither above nor below a number.
        if matches!(test, Test::Above { .. }) && matches!(ty, Type::Float8 | Type::Numeric) {
            filter = doc! { "$or": [filter, { path: f64::NAN }] };
        }
        Some((filter, support))
    }
}

/// The last date that MongoDB can hold before a timestamp, if it cannot hold that one.
fn whole_millis(ty: &Type, value: &Value) -> Option<Value> {
    let (Type::Timestamp, &Value::Int(micros)) = (ty, value) else { return None };
    let rest = Some(micros.rem_euclid(MICROS_PER_MILLI)).filter(|&rest| rest > 0)?;
    micros.checked_sub(rest).map(Value::Int)
}

/// The value as one that MongoDB compares with all that the field has held just as Wimble does, if there is one.
fn constant(shape: &Shape, ty: &Type, value: &Value) -> Option<Bson> {
    Some(match (ty, value) {
        (Type::Bool, &Value::Int(truth)) => (truth != 0).into(),
        (Type::Int8, &Value::Int(number)) => number.into(),
        (Type::Float8, &Value::Float(number)) if !shape.has(Kind::Decimal128) && !number.is_nan() => {
            (!shape.has(Kind::Int64) || number.abs() < EXACT_DOUBLE_LIMIT).then_some(number)?.into()
        }
        (Type::Numeric, _) if !Numeric::from_datum(ty, value.datum()).is_nan() => {
            Bson::Decimal128(io::to_text(ty, value.datum(), &Env::default()).parse().ok()?)
        }
        (Type::Text, Value::Text(text)) if shape.is_only(&[Kind::String]) => (&**text).into(),
        (Type::Bytea, Value::Bytes(bytes)) if shape.is_only(&[Kind::ObjectId]) => {
            ObjectId::from_bytes((**bytes).try_into().ok()?).into()
        }
        (Type::Timestamp, &Value::Int(micros)) if shape.is_only(&[Kind::DateTime]) => {
            DateTime::from_millis((micros % MICROS_PER_MILLI == 0).then_some(micros / MICROS_PER_MILLI)?).into()
        }
        _ => return None,
    })
}
