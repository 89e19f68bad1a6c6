//! `CREATE TABLE`, `CREATE SCHEMA` and `CREATE INDEX`, and where a new relation goes.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;

use wimble_planner::bind::{self, Parameters};
use wimble_planner::catalog::ColumnDefinition;
use wimble_planner::parse::{Content, CreateTable, Name, RoleName, Write, ast};
use wimble_sql::privilege::Privilege;
use wimble_sql::{Field, Result, SqlError, Type, Value, bail, error};
use wimble_storage::write::{Encoding, FileFormat, plain_type, write_error};

use super::edit::{Edit, last};
use crate::catalog::{Found, Schema, dotted};
use crate::database::{Body, Change, Namespace, PartWriter, Relation, Table, identity};
use crate::session::Session;
use crate::session::query::BoundQuery;

/// Levels of lists and objects in a stored type. The log's reader recurses on them.
const NESTING_MAX: usize = 32;
/// `pg_attribute` numbers them in 16 bits.
const COLUMNS_MAX: usize = i16::MAX as usize;

impl Session {
    pub(super) fn bind_table_query(
        &mut self,
        query: &ast::Query,
        parameters: Parameters,
    ) -> Result<(BoundQuery, Vec<ColumnDefinition>)> {
        let catalog = self.catalog();
        let (bound, columns) = bind::table_query(query, &catalog, &catalog.env, parameters)?;
        Ok((BoundQuery::new(bound, catalog)?, columns))
    }

    /// Gives the count of rows, if it ran a query.
    pub(super) fn create_table(
        &mut self,
        write: &Write,
        create: &CreateTable,
        arguments: &[(Type, Value)],
    ) -> Result<Option<u64>> {
        let Some((namespace, name)) = self.edit(write, |edit| edit.place_table(create))? else { return Ok(None) };
        let (columns, types, query) = match &create.content {
            Content::Columns(columns) => {
                let catalog = self.catalog();
                bind::loaded_columns(columns, &[], &catalog, &catalog.env)?;
                (columns.clone(), columns.iter().map(|column| column.ty.clone()).collect::<Vec<_>>(), None)
            }
            Content::Query { names, query, with_data } => {
                let (bound, columns) = self.bind_table_query(query, Parameters::Values(arguments))?;
                let columns = renamed(columns, names, "too many column names were specified")?;
                (columns, bound.fields.iter().map(|field| field.ty.clone()).collect(), with_data.then_some(bound))
            }
        };
        check_columns(&columns)?;
        columns.iter().try_for_each(|column| check_storable(&column.name, &column.ty))?;

        let settings = self.backend.settings.lock().clone();
        let format = FileFormat::ALL
            .into_iter()
            .find(|format| settings.show("store.format").is_ok_and(|name| name == format.extension()));
        let encoding = Encoding {
            format: format.filter(|_| namespace.workspace().is_some()).unwrap_or(FileFormat::Parquet),
            compression: settings.show("store.parquet.compression")?.into(),
            partition_by: match &create.partition_by[..] {
                [] => Vec::new(),
                names => bind::named_columns(names, &columns, &name)?,
            },
        };
        let stored = columns.iter().zip(&types).map(|(column, ty)| Field::new(&column.name, plain_type(ty))).collect();
        let table = Table { stored, encoding, on_commit: create.on_commit, parts: Vec::new() };
        let database = self.engine.database.clone();
        let oid = database.new_oid(namespace.is_temporary());
        let relation = Arc::new(Relation {
            oid,
            namespace,
            name: name.into(),
            columns: columns.into(),
            body: Body::Table(table.clone()),
        });

        if let Some(workspace) = self.scope().writable_mount(&relation.namespace) {
            return self.create_files(workspace, &relation, query);
        }
        database.check_shared(&relation.namespace)?;
        let rows = query.map(|query| self.store(query, &relation, false)).transpose()?;
        let (count, mut parts) = rows.map_or((None, Vec::new()), |stored| (Some(stored.rows), stored.parts));
        // Other programs learn the columns from a file.
        if parts.is_empty() && relation.namespace.workspace().is_some() {
            parts = PartWriter::new(&database, &relation)?.finish()?;
        }
        self.change(Change::Create(Arc::new(Relation {
            body: Body::Table(Table { parts, ..table }),
            ..Relation::clone(&relation)
        })))?;
        Ok(count)
    }
}

