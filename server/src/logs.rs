//! The server's own log, on standard error, and the flags for all that is recorded.

use std::io;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde::Deserialize;
use tracing_subscriber::EnvFilter;

use crate::Config;
use crate::profiles::Keeping;

/// Libraries report their own retries as warnings and errors. What matters of that, Wimble says itself.
const LEVEL_DEFAULT: &str = "off,wimble=info";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

#[derive(clap::Args)]
pub struct LogFlags {
    /// What to log, as a level or as filters such as warn,wimble=debug [default: off,wimble=info]
    #[arg(long, env = "WIMBLE_LOG_LEVEL", value_name = "FILTER")]
    log_level: Option<String>,
    /// How to write the log [default: text]
    #[arg(long, env = "WIMBLE_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// How many queries' profiles are kept [default: 1000]
    #[arg(long, env = "WIMBLE_PROFILES_MAX", value_name = "N")]
    profiles_max: Option<usize>,
    /// Where a server keeps them [default: disk]
    #[arg(long, env = "WIMBLE_PROFILE_STORE", value_name = "PLACE")]
    profile_store: Option<Keeping>,
    /// The size at which a server's query log turns over; 0 keeps none [default: 64MiB]
    #[arg(long, env = "WIMBLE_QUERY_LOG_SIZE", value_name = "SIZE")]
    query_log_size: Option<ByteSize>,
}

impl LogFlags {
    /// Lays the flags over the rest of the configuration, and starts the log.
    pub fn start(self, rest: Config) -> Result<Config> {
        let Self { log_level, log_format, profiles_max, profile_store, query_log_size } = self;
        let config = Config {
            log_level: log_level.or(rest.log_level),
            log_format: log_format.or(rest.log_format),
            profiles_max: profiles_max.or(rest.profiles_max),
            profile_store: profile_store.or(rest.profile_store),
            query_log_size: query_log_size.or(rest.query_log_size),
            ..rest
        };
        let level = config.log_level.as_deref().unwrap_or(LEVEL_DEFAULT);
        let filter = EnvFilter::try_new(level).with_context(|| format!("invalid --log-level \"{level}\""))?;
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).with_ansi(false);
        // It would report a closed standard error on that, and panic.
        let log = log.log_internal_errors(false);
        // This fails only if the process has a log already.
        _ = match config.log_format {
            Some(LogFormat::Json) => log.json().flatten_event(true).try_init(),
            Some(LogFormat::Text) | None => log.try_init(),
        };
        Ok(config)
    }
}
