//! Drill's `sys` schema.

use wimble_sql::Result;
use wimble_sql::function::Function;

use super::{Rows, SystemTable, row};
use crate::catalog::Scope;

/// The release of Drill whose SQL Wimble speaks. Drivers compare it with Drill's own to choose how to decode values.
const DRILL_VERSION: &str = "1.23.0";

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "drillbits",
        "hostname text = localhost, user_port int4, control_port int4 =?, data_port int4 =?, http_port int4,
         current bool = t, version text, state text = ONLINE",
        |scope| {
            let (port, http_port) = scope.engine.ports.get().copied().unzip();
            Ok(vec![row![port, http_port, version()]])
        },
    ),
    SystemTable::new(
        "functions",
        "name text, signature text, returnType text, source text = built-in, internal bool = f, description text",
        functions,
    ),
    SystemTable::new("memory", "hostname text = localhost, direct_current int8, direct_max int8", |scope| {
        Ok(vec![row![scope.engine.budget.used(), scope.engine.budget.limit()]])
    }),
    SystemTable::new(
        "options",
        "name text, kind text, accessibleScopes text = SESSION, val text, status text, optionScope text, description text",
        options,
    ),
    SystemTable::new("skipped_rows", "file text, line int8, problem text, text text", |scope| {
        let skipped = scope.backend.skipped_rows.lock();
        Ok(skipped.iter().map(|(file, skipped)| row![**file, skipped.line, skipped.problem, skipped.text]).collect())
    }),
    SystemTable::new(
        "version",
        "version text, commit_id text =?, commit_message text =?, commit_time text =?, build_email text =?, build_time text =?",
        |_| Ok(vec![row![version()]]),
    ),
];

fn version() -> String {
    format!("{DRILL_VERSION}-wimble-{}", env!("CARGO_PKG_VERSION"))
}

fn options(scope: &Scope) -> Result<Rows> {
    let rows = scope.settings.all().map(|(setting, value)| {
        let kind = match setting.kind.type_name() {
            "bool" => "BIT",
            "integer" => "BIGINT",
            _ => "VARCHAR",
        };
        let (status, scope) = if value == setting.default { ("DEFAULT", "BOOT") } else { ("CHANGED", "SESSION") };
        row![setting.name, kind, value, status, scope, setting.description]
    });
    Ok(rows.collect())
}

fn functions(scope: &Scope) -> Result<Rows> {
    let dialect = scope.settings.dialect();
    let listed = Function::documented().map(|(_, function)| function);
    let listed = listed.filter(|function| function.dialect.is_none_or(|only| only == dialect));
    Ok(listed
        .map(|function| row![function.name, function.arguments_text(), function.result_text(), function.doc])
        .collect())
}
