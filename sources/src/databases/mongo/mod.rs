//! MongoDB. A database is a schema, and a collection or a view is a table.

mod collection;
mod filter;
mod scan;
mod shape;
mod values;

use std::num::{NonZeroU8, NonZeroU32};
use std::sync::Arc;

use mongodb::options::{ClientOptions, ConnectionString, Credential};
use mongodb::{Client, Database};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::sync::OnceCell;
use wimble_sql::{Cancel, Result, SqlError, error};
use wimble_storage::files::Storage;
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::remote::RemoteSource;

use self::collection::Collection;
use super::{CONNECT_TIMEOUT, Origin, choose_tls_provider, find_name, refuse_options};
use crate::{Connector, DEFAULT_SCHEMA, invalid_config, parse_config};

/// They can be read, but are not listed.
const SYSTEM_DATABASES: [&str; 3] = ["admin", "config", "local"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    connection: String,
    username: Option<String>,
    password: Option<String>,
    /// Takes a collection's columns from so many documents, not from all.
    schema_sample_size: Option<NonZeroU32>,
    /// The cursors that read a large collection.
    splits: Option<NonZeroU8>,
}

pub fn connect(name: &str, json: &Json, _: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let config: Config = parse_config(name, json)?;
    // The parser's messages quote parts of the address, and so might part of a password.
    let address = ConnectionString::parse(&config.connection)
        .map_err(|_| invalid_config(name, "\"connection\" is not a valid mongodb:// or mongodb+srv:// URI"))?;
    let origin = Origin::new(name, json);
    Ok(Arc::new(Mongo(Arc::new(Deployment { origin, config, address, client: OnceCell::new() }))))
}

struct Deployment {
    origin: Origin,
    config: Config,
    address: ConnectionString,
    client: OnceCell<Client>,
}

impl Deployment {
    async fn client(&self) -> Result<&Client> {
        let start = async || {
            choose_tls_provider();
            let mut options = ClientOptions::parse(self.address.clone()).await?;
            options.app_name.get_or_insert_with(|| "wimble".into());
            options.server_selection_timeout.get_or_insert(CONNECT_TIMEOUT);
            if let Some(username) = self.config.username.clone().filter(|name| !name.is_empty()) {
                let credential = options.credential.get_or_insert_with(Credential::default);
                (credential.username, credential.password) = (Some(username), self.config.password.clone());
                credential.source = credential.source.take().or_else(|| self.login_database());
            }
            Client::with_options(options)
        };
        self.client.get_or_try_init(start).await.map_err(failure)
    }

    /// The driver reads `authSource` only beside a login in the address itself.
    fn login_database(&self) -> Option<String> {
        let (_, options) = self.config.connection.split_once('?').unwrap_or_default();
        let mut options = url::form_urlencoded::parse(options.as_bytes());
        let named = options.find(|(key, _)| key.eq_ignore_ascii_case("authSource"));
        named.map(|(_, database)| database.into_owned()).or_else(|| self.address.default_database.clone())
    }

    async fn databases(&self) -> Result<Vec<String>> {
        self.client().await?.list_database_names().await.map_err(failure)
    }
}

/// The whole error would add labels and the server's reply.
fn failure(error: mongodb::error::Error) -> SqlError {
    error!(IO_ERROR, "{}", error.kind)
}

struct Mongo(Arc<Deployment>);

impl Connector for Mongo {
    fn schemas(&self, cancel: &Cancel) -> Result<Vec<String>> {
        let mut names = self.0.origin.wait(self.0.databases(), cancel)?;
        names.retain(|name| !SYSTEM_DATABASES.contains(&&**name));
        Ok(names)
    }

    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>> {
        let deployment = &self.0;
        let find = async {
            let is_default = name.is_empty() || name == DEFAULT_SCHEMA;
            let found = match deployment.address.default_database.clone().filter(|_| is_default) {
                Some(default) => Some(default),
                None => find_name(deployment.databases().await?, name, false)?,
            };
            let client = deployment.client().await?;
            Ok(found.map(|name| client.database(&name)))
        };
        let schema = |database| Schema { deployment: deployment.clone(), database, cancel: cancel.clone() };
        Ok(deployment.origin.wait(find, cancel)?.map(|database| Arc::new(schema(database)) as _))
    }
}

struct Schema {
    deployment: Arc<Deployment>,
    database: Database,
    cancel: Cancel,
}

impl Schema {
    async fn collections(&self) -> Result<Vec<String>> {
        self.database.list_collection_names().authorized_collections(true).await.map_err(failure)
    }
}

impl Plugin for Schema {
    fn tables(&self) -> Result<Vec<String>> {
        let mut names = self.deployment.origin.wait(self.collections(), &self.cancel)?;
        names.retain(|name| !name.starts_with("system."));
        names.sort();
        Ok(names)
    }

    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        let open = async {
            let Some(name) = find_name(self.collections().await?, name, request.exact_name)? else { return Ok(None) };
            refuse_options(&name, request)?;
            Ok(Some(RemoteSource::of(Collection::open(&self.deployment, &self.database, &name, &request.hints).await?)))
        };
        self.deployment.origin.wait(open, &request.cancel)
    }
}
