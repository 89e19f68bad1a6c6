//! What a query that runs on several nodes needs of them. Every node has the whole plan, and runs its own minor fragments.
//!
//! Invariants:
//! 1. A fragment starts once all its receivers have pulled, so that its scans have their filters.
//! 2. So every node that runs a fragment opens each exchange in it, in the same order, whatever rows it has seen.
//! 3. Several receivers take all their rows as they open the exchange, to disk if need be, so none waits for another.
//!    A lone one may read as it likes, and its senders wait for it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use wimble_planner::physical::{Nodes, Operator};
use wimble_sql::{Result, SqlError};

use crate::operators::send;
use crate::run::Owner;
use crate::runtime::scheduler::contain_panic;

/// This node's part in a query.
pub struct Place {
    /// The foreman is node 0.
    pub node: usize,
    /// All nodes, in an order that is the same whichever is the foreman, so that each keeps its range in its cache.
    pub in_range_order: Vec<usize>,
    /// For each table, the ids of the splits that were dealt to this node, in order.
    pub splits: Vec<Vec<usize>>,
    pub network: Arc<dyn Network>,
}

impl Place {
    pub(crate) fn count(&self, nodes: Nodes) -> usize {
        nodes.count(self.in_range_order.len())
    }
}

/// Its calls block, and fail once the query is canceled.
pub trait Network: Send + Sync {
    /// Asks the first `senders` nodes for this node's rows of an exchange. Each gives the request to [`Sender::send`].
    fn pull(&self, exchange: u32, senders: usize, request: Vec<u8>) -> Box<dyn Inflow>;
}

/// Dropping it stops the senders.
pub trait Inflow: Send {
    /// From one sender or from any. `None` means that they have sent all their rows.
    fn next(&mut self, sender: Option<usize>) -> Result<Option<RecordBatch>>;
}

/// Waits for a receiver to take a batch. Gives false if that one wants no more.
pub type Outflow<'a> = &'a mut dyn FnMut(usize, RecordBatch) -> Result<bool>;

/// Runs the fragments of a query that are below exchanges.
#[derive(Clone)]
pub struct Sender(pub(crate) Arc<Owner>);

impl Sender {
    /// Each exchange, with the count of its receivers.
    pub fn exchanges(&self) -> Vec<(u32, usize)> {
        let (mut exchanges, nodes) = (Vec::new(), self.0.place.as_ref().map_or(1, |place| place.count(Nodes::All)));
        self.0.plan.root.walk(&mut |node| {
            if let Operator::Exchange(exchange) = &*node.operator {
                exchanges.push((node.id, exchange.receivers.count(nodes)));
            }
        });
        exchanges
    }

    /// Blocks until the fragment has ended. There is a request from each receiver. Call it outside rayon's pool.
    pub fn send(&self, id: u32, requests: &[impl AsRef<[u8]>], outflow: Outflow) -> Result<()> {
        let (run, mut found) = (&**self.0, None);
        run.plan.root.walk(&mut |node| match &*node.operator {
            Operator::Exchange(exchange) if node.id == id => found = Some(exchange),
            _ => {}
        });
        let exchange = found.ok_or_else(|| SqlError::internal("the plan has no such exchange"))?;
        let requests = Vec::from_iter(requests.iter().map(AsRef::as_ref));
        contain_panic(|| send(run, exchange, &requests, outflow)).and_then(|()| run.env.cancel.check())
    }

    pub fn profile(&self) -> crate::Profile {
        self.0.profile_so_far()
    }
}
