//! The storage plugins as one statement sees them. A source is asked nothing until the statement needs it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value as Json;
use wimble_planner::parse::{Name, Quoting};
use wimble_sources::DEFAULT_SCHEMA;
use wimble_sql::{Cancel, Field, Result, SqlError};
use wimble_storage::options::{Hints, NamedFormat};
use wimble_storage::plugin::{Plugin, Request, Source};

use super::{Schema, Scope};
use crate::engine::Engine;
use crate::plugins::{Connection, DFS, is_enabled};

/// An enabled plugin.
pub struct Mount {
    pub name: String,
    config: Arc<Json>,
    engine: Arc<Engine>,
    cancel: Cancel,
    connection: OnceLock<Result<Arc<Connection>>>,
}

/// A schema of a plugin, which may turn out not to exist.
pub struct Mounted {
    pub mount: Arc<Mount>,
    /// With the plugin's name first.
    pub name: String,
    plugin: OnceLock<Result<Option<Arc<dyn Plugin>>>>,
}

#[derive(Default)]
pub(super) struct Mounts {
    enabled: OnceLock<Vec<Arc<Mount>>>,
    listed: OnceLock<Vec<Mounted>>,
    named: Chain,
    /// For each plugin that browsing could not ask, a notice.
    unanswered: Mutex<BTreeMap<String, String>>,
}

/// A list that grows while its items are borrowed.
#[derive(Default)]
struct Chain(OnceLock<Box<(Mounted, Chain)>>);

/// By a schema's full name, what [`Scope::table_paths`] gives.
pub(super) type Browsed = BTreeMap<String, BTreeMap<String, Option<String>>>;

impl Mount {
    pub fn kind(&self) -> &str {
        self.config["type"].as_str().unwrap_or_default()
    }

    /// Its schemas are known without asking anyone.
    fn is_files(&self) -> bool {
        self.kind() == "file"
    }

    fn connection(&self) -> Result<Arc<Connection>> {
        self.connection.get_or_init(|| self.engine.plugins.connection(&self.name, &self.config)).clone()
    }

    fn blame(&self, error: SqlError) -> SqlError {
        self.connection().map_or_else(|failure| failure, |connection| connection.secrets.blame(&self.name, error))
    }

    fn schema(self: &Arc<Self>, short_name: &str) -> Mounted {
        let short_name = if self.is_files() { &short_name.to_lowercase() } else { short_name };
        Mounted { mount: self.clone(), name: full_name(&self.name, short_name), plugin: OnceLock::new() }
    }
}

fn full_name(plugin: &str, schema: &str) -> String {
    format!("{plugin}.{}", if schema.is_empty() { DEFAULT_SCHEMA } else { schema })
}

impl Mounted {
    fn short_name(&self) -> &str {
        &self.name[self.mount.name.len() + 1..]
    }

    /// As in Drill, a name in another case will do if there is none in the same.
    fn plugin(&self) -> Result<Option<&dyn Plugin>> {
        let find = || {
            let (connector, cancel) = (self.mount.connection()?.connector.clone(), &self.mount.cancel);
            if let Some(plugin) = connector.schema(self.short_name(), cancel)? {
                return Ok(Some(plugin));
            }
            let alike =
                connector.schemas(cancel)?.into_iter().find(|name| name.eq_ignore_ascii_case(self.short_name()));
            alike.map_or(Ok(None), |name| connector.schema(&name, cancel))
        };
        let found = self.plugin.get_or_init(|| find().map_err(|error| self.mount.blame(error)));
        found.as_ref().map(Option::as_deref).map_err(SqlError::clone)
    }

    /// One that cannot be reached may well exist, and says why it cannot when it is used.
    pub fn is_absent(&self) -> bool {
        matches!(self.plugin(), Ok(None))
    }

    pub fn check_reachable(&self) -> Result<()> {
        self.plugin().map(drop)
    }

