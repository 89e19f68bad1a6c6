//! Reads a file that is a header and a run of blocks. A split is some blocks, decoded as if they were all it had.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::compute::concat;
use arrow::datatypes::Schema;
use wimble_sql::{Field, Result};

use super::convert::read_column;
use super::guarded;
use super::types::{locate, sql_fields};
use super::weight::weigh;
use crate::chunk::Chunk;
use crate::formats::limit::{Limit, check_rows};
use crate::formats::{Column, FileReader, Opening};
use crate::store::File;

/// Blocks are added to a split until it has this many rows or bytes.
const SPLIT_ROWS: usize = 1 << 17;
const SPLIT_BYTES: u64 = 32 << 20;

pub trait Decode: Send + Sync + 'static {
    /// Decodes the columns at these places, which are in order, from a header and some blocks.
    fn decode(&self, file: &File, bytes: &[u8], projection: &[usize], limit: &Limit) -> Result<Vec<RecordBatch>>;
}

pub struct Blocks {
    file: File,
    fields: Vec<Field>,
    decoder: Box<dyn Decode>,
    limit: Limit,
    rows: Vec<usize>,
    /// For each split, the parts of its header and then its blocks.
    ranges: Vec<Vec<Range<u64>>>,
}

impl Blocks {
    pub fn new(opening: &Opening, schema: &Schema, decoder: impl Decode) -> Self {
        Self {
            file: opening.file.clone(),
            fields: sql_fields(schema.fields()),
            decoder: Box::new(decoder),
            limit: Limit::of_split(opening.file, opening.budget),
            rows: Vec::new(),
            ranges: Vec::new(),
        }
    }

    /// Adds a block that lies after the last. If it starts a split, `header` is what must be decoded first.
    pub fn push(&mut self, header: impl IntoIterator<Item = Range<u64>>, block: Range<u64>, rows: u32) -> Result<()> {
        check_rows(&self.file, rows.into())?;
        if let Some(split_rows) = self.rows.last_mut()
            && let Some(blocks) = self.ranges.last_mut().and_then(|ranges| ranges.last_mut())
            && *split_rows < SPLIT_ROWS
            && blocks.end - blocks.start < SPLIT_BYTES
        {
            *split_rows += rows as usize;
            blocks.end = block.end;
        } else {
            self.rows.push(rows as usize);
            self.ranges.push(header.into_iter().chain([block]).collect());
        }
        Ok(())
    }
}

impl FileReader for Blocks {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn split_rows(&self) -> &[usize] {
        &self.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let file = &self.file;
        let bytes =
            self.ranges[split].iter().map(|range| file.read(range.clone())).collect::<Result<Vec<_>>>()?.concat();
        let places: Vec<_> = columns.iter().map(|column| locate(&self.fields, &column.path)).collect();
        let mut projection: Vec<usize> = places.iter().map(|(indexes, _)| indexes[0]).collect();
        projection.sort_unstable();
        projection.dedup();
        guarded(file, || {
            let batches = self.decoder.decode(file, &bytes, &projection, &self.limit)?;
            let (mut arrays, mut weight) = (Vec::new(), 0);
            for at in 0..projection.len() {
                let parts = Vec::from_iter(batches.iter().map(|batch| &**batch.column(at)));
                weight += weigh(&parts, &self.limit)?;
                self.limit.check(weight)?;
                arrays.push(concat(&parts).map_err(|error| file.failure(&error))?);
            }
            let convert = |(column, (indexes, ty)): (&&Column, &(Vec<usize>, &_))| {
                let array = &arrays[projection.partition_point(|&at| at < indexes[0])];
                read_column(file, array, &indexes[1..], ty, column)
            };
            columns.iter().zip(&places).map(convert).collect()
        })
    }
}
