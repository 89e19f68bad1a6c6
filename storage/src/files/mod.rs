//! The plugin whose tables are files, folders and globs.

pub mod local;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wimble_sql::{Result, SqlError};

use crate::memory::Budget;
use crate::plugin::{Plugin, Request, Source};
use crate::store::{Metadata, Store};

/// What all workspaces of a process share.
pub struct Storage {
    pub budget: Arc<Budget>,
    pub state_dir: Option<PathBuf>,
}

impl Storage {
    /// With no state folder, nothing that is learned about files outlives the process.
    pub fn new(budget: Arc<Budget>, state_dir: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { budget, state_dir })
    }

    pub fn workspace(self: &Arc<Self>, root: &Path) -> Result<Arc<Workspace>> {
        Ok(Arc::new(Workspace { store: Arc::new(local::LocalStore::new(root)?) }))
    }
}

/// A folder whose files are tables, by bare name, path or glob. Nothing leads out of it.
pub struct Workspace {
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
    pub fn entries(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        Err(SqlError::unsupported(format_args!("listing {}/{folder}", self.store.location())))
    }

    /// The values of a table's `dir0`, in order.
    pub fn subfolders(&self, table: &str) -> Result<Vec<String>> {
        Err(SqlError::unsupported(format_args!("listing {table}")))
    }
}

impl Plugin for Workspace {
    fn tables(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn open(&self, _name: &str, _request: &Request) -> Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }
}
