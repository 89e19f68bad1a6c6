//! The schemas as one statement sees them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use wimble_planner::parse::{Name, Quoting};
use wimble_sql::{Dialect, Result, error};
use wimble_storage::files::Workspace;
use wimble_storage::plugin::Request;

use super::mounts::{Mounted, Mounts};
use super::relations::Relations;
use super::system::{self, SystemSchema};
use crate::auth::{FileGuard, Rights};
use crate::database::{Namespace, Objects, is_temporary};
use crate::engine::{Engine, SERVED};
use crate::functions::Routines;
use crate::session::Backend;
use crate::settings::Settings;

pub struct Scope {
    pub engine: Arc<Engine>,
    pub backend: Arc<Backend>,
    /// As they were when the statement began.
    pub settings: Settings,
    /// What statements have created, as this one sees it.
    pub objects: Arc<Objects>,
    /// Those of the current role.
    pub rights: Rights,
    pub(super) file_guard: OnceLock<Option<Arc<FileGuard>>>,
    pub(super) relations: OnceLock<Relations>,
    pub(super) mounts: Mounts,
    pub routines: Routines,
}

#[derive(Clone, Copy)]
pub enum Schema<'a> {
    System(&'static SystemSchema),
    /// With its name as a workspace.
    Files(&'a str, &'a Workspace),
    Created(u32, &'a str),
    /// Of a storage plugin, and not a workspace.
    Source(&'a Mounted),
}

impl<'a> Schema<'a> {
    /// Its name to Drill's clients.
    pub fn drill_name(self) -> &'a str {
        match self {
            Schema::System(schema) => schema.name,
            Schema::Files(name, _) | Schema::Created(_, name) => name,
            Schema::Source(schema) => &schema.name,
        }
    }

    /// Its name to PostgreSQL's clients.
    pub fn name(self) -> &'a str {
        match self {
            Schema::Files(SERVED, _) => "public",
            Schema::Files(..) | Schema::Source(_) => {
                self.drill_name().strip_suffix(".default").unwrap_or(self.drill_name())
            }
            _ => self.drill_name(),
        }
    }

    /// `None` if nothing can be created in it.
    pub fn namespace(self) -> Option<Namespace> {
        match self {
            Schema::System(_) | Schema::Source(_) => None,
            Schema::Files(name, _) => Some(Namespace::Workspace(name.into())),
            Schema::Created(oid, _) => Some(Namespace::Created(oid)),
        }
    }
}

impl Scope {
    pub fn new(engine: Arc<Engine>, backend: Arc<Backend>, objects: Arc<Objects>) -> Self {
        let settings = backend.settings.lock().clone();
        let rights = backend.rights_in(&objects, &settings);
        Self {
            engine,
            backend,
            settings,
            objects,
            rights,
            file_guard: OnceLock::new(),
            relations: OnceLock::new(),
            mounts: Mounts::default(),
            routines: Routines::default(),
        }
    }

