//! Drill's `file` plugin: workspaces on a file system or an object store.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use wimble_sql::{Cancel, Result, SqlError};
use wimble_storage::files::{Storage, WorkspaceSettings};
use wimble_storage::options::NamedFormat;
use wimble_storage::plugin::Plugin;

use crate::config::{Properties, invalid_config, parse_config, text};
use crate::stores::{Address, FileSystems};
use crate::{Connector, DEFAULT_SCHEMA};

const KEYS: [&str; 8] =
    ["type", "enabled", "connection", "config", "workspaces", "formats", "authMode", "credentialsProvider"];

#[derive(Deserialize)]
struct Config {
    connection: String,
    #[serde(default)]
    config: Properties,
    workspaces: Option<BTreeMap<String, Workspace>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Workspace {
    location: String,
    #[serde(default)]
    writable: bool,
    default_input_format: Option<String>,
    #[serde(default)]
    allow_access_outside_workspace: bool,
}

struct Files {
    storage: Arc<Storage>,
    systems: FileSystems,
    /// By name in lower case.
    workspaces: BTreeMap<String, (Address, WorkspaceSettings)>,
}

pub fn connect(name: &str, json: &Json, storage: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let Config { connection, config, workspaces } = parse_config(name, json)?;
    let is_unknown = |(key, value): &(&String, &Json)| !KEYS.contains(&key.as_str()) && !value.is_null();
    if let Some((key, _)) = json.as_object().into_iter().flatten().find(is_unknown) {
        return Err(invalid_config(name, format_args!("unknown field `{key}`"))
            .hint(format!("The fields are {}.", KEYS.join(", "))));
    }
    let root = Address::parse(&connection).map_err(|error| invalid_config(name, &error.message))?;
    let systems = FileSystems::new(name, config, json, storage)?;
    systems.check(&root)?;
    let mut configured = workspaces.unwrap_or_default();
    // Drill always adds this one. Here, serving the whole of the server's own disk must be asked for.
    if !(root.is_local() && root.path.is_empty())
        && !configured.keys().any(|it| it.eq_ignore_ascii_case(DEFAULT_SCHEMA))
    {
        configured.insert(DEFAULT_SCHEMA.into(), Workspace::default());
    }
    let (formats, mut workspaces) = (configured_formats(name, json)?, BTreeMap::new());
    for (short_name, workspace) in configured {
        if workspace.allow_access_outside_workspace {
            return Err(SqlError::unsupported("allowAccessOutsideWorkspace").hint("Add a workspace for that place."));
        }
        let address = root.join(&workspace.location).map_err(|error| invalid_config(name, &error.message))?;
        let (is_writable, default_format) = (workspace.writable, workspace.default_input_format);
        let settings = WorkspaceSettings { is_writable, default_format, formats: formats.clone() };
        if short_name.is_empty() || workspaces.insert(short_name.to_lowercase(), (address, settings)).is_some() {
            return Err(invalid_config(name, format_args!("the workspace name \"{short_name}\" is empty or repeated")));
        }
    }
    Ok(Arc::new(Files { storage: storage.clone(), systems, workspaces }))
}

/// The `formats` of a plugin's JSON.
pub fn configured_formats(name: &str, config: &Json) -> Result<Arc<[NamedFormat]>> {
    #[derive(Deserialize)]
    struct Format {
        #[serde(rename = "type")]
        kind: String,
        extensions: Option<Vec<String>>,
        #[serde(flatten)]
        options: BTreeMap<String, Json>,
    }
    let formats: Option<BTreeMap<String, Format>> = parse_config(name, &config["formats"])?;
    let named = |(name, Format { kind, extensions, options }): (String, Format)| NamedFormat {
        extensions: extensions.unwrap_or_else(|| vec![name.clone()]),
        options: options.into_iter().filter_map(|(option, value)| Some((option, text(&value)?))).collect(),
        name,
        kind,
    };
    Ok(formats.into_iter().flatten().map(named).collect())
}

impl Connector for Files {
    fn schemas(&self, _cancel: &Cancel) -> Result<Vec<String>> {
        Ok(self.workspaces.keys().cloned().collect())
    }

    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>> {
        let Some((address, settings)) = self.workspaces.get(&name.to_lowercase()) else { return Ok(None) };
        Ok(Some(self.storage.workspace_with(self.systems.store(address, cancel)?, settings.clone())))
    }
}
