//! One node: what the server asks of it, and how it answers the others.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures::future::join_all;
use openraft::async_runtime::WatchReceiver;
use openraft::raft::StreamAppendError;
use openraft::{Config, Raft, RaftMetrics, ReadPolicy, Snapshot, SnapshotPolicy};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::health::{Absences, Roll};
use crate::message::{self, Envelope, Greeting, Request};
use crate::network::{CALL_TIME, Factory, Network};
use crate::{
    Command, Error, Health, LogStore, Machine, Member, MemberState, NodeId, StateMachine, Transport, Types, folder,
};

/// How long a caller waits for a majority. It spans a few elections.
pub const PATIENCE: Duration = Duration::from_secs(6);
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const HEARTBEAT_MILLIS: u64 = 150;
/// A follower campaigns after the longer of these and then a time between them.
const ELECTION_MILLIS: [u64; 2] = [450, 900];

pub struct Options {
    pub folder: PathBuf,
    pub member: Member,
    /// Addresses of other nodes, and perhaps its own. With none, a new node founds a cluster.
    pub seeds: Vec<String>,
    /// The machine's snapshot that a cluster starts from, if this node founds it.
    pub first_state: String,
    /// A snapshot is taken, and the log is cut, after so many entries.
    pub snapshot_entries: u64,
}

pub struct Node {
    pub(crate) raft: Raft<Types, StateMachine>,
    pub(crate) network: Arc<Network>,
    pub(crate) folder: PathBuf,
    pub(crate) member: Member,
    pub(crate) seeds: Vec<String>,
    pub(crate) first_state: String,
    /// How its last announcement went.
    pub(crate) standing: watch::Sender<Option<Result<(), Error>>>,
    pub(crate) is_draining: AtomicBool,
    pub(crate) is_dismissed: watch::Sender<bool>,
    pub(crate) absences: Mutex<Absences>,
    pub(crate) roll: Mutex<Roll>,
    pub(crate) changing_members: tokio::sync::Mutex<()>,
    /// Set once a wait for a majority has run out, so that those who come next do not wait too.
    pub(crate) is_cut_off: AtomicBool,
}

