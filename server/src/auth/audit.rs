//! The audit log: a line of JSON for each login, refusal and change of access.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::Serialize;

use crate::session::Backend;

/// A log of this size is set aside, in place of the one before it, so that refused clients cannot fill the disk.
const FILE_BYTES_MAX: u64 = 64 << 20;
const TEXT_BYTES_MAX: usize = 1024;

pub struct Audit {
    pub path: PathBuf,
    /// Whether the last write failed.
    is_failing: Mutex<bool>,
}

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    event: &'a str,
    user: &'a str,
    client: Option<SocketAddr>,
    detail: &'a str,
}

impl Audit {
    pub fn new(path: PathBuf) -> Self {
        Self { path, is_failing: Mutex::default() }
    }

    pub fn session(&self, event: &str, backend: &Backend, detail: &str) {
        self.record(event, &backend.user, backend.addresses.map(|[client, _]| client), detail);
    }

    pub fn record(&self, event: &str, user: &str, client: Option<SocketAddr>, detail: &str) {
        let [user, detail] = [user, detail].map(|text| &text[..text.floor_char_boundary(TEXT_BYTES_MAX)]);
        let line = Line { time: jiff::Timestamp::now().to_string(), event, user, client, detail };
        let line = serde_json::to_string(&line).expect("it is plain data") + "\n";
        let mut is_failing = self.is_failing.lock();
        let written = self.append(&line);
        if let (Err(error), false) = (&written, *is_failing) {
            tracing::error!("could not write the audit log {}: {error}", self.path.display());
        }
        *is_failing = written.is_err();
    }

    /// It is opened for each line, so that it can be moved away at any time.
    pub(super) fn append(&self, line: &str) -> io::Result<()> {
        if fs::metadata(&self.path).is_ok_and(|file| file.len() >= FILE_BYTES_MAX) {
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
        }
        File::options().create(true).append(true).mode(0o600).open(&self.path)?.write_all(line.as_bytes())
    }
}
