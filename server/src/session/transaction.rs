//! Transactions and savepoints. They undo writes, settings and cursors.
//!
//! ```text
//! none ─ any statement ─ implicit ─ BEGIN ─ explicit ─ error ─ failed
//!   └──── Sync or error ────┘                  └─ ROLLBACK TO ──┘
//! ```

use wimble_planner::parse::{self, Statement, TransactionModes};
use wimble_sql::{Result, SqlError, bail, error};

use super::Session;
use crate::catalog::Pins;
use crate::database::{Savepoint, Work};
use crate::settings::Snapshot;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Idle,
    InTransaction,
    Failed,
}

pub(super) struct Transaction {
    /// `Idle` if it is implicit.
    status: Status,
    /// It is explicit, or spans the statements of a script.
    pub is_block: bool,
    pub start: i64,
    /// Set by its first query, after which its isolation level is fixed.
    pub has_read: bool,
    pub pins: Pins,
    pub work: Work,
    beginning: Mark,
    savepoints: Vec<(String, Mark)>,
}

/// A state to roll back to.
#[derive(Clone)]
struct Mark {
    settings: Snapshot,
    portals_made: u64,
    work: Savepoint,
}

impl Session {
    pub fn status(&self) -> Status {
        self.transaction.as_ref().map_or(Status::Idle, |transaction| transaction.status)
    }

    /// Commits an implicit transaction.
    pub fn sync(&mut self) -> Result<()> {
        let committed = self.commit_implicit();
        let mut activity = self.backend.activity.lock();
        activity.status = self.status();
        activity.transaction_start = self.transaction.as_ref().map(|transaction| transaction.start);
        committed
    }

    pub(super) fn commit_implicit(&mut self) -> Result<()> {
        if self.status() == Status::Idle { self.commit() } else { Ok(()) }
    }

    /// Rolls an implicit transaction back, and marks an explicit one as failed.
    pub fn abort(&mut self) {
        match &mut self.transaction {
            Some(transaction) if transaction.status != Status::Idle => {
                transaction.status = Status::Failed;
                // What no `ROLLBACK TO` could keep is undone now, so that others need not wait for its locks.
                let kept = transaction.savepoints.last().map_or(&transaction.beginning, |(_, mark)| mark);
                transaction.work.restore(kept.work.clone());
            }
            _ => self.rollback(),
        }
    }

    pub(super) fn begin_implicitly(&mut self) -> &mut Transaction {
        self.transaction.get_or_insert_with(|| {
            let mut settings = self.backend.settings.lock();
            let beginning =
                Mark { settings: settings.snapshot(), portals_made: self.portals_made, work: Savepoint::default() };
            settings.begin();
            Transaction {
                status: Status::Idle,
                is_block: false,
                start: self.statement_start,
                has_read: false,
                pins: Pins::default(),
                work: Work::new(self.engine.database.clone(), self.backend.pid),
                beginning,
                savepoints: Vec::new(),
            }
        })
    }

    pub(super) fn check_not_failed(&self, statement: &Statement) -> Result<()> {
        use parse::Transaction::{Commit, Rollback, RollbackTo};
        match statement {
            Statement::Transaction(Commit { .. } | Rollback { .. } | RollbackTo(_)) => Ok(()),
            _ => self.check_transaction_works(),
        }
    }

    pub(super) fn check_transaction_works(&self) -> Result<()> {
        if self.status() == Status::Failed {
            bail!(
                IN_FAILED_SQL_TRANSACTION,
                "current transaction is aborted, commands ignored until end of transaction block"
            );
        }
        Ok(())
    }

