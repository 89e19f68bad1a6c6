//! Which plugins there are, and how statements change that.
//!
//! A plugin may be defined in the configuration and changed by a statement. The later change wins: the catalog's entry
//! holds only while the configuration is as it was when the entry was made.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use wimble_planner::parse::StorageAction;
use wimble_sources::{DEFAULT_SCHEMA, invalid_config, secrets};
use wimble_sql::{Result, SqlError, bail, error};
use wimble_storage::files::Storage;

use super::Plugins;
use crate::config::Config;
use crate::database::{Change, Kind, Objects, WorkspaceFolder};

pub const DFS: &str = "dfs";
const CP: &str = "cp";
const CONFIG_BYTES_MAX: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// `None` if a plugin of the configuration was dropped.
    config: Option<Arc<Json>>,
    /// A digest of what the configuration had under this name.
    replaces: Option<String>,
}

impl Kind for Stored {
    const NAME: &'static str = "storage";
}

/// Drill's `bootstrap-storage-plugins.json`.
#[derive(Default, Deserialize)]
struct Bootstrap {
    storage: BTreeMap<String, Json>,
}

/// A plugin's name and Drill's JSON.
pub type Definition = (String, Arc<Json>);

/// One that does not say is enabled.
pub fn is_enabled(config: &Json) -> bool {
    config["enabled"] != false
}

impl Plugins {
    pub fn new(
        config: &Config,
        storage: Arc<Storage>,
        folders: &BTreeMap<String, WorkspaceFolder>,
        default_formats: &BTreeMap<String, String>,
    ) -> anyhow::Result<Self> {
        let fixed = folders.iter().map(|(name, WorkspaceFolder { root, is_writable })| {
            let (location, format) = (root.to_string_lossy(), default_formats.get(name));
            (
                name[DFS.len() + 1..].into(),
                json!({"location": location, "writable": is_writable, "defaultInputFormat": format}),
            )
        });
        let fixed_workspaces = fixed.collect();
        let read = |path| anyhow::Ok(serde_json::from_slice::<Bootstrap>(&fs::read(path)?)?);
        let file = config
            .storage_file
            .as_ref()
            .map(|path| read(path).with_context(|| format!("could not read {}", path.display())));
        let mut plugins =
            Self { storage, configured: BTreeMap::new(), fixed_workspaces, connections: Default::default() };
        for (name, config) in file.transpose()?.unwrap_or_default().storage.into_iter().chain(config.storage.clone()) {
            // Drill's own file has `cp`.
            let name = name.to_lowercase();
            if name != CP {
                let config = plugins.checked(&name, config).map_err(|error| anyhow::anyhow!("{}", error.message))?;
                plugins.configured.insert(name, Arc::new(config));
            }
        }
        Ok(plugins)
    }

    fn digest(&self, name: &str) -> Option<String> {
        self.configured.get(name).map(|config| hex::encode(Sha256::digest(config.to_string())))
    }

    /// Those that are not built in, in order of name. `dfs` is among them if something was added to it.
    pub fn defined(&self, objects: &Objects) -> Result<Vec<Definition>> {
        let mut defined = self.configured.clone();
        for (name, stored) in objects.entries::<Stored>()? {
            match &stored.config {
                _ if stored.replaces != self.digest(name) => {}
                Some(config) => _ = defined.insert(name.into(), config.clone()),
                None => _ = defined.remove(name),
            }
        }
        Ok(defined.into_iter().collect())
    }

    /// Every plugin's JSON, with no secret.
    pub fn shown(&self, objects: &Objects) -> Result<BTreeMap<String, Json>> {
        let files = |connection| json!({"type": "file", "connection": connection, "workspaces": {}, "formats": {}});
        let mut shown = BTreeMap::from([(CP.into(), files("classpath:///")), (DFS.into(), files("file:///"))]);
        shown.extend(self.defined(objects)?.into_iter().map(|(name, config)| (name, secrets::masked(&config))));
        for (name, config) in &mut shown {
            config["enabled"] = is_enabled(config).into();
            for (short_name, workspace) in self.fixed_workspaces.iter().filter(|_| name == DFS) {
                config["workspaces"][short_name] = workspace.clone();
            }
        }
        Ok(shown)
    }

