//! An Iceberg REST catalog. A namespace is a schema, with dots between its levels.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde::Deserialize;
use serde_json::Value as Json;
use url::{Url, form_urlencoded};
use wimble_sql::{Cancel, Result, SqlError, SqlState, error};
use wimble_storage::files::Storage;
use wimble_storage::plugin::{Plugin, Request, Source};

use super::Metadata;
use crate::config::{Properties, invalid_config, parse_config, text};
use crate::lakehouse::Site;
use crate::stores::{Address, CONNECT_TIME_MAX, FileSystems, SILENCE_MAX};
use crate::{Connector, block_on};

const LEVEL_SEPARATOR: &str = "\x1f";
const ANSWER_BYTES_MAX: usize = 256 << 20;
/// Of namespaces in all, and of the pages of one list.
const LISTED_MAX: usize = 10_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    uri: String,
    warehouse: Option<String>,
    token: Option<String>,
    /// `id:secret`, for OAuth 2.
    credential: Option<String>,
    oauth2_server_uri: Option<String>,
    scope: Option<String>,
    #[serde(default)]
    config: Properties,
}

#[derive(Clone)]
struct Catalog(Arc<Shared>);

struct Shared {
    config: Config,
    url: Url,
    storage: Arc<Storage>,
    systems: FileSystems,
    client: OnceLock<Client>,
    /// What the catalog wants before each path.
    prefix: OnceLock<String>,
    /// With the time to ask for another.
    token: Mutex<Option<(String, Instant)>>,
}

struct Namespace {
    catalog: Arc<Shared>,
    /// As the protocol spells it.
    name: String,
    cancel: Cancel,
}

pub fn connect(name: &str, json: &Json, storage: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let config: Config = parse_config(name, json)?;
    let url = Url::parse(&config.uri).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid_config(name, "\"uri\" is not an HTTP or HTTPS address"))?;
    let (systems, storage) = (FileSystems::new(name, config.config.clone(), json, storage)?, storage.clone());
    let (client, prefix, token) = Default::default();
    Ok(Arc::new(Catalog(Arc::new(Shared { config, url, storage, systems, client, prefix, token }))))
}

fn unreachable(error: reqwest::Error) -> SqlError {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    error!(CONNECTION_FAILURE, "could not reach the catalog: {}", cause.unwrap_or(&error))
}

/// Gives `None` if there is no such thing.
async fn send(request: RequestBuilder) -> Result<Option<Json>> {
    let (mut answer, mut body) = (request.send().await.map_err(unreachable)?, Vec::new());
    while let Some(part) = answer.chunk().await.map_err(unreachable)? {
        body.extend(part);
        if body.len() > ANSWER_BYTES_MAX {
            return Err(error!(PROGRAM_LIMIT_EXCEEDED, "the catalog's answer is longer than {ANSWER_BYTES_MAX} bytes"));
        }
    }
    let json = serde_json::from_slice::<Json>(&body);
    let state = match answer.status() {
        StatusCode::OK => {
            return json
                .map(Some)
                .map_err(|error| error!(PROTOCOL_VIOLATION, "the catalog's answer is not JSON: {error}"));
        }
        StatusCode::NOT_FOUND => return Ok(None),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => SqlState::INSUFFICIENT_PRIVILEGE,
        _ => SqlState::IO_ERROR,
    };
    let reason = text(&json.unwrap_or_default()["error"]["message"]).unwrap_or_default();
    Err(SqlError::new(state, format!("the catalog answered {} {reason}", answer.status())))
}

impl Shared {
    fn client(&self) -> Result<&Client> {
        if self.client.get().is_none() {
            let builder = Client::builder().connect_timeout(CONNECT_TIME_MAX).read_timeout(SILENCE_MAX);
            _ = self.client.set(builder.redirect(redirect::Policy::none()).build().map_err(unreachable)?);
        }
        Ok(self.client.wait())
    }

    fn url_of(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("it is an HTTP address").pop_if_empty().push("v1").extend(path);
        query.iter().for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
        url
    }