impl Node {
    /// The machine has what the folder holds when this returns. The node goes on to join by itself.
    pub async fn start(
        options: Options,
        machine: Arc<dyn Machine>,
        transport: Arc<dyn Transport>,
    ) -> io::Result<Arc<Self>> {
        let Options { folder, member, seeds, first_state, snapshot_entries } = options;
        let id = folder::node_id(&folder)?;
        let (log, machine) = (LogStore::open(&folder)?, StateMachine::open(&folder, machine)?);
        let (address, cluster) = (member.address.clone(), machine.cluster.clone());
        let network = Arc::new(Network {
            id,
            address,
            cluster,
            transport,
            addresses: Mutex::default(),
            logged: Mutex::default(),
        });
        let config = Config {
            heartbeat_interval: HEARTBEAT_MILLIS,
            election_timeout_min: ELECTION_MILLIS[0],
            election_timeout_max: ELECTION_MILLIS[1],
            enable_pre_vote: Some(true),
            snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_entries),
            max_in_snapshot_log_to_keep: snapshot_entries / 4,
            backoff: Some("100ms 100ms".into()),
            ..Config::default()
        };
        let config = Arc::new(config.validate().map_err(io::Error::other)?);
        let raft = Raft::new(id, config, Factory(network.clone()), log, machine).await.map_err(io::Error::other)?;
        let node = Arc::new(Self {
            raft,
            network,
            folder,
            member,
            seeds,
            first_state,
            standing: watch::Sender::default(),
            is_draining: false.into(),
            is_dismissed: watch::Sender::default(),
            absences: Mutex::default(),
            roll: Mutex::default(),
            changing_members: Default::default(),
            is_cut_off: false.into(),
        });
        tokio::spawn(node.clone().attend());
        tokio::spawn(node.clone().govern());
        Ok(node)
    }

    pub fn id(&self) -> NodeId {
        self.network.id
    }

    /// Waits a few seconds for the node to be in its cluster. Unless it is refused, it goes on trying after an error.
    pub async fn joined(&self) -> Result<(), Error> {
        let mut standing = self.standing.subscribe();
        _ = timeout(PATIENCE, standing.wait_for(|it| matches!(it, Some(Ok(()) | Err(Error::Refused(_)))))).await;
        let outcome = self.standing.borrow().clone().unwrap_or_else(|| Err(Error::unavailable("no node has answered")));
        self.is_cut_off.store(outcome.is_err(), Relaxed);
        outcome
    }

    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off.load(Relaxed)
    }

    /// In order of id.
    pub fn members(&self) -> Vec<MemberState> {
        let (members, leader) = self.metrics(|metrics| (metrics.membership_config.clone(), metrics.current_leader));
        let (voters, absences) = (Vec::from_iter(members.voter_ids()), self.absences.lock());
        let state = |(&id, member): (&NodeId, &Member)| MemberState {
            id,
            member: Member { address: self.network.address_of(id, member), ..member.clone() },
            health: absences.get(&id).copied().unwrap_or(Health::Up),
            votes: voters.contains(&id),
            leads: leader == Some(id),
        };
        members.nodes().map(state).collect()
    }

    /// Waits until the machine has every command that was acknowledged before.
    pub async fn catch_up(&self) -> Result<(), Error> {
        if self.is_cut_off() {
            return Err(self.standing.borrow().clone().and_then(Result::err).unwrap_or_else(no_leader));
        }
        self.persist(|| self.catch_up_once()).await.inspect_err(|_| self.is_cut_off.store(true, Relaxed))
    }

    pub(crate) async fn catch_up_once(&self) -> Result<(), Error> {
        self.wait_until_applied(self.ask_leader(Request::ReadIndex, CALL_TIME).await?).await?;
        self.is_cut_off.store(false, Relaxed);
        Ok(())
    }

    /// Gives the machine's reply, once a majority has the command on disk.
    pub async fn propose(&self, body: String) -> Result<String, Error> {
        // A minority finds out here, before anything is in doubt.
        self.catch_up().await?;
        let command = Command::Run { id: rand::random(), after: self.applied(), body };
        let ask = || self.ask_leader::<(u64, Option<String>)>(Request::Propose(command.clone()), PATIENCE);
        let (index, reply) = self.persist(ask).await.map_err(|_| Error::InDoubt)?;
        // Should this node be cut off just now, its next reader finds out.
        _ = self.wait_until_applied(index).await;
        reply.ok_or(Error::InDoubt)
    }

    /// Takes a node out of the cluster. If it is running, it is [dismissed](Self::dismissed).
    pub async fn remove(&self, id: NodeId) -> Result<(), Error> {
        self.catch_up().await?;
        let members = self.members();
        if members.len() == 1 {
            return Err(Error::Refused("it is the cluster's only node".into()));
        }
        if let Some(state) = members.iter().find(|state| state.id == id) {
            // What is known of their health is some seconds old.
            let rest = Vec::from_iter(members.iter().filter(|other| other.votes && other.id != id));
            let greetings = Vec::from_iter(rest.iter().map(|other| {
                self.network.call::<Greeting>((Some(other.id), &other.member.address), Request::Hello, CALL_TIME)
            }));
            if state.votes && join_all(greetings).await.iter().flatten().count() * 2 <= rest.len() {
                return Err(Error::Refused("too few voters would be left; first drop those that are down".into()));
            }
            _ = self.network.call::<()>((Some(id), &state.member.address), Request::Dismiss, CALL_TIME).await;
        }
        self.persist(|| self.ask_leader(Request::Remove(id), PATIENCE)).await
    }

    /// Returns once this node has been removed, or cannot go on, with the reason for that.
    pub async fn dismissed(&self) -> Option<String> {
        let (mut is_dismissed, wait) = (self.is_dismissed.subscribe(), self.raft.wait(None));
        tokio::select! {
            _ = is_dismissed.wait_for(|is| *is) => {}
            _ = wait.metrics(|metrics| metrics.running_state.is_err(), "") => {
                return self.metrics(|metrics| metrics.running_state.clone().err().map(|fatal| fatal.to_string()));
            }
        }
        // The change may need this node's vote.
        let is_out = |metrics: &RaftMetrics<Types>| metrics.committed_membership_config.get_node(&self.id()).is_none();
        _ = self.raft.wait(Some(PATIENCE)).metrics(is_out, "").await;
        None
    }

    /// Tells the others to give this node no more work.
    pub async fn drain(&self) {
        self.is_draining.store(true, Relaxed);
        if !*self.is_dismissed.borrow() && !self.is_cut_off() {
            _ = timeout(CALL_TIME, self.announce()).await;
        }
    }

    /// Hands the lead to another voter, so that no election has to time out, and stops.
    pub async fn stop(&self) {
        let is_fit = |state: &MemberState| state.votes && state.id != self.id() && state.health == Health::Up;
        if let Some(next) = self.members().into_iter().find(is_fit).filter(|_| self.raft.is_leader()) {
            _ = self.raft.trigger().transfer_leader(next.id).await;
            _ = self.raft.wait(Some(CALL_TIME)).current_leader(next.id, "").await;
        }
        _ = self.raft.shutdown().await;
    }

    /// Answers what another node's [`Transport`] sent.
    pub async fn handle(&self, request: &[u8]) -> Vec<u8> {
        let reply = match message::decode(request) {
            Ok(envelope) => self.answer(envelope).await,
            Err(error) => Err(error),
        };
        reply.unwrap_or_else(|error| message::encode(&Err::<(), _>(error)))
    }

    async fn answer(&self, Envelope { from, from_address, to, cluster, request }: Envelope) -> Result<Vec<u8>, Error> {
        fn reply(outcome: Result<impl Serialize, impl std::fmt::Display>) -> Result<Vec<u8>, Error> {
            outcome.map(|value| message::encode(&Ok::<_, Error>(value))).map_err(Error::unavailable)
        }
        if to.is_some_and(|id| id != self.id()) {
            return Err(Error::Unavailable(format!("another node now has the address {}", self.member.address)));
        }
        if cluster.zip(self.network.cluster.get()).is_some_and(|(theirs, own)| theirs != *own) {
            return Err(Error::Refused(format!(
                "{} is in another cluster than this state folder",
                self.member.address
            )));
        }
        let logged = self.metrics(|metrics| metrics.membership_config.get_node(&from).cloned());
        logged.inspect(|member| self.network.follow_log(from, member));
        self.network.addresses.lock().insert(from, from_address);
        let raft = &self.raft;
        match request {
            Request::Append(append) => {
                reply(raft.append_entries(append).await.map(|result| result.map_err(StreamAppendError::from)))
            }
            Request::Vote(vote) => reply(raft.vote(vote).await),
            Request::PreVote(vote) => reply(raft.pre_vote(vote).await),
            Request::Snapshot(vote, meta, snapshot) => {
                reply(raft.install_full_snapshot(vote, Snapshot { meta, snapshot }).await)
            }
            Request::TransferLeader(transfer) => reply(raft.handle_transfer_leader(transfer).await),
            Request::Hello => {
                let is_member = raft.is_initialized().await;
                reply(is_member.map(|is_member| Greeting { id: self.id(), is_member, leader: self.leader() }))
            }
            Request::Dismiss => reply(Ok::<_, Error>(_ = self.is_dismissed.send_replace(true))),
            Request::Announce { member, is_draining } => reply(self.admit(from, member, is_draining).await),
            Request::Propose(command) => {
                reply(raft.client_write(command).await.map(|written| (written.log_id.index, written.data)))
            }
            Request::ReadIndex => reply(raft.get_read_log_id(ReadPolicy::ReadIndex).await.map(|(id, _)| id.index())),
            Request::Remove(id) => {
                let _turn = self.changing_members.lock().await;
                reply(self.remove_now(id).await)
            }
        }
    }

    fn leader(&self) -> Option<(NodeId, String)> {
        let (id, member) = self.metrics(|metrics| {
            let id = metrics.current_leader?;
            Some((id, metrics.membership_config.get_node(&id)?.clone()))
        })?;
        Some((id, if id == self.id() { self.member.address.clone() } else { self.network.address_of(id, &member) }))
    }

    /// It gives up as soon as there is another leader.
    pub(crate) async fn ask_leader<T: DeserializeOwned>(
        &self,
        request: Request,
        patience: Duration,
    ) -> Result<T, Error> {
        let (id, address) = self.leader().ok_or_else(no_leader)?;
        if id == self.id() {
            let reply = timeout(patience, Box::pin(self.answer(self.network.envelope(Some(id), request)))).await;
            return message::decode(&reply.map_err(|_| no_leader())??)?;
        }
        let mut metrics = self.raft.server_metrics();
        let deposed = async {
            while metrics.borrow_watched().current_leader.is_none_or(|leader| leader == id)
                && metrics.changed().await.is_ok()
            {}
        };
        tokio::select! {
            reply = self.network.call((Some(id), &address), request, patience) => reply,
            () = deposed => Err(no_leader()),
        }
    }

    async fn persist<T, F: Future<Output = Result<T, Error>>>(&self, attempt: impl Fn() -> F) -> Result<T, Error> {
        let start = Instant::now();
        loop {
            match attempt().await {
                Err(Error::Unavailable(_)) if start.elapsed() < PATIENCE => sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    async fn wait_until_applied(&self, index: u64) -> Result<(), Error> {
        if self.applied() < index {
            let applied = self.raft.wait(Some(CALL_TIME)).applied_index_at_least(Some(index), "").await.map(drop);
            applied.map_err(|_| Error::unavailable("this node is behind the leader"))?;
        }
        Ok(())
    }

    fn applied(&self) -> u64 {
        self.metrics(|metrics| metrics.last_applied.map_or(0, |id| id.index))
    }

    pub(crate) fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }
}

fn no_leader() -> Error {
    Error::unavailable("this node knows of no leader")
}
