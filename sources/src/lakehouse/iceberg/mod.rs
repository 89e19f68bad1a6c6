//! Iceberg, versions 1 to 3. A table's metadata names a snapshot's list of manifests, which name its files.

mod deletes;
mod manifests;
pub mod rest;

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use wimble_sql::{Cancel, Result, SqlError, Type, Value, bail, error};
use wimble_storage::files::planned::PlannedColumn;
use wimble_storage::files::{Storage, join};
use wimble_storage::plugin::{Request, Source};
use wimble_storage::store::File;

use self::deletes::DeleteFiles;
use self::manifests::{Content, Entry};
use super::schema::Grammar;
use super::{
    METADATA_BYTES_MAX, Moment, Site, fields_at, needed, parquet_file, parse_value, read_whole, retain_possible,
    tested_columns,
};
use crate::config::text;
use crate::stores::Address;

const FORMAT_VERSION_MAX: u32 = 3;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Metadata {
    format_version: u32,
    table_uuid: Option<String>,
    pub location: String,
    schemas: Vec<Json>,
    current_schema_id: Option<i64>,
    /// Version 1 may have only this, and only `partition_spec`.
    schema: Json,
    partition_specs: Vec<Spec>,
    partition_spec: Vec<PartitionField>,
    current_snapshot_id: Option<i64>,
    snapshots: Vec<Snapshot>,
    snapshot_log: Vec<Snapshot>,
    properties: HashMap<String, String>,
    encryption_keys: Vec<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Spec {
    spec_id: i64,
    fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionField {
    source_id: Option<i32>,
    transform: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Snapshot {
    snapshot_id: i64,
    timestamp_ms: i64,
    manifest_list: Option<String>,
    schema_id: Option<i64>,
}

/// One statement's reading of a table.
struct Reading<'a> {
    storage: &'a Storage,
    site: &'a Site,
    /// Where the metadata says that the table is. It may have been copied since.
    home: Address,
    cancel: &'a Cancel,
}

/// The file with the highest number: `v7.metadata.json`, or `00007-….metadata.json`.
pub fn latest_metadata(site: &Site) -> Result<Option<String>> {
    if !site.has_folder("metadata")? {
        return Ok(None);
    }
    let folder = join(&site.folder, "metadata");
    let mut names = site.store.list(&folder)?;
    names.retain(|name| name.trim_end_matches(".gz").ends_with(".metadata.json"));
    let number = |name: &String| name.trim_start_matches('v').split(['-', '.']).next()?.parse::<u64>().ok();
    let time = |name: &&String| Some(site.store.metadata(&join(&folder, name)).ok()??.modified);
    let table_of = |name| read_metadata(&site.file(&join(&folder, name))?).map(|metadata| metadata.table_uuid);
    names.sort_by_key(number);
    let (Some((highest, others)), Some(newest)) = (names.split_last(), names.iter().max_by_key(time)) else {
        return Ok(None);
    };
    // A table that was dropped leaves its files, and the next in its place counts from zero again.
    let rival = match others.last() {
        Some(other) if number(other) == number(highest) => other,
        _ if newest != highest && table_of(newest)? != table_of(highest)? => newest,
        _ => return Ok(Some(join(&folder, highest))),
    };
    Err(error!(AMBIGUOUS_ALIAS, "cannot tell the current version of table \"{}\"", site.folder)
        .detail(format!("It could be \"{rival}\" or \"{highest}\"."))
        .hint("Read the table through its catalog."))
}

pub fn read_metadata(file: &File) -> Result<Metadata> {
    let bytes = read_whole(file)?;
    let metadata = match bytes.starts_with(&[0x1f, 0x8b]) {
        true => serde_json::from_reader(std::io::BufReader::new(
            flate2::read::GzDecoder::new(&*bytes).take(METADATA_BYTES_MAX),
        )),
        false => serde_json::from_slice(&bytes),
    };
    metadata.map_err(|error| file.damaged(error))
}

pub fn open(storage: &Storage, site: &Site, metadata: &Metadata, request: &Request) -> Result<Arc<dyn Source>> {
    if !(1..=FORMAT_VERSION_MAX).contains(&metadata.format_version) {
        return Err(SqlError::unsupported(format_args!("version {} of Iceberg's format", metadata.format_version)));
    }
    if !metadata.encryption_keys.is_empty() {
        return Err(SqlError::unsupported("an encrypted Iceberg table"));
    }
    let moment = Moment::of(&request.options, ["snapshotId", "snapshotAsOfTime"])?;
    let snapshot = metadata.snapshot(moment, &site.folder)?;
    let own_schema = snapshot.and_then(|snapshot| snapshot.schema_id).filter(|_| moment != Moment::Latest);
    let columns = metadata.columns(own_schema.or(metadata.current_schema_id))?;
    let reading = Reading { storage, site, home: Address::parse(&metadata.location)?, cancel: &request.cancel };
    let mut tested = tested_columns(&columns, request);
    // The columns do not say which of them count in nanoseconds.
    if metadata.schemas.iter().any(|schema| metadata.format_version > 2 && schema.to_string().contains("_ns\"")) {
        tested.retain(|&place| !matches!(columns[place].field.ty, Type::Timestamp | Type::TimestampTz));
    }
    let entries = match snapshot.filter(|_| request.hints.preview_rows != Some(0)) {
        Some(Snapshot { manifest_list: Some(list), .. }) => {
            reading.entries(list, &Vec::from_iter(tested.iter().map(|&place| &columns[place])))?
        }
        Some(_) => return Err(SqlError::unsupported("an Iceberg snapshot with no list of manifests")),
        None => Vec::new(),
    };
    let (data, deletes): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.content == Content::Data);

    let mut kept = Vec::new();
    for entries in data.chunk_by(|a, b| Arc::ptr_eq(&a.partition_types, &b.partition_types)) {
        let keys = metadata.identity_keys(&entries[0], &columns);
        let fields = Vec::from_iter(keys.iter().map(|&(_, place)| columns[place].field.clone()));
        let values = |entry: &Entry| keys.iter().map(|&(key, _)| entry.partition[key].clone()).collect();
        let partitions: Vec<Vec<Value>> = entries.iter().map(values).collect();
        for ((entry, is_needed), values) in entries.iter().zip(needed(&fields, &partitions, request)).zip(partitions) {
            kept.extend(is_needed.then(|| (entry, Vec::from_iter(keys.iter().map(|&(_, place)| place).zip(values)))));
        }
    }
    retain_possible(&mut kept, &fields_at(&columns, &tested), request, |(entry, _), at| entry.extremes.get(at));
    kept.iter().try_for_each(|(entry, _)| entry.check_is_parquet())?;
    let paths = kept.iter().map(|(entry, _)| reading.path_of(&entry.url)).collect::<Result<Vec<_>>>()?;
    let files = site.files(&Vec::from_iter(paths.iter().map(String::as_str)), data.len(), request)?;
    let deletes = DeleteFiles::new(deletes, |spec| metadata.spec(spec).iter().all(|field| field.transform == "void"));
    let files = files
        .into_iter()
        .zip(kept)
        .map(|(file, (entry, constants))| parquet_file(file, constants, deletes.of(entry, &reading, &columns)));
    storage.open_planned(&columns, files.collect(), request)
}

impl Metadata {
    fn snapshot(&self, moment: Moment, table: &str) -> Result<Option<&Snapshot>> {
        let id = match moment {
            Moment::Latest => self.current_snapshot_id.filter(|id| *id != -1),
            Moment::Number(id) => Some(id),
            Moment::Time(millis) => match self.snapshot_log.iter().rfind(|logged| logged.timestamp_ms <= millis) {
                Some(logged) => Some(logged.snapshot_id),
                None => bail!(INVALID_PARAMETER_VALUE, "table \"{table}\" has no snapshot of that time"),
            },
        };
        let absent = |id| error!(INVALID_PARAMETER_VALUE, "table \"{table}\" has no snapshot {id}");
        id.map(|id| self.snapshots.iter().find(|snapshot| snapshot.snapshot_id == id).ok_or_else(|| absent(id)))
            .transpose()
    }

    fn columns(&self, schema_id: Option<i64>) -> Result<Vec<PlannedColumn>> {
        let schema =
            self.schemas.iter().find(|schema| schema["schema-id"].as_i64() == schema_id).unwrap_or(&self.schema);
        if !schema["fields"].is_array() {
            bail!(DATA_CORRUPTED, "the metadata of Iceberg table \"{}\" lacks its schema", self.location);
        }
        // Files that were added as they were have no ids.
        let mapping =
            self.properties.get("schema.name-mapping.default").and_then(|json| serde_json::from_str(json).ok());
        let mut names = HashMap::new();
        gather_names(&mapping.unwrap_or_default(), &mut names);
        let identify = |column: &mut PlannedColumn, field: &Json, is_nested: bool| {
            column.id = field["id"].as_i64().map(|id| id as i32);
            if !names.is_empty() {
                column.stored_names = field["id"].as_i64().and_then(|id| names.get(&id)).cloned().unwrap_or_default();
            }
            column.default = match (text(&field["initial-default"]), &column.field.ty) {
                (None, _) => Value::Null,
                (Some(hex), Type::Bytea) if !is_nested => parse_value(&Type::Bytea, &format!("\\x{hex}"))?,
                (Some(text), ty) if !is_nested && field["type"].is_string() => parse_value(ty, &text)?,
                _ => {
                    return Err(SqlError::unsupported(format_args!(
                        "the default of the nested field \"{}\"",
                        column.field.name
                    )));
                }
            };
            Ok(())
        };
        Grammar { timestamp: Type::Timestamp, identify: &identify }.columns(schema)
    }

    fn spec(&self, id: i64) -> &[PartitionField] {
        self.partition_specs.iter().find(|spec| spec.spec_id == id).map_or(&self.partition_spec, |spec| &spec.fields)
    }

    /// The places, in a partition and among the columns, of the values that all rows of a file share.
    fn identity_keys(&self, entry: &Entry, columns: &[PlannedColumn]) -> Vec<(usize, usize)> {
        let key = |(key, (field, stored)): (usize, (&PartitionField, &Type))| {
            let place = columns.iter().position(|column| column.id == field.source_id)?;
            let is_held_alike = match (stored, &columns[place].field.ty) {
                (Type::Int4, Type::Int8) | (Type::TimestampTz, Type::Timestamp) => true,
                (stored, own) => stored == own,
            };
            (field.transform == "identity" && is_held_alike).then_some((key, place))
        };
        self.spec(entry.spec).iter().zip(&*entry.partition_types).enumerate().filter_map(key).collect()
    }
}

fn gather_names(mapping: &Json, names: &mut HashMap<i64, Vec<String>>) {
    for field in mapping.as_array().into_iter().flatten() {
        let own = field["names"].as_array().into_iter().flatten().filter_map(text).collect();
        names.extend(field["field-id"].as_i64().zip(Some(own)));
        gather_names(&field["fields"], names);
    }
}

impl Reading<'_> {
    fn path_of(&self, url: &str) -> Result<String> {
        let within = Address::parse(url)?.within(&self.home);
        within.map_or_else(|| self.site.path_of(url), |path| Ok(join(&self.site.folder, &path)))
    }

    fn file(&self, url: &str) -> Result<File> {
        self.site.file(&self.path_of(url)?)
    }

    fn request(&self) -> Request<'static> {
        Request { cancel: self.cancel.clone(), ..Request::default() }
    }
}
