//! A file as the `parquet` crate wants to read it, with whole column chunks fetched in one read each.

use std::io::{BufReader, Read, Seek, SeekFrom};

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use wimble_sql::Result;

use crate::store::File;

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

    pub fn preloaded<'a>(file: &File, columns: impl Iterator<Item = &'a ColumnChunkMetaData>) -> Result<Self> {
        let load = |column: &ColumnChunkMetaData| {
            let start = first_byte(column);
            Ok((start, file.read(start..start.saturating_add(column.compressed_size() as u64))?.into()))
        };
        Ok(Self { file: file.clone(), loaded: columns.map(load).collect::<Result<_>>()? })
    }

    /// The loaded bytes from `start` on, if there are at least `len`.
    fn loaded_from(&self, start: u64, len: usize) -> Option<Bytes> {
        self.loaded.iter().find_map(|(first, bytes)| {
            let skip = start.checked_sub(*first)? as usize;
            (skip.checked_add(len)? <= bytes.len()).then(|| bytes.slice(skip..))
        })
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
