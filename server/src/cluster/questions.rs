//! Short questions that one node asks of others.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tonic::Status;

use super::links::Site;
use super::part::RunId;
use super::peers::Lane;
use super::{Cluster, from_json, to_json};
use crate::database::{Namespace, PartId};
use crate::engine::Engine;

pub const ACTION: &str = "ask";
const ANSWER_TIME: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Whether a schema's folder has a file of this name.
    Sees(Namespace, String),
    /// Which of these parts of tables it holds.
    Holds(Vec<PartId>),
    /// The profile of its part in a run, if it has one.
    PartProfile(RunId),
    /// These four are about the queries that it was the foreman of.
    Summaries,
    Documents,
    Profile(String),
    Cancel(String),
}

impl Engine {
    /// The answers of the other nodes that are up, if there are any.
    pub fn ask_others<T: DeserializeOwned>(&self, question: &Question) -> impl Iterator<Item = T> + use<T> {
        self.cluster
            .get()
            .map(|cluster| cluster.ask_all(&cluster.others_up(), question))
            .into_iter()
            .flatten()
            .flatten()
    }
}

impl Cluster {
    /// `None` stands for a node that did not answer.
    pub fn ask_all<T: DeserializeOwned>(&self, sites: &[Site], question: &Question) -> Vec<Option<T>> {
        let body = to_json(question);
        let ask = async |site: &Site| {
            let answer =
                tokio::time::timeout(ANSWER_TIME, self.peers.ask(&site.address, Lane::Queries, ACTION, body.clone()));
            // Another node may have taken the address.
            let (node, answer): (wimble_raft::NodeId, _) = from_json(&answer.await.ok()?.ok()?).ok()?;
            (site.id == node).then_some(answer)
        };
        self.block_on(join_all(sites.iter().map(ask)))
    }
}

pub async fn answer(cluster: Arc<Cluster>, question: Bytes) -> Result<Vec<u8>, Status> {
    let answer = move || {
        let (engine, node) = (cluster.engine.upgrade()?, cluster.id());
        Some(match from_json(&question).ok()? {
            Question::Sees(namespace, file) => {
                // A node that is joining learns the folder's name from the catalog.
                cluster.catch_up().ok()?;
                to_json(&(node, engine.database.sees(&namespace, &file)))
            }
            Question::Holds(parts) => to_json(&(node, engine.database.held(parts))),
            Question::PartProfile(run) => to_json(&(node, cluster.parts.borrow().get(&run)?.sender.profile())),
            Question::Summaries => to_json(&(node, engine.profiles.list())),
            Question::Documents => to_json(&(node, engine.profiles.documents())),
            Question::Profile(id) => to_json(&(node, engine.profiles.get(&id)?)),
            Question::Cancel(id) => to_json(&(node, engine.profiles.cancel(&id))),
        })
    };
    tokio::task::spawn_blocking(answer).await.ok().flatten().ok_or_else(|| Status::aborted("there is no answer"))
}
