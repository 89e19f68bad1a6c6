//! A session's settings, with the rules by which transactions keep or undo changes.

mod kind;
mod system;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wimble_exec::ExecutionMode;
use wimble_planner::parse::TransactionModes;
use wimble_sql::io::parse_bool;
use wimble_sql::{Dialect, Result, SqlError, bail, datetime, error, quote_ident};
use wimble_storage::options::Options;

pub use self::kind::{Kind, is_utf8, milliseconds, split_names};
pub use self::system::{alter_system, is_alterable};
use self::table::{ISOLATION_LEVELS, READER_OPTIONS, SETTINGS};
pub use self::table::{Setting, find};

/// Drill's options have these prefixes. Under any other, a dotted name is the client's own variable.
const DRILL_PREFIXES: [&str; 4] = ["drill.", "exec.", "planner.", "store."];
/// The modes of a transaction, each with the setting that it starts from.
const TRANSACTION_MODES: [(&str, &str); 3] = [
    ("transaction_isolation", "default_transaction_isolation"),
    ("transaction_read_only", "default_transaction_read_only"),
    ("transaction_deferrable", "default_transaction_deferrable"),
];

const AUTHORIZATION: [&str; 3] = ["session_authorization", "role", "is_superuser"];

/// The values that were set, by the table's spelling of the name.
type Values = Arc<BTreeMap<String, String>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// What `RESET` goes back to: the values given at login.
    initial: Values,
    values: Snapshot,
    system: Values,
    /// Of the catalog that `system` is from.
    system_version: Option<u64>,
    /// What the client was last told, as the session's values and the system's.
    #[serde(skip)]
    reported: Option<[Values; 2]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    current: Values,
    /// What a commit keeps: `current` without `SET LOCAL`.
    lasting: Values,
}

impl Settings {
    pub fn new(user: &str, given: &[(String, String)]) -> Result<Self> {
        let mut settings = Self {
            initial: Values::default(),
            values: Snapshot::default(),
            system: Values::default(),
            system_version: None,
            reported: None,
        };
        settings.store("session_authorization", user, false);
        for (name, value) in given {
            settings.set(name, Some(value), false)?;
        }
        settings.initial = settings.values.lasting.clone();
        Ok(settings)
    }

