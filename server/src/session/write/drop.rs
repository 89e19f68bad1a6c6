//! `DROP` and `TRUNCATE`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use wimble_planner::parse::{Name, ObjectKind};
use wimble_sql::privilege::Privilege;
use wimble_sql::{Result, SqlError, SqlState, bail, error};
use wimble_storage::files::Workspace;
use wimble_storage::write::write_error;

use super::edit::{Edit, last, not_a};
use crate::catalog::{Found, Schema, dotted};
use crate::database::{Change, Location, Mode, Namespace, Relation, identity};
use crate::functions::Definition;

/// The dependent objects that a message lists.
const LISTED_MAX: usize = 100;

/// What a statement names.
enum Named<'a> {
    Schema(u32, &'a str),
    Relation(&'a Arc<Relation>),
    /// As messages describe it.
    Function(String),
}

impl<'a> Edit<'a> {
    pub(super) fn truncate(&mut self, name: &[Name]) -> Result<()> {
        let relation = self.granted(self.existing(name)?.1, name, "truncate", Privilege::Truncate)?;
        relation.table().ok_or_else(|| not_a(ObjectKind::Table, name))?;
        self.check_intact(relation)?;
        self.changes.push(Change::Truncate { oid: relation.oid });
        Ok(())
    }

    pub(super) fn drop_objects(
        &mut self,
        kind: ObjectKind,
        names: &[Vec<Name>],
        if_exists: bool,
        cascade: bool,
    ) -> Result<()> {
        let mut named = Vec::new();
        for name in names {
            match self.name_to_drop(kind, name) {
                Err(error) if is_absence(&error) => self.skip_or_fail(if_exists, error)?,
                found => named.extend(found?),
            }
        }
        let mut oids: BTreeSet<_> =
            named.iter().filter_map(|it| if let Named::Relation(it) = it { Some(it.oid) } else { None }).collect();
        let mut dependents = Vec::new();
        for object in &named {
            self.find_dependents(object, &mut oids, &mut dependents);
        }
        let schema_of = |namespace: &Namespace| {
            named.iter().find(|it| matches!(it, Named::Schema(oid, _) if Namespace::Created(*oid) == *namespace))
        };
        let mut functions = if kind == ObjectKind::Schema { self.scope.objects.functions()? } else { Vec::new() };
        functions.retain(|function| {
            let schema = schema_of(&function.namespace).map(|schema| self.describe(schema));
            schema.map(|schema| dependents.push((format!("function {}", function.signature()), schema))).is_some()
        });
        self.find_callers(&functions, &mut oids, &mut dependents)?;
        self.report_dependents(&named, &dependents, cascade)?;
        if !oids.is_empty() {
            self.changes.push(Change::Drop { oids: oids.into_iter().collect() });
        }
        let schemas: BTreeSet<_> =
            named.iter().filter_map(|it| if let Named::Schema(oid, _) = it { Some(*oid) } else { None }).collect();
        self.changes.extend(schemas.into_iter().map(|oid| Change::DropSchema { oid }));
        Ok(())
    }

    pub(super) fn drop_with_dependents(&mut self, functions: &[Arc<Definition>], cascade: bool) -> Result<()> {
        let (mut oids, mut dependents) = (BTreeSet::new(), Vec::new());
        self.find_callers(functions, &mut oids, &mut dependents)?;
        let named: Vec<_> =
            functions.iter().map(|it| Named::Function(format!("function {}", it.signature()))).collect();
        self.report_dependents(&named, &dependents, cascade)?;
        self.changes.extend((!oids.is_empty()).then(|| Change::Drop { oids: oids.into_iter().collect() }));
        Ok(())
    }

    /// Removes functions, and adds the views that depend on them as [`Self::find_dependents`] does.
    fn find_callers(
        &mut self,
        functions: &[Arc<Definition>],
        oids: &mut BTreeSet<u32>,
        found: &mut Vec<(String, String)>,
    ) -> Result<()> {
        for (view, function) in self.remove_functions(functions)? {
            if oids.insert(view.oid) {
                self.lock(view.oid, Mode::Exclusive);
                found.push((self.describe(&Named::Relation(view)), function));
                self.find_dependents(&Named::Relation(view), oids, found);
            }
        }
        Ok(())
    }

    /// Gives `None` for a user's files, which nothing depends on.
    fn name_to_drop(&mut self, kind: ObjectKind, name: &[Name]) -> Result<Option<Named<'a>>> {
        if kind == ObjectKind::Schema {
            let (oid, name) = self.created_schema(name, "drop")?;
            return Ok(Some(Named::Schema(oid, name)));
        }
        let Some((schema, found)) = self.scope.find(name)? else {
            let state = if kind == ObjectKind::Index { SqlState::UNDEFINED_OBJECT } else { SqlState::UNDEFINED_TABLE };
            return Err(SqlError::new(state, format!("{} \"{}\" does not exist", kind.name(), last(name))));
        };
        let actual = if let Found::Created(relation) = found { relation.kind() } else { ObjectKind::Table };
        if actual != kind {
            let actual = actual.name();
            return Err(not_a(kind, name).hint(format!("Use DROP {} to remove a {actual}.", actual.to_uppercase())));
        }
        if let Found::Files(location) = found {
            self.scope.rights.require_admin("drop files that no statement created")?;
            return self.drop_files(location).map(|()| None);
        }
        let owns = |oid, it: &Relation| self.scope.require_owner(oid, it.kind().name(), &it.name);
        let relation = self
            .created(found, name, "drop", Mode::Exclusive, |it| owns(schema.oid(), it).or_else(|_| owns(it.oid, it)))?;
        if let Some(workspace) = relation.namespace.workspace()
            && self.check_intact(relation).is_err()
            && let Some(path) = self.scope.workspace(workspace)?.locate(&format!("{}/", relation.name), true)?
        {
            self.drop_files(Location { workspace: workspace.into(), path })?;
        }
        Ok(Some(Named::Relation(relation)))
    }

    /// A created schema, which it locks.
    pub(super) fn created_schema(&mut self, name: &[Name], action: &str) -> Result<(u32, &'a str)> {
        match self.scope.existing_schema(&dotted(name))? {
            Schema::Created(oid, name) if !Namespace::Created(oid).is_temporary() => {
                self.scope.require_owner(oid, "schema", name)?;
                self.lock(oid, Mode::Exclusive);
                Ok((oid, name))
            }
            schema => bail!(
                INSUFFICIENT_PRIVILEGE,
                "cannot {action} schema \"{}\", which no statement created",
                schema.name()
            ),
        }
    }

    fn drop_files(&mut self, location: Location) -> Result<()> {
        let Location { workspace, path } = &location;
        let database = &self.scope.engine.database;
        let namespace = Namespace::Workspace(workspace.as_str().into());
        let root = database.writable_root(workspace);
        if root.is_none() && self.scope.writable_mount(&namespace).is_none() {
            return Err(error!(
                INSUFFICIENT_PRIVILEGE,
                "cannot drop \"{path}\": workspace {workspace} is not writable"
            )
            .detail("Wimble removes a file that it did not create only in a workspace marked writable."));
        }
        if path.split('/').any(|part| part.is_empty() || part.starts_with('.')) {
            bail!(INSUFFICIENT_PRIVILEGE, "cannot drop a workspace's own folder, or a hidden one");
        }
        self.check_only_data(&location)?;
        let Some(root) = root else {
            self.lock_name(Some(&namespace), path);
            self.removals.push(location);
            return Ok(());
        };
        let overlaps = |table: &&Arc<Relation>| {
            let is_within =
                |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
            table.table().is_some() && (is_within(path, &table.name) || is_within(&table.name, path))
        };
        if let Some(table) = self.scope.objects.relations_in(namespace.clone()).find(overlaps) {
            return Err(error!(
                DEPENDENT_OBJECTS_STILL_EXIST,
                "cannot drop \"{path}\", which has files of table \"{}\"", table.name
            )
            .hint("Drop that table first."));
        }
        self.lock_name(Some(&namespace), path);
        let identity = identity(&root.join(path)).map_err(|error| write_error(&root.join(path), &error))?;
        self.changes.push(Change::DropFiles { location, identity });
        Ok(())
    }

    /// A writable workspace may hold much besides tables, even the served folder or the server's own files.
    fn check_only_data(&self, Location { workspace, path }: &Location) -> Result<()> {
        let root =
            |workspace: &'a Workspace| Some(Path::new(workspace.store().location())).filter(|it| it.is_absolute());
        let (scope, own) = (self.scope, self.scope.workspace(workspace)?);
        if let Some(own) = root(own)
            && let Ok(real) = own.join(path).canonicalize()
        {
            let is_within = |schema: &Schema<'a>| match *schema {
                Schema::Files(_, other) => root(other).is_some_and(|other| other.starts_with(&real)),
                _ => false,
            };
            if scope.engine.gate.has_private_files(&real, own) {
                bail!(INSUFFICIENT_PRIVILEGE, "cannot drop \"{path}\", which has the server's own files");
            } else if let Some(other) = scope.all_schemas().find(is_within) {
                bail!(INSUFFICIENT_PRIVILEGE, "cannot drop \"{path}\", which has the workspace {}", other.drill_name());
            }
        }
        own.check_all_are_tables(path, scope.engine.default_formats.get(workspace).map(String::as_str))
    }

    /// Adds each dependent object that is not among `oids`, after the one that it depends on.
    fn find_dependents(&mut self, object: &Named<'a>, oids: &mut BTreeSet<u32>, found: &mut Vec<(String, String)>) {
        let objects = &self.scope.objects;
        let mut dependents: Vec<_> = match *object {
            Named::Schema(oid, _) => objects.relations_in(Namespace::Created(oid)).collect(),
            Named::Relation(relation) => objects.readers_of(relation.oid).collect(),
            Named::Function(_) => Vec::new(),
        };
        dependents.sort_by_key(|relation| relation.oid);
        // A schema's relations all come before the views that read them.
        let is_schema = matches!(object, Named::Schema(..));
        for &relation in &dependents {
            if oids.insert(relation.oid) {
                self.lock(relation.oid, Mode::Exclusive);
                found.push((self.describe(&Named::Relation(relation)), self.describe(object)));
                if !is_schema {
                    self.find_dependents(&Named::Relation(relation), oids, found);
                }
            }
        }
        for relation in dependents.into_iter().filter(|_| is_schema) {
            self.find_dependents(&Named::Relation(relation), oids, found);
        }
    }

    fn describe(&self, object: &Named) -> String {
        match object {
            Named::Function(description) => description.clone(),
            Named::Schema(_, name) => format!("schema {name}"),
            Named::Relation(relation) => format!("{} {}", relation.kind().name(), self.scope.display_name(relation)),
        }
    }

    fn report_dependents(&mut self, named: &[Named], dependents: &[(String, String)], cascade: bool) -> Result<()> {
        let list = |line: &dyn Fn(&(String, String)) -> String| {
            let rest = dependents.len().checked_sub(LISTED_MAX).filter(|rest| *rest > 0);
            let lines = dependents
                .iter()
                .take(LISTED_MAX)
                .map(line)
                .chain(rest.map(|rest| format!("and {rest} other objects")));
            lines.collect::<Vec<_>>().join("\n")
        };
        match dependents {
            [] => {}
            _ if !cascade => {
                let message = match named {
                    [only] => format!("cannot drop {} because other objects depend on it", self.describe(only)),
                    _ => "cannot drop desired object(s) because other objects depend on them".into(),
                };
                return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                    .detail(list(&|(dependent, source)| format!("{dependent} depends on {source}")))
                    .hint("Use DROP ... CASCADE to drop the dependent objects too."));
            }
            [(only, _)] => self.notice(format!("drop cascades to {only}")),
            _ => {
                let notice = error!(SUCCESSFUL_COMPLETION, "drop cascades to {} other objects", dependents.len());
                self.notices.push(notice.detail(list(&|(dependent, _)| format!("drop cascades to {dependent}"))));
            }
        }
        Ok(())
    }
}

pub(super) fn is_absence(error: &SqlError) -> bool {
    matches!(error.state, SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_OBJECT | SqlState::INVALID_SCHEMA_NAME)
}
