//! Access to files. Everything that reads one goes through [`Store`], so that another kind can stand in.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use wimble_sql::{Result, SqlError, error};

/// Differs whenever a file's content may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    pub size: u64,
    pub stamp: [u64; 4],
}

#[derive(Clone, Debug)]
pub struct Metadata {
    pub is_folder: bool,
    pub version: Version,
    pub modified: SystemTime,
    pub accessed: SystemTime,
    pub owner: u32,
    pub group: u32,
    /// Unix permission bits.
    pub mode: u32,
}

/// A tree of files. Paths are relative to its root, with `/` between names, and the root's is empty.
pub trait Store: Send + Sync {
    /// The root's absolute path or URL.
    fn location(&self) -> &str;

    /// The names in a folder, in any order.
    fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// As [`Store::list`], with true beside each name that is known to be a plain file without a further look.
    fn list_marking_files(&self, folder: &str) -> Result<Vec<(String, bool)>> {
        Ok(self.list(folder)?.into_iter().map(|name| (name, false)).collect())
    }

    /// As [`Store::list`], with the metadata of those names for which it costs less here than from [`Store::metadata`].
    fn list_with_metadata(&self, folder: &str) -> Result<Vec<(String, Option<Metadata>)>> {
        Ok(self.list(folder)?.into_iter().map(|name| (name, None)).collect())
    }

    /// Gives `None` if nothing is there, and an error if the path leads out of the tree.
    fn metadata(&self, path: &str) -> Result<Option<Metadata>>;

    /// What is left of a version that is the same for every machine that sees the file.
    fn portable(&self, version: Version) -> Version {
        version
    }

    /// Fills the buffer, or fails if the file is no longer at that version.
    fn read(&self, path: &str, version: Version, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// Whether a request is so slow that it is worth reading more to save one.
    fn is_remote(&self) -> bool {
        false
    }

    /// As [`Store::read`], for several ranges at once. None is empty.
    fn read_ranges(&self, path: &str, version: Version, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let read = |range: &Range<u64>| {
            let mut buffer = vec![0; (range.end - range.start) as usize];
            self.read(path, version, range.start, &mut buffer).map(|()| buffer.into())
        };
        ranges.iter().map(read).collect()
    }

    /// The machines that hold these bytes on their own disks, best first.
    fn hosts(&self, _path: &str, _version: Version, _range: Range<u64>) -> Vec<String> {
        Vec::new()
    }

    /// Fails if a remote system that has users of its own would not let this one read the file or folder.
    fn check_access(&self, _path: &str, _user: &str) -> Result<()> {
        Ok(())
    }

    /// Stores with the same key share cached files, even across a restart, and so read through each other.
    fn cache_key(&self) -> Arc<str> {
        self.location().into()
    }

    /// The store for a [`File`] to keep, if this one serves only one statement.
    fn lasting(&self) -> Option<Arc<dyn Store>> {
        None
    }

    /// Whether a folder counts as absent. An object store may go on listing one that was removed.
    fn is_vacant(&self, _folder: &str) -> Result<bool> {
        Ok(false)
    }

    /// Says that everything below the folder is about to be listed.
    fn expect_walk(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// Makes a new folder with copies of these local files. A reader sees all of them or none.
    fn create(&self, _folder: &str, _files: &[PathBuf]) -> Result<()> {
        Err(SqlError::unsupported("writing to this store"))
    }

    /// Removes a file, or a folder with all that it holds. A reader never sees a part of it.
    fn remove(&self, _path: &str) -> Result<()> {
        Err(SqlError::unsupported("writing to this store"))
    }
}

/// One version of one file. It holds no descriptor.
#[derive(Clone)]
pub struct File {
    pub store: Arc<dyn Store>,
    /// Within the workspace, and so the name to give in errors.
    pub path: Arc<str>,
    pub version: Version,
}

impl File {
    pub fn size(&self) -> u64 {
        self.version.size
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check(&(offset..offset.saturating_add(buffer.len() as u64)))?;
        if buffer.is_empty() && self.store.is_remote() {
            return Ok(());
        }
        self.store.read(&self.path, self.version, offset, buffer)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        self.check(&range)?;
        let mut buffer = vec![0; (range.end - range.start) as usize];
        self.read_into(range.start, &mut buffer)?;
        Ok(buffer)
    }

    fn check(&self, range: &Range<u64>) -> Result<()> {
        if range.start > range.end || range.end > self.size() {
            return Err(self.damaged(format_args!("bytes {} to {} lie outside it", range.start, range.end)));
        }
        Ok(())
    }

    /// Each call of the stream goes to the store, so give it a large buffer.
    pub fn stream(&self) -> Stream {
        Stream { file: self.clone(), position: 0 }
    }

    pub fn damaged(&self, problem: impl std::fmt::Display) -> SqlError {
        error!(DATA_CORRUPTED, "cannot read file \"{}\": {problem}", self.path)
    }

    /// Describes a library's failure to read the file, giving back the store's own error if that was the cause.
    pub fn failure(&self, error: &(dyn std::error::Error + 'static)) -> SqlError {
        let causes = std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        });
        // The Arrow reader wraps each of Parquet's messages in a label of its own.
        let damaged = || self.damaged(error.to_string().trim_start_matches("Parquet argument error: "));
        causes.filter_map(|cause| cause.downcast_ref()).next().cloned().unwrap_or_else(damaged)
    }
}

pub struct Stream {
    file: File,
    position: u64,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.size().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if len > 0 {
            self.file.read_into(self.position, &mut buffer[..len]).map_err(io::Error::other)?;
            self.position += len as u64;
        }
        Ok(len)
    }
}

impl Seek for Stream {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.file.size().checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

pub fn outside(path: &str) -> SqlError {
    error!(INSUFFICIENT_PRIVILEGE, "path \"{path}\" leads outside the workspace")
}

pub fn changed(path: &str) -> SqlError {
    error!(SERIALIZATION_FAILURE, "could not read file \"{path}\": it changed during the query")
        .hint("Run the query again.")
}

pub fn taken(folder: &str) -> SqlError {
    error!(DUPLICATE_TABLE, "\"{folder}\" already exists")
}

/// A hidden name that no other writer has.
pub fn scratch_name() -> String {
    format!(".wimble-{:016x}", RandomState::new().hash_one(SystemTime::now()))
}
