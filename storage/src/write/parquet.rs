//! Parquet, in types that any reader knows. Row groups are encoded apart from the file that they then join.

use std::io;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use wimble_sql::{Datum, Field, Result, SqlError, Type};

use super::columns::{self, Column, INT32_DIGITS, INT64_DIGITS};

pub const COMPRESSIONS: &[&str] = &["none", "snappy", "gzip", "zstd", "lz4", "brotli"];

/// Rows that are gathered before they are encoded. Few enough that they stay in the processor's cache.
const BATCH_ROWS: usize = 2048;

/// A row group ends early once its strings take this much, since a reader holds a column of it whole.
const GROUP_STRING_BYTES: usize = 128 << 20;

/// A larger dictionary of numbers saves little room, and takes most of the time to write them.
const NUMBER_DICTIONARY_BYTES: usize = 32 << 10;

/// Turns rows into row groups.
pub struct Encoder {
    fields: Vec<Field>,
    compression: Compression,
    batch: Vec<Column>,
    batch_rows: usize,
    /// One for each leaf of the open row group, once it has rows.
    writers: Vec<ArrowColumnWriter>,
    group_bytes: usize,
    groups: Vec<Vec<ArrowColumnChunk>>,
}

impl Encoder {
    pub fn new(fields: &[Field], compression: &str) -> Self {
        let compression = match compression {
            "snappy" => Compression::SNAPPY,
            "gzip" => Compression::GZIP(Default::default()),
            "zstd" => Compression::ZSTD(Default::default()),
            "lz4" => Compression::LZ4_RAW,
            "brotli" => Compression::BROTLI(Default::default()),
            _ => Compression::UNCOMPRESSED,
        };
        let batch = fields.iter().map(|field| Column::new(&field.ty)).collect();
        let (writers, groups) = Default::default();
        Self { fields: fields.to_vec(), compression, batch, batch_rows: 0, writers, group_bytes: 0, groups }
    }

    #[inline]
    pub fn push(&mut self, row: &[Datum]) -> Result<()> {
        self.batch.iter_mut().zip(row).for_each(|(column, value)| column.push(*value));
        self.batch_rows += 1;
        if self.batch_rows == BATCH_ROWS {
            self.encode_batch().map_err(failure)?;
            if self.group_bytes >= GROUP_STRING_BYTES {
                self.end_group()?;
            }
        }
        Ok(())
    }

    pub fn has_ended_a_group(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn end_group(&mut self) -> Result<()> {
        if self.batch_rows > 0 {
            self.encode_batch().map_err(failure)?;
        }
        if !self.writers.is_empty() {
            let chunks = self.writers.drain(..).map(ArrowColumnWriter::close).collect::<Result<_, _>>();
            self.groups.push(chunks.map_err(failure)?);
        }
        self.group_bytes = 0;
        Ok(())
    }

    fn encode_batch(&mut self) -> Result<(), ParquetError> {
        self.group_bytes += self.batch.iter().map(Column::bytes).sum::<usize>();
        self.batch_rows = 0;
        let arrays: Vec<_> = self.batch.iter_mut().zip(&self.fields).map(|(batch, own)| batch.take(&own.ty)).collect();
        if self.writers.is_empty() {
            self.writers = self.start_group(&arrays)?;
        }
        let mut writers = self.writers.iter_mut();
        for array in &arrays {
            for leaf in compute_leaves(&columns::field("", array), array)? {
                writers.next().expect("each leaf has a writer").write(&leaf)?;
            }
        }
        Ok(())
    }

    fn start_group(&self, first: &[ArrayRef]) -> Result<Vec<ArrowColumnWriter>, ParquetError> {
        let (schema, mut properties) = (schema(&self.fields)?, properties().set_compression(self.compression));
        for leaf in SchemaDescriptor::new(schema.clone()).columns() {
            if leaf.physical_type() != Physical::BYTE_ARRAY {
                properties =
                    properties.set_column_dictionary_page_size_limit(leaf.path().clone(), NUMBER_DICTIONARY_BYTES);
            }
        }
        let fields = self.fields.iter().zip(first).map(|(field, array)| columns::field(&field.name, array));
        let file = SerializedFileWriter::new(io::sink(), schema, Arc::new(properties.build()))?;
        ArrowRowGroupWriterFactory::try_new(&file, Arc::new(Schema::new(Vec::from_iter(fields))))?
            .create_column_writers(0)
    }
}

/// Lays row groups out as one file, whose bytes it gives as they are ready.
pub struct Assembler(SerializedFileWriter<Vec<u8>>);

impl Assembler {
    pub fn new(fields: &[Field]) -> Result<Self> {
        let file = schema(fields)
            .and_then(|schema| SerializedFileWriter::new(Vec::new(), schema, properties().build().into()));
        file.map(Self).map_err(failure)
    }

