//! What statements create, and how it stays: the catalog, its log, and the files of tables.
//!
//! A transaction writes new files that nothing refers to, and gathers [`Change`]s in its [`Work`]. To commit is to
//! append those to the log as one entry. Readers take no lock: each statement holds one version of the [`Objects`].
//!
//! Invariants:
//! 1. A file is whole and on the disk before an entry names it, and an entry is on the disk before anyone sees it.
//! 2. One process at a time owns the state folder, and only the owner writes the log.
//! 3. After a crash the owner removes each file that the log does not name, and finishes the workspaces' folders.
//!
//! In a cluster, Raft's log takes the place of this one. See [`replica`].

mod backup;
mod change;
mod entries;
mod folders;
mod locks;
mod log;
mod merge;
mod objects;
mod part;
mod replica;
mod rows;
mod sweep;
mod work;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::{Mutex, RwLock};
use tempfile::TempDir;
use wimble_sql::{Result, bail, error};
use wimble_storage::files::Storage;
use wimble_storage::write::write_error;

pub use self::change::{Change, conflict};
pub use self::entries::Kind;
pub use self::folders::{WorkspaceFolder, identity};
use self::locks::Locks;
pub use self::locks::{Lock, Mode, Target};
use self::log::Log;
pub use self::objects::*;
use self::part::{OwnedFile, Remover};
pub use self::part::{Part, PartId};
use self::replica::Replica;
pub use self::rows::PartWriter;
pub use self::work::{Savepoint, Work};

const LOG: &str = "catalog.log";
const TABLES: &str = "tables";
/// A node of a cluster keeps its temporary tables apart, so that it can empty their folder when it starts.
const TEMPORARY: &str = "temporary";
pub const RAFT: &str = "raft";
/// How long a server waits for the last owner of its state folder to finish exiting.
const HANDOVER_TIME: Duration = Duration::from_secs(2);

/// What a process needs of the state folder.
#[derive(Clone, PartialEq, Eq)]
pub enum Access {
    Own,
    /// Owns it as a node of a cluster.
    Member {
        shared_dir: Option<PathBuf>,
    },
    OwnIfFree,
    Read,
}

pub struct Database {
    state_dir: PathBuf,
    id: RwLock<String>,
    replica: Option<Replica>,
    storage: Arc<Storage>,
    workspaces: BTreeMap<String, WorkspaceFolder>,
    latest: RwLock<Arc<Objects>>,
    /// Commits that wait for the log. Whoever gets it next writes them all as one entry.
    queue: Mutex<Vec<Arc<Commit>>>,
    /// `None` unless this process owns the state folder, and is alone. Whoever replaces `latest` holds it.
    log: Mutex<Option<Log>>,
    /// For the temporary tables of a process that does not.
    scratch: Option<OnceLock<TempDir>>,
    remover: Arc<Remover>,
    pub locks: Locks,
    /// The tables whose parts some session is merging.
    merging: Mutex<HashSet<u32>>,
    oids_made: [AtomicU32; 2],
    next_part: AtomicU64,
    _folder_lock: File,
}

struct Commit {
    changes: Vec<Change>,
    outcome: OnceLock<Result<()>>,
}