    /// With no value, resets the setting. A `local` change ends with the transaction.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        let Some(setting) = table::find(name) else {
            if !name.contains('.') || is_drill_option(name) {
                return Err(unrecognized(name));
            }
            let name = name.to_lowercase();
            let initial = self.initial.get(&name).cloned().unwrap_or_default();
            self.store(&name, value.unwrap_or(&initial), local);
            return Ok(());
        };
        let local = local || TRANSACTION_MODES.iter().any(|(mode, _)| *mode == setting.name);
        let value = match value {
            Some(value) => setting.kind.normalize(setting.name, value)?,
            None => {
                self.reset(setting.name, local);
                return Ok(());
            }
        };
        self.store(setting.name, &value, local);
        Ok(())
    }

    fn reset(&mut self, name: &str, local: bool) {
        if let Some(initial) = self.initial.get(name).cloned() {
            return self.store(name, &initial, local);
        }
        Arc::make_mut(&mut self.values.current).remove(name);
        if !local {
            Arc::make_mut(&mut self.values.lasting).remove(name);
        }
    }

    fn store(&mut self, name: &str, value: &str, local: bool) {
        Arc::make_mut(&mut self.values.current).insert(name.into(), value.into());
        if !local {
            Arc::make_mut(&mut self.values.lasting).insert(name.into(), value.into());
        }
    }

    /// The session's user, and the role that it has taken.
    pub fn authorization(&self) -> (&str, Option<&str>) {
        let get = |name| self.values.current.get(name).map(String::as_str);
        (get("session_authorization").unwrap_or_default(), get("role").filter(|role| *role != "none"))
    }

    /// The user that the session was opened for.
    pub fn first_user(&self) -> &str {
        &self.initial["session_authorization"]
    }

    /// Gives a read-only switch, which clients cannot set, the value that is true of the session.
    pub fn note(&mut self, name: &str, is_on: bool) {
        if self.is_on(name) != is_on {
            self.store(name, if is_on { "on" } else { "off" }, false);
        }
    }

    /// The same, for one that no `RESET` undoes.
    pub fn note_at_login(&mut self, name: &str, is_on: bool) {
        self.note(name, is_on);
        self.initial = self.values.lasting.clone();
    }

    /// For `DISCARD ALL`. As in PostgreSQL, `RESET ALL` leaves these.
    pub fn reset_authorization(&mut self) {
        AUTHORIZATION.into_iter().for_each(|name| self.reset(name, false));
    }

    pub fn reset_all(&mut self) {
        let old = self.values.clone();
        let modes = TRANSACTION_MODES.map(|(mode, _)| (mode, self.get(mode).to_owned()));
        self.values = Snapshot { current: self.initial.clone(), lasting: self.initial.clone() };
        for (values, local) in [(old.lasting, false), (old.current, true)] {
            values
                .iter()
                .filter(|(name, _)| AUTHORIZATION.contains(&name.as_str()))
                .for_each(|(name, value)| self.store(name, value, local));
        }
        for (mode, value) in modes {
            self.store(mode, &value, true);
        }
    }

    /// Drill's `RESET ALL` leaves the dialect and the default schema, on which the rest of its script relies.
    pub fn reset_drill_options(&mut self) {
        for setting in SETTINGS.iter().filter(|setting| is_drill_option(setting.name)) {
            self.reset(setting.name, false);
        }
    }

    pub fn show(&self, name: &str) -> Result<&str> {
        match table::find(name) {
            Some(setting) => Ok(value_in(self.layers(), setting)),
            None => self.values.current.get(&name.to_lowercase()).map(String::as_str).ok_or_else(|| unrecognized(name)),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static Setting, &str)> {
        SETTINGS.iter().map(|setting| (setting, value_in(self.layers(), setting)))
    }

    /// What the session has set, by name.
    pub fn own_values(&self) -> BTreeMap<String, String> {
        let mut values = BTreeMap::clone(&self.values.lasting);
        values.remove("is_superuser");
        values
    }

    /// Leaves the system's values, as in a session that has set nothing.
    pub fn forget_own_values(&mut self) {
        for name in self.own_values().keys().filter(|name| table::find(name).is_none_or(is_alterable)) {
            Arc::make_mut(&mut self.initial).remove(name);
            self.reset(name, false);
        }
    }

    fn layers(&self) -> [&Values; 2] {
        [&self.values.current, &self.system]
    }

    /// `None` if it has its default.
    fn changed(&self, name: &str) -> Option<&String> {
        self.layers().into_iter().find_map(|values| values.get(name))
    }

    /// The settings that clients track, where they differ from the last call's.
    pub fn take_changes(&mut self) -> Vec<(&'static str, String)> {
        let before = self.reported.replace(self.layers().map(Arc::clone));
        if before.as_ref().is_some_and(|before| before.iter().zip(self.layers()).all(|(a, b)| Arc::ptr_eq(a, b))) {
            return Vec::new();
        }
        let is_news =
            |setting, value| before.as_ref().is_none_or(|before| value_in(before.each_ref(), setting) != value);
        let changed = self.all().filter(|&(setting, value)| setting.reported && is_news(setting, value));
        changed.map(|(setting, value)| (setting.name, value.to_owned())).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.values.clone()
    }

    pub fn restore(&mut self, snapshot: Snapshot) {
        self.values = snapshot;
    }

    pub fn begin(&mut self) {
        for (mode, default) in TRANSACTION_MODES {
            if let Some(value) = self.changed(default).cloned() {
                self.store(mode, &value, true);
            }
        }
    }

    pub fn commit(&mut self) {
        self.values.current = self.values.lasting.clone();
    }

    fn get(&self, name: &str) -> &str {
        self.show(name).expect("the setting is in the table")
    }

    pub fn is_on(&self, name: &str) -> bool {
        parse_bool(self.get(name)) == Some(true)
    }

    pub fn dialect(&self) -> Dialect {
        if self.get("dialect") == "drill" { Dialect::Drill } else { Dialect::Postgres }
    }

    pub fn execution_mode(&self) -> ExecutionMode {
        match self.get("execution_mode") {
            "interpreted" => ExecutionMode::Interpreted,
            "compiled" => ExecutionMode::Compiled,
            _ => ExecutionMode::Auto,
        }
    }

    pub fn time_zone(&self) -> TimeZone {
        self.changed("TimeZone").and_then(|name| datetime::time_zone(name).ok()).unwrap_or(TimeZone::UTC)
    }

    pub fn writes_iso_intervals(&self) -> bool {
        self.get("IntervalStyle") == "iso_8601"
    }

    pub fn search_path(&self) -> Vec<String> {
        split_names(self.get("search_path")).unwrap_or_default()
    }

    /// A setting that is a limit on time, if it is on.
    pub fn timeout(&self, name: &str) -> Option<Duration> {
        milliseconds(self.changed(name)?).filter(|&millis| millis > 0).map(Duration::from_millis)
    }

    /// A setting that is a limit on a count, if it is on.
    pub fn limit(&self, name: &str) -> Option<usize> {
        self.get(name).parse().ok().filter(|&count| count > 0)
    }

    pub fn max_rows(&self) -> Option<u64> {
        self.limit("exec.query.max_rows").map(|rows| rows as u64)
    }

    /// Whether the client wants messages of this severity.
    pub fn shows(&self, severity: &str) -> bool {
        match self.get("client_min_messages") {
            "error" => false,
            "warning" => severity == "WARNING",
            _ => true,
        }
    }

    pub fn transaction_modes(&self) -> TransactionModes {
        TransactionModes {
            isolation: ISOLATION_LEVELS.iter().copied().find(|&level| level == self.get("transaction_isolation")),
            read_only: Some(self.is_on("transaction_read_only")),
            deferrable: Some(self.is_on("transaction_deferrable")),
        }
    }

    pub fn reads_repeatably(&self) -> bool {
        matches!(self.get("transaction_isolation"), "repeatable read" | "serializable")
    }

    /// The options of file formats that the session has set.
    pub fn reader_options(&self) -> Options {
        let mut options = Options::default();
        for (setting, option) in READER_OPTIONS {
            if table::find(setting).is_some_and(|setting| setting.default != self.get(setting.name)) {
                options.set_default(option, self.get(setting));
            }
        }
        options
    }
}

