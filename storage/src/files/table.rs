//! A table over one version of a set of files: their merged fields, and their splits one after another.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use hashbrown::HashMap;
use parking_lot::Mutex;
use wimble_sql::compare::compare;
use wimble_sql::{Cancel, Field, Result, Type, Value};

use super::layout::Layout;
use crate::cache::{CachedColumn, CachedFile, Content};
use crate::chunk::Chunk;
use crate::drift;
use crate::formats::{Column, SkippedRow, Summary};
use crate::memory::{Budget, Reservation};
use crate::plugin::{ColumnStatistics, Sharing, Source};
use crate::store::File;
use crate::table::{Bound, ColumnPath, Coverage, Split, Table, column_type, next_version};

/// All that decides a table's fields and rows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Definition {
    pub file_ids: Vec<u64>,
    pub layout: Layout,
    pub declared: Vec<Field>,
    pub notices: Vec<String>,
}

pub struct FileTable {
    version: u64,
    fields: Vec<Field>,
    visible_fields: usize,
    layout: Layout,
    notices: Vec<String>,
    files: Vec<Arc<CachedFile>>,
    /// Indexed by [`Split::id`].
    pub(super) places: Vec<Place>,
    columns: Mutex<HashMap<ColumnPath, Arc<TableColumn>>>,
    sharing: OnceLock<Sharing>,
    pub(super) budget: Arc<Budget>,
    _memory: Option<Reservation>,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    file: usize,
    /// Within the file.
    pub split: usize,
    pub rows: usize,
}

/// What has been worked out about one column or field.
pub(super) struct TableColumn {
    pub ty: Type,
    origin: Origin,
    statistics: Mutex<Option<(Arc<ColumnStatistics>, Option<Reservation>)>>,
    /// How many rows there were when its values last proved too distinct for a dictionary.
    pub refused_rows: AtomicUsize,
}

enum Origin {
    Files(Content),
    /// An index into the layout's columns.
    Path(usize),
}

impl FileTable {
    pub fn new(definition: &Definition, files: Vec<Arc<CachedFile>>, budget: Arc<Budget>) -> Self {
        let mut fields = stored_fields(&files, &definition.declared);
        let mut hidden = Vec::new();
        for column in &definition.layout.columns {
            match fields.iter_mut().find(|field| field.name.eq_ignore_ascii_case(&column.field.name)) {
                Some(field) => *field = column.field.clone(),
                None if column.hidden => hidden.push(column.field.clone()),
                None => fields.push(column.field.clone()),
            }
        }
        let visible_fields = fields.len();
        fields.append(&mut hidden);

        let mut places = Vec::new();
        let mut notices = definition.notices.clone();
        for (at, file) in files.iter().enumerate() {
            let splits = file.reader.split_rows().iter().enumerate().filter(|(_, rows)| **rows > 0);
            places.extend(splits.map(|(split, &rows)| Place { file: at, split, rows }));
            notices.extend(file.reader.notices());
        }
        Self {
            version: next_version(),
            fields,
            visible_fields,
            layout: definition.layout.clone(),
            notices,
            _memory: budget.reserve(size_of_val(&*places) + 2 * size_of_val(&*files)).ok(),
            files,
            places,
            columns: Mutex::default(),
            sharing: OnceLock::new(),
            budget,
        }
    }

    pub(super) fn column(&self, path: &ColumnPath) -> Arc<TableColumn> {
        if let Some(column) = self.columns.lock().get(path) {
            return column.clone();
        }
        let mut fields = self.fields.as_slice();
        let mut names = Vec::new();
        for &at in path {
            names.push(fields[at as usize].name.clone());
            fields = fields[at as usize].ty.fields().unwrap_or_default();
        }
        let ty = column_type(&self.fields, path).clone();
        let origin = match self.layout.columns.iter().position(|column| column.field.name == names[0]) {
            Some(at) => Origin::Path(at),
            None => Origin::Files(Content::Stored(Column { path: names, ty: ty.clone() })),
        };
        let column = TableColumn { ty, origin, statistics: Mutex::default(), refused_rows: AtomicUsize::new(0) };
        self.columns.lock().entry(path.clone()).or_insert(Arc::new(column)).clone()
    }

