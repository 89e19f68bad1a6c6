//! The catalog of a node in a cluster: commits go through Raft, and tables' files lie in a folder that all nodes see.
//!
//! Invariants:
//! 1. The replicated catalog has no temporary object, so a command has the same outcome on every node. What
//!    statements see is that catalog with this node's temporary objects added.
//! 2. No node removes a file that a commit may have named. Only the [sweep](super::sweep) does.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wimble_raft::{Machine, NodeId};
use wimble_sql::{Result, SqlError, error};

use super::{Change, Database, LOG, Objects, Relation, TABLES, TEMPORARY_OID_FIRST};
use crate::cluster::Cluster;

/// A commit publishes again if the folders' tables changed meanwhile. Whoever changed them does so too.
const PUBLISHING_ROUNDS_MAX: usize = 3;

pub struct Replica {
    pub(super) shared_dir: Option<PathBuf>,
    pub(super) cluster: OnceLock<Weak<Cluster>>,
    replicated: Mutex<Objects>,
    publishing: Mutex<()>,
    /// Each folder, with nodes that were found to see it.
    pub(super) proven: Mutex<HashSet<(PathBuf, Vec<NodeId>)>>,
}

#[derive(Serialize, Deserialize)]
struct Command {
    changes: Vec<Change>,
    /// It does nothing unless the catalog has this [`Objects::folder_changes`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    if_folder_changes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    id: String,
    version: u64,
    changes: Vec<Change>,
    unpublished: Vec<(u32, Option<Arc<Relation>>)>,
    folder_changes: u64,
}

impl Replica {
    pub fn new(shared_dir: Option<PathBuf>, objects: Objects) -> Self {
        Self {
            shared_dir,
            cluster: OnceLock::new(),
            replicated: Mutex::new(objects),
            publishing: Mutex::default(),
            proven: Mutex::default(),
        }
    }

    pub(super) fn cluster(&self) -> Result<Arc<Cluster>> {
        let cluster = self.cluster.get().and_then(Weak::upgrade);
        cluster.ok_or_else(|| error!(CANNOT_CONNECT_NOW, "the database system is shutting down"))
    }
}

impl Machine for Database {
    fn apply(&self, command: &str) -> io::Result<String> {
        let Command { changes, if_folder_changes } = serde_json::from_str(command)?;
        let (_turn, mut replicated) = (self.log.lock(), self.as_replica().replicated.lock());
        let apply_all = |mut objects: Objects| {
            changes.iter().try_for_each(|change| objects.apply(change).map(drop))?;
            objects.version += 1;
            Ok::<_, SqlError>(objects)
        };
        if if_folder_changes.is_none_or(|count| count == replicated.folder_changes) {
            *replicated = match apply_all(replicated.clone()) {
                Ok(objects) => objects,
                Err(error) => return Ok(serde_json::to_string(&Some(error))?),
            };
            changes.iter().flat_map(Change::added_parts).for_each(|part| part.hold(&self.remover));
            // A temporary view here may read what another node has dropped.
            let latest = apply_all(Objects::clone(&self.latest())).unwrap_or_else(|_| self.with_temporary(&replicated));
            let _replaced = std::mem::replace(&mut *self.latest.write(), Arc::new(latest));
        }
        Ok(serde_json::to_string(&None::<SqlError>)?)
    }

    fn snapshot(&self) -> String {
        let objects = self.as_replica().replicated.lock().clone();
        let dropped = objects
            .dropped_files
            .clone()
            .into_iter()
            .map(|(location, identity)| Change::DropFiles { location, identity });
        let snapshot = Snapshot {
            id: self.id(),
            version: objects.version,
            changes: dropped.chain(objects.as_changes()).collect(),
            unpublished: objects.unpublished.clone().into_iter().collect(),
            folder_changes: objects.folder_changes,
        };
        serde_json::to_string(&snapshot).expect("changes are plain data")
    }

    fn restore(&self, snapshot: &str) -> io::Result<()> {
        let Snapshot { id, version, changes, unpublished, folder_changes } = serde_json::from_str(snapshot)?;
        let mut objects = Objects::default();
        changes.iter().try_for_each(|change| objects.apply(change).map(drop)).map_err(io::Error::other)?;
        (objects.version, objects.unpublished, objects.folder_changes) = (version, unpublished.into(), folder_changes);
        objects.relations.values().flat_map(|relation| relation.parts()).for_each(|part| part.hold(&self.remover));
        let _turn = self.log.lock();
        let latest = Arc::new(self.with_temporary(&objects));
        (*self.id.write(), *self.as_replica().replicated.lock(), *self.latest.write()) = (id, objects, latest);
        Ok(())
    }
}

