//! Converts an Arrow array to a chunk of the table's type, which may be wider than the array's own.
//!
//! Nested arrays are converted from the leaves up, a whole child at a time.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, MapArray, UnionArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Decimal128Type, Float64Type, Int64Type, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use arrow::error::ArrowError;
use wimble_sql::cast;
use wimble_sql::datetime::{DATE_INFINITY, DATE_NEG_INFINITY, Interval};
use wimble_sql::function::{Call, Memo};
use wimble_sql::nested::{self, ArrayBuilder};
use wimble_sql::{Arena, Datum, Env, Field, Result, SqlError, Type, bail, error, json};

use super::types::{finite_range, sql_type};
use crate::builder::ChunkBuilder;
use crate::chunk::Chunk;
use crate::drift::settle;
use crate::formats::Column;
use crate::store::File;

const MILLIS_PER_DAY: i64 = 86_400_000;

/// Converts the field of nested structs that `indexes` lead to. Its own type is `from`.
pub fn read_column(file: &File, array: &ArrayRef, indexes: &[usize], from: &Type, column: &Column) -> Result<Chunk> {
    let convert = || {
        let mut array = array.clone();
        for &at in indexes {
            let parent = unpack(&array)?;
            let Some(parent) = parent.as_struct_opt() else { return Err(SqlError::unsupported("a path into a union")) };
            array = masked(&unpack(parent.column(at))?, parent.nulls())?;
        }
        to_chunk(&array, from, &column.ty)
    };
    convert().map_err(|error| {
        let place = format!("column \"{}\" of file \"{}\"", column.path.join("."), file.path);
        SqlError::new(error.state, format!("cannot read {place}: {}", error.message))
    })
}

/// What lies under a NULL struct is NULL, whatever the child holds there.
fn masked(child: &ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
    if parent.is_none() || matches!(child.data_type(), DataType::Null | DataType::Union(..)) {
        return Ok(child.clone());
    }
    let data = child.to_data().into_builder().nulls(NullBuffer::union(parent, child.nulls())).build();
    Ok(make_array(data.map_err(invalid)?))
}

fn invalid(error: ArrowError) -> SqlError {
    error!(DATA_EXCEPTION, "{error}")
}

fn cast_array(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() }).map_err(invalid)
}

fn unpack(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Dictionary(_, values) => cast_array(array, values),
        DataType::RunEndEncoded(_, values) => cast_array(array, values.data_type()),
        _ => Ok(array.clone()),
    }
}

fn to_chunk(array: &ArrayRef, from: &Type, to: &Type) -> Result<Chunk> {
    let array = &unpack(array)?;
    if let Some(union) = array.as_union_opt() {
        return from_union(union, to);
    }
    match (from, to) {
        (Type::Unknown, _) => Ok(Chunk::constant(to, Datum::Null, array.len())),
        (Type::Struct(from), Type::Struct(fields)) => from_struct(array, from, fields, to),
        (Type::Array(from), Type::Array(item)) => from_list(array, from, item, to),
        _ if from == to => from_scalars(array, to),
        _ => {
            let own = settle(from);
            widen(&to_chunk(array, from, &own)?, &own, to)
        }
    }
}

/// Calls `push` for each row that is not NULL.
fn build(array: &dyn Array, ty: &Type, mut push: impl FnMut(&mut ChunkBuilder, usize) -> Result<()>) -> Result<Chunk> {
    let mut builder = ChunkBuilder::new(ty);
    let nulls = array.nulls();
    for row in 0..array.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) { builder.push_null() } else { push(&mut builder, row)? }
    }
    Ok(builder.finish())
}

fn from_struct(array: &ArrayRef, from: &[Field], to: &[Field], ty: &Type) -> Result<Chunk> {
    let child = |field: &Field| {
        let at = from.iter().position(|own| own.name == field.name)?;
        let child = unpack(array.as_struct().column(at)).and_then(|child| masked(&child, array.nulls()));
        Some(child.and_then(|child| to_chunk(&child, &from[at].ty, &field.ty)))
    };
    let children = to.iter().map(|field| child(field).transpose()).collect::<Result<Vec<_>>>()?;
    let mut bytes = Vec::new();
    build(array, ty, |builder, row| {
        bytes.clear();
        for (child, field) in children.iter().zip(to) {
            nested::push_item(&mut bytes, child.as_ref().map(|child| child.value(row, &field.ty)).into());
        }
        builder.push_bytes(&bytes);
        Ok(())
    })
}

