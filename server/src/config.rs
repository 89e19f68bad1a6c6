//! The server's options. Each comes from a flag, else a `WIMBLE_*` variable, else the TOML file, else its default.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate};

use crate::ClusterConfig;
use crate::auth::Security;
use crate::output::Format;

const LISTEN_DEFAULT: &str = "127.0.0.1:5447";
const HTTP_DEFAULT: &str = "127.0.0.1:8047";
/// The rest is for what the budget does not count: plans, the allocator's slack and the page cache.
const MEMORY_PERCENT_DEFAULT: u64 = 70;

/// `None` stands for the default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub dir: Option<PathBuf>,
    pub listen: Option<String>,
    pub http: Option<String>,
    #[serde(alias = "http_hosts")]
    pub http_hosts: Vec<String>,
    #[serde(alias = "state_dir")]
    pub state_dir: Option<PathBuf>,
    pub threads: Option<NonZeroUsize>,
    #[serde(alias = "memory_limit")]
    pub memory_limit: Option<ByteSize>,
    #[serde(alias = "spill_dir")]
    pub spill_dir: Vec<PathBuf>,
    #[serde(alias = "spill_limit")]
    pub spill_limit: Option<ByteSize>,
    #[serde(alias = "disk_cache_limit")]
    pub disk_cache_limit: Option<ByteSize>,
    #[serde(alias = "queue_small")]
    pub queue_small: Option<NonZeroUsize>,
    #[serde(alias = "queue_large")]
    pub queue_large: Option<NonZeroUsize>,
    #[serde(alias = "log_level")]
    pub log_level: Option<String>,
    #[serde(alias = "log_format")]
    pub log_format: Option<crate::LogFormat>,
    #[serde(alias = "profiles_max")]
    pub profiles_max: Option<usize>,
    #[serde(alias = "profile_store")]
    pub profile_store: Option<crate::Keeping>,
    #[serde(alias = "query_log_size")]
    pub query_log_size: Option<ByteSize>,
    pub format: Option<Format>,
    /// Jars and folders of jars, with colons between them.
    #[serde(alias = "hive_classpath")]
    pub hive_classpath: Option<PathBuf>,
    /// Folders to serve as `dfs.NAME`.
    pub workspaces: BTreeMap<String, Workspace>,
    /// Storage plugins, as Drill's JSON has them.
    pub storage: BTreeMap<String, serde_json::Value>,
    #[serde(alias = "storage_file")]
    pub storage_file: Option<PathBuf>,
    #[serde(flatten)]
    pub cluster: ClusterConfig,
    pub security: Security,
    /// The file that it was read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Workspace {
    pub location: PathBuf,
    /// Whether statements may create tables in it, and drop its files.
    #[serde(default)]
    pub writable: bool,
    /// The format of the files whose name and content do not tell theirs.
    pub default_input_format: Option<String>,
}

