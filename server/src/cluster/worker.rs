//! Takes part in another node's query.
//!
//! The foreman's call stays open while the query runs. Its first result says whether this node is ready, and a second
//! that it has failed. When the call ends, for whatever reason, the node's fragments stop.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wimble_planner::physical::PhysicalPlan;
use wimble_raft::NodeId;
use wimble_sql::function::FunctionId;
use wimble_sql::{Cancel, Field, Result, SqlError, bail, error};
use wimble_storage::chunk::Chunk;
use wimble_storage::table::{Bound, ColumnPath, Split, Table};

use super::links::{Links, Site};
use super::part::{Alarm, Failure, Hosted, RunId};
use super::{Cluster, from_json, to_json};
use crate::catalog::{Opening, Scope, StatementCatalog};
use crate::session::{Backend, Persona, Recording};

pub const ACTION: &str = "host";

/// Plans name functions by number and rows go to nodes by their hash, so only the same build can share a query.
pub static BUILD: LazyLock<String> = LazyLock::new(|| {
    let functions = FunctionId::all().map(|id| format!("{}{:?}", id.get().name, id.get().params));
    let digest = functions.fold(Sha256::new(), Sha256::chain_update).finalize();
    format!("{} {} {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, hex::encode(&digest[..4]))
});

/// What all nodes of a run are told. It follows the line of each one's [`Own`].
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub run: RunId,
    pub plan: Arc<PhysicalPlan>,
    pub sites: Vec<Site>,
    /// With its identity, each table that nodes besides the foreman read.
    pub tables: Vec<Option<(Opening, u64)>>,
    pub persona: Persona,
    pub catalog_version: u64,
    /// Of the transaction and of the statement.
    pub starts: [i64; 2],
    pub recording: Recording,
}

#[derive(Serialize, Deserialize)]
pub struct Own {
    pub build: String,
    pub node: NodeId,
    pub splits: Vec<Vec<usize>>,
}

pub fn host(cluster: Arc<Cluster>, message: Bytes) -> BoxStream<'static, Vec<u8>> {
    /// Stops the opening of tables too.
    struct StopOnDrop(Arc<Alarm>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.cancel.set();
        }
    }
    let (node, alarm) = (cluster.id(), Arc::<Alarm>::default());
    let (stop, shared) = (StopOnDrop(alarm.clone()), alarm.clone());
    let prepared = tokio::task::spawn_blocking(move || prepare(&cluster, &message, shared));
    let reports = stream::once(prepared).map(move |prepared| {
        match prepared.unwrap_or_else(|panic| Err(SqlError::internal(panic.to_string()))) {
            Ok(hosted) => {
                let alarm = alarm.clone();
                let failed = async move { (alarm.raised().await, drop(hosted)).0 };
                stream::iter([None]).chain(stream::once(failed)).boxed()
            }
            Err(error) => stream::iter([Some(Failure::Declined { node, cause: error.message.clone() })]).boxed(),
        }
    });
    reports.flatten().map(move |report| (&stop, to_json(&report)).1).boxed()
}

fn prepare(cluster: &Arc<Cluster>, message: &[u8], alarm: Arc<Alarm>) -> Result<Hosted> {
    let unreadable = |error| error!(PROTOCOL_VIOLATION, "it cannot read the plan: {error}");
    let (own, assignment) = message.split_at(memchr::memchr(b'\n', message).unwrap_or(0));
    let Own { build, node, splits } = from_json(own).map_err(unreadable)?;
    if build != *BUILD || node != cluster.id() {
        bail!(PROTOCOL_VIOLATION, "it is another node or build ({}) than the foreman expects ({build})", *BUILD);
    }
    let Some(engine) = cluster.engine.upgrade().filter(|engine| !engine.backends.is_closed()) else {
        bail!(CANNOT_CONNECT_NOW, "it is shutting down");
    };
    let Assignment { run, plan, sites, tables, persona, catalog_version, starts, recording } =
        from_json(assignment).map_err(unreadable)?;
    if engine.database.latest().version < catalog_version {
        cluster.catch_up()?;
    }
    let backend = Backend::standing_in(&engine, persona, &alarm.cancel);
    let scope = Arc::new(Scope::new(engine.clone(), backend, engine.database.latest()));
    let catalog = StatementCatalog::new(scope.clone(), scope.env(starts), None);
    let open = |table: &Option<(Opening, u64)>| -> Result<Arc<dyn Table>> {
        let Some((opening, identity)) = table else { return Ok(Arc::new(Elsewhere)) };
        let source = catalog.reopen(opening)?;
        if source.sharing().is_none_or(|sharing| sharing.identity != *identity) {
            bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "it sees other files as table \"{}\"", opening.name());
        }
        Ok(source)
    };
    let tables = tables.iter().map(open).collect::<Result<_>>()?;
    let own = sites.iter().position(|site| site.id == node).ok_or_else(|| SqlError::internal("it has no place"))?;
    let place = Links { cluster: cluster.clone(), run, sites, own, alarm: alarm.clone() }.into_place(splits);
    let query = scope.start(plan, tables, catalog.env.clone(), recording, Some(place));
    Ok(cluster.host(run, query.sender(), alarm))
}

/// Takes the place of a table that only the foreman's fragments scan.
struct Elsewhere;

type Chunks = Vec<Arc<Chunk>>;

fn absent<T>() -> Result<T> {
    Err(SqlError::internal("the plan scans a table that this node was not given"))
}

impl Table for Elsewhere {
    fn fields(&self) -> &[Field] {
        &[]
    }

    fn splits(&self, _: &[Bound]) -> Result<Vec<Split>> {
        absent()
    }

    fn read(&self, _: Split, _: &[ColumnPath]) -> Result<Chunks> {
        absent()
    }

    fn pin(&self, _: &[Split], _: &[ColumnPath], _: &[ColumnPath], _: &Cancel) -> Result<Option<Vec<Chunks>>> {
        absent()
    }
}