    /// Gives `None` if there is no such plugin to alter or drop.
    pub fn change(&self, objects: &Objects, name: &str, action: &StorageAction) -> Result<Option<Change>> {
        let old = self.defined(objects)?.into_iter().find(|(known, _)| known == name).map(|(_, config)| config);
        let is_built_in = matches!(name, DFS | CP);
        let config = match (action, old) {
            (StorageAction::Create { or_replace: false, .. }, old) if old.is_some() || is_built_in => {
                bail!(DUPLICATE_OBJECT, "storage \"{name}\" already exists")
            }
            (StorageAction::Create { config, .. }, old) if name != CP => {
                if config.len() > CONFIG_BYTES_MAX {
                    bail!(PROGRAM_LIMIT_EXCEEDED, "a storage configuration may have at most {CONFIG_BYTES_MAX} bytes");
                }
                let mut config = serde_json::from_str(config).map_err(|problem| invalid_config(name, problem))?;
                secrets::unmask(name, &mut config, &old.unwrap_or_default())?;
                Some(self.checked(name, config)?)
            }
            (StorageAction::SetEnabled(true), old) if is_built_in => old.as_deref().cloned(),
            _ if is_built_in => return Err(built_in(name)),
            (StorageAction::SetEnabled(enabled), Some(old)) => {
                let mut config = Json::clone(&old);
                config["enabled"] = (*enabled).into();
                Some(self.checked(name, config)?)
            }
            (_, Some(_)) => None,
            (_, None) => return Ok(None),
        };
        let stored = Stored { config: config.map(Arc::new), replaces: self.digest(name) };
        Ok(Some(objects.define(name, Some(&stored).filter(|it| it.config.is_some() || it.replaces.is_some()))))
    }

    /// The JSON to keep. A plugin that is not enabled may refer to what is not there yet.
    fn checked(&self, name: &str, mut config: Json) -> Result<Json> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(error!(INVALID_NAME, "\"{name}\" cannot name a storage plugin")
                .hint("Use letters, digits, \"_\" and \"-\"."));
        }
        if matches!(name, "public" | "sys" | "information_schema") || name.starts_with("pg_") {
            bail!(RESERVED_NAME, "the name \"{name}\" is reserved for a schema of Wimble's own");
        }
        if !config["type"].is_string() || !matches!(config["enabled"], Json::Null | Json::Bool(_)) {
            return Err(invalid_config(name, "expected an object with a \"type\", whose \"enabled\" is true or false"));
        }
        if name == DFS {
            self.leave_out_fixed(&mut config)?;
        }
        if is_enabled(&config) {
            self.connect(name, secrets::resolve(name, &config)?)?;
        }
        Ok(config)
    }

    fn leave_out_fixed(&self, dfs: &mut Json) -> Result<()> {
        if dfs["type"] != "file" || dfs["connection"] != "file:///" || !is_enabled(dfs) {
            return Err(built_in(DFS));
        }
        let mut workspaces = dfs["workspaces"].as_object().cloned().unwrap_or_default();
        for (name, given) in dfs["workspaces"].as_object().into_iter().flatten() {
            let own_name = if name.eq_ignore_ascii_case(DEFAULT_SCHEMA) { "data".into() } else { name.to_lowercase() };
            let Some(fixed) = self.fixed_workspaces.get(&own_name) else { continue };
            let is_same = ["location", "defaultInputFormat"].iter().all(|key| given[key] == fixed[key]);
            if !is_same || (given["writable"] == true) != fixed["writable"] {
                return Err(error!(FEATURE_NOT_SUPPORTED, "cannot change the workspace dfs.{name} here")
                    .hint("The server's own options set it. Leave it out, or change it there."));
            }
            workspaces.remove(name);
        }
        if dfs["workspaces"].is_object() {
            dfs["workspaces"] = workspaces.into();
        }
        Ok(())
    }
}

fn built_in(name: &str) -> SqlError {
    error!(FEATURE_NOT_SUPPORTED, "cannot change storage \"{name}\" in this way, since it is built in")
        .hint("Only workspaces and formats can be added, to dfs.")
}
