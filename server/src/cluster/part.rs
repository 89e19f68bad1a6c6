//! One node's part in one run of a query: it starts each minor fragment once all that fragment's receivers have pulled.
//!
//! Invariants:
//! 1. A stream of rows ends cleanly only after its fragment has sent the last. Any other end is a [`Failure`].
//! 2. The first failure stops all of the node's fragments, and is the one that the node reports.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::{Buf, BufMut, Bytes};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, watch};
use tonic::{Code, Status};
use wimble_exec::cluster::Sender;
use wimble_raft::NodeId;
use wimble_sql::{Cancel, SqlError};
use wimble_storage::pool::Counted;

use super::Cluster;

/// Each run of a query has its own.
pub type RunId = u64;
pub type Batches = BoxStream<'static, Result<RecordBatch, Failure>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Failure {
    /// Running it again would not help.
    Query(SqlError),
    Lost {
        node: NodeId,
        cause: String,
    },
    /// The node is well, but cannot take part in this query.
    Declined {
        node: NodeId,
        cause: String,
    },
}

impl Failure {
    /// What the node said, or else that it is lost.
    pub fn of(node: NodeId, status: &Status) -> Self {
        serde_json::from_slice(status.details()).unwrap_or_else(|_| Self::Lost { node, cause: status.message().into() })
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        Status::with_details(Code::Aborted, "the fragment failed", super::to_json(&failure).into())
    }
}

#[derive(Default)]
pub struct Alarm {
    pub cancel: Cancel,
    failure: watch::Sender<Option<Failure>>,
}

impl Alarm {
    /// A fragment that fails because it was stopped has nothing to add.
    pub fn raise(&self, failure: Failure) {
        self.failure.send_if_modified(|first| {
            let is_first = first.is_none() && !self.cancel.is_set();
            *first = first.take().or(is_first.then_some(failure));
            is_first
        });
        self.cancel.set();
    }

    pub fn failure(&self) -> Option<Failure> {
        self.failure.borrow().clone()
    }

    pub async fn raised(&self) -> Option<Failure> {
        self.failure.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }
}

/// A receiver's request, and where its batches go. `None` follows the last.
type Pull = (Bytes, mpsc::Sender<Option<RecordBatch>>);

pub struct Part {
    pub sender: Sender,
    alarm: Arc<Alarm>,
    /// For each fragment that has not started, a place for each receiver.
    waiting: Mutex<HashMap<u32, Vec<Option<Pull>>>>,
}

/// Keeps a part where other nodes find it. Dropping it stops the part.
pub struct Hosted {
    cluster: Arc<Cluster>,
    run: RunId,
}

impl Drop for Hosted {
    fn drop(&mut self) {
        let mut removed = None;
        self.cluster.parts.send_modify(|parts| removed = parts.remove(&self.run));
        removed.inspect(|part| part.alarm.cancel.set());
    }
}

pub fn ticket(run: RunId, exchange: u32, receiver: usize, request: &[u8]) -> Bytes {
    let mut ticket = Vec::new();
    ticket.put_u64(run);
    ticket.put_u32(exchange);
    ticket.put_u32(receiver as u32);
    ticket.put_slice(request);
    ticket.into()
}

impl Cluster {
    pub(super) fn host(self: &Arc<Self>, run: RunId, sender: Sender, alarm: Arc<Alarm>) -> Hosted {
        let waiting = sender.exchanges().into_iter().map(|(id, receivers)| (id, vec![None; receivers])).collect();
        let part = Arc::new(Part { sender, alarm, waiting: Mutex::new(waiting) });
        self.parts.send_modify(|parts| _ = parts.insert(run, part));
        Hosted { cluster: self.clone(), run }
    }

    /// The rows that this node has for the receiver that a [`ticket`] names.
    pub(super) fn pull(self: &Arc<Self>, mut ticket: Bytes) -> Batches {
        let (batches, received) = mpsc::channel(1);
        let (run, exchange, receiver) = (ticket.try_get_u64(), ticket.try_get_u32(), ticket.try_get_u32());
        let part = run.ok().and_then(|run| self.parts.borrow().get(&run).cloned());
        if let (Some(part), Ok(exchange), Ok(receiver)) = (&part, exchange, receiver)
            && let Some(pulls) = part.add_pull(exchange, receiver as usize, (ticket, batches))
        {
            let (cluster, part) = (self.clone(), part.clone());
            self.runtime.spawn_blocking(move || part.run_fragment(&cluster, exchange, pulls));
        }
        let (node, alarm) = (self.node.id(), part.map(|part| part.alarm.clone()));
        let next = move |(mut received, alarm): (mpsc::Receiver<Option<_>>, Option<Arc<Alarm>>)| async move {
            let Some(batch) = received.recv().await else {
                let stopped = || Failure::Lost { node, cause: "it has stopped the query".into() };
                return Err(alarm.and_then(|alarm| alarm.failure()).unwrap_or_else(stopped));
            };
            Ok(batch.map(|batch| (batch, (received, alarm))))
        };
        stream::try_unfold((received, alarm), next).fuse().boxed()
    }
}

impl Part {
    /// Gives all the fragment's pulls if this was the last.
    fn add_pull(&self, exchange: u32, receiver: usize, pull: Pull) -> Option<Vec<Pull>> {
        let mut waiting = self.waiting.lock();
        let pulls = waiting.get_mut(&exchange)?;
        *pulls.get_mut(receiver)? = Some(pull);
        pulls.iter().all(Option::is_some).then(|| waiting.remove(&exchange))??.into_iter().collect()
    }

    fn run_fragment(&self, cluster: &Cluster, exchange: u32, pulls: Vec<Pull>) {
        let _statement = Counted::statement();
        let (requests, receivers): (Vec<_>, Vec<_>) = pulls.into_iter().unzip();
        let send =
            |receiver: usize, batch| Ok(cluster.wait(&self.alarm.cancel, receivers[receiver].send(batch))?.is_ok());
        let sent = self.sender.send(exchange, &requests, &mut |receiver, batch| send(receiver, Some(batch)));
        if let Err(error) =
            sent.and_then(|()| (0..receivers.len()).try_for_each(|receiver| send(receiver, None).map(drop)))
        {
            self.alarm.raise(Failure::Query(error));
        }
    }
}
