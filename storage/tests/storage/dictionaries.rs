//! Pinning gives a column one dictionary or none, and keeps its values.

use std::sync::Arc;

use arrow::array::StringArray;
use wimble_sql::{Datum, Type};
use wimble_storage::chunk::Chunk;
use wimble_storage::plugin::Source;

use crate::folder::{Folder, array, assert_invariants, row_groups_of};

struct Strings {
    _folder: Folder,
    table: Arc<dyn Source>,
    values: Vec<Option<String>>,
}

impl Strings {
    /// Some of the strings are too long for a view, and some are NULL.
    fn new(splits: usize, split_rows: usize, number: impl Fn(usize) -> usize) -> Self {
        let value = |row| (row % 97 != 0).then(|| format!("{:0width$}", number(row), width = number(row) % 20));
        let values: Vec<_> = (0..splits * split_rows).map(value).collect();
        let folder = Folder::new();
        folder.write_with("t.parquet", &[("s", array(StringArray::from_iter(&values)))], row_groups_of(split_rows));
        Self { table: folder.open("t"), _folder: folder, values }
    }

    fn pin(&self, ids: &[usize], is_key: bool) -> Vec<Arc<Chunk>> {
        let all = self.table.splits(&[]).unwrap();
        let splits: Vec<_> = ids.iter().map(|&id| all[id]).collect();
        let keys = Vec::from_iter(is_key.then(|| vec![0]));
        let chunks = self.table.pin(&splits, &[vec![0]], &keys, &Default::default()).unwrap().unwrap().remove(0);
        for (id, chunk) in ids.iter().zip(&chunks) {
            assert_invariants(chunk);
            assert_eq!(chunk.dictionary().map(Arc::as_ptr), chunks[0].dictionary().map(Arc::as_ptr));
            let expected = self.values[id * chunk.rows..].iter().map(|value| Datum::from(value.as_deref()));
            assert!((0..chunk.rows).map(|row| chunk.value(row, &Type::Text)).eq(expected.take(chunk.rows)));
        }
        chunks
    }
}

fn same(left: &[Arc<Chunk>], right: &[Arc<Chunk>]) -> bool {
    left.iter().map(Arc::as_ptr).eq(right.iter().map(Arc::as_ptr))
}

#[test]
fn overlapping_scans_settle_on_one_dictionary() {
    let strings = Strings::new(3, 1000, |row| row / 10);
    assert!(strings.pin(&[0, 1], false)[0].dictionary().is_some());
    let later = strings.pin(&[1, 2], false);
    strings.pin(&[0, 1], false);
    assert!(same(&later, &strings.pin(&[1, 2], false)));
}

#[test]
fn a_key_gets_a_dictionary_when_values_repeat_only_across_splits() {
    let strings = Strings::new(4, 20_000, |row| row % 20_000);
    assert!(strings.pin(&[0, 1, 2, 3], false)[0].dictionary().is_none());
    let coded = strings.pin(&[0, 1, 2, 3], true);
    assert!(coded[0].dictionary().is_some());
    assert!(same(&coded, &strings.pin(&[0, 1, 2, 3], false)));
}

#[test]
fn mostly_distinct_values_get_no_dictionary() {
    let strings = Strings::new(3, 1000, |row| if row < 1000 { row % 3 } else { row });
    let plain = strings.pin(&[0, 1, 2], true);
    assert!(plain[0].dictionary().is_none());
    assert!(same(&plain, &strings.pin(&[0, 1, 2], true)));
}
