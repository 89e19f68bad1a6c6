//! Hive: the metastore says where a table's files are and what they hold, and Wimble reads them itself.

mod metastore;
mod text;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value as Json;
use wimble_sql::{Cancel, Field, Result, SqlError, Type, Value, error};
use wimble_storage::files::Storage;
use wimble_storage::files::planned::{PlannedColumn, PlannedFile};
use wimble_storage::formats::{Format, Orc, Parquet};
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::pool;

use self::metastore::{Descriptor, Metastore, Parameters, Partition, Table};
use self::text::Delimited;
use self::types::HiveType;
use crate::Connector;
use crate::config::{Properties, invalid_config, parse_config};
use crate::databases::hbase;
use crate::lakehouse::{Site, check_options, delta, iceberg, needed, parse_value};
use crate::stores::{Address, FileSystems, digest};

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// Each would have a file's columns found by their places.
const POSITIONAL_PROPERTIES: [&str; 2] = ["parquet.column.index.access", "orc.force.positional.evolution"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    #[serde(default)]
    config_props: Properties,
}

struct Hive(Arc<Shared>);

struct Shared {
    name: String,
    properties: Properties,
    metastore: Metastore,
    systems: FileSystems,
    storage: Arc<Storage>,
    /// Whether the metastore may place a table on the server's own disk.
    is_local: bool,
}

struct Database {
    hive: Arc<Shared>,
    name: String,
    cancel: Cancel,
}

type Columns = Vec<(String, HiveType)>;

pub fn connect(name: &str, json: &Json, storage: &Arc<Storage>) -> Result<Arc<dyn Connector>> {
    let Config { config_props: properties } = parse_config(name, json)?;
    let secured =
        ["hive.metastore.sasl.enabled", "hive.metastore.use.SSL", "hive.metastore.thrift.framed.transport.enabled"];
    if let Some(key) =
        secured.iter().find(|key| properties.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true")))
    {
        return Err(SqlError::unsupported(format_args!("the property \"{key}\"")));
    }
    let address = |uri: &str| uri.trim().strip_prefix("thrift://").map(|address| address.trim_end_matches('/').into());
    let addresses = properties.get("hive.metastore.uris").and_then(|uris| uris.split(',').map(address).collect());
    let addresses =
        addresses.ok_or_else(|| invalid_config(name, "expected hive.metastore.uris, as thrift://host:9083"))?;
    let default_system = properties.get("fs.defaultFS").or_else(|| properties.get("fs.default.name"));
    let is_local = default_system.is_none_or(|url| url.starts_with("file:"));
    let (metastore, systems) = (Metastore::new(addresses), FileSystems::new(name, properties.clone(), json, storage)?);
    Ok(Arc::new(Hive(Arc::new(Shared {
        name: name.into(),
        properties,
        metastore,
        systems,
        storage: storage.clone(),
        is_local,
    }))))
}

impl Connector for Hive {
    fn schemas(&self, cancel: &Cancel) -> Result<Vec<String>> {
        self.0.metastore.databases(cancel)
    }

    fn schema(&self, name: &str, cancel: &Cancel) -> Result<Option<Arc<dyn Plugin>>> {
        let database = || Arc::new(Database { hive: self.0.clone(), name: name.into(), cancel: cancel.clone() }) as _;
        Ok(self.0.metastore.has_database(name, cancel)?.then(database))
    }
}

impl Plugin for Database {
    fn tables(&self) -> Result<Vec<String>> {
        self.hive.metastore.tables(&self.name, &self.cancel)
    }

    fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        let Some(table) = self.hive.metastore.table(&self.name, name, &request.cancel)? else { return Ok(None) };
        let parameter = |key: &str| table.parameters.get(key).map(|value| value.to_lowercase()).unwrap_or_default();
        let refusal = |what: &str| Err(SqlError::unsupported(format_args!("reading {what}, as \"{name}\" is,")));
        let (storage, handler) = (&*self.hive.storage, parameter("storage_handler"));
        Ok(Some(match &*parameter("spark.sql.sources.provider") {
            _ if parameter("table_type") == "iceberg" => {
                let url = table.parameters.get("metadata_location").map_or("", String::as_str);
                let site = self.site(url, request)?;
                let metadata = iceberg::read_metadata(&site.file(&site.folder)?)?;
                iceberg::open(storage, &self.site(&metadata.location, request)?, &metadata, request)?
            }
            "delta" => {
                let location = table.storage.serde_parameters.get("path").unwrap_or(&table.storage.location);
                delta::open(storage, &self.site(location, request)?, request)?
            }
            _ if table.kind.ends_with("VIEW") => return refusal("a view of Hive's"),
            _ if parameter("transactional") == "true" => return refusal("a transactional table"),
            _ if handler.ends_with(".hbasestoragehandler") => self.open_hbase(name, &table, request)?,
            _ if !handler.is_empty() => return refusal("a table with a storage handler"),
            _ if POSITIONAL_PROPERTIES.iter().any(|key| parameter(key) == "true") => {
                return refusal("a table whose columns are matched by position");
            }
            "" | "hive" | "parquet" | "orc" => self.open_files(name, &table, request)?,
            other => return refusal(&format!("a table of the provider {other}")),
        }))
    }
}

