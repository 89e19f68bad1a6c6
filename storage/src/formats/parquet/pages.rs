//! Decompresses the pages of a column that has no lists into one buffer, and reads their definition levels.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;
use arrow::datatypes::ArrowNativeType;
use arrow::util::bit_chunk_iterator::UnalignedBitChunk;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;

use super::checked::{CheckedPages, EXPECTED_RATIO_MAX, Tally};
use super::hybrid;
use super::source::Source;
use super::stretch::Extent;
use super::vector::Vector;
use crate::strings::split_prefixed;

/// A writer uses its dictionary until that grows too large, so the coded pages come before the plain ones.
#[derive(Default)]
pub struct Pages {
    /// All the pages, decompressed. A column of strings keeps it as its data.
    pub bytes: Vec<u8>,
    pub rows: usize,
    pub nulls: Option<NullBuffer>,
    /// Empty if no page is coded.
    pub dictionary: Values,
    pub coded: Vec<Values>,
    pub plain: Vec<Values>,
}

/// The values of one page, without its NULLs.
#[derive(Default)]
pub struct Values {
    pub bytes: Range<usize>,
    pub count: usize,
}

/// Gives `None` for any other encoding, and for damage.
pub fn read(source: &Source, column: &ColumnChunkMetaData, extent: &Extent, tally: &Tally) -> Option<Pages> {
    let (max_level, rows) = (column.column_descr().max_def_level() as u16, extent.rows.len());
    let snappy = Vector::detect().filter(|_| column.compression() == Compression::SNAPPY);
    let stored_bytes = extent.bytes.iter().map(|bytes| bytes.end - bytes.start).sum::<u64>() as f64;
    let ratio = column.uncompressed_size() as f64 / column.compressed_size() as f64;
    let bytes = Vec::with_capacity((stored_bytes * ratio.min(EXPECTED_RATIO_MAX as f64)) as usize);
    let (mut pages, mut valid, mut dictionary) =
        (Pages { bytes, ..Pages::default() }, BooleanBufferBuilder::new(0), None);
    for bytes in &extent.bytes {
        let run =
            column.clone().into_builder().set_dictionary_page_offset(None).set_data_page_offset(bytes.start as i64);
        let run = run.set_total_compressed_size((bytes.end - bytes.start) as i64);
        let run = if snappy.is_some() { run.set_compression(Compression::UNCOMPRESSED) } else { run }.build().ok()?;
        for page in CheckedPages::new(source, &run, rows, None, tally).ok()? {
            let page = page.ok()?;
            if page.is_dictionary_page() && pages.rows == 0 {
                dictionary = Some(page);
                continue;
            }
            let is_coded = matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
            if is_coded && let Some(page) = dictionary.take() {
                matches!(page.encoding(), Encoding::PLAIN | Encoding::PLAIN_DICTIONARY).then_some(())?;
                pages.dictionary = pages.append(&page, snappy)?;
            }
            let mut values = pages.append(&page, snappy)?;
            let mut rest = &pages.bytes[values.bytes.clone()];
            let levels = match page {
                Page::DataPage { .. } if max_level == 0 => &[],
                Page::DataPage { def_level_encoding: Encoding::RLE, .. } => split_prefixed(&mut rest)?,
                Page::DataPageV2 { rep_levels_byte_len: 0, def_levels_byte_len: len, .. } => {
                    rest.split_off(..len as usize)?
                }
                _ => return None,
            };
            values.bytes.start = values.bytes.end - rest.len();
            let first_row = pages.rows;
            pages.rows = Some(first_row + values.count).filter(|&end| end <= rows)?;
            if max_level > 0 {
                hybrid::read_validity(levels, max_level, values.count, &mut valid)?;
                values.count = UnalignedBitChunk::new(valid.as_slice(), first_row, values.count).count_ones();
            }
            match page.encoding() {
                _ if values.count == 0 => {}
                Encoding::PLAIN => pages.plain.push(values),
                _ if is_coded && pages.plain.is_empty() => pages.coded.push(values),
                _ => return None,
            }
        }
    }
    pages.nulls = Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0);
    (pages.rows == rows).then_some(pages)
}

impl Pages {
    /// Without `snappy`, the page is already decompressed.
    fn append(&mut self, page: &Page, snappy: Option<Vector>) -> Option<Values> {
        let (start, stored) = (self.bytes.len(), page.buffer());
        let (raw, compressed) = stored.split_at_checked(match *page {
            Page::DataPageV2 { is_compressed: false, .. } => stored.len(),
            Page::DataPageV2 { def_levels_byte_len, .. } if snappy.is_some() => def_levels_byte_len as usize,
            _ if snappy.is_some() => 0,
            _ => stored.len(),
        })?;
        self.bytes.extend_from_slice(raw);
        if !compressed.is_empty() {
            snappy?.decompress_snappy(compressed, &mut self.bytes)?;
        }
        Some(Values { bytes: start..self.bytes.len(), count: page.num_values() as usize })
    }

    pub fn bytes(&self, values: &Values) -> &[u8] {
        &self.bytes[values.bytes.clone()]
    }

    /// How many values are not NULL.
    pub fn count(&self) -> usize {
        self.coded.iter().chain(&self.plain).map(|page| page.count).sum()
    }

    /// The entry for each code of the coded pages, with room for the plain pages' values after them.
    pub fn look_up<T: ArrowNativeType>(&self, entries: &[T]) -> Option<Vec<T>> {
        let mut values = Vec::with_capacity(self.count());
        for page in &self.coded {
            let (&bits, codes) = self.bytes(page).split_first()?;
            hybrid::read_through(entries, codes, bits, page.count, &mut values)?;
        }
        Some(values)
    }
}
