//! The command line.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use clap::{Args, CommandFactory, Parser, ValueHint};
use clap_complete::Shell;
use wimble_planner::parse::{Statement, parse};
use wimble_sql::Dialect;

use crate::auth::Security;
use crate::database::Access;
use crate::engine::STACK_BYTES;
use crate::output::{Format, Printer};
use crate::shell::{self, Embedded};
use crate::{ClusterConfig, Config, Server};

const EXAMPLES: &str = "\
Examples:
  wimble query 'SELECT count(*) FROM \"logs/*.json\"'   Query files in the current folder
  wimble shell data                                   Explore the folder data
  wimble serve data                                   Serve it to psql, drivers and browsers
  wimble shell postgres://localhost                   Connect to that server
  wimble shell data < report.sql                      Run a script";

/// Answers PostgreSQL's SQL over files, object stores and other databases, where they lie.
#[derive(Parser)]
#[command(name = "wimble", version, after_help = EXAMPLES)]
enum Command {
    /// Serve a folder's files as tables to PostgreSQL clients
    Serve {
        /// The folder to serve [default: the current one]
        #[arg(env = "WIMBLE_DIR")]
        dir: Option<PathBuf>,
        /// The address for PostgreSQL clients; port 0 picks a free one [default: 127.0.0.1:5447]
        #[arg(long, env = "WIMBLE_LISTEN", value_name = "HOST:PORT")]
        listen: Option<String>,
        /// The address for HTTP [default: 127.0.0.1:8047]
        #[arg(long, env = "WIMBLE_HTTP", value_name = "HOST:PORT")]
        http: Option<String>,
        /// Names that HTTP clients know the server by, besides localhost and addresses, separated by commas
        #[arg(long, env = "WIMBLE_HTTP_HOSTS", value_name = "NAME", value_delimiter = ',')]
        http_hosts: Vec<String>,
        /// Small queries that run at once; more wait [default: 32]
        #[arg(long, env = "WIMBLE_QUEUE_SMALL", value_name = "N")]
        queue_small: Option<NonZeroUsize>,
        /// Large queries that run at once; more wait [default: 4]
        #[arg(long, env = "WIMBLE_QUEUE_LARGE", value_name = "N")]
        queue_large: Option<NonZeroUsize>,
        #[command(flatten)]
        engine: EngineFlags,
        #[command(flatten)]
        security: Box<Security>,
        #[command(flatten)]
        cluster: Box<ClusterConfig>,
    },
    /// Run SQL over a folder's files, with no server
    Query {
        /// One statement, or several with semicolons between them
        #[arg(allow_hyphen_values = true)]
        sql: String,
        /// The folder whose files are the tables [default: the current one]
        #[arg(long, env = "WIMBLE_DIR")]
        dir: Option<PathBuf>,
        /// How to print rows [default: table]
        #[arg(long, env = "WIMBLE_FORMAT")]
        format: Option<Format>,
        #[command(flatten)]
        engine: EngineFlags,
    },
    /// Run SQL at a prompt, or a script from standard input
    #[command(
        after_help = "For a server, PGPASSWORD, PGUSER, PGOPTIONS, PGSSLMODE and PGSSLROOTCERT apply, and of the flags only --format."
    )]
    Shell {
        /// A folder whose files are the tables, or postgres://[USER@]HOST[:PORT] [default: the current folder]
        #[arg(env = "WIMBLE_DIR", value_name = "DIR|URL", value_hint = ValueHint::DirPath)]
        target: Option<PathBuf>,
        /// How to print rows [default: table]
        #[arg(long, env = "WIMBLE_FORMAT")]
        format: Option<Format>,
        #[command(flatten)]
        engine: EngineFlags,
    },
    /// Copy a running server's catalog and created tables into a file
    Backup {
        /// The file to write, or - for standard output
        file: PathBuf,
        #[command(flatten)]
        server: ServerUrl,
        /// Take what the node last knew, even if it cannot reach a majority of its cluster
        #[arg(long)]
        last_known: bool,
    },
    /// Put a backup into a running server or cluster that has nothing yet
    Restore {
        /// The file to read, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        server: ServerUrl,
    },
    /// Print a script that completes this command in your shell
    Completions { shell: Shell },
}

#[derive(Args)]
struct ServerUrl {
    /// postgres://[USER@]HOST[:PORT], with an admin as the user. PGPASSWORD, PGSSLMODE and the like apply
    #[arg(default_value = "postgres://")]
    url: String,
}

