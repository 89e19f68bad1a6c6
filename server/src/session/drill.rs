//! Drill's own statements.

use serde_json::json;
use wimble_planner::bind::Parameters;
use wimble_planner::explain::render;
use wimble_planner::parse::{DrillStatement, Name};
use wimble_sql::pattern::Like;
use wimble_sql::{Field, Result, error, quote_ident};

use super::{Notice, Session, Severity};
use crate::catalog::system::{self, Rows, drill};
use crate::catalog::{Found, Schema, Scope, dotted, row};

pub(super) fn summary_fields() -> Vec<Field> {
    system::fields("ok bool, summary text")
}

pub(super) fn summary(text: String) -> Rows {
    vec![row![true, text]]
}

pub(super) fn fields(statement: &DrillStatement) -> Vec<Field> {
    use DrillStatement::*;
    system::fields(match statement {
        Use(_) | RefreshMetadata(_) | Analyze(_) | DropStatistics(_) => return summary_fields(),
        ShowSchemas { .. } => "SCHEMA_NAME text",
        ShowTables { .. } => "TABLE_SCHEMA text, TABLE_NAME text",
        ShowFiles { .. } => {
            "name text, isDirectory bool, isFile bool, length int8, owner text, group text, permissions text,
             accessTime timestamp, modificationTime timestamp"
        }
        DescribeDeclared(_) => "schema text",
        Describe(_) => "COLUMN_NAME text, DATA_TYPE text, IS_NULLABLE text",
        ExplainPlan { .. } => "text text, json text",
    })
}

impl Session {
    /// Gives the name that the schema is kept by.
    pub fn use_schema(&mut self, name: &str) -> Result<String> {
        let (scope, written, name) = (self.scope(), name, name.to_lowercase());
        let schema = || scope.existing_schema(written).or_else(|_| scope.existing_schema(&name));
        let full_name = if scope.mount(&name).is_some() { &name } else { schema()?.drill_name() };
        // A plugin's name is kept as it is, so that its workspaces can go by their short names.
        let name = if full_name.starts_with(&format!("{name}.")) { &name } else { full_name };
        self.set("search_path", Some(&quote_ident(name)), false)?;
        Ok(name.into())
    }

    pub(super) fn run_drill(&mut self, statement: &DrillStatement) -> Result<Rows> {
        let scope = self.scope();
        Ok(match statement {
            DrillStatement::Use(name) => {
                summary(format!("Default schema changed to [{}]", self.use_schema(&dotted(name))?))
            }
            DrillStatement::ShowSchemas { like } => {
                let names = drill::schemas(&scope).map(|schema| schema.drill_name().into()).collect();
                let report = |message| Notice { severity: Severity::Warning, report: error!(WARNING, "{message}") };
                self.notices.extend(scope.unanswered().into_iter().map(report));
                matching(names, like.as_deref())?.iter().map(|name| row![name]).collect()
            }
            DrillStatement::ShowTables { schema, like } => {
                let schema = schema_or_current(&scope, schema)?;
                matching(scope.tables(schema)?, like.as_deref())?
                    .iter()
                    .map(|name| row![schema.drill_name(), name])
                    .collect()
            }
            DrillStatement::ShowFiles { path } => show_files(&scope, path)?,
            DrillStatement::Describe(query) => {
                let fields = self.bind_query(query, Parameters::Types(&[]))?.fields;
                fields.iter().map(|field| row![field.name, drill::type_name(&field.ty), "YES"]).collect()
            }
            DrillStatement::DescribeDeclared(name) => vec![row![describe_declared(&scope, name)?]],
            DrillStatement::ExplainPlan { query, logical } => {
                vec![row![render(&*self.plan(query, &[])?.spread()?, None), self.write_plan(query, &[], *logical)?]]
            }
            DrillStatement::RefreshMetadata(name) => {
                self.catalog().open(name, None, &scope.request())?;
                summary(format!("Successfully updated metadata for table {}.", dotted(name)))
            }
            DrillStatement::DropStatistics(name) => {
                self.catalog().open(name, None, &scope.request())?;
                summary(format!("Table {} has no stored statistics to drop.", dotted(name)))
            }
            DrillStatement::Analyze(name) => {
                self.catalog().gather_statistics(name)?;
                summary(format!("Collected statistics for table {}.", dotted(name)))
            }
        })
    }
}

/// As the JSON of Drill's schema files.
fn describe_declared(scope: &Scope, name: &[Name]) -> Result<String> {
    let fields = match scope.find(name)? {
        Some((schema, Found::Files(location))) if scope.may_see(schema, &location.path) => {
            scope.objects.declared.get(&location)
        }
        _ => None,
    };
    let fields =
        fields.ok_or_else(|| error!(UNDEFINED_OBJECT, "schema for table \"{}\" does not exist", dotted(name)))?;
    let column =
        |field: &Field| json!({"name": field.name, "type": field.ty.to_string().to_uppercase(), "mode": "OPTIONAL"});
    let columns: Vec<_> = fields.iter().map(column).collect();
    Ok(json!({"table": dotted(name), "schema": {"columns": columns}, "version": 1}).to_string())
}

fn matching(mut names: Vec<String>, like: Option<&str>) -> Result<Vec<String>> {
    if let Some(pattern) = like {
        let pattern = Like::new(&pattern.to_lowercase(), &Default::default())?;
        names.retain(|name| pattern.matches(name.to_lowercase().as_bytes()));
    }
    Ok(names)
}

fn schema_or_current<'a>(scope: &'a Scope, name: &[Name]) -> Result<Schema<'a>> {
    match name {
        [] => scope
            .chosen_schemas()
            .first()
            .copied()
            .ok_or_else(|| error!(INVALID_SCHEMA_NAME, "no schema has been selected")),
        _ => scope.existing_schema(&dotted(name)),
    }
}

/// The path names a schema, a folder, or a schema and then a folder.
fn show_files(scope: &Scope, path: &[Name]) -> Result<Rows> {
    let (schema, folder) = match path.split_last() {
        Some((folder, schema)) if scope.schema(&dotted(path)).is_none() => (schema, folder.text.as_str()),
        _ => (path, ""),
    };
    let entries = scope.entries(schema_or_current(scope, schema)?.drill_name(), folder)?;
    let entries = entries.ok_or_else(|| error!(UNDEFINED_FILE, "folder \"{folder}\" does not exist"))?;
    Ok(entries.iter().map(|entry| [row![entry.name], drill::file_facts(&entry.metadata)].concat()).collect())
}
