//! Finds an HBase cluster's servers in ZooKeeper, its tables at the master, and their regions in `hbase:meta`.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use prost::Message;
use wimble_sql::{Result, SqlError};

use super::cells;
use super::messages::{
    Column, ListNamespacesResponse, Placement, RegionInfo, Scan, TableDescriptors, TableName, TableNames,
    TableNamesRequest,
};
use super::ranges::Range;
use super::rpc::{Connection, Fault};
use super::scanner::RegionScanner;
use crate::config::Properties;
use crate::databases::{CONNECT_TIMEOUT, Origin};
use crate::invalid_config;

pub const DEFAULT_NAMESPACE: &str = "default";
const MASTER_NODE: &str = "master";
const META_NODE: &str = "meta-region-server";
const META_REGION: &[u8] = b"hbase:meta,,1";
const META_PAGE_ROWS: u32 = 1000;
const META_PAGE_BYTES: u64 = 1 << 20;
/// It comes before a message in ZooKeeper or in a cell.
const MAGIC: &[u8] = b"PBUF";
/// Pauses between tries double up to this many times.
const DOUBLINGS_MAX: u32 = 5;

pub(super) struct Cluster {
    pub origin: Origin,
    pub user: String,
    quorum: String,
    parent_node: String,
    retries: u32,
    pause: Duration,
    /// The servers that nodes of ZooKeeper name, until something fails.
    addresses: Mutex<HashMap<&'static str, String>>,
}

#[derive(Clone)]
pub struct Region {
    pub name: Vec<u8>,
    pub keys: Range,
    pub server: String,
}

impl Cluster {
    pub fn new(name: &str, origin: Origin, properties: &Properties) -> Result<Self> {
        if properties.get("hbase.security.authentication").is_some_and(|it| !it.eq_ignore_ascii_case("simple")) {
            return Err(SqlError::unsupported("HBase with Kerberos"));
        }
        let number = |key: &str, default: u16| {
            let invalid = |_| invalid_config(name, format_args!("{key} must be a number up to {}", u16::MAX));
            properties.get(key).map_or(Ok(default), |text| text.parse().map_err(invalid))
        };
        let (key, port) = ("hbase.zookeeper.quorum", number("hbase.zookeeper.property.clientPort", 2181)?);
        let hosts = properties.get(key).ok_or_else(|| invalid_config(name, format_args!("it has no {key}")))?;
        let with_port = |host: &str| if host.contains(':') { host.into() } else { format!("{host}:{port}") };
        Ok(Self {
            origin,
            user: properties.get("hbase.client.user").unwrap_or("wimble").into(),
            quorum: Vec::from_iter(hosts.split(',').map(str::trim).map(with_port)).join(","),
            parent_node: properties.get("zookeeper.znode.parent").unwrap_or("/hbase").trim_end_matches('/').into(),
            retries: number("hbase.client.retries.number", 10)?.into(),
            pause: Duration::from_millis(number("hbase.client.pause", 100)?.into()),
            addresses: Mutex::default(),
        })
    }

    /// Pauses before another try, or fails if there is to be none. `failures` counts those in a row.
    pub async fn recover(&self, fault: Fault, failures: &mut u32) -> Result<()> {
        self.addresses.lock().clear();
        if !fault.is_passing || *failures >= self.retries {
            return Err(fault.error);
        }
        tokio::time::sleep(self.pause * (1 << DOUBLINGS_MAX.min(*failures))).await;
        *failures += 1;
        Ok(())
    }

