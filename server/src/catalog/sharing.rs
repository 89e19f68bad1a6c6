//! How the tables that a statement has opened are opened again: by another node, or for a submitted plan.

use std::cell::RefCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_planner::catalog::{ColumnPath, TableId};
use wimble_planner::document;
use wimble_planner::optimize::distribute::Layout;
use wimble_planner::parse::{Name, Quoting};
use wimble_sql::{Field, Result, SqlError, Value, bail};
use wimble_storage::formats::COLUMNS_ARRAY_OPTION;
use wimble_storage::options::{Hints, Options};
use wimble_storage::plugin::{Request, Source};

use super::{Opened, StatementCatalog, dotted};
use crate::database;

/// The arguments of one call of [`StatementCatalog::open`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    name: Vec<Name>,
    view: Option<u32>,
    options: Options,
    hints: Hints,
    /// What the request's filter said each time that it was asked, if there was one.
    kept_files: Option<Vec<Vec<bool>>>,
    is_temporary: bool,
}

/// A table in a plan's document. It has no view, since whoever submits the plan must be allowed to read it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Described {
    schema: String,
    name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    options: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    declared: Vec<Field>,
}

impl Opening {
    pub fn name(&self) -> String {
        dotted(&self.name)
    }
}

impl StatementCatalog {
    /// Also tells how to do the same elsewhere, if that may be asked.
    pub(super) fn open_noting(
        &self,
        name: &[Name],
        view: Option<u32>,
        request: &Request,
    ) -> Result<(Opened, Option<Opening>)> {
        if !self.notes_openings {
            return Ok((self.open(name, view, request)?, None));
        }
        let answers = RefCell::new(Vec::new());
        let noting = |fields: &[Field], rows: &[Vec<Value>]| {
            answers.borrow_mut().push_mut(request.filter.map_or_else(Vec::new, |filter| filter(fields, rows))).clone()
        };
        let opened =
            self.open(name, view, &Request { filter: request.filter.and(Some(&noting)), ..request.clone() })?;
        let is_temporary = matches!(&opened, Opened::Table(_, Some(relation)) if relation.namespace.is_temporary());
        let (options, hints, kept_files) =
            (request.options.clone(), request.hints.clone(), request.filter.map(|_| answers.take()));
        Ok((opened, Some(Opening { name: name.to_vec(), view, options, hints, kept_files, is_temporary })))
    }

    /// It may find other files than the foreman did, which only the table's identity tells.
    pub fn reopen(&self, opening: &Opening) -> Result<Arc<dyn Source>> {
        let Opening { name, view, options, hints, kept_files, .. } = opening.clone();
        let answers = RefCell::new(kept_files.clone().unwrap_or_default().into_iter());
        let repeating = |_: &[Field], rows: &[Vec<Value>]| {
            answers
                .borrow_mut()
                .next()
                .filter(|kept| kept.len() == rows.len())
                .unwrap_or_else(|| vec![false; rows.len()])
        };
        let request = Request { options, hints, filter: kept_files.and(Some(&repeating)), ..self.scope.request() };
        match self.open(&name, view, &request)? {
            Opened::Table(source, _) => Ok(source),
            Opened::View(_) => bail!(WRONG_OBJECT_TYPE, "it has a view as \"{}\"", opening.name()),
        }
    }

    /// With the table's identity. `None` if only this node can read it.
    pub fn opening(&self, table: TableId) -> Option<(Opening, u64)> {
        Some((self.openings.borrow().get(&table)?.clone(), self.source(table).sharing()?.identity))
    }

    /// For a plan's document: each table's description, and its fields.
    pub fn describe_tables(&self) -> Result<Vec<(serde_json::Value, Vec<Field>)>> {
        let describe = |(source, id): (&Arc<dyn Source>, _)| {
            let Opening { name, view, options, .. } = &self.openings.borrow()[&TableId(id)];
            let (schema, name) = self.resolved_name(name, *view)?;
            let described =
                Described { schema, name, options: options.spelled_out(), declared: options.schema.clone() };
            Ok((serde_json::json!(described), source.fields().to_vec()))
        };
        self.sources().iter().zip(0..).map(describe).collect()
    }

    fn resolved_name(&self, name: &[Name], view: Option<u32>) -> Result<(String, String)> {
        let (scope, key) = (&self.scope, Vec::from_iter(name.iter().map(Name::folded)));
        let within = view.map(|oid| scope.fixed_sources(oid));
        let source = within.unwrap_or_else(|| self.named_sources()).into_iter().find(|(written, _)| *written == key);
        let resolved = source.and_then(|(_, source)| match source {
            database::Source::Schema(schema) => Some((schema, name.last()?.text.clone())),
            database::Source::Created { oid, .. } => {
                let relation = scope.objects.relation(oid)?;
                let schema = scope.schema_for(&relation.namespace)?;
                Some((
                    if relation.namespace.is_temporary() { "pg_temp" } else { schema.drill_name() }.into(),
                    relation.name.to_string(),
                ))
            }
            database::Source::Function(_) => None,
        });
        resolved.ok_or_else(|| SqlError::unsupported(format_args!("a plan in JSON that reads \"{}\"", dotted(name))))
    }

    /// Opens the next table of a submitted plan, and gives its fields.
    pub fn open_described(&self, description: serde_json::Value) -> Result<Vec<Field>> {
        let Described { schema, name, options, declared } =
            serde_json::from_value(description).map_err(document::invalid)?;
        let mut request = Request { hints: Hints { star: true, ..Hints::default() }, ..self.scope.request() };
        for (name, value) in options {
            if name.eq_ignore_ascii_case(COLUMNS_ARRAY_OPTION) {
                request.options.set_default(&name, value)
            } else {
                request.options.set(&name, value)
            }
        }
        request.options.schema = declared;
        let name = [schema, name].map(|text| Name { text, quoting: Quoting::Backtick });
        let (Opened::Table(source, _), opening) = self.open_noting(&name, None, &request)? else {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is a view, and a plan scans only tables", dotted(&name));
        };
        let mut sources = self.sources.borrow_mut();
        self.openings.borrow_mut().extend(opening.map(|opening| (TableId(sources.len() as u32), opening)));
        Ok(sources.push_mut(source).fields().to_vec())
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.sources.borrow().clone()
    }
}

impl Layout for StatementCatalog {
    fn is_shared(&self, table: TableId) -> bool {
        self.openings.borrow().get(&table).is_some_and(|opening| !opening.is_temporary)
            && self.source(table).sharing().is_some()
    }

    fn split_bounds(&self, table: TableId, column: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>> {
        self.source(table).split_bounds(column)
    }
}
