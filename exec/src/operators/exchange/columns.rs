//! Stored rows to Arrow arrays, and those to chunks. Integers travel at the narrowest width that their form allows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, PrimitiveArray, RecordBatch, RecordBatchOptions, make_view,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::*;
use wimble_sql::{Class, Result, SqlError, Type};
use wimble_storage::builder::ChunkBuilder;
use wimble_storage::chunk::{Chunk, Data};

use crate::form::{Range, Repr};
use crate::runtime::rows::{Field, Row};
use crate::runtime::view::View;

/// The strings must be under 4 GiB in all.
pub fn to_batch(fields: &[Field], rows: &[Row]) -> Result<RecordBatch> {
    let arrays = Vec::from_iter(fields.iter().map(|field| to_array(field, rows)));
    let schema = arrays.iter().map(|array| arrow::datatypes::Field::new("", array.data_type().clone(), true));
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(Vec::from_iter(schema))), arrays, &options)
        .map_err(|error| SqlError::internal(error.to_string()))
}

fn to_array(field: &Field, rows: &[Row]) -> ArrayRef {
    fn numbers<T: ArrowPrimitiveType>(field: &Field, rows: &[Row], number: impl Fn(i128) -> T::Native) -> ArrayRef {
        let values = rows.iter().map(|&row| number(if field.is_null(row) { 0 } else { field.bits(row) }));
        Arc::new(PrimitiveArray::<T>::new(Vec::from_iter(values).into(), nulls(field, rows)))
    }
    let may_narrow = field.form.ty.class() == Class::Int || matches!(field.form.ty, Type::Decimal { .. });
    let fits =
        |range: &Range, bits: u32| may_narrow && range.within(Range::new(-1 << (bits - 1), (1 << (bits - 1)) - 1));
    match &field.form.repr {
        Repr::Int(range) if fits(range, 8) => numbers::<Int8Type>(field, rows, |bits| bits as i8),
        Repr::Int(range) if fits(range, 16) => numbers::<Int16Type>(field, rows, |bits| bits as i16),
        Repr::Int(range) if fits(range, 32) => numbers::<Int32Type>(field, rows, |bits| bits as i32),
        Repr::Int(range) if fits(range, 64) || field.form.ty.class() == Class::Int => {
            numbers::<Int64Type>(field, rows, |bits| bits as i64)
        }
        Repr::Int(_) => numbers::<Decimal128Type>(field, rows, |bits| bits),
        Repr::Float => numbers::<Float64Type>(field, rows, |bits| f64::from_bits(bits as u64)),
        Repr::View { .. } | Repr::Code(_) => {
            let mut data = Vec::new();
            let views = Vec::from_iter(rows.iter().map(|&row| {
                let (bytes, offset) = (string(field, row), data.len() as u32);
                if bytes.len() > View::INLINE_BYTES {
                    data.extend_from_slice(bytes);
                }
                make_view(bytes, 0, offset)
            }));
            Arc::new(BinaryViewArray::new(views.into(), vec![data.into()], nulls(field, rows)))
        }
    }
}

/// It is empty for a NULL and for a number.
#[inline]
pub fn string(field: &Field, row: Row) -> &[u8] {
    match &field.form.repr {
        Repr::View { .. } if !field.is_null(row) => field.bytes(row),
        Repr::Code(dictionary) if !field.is_null(row) => dictionary.bytes(field.bits(row) as usize),
        _ => &[],
    }
}

fn nulls(field: &Field, rows: &[Row]) -> Option<NullBuffer> {
    field.present.map(|_| BooleanBuffer::collect_bool(rows.len(), |at| !field.is_null(rows[at])).into())
}

pub fn to_chunk(array: &ArrayRef, ty: &Type) -> Result<Chunk> {
    let (rows, nulls) = (array.len(), array.nulls().filter(|nulls| nulls.null_count() > 0).cloned());
    Ok(match (array.data_type(), ty.class()) {
        (DataType::Int8, Class::Int | Class::Wide) => {
            Chunk::from_ints(array.as_primitive::<Int8Type>().values(), nulls)
        }
        (DataType::Int16, Class::Int | Class::Wide) => {
            Chunk::from_ints(array.as_primitive::<Int16Type>().values(), nulls)
        }
        (DataType::Int32, Class::Int | Class::Wide) => {
            Chunk::from_ints(array.as_primitive::<Int32Type>().values(), nulls)
        }
        (DataType::Int64, Class::Int | Class::Wide) => {
            Chunk::from_ints(array.as_primitive::<Int64Type>().values(), nulls)
        }
        (DataType::Decimal128(..), Class::Wide) => {
            let mut builder = ChunkBuilder::new(ty);
            for value in array.as_primitive::<Decimal128Type>() {
                builder.push(value.map_or(wimble_sql::Datum::Null, wimble_sql::Datum::Wide));
            }
            builder.finish()
        }
        (DataType::Float64, Class::Float) => {
            Chunk { rows, nulls, data: Data::Float(array.as_primitive::<Float64Type>().values().clone()) }
        }
        (DataType::BinaryView, Class::Text | Class::Bytes) if array.as_binary_view().data_buffers().len() <= 1 => {
            Chunk { rows, nulls, data: Data::Strings(array.as_binary_view().clone()) }
        }
        (sent, _) => return Err(SqlError::internal(format!("a node sent {sent} for a column of type {ty}"))),
    })
}
