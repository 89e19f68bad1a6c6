//! The column cache: decoded chunks by file version, column and split, within the memory budget.
//!
//! Columns leave in the order of their last scan but one. So those that were scanned only once go first, and one large
//! scan pushes out its own chunks and not what is used again and again.
//!
//! Invariants:
//! 1. A [`CachedFile`] stands for one version of a file under one set of options, so its chunks are never stale.
//! 2. A slot is locked while its chunk is decoded, so concurrent readers share the work. Slots are locked in
//!    order of address, and their holder never waits for the thread pool.
//! 3. Eviction skips a chunk that a query holds, so such chunks stay counted.
//! 4. Eviction takes the maps' locks and only tries the slots'. Nothing reserves memory while it holds a map's lock.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::Mutex;
use wimble_sql::{Field, Result, Type, Value};

use crate::chunk::Chunk;
use crate::disk::{Disk, SAVED_FILE_BYTES_MIN, Shelf};
use crate::formats::{Column, FORMATS, FileReader, Summary};
use crate::memory::{Budget, Evict, Reservation};
use crate::options::Options;
use crate::store::File;
use crate::table::next_version;

/// About what a reader holds for each field of each split, and what a file's entry costs besides.
const METADATA_BYTES: usize = 400;

/// Ticks once for each table that a statement opens.
static CLOCK: AtomicU64 = AtomicU64::new(0);

pub fn tick() -> u64 {
    CLOCK.fetch_add(1, Relaxed) + 1
}

pub struct Cache {
    budget: Arc<Budget>,
    pub disk: Option<Arc<Disk>>,
    files: Mutex<HashMap<FileKey, Arc<CachedFile>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileKey {
    pub workspace: Arc<str>,
    pub path: Arc<str>,
    /// Its place in the list of formats.
    pub format: usize,
    pub options: Arc<Options>,
}

pub struct CachedFile {
    /// No other has the same.
    pub id: u64,
    pub file: File,
    /// Those that it was opened with.
    pub options: Arc<Options>,
    pub reader: Box<dyn FileReader>,
    shelf: Option<Shelf>,
    columns: Mutex<HashMap<Content, Arc<CachedColumn>>>,
    budget: Arc<Budget>,
    _metadata: Option<Reservation>,
}

/// What a table's column holds for the rows of one file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Content {
    Stored(Column),
    Constant(Type, Value),
}

pub struct CachedColumn {
    content: Content,
    /// One for each split.
    slots: Box<[Mutex<Option<Entry>>]>,
    summaries: OnceLock<Box<[Summary]>>,
    /// When it was last scanned, and the time before that.
    scanned: [AtomicU64; 2],
}

struct Entry {
    chunk: Arc<Chunk>,
    _memory: Reservation,
    /// For buffers that several chunks share.
    _shared: Option<Arc<Reservation>>,
}

impl Cache {
    pub fn new(budget: Arc<Budget>, disk: Option<Arc<Disk>>) -> Arc<Self> {
        let cache = Arc::new(Self { budget, disk, files: Mutex::default() });
        cache.budget.add_cache(Arc::<Self>::downgrade(&cache));
        cache
    }

    pub fn get(&self, key: &FileKey, file: &File) -> Option<Arc<CachedFile>> {
        self.files.lock().get(key).filter(|cached| cached.file.version == file.version).cloned()
    }

    /// Takes the place of any other version of the file.
    pub fn insert(&self, key: FileKey, file: File, reader: Box<dyn FileReader>) -> Arc<CachedFile> {
        let metadata = METADATA_BYTES * (reader.fields().len() + 1) * (reader.split_rows().len() + 1);
        let cached = Arc::new(CachedFile {
            id: next_version(),
            shelf: self.shelf(&key, &file, &*reader),
            file,
            options: key.options.clone(),
            reader,
            columns: Mutex::default(),
            budget: self.budget.clone(),
            _metadata: self.budget.reserve(metadata).ok(),
        });
        let replaced = self.files.lock().insert(key, cached.clone());
        if let Some(replaced) = replaced {
            replaced.columns.lock().clear();
        }
        cached
    }

    /// A local file in a columnar format is decoded about as fast as its chunks would be read.
    fn shelf(&self, key: &FileKey, file: &File, reader: &dyn FileReader) -> Option<Shelf> {
        let is_text = FORMATS.get(key.format).is_some_and(|(.., format)| format.needs_pass());
        let is_dear = file.size() >= SAVED_FILE_BYTES_MIN && (is_text || file.store.is_remote());
        let disk = self.disk.as_ref().filter(|_| is_dear && !reader.is_partial())?;
        Some(disk.shelf((key, file.store.portable(file.version), reader.fields(), reader.split_rows())))
    }

    /// Forgets the files that no table refers to.
    pub fn drop_unused_files(&self) {
        self.files.lock().retain(|_, file| Arc::strong_count(file) > 1);
    }
}

impl Evict for Cache {
    fn evict(&self, enough: &dyn Fn() -> bool) {
        let mut columns = Vec::new();
        for file in self.files.lock().values() {
            columns.extend(file.columns.lock().values().map(|column| (column.recency(), column.clone())));
        }
        columns.sort_by_key(|(recency, _)| Reverse(*recency));
        // From the last split back: a scan of more than fits then finds the table's start cached the next time.
        for slot in columns.iter().flat_map(|(_, column)| &column.slots).rev() {
            if enough() {
                return;
            }
            if let Some(mut slot) = slot.try_lock() {
                slot.take_if(|entry| Arc::strong_count(&entry.chunk) == 1);
            }
        }
    }
}