    pub(super) fn cached(&self, place: Place, column: &TableColumn) -> Arc<CachedColumn> {
        let file = &self.files[place.file];
        match &column.origin {
            Origin::Files(content) => file.column(content),
            Origin::Path(at) => {
                let value = self.layout.value(&self.layout.columns[*at], &file.file);
                file.column(&Content::Constant(column.ty.clone(), value))
            }
        }
    }

    /// Visits the splits with their cache entries, which it looks up once for each file.
    pub(super) fn each_cached<T>(
        &self,
        places: impl IntoIterator<Item = Place>,
        column: &TableColumn,
        mut visit: impl FnMut(Place, &CachedFile, &CachedColumn) -> T,
    ) -> Vec<T> {
        let mut last: Option<(usize, Arc<CachedColumn>)> = None;
        let visit = |place: Place| {
            last.take_if(|(file, _)| *file != place.file);
            let (_, cached) = last.get_or_insert_with(|| (place.file, self.cached(place, column)));
            visit(place, &self.files[place.file], cached)
        };
        places.into_iter().map(visit).collect()
    }

    /// Also says whether the cache had room for them.
    pub(super) fn load(&self, place: Place, columns: &[Arc<TableColumn>]) -> Result<(Vec<Arc<Chunk>>, bool)> {
        let cached: Vec<_> = columns.iter().map(|column| self.cached(place, column)).collect();
        self.files[place.file].read(place.split, &cached)
    }
}

impl Table for FileTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn splits(&self, bounds: &[Bound]) -> Result<Vec<Split>> {
        let mut splits: Vec<_> =
            self.places.iter().enumerate().map(|(id, place)| Split { id, rows: place.rows }).collect();
        for bound in bounds {
            let column = self.column(&bound.column);
            let only_value = bound.min.as_ref().filter(|_| bound.min == bound.max);
            let may_match = |place: Place, file: &CachedFile, cached: &CachedColumn| {
                if !overlaps(&column.ty, &file.summaries(cached)[place.split], place.rows, bound) {
                    return Ok(false);
                }
                match only_value.zip(cached.stored()) {
                    Some((value, stored)) if cached.peek(place.split).is_none() => {
                        file.reader.may_contain(place.split, stored, value)
                    }
                    _ => Ok(true),
                }
            };
            let matches = self.each_cached(splits.iter().map(|split| self.places[split.id]), &column, may_match);
            let mut matches = matches.into_iter().collect::<Result<Vec<bool>>>()?.into_iter();
            splits.retain(|_| matches.next() == Some(true));
        }
        Ok(splits)
    }

    /// The splits of a file are taken to be of one size.
    fn hosts(&self, split: Split) -> Vec<String> {
        let place = self.places[split.id];
        let CachedFile { file, reader, .. } = &*self.files[place.file];
        let start = |split: usize| file.size() / reader.split_rows().len() as u64 * split as u64;
        file.store.hosts(&file.path, file.version, start(place.split)..start(place.split + 1))
    }

    fn note_scan(&self, splits: &[Split], columns: &[ColumnPath]) {
        let mut places: Vec<_> = splits.iter().map(|split| self.places[split.id]).collect();
        places.dedup_by_key(|place| place.file);
        for path in columns {
            self.each_cached(places.iter().copied(), &self.column(path), |_, _, cached| cached.note_scan());
        }
    }

    fn coverage(&self, splits: &[Split], columns: &[ColumnPath]) -> Coverage {
        let places: Vec<_> = splits.iter().map(|split| self.places[split.id]).collect();
        let count_files = |places: &[Place]| places.chunk_by(|a, b| a.file == b.file).count();
        let is_cached = |place: Place, _: &CachedFile, cached: &CachedColumn| cached.peek(place.split).is_some();
        let chunks = columns.iter().flat_map(|path| self.each_cached(places.clone(), &self.column(path), is_cached));
        let cached_chunks = chunks.filter(|&is_cached| is_cached).count();
        Coverage {
            files: count_files(&places),
            pruned_files: count_files(&self.places).saturating_sub(count_files(&places)),
            pruned_splits: self.places.len().saturating_sub(splits.len()),
            cached_chunks,
            uncached_chunks: splits.len() * columns.len() - cached_chunks,
            ..Coverage::of(splits)
        }
    }

    fn read(&self, split: Split, columns: &[ColumnPath]) -> Result<Vec<Arc<Chunk>>> {
        let columns: Vec<_> = columns.iter().map(|path| self.column(path)).collect();
        Ok(self.load(self.places[split.id], &columns)?.0)
    }

    fn pin(
        &self,
        splits: &[Split],
        columns: &[ColumnPath],
        keys: &[ColumnPath],
        cancel: &Cancel,
    ) -> Result<Option<Vec<Vec<Arc<Chunk>>>>> {
        super::pin::pin(self, splits, columns, keys, cancel)
    }
}

