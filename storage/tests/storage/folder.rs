//! A scratch workspace, and ways to write files into it and look at its tables.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tempfile::TempDir;
use wimble_sql::{Env, Result, Value, io};
use wimble_storage::chunk::{Chunk, Data};
use wimble_storage::disk::Disk;
use wimble_storage::files::{Storage, Workspace};
use wimble_storage::memory::Budget;
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::table::column_type;

pub struct Folder {
    root: TempDir,
    pub budget: Arc<Budget>,
    pub workspace: Arc<Workspace>,
    disk: Option<Arc<Disk>>,
}

impl Folder {
    pub fn new() -> Self {
        Self::with_budget(1 << 30)
    }

    pub fn with_budget(bytes: usize) -> Self {
        let (root, budget) = (TempDir::new().unwrap(), Budget::new(bytes));
        let workspace = Storage::new(budget.clone(), None).workspace(root.path()).unwrap();
        Self { root, budget, workspace, disk: None }
    }

    /// Forgets all that is not in `state`, as a restart would. What waits to be saved is saved first.
    pub fn restart(&mut self, state: &Path, disk_bytes: u64) {
        self.flush();
        self.budget = Budget::new(self.budget.limit());
        self.disk = Some(Disk::new(state.join("cache"), Some(disk_bytes), true, &self.budget));
        let storage = Storage::with_disk(self.budget.clone(), Some(state.into()), self.disk.clone());
        self.workspace = storage.workspace(self.root.path()).unwrap();
    }

    pub fn flush(&self) {
        self.disk.iter().for_each(|disk| disk.flush());
    }

    /// Makes the folders on the way.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, columns: &[(&str, ArrayRef)]) {
        self.write_with(name, columns, WriterProperties::builder());
    }

    pub fn write_with(&self, name: &str, columns: &[(&str, ArrayRef)], properties: WriterPropertiesBuilder) {
        fs::write(self.path(name), parquet_bytes(columns, properties)).unwrap();
    }

    pub fn try_open(&self, name: &str) -> Result<Option<Arc<dyn Source>>> {
        self.workspace.open(name, &Request::default())
    }

    pub fn open(&self, name: &str) -> Arc<dyn Source> {
        self.try_open(name).unwrap().expect("the table exists")
    }

    pub fn show(&self, name: &str) -> Vec<String> {
        show(&*self.open(name))
    }
}

pub fn batch(columns: &[(&str, ArrayRef)]) -> RecordBatch {
    let columns = columns.iter().map(|(name, array)| (name, array.clone(), array.is_nullable()));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

pub fn parquet_bytes(columns: &[(&str, ArrayRef)], properties: WriterPropertiesBuilder) -> Vec<u8> {
    let batch = batch(columns);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn row_groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_max_row_group_row_count(Some(rows))
}

pub fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub fn ints(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    array(Int64Array::from_iter_values(values))
}

pub fn texts(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    array(StringArray::from_iter_values(values))
}

pub fn try_values(table: &dyn Source, path: &[u32]) -> Result<Vec<Value>> {
    let ty = column_type(table.fields(), path);
    let mut values = Vec::new();
    for split in table.splits(&[])? {
        let chunk = table.read(split, &[path.to_vec()])?.remove(0);
        assert_eq!(chunk.rows, split.rows);
        assert_invariants(&chunk);
        values.extend((0..chunk.rows).map(|row| chunk.value(row, ty).to_value()));
    }
    Ok(values)
}

pub fn values(table: &dyn Source, path: &[u32]) -> Vec<Value> {
    try_values(table, path).unwrap()
}

/// A column's values as text, with `|` between them.
pub fn printed(table: &dyn Source, path: &[u32]) -> String {
    let print = |value: &Value| {
        let mut text = Vec::new();
        match value.datum().non_null() {
            Some(value) => io::write_text(column_type(table.fields(), path), value, &Env::default(), &mut text),
            None => text.extend(b"NULL"),
        }
        String::from_utf8(text).unwrap()
    };
    values(table, path).iter().map(print).collect::<Vec<_>>().join("|")
}

/// A line for each column of `*`.
pub fn show(table: &dyn Source) -> Vec<String> {
    let fields = table.fields()[..table.visible_fields()].iter().zip(0..);
    fields.map(|(field, at)| format!("{}: {}", field.name, printed(table, &[at]))).collect()
}

/// What compiled code relies on.
pub fn assert_invariants(chunk: &Chunk) {
    let assert_strings = |strings: &arrow::array::BinaryViewArray| {
        strings.to_data().validate_full().unwrap();
        assert!(strings.data_buffers().len() <= 1);
    };
    if let Some(nulls) = &chunk.nulls {
        assert!(nulls.null_count() > 0 && nulls.offset() == 0 && nulls.len() == chunk.rows);
    }
    let null_rows = || (0..chunk.rows).filter(|&row| chunk.is_null(row));
    match &chunk.data {
        Data::Int { min, max, sorted, offsets } => {
            let valid: Vec<u64> =
                (0..chunk.rows).filter(|&row| !chunk.is_null(row)).map(|row| offsets.get(row)).collect();
            assert_eq!(valid.iter().min().unwrap_or(&0), &0);
            assert_eq!(valid.iter().max().unwrap_or(&0), &max.abs_diff(*min));
            assert_eq!(*sorted, chunk.nulls.is_none() && valid.is_sorted());
            assert!(null_rows().all(|row| offsets.get(row) == 0));
        }
        Data::Float(values) => assert!(values.len() == chunk.rows && null_rows().all(|row| values[row] == 0.0)),
        Data::Wide(values) => assert!(values.len() == chunk.rows && null_rows().all(|row| values[row] == 0)),
        Data::Strings(strings) => {
            assert_strings(strings);
            assert!(strings.len() == chunk.rows && null_rows().all(|row| strings.value(row).is_empty()));
        }
        Data::Dictionary { codes, dictionary } => {
            assert_strings(&dictionary.values);
            let distinct: std::collections::HashSet<_> = dictionary.values.iter().collect();
            assert_eq!(distinct.len(), dictionary.values.len());
            assert!((0..chunk.rows).all(|row| (codes.get(row) as usize) < distinct.len()));
        }
    }
}
