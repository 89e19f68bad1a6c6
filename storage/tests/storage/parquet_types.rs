//! Parquet's logical types, including those that the Arrow reader's defaults would spoil.

use std::fs;

use arrow::array::*;
use arrow::datatypes::{Int32Type, i256};
use parquet::data_type::{ByteArray, ByteArrayType, FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use wimble_sql::SqlState;

use crate::folder::{Folder, array, ints, printed, try_values};

/// Writes one required column whose type Arrow's writer cannot give.
fn raw<T: parquet::data_type::DataType>(column: &str, values: &[T::T]) -> Folder {
    let folder = Folder::new();
    let schema = parse_message_type(&format!("message m {{ required {column}; }}")).unwrap();
    let file = fs::File::create(folder.path("t.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    folder
}

#[test]
fn scalars_keep_their_values() {
    let folder = Folder::new();
    let large = Decimal256Array::from(vec![i256::from_i128(12345)]).with_precision_and_scale(50, 2).unwrap();
    folder.write(
        "t.parquet",
        &[
            ("u64", array(UInt64Array::from(vec![u64::MAX]))),
            ("u8", array(UInt8Array::from(vec![255]))),
            ("flag", array(BooleanArray::from(vec![true]))),
            ("large", array(large)),
            ("day", array(Date64Array::from(vec![-86_400_000]))),
            ("time", array(Time32MillisecondArray::from(vec![3_600_500]))),
            ("nanos", array(TimestampNanosecondArray::from(vec![-1]))),
            ("zoned", array(TimestampMillisecondArray::from(vec![1000]).with_timezone("+02:00"))),
            ("took", array(DurationSecondArray::from(vec![90]))),
            ("coded", array(DictionaryArray::<Int32Type>::from_iter(["a"]))),
            ("coded", ints([2])),
        ],
    );
    assert_eq!(
        folder.show("t"),
        [
            "u64: 18446744073709551615",
            "u8: 255",
            "flag: t",
            "large: 123.45",
            "day: 1969-12-31",
            "time: 01:00:00.5",
            "nanos: 1969-12-31 23:59:59.999999",
            "zoned: 1970-01-01 00:00:01+00",
            "took: 00:01:30",
            "coded: a",
            "coded_2: 2",
        ]
    );
}

#[test]
fn int96_reaches_years_1_and_9999() {
    let stamps = [1_721_426, 5_373_484].map(|julian_day| Int96::from(vec![1000, 0, julian_day]));
    let folder = raw::<Int96Type>("int96 at", &stamps);
    assert_eq!(folder.show("t"), ["at: 0001-01-01 00:00:00.000001|9999-12-31 00:00:00.000001"]);
}

#[test]
fn annotated_bytes_have_their_own_types() {
    let interval = [14_u32, 3, 1500].map(u32::to_le_bytes).concat();
    let folder = raw::<FixedLenByteArrayType>("fixed_len_byte_array(12) v (INTERVAL)", &[interval.into()]);
    assert_eq!(folder.show("t"), ["v: 1 year 2 mons 3 days 00:00:01.5"]);
    let folder = raw::<FixedLenByteArrayType>("fixed_len_byte_array(16) v (UUID)", &[Vec::from_iter(0..16).into()]);
    assert_eq!(folder.show("t"), ["v: 00010203-0405-0607-0809-0a0b0c0d0e0f"]);
    assert_eq!(raw::<ByteArrayType>("binary v (ENUM)", &["red".into()]).show("t"), ["v: red"]);
}

#[test]
fn text_that_is_not_utf8_is_an_error() {
    for annotation in ["STRING", "ENUM", "JSON"] {
        let folder = raw::<ByteArrayType>(&format!("binary v ({annotation})"), &[ByteArray::from(vec![b'a', 0xc3])]);
        assert!(try_values(&*folder.open("t"), &[0]).unwrap_err().message.contains("t.parquet"));
    }
}

#[test]
fn a_decimal_beyond_its_precision_is_an_error() {
    let folder = raw::<parquet::data_type::Int32Type>("int32 v (DECIMAL(3, 1))", &[1000]);
    assert_eq!(try_values(&*folder.open("t"), &[0]).unwrap_err().state, SqlState::DATA_EXCEPTION);
}

#[test]
fn lists_are_arrays_and_maps_are_objects() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), Some(vec![]), None]);
    let mut maps = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    maps.keys().append_slice(&[1, 2]);
    maps.values().extend([Some("a\""), None]);
    [true, true, false].into_iter().for_each(|valid| maps.append(valid).unwrap());
    let folder = Folder::new();
    let holder = StructArray::try_from(vec![("n", ints([1, 2, 3])), ("list", array(lists))]).unwrap();
    folder.write("t.parquet", &[("map", array(maps.finish())), ("holder", array(holder))]);
    let table = folder.open("t");
    assert_eq!(printed(&*table, &[0]).replace(' ', ""), r#"{"1":"a\"","2":null}|{}|NULL"#);
    assert_eq!(printed(&*table, &[1, 1]), "{1,NULL}|{}|NULL");
}

#[test]
fn the_ends_of_dates_and_timestamps_are_infinite() {
    let folder = Folder::new();
    let days = Date32Array::from(vec![-i32::MAX, 0, i32::MAX]);
    let stamps = TimestampMicrosecondArray::from(vec![-i64::MAX, 0, i64::MAX]);
    folder.write("t.parquet", &[("day", array(days)), ("at", array(stamps))]);
    assert_eq!(folder.show("t"), ["day: -infinity|1970-01-01|infinity", "at: -infinity|1970-01-01 00:00:00|infinity"]);
}

#[test]
fn a_value_that_its_type_cannot_hold_is_an_error() {
    for column in ["int64 v (TIME_MICROS)", "int64 v (TIMESTAMP_MICROS)", "int64 v (TIMESTAMP_MILLIS)"] {
        let folder = raw::<parquet::data_type::Int64Type>(column, &[i64::MIN / 2]);
        assert_eq!(try_values(&*folder.open("t"), &[0]).unwrap_err().state, SqlState::DATETIME_FIELD_OVERFLOW);
    }
    let folder = raw::<ByteArrayType>("binary v (JSON)", &["{".into()]);
    assert_eq!(try_values(&*folder.open("t"), &[0]).unwrap_err().state, SqlState::INVALID_TEXT_REPRESENTATION);
}
