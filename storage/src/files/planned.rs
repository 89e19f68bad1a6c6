//! A table whose files and columns a catalog or a log gives, as with Hive, Delta Lake and Iceberg.
//!
//! Each file is cached as the table sees it ([`super::mapped`]), so from there on it is like any other.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use wimble_sql::{Field, Result, Type, Value};

use super::layout::{Layout, split_folder};
use super::listing::Listing;
use super::mapped::Mapped;
use super::table::{Definition, FileTable};
use super::{Storage, open};
use crate::cache::{CachedFile, FileKey};
use crate::formats::{FORMATS, FileReader, Format, Opening};
use crate::options::{Hints, Options};
use crate::plugin::{Request, Source};
use crate::pool;
use crate::store::File;

/// A column, or a field within one, and how to find it in a file.
#[derive(Clone, Hash)]
pub struct PlannedColumn {
    pub field: Field,
    /// It decides in a file that has ids.
    pub id: Option<i32>,
    /// The names that a file may have for it, in any case.
    pub stored_names: Vec<String>,
    /// A column's value in the files that lack it.
    pub default: Value,
    /// Those of the struct that it is, or that its lists or maps hold.
    pub fields: Vec<PlannedColumn>,
}

pub struct PlannedFile<'a> {
    pub file: File,
    pub format: Arc<dyn Format + Send>,
    /// Tells apart the formats, and the ways of setting one up.
    pub format_key: u64,
    /// Columns, by their places, that have one value in the whole file.
    pub constants: Vec<(usize, Value)>,
    pub deletes: Option<Deletes<'a>>,
}

pub struct Deletes<'a> {
    /// Equal keys mean that the same rows of a file are deleted.
    pub key: u64,
    pub find: FindDeleted<'a>,
}

/// Gives the rows' places in the file, from a reader of all its rows under the table's columns.
pub type FindDeleted<'a> = Box<dyn Fn(&dyn FileReader) -> Result<Vec<u64>> + Send + Sync + 'a>;

impl PlannedColumn {
    /// One that files know by its own name.
    pub fn new(name: &str, ty: Type, fields: Vec<Self>) -> Self {
        Self { field: Field::new(name, ty), id: None, stored_names: vec![name.into()], default: Value::Null, fields }
    }

    pub fn struct_type(fields: &[Self]) -> Type {
        Type::Struct(fields.iter().map(|column| column.field.clone()).collect())
    }
}

impl Storage {
    pub fn open_planned(
        &self,
        columns: &[PlannedColumn],
        files: Vec<PlannedFile>,
        request: &Request,
    ) -> Result<Arc<dyn Source>> {
        request.admit.iter().try_for_each(|admit| admit(&Vec::from_iter(files.iter().map(|it| it.file.clone()))))?;
        let fields: Arc<[Field]> = columns.iter().map(|column| column.field.clone()).collect();
        let (columns_key, options) = (FixedState::default().hash_one(columns), Arc::new(Options::default()));
        let cancel = &request.cancel;
        let open =
            |PlannedFile { file, format, format_key, constants, deletes }: PlannedFile| -> Result<Arc<CachedFile>> {
                let view = FixedState::default().hash_one((
                    columns_key,
                    format_key,
                    &constants,
                    deletes.as_ref().map(|it| it.key),
                ));
                let workspace = format!("{} {view}", file.store.cache_key()).into();
                let key =
                    FileKey { workspace, path: file.path.clone(), format: FORMATS.len(), options: options.clone() };
                // Nodes compare versions to know that they read the same rows.
                let mut seen = file.clone();
                seen.version.stamp[3] ^= view;
                if let Some(cached) = self.cache.get(&key, &seen) {
                    return Ok(cached);
                }
                let hints = Hints::default();
                let stored = format.open(&Opening::new(&file, &options, &hints, cancel, &self.budget, None))?;
                let mut mapped = Mapped::new(file, stored, fields.clone(), columns, &constants);
                if let Some(deletes) = deletes {
                    mapped.delete((deletes.find)(&mapped)?);
                }
                Ok(self.cache.insert(key, seen, Box::new(mapped)))
            };
        let files = pool::map(files, cancel, open)?;
        let mut layout = Layout::new("", &[]);
        layout.columns.retain(|column| fields.iter().all(|field| !field.name.eq_ignore_ascii_case(&column.field.name)));
        let file_ids = files.iter().map(|file| file.id).collect();
        let definition = Definition { file_ids, layout, declared: fields.to_vec(), notices: Vec::new() };
        Ok(self.table(definition.clone(), || FileTable::new(&definition, files, self.budget.clone())))
    }

    /// One file as a table, such as a list of other files.
    pub fn open_file(&self, file: File, format: &str, request: &Request) -> Result<Arc<dyn Source>> {
        let mut request = Request { cancel: request.cancel.clone(), ..Request::default() };
        request.options.set("type", format);
        let (path, root) = (file.path.clone(), split_folder(&file.path).0.into());
        Ok(open::table(self, &path, Listing { root, files: vec![file] }, &request)?)
    }
}
