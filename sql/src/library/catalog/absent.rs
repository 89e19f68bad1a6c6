//! Functions about kinds of object that Wimble does not have. Clients call them on empty catalogs, so they must bind.

use super::NO_PARAMS;
use crate::Type::{Bool, Int4, Int8, Name, Oid, Text};
use crate::function::{Function, Param};
use crate::{Datum, Field, Reg, Type, nested};

const VISIBILITY_TESTS: [&str; 9] = [
    "pg_conversion_is_visible",
    "pg_opclass_is_visible",
    "pg_operator_is_visible",
    "pg_opfamily_is_visible",
    "pg_statistics_obj_is_visible",
    "pg_ts_config_is_visible",
    "pg_ts_dict_is_visible",
    "pg_ts_parser_is_visible",
    "pg_ts_template_is_visible",
];

const DEFINITIONS: [&str; 2] = ["pg_get_partition_constraintdef", "pg_get_statisticsobjdef"];

pub(super) fn declare(table: &mut Vec<Function>) {
    let class = || Type::Reg(Reg::Class);
    let row =
        |columns: &[(&str, Type)]| Type::Row(columns.iter().map(|(name, ty)| Field::new(*name, ty.clone())).collect());
    let no_rows = |name, param: Type, returns: Type| {
        Function::set(name, [Param::Is(param)], returns, "No rows: there is nothing of this kind.", |_| {
            Ok(Box::new([].into_iter()))
        })
    };
    table.extend(
        VISIBILITY_TESTS.map(|name| {
            Function::scalar(name, [Oid], Bool, "True: every such object is built in.", |_| Ok(true.into()))
        }),
    );
    table.extend(DEFINITIONS.map(|name| {
        Function::scalar(name, [Oid], Text, "`NULL`: there is nothing of this kind.", |_| Ok(Datum::Null))
    }));
    let partition = row(&[("relid", class()), ("parentrelid", class()), ("isleaf", Bool), ("level", Int4)]);
    let grant = row(&[("grantor", Oid), ("grantee", Oid), ("privilege_type", Text), ("is_grantable", Bool)]);
    let option = row(&[("option_name", Text), ("option_value", Text)]);
    let extension = row(&[("name", Name), ("default_version", Text), ("comment", Text)]);
    table.extend([
        Function::set("pg_available_extensions", NO_PARAMS, extension, "No rows: there are none.", |_| {
            Ok(Box::new([].into_iter()))
        }),
        no_rows("pg_partition_ancestors", class(), class()).column_name("relid"),
        no_rows("pg_partition_tree", class(), partition),
        no_rows("aclexplode", Type::array(Text), grant),
        Function::scalar("pg_indexes_size", [class()], Int8, "0: there are no indexes.", |_| Ok(Datum::Int(0))),
        Function::scalar("pg_stat_get_numscans", [Oid], Int8, "0: no scans are counted.", |_| Ok(Datum::Int(0))),
        Function::scalar("pg_tablespace_location", [Oid], Text, "Empty, as for PostgreSQL's own.", |_| Ok("".into())),
        Function::set("pg_options_to_table", [Type::array(Text)], option, "Splits each `name=value`.", |call| {
            let arena = call.arena;
            Ok(Box::new(nested::array_items(call.args[0]).filter_map(Datum::non_null).map(move |option| {
                let (name, value) = option.text().split_once('=').unzip();
                Ok(nested::row(arena, [name.map_or(option, Datum::Text), value.into()]))
            })))
        }),
    ]);
}