impl CachedFile {
    pub fn column(&self, content: &Content) -> Arc<CachedColumn> {
        let mut columns = self.columns.lock();
        let column = columns.entry_ref(content).or_insert_with(|| {
            let content = match content {
                Content::Stored(column) if !has_values(self.reader.fields(), &column.path) => {
                    Content::Constant(column.ty.clone(), Value::Null)
                }
                content => content.clone(),
            };
            let slots = self.reader.split_rows().iter().map(|_| Mutex::default()).collect();
            Arc::new(CachedColumn { content, slots, summaries: OnceLock::new(), scanned: Default::default() })
        });
        column.clone()
    }

    /// Takes a chunk that was made as the file was opened.
    pub fn keep(&self, split: usize, column: Column, chunk: Chunk, memory: Reservation) {
        if self.reader.split_rows().get(split) == Some(&chunk.rows) {
            self.shelf.iter().for_each(|shelf| shelf.save(split, &column, &chunk));
            self.column(&Content::Stored(column)).put(split, Arc::new(chunk), memory, None);
        }
    }

    /// Gives a chunk for each column, and whether the budget had room for them all.
    pub fn read(&self, split: usize, columns: &[Arc<CachedColumn>]) -> Result<(Vec<Arc<Chunk>>, bool)> {
        let mut distinct: Vec<&Arc<CachedColumn>> = columns.iter().collect();
        distinct.sort_by_key(|column| Arc::as_ptr(column));
        distinct.dedup_by_key(|column| Arc::as_ptr(column));
        let mut slots: Vec<_> = distinct.iter().map(|column| column.slots[split].lock()).collect();

        let missing = distinct.iter().zip(&slots).filter(|(_, slot)| slot.is_none());
        let wanted: Vec<&Column> = missing.filter_map(|(column, _)| column.stored()).collect();
        let decoded = match &self.shelf {
            _ if wanted.is_empty() => Vec::new(),
            Some(shelf) => shelf.read(&*self.reader, split, &wanted)?,
            None => self.reader.read(split, &wanted)?,
        };
        let mut decoded = decoded.into_iter();

        let rows = self.reader.split_rows()[split];
        let mut all_kept = true;
        let mut chunks = Vec::with_capacity(distinct.len());
        for (column, slot) in distinct.iter().zip(&mut slots) {
            if let Some(entry) = &**slot {
                chunks.push(entry.chunk.clone());
                continue;
            }
            let chunk = Arc::new(match &column.content {
                Content::Constant(ty, value) => Chunk::constant(ty, value.datum(), rows),
                Content::Stored(_) => decoded.next().expect("a chunk for each column"),
            });
            if chunk.rows != rows {
                return Err(self.file.damaged(format_args!("expected {rows} rows, found {}", chunk.rows)));
            }
            match self.budget.reserve(chunk.memory()) {
                Ok(memory) => **slot = Some(Entry { chunk: chunk.clone(), _memory: memory, _shared: None }),
                Err(_) => all_kept = false,
            }
            chunks.push(chunk);
        }
        let position = |column| distinct.partition_point(|other| Arc::as_ptr(other) < Arc::as_ptr(column));
        Ok((columns.iter().map(|column| chunks[position(column)].clone()).collect(), all_kept))
    }

    /// What is known of each split without reading it.
    pub fn summaries<'a>(&self, column: &'a CachedColumn) -> &'a [Summary] {
        column.summaries.get_or_init(|| {
            let summary = |(split, &rows)| match &column.content {
                Content::Stored(column) => self.reader.summary(split, column),
                Content::Constant(_, Value::Null) => Summary { min: None, max: None, nulls: Some(rows) },
                Content::Constant(_, value) => {
                    Summary { min: Some(value.clone()), max: Some(value.clone()), nulls: Some(0) }
                }
            };
            self.reader.split_rows().iter().enumerate().map(summary).collect()
        })
    }
}

impl CachedColumn {
    /// One statement's scans count as one, unless another statement starts between them.
    pub fn note_scan(&self) {
        let ([last, before], now) = (&self.scanned, CLOCK.load(Relaxed));
        let previous = last.swap(now, Relaxed);
        if previous != now {
            before.store(previous, Relaxed);
        }
    }

    fn recency(&self) -> (u64, u64) {
        (self.scanned[1].load(Relaxed), self.scanned[0].load(Relaxed))
    }

    /// `None` if the file's reader has no part in it.
    pub fn stored(&self) -> Option<&Column> {
        match &self.content {
            Content::Stored(column) => Some(column),
            Content::Constant(..) => None,
        }
    }

    /// The chunk if it is cached. It does not wait for one that is being decoded.
    pub fn peek(&self, split: usize) -> Option<Arc<Chunk>> {
        self.slots[split].try_lock()?.as_ref().map(|entry| entry.chunk.clone())
    }

    pub fn put(&self, split: usize, chunk: Arc<Chunk>, memory: Reservation, shared: Option<Arc<Reservation>>) {
        *self.slots[split].lock() = Some(Entry { chunk, _memory: memory, _shared: shared });
    }
}

impl From<&Content> for Content {
    fn from(content: &Content) -> Self {
        content.clone()
    }
}

fn has_values(fields: &[Field], path: &[String]) -> bool {
    let Some((name, rest)) = path.split_first() else { return true };
    let field = fields.iter().find(|field| field.name == *name);
    field.is_some_and(|field| field.ty != Type::Unknown && has_values(field.ty.fields().unwrap_or_default(), rest))
}
