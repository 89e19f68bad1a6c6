//! Storage plugins: their definitions, from the configuration and the catalog, and the connectors made from them.

mod browsing;
mod definitions;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value as Json;
use wimble_sources::Connector;
use wimble_sources::secrets::{self, Resolved, Secrets};
use wimble_sql::Result;
use wimble_storage::files::Storage;

pub use self::browsing::Browser;
pub use self::definitions::{DFS, is_enabled};

pub struct Plugins {
    storage: Arc<Storage>,
    /// Those of the configuration's files.
    configured: BTreeMap<String, Arc<Json>>,
    /// The workspaces of `dfs` that no statement changes, as Drill's JSON has them.
    fixed_workspaces: serde_json::Map<String, Json>,
    connections: Mutex<HashMap<String, Arc<Connection>>>,
}

/// It lasts until the plugin's definition changes, or a secret that this refers to.
pub struct Connection {
    config: Json,
    pub connector: Arc<dyn Connector>,
    pub secrets: Secrets,
    pub browser: Browser,
}

impl Plugins {
    pub fn connection(&self, name: &str, config: &Json) -> Result<Arc<Connection>> {
        let resolved = secrets::resolve(name, config)?;
        if let Some(known) = self.connections.lock().get(name).filter(|known| known.config == resolved.config) {
            return Ok(known.clone());
        }
        let connection = Arc::new(self.connect(name, resolved)?);
        let _replaced = self.connections.lock().insert(name.into(), connection.clone());
        Ok(connection)
    }

    /// Closes the connections of all other plugins, once no statement uses them.
    pub fn keep_only(&self, is_kept: impl Fn(&str) -> bool) {
        let _closed: Vec<_> = self.connections.lock().extract_if(|name, _| !is_kept(name)).collect();
    }

    fn connect(&self, name: &str, Resolved { config, secrets }: Resolved) -> Result<Connection> {
        let connector = wimble_sources::connect(name, &config, &self.storage).map_err(|it| secrets.blame(name, it))?;
        Ok(Connection { config, connector, secrets, browser: Browser::default() })
    }
}
