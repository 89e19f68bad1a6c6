//! What a format is given while it opens a file, and where it may leave what it learned.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use foldhash::quality::FixedState;
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use wimble_sql::Cancel;

use crate::chunk::Chunk;
use crate::formats::Column;
use crate::memory::{Budget, Reservation};
use crate::options::{Hints, Options};
use crate::store::File;

/// A smaller file is read again about as fast as a note on it is.
const NOTED_BYTES_MIN: u64 = 1 << 20;

pub struct Opening<'a> {
    pub file: &'a File,
    pub options: &'a Options,
    pub hints: &'a Hints,
    /// If set, the format may stop once it has this many rows, and give a partial reader.
    pub preview_rows: Option<usize>,
    pub budget: &'a Arc<Budget>,
    pub cancel: &'a Cancel,
    state_dir: Option<&'a Path>,
    pub(crate) kept: Mutex<Vec<(usize, Column, Chunk, Reservation)>>,
}

/// What the state folder holds for one file and one set of options.
#[derive(Serialize, Deserialize)]
struct Note<T> {
    layout: u32,
    subject: String,
    content: T,
}

impl<'a> Opening<'a> {
    pub fn new(
        file: &'a File,
        options: &'a Options,
        hints: &'a Hints,
        cancel: &'a Cancel,
        budget: &'a Arc<Budget>,
        state_dir: Option<&'a Path>,
    ) -> Self {
        Self { file, options, hints, preview_rows: None, budget, cancel, state_dir, kept: Mutex::default() }
    }

    /// Puts a chunk in the cache, where a query finds it if the table's type for the column is `column.ty`.
    pub fn keep(&self, split: usize, column: Column, chunk: Chunk, memory: Reservation) {
        self.kept.lock().push((split, column, chunk, memory));
    }

    /// Whether there is memory to spare for more chunks to keep.
    pub fn has_room(&self) -> bool {
        self.budget.used() <= self.budget.limit() / 4 * 3
    }

    /// What [`Self::remember`] saved for this version of the file, these options and this layout of `T`.
    pub fn recall<T: DeserializeOwned>(&self, layout: u32) -> Option<T> {
        self.note().filter(|note| note.layout == layout).map(|note| note.content)
    }

    /// Whether an earlier pass over this version left a note.
    pub(crate) fn is_remembered(&self) -> bool {
        self.note::<IgnoredAny>().is_some()
    }

    fn note<T: DeserializeOwned>(&self) -> Option<Note<T>> {
        let note: Note<T> = serde_json::from_slice(&fs::read(self.note_path()?).ok()?).ok()?;
        (note.subject == self.subject()).then_some(note)
    }

    /// Saves what a full pass learned. Change `layout` whenever `T` or its meaning changes.
    pub fn remember<T: Serialize>(&self, layout: u32, content: &T) {
        let Some(path) = self.note_path() else { return };
        let save = || -> io::Result<()> {
            let folder = path.parent().expect("a note is in a folder");
            fs::create_dir_all(folder)?;
            let draft = tempfile::NamedTempFile::new_in(folder)?;
            fs::write(&draft, serde_json::to_vec(&Note { layout, subject: self.subject(), content })?)?;
            draft.persist(&path)?;
            Ok(())
        };
        if let Err(error) = save() {
            tracing::warn!("could not save the schema of {}: {error}", self.file.path);
        }
    }

    fn subject(&self) -> String {
        format!("{}/{} {:?} {:?}", self.file.store.location(), self.file.path, self.file.version, self.options)
    }

    /// The name leaves out the version, so that a new version's note replaces the old one.
    fn note_path(&self) -> Option<PathBuf> {
        let folder = self.state_dir.filter(|_| self.file.size() >= NOTED_BYTES_MIN)?;
        let hash = FixedState::default().hash_one((self.file.store.location(), &self.file.path, self.options));
        Some(folder.join(format!("schemas/{hash:016x}.json")))
    }
}
