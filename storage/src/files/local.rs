//! A folder of the local file system as a [`Store`].
//!
//! Invariants:
//! 1. A version is given only for a file whose real path is inside the folder. It names the inode, and each read
//!    checks it on the open descriptor, so a link that is swapped in later leads nowhere.
//! 2. A version is given only once the file system's clock has moved past it, so any later write changes it.

use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use wimble_sql::{Result, SqlError, SqlState, error};

use crate::faults::{Faults, Point};
use crate::store::{Metadata, Store, Version, changed, outside, scratch_name, taken};
use crate::write::write_error;

/// The kernel stamps files from a clock that ticks at least every 10 ms.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// The tick of file systems that keep no fractions of a second.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

pub struct LocalStore {
    root: PathBuf,
    location: String,
    faults: Faults,
}

impl LocalStore {
    pub fn new(root: &Path, faults: Faults) -> Result<Self> {
        let root = root.canonicalize().map_err(|error| io_error(&root.to_string_lossy(), &error))?;
        if !root.is_dir() {
            return Err(error!(WRONG_OBJECT_TYPE, "\"{}\" is not a folder", root.display()));
        }
        Ok(Self { location: root.to_string_lossy().into_owned(), root, faults })
    }

    /// Follows links one name at a time, so that nothing outside is looked at. Gives `None` for a way out.
    fn resolve(&self, path: &str) -> io::Result<Option<fs::Metadata>> {
        let mut real = self.root.clone();
        let mut found = None;
        for name in path.split('/') {
            real.push(name);
            let mut metadata = real.symlink_metadata()?;
            if metadata.is_symlink() || name == ".." {
                real = real.canonicalize()?;
                if !real.starts_with(&self.root) {
                    return Ok(None);
                }
                metadata = real.symlink_metadata()?;
            }
            found = Some(metadata);
        }
        Ok(found)
    }

    /// Nothing is said of a name that is not UTF-8.
    fn entries<T: Default>(&self, folder: &str, look: impl Fn(&fs::DirEntry) -> T) -> Result<Vec<(String, T)>> {
        self.metadata(folder)?;
        let entries = fs::read_dir(self.root.join(folder.trim_start_matches('/')));
        let named = |entry: fs::DirEntry| match entry.file_name().into_string() {
            Ok(name) => (name, look(&entry)),
            Err(name) => (name.to_string_lossy().into_owned(), T::default()),
        };
        let names = entries.and_then(|entries| entries.map(|entry| entry.map(named)).collect());
        names.map_err(|error| io_error(folder, &error))
    }
}

impl Store for LocalStore {
    fn location(&self) -> &str {
        &self.location
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.list_marking_files(folder)?.into_iter().map(|(name, _)| name).collect())
    }

    fn list_marking_files(&self, folder: &str) -> Result<Vec<(String, bool)>> {
        self.entries(folder, |entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
    }

    /// An entry is looked at within its open folder, and a link is not followed.
    fn list_with_metadata(&self, folder: &str) -> Result<Vec<(String, Option<Metadata>)>> {
        self.entries(folder, |entry| describe(&entry.metadata().ok()?))
    }

    fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
        match self.resolve(path) {
            Ok(Some(metadata)) => Ok(describe(&metadata)),
            Ok(None) => Err(outside(path)),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename | InvalidInput) => Ok(None),
            Err(error) => Err(io_error(path, &error)),
        }
    }

    /// Each machine numbers the devices that it mounts.
    fn portable(&self, Version { size, stamp: [_, inode, changed, modified] }: Version) -> Version {
        Version { size, stamp: [0, inode, changed, modified] }
    }

    fn read(&self, path: &str, wanted: Version, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut read = || {
            self.faults.pass(Point::Read)?;
            // Without the flag, a pipe that took the file's place would block for ever.
            let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.root.join(path))?;
            let outcome = file.read_exact_at(buffer, offset);
            if version(&file.metadata()?) == wanted { outcome.map(|()| true) } else { Ok(false) }
        };
        match read() {
            Ok(true) => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(io_error(path, &error)),
            _ => Err(changed(path)),
        }
    }

    fn create(&self, folder: &str, files: &[PathBuf]) -> Result<()> {
        if self.metadata(folder)?.is_some() {
            return Err(taken(folder));
        }
        let (path, scratch) = (self.root.join(folder), self.root.join(scratch_name()));
        let parent = path.parent().unwrap_or(&self.root);
        let create = || {
            fs::create_dir(&scratch)?;
            for file in files {
                let copy = scratch.join(file.file_name().unwrap_or_default());
                fs::copy(file, &copy).and_then(|_| fs::File::open(&copy)?.sync_all())?;
            }
            fs::File::open(&scratch)?.sync_all()?;
            fs::create_dir_all(parent).and_then(|()| fs::rename(&scratch, &path))?;
            fs::File::open(parent)?.sync_all()
        };
        create().inspect_err(|_| _ = fs::remove_dir_all(&scratch)).map_err(|error| write_error(&path, &error))
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.metadata(path)?;
        let (path, scratch) = (self.root.join(path), self.root.join(scratch_name()));
        let remove = |()| fs::remove_file(&scratch).or_else(|_| fs::remove_dir_all(&scratch));
        fs::rename(&path, &scratch).and_then(remove).map_err(|error| write_error(&path, &error))
    }
}

/// Gives `None` for what is neither a file nor a folder.
fn describe(metadata: &fs::Metadata) -> Option<Metadata> {
    if metadata.is_file() {
        wait_for_tick(metadata);
    }
    (metadata.is_file() || metadata.is_dir()).then(|| Metadata {
        is_folder: metadata.is_dir(),
        version: version(metadata),
        modified: metadata.modified().unwrap_or(UNIX_EPOCH),
        accessed: metadata.accessed().unwrap_or(UNIX_EPOCH),
        owner: metadata.uid(),
        group: metadata.gid(),
        mode: metadata.mode() & 0o777,
    })
}

fn version(metadata: &fs::Metadata) -> Version {
    let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos) as u64;
    let (changed, modified) =
        (nanos(metadata.ctime(), metadata.ctime_nsec()), nanos(metadata.mtime(), metadata.mtime_nsec()));
    Version { size: metadata.len(), stamp: [metadata.dev(), metadata.ino(), changed, modified] }
}

/// A write within the same tick would leave the version as it is, so nothing may be read until the tick is over.
fn wait_for_tick(metadata: &fs::Metadata) {
    let tick = if metadata.ctime_nsec() == 0 { COARSE_CLOCK_TICK } else { CLOCK_TICK };
    let changed = UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    if let Ok(age) = SystemTime::now().duration_since(changed)
        && let Some(rest) = tick.checked_sub(age)
    {
        std::thread::sleep(rest);
    }
}

pub(super) fn io_error(path: &str, error: &io::Error) -> SqlError {
    let state = match error.kind() {
        io::ErrorKind::NotFound => SqlState::UNDEFINED_FILE,
        io::ErrorKind::PermissionDenied => SqlState::INSUFFICIENT_PRIVILEGE,
        _ => SqlState::IO_ERROR,
    };
    SqlError::new(state, format!("could not read \"{path}\": {error}"))
}
