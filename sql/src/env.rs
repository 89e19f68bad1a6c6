//! What a function may know about the session that calls it.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    #[default]
    Postgres,
    Drill,
}

/// Fixed for the length of a statement.
#[derive(Clone, Debug)]
pub struct Env {
    pub dialect: Dialect,
    pub time_zone: TimeZone,
    /// When the transaction began, as a `timestamptz`.
    pub transaction_start: i64,
    pub statement_start: i64,
    pub user: String,
    pub database: String,
}

impl Default for Env {
    fn default() -> Self {
        let now = jiff::Timestamp::now().as_microsecond();
        Self {
            dialect: Dialect::default(),
            time_zone: TimeZone::UTC,
            transaction_start: now,
            statement_start: now,
            user: String::new(),
            database: String::new(),
        }
    }
}
