//! The Arrow schema to read a file with, which departs from the Arrow reader's own where that would lose something.

use std::ops::Range;
use std::slice::Iter;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaDataOptions;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::footer;
use super::source::Source;
use crate::formats::arrow::types::{EXTENSION, JSON, PARQUET_INTERVAL, UUID};

pub fn load(source: &Source) -> Result<ArrowReaderMetadata> {
    let read =
        |options| ArrowReaderMetadata::try_new(footer::read(source, &options)?.into(), ArrowReaderOptions::new());
    let mut metadata = read(ParquetMetaDataOptions::new())?;
    let stored = metadata.metadata().file_metadata().schema_descr_ptr();
    if stored.columns().iter().any(|leaf| leaf.converted_type() == ConvertedType::INTERVAL) {
        let schema = SchemaDescriptor::new(intervals_as_bytes(&stored.root_schema_ptr())?);
        metadata = read(ParquetMetaDataOptions::new().with_schema(schema.into()))?;
    }
    let leaves = &mut stored.columns().iter();
    let fields: Fields = metadata.schema().fields().iter().map(|field| adjust(field, leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
}

/// The Arrow reader drops an interval's months, so it must not know that these are intervals.
fn intervals_as_bytes(node: &TypePtr) -> Result<TypePtr> {
    let info = node.get_basic_info();
    let rebuilt = if node.is_group() {
        let group = Type::group_type_builder(info.name())
            .with_converted_type(info.converted_type())
            .with_logical_type(info.logical_type_ref().cloned())
            .with_fields(node.get_fields().iter().map(intervals_as_bytes).collect::<Result<_>>()?);
        if info.has_repetition() { group.with_repetition(info.repetition()) } else { group }.build()
    } else if info.converted_type() == ConvertedType::INTERVAL {
        let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
        bytes.with_repetition(info.repetition()).build()
    } else {
        return Ok(node.clone());
    };
    rebuilt.map(Arc::new)
}

fn adjust(field: &FieldRef, leaves: &mut Iter<ColumnDescPtr>) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| adjust(field, leaves)).collect()),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            List(adjust(item, leaves))
        }
        Map(entries, sorted) => Map(adjust(entries, leaves), *sorted),
        _ => return leaves.next().map_or_else(|| field.clone(), |leaf| adjust_leaf(field, leaf).into()),
    };
    Field::clone(field).with_data_type(data_type).into()
}

fn adjust_leaf(field: &Field, leaf: &ColumnDescPtr) -> Field {
    use DataType::*;
    let values = if let Dictionary(_, values) = field.data_type() { values } else { field.data_type() };
    let data_type = match values {
        // Nanoseconds would wrap outside the years 1677 to 2262.
        Timestamp(_, zone) if leaf.physical_type() == Physical::INT96 => Timestamp(TimeUnit::Microsecond, zone.clone()),
        Binary if leaf.converted_type() == ConvertedType::ENUM => Utf8View,
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        other => other.clone(),
    };
    let extension = match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Uuid), _) => Some(UUID),
        (_, ConvertedType::JSON) => Some(JSON),
        (_, ConvertedType::INTERVAL) => Some(PARQUET_INTERVAL),
        _ => None,
    };
    let mut field = field.clone().with_data_type(data_type);
    if let Some(extension) = extension {
        field.metadata_mut().insert(EXTENSION.to_string(), extension.to_string());
    }
    field
}

/// The leaves within the field of nested structs that the indexes lead to, and its type.
pub fn leaves<'a>(fields: &'a Fields, indexes: &[usize]) -> (Range<usize>, &'a DataType) {
    let before: usize = fields[..indexes[0]].iter().map(|field| leaf_count(field.data_type())).sum();
    match fields[indexes[0]].data_type() {
        DataType::Struct(fields) if indexes.len() > 1 => {
            let (within, data_type) = leaves(fields, &indexes[1..]);
            (before + within.start..before + within.end, data_type)
        }
        data_type => (before..before + leaf_count(data_type), data_type),
    }
}

fn leaf_count(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        DataType::List(item) | DataType::Map(item, _) => leaf_count(item.data_type()),
        _ => 1,
    }
}
