//! Small files that stand for gigabytes, or say that they do.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Int32Type};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::*;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use crate::folder::{array, batch, ints};
use crate::text::{folder_with, gzip, star, try_open, zip, zstd};

const TOO_LARGE: &str = "it unpacks past the limit of 1024 MiB";

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, state: &str, problem: &str) {
    let folder = folder_with(name, bytes);
    let error = try_open(&folder, name, &[], star()).and_then(|table| {
        let columns = Vec::from_iter((0..table.visible_fields() as u32).map(|at| vec![at]));
        table.splits(&[])?.into_iter().try_for_each(|split| table.read(split, &columns).map(drop))
    });
    let error = error.expect_err("the file is refused").to_string();
    assert!(error.starts_with(state) && error.contains(name) && error.contains(problem), "{error}");
}

fn unsigned(number: u64) -> Vec<u8> {
    if number < 0x80 { vec![number as u8] } else { [vec![number as u8 | 0x80], unsigned(number >> 7)].concat() }
}

/// As Thrift and Avro write a number that is not negative.
fn signed(number: usize) -> Vec<u8> {
    unsigned(2 * number as u64)
}

/// Overwrites each place that has these bytes.
fn replaced(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let places = Vec::from_iter(memchr::memmem::find_iter(&bytes, old));
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + new.len()].copy_from_slice(new));
    bytes
}

#[test]
fn archives_are_judged_by_the_sizes_that_they_give() {
    let claiming =
        |name, bytes: u32| replaced(zip(&[(name, &[b' '; 0x1234])]), &0x1234_u32.to_le_bytes(), &bytes.to_le_bytes());
    assert_refused("t.zip", claiming("t.csv", 3 << 30), "54000", TOO_LARGE);
    assert_refused("t.zip", claiming("t.csv", 100), "XX001", "");
    assert_refused("t.xlsx", claiming("xl/sharedStrings.xml", 3 << 30), "54000", TOO_LARGE);
    assert_refused("t.xlsx", claiming("xl/worksheets/sheet1.xml", 3 << 30), "54000", TOO_LARGE);
    assert_refused("t.xlsx", claiming("xl/styles.xml", 100 << 20), "54000", TOO_LARGE);
}

#[test]
fn many_columns_of_many_empty_records() {
    let keys = Vec::from_iter((0..4000).map(|key| format!("\"{key}\":1"))).join(",");
    assert_refused("t.json", format!("{}{{{keys}}}", "{}".repeat(40_000)), "54000", TOO_LARGE);
}

fn page(encoding: Option<Encoding>, values: usize, unpacked_bytes: usize, stored: &[u8]) -> Vec<u8> {
    let fields = |numbers: &[usize]| numbers.iter().flat_map(|&n| [vec![0x15], signed(n)].concat()).collect::<Vec<_>>();
    let (kind, head, own) = match encoding {
        Some(encoding) => {
            (0, 0x2c, fields(&[values, encoding as usize, Encoding::RLE as usize, Encoding::RLE as usize]))
        }
        None => (2, 0x4c, fields(&[values, Encoding::PLAIN as usize])),
    };
    [&fields(&[kind, unpacked_bytes, stored.len()]), &[head][..], &own, &[0, 0], stored].concat()
}

/// A file of one row group, with the same pages for each leaf.
fn parquet(fields: &str, compression: Compression, rows: i64, pages: &[u8]) -> Vec<u8> {
    let schema =
        Arc::new(SchemaDescriptor::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap().into()));
    let column = |leaf: &ColumnDescPtr| {
        let column = ColumnChunkMetaData::builder(leaf.clone()).set_compression(compression).set_num_values(rows);
        column.set_data_page_offset(4).set_total_compressed_size(pages.len() as i64).build().unwrap()
    };
    let group = RowGroupMetaData::builder(schema.clone()).set_num_rows(rows);
    let group = group.set_column_metadata(schema.columns().iter().map(column).collect()).build().unwrap();
    let metadata = ParquetMetaData::new(FileMetaData::new(1, rows, None, None, schema, None), vec![group]);
    let mut bytes = [b"PAR1", pages].concat();
    ParquetMetaDataWriter::new(&mut bytes, &metadata).finish().unwrap();
    bytes
}

