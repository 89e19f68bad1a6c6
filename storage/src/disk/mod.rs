//! The cache on disk, under the one in memory: chunks that were dear to get, and the footers of remote files.
//!
//! Entries are written by a thread of the lowest priority, so that a first query does not wait for them.
//!
//! Invariants:
//! 1. A key covers the store and its credentials, the file's version, the options and the release. So no entry is stale.
//! 2. It is reached only through a file that the statement was allowed to open.
//! 3. Any entry may be removed or damaged at any time. Its content is then read from the source.
//! 4. What waits to be written counts against the memory budget, and is the first to give way.

mod chunks;
pub(crate) mod entry;
mod space;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::buffer::Buffer;
use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use wimble_sql::Result;

use self::entry::Key;
use self::space::Space;
use crate::chunk::Chunk;
use crate::formats::{Column, FileReader};
use crate::memory::{Budget, Evict, Reservation};
use crate::store::Version;

/// Indexes and Bloom filters are this small. Larger reads are of pages, which are kept once they are decoded.
const RANGE_BYTES_MAX: u64 = 256 << 10;
const FOOTER_BYTES_MAX: u64 = 8 << 20;
/// A footer ends this near to the end of its file.
const TRAILER_BYTES_MAX: u64 = 256;
/// A smaller file is parsed again about as fast as what was saved of it is read.
pub(crate) const SAVED_FILE_BYTES_MIN: u64 = 1 << 20;

pub struct Disk {
    folder: PathBuf,
    budget: Arc<Budget>,
    /// `None` in a process that only reads the cache.
    space: Option<Mutex<Space>>,
    queue: Mutex<Queue>,
    /// Shared by those who are writing an entry from the queue.
    writing: RwLock<()>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Key, Vec<Buffer>, Reservation)>,
    has_thread: bool,
}

/// The chunks of one version of one file.
pub(crate) struct Shelf {
    disk: Arc<Disk>,
    key: Key,
}

impl Disk {
    /// One process at a time may be the one that `fills` a folder.
    pub fn new(folder: PathBuf, limit_bytes: Option<u64>, fills: bool, budget: &Arc<Budget>) -> Arc<Self> {
        let (space, queue, writing) =
            (fills.then(|| Space::new(limit_bytes).into()), Mutex::default(), RwLock::default());
        let disk = Arc::new(Self { folder, budget: budget.clone(), space, queue, writing });
        budget.add_cache(Arc::<Self>::downgrade(&disk));
        disk
    }

    /// Returns once all that waited to be written is.
    pub fn flush(&self) {
        while self.write_next() {}
        drop(self.writing.write());
    }

    /// Reads through `fetch` what is not here. `file` tells it from all others, and from itself under other credentials.
    pub fn read_ranges(
        self: &Arc<Self>,
        file: (&str, &str, Version),
        ranges: &[Range<u64>],
        fetch: impl FnOnce(&[Range<u64>]) -> Result<Vec<Bytes>>,
    ) -> Result<Vec<Bytes>> {
        let size = file.2.size;
        let key = |range: &Range<u64>| {
            let is_footer = range.end + TRAILER_BYTES_MAX >= size;
            let bytes_max = if is_footer { FOOTER_BYTES_MAX } else { RANGE_BYTES_MAX };
            (size < SAVED_FILE_BYTES_MIN || range.end - range.start <= bytes_max).then(|| Key::of((file, range)))
        };
        let load = |range: &Range<u64>| Some(Bytes::copy_from_slice(self.load(key(range)?)?.first()?));
        let save = |range: &Range<u64>, bytes: &Bytes| {
            key(range).inspect(|key| self.save(*key, vec![Buffer::from_slice_ref(bytes)]));
        };
        read_through(ranges, load, fetch, save)
    }

    pub(crate) fn shelf(self: &Arc<Self>, subject: impl std::fmt::Debug) -> Shelf {
        Shelf { disk: self.clone(), key: Key::of(subject) }
    }

    fn load(&self, key: Key) -> Option<Vec<Buffer>> {
        entry::read(&self.folder.join(key.file_name()), key)
    }

    fn save(self: &Arc<Self>, key: Key, buffers: Vec<Buffer>) {
        if self.space.is_none() {
            return;
        }
        let may_wait = self.budget.used() <= self.budget.limit() / 2;
        let Some(memory) = may_wait.then(|| self.budget.reserve(total_bytes(&buffers)).ok()).flatten() else {
            // A table that is larger than memory needs this cache most, so its reader does the writing.
            self.write(key, &buffers);
            self.write_next();
            return;
        };
        let mut queue = self.queue.lock();
        queue.waiting.push_back((key, buffers, memory));
        if !queue.has_thread {
            let disk = self.clone();
            queue.has_thread = std::thread::Builder::new().spawn(move || disk.write_in_spare_time()).is_ok();
        }
    }

    fn write_in_spare_time(&self) {
        wimble_system::lower_thread_priority();
        loop {
            while self.write_next() {}
            let mut queue = self.queue.lock();
            if queue.waiting.is_empty() {
                return queue.has_thread = false;
            }
        }
    }

    fn write_next(&self) -> bool {
        let _writing = self.writing.read();
        let next = self.queue.lock().waiting.pop_front();
        next.map(|(key, buffers, _memory)| self.write(key, &buffers)).is_some()
    }

    fn write(&self, key: Key, buffers: &[Buffer]) {
        if self.space.as_ref().is_some_and(|space| space.lock().claim(&self.folder, total_bytes(buffers) as u64))
            && let Err(error) = entry::write(&self.folder.join(key.file_name()), key, buffers)
        {
            tracing::debug!("could not write to the disk cache: {error}");
        }
    }
}

impl Evict for Disk {
    fn evict(&self, enough: &dyn Fn() -> bool) {
        while !enough() && self.queue.lock().waiting.pop_back().is_some() {}
    }
}

impl Shelf {
    pub fn read(&self, reader: &dyn FileReader, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let rows = reader.split_rows()[split];
        let load = |column: &&Column| chunks::decode(self.disk.load(self.key.with((split, rows, column)))?, rows);
        read_through(
            columns,
            load,
            |missing| reader.read(split, missing),
            |column, chunk| self.save(split, column, chunk),
        )
    }

    pub fn save(&self, split: usize, column: &Column, chunk: &Chunk) {
        self.disk.save(self.key.with((split, chunk.rows, column)), chunks::encode(chunk));
    }
}

fn total_bytes(buffers: &[Buffer]) -> usize {
    buffers.iter().map(Buffer::len).sum()
}

/// Fetches all that cannot be loaded at once.
fn read_through<W: Clone, T>(
    wanted: &[W],
    load: impl Fn(&W) -> Option<T>,
    fetch: impl FnOnce(&[W]) -> Result<Vec<T>>,
    save: impl Fn(&W, &T),
) -> Result<Vec<T>> {
    let loaded = Vec::from_iter(wanted.iter().map(load));
    let missing = Vec::from_iter(wanted.iter().zip(&loaded).filter(|(_, it)| it.is_none()).map(|(it, _)| it.clone()));
    let fetched = if missing.is_empty() { Vec::new() } else { fetch(&missing)? };
    missing.iter().zip(&fetched).for_each(|(wanted, it)| save(wanted, it));
    let mut fetched = fetched.into_iter();
    Ok(loaded.into_iter().map(|it| it.or_else(|| fetched.next()).expect("one for each that is wanted")).collect())
}
