//! Parquet. A split is a row group, or a [`stretch`] of a large one.
//!
//! Flat columns in the common encodings are decoded straight into chunks ([`pages`], [`flat`]). The rest, and any
//! column in which those find something amiss, go through the `parquet` crate's Arrow reader, which words the errors.

mod checked;
mod delta;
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

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use wimble_sql::{Field, Result, SqlError, SqlState, Type, Value};

use self::checked::{Leaves, Tally, value_bytes};
use self::source::Source;
use self::stretch::Stretch;
use super::arrow::convert::read_column;
use super::arrow::guarded;
use super::arrow::types::{locate, outlines, sql_fields};
use super::arrow::weight::weigh;
use super::limit::{Limit, check_rows};
use super::{Column, FileReader, Format, Opening, Outline, Summary};
use crate::chunk::Chunk;
use crate::store::File;

const FOOTER_BYTES_USUAL: u64 = 128 << 10;

pub struct Parquet;

struct Reader {
    file: File,
    metadata: ArrowReaderMetadata,
    fields: Vec<Field>,
    stretches: Vec<Stretch>,
    rows: Vec<usize>,
    limit: Limit,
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
        let tail = file.preloaded(Some(file.size().saturating_sub(FOOTER_BYTES_USUAL)..file.size()))?;
        let metadata = guarded(file, || schema::load(&Source::new(&tail)).map_err(|error| file.failure(&error)))?;
        let (mut stretches, mut index_room) = (Vec::new(), file.size() as usize);
        for (at, group) in metadata.metadata().row_groups().iter().enumerate() {
            let damaged = || file.damaged(format_args!("expected a value in each column for each row of group {at}"));
            stretches.extend(stretch::cut(at, group, row_count(group).ok_or_else(damaged)?, &mut index_room));
        }
        let rows = Vec::from_iter(stretches.iter().map(|stretch| stretch.rows.len()));
        rows.iter().try_for_each(|&rows| check_rows(file, rows as u64))?;
        let limit = Limit::of_split(file, opening.budget);
        let fields = sql_fields(metadata.schema().fields());
        Ok(Box::new(Reader { file: file.clone(), metadata, fields, stretches, rows, limit }))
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

    /// The file, with the pages of these columns at hand if it is remote.
    fn preloaded(&self, split: usize, columns: &[&Column]) -> Result<File> {
        if !self.file.store.is_remote() {
            return Ok(self.file.clone());
        }
        let stretch = &self.stretches[split];
        let leaves = || columns.iter().flat_map(|column| self.place(column).leaves).map(|leaf| self.leaf(split, leaf));
        let indexes = leaves().filter(|_| !stretch.is_whole()).filter_map(|leaf| leaf.offset_index_range());
        let indexed = self.file.preloaded(indexes)?;
        let extents = leaves().map(|leaf| stretch.extent(&indexed, leaf)).collect::<Result<Vec<_>>>()?;
        indexed.preloaded(extents.into_iter().flat_map(|extent| extent.bytes))
    }

    fn read_one(&self, file: &File, split: usize, column: &Column) -> Result<Chunk> {
        let (stretch, place) = (&self.stretches[split], self.place(column));
        let extents = place.leaves.clone().map(|leaf| stretch.extent(file, self.leaf(split, leaf)));
        let extents = extents.collect::<Result<Vec<_>>>()?;
        let leaves = || place.leaves.clone().map(|leaf| self.leaf(split, leaf)).zip(&extents);
        // The decoders make room for every row before they read a page.
        let room = leaves().map(|(leaf, extent)| extent.rows.len() as u64 * value_bytes(leaf.column_descr()));
        self.limit.check(room.fold(0, u64::saturating_add))?;
        let source = Source::preloaded(file, leaves(), &self.limit)?;
        if let (Some(kind), [extent]) = (place.as_stored, &extents[..])
            && let Some(pages) =
                pages::read(&source, self.leaf(split, place.leaves.start), extent, &Tally::new(&self.limit))
            && let Some(chunk) = flat::decode(pages, kind)
        {
            return Ok(chunk.slice(stretch.rows.start - extent.rows.start..stretch.rows.end - extent.rows.start));
        }
        let first_byte = extents.first().map_or(0, |extent| extent.bytes[0].start);
        let (metadata, tally) = (self.metadata.metadata(), Tally::new(&self.limit));
        let batch = guarded(file, || {
            let failure = |error: ParquetError| file.failure(&error);
            let (schema, group) = (self.metadata.parquet_schema(), metadata.row_group(stretch.group));
            let mask = ProjectionMask::leaves(schema, place.leaves.clone());
            let levels =
                parquet_to_arrow_field_levels(schema, mask, Some(self.metadata.schema().fields())).map_err(failure)?;
            let leaves = Leaves {
                metadata,
                group,
                first: place.leaves.start,
                extents: &extents,
                source: &source,
                tally: &tally,
            };
            let rows = RowSelection::from_consecutive_ranges([stretch.rows.clone()].into_iter(), stretch.rows.end);
            let batches =
                ParquetRecordBatchReader::try_new_with_row_groups(&levels, &leaves, stretch.rows.len(), Some(rows));
            batches
                .map_err(failure)?
                .next()
                .ok_or_else(|| file.damaged("expected rows"))?
                .map_err(|error| file.failure(&error))
        });
        // The Arrow reader keeps only the text of a page's error.
        tally.add(0)?;
        let batch = batch.map_err(|error| match error.state {
            SqlState::DATA_CORRUPTED => error
                .detail(format!("The fault is in the pages of \"{}\" from byte {first_byte}.", column.path.join("."))),
            _ => error,
        })?;
        weigh(&[batch.column(0)], &self.limit)?;
        // The projection leaves each struct on the way with one field.
        read_column(file, batch.column(0), &vec![0; column.path.len() - 1], place.ty, column)
    }
}

impl FileReader for Reader {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn outlines(&self) -> Vec<Outline> {
        outlines(self.metadata.schema().fields())
    }

    fn split_rows(&self) -> &[usize] {
        &self.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let tally = Tally::new(&self.limit);
        let file = guarded(&self.file, || self.preloaded(split, columns))?;
        let read = |column: &&Column| {
            let chunk = self.read_one(&file, split, column)?;
            tally.add(chunk.memory() as u64).map(|()| chunk)
        };
        guarded(&self.file, || columns.iter().map(read).collect())
    }

    fn summary(&self, split: usize, column: &Column) -> Summary {
        let place = self.place(column);
        let summary = |kind| {
            pruning::summary(&self.file, &self.stretches[split], self.leaf(split, place.leaves.start), kind, &column.ty)
        };
        guarded(&self.file, || Ok(place.as_stored.and_then(summary))).ok().flatten().unwrap_or_default()
    }

    fn may_contain(&self, split: usize, column: &Column, value: &Value) -> Result<bool> {
        let place = self.place(column);
        let Some(kind) = place.as_stored else { return Ok(true) };
        guarded(&self.file, || pruning::may_contain(&self.file, self.leaf(split, place.leaves.start), kind, value))
    }
}
