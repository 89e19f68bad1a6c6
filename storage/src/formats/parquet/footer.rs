//! Reads a footer, and mends the known faults of some writers, which the `parquet` crate would refuse.

use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};
use parquet::file::reader::{ChunkReader, Length};
use wimble_sql::SqlError;

use super::source::{Source, first_byte};
use super::thrift;
use crate::formats::limit::{DEPTH_MAX, refusal};

/// Thrift's field ids of the schema, and of the name and the number of children of each of its elements.
const SCHEMA_FIELD: i64 = 2;
const NAME_FIELD: i64 = 4;
const CHILDREN_FIELD: i64 = 5;

/// Thrift's field ids on the way to a column's `bloom_filter_length`, where Dremio put a list of its own.
const DREMIO_FIELD: [i64; 4] = [4, 1, 3, 15];

/// The library's first releases gave no version, and left the dictionary page's header out of a column's size.
const UNVERSIONED_PARQUET_MR: &str = "parquet-mr";

pub fn read(source: &Source, options: &ParquetMetaDataOptions) -> Result<ParquetMetaData> {
    let expected = |what: &str, byte: u64| {
        ParquetError::External(source.file.damaged(format_args!("expected {what} at byte {byte}")).into())
    };
    let end = source.len().saturating_sub(FOOTER_SIZE as u64);
    let tail = source.get_bytes(end, (source.len() - end) as usize)?;
    let tail = FooterTail::try_from(&*tail).map_err(|_| expected("the end of a Parquet footer", end))?;
    if tail.is_encrypted_footer() {
        let what = format!("the encryption of file \"{}\"", source.file.path);
        return Err(ParquetError::External(SqlError::unsupported(what).into()));
    }
    let start = end.checked_sub(tail.metadata_length() as u64).ok_or_else(|| expected("a footer's length", end))?;
    let mut bytes = Vec::from(source.get_bytes(start, tail.metadata_length())?);
    if schema_depth(&bytes) > DEPTH_MAX {
        let error = refusal(&source.file.path, "its schema is too deep");
        return Err(ParquetError::External(error.detail(format!("The limit is {DEPTH_MAX} levels.")).into()));
    }
    if memchr::memmem::find(&bytes, b"dremio").is_some() {
        hide_dremio_fields(&mut bytes);
    }
    let metadata = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(options));
    mend(metadata.map_err(|error| expected(&format!("a valid footer ({error})"), start))?, start)
}

/// The elements are listed from the root down, and the library recurses on them.
fn schema_depth(footer: &[u8]) -> usize {
    let (mut children_left, mut depth) = (Vec::new(), 0);
    thrift::visit_through(footer, SCHEMA_FIELD, |field| match field.path {
        [SCHEMA_FIELD, NAME_FIELD] => {
            while children_left.pop_if(|left| *left == 0).is_some() {}
            children_left.last_mut().into_iter().for_each(|left| *left -= 1);
        }
        [SCHEMA_FIELD, CHILDREN_FIELD] => {
            children_left.extend(field.integer().filter(|&children| children > 0));
            depth = depth.max(children_left.len());
        }
        _ => {}
    });
    depth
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
    let mut heads = Vec::new();
    let walked = thrift::take_struct(&mut &*bytes, |field| {
        heads.extend((field.is_list() && field.path == DREMIO_FIELD).then(|| bytes.len() - field.rest.len() - 1));
    });
    if walked.is_some() {
        heads.into_iter().for_each(|head| bytes[head] |= 0xf0);
    }
}
