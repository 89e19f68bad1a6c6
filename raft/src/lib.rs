//! Membership and the replicated log of a cluster, on openraft. It knows nothing of SQL or of sockets.
//!
//! The server gives it a [`Machine`] that commands change and a [`Transport`] that carries bytes, and passes what
//! arrives to [`Node::handle`].
//!
//! Invariants:
//! 1. A node's id is drawn once for its folder. Each message names the id that it is for, so an address that has
//!    passed to another node, or to an emptied one, never answers for the old.
//! 2. A command takes effect at most once, however often it is sent.
//! 3. After [`Node::catch_up`], the machine has every command that any node had acknowledged before.

mod folder;
mod health;
mod log;
mod machine;
mod membership;
mod message;
mod network;
mod node;

use std::fmt;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use self::folder::is_member;
pub use self::health::{Health, MemberState};
pub use self::log::LogStore;
pub use self::machine::{Command, StateMachine};
pub use self::node::{Node, Options};

pub type NodeId = u64;

openraft::declare_raft_types!(
    /// The reply to a command is `None` if it is too late to tell whether it took effect before.
    pub Types: D = Command, R = Option<String>, Node = Member
);

/// What a node tells the others of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Where the other nodes reach it.
    pub address: String,
    pub user_port: u16,
    pub http_port: u16,
    pub version: String,
}

/// The replicated state. The same commands must give the same state and replies on every node.
pub trait Machine: Send + Sync + 'static {
    /// An error stops this node's part in the cluster. It is for a command that this release cannot read.
    fn apply(&self, command: &str) -> std::io::Result<String>;
    fn snapshot(&self) -> String;
    fn restore(&self, snapshot: &str) -> std::io::Result<()>;
}

pub trait Transport: Send + Sync + 'static {
    /// Has the node at the address [handle](Node::handle) the request.
    fn call<'a>(&'a self, address: &'a str, request: Vec<u8>) -> BoxFuture<'a, Result<Vec<u8>, Error>>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Error {
    /// No majority answered, and nothing was changed. It may work later.
    Unavailable(String),
    /// The command was sent, and may or may not have taken effect.
    InDoubt,
    /// It will not work until someone changes the set-up.
    Refused(String),
}

impl Error {
    fn unavailable(cause: impl fmt::Display) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unavailable(cause) | Self::Refused(cause) => f.write_str(cause),
            Self::InDoubt => f.write_str("the majority was lost before it confirmed the change"),
        }
    }
}

impl std::error::Error for Error {}
