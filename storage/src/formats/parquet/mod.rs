//! Parquet. A split is a row group, or a [`stretch`] of a large one.
//!
//! Flat columns in the common encodings are decoded straight into chunks ([`pages`], [`flat`]). The rest, and any
//! column in which those find something amiss, go through the `parquet` crate's Arrow reader, which words the errors.

mod flat;
mod footer;
mod hybrid;
mod pages;
mod pruning;
mod schema;
mod source;
mod stretch;
mod thrift;
mod vector;

use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::page_index::PageIndexBuilder;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataBuilder, RowGroupMetaData};
use wimble_sql::{Field, Result, SqlError, SqlState, Type, Value};

use self::source::Source;
use self::stretch::{Extent, Stretch};
use super::arrow::convert::read_column;
use super::arrow::guarded;
use super::arrow::types::{locate, sql_fields};
use super::{Column, FileReader, Format, Opening, Summary};
use crate::chunk::Chunk;
use crate::store::File;

pub struct Parquet;

struct Reader {
    file: File,
    metadata: ArrowReaderMetadata,
    fields: Vec<Field>,
    stretches: Vec<Stretch>,
    rows: Vec<usize>,
}

/// Where a column is in the file.
struct Place<'a> {
    /// Parquet's own columns that lie within it.
    leaves: Range<usize>,
    ty: &'a Type,
    /// Set if it is one leaf whose stored values are those of the table's type, with no conversion.
    as_stored: Option<flat::Kind>,
}

impl Format for Parquet {
    /// The last three matter only to a writer.
    fn options(&self) -> &'static [&'static str] {
        &["autoCorrectCorruptDates", "blockSize", "pageSize", "writerCompressionType"]
    }

    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        if opening.options.flag("autoCorrectCorruptDates")? == Some(true) {
            return Err(SqlError::unsupported("correcting the dates that Drill wrote before its version 1.9"));
        }
        let file = opening.file;
        let metadata = guarded(file, || schema::load(&Source::new(file)).map_err(|error| file.failure(&error)))?;
        let mut stretches = Vec::new();
        for (at, group) in metadata.metadata().row_groups().iter().enumerate() {
            let damaged = || file.damaged(format_args!("expected a value in each column for each row of group {at}"));
            stretches.extend(stretch::cut(at, group, row_count(group).ok_or_else(damaged)?));
        }
        let rows = stretches.iter().map(|stretch| stretch.rows.len()).collect();
        let fields = sql_fields(metadata.schema().fields());
        Ok(Box::new(Reader { file: file.clone(), metadata, fields, stretches, rows }))
    }
}

/// `count(*)` trusts this number and buffers are sized by it, so it is checked against the columns' own.
fn row_count(group: &RowGroupMetaData) -> Option<usize> {
    let rows = u32::try_from(group.num_rows()).ok()?;
    group.columns().iter().all(|column| column.num_values() >= rows.into()).then_some(rows as usize)
}

impl Reader {
    fn place(&self, column: &Column) -> Place<'_> {
        let (indexes, ty) = locate(&self.fields, &column.path);
        let (leaves, data_type) = schema::leaves(self.metadata.schema().fields(), &indexes);
        let is_integer = |ty: &Type| matches!(ty, Type::Int2 | Type::Int4 | Type::Int8);
        let same_values = *ty == column.ty || (is_integer(ty) && column.ty == Type::Int8);
        let leaf = self.metadata.parquet_schema().columns().get(leaves.start).filter(|_| same_values);
        Place { as_stored: leaf.and_then(|leaf| flat::Kind::of(leaf, data_type, ty)), leaves, ty }
    }

    fn leaf(&self, split: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata.metadata().row_group(self.stretches[split].group).column(leaf)
    }

    fn read_one(&self, split: usize, column: &Column) -> Result<Chunk> {
        let (file, stretch, place) = (&self.file, &self.stretches[split], self.place(column));
        let extents = place.leaves.clone().map(|leaf| stretch.extent(file, self.leaf(split, leaf)));
        let extents = extents.collect::<Result<Vec<_>>>()?;
        let source = Source::preloaded(file, extents.iter().flat_map(|extent| &extent.bytes))?;
        if let (Some(kind), [extent]) = (place.as_stored, &extents[..])
            && let Some(pages) = pages::read(&source, self.leaf(split, place.leaves.start), extent)
            && let Some(chunk) = flat::decode(pages, kind)
        {
            return Ok(chunk.slice(stretch.rows.start - extent.rows.start..stretch.rows.end - extent.rows.start));
        }
        let first_byte = extents.first().map_or(0, |extent| extent.bytes[0].start);
        let batch = guarded(file, || {
            let failure = |error: ParquetError| file.failure(&error);
            let (metadata, group) = self.indexed(stretch, place.leaves.clone().zip(extents)).map_err(failure)?;
            let mut batches = ParquetRecordBatchReaderBuilder::new_with_metadata(source, metadata)
                .with_row_groups(vec![group])
                .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), place.leaves))
                .with_offset(stretch.rows.start)
                .with_limit(stretch.rows.len())
                .with_batch_size(stretch.rows.len())
                .build()
                .map_err(failure)?;
            batches.next().ok_or_else(|| file.damaged("expected rows"))?.map_err(|error| file.failure(&error))
        });
        let batch = batch.map_err(|error| match error.state {
            SqlState::DATA_CORRUPTED => error
                .detail(format!("The fault is in the pages of \"{}\" from byte {first_byte}.", column.path.join("."))),
            _ => error,
        })?;
        // The projection leaves each struct on the way with one field.
        read_column(file, batch.column(0), &vec![0; column.path.len() - 1], place.ty, column)
    }

    /// Metadata by which the Arrow reader finds the stretch's pages, and the row group's place in it.
    fn indexed(
        &self,
        stretch: &Stretch,
        leaves: impl Iterator<Item = (usize, Extent)>,
    ) -> Result<(ArrowReaderMetadata, usize), ParquetError> {
        if stretch.is_whole() {
            return Ok((self.metadata.clone(), stretch.group));
        }
        let (file, group) =
            (self.metadata.metadata().file_metadata(), self.metadata.metadata().row_group(stretch.group));
        let mut index = PageIndexBuilder::try_new(1, group.num_columns())?;
        for (leaf, (offsets, _)) in leaves.filter_map(|(leaf, extent)| Some((leaf, extent.indexed?))) {
            index.try_put_offset_index(offsets, 0, leaf)?;
        }
        let metadata = ParquetMetaDataBuilder::new(file.clone()).add_row_group(group.clone());
        let metadata = metadata.set_page_index(Some(Arc::new(index.try_build()?))).build();
        let options = ArrowReaderOptions::new().with_schema(self.metadata.schema().clone());
        Ok((ArrowReaderMetadata::try_new(metadata.into(), options)?, 0))
    }
}

impl FileReader for Reader {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn split_rows(&self) -> &[usize] {
        &self.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        guarded(&self.file, || columns.iter().map(|column| self.read_one(split, column)).collect())
    }

    fn summary(&self, split: usize, column: &Column) -> Summary {
        let place = self.place(column);
        let summary = |kind| {
            pruning::summary(&self.file, &self.stretches[split], self.leaf(split, place.leaves.start), kind, &column.ty)
        };
        place.as_stored.and_then(summary).unwrap_or_default()
    }

    fn may_contain(&self, split: usize, column: &Column, value: &Value) -> Result<bool> {
        let place = self.place(column);
        let Some(kind) = place.as_stored else { return Ok(true) };
        guarded(&self.file, || pruning::may_contain(&self.file, self.leaf(split, place.leaves.start), kind, value))
    }
}
