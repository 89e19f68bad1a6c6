//! Spill files, which are mapped so that rows on disk have addresses like any others.
//!
//! Operators lay spilled rows out so that they are read a small stretch at a time. One thread watches how much of the
//! files the process has touched, and hands those pages back to the system, whose cache writes them out as it must.
//!
//! Invariants:
//! 1. A file has no name, so no one else can open or shorten it, and it is gone when its mapping is, or after a crash.
//! 2. Its space is allocated before it is mapped, so a full disk is an error here and never a fault later.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use memmap2::{MmapRaw, UncheckedAdvice};
use parking_lot::{Mutex, RwLock};
use wimble_sql::{Result, error};
use wimble_storage::faults::{Faults, Point};
use wimble_storage::memory::{Budget, Reservation};
use wimble_storage::write::write_error;
use wimble_system::{allocate, resident};

const WATCH_INTERVAL: Duration = Duration::from_millis(2);
const BASELINE_STEP_BYTES: usize = 16 << 10;
/// Touched pages may take one part in this many of the memory limit. The budget keeps more than that free.
pub(super) const RESIDENT_SHARE: usize = 8;

pub struct Disk {
    /// They take turns.
    folders: Vec<PathBuf>,
    files_made: AtomicUsize,
    quota: Arc<Budget>,
    resident_bytes_max: usize,
    /// The watcher runs while this is not empty.
    mappings: Mutex<Vec<Weak<Mapping>>>,
    releasing: RwLock<()>,
    faults: Faults,
}

pub struct Mapping {
    pub pages: MmapRaw,
    _quota: Reservation,
}

impl Disk {
    /// There must be a folder.
    pub fn new(folders: Vec<PathBuf>, quota_bytes: usize, memory: &Budget) -> Arc<Self> {
        let (quota, resident_bytes_max) = (Budget::new(quota_bytes), memory.limit() / RESIDENT_SHARE);
        let (files_made, mappings, releasing) = Default::default();
        Arc::new(Self {
            folders,
            files_made,
            quota,
            resident_bytes_max,
            mappings,
            releasing,
            faults: memory.faults.clone(),
        })
    }

    /// The bytes of all spill files.
    pub fn used(&self) -> usize {
        self.quota.used()
    }

    /// A new file of zeros.
    pub(super) fn map(self: &Arc<Self>, bytes: usize) -> Result<Arc<Mapping>> {
        let quota = self.quota.reserve(bytes).map_err(|_| {
            error!(CONFIGURATION_LIMIT_EXCEEDED, "spill files would exceed their limit of {} bytes", self.quota.limit())
                .hint("Raise --spill-limit or --memory-limit.")
        })?;
        let folder = &self.folders[self.files_made.fetch_add(1, Relaxed) % self.folders.len()];
        let create = || {
            self.faults.pass(Point::Spill)?;
            let file = tempfile::tempfile_in(folder)?;
            allocate(&file, bytes.max(1) as u64)?;
            MmapRaw::map_raw(&file)
        };
        let pages = create().map_err(|cause| {
            write_error(folder, &cause)
                .hint("Free some space for spill files, or give them another folder with --spill-dir.")
        })?;
        let mapping = Arc::new(Mapping { pages, _quota: quota });
        let (mut mappings, disk) = (self.mappings.lock(), self.clone());
        if mappings.is_empty() {
            let watcher = std::thread::Builder::new().name("wimble-spill".into()).spawn(move || disk.watch());
            watcher.map_err(|cause| error!(OUT_OF_MEMORY, "could not start a thread: {cause}"))?;
        }
        mappings.push(Arc::downgrade(&mapping));
        Ok(mapping)
    }

    /// A task that has spilled calls this between its steps, since it can touch pages as fast as they are handed back.
    #[inline]
    pub fn wait_for_release(&self) {
        drop(self.releasing.read());
    }

    fn watch(&self) {
        let mapped_bytes = || resident().map(|resident| resident.mapped);
        let mut baseline = mapped_bytes().unwrap_or(0);
        loop {
            std::thread::sleep(WATCH_INTERVAL);
            let is_over = mapped_bytes().is_none_or(|bytes| bytes > baseline + self.resident_bytes_max);
            let mut mappings = self.mappings.lock();
            mappings.retain(|mapping| mapping.strong_count() > 0);
            if mappings.is_empty() {
                return;
            }
            if is_over {
                let held: Vec<_> = mappings.iter().filter_map(Weak::upgrade).collect();
                drop(mappings);
                let _releasing = self.releasing.write();
                for mapping in &held {
                    // SAFETY: the mapping is shared with its file, so the next touch of a page finds the same bytes.
                    _ = unsafe { mapping.pages.unchecked_advise(UncheckedAdvice::DontNeed) };
                }
                // Other mapped files, such as the program, may have grown.
                baseline = mapped_bytes().unwrap_or(0).min(baseline + BASELINE_STEP_BYTES);
            }
        }
    }
}
