//! The statements that rename or annotate: `ALTER`, `COMMENT`, and Drill's schemas for tables.

use wimble_planner::parse::{Alteration, Name, ObjectKind, Quoting};
use wimble_sql::privilege::Privilege;
use wimble_sql::{Field, Result, SqlError, SqlState, bail, error};

use super::drop::is_absence;
use super::edit::{Edit, last, not_a};
use crate::catalog::{Found, Schema, dotted};
use crate::database::{Change, Mode, Namespace, Relation, Subject};

impl Edit<'_> {
    pub(super) fn alter(
        &mut self,
        kind: ObjectKind,
        name: &[Name],
        if_exists: bool,
        alteration: &Alteration,
    ) -> Result<()> {
        if let (ObjectKind::Schema, Alteration::Rename(new)) = (kind, alteration) {
            let (oid, _) = self.created_schema(name, "rename")?;
            self.claim_schema_name(&new.identifier(), false)?;
            self.changes.push(Change::NameSchema { oid, name: new.identifier().into() });
            return Ok(());
        }
        let found = match self.existing(name) {
            Err(error) if if_exists && is_absence(&error) => {
                return self.skip_or_fail(true, error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", last(name)));
            }
            found => found?.1,
        };
        let relation = self.owned(found, name, "alter", Mode::Exclusive)?;
        if kind == ObjectKind::View && relation.view().is_none() {
            return Err(not_a(kind, name));
        }
        self.check_intact(relation)?;
        let (oid, namespace) = (relation.oid, relation.namespace.clone());
        let change = match alteration {
            Alteration::Rename(new) => {
                self.scope
                    .schema_for(&namespace)
                    .map_or(Ok(()), |it| self.scope.require_in_schema(it, Privilege::Create))?;
                let name = self.claim_name(&namespace, new, false)?.expect("it does not skip");
                Change::Move { oid, namespace, name: name.into() }
            }
            Alteration::SetSchema(schema) => return self.move_to_schema(relation, schema),
            Alteration::RenameColumn { from, to } => {
                let names = relation.columns.iter().map(|column| &*column.name);
                let column = from.find_among(names.clone());
                let column = column.ok_or_else(|| error!(UNDEFINED_COLUMN, "column \"{from}\" does not exist"))?;
                if names.into_iter().any(|name| name == to) {
                    bail!(DUPLICATE_COLUMN, "column \"{to}\" of relation \"{}\" already exists", relation.name);
                }
                if relation.table().is_some() && namespace.workspace().is_some() {
                    return Err(SqlError::unsupported("renaming a column of a table in a workspace")
                        .detail("Other programs would find the old name in its files."));
                }
                Change::RenameColumn { oid, column, name: to.clone() }
            }
        };
        self.changes.push(change);
        Ok(())
    }

    fn move_to_schema(&mut self, relation: &Relation, schema: &[Name]) -> Result<()> {
        let name = Name { text: relation.name.to_string(), quoting: Quoting::Double };
        let namespace = self.namespace_to_create_in(&[schema, std::slice::from_ref(&name)].concat(), false)?;
        if [&namespace, &relation.namespace].into_iter().any(Namespace::is_temporary) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot move objects into or out of temporary schemas");
        }
        if namespace == relation.namespace {
            return Ok(());
        }
        if relation.table().is_some() && namespace.workspace() != relation.namespace.workspace() {
            return Err(SqlError::unsupported("moving a table into or out of a workspace").hint("Use CREATE TABLE AS."));
        }
        self.check_writable(&namespace)?;
        self.claim_name(&namespace, &name, false).map_err(|error| match error.state {
            SqlState::DUPLICATE_TABLE => {
                SqlError::new(error.state, format!("{} in schema \"{}\"", error.message, dotted(schema)))
            }
            _ => error,
        })?;
        self.changes.push(Change::Move { oid: relation.oid, namespace, name: relation.name.clone() });
        Ok(())
    }

    /// A user's files can have comments too, which go by the table's name.
    pub(super) fn comment(&mut self, kind: ObjectKind, name: &[Name], text: Option<String>) -> Result<()> {
        let subject = if kind == ObjectKind::Schema {
            let schema = self.scope.existing_schema(&dotted(name))?;
            self.scope.require_owner(schema.oid(), "schema", schema.name())?;
            if let Schema::Created(oid, _) = schema {
                self.lock(oid, Mode::Shared);
            }
            let denied = || error!(INSUFFICIENT_PRIVILEGE, "must be owner of schema {}", schema.name());
            Subject::Schema(schema.namespace().ok_or_else(denied)?)
        } else {
            let (table, column) =
                if kind == ObjectKind::Column { (&name[..name.len() - 1], name.last()) } else { (name, None) };
            let (_, found) = self.existing(table)?;
            let actual = if let Found::Created(relation) = found { relation.kind() } else { ObjectKind::Table };
            if column.is_none() && actual != kind {
                return Err(not_a(kind, name));
            }
            let column = column.map(|column| self.column_name(table, column)).transpose()?;
            match found {
                Found::Files(location) => {
                    self.scope.rights.require_admin("comment on files")?;
                    let table = self.scope.workspace(&location.workspace)?.bare_name(&location.path)?;
                    let table =
                        table.ok_or_else(|| SqlError::unsupported("a comment on files that have no bare name"))?;
                    Subject::Files { workspace: location.workspace, table, column }
                }
                found => Subject::Created { oid: self.owned(found, table, "comment on", Mode::Shared)?.oid, column },
            }
        };
        self.changes.push(Change::Comment { subject, text });
        Ok(())
    }

    fn column_name(&self, table: &[Name], column: &Name) -> Result<String> {
        let mut fields = self.catalog.fields(table)?;
        match column.find_among(fields.iter().map(|field| &*field.name)) {
            Some(place) => Ok(fields.swap_remove(place).name),
            None => bail!(UNDEFINED_COLUMN, "column \"{column}\" of relation \"{}\" does not exist", dotted(table)),
        }
    }

    /// With no `columns`, it takes the declaration away. `either_way` is `OR REPLACE`, or `IF EXISTS`.
    pub(super) fn declare(&mut self, table: &[Name], columns: Option<&[Field]>, either_way: bool) -> Result<()> {
        self.scope.rights.require_admin("declare the columns of files")?;
        let (_, Found::Files(location)) = self.existing(table)? else {
            bail!(WRONG_OBJECT_TYPE, "table \"{}\" has declared columns of its own", dotted(table));
        };
        match (self.scope.objects.declared.contains_key(&location), columns) {
            (true, Some(_)) if !either_way => {
                bail!(DUPLICATE_OBJECT, "schema for table \"{}\" already exists", dotted(table))
            }
            (false, None) => self.skip_or_fail(
                either_way,
                error!(UNDEFINED_OBJECT, "schema for table \"{}\" does not exist", dotted(table)),
            ),
            _ => {
                self.changes.push(Change::Declare { location, columns: columns.map(<[_]>::to_vec) });
                Ok(())
            }
        }
    }
}
