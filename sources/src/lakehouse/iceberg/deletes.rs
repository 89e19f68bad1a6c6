//! Finds the rows of a data file that later files delete: by position, by a deletion vector, or by equality.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use roaring::RoaringTreemap;
use wimble_sql::{Result, SqlError, Value};
use wimble_storage::files::planned::{Deletes, PlannedColumn};
use wimble_storage::formats::{Column, FileReader};

use super::Reading;
use super::manifests::{Content, Entry, each_row, integer, paths_of, string};
use crate::lakehouse::parquet_file;
use crate::stores::digest;

const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

pub struct DeleteFiles(HashMap<Reach, Vec<DeleteFile>>);

/// The data files that a delete file may apply to.
#[derive(PartialEq, Eq, Hash)]
enum Reach {
    File(String),
    Partition(i64, Vec<Value>),
    Table,
}

/// It is read when a data file that is not cached first needs it.
struct DeleteFile {
    entry: Entry,
    positions: OnceLock<Result<Arc<Positions>>>,
    keys: OnceLock<Result<Arc<Keys>>>,
}

/// By the URL of the data file.
type Positions = HashMap<String, Vec<u64>>;
type Keys = HashSet<Vec<Value>>;

/// It holds no lock while it reads, since that takes threads of the pool, which may be waiting here.
fn once<T>(cell: &OnceLock<Result<Arc<T>>>, read: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
    if cell.get().is_none() {
        _ = cell.set(read().map(Arc::new));
    }
    cell.wait().clone()
}

impl DeleteFiles {
    pub fn new(entries: Vec<Entry>, is_unpartitioned: impl Fn(i64) -> bool) -> Self {
        let mut files = HashMap::<_, Vec<_>>::new();
        for entry in entries {
            let reach = match &entry.referenced {
                Some(url) => Reach::File(url.clone()),
                None if is_unpartitioned(entry.spec) => Reach::Table,
                None => Reach::Partition(entry.spec, entry.partition.clone()),
            };
            files.entry(reach).or_default().push(DeleteFile {
                entry,
                positions: OnceLock::new(),
                keys: OnceLock::new(),
            });
        }
        Self(files)
    }

    pub(super) fn of<'a>(
        &'a self,
        data: &'a Entry,
        reading: &'a Reading,
        columns: &'a [PlannedColumn],
    ) -> Option<Deletes<'a>> {
        let reaches =
            [Reach::File(data.url.clone()), Reach::Partition(data.spec, data.partition.clone()), Reach::Table];
        // A commit may delete its own rows by position, and only earlier ones by equality.
        let applies = |file: &&DeleteFile| match file.entry.content {
            Content::EqualityDeletes => file.entry.sequence > data.sequence,
            _ => file.entry.sequence >= data.sequence,
        };
        let files = Vec::from_iter(reaches.iter().filter_map(|reach| self.0.get(reach)).flatten().filter(applies));
        let key = digest(Vec::from_iter(files.iter().map(|file| (&file.entry.url, file.entry.vector))));
        let has_any = !files.is_empty();
        let find = move |rows: &dyn FileReader| {
            let (mut places, mut by_ids) = (Vec::new(), HashMap::<_, Vec<_>>::new());
            for file in &files {
                match (file.entry.content, file.entry.vector) {
                    (Content::EqualityDeletes, _) => by_ids.entry(&file.entry.equality_ids).or_default().push(*file),
                    (_, Some(vector)) => places.extend(reading.vector(&file.entry.url, vector, rows)?),
                    _ => places.extend(
                        once(&file.positions, || reading.positions(&file.entry))?.get(&data.url).into_iter().flatten(),
                    ),
                }
            }
            for (ids, files) in by_ids {
                let columns = equality_columns(ids, columns)?;
                let keys = files.iter().map(|file| once(&file.keys, || reading.keys(&file.entry, &columns)));
                places.extend(reading.matches(rows, &columns, &keys.collect::<Result<Vec<_>>>()?)?);
            }
            Ok(places)
        };
        has_any.then(|| Deletes { key, find: Box::new(find) })
    }
}

