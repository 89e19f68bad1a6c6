//! `information_schema` as PostgreSQL has it.

pub(super) mod absent;

use wimble_sql::{Result, Type};

use super::{Reading, Rows, SystemTable, row};

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "schemata",
        "catalog_name name, schema_name name, schema_owner name, default_character_set_catalog name =?,
         default_character_set_schema name =?, default_character_set_name name =?, sql_path varchar =?",
        schemata,
    ),
    SystemTable::new(
        "tables",
        "table_catalog name, table_schema name, table_name name, table_type varchar = BASE TABLE,
         self_referencing_column_name name =?, reference_generation varchar =?, user_defined_type_catalog name =?,
         user_defined_type_schema name =?, user_defined_type_name name =?, is_insertable_into varchar = NO,
         is_typed varchar = NO, commit_action varchar =?",
        tables,
    ),
    SystemTable::new(
        "columns",
        "table_catalog name, table_schema name, table_name name, column_name name, ordinal_position int4,
         column_default varchar =?, is_nullable varchar = YES, data_type varchar, character_maximum_length int4,
         character_octet_length int4 =?, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4,
         datetime_precision int4, interval_type varchar =?, interval_precision int4 =?,
         character_set_catalog name =?, character_set_schema name =?, character_set_name name =?,
         collation_catalog name =?, collation_schema name =?, collation_name name =?, domain_catalog name =?,
         domain_schema name =?, domain_name name =?, udt_catalog name, udt_schema name = pg_catalog, udt_name name,
         scope_catalog name =?, scope_schema name =?, scope_name name =?, maximum_cardinality int4 =?,
         dtd_identifier name =?, is_self_referencing varchar = NO, is_identity varchar = NO,
         identity_generation varchar =?, identity_start varchar =?, identity_increment varchar =?,
         identity_maximum varchar =?, identity_minimum varchar =?, identity_cycle varchar = NO,
         is_generated varchar = NEVER, generation_expression varchar =?, is_updatable varchar = NO",
        columns,
    ),
    SystemTable::empty(
        "views",
        "table_catalog name, table_schema name, table_name name, view_definition varchar, check_option varchar,
         is_updatable varchar, is_insertable_into varchar, is_trigger_updatable varchar,
         is_trigger_deletable varchar, is_trigger_insertable_into varchar",
    ),
];

fn schemata(reading: &Reading) -> Result<Rows> {
    let backend = &reading.scope.backend;
    Ok(reading.scope.schemas().map(|schema| row![backend.database, schema.name(), backend.user]).collect())
}

fn tables(reading: &Reading) -> Result<Rows> {
    let database = &reading.scope.backend.database;
    Ok(reading.scope.relations().map(|(_, schema, name)| row![database, schema.name(), name]).collect())
}

fn columns(reading: &Reading) -> Result<Rows> {
    let database = &reading.scope.backend.database;
    let relations = reading.scope.relations().collect();
    let mut rows = Vec::new();
    for (_, schema, table) in
        reading.wanted(relations, "table_schema name, table_name name", |(_, schema, table)| row![schema.name(), table])
    {
        for (field, position) in reading.columns(schema, table).iter().zip(1..) {
            let ty = &field.ty;
            let name = if ty.element().is_some() && !ty.is_document() { "ARRAY".into() } else { ty.name() };
            let length = if let Type::Varchar(length) | Type::Char(length) = *ty { length } else { None };
            let (precision, radix, scale) = match *ty {
                Type::Int2 | Type::Int4 | Type::Int8 => (Some(ty.size() * 8), Some(2), Some(0)),
                Type::Float4 => (Some(f32::MANTISSA_DIGITS as i16), Some(2), None),
                Type::Float8 => (Some(f64::MANTISSA_DIGITS as i16), Some(2), None),
                Type::Decimal { precision, scale } => (Some(precision.into()), Some(10), Some(scale)),
                Type::Numeric => (None, Some(10), None),
                _ => (None, None, None),
            };
            let fraction_digits = ty.is_datetime().then_some(if *ty == Type::Date { 0 } else { 6 });
            let identity = row![database, schema.name(), table, field.name, position];
            rows.push(
                [identity, row![name, length, precision, radix, scale, fraction_digits, database, ty.catalog_name()]]
                    .concat(),
            );
        }
    }
    Ok(rows)
}
