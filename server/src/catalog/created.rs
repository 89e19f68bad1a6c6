//! Finds created tables and views by name, and opens them for a statement.

use std::sync::Arc;

use wimble_planner::catalog::{self, TableSource, differ_beyond_case};
use wimble_planner::parse::{Name, Quoting};
use wimble_sql::{Dialect, Field, Result, bail, quote_ident};
use wimble_storage::files::Workspace;
use wimble_storage::options::DEFAULT_FORMAT_OPTION;
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::relabeled::Relabeled;

use super::{Schema, Scope, dotted};
use crate::database::{Location, Namespace, Relation, View};

/// What a table's name stands for, found without opening it.
pub enum Found<'a> {
    Created(&'a Arc<Relation>),
    Files(Location),
    System,
    /// A table of a database or a metastore.
    Source,
}

impl Scope {
    /// Every created relation that the role is shown.
    pub fn created(&self) -> impl Iterator<Item = (Schema<'_>, &Relation)> {
        self.own_schemas().flat_map(move |schema| {
            let relations = schema.namespace().into_iter().flat_map(|namespace| self.objects.relations_in(namespace));
            relations.filter(|relation| self.shows_created(relation)).map(move |relation| (schema, &**relation))
        })
    }

    pub fn is_view(&self, oid: u32) -> bool {
        self.objects.relation(oid).is_some_and(|relation| relation.view().is_some())
    }

    /// The name that a relation gets in a schema. In a workspace it is a path, which is not cut short.
    pub fn name_in(&self, namespace: &Namespace, name: &Name) -> String {
        match namespace.workspace() {
            Some(_) if self.settings.dialect() == Dialect::Drill => name.text.trim_matches('/').into(),
            Some(_) => name.folded().trim_matches('/').into(),
            None => name.identifier(),
        }
    }

    /// Only Drill's names match in another case.
    pub fn created_named(&self, schema: Schema, name: &Name) -> Option<&Arc<Relation>> {
        let namespace = schema.namespace()?;
        let is_loose = name.quoting == Quoting::Backtick || self.settings.dialect() == Dialect::Drill;
        let exact = self.objects.relation_named(&namespace, &self.name_in(&namespace, name));
        let is_alike = |relation: &&Arc<Relation>| relation.name.eq_ignore_ascii_case(&name.text);
        exact.or_else(|| is_loose.then(|| self.objects.relations_in(namespace).find(is_alike))?)
    }

    /// It fails if the name has a schema that does not exist.
    pub fn find(&self, name: &[Name]) -> Result<Option<(Schema<'_>, Found<'_>)>> {
        let (last, qualifier) = name.split_last().expect("a name has a part");
        let schemas = match qualifier {
            [] => self.search_path(),
            _ => vec![self.usable(self.existing_schema(&dotted(qualifier))?)?],
        };
        let find = |schema| self.find_in(schema, last).map(|found| found.map(|found| (schema, found))).transpose();
        schemas.into_iter().find_map(find).transpose()
    }