fn parse_columns(columns: &[(String, String)]) -> Result<Columns> {
    columns.iter().map(|(name, ty)| Ok((name.clone(), HiveType::parse(name, ty)?))).collect()
}

/// With a key that tells it from the others.
fn format(storage: &Descriptor, columns: &Columns, table: &Parameters) -> Result<(Arc<dyn Format + Send>, u64)> {
    let class = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    match (&*class(&storage.input_format), &*class(&storage.serde)) {
        ("MapredParquetInputFormat", "ParquetHiveSerDe") => Ok((Arc::new(Parquet), 0)),
        ("OrcInputFormat", "OrcSerde") => Ok((Arc::new(Orc), 1)),
        ("TextInputFormat", "LazySimpleSerDe") => {
            // A partition lacks the columns that were added after it was.
            let text =
                Delimited::new(&columns[..columns.len().min(storage.columns.len())], table, &storage.serde_parameters)?;
            let key = digest(&text);
            Ok((Arc::new(text), key))
        }
        (input, serde) => Err(SqlError::unsupported(format_args!("a table of {input} and {serde}"))
            .hint("Wimble reads Parquet, ORC and Hive's own text.")),
    }
}

fn key_values(keys: &[Field], texts: &[String]) -> Result<Vec<Value>> {
    if keys.len() != texts.len() {
        return Err(error!(DATA_CORRUPTED, "partition {texts:?} does not have a value for each key"));
    }
    keys.iter()
        .zip(texts)
        .map(|(key, text)| if text == NULL_PARTITION { Ok(Value::Null) } else { parse_value(&key.ty, text) })
        .collect()
}

impl Database {
    fn address(&self, url: &str) -> Result<Address> {
        match Address::parse(url)? {
            address if address.is_local() && !self.hive.is_local => Err(error!(
                INSUFFICIENT_PRIVILEGE,
                "\"{url}\" is on the server's own disk, which is not this plugin's fs.defaultFS"
            )),
            address => Ok(address),
        }
    }

    fn site(&self, url: &str, request: &Request) -> Result<Site> {
        Site::at(&self.hive.systems, &self.address(url)?, request)
    }

    fn open_hbase(&self, name: &str, table: &Table, request: &Request) -> Result<Arc<dyn Source>> {
        check_options(&request.options, &[])?;
        let field = |(name, ty): (String, HiveType)| match &ty {
            HiveType::Map(key, value) if key.sql_type() != Type::Text || value.sql_type() != Type::Text => {
                Err(SqlError::unsupported(format_args!(
                    "a family of HBase as a map that is not of strings, as \"{name}\" is,"
                )))
            }
            _ => Ok(Field::new(name, ty.sql_type())),
        };
        let fields = parse_columns(&table.storage.columns)?.into_iter().map(field).collect::<Result<_>>()?;
        let parameters =
            Properties(table.storage.serde_parameters.clone().into_iter().chain(table.parameters.clone()).collect());
        let full_name = format!("{}.{name}", self.name).to_lowercase();
        hbase::open_mapped(&self.hive.name, &self.hive.properties, &full_name, &parameters, fields, &request.cancel)
    }

