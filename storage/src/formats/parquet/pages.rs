//! Decompresses the pages of a column that has no lists, and reads their definition levels.

use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;
use arrow::util::bit_chunk_iterator::UnalignedBitChunk;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::hybrid;
use super::source::Source;
use crate::strings::split_prefixed;

/// A writer uses its dictionary until that grows too large, so the coded pages come before the plain ones.
#[derive(Default)]
pub struct Pages {
    pub rows: usize,
    pub nulls: Option<NullBuffer>,
    pub dictionary: Values,
    pub coded: Vec<Values>,
    pub plain: Vec<Values>,
}

/// The values of one page, without its NULLs.
#[derive(Default)]
pub struct Values {
    pub bytes: Bytes,
    pub count: usize,
}

/// Gives `None` for any other encoding, and for damage.
pub fn read(source: &Source, column: &ColumnChunkMetaData, rows: usize) -> Option<Pages> {
    let max_level = column.column_descr().max_def_level() as u16;
    let mut pages = Pages::default();
    let mut valid = BooleanBufferBuilder::new(0);
    for page in SerializedPageReader::new(Arc::new(source.clone()), column, rows, None).ok()? {
        let page = page.ok()?;
        let (buffer, mut count) = (page.buffer(), page.num_values() as usize);
        let mut rest = &buffer[..];
        let levels = match page {
            Page::DictionaryPage { encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY, .. } if pages.rows == 0 => {
                pages.dictionary = Values { bytes: buffer.clone(), count };
                continue;
            }
            Page::DataPage { .. } if max_level == 0 => &[],
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => split_prefixed(&mut rest)?,
            Page::DataPageV2 { rep_levels_byte_len: 0, def_levels_byte_len: len, .. } => {
                rest.split_off(..len as usize)?
            }
            _ => return None,
        };
        let first_row = pages.rows;
        pages.rows = Some(first_row + count).filter(|&end| end <= rows)?;
        if max_level > 0 {
            hybrid::read_validity(levels, max_level, count, &mut valid)?;
            count = UnalignedBitChunk::new(valid.as_slice(), first_row, count).count_ones();
        }
        let values = Values { bytes: buffer.slice_ref(rest), count };
        match page.encoding() {
            _ if count == 0 => {}
            Encoding::PLAIN => pages.plain.push(values),
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY if pages.plain.is_empty() => pages.coded.push(values),
            _ => return None,
        }
    }
    pages.nulls = Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0);
    (pages.rows == rows).then_some(pages)
}

impl Pages {
    /// How many values are not NULL.
    pub fn count(&self) -> usize {
        self.coded.iter().chain(&self.plain).map(|page| page.count).sum()
    }

    /// The table's entry for each code of the coded pages, with room for the plain pages' values after them.
    pub fn look_up<T: Copy + Default>(&self, table: &[T]) -> Option<Vec<T>> {
        let mut values = Vec::with_capacity(self.count() + hybrid::GROUP);
        for page in &self.coded {
            let (&bits, codes) = page.bytes.split_first()?;
            hybrid::read_through(codes, bits, page.count, table, &mut values)?;
        }
        Some(values)
    }
}
