//! Nodes in one process, on a network that the tests can cut.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use parking_lot::Mutex;
use tempfile::TempDir;
use wimble_raft::*;

/// The commands, in order.
#[derive(Default)]
struct List(Mutex<Vec<String>>);

impl Machine for List {
    fn apply(&self, command: &str) -> std::io::Result<String> {
        let mut list = self.0.lock();
        list.push(command.into());
        Ok(list.len().to_string())
    }

    fn snapshot(&self) -> String {
        self.0.lock().join(",")
    }

    fn restore(&self, snapshot: &str) -> std::io::Result<()> {
        *self.0.lock() = snapshot.split_terminator(',').map(String::from).collect();
        Ok(())
    }
}

struct OnDisk;

impl StoreBuilder<Types, LogStore, StateMachine, TempDir> for OnDisk {
    async fn build(&self) -> Result<(TempDir, LogStore, StateMachine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let log = LogStore::open(folder.path()).unwrap();
        let machine = StateMachine::open(folder.path(), Arc::new(List::default())).unwrap();
        Ok((folder, log, machine))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_storage_suite_of_openraft_passes() {
    Suite::test_all(OnDisk).await.unwrap();
}

#[derive(Default)]
struct Switch {
    nodes: Mutex<BTreeMap<String, Arc<Node>>>,
    cut: Mutex<BTreeSet<String>>,
    /// So many replies to proposals are lost.
    lost_replies: Mutex<usize>,
}

struct Port(Arc<Switch>, String);

impl Transport for Port {
    fn call<'a>(&'a self, address: &'a str, request: Vec<u8>) -> BoxFuture<'a, Result<Vec<u8>, Error>> {
        Box::pin(async move {
            let (switch, unreachable) = (&self.0, || Error::Unavailable("unreachable".into()));
            let is_cut = [address, &self.1].iter().any(|end| switch.cut.lock().contains(*end));
            let node = switch.nodes.lock().get(address).cloned().filter(|_| !is_cut).ok_or_else(unreachable)?;
            let reply = node.handle(&request).await;
            let mut lost = switch.lost_replies.lock();
            if *lost > 0 && String::from_utf8_lossy(&request).contains("Propose") {
                *lost -= 1;
                return Err(unreachable());
            }
            Ok(reply)
        })
    }
}

struct Host {
    node: Arc<Node>,
    list: Arc<List>,
    folder: TempDir,
}

impl Switch {
    async fn start_in(self: &Arc<Self>, folder: TempDir, address: &str, seeds: &[&str]) -> Host {
        let list = Arc::new(List::default());
        let options = Options {
            folder: folder.path().into(),
            member: Member { address: address.into(), ..Member::default() },
            seeds: seeds.iter().map(|seed| seed.to_string()).collect(),
            first_state: format!("from {address}"),
            snapshot_entries: 20,
        };
        let node = Node::start(options, list.clone(), Arc::new(Port(self.clone(), address.into()))).await.unwrap();
        self.nodes.lock().insert(address.into(), node.clone());
        Host { node, list, folder }
    }

    async fn start(self: &Arc<Self>, address: &str, seeds: &[&str]) -> Host {
        self.start_in(TempDir::new().unwrap(), address, seeds).await
    }

    async fn cluster(self: &Arc<Self>, addresses: &[&str]) -> Vec<Host> {
        let mut hosts = Vec::new();
        for address in addresses {
            let host = hosts.push_mut(self.start(address, &addresses[..1]).await);
            eventually(async || host.node.joined().await.is_ok()).await;
        }
        hosts
    }

    /// Gives a copy of its folder, since the stopped node may hold its files a little longer.
    async fn stop(&self, host: Host) -> TempDir {
        host.node.stop().await;
        self.nodes.lock().retain(|_, node| node.id() != host.node.id());
        let copy = TempDir::new().unwrap();
        let status = std::process::Command::new("cp").arg("-rT").args([host.folder.path(), copy.path()]).status();
        assert!(status.unwrap().success());
        copy
    }
}

impl Host {
    async fn state(&self) -> String {
        eventually(async || self.node.catch_up().await.is_ok()).await;
        self.list.snapshot()
    }

    fn voters(&self) -> usize {
        self.node.members().iter().filter(|state| state.votes).count()
    }
}

async fn eventually(holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), wait).await.expect("it comes to hold");
}