    pub fn add(&mut self, encoder: Encoder) -> Result<Vec<u8>> {
        let add = || {
            for chunks in encoder.groups {
                let bytes: i64 = chunks.iter().map(|chunk| chunk.close().metadata.compressed_size()).sum();
                self.0.inner_mut().reserve(bytes as usize + size_of::<u32>());
                let mut group = self.0.next_row_group()?;
                chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                group.close()?;
            }
            self.0.flush()?;
            Ok(std::mem::take(self.0.inner_mut()))
        };
        add().map_err(failure)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.0.into_inner().map_err(failure)
    }
}

fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true)
}

fn schema(fields: &[Field]) -> Result<TypePtr, ParquetError> {
    Node::group_type_builder("schema").with_fields(nodes(fields)?).build().map(Arc::new)
}

fn nodes(fields: &[Field]) -> Result<Vec<TypePtr>, ParquetError> {
    fields.iter().map(|field| node(&field.name, &field.ty)).collect()
}

/// It agrees with [`Column::new`] on each type's form.
fn node(name: &str, ty: &Type) -> Result<TypePtr, ParquetError> {
    let group =
        |name, repetition, fields| Node::group_type_builder(name).with_repetition(repetition).with_fields(fields);
    let leaf = |physical, logical| Node::primitive_type_builder(name, physical).with_logical_type(logical);
    let leaf = match *ty {
        Type::Array(ref element) => {
            let items = group("list", Repetition::REPEATED, vec![node("element", element)?]).build()?;
            let list = group(name, Repetition::OPTIONAL, vec![Arc::new(items)]);
            return list.with_logical_type(Some(LogicalType::List)).build().map(Arc::new);
        }
        Type::Struct(ref fields) => return group(name, Repetition::OPTIONAL, nodes(fields)?).build().map(Arc::new),
        Type::Bool => leaf(Physical::BOOLEAN, None),
        Type::Int2 => leaf(Physical::INT32, Some(LogicalType::integer(16, true))),
        Type::Int4 => leaf(Physical::INT32, None),
        Type::Int8 | Type::Oid | Type::Reg(_) => leaf(Physical::INT64, None),
        Type::Float4 => leaf(Physical::FLOAT, None),
        Type::Float8 => leaf(Physical::DOUBLE, None),
        Type::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            let leaf = match precision {
                ..=INT32_DIGITS => leaf(Physical::INT32, logical),
                _ if precision <= INT64_DIGITS => leaf(Physical::INT64, logical),
                _ => leaf(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(16),
            };
            leaf.with_precision(precision.into()).with_scale(scale.into())
        }
        Type::Date => leaf(Physical::INT32, Some(LogicalType::Date)),
        Type::Time => leaf(Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
        Type::Timestamp => leaf(Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::MICROS))),
        Type::TimestampTz => leaf(Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        Type::Uuid => leaf(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(16),
        Type::Bytea => leaf(Physical::BYTE_ARRAY, None),
        Type::Json | Type::Jsonb | Type::Variant | Type::Mixed => leaf(Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        _ => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    leaf.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

fn failure(error: ParquetError) -> SqlError {
    SqlError::internal(format!("could not encode Parquet: {error}"))
}
