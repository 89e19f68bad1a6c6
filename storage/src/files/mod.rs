//! The plugin whose tables are files, folders and globs.
//!
//! Opening a table lists its files ([`listing`]), derives columns from their paths ([`layout`]), opens those that the
//! statement may need ([`open`]) and merges their fields ([`table`]). Only the listing is done anew each time.

mod candidate;
mod layout;
mod listing;
pub mod local;
mod open;
pub mod parts;
mod pin;
mod statistics;
mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use wimble_sql::{Result, SqlState, error};

use self::table::{Definition, FileTable};
use crate::cache::{self, Cache};
use crate::faults::Faults;
use crate::memory::{Budget, Evict};
use crate::plugin::{Plugin, Request, Source};
use crate::store::{File, Metadata, Store};

/// Tables whose merged fields and statistics are kept. Each set of files that a filter leaves counts as one.
const TABLES_MAX: usize = 512;

/// What all workspaces of a process share.
pub struct Storage {
    budget: Arc<Budget>,
    state_dir: Option<PathBuf>,
    cache: Arc<Cache>,
    /// Each with the time it was last opened.
    tables: Mutex<HashMap<Definition, (u64, Arc<FileTable>)>>,
    /// A lock for each table that is being opened, by its first file.
    opening: Mutex<HashMap<Arc<str>, Arc<Mutex<()>>>>,
}

impl Storage {
    /// With no state folder, nothing that is learned about files outlives the process.
    pub fn new(budget: Arc<Budget>, state_dir: Option<PathBuf>) -> Arc<Self> {
        let cache = Cache::new(budget.clone());
        let storage = Arc::new(Self { budget, state_dir, cache, tables: Mutex::default(), opening: Mutex::default() });
        storage.budget.add_cache(Arc::<Self>::downgrade(&storage));
        storage
    }

    pub fn faults(&self) -> &Faults {
        &self.budget.faults
    }

    pub fn workspace(self: &Arc<Self>, root: &Path) -> Result<Arc<Workspace>> {
        Ok(self.workspace_on(Arc::new(local::LocalStore::new(root, self.faults().clone())?)))
    }

    pub fn workspace_on(self: &Arc<Self>, store: Arc<dyn Store>) -> Arc<Workspace> {
        Arc::new(Workspace { storage: self.clone(), store })
    }

    fn table(&self, definition: Definition, build: impl FnOnce() -> FileTable) -> Arc<FileTable> {
        let now = cache::tick();
        if let Some((last_used, table)) = self.tables.lock().get_mut(&definition) {
            *last_used = now;
            return table.clone();
        }
        let table = Arc::new(build());
        let mut tables = self.tables.lock();
        if tables.len() >= TABLES_MAX {
            let oldest = tables.values().map(|(last_used, _)| *last_used).min();
            tables.retain(|_, (last_used, _)| Some(*last_used) != oldest);
        }
        tables.insert(definition, (now, table.clone()));
        table
    }
}

/// Runs only when dropping chunks was not enough.
impl Evict for Storage {
    fn evict(&self, enough: &dyn Fn() -> bool) {
        if !enough() {
            self.tables.lock().retain(|_, (_, table)| Arc::strong_count(table) > 1);
            self.cache.drop_unused_files();
        }
    }
}

/// A folder whose files are tables, by bare name, path or glob. Nothing leads out of it.
pub struct Workspace {
    storage: Arc<Storage>,
    store: Arc<dyn Store>,
}

/// A file or a folder.
pub struct Entry {
    pub name: String,
    /// Within the workspace.
    pub path: String,
    pub metadata: Metadata,
}

impl Workspace {
    /// What a folder holds, in order of name, or `None` if there is no such folder. The root's path is empty.
    /// It leaves out what tables do: names that start with `_` or `.`, and links that lead outside.
    pub fn entries(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let folder = listing::normalize(&*self.store, folder)?;
        if !self.store.metadata(&folder)?.is_some_and(|metadata| metadata.is_folder) {
            return Ok(None);
        }
        let mut entries = Vec::new();
        for name in listing::visible_names(&*self.store, &folder)? {
            let path = listing::join(&folder, &name);
            entries.extend(self.reachable(&path)?.map(|metadata| Entry { name, path, metadata }));
        }
        Ok(Some(entries))
    }

    /// `None` also for a link that leads outside.
    fn reachable(&self, path: &str) -> Result<Option<Metadata>> {
        match self.store.metadata(path) {
            Err(error) if error.state == SqlState::INSUFFICIENT_PRIVILEGE => Ok(None),
            found => found,
        }
    }

    /// Each bare name, with the file or folder that it stands for unless it is ambiguous.
    pub fn table_paths(&self) -> Result<BTreeMap<String, Option<String>>> {
        let mut tables = BTreeMap::new();
        for (name, is_file) in self.store.list_marking_files("")? {
            if !listing::is_hidden(&name)
                && let Some(is_folder) =
                    if is_file { Some(false) } else { self.reachable(&name)?.map(|it| it.is_folder) }
                && let Some(bare) = listing::bare_name(&name, is_folder)
            {
                tables.entry(bare.to_owned()).and_modify(|path| *path = None).or_insert(Some(name));
            }
        }
        Ok(tables)
    }

    /// A table's files as they are now. It opens none of them.
    pub fn files(&self, table: &str) -> Result<Vec<File>> {
        Ok(listing::find(&self.store, table, false)?.map(|listing| listing.files).unwrap_or_default())
    }

    /// The path of the file or folder that a table's name stands for. A glob has none.
    pub fn locate(&self, table: &str, exact_name: bool) -> Result<Option<String>> {
        Ok(listing::locate(&*self.store, table, exact_name)?.map(|(path, _)| path))
    }

    /// As [`Workspace::locate`], but a glob has the folder that it starts from.
    pub fn extent(&self, table: &str, exact_name: bool) -> Result<Option<String>> {
        listing::extent(&*self.store, table, exact_name)
    }

    pub fn location(&self) -> &str {
        self.store.location()
    }

    /// The name that [`Plugin::tables`] lists a file or a folder by.
    pub fn bare_name(&self, path: &str) -> Result<Option<String>> {
        let metadata = self.store.metadata(path)?.filter(|_| !path.contains('/'));
        Ok(metadata.and_then(|metadata| listing::bare_name(path, metadata.is_folder)).map(String::from))
    }

    /// The values of a table's `dir0`, in order.
    pub fn subfolders(&self, table: &str) -> Result<Vec<String>> {
        let entries =
            self.entries(table)?.ok_or_else(|| error!(UNDEFINED_TABLE, "folder \"{table}\" does not exist"))?;
        Ok(entries.into_iter().filter(|entry| entry.metadata.is_folder).map(|entry| entry.name).collect())
    }
}

impl Plugin for Workspace {
    fn tables(&self) -> Result<Vec<String>> {
        Ok(self.table_paths()?.into_keys().collect())
    }

    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        let Some(listing) = listing::find(&self.store, name, request.exact_name)? else { return Ok(None) };
        Ok(Some(open::table(&self.storage, name, listing, request)?))
    }
}