    fn as_schema(&self) -> Schema<'_> {
        let workspace = self.mount.is_files().then(|| self.plugin().ok()??.as_workspace()).flatten();
        workspace.map_or(Schema::Source(self), |workspace| Schema::Files(&self.name, workspace))
    }

    pub fn tables(&self) -> Result<Vec<String>> {
        self.plugin()?.map_or(Ok(Vec::new()), |plugin| plugin.tables().map_err(|error| self.mount.blame(error)))
    }

    /// The one table that a name can stand for.
    pub fn table_named(&self, name: &Name) -> Result<Option<String>> {
        let (mut tables, wanted) = (self.tables()?, name.folded());
        let is_exact = name.quoting == Quoting::Double || tables.contains(&wanted);
        tables.retain(|table| if is_exact { *table == wanted } else { table.eq_ignore_ascii_case(&wanted) });
        Ok(tables.pop().filter(|_| tables.is_empty()))
    }

    pub fn open(&self, name: &str, request: &Request) -> Result<Option<Arc<dyn Source>>> {
        self.plugin()?.map_or(Ok(None), |plugin| plugin.open(name, request).map_err(|error| self.mount.blame(error)))
    }
}

impl Scope {
    fn enabled(&self) -> &[Arc<Mount>] {
        self.mounts.enabled.get_or_init(|| {
            let defined = self.engine.plugins.defined(&self.objects).unwrap_or_default();
            let mount = |(name, config)| {
                let (engine, cancel) = (self.engine.clone(), self.backend.cancel());
                Arc::new(Mount { name, config, engine, cancel, connection: OnceLock::new() })
            };
            let enabled: Vec<_> = defined.into_iter().filter(|(_, config)| is_enabled(config)).map(mount).collect();
            self.engine.plugins.keep_only(|name| enabled.iter().any(|mount| mount.name == name));
            enabled
        })
    }

    pub fn mount(&self, name: &str) -> Option<&Arc<Mount>> {
        self.enabled().iter().find(|mount| mount.name == name.to_lowercase())
    }

    /// The formats that were added to `dfs`, which hold for its built-in workspaces too.
    pub(super) fn added_formats(&self, workspace: &str) -> Result<Option<Arc<[NamedFormat]>>> {
        let dfs = self.mount(DFS).filter(|_| workspace.starts_with("dfs."));
        dfs.map(|dfs| wimble_sources::configured_formats(DFS, &dfs.config)).transpose()
    }

