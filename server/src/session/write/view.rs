//! `CREATE VIEW`.

use std::sync::Arc;

use wimble_planner::bind::{self, Parameters};
use wimble_planner::catalog::ColumnDefinition;
use wimble_planner::parse::{CreateView, ObjectKind};
use wimble_sql::{Result, bail, error};

use super::create::{check_columns, renamed};
use super::edit::{Edit, last, not_a};
use crate::catalog::Found;
use crate::database::{Body, Change, Mode, Relation, Source, View, is_temporary};

impl Edit<'_> {
    pub(super) fn create_view(&mut self, create: &CreateView) -> Result<()> {
        let env = &self.catalog.env;
        let (_, columns) = bind::table_query(&create.query, self.catalog, env, Parameters::Values(&[]))?;
        let origins = columns.iter().map(|column| column.name.clone()).collect();
        let columns = renamed(columns, &create.names, "CREATE VIEW specifies more column names than columns")?;
        check_columns(&columns)?;

        let (sources, mut temporary) = (self.catalog.named_sources(), create.temporary);
        for (_, source) in &sources {
            let (Source::Created { oid, .. } | Source::Function(oid)) = *source else { continue };
            self.lock(oid, Mode::Shared);
            if is_temporary(oid) && !std::mem::replace(&mut temporary, true) {
                self.notice(format!("view \"{}\" will be a temporary view", last(&create.name)));
            }
        }
        let view = View { text: create.text.as_str().into(), dialect: env.dialect, origins, sources };

        let namespace = self.namespace_to_create_in(&create.name, temporary)?;
        self.check_writable(&namespace)?;
        let schema = self.scope.schema_for(&namespace).filter(|_| create.or_replace);
        match schema.map(|schema| self.scope.find_in(schema, last(&create.name))).transpose()?.flatten() {
            Some(Found::Created(old)) if old.view().is_some() => {
                self.scope.require_owner(old.oid, "view", &old.name)?;
                self.lock(old.oid, Mode::Exclusive);
                check_replaces(&old.columns, &columns)?;
                self.changes.push(Change::ReplaceView { oid: old.oid, columns: columns.into(), view });
            }
            Some(_) => return Err(not_a(ObjectKind::View, &create.name)),
            None => {
                let Some(name) = self.claim_name(&namespace, last(&create.name), create.if_not_exists)? else {
                    return Ok(());
                };
                let oid = self.scope.engine.database.new_oid(namespace.is_temporary());
                let relation =
                    Relation { oid, namespace, name: name.into(), columns: columns.into(), body: Body::View(view) };
                self.changes.push(Change::Create(Arc::new(relation)));
            }
        }
        Ok(())
    }
}

/// Other views rely on the columns that it has.
fn check_replaces(old: &[ColumnDefinition], new: &[ColumnDefinition]) -> Result<()> {
    if new.len() < old.len() {
        bail!(INVALID_TABLE_DEFINITION, "cannot drop columns from view");
    }
    for (ColumnDefinition { name, ty, .. }, new) in old.iter().zip(new) {
        if *name != new.name {
            return Err(error!(
                INVALID_TABLE_DEFINITION,
                "cannot change name of view column \"{name}\" to \"{}\"", new.name
            )
            .hint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead."));
        }
        if (ty.oid(), ty.typmod()) != (new.ty.oid(), new.ty.typmod()) {
            bail!(
                INVALID_TABLE_DEFINITION,
                "cannot change data type of view column \"{name}\" from {ty} to {}",
                new.ty
            );
        }
    }
    Ok(())
}
