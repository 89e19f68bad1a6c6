//! Turns rows into a table's parts, and parts into something to read.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wimble_sql::{Field, Result, SqlError};
use wimble_storage::files::parts;
use wimble_storage::plugin::{Request, Source};
use wimble_storage::write::cells::{self, Cell};
use wimble_storage::write::{Encoding, FileFormat, Rows, Scanned, TableWriter, Written, write_error};

use super::part::file_name;
use super::{Database, OwnedFile, Part, PartId, Relation, Table, create_folder, sync_folder};

/// Rows up to this size go in the log, which takes one write to the disk where a file takes three.
const LOGGED_BYTES_MAX: usize = 64 << 10;
const LOGGED_ROWS_MAX: usize = 1000;

/// Writes new parts for a table. Until a commit has them, dropping them removes their files.
pub struct PartWriter<'a> {
    database: &'a Database,
    relation: &'a Relation,
    table: &'a Table,
    folder: PathBuf,
    parquet: TableWriter<'a, OwnedFile>,
}

impl<'a> PartWriter<'a> {
    /// Rows have the types of [`Table::stored`].
    pub fn new(database: &'a Database, relation: &'a Relation) -> Result<Self> {
        database.check_shared(&relation.namespace)?;
        let (table, folder) = (table_of(relation)?, database.folder(&relation.namespace)?);
        let encoding = Encoding { format: FileFormat::Parquet, ..table.encoding.clone() };
        let place = folder.clone();
        let create = move || database.create_file(&place, database.new_part_id(), FileFormat::Parquet);
        let parquet = TableWriter::new(table.stored.to_vec(), encoding, Box::new(create), database.storage.faults());
        Ok(Self { database, relation, table, folder, parquet })
    }

    pub fn push(&mut self, rows: impl Rows + 'static) -> Result<()> {
        self.parquet.push(rows)
    }

    /// Takes all the rows at once, of which there are about `count`. They go in the log if they may.
    pub fn finish_with(mut self, rows: impl Rows + 'static, count: usize) -> Result<Vec<Arc<Part>>> {
        let has_files = self.relation.namespace.workspace().is_some() || !self.table.encoding.partition_by.is_empty();
        if has_files || count > LOGGED_ROWS_MAX {
            self.push(rows)?;
            return self.finish();
        }
        let logged: Arc<[_]> = cells::encode(&self.table.stored, &rows)?.into();
        let bytes: usize = logged.iter().flatten().map(Cell::bytes).sum();
        if bytes > LOGGED_BYTES_MAX {
            self.push(cells::Decoded { fields: self.table.stored.clone(), rows: logged })?;
            return self.finish();
        }
        let (id, rows, bytes) = (self.database.new_part_id(), logged.len() as u64, bytes as u64);
        let files = Default::default();
        Ok(vec![Arc::new(Part { id, rows, bytes, logged: Some(logged), partition: None, copy_bytes: None, files })])
    }

    pub fn finish(self) -> Result<Vec<Arc<Part>>> {
        let Self { database, relation, table, folder, parquet } = self;
        let (format, mut parts) = (table.encoding.format, Vec::new());
        for Written { file, rows, bytes, partition } in parquet.finish()? {
            let id = file.id;
            let part =
                || Part { id, rows, bytes, logged: None, partition, copy_bytes: None, files: Default::default() };
            let mut copy = None;
            // Text cannot hold every value, so it is only a copy for other programs.
            if format != FileFormat::Parquet {
                let encoding = Encoding { partition_by: Vec::new(), ..table.encoding.clone() };
                let create = || database.create_file(&folder, id, format);
                let mut text =
                    TableWriter::new(table.stored.to_vec(), encoding, Box::new(create), database.storage.faults());
                database.read_parts(relation, &[Arc::new(part())])?.into_iter().try_for_each(|rows| text.push(rows))?;
                copy = text.finish()?.pop();
            }
            let copy_bytes = copy.as_ref().map(|copy| copy.bytes);
            let files = Vec::from_iter([Some(file), copy.map(|copy| copy.file)].into_iter().flatten()).into();
            parts.push(Arc::new(Part { copy_bytes, files, ..part() }));
        }
        sync_folder(&folder)?;
        Ok(parts)
    }
}

fn table_of(relation: &Relation) -> Result<&Table> {
    relation.table().ok_or_else(|| SqlError::internal("a view has no rows of its own"))
}

impl Database {
    pub(super) fn new_part_id(&self) -> PartId {
        self.next_part.fetch_add(1, Relaxed)
    }

    pub(super) fn create_file(&self, folder: &std::path::Path, id: PartId, format: FileFormat) -> Result<OwnedFile> {
        create_folder(folder)?;
        let path = folder.join(file_name(id, format));
        File::create_new(&path).map_err(|error| write_error(&path, &error))?;
        Ok(OwnedFile::new(id, path, &self.remover))
    }

    /// Its first fields are those of [`Table::stored`], and the others tell of its files.
    pub fn open_parts(&self, relation: &Relation, parts: &[Arc<Part>]) -> Result<Arc<dyn Source>> {
        let mut request = Request::default();
        request.options.schema = Vec::<Field>::from(&*table_of(relation)?.stored);
        let parts = parts.iter().map(|part| match &part.logged {
            Some(rows) => parts::Part::Rows { id: part.id, rows },
            None => parts::Part::File { name: file_name(part.id, FileFormat::Parquet), bytes: part.bytes },
        });
        self.storage.open_parts(&self.folder(&relation.namespace)?, &Vec::from_iter(parts), &request)
    }

    pub(super) fn read_parts(&self, relation: &Relation, parts: &[Arc<Part>]) -> Result<Vec<Scanned>> {
        Scanned::runs(self.open_parts(relation, parts)?, table_of(relation)?.stored.len())
    }
}
