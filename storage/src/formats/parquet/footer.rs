//! Reads a footer, and mends the known faults of some writers, which the `parquet` crate would refuse.

use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use parquet::file::reader::{ChunkReader, Length};
use wimble_sql::SqlError;

use super::source::{Source, first_byte};
use crate::varint;

/// Thrift's field ids on the way to a column's `bloom_filter_length`, where Dremio put a list of its own.
const DREMIO_FIELD: [i64; 4] = [4, 1, 3, 15];

/// Far deeper than any of Parquet's Thrift structures.
const THRIFT_DEPTH_MAX: usize = 32;

/// The library's first releases gave no version, and left the dictionary page's header out of a column's size.
const UNVERSIONED_PARQUET_MR: &str = "parquet-mr";

pub fn read(source: &Source, options: &ParquetMetaDataOptions) -> Result<ParquetMetaData> {
    let too_short = || ParquetError::General("the file is too short for its footer".into());
    let end = source.len().checked_sub(FOOTER_SIZE as u64).ok_or_else(too_short)?;
    let tail = FooterTail::try_from(&*source.get_bytes(end, FOOTER_SIZE)?)?;
    if tail.is_encrypted_footer() {
        let what = format!("the encryption of file \"{}\"", source.file.path);
        return Err(ParquetError::External(SqlError::unsupported(what).into()));
    }
    let start = end.checked_sub(tail.metadata_length() as u64).ok_or_else(too_short)?;
    let mut bytes = Vec::from(source.get_bytes(start, tail.metadata_length())?);
    if memchr::memmem::find(&bytes, b"dremio").is_some() {
        hide_dremio_fields(&mut bytes);
    }
    mend(ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(options))?, start)
}

fn mend(metadata: ParquetMetaData, footer_start: u64) -> Result<ParquetMetaData> {
    let file = metadata.file_metadata().clone();
    let mut groups = metadata.into_builder().take_row_groups();
    let mut next_start = footer_start;
    for column in groups.iter_mut().rev().flat_map(|group| group.columns_mut().iter_mut().rev()) {
        let rebuild = |column: &ColumnChunkMetaData| column.clone().into_builder();
        // Some writers give 0 for a column that has no dictionary.
        if column.dictionary_page_offset() == Some(0) {
            *column = rebuild(column).set_dictionary_page_offset(None).build()?;
        }
        if file.created_by() == Some(UNVERSIONED_PARQUET_MR) {
            let size = next_start.wrapping_sub(first_byte(column));
            *column = rebuild(column).set_total_compressed_size(size as i64).build()?;
            next_start = first_byte(column);
        }
    }
    // Some leave the file's count of rows at 0.
    let rows = groups.iter().fold(0_i64, |rows, group| rows.saturating_add(group.num_rows()));
    let (created_by, orders) = (file.created_by().map(String::from), file.column_orders().cloned());
    let file = FileMetaData::new(
        file.version(),
        rows,
        created_by,
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        orders,
    );
    Ok(ParquetMetaData::new(file, groups))
}

/// Gives each of those lists an id that no field has, so that the decoder skips it.
fn hide_dremio_fields(bytes: &mut [u8]) {
    let mut walk = Thrift { rest: bytes, path: Vec::new(), found: Vec::new() };
    if walk.skip(Thrift::STRUCT, 0).is_some() {
        for from_end in walk.found {
            bytes[bytes.len() - from_end] |= 0xf0;
        }
    }
}

/// A walk through Thrift's compact encoding.
struct Thrift<'a> {
    rest: &'a [u8],
    path: Vec<i64>,
    /// The heads of Dremio's fields, counted from the end.
    found: Vec<usize>,
}

impl Thrift<'_> {
    const TRUE: u8 = 1;
    const FALSE: u8 = 2;
    const BYTE: u8 = 3;
    const I16: u8 = 4;
    const I64: u8 = 6;
    const DOUBLE: u8 = 7;
    const BINARY: u8 = 8;
    const LIST: u8 = 9;
    const STRUCT: u8 = 12;

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let len = match kind {
            _ if depth > THRIFT_DEPTH_MAX => return None,
            Self::TRUE | Self::FALSE | Self::BYTE => 1,
            Self::I16..=Self::I64 => return varint::take(&mut self.rest).map(drop),
            Self::DOUBLE => 8,
            Self::BINARY => varint::take(&mut self.rest)?,
            Self::LIST => {
                let head = *self.rest.split_off_first()?;
                let items = if head >> 4 == 0xf { varint::take(&mut self.rest)? } else { (head >> 4).into() };
                return (0..items).try_for_each(|_| self.skip(head & 0xf, depth + 1));
            }
            Self::STRUCT => return self.skip_fields(depth),
            _ => return None,
        };
        self.rest.split_off(..len as usize).map(drop)
    }

    fn skip_fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0_i64;
        loop {
            let head = *self.rest.split_off_first()?;
            let (step, kind) = (head >> 4, head & 0xf);
            if head == 0 {
                return Some(());
            }
            id = if step == 0 { varint::take_signed(&mut self.rest)? } else { id.checked_add(step.into())? };
            self.path.push(id);
            if kind == Self::LIST && step > 0 && self.path == DREMIO_FIELD {
                self.found.push(self.rest.len() + 1);
            }
            // A field's head holds a Boolean's value.
            if !matches!(kind, Self::TRUE | Self::FALSE) {
                self.skip(kind, depth + 1)?;
            }
            self.path.pop();
        }
    }
}