impl Config {
    /// Relative paths in the file start at the file's folder.
    pub fn read(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| format!("could not read {}", file.display()))?;
        // The library's own wording quotes the line, which may hold a secret.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = text.as_bytes()[..error.span().unwrap_or_default().start].split(|byte| *byte == b'\n').count();
            anyhow::anyhow!("invalid file {}, line {line}: {}", file.display(), error.message())
        })?;
        let locations = config.workspaces.values_mut().map(|workspace| &mut workspace.location);
        let locations = locations.chain(&mut config.storage_file);
        let locations = locations.chain(config.security.paths());
        let locations = locations.chain(&mut config.cluster.cluster_secret_file).chain(&mut config.cluster.shared_dir);
        for path in locations.chain(&mut config.dir).chain(&mut config.state_dir).chain(&mut config.spill_dir) {
            *path = file.parent().unwrap_or(file).join(&*path);
        }
        if let Some(classpath) = &mut config.hive_classpath {
            let entries = std::env::split_paths(classpath).map(|entry| file.parent().unwrap_or(file).join(entry));
            *classpath = std::env::join_paths(entries)?.into();
        }
        Ok(Self { file: Some(file.into()), ..config })
    }

    /// Takes from `file` what `self` leaves open.
    pub fn or(self, file: Self) -> Self {
        Self {
            dir: self.dir.or(file.dir),
            listen: self.listen.or(file.listen),
            http: self.http.or(file.http),
            http_hosts: if self.http_hosts.is_empty() { file.http_hosts } else { self.http_hosts },
            state_dir: self.state_dir.or(file.state_dir),
            threads: self.threads.or(file.threads),
            memory_limit: self.memory_limit.or(file.memory_limit),
            spill_dir: if self.spill_dir.is_empty() { file.spill_dir } else { self.spill_dir },
            spill_limit: self.spill_limit.or(file.spill_limit),
            disk_cache_limit: self.disk_cache_limit.or(file.disk_cache_limit),
            queue_small: self.queue_small.or(file.queue_small),
            queue_large: self.queue_large.or(file.queue_large),
            log_level: self.log_level.or(file.log_level),
            log_format: self.log_format.or(file.log_format),
            profiles_max: self.profiles_max.or(file.profiles_max),
            profile_store: self.profile_store.or(file.profile_store),
            query_log_size: self.query_log_size.or(file.query_log_size),
            security: self.security.or(file.security),
            file: file.file,
            format: self.format.or(file.format),
            cluster: self.cluster.or(file.cluster),
            hive_classpath: self.hive_classpath.or(file.hive_classpath),
            workspaces: file.workspaces.into_iter().chain(self.workspaces).collect(),
            storage: file.storage.into_iter().chain(self.storage).collect(),
            storage_file: self.storage_file.or(file.storage_file),
        }
    }

    pub fn served_dir(&self) -> Result<PathBuf> {
        existing_folder(self.dir.as_deref().unwrap_or(Path::new(".")))
    }

    pub(crate) fn listen_address(&self) -> Result<SocketAddr> {
        self.address(self.listen.as_deref().unwrap_or(LISTEN_DEFAULT))
    }

    pub(crate) fn http_address(&self) -> Result<SocketAddr> {
        self.address(self.http.as_deref().unwrap_or(HTTP_DEFAULT))
    }

    fn address(&self, text: &str) -> Result<SocketAddr> {
        let address = socket_address(text)?;
        ensure!(
            address.ip().is_loopback() || self.security.has_logins(),
            "cannot listen on {text} without logins; pass --admin-password-file, which turns on logins and TLS"
        );
        Ok(address)
    }

    /// Makes the state folder, for its owner alone: what it keeps describes the data.
    pub(crate) fn create_state_dir(&self) -> Result<PathBuf> {
        let path = match &self.state_dir {
            Some(path) => path.clone(),
            None => {
                let data = dirs::data_local_dir().context("found no home folder; pass --state-dir")?;
                let digest = Sha256::digest(self.served_dir()?.as_os_str().as_encoded_bytes());
                data.join("wimble").join(hex::encode(&digest[..8]))
            }
        };
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        created.with_context(|| format!("could not create the state folder {}; pass --state-dir", path.display()))?;
        // One that was there may be a volume of another user's, or hold other things too.
        if fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none()) {
            _ = fs::set_permissions(&path, fs::Permissions::from_mode(0o700));
        }
        Ok(path)
    }

    pub(crate) fn memory_limit_bytes(&self) -> Result<usize> {
        Ok(match self.memory_limit {
            Some(limit) => limit.as_u64(),
            None => usable_memory()? / 100 * MEMORY_PERCENT_DEFAULT,
        } as usize)
    }
}

pub(crate) fn existing_folder(path: &Path) -> Result<PathBuf> {
    let folder = path.canonicalize().with_context(|| format!("could not open the folder {}", path.display()))?;
    ensure!(folder.is_dir(), "{} is not a folder", path.display());
    Ok(folder)
}

/// The machine's memory, or the container's or the service's if that is less.
fn usable_memory() -> Result<u64> {
    let mut system = sysinfo::System::new().context("could not find how much memory there is; pass --memory-limit")?;
    system.refresh_memory();
    let pid = Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = [system.cgroup_limits(), system.process(pid).and_then(Process::cgroup_limits)];
    Ok(limits.iter().flatten().map(|limits| limits.total_memory).fold(system.total_memory(), u64::min))
}

fn socket_address(text: &str) -> Result<SocketAddr> {
    let addresses =
        text.to_socket_addrs().with_context(|| format!("\"{text}\" is not an address such as {LISTEN_DEFAULT}"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("\"{text}\" names no address"))
}
