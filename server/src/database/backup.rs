//! A backup is a ZIP archive of one version of the catalog: its log, and under `tables/` the files that the log names.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;

use wimble_sql::{Result, SqlError, error};
use wimble_storage::write::{FileFormat, write_error};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::part::file_name;
use super::{Body, Change, Database, LOG, Objects, Part, Relation, TABLES, TEMPORARY_OID_FIRST, log, sync_folder};

type Archive = ZipArchive<BufReader<File>>;

impl Objects {
    fn durable_relations(&self) -> impl Iterator<Item = &Arc<Relation>> {
        self.relations.range(..TEMPORARY_OID_FIRST).map(|(_, relation)| relation)
    }

    fn without(&self, kinds: &[&str]) -> Self {
        kinds.iter().fold(self.clone(), |objects, kind| Self { entries: objects.entries.without(*kind), ..objects })
    }

    /// Whether no statement has left anything in it. Definitions of the `incidental` kinds do not count.
    pub fn is_blank(&self, incidental: &[&str]) -> bool {
        let is_nothing = |change: &Change| matches!(change, Change::Restore { relations, .. } if relations.is_empty());
        self.without(incidental).as_changes().iter().all(is_nothing)
    }

    pub fn require_blank(&self, incidental: &[&str]) -> Result<()> {
        self.is_blank(incidental).ok_or_else(|| {
            error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot restore into a catalog that is not empty")
                .hint("Start a server or a cluster on new state folders, and restore before you create anything.")
        })
    }
}

impl Database {
    /// Gives the count of tables. Holding the catalog's version keeps its files, whatever is committed meanwhile.
    pub fn back_up(&self, incidental: &[&str], out: impl Write) -> Result<usize> {
        let objects = self.latest().without(incidental);
        let tables = Vec::from_iter(objects.durable_relations().filter_map(|it| Some((it, it.table()?))));
        // Parquet is compressed already.
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        let mut archive = ZipWriter::new_stream(out);
        let mut add = |name: &str, content: &mut dyn Read| {
            archive.start_file(name, options.unix_permissions(0o600))?;
            io::copy(content, &mut archive).map(drop)
        };
        add(LOG, &mut &log::whole(&self.id(), &objects)[..]).map_err(|error| interrupted("the catalog", error))?;
        for (relation, table) in &tables {
            let folder = self.folder(&relation.namespace)?;
            for name in table.parts.iter().flat_map(|part| part.file_names(table.encoding.format)) {
                File::open(folder.join(&name))
                    .and_then(|mut file| add(&format!("{TABLES}/{name}"), &mut file))
                    .map_err(|error| interrupted(format_args!("table \"{}\"", relation.name), error))?;
            }
        }
        let finished = archive.finish().map_err(io::Error::from).and_then(|mut out| out.flush());
        finished.map(|()| tables.len()).map_err(|error| interrupted("the catalog", error))
    }

    /// It is one commit. Gives the count of tables.
    pub fn restore_from(&self, archive: File, incidental: &[&str]) -> Result<usize> {
        let (mut archive, mut text) = (ZipArchive::new(BufReader::new(archive)).map_err(damaged)?, Vec::new());
        archive.by_name(LOG).map_err(damaged)?.read_to_end(&mut text).map_err(damaged)?;
        let saved = log::replay(&text).map_err(damaged)?.objects.without(incidental);
        let (mut changes, mut count) = (Vec::new(), 0);
        for change in saved.as_changes() {
            let Change::Restore { last_oid, relations } = change else {
                changes.push(change);
                continue;
            };
            let (tables, views): (Vec<_>, _) = relations.into_iter().partition(|it| it.table().is_some());
            for table in tables {
                changes.push(Change::Create(self.restore_table(&table, &mut archive)?));
                count += 1;
            }
            changes.push(Change::Restore { last_oid, relations: views });
        }
        self.catch_up()?;
        self.latest().require_blank(incidental)?;
        self.commit(changes).map(|()| count)
    }

    /// Its parts get new ids, since no id is used twice.
    fn restore_table(&self, saved: &Relation, archive: &mut Archive) -> Result<Arc<Relation>> {
        let (mut relation, folder) = (saved.clone(), self.folder(&saved.namespace)?);
        let Body::Table(table) = &mut relation.body else { unreachable!("only tables have files") };
        if let Some(workspace) = saved.namespace.workspace() {
            let unwritable = || error!(INSUFFICIENT_PRIVILEGE, "workspace \"{workspace}\" is not writable");
            let shown = self.writable_root(workspace).ok_or_else(unwritable)?.join(&*saved.name);
            if shown.exists() {
                return Err(error!(DUPLICATE_TABLE, "cannot restore table \"{}\": its folder exists", saved.name)
                    .hint(format!("Move {} away.", shown.display())));
            }
        }
        self.check_shared(&saved.namespace)?;
        for part in &mut table.parts {
            let id = self.new_part_id();
            let copy = |format: FileFormat| {
                let file = self.create_file(&folder, id, format)?;
                let mut content =
                    archive.by_name(&format!("{TABLES}/{}", file_name(part.id, format))).map_err(damaged)?;
                let mut out = File::create(&file).map_err(|error| write_error(file.as_ref(), &error))?;
                match io::copy(&mut content, &mut out).and_then(|_| out.sync_data()) {
                    Ok(()) => Ok(file),
                    Err(error) if error.raw_os_error().is_some() => Err(write_error(file.as_ref(), &error)),
                    Err(error) => Err(damaged(error)),
                }
            };
            let files = part.formats(table.encoding.format).map(copy).collect::<Result<Vec<_>>>()?;
            *part = Arc::new(Part { id, logged: part.logged.clone(), files: files.into(), ..**part });
        }
        if folder.exists() {
            sync_folder(&folder)?;
        }
        Ok(Arc::new(relation))
    }
}

fn interrupted(what: impl Display, error: io::Error) -> SqlError {
    error.downcast().unwrap_or_else(|error| error!(IO_ERROR, "could not back up {what}: {error}"))
}

fn damaged(problem: impl Display) -> SqlError {
    error!(DATA_CORRUPTED, "cannot read the backup: {problem}").hint("It is cut short or damaged, or is not a backup.")
}
