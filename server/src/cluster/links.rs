//! How one node's fragments pull rows from the others.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use futures::stream::{self, SelectAll};
use futures::{FutureExt, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tonic::Status;
use wimble_exec::cluster::{Inflow, Network, Place};
use wimble_raft::NodeId;
use wimble_sql::{Cancel, Result};

use super::part::{Alarm, Batches, Failure, RunId, ticket};
use super::{Cluster, Task};

#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub id: NodeId,
    pub address: String,
}

impl Site {
    pub fn host(&self) -> &str {
        self.address.rsplit_once(':').map_or(&self.address, |(host, _)| host)
    }
}

pub struct Links {
    pub cluster: Arc<Cluster>,
    pub run: RunId,
    /// The foreman comes first.
    pub sites: Vec<Site>,
    pub own: usize,
    pub alarm: Arc<Alarm>,
}

impl Links {
    pub fn into_place(self, splits: Vec<Vec<usize>>) -> Place {
        let mut in_range_order = Vec::from_iter(0..self.sites.len());
        in_range_order.sort_by_key(|place| self.sites[*place].id);
        Place { node: self.own, in_range_order, splits, network: Arc::new(self) }
    }

    fn pull_from(&self, sender: usize, ticket: bytes::Bytes) -> Batches {
        if sender == self.own {
            return self.cluster.pull(ticket);
        }
        // The query can do without this node, but not without its foreman.
        let blamed = self.sites[if sender == 0 { self.own } else { sender }].id;
        let (peers, address) = (self.cluster.peers.clone(), self.sites[sender].address.clone());
        // The request goes out now, since senders wait for each other and this one may be read last.
        let opened = Task::spawn(&self.cluster, async move { peers.get(&address, ticket).await });
        let opened = opened.map(|opened| opened.unwrap_or_else(|| Err(Status::unavailable("this node is stopping"))));
        let messages = stream::once(opened).try_flatten().map_err(FlightError::from);
        FlightRecordBatchStream::new_from_flight_data(messages)
            .map_err(move |error| Failure::of(blamed, &error.into()))
            .boxed()
    }
}

impl Network for Links {
    fn pull(&self, exchange: u32, senders: usize, request: Vec<u8>) -> Box<dyn Inflow> {
        let ticket = ticket(self.run, exchange, self.own, &request);
        let each = (0..senders).map(|sender| self.pull_from(sender, ticket.clone())).collect();
        Box::new(Streams { cluster: self.cluster.clone(), alarm: self.alarm.clone(), each, any: SelectAll::new() })
    }
}

/// A receiver reads either sender by sender or from any.
struct Streams {
    cluster: Arc<Cluster>,
    alarm: Arc<Alarm>,
    each: Vec<Batches>,
    any: SelectAll<Batches>,
}

impl Inflow for Streams {
    fn next(&mut self, sender: Option<usize>) -> Result<Option<RecordBatch>> {
        let next = match sender {
            Some(sender) => self.cluster.wait(&self.alarm.cancel, self.each[sender].try_next())?,
            None => {
                self.any.extend(self.each.drain(..));
                self.cluster.wait(&self.alarm.cancel, self.any.try_next())?
            }
        };
        next.map_err(|failure| {
            self.alarm.raise(failure);
            Cancel::error()
        })
    }
}
