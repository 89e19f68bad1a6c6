//! The SQL type of each Arrow type.

use std::ops::RangeInclusive;

use arrow::datatypes::{DataType, Field as ArrowField, Fields};
use hashbrown::{HashMap, HashSet};
use wimble_sql::datetime::{DATES, MICROS_PER_DAY, TIMESTAMPS};
use wimble_sql::{DECIMAL_DIGITS_MAX, Field, Type};

use crate::formats::Outline;

/// The key of a field's metadata that names its extension type.
pub const EXTENSION: &str = "ARROW:extension:name";
pub const UUID: &str = "arrow.uuid";
pub const JSON: &str = "arrow.json";
/// Parquet's months, days and milliseconds, for which Arrow has no type of the same layout.
pub const PARQUET_INTERVAL: &str = "parquet.interval";

/// A name that is repeated gets a number: `a`, `a_2`.
pub fn sql_fields(fields: &Fields) -> Vec<Field> {
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name().clone()).collect();
    let mut last_numbers = HashMap::new();
    let sql_field = |field: &ArrowField| {
        let mut name = field.name().clone();
        let last = last_numbers.entry(name.clone()).and_modify(|last| *last += 1).or_insert(1);
        if *last > 1 {
            let mut numbered = (*last..).map(|number| format!("{name}_{number}"));
            name = numbered.find(|name| taken.insert(name.clone())).expect("numbers do not run out");
        }
        Field::new(name, sql_type(field))
    };
    fields.iter().map(|field| &**field).map(sql_field).collect()
}

pub fn outlines(fields: &Fields) -> Vec<Outline> {
    fn within(data_type: &DataType) -> Vec<Outline> {
        match data_type {
            DataType::Struct(fields) => outlines(fields),
            DataType::List(item) | DataType::LargeList(item) => within(item.data_type()),
            DataType::Map(entry, _) => within(entry.data_type()).pop().map(|value| value.fields).unwrap_or_default(),
            _ => Vec::new(),
        }
    }
    let id = |field: &ArrowField| field.metadata().get(parquet::arrow::PARQUET_FIELD_ID_META_KEY)?.parse().ok();
    fields.iter().map(|it| Outline { name: it.name().clone(), id: id(it), fields: within(it.data_type()) }).collect()
}

pub fn sql_type(field: &ArrowField) -> Type {
    use DataType::*;
    let annotation = field.metadata().get(EXTENSION).or(field.metadata().get("logicalType"));
    match (field.data_type(), annotation.map(|name| &**name)) {
        (FixedSizeBinary(16), Some(UUID | "uuid")) => Type::Uuid,
        (FixedSizeBinary(12), Some(PARQUET_INTERVAL)) => Type::Interval,
        (Utf8 | LargeUtf8 | Utf8View, Some(JSON)) => Type::Json,
        (data_type, _) => plain_type(data_type),
    }
}

fn plain_type(data_type: &DataType) -> Type {
    use DataType::*;
    match data_type {
        Null => Type::Unknown,
        Boolean => Type::Bool,
        Int8 | Int16 | UInt8 => Type::Int2,
        Int32 | UInt16 => Type::Int4,
        Int64 | UInt32 => Type::Int8,
        UInt64 => Type::Decimal { precision: 20, scale: 0 },
        Float16 | Float32 => Type::Float4,
        Float64 => Type::Float8,
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)) => match u8::try_from(scale) {
            Ok(scale) if precision <= DECIMAL_DIGITS_MAX && scale <= precision => Type::Decimal { precision, scale },
            _ => Type::Numeric,
        },
        Date32 | Date64 => Type::Date,
        Time32(_) | Time64(_) => Type::Time,
        Timestamp(_, None) => Type::Timestamp,
        Timestamp(_, Some(_)) => Type::TimestampTz,
        Duration(_) | Interval(_) => Type::Interval,
        Utf8 | LargeUtf8 | Utf8View => Type::Text,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Bytea,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            Type::array(sql_type(item))
        }
        Struct(fields) => Type::Struct(sql_fields(fields).into()),
        Map(..) => Type::Variant,
        Union(fields, _) => {
            fields.iter().fold(Type::Unknown, |merged, (_, field)| crate::drift::merge(&merged, &sql_type(field)))
        }
        Dictionary(_, values) => plain_type(values),
        RunEndEncoded(_, values) => sql_type(values),
    }
}

/// The finite values of a type that is held in 64 bits. A file can store others, and SQL's functions expect none.
pub fn finite_range(ty: &Type) -> RangeInclusive<i64> {
    match *ty {
        Type::Int2 => i16::MIN.into()..=i16::MAX.into(),
        Type::Date => DATES.start..=DATES.end - 1,
        Type::Time => 0..=MICROS_PER_DAY,
        Type::Timestamp | Type::TimestampTz => TIMESTAMPS.start..=TIMESTAMPS.end - 1,
        Type::Decimal { precision, .. } if let Some(end) = 10_i64.checked_pow(precision.into()) => 1 - end..=end - 1,
        _ => i64::MIN..=i64::MAX,
    }
}

/// The index at each level, and the type at the end, of a path of names that the fields have.
pub fn locate<'a>(mut fields: &'a [Field], path: &[String]) -> (Vec<usize>, &'a Type) {
    let mut ty = &Type::Unknown;
    let descend = |name: &String| {
        let at = fields.iter().position(|field| field.name == *name).expect("the file has the column");
        ty = &fields[at].ty;
        fields = ty.fields().unwrap_or_default();
        at
    };
    (path.iter().map(descend).collect(), ty)
}
