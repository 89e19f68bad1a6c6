//! Reads a table that Wimble wrote: a list of files that never change, and of rows that are not in a file yet.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use wimble_sql::{Arena, Env, Field, Result, SqlError};

use super::layout::Layout;
use super::table::{Definition, FileTable};
use super::{Storage, local, open};
use crate::builder::ChunkBuilder;
use crate::cache::{CachedFile, FileKey};
use crate::chunk::Chunk;
use crate::faults::{Faults, Point};
use crate::formats::{Column, FORMATS, FileReader};
use crate::plugin::{Request, Source};
use crate::store::{File, Metadata, Store, Version};
use crate::write::cells::{Cell, Row};

pub enum Part<'a> {
    /// Its name is never used again for other content.
    File { name: String, bytes: u64 },
    /// No other rows of this process have the same `id`.
    Rows { id: u64, rows: &'a Arc<[Row]> },
}

impl Storage {
    /// `request.options.schema` has the table's columns, in the order of the values of a [`Row`].
    pub fn open_parts(&self, folder: &Path, parts: &[Part], request: &Request) -> Result<Arc<dyn Source>> {
        let store: Arc<dyn Store> =
            Arc::new(PartStore { location: folder.to_string_lossy().into_owned(), faults: self.faults().clone() });
        let file = |path: &str, size, stamp| File {
            store: store.clone(),
            path: path.into(),
            version: Version { size, stamp },
        };
        let stored = parts.iter().filter_map(|part| match *part {
            Part::File { ref name, bytes } => Some(file(name, bytes, [0; 4])),
            Part::Rows { .. } => None,
        });
        let mut stored = open::files(self, stored.collect(), request)?.into_iter();
        let mut files = Vec::new();
        for run in parts.chunk_by(|left, right| matches!((left, right), (Part::Rows { .. }, Part::Rows { .. }))) {
            files.push(match (&run[0], &run[run.len() - 1]) {
                (&Part::Rows { id: first, .. }, &Part::Rows { id: last, .. }) => {
                    let version = [first, last, run.len() as u64, 0];
                    self.open_rows(file(&format!("{first:016x}.log"), 0, version), run, request)
                }
                _ => stored.next().expect("each file was opened"),
            });
        }
        let layout = Layout::new("", &Vec::from_iter(files.iter().map(|cached| &cached.file)));
        let declared = request.options.schema.clone();
        let file_ids = files.iter().map(|file| file.id).collect();
        let mut definition = Definition { file_ids, layout, declared, notices: Vec::new() };
        let is_stored = |name: &str| definition.declared.iter().any(|field| field.name.eq_ignore_ascii_case(name));
        definition.layout.columns.retain(|column| !is_stored(&column.field.name));
        Ok(self.table(definition.clone(), || FileTable::new(&definition, files, self.budget.clone())))
    }

    fn open_rows(&self, file: File, run: &[Part], request: &Request) -> Arc<CachedFile> {
        let options = Arc::new(request.options.clone());
        let key = FileKey {
            workspace: file.store.location().into(),
            path: file.path.clone(),
            format: FORMATS.len(),
            options,
        };
        self.cache.get(&key, &file).unwrap_or_else(|| {
            let rows = run
                .iter()
                .filter_map(|part| if let Part::Rows { rows, .. } = *part { Some(rows.clone()) } else { None });
            let rows: Vec<_> = rows.collect();
            let count = [rows.iter().map(|rows| rows.len()).sum()];
            self.cache.insert(key, file, Box::new(RowsReader { fields: request.options.schema.clone(), rows, count }))
        })
    }
}

/// A file's name stands for its content, so there is no version to check.
struct PartStore {
    location: String,
    faults: Faults,
}

impl Store for PartStore {
    fn location(&self) -> &str {
        &self.location
    }

    fn list(&self, _folder: &str) -> Result<Vec<String>> {
        Err(SqlError::internal("the catalog lists a table's parts"))
    }

    fn metadata(&self, _path: &str) -> Result<Option<Metadata>> {
        Err(SqlError::internal("the catalog describes a table's parts"))
    }

    fn read(&self, path: &str, _version: Version, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let path = format!("{}/{path}", self.location);
        let read = self
            .faults
            .pass(Point::Read)
            .and_then(|()| fs::File::open(&path))
            .and_then(|file| file.read_exact_at(buffer, offset));
        read.map_err(|error| local::io_error(&path, &error))
    }
}

struct RowsReader {
    fields: Vec<Field>,
    rows: Vec<Arc<[Row]>>,
    count: [usize; 1],
}

impl RowsReader {
    fn chunk(&self, column: &Column) -> Result<Chunk> {
        let (places, ty) = crate::formats::locate(&self.fields, &column.path);
        let (mut builder, env, mut arena) = (ChunkBuilder::new(&column.ty), Env::default(), Arena::new());
        for row in self.rows.iter().flat_map(|rows| &**rows) {
            let cell = places[1..].iter().fold(&row[places[0]], |cell, &place| match cell {
                Cell::List(items) => &items[place],
                null => null,
            });
            arena.reset();
            builder.push(cell.value(ty, &env, &arena)?);
        }
        Ok(builder.finish())
    }
}

impl FileReader for RowsReader {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn split_rows(&self) -> &[usize] {
        &self.count
    }

    fn read(&self, _split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        columns.iter().map(|column| self.chunk(column)).collect()
    }
}
