//! Arrow IPC and Avro files, which are read a run of blocks at a time.

use std::fs;

use arrow::array::{DictionaryArray, RecordBatch};
use arrow::datatypes::Int32Type;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use arrow_avro::compression::CompressionCodec;
use arrow_avro::writer::format::AvroOcfFormat;
use arrow_avro::writer::{AvroWriter, WriterBuilder};
use wimble_sql::Value;

use crate::folder::{Folder, array, batch, ints, texts, values};

const BATCH_ROWS: i64 = 70_000;

fn batches() -> [RecordBatch; 3] {
    [0, 1, 2].map(|at| {
        let rows = at * BATCH_ROWS..(at + 1) * BATCH_ROWS;
        batch(&[("s", texts(rows.clone().map(|_| "x"))), ("n", ints(rows))])
    })
}

fn assert_reads_whole_or_fails(name: &str, bytes: &[u8]) {
    let folder = Folder::new();
    fs::write(folder.path(name), bytes).unwrap();
    let table = folder.open(name);
    assert_eq!(table.splits(&[]).unwrap().len(), 2);
    assert!(values(&*table, &[1]).into_iter().eq((0..3 * BATCH_ROWS).map(Value::Int)));
    for len in [0, 5, 30, bytes.len() / 2, bytes.len() - 3] {
        fs::write(folder.path(name), &bytes[..len]).unwrap();
        assert!(folder.try_open(name).err().expect("it is cut short").message.contains(name));
    }
}

#[test]
fn ipc_files() {
    let batches = batches();
    let mut writer = FileWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    assert_reads_whole_or_fails("t.arrow", &writer.into_inner().unwrap());
}

#[test]
fn avro_files() {
    let batches = batches();
    let mut writer = AvroWriter::new(Vec::new(), (*batches[0].schema()).clone()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
    assert_reads_whole_or_fails("t.avro", &writer.into_inner());
}

#[test]
fn avro_files_in_each_compression() {
    use CompressionCodec::*;
    let (folder, batch) = (Folder::new(), batch(&[("s", texts(["a", "b"])), ("n", ints([1, 2]))]));
    for codec in [Deflate, Snappy, ZStandard, Bzip2, Xz] {
        let builder = WriterBuilder::new((*batch.schema()).clone()).with_compression(Some(codec));
        let mut writer = builder.build::<_, AvroOcfFormat>(Vec::new()).unwrap();
        writer.write_batches(&[&batch, &batch]).unwrap();
        writer.finish().unwrap();
        let name = format!("{codec:?}.avro");
        fs::write(folder.path(&name), writer.into_inner()).unwrap();
        assert_eq!(folder.show(&name), ["s: a|b|a|b", "n: 1|2|1|2"]);
    }
}

#[test]
fn ipc_streams_may_replace_their_dictionaries() {
    let batches = ["a", "b"].map(|word| batch(&[("word", array(DictionaryArray::<Int32Type>::from_iter([word])))]));
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    let folder = Folder::new();
    fs::write(folder.path("t.arrows"), writer.into_inner().unwrap()).unwrap();
    assert_eq!(folder.show("t"), ["word: a|b"]);
}