#[tokio::test(flavor = "multi_thread")]
async fn three_or_five_vote_and_a_late_node_gets_a_snapshot() {
    let switch = Arc::<Switch>::default();
    let mut hosts = switch.cluster(&["a", "b", "c", "d"]).await;
    assert_eq!(hosts[0].voters(), 3);
    for number in 0..60 {
        assert_eq!(hosts[number % 4].node.propose(number.to_string()).await, Ok((number + 2).to_string()));
    }
    for address in ["e", "f"] {
        hosts.push(switch.start(address, &["c"]).await);
    }
    assert_eq!(hosts[5].state().await, hosts[0].state().await);
    eventually(async || hosts[0].node.members().len() == 6 && hosts[0].voters() == 5).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_whose_reply_is_lost_takes_effect_once() {
    let switch = Arc::<Switch>::default();
    let hosts = switch.cluster(&["a", "b", "c"]).await;
    *switch.lost_replies.lock() = 3;
    assert_eq!(hosts[1].node.propose("once".into()).await, Ok("2".into()));
    assert_eq!((hosts[2].state().await.as_str(), *switch.lost_replies.lock()), ("from a,once", 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_minority_refuses_and_the_majority_goes_on() {
    let switch = Arc::<Switch>::default();
    let hosts = switch.cluster(&["a", "b", "c"]).await;
    switch.cut.lock().insert("a".into());
    let (refused, taken) = tokio::join!(hosts[0].node.propose("no".into()), hosts[1].node.propose("yes".into()));
    assert!(matches!(refused, Err(Error::Unavailable(_))), "{refused:?}");
    assert_eq!(taken, Ok("2".into()));
    switch.cut.lock().clear();
    assert_eq!(hosts[0].state().await, "from a,yes");
}

#[tokio::test(flavor = "multi_thread")]
async fn all_nodes_can_change_their_addresses_at_once() {
    let switch = Arc::<Switch>::default();
    let hosts = switch.cluster(&["a", "b", "c"]).await;
    hosts[0].node.propose("kept".into()).await.unwrap();
    let (mut folders, mut moved) = (Vec::new(), Vec::new());
    for host in hosts.into_iter().rev() {
        folders.push(switch.stop(host).await);
    }
    // One takes the address that another had.
    for (folder, address) in folders.into_iter().zip(["a", "x", "y"]) {
        moved.push(switch.start_in(folder, address, &["a", "x", "y"]).await);
    }
    assert_eq!(moved[1].state().await, "from a,kept");
    let addresses = || BTreeSet::from_iter(moved[2].node.members().into_iter().map(|state| state.member.address));
    eventually(async || addresses() == ["a", "x", "y"].map(String::from).into()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_with_one_list_found_one_cluster_even_if_the_first_loses_its_folder() {
    let (switch, seeds) = (Arc::<Switch>::default(), ["a", "b", "c"]);
    let (c, b, a) = (switch.start("c", &seeds).await, switch.start("b", &seeds).await, switch.start("a", &seeds).await);
    eventually(async || c.voters() == 3).await;
    b.node.propose("kept".into()).await.unwrap();
    switch.stop(a).await;
    let a = switch.start("a", &seeds).await;
    assert_eq!(a.state().await, "from a,kept");
    eventually(async || c.node.members().iter().filter(|state| state.votes).any(|state| state.id == a.node.id())).await;
    assert_eq!(c.node.members().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removed_node_is_dismissed_and_the_rest_go_on() {
    let switch = Arc::<Switch>::default();
    let mut hosts = switch.cluster(&["a", "b", "c"]).await;
    for _ in 0..2 {
        let leaving = hosts.remove(0);
        hosts[0].node.remove(leaving.node.id()).await.unwrap();
        assert_eq!(leaving.node.dismissed().await, None);
        switch.stop(leaving).await;
    }
    assert_eq!(hosts[0].node.propose("alone".into()).await, Ok("2".into()));
    assert!(matches!(hosts[0].node.remove(hosts[0].node.id()).await, Err(Error::Refused(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removal_that_would_leave_no_majority_is_refused() {
    let switch = Arc::<Switch>::default();
    let mut hosts = switch.cluster(&["a", "b", "c"]).await;
    switch.stop(hosts.remove(2)).await;
    assert!(matches!(hosts[0].node.remove(hosts[1].node.id()).await, Err(Error::Refused(_))));
    assert_eq!(hosts[1].node.propose("still".into()).await, Ok("2".into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_the_leader_cannot_reach_gets_no_vote() {
    let switch = Arc::<Switch>::default();
    let a = switch.cluster(&["a"]).await.remove(0);
    switch.cut.lock().insert("b".into());
    let b = switch.start("b", &["a"]).await;
    switch.nodes.lock().remove("b");
    switch.cut.lock().clear();
    eventually(async || a.node.members().len() == 2).await;
    assert!(b.node.joined().await.is_err() && b.node.joined().await.is_err());
    assert_eq!((a.voters(), a.node.propose("alone".into()).await), (1, Ok("2".into())));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_learns_that_another_has_moved() {
    let switch = Arc::<Switch>::default();
    let mut hosts = switch.cluster(&["a", "b", "c"]).await;
    let mut folder = switch.stop(hosts.remove(2)).await;
    for (address, seeds) in [("x", ["b"]), ("y", ["a"])] {
        let moved = switch.start_in(folder, address, &seeds).await;
        eventually(async || hosts[1].node.members().iter().any(|state| state.member.address == address)).await;
        folder = switch.stop(moved).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn another_protocol_or_cluster_is_refused() {
    let switch = Arc::<Switch>::default();
    let (a, b) = (switch.cluster(&["a"]).await.remove(0), switch.cluster(&["b"]).await.remove(0));
    let reply = a.node.handle(b"\x02{}").await;
    assert!(String::from_utf8_lossy(&reply).contains("speaks version 2"));

    // It has a majority of its own, so only its announcement to the seed can tell it.
    b.node.propose("own".into()).await.unwrap();
    let b = switch.start_in(switch.stop(b).await, "b", &["a"]).await;
    assert_eq!(b.node.joined().await, Err(Error::Refused("a is in another cluster than this state folder".into())));
}
