//! Avro object container files. Opening one reads the head of each block, for its rows and its length.

use std::io::{BufReader, Seek};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow_avro::reader::ReaderBuilder;
use wimble_sql::Result;

use super::blocks::Blocks;
use super::guarded;
use crate::formats::{FileReader, Format, Opening};
use crate::varint;

const BATCH_ROWS: usize = 1 << 14;

/// A block starts with two numbers of up to ten bytes each.
const BLOCK_HEAD_BYTES_MAX: u64 = 20;

pub struct Avro;

impl Format for Avro {
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let file = opening.file;
        let mut stream = BufReader::new(file.stream());
        let (schema, marker) = guarded(file, || {
            let reader = ReaderBuilder::new().build(&mut stream).map_err(|error| file.failure(&error))?;
            Ok((reader.schema(), reader.avro_header().sync()))
        })?;
        let header = 0..stream.stream_position().map_err(|error| file.failure(&error))?;
        let mut blocks = Blocks::new(file, &schema, decode);
        let mut start = header.end;
        while start < file.size() {
            let head = file.read(start..file.size().min(start + BLOCK_HEAD_BYTES_MAX))?;
            let mut rest = head.as_slice();
            let mut number = || varint::take_signed(&mut rest).and_then(|number| u32::try_from(number).ok());
            let damaged = || file.damaged(format_args!("expected a whole block at byte {start}"));
            let (rows, bytes) = number().zip(number()).ok_or_else(damaged)?;
            let data_end = start + (head.len() - rest.len()) as u64 + u64::from(bytes);
            let end = data_end + marker.len() as u64;
            if end > file.size() || file.read(data_end..end)? != marker {
                return Err(damaged());
            }
            blocks.push(std::slice::from_ref(&header), start..end, rows);
            start = end;
        }
        Ok(Box::new(blocks))
    }
}

fn decode(bytes: &[u8], projection: Vec<usize>) -> Result<Vec<RecordBatch>, ArrowError> {
    ReaderBuilder::new().with_batch_size(BATCH_ROWS).with_projection(projection).build(bytes)?.collect()
}
