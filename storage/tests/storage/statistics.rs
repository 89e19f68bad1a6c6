//! Estimates from a part of a table, and splits ruled out by metadata.

use arrow::array::{Float64Array, Int64Array};
use wimble_sql::Value;
use wimble_storage::table::Bound;

use crate::folder::{Folder, array, ints, row_groups_of, texts};

#[test]
fn estimates_hold_for_keys_runs_and_scattered_values() {
    const ROWS: i64 = 60_000;
    let scattered = |row: i64, distinct| (scramble(row) % distinct) as i64 * 1000;
    let folder = Folder::new();
    let columns = [
        ("key", ints((0..ROWS).map(|row| row * 3))),
        ("runs", ints((0..ROWS).map(|row| row / 4 * 100))),
        ("scattered", ints((0..ROWS).map(|row| scattered(row, 10_000)))),
        ("few", texts((0..ROWS).map(|row| scattered(row, 7).to_string()))),
        ("sparse", array(Int64Array::from_iter((0..ROWS).map(|row| (row % 4 == 0).then_some(1))))),
    ];
    folder.write_with("t.parquet", &columns, row_groups_of(2000));
    let table = folder.open("t");
    let [key, runs, scattered, few, sparse] = [0, 1, 2, 3, 4].map(|at| table.statistics(&vec![at]));

    assert_eq!(table.rows(), ROWS as usize);
    assert_eq!([key.distinct, few.distinct, sparse.distinct], [60_000.0, 7.0, 1.0].map(Some));
    for (estimate, actual) in [(runs.distinct, 15_000.0), (scattered.distinct, 10_000.0)] {
        assert!((estimate.unwrap() / actual - 1.0).abs() < 0.1, "{estimate:?} for {actual}");
    }
    assert_eq!((&key.min, &key.max), (&Some(Value::Int(0)), &Some(Value::Int(3 * (ROWS - 1)))));
    assert_eq!((key.sorted, scattered.sorted, sparse.null_fraction), (true, false, 0.75));
    let pairs = key.sample.as_ref().unwrap().iter().zip(runs.sample.as_ref().unwrap().iter());
    assert_eq!(pairs.filter(|(key, run)| key.datum().int() / 12 * 100 == run.datum().int()).count(), 1024);
}

fn scramble(row: i64) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::with_seed(1), row)
}

#[test]
fn bounds_rule_out_row_groups() {
    let folder = Folder::new();
    let columns = [
        ("n", ints([1, 9, 10, 19, 20, 29])),
        ("s", texts(["a", "z", "a", "m", "é", "ü"])),
        ("x", array(Float64Array::from(vec![Some(1.0), Some(f64::NAN), None, None, Some(7.0), Some(8.0)]))),
    ];
    folder.write_with(
        "t.parquet",
        &columns,
        row_groups_of(2).set_bloom_filter_enabled(true).set_bloom_filter_fpp(1e-6),
    );
    let table = folder.open("t");
    let splits = |column, min, max| {
        let splits = table.splits(&[Bound { column: vec![column], min, max }]).unwrap();
        Vec::from_iter(splits.iter().map(|split| split.id))
    };
    let (int, text) = (|n| Some(Value::Int(n)), |s: &str| Some(Value::Text(s.into())));
    assert_eq!(splits(0, int(9), int(10)), [0, 1]);
    assert_eq!(splits(0, int(20), None), [2]);
    assert_eq!(splits(1, text("zz"), None), [2]);
    // NaN is above every number.
    assert_eq!(splits(2, Some(Value::Float(5.0)), None), [0, 2]);
    // These lie within the limits, so only the Bloom filters can tell.
    assert_eq!(splits(0, int(19), int(19)), [1]);
    assert!(splits(0, int(15), int(15)).is_empty());
    assert_eq!(splits(1, text("m"), text("m")), [1]);
}