fn from_list(array: &ArrayRef, from: &Type, to: &Type, ty: &Type) -> Result<Chunk> {
    use DataType::*;
    let (List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _)) =
        array.data_type()
    else {
        unreachable!("only a list has an array type")
    };
    let lists = cast_array(array, &LargeList(item.clone()))?;
    let lists = lists.as_list::<i64>();
    let items = to_chunk(lists.values(), from, to)?;
    let mut list = ArrayBuilder::default();
    build(lists, ty, |builder, row| {
        list.clear();
        item_rows(lists.value_offsets(), row).for_each(|item| list.push(items.value(item, to)));
        builder.push(list.datum());
        Ok(())
    })
}

fn item_rows<T: Copy + Into<i64>>(offsets: &[T], row: usize) -> Range<usize> {
    offsets[row].into() as usize..offsets[row + 1].into() as usize
}

/// A map is a JSON object, with its keys as text.
fn from_map(maps: &MapArray) -> Result<Chunk> {
    let (key_field, value_field) = maps.entries_fields();
    let keys = to_chunk(maps.keys(), &sql_type(key_field), &Type::Text)?;
    let values = to_chunk(maps.values(), &sql_type(value_field), &Type::Variant)?;
    let (env, mut text) = (Env::default(), Vec::new());
    build(maps, &Type::Variant, |builder, row| {
        text.clear();
        text.push(b'{');
        for entry in item_rows(maps.value_offsets(), row) {
            if text.len() > 1 {
                text.push(b',');
            }
            let Some(key) = keys.value(entry, &Type::Text).non_null() else {
                bail!(DATA_CORRUPTED, "a map's key is null")
            };
            json::to_json(&Type::Text, key, &env, &mut text);
            text.push(b':');
            text.extend_from_slice(values.value(entry, &Type::Variant).non_null().map_or(b"null", Datum::bytes));
        }
        text.push(b'}');
        builder.push_bytes(&text);
        Ok(())
    })
}

/// A union is a column that drifts from row to row.
fn from_union(union: &UnionArray, to: &Type) -> Result<Chunk> {
    let DataType::Union(fields, _) = union.data_type() else { unreachable!("it is a union") };
    let branch =
        |(id, field): (i8, &arrow::datatypes::FieldRef)| Ok((id, to_chunk(union.child(id), &sql_type(field), to)?));
    let branches = fields.iter().map(branch).collect::<Result<hashbrown::HashMap<i8, Chunk>>>()?;
    build(union, to, |builder, row| {
        builder.push(branches[&union.type_id(row)].value(union.value_offset(row), to));
        Ok(())
    })
}

fn from_scalars(array: &ArrayRef, ty: &Type) -> Result<Chunk> {
    match (array.data_type(), ty) {
        (DataType::Map(..), _) => from_map(array.as_map()),
        (_, Type::Interval) => from_intervals(array),
        (_, Type::Uuid) => each(array, ty, |row| {
            let bytes = array.as_fixed_size_binary().value(row).try_into().expect("a UUID has 16 bytes");
            Ok(Datum::Wide(i128::from_be_bytes(bytes)))
        }),
        (_, Type::Float4 | Type::Float8) => {
            let floats = cast_array(array, &DataType::Float64)?;
            let floats = floats.as_primitive::<Float64Type>();
            each(array, ty, |row| Ok(Datum::Float(floats.value(row))))
        }
        (_, &Type::Decimal { precision, scale }) => {
            let decimals = cast_array(array, &DataType::Decimal128(precision, scale as i8))?;
            let decimals = decimals.as_primitive::<Decimal128Type>();
            decimals.validate_decimal_precision(precision).map_err(invalid)?;
            each(array, ty, |row| Ok(Datum::Wide(decimals.value(row))))
        }
        (_, Type::Numeric | Type::Json) => to_chunk(&cast_array(array, &DataType::LargeUtf8)?, &Type::Text, ty),
        (_, Type::Text | Type::Bytea) => {
            let to = if matches!(array.data_type(), DataType::FixedSizeBinary(_)) {
                DataType::LargeBinary
            } else {
                DataType::BinaryView
            };
            let strings = cast_array(&cast_array(array, &to)?, &DataType::BinaryView)?;
            let strings = strings.as_binary_view();
            each(array, ty, |row| match strings.value(row) {
                bytes if *ty == Type::Bytea || simdutf8::basic::from_utf8(bytes).is_ok() => Ok(Datum::Bytes(bytes)),
                _ => bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\""),
            })
        }
        _ => Ok(Chunk::from_ints(&integers(array, ty)?, array.nulls().map(|nulls| nulls.iter().collect()))),
    }
}