fn equality_columns(ids: &[i32], columns: &[PlannedColumn]) -> Result<Vec<PlannedColumn>> {
    let found: Option<Vec<_>> =
        ids.iter().map(|id| columns.iter().find(|column| column.id == Some(*id)).cloned()).collect();
    let refusal = || SqlError::unsupported("an Iceberg equality delete by a field that is nested or was dropped");
    found.filter(|found| !found.is_empty()).ok_or_else(refusal)
}

impl Reading<'_> {
    /// A length, a magic word, a bitmap, and a checksum of the last two.
    fn vector(&self, url: &str, (offset, length): (u64, u64), rows: &dyn FileReader) -> Result<Vec<u64>> {
        let file = self.file(url)?;
        let (blob, count) =
            (file.read(offset..offset.saturating_add(length))?, rows.split_rows().iter().sum::<usize>());
        let parse = || {
            let (body, checksum) = blob.get(4..)?.split_last_chunk()?;
            let bitmap =
                body.strip_prefix(&VECTOR_MAGIC).filter(|_| crc32fast::hash(body) == u32::from_be_bytes(*checksum))?;
            RoaringTreemap::deserialize_from(bitmap).ok()
        };
        let bitmap =
            parse().ok_or_else(|| file.damaged(format_args!("expected a deletion vector at byte {offset}")))?;
        Ok(bitmap.iter().take_while(|place| *place < count as u64).collect())
    }

    fn positions(&self, entry: &Entry) -> Result<Positions> {
        entry.check_is_parquet()?;
        let (file, mut positions) = (self.file(&entry.url)?, Positions::new());
        let table = &*self.storage.open_file(file.clone(), "parquet", &self.request())?;
        each_row(table, &paths_of(table, ["file_path", "pos"]), |row| {
            let (url, place) =
                string(row[0]).zip(integer(row[1])).ok_or_else(|| file.damaged("expected positions to delete"))?;
            positions.entry(url.into()).or_default().push(place as u64);
            Ok(())
        })?;
        Ok(positions)
    }

    fn keys(&self, entry: &Entry, columns: &[PlannedColumn]) -> Result<Keys> {
        entry.check_is_parquet()?;
        let file = parquet_file(self.file(&entry.url)?, Vec::new(), None);
        let (table, mut keys) = (self.storage.open_planned(columns, vec![file], &self.request())?, Keys::new());
        each_row(&*table, &Vec::from_iter((0..columns.len() as u32).map(|place| Some(vec![place]))), |row| {
            keys.insert(row.iter().map(|value| value.to_value()).collect());
            Ok(())
        })?;
        Ok(keys)
    }

    /// NULL matches NULL.
    fn matches(&self, rows: &dyn FileReader, columns: &[PlannedColumn], keys: &[Arc<Keys>]) -> Result<Vec<u64>> {
        let column =
            |column: &PlannedColumn| Column { path: vec![column.field.name.clone()], ty: column.field.ty.clone() };
        let (columns, mut places, mut start) = (Vec::from_iter(columns.iter().map(column)), Vec::new(), 0);
        for (split, &count) in rows.split_rows().iter().enumerate().filter(|(_, count)| **count > 0) {
            self.cancel.check()?;
            let chunks = rows.read(split, &Vec::from_iter(&columns))?;
            let is_deleted = |row: &usize| {
                let key = Vec::from_iter(
                    chunks.iter().zip(&columns).map(|(chunk, column)| chunk.value(*row, &column.ty).to_value()),
                );
                keys.iter().any(|keys| keys.contains(&key))
            };
            places.extend((0..count).filter(is_deleted).map(|row| (start + row) as u64));
            start += count;
        }
        Ok(places)
    }
}