fn value_in<'a>(layers: [&'a Values; 2], setting: &Setting) -> &'a str {
    layers.into_iter().find_map(|values| values.get(setting.name)).map_or(setting.default, String::as_str)
}

pub fn is_drill_option(name: &str) -> bool {
    DRILL_PREFIXES.iter().any(|prefix| name.to_ascii_lowercase().starts_with(prefix))
}

pub fn check_known(name: &str) -> Result<()> {
    table::find(name).map(drop).ok_or_else(|| unrecognized(name))
}

/// The name as `SHOW` heads its column.
pub fn spelling(name: &str) -> &str {
    table::find(name).map_or(name, |setting| setting.name)
}

/// The text of the list in `SET name = a, b`, or `None` for `DEFAULT`.
pub fn join_values(name: &str, values: &[String]) -> Result<Option<String>> {
    Ok(match (spelling(name), values) {
        (_, []) => None,
        ("search_path", _) => Some(values.iter().map(|value| quote_ident(value)).collect::<Vec<_>>().join(", ")),
        ("DateStyle", _) | (_, [_]) => Some(values.join(", ")),
        (name, _) => bail!(INVALID_PARAMETER_VALUE, "SET {name} takes only one argument"),
    })
}

fn unrecognized(name: &str) -> SqlError {
    error!(UNDEFINED_OBJECT, "unrecognized configuration parameter \"{name}\"")
}