    pub(super) fn mounted_named(&self, name: &str) -> Option<Schema<'_>> {
        let (plugin, short_name) = name.split_once('.').unwrap_or((name, DEFAULT_SCHEMA));
        let mount = self.mount(plugin)?;
        let (wanted, mut chain) = (mount.schema(short_name).name, &self.mounts.named);
        loop {
            let (mounted, rest) = &**chain.0.get_or_init(|| Box::new((mount.schema(short_name), Chain::default())));
            if mounted.name == wanted {
                return (!mount.is_files() || !mounted.is_absent()).then(|| mounted.as_schema());
            }
            chain = rest;
        }
    }

    /// A source that has never answered has only the schema of its own name.
    pub(super) fn mounted_schemas(&self) -> impl Iterator<Item = Schema<'_>> {
        let list = || {
            let ask = |mount: &Arc<Mount>| {
                let connection = mount.connection()?;
                let connector = connection.connector.clone();
                Ok(connection.browser.schemas.ask((), move || connector.schemas(&Cancel::default())))
            };
            let (questions, mut listed) = (Vec::from_iter(self.enabled().iter().map(ask)), Vec::new());
            for (mount, question) in self.enabled().iter().zip(questions) {
                match self.answer(mount, question.map(|question| question.wait(&mount.cancel))) {
                    Some(names) => listed.extend(names.iter().map(|name| mount.schema(name))),
                    None => listed.push(mount.schema(DEFAULT_SCHEMA)),
                }
            }
            listed
        };
        // Nothing is asked unless the caller reads this far.
        std::iter::once(()).flat_map(move |()| self.mounts.listed.get_or_init(list)).map(Mounted::as_schema)
    }

    /// The tables of every plugin. A schema that cannot be listed has none.
    pub(super) fn browse_tables(&self) -> Browsed {
        let ask = |mount: &Arc<Mount>| {
            let (connection, name) = (mount.connection()?, mount.name.clone());
            let connector = connection.connector.clone();
            Ok(connection.browser.tables.ask((), move || {
                let (never, mut failure, mut tables) = (Cancel::default(), None, Browsed::new());
                for schema in connector.schemas(&never)? {
                    match connector.schema(&schema, &never).and_then(|plugin| plugin.as_deref().map(paths).transpose())
                    {
                        Ok(paths) => _ = tables.insert(full_name(&name, &schema), paths.unwrap_or_default()),
                        Err(error) => failure = Some(error),
                    }
                }
                failure.filter(|_| tables.is_empty()).map_or(Ok(tables), Err)
            }))
        };
        let questions = Vec::from_iter(self.enabled().iter().map(ask));
        self.mounted_schemas().next();
        let answers = self.enabled().iter().zip(questions);
        let answers =
            answers.filter_map(|(mount, question)| self.answer(mount, question.map(|it| it.wait(&mount.cancel))));
        answers.flat_map(Arc::unwrap_or_clone).collect()
    }

    /// `None` unless the schema is a plugin's.
    pub(super) fn browse_columns(&self, schema: Schema, table: &str) -> Option<Vec<Field>> {
        let (plugin, short_name) = schema.drill_name().split_once('.').filter(|_| self.is_mounted(schema))?;
        let (mount, key) = (self.mount(plugin)?, (short_name.to_owned(), table.to_owned(), self.rights.role));
        let Request { mut options, admit, .. } = self.request_in(schema);
        options.schema = self.declared_for(schema, table);
        let ask = |connection: Arc<Connection>| {
            let connector = connection.connector.clone();
            let question = connection.browser.columns.ask(key.clone(), move || {
                let hints = Hints { preview_rows: Some(0), ..Hints::default() };
                let request = Request { options, hints, admit, exact_name: true, ..Request::default() };
                let table = connector.schema(&key.0, &request.cancel)?.map(|plugin| plugin.open(&key.1, &request));
                Ok(table
                    .transpose()?
                    .flatten()
                    .map(|it| it.fields()[..it.visible_fields()].to_vec())
                    .unwrap_or_default())
            });
            question.wait(&mount.cancel)
        };
        Some(self.answer(mount, mount.connection().map(ask)).map(Arc::unwrap_or_clone).unwrap_or_default())
    }

    fn declared_for(&self, schema: Schema, table: &str) -> Vec<Field> {
        let mut declared = self.objects.declared.iter().filter(|(place, _)| place.workspace == schema.drill_name());
        let found = declared.find(|(place, _)| place.path == table.trim_start_matches('/'));
        found.map(|(_, fields)| fields.clone()).unwrap_or_default()
    }

    pub fn is_mounted(&self, schema: Schema) -> bool {
        match schema {
            Schema::Files(name, _) => !self.engine.workspaces.contains_key(name),
            other => matches!(other, Schema::Source(_)),
        }
    }

    fn answer<V>(&self, mount: &Arc<Mount>, outcome: Result<(Option<V>, Option<SqlError>)>) -> Option<V> {
        let (answer, failure) = outcome.unwrap_or_else(|error| (None, Some(error)));
        if let Some(failure) = failure.filter(|_| self.may_use(Schema::Source(&mount.schema(DEFAULT_SCHEMA)))) {
            let notice = format!("this list may be incomplete: {}", mount.blame(failure).message);
            self.mounts.unanswered.lock().insert(mount.name.clone(), notice);
        }
        answer
    }

    /// What to tell the client of the sources that browsing has left out so far.
    pub fn unanswered(&self) -> Vec<String> {
        self.mounts.unanswered.lock().values().cloned().collect()
    }
}

fn paths(plugin: &dyn Plugin) -> Result<BTreeMap<String, Option<String>>> {
    match plugin.as_workspace() {
        Some(workspace) => workspace.table_paths(),
        None => Ok(plugin.tables()?.into_iter().map(|name| (name, None)).collect()),
    }
}
