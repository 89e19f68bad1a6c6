//! The pieces that a table's rows are stored in, and the life of their files.
//!
//! Invariants:
//! 1. A part never changes, and its id is never used again.
//! 2. Its files are removed when the last reference to it goes, unless the log has it in a table. So a rollback needs
//!    no action, and a query keeps the files of a table that is dropped under it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wimble_storage::write::FileFormat;
use wimble_storage::write::cells::Row;

/// They grow with time, so that files list in the order in which they were written.
pub type PartId = u64;

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub id: PartId,
    pub rows: u64,
    pub bytes: u64,
    /// The rows themselves, if they are too few for a file. Otherwise they are in Parquet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logged: Option<Arc<[Row]>>,
    /// Stands for the values that its rows share, in a table with `PARTITION BY`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<u64>,
    /// The size of its copy in the table's format, if that is not Parquet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_bytes: Option<u64>,
    #[serde(skip)]
    pub(super) files: OnceLock<Vec<OwnedFile>>,
}

pub fn file_name(id: PartId, format: FileFormat) -> String {
    format!("{id:016x}.{}", format.extension())
}

/// `None` for a file that is not a part's.
pub fn part_id(path: &Path) -> Option<PartId> {
    PartId::from_str_radix(path.file_stem()?.to_str().filter(|stem| stem.len() == 16)?, 16).ok()
}

impl Part {
    /// Makes it count as held while it is referred to, though its files are not this node's to remove.
    pub(super) fn hold(&self, remover: &Arc<Remover>) {
        self.files.get_or_init(|| vec![OwnedFile::new(self.id, PathBuf::new(), remover)]);
        self.keep(true);
    }

    /// The format of each of its files, in a table of this format.
    pub(super) fn formats(&self, format: FileFormat) -> impl Iterator<Item = FileFormat> + use<> {
        [self.logged.is_none().then_some(FileFormat::Parquet), self.copy_bytes.map(|_| format)].into_iter().flatten()
    }

    pub(super) fn file_names(&self, format: FileFormat) -> impl Iterator<Item = String> {
        self.formats(format).map(|format| file_name(self.id, format))
    }

    pub(super) fn keep(&self, is_kept: bool) {
        self.files.get().into_iter().flatten().for_each(|file| file.is_kept.store(is_kept, Relaxed));
    }
}

pub struct OwnedFile {
    pub id: PartId,
    path: PathBuf,
    is_kept: AtomicBool,
    remover: Arc<Remover>,
}

impl OwnedFile {
    pub fn new(id: PartId, path: PathBuf, remover: &Arc<Remover>) -> Self {
        *remover.held.lock().entry(id).or_default() += 1;
        Self { id, path, is_kept: AtomicBool::new(false), remover: remover.clone() }
    }
}

impl AsRef<Path> for OwnedFile {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Drop for OwnedFile {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.remover.held.lock().entry(self.id) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        if !*self.is_kept.get_mut() {
            self.remover.remove([std::mem::take(&mut self.path)]);
        }
    }
}

/// Removes files, but not while another process may be reading them. What it misses, the next start removes.
pub struct Remover {
    /// Such a process holds a shared lock on it.
    readers: Option<File>,
    waiting: Mutex<Vec<PathBuf>>,
    /// How many [`OwnedFile`]s each part has.
    held: Mutex<HashMap<PartId, usize>>,
}

impl Remover {
    pub fn new(readers: Option<File>) -> Arc<Self> {
        Arc::new(Self { readers, waiting: Mutex::default(), held: Mutex::default() })
    }

    pub fn is_held(&self, part: PartId) -> bool {
        self.held.lock().contains_key(&part)
    }

    /// Also removes those that had to wait.
    pub fn remove(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut waiting = self.waiting.lock();
        waiting.extend(paths);
        // A reader that comes later finds a log that no longer has these files.
        let is_unread = |readers: &File| readers.try_lock().is_ok() && readers.unlock().is_ok();
        if !waiting.is_empty() && self.readers.as_ref().is_none_or(is_unread) {
            let paths = std::mem::take(&mut *waiting);
            drop(waiting);
            paths.into_iter().for_each(|path| _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
        }
    }
}
