//! How a node founds or joins a cluster, and how the leader admits members and chooses the voters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures::future::join_all;
use openraft::ChangeMembers;
use rand::seq::IteratorRandom;

use crate::health::{ANNOUNCE_INTERVAL, Absences, FORGOTTEN_AFTER};
use crate::message::{Greeting, Request};
use crate::network::CALL_TIME;
use crate::node::PATIENCE;
use crate::{Command, Error, Member, Node, NodeId, folder};

/// A node that has lost the leader asks this many members at a time, besides its seeds.
const ASKED_MEMBERS_MAX: usize = 8;

impl Node {
    /// Keeps this node in the cluster until it is dismissed or stopped.
    pub(crate) async fn attend(self: Arc<Self>) {
        let mut last_in_touch = Instant::now();
        while !*self.is_dismissed.borrow() && self.metrics(|metrics| metrics.running_state.is_ok()) {
            let members = self.metrics(|metrics| metrics.membership_config.clone());
            members.nodes().for_each(|(id, member)| self.network.follow_log(*id, member));
            let standing = self.announce().await;
            match standing {
                Ok(()) => last_in_touch = Instant::now(),
                Err(_) => _ = self.is_cut_off.fetch_or(last_in_touch.elapsed() > PATIENCE, Relaxed),
            }
            self.standing.send_if_modified(|known| {
                if let Err(error) = &standing
                    && *known != Some(standing.clone())
                {
                    tracing::warn!("this node is not in touch with its cluster: {error}");
                }
                known.replace(standing.clone()).is_none_or(|before| before != standing)
            });
            tokio::time::sleep(if standing.is_ok() { ANNOUNCE_INTERVAL } else { ANNOUNCE_INTERVAL / 4 }).await;
        }
    }

    pub(crate) async fn announce(&self) -> Result<(), Error> {
        let request = Request::Announce { member: self.member.clone(), is_draining: self.is_draining.load(Relaxed) };
        let is_founded = self.network.cluster.get().is_some();
        // A cluster of one would never ask its seeds, and would seem to have joined them.
        if is_founded && self.standing.borrow().as_ref().is_none_or(Result::is_err) && self.members().len() == 1 {
            self.greet(&[]).await.into_iter().find(|it| matches!(it, Err(Error::Refused(_)))).transpose()?;
        }
        let usual = if is_founded { self.ask_leader(request.clone(), CALL_TIME).await.ok() } else { None };
        *self.absences.lock() = match usual {
            Some(absences) => absences,
            None => {
                let (id, address) = self.find_leader().await?;
                self.network.call((Some(id), &address), request, PATIENCE).await?
            }
        };
        if !is_founded || self.is_cut_off() {
            self.catch_up_once().await?;
        }
        folder::mark_member(&self.folder).map_err(Error::unavailable)
    }

    /// Founds the cluster if that falls to this node.
    async fn find_leader(&self) -> Result<(NodeId, String), Error> {
        let members = self.members().into_iter().map(|state| state.member.address);
        let members = members.sample(&mut rand::rng(), ASKED_MEMBERS_MAX);
        let greetings = self.greet(&members).await;
        if let Some(leader) = greetings.iter().flatten().find_map(|greeting| greeting.leader.clone()) {
            if leader.0 == self.id() {
                self.found().await?;
            }
            return Ok(leader);
        }
        let answers = Vec::from_iter(greetings.iter().flatten());
        // The first seed founds it, once most seeds have said that they know of none. One whose folder was lost must
        // not found a second.
        let is_first = matches!(greetings.first(), Some(Ok(greeting)) if greeting.id == self.id());
        let is_unfounded = answers.len() * 2 > self.seeds.len() && answers.iter().all(|answer| !answer.is_member);
        if members.is_empty() && (self.seeds.is_empty() || is_first && is_unfounded) {
            folder::mark_member(&self.folder).map_err(Error::unavailable)?;
            self.raft
                .initialize(BTreeMap::from([(self.id(), self.member.clone())]))
                .await
                .map_err(Error::unavailable)?;
            self.raft.wait(Some(PATIENCE)).current_leader(self.id(), "").await.map_err(Error::unavailable)?;
            return self.found().await.map(|()| (self.id(), self.member.address.clone()));
        }
        let errors = greetings.into_iter().filter_map(Result::err);
        let error = errors.min_by_key(|error| !matches!(error, Error::Refused(_)));
        Err(error.unwrap_or_else(|| Error::unavailable("no node knows of a leader")))
    }

