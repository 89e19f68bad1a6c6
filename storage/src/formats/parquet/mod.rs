//! Parquet. A split is a row group.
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

use std::ops::Range;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use wimble_sql::{Field, Result, Type, Value};

use self::source::Source;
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
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let file = opening.file;
        let metadata = guarded(file, || schema::load(&Source::new(file)).map_err(|error| file.failure(&error)))?;
        let rows = metadata.metadata().row_groups().iter().map(row_count).collect::<Option<_>>();
        let rows = rows.ok_or_else(|| file.damaged("a row group's count of rows does not agree with its columns"))?;
        Ok(Box::new(Reader { file: file.clone(), fields: sql_fields(metadata.schema().fields()), metadata, rows }))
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
        self.metadata.metadata().row_group(split).column(leaf)
    }

    fn read_one(&self, split: usize, column: &Column) -> Result<Chunk> {
        let (file, rows, place) = (&self.file, self.rows[split], self.place(column));
        let source = Source::preloaded(file, place.leaves.clone().map(|leaf| self.leaf(split, leaf)))?;
        if let Some(kind) = place.as_stored
            && let Some(pages) = pages::read(&source, self.leaf(split, place.leaves.start), rows)
            && let Some(chunk) = flat::decode(pages, kind)
        {
            return Ok(chunk);
        }
        let mut batches = ParquetRecordBatchReaderBuilder::new_with_metadata(source, self.metadata.clone())
            .with_row_groups(vec![split])
            .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), place.leaves))
            .with_batch_size(rows)
            .build()
            .map_err(|error| file.failure(&error))?;
        let batch = batches.next().ok_or_else(|| file.damaged(format_args!("expected {rows} rows, found none")))?;
        let batch = batch.map_err(|error| file.failure(&error))?;
        // The projection leaves each struct on the way with one field.
        read_column(file, batch.column(0), &vec![0; column.path.len() - 1], place.ty, column)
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
        let summary = |kind| pruning::summary(self.leaf(split, place.leaves.start), kind);
        place.as_stored.and_then(summary).unwrap_or_default()
    }

    fn may_contain(&self, split: usize, column: &Column, value: &Value) -> Result<bool> {
        let place = self.place(column);
        let Some(kind) = place.as_stored else { return Ok(true) };
        guarded(&self.file, || pruning::may_contain(&self.file, self.leaf(split, place.leaves.start), kind, value))
    }
}