/// Gives `names` to the first columns.
pub(super) fn renamed(
    mut columns: Vec<ColumnDefinition>,
    names: &[String],
    too_many: &str,
) -> Result<Vec<ColumnDefinition>> {
    if names.len() > columns.len() {
        bail!(SYNTAX_ERROR, "{too_many}");
    }
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name.clone_from(name));
    Ok(columns)
}

pub(super) fn check_columns(columns: &[ColumnDefinition]) -> Result<()> {
    fn depth(ty: &Type) -> usize {
        let inner = ty.fields().unwrap_or_default().iter().map(|field| &field.ty).chain(ty.element());
        inner.map(|ty| 1 + depth(ty)).max().unwrap_or(0)
    }
    if columns.len() > COLUMNS_MAX {
        bail!(TOO_MANY_COLUMNS, "tables can have at most {COLUMNS_MAX} columns");
    }
    let mut names = HashSet::new();
    for ColumnDefinition { name, ty, .. } in columns {
        if !names.insert(name) {
            bail!(DUPLICATE_COLUMN, "column \"{name}\" specified more than once");
        }
        if matches!(ty.leaf(), Type::Row(_) | Type::Void | Type::Unknown) {
            bail!(INVALID_TABLE_DEFINITION, "column \"{name}\" has pseudo-type {}", ty.name());
        }
        if depth(ty) > NESTING_MAX {
            return Err(error!(PROGRAM_LIMIT_EXCEEDED, "column \"{name}\" is nested more than {NESTING_MAX} deep")
                .hint("Convert it with to_jsonb."));
        }
    }
    Ok(())
}

fn check_storable(column: &str, ty: &Type) -> Result<()> {
    match ty.leaf().fields() {
        Some([]) => Err(SqlError::unsupported(format_args!("storing the objects with no keys in column \"{column}\""))
            .hint("Convert it with to_jsonb.")),
        fields => fields.unwrap_or_default().iter().try_for_each(|field| check_storable(column, &field.ty)),
    }
}

