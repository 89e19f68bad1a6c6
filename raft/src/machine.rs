//! Applies the log to the server's [`Machine`], each command once, and keeps snapshots of it.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use futures::{Stream, TryStreamExt};
use openraft::alias::{LogIdOf, StoredMembershipOf};
use openraft::alias::{SnapshotMetaOf, SnapshotOf};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Machine, Types, folder};

/// A command can be sent again until this many others have been applied.
const REMEMBERED_COMMANDS: usize = 8192;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Names the cluster, and gives the machine its first state. Only the first has an effect.
    Found { cluster: u64, snapshot: String },
    /// It was first sent when the log had been applied up to `after`.
    Run { id: [u64; 2], after: u64, body: String },
}

/// Commands hold users' rows and secrets, which must not reach a log of events.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("command")
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A snapshot, apart from where in the log it stands.
#[derive(Clone, Serialize, Deserialize)]
pub struct Image {
    cluster: Option<u64>,
    recent: VecDeque<Remembered>,
    forgotten_up_to: u64,
    machine: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Remembered {
    id: [u64; 2],
    index: u64,
    reply: String,
}

pub struct StateMachine {
    machine: Arc<dyn Machine>,
    /// The cluster's id, once it has been founded.
    pub(crate) cluster: Arc<OnceLock<u64>>,
    position: SnapshotMetaOf<Types>,
    recent: VecDeque<Remembered>,
    replies: HashMap<[u64; 2], String>,
    forgotten_up_to: u64,
    file: SnapshotFile,
}

impl StateMachine {
    pub fn open(folder: &Path, machine: Arc<dyn Machine>) -> io::Result<Self> {
        let file = SnapshotFile { path: folder.join("snapshot"), newest: Arc::default() };
        let (cluster, position, recent, replies) = Default::default();
        let mut opened = Self { machine, cluster, position, recent, replies, forgotten_up_to: 0, file };
        if let Some(Snapshot { meta, snapshot }) = opened.file.read()? {
            *opened.file.newest.lock() = meta.last_log_id;
            opened.restore(meta, snapshot)?;
        }
        Ok(opened)
    }

    fn restore(&mut self, position: SnapshotMetaOf<Types>, image: Image) -> io::Result<()> {
        if let Some(cluster) = image.cluster {
            self.machine.restore(&image.machine)?;
            _ = self.cluster.set(cluster);
        }
        self.replies = image.recent.iter().map(|command| (command.id, command.reply.clone())).collect();
        (self.position, self.recent, self.forgotten_up_to) = (position, image.recent, image.forgotten_up_to);
        Ok(())
    }

    fn run(&mut self, index: u64, command: Command) -> io::Result<Option<String>> {
        Ok(match command {
            Command::Found { cluster, snapshot } => {
                if self.cluster.get().is_none() {
                    self.machine.restore(&snapshot)?;
                    _ = self.cluster.set(cluster);
                }
                None
            }
            Command::Run { id, .. } if let Some(reply) = self.replies.get(&id) => Some(reply.clone()),
            Command::Run { after, .. } if after < self.forgotten_up_to => None,
            Command::Run { id, body, .. } => {
                let reply = self.machine.apply(&body)?;
                self.replies.insert(id, reply.clone());
                self.recent.push_back(Remembered { id, index, reply: reply.clone() });
                for old in self.recent.drain(..self.recent.len().saturating_sub(REMEMBERED_COMMANDS)) {
                    self.replies.remove(&old.id);
                    self.forgotten_up_to = old.index;
                }
                Some(reply)
            }
        })
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Image;
    type SnapshotBuilder = Taken;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.position.last_log_id, self.position.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let reply = match entry.payload {
                EntryPayload::Blank => None,
                EntryPayload::Normal(command) => self.run(entry.log_id.index, command)?,
                EntryPayload::Membership(members) => {
                    self.position.last_membership = StoredMembershipOf::<Types>::new(Some(entry.log_id), members);
                    None
                }
            };
            self.position.last_log_id = Some(entry.log_id);
            if let Some(responder) = responder {
                responder.send(reply);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Taken {
        let (cluster, recent, forgotten_up_to) =
            (self.cluster.get().copied(), self.recent.clone(), self.forgotten_up_to);
        let image = Image { cluster, recent, forgotten_up_to, machine: self.machine.snapshot() };
        Taken { file: self.file.clone(), meta: self.position.clone(), image }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<Types>, image: Image) -> io::Result<()> {
        self.file.write(meta, &image).await?;
        self.restore(meta.clone(), image)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Image>>> {
        self.file.read()
    }
}

/// A snapshot that is yet to be written.
pub struct Taken {
    file: SnapshotFile,
    meta: SnapshotMetaOf<Types>,
    image: Image,
}

impl RaftSnapshotBuilder<Types> for Taken {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Image>> {
        self.file.write(&self.meta, &self.image).await?;
        Ok(Snapshot { meta: self.meta.clone(), snapshot: self.image.clone() })
    }
}

/// It holds a checksum, a space, and JSON.
#[derive(Clone)]
struct SnapshotFile {
    path: PathBuf,
    /// A snapshot that took long to build must not replace a later one that the leader has sent.
    newest: Arc<Mutex<Option<LogIdOf<Types>>>>,
}

impl SnapshotFile {
    fn read(&self) -> io::Result<Option<SnapshotOf<Types, Image>>> {
        let Some(text) = folder::read(&self.path)? else { return Ok(None) };
        let checked = text.split_once(' ').filter(|(sum, json)| *sum == checksum(json));
        let (_, json) = checked.ok_or_else(|| io::Error::other(format!("{} is damaged", self.path.display())))?;
        let (meta, snapshot) = serde_json::from_str(json)?;
        Ok(Some(Snapshot { meta, snapshot }))
    }

    async fn write(&self, meta: &SnapshotMetaOf<Types>, image: &Image) -> io::Result<()> {
        let (file, last, json) = (self.clone(), meta.last_log_id, serde_json::to_string(&(meta, image))?);
        let write = move || {
            let mut newest = file.newest.lock();
            if last >= *newest {
                folder::replace(&file.path, format!("{} {json}", checksum(&json)).as_bytes())?;
                *newest = last;
            }
            Ok(())
        };
        tokio::task::spawn_blocking(write).await?
    }
}

fn checksum(json: &str) -> String {
    format!("{:08x}", crc32fast::hash(json.as_bytes()))
}
