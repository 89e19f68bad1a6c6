//! This server as a node of a cluster. `docs/cluster.md` tells how it behaves.
//!
//! ```text
//! session ─ foreman ─ assignment ─▶ worker ─ part ◀─ links ─ any node's fragment
//! database ─ raft ─ peers ─▶ service
//! ```
//!
//! The node that takes a query is its foreman. It has the other nodes open the same tables, and then runs the root
//! fragment, whose exchanges pull from theirs.

mod config;
mod foreman;
mod links;
mod part;
mod peers;
mod questions;
mod service;
mod tls;
mod worker;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context as Polling, Poll};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use wimble_raft::{Error, Health, Machine, Member, MemberState, Node, NodeId, Options};
use wimble_sql::{Cancel, Result, SqlError, error};
use wimble_storage::pool::{self, CANCEL_POLL};

pub use self::config::ClusterConfig;
pub use self::foreman::Foreman;
use self::links::Site;
use self::part::{Part, RunId};
use self::peers::Peers;
pub use self::questions::Question;
use crate::auth::INCIDENTAL_KINDS;
use crate::database::RAFT;
use crate::engine::{Engine, STACK_BYTES};

/// A node that failed a query gets no other for this long. By then the leader has noticed if it is down.
const SUSPICION_TIME: Duration = Duration::from_secs(4);
/// A cursor on another node may stay open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(240);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
const SNAPSHOT_ENTRIES: u64 = 4000;
/// Each minor fragment has a thread, which mostly waits for the pool.
const FRAGMENT_THREADS_MAX: usize = 16 << 10;

pub struct Cluster {
    node: Arc<Node>,
    pub address: String,
    engine: Weak<Engine>,
    peers: Arc<Peers>,
    runtime: Handle,
    parts: watch::Sender<HashMap<RunId, Arc<Part>>>,
    suspects: Mutex<HashMap<NodeId, Instant>>,
}

