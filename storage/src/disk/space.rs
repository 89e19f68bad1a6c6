//! Keeps the disk cache within its limit. The files' own times say which were used last, so there is no index to damage.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// What was used this lately stays, and newcomers are turned away. Otherwise each scan of a table that is larger than
/// the cache would push out the very entries that the next one starts with.
const PROTECTED_TIME: Duration = Duration::from_secs(600);
const FULL_TIME: Duration = Duration::from_secs(60);
const BLOCK_BYTES: u64 = 4096;
const LIMIT_DEFAULT_MAX: u64 = 50 << 30;

pub struct Space {
    /// `None` stands for a quarter of what the disk has free.
    limit: Option<u64>,
    /// What may be written before the folder is looked at again.
    room: u64,
    full_since: Option<Instant>,
}

impl Space {
    pub fn new(limit: Option<u64>) -> Self {
        Self { limit, room: 0, full_since: None }
    }

    /// Whether an entry with so many bytes of content may be written.
    pub fn claim(&mut self, folder: &Path, bytes: u64) -> bool {
        let bytes = (bytes + BLOCK_BYTES / 16).next_multiple_of(BLOCK_BYTES);
        if self.room < bytes && self.full_since.is_none_or(|since| since.elapsed() > FULL_TIME) {
            self.trim(folder, bytes);
            self.full_since = (self.room < bytes).then(Instant::now);
        }
        self.room.checked_sub(bytes).map(|left| self.room = left).is_some()
    }

    /// If `wanted` does not fit, it frees a tenth of the limit besides, so that the folder is seldom listed.
    fn trim(&mut self, folder: &Path, wanted: u64) {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().next_multiple_of(BLOCK_BYTES), entry.path()))
        };
        let mut entries: Vec<(SystemTime, u64, PathBuf)> =
            fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
        entries.sort();
        let mut used: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
        let limit = self.limit.unwrap_or_else(|| ((free_bytes(folder) + used) / 4).min(LIMIT_DEFAULT_MAX));
        let target = if used + wanted <= limit { used } else { (limit - limit / 10).saturating_sub(wanted) };
        for (last_used, bytes, path) in entries {
            let is_protected = last_used.elapsed().is_ok_and(|age| age < PROTECTED_TIME);
            if (used > limit || used > target && !is_protected) && fs::remove_file(path).is_ok() {
                used -= bytes;
            }
        }
        self.room = limit.saturating_sub(used);
    }
}

fn free_bytes(folder: &Path) -> u64 {
    let disk = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    disk.map_or(0, |disk| disk.f_bavail * disk.f_frsize)
}
