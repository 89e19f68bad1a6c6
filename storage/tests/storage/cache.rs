//! The cache is shared, never stale, and gives way to queries.

use std::sync::Arc;

use wimble_sql::{Cancel, SqlState, Value};
use wimble_storage::memory::Budget;

use crate::folder::{Folder, ints, row_groups_of, try_values, values};

const MIB: usize = 1 << 20;

/// Each of its splits takes 64 KiB.
fn wide_table(budget: usize, splits: i64) -> Folder {
    let folder = Folder::with_budget(budget);
    let column = ints((0..splits * 8192).map(|n| n << 40));
    folder.write_with("t.parquet", &[("n", column)], row_groups_of(8192).set_dictionary_enabled(false));
    folder
}

#[test]
fn reservations_are_bounded_and_come_back() {
    let budget = Budget::new(100);
    let held = budget.reserve(60).unwrap();
    assert_eq!(budget.reserve(41).err().unwrap().state, SqlState::OUT_OF_MEMORY);
    assert!(budget.reserve(usize::MAX).is_err());
    drop(held);
    assert_eq!(budget.reserve(100).unwrap().bytes(), 100);
}

#[test]
fn concurrent_readers_share_one_chunk() {
    let folder = wide_table(MIB, 1);
    let read = || {
        let table = folder.open("t");
        table.read(table.splits(&[]).unwrap()[0], &[vec![0], vec![0]]).unwrap()
    };
    let chunks = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(read)).map(|thread| thread.join().unwrap()));
    assert!(chunks.iter().flatten().all(|chunk| Arc::ptr_eq(chunk, &chunks[0][0])));
    assert_eq!(folder.open("t").version(), folder.open("t").version());
}

#[test]
fn a_rewrite_of_the_same_size_is_seen_at_once() {
    let folder = Folder::new();
    for n in 1..=10 {
        folder.write("t.parquet", &[("n", ints([n]))]);
        assert_eq!(values(&*folder.open("t"), &[0]), [Value::Int(n)]);
    }
}

#[test]
fn a_file_that_changes_during_a_query_is_an_error() {
    let folder = Folder::new();
    folder.write("t.parquet", &[("n", ints([1]))]);
    let table = folder.open("t");
    folder.write("t.parquet", &[("n", ints([2]))]);
    assert_eq!(try_values(&*table, &[0]).unwrap_err().state, SqlState::SERIALIZATION_FAILURE);
}

#[test]
fn the_cache_gives_way_unless_it_is_pinned() {
    let folder = wide_table(MIB, 8);
    let table = folder.open("t");
    let pinned = table.pin(&table.splits(&[]).unwrap(), &[vec![0]], &[], &Cancel::default()).unwrap().unwrap();
    assert!(folder.budget.reserve(MIB * 3 / 4).is_err());
    drop(pinned);
    let _query = folder.budget.reserve(MIB * 3 / 4).unwrap();
    assert_eq!(values(&*table, &[0]).len(), 8 * 8192);
}

#[test]
fn a_table_larger_than_memory_is_read_a_split_at_a_time() {
    let folder = wide_table(MIB / 4, 12);
    let table = folder.open("t");
    assert!(table.pin(&table.splits(&[]).unwrap(), &[vec![0]], &[], &Cancel::default()).unwrap().is_none());
    assert!(values(&*table, &[0]).into_iter().eq((0..12 * 8192).map(|n| Value::Int(n << 40))));
    drop(table);
    assert!(folder.budget.reserve(MIB / 4).is_ok());
}

#[test]
fn one_large_scan_leaves_what_is_used_often() {
    let folder = wide_table(MIB, 40);
    folder.write_with("hot.parquet", &[("n", ints((0..8192).map(|n| n << 40)))], row_groups_of(8192));
    let scan = |name| {
        let (table, columns) = (folder.open(name), [vec![0]]);
        let splits = table.splits(&[]).unwrap();
        table.note_scan(&splits, &columns);
        Vec::from_iter(splits.iter().map(|split| Arc::downgrade(&table.read(*split, &columns).unwrap()[0])))
    };
    let [_, hot, large] = ["hot", "hot", "t"].map(scan);
    assert!(large.iter().any(|chunk| chunk.strong_count() == 0));
    assert_eq!(hot[0].strong_count(), 1);
}
