//! What a statement is to change, worked out from one version of the catalog.
//!
//! A statement learns which locks it needs only by looking, and what it saw may change while it waits for them. So it
//! looks again until it held them all beforehand, or no one committed in between.

use std::sync::Arc;
use std::time::Duration;

use wimble_planner::parse::{Name, ObjectKind, Write};
use wimble_sql::privilege::Privilege;
use wimble_sql::{Result, SqlError, SqlState, bail, error};

use crate::catalog::{Found, Schema, Scope, StatementCatalog, no_such_table};
use crate::database::{Change, Location, Lock, Mode, Namespace, Relation, Target, conflict};
use crate::session::{Notice, Session, Severity};

/// Ends the notice of a statement that does nothing.
pub(super) const SKIPPING: &str = ", skipping";

pub(super) struct Edit<'a> {
    pub catalog: &'a StatementCatalog,
    pub scope: &'a Scope,
    pub changes: Vec<Change>,
    pub notices: Vec<SqlError>,
    /// Files to remove from a storage plugin's workspace.
    pub removals: Vec<Location>,
    locks: Vec<Lock>,
}

impl Session {
    pub(super) fn edit<T>(&mut self, write: &Write, look: impl Fn(&mut Edit) -> Result<T>) -> Result<T> {
        let fills = matches!(write, Write::Insert(_) | Write::CopyIn { .. });
        self.check_may_write(write, fills)?;
        loop {
            let seen = self.engine.database.latest();
            let catalog = self.catalog();
            let mut edit = Edit::new(&catalog);
            let outcome = look(&mut edit);
            let Edit { changes, notices, removals, locks, .. } = edit;
            let is_durable =
                |lock: &Lock| !matches!(lock.target, Target::Object(oid) if crate::database::is_temporary(oid));
            self.check_may_write(write, !locks.iter().any(is_durable))?;
            // Even a failure may be due to a transaction that is about to end.
            if self.take_locks(locks)? && !Arc::ptr_eq(&seen, &self.engine.database.latest()) {
                continue;
            }
            self.notices.extend(notices.into_iter().map(|report| Notice { severity: Severity::Notice, report }));
            let outcome = outcome?;
            self.remove_files(&catalog.scope, &removals, changes.is_empty())?;
            changes.into_iter().try_for_each(|change| self.change(change))?;
            return Ok(outcome);
        }
    }

    pub(super) fn change(&mut self, change: Change) -> Result<()> {
        if change.durable().is_some() {
            self.engine.database.check_owned()?;
            self.backend.check_up_to_date()?;
        }
        let objects = self.objects();
        let role = self.backend.rights_in(&objects, &self.backend.settings.lock()).role;
        let grants = objects.grants_following(&change, role);
        [change].into_iter().chain(grants).try_for_each(|change| self.begin_implicitly().work.apply(change))
    }

    /// Says whether any of them is new to the transaction.
    fn take_locks(&mut self, locks: Vec<Lock>) -> Result<bool> {
        let (backend, database) = (self.backend.clone(), self.engine.database.clone());
        let timeout = backend.settings.lock().timeout("lock_timeout");
        let check = |waited: Duration| match timeout {
            Some(timeout) if waited >= timeout => bail!(LOCK_NOT_AVAILABLE, "canceling statement due to lock timeout"),
            _ => backend.check_interrupted(),
        };
        let (work, mut is_any_new) = (&mut self.begin_implicitly().work, false);
        for lock in locks {
            is_any_new |= work.lock(lock.clone(), &check)?;
            let Some(pinned) = work.pinned() else { continue };
            let is_unchanged = match (&lock.target, database.latest()) {
                (Target::Object(oid), latest) => pinned.agrees_with(&latest, *oid),
                (Target::Name(None, name), latest) => pinned.schema_named(name) == latest.schema_named(name),
                (Target::Name(Some(namespace), name), latest) => {
                    let [before, now] = [pinned, &latest].map(|it| it.relation_named(namespace, name).map(|it| it.oid));
                    before == now
                }
            };
            if !is_unchanged {
                return Err(conflict());
            }
        }
        Ok(is_any_new)
    }
}

impl<'a> Edit<'a> {
    pub fn new(catalog: &'a StatementCatalog) -> Self {
        Self {
            catalog,
            scope: &catalog.scope,
            changes: Vec::new(),
            notices: Vec::new(),
            removals: Vec::new(),
            locks: Vec::new(),
        }
    }

    pub fn lock(&mut self, oid: u32, mode: Mode) {
        self.locks.push(Lock { target: Target::Object(oid), mode });
    }

    pub fn lock_name(&mut self, namespace: Option<&Namespace>, name: &str) {
        if !namespace.is_some_and(Namespace::is_temporary) {
            self.locks.push(Lock { target: Target::Name(namespace.cloned(), name.into()), mode: Mode::Exclusive });
            if let Some(Namespace::Created(oid)) = namespace {
                self.lock(*oid, Mode::Shared);
            }
        }
    }

    pub fn notice(&mut self, message: String) {
        self.notices.push(error!(SUCCESSFUL_COMPLETION, "{message}"));
    }