impl Database {
    pub fn open(
        state_dir: &Path,
        access: Access,
        storage: Arc<Storage>,
        workspaces: BTreeMap<String, WorkspaceFolder>,
    ) -> anyhow::Result<Self> {
        let lock_file = |name: &str| {
            let path = state_dir.join(name);
            File::options()
                .create(true)
                .append(true)
                .open(&path)
                .with_context(|| format!("could not open {}", path.display()))
        };
        let (owner, readers, path) = (lock_file("owner.lock")?, lock_file("readers.lock")?, state_dir.join(LOG));
        let is_member = matches!(access, Access::Member { .. });
        anyhow::ensure!(
            is_member || !wimble_raft::is_member(&state_dir.join(RAFT)),
            "the state folder {} belongs to a node of a cluster; start it with --cluster-listen or --join, or choose another with --state-dir",
            state_dir.display()
        );
        let is_owner = access != Access::Read && take_ownership(&owner, &access, state_dir)?;
        let (contents, remover, folder_lock) = if is_owner {
            (log::read(&path)?, Remover::new(Some(readers)), owner)
        } else {
            readers.lock_shared()?;
            // An entry that was being written as it was read looks damaged, if a later one was read too.
            (log::read(&path).or_else(|_| log::read(&path)).or_else(|_| log::read(&path))?, Remover::new(None), readers)
        };
        let (id, objects) = match &contents {
            Some(contents) => (contents.id.clone(), contents.objects.clone()),
            None => (format!("{:016x}", rand::random::<u64>()), Objects::default()),
        };
        let has_tables = || fs::read_dir(state_dir.join(TABLES)).is_ok_and(|mut files| files.next().is_some());
        anyhow::ensure!(
            !is_owner || contents.is_some() || !has_tables() || wimble_raft::is_member(&state_dir.join(RAFT)),
            "{} is missing, but its tables are there",
            path.display()
        );
        let open_log =
            || contents.as_ref().map_or_else(|| Log::create(&path, &id, &objects), |it| Log::resume(&path, it));
        let log = (is_owner && !is_member)
            .then(open_log)
            .transpose()
            .with_context(|| format!("could not write {}", path.display()))?;
        let last_part = objects.relations.values().flat_map(|relation| relation.parts()).map(|part| part.id).max();
        // Nodes do not agree on numbers beforehand, so each starts at a place of its own.
        let (first_oid, first_part) = match is_member {
            true => (rand::random(), rand::random_range(1 << 62..1 << 63)),
            false => (
                (objects.last_oid + 1).saturating_sub(OID_FIRST),
                (jiff::Timestamp::now().as_nanosecond() as u64).max(last_part.unwrap_or(0) + 1),
            ),
        };
        let database = Self {
            state_dir: state_dir.into(),
            id: RwLock::new(id),
            replica: if let Access::Member { shared_dir } = access {
                Some(Replica::new(shared_dir, objects.clone()))
            } else {
                None
            },
            storage,
            workspaces,
            queue: Mutex::default(),
            log: Mutex::new(log),
            scratch: (!is_owner).then(OnceLock::new),
            remover,
            locks: Locks::default(),
            merging: Mutex::default(),
            oids_made: [first_oid, 0].map(AtomicU32::new),
            next_part: first_part.into(),
            latest: RwLock::new(Arc::new(objects)),
            _folder_lock: folder_lock,
        };
        if is_member {
            database.remover.remove([state_dir.join(TEMPORARY)]);
        } else if is_owner {
            database.recover();
        }
        Ok(database)
    }

    /// Tells this catalog's files from another's in a folder that both write to.
    fn id(&self) -> String {
        self.id.read().clone()
    }

    /// What is committed now.
    pub fn latest(&self) -> Arc<Objects> {
        self.latest.read().clone()
    }

    pub fn check_owned(&self) -> Result<()> {
        if self.scratch.is_some() {
            return Err(error!(OBJECT_IN_USE, "cannot write while another process owns the state folder")
                .detail(format!("The folder is {}.", self.state_dir.display()))
                .hint("Send the statement to the server that is running, or use a temporary table."));
        }
        Ok(())
    }

    pub fn new_oid(&self, temporary: bool) -> u32 {
        let range = if temporary { TEMPORARY_OID_FIRST..OID_END } else { OID_FIRST..TEMPORARY_OID_FIRST };
        let (made, latest) = (&self.oids_made[usize::from(temporary)], self.latest());
        let mut oids = std::iter::repeat_with(|| range.start + made.fetch_add(1, Relaxed) % (range.end - range.start));
        oids.find(|oid| latest.relation(*oid).is_none() && latest.schema_name(*oid).is_none()).expect("it has no end")
    }

    /// Makes the changes durable and visible, all or none.
    pub fn commit(&self, changes: Vec<Change>) -> Result<()> {
        match &self.replica {
            Some(replica) if changes.iter().any(|change| change.durable().is_some()) => {
                self.commit_everywhere(replica, changes)
            }
            _ => self.commit_here(changes),
        }
    }

    fn commit_here(&self, changes: Vec<Change>) -> Result<()> {
        let commit = Arc::new(Commit { changes, outcome: OnceLock::new() });
        self.queue.lock().push(commit.clone());
        let mut log = self.log.lock();
        if commit.outcome.get().is_none() {
            let waiting = std::mem::take(&mut *self.queue.lock());
            self.commit_all(&mut log, &waiting);
            self.settle(&mut log);
        }
        drop(log);
        self.remover.remove([]);
        commit.outcome.get().cloned().unwrap_or_else(|| Err(error!(INTERNAL_ERROR, "the commit was not finished")))
    }