impl Edit<'_> {
    fn place_table(&mut self, create: &CreateTable) -> Result<Option<(Namespace, String)>> {
        let namespace = self.namespace_to_create_in(&create.name, create.temporary)?;
        if create.on_commit.is_some() && !namespace.is_temporary() {
            bail!(INVALID_TABLE_DEFINITION, "ON COMMIT can only be used on temporary tables");
        }
        if self.scope.writable_mount(&namespace).is_none() || matches!(create.content, Content::Columns(_)) {
            self.check_writable(&namespace)?;
        }
        let name = self.claim_name(&namespace, last(&create.name), create.if_not_exists)?;
        Ok(name.map(|name| (namespace, name)))
    }

    pub(super) fn namespace_to_create_in(&mut self, name: &[Name], temporary: bool) -> Result<Namespace> {
        let qualifier = dotted(&name[..name.len() - 1]);
        let is_temporary_first = || self.scope.settings.search_path().first().is_some_and(|first| first == "pg_temp");
        if qualifier == "pg_temp" || qualifier.is_empty() && (temporary || is_temporary_first()) {
            self.scope.require_in_database(Privilege::Temporary)?;
            return Ok(self.temporary_namespace());
        }
        let schema = match &*qualifier {
            "" => self.scope.chosen_schemas().first().copied(),
            _ => Some(self.scope.existing_schema(&qualifier)?),
        };
        let schema = schema.ok_or_else(|| error!(INVALID_SCHEMA_NAME, "no schema has been selected to create in"))?;
        match schema.namespace() {
            None => bail!(INSUFFICIENT_PRIVILEGE, "permission denied to create \"{}.{}\"", schema.name(), last(name)),
            Some(_) if self.scope.is_others_temporary(schema.oid()) => {
                bail!(INVALID_TABLE_DEFINITION, "cannot create relations in temporary schemas of other sessions")
            }
            Some(namespace) if temporary && !namespace.is_temporary() => {
                bail!(INVALID_TABLE_DEFINITION, "cannot create temporary relation in non-temporary schema")
            }
            Some(namespace) => self.scope.require_in_schema(schema, Privilege::Create).map(|()| namespace),
        }
    }

    /// Gives `None` if the name is taken and the statement `skips` for that.
    pub(super) fn claim_name(&mut self, namespace: &Namespace, wanted: &Name, skips: bool) -> Result<Option<String>> {
        let name = self.scope.name_in(namespace, wanted);
        let found = self.scope.schema_for(namespace).map(|schema| self.scope.find_in(schema, wanted)).transpose()?;
        let exists = error!(DUPLICATE_TABLE, "relation \"{name}\" already exists");
        let exists = match found.flatten() {
            Some(Found::Files(location)) => {
                exists.detail(format!("It is \"{}\" of the workspace {}.", location.path, location.workspace))
            }
            Some(_) => exists,
            None => {
                self.lock_name(Some(namespace), &name);
                return self.check_path(namespace, &name).map(|()| Some(name));
            }
        };
        self.skip_or_fail(skips, exists).map(|()| None)
    }

    /// In a writable workspace, a name is also that of a folder.
    fn check_path(&self, namespace: &Namespace, name: &str) -> Result<()> {
        let root = namespace.workspace().and_then(|name| self.scope.engine.database.writable_root(name));
        if root.is_none() && self.scope.writable_mount(namespace).is_none() {
            return Ok(());
        }
        let is_unfit =
            |part: &str| part.is_empty() || part.starts_with(['.', '_']) || part.contains(['*', '?', '[', '{']);
        if name.split('/').any(is_unfit) {
            return Err(error!(INVALID_NAME, "\"{name}\" cannot name a table's folder")
                .detail("No part of the path may be empty, start with \".\" or \"_\", or be a glob."));
        }
        // Its rows would join those of the folder above it, which has no owner to ask.
        if name.split_once('/').is_some_and(|(top, _)| root.is_none_or(|root| root.join(top).exists())) {
            self.scope.rights.require_admin("create a table within a folder")?;
        }
        let (Some(root), objects) = (root, &self.scope.objects) else { return Ok(()) };
        let mut above = name.match_indices('/').filter_map(|(end, _)| objects.relation_named(namespace, &name[..end]));
        if let Some(table) = above.next() {
            bail!(INVALID_NAME, "cannot create \"{name}\" within the folder of table \"{}\"", table.name);
        }
        let path = root.join(name);
        let is_going = |found| {
            objects.is_vacated(namespace, name) || objects.dropped_files.values().any(|dropped| *dropped == found)
        };
        match identity(&path) {
            Ok(found) if !is_going(found) => bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists"),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(write_error(&path, &error)),
            _ => Ok(()),
        }
    }

    pub(super) fn create_schema(&mut self, name: &str, if_not_exists: bool, owner: Option<&RoleName>) -> Result<()> {
        if self.claim_schema_name(name, if_not_exists)? {
            let oid = self.scope.engine.database.new_oid(false);
            let created = Change::NameSchema { oid, name: name.into() };
            self.changes.push(created.clone());
            owner.into_iter().try_for_each(|owner| self.give_new_schema(&created, oid, owner))?;
        }
        Ok(())
    }

    pub(super) fn claim_schema_name(&mut self, name: &str, skips: bool) -> Result<bool> {
        self.scope.require_in_database(Privilege::Create)?;
        if name.starts_with("pg_") {
            return Err(error!(RESERVED_NAME, "unacceptable schema name \"{name}\"")
                .detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        if name.contains('.') {
            self.scope.rights.require_admin("give a schema a name with a dot, as those of plugins have")?;
        }
        if self.scope.schema_named(name).is_some() || self.scope.mount(name).is_some() {
            return self
                .skip_or_fail(skips, error!(DUPLICATE_SCHEMA, "schema \"{name}\" already exists"))
                .map(|()| false);
        }
        self.lock_name(None, name);
        Ok(true)
    }

    /// An index that is not unique changes no answer, and tools such as pandas make one unasked.
    pub(super) fn create_index(&mut self, table: &[Name], columns: &[Name]) -> Result<()> {
        let (schema, found) = self.existing(table)?;
        if matches!(found, Found::Created(relation) if relation.view().is_some()) || matches!(schema, Schema::System(_))
        {
            bail!(WRONG_OBJECT_TYPE, "cannot create index on relation \"{}\"", last(table));
        }
        let fields = self.catalog.fields(table)?;
        if let Some(name) =
            columns.iter().find(|name| name.find_among(fields.iter().map(|field| &*field.name)).is_none())
        {
            bail!(UNDEFINED_COLUMN, "column \"{name}\" does not exist");
        }
        self.notice("no index was created: Wimble does not use them".into());
        Ok(())
    }
}
