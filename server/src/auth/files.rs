//! Keeps local files from those who may not read them, whatever they were granted.
//!
//! Workers read files, and caches keep their columns, with the server's own rights. So each statement proves anew that
//! its user may read each file, before any cache is asked. A file's version names its inode, and every later read
//! checks that, so what is read is what was allowed.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wimble_sql::{Result, error};
use wimble_storage::store::File;

/// The server's own files, which hold secrets and every created table.
pub struct PrivateFiles {
    pub state_dir: PathBuf,
    pub others: Vec<PathBuf>,
}

pub struct FileGuard {
    /// `None` for an admin.
    pub(super) private: Option<Arc<PrivateFiles>>,
}

impl FileGuard {
    pub fn admit(&self, files: &[File]) -> Result<()> {
        for file in files.iter().filter(|file| is_local(file.store.location())) {
            let opened = self.open(file.store.location(), &file.path);
            if !opened.is_ok_and(|opened| file.version.stamp[..2] == [opened.dev(), opened.ino()]) {
                return Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied for file \"{}\"", file.path));
            }
        }
        Ok(())
    }

    /// For a file or a folder that is only to be listed.
    pub fn admits_path(&self, root: &str, path: &str) -> bool {
        !is_local(root) || self.open(root, path).is_ok()
    }

    fn open(&self, root: &str, path: &str) -> io::Result<fs::Metadata> {
        let real = Path::new(root).join(path).canonicalize()?;
        if self.private.as_ref().is_some_and(|private| private.hold(&real)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        fs::File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(real)?.metadata()
    }
}

impl PrivateFiles {
    fn hold(&self, real: &Path) -> bool {
        // `tmp` is the workspace `dfs.tmp`.
        real.strip_prefix(&self.state_dir).is_ok_and(|within| !within.starts_with("tmp"))
            || self.others.iter().any(|other| real.starts_with(other))
    }
}

fn is_local(location: &str) -> bool {
    location.starts_with('/')
}
