//! Keeps local files from those who may not read them, whatever they were granted.
//!
//! Workers read files, and caches keep their columns, with the server's own rights. So each statement proves anew that
//! its user may read each file, before any cache is asked. A file's version names its inode, and every later read
//! checks that, so what is read is what was allowed.

use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use wimble_sql::{Result, error};
use wimble_storage::store::File;

use super::account::Account;

/// The server's own files, which hold secrets and every created table.
pub(super) struct PrivateFiles {
    pub state_dir: PathBuf,
    pub others: Vec<PathBuf>,
}

pub struct FileGuard {
    /// `None` for an admin.
    pub(super) private: Option<PrivateFiles>,
    /// Under impersonation, the user's account if there is one.
    pub(super) account: Option<Option<Account>>,
}

impl FileGuard {
    pub fn admit(&self, files: &[File]) -> Result<()> {
        for file in files.iter().filter(|file| is_local(file.store.location())) {
            let root = file.store.location();
            if self.open(root, &file.path).is_ok_and(|opened| file.version.stamp[..2] == [opened.dev(), opened.ino()]) {
                continue;
            }
            let folder = file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
            let refusal = match self.admits_path(root, folder) {
                true => error!(INSUFFICIENT_PRIVILEGE, "permission denied for file \"{}\"", file.path),
                false => error!(INSUFFICIENT_PRIVILEGE, "permission denied for a folder of the table"),
            };
            return Err(match self.account {
                Some(Some(_)) => refusal.detail("Files are read with the rights of the user's account on the server."),
                Some(None) => refusal.detail("Files are read as their user, who has no account on the server."),
                None => refusal,
            });
        }
        Ok(())
    }

    /// For a file or a folder that is only to be listed.
    pub fn admits_path(&self, root: &str, path: &str) -> bool {
        !is_local(root) || self.open(root, path).is_ok()
    }

    fn open(&self, root: &str, path: &str) -> io::Result<fs::Metadata> {
        let open = || {
            let real = Path::new(root).join(path).canonicalize()?;
            let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&real)?;
            Ok((real, file))
        };
        let (real, file) = match &self.account {
            Some(account) => account.as_ref().ok_or(io::ErrorKind::PermissionDenied)?.act(open)?,
            None => open()?,
        };
        // A link may have been swapped in meanwhile, and Linux can say where the descriptor really leads.
        let real = fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file))).unwrap_or(real);
        match self.private.as_ref().is_some_and(|private| private.hold(&real)) {
            true => Err(io::ErrorKind::PermissionDenied.into()),
            false => file.metadata(),
        }
    }
}

impl PrivateFiles {
    /// Where the paths lead now. A mounted secret is a link, which changes when the secret does.
    pub fn resolved(&self) -> Self {
        let others = self.others.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { state_dir: self.state_dir.clone(), others }
    }

    fn hold(&self, real: &Path) -> bool {
        // `tmp` is the workspace `dfs.tmp`.
        real.strip_prefix(&self.state_dir).is_ok_and(|within| !within.starts_with("tmp"))
            || self.others.iter().any(|other| real.starts_with(other))
    }
}

fn is_local(location: &str) -> bool {
    location.starts_with('/')
}
