//! What all sessions of a process share.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Once, OnceLock};

use anyhow::{Context, Result, ensure};
use wimble_exec::Executor;
use wimble_storage::disk::Disk;
use wimble_storage::files::{Storage, Workspace};
use wimble_storage::memory::Budget;

use crate::auth::Gate;
use crate::catalog::Samples;
use crate::cluster::Cluster;
use crate::config::{Config, existing_folder};
use crate::database::{Access, Database, WorkspaceFolder};
use crate::functions::Jdk;
use crate::plugins::Plugins;
use crate::profiles::Profiles;
use crate::queue::Queue;
use crate::session::Backends;

/// Parsing, planning and nested values all recurse, to depths that they bound. Only the pages used take memory.
pub const STACK_BYTES: usize = 256 << 20;

/// The served folder, by its name as a workspace. PostgreSQL's clients know it as `public`.
pub const SERVED: &str = "dfs.data";

/// Each query can use every thread, so more at once would only share the same time and have less memory each.
const SMALL_QUERIES_DEFAULT: usize = 32;
const LARGE_QUERIES_DEFAULT: usize = 4;

pub struct Engine {
    pub executor: Arc<Executor>,
    pub budget: Arc<Budget>,
    pub disk: Option<Arc<Disk>>,
    pub backends: Backends,
    pub profiles: Arc<Profiles>,
    /// For small queries and for large ones.
    pub queues: [Queue; 2],
    /// By full name in lower case, such as `dfs.data`.
    pub workspaces: BTreeMap<String, Arc<Workspace>>,
    /// By the name of the workspace.
    pub default_formats: BTreeMap<String, String>,
    pub plugins: Plugins,
    /// For files on their way to a plugin's workspace.
    pub scratch_dir: PathBuf,
    pub database: Arc<Database>,
    pub cluster: OnceLock<Arc<Cluster>>,
    pub gate: Arc<Gate>,
    pub served_dir: PathBuf,
    pub jdk: Option<Arc<Jdk>>,
    /// The operating-system user.
    pub owner: String,
    /// As a `timestamptz`.
    pub started: i64,
    /// For PostgreSQL and for HTTP, if there is a server.
    pub ports: OnceLock<(u16, u16)>,
}

impl Engine {
    pub fn new(config: &Config, access: Access) -> Result<Arc<Self>> {
        let served = config.served_dir()?;
        let state_dir = config.create_state_dir()?;
        let tmp =
            if let Access::Member { shared_dir: Some(shared) } = &access { shared } else { &state_dir }.join("tmp");
        fs::create_dir_all(&tmp).with_context(|| format!("could not create {}", tmp.display()))?;
        let folder = |root, is_writable| WorkspaceFolder { root, is_writable };
        let mut folders =
            BTreeMap::from([(SERVED.into(), folder(served, false)), ("dfs.tmp".into(), folder(tmp, true))]);
        let mut default_formats = BTreeMap::new();
        for (name, workspace) in &config.workspaces {
            let name = format!("dfs.{}", name.to_lowercase());
            ensure!(name != SERVED, "cannot configure the workspace {SERVED}: it is the served folder");
            default_formats.extend(workspace.default_input_format.clone().map(|format| (name.clone(), format)));
            folders.insert(name, folder(existing_folder(&workspace.location)?, workspace.writable));
        }

        let budget = Budget::of_process(config.memory_limit_bytes()?, return_freed_memory);
        let is_server = matches!(access, Access::Own | Access::Member { .. });
        let disk_limit = config.disk_cache_limit.map(|limit| limit.as_u64());
        let disk = (disk_limit != Some(0)).then(|| Disk::new(state_dir.join("cache"), disk_limit, is_server, &budget));
        let storage = Storage::with_disk(budget.clone(), Some(state_dir.clone()), disk.clone());
        storage.open_folder.get_or_init(|| wimble_sources::open_folder);
        let mut workspaces = BTreeMap::from([("cp.default".to_owned(), storage.workspace_on(Arc::new(Samples)))]);
        for (name, folder) in &folders {
            workspaces.insert(name.clone(), storage.workspace(&folder.root)?);
        }

        let own_folder = config.spill_dir.is_empty().then_some(&state_dir);
        let spill_folders = config.spill_dir.iter().chain(own_folder).map(|folder| existing_folder(folder));
        let spill_folders = spill_folders.collect::<Result<_>>()?;
        let spill_bytes_max = config.spill_limit.map_or(usize::MAX, |limit| limit.as_u64() as usize);
        let owner = whoami::username().unwrap_or_else(|_| "wimble".into());
        start_workers(config)?;
        Ok(Arc::new(Self {
            executor: Executor::new(&budget, spill_folders, spill_bytes_max),
            budget,
            disk,
            backends: Backends::default(),
            queues: [
                Queue::new("small", config.queue_small.map_or(SMALL_QUERIES_DEFAULT, usize::from)),
                Queue::new("large", config.queue_large.map_or(LARGE_QUERIES_DEFAULT, usize::from)),
            ],
            workspaces,
            plugins: Plugins::new(config, storage.clone(), &folders, &default_formats)?,
            scratch_dir: config.spill_dir.first().unwrap_or(&state_dir).clone(),
            default_formats,
            database: Arc::new(Database::open(&state_dir, access, storage, folders)?),
            gate: Arc::new(Gate::new(config, &state_dir, &owner)?),
            owner,
            profiles: Profiles::start(config, is_server.then_some(&state_dir))?,
            served_dir: config.served_dir()?,
            jdk: config.hive_classpath.as_deref().map(Jdk::new).map(Arc::new),
            started: jiff::Timestamp::now().as_microsecond(),
            ports: OnceLock::new(),
            cluster: OnceLock::new(),
        }))
    }

    /// Whether it should be sent new queries.
    pub fn is_ready(&self) -> bool {
        !self.backends.is_closed() && self.cluster.get().is_none_or(|cluster| cluster.is_joined())
    }
}

/// Left to itself the allocator returns only whole huge pages, which is quick, but one live block then holds 2 MiB.
fn return_freed_memory() {
    const RETURNED_KIB_MIN: libc::c_long = 64;
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, RETURNED_KIB_MIN);
    mimalloc::collect(true);
}

/// A process has one pool, which its first engine sizes.
fn start_workers(config: &Config) -> Result<()> {
    static STARTED: Once = Once::new();
    let mut started = Ok(());
    STARTED.call_once(|| {
        started = rayon::ThreadPoolBuilder::new()
            .num_threads(config.threads.map_or(0, usize::from))
            .stack_size(STACK_BYTES)
            .thread_name(|index| format!("wimble-worker-{index}"))
            .build_global();
    });
    started.context("could not start the worker threads")
}
