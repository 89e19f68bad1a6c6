//! The latest profiles. They are read from memory; the disk only carries them over a restart.
//!
//! A file has a profile on each line. It turns over once it holds as much as the store does, so two files are enough.

use std::collections::VecDeque;
use std::path::Path;

use serde::Deserialize;

use super::Summary;
use super::lines::Lines;

/// However few they are.
const BYTES_MAX: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Keeping {
    /// In the state folder, so that they outlast a restart
    Disk,
    Memory,
}

pub struct Store {
    pub capacity: usize,
    /// Each with its JSON, the oldest first.
    profiles: VecDeque<(Summary, String)>,
    bytes: usize,
    file: Option<Lines>,
    /// Unknown until the files have been read, which a server does not wait for as it starts.
    profiles_in_file: Option<usize>,
}

impl Store {
    pub fn new(capacity: usize, state_dir: Option<&Path>) -> Self {
        let file = state_dir.map(|folder| Lines::new(folder.join("profiles.jsonl"), 2));
        Self { capacity, profiles: VecDeque::new(), bytes: 0, file, profiles_in_file: None }
    }

    pub fn latest_first(&self) -> impl Iterator<Item = &(Summary, String)> {
        self.profiles.iter().rev()
    }

    pub fn add(&mut self, profiles: impl Iterator<Item = (Summary, String)>) {
        let mut count = self.profiles_in_file.unwrap_or_else(|| self.load());
        let mut lines = String::new();
        for (summary, json) in profiles {
            lines.extend([&json, "\n"]);
            count += 1;
            self.keep(summary, json);
        }
        let is_full = |bytes| count >= self.capacity || bytes >= BYTES_MAX as u64;
        let turned = !lines.is_empty() && self.file.as_ref().is_some_and(|file| file.append(lines.as_bytes(), is_full));
        self.profiles_in_file = Some(if turned { 0 } else { count });
    }

    /// Gives the count of lines in the newer file. A damaged line is passed over.
    fn load(&mut self) -> usize {
        let Some(files) = self.file.as_ref().map(|file| [file.read(1), file.read(0)]) else { return 0 };
        let [_, newer] = files.map(|lines| {
            let profiles = lines.filter_map(|json| Some((serde_json::from_str(&json).ok()?, json)));
            profiles.fold(0, |count, (summary, json)| {
                self.keep(summary, json);
                count + 1
            })
        });
        newer
    }

    fn keep(&mut self, summary: Summary, json: String) {
        self.bytes += json.len();
        self.profiles.push_back((summary, json));
        while (self.profiles.len() > self.capacity || self.bytes > BYTES_MAX)
            && let Some((_, oldest)) = self.profiles.pop_front()
        {
            self.bytes -= oldest.len();
        }
    }
}
