//! Raft's log and vote on disk, as JSON in the records of the `raft-log` crate.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use openraft::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{Entry, LogState, RaftLogReader};
use parking_lot::Mutex;
use raft_log::api::raft_log_writer::RaftLogWriter;
use raft_log::{RaftLog, codeq};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use crate::Types;

/// The log is cut into files of this size, and gives up whole ones.
const FILE_BYTES: usize = 16 << 20;
const CACHED_BYTES: usize = 16 << 20;
/// One message to a follower has about this much.
const SENT_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Json<T>(T);

impl<T: Serialize> codeq::Encode for Json<T> {
    fn encode<W: io::Write>(&self, to: W) -> io::Result<usize> {
        serde_json::to_string(&self.0)?.encode(to)
    }
}

impl<T: DeserializeOwned> codeq::Decode for Json<T> {
    fn decode<R: io::Read>(from: R) -> io::Result<Self> {
        Ok(Self(serde_json::from_str(&String::decode(from)?)?))
    }
}

struct Flushed(Box<dyn FnOnce(io::Result<()>) + Send>);

impl raft_log::Callback for Flushed {
    fn send(self, outcome: io::Result<()>) {
        self.0(outcome)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Records;

impl raft_log::Types for Records {
    type LogId = Json<LogIdOf<Types>>;
    type LogPayload = String;
    type Vote = Json<VoteOf<Types>>;
    type Callback = Flushed;
    type UserData = ();

    fn log_index(id: &Self::LogId) -> u64 {
        id.0.index
    }

    fn payload_size(payload: &String) -> u64 {
        payload.len() as u64
    }
}

#[derive(Clone)]
pub struct LogStore(Arc<Mutex<RaftLog<Records>>>);

impl LogStore {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let folder = folder.join("log");
        std::fs::create_dir_all(&folder)?;
        let mut config = raft_log::Config::new(folder.display());
        config.log_cache_capacity = Some(CACHED_BYTES);
        config.wal.chunk_max_size = Some(FILE_BYTES);
        config.wal.read_buffer_size = Some(FILE_BYTES);
        config.wal.flush_batch_wait = Some(Duration::ZERO);
        Ok(Self(Arc::new(Mutex::new(RaftLog::open(Arc::new(config))?))))
    }

    async fn sync(&self) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.0.lock().flush(true, Some(Flushed(Box::new(|result| _ = done.send(result)))))?;
        outcome.await.map_err(io::Error::other)?
    }

    /// It stops after the entry that passes `bytes_max`.
    fn read(&self, start: u64, end: u64, bytes_max: usize) -> io::Result<Vec<EntryOf<Types>>> {
        let (log, mut entries, mut bytes) = (self.0.lock(), Vec::new(), 0);
        for record in log.read(start, end.max(start)) {
            let (Json(log_id), payload) = record?;
            entries.push(Entry { log_id, payload: serde_json::from_str(&payload)? });
            bytes += payload.len();
            if bytes > bytes_max {
                break;
            }
        }
        Ok(entries)
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start, end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<EntryOf<Types>>> {
        self.read(start, end, SENT_BYTES_MAX)
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.0.lock().log_state().vote().map(|vote| vote.0))
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let log = self.0.lock();
        let [purged, last] = [log.log_state().purged(), log.log_state().last()].map(|id| id.map(|id| id.0));
        Ok(LogState { last_purged_log_id: purged, last_log_id: last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.0.lock().save_vote(Json(*vote))?;
        self.sync().await
    }

    /// It need not reach the disk: it only lets a restart apply more before it has heard from a leader.
    async fn save_committed(&mut self, committed: Option<LogIdOf<Types>>) -> io::Result<()> {
        let mut log = self.0.lock();
        committed.map_or(Ok(()), |id| log.commit(Json(id)).and_then(|_| log.flush(false, None)))
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogIdOf<Types>>> {
        Ok(self.0.lock().log_state().committed().map(|id| id.0))
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
    {
        let record = |entry: EntryOf<Types>| Ok((Json(entry.log_id), serde_json::to_string(&entry.payload)?));
        let records = entries.into_iter().map(record).collect::<io::Result<Vec<_>>>()?;
        let mut log = self.0.lock();
        log.append(records)?;
        log.flush(true, Some(Flushed(Box::new(|outcome| flushed.io_completed(outcome)))))
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let (start, known) = (last.map_or(0, |id| id.index + 1), self.get_log_state().await?.last_log_id);
        if known.is_some_and(|known| known.index >= start) {
            self.0.lock().truncate(start)?;
        }
        self.sync().await
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        self.0.lock().purge(Json(last))?;
        self.sync().await
    }
}
