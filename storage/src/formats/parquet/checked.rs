//! Pages for the decoders, counted against the [`Limit`] and checked for the sizes that the `parquet` crate trusts.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::delta;
use super::source::Source;
use super::stretch::Extent;
use crate::formats::limit::{Limit, VALUE_BYTES};
use crate::strings::split_prefixed;

const BROTLI_BUFFER_BYTES: usize = 32 << 10;

/// Room is made for what the file says that pages unpack to, up to this many times their stored size.
pub const EXPECTED_RATIO_MAX: usize = 32;

/// What the pages of one column have taken, in all its leaves.
#[derive(Clone)]
pub struct Tally {
    limit: Limit,
    bytes: Arc<AtomicU64>,
}

impl Tally {
    pub fn new(limit: &Limit) -> Self {
        Self { limit: limit.clone(), bytes: Arc::default() }
    }

    pub fn add(&self, bytes: u64) -> wimble_sql::Result<()> {
        self.limit.check(self.bytes.fetch_add(bytes, Relaxed) + bytes)
    }
}

/// A NULL of a fixed length takes as much as any other value.
pub fn value_bytes(leaf: &ColumnDescriptor) -> u64 {
    u64::try_from(leaf.type_length()).unwrap_or(0).max(VALUE_BYTES)
}

pub struct CheckedPages {
    pages: SerializedPageReader<Source>,
    leaf: ColumnDescPtr,
    /// Set for those that the library would unpack to their end, whatever size the page's header gives.
    compression: Option<Compression>,
    page_bytes_max: u64,
    tally: Tally,
}

impl CheckedPages {
    pub fn new(
        source: &Source,
        column: &ColumnChunkMetaData,
        rows: usize,
        locations: Option<Vec<PageLocation>>,
        tally: &Tally,
    ) -> Result<Self> {
        let compression =
            Some(column.compression()).filter(|it| matches!(it, Compression::GZIP(_) | Compression::BROTLI(_)));
        let column = match compression {
            Some(_) => &column.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?,
            None => column,
        };
        let pages = SerializedPageReader::new(Arc::new(source.clone()), column, rows, locations)?;
        let (leaf, page_bytes_max) = (column.column_descr_ptr(), source.page_bytes_max);
        Ok(Self { pages, leaf, compression, page_bytes_max, tally: tally.clone() })
    }

    fn unpack(&self, page: &mut Page) -> Result<()> {
        let (bytes, levels) = match page {
            _ if self.compression.is_none() => return Ok(()),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
        };
        let (levels, packed) = bytes.split_at_checked(levels).ok_or_else(|| expected("a page to hold its levels"))?;
        let stream: &mut dyn Read = match self.compression {
            _ if packed.is_empty() => return Ok(()),
            Some(Compression::GZIP(_)) => &mut flate2::bufread::MultiGzDecoder::new(packed),
            _ => &mut brotli::Decompressor::new(packed, BROTLI_BUFFER_BYTES),
        };
        let mut unpacked = Vec::with_capacity((bytes.len() * EXPECTED_RATIO_MAX).min(self.page_bytes_max as usize));
        unpacked.extend_from_slice(levels);
        stream.take(self.page_bytes_max + 1).read_to_end(&mut unpacked)?;
        if unpacked.len() as u64 > self.page_bytes_max {
            return Err(expected("a page to be no longer than its header says"));
        }
        *bytes = unpacked.into();
        Ok(())
    }

    /// What the page takes once it is decoded, or `None` if it cannot hold as many values as it says.
    fn decoded_bytes(&self, page: &Page) -> Option<u64> {
        let (len, count) = (page.buffer().len() as u64, u64::from(page.num_values()));
        let shared = match page.encoding() {
            _ if page.is_dictionary_page() => (count <= len * u64::from(u8::BITS)).then_some(0)?,
            Encoding::DELTA_LENGTH_BYTE_ARRAY => delta::check_count(self.values(page)?, count).map(|()| 0)?,
            Encoding::DELTA_BYTE_ARRAY if count * VALUE_BYTES <= self.tally.limit.bytes() => {
                let mut values = self.values(page)?;
                let prefixes = delta::take_sum(&mut values, count)?;
                delta::check_count(values, count).map(|()| prefixes)?
            }
            _ => 0,
        };
        Some((len + shared).max(count * value_bytes(&self.leaf)))
    }

    /// What follows the levels.
    fn values<'a>(&self, page: &'a Page) -> Option<&'a [u8]> {
        let mut rest = &page.buffer()[..];
        match *page {
            Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
                let levels =
                    [(self.leaf.max_rep_level(), rep_level_encoding), (self.leaf.max_def_level(), def_level_encoding)];
                for (max, encoding) in levels.into_iter().filter(|&(max, _)| max > 0) {
                    match encoding {
                        Encoding::RLE => split_prefixed(&mut rest)?,
                        _ => rest.split_off(..(num_values as usize * (max.ilog2() as usize + 1)).div_ceil(8))?,
                    };
                }
                Some(rest)
            }
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                rest.get(def_levels_byte_len as usize + rep_levels_byte_len as usize..)
            }
            Page::DictionaryPage { .. } => Some(rest),
        }
    }
}

fn expected(what: &str) -> ParquetError {
    ParquetError::General(format!("expected {what}"))
}

impl Iterator for CheckedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        self.unpack(&mut page)?;
        let bytes = self.decoded_bytes(&page).ok_or_else(|| expected("a page to hold as many values as it says"))?;
        self.tally.add(bytes).map_err(|error| ParquetError::External(error.into()))?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

/// Gives the Arrow reader the pages of some leaves of one row group.
pub struct Leaves<'a> {
    pub metadata: &'a ParquetMetaData,
    pub group: &'a RowGroupMetaData,
    pub first: usize,
    pub extents: &'a [Extent],
    pub source: &'a Source,
    pub tally: &'a Tally,
}

impl RowGroups for Leaves<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let locations =
            self.extents[leaf - self.first].indexed.as_ref().map(|(index, _)| index.page_locations().clone());
        let pages = CheckedPages::new(self.source, self.group.column(leaf), self.num_rows(), locations, self.tally)?;
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<CheckedPages>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}
