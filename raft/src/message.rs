//! What nodes say to each other: the protocol's number in one byte, and then JSON.

use openraft::alias::{SnapshotMetaOf, VoteOf};
use openraft::raft::{AppendEntriesRequest, TransferLeaderRequest, VoteRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::machine::{Command, Image};
use crate::{Error, Member, NodeId, Types};

/// Nodes with the same number read each other's messages, commands and snapshots.
const PROTOCOL: u8 = 1;

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub from: NodeId,
    pub from_address: String,
    /// `None` if it is for whoever has the address.
    pub to: Option<NodeId>,
    /// `None` until the sender has joined one.
    pub cluster: Option<u64>,
    pub request: Request,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Snapshot(VoteOf<Types>, SnapshotMetaOf<Types>, Image),
    TransferLeader(TransferLeaderRequest<Types>),
    /// Gives a [`Greeting`].
    Hello,
    /// Tells a node that it is being removed.
    Dismiss,
    /// This and the rest are for the leader. It gives the absences that it knows of.
    Announce {
        member: Member,
        is_draining: bool,
    },
    Propose(Command),
    /// Gives an index of the log that is past every acknowledged command.
    ReadIndex,
    Remove(NodeId),
}

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub id: NodeId,
    pub is_member: bool,
    pub leader: Option<(NodeId, String)>,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![PROTOCOL];
    serde_json::to_writer(&mut bytes, message).expect("a message is plain data");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match bytes {
        [PROTOCOL, json @ ..] => serde_json::from_slice(json).map_err(|_| Error::unavailable("a message is not valid")),
        _ => Err(Error::Refused(format!(
            "another node speaks version {} of the cluster's protocol, and this one speaks version {PROTOCOL}",
            bytes.first().unwrap_or(&0)
        ))),
    }
}
