//! What a format is given while it opens a file, and where it may leave what it learned.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wimble_sql::Cancel;

use crate::chunk::Chunk;
use crate::disk::SAVED_FILE_BYTES_MIN;
use crate::disk::entry::{self, Key};
use crate::formats::Column;
use crate::memory::{Budget, Reservation};
use crate::options::{Hints, Options};
use crate::store::File;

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
        let (path, key) = self.note()?;
        let (saved_layout, content): (u32, T) = serde_json::from_slice(entry::read(&path, key)?.first()?).ok()?;
        (saved_layout == layout).then_some(content)
    }

    /// Whether an earlier pass over this version left a note.
    pub(crate) fn is_remembered(&self) -> bool {
        self.note().is_some_and(|(path, key)| entry::read(&path, key).is_some())
    }

    /// Saves what a full pass learned. Change `layout` whenever `T` or its meaning changes.
    pub fn remember<T: Serialize>(&self, layout: u32, content: &T) {
        let Some((path, key)) = self.note() else { return };
        let json = serde_json::to_vec(&(layout, content)).expect("a note is plain data");
        if let Err(error) = entry::write(&path, key, &[json.into()]) {
            tracing::warn!("could not save the schema of {}: {error}", self.file.path);
        }
    }

    /// The name leaves out the version, so that a new version's note replaces the old one.
    fn note(&self) -> Option<(PathBuf, Key)> {
        let File { store, path, version } = self.file;
        let folder = self.state_dir.filter(|_| self.file.size() >= SAVED_FILE_BYTES_MIN)?;
        let name = Key::of((store.cache_key(), path, self.options));
        Some((folder.join("schemas").join(name.file_name()), name.with(store.portable(*version))))
    }
}
