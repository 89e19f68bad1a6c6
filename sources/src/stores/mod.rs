//! File systems by URL: the local one, object stores and HDFS.

mod address;
mod blocks;
mod clouds;
mod hdfs;
mod objects;
mod view;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value as Json;
use wimble_sql::{Cancel, Result};
use wimble_storage::files::Storage;
use wimble_storage::files::local::LocalStore;
use wimble_storage::store::{Metadata, Store, Version};

pub use self::address::Address;
use self::address::Kind;
pub use self::clouds::{CONNECT_TIME_MAX, SILENCE_MAX};
pub use self::view::digest;
use self::view::{Folder, View};
use crate::config::Properties;
use crate::secrets::Secrets;

/// A bucket or a name service. Paths start at its root.
trait Remote: Send + Sync {
    /// What the folder holds, by paths within it. A `deep` listing may leave out folders that have files.
    fn list(&self, folder: &str, deep: bool, cancel: &Cancel) -> Result<Vec<(String, Metadata)>>;

    /// It may give `None` for a folder.
    fn find(&self, path: &str, cancel: &Cancel) -> Result<Option<Metadata>>;

    /// Fails if the file is no longer at that version.
    fn read(&self, path: &str, version: Version, ranges: &[Range<u64>], cancel: &Cancel) -> Result<Vec<Bytes>>;

    fn hosts(&self, _path: &str, _version: Version, _range: Range<u64>) -> Vec<String> {
        Vec::new()
    }

    fn check_access(&self, _path: &str, _user: &str, _cancel: &Cancel) -> Result<()> {
        Ok(())
    }

    fn create(&self, folder: &str, files: &[PathBuf], cancel: &Cancel) -> Result<()>;

    fn remove(&self, path: &str, cancel: &Cancel) -> Result<()>;
}

/// What one plugin's configuration gives access to.
pub struct FileSystems {
    name: Arc<str>,
    /// Keeps its files apart, in the cache, from those that are read with other keys.
    id: u64,
    properties: Properties,
    secrets: Arc<Secrets>,
    storage: Arc<Storage>,
    remotes: Mutex<HashMap<(Kind, String), Arc<dyn Remote>>>,
}

impl FileSystems {
    pub fn new(name: &str, properties: Properties, config: &Json, storage: &Arc<Storage>) -> Result<Self> {
        clouds::check_honoured(&properties)?;
        let (secrets, storage) = (Arc::new(Secrets::of(config)), storage.clone());
        let id = digest((name, &properties.0));
        Ok(Self { name: name.into(), id, properties, secrets, storage, remotes: Mutex::default() })
    }

    /// Finds the faults of the configuration that take no I/O to find.
    pub fn check(&self, address: &Address) -> Result<()> {
        match address.kind {
            Kind::Local | Kind::Hdfs => Ok(()),
            _ => clouds::builder(&self.name, address, &self.properties).map(drop),
        }
    }

    /// The folder at the address, for one statement. It does not ask a remote system whether that is there.
    pub fn store(&self, address: &Address, cancel: &Cancel) -> Result<Arc<dyn Store>> {
        if address.is_local() {
            return Ok(Arc::new(LocalStore::new(&Path::new("/").join(&address.path), self.storage.faults().clone())?));
        }
        let folder = Folder {
            remote: self.remote(address)?,
            path: address.path.clone(),
            location: address.to_string(),
            id: self.id,
            plugin: self.name.clone(),
            secrets: self.secrets.clone(),
            disk: self.storage.disk().cloned(),
        };
        Ok(Arc::new(View::new(Arc::new(folder), cancel.clone())))
    }

    fn remote(&self, address: &Address) -> Result<Arc<dyn Remote>> {
        let (key, mut remotes) = ((address.kind, address.authority.clone()), self.remotes.lock());
        if let Some(remote) = remotes.get(&key) {
            return Ok(remote.clone());
        }
        let remote: Arc<dyn Remote> = match address.kind {
            Kind::Hdfs => Arc::new(hdfs::Hdfs::new(address, &self.properties)?),
            _ => Arc::new(objects::Objects::new(clouds::builder(&self.name, address, &self.properties)?)?),
        };
        remotes.insert(key, remote.clone());
        Ok(remote)
    }
}
