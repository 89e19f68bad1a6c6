//! Footers with the faults of real writers.

use std::fs;

use bytes::Bytes;
use parquet::file::metadata::{ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::folder::{Folder, ints, parquet_bytes, texts};

type Change = fn(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder;

/// A file whose columns' metadata has been changed.
fn changed(properties: WriterPropertiesBuilder, change: Change) -> Vec<u8> {
    let whole = Bytes::from(parquet_bytes(&[("n", ints([1, 2])), ("s", texts(["a", "b"]))], properties));
    let mut metadata = ParquetMetaDataReader::new().parse_and_finish(&whole).unwrap().into_builder();
    let mut groups = metadata.take_row_groups();
    let (start, len) = groups[0].column(1).byte_range();
    for column in groups[0].columns_mut() {
        *column = change(column.clone().into_builder()).build().unwrap();
    }
    let mut bytes = whole[..(start + len) as usize].to_vec();
    ParquetMetaDataWriter::new(&mut bytes, &metadata.set_row_groups(groups).build()).finish().unwrap();
    bytes
}

fn assert_reads(bytes: &[u8]) {
    let folder = Folder::new();
    fs::write(folder.path("t.parquet"), bytes).unwrap();
    assert_eq!(folder.show("t"), ["n: 1|2", "s: a|b"]);
}

#[test]
fn a_dictionary_offset_of_zero_means_none() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    assert_reads(&changed(properties, |column| column.set_dictionary_page_offset(Some(0))));
}

#[test]
fn early_parquet_mr_understates_column_sizes() {
    let properties = WriterProperties::builder().set_created_by("parquet-mr".into());
    assert_reads(&changed(properties, |column| column.set_total_compressed_size(20)));
}

#[test]
fn dremio_has_a_list_in_place_of_the_bloom_filter_length() {
    let properties = WriterProperties::builder().set_created_by("dremio".into());
    let mut bytes = changed(properties, |column| column.set_bloom_filter_length(Some(0x0808_0840)));
    // Five bytes of number become a list of one struct with one small field, and the list takes the number's head.
    let at = memchr::memmem::find(&bytes, &[0x80, 0xa1, 0xc0, 0x80, 0x01]).unwrap();
    bytes[at - 1] = bytes[at - 1] & 0xf0 | 9;
    bytes[at..at + 5].copy_from_slice(&[0x1c, 0x15, 0x80, 0x01, 0]);
    assert_reads(&bytes);
}