    fn commit_all(&self, log: &mut Option<Log>, commits: &[Arc<Commit>]) {
        let (mut objects, mut durable, mut removed) = (Objects::clone(&self.latest()), Vec::new(), Vec::new());
        for Commit { changes, outcome } in commits.iter().map(|commit| &**commit) {
            let mut changed = objects.clone();
            match changes.iter().map(|change| changed.apply(change)).collect::<Result<Vec<_>>>() {
                Ok(parts) => {
                    objects = changed;
                    removed.extend(parts.into_iter().flatten());
                    durable.extend(changes.iter().filter_map(Change::durable));
                }
                Err(error) => _ = outcome.set(Err(error)),
            }
        }
        let added: Vec<_> = durable.iter().flat_map(Change::added_parts).cloned().collect();
        objects.version += u64::from(!durable.is_empty());
        let outcome = match log {
            _ if durable.is_empty() => Ok(()),
            Some(log) => log.append(objects.version, durable, self.storage.faults()),
            None => self.check_owned(),
        };
        if outcome.is_ok() || log.as_ref().is_some_and(Log::is_in_doubt) {
            added.iter().for_each(|part| part.keep(true));
        }
        if outcome.is_ok() {
            removed.iter().for_each(|part| part.keep(false));
            let _replaced = std::mem::replace(&mut *self.latest.write(), Arc::new(objects));
        }
        commits.iter().for_each(|commit| _ = commit.outcome.set(outcome.clone()));
    }

    /// Does what follows from the log's last entry. What fails is tried again after the next.
    fn settle(&self, log: &mut Option<Log>) {
        if log.is_some() && !self.latest().is_published() {
            match self.publish(&self.latest()) {
                Ok(()) => self.commit_all(
                    log,
                    &[Arc::new(Commit { changes: vec![Change::Published], outcome: OnceLock::new() })],
                ),
                Err(error) => eprintln!("wimble: {}", error.message),
            }
        }
        if let Some(log) = log {
            log.shorten(&self.latest());
        }
    }

    fn recover(&self) {
        self.settle(&mut self.log.lock());
        let (objects, mut named) = (self.latest(), HashSet::new());
        for (relation, table) in objects.relations.values().filter_map(|relation| Some((relation, relation.table()?))) {
            let names = |part: &Part| part.file_names(table.encoding.format).collect::<Vec<_>>();
            // They count by name alone, since a workspace may be configured under another name than it was.
            named.extend(table.parts.iter().flat_map(|part| names(part)).map(OsString::from));
            let is_writable = relation.namespace.workspace().is_none_or(|name| self.writable_root(name).is_some());
            let Some(folder) = self.folder(&relation.namespace).ok().filter(|_| is_writable) else { continue };
            for part in &table.parts {
                let files =
                    names(part).into_iter().map(|name| OwnedFile::new(part.id, folder.join(name), &self.remover));
                part.files.get_or_init(|| files.collect());
                part.keep(true);
            }
        }
        let workspaces = self.workspaces.keys().filter_map(|name| Some(self.hidden_folder(self.writable_root(name)?)));
        let entries = workspaces.chain([self.state_dir.join(TABLES)]).flat_map(fs::read_dir).flatten().flatten();
        self.remover.remove(entries.filter(|entry| !named.contains(&entry.file_name())).map(|entry| entry.path()));
    }

    /// Where the files of a schema's tables are.
    fn folder(&self, namespace: &Namespace) -> Result<PathBuf> {
        Ok(match (namespace.workspace(), &self.scratch) {
            (Some(name), _) => match self.workspaces.get(name) {
                Some(workspace) => self.hidden_folder(&workspace.root),
                None => bail!(INVALID_SCHEMA_NAME, "workspace \"{name}\" is no longer configured"),
            },
            (_, Some(scratch)) if namespace.is_temporary() => {
                let create = || TempDir::new().map_err(|error| write_error(&std::env::temp_dir(), &error));
                if scratch.get().is_none() {
                    _ = scratch.set(create()?);
                }
                scratch.wait().path().into()
            }
            _ => match &self.replica {
                Some(_) if namespace.is_temporary() => self.state_dir.join(TEMPORARY),
                Some(Replica { shared_dir: Some(shared), .. }) => shared.join(TABLES).join(self.id()),
                _ => self.state_dir.join(TABLES),
            },
        })
    }
}

fn take_ownership(lock: &File, access: &Access, state_dir: &Path) -> anyhow::Result<bool> {
    let start = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error).context("could not lock the state folder"),
            Err(TryLockError::WouldBlock) if *access == Access::OwnIfFree => return Ok(false),
            Err(TryLockError::WouldBlock) if start.elapsed() < HANDOVER_TIME => std::thread::sleep(HANDOVER_TIME / 100),
            Err(TryLockError::WouldBlock) => anyhow::bail!(
                "another process owns the state folder {}; stop it, or choose another with --state-dir",
                state_dir.display()
            ),
        }
    }
}

fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(|error| write_error(folder, &error))
}

/// Makes a folder and those above it, durably.
fn create_folder(folder: &Path) -> Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    fs::create_dir_all(folder).map_err(|error| write_error(folder, &error))?;
    sync_folder(parent)
}
