//! The database, its one role, its settings and its sessions.

use wimble_sql::Result;

use super::SystemTable;
use crate::catalog::system::{Reading, Rows, row};
use crate::session::Status;
use crate::settings::{Kind, milliseconds};

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "pg_database",
        "oid oid = 5, datname name, datdba oid = 10, encoding int4 = 6, datlocprovider char = c,
         datistemplate bool = f, datallowconn bool = t, dathasloginevt bool = f, datconnlimit int4 = -1,
         datfrozenxid oid = 0, datminmxid oid = 0, dattablespace oid = 1663, datcollate text = C,
         datctype text = C.UTF-8, datlocale text =?, daticurules text =?, datcollversion text =?, datacl _text =?",
        |reading| Ok(vec![row![reading.scope.backend.database]]),
    )
    .with_oid(1262),
    SystemTable::new(
        "pg_tablespace",
        "oid oid, spcname name, spcowner oid = 10, spcacl _text =?, spcoptions _text =?",
        |_| Ok(vec![row![1663, "pg_default"]]),
    )
    .with_oid(1213),
    SystemTable::new(
        "pg_roles",
        "rolname name, rolsuper bool = t, rolinherit bool = t, rolcreaterole bool = f, rolcreatedb bool = f,
         rolcanlogin bool = t, rolreplication bool = f, rolconnlimit int4 = -1, rolpassword text =?,
         rolvaliduntil timestamptz =?, rolbypassrls bool = f, rolconfig _text =?, oid oid = 10",
        user_name,
    ),
    SystemTable::new(
        "pg_user",
        "usename name, usesysid oid = 10, usecreatedb bool = f, usesuper bool = t, userepl bool = f,
         usebypassrls bool = f, passwd text =?, valuntil timestamptz =?, useconfig _text =?",
        user_name,
    ),
    SystemTable::new(
        "pg_settings",
        "name text, setting text, unit text, category text =?, short_desc text, extra_desc text =?, context text,
         vartype text, source text, min_val text =?, max_val text =?, enumvals _text, boot_val text,
         reset_val text =?, sourcefile text =?, sourceline int4 =?, pending_restart bool = f",
        settings,
    ),
    SystemTable::new(
        "pg_stat_activity",
        "datid oid = 5, datname name, pid int4, leader_pid int4 =?, usesysid oid = 10, usename name,
         application_name text, client_addr text =?, client_hostname text =?, client_port int4 =?,
         backend_start timestamptz, xact_start timestamptz, query_start timestamptz, state_change timestamptz =?,
         wait_event_type text =?, wait_event text =?, state text, backend_xid oid =?, backend_xmin oid =?,
         query_id int8 =?, query text, backend_type text = client backend",
        activity,
    ),
];

fn user_name(reading: &Reading) -> Result<Rows> {
    Ok(vec![row![reading.scope.backend.user]])
}

fn settings(reading: &Reading) -> Result<Rows> {
    let rows = reading.scope.settings.all().map(|(setting, value)| {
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

fn activity(reading: &Reading) -> Result<Rows> {
    let rows = reading.scope.engine.backends.all().into_iter().map(|backend| {
        let activity = backend.activity.lock().clone();
        let state = match activity.status {
            _ if activity.running => "active",
            Status::Idle => "idle",
            Status::InTransaction => "idle in transaction",
            Status::Failed => "idle in transaction (aborted)",
        };
        let application = backend.settings.lock().show("application_name").ok().map(String::from);
        [
            row![backend.database, backend.pid, backend.user, application, backend.started],
            row![activity.transaction_start, activity.statement_start, state, activity.text],
        ]
        .concat()
    });
    Ok(rows.collect())
}
