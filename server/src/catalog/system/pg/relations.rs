//! Schemas, tables and columns. Only `pg_attribute` opens files.

use wimble_sql::Result;
use wimble_sql::privilege::Privilege;

use super::SystemTable;
use super::types::Storage;
use crate::catalog::system::{PerTable, Rows, row};
use crate::catalog::{Schema, Scope};
use crate::database::is_temporary;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new("pg_namespace", "oid oid, nspname name, nspowner oid, nspacl _text", |scope| {
        let grants = |schema: Schema| scope.grant_list(schema.securable(), Privilege::ON_SCHEMA);
        Ok(scope.schemas().map(|it| row![it.oid(), it.name(), scope.owner(it.oid()), grants(it)]).collect())
    })
    .with_oid(2615),
    SystemTable::new(
        "pg_class",
        "oid oid, relname name, relnamespace oid, reltype oid = 0, reloftype oid = 0, relowner oid,
         relam oid, relfilenode oid = 0, reltablespace oid = 0, relpages int4 = 0, reltuples float4,
         relallvisible int4 = 0, relallfrozen int4 = 0, reltoastrelid oid = 0, relhasindex bool = f,
         relisshared bool = f, relpersistence char, relkind char, relnatts int2, relchecks int2 = 0,
         relhasrules bool, relhastriggers bool = f, relhassubclass bool = f, relrowsecurity bool = f,
         relforcerowsecurity bool = f, relispopulated bool = t, relreplident char, relispartition bool = f,
         relrewrite oid = 0, relfrozenxid oid = 0, relminmxid oid = 0, relacl _text, reloptions _text =?,
         relpartbound text =?",
        classes,
    )
    .with_oid(1259),
    SystemTable::new(
        "pg_tables",
        "schemaname name, tablename name, tableowner name, tablespace name =?, hasindexes bool = f,
         hasrules bool = f, hastriggers bool = f, rowsecurity bool = f",
        tables,
    ),
    SystemTable::per_table(
        "pg_attribute",
        "attrelid oid, attname name, atttypid oid, attlen int2, attnum int2, atttypmod int4, attndims int2,
         attbyval bool, attalign char, attstorage char, attcompression char =, attnotnull bool,
         atthasdef bool, atthasmissing bool = f, attidentity char =, attgenerated char =, attisdropped bool = f,
         attislocal bool = t, attinhcount int2 = 0, attcollation oid, attstattarget int2 =?, attacl _text =?,
         attoptions _text =?, attfdwoptions _text =?, attmissingval _text =?",
        PerTable { key_columns: "attrelid oid", key: |oid, _, _| row![oid], rows: attributes },
    )
    .with_oid(1249),
    SystemTable::new("pg_am", "oid oid, amname name, amhandler regproc = 0, amtype char", |_| {
        Ok(vec![row![2, "files", "t"]])
    })
    .with_oid(2601),
];

fn classes(scope: &Scope) -> Result<Rows> {
    let classes = scope.relations().map(|(oid, schema, name)| {
        let (created, is_view) = (scope.objects.relation(oid), scope.is_view(oid));
        let rows = created.filter(|_| !is_view).map(|table| table.parts().iter().map(|part| part.rows).sum::<u64>());
        let (method, kind, identity) = if is_view { (0, "v", "n") } else { (2, "r", "d") };
        let (persistence, columns) = (if is_temporary(oid) { "t" } else { "p" }, created.map(|it| it.columns.len()));
        row![
            oid,
            name,
            schema.oid(),
            scope.owner(oid),
            method,
            rows.map_or(-1.0, |rows| rows as f32),
            persistence,
            kind,
            columns,
            is_view,
            identity,
            scope.grant_list(scope.table_securable(oid), Privilege::ON_TABLE)
        ]
    });
    Ok(classes.collect())
}

fn tables(scope: &Scope) -> Result<Rows> {
    Ok(scope
        .relations()
        .filter(|(oid, ..)| !scope.is_view(*oid))
        .map(|(oid, schema, name)| row![schema.name(), name, scope.owner_name(oid)])
        .collect())
}

fn attributes(scope: &Scope, oid: u32, _: Schema, _: &str) -> Rows {
    let mut rows = Vec::new();
    for (field, number) in scope.columns(oid).iter().zip(1..=i16::MAX) {
        let (ty, Storage { by_value, alignment, strategy, collation }) = (&field.ty, Storage::of(&field.ty));
        let dimensions = if ty.is_document() { 0 } else { ty.dimensions() };
        rows.push(row![
            oid,
            field.name,
            ty.oid(),
            ty.size(),
            number,
            field.typmod(),
            dimensions,
            by_value,
            alignment,
            strategy,
            field.not_null,
            field.default.is_some(),
            collation
        ]);
    }
    rows
}
