//! Random columns read back the same from the pages that are decoded directly and from those left to the Arrow reader.

use std::fs;

use arrow::array::*;
use arrow::datatypes::Int64Type;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterPropertiesBuilder, WriterVersion};
use rand::prelude::*;
use wimble_sql::{Value, nested};
use wimble_storage::table::Bound;

use crate::folder::{Folder, array, ints, parquet_bytes, row_groups_of, try_values, values};

/// Each column with what it should read as, and an encoding of it that only the Arrow reader decodes.
fn random_columns(rng: &mut StdRng, rows: usize) -> Vec<(&'static str, ArrayRef, Vec<Value>, Encoding)> {
    let (bits, null_share) = (rng.random_range(0..64), *[0.0, 0.0, 0.05, 0.6, 1.0].choose(rng).unwrap());
    let mut last = 0;
    let repeats = rng.random_range(0.0..1.0);
    let mut number = || {
        last = if rng.random_bool(repeats) { last } else { rng.random::<i64>() >> bits };
        (!rng.random_bool(null_share)).then_some(last)
    };
    let mut numbers: Vec<Option<i64>> = (0..rows).map(|_| number()).collect();
    if rng.random_bool(0.2) {
        numbers.sort();
    }
    let text = |n: i64| format!("{}{n}", ["", "é", "ab"][n.rem_euclid(3) as usize].repeat(n.rem_euclid(70) as usize));
    let huge = |n: i64| i128::from(n) << (bits % 2 * 30);
    macro_rules! column {
        ($name:literal, $array:ty, $held:expr, $value:expr, $encoding:ident $(, $($precision:tt)*)?) => {{
            let held = || numbers.iter().map(|number| number.map($held));
            let expected = held().map(|held| held.map_or(Value::Null, $value)).collect();
            let column = <$array>::from_iter(held())$(.with_precision_and_scale($($precision)*, 2).unwrap())?;
            ($name, array(column), expected, Encoding::$encoding)
        }};
    }
    vec![
        column!("i64", Int64Array, |n| n, Value::Int, DELTA_BINARY_PACKED),
        column!("i32", Int32Array, |n| n as i32, |n| Value::Int(n.into()), DELTA_BINARY_PACKED),
        column!("u32", UInt32Array, |n| n as u32, |n| Value::Int(n.into()), BYTE_STREAM_SPLIT),
        column!("d9", Decimal128Array, |n| i128::from(n % 999_999_999), Value::Wide, DELTA_BINARY_PACKED, 9),
        column!("d30", Decimal128Array, huge, Value::Wide, BYTE_STREAM_SPLIT, 30),
        column!("f32", Float32Array, |n| n as f32, |x| Value::Float(x.into()), BYTE_STREAM_SPLIT),
        column!("f64", Float64Array, |n| n as f64, Value::Float, BYTE_STREAM_SPLIT),
        column!("text", StringArray, text, |s| Value::Text(s.into()), DELTA_BYTE_ARRAY),
        column!("bytes", BinaryArray, i64::to_be_bytes, |b| Value::Bytes(b.into()), DELTA_LENGTH_BYTE_ARRAY),
    ]
}

fn random_layout(rng: &mut StdRng) -> WriterPropertiesBuilder {
    let (gzip, brotli) = (Compression::GZIP(Default::default()), Compression::BROTLI(Default::default()));
    let compressions = [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::SNAPPY, gzip, brotli];
    row_groups_of(rng.random_range(200..3000))
        .set_writer_version(*[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].choose(rng).unwrap())
        .set_compression(*compressions.choose(rng).unwrap())
        .set_write_batch_size(rng.random_range(7..300))
        .set_data_page_row_count_limit(rng.random_range(20..1000))
        .set_dictionary_page_size_limit(*[200, 1 << 20, 1 << 20].choose(rng).unwrap())
        .set_dictionary_enabled(rng.random_bool(0.7))
        .set_encoding(Encoding::PLAIN)
}

#[test]
fn both_decoders_give_what_was_written() {
    let folder = Folder::new();
    for seed in 0..40 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = rng.random_range(1..2500);
        let columns = random_columns(rng, rows);
        let mut arrays: Vec<_> = columns.iter().map(|(name, array, ..)| (*name, array.clone())).collect();
        let mut other = random_layout(rng).set_dictionary_enabled(false);
        for (name, _, _, encoding) in &columns {
            other = other.set_column_encoding((*name).into(), *encoding);
        }
        folder.write_with("arrow.parquet", &arrays, other);

        // The same columns again, as fields of a struct that is sometimes NULL.
        let (fields, children, _) = StructArray::try_from(arrays.clone()).unwrap().into_parts();
        let present = (0..rows).map(|row| row % 11 != 3).collect();
        arrays.push(("nested", array(StructArray::new(fields, children, Some(present)))));
        folder.write_with("direct.parquet", &arrays, random_layout(rng));

        let (direct, arrow) = (folder.open("direct"), folder.open("arrow"));
        for ((name, _, expected, _), at) in columns.iter().zip(0..) {
            assert!(values(&*direct, &[at]) == *expected, "seed {seed}, direct {name}");
            assert!(values(&*arrow, &[at]) == *expected, "seed {seed}, arrow {name}");
            let mut masked = expected.clone();
            masked.iter_mut().skip(3).step_by(11).for_each(|value| *value = Value::Null);
            assert!(values(&*direct, &[columns.len() as u32, at]) == masked, "seed {seed}, nested {name}");
        }
    }
}

