//! Sends requests to nodes by their ids, for openraft and for the rest of this crate.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use openraft::alias::{SnapshotOf, VoteOf};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::machine::Image;
use crate::message::{self, Envelope, Request};
use crate::{Error, Member, NodeId, Transport, Types};

/// The transport notices a node that is gone. These only end a wait for one that lives and does not answer.
pub const CALL_TIME: Duration = Duration::from_secs(2);
const APPEND_TIME: Duration = Duration::from_secs(20);
const SNAPSHOT_TIME: Duration = Duration::from_secs(120);

pub struct Network {
    pub id: NodeId,
    pub address: String,
    pub cluster: Arc<OnceLock<u64>>,
    pub transport: Arc<dyn Transport>,
    /// Where each node last wrote from. The log cannot tell of a move while the move keeps a majority from forming.
    pub addresses: Mutex<HashMap<NodeId, String>>,
    /// What the log last said.
    pub logged: Mutex<HashMap<NodeId, String>>,
}

impl Network {
    pub fn address_of(&self, id: NodeId, member: &Member) -> String {
        self.addresses.lock().get(&id).unwrap_or(&member.address).clone()
    }

    /// Followers seldom write to each other, so they learn of a move from the log.
    pub fn follow_log(&self, id: NodeId, member: &Member) {
        if self.logged.lock().insert(id, member.address.clone()).is_some_and(|before| before != member.address) {
            self.addresses.lock().insert(id, member.address.clone());
        }
    }

    pub fn envelope(&self, to: Option<NodeId>, request: Request) -> Envelope {
        Envelope {
            from: self.id,
            from_address: self.address.clone(),
            to,
            cluster: self.cluster.get().copied(),
            request,
        }
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        (to, address): (Option<NodeId>, &str),
        request: Request,
        patience: Duration,
    ) -> Result<T, Error> {
        let reply =
            tokio::time::timeout(patience, self.transport.call(address, message::encode(&self.envelope(to, request))));
        message::decode(&reply.await.map_err(|_| Error::Unavailable(format!("{address} did not answer")))??)?
    }
}

pub struct Factory(pub Arc<Network>);

impl RaftNetworkFactory<Types> for Factory {
    type Network = Peer;

    async fn new_client(&mut self, id: NodeId, member: &Member) -> Peer {
        Peer { network: self.0.clone(), id, member: member.clone() }
    }
}

pub struct Peer {
    network: Arc<Network>,
    id: NodeId,
    member: Member,
}

impl Peer {
    async fn call<T: DeserializeOwned>(&self, request: Request, patience: Duration) -> Result<T, Unreachable<Types>> {
        let address = self.network.address_of(self.id, &self.member);
        self.network.call((Some(self.id), &address), request, patience).await.map_err(Unreachable::from_string)
    }
}

type Reply<T> = Result<T, RPCError<Types>>;

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Reply<AppendResult<Types>> {
        let patience = if request.entries.is_empty() { CALL_TIME } else { APPEND_TIME };
        let result: StreamAppendResult<Types> = self.call(Request::Append(request), patience).await?;
        Ok(result.map_err(Into::into))
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Reply<VoteResponse<Types>> {
        Ok(self.call(Request::Vote(request), CALL_TIME).await?)
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Reply<VoteResponse<Types>> {
        Ok(self.call(Request::PreVote(request), CALL_TIME).await?)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Reply<TransferLeaderResponse<Types>> {
        Ok(self.call(Request::TransferLeader(request), CALL_TIME).await?)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, Image>,
        closed: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            reply = self.call(Request::Snapshot(vote, snapshot.meta, snapshot.snapshot), SNAPSHOT_TIME) => Ok(reply?),
            closed = closed => Err(closed.into()),
        }
    }
}
