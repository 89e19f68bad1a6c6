//! Keeps files from those who may not read them, whatever name a statement gives them.
//!
//! Workers read files, and caches keep their columns, with the server's own rights. So each statement proves anew that
//! its user may read each file, before any cache is asked. A local file's version names its inode, and every later read
//! checks that, so what is read is what was allowed.

use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use wimble_sql::{Result, SqlError, error};
use wimble_storage::store::{File, Store};

use wimble_system::Account;

/// The server's own files, which hold secrets and every created table.
pub(super) struct PrivateFiles {
    pub state_dir: PathBuf,
    pub others: Vec<PathBuf>,
}

pub struct FileGuard {
    /// `None` for an admin.
    pub(super) private: Option<PrivateFiles>,
    /// The user, and their account on this machine if they have one.
    pub(super) impersonated: Option<(String, Option<Account>)>,
}

/// Whether there is a grant on this very path of the workspace.
pub type IsGranted = dyn Fn(&str) -> bool + Send + Sync;

impl FileGuard {
    /// `is_granted` is for a role that may read only parts of the workspace.
    pub fn admit(&self, file: &File, is_granted: Option<&IsGranted>) -> Result<()> {
        let Some(root) = local_root(&*file.store) else { return self.ask(&*file.store, &file.path) };
        match self.open(root, &file.path) {
            Ok((real, opened)) if file.version.stamp[..2] == [opened.dev(), opened.ino()] => {
                match is_granted.is_none_or(|is_granted| stays_within_grant(root, &file.path, &real, is_granted)) {
                    true => Ok(()),
                    false => Err(self.refusal(file).detail("It is a link to a file that was not granted.")),
                }
            }
            Ok(_) => Err(wimble_storage::store::changed(&file.path)),
            Err(_) => Err(match self.impersonated {
                Some((_, Some(_))) => {
                    self.refusal(file).detail("Files are read with the rights of the user's account on the server.")
                }
                Some((_, None)) => {
                    self.refusal(file).detail("Files are read as their user, who has no account on the server.")
                }
                None => self.refusal(file),
            }),
        }
    }

    fn refusal(&self, file: &File) -> SqlError {
        match self.admits_path(&*file.store, file.path.rsplit_once('/').map_or("", |(folder, _)| folder)) {
            true => error!(INSUFFICIENT_PRIVILEGE, "permission denied for file \"{}\"", file.path),
            false => error!(INSUFFICIENT_PRIVILEGE, "permission denied for a folder of the table"),
        }
    }

    /// For a file or a folder that is only to be listed.
    pub fn admits_path(&self, store: &dyn Store, path: &str) -> bool {
        local_root(store).map_or_else(|| self.ask(store, path).is_ok(), |root| self.open(root, path).is_ok())
    }

    fn ask(&self, store: &dyn Store, path: &str) -> Result<()> {
        self.impersonated.iter().try_for_each(|(user, _)| store.check_access(path, user))
    }

    /// Gives where the file really is.
    fn open(&self, root: &Path, path: &str) -> io::Result<(PathBuf, fs::Metadata)> {
        let open = || fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(root.join(path));
        let file = match &self.impersonated {
            Some((_, account)) => account.as_ref().ok_or(io::ErrorKind::PermissionDenied)?.act(open)?,
            None => open()?,
        };
        let real = wimble_system::real_path(&file).or_else(|_| root.join(path).canonicalize())?;
        match self.private.as_ref().is_some_and(|private| private.hold(&real, root)) {
            true => Err(io::ErrorKind::PermissionDenied.into()),
            false => Ok((real, file.metadata()?)),
        }
    }
}

/// A grant may be on a link. A link below it must lead to what that grant covers, or to what another does.
fn stays_within_grant(root: &Path, path: &str, real: &Path, is_granted: &IsGranted) -> bool {
    let granted = |path: &&Path| path.to_str().is_some_and(is_granted);
    real == root.join(path)
        || real.strip_prefix(root).is_ok_and(|real| real.ancestors().any(|above| granted(&above)))
        || Path::new(path)
            .ancestors()
            .filter(granted)
            .flat_map(|above| root.join(above).canonicalize())
            .any(|above| real.starts_with(above))
}

impl PrivateFiles {
    /// Where the paths lead now. A mounted secret is a link, which changes when the secret does.
    pub fn resolved(&self) -> Self {
        let others = self.others.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { state_dir: self.state_dir.clone(), others }
    }

    /// Whether one of them is at this place, above it or below it.
    pub fn overlap(&self, real: &Path, workspace: &Path) -> bool {
        self.hold(real, workspace) || self.others.iter().chain([&self.state_dir]).any(|held| held.starts_with(real))
    }

    fn hold(&self, real: &Path, workspace: &Path) -> bool {
        // As `dfs.tmp` is.
        let is_served_from_within = workspace.starts_with(&self.state_dir) && workspace != self.state_dir;
        real.starts_with(&self.state_dir) && !is_served_from_within
            || self.others.iter().any(|other| real.starts_with(other))
    }
}

fn local_root(store: &dyn Store) -> Option<&Path> {
    Some(Path::new(store.location())).filter(|root| root.is_absolute())
}
