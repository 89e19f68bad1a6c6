//! Small files of the binary formats, one for each kind of column and way to write it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_avro::compression::CompressionCodec;
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroOcfFormat;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};

fn columns() -> Vec<ArrayRef> {
    let numbers = || (0..20).map(|n| (n % 7 != 3).then_some(n * n % 11));
    let ints: ArrayRef = Arc::new(Int64Array::from_iter(numbers()));
    let texts: ArrayRef = Arc::new(StringArray::from_iter(numbers().map(|n| Some("é,".repeat(n? as usize)))));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(numbers().map(|n| n.map(|_| [n, None])));
    let object = StructArray::try_from(vec![("a", ints.clone()), ("b", texts.clone())]).unwrap();
    let maps = MapArray::new_from_strings(["k"; 20].into_iter(), &ints, &[0, 1, 1, 20]).unwrap();
    let mut union = UnionBuilder::new_dense();
    union.append::<Int64Type>("a", 1).unwrap();
    union.append::<arrow::datatypes::Float64Type>("b", 0.5).unwrap();
    let runs = Int32RunArray::from_iter(["a", "a", "b"]);
    let from_ints = ["Boolean", "Int32", "UInt64", "Float32", "Float64", "Decimal128(30, 2)", "Decimal256(50, 2)"];
    let times = ["Date64", "Time64(ns)", "Timestamp(ms)", "Timestamp(us)", "Duration(s)"];
    let from_texts = ["Binary", "Utf8View", "Dictionary(Int8, Utf8)"];
    let casts = from_ints.iter().chain(&times).map(|ty| (&ints, ty)).chain(from_texts.iter().map(|ty| (&texts, ty)));
    let mut columns = Vec::from_iter(casts.map(|(array, ty)| cast(array, &ty.parse().unwrap()).unwrap()));
    columns.push(cast(&ints, &DataType::FixedSizeList(Field::new("item", DataType::Int64, true).into(), 1)).unwrap());
    columns.push(Arc::new(FixedSizeBinaryArray::try_from_iter([[1; 12], [2; 12]].iter()).unwrap()));
    columns.extend([Arc::new(NullArray::new(3)) as _, Arc::new(union.build().unwrap()) as _, Arc::new(runs) as _]);
    columns.extend([ints, texts, Arc::new(lists), Arc::new(object), Arc::new(maps)]);
    columns
}

fn parquet(batch: &RecordBatch, way: usize) -> Option<Vec<u8>> {
    batch.column(0).as_union_opt().is_none().then_some(())?;
    let properties = WriterProperties::builder()
        .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][way % 2])
        .set_compression([Compression::UNCOMPRESSED, Compression::SNAPPY][way / 2])
        .set_dictionary_enabled(matches!(way, 0 | 3))
        .set_bloom_filter_enabled(way == 2)
        .set_write_batch_size(12)
        .set_data_page_row_count_limit(12);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(way > 0);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).ok()?;
    writer.write(batch).ok()?;
    writer.into_inner().ok()
}

fn ipc(batch: &RecordBatch, way: usize) -> Option<Vec<u8>> {
    let compression = *[None, Some(CompressionType::LZ4_FRAME)].get(way)?;
    let options = IpcWriteOptions::try_new(8, false, arrow::ipc::MetadataVersion::V5).ok()?;
    let options = options.try_with_compression(compression).ok()?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).ok()?;
    writer.write(batch).ok()?;
    writer.into_inner().ok()
}

fn avro(batch: &RecordBatch, way: usize) -> Option<Vec<u8>> {
    let compression = *[None, Some(CompressionCodec::Deflate)].get(way)?;
    let builder = WriterBuilder::new((*batch.schema()).clone()).with_compression(compression);
    let mut writer = builder.build::<_, AvroOcfFormat>(Vec::new()).ok()?;
    writer.write(batch).ok()?;
    writer.finish().ok()?;
    Some(writer.into_inner())
}

/// Writes those of the format that the folder is named for.
pub fn write(folder: &Path) {
    let format = folder.file_name().unwrap().to_str().unwrap();
    let write = match format {
        "parquet" => parquet,
        "arrow" => ipc,
        _ => avro,
    };
    for (at, column) in columns().into_iter().enumerate() {
        let batch = RecordBatch::try_from_iter([("c", column)]).unwrap();
        for way in 0..4 {
            if let Some(bytes) = write(&batch, way) {
                fs::write(folder.join(format!("seed-{at}-{way}")), [format.as_bytes(), b"\n", &bytes].concat())
                    .unwrap();
            }
        }
    }
}
