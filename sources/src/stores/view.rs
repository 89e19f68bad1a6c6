//! A remote folder as a [`Store`]. One statement sees each listing once, and that tells it every file's version.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use parking_lot::Mutex;
use wimble_sql::{Cancel, Result, error};
use wimble_storage::disk::Disk;
use wimble_storage::files::join;
use wimble_storage::pool;
use wimble_storage::store::{Metadata, Store, Version};

use super::Remote;
use crate::secrets::Secrets;

/// Lies in a folder while its files are written or removed, where a folder cannot be renamed.
/// It is listed before the files that Wimble writes.
pub const UNFINISHED_MARK: &str = "_wimble_unfinished";

type Listing = BTreeMap<String, Metadata>;

pub struct Folder {
    pub(super) remote: Arc<dyn Remote>,
    pub path: String,
    pub location: String,
    pub id: u64,
    pub plugin: Arc<str>,
    pub secrets: Arc<Secrets>,
    pub disk: Option<Arc<Disk>>,
}

pub struct View {
    folder: Arc<Folder>,
    cancel: Cancel,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn file_metadata(version: Version, modified: SystemTime) -> Metadata {
    Metadata { is_folder: false, version, modified, accessed: modified, owner: 0, group: 0, mode: 0o666 }
}

/// The version only tells it from other folders.
pub fn folder_metadata(path: &str) -> Metadata {
    let version = Version { size: 0, stamp: [digest(path), 0, 0, 0] };
    Metadata { is_folder: true, mode: 0o777, ..file_metadata(version, UNIX_EPOCH) }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl View {
    pub fn new(folder: Arc<Folder>, cancel: Cancel) -> Self {
        Self { folder, cancel, listings: Mutex::default() }
    }

    fn ask<T>(&self, path: &str, call: impl FnOnce(&dyn Remote, &str) -> Result<T>) -> Result<T> {
        let Folder { remote, path: root, plugin, secrets, .. } = &*self.folder;
        call(&**remote, join(root, path).trim_end_matches('/')).map_err(|error| secrets.blame(plugin, error))
    }

    fn fetch(&self, path: &str, version: Version, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let cancel = pool::current_cancel().unwrap_or_else(|| self.cancel.clone());
        self.ask(path, |remote, path| {
            let read = remote.read(path, version, ranges, &cancel)?;
            match read.iter().map(|bytes| bytes.len() as u64).eq(ranges.iter().map(|range| range.end - range.start)) {
                true => Ok(read),
                false => Err(error!(IO_ERROR, "could not read \"{path}\": the answer has the wrong length")),
            }
        })
    }

    fn known(&self, folder: &str) -> Option<Arc<Listing>> {
        self.listings.lock().get(folder).cloned()
    }

    fn listing(&self, folder: &str) -> Result<Arc<Listing>> {
        if self.known(folder).is_none() {
            self.load(folder, false)?;
        }
        Ok(self.known(folder).unwrap_or_default())
    }

    fn load(&self, top: &str, deep: bool) -> Result<()> {
        let mut found = HashMap::from([(top.to_owned(), Listing::new())]);
        for (path, mut metadata) in self.ask(top, |remote, path| remote.list(path, deep, &self.cancel))? {
            let whole = join(top, &path);
            let mut path = whole.as_str();
            if deep && metadata.is_folder {
                found.entry(whole.clone()).or_default();
            }
            while path.len() > top.len() {
                let (parent, name) = split(path);
                let listing = found.entry(parent.into()).or_default();
                // Of a file and a folder of one name, the folder wins.
                if listing.get(name).is_some_and(|known| known.is_folder) {
                    break;
                }
                listing.insert(name.into(), metadata);
                (path, metadata) = (parent, folder_metadata(parent));
            }
        }
        self.listings.lock().extend(found.into_iter().map(|(folder, listing)| (folder, Arc::new(listing))));
        Ok(())
    }
}

impl Store for View {
    fn location(&self) -> &str {
        &self.folder.location
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn cache_key(&self) -> Arc<str> {
        format!("{}#{}", self.folder.location, self.folder.id).into()
    }

    fn lasting(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(Self::new(self.folder.clone(), Cancel::default())))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let listing = self.listing(folder)?;
        if listing.contains_key(UNFINISHED_MARK) {
            return Err(error!(OBJECT_IN_USE, "table \"{folder}\" is being written or dropped")
                .hint("If that was interrupted, DROP TABLE removes what is left."));
        }
        Ok(listing.keys().cloned().collect())
    }

    fn is_vacant(&self, folder: &str) -> Result<bool> {
        Ok(!folder.is_empty() && self.listing(folder)?.is_empty())
    }

    fn expect_walk(&self, folder: &str) -> Result<()> {
        let is_listed = |(name, entry): (&String, &Metadata)| {
            !entry.is_folder || name.starts_with(['_', '.']) || self.known(&join(folder, name)).is_some()
        };
        if self.known(folder).is_some_and(|listing| listing.iter().all(is_listed)) {
            Ok(())
        } else {
            self.load(folder, true)
        }
    }

    fn metadata(&self, path: &str) -> Result<Option<Metadata>> {
        let (parent, name) = split(path);
        if path.is_empty() {
            return Ok(Some(folder_metadata(path)));
        }
        // A bare name is looked for in the root's listing in any case.
        if self.known(parent).is_some() || !path.contains(['/', '.']) {
            return Ok(self.listing(parent)?.get(name).cloned());
        }
        match self.ask(path, |remote, path| remote.find(path, &self.cancel))? {
            None => Ok((!self.listing(path)?.is_empty()).then(|| folder_metadata(path))),
            found => Ok(found),
        }
    }

    fn read(&self, path: &str, version: Version, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let range = offset..offset + buffer.len() as u64;
        buffer.copy_from_slice(&self.read_ranges(path, version, &[range])?[0]);
        Ok(())
    }

    fn read_ranges(&self, path: &str, version: Version, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let fetch = |ranges: &[Range<u64>]| self.fetch(path, version, ranges);
        match &self.folder.disk {
            Some(disk) => disk.read_ranges((&self.cache_key(), path, version), ranges, fetch),
            None => fetch(ranges),
        }
    }

    fn hosts(&self, path: &str, version: Version, range: Range<u64>) -> Vec<String> {
        self.ask(path, |remote, path| Ok(remote.hosts(path, version, range))).unwrap_or_default()
    }

    fn check_access(&self, path: &str, user: &str) -> Result<()> {
        self.ask(path, |remote, path| remote.check_access(path, user, &self.cancel))
    }

    fn create(&self, folder: &str, files: &[PathBuf]) -> Result<()> {
        self.ask(folder, |remote, folder| remote.create(folder, files, &self.cancel))
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.ask(path, |remote, path| remote.remove(path, &self.cancel))
    }
}
