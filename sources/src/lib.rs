//! Object stores, lakehouse tables and databases as sources of tables.
//!
//! A storage plugin is Drill's JSON. [`connect`] turns that into a [`Connector`], which has schemas, each a
//! [`Plugin`] of tables.

mod config;
mod databases;
mod files;
mod hive;
mod lakehouse;
pub mod postgres_tls;
mod runtime;
pub mod secrets;
mod stores;

use std::sync::Arc;

use serde_json::Value as Json;
use wimble_sql::{Cancel, Result, SqlError};
use wimble_storage::files::Storage;
use wimble_storage::plugin::Plugin;

pub use self::config::{Properties, invalid_config, parse_config};
pub use self::databases::hbase::open_mapped;
pub use self::files::configured_formats;
pub use self::lakehouse::open_folder;
pub use self::runtime::{block_on, runtime};

/// The schema that the plugin's own name stands for, as in `hbase.people`.
pub const DEFAULT_SCHEMA: &str = "default";

/// One configured source, which all statements share. Its methods block.
pub trait Connector: Send + Sync {
    /// Names without the plugin's. The empty name is [`DEFAULT_SCHEMA`].
    fn schemas(&self, cancel: &Cancel) -> Result<Vec<String>>;

    /// Each statement asks anew, so what this gives may keep `cancel`, and remember what it has listed.
    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>>;
}

/// Checks the configuration, and does no I/O.
type Constructor = fn(name: &str, config: &Json, storage: &Arc<Storage>) -> Result<Arc<dyn Connector>>;

/// By the `type` of Drill's JSON.
#[rustfmt::skip]
const TYPES: &[(&str, Constructor)] = &[
    ("file", files::connect),
    ("hbase", databases::hbase::connect),
    ("hive", hive::connect),
    ("iceberg", lakehouse::iceberg::rest::connect),
    ("jdbc", databases::jdbc::connect),
    ("mongo", databases::mongo::connect),
];

/// `config` has been through [`secrets::resolve`].
pub fn connect(name: &str, config: &Json, storage: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let kind = config["type"].as_str().ok_or_else(|| invalid_config(name, "it has no \"type\""))?;
    let Some((_, construct)) = TYPES.iter().find(|(known, _)| *known == kind) else {
        let known = Vec::from_iter(TYPES.iter().map(|(known, _)| *known)).join(", ");
        return Err(
            SqlError::unsupported(format_args!("storage type \"{kind}\"")).hint(format!("The types are {known}."))
        );
    };
    construct(name, config, storage)
}
