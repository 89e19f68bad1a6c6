//! The open sessions, and this one's prepared statements and cursors.

use wimble_sql::{Result, Value};

use super::SystemTable;
use crate::auth::Encryption;
use crate::catalog::Scope;
use crate::catalog::system::{Rows, row};
use crate::session::Status;

/// The columns of `pg_stat_activity` between a session's user and its query.
const ACTIVITY_DETAILS: usize = 10;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "pg_stat_activity",
        "datid oid = 5, datname name, pid int4, leader_pid int4 =?, usesysid oid, usename name,
         application_name text, client_addr text, client_hostname text =?, client_port int4,
         backend_start timestamptz, xact_start timestamptz, query_start timestamptz, state_change timestamptz,
         wait_event_type text, wait_event text, state text, backend_xid oid =?, backend_xmin oid =?,
         query_id int8 =?, query text, backend_type text = client backend",
        activity,
    ),
    SystemTable::new(
        "pg_stat_ssl",
        "pid int4, ssl bool, version text, cipher text, bits int4, client_dn text,
         client_serial numeric =?, issuer_dn text =?",
        tls,
    ),
    SystemTable::new(
        "pg_stat_gssapi",
        "pid int4, gss_authenticated bool, principal text, encrypted bool, credentials_delegated bool = f",
        kerberos,
    ),
    SystemTable::new(
        "pg_prepared_statements",
        "name text, statement text, prepare_time timestamptz, parameter_types _regtype, result_types _regtype,
         from_sql bool, generic_plans int8 = 0, custom_plans int8 =?",
        |scope| Ok(scope.backend.statements.rows()),
    ),
    SystemTable::new(
        "pg_cursors",
        "name text, statement text, is_holdable bool, is_binary bool, is_scrollable bool, creation_time timestamptz",
        |scope| Ok(scope.backend.cursors.rows()),
    ),
];

fn tls(scope: &Scope) -> Result<Rows> {
    let backends = scope.engine.backends.all().into_iter().filter(|backend| scope.rights.oversees(backend));
    let rows = backends.map(|backend| match &backend.credential.encryption {
        Some(Encryption::Tls { version, cipher, client_name }) => {
            let bits = if cipher.contains("AES_128") { 128 } else { 256 };
            row![backend.pid, true, version, cipher, bits, client_name.as_ref().map(|name| format!("/CN={name}"))]
        }
        _ => [row![backend.pid, false], vec![Value::Null; 4]].concat(),
    });
    Ok(rows.collect())
}

fn kerberos(scope: &Scope) -> Result<Rows> {
    let backends = scope.engine.backends.all().into_iter().filter(|backend| scope.rights.oversees(backend));
    let rows = backends.map(|backend| {
        let principal = backend.credential.system_user.as_ref().and_then(|name| name.strip_prefix("kerberos:"));
        row![
            backend.pid,
            principal.is_some(),
            principal,
            matches!(backend.credential.encryption, Some(Encryption::Kerberos))
        ]
    });
    Ok(rows.collect())
}

fn activity(scope: &Scope) -> Result<Rows> {
    let rows = scope.engine.backends.all().into_iter().map(|backend| {
        let who = row![backend.database, backend.pid, backend.credential.role, backend.user];
        if !scope.rights.oversees(&backend) {
            return [who, vec![Value::Null; ACTIVITY_DETAILS], row!["<insufficient privilege>"]].concat();
        }
        let activity = backend.activity.lock().clone();
        let state = match activity.status {
            _ if activity.running => "active",
            Status::Idle => "idle",
            Status::InTransaction => "idle in transaction",
            Status::Failed => "idle in transaction (aborted)",
        };
        let is_blocked = !scope.engine.database.locks.blockers(backend.pid).is_empty();
        let wait = match scope.engine.queues.iter().find(|queue| queue.is_waiting(backend.pid)) {
            Some(queue) => Some(("Queue", queue.name)),
            None if activity.running => is_blocked.then_some(("Lock", "relation")),
            None => Some(("Client", "ClientRead")),
        };
        let (wait_type, wait) = wait.unzip();
        let application = backend.settings.lock().show("application_name").ok().map(String::from);
        let (address, port) = backend.addresses.map(|[client, _]| (client.ip().to_string(), client.port())).unzip();
        let changed = activity.statement_start.max(activity.statement_end).unwrap_or(backend.started);
        [
            who,
            row![application, address, port, backend.started],
            row![activity.transaction_start, activity.statement_start, changed, wait_type, wait, state, activity.text],
        ]
        .concat()
    });
    Ok(rows.collect())
}