impl Source for FileTable {
    fn visible_fields(&self) -> usize {
        self.visible_fields
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn notices(&self) -> Vec<String> {
        self.notices.clone()
    }

    fn skipped_rows(&self) -> Vec<(Arc<str>, SkippedRow)> {
        let rows = self.files.iter().flat_map(|file| file.reader.skipped_rows().iter().map(move |row| (file, row)));
        rows.map(|(file, row)| (file.file.path.clone(), row.clone())).collect()
    }

    fn rows(&self) -> usize {
        self.places.iter().map(|place| place.rows).sum()
    }

    fn sharing(&self) -> Option<&Sharing> {
        let hasher = FixedState::default();
        let describe = || {
            let files = self.files.iter().map(|cached| {
                let File { store, path, version } = &cached.file;
                hasher.hash_one((
                    store.location(),
                    path,
                    store.portable(*version),
                    &cached.options,
                    cached.reader.split_rows(),
                ))
            });
            let key = |place: &Place| hasher.hash_one((&self.files[place.file].file.path, place.split));
            let identity = hasher.hash_one((Vec::from_iter(files), &self.fields, &self.layout));
            Sharing { identity, split_keys: self.places.iter().map(key).collect() }
        };
        self.files.iter().all(|file| !file.reader.is_partial()).then(|| self.sharing.get_or_init(describe))
    }

    fn split_bounds(&self, path: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>> {
        let bounds = |place: Place, file: &CachedFile, cached: &CachedColumn| match file.summaries(cached)[place.split]
        {
            Summary { min: Some(Value::Int(min)), max: Some(Value::Int(max)), nulls: Some(0) } => {
                Some((place.rows, [min, max]))
            }
            _ => None,
        };
        self.each_cached(self.places.iter().copied(), &self.column(path), bounds).into_iter().collect()
    }

    fn statistics(&self, path: &ColumnPath) -> Arc<ColumnStatistics> {
        let column = self.column(path);
        if let Some((statistics, _)) = &*column.statistics.lock() {
            return statistics.clone();
        }
        let Ok(statistics) = super::statistics::estimate(self, &column).map(Arc::new) else { return Arc::default() };
        let memory = self.budget.reserve(super::statistics::memory(&statistics)).ok();
        *column.statistics.lock() = Some((statistics.clone(), memory));
        statistics
    }
}

/// The files' fields merged by name, with declared types in place of discovered ones.
fn stored_fields(files: &[Arc<CachedFile>], declared: &[Field]) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    let mut positions = HashMap::new();
    for field in files.iter().flat_map(|file| file.reader.fields()) {
        match *positions.entry(&field.name).or_insert(fields.len()) {
            at if at < fields.len() => fields[at].ty = drift::merge(&fields[at].ty, &field.ty),
            _ => fields.push(field.clone()),
        }
    }
    for declared in declared {
        let in_any_case = || fields.iter().position(|field| field.name.eq_ignore_ascii_case(&declared.name));
        match positions.get(&declared.name).copied().or_else(in_any_case) {
            Some(at) => fields[at].ty = declared.ty.clone(),
            None => fields.push(declared.clone()),
        }
    }
    fields.into_iter().map(|field| Field { ty: drift::settle(&field.ty), ..field }).collect()
}

fn overlaps(ty: &Type, summary: &Summary, rows: usize, bound: &Bound) -> bool {
    let is_above = |low: &Option<Value>, high: &Option<Value>| match (low, high) {
        (Some(low), Some(high)) if !low.is_null() && !high.is_null() => compare(ty, low.datum(), high.datum()).is_gt(),
        _ => false,
    };
    summary.nulls != Some(rows) && !is_above(&summary.min, &bound.max) && !is_above(&bound.min, &summary.max)
}