    fn token(&self, cancel: &Cancel) -> Result<Option<String>> {
        let Config { token, credential, oauth2_server_uri, scope, .. } = &self.config;
        let Some(credential) = credential else { return Ok(token.clone()) };
        if let Some((token, _)) = self.token.lock().clone().filter(|(_, end)| Instant::now() < *end) {
            return Ok(Some(token));
        }
        let ((id, secret), scope) =
            (credential.split_once(':').unwrap_or(("", credential)), scope.as_deref().unwrap_or("catalog"));
        let fields =
            [("grant_type", "client_credentials"), ("client_id", id), ("client_secret", secret), ("scope", scope)];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let url = oauth2_server_uri.clone().unwrap_or_else(|| self.url_of(&["oauth", "tokens"], &[]).into());
        let request = self.client()?.post(url).header("content-type", "application/x-www-form-urlencoded").body(form);
        let answer = block_on(send(request), cancel)??.unwrap_or_default();
        let token =
            text(&answer["access_token"]).ok_or_else(|| error!(INSUFFICIENT_PRIVILEGE, "the catalog gave no token"))?;
        let lasts = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(60).min(3600)) / 2;
        *self.token.lock() = Some((token.clone(), Instant::now() + lasts));
        Ok(Some(token))
    }

    fn fetch(&self, url: Url, cancel: &Cancel) -> Result<Option<Json>> {
        let request = self.token(cancel)?.iter().fold(self.client()?.get(url), RequestBuilder::bearer_auth);
        block_on(send(request), cancel)?.inspect_err(|_| *self.token.lock() = None)
    }

    fn get(&self, path: &[&str], query: &[(&str, &str)], cancel: &Cancel) -> Result<Option<Json>> {
        if self.prefix.get().is_none() {
            let warehouse = self.config.warehouse.as_deref().map(|name| ("warehouse", name));
            let settings = self.fetch(self.url_of(&["config"], warehouse.as_slice()), cancel)?;
            let settings =
                settings.ok_or_else(|| error!(CONNECTION_FAILURE, "there is no such catalog or warehouse"))?;
            let prefix =
                ["overrides", "defaults"].iter().find_map(|part| text(&settings[part]["prefix"])).unwrap_or_default();
            _ = self.prefix.set(prefix);
        }
        let prefix = self
            .prefix
            .wait()
            .split_terminator('/')
            .map(|name| percent_encoding::percent_decode_str(name).decode_utf8_lossy());
        let prefix = Vec::from_iter(prefix);
        self.fetch(
            self.url_of(&Vec::from_iter(prefix.iter().map(|name| &**name).chain(path.iter().copied())), query),
            cancel,
        )
    }

    /// What all the pages have under `key`.
    fn list(&self, path: &[&str], parent: Option<&str>, key: &str, cancel: &Cancel) -> Result<Vec<Json>> {
        let (mut items, mut page) = (Vec::new(), None::<String>);
        for _ in 0..LISTED_MAX {
            let query = Vec::from_iter(
                parent.map(|it| ("parent", it)).into_iter().chain(page.as_deref().map(|it| ("pageToken", it))),
            );
            let answer = self.get(path, &query, cancel)?.unwrap_or_default();
            items.extend(answer[key].as_array().cloned().unwrap_or_default());
            page = text(&answer["next-page-token"]).filter(|token| !token.is_empty());
            if page.is_none() {
                return Ok(items);
            }
        }
        Err(error!(PROGRAM_LIMIT_EXCEEDED, "the catalog's list has more than {LISTED_MAX} pages"))
    }

    /// A catalog leads to the server's own disk only within a warehouse that the configuration places there.
    fn site(&self, table: &Address, request: &Request) -> Result<Site> {
        if !table.is_local() {
            return Site::at(&self.systems, table, request);
        }
        let warehouse = self.config.warehouse.as_deref().and_then(|url| Address::parse(url).ok());
        let found = warehouse.and_then(|warehouse| Some((table.within(&warehouse)?, warehouse)));
        let (folder, warehouse) =
            found.ok_or_else(|| error!(INSUFFICIENT_PRIVILEGE, "\"{table}\" is outside the warehouse"))?;
        Ok(Site::new(self.systems.store(&warehouse, &request.cancel)?, folder, request))
    }
}

impl Connector for Catalog {
    fn schemas(&self, cancel: &Cancel) -> Result<Vec<String>> {
        let (mut found, mut parents) = (BTreeSet::new(), vec![None::<String>]);
        while let Some(parent) = parents.pop() {
            for namespace in self.0.list(&["namespaces"], parent.as_deref(), "namespaces", cancel)? {
                let levels = Vec::from_iter(namespace.as_array().into_iter().flatten().filter_map(text));
                if found.insert(levels.join(".")) {
                    parents.push(Some(levels.join(LEVEL_SEPARATOR)));
                }
            }
            if found.len() > LISTED_MAX {
                return Err(error!(PROGRAM_LIMIT_EXCEEDED, "the catalog has more than {LISTED_MAX} namespaces"));
            }
        }
        Ok(found.into_iter().collect())
    }

    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>> {
        let name = name.replace('.', LEVEL_SEPARATOR);
        let found = self.0.get(&["namespaces", &name], &[], cancel)?;
        Ok(found.map(|_| Arc::new(Namespace { catalog: self.0.clone(), name, cancel: cancel.clone() }) as _))
    }
}

impl Plugin for Namespace {
    fn tables(&self) -> Result<Vec<String>> {
        let listed = self.catalog.list(&["namespaces", &self.name, "tables"], None, "identifiers", &self.cancel)?;
        let mut names = Vec::from_iter(listed.iter().filter_map(|table| text(&table["name"])));
        names.sort();
        Ok(names)
    }

    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        let load = |name: &str| self.catalog.get(&["namespaces", &self.name, "tables", name], &[], &request.cancel);
        // A URL cannot hold such a name.
        let mut found = if matches!(name, "" | "." | "..") { None } else { load(name)? };
        if found.is_none() && !request.exact_name {
            found = self
                .tables()?
                .iter()
                .find(|known| known.eq_ignore_ascii_case(name))
                .map_or(Ok(None), |name| load(name))?;
        }
        let Some(table) = found else { return Ok(None) };
        let metadata = Metadata::deserialize(&table["metadata"]);
        let metadata =
            metadata.map_err(|error| error!(PROTOCOL_VIOLATION, "invalid metadata of table \"{name}\": {error}"))?;
        let site = self.catalog.site(&Address::parse(&metadata.location)?, request)?;
        super::open(&self.catalog.storage, &site, &metadata, request).map(Some)
    }
}