/// Dropping it cuts the node off, as if its process had ended.
pub struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Cluster {
    /// Waits a few seconds to join. A node that cannot yet goes on trying, and meanwhile answers only from files.
    pub fn start(engine: &Arc<Engine>, config: &ClusterConfig, state_dir: &Path) -> anyhow::Result<Threads> {
        let secret = config.cluster_secret_file.as_deref();
        let secret = secret.context("a cluster needs --cluster-secret-file; make one with `openssl rand -hex 32`")?;
        let ((server_tls, client_tls), (listener, address)) = (tls::from_secret_file(secret)?, config.bind()?);
        let (database, folder) = (&engine.database, state_dir.join(RAFT));
        ensure!(
            config.join.is_empty() || wimble_raft::is_member(&folder) || database.latest().is_blank(&INCIDENTAL_KINDS),
            "joining would lose what the state folder {} holds; start without --join, and have the others join this node",
            state_dir.display()
        );
        let runtime = Builder::new_multi_thread()
            .worker_threads(pool::threads().div_ceil(4).max(2))
            .max_blocking_threads(FRAGMENT_THREADS_MAX)
            .thread_stack_size(STACK_BYTES)
            .thread_name("wimble-cluster")
            .enable_all()
            .build()?;
        let (runtime, threads) = (runtime.handle().clone(), Threads(Some(runtime)));

        let (user_port, http_port) = engine.ports.get().copied().unwrap_or_default();
        let member =
            Member { address: address.clone(), user_port, http_port, version: env!("CARGO_PKG_VERSION").into() };
        let (seeds, first_state, peers) = (config.join.clone(), database.snapshot(), Peers::new(client_tls));
        let options = Options { folder, member, seeds, first_state, snapshot_entries: SNAPSHOT_ENTRIES };
        let started = runtime.spawn(Node::start(options, database.clone(), peers.clone()));
        let node = futures::executor::block_on(started)?.context("could not read the cluster's log")?;
        let (parts, suspects, weak) = (Default::default(), Mutex::default(), Arc::downgrade(engine));
        let cluster = Arc::new(Self { node, address, engine: weak, peers, runtime, parts, suspects });
        engine.profiles.node.lock().clone_from(&cluster.address);
        database.attach(engine.cluster.get_or_init(|| cluster.clone()));
        let entered = cluster.runtime.enter();
        service::serve(cluster.clone(), tokio::net::TcpListener::from_std(listener)?, server_tls)?;
        drop(entered);
        match cluster.block_on(cluster.node.joined()) {
            Ok(()) => database.hand_over_files().context("could not move the tables to --shared-dir")?,
            Err(Error::Refused(cause)) => bail!("could not join the cluster: {cause}"),
            Err(_) => {}
        }
        cluster.runtime.spawn(sweep(Arc::downgrade(engine)));
        Ok(threads)
    }

    pub fn id(&self) -> NodeId {
        self.node.id()
    }

    pub fn members(&self) -> Vec<MemberState> {
        self.node.members()
    }

    pub fn leads(&self) -> bool {
        self.members().iter().any(|state| state.leads && state.id == self.id())
    }

    /// Whether it is in touch with a majority.
    pub fn is_joined(&self) -> bool {
        !self.node.is_cut_off()
    }

    pub fn others(&self) -> Vec<Site> {
        self.others_that(|_| true)
    }

    pub fn others_up(&self) -> Vec<Site> {
        self.others_that(|state| state.health == Health::Up && !self.is_suspected(state.id))
    }

    fn others_that(&self, test: impl Fn(&MemberState) -> bool) -> Vec<Site> {
        let others = self.members().into_iter().filter(|state| state.id != self.id() && test(state));
        others.map(|state| Site { id: state.id, address: state.member.address }).collect()
    }

    fn suspect(&self, node: NodeId) {
        let mut suspects = self.suspects.lock();
        suspects.retain(|_, since| since.elapsed() < SUSPICION_TIME);
        suspects.entry(node).or_insert_with(Instant::now);
    }

    fn is_suspected(&self, node: NodeId) -> bool {
        self.suspects.lock().get(&node).is_some_and(|since| since.elapsed() < SUSPICION_TIME)
    }

    pub fn catch_up(&self) -> Result<()> {
        self.block_on(self.node.catch_up()).map_err(explain)
    }

    pub fn propose(&self, command: String) -> Result<String> {
        self.block_on(self.node.propose(command)).map_err(explain)
    }

    /// The node stops if it is running. It joins again if it is started again.
    pub fn remove(&self, address: &str) -> Result<()> {
        let state = self.members().into_iter().find(|state| state.member.address == address);
        let unknown =
            || error!(UNDEFINED_OBJECT, "node \"{address}\" does not exist").hint("sys.nodes lists the addresses.");
        self.block_on(self.node.remove(state.ok_or_else(unknown)?.id)).map_err(explain)
    }

    /// Returns once the node has been removed, or with the fault that keeps it from going on.
    pub async fn dismissed(&self) -> Option<String> {
        self.node.dismissed().await
    }

    /// Takes no more fragments, and waits for those that it has.
    pub async fn drain(&self) {
        let node = self.node.clone();
        _ = self.runtime.spawn(async move { node.drain().await }).await;
        _ = tokio::time::timeout(DRAIN_TIME, self.parts.subscribe().wait_for(HashMap::is_empty)).await;
    }

    pub async fn stop(&self) {
        let node = self.node.clone();
        _ = self.runtime.spawn(async move { node.stop().await }).await;
    }

    /// Unlike tokio's own, it may be called from a thread that is running another runtime, as tests do.
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _entered = self.runtime.enter();
        futures::executor::block_on(tokio::task::unconstrained(work))
    }

    /// Blocks until the work is done or the flag is set.
    fn wait<T>(&self, cancel: &Cancel, work: impl Future<Output = T>) -> Result<T> {
        self.wait_unless(|| cancel.check(), work)
    }

    fn wait_unless<T, E>(&self, check: impl Fn() -> Result<(), E>, work: impl Future<Output = T>) -> Result<T, E> {
        let mut work = pin!(work);
        loop {
            check()?;
            if let Ok(done) = self.block_on(async { tokio::time::timeout(CANCEL_POLL, &mut work).await }) {
                return Ok(done);
            }
        }
    }
}

async fn sweep(engine: Weak<Engine>) {
    let mut unheld = HashSet::new();
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(engine) = engine.upgrade() else { return };
        let swept = tokio::task::spawn_blocking(move || engine.database.sweep(&unheld));
        unheld = swept.await.ok().and_then(Result::ok).unwrap_or_default();
    }
}

fn explain(error: Error) -> SqlError {
    match error {
        Error::Unavailable(cause) => {
            error!(CANNOT_CONNECT_NOW, "could not reach a majority of the cluster's voting nodes")
                .detail(format!("Last seen: {cause}."))
                .hint("Start the nodes that are down, or connect to one that is with the majority.")
        }
        Error::InDoubt => error!(TRANSACTION_RESOLUTION_UNKNOWN, "could not confirm the commit: {error}")
            .hint("It may have taken effect. Look before you repeat it."),
        Error::Refused(cause) => error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "the cluster refused: {cause}"),
    }
}

/// A task that stops when this is dropped. It gives `None` if the node stopped first.
struct Task<T>(JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    fn spawn(cluster: &Cluster, work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(cluster.runtime.spawn(work))
    }
}

impl<T> Future for Task<T> {
    type Output = Option<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Polling) -> Poll<Option<T>> {
        Pin::new(&mut self.0).poll(context).map(Result::ok)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn to_json(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("a message is plain data")
}

/// A plan nests as deeply as its statement may, for which this thread's stack is made.
fn from_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}
