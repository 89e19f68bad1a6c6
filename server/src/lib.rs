//! Protocols, sessions, the system tables and the `wimble` command.
//!
//! ```text
//! server ─ wire ─┐
//!                ├─ session ─ catalog ─ engine (storage, executor, database)
//! cli ─ shell ───┘
//! ```
//!
//! A session takes text and gives rows to a sink. It knows nothing of the wire.

mod auth;
mod catalog;
pub mod cli;
mod cluster;
mod config;
mod database;
mod engine;
mod functions;
mod http;
mod logs;
mod metrics;
mod output;
mod plugins;
mod profiles;
mod queue;
mod server;
mod session;
mod settings;
mod shell;
mod wire;

pub use auth::{Method, Rule, Security};
pub use cluster::ClusterConfig;
pub use config::{Config, Workspace};
pub use logs::LogFormat;
pub use profiles::Keeping;
pub use server::Server;
pub use wimble_storage::faults;