    pub fn find_in(&self, schema: Schema, name: &Name) -> Result<Option<Found<'_>>> {
        Ok(match (self.created_named(schema, name), schema) {
            (Some(relation), _) => Some(Found::Created(self.reachable(relation)?)),
            (None, Schema::System(schema)) => schema.table_named(name).map(|_| Found::System),
            (None, Schema::Files(name_of_workspace, workspace)) if !self.is_withheld(schema, workspace, name)? => {
                let path = workspace.locate(&name.text, name.quoting == Quoting::Double)?;
                path.map(|path| Found::Files(Location { workspace: name_of_workspace.into(), path }))
            }
            (None, Schema::Source(schema)) => schema.table_named(name)?.map(|_| Found::Source),
            (None, _) => None,
        })
    }

    pub(super) fn reachable<'a>(&self, relation: &'a Arc<Relation>) -> Result<&'a Arc<Relation>> {
        if matches!(relation.namespace, Namespace::Created(oid) if self.is_others_temporary(oid)) {
            bail!(FEATURE_NOT_SUPPORTED, "cannot access temporary tables of other sessions");
        }
        Ok(relation)
    }

    /// Whether files of this name are not a table, because they are dropped or are those of a table that came later.
    pub(super) fn is_withheld(&self, schema: Schema, workspace: &Workspace, name: &Name) -> Result<bool> {
        let Some(namespace) = schema.namespace().filter(|namespace| namespace.workspace().is_some()) else {
            return Ok(false);
        };
        let (latest, own_name) = (self.engine.database.latest(), self.name_in(&namespace, name));
        let is_later =
            |table: &Arc<Relation>| self.objects.relation(table.oid).is_none_or(|own| own.name != table.name);
        if self.objects.is_vacated(&namespace, &own_name)
            || latest.relation_named(&namespace, &own_name).is_some_and(is_later)
        {
            return Ok(true);
        }
        let mut dropped =
            self.objects.dropped_files.keys().filter(|place| place.workspace == schema.drill_name()).peekable();
        let path = dropped.peek().map(|_| workspace.locate(&name.text, name.quoting == Quoting::Double)).transpose()?;
        Ok(path.flatten().is_some_and(|path| dropped.any(|place| std::path::Path::new(&path).starts_with(&place.path))))
    }

    /// Opens a user's files, with the types that were declared for them unless the request has its own.
    pub(super) fn open_files(
        &self,
        schema: &str,
        workspace: &Workspace,
        name: &Name,
        request: &Request,
    ) -> Result<Option<Arc<dyn Source>>> {
        let mut request = Request { exact_name: name.quoting == Quoting::Double, ..request.clone() };
        if let Some(format) = self.engine.default_formats.get(schema) {
            request.options.set_default(DEFAULT_FORMAT_OPTION, format);
        }
        request.options.formats = self.added_formats(schema)?;
        if !self.objects.declared.is_empty()
            && request.options.schema.is_empty()
            && self.settings.is_on("store.table.use_schema_file")
            && let Some(path) = workspace.locate(&name.text, request.exact_name)?
        {
            let declared = self.objects.declared.get(&Location { workspace: schema.into(), path });
            request.options.schema = declared.cloned().unwrap_or_default();
        }
        workspace.open(&name.text, &request)
    }

    /// With its schema's name, unless its bare name finds it.
    pub fn display_name(&self, relation: &Relation) -> String {
        let holds_name = |schema: &Schema| {
            schema.namespace().is_some_and(|it| self.objects.relation_named(&it, &relation.name).is_some())
        };
        let is_visible = self.search_path().into_iter().find(holds_name).and_then(Schema::namespace).as_ref()
            == Some(&relation.namespace);
        match self.schema_for(&relation.namespace).filter(|_| !is_visible) {
            Some(schema) => format!("{}.{}", quote_ident(schema.name()), quote_ident(&relation.name)),
            None => quote_ident(&relation.name),
        }
    }

    /// `names` are those to give its first columns, for a view that knows them by those.
    pub(super) fn open_table(&self, relation: &Relation, names: Option<&[String]>) -> Result<Arc<dyn Source>> {
        let source = self.engine.database.open_parts(relation, relation.parts())?;
        let columns = relation.columns.iter().zip(source.fields()).enumerate().map(|(place, (column, stored))| {
            let has_scale = stored.ty.leaf().precision_and_scale().is_some() && column.ty.leaf().is_numeric();
            let name = names.and_then(|names| names.get(place)).unwrap_or(&column.name);
            (place, Field::new(name, if has_scale { &stored.ty } else { &column.ty }.clone()))
        });
        let mut columns: Vec<_> = columns.collect();
        // PostgreSQL's users would not expect `filename` or `suffix` to name a column of their table.
        if relation.namespace.workspace().is_some() || self.settings.dialect() == Dialect::Drill {
            let implicit = source.fields().iter().cloned().enumerate().skip(columns.len());
            columns
                .extend(implicit.filter(|(_, field)| relation.columns.iter().all(|column| column.name != field.name)));
        }
        Ok(Relabeled::new(source, columns, relation.columns.len()))
    }
}

/// Makes the columns of an opened table answer to names, and pass on scales, as those of a created table do.
pub(super) fn adjust_columns(relation: &Relation, columns: &mut [catalog::TableColumn]) {
    let any_case = differ_beyond_case(columns.iter().map(|column| column.name.as_str()));
    for ((column, definition), any_case) in columns.iter_mut().zip(&*relation.columns).zip(any_case) {
        (column.any_case, column.inferred, column.ragged) = (any_case, column.ty != definition.ty, definition.ragged);
    }
}

pub(super) fn view_source(relation: &Relation, view: &View, names: Option<&[String]>) -> TableSource {
    let own_names = || relation.columns.iter().map(|column| column.name.clone()).collect();
    let columns = view.origins.iter().cloned().zip(names.map_or_else(own_names, <[_]>::to_vec)).collect();
    let (name, text) = (relation.name.to_string(), view.text.to_string());
    TableSource::View(catalog::View { id: relation.oid, name, text, dialect: view.dialect, columns })
}