    /// Gives the command tag.
    pub(super) fn control_transaction(&mut self, command: &parse::Transaction) -> Result<&'static str> {
        use parse::Transaction::*;
        match command {
            Begin(modes) => self.begin(modes).map(|()| "BEGIN"),
            Start(modes) => self.begin(modes).map(|()| "START TRANSACTION"),
            Commit { chain } if self.status() != Status::Failed => self.end("COMMIT", *chain, Self::commit),
            Commit { chain } | Rollback { chain } => self.end("ROLLBACK", *chain, |session| {
                session.rollback();
                Ok(())
            }),
            Savepoint(name) => {
                let work = self.explicit("SAVEPOINT")?.work.savepoint();
                let mark =
                    Mark { settings: self.backend.settings.lock().snapshot(), portals_made: self.portals_made, work };
                self.explicit("SAVEPOINT")?.savepoints.push((name.clone(), mark));
                Ok("SAVEPOINT")
            }
            Release(name) => {
                let transaction = self.explicit("RELEASE SAVEPOINT")?;
                transaction.savepoints.truncate(transaction.savepoint(name)?);
                Ok("RELEASE")
            }
            RollbackTo(name) => {
                let transaction = self.explicit("ROLLBACK TO SAVEPOINT")?;
                let index = transaction.savepoint(name)?;
                transaction.savepoints.truncate(index + 1);
                transaction.status = Status::InTransaction;
                let mark = transaction.savepoints[index].1.clone();
                transaction.work.restore(mark.work.clone());
                self.restore(mark);
                Ok("ROLLBACK")
            }
            SetModes(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.set_modes("", modes).map(|()| "SET")
            }
            SetDefaultModes(modes) => self.set_modes("default_", modes).map(|()| "SET"),
        }
    }

    /// For what cannot be rolled back.
    pub(super) fn refuse_in_block(&mut self, command: &str) -> Result<()> {
        if self.begin_implicitly().is_block {
            bail!(ACTIVE_SQL_TRANSACTION, "{command} cannot run inside a transaction block");
        }
        Ok(())
    }

    pub(super) fn warn_outside_block(&mut self, command: &str) {
        if !self.begin_implicitly().is_block {
            self.warn(outside_block(command));
        }
    }

    fn begin(&mut self, modes: &TransactionModes) -> Result<()> {
        if self.status() == Status::InTransaction {
            self.warn(error!(ACTIVE_SQL_TRANSACTION, "there is already a transaction in progress"));
        }
        let transaction = self.begin_implicitly();
        (transaction.status, transaction.is_block) = (Status::InTransaction, true);
        self.set_modes("", modes)
    }

    fn set_modes(&mut self, prefix: &str, modes: &TransactionModes) -> Result<()> {
        let switch = |on: Option<bool>| on.map(|on| if on { "on" } else { "off" });
        let modes = [
            ("isolation", modes.isolation),
            ("read_only", switch(modes.read_only)),
            ("deferrable", switch(modes.deferrable)),
        ];
        for (mode, value) in modes.into_iter().filter(|(_, value)| value.is_some()) {
            self.set(&format!("{prefix}transaction_{mode}"), value, false)?;
        }
        Ok(())
    }

    fn end(&mut self, command: &'static str, chain: bool, finish: fn(&mut Self) -> Result<()>) -> Result<&'static str> {
        if chain {
            self.explicit(&format!("{command} AND CHAIN"))?;
        } else if self.status() == Status::Idle {
            self.warn(error!(NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress"));
        }
        let modes = self.backend.settings.lock().transaction_modes();
        finish(self)?;
        if chain {
            self.begin(&modes)?;
        }
        Ok(command)
    }

    /// If it fails, the transaction is rolled back.
    fn commit(&mut self) -> Result<()> {
        let Some(transaction) = &self.transaction else { return Ok(()) };
        if transaction.work.has_changes() {
            self.prepare_commit()
                .and_then(|()| self.begin_implicitly().work.commit())
                .inspect_err(|_| self.rollback())?;
        }
        self.transaction = None;
        self.backend.settings.lock().commit();
        self.portals.retain(|_, portal| portal.hold);
        Ok(())
    }

    fn rollback(&mut self) {
        if let Some(transaction) = self.transaction.take() {
            self.restore(transaction.beginning);
        }
    }

    fn restore(&mut self, mark: Mark) {
        self.backend.settings.lock().restore(mark.settings);
        self.portals.retain(|_, portal| portal.number < mark.portals_made);
    }

    fn explicit(&mut self, command: &str) -> Result<&mut Transaction> {
        self.transaction
            .as_mut()
            .filter(|transaction| transaction.status != Status::Idle)
            .ok_or_else(|| outside_block(command))
    }
}

impl Transaction {
    /// The place of the latest savepoint of that name.
    fn savepoint(&self, name: &str) -> Result<usize> {
        let found = self.savepoints.iter().rposition(|(saved, _)| saved == name);
        found.ok_or_else(|| error!(INVALID_SAVEPOINT_SPECIFICATION, "savepoint \"{name}\" does not exist"))
    }
}

pub(super) fn outside_block(command: &str) -> SqlError {
    error!(NO_ACTIVE_SQL_TRANSACTION, "{command} can only be used in transaction blocks")
}
