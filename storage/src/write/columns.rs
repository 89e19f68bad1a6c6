//! Gathers a column's values as an Arrow array of the form that Parquet stores them in.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, Float32Array, Float64Array, Int32Array, Int64Array, LargeBinaryArray,
    LargeListArray, NullBufferBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field as ArrowField, FieldRef};
use wimble_sql::{Class, Datum, Env, Type, io, nested};

/// The most digits of a decimal that 32 and 64 bits hold.
pub const INT32_DIGITS: u8 = 9;
pub const INT64_DIGITS: u8 = 18;

pub struct Column {
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Bool(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    /// 16 bytes each, big-endian.
    Wide(Vec<u8>),
    Bytes(Vec<i64>, Vec<u8>),
    /// The text of a type that Parquet has no exact form for.
    Printed(Vec<i64>, Vec<u8>, Box<(Type, Env)>),
    List(Vec<i64>, Box<Column>),
    Struct(Vec<(String, Column)>),
}

impl Column {
    pub fn new(ty: &Type) -> Self {
        let values = match ty {
            Type::Bool => Values::Bool(Vec::new()),
            Type::Int2 | Type::Int4 | Type::Date | Type::Decimal { precision: ..=INT32_DIGITS, .. } => {
                Values::Int32(Vec::new())
            }
            Type::Decimal { precision: ..=INT64_DIGITS, .. } => Values::Int64(Vec::new()),
            Type::Decimal { .. } | Type::Uuid => Values::Wide(Vec::new()),
            Type::Float4 => Values::Float(Vec::new()),
            Type::Float8 => Values::Double(Vec::new()),
            Type::Array(element) => Values::List(vec![0], Box::new(Self::new(element))),
            Type::Struct(fields) => {
                Values::Struct(fields.iter().map(|field| (field.name.clone(), Self::new(&field.ty))).collect())
            }
            _ if ty.class() == Class::Int => Values::Int64(Vec::new()),
            _ if ty.class() == Class::Text || *ty == Type::Bytea => Values::Bytes(vec![0], Vec::new()),
            _ => Values::Printed(vec![0], Vec::new(), Box::new((ty.clone(), Env::default()))),
        };
        Self { nulls: NullBufferBuilder::new(0), values }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Datum) {
        self.nulls.append(!value.is_null());
        match (&mut self.values, value) {
            (Values::Int32(values), Datum::Int(value)) => values.push(value as i32),
            (Values::Int64(values), Datum::Int(value)) => values.push(value),
            (Values::Int32(values), Datum::Wide(value)) => values.push(value as i32),
            (Values::Int64(values), Datum::Wide(value)) => values.push(value as i64),
            (Values::Double(values), Datum::Float(value)) => values.push(value),
            (Values::Bytes(ends, bytes), Datum::Text(_) | Datum::Bytes(_)) => {
                bytes.extend_from_slice(value.bytes());
                ends.push(bytes.len() as i64);
            }
            (values, _) => values.push_other(value.non_null()),
        }
    }

    /// Gives the values so far, and starts again.
    pub fn take(&mut self, ty: &Type) -> ArrayRef {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        let offsets = |ends: &mut Vec<i64>| {
            let taken = take(ends);
            ends.push(0);
            OffsetBuffer::new(taken.into())
        };
        // Other readers know minus infinity as the greatest number negated.
        let is_time = matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz);
        match &mut self.values {
            Values::Bool(values) => Arc::new(BooleanArray::new(take(values).into(), nulls)),
            Values::Int32(values) => {
                values.iter_mut().filter(|_| is_time).for_each(|value| *value = (*value).max(-i32::MAX));
                Arc::new(Int32Array::new(take(values).into(), nulls))
            }
            Values::Int64(values) => {
                values.iter_mut().filter(|_| is_time).for_each(|value| *value = (*value).max(-i64::MAX));
                Arc::new(Int64Array::new(take(values).into(), nulls))
            }
            Values::Float(values) => Arc::new(Float32Array::new(take(values).into(), nulls)),
            Values::Double(values) => Arc::new(Float64Array::new(take(values).into(), nulls)),
            Values::Wide(bytes) => Arc::new(FixedSizeBinaryArray::new(16, take(bytes).into(), nulls)),
            Values::Bytes(ends, bytes) | Values::Printed(ends, bytes, _) => {
                Arc::new(LargeBinaryArray::new(offsets(ends), take(bytes).into(), nulls))
            }
            Values::List(ends, items) => {
                let items = items.take(ty.element().expect("a list holds an array"));
                Arc::new(LargeListArray::new(field("element", &items), offsets(ends), items, nulls))
            }
            Values::Struct(columns) => {
                let children = columns.iter_mut().zip(ty.fields().unwrap_or_default()).map(|((name, column), own)| {
                    let child = column.take(&own.ty);
                    (field(name, &child), child)
                });
                let (fields, children): (Vec<_>, _) = children.unzip();
                Arc::new(
                    StructArray::try_new_with_length(fields.into(), children, nulls, rows).expect("they are whole"),
                )
            }
        }
    }

    /// Those of its strings, which are all that has no bound.
    pub fn bytes(&self) -> usize {
        match &self.values {
            Values::Bytes(_, bytes) | Values::Printed(_, bytes, _) => bytes.len(),
            Values::List(_, items) => items.bytes() + size_of::<i128>() * items.nulls.len(),
            Values::Struct(columns) => columns.iter().map(|(_, column)| column.bytes()).sum(),
            _ => 0,
        }
    }
}

impl Values {
    fn push_other(&mut self, value: Option<Datum>) {
        match self {
            Values::Bool(values) => values.push(value.is_some_and(Datum::bool)),
            Values::Int32(values) => values.push(value.map_or(0, Datum::int) as i32),
            Values::Int64(values) => values.push(value.map_or(0, Datum::int)),
            Values::Float(values) => values.push(value.map_or(0.0, Datum::float) as f32),
            Values::Double(values) => values.push(value.map_or(0.0, Datum::float)),
            Values::Wide(bytes) => bytes.extend(value.map_or(0, Datum::wide).to_be_bytes()),
            Values::Bytes(ends, bytes) => {
                bytes.extend_from_slice(value.map_or(&[], Datum::bytes));
                ends.push(bytes.len() as i64);
            }
            Values::Printed(ends, bytes, printer) => {
                if let Some(value) = value {
                    io::write_text(&printer.0, value, &printer.1, bytes);
                }
                ends.push(bytes.len() as i64);
            }
            Values::List(ends, items) => {
                value.into_iter().flat_map(nested::array_items).for_each(|item| items.push(item));
                ends.push(items.nulls.len() as i64);
            }
            Values::Struct(columns) => {
                let mut items = value.into_iter().flat_map(nested::row_items);
                columns.iter_mut().for_each(|(_, column)| column.push(items.next().into()));
            }
        }
    }
}

/// Leaves room for as many again.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(values, Vec::with_capacity(values.len()))
}

pub fn field(name: &str, array: &ArrayRef) -> FieldRef {
    Arc::new(ArrowField::new(name, array.data_type().clone(), true))
}