impl Database {
    pub(super) fn as_replica(&self) -> &Replica {
        self.replica.as_ref().expect("only a node of a cluster is given to Raft")
    }

    fn with_temporary(&self, replicated: &Objects) -> Objects {
        let (mut objects, latest) = (replicated.clone(), self.latest());
        let schemas = latest.schemas.range(TEMPORARY_OID_FIRST..);
        let schemas = schemas.map(|(oid, name)| Change::NameSchema { oid: *oid, name: name.clone() });
        let relations = latest.relations.range(TEMPORARY_OID_FIRST..).map(|(_, relation)| relation.clone()).collect();
        schemas.chain([Change::Restore { last_oid: 0, relations }]).for_each(|change| _ = objects.apply(&change));
        objects
    }

    pub fn attach(&self, cluster: &Arc<Cluster>) {
        self.as_replica().cluster.get_or_init(|| Arc::downgrade(cluster));
    }

    /// Waits until this node has every change that any node has acknowledged.
    pub fn catch_up(&self) -> Result<()> {
        self.replica.as_ref().map_or(Ok(()), |replica| replica.cluster()?.catch_up())
    }

    /// Once the cluster has the catalog, its log is of no more use, and its tables' files belong where all nodes see them.
    pub fn hand_over_files(&self) -> io::Result<()> {
        if let Some(shared) = &self.as_replica().shared_dir {
            move_files(&self.state_dir.join(TABLES), &shared.join(TABLES).join(self.id()))?;
            move_files(&self.state_dir.join("tmp"), &shared.join("tmp"))?;
        }
        super::folders::unless(io::ErrorKind::NotFound, fs::remove_file(self.state_dir.join(LOG)))
    }

    pub(super) fn commit_everywhere(&self, replica: &Replica, changes: Vec<Change>) -> Result<()> {
        let mut trial = Objects::clone(&self.latest());
        changes.iter().try_for_each(|change| trial.apply(change).map(drop))?;
        let durable = Vec::from_iter(changes.iter().filter_map(Change::durable));
        let added = Vec::from_iter(durable.iter().flat_map(Change::added_parts).cloned());
        added.iter().for_each(|part| part.keep(true));
        if let Err(error) = propose(replica, durable, None) {
            match error.state == wimble_sql::SqlState::TRANSACTION_RESOLUTION_UNKNOWN {
                // The commit may yet take effect, so the sweep must go on finding these held.
                true => std::mem::forget(added),
                false => added.iter().for_each(|part| part.keep(false)),
            }
            return Err(error);
        }
        let temporary = Vec::from_iter(changes.iter().filter_map(Change::temporary));
        if !temporary.is_empty() {
            self.commit_here(temporary)?;
        }
        if let Err(error) = self.publish_everywhere(replica) {
            tracing::warn!("could not update a table's folder: {}", error.message);
        }
        Ok(())
    }

    /// Other nodes may be updating the same folders, so each looks afterwards whether it used the newest tables.
    pub(super) fn publish_everywhere(&self, replica: &Replica) -> Result<()> {
        let (_turn, mut touched) = (replica.publishing.lock(), imbl::OrdMap::new());
        for _ in 0..PUBLISHING_ROUNDS_MAX {
            let mut objects = Objects::clone(&self.latest());
            touched.extend(objects.unpublished.clone().relative_complement(touched.clone()));
            objects.unpublished = touched.clone();
            if objects.is_published() {
                break;
            }
            self.publish(&objects)?;
            propose(replica, vec![Change::Published], Some(objects.folder_changes))?;
            if self.latest().folder_changes == objects.folder_changes {
                break;
            }
        }
        Ok(())
    }
}

fn propose(replica: &Replica, changes: Vec<Change>, if_folder_changes: Option<u64>) -> Result<()> {
    let command = serde_json::to_string(&Command { changes, if_folder_changes }).expect("changes are plain data");
    let refusal: Option<SqlError> = serde_json::from_str(&replica.cluster()?.propose(command)?)
        .map_err(|error| SqlError::internal(error.to_string()))?;
    refusal.map_or(Ok(()), Err)
}

/// Each file is whole in its new place before it leaves the old, so a restart can finish the work.
fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from).into_iter().flatten() {
        let entry = entry?;
        let (old, new) = (entry.path(), to.join(entry.file_name()));
        super::create_folder(to).map_err(io::Error::other)?;
        if entry.file_type()?.is_dir() {
            move_files(&old, &new)?;
            fs::remove_dir(&old)?;
        } else {
            let draft = tempfile::NamedTempFile::new_in(to)?;
            fs::copy(&old, &draft)?;
            draft.persist(&new)?.sync_data()?;
            File::open(to)?.sync_all()?;
            fs::remove_file(&old)?;
        }
    }
    Ok(())
}