/// The writer adds no checksums, so some damage only changes values. Reading checks the chunks' invariants.
#[test]
fn damage_gives_an_error_that_names_the_file() {
    let folder = Folder::new();
    let rng = &mut StdRng::seed_from_u64(7);
    let mut names = Vec::new();
    for _ in 0..10 {
        let arrays: Vec<_> = random_columns(rng, 300).into_iter().map(|(name, array, ..)| (name, array)).collect();
        let whole = parquet_bytes(&arrays, random_layout(rng));
        for _ in 0..60 {
            let mut bytes = whole.clone();
            (0..3).for_each(|_| *bytes.choose_mut(rng).unwrap() = rng.random());
            names.push(format!("{}.parquet", names.len()));
            fs::write(folder.path(names.last().unwrap()), bytes).unwrap();
        }
    }
    let read = |name: &String| {
        let table = folder.try_open(name)?.unwrap();
        (0..table.visible_fields() as u32).try_for_each(|at| try_values(&*table, &[at]).map(drop))
    };
    let errors: Vec<_> = names.iter().filter_map(|name| Some((name, read(name).err()?))).collect();
    assert!(errors.len() > names.len() / 4);
    errors.iter().for_each(|(name, error)| assert!(error.message.contains(&format!("\"{name}\"")), "{error}"));
}

#[test]
fn snappy_gives_back_runs_repeats_and_noise() {
    let (folder, rng) = (Folder::new(), &mut StdRng::seed_from_u64(3));
    let mut written: Vec<Vec<u8>> = vec![Vec::new()];
    for _ in 0..3000 {
        let len = *[3, 20, 200].choose(rng).unwrap();
        let noise = Vec::from_iter(rng.random_iter::<u8>().take(len));
        written.push(match rng.random_range(0..4) {
            0 => noise[..rng.random_range(0..len)].to_vec(),
            1 => noise[..rng.random_range(1..len.min(20))].repeat(rng.random_range(1..30)),
            2 => noise.iter().map(|byte| byte % 3).collect(),
            _ => written.choose(rng).unwrap().clone(),
        });
    }
    let plain = row_groups_of(1000).set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
    folder.write_with("t.parquet", &[("b", array(BinaryArray::from_iter_values(&written)))], plain);
    assert!(values(&*folder.open("t"), &[0]).into_iter().eq(written.into_iter().map(|b| Value::Bytes(b.into()))));
}

#[test]
fn a_large_row_group_is_read_and_skipped_by_its_page_index() {
    const ROWS: i64 = 400_000;
    let sparse = |n: i64| (n % 7 != 0 && n > 150_000).then_some(n);
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..ROWS).map(|n| Some([sparse(n)])));
    let columns = [
        ("n", ints(0..ROWS)),
        ("sparse", array(StringArray::from_iter((0..ROWS).map(|n| sparse(n).map(|n| n.to_string()))))),
        ("list", array(lists)),
    ];
    let folder = Folder::new();
    folder.write_with("t.parquet", &columns, row_groups_of(1 << 20).set_compression(Compression::SNAPPY));
    let table = folder.open("t");
    let rows_within = |column, min, max| {
        let splits = table.splits(&[Bound { column: vec![column], min, max }]).unwrap();
        Vec::from_iter(splits.iter().map(|split| split.id))
    };
    assert_eq!(rows_within(0, Some(Value::Int(200_000)), Some(Value::Int(200_001))), [1]);
    assert_eq!(rows_within(1, None, None), [1, 2]);

    assert!(values(&*table, &[0]).into_iter().eq((0..ROWS).map(Value::Int)));
    let text = |n| sparse(n).map_or(Value::Null, |n| Value::Text(n.to_string().into()));
    assert!(values(&*table, &[1]).into_iter().eq((0..ROWS).map(text)));
    let items =
        values(&*table, &[2]).into_iter().map(|list| nested::array_items(list.datum()).next().unwrap().to_value());
    assert!(items.eq((0..ROWS).map(|n| sparse(n).map_or(Value::Null, Value::Int))));
}