fn each<'a>(array: &dyn Array, ty: &Type, value: impl Fn(usize) -> Result<Datum<'a>>) -> Result<Chunk> {
    build(array, ty, |builder, row| value(row).map(|value| builder.push(value)))
}

/// Dates in days, and other times in microseconds, rounded down.
fn integers(array: &ArrayRef, ty: &Type) -> Result<Vec<i64>> {
    use DataType::*;
    let (times, over) = match array.data_type() {
        Date64 => (1, MILLIS_PER_DAY),
        Time32(unit) | Time64(unit) | Timestamp(unit, _) | Duration(unit) => match unit {
            TimeUnit::Second => (1_000_000, 1),
            TimeUnit::Millisecond => (1000, 1),
            TimeUnit::Microsecond => (1, 1),
            TimeUnit::Nanosecond => (1, 1000),
        },
        _ => (1, 1),
    };
    let ints = cast_array(array, &Int64)?;
    let finite = finite_range(ty);
    let convert = |value: Option<i64>| match (ty, value.unwrap_or(0)) {
        // Some writers negate the greatest number for minus infinity.
        (Type::Date, DATE_INFINITY) if over == 1 => Some(DATE_INFINITY),
        (Type::Date, day) if over == 1 && day <= -DATE_INFINITY => Some(DATE_NEG_INFINITY),
        (Type::Timestamp | Type::TimestampTz, i64::MAX) => Some(i64::MAX),
        (Type::Timestamp | Type::TimestampTz, time) if time <= -i64::MAX => Some(i64::MIN),
        (_, value) => Some(value.checked_mul(times)?.div_euclid(over)).filter(|value| finite.contains(value)),
    };
    let converted: Option<_> = ints.as_primitive::<Int64Type>().iter().map(convert).collect();
    converted.ok_or_else(|| error!(DATETIME_FIELD_OVERFLOW, "{ty} out of range"))
}

fn from_intervals(array: &ArrayRef) -> Result<Chunk> {
    let intervals = |value: &dyn Fn(usize) -> (i32, i32, i64)| {
        each(array, &Type::Interval, |row| {
            let (months, days, micros) = value(row);
            Ok(Datum::Wide(Interval { months, days, micros }.to_wide()))
        })
    };
    match array.data_type() {
        DataType::Duration(_) => {
            let micros = integers(array, &Type::Interval)?;
            intervals(&|row| (0, 0, micros[row]))
        }
        DataType::FixedSizeBinary(_) => intervals(&|row| {
            let (parts, _) = array.as_fixed_size_binary().value(row).as_chunks();
            let [months, days, millis] = [0, 1, 2].map(|at| u32::from_le_bytes(parts[at]));
            (months as i32, days as i32, i64::from(millis) * 1000)
        }),
        _ => {
            let parts = cast_array(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
            let parts = parts.as_primitive::<IntervalMonthDayNanoType>().values();
            intervals(&|row| (parts[row].months, parts[row].days, parts[row].nanoseconds.div_euclid(1000)))
        }
    }
}

/// Casts each value, for a column whose type drifted between files or was declared.
fn widen(chunk: &Chunk, from: &Type, to: &Type) -> Result<Chunk> {
    let target = if *to == Type::Drifted { &Type::Text } else { to };
    if from == target {
        return Ok(chunk.clone());
    }
    if !to.is_variant() && cast::coercion(from, target).is_none() {
        bail!(CANNOT_COERCE, "cannot cast type {from} to {to}");
    }
    let (kernel, env, memo) = (cast::kernel(from, target), Env::default(), Memo::default());
    let (mut builder, mut arena) = (ChunkBuilder::new(to), Arena::new());
    for row in 0..chunk.rows {
        arena.reset();
        let (args, types) = (&[chunk.value(row, from)], std::slice::from_ref(from));
        let call = Call { args, types, returns: target, env: &env, arena: &arena, memo: &memo };
        builder.push(if chunk.is_null(row) { Datum::Null } else { kernel(&call)? });
    }
    Ok(builder.finish())
}
