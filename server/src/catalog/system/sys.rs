//! Drill's `sys` schema.

use wimble_raft::{Health, Member, MemberState};
use wimble_sql::Result;
use wimble_sql::function::Function;
use wimble_storage::pool;
use wimble_system::resident;

use super::{Rows, SystemTable, row};
use crate::auth::Encryption;
use crate::catalog::Scope;
use crate::engine::Engine;

/// The release of Drill whose SQL Wimble speaks. Drivers compare it with Drill's own to choose how to decode values.
const DRILL_VERSION: &str = "1.23.0";

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "boot",
        "name text, kind text = BIGINT, accessibleScopes text = BOOT, val text, status text = BOOT, optionScope text = BOOT",
        |scope| {
            let ports =
                scope.engine.ports.get().into_iter().flat_map(|&(port, http)| [("port", port), ("http-port", http)]);
            let sizes = [("threads", pool::threads()), ("memory-limit", scope.engine.budget.limit())];
            let values = sizes.into_iter().chain(ports.map(|(name, port)| (name, port.into())));
            Ok(values.map(|(name, value)| row![name, value.to_string()]).collect())
        },
    ),
    SystemTable::new(
        "connections",
        "user text, targetUser text, client text, drillbit text = localhost, established timestamptz, duration text,
         queries int8, isAuthenticated bool = t, isEncrypted bool, usingSSL bool, session text",
        connections,
    ),
    SystemTable::new(
        "drillbits",
        "hostname text, user_port int4, control_port int4, data_port int4, http_port int4, current bool, version text,
         state text",
        drillbits,
    ),
    SystemTable::new(
        "functions",
        "name text, signature text, returnType text, source text, internal bool = f, description text",
        functions,
    ),
    SystemTable::new(
        "memory",
        "hostname text, user_port int4, direct_current int8, direct_max int8, query_current int8,
         code_current int8, spill_current int8, resident_current int8",
        |scope| {
            let Engine { budget, executor, .. } = &*scope.engine;
            let (queries, code, spilled) = (executor.budget.used(), executor.code_bytes(), executor.spilled_bytes());
            let resident = resident().map(|resident| resident.total);
            Ok(vec![row![
                hostname(scope),
                user_port(scope),
                budget.used(),
                budget.limit(),
                queries,
                code,
                spilled,
                resident
            ]])
        },
    ),
    SystemTable::new("nodes", "address text, id text, state text, role text, version text, current bool", nodes),
    SystemTable::new(
        "options",
        "name text, kind text, accessibleScopes text = ALL, val text, status text, optionScope text, description text",
        options,
    ),
    SystemTable::new("skipped_rows", "file text, line int8, problem text, text text", |scope| {
        let skipped = scope.backend.skipped_rows.lock();
        Ok(skipped.iter().map(|(file, skipped)| row![**file, skipped.line, skipped.problem, skipped.text]).collect())
    }),
    SystemTable::new("storage", "name text, type text, enabled bool, config text", |scope| {
        scope.rights.require_admin("list storage plugins")?;
        let shown = scope.engine.plugins.shown(&scope.objects)?;
        Ok(shown
            .iter()
            .map(|(name, it)| row![name, it["type"].as_str(), it["enabled"] == true, it.to_string()])
            .collect())
    }),
    SystemTable::new("threads", "hostname text, user_port int4, total_threads int8, busy_threads int8", |scope| {
        Ok(vec![row![hostname(scope), user_port(scope), pool::threads(), pool::busy_threads()]])
    }),
    SystemTable::new(
        "version",
        "version text, commit_id text =?, commit_message text =?, commit_time text =?, build_email text =?, build_time text =?",
        |_| Ok(vec![row![version()]]),
    ),
];

fn version() -> String {
    version_of(env!("CARGO_PKG_VERSION"))
}

fn version_of(release: &str) -> String {
    format!("{DRILL_VERSION}-wimble-{release}")
}

fn state_name(health: Health) -> &'static str {
    match health {
        Health::Up => "ONLINE",
        Health::Draining => "QUIESCENT",
        Health::Down => "OFFLINE",
    }
}

