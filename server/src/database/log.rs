//! The file that holds the catalog: a header, a line for each entry, and then zeros. `docs/writing.md` has its format.
//!
//! Invariants:
//! 1. An entry is on the disk before the next is begun, so only the last can be torn, and that one was never confirmed.
//! 2. Entries overwrite zeros that were written before, which spares most commits a change of the file's size.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use wimble_sql::{Result, SqlError, error};
use wimble_storage::faults::{Faults, Point};
use wimble_storage::write::write_error;

use super::{Change, Objects, sync_folder};

const MAGIC: &str = "wimble catalog";
const FORMAT: &str = "1";
const GROWTH_BYTES: u64 = 64 << 10;
/// Zeros that are kept for entries that add nothing, so that a table can be dropped when the disk is full.
const RESERVE_BYTES: u64 = 32 << 10;
/// A log is rewritten once it has doubled and grown by this much, so start-up reads about what the catalog needs.
const SLACK_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u64,
    changes: Vec<Change>,
}

/// What a log says.
pub struct Contents {
    /// Tells this catalog's files from another's in a workspace that both write to.
    pub id: String,
    pub objects: Objects,
    first_entry_end: u64,
    end: u64,
    /// Where the zeros after the entries end, if there are only zeros.
    size: u64,
}

pub struct Log {
    path: PathBuf,
    id: String,
    file: File,
    end: u64,
    size: u64,
    /// Where it ended when it was last rewritten.
    compact_end: u64,
    /// Set if what is on the disk is no longer known.
    failure: Option<SqlError>,
}

/// Gives `None` if there is no log.
pub fn read(path: &Path) -> anyhow::Result<Option<Contents>> {
    let contents = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| replay(&bytes)),
    };
    contents.map(Some).with_context(|| format!("could not read the catalog {}", path.display()))
}

pub fn replay(bytes: &[u8]) -> anyhow::Result<Contents> {
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let header = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let Some((format, id)) = header.strip_prefix(MAGIC).and_then(|rest| rest.trim().split_once(' ')) else {
        bail!("it is not a catalog");
    };
    ensure!(format == FORMAT, "it has format {format}, and this release of Wimble reads format {FORMAT}");
    let (mut objects, mut ends) = (Objects::default(), vec![header.len() as u64]);
    for json in lines.by_ref().map_while(checked) {
        let damaged = |problem| anyhow!("line {} {problem}", ends.len() + 1);
        let entry: Entry = serde_json::from_slice(json).map_err(|error| damaged(format!("is not valid: {error}")))?;
        let follows = ends.len() == 1 || entry.version == objects.version + 1;
        if !follows || entry.changes.iter().any(|change| objects.apply(change).is_err()) {
            return Err(damaged("does not follow from those before it".into()));
        }
        objects.version = entry.version;
        ends.push(ends[ends.len() - 1] + (CHECKSUM_BYTES + json.len()) as u64);
    }
    // The first entry was whole before the file had its name.
    ensure!(ends.len() > 1 && lines.all(|line| checked(line).is_none()), "line {} is damaged", ends.len() + 1);
    let end = ends[ends.len() - 1];
    let size = if bytes[end as usize..].iter().all(|byte| *byte == 0) { bytes.len() as u64 } else { end };
    Ok(Contents { id: id.into(), objects, first_entry_end: ends[1], end, size })
}

const CHECKSUM_BYTES: usize = 9;

fn checksum(json: &[u8]) -> String {
    format!("{:08x} ", crc32fast::hash(json))
}

fn checked(line: &[u8]) -> Option<&[u8]> {
    let (sum, json) = line.split_at_checked(CHECKSUM_BYTES)?;
    (json.ends_with(b"\n") && sum == checksum(json).as_bytes()).then_some(json)
}

fn line(version: u64, changes: Vec<Change>) -> Vec<u8> {
    let mut json = serde_json::to_vec(&Entry { version, changes }).expect("changes are plain data");
    json.push(b'\n');
    [checksum(&json).as_bytes(), &json].concat()
}

/// A log of one entry.
pub fn whole(id: &str, objects: &Objects) -> Vec<u8> {
    [format!("{MAGIC} {FORMAT} {id}\n").into_bytes(), line(objects.version, objects.as_changes())].concat()
}

impl Log {
    /// Starts a log that holds these objects, in the place of any other.
    pub fn create(path: &Path, id: &str, objects: &Objects) -> io::Result<Self> {
        let bytes = whole(id, objects);
        let (draft, end) = (draft_path(path), bytes.len() as u64);
        // It holds the verifiers of passwords, and the state folder may be one that others can enter.
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        let written =
            file.write_all_at(&bytes, 0).and_then(|()| file.sync_data()).and_then(|()| fs::rename(&draft, path));
        written.inspect_err(|_| _ = fs::remove_file(&draft))?;
        let failure = sync_folder(path.parent().expect("the log is in a folder")).err();
        Ok(Self { path: path.into(), id: id.into(), file, end, size: end, compact_end: end, failure })
    }

    /// Cuts off any torn entry.
    pub fn resume(path: &Path, contents: &Contents) -> io::Result<Self> {
        _ = fs::remove_file(draft_path(path));
        let Contents { ref id, first_entry_end, end, size, .. } = *contents;
        let file = File::options().write(true).open(path)?;
        file.set_len(size)?;
        // The last entry may have reached only the kernel, and files are about to be removed on its word.
        file.sync_data()?;
        Ok(Self { path: path.into(), id: id.clone(), file, end, size, compact_end: first_entry_end, failure: None })
    }

    /// Returns once the entry is on the disk. After an error it is not, unless [`Self::is_in_doubt`].
    pub fn append(&mut self, version: u64, changes: Vec<Change>, faults: &Faults) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let may_use_reserve = changes.iter().all(Change::frees_space);
        let bytes = line(version, changes);
        let end = self.end + bytes.len() as u64;
        if end + RESERVE_BYTES > self.size {
            let size = (end + RESERVE_BYTES).next_multiple_of(GROWTH_BYTES);
            match self.file.write_all_at(&vec![0; (size - self.size) as usize], self.size) {
                Ok(()) => self.size = size,
                Err(_) if may_use_reserve && end <= self.size => {}
                Err(error) => return Err(write_error(&self.path, &error)),
            }
        }
        let written = self.file.write_all_at(&bytes, self.end).and_then(|()| faults.pass(Point::Write));
        if let Err(error) = written.and_then(|()| self.file.sync_data()) {
            self.size = self.end;
            if self.file.set_len(self.end).and_then(|()| self.file.sync_data()).is_err() {
                let message = write_error(&self.path, &error).message.clone();
                let failure = error!(TRANSACTION_RESOLUTION_UNKNOWN, "{message}");
                self.failure = Some(failure.hint("Nothing more is written until the server is restarted."));
            }
            return Err(self.failure.clone().unwrap_or_else(|| write_error(&self.path, &error)));
        }
        self.end = end;
        Ok(())
    }

    pub fn is_in_doubt(&self) -> bool {
        self.failure.is_some()
    }

    /// Replaces the history by its outcome, if that is due. If it fails, the long log serves as well.
    pub fn shorten(&mut self, objects: &Objects) {
        if self.end > 2 * self.compact_end + SLACK_BYTES && objects.is_published() && !self.is_in_doubt() {
            match Self::create(&self.path, &self.id, objects) {
                Ok(log) => *self = log,
                Err(error) => {
                    eprintln!("wimble: could not shorten {}: {error}", self.path.display());
                    self.compact_end = self.end;
                }
            }
        }
    }
}

fn draft_path(path: &Path) -> PathBuf {
    path.with_extension("new")
}
