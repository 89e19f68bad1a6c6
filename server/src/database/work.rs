//! What one transaction has done and not yet committed, and the catalog as it sees it.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use imbl::{OrdMap, Vector};
use wimble_sql::Result;

use super::change::replace_parts;
use super::{Change, Database, Lock, Objects, Part};

/// Dropping it rolls it back.
pub struct Work {
    database: Arc<Database>,
    pid: i32,
    /// The one version that a repeatable-read transaction sees.
    pinned: Option<Arc<Objects>>,
    pending: RefCell<Pending>,
    /// In the order that they were taken.
    locks: Vec<Lock>,
}

#[derive(Clone, Default)]
struct Pending {
    changes: Vector<Change>,
    /// They are kept apart from the other changes, so that what is merged before the commit is never logged.
    appended: OrdMap<u32, Vec<Arc<Part>>>,
    /// A committed catalog, and the same with these changes.
    view: Option<(Arc<Objects>, Arc<Objects>)>,
}

#[derive(Clone, Default)]
pub struct Savepoint {
    pending: Pending,
    locks: usize,
}

impl Work {
    pub fn new(database: Arc<Database>, pid: i32) -> Self {
        Self { database, pid, pinned: None, pending: RefCell::default(), locks: Vec::new() }
    }

    /// From now on, it sees no other transaction's commit.
    pub fn pin(&mut self) {
        self.pinned.get_or_insert_with(|| self.database.latest());
    }

    pub fn pinned(&self) -> Option<&Objects> {
        self.pinned.as_deref()
    }

    pub fn has_changes(&self) -> bool {
        self.pending.borrow().view.is_some()
    }

    pub fn objects(&self) -> Arc<Objects> {
        let (committed, pending) = (self.committed(), &mut *self.pending.borrow_mut());
        let Some((base, view)) = pending.view.clone() else { return committed };
        if Arc::ptr_eq(&base, &committed) {
            return view;
        }
        let mut rebased = Objects::clone(&committed);
        // Should the changes no longer fit, the commit says so.
        if pending.all_changes().any(|change| rebased.apply(&change).is_err()) {
            return view;
        }
        pending.view.insert((committed, Arc::new(rebased))).1.clone()
    }

    fn committed(&self) -> Arc<Objects> {
        self.pinned.clone().unwrap_or_else(|| self.database.latest())
    }

    /// Gives false if it has the lock already.
    pub fn lock(&mut self, lock: Lock, check: &dyn Fn(Duration) -> Result<()>) -> Result<bool> {
        let is_new = self.database.locks.acquire(self.pid, &lock, check)?;
        self.locks.extend(is_new.then_some(lock));
        Ok(is_new)
    }

    pub fn apply(&mut self, change: Change) -> Result<()> {
        let (committed, mut view) = (self.committed(), Objects::clone(&self.objects()));
        view.apply(&change)?;
        let pending = self.pending.get_mut();
        // If a commit came in between, the next look finds that this base is old, and applies the changes again.
        pending.view = Some((committed, Arc::new(view)));
        match change {
            Change::Append { oid, parts } => {
                pending.appended.entry(oid).or_default().extend(parts);
                return self.merge_appended(oid);
            }
            Change::Merge { oid, old, new } => {
                return replace_parts(pending.appended.entry(oid).or_default(), &old, &new).map(drop);
            }
            Change::Truncate { oid } => _ = pending.appended.remove(&oid),
            Change::Drop { ref oids } => oids.iter().for_each(|oid| _ = pending.appended.remove(oid)),
            _ => {}
        }
        pending.changes.push_back(change);
        Ok(())
    }

    fn merge_appended(&mut self, oid: u32) -> Result<()> {
        let objects = self.objects();
        let relation = objects.relation(oid).ok_or_else(super::conflict)?;
        let merge = self.database.merge(relation, &self.pending.get_mut().appended[&oid])?;
        merge.into_iter().try_for_each(|change| self.apply(change))
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { pending: self.pending.borrow().clone(), locks: self.locks.len() }
    }

    pub fn restore(&mut self, Savepoint { pending, locks }: Savepoint) {
        *self.pending.get_mut() = pending;
        if locks < self.locks.len() {
            self.database.locks.release(self.pid, self.locks.drain(locks..));
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        let pending = self.pending.take();
        if pending.view.is_some() {
            self.database.commit(pending.all_changes().collect())?;
        }
        let grown: Vec<_> = pending.appended.keys().copied().collect();
        drop(pending);
        self.pinned = None;
        // The tables' locks are still held, so no one drops or empties them meanwhile.
        grown.into_iter().for_each(|oid| self.database.tidy(oid));
        Ok(())
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.restore(Savepoint::default());
    }
}

impl Pending {
    fn all_changes(&self) -> impl Iterator<Item = Change> {
        let appends = self.appended.iter().map(|(oid, parts)| Change::Append { oid: *oid, parts: parts.clone() });
        self.changes.iter().cloned().chain(appends)
    }
}
