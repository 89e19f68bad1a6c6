//! What a cluster does about its tables' files: it sees that all nodes have their folders, and removes what none needs.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use wimble_sql::{Result, error};
use wimble_storage::write::write_error;

use super::part::part_id;
use super::{Database, Namespace, PartId, create_folder};
use crate::cluster::Question;
use crate::engine::SERVED;

impl Database {
    /// Fails unless the files of a new part would be readable from every node that is up.
    pub fn check_shared(&self, namespace: &Namespace) -> Result<()> {
        let Some(replica) = self.replica.as_ref().filter(|_| !namespace.is_temporary()) else { return Ok(()) };
        let unshared = || {
            error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot store a table where not every node can read it")
                .hint("Give all nodes one shared volume with --shared-dir, or use a writable workspace that all see, or a temporary table.")
        };
        if replica.shared_dir.is_none() && namespace.workspace().is_none_or(|name| name == "dfs.tmp") {
            return Err(unshared().detail("No shared storage is configured for the cluster."));
        }
        let (cluster, folder) = (replica.cluster()?, self.folder(namespace)?);
        let others = cluster.others_up();
        let proof = (folder.clone(), Vec::from_iter(others.iter().map(|site| site.id)));
        if !replica.proven.lock().contains(&proof) {
            create_folder(&folder)?;
            let probe = tempfile::Builder::new().prefix(".probe").rand_bytes(16).tempfile_in(&folder);
            let probe = probe.map_err(|error| write_error(&folder, &error))?;
            let name = probe.path().file_name().unwrap_or_default().to_string_lossy().into();
            let answers = cluster.ask_all::<bool>(&others, &Question::Sees(namespace.clone(), name));
            if let Some((site, _)) = others.iter().zip(&answers).find(|(_, answer)| **answer == Some(false)) {
                return Err(unshared().detail(format!("The node {} does not see {}.", site.address, folder.display())));
            }
            replica.proven.lock().extend(answers.iter().all(Option::is_some).then_some(proof));
        }
        Ok(())
    }

    pub fn sees(&self, namespace: &Namespace, file: &str) -> bool {
        self.folder(namespace).is_ok_and(|folder| folder.join(file).exists())
    }

    /// Those that this node's catalog has, or its transactions or queries.
    pub fn held(&self, parts: Vec<PartId>) -> Vec<PartId> {
        parts.into_iter().filter(|part| self.remover.is_held(*part)).collect()
    }

    /// Removes the files that no node holds now, if none did at the last sweep either. Gives those for the next.
    pub fn sweep(&self, unheld_before: &HashSet<PathBuf>) -> Result<HashSet<PathBuf>> {
        let (replica, cluster) = (self.as_replica(), self.as_replica().cluster()?);
        // Without shared storage, a node may still have the tables of its life alone.
        if !cluster.leads() && replica.shared_dir.is_some() {
            return Ok(HashSet::new());
        }
        let workspaces = self.workspaces.keys().filter(|name| *name == SERVED || self.writable_root(name).is_some());
        let folders = workspaces.flat_map(|name| self.folder(&Namespace::Workspace(name[..].into())));
        let files = Vec::from_iter(folders.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()));
        let unheld = |file: &Path| part_id(file).filter(|part| !self.remover.is_held(*part));
        self.catch_up()?;
        self.publish_everywhere(replica)?;
        let mut parts = BTreeSet::from_iter(files.iter().filter_map(|file| unheld(file)));
        if !parts.is_empty() {
            for held in
                cluster.ask_all::<Vec<PartId>>(&cluster.others(), &Question::Holds(parts.iter().copied().collect()))
            {
                // A node that does not answer may hold any.
                let Some(held) = held else { return Ok(HashSet::new()) };
                held.iter().for_each(|part| _ = parts.remove(part));
            }
            self.catch_up()?;
        }
        let files = files.into_iter().filter(|file| unheld(file).is_some_and(|part| parts.contains(&part)));
        let (due, later): (HashSet<_>, _) = files.partition(|file| unheld_before.contains(file));
        self.remover.remove(due);
        Ok(later)
    }
}