#[derive(Args)]
#[command(next_help_heading = "Engine")]
struct EngineFlags {
    /// A TOML file, whose keys are these flags, `workspaces` and `storage`. Security's flags go under [security]
    #[arg(long, env = "WIMBLE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where Wimble keeps its own files [default: under your data directory]
    #[arg(long, env = "WIMBLE_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Threads that run queries [default: one for each core]
    #[arg(long, env = "WIMBLE_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory for queries and cached data, such as 4GiB [default: 70% of the machine's or container's]
    #[arg(long, env = "WIMBLE_MEMORY_LIMIT", value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
    /// Folders for what does not fit in memory, separated by commas [default: the state folder]
    #[arg(long, env = "WIMBLE_SPILL_DIR", value_name = "DIR", value_delimiter = ',')]
    spill_dir: Vec<PathBuf>,
    /// Disk space for that, such as 100GiB [default: no limit]
    #[arg(long, env = "WIMBLE_SPILL_LIMIT", value_name = "SIZE")]
    spill_limit: Option<ByteSize>,
    /// Disk space for cached columns, or 0 for none [default: a quarter of what is free, up to 50GiB]
    #[arg(long, env = "WIMBLE_DISK_CACHE_LIMIT", value_name = "SIZE")]
    disk_cache_limit: Option<ByteSize>,
    /// Storage plugins, in a JSON file such as Drill's bootstrap-storage-plugins.json
    #[arg(long, env = "WIMBLE_STORAGE_FILE", value_name = "FILE")]
    storage_file: Option<PathBuf>,
    /// Hive's and Hadoop's jars, or folders of them, separated by colons [default: no Hive functions]
    #[arg(long, env = "WIMBLE_HIVE_CLASSPATH", value_name = "PATHS")]
    hive_classpath: Option<PathBuf>,
    #[command(flatten)]
    logs: crate::logs::LogFlags,
}

impl EngineFlags {
    fn complete(self, flags: Config) -> Result<Config> {
        let file = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let flags = Config {
            state_dir: self.state_dir,
            threads: self.threads,
            memory_limit: self.memory_limit,
            spill_dir: self.spill_dir,
            spill_limit: self.spill_limit,
            disk_cache_limit: self.disk_cache_limit,
            storage_file: self.storage_file,
            hive_classpath: self.hive_classpath,
            ..flags
        };
        self.logs.start(flags.or(file))
    }
}

/// The status is 0 on success, 1 if a statement failed or the server could not start, and 2 for wrong usage.
pub fn run() -> ExitCode {
    let status = match Command::parse() {
        Command::Serve { dir, listen, http, http_hosts, queue_small, queue_large, engine, security, cluster } => {
            let flags = Config { dir, listen, http, http_hosts, queue_small, queue_large, ..Config::default() };
            let flags = Config { security: *security, cluster: *cluster, ..flags };
            engine.complete(flags).and_then(|config| serve(&config))
        }
        Command::Query { sql, dir, format, engine } => {
            engine.complete(Config { dir, format, ..Config::default() }).and_then(|config| query(&config, &sql))
        }
        Command::Shell { target, format, engine } => {
            let url = target.as_ref().and_then(|target| target.to_str()).filter(|target| shell::is_url(target));
            let config = engine.complete(Config { dir: target.clone(), format, ..Config::default() });
            config.and_then(|config| with_deep_stack(|| shell::run(&config, url)))
        }
        Command::Backup { file, server, last_known } => {
            shell::back_up(&server.url, &file, last_known).map(|()| ExitCode::SUCCESS)
        }
        Command::Restore { file, server } => shell::restore(&server.url, &file).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell),
    };
    status.unwrap_or_else(|error| {
        eprintln!("wimble: {error:#}");
        ExitCode::FAILURE
    })
}

fn serve(config: &Config) -> Result<ExitCode> {
    let server = Server::start(config)?;
    let address = server.address();
    let greeting = format!(
        "Wimble {} serves {}\nPostgreSQL: {address}\nHTTP:       {}://{}\n{}Connect:    psql -h {} -p {}{}",
        env!("CARGO_PKG_VERSION"),
        config.served_dir()?.display(),
        if server.gate().tls().is_some() { "https" } else { "http" },
        server.http_address(),
        server.cluster_address().map_or_else(String::new, |address| format!("Cluster:    {address}\n")),
        if address.ip().is_unspecified() { "localhost".into() } else { address.ip().to_string() },
        address.port(),
        server.gate().greeting(),
    );
    // The server is of use even if no one reads this.
    server.run_until_signal(|| _ = writeln!(io::stdout(), "{greeting}"))?;
    Ok(ExitCode::SUCCESS)
}

fn query(config: &Config, sql: &str) -> Result<ExitCode> {
    with_deep_stack(|| {
        let session = Embedded::open(config, if writes(sql) { Access::OwnIfFree } else { Access::Read })?;
        let succeeded = session.run_once(sql, Printer::new(config.format.unwrap_or_default()));
        Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

fn with_deep_stack(run: impl FnOnce() -> Result<ExitCode> + Send) -> Result<ExitCode> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run)?;
        thread.join().map_err(|_| anyhow!("the session's thread panicked"))?
    })
}

fn completions(shell: Shell) -> Result<ExitCode> {
    // The generator would panic if the reader had left.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "wimble", &mut script);
    Ok(io::stdout().write_all(&script).map(|()| ExitCode::SUCCESS)?)
}

/// A script that only reads leaves the state folder free for a server.
fn writes(sql: &str) -> bool {
    let writes = |statement: &Statement| {
        matches!(
            statement,
            Statement::Write(_) | Statement::Storage { .. } | Statement::Prepare { .. } | Statement::Restore
        )
    };
    parse(sql, Dialect::Postgres).is_ok_and(|statements| statements.iter().any(writes))
}
