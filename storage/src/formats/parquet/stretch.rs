//! Cuts large row groups into splits, and finds a split's pages through the page index.

use std::ops::Range;

use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::page_index::offset_index::{OffsetIndexMetaData, PageLocation};
use wimble_sql::Result;

use super::source::first_byte;
use crate::store::File;

/// A row group of at least twice as many rows is cut.
const STRETCH_ROWS: usize = 1 << 17;

/// A page that two stretches share is decoded by both, so each must have a few. About this much of an offset index
/// lists three.
const INDEX_BYTES_FOR_STRETCH: usize = 36;

/// All the rows of a row group, or some of them.
pub struct Stretch {
    pub group: usize,
    /// Within the row group.
    pub rows: Range<usize>,
    group_rows: usize,
}

/// The pages of one column that hold a stretch.
pub struct Extent {
    /// The rows that they hold, which may be more than the stretch's.
    pub rows: Range<usize>,
    /// The pages' bytes, after those of any dictionary that is not next to them.
    pub bytes: Vec<Range<u64>>,
    /// The column's offset index, and the pages' places in it, unless the stretch is the whole row group.
    pub indexed: Option<(OffsetIndexMetaData, Range<usize>)>,
}

/// `index_room` is what is left of the file for indexes, which keeps a footer from calling for millions of stretches.
pub fn cut(
    group: usize,
    metadata: &RowGroupMetaData,
    group_rows: usize,
    index_room: &mut usize,
) -> impl Iterator<Item = Stretch> + use<> {
    let index_bytes = metadata.columns().iter().map(|column| column.offset_index_length().unwrap_or(0)).min();
    let index_bytes = usize::try_from(index_bytes.unwrap_or(0)).unwrap_or(0).min(*index_room);
    *index_room -= index_bytes;
    let count = (group_rows / STRETCH_ROWS).min(index_bytes / INDEX_BYTES_FOR_STRETCH).max(1);
    (0..count).map(move |at| Stretch {
        group,
        rows: group_rows * at / count..group_rows * (at + 1) / count,
        group_rows,
    })
}

impl Stretch {
    pub fn is_whole(&self) -> bool {
        self.rows.len() == self.group_rows
    }

    pub fn extent(&self, file: &File, column: &ColumnChunkMetaData) -> Result<Extent> {
        let start = first_byte(column);
        if self.is_whole() {
            let all = start..start.saturating_add(column.compressed_size() as u64);
            return Ok(Extent { rows: self.rows.clone(), bytes: [all].into(), indexed: None });
        }
        let place = column.offset_index_range().unwrap_or_default();
        let damaged = || file.damaged(format_args!("expected an index of pages at byte {}", place.start));
        let index = decode_offset_index(&file.read(place.clone())?).map_err(|_| damaged())?;
        let locations = index.page_locations();
        let first_row = |page: &PageLocation| page.first_row_index as usize;
        let is_within = locations.last().is_some_and(|last| first_row(last) <= self.group_rows);
        if !is_within || first_row(&locations[0]) != 0 || !locations.is_sorted_by_key(first_row) {
            return Err(damaged());
        }
        let pages = locations.partition_point(|page| first_row(page) <= self.rows.start) - 1
            ..locations.partition_point(|page| first_row(page) < self.rows.end);
        let (first, last) = (&locations[pages.start], &locations[pages.end - 1]);
        let rows = first_row(first)..locations.get(pages.end).map_or(self.group_rows, first_row);
        let data = first.offset as u64..(last.offset as u64).saturating_add(last.compressed_page_size as u64);
        Ok(Extent { rows, bytes: vec![start..locations[0].offset as u64, data], indexed: Some((index, pages)) })
    }
}
