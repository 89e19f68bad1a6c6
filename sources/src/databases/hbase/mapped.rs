//! A Hive table whose rows are in HBase.

use std::sync::Arc;

use wimble_sql::{Cancel, Field, Result, SqlError, Type, bail};
use wimble_storage::plugin::Source;
use wimble_storage::remote::RemoteSource;

use super::cluster::Cluster;
use super::columns::{Column, Encoding, Place};
use super::table::Table;
use crate::config::Properties;
use crate::databases::Origin;

const KEY: &str = ":key";

/// `settings` are those of the storage plugin, which say where HBase is, and `parameters` those of the table and its
/// SerDe. `table` is Hive's `database.table`. A column that stands for a whole family must be a map of strings.
pub fn open_mapped(
    storage: &str,
    settings: &Properties,
    table: &str,
    parameters: &Properties,
    fields: Vec<Field>,
    cancel: &Cancel,
) -> Result<Arc<dyn Source>> {
    let is_binary = parameters.get("hbase.table.default.storage.type").is_some_and(|it| it == "binary");
    let mut entries: Vec<_> =
        parameters.get("hbase.columns.mapping").unwrap_or(KEY).split(',').map(str::trim).collect();
    if !entries.iter().any(|entry| entry.split('#').next() == Some(KEY)) {
        entries.insert(0, KEY);
    }
    if entries.len() != fields.len() {
        bail!(INVALID_TABLE_DEFINITION, "hbase.columns.mapping of table \"{table}\" does not match its columns");
    }
    let columns = entries.iter().zip(&fields).map(|(entry, field)| column(entry, field, is_binary));
    let columns = columns.collect::<Result<_>>()?;

    let cluster = Arc::new(Cluster::new(storage, Origin::new(storage, &serde_json::Value::Null), settings)?);
    let name = parameters.get("hbase.table.name").unwrap_or(table.strip_prefix("default.").unwrap_or(table)).to_owned();
    let Some(families) = cluster.origin.wait(cluster.families(&name), cancel)? else {
        bail!(UNDEFINED_TABLE, "HBase has no table \"{name}\", which holds the rows of \"{table}\"");
    };
    Ok(RemoteSource::of(Table { cluster, name, families, fields, columns, rows: None }))
}

fn column(entry: &str, field: &Field, is_binary: bool) -> Result<Column> {
    let (target, storage) = entry.split_once('#').unwrap_or((entry, "-"));
    let is_binary = if storage == "-" { is_binary } else { storage.split(':').any(|it| it.starts_with('b')) };
    let is_map = matches!(field.ty, Type::Variant | Type::Jsonb);
    let is_scalar = !is_map && field.ty.element().is_none() && field.ty.fields().is_none();
    let place = match target.split_once(':') {
        _ if target == KEY && is_scalar => Place::Key,
        Some((family, "")) if is_map => Place::Map { family: family.into() },
        Some((family, qualifier)) if is_scalar && !family.is_empty() && !qualifier.is_empty() => {
            Place::Cell { family: family.into(), qualifier: qualifier.into() }
        }
        _ => {
            let Field { name, ty } = field;
            return Err(SqlError::unsupported(format_args!("mapping \"{entry}\" to column \"{name}\" of type {ty}")));
        }
    };
    Ok(Column { place, encoding: if is_binary { Encoding::HiveBinary } else { Encoding::HiveText } })
}