    async fn address(&self, node: &'static str) -> Result<String, Fault> {
        if let Some(known) = self.addresses.lock().get(node) {
            return Ok(known.clone());
        }
        let path = format!("{}/{node}", self.parent_node);
        let failed = |problem: zookeeper_client::Error| Fault {
            // The client has already tried each host. A node is missing while another server takes over.
            is_passing: problem == zookeeper_client::Error::NoNode,
            ..Fault::passing(format_args!("could not read {path} from ZooKeeper at {}: {problem}", self.quorum))
        };
        let connector = zookeeper_client::Client::connector().with_session_timeout(CONNECT_TIMEOUT);
        let zookeeper = connector.with_fail_eagerly().connect(&self.quorum).await.map_err(failed)?;
        let (data, _) = zookeeper.get_data(&path).await.map_err(failed)?;
        // The message follows the name of the process that wrote it, if that is there.
        let content = match data.split_first_chunk() {
            Some((&[0xff, a, b, c, d], rest)) => rest.get(u32::from_be_bytes([a, b, c, d]) as usize..),
            _ => Some(&data[..]),
        };
        let server = Placement::decode(content.and_then(|it| it.strip_prefix(MAGIC)).ok_or_else(Fault::malformed)?)?;
        let address = format!("{}:{}", server.server.host, server.server.port);
        self.addresses.lock().insert(node, address.clone());
        Ok(address)
    }

    async fn ask_master<R: Message + Default>(&self, method: &str, request: impl Message) -> Result<R> {
        let mut failures = 0;
        loop {
            let ask = async {
                let mut master =
                    Connection::open(&self.address(MASTER_NODE).await?, "MasterService", &self.user).await?;
                master.call(method, &request).await
            };
            match ask.await {
                Ok((response, _)) => return Ok(response),
                Err(fault) => self.recover(fault, &mut failures).await?,
            }
        }
    }

    pub async fn namespaces(&self) -> Result<Vec<String>> {
        let listed: ListNamespacesResponse = self.ask_master("ListNamespaceDescriptors", ()).await?;
        Ok(listed.namespaces.into_iter().map(|it| String::from_utf8_lossy_owned(it.name)).collect())
    }

    pub async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        let request = TableNamesRequest { include_system_tables: false, namespace: namespace.into() };
        let listed: TableNames = self.ask_master("GetTableNames", request).await?;
        let own = listed.tables.into_iter().filter(|table| table.namespace == namespace.as_bytes());
        Ok(own.map(|table| String::from_utf8_lossy_owned(table.name)).collect())
    }

    /// `table` is `name` or `namespace:name`. Gives `None` if there is no such table.
    pub async fn families(&self, table: &str) -> Result<Option<Vec<Vec<u8>>>> {
        let (namespace, name) = table.split_once(':').unwrap_or((DEFAULT_NAMESPACE, table));
        let request = TableNames { tables: vec![TableName { namespace: namespace.into(), name: name.into() }] };
        let mut described: TableDescriptors = self.ask_master("GetTableDescriptors", request).await?;
        Ok(described.tables.pop().map(|table| table.families.into_iter().map(|family| family.name).collect()))
    }

    /// The regions that are being served, in order. While one splits or moves, they may leave a gap.
    pub async fn regions(&self, table: &str) -> Result<Vec<Region>, Fault> {
        let table = table.strip_prefix("default:").unwrap_or(table);
        let scan = Scan {
            columns: vec![Column { family: "info".into(), qualifiers: vec!["regioninfo".into(), "server".into()] }],
            start: format!("{table},,").into(),
            stop: format!("{table} ,,").into(),
            filter: None,
            bytes_max: META_PAGE_BYTES,
        };
        let meta = Region { name: META_REGION.into(), keys: Range::default(), server: self.address(META_NODE).await? };
        let (mut scanner, mut regions) = (RegionScanner::open(&meta, scan, &self.user).await?, Vec::new());
        while let Some(page) = scanner.next(META_PAGE_ROWS).await? {
            for row in cells::rows(&cells::parse(&page.block)?) {
                let info = cells::find(row, b"info", b"regioninfo").and_then(|info| info.strip_prefix(MAGIC));
                let Some((info, server)) = info.zip(cells::find(row, b"info", b"server")) else { continue };
                let RegionInfo { start, end, is_offline, is_split, replica } = RegionInfo::decode(info)?;
                if !is_offline && !is_split && replica == 0 {
                    let server = String::from_utf8_lossy(server).into();
                    regions.push(Region { name: row[0].row.into(), keys: Range { start, end }, server });
                }
            }
        }
        Ok(regions)
    }
}
