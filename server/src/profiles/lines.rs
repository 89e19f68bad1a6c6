//! A file of lines that turns over: `name` becomes `name.1`, that becomes `name.2`, and the oldest is dropped.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Lines {
    path: PathBuf,
    files: usize,
    /// So that a full disk is reported once.
    is_failing: AtomicBool,
}

impl Lines {
    pub fn new(path: PathBuf, files: usize) -> Self {
        Self { path, files, is_failing: false.into() }
    }

    fn path(&self, age: usize) -> PathBuf {
        if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) }
    }

    /// Turns over afterwards if `is_full` says so of the file's length, and says whether it did. No query fails for it.
    pub fn append(&self, lines: &[u8], is_full: impl FnOnce(u64) -> bool) -> bool {
        let append = || {
            let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.path)?;
            let (length, mut last) = (file.metadata()?.len(), *b"\n");
            file.read_at(&mut last, length.saturating_sub(1))?;
            // A crash or a full disk may have cut the last line short.
            if last != *b"\n" {
                file.write_all(b"\n")?;
            }
            file.write_all(lines)?;
            if is_full(length + lines.len() as u64) { self.turn_over().map(|()| true) } else { Ok(false) }
        };
        let appended = append();
        if let (false, Err(error)) = (self.is_failing.swap(appended.is_err(), Relaxed), &appended) {
            tracing::warn!(path = %self.path.display(), %error, "could not record queries");
        }
        appended.unwrap_or(false)
    }

    fn turn_over(&self) -> io::Result<()> {
        let mut ages = (1..self.files).rev().filter(|age| self.path(age - 1).exists());
        ages.try_for_each(|age| fs::rename(self.path(age - 1), self.path(age)))
    }

    /// The lines of one file, where 0 is the newest.
    pub fn read(&self, age: usize) -> impl Iterator<Item = String> + use<> {
        let lines = File::open(self.path(age)).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
        lines.map_while(Result::ok).filter_map(|line| String::from_utf8(line).ok())
    }
}