    /// A request for a table, with the session's options and nothing else.
    pub fn request(&self) -> Request<'static> {
        let admit = self.admit(&self.rights, None);
        Request { options: self.settings.reader_options(), cancel: self.backend.cancel(), admit, ..Request::default() }
    }

    /// The names of a schema's tables and views that the role is shown, in order. It opens no file.
    pub fn tables(&self, schema: Schema) -> Result<Vec<String>> {
        let tables = self.table_paths(self.usable(schema)?)?.into_iter();
        Ok(tables.filter(|(name, path)| self.shows(schema, name, path.as_deref())).map(|(name, _)| name).collect())
    }

    /// Each table's name, with the path of the one file or folder that it stands for, if there is one.
    pub fn table_paths(&self, schema: Schema) -> Result<BTreeMap<String, Option<String>>> {
        let mut tables = match schema {
            Schema::System(schema) => schema.tables().map(|table| (table.name.into(), None)).collect(),
            Schema::Files(_, workspace) => {
                let name = |text: &String| Name { text: text.clone(), quoting: Quoting::Double };
                let mut tables = workspace.table_paths()?;
                tables.retain(|text, _| !self.is_withheld(schema, workspace, &name(text)).unwrap_or(false));
                tables
            }
            Schema::Source(schema) => schema.tables()?.into_iter().map(|name| (name, None)).collect(),
            Schema::Created(..) => BTreeMap::new(),
        };
        for relation in schema.namespace().into_iter().flat_map(|namespace| self.objects.relations_in(namespace)) {
            tables.entry(relation.name.to_string()).or_default();
        }
        Ok(tables)
    }

    /// Those that the role may use.
    pub fn schemas(&self) -> impl Iterator<Item = Schema<'_>> {
        self.all_schemas().filter(|schema| self.may_use(*schema))
    }

    pub fn all_schemas(&self) -> impl Iterator<Item = Schema<'_>> {
        self.own_schemas().chain(self.mounted_schemas())
    }

    /// Those that are not a storage plugin's.
    pub fn own_schemas(&self) -> impl Iterator<Item = Schema<'_>> {
        self.fixed_schemas().chain(self.objects.schemas().map(|(oid, name)| Schema::Created(oid, name)))
    }

    pub fn schema_for(&self, namespace: &Namespace) -> Option<Schema<'_>> {
        match namespace {
            Namespace::Workspace(name) => {
                let fixed = self.engine.workspaces.get_key_value(&**name).map(|(name, it)| Schema::Files(name, it));
                fixed.or_else(|| self.mounted_named(name))
            }
            Namespace::Created(oid) => self.objects.schema_name(*oid).map(|name| Schema::Created(*oid, name)),
        }
    }

    pub fn temporary_schema(&self) -> Option<Schema<'_>> {
        self.objects
            .schema_named(&temporary_schema_name(self.backend.pid))
            .map(|(oid, name)| Schema::Created(oid, name))
    }

    pub fn is_others_temporary(&self, schema: u32) -> bool {
        is_temporary(schema)
            && self.objects.schema_name(schema).is_some_and(|name| name != temporary_schema_name(self.backend.pid))
    }

    fn fixed_schemas(&self) -> impl Iterator<Item = Schema<'_>> {
        let information_schema = match self.settings.dialect() {
            Dialect::Postgres => &system::INFORMATION_SCHEMA,
            Dialect::Drill => &system::DRILL_INFORMATION_SCHEMA,
        };
        let workspaces = self.engine.workspaces.iter().map(|(name, workspace)| Schema::Files(name, workspace));
        workspaces.chain([information_schema, &system::PG_CATALOG, &system::SYS].map(Schema::System))
    }

    /// Finds a schema by either of its names, in any case unless it was created. The database's name may come first, and after `USE dfs`
    /// the `dfs` may be left out.
    pub fn schema(&self, name: &str) -> Option<Schema<'_>> {
        let find =
            |name: &str| self.schema_named(name).filter(|it| !matches!(it, Schema::Source(it) if it.is_absent()));
        find(name)
            .or_else(|| find(name.strip_prefix(&self.backend.database)?.strip_prefix('.')?))
            .or_else(|| self.settings.search_path().iter().find_map(|plugin| find(&format!("{plugin}.{name}"))))
    }

    pub fn schema_named(&self, name: &str) -> Option<Schema<'_>> {
        if name == "pg_temp" {
            return self.temporary_schema();
        }
        if let Some((oid, name)) = self.objects.schema_named(name) {
            return Some(Schema::Created(oid, name));
        }
        let (written, name) = (name, name.to_lowercase());
        let found = self.fixed_schemas().find(|schema| schema.name() == name || schema.drill_name() == name);
        found.or_else(|| {
            if matches!(&*name, "dfs" | "dfs.default") {
                self.schema_named(SERVED)
            } else {
                self.mounted_named(written)
            }
        })
    }

    pub fn existing_schema(&self, name: &str) -> Result<Schema<'_>> {
        self.schema(name).ok_or_else(|| error!(INVALID_SCHEMA_NAME, "schema \"{name}\" does not exist"))
    }

    pub fn workspace(&self, name: &str) -> Result<&Workspace> {
        match self.existing_schema(name)? {
            Schema::Source(schema) if let Err(error) = schema.check_reachable() => Err(error),
            Schema::Files(_, workspace) => Ok(workspace),
            _ => Err(error!(WRONG_OBJECT_TYPE, "schema \"{name}\" holds no files")),
        }
    }

    /// The schemas of `search_path` that exist, and that the role may use.
    pub fn chosen_schemas(&self) -> Vec<Schema<'_>> {
        let user = || self.objects.schema_named(&self.rights.name).map(|(oid, name)| Schema::Created(oid, name));
        let find = |name: &String| if name == "$user" { user() } else { self.schema_named(name) };
        self.settings.search_path().iter().filter_map(find).filter(|schema| self.may_use(*schema)).collect()
    }

    /// Where a bare name is looked for: the temporary schema and `pg_catalog` come first, unless `search_path` places them.
    pub fn search_path(&self) -> Vec<Schema<'_>> {
        let mut schemas = self.chosen_schemas();
        for implicit in [Schema::System(&system::PG_CATALOG)].into_iter().chain(self.temporary_schema()) {
            if schemas.iter().all(|schema| schema.name() != implicit.name()) {
                schemas.insert(0, implicit);
            }
        }
        schemas
    }
}

pub fn temporary_schema_name(pid: i32) -> String {
    format!("pg_temp_{pid}")
}

pub fn dotted(name: &[Name]) -> String {
    name.iter().map(Name::folded).collect::<Vec<_>>().join(".")
}
