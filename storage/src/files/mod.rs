//! The plugin whose tables are files, folders and globs.
//!
//! Opening a table lists its files ([`listing`]), derives columns from their paths ([`layout`]), opens those that the
//! statement may need ([`open`]) and merges their fields ([`table`]). Only the listing is done anew each time.

mod candidate;
mod layout;
mod listing;
pub mod local;
mod mapped;
mod open;
pub mod parts;
mod pin;
pub mod planned;
mod statistics;
mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::Mutex;
use wimble_sql::{Result, SqlState, error};

pub use self::listing::join;
use self::table::{Definition, FileTable};
use crate::cache::{self, Cache, FileKey};
use crate::disk::Disk;
use crate::faults::Faults;
use crate::memory::{Budget, Evict};
use crate::options::{DEFAULT_FORMAT_OPTION, NamedFormat, Options};
use crate::plugin::{Plugin, Request, Source};
use crate::store::{File, Metadata, Store};

/// Tables whose merged fields and statistics are kept. Each set of files that a filter leaves counts as one.
const TABLES_MAX: usize = 512;

/// Opens a folder whose own metadata says which files are its rows. It gives `None` for any other.
pub type OpenFolder = fn(&Storage, &Arc<dyn Store>, &str, &Request) -> Result<Option<Arc<dyn Source>>>;

/// What all workspaces of a process share.
pub struct Storage {
    pub open_folder: OnceLock<OpenFolder>,
    budget: Arc<Budget>,
    state_dir: Option<PathBuf>,
    cache: Arc<Cache>,
    /// Each with the time it was last opened.
    tables: Mutex<HashMap<Definition, (u64, Arc<FileTable>)>>,
    /// A lock for each table that is being opened, by its first file.
    opening: Mutex<HashMap<FileKey, Arc<Mutex<()>>>>,
}

impl Storage {
    /// With no state folder, nothing that is learned about files outlives the process.
    pub fn new(budget: Arc<Budget>, state_dir: Option<PathBuf>) -> Arc<Self> {
        Self::with_disk(budget, state_dir, None)
    }

    pub fn with_disk(budget: Arc<Budget>, state_dir: Option<PathBuf>, disk: Option<Arc<Disk>>) -> Arc<Self> {
        let cache = Cache::new(budget.clone(), disk);
        let (open_folder, tables, opening) = Default::default();
        let storage = Arc::new(Self { open_folder, budget, state_dir, cache, tables, opening });
        storage.budget.add_cache(Arc::<Self>::downgrade(&storage));
        storage
    }

    pub fn disk(&self) -> Option<&Arc<Disk>> {
        self.cache.disk.as_ref()
    }

    pub fn faults(&self) -> &Faults {
        &self.budget.faults
    }

    pub fn workspace(self: &Arc<Self>, root: &Path) -> Result<Arc<Workspace>> {
        Ok(self.workspace_on(Arc::new(local::LocalStore::new(root, self.faults().clone())?)))
    }

    pub fn workspace_on(self: &Arc<Self>, store: Arc<dyn Store>) -> Arc<Workspace> {
        self.workspace_with(store, WorkspaceSettings::default())
    }

    pub fn workspace_with(self: &Arc<Self>, store: Arc<dyn Store>, settings: WorkspaceSettings) -> Arc<Workspace> {
        Arc::new(Workspace { storage: self.clone(), store, settings })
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
    settings: WorkspaceSettings,
}

/// What a storage plugin's configuration says of a workspace.
#[derive(Clone, Default)]
pub struct WorkspaceSettings {
    pub is_writable: bool,
    pub default_format: Option<String>,
    pub formats: Arc<[NamedFormat]>,
}

/// A file or a folder.
pub struct Entry {
    pub name: String,
    /// Within the workspace.
    pub path: String,
    pub metadata: Metadata,
}

impl Workspace {
    pub fn is_writable(&self) -> bool {
        self.settings.is_writable
    }

    /// See [`Store::create`].
    pub fn create(&self, folder: &str, files: &[PathBuf]) -> Result<()> {
        self.store.create(&listing::normalize(&*self.store, folder)?, files)
    }

    /// See [`Store::remove`].
    pub fn remove(&self, path: &str) -> Result<()> {
        self.store.remove(&listing::normalize(&*self.store, path)?)
    }

    /// Fails if a file at or below this path is of no known format, and so no part of a table.
    pub fn check_all_are_tables(&self, path: &str, default_format: Option<&str>) -> Result<()> {
        let files = match self.files(&format!("/{path}")) {
            // What an interrupted write has left.
            Err(error) if error.state == SqlState::OBJECT_IN_USE => return Ok(()),
            files => files?,
        };
        let mut options = Options::default();
        default_format.iter().for_each(|format| options.set_default(DEFAULT_FORMAT_OPTION, *format));
        match candidate::choose(path, files.clone(), &self.with_own_formats(options)) {
            Ok((chosen, _)) if chosen.len() == files.len() => Ok(()),
            Err(error) if error.state != SqlState::WRONG_OBJECT_TYPE => Err(error),
            outcome => {
                let chosen = outcome.map(|(chosen, _)| chosen).unwrap_or_default();
                let same = files.iter().zip(&chosen).take_while(|(file, it)| file.path == it.file.path).count();
                Err(error!(WRONG_OBJECT_TYPE, "\"{path}\" is not a table")
                    .detail(format!("The format of \"{}\" is not known.", files[same].path)))
            }
        }
    }

    fn with_own_formats(&self, mut options: Options) -> Options {
        let WorkspaceSettings { default_format, formats, .. } = &self.settings;
        default_format.iter().for_each(|format| options.set_default(DEFAULT_FORMAT_OPTION, format));
        if !formats.is_empty() {
            options.formats = Some(formats.clone());
        }
        options
    }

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

    pub fn store(&self) -> &dyn Store {
        &*self.store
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
        let found = listing::locate(&*self.store, name, request.exact_name)?;
        if let Some((folder, _)) = found.as_ref().filter(|(_, metadata)| metadata.is_folder)
            && let Some(open_folder) = self.storage.open_folder.get()
            && let Some(table) = open_folder(&self.storage, &self.store, folder, request)?
        {
            return Ok(Some(table));
        }
        let Some(listing) = listing::gather(&self.store, name, found)? else { return Ok(None) };
        let request = Request { options: self.with_own_formats(request.options.clone()), ..request.clone() };
        Ok(Some(open::table(&self.storage, name, listing, &request)?))
    }

    fn as_workspace(&self) -> Option<&Workspace> {
        Some(self)
    }
}
