//! What a statement's role may do with each schema and table, and so which of them the catalog shows it.
//!
//! A grant on a plugin covers its schemas, one on a schema covers its tables, and one on a folder covers all within.
//! Files are judged by their path in the workspace, however a statement names them.

use std::borrow::Cow;
use std::iter::successors;
use std::sync::Arc;

use wimble_planner::parse::{Name, Quoting};
use wimble_sql::privilege::{Object, Privilege};
use wimble_sql::session::{OWNER_OID, PUBLIC_OID};
use wimble_sql::{Result, SqlError, error};
use wimble_storage::files::Entry;
use wimble_storage::plugin::{Admit, Request};

use super::{Schema, Scope};
use crate::auth::{FileGuard, IsGranted, Rights, Securable};
use crate::database::{Relation, is_temporary};

impl<'a> Schema<'a> {
    /// `None` for a system schema, which is open to all.
    pub fn securable(self) -> Option<Securable<'a>> {
        match self {
            Schema::System(_) => None,
            Schema::Created(oid, _) => Some(Securable::Created(oid)),
            _ => Some(Securable::Schema(self.drill_name())),
        }
    }

    pub fn plugin_name(self) -> Option<&'a str> {
        matches!(self.securable(), Some(Securable::Schema(_))).then(|| self.drill_name().split('.').next())?
    }
}

pub fn denied(kind: &str, name: &str) -> SqlError {
    error!(INSUFFICIENT_PRIVILEGE, "permission denied for {kind} {name}")
}

