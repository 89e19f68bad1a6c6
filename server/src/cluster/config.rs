//! The options that make a server a node of a cluster.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde::Deserialize;

#[derive(Args, Clone, Debug, Default, Deserialize)]
#[command(next_help_heading = "Cluster")]
#[serde(default, rename_all = "kebab-case")]
pub struct ClusterConfig {
    /// The address for other nodes. Without --join, a new state folder founds a cluster
    #[arg(long, env = "WIMBLE_CLUSTER_LISTEN", value_name = "HOST:PORT")]
    #[serde(alias = "cluster_listen")]
    pub cluster_listen: Option<String>,
    /// Nodes of the cluster to join, separated by commas. If none knows of one, the first founds it
    #[arg(long, env = "WIMBLE_JOIN", value_name = "HOST:PORT", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_many")]
    pub join: Vec<String>,
    /// A file with the secret that all nodes share, of at least 16 bytes
    #[arg(long, env = "WIMBLE_CLUSTER_SECRET_FILE", value_name = "FILE")]
    #[serde(alias = "cluster_secret_file")]
    pub cluster_secret_file: Option<PathBuf>,
    /// The address that other nodes use, if it is not that of --cluster-listen
    #[arg(long, env = "WIMBLE_CLUSTER_ADVERTISE", value_name = "HOST:PORT")]
    #[serde(alias = "cluster_advertise")]
    pub cluster_advertise: Option<String>,
    /// A folder that all nodes see at the same path, for the tables that statements create
    #[arg(long, env = "WIMBLE_SHARED_DIR", value_name = "DIR")]
    #[serde(alias = "shared_dir")]
    pub shared_dir: Option<PathBuf>,
}

fn one_or_many<'a, D: serde::Deserializer<'a>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Addresses {
        Joined(String),
        Listed(Vec<String>),
    }
    Ok(match Addresses::deserialize(from)? {
        Addresses::Joined(text) => text.split(',').map(String::from).collect(),
        Addresses::Listed(addresses) => addresses,
    })
}

impl ClusterConfig {
    pub fn or(self, file: Self) -> Self {
        Self {
            cluster_listen: self.cluster_listen.or(file.cluster_listen),
            join: if self.join.is_empty() { file.join } else { self.join },
            cluster_secret_file: self.cluster_secret_file.or(file.cluster_secret_file),
            cluster_advertise: self.cluster_advertise.or(file.cluster_advertise),
            shared_dir: self.shared_dir.or(file.shared_dir),
        }
    }

    pub fn is_on(&self) -> bool {
        self.cluster_listen.is_some() || !self.join.is_empty()
    }

    /// Gives the address to tell the others too.
    pub(super) fn bind(&self) -> Result<(TcpListener, String)> {
        let wanted = match &self.cluster_listen {
            Some(address) => address.clone(),
            None => self.route_to_seed().context("found no route to --join; pass --cluster-listen")?.to_string(),
        };
        let listener = TcpListener::bind(&wanted)
            .with_context(|| format!("could not listen on {wanted}; choose another address with --cluster-listen"))?;
        listener.set_nonblocking(true)?;
        let bound = listener.local_addr()?;
        let host = match wanted.rsplit_once(':') {
            Some((host, _)) if !bound.ip().is_unspecified() => host.into(),
            _ => whoami::hostname().context("found no name for this machine; pass --cluster-advertise")?,
        };
        Ok((listener, self.cluster_advertise.clone().unwrap_or_else(|| format!("{host}:{}", bound.port()))))
    }

    /// The local address that leads to the first seed, with any port. Nothing is sent.
    fn route_to_seed(&self) -> Result<SocketAddr> {
        let seed = self.join[0].to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).context("it names no address")?;
        let socket = UdpSocket::bind(if seed.is_ipv6() { "[::]:0" } else { "0.0.0.0:0" })?;
        socket.connect(seed)?;
        Ok((socket.local_addr()?.ip(), 0).into())
    }
}
