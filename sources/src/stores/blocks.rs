//! Which hosts hold an HDFS file's blocks. `hdfs-native` keeps that to itself, so this asks the name node too.
//!
//! The answer only places work. If there is none in time, a file has no hosts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use parking_lot::Mutex;
use prost::Message;
use tokio::time::timeout;
use wimble_storage::store::Version;

use crate::runtime;

const PATIENCE: Duration = Duration::from_secs(2);
/// Blocks move, and a name node that was down comes back.
const REMEMBERED_TIME: Duration = Duration::from_secs(600);

pub struct Locator {
    name_nodes: Vec<String>,
    settings: HashMap<String, String>,
    user: Option<String>,
    known: Mutex<Option<Known>>,
}

struct Known {
    since: Instant,
    /// `None` once it has failed.
    connection: Option<RpcConnection<()>>,
    files: HashMap<(String, Version), Arc<[Block]>>,
}

#[derive(Message)]
struct Request {
    #[prost(string, required, tag = "1")]
    path: String,
    #[prost(uint64, required, tag = "2")]
    offset: u64,
    #[prost(uint64, required, tag = "3")]
    length: u64,
}

#[derive(Message)]
struct Response {
    #[prost(message, tag = "1")]
    locations: Option<Blocks>,
}

#[derive(Message)]
struct Blocks {
    #[prost(message, repeated, tag = "2")]
    blocks: Vec<Block>,
}

#[derive(Message)]
struct Block {
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(message, repeated, tag = "3")]
    nodes: Vec<DataNode>,
}

#[derive(Message)]
struct DataNode {
    #[prost(message, tag = "1")]
    id: Option<DataNodeId>,
}

#[derive(Message)]
struct DataNodeId {
    #[prost(string, tag = "2")]
    host: String,
}

impl Locator {
    pub fn new(authority: &str, settings: HashMap<String, String>, user: Option<&str>) -> Self {
        let prefix = format!("dfs.namenode.rpc-address.{authority}.");
        let of_service = settings.iter().filter(|(key, _)| key.starts_with(&prefix)).map(|(_, node)| node.clone());
        let name_nodes = if authority.contains(':') { vec![authority.into()] } else { of_service.collect() };
        Self { name_nodes, settings, user: user.map(String::from), known: Mutex::default() }
    }

    /// Those with the most of the range come first.
    pub fn hosts(&self, path: &str, version: Version, range: Range<u64>) -> Vec<String> {
        let (blocks, mut shares) = (self.blocks(path, version), HashMap::<&str, u64>::new());
        let first = blocks.partition_point(|block| block.offset <= range.start).saturating_sub(1);
        for (at, block) in blocks.iter().enumerate().skip(first).take_while(|(_, block)| block.offset < range.end) {
            let end = blocks.get(at + 1).map_or(version.size, |next| next.offset);
            for id in block.nodes.iter().filter_map(|node| node.id.as_ref()) {
                *shares.entry(&id.host).or_default() +=
                    end.min(range.end).saturating_sub(block.offset.max(range.start));
            }
        }
        let mut shares = Vec::from_iter(shares);
        shares.sort_by_key(|&(host, bytes)| (Reverse(bytes), host));
        shares.into_iter().map(|(host, _)| host.into()).collect()
    }

    fn blocks(&self, path: &str, version: Version) -> Arc<[Block]> {
        let mut known = self.known.lock();
        known.take_if(|known| known.since.elapsed() > REMEMBERED_TIME);
        let request =
            Request { path: format!("/{path}"), offset: 0, length: version.size }.encode_length_delimited_to_vec();
        let Known { connection, files, .. } = known.get_or_insert_with(|| {
            let connection =
                self.name_nodes.iter().find_map(|node| self.connect(node).filter(|it| ask(it, &request).is_some()));
            Known { since: Instant::now(), connection, files: HashMap::new() }
        });
        let blocks = files.entry((path.into(), version)).or_insert_with(|| {
            let blocks = connection.as_ref().and_then(|connection| ask(connection, &request));
            connection.take_if(|_| blocks.is_none());
            blocks.unwrap_or_default().into()
        });
        blocks.clone()
    }

    fn connect(&self, node: &str) -> Option<RpcConnection<()>> {
        let configuration = Configuration::new(None, Some(self.settings.clone())).ok()?;
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: node,
            effective_user: self.user.clone(),
            auth: None,
            token_service_aliases: &[],
            token: None,
            server_principal: None,
        };
        in_time(RpcConnection::connect(node, settings, None, &configuration, runtime().handle()))
    }
}

fn in_time<T, E>(call: impl Future<Output = Result<T, E>>) -> Option<T> {
    runtime().block_on(async { timeout(PATIENCE, call).await.ok()?.ok() })
}

fn ask(connection: &RpcConnection<()>, request: &[u8]) -> Option<Vec<Block>> {
    let answer = in_time(async { connection.call("getBlockLocations", request).await })?;
    Some(Response::decode_length_delimited(answer).ok()?.locations.unwrap_or_default().blocks)
}