#[test]
fn parquet_pages_that_unpack() {
    let file = |compression, pages: Vec<u8>| parquet("required int64 c;", compression, 30, &pages);
    let page = |unpacked_bytes, stored: &[u8]| page(Some(Encoding::PLAIN), 1, unpacked_bytes, stored);
    let zstd = file(Compression::ZSTD(Default::default()), page(1 << 30, &zstd(&[0; 1 << 20]).repeat(1024)).repeat(30));
    assert_refused("t.parquet", zstd, "54000", TOO_LARGE);
    let gzip = file(Compression::GZIP(Default::default()), page(8, &gzip(&[0; 1 << 20]).repeat(4096)));
    assert_refused("t.parquet", gzip, "XX001", "no longer than its header says");
    assert_refused("t.parquet", file(Compression::LZ4_RAW, page(1 << 30, &[0])), "XX001", "as long as its header says");
}

#[test]
fn parquet_nulls_take_room() {
    let file = |field, rows: usize| {
        let levels = [signed(rows), vec![0]].concat();
        let levels = [&(levels.len() as u32).to_le_bytes(), &levels[..]].concat();
        let pages = page(Some(Encoding::PLAIN), rows, levels.len(), &levels);
        parquet(field, Compression::UNCOMPRESSED, rows as i64, &pages)
    };
    assert_refused("t.parquet", file("optional double c;", 2_000_000_000), "54000", "268435456 rows");
    assert_refused("t.parquet", file("optional double c;", 200_000_000), "54000", TOO_LARGE);
    assert_refused("t.parquet", file("optional fixed_len_byte_array(1000000000) c;", 100), "54000", TOO_LARGE);
}

#[test]
fn parquet_counts_within_pages() {
    let file = |rows, pages: Vec<u8>| parquet("required binary c;", Compression::UNCOMPRESSED, rows as i64, &pages);
    let one_page = |encoding, rows, bytes: Vec<u8>| file(rows, page(Some(encoding), rows, bytes.len(), &bytes));
    // One block of numbers with equal steps, which take no bits.
    let run = |count, first, step| {
        [unsigned(1 << 20), vec![1], unsigned(count), signed(first), signed(step), vec![0]].concat()
    };
    let too_few = "as many values as it says";
    assert_refused("t.parquet", one_page(Encoding::DELTA_LENGTH_BYTE_ARRAY, 2, run(1 << 50, 0, 0)), "XX001", too_few);
    let suffixes = [run(2, 0, 0), run(1 << 50, 0, 0)].concat();
    assert_refused("t.parquet", one_page(Encoding::DELTA_BYTE_ARRAY, 2, suffixes), "XX001", too_few);
    let dictionary = [page(None, 100_000_000, 1, &[0]), page(Some(Encoding::RLE_DICTIONARY), 1, 2, &[0, 2])];
    assert_refused("t.parquet", file(1, dictionary.concat()), "XX001", too_few);

    // Each string is the one before and one more byte.
    let growing = [run(100_000, 0, 1), run(100_000, 1, 0), vec![b'a'; 100_000]].concat();
    assert_refused("t.parquet", one_page(Encoding::DELTA_BYTE_ARRAY, 100_000, growing), "54000", TOO_LARGE);
}

#[test]
fn a_deep_parquet_schema() {
    // Each is a required group of one field, with the name `g`.
    let groups = [0x35, 0, 0x18, 1, b'g', 0x15, 2, 0].repeat(1_000_000);
    let footer = [&[0x15, 2, 0x19, 0xfc], &unsigned(1_000_000)[..], &groups, &[0]].concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_refused("t.parquet", file, "54000", "its schema is too deep");
}

