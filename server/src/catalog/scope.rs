//! The schemas as one statement sees them.

use std::sync::{Arc, OnceLock};

use wimble_planner::parse::Name;
use wimble_sql::{Dialect, Result, error};
use wimble_storage::files::Workspace;
use wimble_storage::plugin::{Plugin, Request};

use super::objects::Relations;
use super::system::{self, SystemSchema};
use crate::engine::{Engine, SERVED};
use crate::session::Backend;
use crate::settings::Settings;

pub struct Scope {
    pub engine: Arc<Engine>,
    pub backend: Arc<Backend>,
    /// As they were when the statement began.
    pub settings: Settings,
    pub(super) relations: OnceLock<Relations>,
}

#[derive(Clone, Copy)]
pub enum Schema<'a> {
    System(&'static SystemSchema),
    /// With its name as a workspace.
    Files(&'a str, &'a Workspace),
}

impl<'a> Schema<'a> {
    /// Its name to Drill's clients.
    pub fn drill_name(self) -> &'a str {
        match self {
            Schema::System(schema) => schema.name,
            Schema::Files(name, _) => name,
        }
    }

    /// Its name to PostgreSQL's clients.
    pub fn name(self) -> &'a str {
        match self.drill_name() {
            SERVED => "public",
            name => name.strip_suffix(".default").unwrap_or(name),
        }
    }

    /// It opens no file.
    pub fn tables(self) -> Result<Vec<String>> {
        match self {
            Schema::System(schema) => Ok(schema.tables().map(|table| table.name.into()).collect()),
            Schema::Files(_, workspace) => workspace.tables(),
        }
    }
}

impl Scope {
    pub fn new(engine: Arc<Engine>, backend: Arc<Backend>) -> Self {
        let settings = backend.settings.lock().clone();
        Self { engine, backend, settings, relations: OnceLock::new() }
    }

    /// A request for a table, with the session's options and nothing else.
    pub fn request(&self) -> Request<'static> {
        Request {
            options: self.settings.reader_options(),
            canceled: self.backend.canceled.clone(),
            ..Request::default()
        }
    }

    pub fn schemas(&self) -> impl Iterator<Item = Schema<'_>> {
        let information_schema = match self.settings.dialect() {
            Dialect::Postgres => &system::INFORMATION_SCHEMA,
            Dialect::Drill => &system::DRILL_INFORMATION_SCHEMA,
        };
        let workspaces = self.engine.workspaces.iter().map(|(name, workspace)| Schema::Files(name, workspace));
        workspaces.chain([information_schema, &system::PG_CATALOG, &system::SYS].map(Schema::System))
    }

    /// Finds a schema by either of its names, in any case. The database's name may come first, and after `USE dfs`
    /// the `dfs` may be left out.
    pub fn schema(&self, name: &str) -> Option<Schema<'_>> {
        self.schema_named(name)
            .or_else(|| self.schema_named(name.strip_prefix(&self.backend.database)?.strip_prefix('.')?))
            .or_else(|| {
                self.settings.search_path().iter().find_map(|plugin| self.schema_named(&format!("{plugin}.{name}")))
            })
    }

    fn schema_named(&self, name: &str) -> Option<Schema<'_>> {
        let name = name.to_lowercase();
        let found = self.schemas().find(|schema| schema.name() == name || schema.drill_name() == name);
        found.or_else(|| matches!(&*name, "dfs" | "dfs.default").then(|| self.schema_named(SERVED))?)
    }

    pub fn existing_schema(&self, name: &str) -> Result<Schema<'_>> {
        self.schema(name).ok_or_else(|| error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"))
    }

    pub fn workspace(&self, name: &str) -> Result<&Workspace> {
        match self.existing_schema(name)? {
            Schema::Files(_, workspace) => Ok(workspace),
            Schema::System(_) => Err(error!(WRONG_OBJECT_TYPE, "schema \"{name}\" holds no files")),
        }
    }

    /// The schemas of `search_path` that exist.
    pub fn chosen_schemas(&self) -> Vec<Schema<'_>> {
        self.settings.search_path().iter().filter_map(|name| self.schema_named(name)).collect()
    }

    /// Where a bare name is looked for: `pg_catalog` comes first, unless `search_path` places it.
    pub fn search_path(&self) -> Vec<Schema<'_>> {
        let mut schemas = self.chosen_schemas();
        if schemas.iter().all(|schema| schema.name() != system::PG_CATALOG.name) {
            schemas.insert(0, Schema::System(&system::PG_CATALOG));
        }
        schemas
    }
}

pub fn dotted(name: &[Name]) -> String {
    name.iter().map(Name::folded).collect::<Vec<_>>().join(".")
}
