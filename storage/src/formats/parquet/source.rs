//! A file as the `parquet` crate wants to read it, with each run of pages fetched in one read and checked.

use std::io::{BufReader, Read, Seek, SeekFrom};

use bytes::{Buf, Bytes};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use wimble_sql::Result;

use super::checked::value_bytes;
use super::stretch::Extent;
use super::thrift;
use crate::formats::limit::Limit;
use crate::store::File;

/// Thrift's field ids in a page's header.
const UNPACKED_SIZE_FIELD: i64 = 2;
const STORED_SIZE_FIELD: i64 = 3;
const CHECKSUM_FIELD: i64 = 4;
const DATA_HEADER_FIELD: i64 = 5;
const DATA_V2_HEADER_FIELD: i64 = 8;
const VALUES_FIELD: i64 = 1;

/// Neither Snappy nor LZ4 grows more than this. The library clears a page's stated size before it unpacks those.
const LZ_RATIO_MAX: u64 = 256;

#[derive(Clone)]
pub struct Source {
    pub file: File,
    /// Each with the byte at which it starts.
    loaded: Vec<(u64, Bytes)>,
    /// No loaded page says that it unpacks to more.
    pub page_bytes_max: u64,
}

pub fn first_byte(column: &ColumnChunkMetaData) -> u64 {
    column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64
}

impl Source {
    pub fn new(file: &File) -> Self {
        Self { file: file.clone(), loaded: Vec::new(), page_bytes_max: 0 }
    }

    /// Loads the pages, and refuses them if their headers tell that they pass the limit or fail a checksum.
    /// Any other fault of a page is left for its decoder to report.
    pub fn preloaded<'a>(
        file: &File,
        leaves: impl Iterator<Item = (&'a ColumnChunkMetaData, &'a Extent)>,
        limit: &Limit,
    ) -> Result<Self> {
        let (mut source, mut stored, mut total) = (Self::new(file), 0, 0_u64);
        for (leaf, run) in leaves.flat_map(|(leaf, extent)| extent.bytes.iter().map(move |run| (leaf, run))) {
            let is_lz = matches!(leaf.compression(), Compression::SNAPPY | Compression::LZ4 | Compression::LZ4_RAW);
            let bytes = file.read(run.clone())?;
            let (mut rest, mut start) = (&bytes[..], run.start);
            while let Some(page) = Page::take(&mut rest) {
                let expected = |what| file.damaged(format_args!("expected the page at byte {start} to {what}"));
                if page.checksum.is_some_and(|checksum| checksum as u32 != crc32fast::hash(page.stored)) {
                    return Err(expected("match its checksum"));
                }
                if is_lz && page.unpacked_bytes > page.stored.len() as u64 * LZ_RATIO_MAX {
                    return Err(expected("be as long as its header says"));
                }
                total = total.saturating_add(page.unpacked_bytes.max(page.values * value_bytes(leaf.column_descr())));
                source.page_bytes_max = source.page_bytes_max.max(page.unpacked_bytes);
                start = run.end - rest.len() as u64;
            }
            if start < run.end {
                source.page_bytes_max = limit.bytes();
            }
            source.loaded.push((run.start, bytes.into()));
            stored += run.end - run.start;
            limit.check(total.max(stored))?;
        }
        Ok(source)
    }

    /// The loaded bytes from `start` on, if there are at least `len`.
    fn loaded_from(&self, start: u64, len: usize) -> Option<Bytes> {
        self.loaded.iter().find_map(|(first, bytes)| {
            let skip = start.checked_sub(*first)? as usize;
            (skip.checked_add(len)? <= bytes.len()).then(|| bytes.slice(skip..))
        })
    }
}

/// What a page's header says, and its bytes.
struct Page<'a> {
    stored: &'a [u8],
    unpacked_bytes: u64,
    values: u64,
    checksum: Option<i64>,
}

impl<'a> Page<'a> {
    fn take(pages: &mut &'a [u8]) -> Option<Self> {
        let (mut stored, mut unpacked, mut values, mut checksum) = (None, None, None, None);
        thrift::take_struct(pages, |field| match field.path {
            [STORED_SIZE_FIELD] => stored = field.integer(),
            [UNPACKED_SIZE_FIELD] => unpacked = field.integer(),
            [CHECKSUM_FIELD] => checksum = field.integer(),
            [DATA_HEADER_FIELD | DATA_V2_HEADER_FIELD, VALUES_FIELD] => values = field.integer(),
            _ => {}
        })?;
        let size = |number: i64| u64::try_from(number as i32).ok();
        let (unpacked_bytes, values) = (size(unpacked?)?, size(values.unwrap_or(0))?);
        Some(Self { stored: pages.split_off(..size(stored?)? as usize)?, unpacked_bytes, values, checksum })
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