    /// The seeds' answers come first.
    async fn greet(&self, others: &[String]) -> Vec<Result<Greeting, Error>> {
        let addresses = self.seeds.iter().chain(others);
        join_all(Vec::from_iter(addresses.map(|address| self.network.call((None, address), Request::Hello, CALL_TIME))))
            .await
    }

    async fn found(&self) -> Result<(), Error> {
        if self.network.cluster.get().is_none() {
            let command = Command::Found { cluster: rand::random(), snapshot: self.first_state.clone() };
            self.raft.client_write(command).await.map_err(Error::unavailable)?;
        }
        Ok(())
    }

    /// On the leader. It returns once the node has its place among the voters or the learners.
    pub(crate) async fn admit(&self, id: NodeId, member: Member, is_draining: bool) -> Result<Absences, Error> {
        if !self.raft.is_leader() || self.network.cluster.get().is_none() {
            return Err(Error::unavailable("the node is not the leader"));
        }
        let known = self.metrics(|metrics| metrics.membership_config.get_node(&id).cloned());
        if known.as_ref() != Some(&member) {
            let _turn = self.changing_members.lock().await;
            if known.is_some() {
                self.change_members(ChangeMembers::SetNodes([(id, member)].into()), true).await?;
            } else {
                self.raft.add_learner(id, member.clone(), true).await.map_err(Error::unavailable)?;
                // Two nodes cannot have one address, so the other is this one from before it lost its folder.
                let members = self.members().into_iter();
                for former in members.filter(|other| other.id != id && other.member.address == member.address) {
                    self.remove_now(former.id).await?;
                }
                self.roll.lock().hear(id, is_draining);
                self.review().await?;
            }
        }
        let mut roll = self.roll.lock();
        roll.hear(id, is_draining);
        Ok(roll.absences())
    }

    /// While this node leads, keeps the voters and the members in step with who is there.
    pub(crate) async fn govern(self: Arc<Self>) {
        while self.metrics(|metrics| metrics.running_state.is_ok()) {
            tokio::time::sleep(ANNOUNCE_INTERVAL).await;
            if self.raft.is_leader() {
                let _turn = self.changing_members.lock().await;
                if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, self.review()).await {
                    tracing::debug!("could not change the voters: {error}");
                }
            }
        }
    }

    async fn review(&self) -> Result<(), Error> {
        let (term, members) = self.metrics(|metrics| (metrics.current_term, metrics.membership_config.clone()));
        let (voting, ids) = (BTreeSet::from_iter(members.voter_ids()), || members.nodes().map(|(id, _)| *id));
        let reached = self.metrics(|metrics| {
            let matched = metrics.replication.iter().flatten().filter(|(_, last_entry)| last_entry.is_some());
            BTreeSet::from_iter(matched.map(|(id, _)| *id))
        });
        let (voters, forgotten) = {
            let mut roll = self.roll.lock();
            roll.follow(term, ids(), &self.absences.lock());
            let is_forgotten = |id: &NodeId| !voting.contains(id) && roll.silence(*id) > FORGOTTEN_AFTER;
            (roll.voters(&voting, &reached, self.id()), BTreeSet::from_iter(ids().filter(is_forgotten)))
        };
        // A leader that was lost halfway through a change has left both sets of voters.
        if voters != voting || members.get_joint_config().len() > 1 {
            self.change_members(ChangeMembers::ReplaceAllVoters(voters), true).await?;
        }
        if !forgotten.is_empty() {
            self.change_members(ChangeMembers::RemoveNodes(forgotten), false).await?;
        }
        Ok(())
    }

    /// On the leader.
    pub(crate) async fn remove_now(&self, id: NodeId) -> Result<(), Error> {
        let votes = self.raft.voter_ids().any(|voter| voter == id);
        let change = if votes { ChangeMembers::RemoveVoters } else { ChangeMembers::RemoveNodes };
        self.change_members(change([id].into()), false).await
    }

    /// A voter that loses its place stays as a learner if it is `retained`.
    async fn change_members(&self, change: ChangeMembers<NodeId, Member>, retained: bool) -> Result<(), Error> {
        self.raft.change_membership(change, retained).await.map(drop).map_err(Error::unavailable)
    }
}