impl Scope {
    /// The rights with which a view's own tables are read, or with no view the statement's.
    pub fn rights_within(&self, view: Option<u32>) -> Cow<'_, Rights> {
        match view.filter(|view| !is_temporary(*view)) {
            Some(view) => Cow::Owned(self.rights_of(self.owner(view))),
            None => Cow::Borrowed(&self.rights),
        }
    }

    pub fn rights_of(&self, role: u32) -> Rights {
        Rights::of(&self.objects, role, self.backend.admin_name(&self.objects))
    }

    /// Of a schema or a relation. What no statement created is the admin's.
    pub fn owner(&self, oid: u32) -> u32 {
        if is_temporary(oid) { self.rights.role } else { self.objects.grants(Securable::Created(oid)).owner }
    }

    pub fn owner_name(&self, oid: u32) -> String {
        self.role_name(self.owner(oid)).unwrap_or_default()
    }

    pub fn role_name(&self, oid: u32) -> Option<String> {
        match oid {
            OWNER_OID => Some(self.backend.admin_name(&self.objects).into()),
            _ => self.objects.role(oid).map(|role| role.name.clone()),
        }
    }

    /// By a grant on the schema or on its plugin.
    fn is_granted_throughout(&self, rights: &Rights, schema: Schema, privilege: Privilege) -> bool {
        let mut levels = schema.securable().into_iter().chain(schema.plugin_name().map(Securable::Plugin));
        rights.is_admin || levels.any(|level| rights.is_granted(&self.objects, level, privilege))
    }

    pub fn may_in_schema(&self, rights: &Rights, schema: Schema, privilege: Privilege) -> bool {
        match (schema, schema.securable()) {
            _ if rights.is_admin => true,
            (Schema::Created(oid, _), _) if is_temporary(oid) => !self.is_others_temporary(oid),
            (_, None) => privilege == Privilege::Usage,
            (_, Some(object)) => {
                let is_granted = |privilege| self.is_granted_throughout(rights, schema, privilege);
                rights.owns(&self.objects, object)
                    || is_granted(privilege)
                    || privilege == Privilege::Usage && is_granted(Privilege::Select)
            }
        }
    }

    pub fn may_use(&self, schema: Schema) -> bool {
        self.may_in_schema(&self.rights, schema, Privilege::Usage)
    }

    pub fn usable<'a>(&self, schema: Schema<'a>) -> Result<Schema<'a>> {
        self.require_in_schema(schema, Privilege::Usage).map(|()| schema)
    }

    /// The check of each file that is opened in a schema.
    pub(super) fn admit(&self, rights: &Rights, schema: Option<Schema>) -> Option<Admit> {
        let is_own = rights.role == self.rights.role;
        let guard = if is_own { self.file_guard().cloned() } else { self.engine.gate.file_guard(rights) }?;
        let is_partly_granted = |schema: &Schema| {
            matches!(schema, Schema::Files(..)) && !self.is_granted_throughout(rights, *schema, Privilege::Select)
        };
        let is_granted = schema.filter(is_partly_granted).map(|schema| -> Box<IsGranted> {
            let (rights, objects, name) = (rights.clone(), self.objects.clone(), schema.drill_name().to_owned());
            Box::new(move |path| {
                rights.is_granted(&objects, Securable::Table { schema: &name, path }, Privilege::Select)
            })
        });
        Some(Arc::new(move |files| files.iter().try_for_each(|file| guard.admit(file, is_granted.as_deref()))))
    }

    /// As [`Scope::request`], for a table of this schema.
    pub(super) fn request_in(&self, schema: Schema) -> Request<'static> {
        Request { admit: self.admit(&self.rights, Some(schema)), ..self.request() }
    }

    fn file_guard(&self) -> Option<&Arc<FileGuard>> {
        self.file_guard.get_or_init(|| self.engine.gate.file_guard(&self.rights)).as_ref()
    }

    pub fn require_in_schema(&self, schema: Schema, privilege: Privilege) -> Result<()> {
        let hint = || format!("It takes the privilege {} on the schema.", privilege.name());
        match self.may_in_schema(&self.rights, schema, privilege) {
            true => Ok(()),
            false => Err(denied("schema", schema.name()).hint(hint())),
        }
    }

    pub fn require_in_database(&self, privilege: Privilege) -> Result<()> {
        let may = self.rights.is_granted(&self.objects, Securable::Database, privilege);
        if may { Ok(()) } else { Err(denied("database", &self.backend.database)) }
    }

    pub fn may_on_created(&self, rights: &Rights, relation: &Relation, privilege: Privilege) -> bool {
        let (object, schema) = (Securable::Created(relation.oid), self.schema_for(&relation.namespace));
        match schema {
            _ if rights.is_admin => true,
            Some(schema) if relation.namespace.is_temporary() => !self.is_others_temporary(schema.oid()),
            _ => {
                rights.owns(&self.objects, object)
                    || rights.is_granted(&self.objects, object, privilege)
                    || schema.is_some_and(|schema| self.is_granted_throughout(rights, schema, privilege))
            }
        }
    }

    pub fn require_on_created(&self, rights: &Rights, relation: &Relation, privilege: Privilege) -> Result<()> {
        let may = self.may_on_created(rights, relation, privilege);
        if may { Ok(()) } else { Err(denied(relation.kind().name(), &relation.name)) }
    }

    pub fn require_owner(&self, oid: u32, kind: &str, name: &str) -> Result<()> {
        match is_temporary(oid) || self.rights.owns(&self.objects, Securable::Created(oid)) {
            true => Ok(()),
            false => Err(error!(INSUFFICIENT_PRIVILEGE, "must be owner of {kind} {name}")),
        }
    }

    /// For a table that no statement created.
    pub fn may_on_path(&self, rights: &Rights, schema: Schema, path: &str, privilege: Privilege) -> bool {
        if let Schema::System(_) = schema {
            return rights.is_admin || privilege == Privilege::Select;
        }
        let has_folders = matches!(schema, Schema::Files(..));
        let mut paths = successors(Some(path), |path| Some(path.rsplit_once('/').filter(|_| has_folders)?.0));
        let schema_name = schema.drill_name();
        self.is_granted_throughout(rights, schema, privilege)
            || paths
                .any(|path| rights.is_granted(&self.objects, Securable::Table { schema: schema_name, path }, privilege))
    }

    /// Fails unless the role may read all that a name could stand for. Gives false if it stands for nothing.
    pub(super) fn require_readable(&self, rights: &Rights, schema: Schema, table: &Name) -> Result<bool> {
        if self.is_granted_throughout(rights, schema, Privilege::Select) {
            return Ok(true);
        }
        match self.granted_path(schema, table)? {
            Some(path) if !self.may_on_path(rights, schema, &path, Privilege::Select) => {
                Err(denied("table", &table.text))
            }
            path => Ok(path.is_some()),
        }
    }

    /// What a grant on a table that no statement created is kept by.
    pub fn granted_path(&self, schema: Schema, table: &Name) -> Result<Option<String>> {
        match schema {
            Schema::Files(_, workspace) => workspace.extent(&table.text, table.quoting == Quoting::Double),
            Schema::Created(..) => Ok(None),
            Schema::Source(schema) => schema.table_named(table),
            Schema::System(schema) => Ok(schema.table_named(table).map(|table| table.name.into())),
        }
    }

    pub fn shows_created(&self, relation: &Relation) -> bool {
        self.rights.is_admin
            || self.schema_for(&relation.namespace).is_some_and(|schema| self.may_use(schema))
                && Privilege::ON_TABLE.iter().any(|privilege| self.may_on_created(&self.rights, relation, *privilege))
    }

    /// Whether the catalog lists a table of a schema that the role may use.
    pub(super) fn shows(&self, schema: Schema, name: &str, path: Option<&str>) -> bool {
        if self.rights.role == OWNER_OID {
            return true;
        }
        match schema.namespace().and_then(|namespace| self.objects.relation_named(&namespace, name)) {
            Some(relation) => self.shows_created(relation),
            None => self.may_see(schema, path.unwrap_or(name)),
        }
    }

    pub fn may_see(&self, schema: Schema, path: &str) -> bool {
        self.may_on_path(&self.rights, schema, path, Privilege::Select) && self.may_open(schema, path)
    }

    fn may_open(&self, schema: Schema, path: &str) -> bool {
        let Schema::Files(_, workspace) = schema else { return true };
        self.file_guard().is_none_or(|guard| guard.admits_path(workspace.store(), path))
    }

    /// What a workspace's folder holds that the role may read, or `None` if there is no such folder.
    pub fn entries(&self, schema: &str, folder: &str) -> Result<Option<Vec<Entry>>> {
        let (workspace, schema) = (self.workspace(schema)?, self.existing_schema(schema)?);
        self.require_in_schema(schema, Privilege::Usage)?;
        let mut entries = workspace.entries(folder)?;
        entries.iter_mut().for_each(|entries| {
            entries.retain(|entry| {
                let above = entry.path.rsplit_once('/').map_or("", |(above, _)| above);
                self.may_see(schema, &entry.path) && self.may_open(schema, above)
            })
        });
        Ok(entries)
    }

    /// The subfolders that `MAXDIR` and its kin choose among. Choosing among only some would change the answer.
    pub(super) fn subfolders(&self, schema: &str, folder: &str) -> Result<Vec<String>> {
        let (workspace, schema) = (self.workspace(schema)?, self.existing_schema(schema)?);
        self.require_in_schema(schema, Privilege::Usage)?;
        match workspace.extent(&format!("{folder}/"), true)? {
            Some(path) if !self.may_see(schema, &path) => Err(denied("table", folder)),
            _ => workspace.subfolders(folder),
        }
    }

    /// For the functions such as `has_table_privilege`. `None` if there is no such object.
    pub(super) fn is_privileged(&self, rights: &Rights, object: Object, privilege: Privilege) -> Option<bool> {
        Some(match object {
            Object::Database => rights.is_granted(&self.objects, Securable::Database, privilege),
            Object::Schema(oid) => {
                self.may_in_schema(rights, self.all_schemas().find(|it| it.oid() == oid)?, privilege)
            }
            Object::Table(oid) => match self.objects.relation(oid) {
                Some(relation) => self.may_on_created(rights, relation, privilege),
                None => self.path_of(oid).map(|(schema, path)| self.may_on_path(rights, schema, path, privilege))?,
            },
        })
    }

    /// A table's grants, as they are kept.
    pub fn table_securable(&self, oid: u32) -> Option<Securable<'_>> {
        match self.objects.relation(oid) {
            Some(_) => Some(Securable::Created(oid)),
            None => self.path_of(oid).map(|(schema, path)| Securable::Table { schema: schema.drill_name(), path }),
        }
    }

    /// As PostgreSQL prints an `aclitem[]`, which is NULL until there is a grant. `all` is what the owner has.
    pub fn grant_list(&self, object: Option<Securable>, all: &[Privilege]) -> Option<Vec<String>> {
        let grants = Some(self.objects.grants(object?)).filter(|grants| !grants.granted.is_empty())?;
        let name = |role| {
            if role == PUBLIC_OID {
                String::new()
            } else {
                wimble_sql::quote_ident(&self.role_name(role).unwrap_or_default())
            }
        };
        let item = |role, letters: String| format!("{}={letters}/{}", name(role), name(grants.owner));
        let others = grants.granted.iter().map(|(role, held)| item(*role, held.iter().map(|it| it.letter()).collect()));
        Some([item(grants.owner, all.iter().map(|it| it.letter()).collect())].into_iter().chain(others).collect())
    }
}