    /// Fails, or for `IF EXISTS` and `IF NOT EXISTS` only says why nothing is done.
    pub fn skip_or_fail(&mut self, skips: bool, error: SqlError) -> Result<()> {
        if !skips {
            return Err(error);
        }
        let is_duplicate = matches!(error.state, SqlState::DUPLICATE_TABLE | SqlState::DUPLICATE_SCHEMA);
        let state = if is_duplicate { error.state } else { SqlState::SUCCESSFUL_COMPLETION };
        self.notices.push(SqlError::new(state, format!("{}{SKIPPING}", error.message)));
        Ok(())
    }

    pub fn existing(&self, name: &[Name]) -> Result<(Schema<'a>, Found<'a>)> {
        self.scope.find(name)?.ok_or_else(|| no_such_table(self.scope, name))
    }

    pub fn owned(&mut self, found: Found<'a>, name: &[Name], action: &str, mode: Mode) -> Result<&'a Arc<Relation>> {
        let may = |it: &Relation| self.scope.require_owner(it.oid, it.kind().name(), &it.name);
        self.created(found, name, action, mode, may)
    }

    pub fn granted(
        &mut self,
        found: Found<'a>,
        name: &[Name],
        action: &str,
        privilege: Privilege,
    ) -> Result<&'a Arc<Relation>> {
        let mode = if privilege == Privilege::Truncate { Mode::Exclusive } else { Mode::Shared };
        self.created(found, name, action, mode, |it| self.scope.require_on_created(&self.scope.rights, it, privilege))
    }

    /// Takes what was found as a created relation, and locks it if the role `may` change it.
    /// `action` is what cannot be done to anything else.
    pub fn created(
        &mut self,
        found: Found<'a>,
        name: &[Name],
        action: &str,
        mode: Mode,
        may: impl Fn(&Relation) -> Result<()>,
    ) -> Result<&'a Arc<Relation>> {
        let name = last(name);
        let relation = match found {
            Found::Created(relation) => relation,
            Found::System => bail!(INSUFFICIENT_PRIVILEGE, "permission denied: \"{name}\" is a system catalog"),
            Found::Source => bail!(INSUFFICIENT_PRIVILEGE, "cannot {action} table \"{name}\": its source is only read"),
            Found::Files(location) => {
                return Err(error!(
                    INSUFFICIENT_PRIVILEGE,
                    "cannot {action} table \"{name}\", which Wimble did not create"
                )
                .detail(format!("It is \"{}\" of the workspace {}.", location.path, location.workspace))
                .hint("Make a table from it with CREATE TABLE AS."));
            }
        };
        may(relation)?;
        self.lock(relation.oid, mode);
        if relation.table().is_some() {
            self.check_writable(&relation.namespace)?;
        }
        Ok(relation)
    }

    pub fn check_writable(&self, namespace: &Namespace) -> Result<()> {
        let database = &self.scope.engine.database;
        match namespace.workspace() {
            Some(_) if self.scope.writable_mount(namespace).is_some() => {
                Err(SqlError::unsupported("keeping a view or a created table in a storage plugin's workspace")
                    .hint("It takes CREATE TABLE AS and DROP TABLE. Put views in the schema public."))
            }
            Some(name) if database.writable_root(name).is_none() => {
                Err(error!(INSUFFICIENT_PRIVILEGE, "workspace {name} is not writable")
                    .hint("Use the schema public or dfs.tmp, or configure the workspace with writable = true."))
            }
            _ if namespace.is_temporary() => Ok(()),
            _ => database.check_owned(),
        }
    }

    pub fn check_intact(&self, table: &Relation) -> Result<()> {
        if self.scope.engine.database.is_intact(table.oid) {
            return Ok(());
        }
        Err(error!(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            "another program has changed the folder of table \"{}\"", table.name
        )
        .hint("It can still be read and dropped."))
    }

    /// The table that `INSERT` or `COPY FROM` adds to, with stored types that hold any of its values.
    pub fn table_to_fill(&mut self, name: &[Name], action: &str) -> Result<Arc<Relation>> {
        let found = self
            .scope
            .find(name)
            .or_else(|error| if error.state == SqlState::INVALID_SCHEMA_NAME { Ok(None) } else { Err(error) });
        let (_, found) = found?.ok_or_else(|| no_such_table(self.scope, name))?;
        let relation = self.granted(found, name, action, Privilege::Insert)?;
        if relation.view().is_some() {
            let state =
                if action.starts_with("copy") { SqlState::WRONG_OBJECT_TYPE } else { SqlState::FEATURE_NOT_SUPPORTED };
            return Err(SqlError::new(state, format!("cannot {action} view \"{}\"", relation.name)));
        }
        self.check_intact(relation)?;
        Ok(relation.generalized())
    }
}

pub(super) fn last(name: &[Name]) -> &Name {
    name.last().expect("a name has a part")
}

pub(super) fn not_a(kind: ObjectKind, name: &[Name]) -> SqlError {
    error!(WRONG_OBJECT_TYPE, "\"{}\" is not a {}", last(name), kind.name())
}
