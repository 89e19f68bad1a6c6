//! The folders that show the tables of a writable workspace to other programs.
//!
//! A table's own files are in a hidden folder of the workspace. The folder with the table's name has a link to each one
//! that is committed. It is brought up to date after the log has the change, in steps that a restart can repeat.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wimble_sql::Result;
use wimble_storage::write::write_error;

use super::part::file_name;
use super::{Database, Identity, Location, Objects, Relation, create_folder, sync_folder};

pub struct WorkspaceFolder {
    pub root: PathBuf,
    pub is_writable: bool,
}

/// It does not follow a link, as `DROP TABLE` does not.
pub fn identity(path: &Path) -> io::Result<Identity> {
    path.symlink_metadata().map(|metadata| (metadata.ino(), metadata.created().ok()))
}

/// The names and sizes of the files that a table's folder shows.
fn shown_files(relation: &Relation) -> BTreeMap<String, u64> {
    let Some(table) = relation.table() else { return BTreeMap::new() };
    let shown = table
        .parts
        .iter()
        .map(|part| (file_name(part.id, table.encoding.format), part.copy_bytes.unwrap_or(part.bytes)));
    shown.collect()
}

impl Database {
    pub fn writable_root(&self, workspace: &str) -> Option<&Path> {
        self.workspaces.get(workspace).filter(|folder| folder.is_writable).map(|folder| &*folder.root)
    }

    pub(super) fn hidden_folder(&self, root: &Path) -> PathBuf {
        root.join(".wimble").join(self.id())
    }

    /// False if another program has changed the table's folder. The table is then what the folder holds.
    /// A cluster cannot tell that from another node's commit, or from a listing that a network's file system has cached.
    pub fn is_intact(&self, oid: u32) -> bool {
        if self.replica.is_some() {
            return true;
        }
        loop {
            let latest = self.latest();
            let Some(relation) = latest.relation(oid).filter(|it| it.table().is_some()) else { return true };
            let Some(workspace) = relation.namespace.workspace().and_then(|name| self.workspaces.get(name)) else {
                return true;
            };
            let listed = fs::read_dir(workspace.root.join(&*relation.name)).map(|entries| {
                let files = entries
                    .flatten()
                    .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?.len())));
                files.filter(|(name, _)| !name.starts_with(['.', '_'])).collect::<BTreeMap<_, _>>()
            });
            let is_as_written = listed.is_ok_and(|listed| listed == shown_files(relation))
                && self.hidden_folder(&workspace.root).is_dir();
            if latest.unpublished.contains_key(&oid) || is_as_written {
                return true;
            }
            // A commit may have been changing the folder.
            if self.latest().version == latest.version {
                return self.scratch.is_some() && self.is_outdated(latest.version);
            }
        }
    }

    /// Whether the owner of the state folder has committed since this process read the log.
    fn is_outdated(&self, version: u64) -> bool {
        let contents = super::log::read(&self.state_dir.join(super::LOG));
        !matches!(contents, Ok(Some(contents)) if contents.objects.version == version)
    }

    /// One step's failure does not hold up the others.
    pub(super) fn publish(&self, objects: &Objects) -> Result<()> {
        let mut before = self.links(objects.unpublished.values().flatten());
        let after = self.links(objects.unpublished.keys().filter_map(|oid| objects.relation(*oid)));
        if self.replica.is_some() {
            // Other nodes may have linked the files of any version since.
            for (folder, (hidden, _)) in
                Vec::from_iter(before.iter().chain(&after).map(|(a, b)| (a.clone(), b.clone())))
            {
                let names = fs::read_dir(&folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|entry| entry.file_name().into_string().ok());
                let linked = names.filter(|name| hidden.join(name).exists()).collect();
                before.insert(folder, (hidden, linked));
            }
        }
        let mut outcomes: Vec<_> =
            objects.dropped_files.iter().map(|(place, identity)| self.discard(place, identity)).collect();
        let none = BTreeSet::new();
        for (folder, (_, names)) in &before {
            let kept = after.get(folder).map(|(_, names)| names);
            outcomes.push(unlink(folder, names.difference(kept.unwrap_or(&none)), kept.is_none()));
        }
        for (folder, (hidden, names)) in &after {
            outcomes.push(link(hidden, folder, names.difference(before.get(folder).map_or(&none, |(_, names)| names))));
        }
        outcomes.into_iter().collect()
    }

    /// For each table's folder, where its files are and their names.
    fn links<'a>(
        &self,
        tables: impl Iterator<Item = &'a Arc<Relation>>,
    ) -> BTreeMap<PathBuf, (PathBuf, BTreeSet<String>)> {
        let links = tables.filter_map(|table| {
            let root = self.writable_root(table.namespace.workspace()?)?;
            Some((root.join(&*table.name), (self.hidden_folder(root), shown_files(table).into_keys().collect())))
        });
        links.collect()
    }

    /// A folder is first moved out of sight, so that it goes all at once.
    fn discard(&self, Location { workspace, path }: &Location, dropped: &Identity) -> Result<()> {
        let Some(root) = self.writable_root(workspace) else { return Ok(()) };
        let (path, hidden) = (root.join(path), self.hidden_folder(root));
        if identity(&path).is_ok_and(|found| found == *dropped) {
            create_folder(&hidden)?;
            let moved = hidden.join(format!("{:016x}.dropped", self.new_part_id()));
            fs::rename(&path, &moved).map_err(|error| write_error(&path, &error))?;
            sync_folder(path.parent().expect("it is in the workspace"))?;
            self.remover.remove([moved]);
        }
        Ok(())
    }
}

fn unlink<'a>(folder: &Path, names: impl Iterator<Item = &'a String>, is_dropped: bool) -> Result<()> {
    for path in names.map(|name| folder.join(name)) {
        unless(ErrorKind::NotFound, fs::remove_file(&path)).map_err(|error| write_error(&path, &error))?;
    }
    // It stays if another program has put files in it.
    if is_dropped {
        _ = fs::remove_dir(folder);
    }
    sync_folder(folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(folder))
}

fn link<'a>(hidden: &Path, folder: &Path, names: impl Iterator<Item = &'a String>) -> Result<()> {
    create_folder(folder)?;
    for name in names {
        let (own, shown) = (hidden.join(name), folder.join(name));
        // Some file systems have no links.
        let copy = |_| {
            let draft = own.with_extension("copy");
            let copied = fs::copy(&own, &draft).and_then(|_| File::open(&draft)?.sync_data());
            copied.and_then(|()| fs::rename(&draft, &shown)).inspect_err(|_| _ = fs::remove_file(&draft))
        };
        let linked = unless(ErrorKind::AlreadyExists, fs::hard_link(&own, &shown));
        linked.or_else(copy).map_err(|error| write_error(&shown, &error))?;
    }
    sync_folder(folder)
}

pub(super) fn unless(harmless: ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}
