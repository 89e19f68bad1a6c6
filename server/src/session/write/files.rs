//! `CREATE TABLE AS` and `DROP TABLE` in a plugin's workspace, where a table is only its files.
//!
//! No log stands behind them, so each takes effect at once, wholly or not at all, and none can be rolled back.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use wimble_sql::{Result, SqlError};
use wimble_storage::files::Workspace;
use wimble_storage::write::{TableWriter, write_error};

use crate::catalog::{Schema, Scope};
use crate::database::{Location, Namespace, Relation};
use crate::session::Session;
use crate::session::query::BoundQuery;

impl Scope {
    /// The workspace, if it is a plugin's and may be written.
    pub fn writable_mount(&self, namespace: &Namespace) -> Option<&Workspace> {
        match self.schema_for(namespace)? {
            Schema::Files(_, workspace) => Some(workspace).filter(|workspace| workspace.is_writable()),
            _ => None,
        }
    }
}

impl Session {
    fn check_outside_block(&mut self, command: &str) -> Result<()> {
        self.refuse_in_block(command)
            .map_err(|error| error.detail("A change to the files of a storage plugin cannot be rolled back."))
    }

    /// Writes the files on the local disk, and then hands them over together.
    pub(super) fn create_files(
        &mut self,
        workspace: &Workspace,
        relation: &Arc<Relation>,
        query: Option<BoundQuery>,
    ) -> Result<Option<u64>> {
        self.check_outside_block("CREATE TABLE")?;
        let (engine, table) = (self.engine.clone(), relation.table().expect("it is a table"));
        let scratch = TempDir::with_prefix_in("upload-", &engine.scratch_dir);
        let scratch = scratch.map_err(|error| write_error(&engine.scratch_dir, &error))?;
        let made = Cell::new(0);
        let create = || {
            let path = scratch.path().join(format!(
                "part-{:05}.{}",
                made.replace(made.get() + 1),
                table.encoding.format.extension()
            ));
            std::fs::write(&path, []).map_err(|error| write_error(&path, &error))?;
            Ok(path)
        };
        let mut writer =
            TableWriter::new(table.stored.to_vec(), table.encoding.clone(), Box::new(create), &engine.budget.faults);
        let rows = query.map(|query| self.write_rows(query, relation, &mut writer)).transpose()?;
        let files: Vec<PathBuf> = writer.finish()?.into_iter().map(|written| written.file).collect();
        workspace.create(&relation.name, &files)?;
        Ok(rows)
    }

    pub(super) fn remove_files(&mut self, scope: &Scope, places: &[Location], is_alone: bool) -> Result<()> {
        let [place, others @ ..] = places else { return Ok(()) };
        if !is_alone || !others.is_empty() {
            return Err(SqlError::unsupported("dropping a storage plugin's table together with others")
                .hint("Drop one at a time."));
        }
        self.check_outside_block("DROP TABLE")?;
        scope.objects.revoke_files(place).into_iter().try_for_each(|change| self.change(change))?;
        scope.workspace(&place.workspace)?.remove(&place.path)
    }
}
