//! `information_schema` as PostgreSQL has it.

pub(super) mod absent;
pub(super) mod grants;

use wimble_planner::catalog::Modifier;
use wimble_sql::session::Session;
use wimble_sql::{Result, Type};

use super::{PerTable, Rows, SystemTable, row, yes_or_no};
use crate::catalog::{Schema, Scope};
use crate::database::is_temporary;

/// As PostgreSQL reports it for text with no declared length.
const TEXT_BYTES_MAX: u32 = 1 << 30;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "schemata",
        "catalog_name name, schema_name name, schema_owner name, default_character_set_catalog name =?,
         default_character_set_schema name =?, default_character_set_name name =?, sql_path varchar =?",
        schemata,
    ),
    SystemTable::new(
        "tables",
        "table_catalog name, table_schema name, table_name name, table_type varchar,
         self_referencing_column_name name =?, reference_generation varchar =?, user_defined_type_catalog name =?,
         user_defined_type_schema name =?, user_defined_type_name name =?, is_insertable_into varchar,
         is_typed varchar = NO, commit_action varchar =?",
        tables,
    ),
    SystemTable::per_table(
        "columns",
        "table_catalog name, table_schema name, table_name name, column_name name, ordinal_position int4,
         column_default varchar, is_nullable varchar, data_type varchar, character_maximum_length int4,
         character_octet_length int4, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4,
         datetime_precision int4, interval_type varchar =?, interval_precision int4 =?,
         character_set_catalog name =?, character_set_schema name =?, character_set_name name =?,
         collation_catalog name =?, collation_schema name =?, collation_name name =?, domain_catalog name =?,
         domain_schema name =?, domain_name name =?, udt_catalog name, udt_schema name = pg_catalog, udt_name name,
         scope_catalog name =?, scope_schema name =?, scope_name name =?, maximum_cardinality int4 =?,
         dtd_identifier name =?, is_self_referencing varchar = NO, is_identity varchar = NO,
         identity_generation varchar =?, identity_start varchar =?, identity_increment varchar =?,
         identity_maximum varchar =?, identity_minimum varchar =?, identity_cycle varchar = NO,
         is_generated varchar = NEVER, generation_expression varchar =?, is_updatable varchar = NO",
        PerTable {
            key_columns: "table_schema name, table_name name",
            key: |_, schema, table| row![schema.name(), table],
            rows: columns,
        },
    ),
    SystemTable::new(
        "views",
        "table_catalog name, table_schema name, table_name name, view_definition varchar, check_option varchar = NONE,
         is_updatable varchar = NO, is_insertable_into varchar = NO, is_trigger_updatable varchar = NO,
         is_trigger_deletable varchar = NO, is_trigger_insertable_into varchar = NO",
        views,
    ),
];

fn schemata(scope: &Scope) -> Result<Rows> {
    let backend = &scope.backend;
    Ok(scope.schemas().map(|schema| row![backend.database, schema.name(), scope.owner_name(schema.oid())]).collect())
}

fn tables(scope: &Scope) -> Result<Rows> {
    let database = &scope.backend.database;
    let tables = own_relations(scope).map(|(oid, schema, name)| {
        let kind = match oid {
            _ if is_temporary(oid) => "LOCAL TEMPORARY",
            _ if scope.is_view(oid) => "VIEW",
            _ => "BASE TABLE",
        };
        let is_insertable = scope.objects.relation(oid).is_some() && scope.is_writable(oid);
        row![database, schema.name(), name, kind, yes_or_no(is_insertable)]
    });
    Ok(tables.collect())
}

fn views(scope: &Scope) -> Result<Rows> {
    let views = own_relations(scope).filter_map(|(oid, schema, name)| {
        Some(row![scope.backend.database, schema.name(), name, scope.view_definition(oid)?])
    });
    Ok(views.collect())
}

/// All but other sessions' temporary ones.
fn own_relations(scope: &Scope) -> impl Iterator<Item = (u32, Schema<'_>, &str)> {
    scope.relations().filter(|(oid, schema, _)| !is_temporary(*oid) || !scope.is_others_temporary(schema.oid()))
}

fn columns(scope: &Scope, oid: u32, schema: Schema, table: &str) -> Rows {
    if scope.is_others_temporary(schema.oid()) {
        return Vec::new();
    }
    let database = &scope.backend.database;
    let mut rows = Vec::new();
    for (field, position) in scope.columns(oid).iter().zip(1..) {
        let ty = &field.ty;
        let name = if ty.element().is_some() && !ty.is_document() { "ARRAY".into() } else { ty.name() };
        let length = if let Type::Varchar(length) | Type::Char(length) = *ty { length } else { None };
        let is_text = matches!(ty, Type::Text | Type::Drifted | Type::Varchar(_) | Type::Char(_));
        let octets = is_text.then(|| length.map_or(TEXT_BYTES_MAX, |length| length * char::MAX_LEN_UTF8 as u32));
        let (precision, radix, scale) = match *ty {
            Type::Int2 | Type::Int4 | Type::Int8 => (Some(ty.size() * 8), Some(2), Some(0)),
            Type::Float4 => (Some(f32::MANTISSA_DIGITS as i16), Some(2), None),
            Type::Float8 => (Some(f64::MANTISSA_DIGITS as i16), Some(2), None),
            Type::Decimal { precision, scale } => (Some(precision.into()), Some(10), Some(scale)),
            Type::Numeric => (None, Some(10), None),
            _ => (None, None, None),
        };
        let fraction_digits = ty.is_datetime().then_some(if *ty == Type::Date { 0 } else { 6 });
        let fraction_digits = match field.modifier {
            Some(Modifier::Time { precision: Some(digits), .. }) => Some(digits),
            _ => fraction_digits,
        };
        let identity =
            row![database, schema.name(), table, field.name, position, field.default, yes_or_no(!field.not_null)];
        rows.push(
            [
                identity,
                row![name, length, octets, precision, radix, scale, fraction_digits, database, ty.catalog_name()],
            ]
            .concat(),
        );
    }
    rows
}
