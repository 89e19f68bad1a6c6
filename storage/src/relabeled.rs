//! A source's columns under the names and types that a catalog gives them.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use wimble_sql::{Cancel, Field, Result, Type};

use crate::chunk::Chunk;
use crate::formats::SkippedRow;
use crate::plugin::{ColumnStatistics, Sharing, Source};
use crate::table::{Bound, ColumnPath, Coverage, Split, Table, column_type};

pub struct Relabeled {
    source: Arc<dyn Source>,
    fields: Vec<Field>,
    /// Each field's place in the source.
    places: Vec<u32>,
    visible_fields: usize,
}

impl Relabeled {
    /// Each column has its place in the source, whose type for it is held as the new one is.
    pub fn new(source: Arc<dyn Source>, columns: Vec<(usize, Field)>, visible_fields: usize) -> Arc<Self> {
        let (places, fields) = columns.into_iter().map(|(place, field)| (place as u32, field)).unzip();
        Arc::new(Self { source, fields, places, visible_fields })
    }

    fn path(&self, path: &ColumnPath) -> ColumnPath {
        [&[self.places[path[0] as usize]], &path[1..]].concat()
    }

    fn paths(&self, paths: &[ColumnPath]) -> Vec<ColumnPath> {
        paths.iter().map(|path| self.path(path)).collect()
    }
}

impl Table for Relabeled {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn splits(&self, bounds: &[Bound]) -> Result<Vec<Split>> {
        // The source would compare `char(n)` with its padding.
        let holds = |bound: &&Bound| !matches!(column_type(&self.fields, &bound.column).leaf(), Type::Char(_));
        let bounds =
            bounds.iter().filter(holds).map(|bound| Bound { column: self.path(&bound.column), ..bound.clone() });
        self.source.splits(&Vec::from_iter(bounds))
    }

    fn hosts(&self, split: Split) -> Vec<String> {
        self.source.hosts(split)
    }

    fn note_scan(&self, splits: &[Split], columns: &[ColumnPath]) {
        self.source.note_scan(splits, &self.paths(columns))
    }

    fn coverage(&self, splits: &[Split], columns: &[ColumnPath]) -> Coverage {
        self.source.coverage(splits, &self.paths(columns))
    }

    fn read(&self, split: Split, columns: &[ColumnPath]) -> Result<Vec<Arc<Chunk>>> {
        self.source.read(split, &self.paths(columns))
    }

    fn pin(
        &self,
        splits: &[Split],
        columns: &[ColumnPath],
        keys: &[ColumnPath],
        cancel: &Cancel,
    ) -> Result<Option<Vec<Vec<Arc<Chunk>>>>> {
        self.source.pin(splits, &self.paths(columns), &self.paths(keys), cancel)
    }
}

impl Source for Relabeled {
    fn visible_fields(&self) -> usize {
        self.visible_fields
    }

    fn version(&self) -> u64 {
        FixedState::default().hash_one((self.source.version(), &self.fields, &self.places))
    }

    fn notices(&self) -> Vec<String> {
        self.source.notices()
    }

    fn skipped_rows(&self) -> Vec<(Arc<str>, SkippedRow)> {
        self.source.skipped_rows()
    }

    fn rows(&self) -> usize {
        self.source.rows()
    }

    fn sharing(&self) -> Option<&Sharing> {
        self.source.sharing()
    }

    fn split_bounds(&self, column: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>> {
        self.source.split_bounds(&self.path(column))
    }

    fn statistics(&self, column: &ColumnPath) -> Arc<ColumnStatistics> {
        self.source.statistics(&self.path(column))
    }
}
