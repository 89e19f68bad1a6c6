//! Reads a file that is a header and a run of blocks. A split is some blocks, decoded as if they were all it had.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use wimble_sql::{Field, Result};

use super::convert::read_column;
use super::guarded;
use super::types::{locate, sql_fields};
use crate::chunk::Chunk;
use crate::formats::{Column, FileReader};
use crate::store::File;

/// Blocks are added to a split until it has this many rows or bytes.
const SPLIT_ROWS: usize = 1 << 17;
const SPLIT_BYTES: u64 = 32 << 20;

/// Decodes the columns at these places, which are in order, from a header and some blocks.
pub type Decode = fn(&[u8], Vec<usize>) -> Result<Vec<RecordBatch>, ArrowError>;

pub struct Blocks {
    file: File,
    fields: Vec<Field>,
    decode: Decode,
    rows: Vec<usize>,
    /// For each split, the parts of its header and then its blocks.
    ranges: Vec<Vec<Range<u64>>>,
}

impl Blocks {
    pub fn new(file: &File, schema: &Schema, decode: Decode) -> Self {
        Self { file: file.clone(), fields: sql_fields(schema.fields()), decode, rows: Vec::new(), ranges: Vec::new() }
    }

    /// Adds a block that lies after the last. If it starts a split, `header` is what must be decoded first.
    pub fn push(&mut self, header: &[Range<u64>], block: Range<u64>, rows: u32) {
        if let Some(split_rows) = self.rows.last_mut()
            && let Some(blocks) = self.ranges.last_mut().and_then(|ranges| ranges.last_mut())
            && *split_rows < SPLIT_ROWS
            && blocks.end - blocks.start < SPLIT_BYTES
        {
            *split_rows += rows as usize;
            blocks.end = block.end;
        } else {
            self.rows.push(rows as usize);
            self.ranges.push([header, &[block]].concat());
        }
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
            let batches = (self.decode)(&bytes, projection.clone()).map_err(|error| file.failure(&error))?;
            let whole = |at| concat(&Vec::from_iter(batches.iter().map(|batch| &**batch.column(at))));
            let arrays: Result<Vec<ArrayRef>, _> = (0..projection.len()).map(whole).collect();
            let arrays = arrays.map_err(|error| file.failure(&error))?;
            let convert = |(column, (indexes, ty)): (&&Column, &(Vec<usize>, &_))| {
                let array = &arrays[projection.partition_point(|&at| at < indexes[0])];
                read_column(file, array, &indexes[1..], ty, column)
            };
            columns.iter().zip(&places).map(convert).collect()
        })
    }
}
