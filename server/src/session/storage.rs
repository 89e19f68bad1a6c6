//! `CREATE STORAGE`, `ALTER STORAGE` and `DROP STORAGE`.

use wimble_planner::parse::StorageAction;
use wimble_sql::{Result, bail, error};

use super::{Notice, Session, Severity};
use crate::plugins::DFS;

impl Session {
    pub(super) fn manage_storage(&mut self, name: &str, action: &StorageAction) -> Result<&'static str> {
        let (name, command, scope) = (name.to_lowercase(), action.command(), self.scope());
        self.backend.require_admin("manage storage plugins")?;
        if scope.settings.transaction_modes().read_only == Some(true) {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction");
        }
        if matches!(action, StorageAction::Create { .. } | StorageAction::SetEnabled(true))
            && scope.objects.schema_named(&name).is_some()
        {
            bail!(DUPLICATE_SCHEMA, "schema \"{name}\" already exists");
        }
        match (self.engine.plugins.change(&scope.objects, &name, action)?, action) {
            (Some(change), _) => {
                self.engine.database.check_owned()?;
                self.begin_implicitly().work.apply(change)?;
                if matches!(action, StorageAction::Drop { .. }) && name != DFS {
                    let revoked = scope.objects.revoke_plugin(&name)?;
                    revoked.into_iter().try_for_each(|change| self.begin_implicitly().work.apply(change))?;
                }
                self.engine.gate.audit.session("access changed", &self.backend, &format!("{command} {name}"));
            }
            (None, StorageAction::Drop { if_exists: true }) => {
                let report = error!(SUCCESSFUL_COMPLETION, "storage \"{name}\" does not exist, skipping");
                self.notices.push(Notice { severity: Severity::Notice, report });
            }
            (None, _) => bail!(UNDEFINED_OBJECT, "storage \"{name}\" does not exist"),
        }
        Ok(command)
    }
}