/// As in Drill, a node that is down is not listed.
fn drillbits(scope: &Scope) -> Result<Rows> {
    let members = scope.engine.cluster.get().map(|cluster| (cluster.id(), cluster.members()));
    let Some((own, members)) = members.filter(|(_, members)| !members.is_empty()) else {
        let ((port, http_port), none) = (scope.engine.ports.get().copied().unzip(), None::<u16>);
        return Ok(vec![row!["localhost", port, none, none, http_port, true, version(), state_name(Health::Up)]]);
    };
    let rows = members.iter().filter(|state| state.health != Health::Down || state.id == own).map(|state| {
        let Member { address, user_port, http_port, version } = &state.member;
        let (host, port) = split_address(address);
        row![host, *user_port, port, port, *http_port, state.id == own, version_of(version), state_name(state.health)]
    });
    Ok(rows.collect())
}

fn nodes(scope: &Scope) -> Result<Rows> {
    let Some(cluster) = scope.engine.cluster.get() else { return Ok(Vec::new()) };
    let rows = cluster.members().into_iter().map(|MemberState { id, member, health, votes, leads }| {
        // Only a leader tells a node of the others.
        let (is_own, is_informed) = (id == cluster.id(), cluster.is_joined());
        let state = if is_own || is_informed { state_name(health) } else { "UNKNOWN" };
        let role = if leads && is_informed {
            "leader"
        } else if votes {
            "voter"
        } else {
            "learner"
        };
        row![member.address, format!("{id:016x}"), state, role, member.version, is_own]
    });
    Ok(rows.collect())
}

fn split_address(address: &str) -> (&str, Option<u16>) {
    address.rsplit_once(':').map_or((address, None), |(host, port)| (host, port.parse().ok()))
}

/// As `sys.drillbits` has it.
fn hostname(scope: &Scope) -> String {
    let own = scope.engine.cluster.get().and_then(|it| it.members().into_iter().find(|state| state.id == it.id()));
    own.map_or("localhost".into(), |own| split_address(&own.member.address).0.into())
}

fn user_port(scope: &Scope) -> Option<u16> {
    scope.engine.ports.get().map(|(port, _)| *port)
}

fn connections(scope: &Scope) -> Result<Rows> {
    let now = jiff::Timestamp::now().as_microsecond();
    let rows =
        scope.engine.backends.all().into_iter().filter(|backend| scope.rights.oversees(backend)).map(|backend| {
            let client = backend.addresses.map(|[client, _]| client.ip().to_string());
            let duration = format!("{:#}", jiff::SignedDuration::from_millis((now - backend.started) / 1000));
            let statements = backend.activity.lock().statements;
            let encryption = &backend.credential.encryption;
            let is_tls = matches!(encryption, Some(Encryption::Tls { .. }));
            let target = backend.settings.lock().authorization().0.to_owned();
            row![
                backend.user,
                target,
                client,
                backend.started,
                duration,
                statements,
                encryption.is_some(),
                is_tls,
                backend.pid.to_string()
            ]
        });
    Ok(rows.collect())
}

fn options(scope: &Scope) -> Result<Rows> {
    let rows = scope.settings.all().map(|(setting, value)| {
        let kind = match setting.kind.type_name() {
            "bool" => "BIT",
            "integer" => "BIGINT",
            _ => "VARCHAR",
        };
        let status = if value == setting.default { "DEFAULT" } else { "CHANGED" };
        row![setting.name, kind, value, status, scope.settings.origin(setting), setting.description]
    });
    Ok(rows.collect())
}

fn functions(scope: &Scope) -> Result<Rows> {
    let dialect = scope.settings.dialect();
    let listed = Function::documented().map(|(_, function)| function);
    let listed = listed.filter(|function| function.dialect.is_none_or(|only| only == dialect));
    let listed = listed.map(|it| row![it.name, it.arguments_text(), it.result_text(), "built-in", it.doc]);
    let created = scope.listed_functions()?.into_iter().map(|it| {
        row![it.function.name, it.arguments_text(true), it.result_text(), it.function.body.language(), None::<&str>]
    });
    Ok(listed.chain(created).collect())
}
