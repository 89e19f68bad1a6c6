//! `INFORMATION_SCHEMA` as Drill has it.

use std::time::SystemTime;

use wimble_planner::bind::drill_names;
use wimble_sql::session::Session;
use wimble_sql::{Result, Type};
use wimble_storage::store::Metadata;

use super::{PerTable, Rows, SystemTable, row, yes_or_no};
use crate::catalog::{Schema, Scope};

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "CATALOGS",
        "CATALOG_NAME text = DRILL, CATALOG_DESCRIPTION text = Wimble's schemas, CATALOG_CONNECT text =",
        |_| Ok(vec![Vec::new()]),
    ),
    SystemTable::per_table(
        "COLUMNS",
        "TABLE_CATALOG text = DRILL, TABLE_SCHEMA text, TABLE_NAME text, COLUMN_NAME text, ORDINAL_POSITION int4,
         COLUMN_DEFAULT text, IS_NULLABLE text, DATA_TYPE text, CHARACTER_MAXIMUM_LENGTH int4,
         NUMERIC_PRECISION int4, NUMERIC_SCALE int4",
        PerTable {
            key_columns: "TABLE_SCHEMA text, TABLE_NAME text",
            key: |_, schema, table| row![schema.drill_name(), table],
            rows: columns,
        },
    ),
    SystemTable::new(
        "FILES",
        "SCHEMA_NAME text, ROOT_SCHEMA_NAME text, WORKSPACE_NAME text, FILE_NAME text, RELATIVE_PATH text,
         IS_DIRECTORY bool, IS_FILE bool, LENGTH int8, OWNER text, GROUP text, PERMISSION text,
         ACCESS_TIME timestamp, MODIFICATION_TIME timestamp",
        files,
    ),
    SystemTable::new(
        "SCHEMATA",
        "CATALOG_NAME text = DRILL, SCHEMA_NAME text, SCHEMA_OWNER text, TYPE text, IS_MUTABLE text",
        schemata,
    ),
    SystemTable::new(
        "TABLES",
        "TABLE_CATALOG text = DRILL, TABLE_SCHEMA text, TABLE_NAME text, TABLE_TYPE text",
        tables,
    ),
    SystemTable::new(
        "VIEWS",
        "TABLE_CATALOG text = DRILL, TABLE_SCHEMA text, TABLE_NAME text, VIEW_DEFINITION text",
        |scope| {
            let views =
                scope.created().filter_map(|(schema, it)| Some(row![schema.drill_name(), *it.name, *it.view()?.text]));
            Ok(views.collect())
        },
    ),
];

/// The schemas that Drill's clients are shown.
pub fn schemas(scope: &Scope) -> impl Iterator<Item = Schema<'_>> {
    scope.schemas().filter(|schema| schema.name() != super::PG_CATALOG.name)
}

fn relations(scope: &Scope) -> impl Iterator<Item = (u32, Schema<'_>, &str)> {
    scope.relations().filter(|(_, schema, _)| schema.name() != super::PG_CATALOG.name)
}

fn schemata(scope: &Scope) -> Result<Rows> {
    let kind = |schema| match schema {
        Schema::Source(schema) => schema.mount.kind(),
        Schema::Files(..) | Schema::Created(..) => "file",
        Schema::System(schema) if schema.name == super::SYS.name => "system-tables",
        Schema::System(_) => "info-schema",
    };
    Ok(schemas(scope)
        .map(|schema| {
            row![schema.drill_name(), scope.engine.owner, kind(schema), yes_or_no(scope.is_writable(schema.oid()))]
        })
        .collect())
}

fn tables(scope: &Scope) -> Result<Rows> {
    let kind = |oid, schema| match schema {
        Schema::System(_) => "SYSTEM TABLE",
        _ if scope.is_view(oid) => "VIEW",
        _ => "TABLE",
    };
    Ok(relations(scope).map(|(oid, schema, name)| row![schema.drill_name(), name, kind(oid, schema)]).collect())
}

fn columns(scope: &Scope, oid: u32, schema: Schema, table: &str) -> Rows {
    if schema.name() == super::PG_CATALOG.name {
        return Vec::new();
    }
    let mut rows = Vec::new();
    for (field, position) in scope.columns(oid).iter().zip(1..) {
        let length = if let Type::Varchar(length) | Type::Char(length) = field.ty { length } else { None };
        let (precision, scale) = field.ty.precision_and_scale().unzip();
        rows.push(row![
            schema.drill_name(),
            table,
            field.name,
            position,
            field.default,
            yes_or_no(!field.not_null),
            type_name(&field.ty),
            length,
            precision,
            scale
        ]);
    }
    rows
}

pub fn type_name(ty: &Type) -> &'static str {
    if ty.element().is_some() { "ARRAY" } else { drill_names(ty).1 }
}

fn files(scope: &Scope) -> Result<Rows> {
    let mut rows = Vec::new();
    for name in scope.schemas().filter(|schema| matches!(schema, Schema::Files(..))).map(Schema::drill_name) {
        let (plugin, short_name) = name.split_once('.').unzip();
        for entry in scope.entries(name, "").ok().flatten().unwrap_or_default() {
            rows.push([row![name, plugin, short_name, entry.name, entry.path], file_facts(&entry.metadata)].concat());
        }
    }
    Ok(rows)
}

/// The last columns of `FILES` and of `SHOW FILES`.
pub fn file_facts(file: &Metadata) -> Vec<wimble_sql::Value> {
    let permissions: String = "rwxrwxrwx"
        .chars()
        .zip((0..9).rev())
        .map(|(letter, bit)| if file.mode >> bit & 1 == 1 { letter } else { '-' })
        .collect();
    let micros = |time: SystemTime| jiff::Timestamp::try_from(time).ok().map(|time| time.as_microsecond());
    let (owner, group) = (file.owner.to_string(), file.group.to_string());
    row![
        file.is_folder,
        !file.is_folder,
        file.version.size,
        owner,
        group,
        permissions,
        micros(file.accessed),
        micros(file.modified)
    ]
}