    /// Only those that the statement may need are fetched. Also says whether that is most of them.
    fn partitions(&self, table: &str, keys: &[Field], request: &Request) -> Result<(Vec<Partition>, bool)> {
        let names = self.hive.metastore.partition_names(&self.name, table, &request.cancel)?;
        let value = |pair: &str| {
            percent_decode_str(pair.split_once('=').map_or("", |(_, value)| value)).decode_utf8_lossy().into()
        };
        let values = names.iter().map(|name| key_values(keys, &Vec::from_iter(name.split('/').map(value))));
        let kept = names.iter().zip(needed(keys, &values.collect::<Result<Vec<_>>>()?, request));
        let kept = Vec::from_iter(kept.filter_map(|(name, is_needed)| is_needed.then_some(&**name)));
        Ok((self.hive.metastore.partitions(&self.name, table, &kept, &request.cancel)?, kept.len() * 2 > names.len()))
    }

    fn open_files(&self, name: &str, table: &Table, request: &Request) -> Result<Arc<dyn Source>> {
        check_options(&request.options, &[])?;
        let (stored, keys) = (parse_columns(&table.storage.columns)?, parse_columns(&table.keys)?);
        format(&table.storage, &stored, &table.parameters)?;
        let mut columns: Vec<PlannedColumn> = stored.iter().chain(&keys).map(|(name, ty)| ty.column(name)).collect();
        // Hive 1 gave the columns of an ORC file no other names.
        columns.iter_mut().enumerate().for_each(|(place, column)| column.stored_names.push(format!("_col{place}")));
        let keys = Vec::from_iter(columns[stored.len()..].iter().map(|key| key.field.clone()));

        let (partitions, is_most) =
            if keys.is_empty() { Default::default() } else { self.partitions(name, &keys, request)? };
        let whole = (keys.is_empty() && request.hints.preview_rows != Some(0)).then_some((&[][..], &table.storage));
        let (mut roots, mut folders) = (HashMap::new(), Vec::new());
        for (values, storage) in partitions.iter().map(|(values, storage)| (&values[..], storage)).chain(whole) {
            let address = self.address(&storage.location)?;
            let root = match roots.entry((address.scheme.clone(), address.authority.clone())).or_insert(None) {
                Some(root) => root,
                unset => {
                    let Site { store, .. } = Site::at(&self.hive.systems, &address, request)?;
                    // One listing of the whole table saves one for each partition.
                    let home = self
                        .address(&table.storage.location)
                        .ok()
                        .filter(|home| is_most && address.within(home).is_some());
                    home.iter().try_for_each(|home| store.expect_walk(&home.path))?;
                    unset.insert(self.hive.storage.workspace_on(store))
                }
            };
            folders.push((
                root.clone(),
                address.path,
                key_values(&keys, values)?,
                format(storage, &stored, &table.parameters)?,
            ));
        }
        let listed = pool::map(&folders, &request.cancel, |(root, path, ..)| root.files(&format!("/{path}")))?;
        let mut files = Vec::new();
        for ((_, _, values, (format, format_key)), listed) in folders.iter().zip(listed) {
            let constants = Vec::from_iter((stored.len()..).zip(values.iter().cloned()));
            let planned = |file| PlannedFile {
                file,
                format: format.clone(),
                format_key: *format_key,
                constants: constants.clone(),
                deletes: None,
            };
            files.extend(listed.into_iter().filter(|file| file.size() > 0).map(planned));
        }
        self.hive.storage.open_planned(&columns, files, request)
    }
}
