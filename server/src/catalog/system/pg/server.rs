//! The database and its settings.

use wimble_sql::datetime::{Interval, MICROS_PER_SECOND};
use wimble_sql::{Datum, Result};

use super::SystemTable;
use crate::catalog::Scope;
use crate::catalog::system::{Rows, row};
use crate::settings::{Kind, milliseconds};

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "pg_database",
        "oid oid = 5, datname name, datdba oid = 10, encoding int4 = 6, datlocprovider char = c,
         datistemplate bool = f, datallowconn bool = t, dathasloginevt bool = f, datconnlimit int4 = -1,
         datfrozenxid oid = 0, datminmxid oid = 0, dattablespace oid = 1663, datcollate text = C,
         datctype text = C.UTF-8, datlocale text =?, daticurules text =?, datcollversion text =?, datacl _text =?",
        |scope| Ok(vec![row![scope.backend.database]]),
    )
    .with_hidden("daticulocale text =?")
    .with_oid(1262),
    SystemTable::new(
        "pg_tablespace",
        "oid oid, spcname name, spcowner oid = 10, spcacl _text =?, spcoptions _text =?",
        |_| Ok(vec![row![1663, "pg_default"]]),
    )
    .with_oid(1213),
    SystemTable::new(
        "pg_settings",
        "name text, setting text, unit text, category text =?, short_desc text, extra_desc text =?, context text,
         vartype text, source text, min_val text =?, max_val text =?, enumvals _text, boot_val text,
         reset_val text =?, sourcefile text =?, sourceline int4 =?, pending_restart bool = f",
        settings,
    ),
    SystemTable::new("pg_timezone_names", "name text, abbrev text, utc_offset interval, is_dst bool", time_zones),
];

fn settings(scope: &Scope) -> Result<Rows> {
    let rows = scope.settings.all().map(|(setting, value)| {
        let (shown, unit) = match (&setting.kind, milliseconds(value)) {
            (Kind::Duration, Some(millis)) => (millis.to_string(), Some("ms")),
            _ => (value.to_owned(), None),
        };
        let context = if matches!(setting.kind, Kind::ReadOnly) { "internal" } else { "user" };
        let source = if value == setting.default { "default" } else { "session" };
        let choices = if let Kind::OneOf(choices) = setting.kind { Some(choices.to_vec()) } else { None };
        row![
            setting.name,
            shown,
            unit,
            setting.description,
            context,
            setting.kind.type_name(),
            source,
            choices,
            setting.default
        ]
    });
    Ok(rows.collect())
}

fn time_zones(_: &Scope) -> Result<Rows> {
    let (zones, now) = (jiff::tz::db(), jiff::Timestamp::now());
    let rows = zones.available().filter_map(|name| {
        let zone = zones.get(name.as_str()).ok()?;
        let info = zone.to_offset_info(now);
        let offset = Interval { months: 0, days: 0, micros: i64::from(info.offset().seconds()) * MICROS_PER_SECOND };
        Some(
            [row![name.as_str(), info.abbreviation()], vec![Datum::from(offset).to_value()], row![info.dst().is_dst()]]
                .concat(),
        )
    });
    Ok(rows.collect())
}
