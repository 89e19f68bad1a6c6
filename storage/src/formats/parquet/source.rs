//! A file as the `parquet` crate wants to read it, with each run of pages fetched in one read and checked.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use wimble_sql::Result;

use super::thrift;
use crate::store::File;

/// Thrift's field ids in a page's header.
const STORED_SIZE_FIELD: i64 = 3;
const CHECKSUM_FIELD: i64 = 4;

#[derive(Clone)]
pub struct Source {
    pub file: File,
    /// Each with the byte at which it starts.
    loaded: Vec<(u64, Bytes)>,
}

pub fn first_byte(column: &ColumnChunkMetaData) -> u64 {
    column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64
}

impl Source {
    pub fn new(file: &File) -> Self {
        Self { file: file.clone(), loaded: Vec::new() }
    }

    pub fn preloaded<'a>(file: &File, runs: impl Iterator<Item = &'a Range<u64>>) -> Result<Self> {
        let load = |run: &Range<u64>| {
            let bytes = file.read(run.clone())?;
            match bytes_from_bad_checksum(&bytes) {
                Some(rest) => Err(file.damaged(format_args!(
                    "expected the page at byte {} to match its checksum",
                    run.end - rest as u64
                ))),
                None => Ok((run.start, bytes.into())),
            }
        };
        Ok(Self { file: file.clone(), loaded: runs.map(load).collect::<Result<_>>()? })
    }

    /// The loaded bytes from `start` on, if there are at least `len`.
    fn loaded_from(&self, start: u64, len: usize) -> Option<Bytes> {
        self.loaded.iter().find_map(|(first, bytes)| {
            let skip = start.checked_sub(*first)? as usize;
            (skip.checked_add(len)? <= bytes.len()).then(|| bytes.slice(skip..))
        })
    }
}

/// Checksums are optional. Any other fault of a page is left for its decoder to report.
fn bytes_from_bad_checksum(mut pages: &[u8]) -> Option<usize> {
    loop {
        let (rest, mut size, mut checksum) = (pages.len(), None, None);
        thrift::take_struct(&mut pages, |field| match field.path {
            [STORED_SIZE_FIELD] => size = field.integer(),
            [CHECKSUM_FIELD] => checksum = field.integer(),
            _ => {}
        })?;
        let page = pages.split_off(..usize::try_from(size?).ok()?)?;
        if checksum.is_some_and(|checksum| checksum as u32 != crc32fast::hash(page)) {
            return Some(rest);
        }
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.file.size()
    }
}

impl ChunkReader for Source {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        if let Some(bytes) = self.loaded_from(start, 1) {
            return Ok(Box::new(bytes.reader()));
        }
        let mut stream = self.file.stream();
        stream.seek(SeekFrom::Start(start))?;
        Ok(Box::new(BufReader::new(stream)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        if let Some(bytes) = self.loaded_from(start, len) {
            return Ok(bytes.slice(..len));
        }
        let bytes = self.file.read(start..start.saturating_add(len as u64));
        bytes.map(Bytes::from).map_err(|error| ParquetError::External(Box::new(error)))
    }
}