fn ipc(column: ArrayRef, compression: Option<CompressionType>) -> Vec<u8> {
    let batch = batch(&[("c", column)]);
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn arrow_buffers_that_unpack() {
    let bytes = ipc(ints([0; 1111]), Some(CompressionType::ZSTD));
    assert_refused(
        "t.arrow",
        replaced(bytes, &8888_u64.to_le_bytes(), &(30_u64 << 30).to_le_bytes()),
        "54000",
        TOO_LARGE,
    );
}

#[test]
fn arrow_rows_that_share_their_values() {
    let long = array(LargeStringArray::from_iter_values(["a".repeat(1 << 20)]));
    let item = |values: &ArrayRef| Arc::new(Field::new("item", values.data_type().clone(), true));
    let (nulls, zeros) = (array(NullArray::new(i32::MAX as usize)), vec![0; 30_000]);
    let nothing = Arc::new(Field::new("item", DataType::Null, true));
    for column in [
        array(DictionaryArray::<Int32Type>::new(zeros.clone().into(), long.clone())),
        array(RunArray::<Int32Type>::try_new(&vec![30_000].into(), &long).unwrap()),
        array(ListViewArray::new(item(&long), zeros.into(), vec![1; 30_000].into(), long.clone(), None)),
        array(FixedSizeListArray::new(nothing, i32::MAX, nulls, None)),
    ] {
        assert_refused("t.arrow", ipc(column, None), "54000", TOO_LARGE);
    }
}

/// A file with one column and one block.
fn avro(ty: &str, codec: &str, rows: usize, block: &[u8]) -> Vec<u8> {
    let schema = format!(r#"{{"type": "record", "name": "r", "fields": [{{"name": "c", "type": {ty}}}]}}"#);
    let text = |text: &str| [&signed(text.len()), text.as_bytes()].concat();
    let header = ["avro.schema", &schema, "avro.codec", codec].map(text).concat();
    [&b"Obj\x01\x04"[..], &header, &[0], &[7; 16], &signed(rows), &signed(block.len()), block, &[7; 16]].concat()
}

#[test]
fn avro_blocks_that_unpack() {
    assert_refused(
        "t.avro",
        avro("\"long\"", "snappy", 1, &[unsigned(3 << 30), vec![0; 5]].concat()),
        "54000",
        TOO_LARGE,
    );
    assert_refused("t.avro", avro("\"long\"", "zstandard", 1, &zstd(&[0; 1 << 20]).repeat(30_000)), "54000", TOO_LARGE);
}

#[test]
fn avro_counts_and_nulls() {
    assert_refused("t.avro", avro("\"long\"", "null", 1, &[2, 4]), "XX001", "as many records as it says");
    assert_refused("t.avro", avro("\"null\"", "null", 4_000_000_000, &[]), "54000", "268435456 rows");
    let list = [signed(i32::MAX as usize), vec![0]].concat();
    assert_refused("t.avro", avro(r#"{"type": "array", "items": "null"}"#, "null", 1, &list), "54000", TOO_LARGE);
    let fixed = r#"["null", {"type": "fixed", "name": "f", "size": 2000000000}]"#;
    assert_refused("t.avro", avro(fixed, "null", 100, &[0; 100]), "54000", TOO_LARGE);
}

#[test]
fn an_avro_schema_that_doubles_at_each_level() {
    let doubled = (1..35).fold(r#"{"type": "fixed", "name": "t0", "size": 1}"#.to_owned(), |inner, level| {
        let fields = format!(r#"{{"name": "a", "type": {inner}}}, {{"name": "b", "type": "t{}"}}"#, level - 1);
        format!(r#"{{"type": "record", "name": "t{level}", "fields": [{fields}]}}"#)
    });
    assert_refused("t.avro", avro(&doubled, "null", 0, &[]), "54000", "its schema is too large");
}
