//! HBase, by its own protocol. A namespace is a schema.

mod cells;
mod cluster;
mod columns;
mod filters;
mod mapped;
mod messages;
mod ranges;
mod rpc;
mod scanner;
mod survey;
mod table;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use wimble_sql::{Cancel, Result};
use wimble_storage::files::Storage;
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::remote::RemoteSource;

use self::cluster::{Cluster, DEFAULT_NAMESPACE};
pub use self::mapped::open_mapped;
use super::{Origin, find_name, refuse_options};
use crate::config::Properties;
use crate::{Connector, parse_config};

const SYSTEM_NAMESPACE: &str = "hbase";

#[derive(Deserialize)]
struct Config {
    config: Properties,
}

pub fn connect(name: &str, json: &Json, _: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let Config { config } = parse_config(name, json)?;
    Ok(Arc::new(Hbase(Arc::new(Cluster::new(name, Origin::new(name, json), &config)?))))
}

struct Hbase(Arc<Cluster>);

impl Connector for Hbase {
    fn schemas(&self, cancel: &Cancel) -> Result<Vec<String>> {
        let mut names = self.0.origin.wait(self.0.namespaces(), cancel)?;
        names.retain(|name| name != SYSTEM_NAMESPACE);
        Ok(names)
    }

    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>> {
        let name = match name {
            "" | DEFAULT_NAMESPACE => Some(DEFAULT_NAMESPACE.into()),
            _ => find_name(self.schemas(cancel)?, name, false)?,
        };
        Ok(name.map(|name| Arc::new(Namespace { cluster: self.0.clone(), name, cancel: cancel.clone() }) as _))
    }
}

struct Namespace {
    cluster: Arc<Cluster>,
    name: String,
    cancel: Cancel,
}

impl Plugin for Namespace {
    fn tables(&self) -> Result<Vec<String>> {
        let mut names = self.cluster.origin.wait(self.cluster.tables(&self.name), &self.cancel)?;
        names.sort();
        Ok(names)
    }

    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        // Drill has every table in one schema, as `namespace:table`.
        let qualified = name.split_once(':').filter(|_| self.name == DEFAULT_NAMESPACE);
        let (namespace, name) = qualified.unwrap_or((&self.name, name));
        let open = async {
            let tables = self.cluster.tables(namespace).await?;
            let Some(name) = find_name(tables, name, request.exact_name)? else { return Ok(None) };
            refuse_options(&name, request)?;
            let name = if namespace == DEFAULT_NAMESPACE { name } else { format!("{namespace}:{name}") };
            let Some(families) = self.cluster.families(&name).await? else { return Ok(None) };
            Ok(Some(RemoteSource::of(survey::open(&self.cluster, name, families, &request.hints).await?)))
        };
        self.cluster.origin.wait(open, &request.cancel)
    }
}
