//! What a scan asks a region server for.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use wimble_sql::pushdown::Test;

use super::messages::{
    BinaryComparator, Column, Comparison, FilterList, Instance, KeyOnlyFilter, NameFilter, Named, RowRange, RowRanges,
    Scan, ValueFilter,
};
use super::ranges::Ranges;

const ALL_OF: i32 = 1;
const ANY_OF: i32 = 2;

const LESS: i32 = 0;
const LESS_OR_EQUAL: i32 = 1;
const EQUAL: i32 = 2;
const NOT_EQUAL: i32 = 3;
const GREATER_OR_EQUAL: i32 = 4;
const GREATER: i32 = 5;

/// The server tries a filter for each on every cell, so with more than this it is cheaper to send the family.
const FILTERED_QUALIFIERS_MAX: usize = 16;

/// For each family, its wanted qualifiers, or `None` for all.
pub type Cells = BTreeMap<Vec<u8>, Option<BTreeSet<Vec<u8>>>>;

pub struct Wanted {
    columns: Vec<Column>,
    filters: Vec<Instance>,
}

fn instance(class: &str, state: impl Message) -> Instance {
    Instance { class: format!("org.apache.hadoop.hbase.filter.{class}"), state: state.encode_to_vec() }
}

fn list(operator: i32, filters: Vec<Instance>) -> Instance {
    instance("FilterList", FilterList { operator, filters })
}

fn comparator(value: &[u8]) -> Instance {
    instance("BinaryComparator", BinaryComparator { value: Named { name: value.into() } })
}

fn named(class: &str, name: &[u8]) -> Instance {
    instance(class, NameFilter { comparison: Comparison { operator: EQUAL, comparator: comparator(name) } })
}

fn key_only() -> Instance {
    instance("KeyOnlyFilter", KeyOnlyFilter { length_as_value: false })
}

fn first_cell() -> Instance {
    instance("FirstKeyOnlyFilter", ())
}

/// Keeps the rows that have this cell and whose value passes, if HBase can test that.
pub fn on_value(family: &[u8], qualifier: &[u8], test: &Test) -> Option<Instance> {
    let (operator, value) = match (test, test.values()) {
        (Test::NotNull, _) => (GREATER_OR_EQUAL, &[][..]),
        (Test::In(_), [value]) => (EQUAL, value.datum().bytes()),
        (Test::NotIn(_), [value]) => (NOT_EQUAL, value.datum().bytes()),
        (Test::Below { or_equal, .. }, [value]) => {
            (if *or_equal { LESS_OR_EQUAL } else { LESS }, value.datum().bytes())
        }
        (Test::Above { or_equal, .. }, [it]) => {
            (if *or_equal { GREATER_OR_EQUAL } else { GREATER }, it.datum().bytes())
        }
        _ => return None,
    };
    let (family, qualifier, comparator) = (family.into(), qualifier.into(), comparator(value));
    let filter = ValueFilter { family, qualifier, operator, comparator, drops_missing: true, latest_only: true };
    Some(instance("SingleColumnValueFilter", filter))
}

impl Wanted {
    pub fn everything() -> Self {
        Self { columns: Vec::new(), filters: Vec::new() }
    }

    /// Every cell, without its value.
    pub fn names() -> Self {
        Self { columns: Vec::new(), filters: vec![key_only()] }
    }

    /// `tests` are of some of these cells.
    pub fn cells(cells: Cells, tests: Vec<Instance>) -> Self {
        if !tests.is_empty() {
            let column = |(family, only): (_, Option<BTreeSet<_>>)| Column {
                family,
                qualifiers: only.into_iter().flatten().collect(),
            };
            return Self { columns: cells.into_iter().map(column).collect(), filters: tests };
        }
        if cells.is_empty() {
            return Self { columns: Vec::new(), filters: vec![first_cell(), key_only()] };
        }
        // A scan of some columns leaves out the rows that have none of them, so each row's first cell is asked for too.
        let of_family = |(family, only): (Vec<u8>, Option<BTreeSet<Vec<u8>>>)| {
            let family = named("FamilyFilter", &family);
            let Some(only) = only.filter(|only| only.len() <= FILTERED_QUALIFIERS_MAX) else { return family };
            list(ALL_OF, vec![family, list(ANY_OF, only.iter().map(|name| named("QualifierFilter", name)).collect())])
        };
        let any = [first_cell()].into_iter().chain(cells.into_iter().map(of_family)).collect();
        Self { columns: Vec::new(), filters: vec![list(ANY_OF, any)] }
    }

    /// There is at least one range.
    pub fn scan(&self, Ranges(ranges): Ranges, bytes: usize) -> Scan {
        let (start, stop) = (ranges[0].start.clone(), ranges[ranges.len() - 1].end.clone());
        let mut filters = self.filters.clone();
        if ranges.len() > 1 {
            let ranges = ranges.into_iter().map(|range| RowRange {
                start: range.start,
                includes_start: true,
                stop: range.end,
                includes_stop: false,
            });
            filters.insert(0, instance("MultiRowRangeFilter", RowRanges { ranges: ranges.collect() }));
        }
        let filter = if filters.len() > 1 { Some(list(ALL_OF, filters)) } else { filters.pop() };
        Scan { columns: self.columns.clone(), start, stop, filter, bytes_max: bytes as u64 }
    }
}
