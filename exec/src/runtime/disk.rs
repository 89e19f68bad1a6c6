//! Spill files, which are mapped so that rows on disk have addresses like any others.
//!
//! Operators lay spilled rows out so that they are read a small stretch at a time. One thread watches how much of the
//! files the process has touched, and hands those pages back to the system, whose cache writes them out as it must.
//!
//! Invariants:
//! 1. A file has no name, so no one else can open or shorten it, and it is gone when its mapping is, or after a crash.
//! 2. Its space is allocated before it is mapped, so a full disk is an error here and never a fault later.

use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use memmap2::{MmapRaw, UncheckedAdvice};
use parking_lot::Mutex;
use wimble_sql::{Result, error};
use wimble_storage::memory::{Budget, Reservation};
use wimble_storage::write::write_error;

const WATCH_INTERVAL: Duration = Duration::from_millis(4);
/// Touched pages may take one part in this many of the memory limit. The budget keeps more than that free.
const RESIDENT_SHARE: usize = 8;

pub struct Disk {
    /// They take turns.
    folders: Vec<PathBuf>,
    files_made: AtomicUsize,
    quota: Arc<Budget>,
    pub(super) resident_bytes_max: usize,
    /// The watcher runs while this is not empty.
    mappings: Mutex<Vec<Weak<Mapping>>>,
}

pub struct Mapping {
    pub pages: MmapRaw,
    _quota: Reservation,
}

impl Disk {
    /// There must be a folder.
    pub fn new(folders: Vec<PathBuf>, quota_bytes: usize, memory: &Budget) -> Arc<Self> {
        let (quota, resident_bytes_max) = (Budget::new(quota_bytes), memory.limit() / RESIDENT_SHARE);
        Arc::new(Self { folders, files_made: 0.into(), quota, resident_bytes_max, mappings: Mutex::default() })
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
            let file = tempfile::tempfile_in(folder)?;
            // SAFETY: the descriptor is open.
            match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes.max(1) as libc::off_t) } {
                0 => MmapRaw::map_raw(&file),
                code => Err(io::Error::from_raw_os_error(code)),
            }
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

    fn watch(&self) {
        let mut baseline = mapped_bytes().unwrap_or(0);
        loop {
            std::thread::sleep(WATCH_INTERVAL);
            let is_over = mapped_bytes().is_none_or(|bytes| bytes > baseline + self.resident_bytes_max);
            let mut mappings = self.mappings.lock();
            mappings.retain(|mapping| mapping.strong_count() > 0);
            if mappings.is_empty() {
                return;
            }
            let held: Vec<_> = mappings.iter().filter(|_| is_over).filter_map(Weak::upgrade).collect();
            drop(mappings);
            for mapping in &held {
                // SAFETY: the mapping is shared with its file, so the next touch of a page finds the same bytes.
                _ = unsafe { mapping.pages.unchecked_advise(UncheckedAdvice::DontNeed) };
            }
            if is_over {
                baseline = mapped_bytes().unwrap_or(0).min(baseline + self.resident_bytes_max / 64);
            }
        }
    }
}

/// How much of all mapped files, the program's own among them, the process has touched.
fn mapped_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(2)?.parse().ok()?;
    // SAFETY: it only reads a setting.
    Some(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
}
