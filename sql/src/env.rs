//! What a function may know about the session that calls it.

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::session::Session;
use crate::{Result, SqlError};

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
    /// `IntervalStyle` is `iso_8601`.
    pub writes_iso_intervals: bool,
    /// When the transaction began, as a `timestamptz`.
    pub transaction_start: i64,
    pub statement_start: i64,
    pub user: String,
    pub database: String,
    /// Drill's `cast_empty_string_to_null`.
    pub casts_empty_to_null: bool,
    pub session: Option<Arc<dyn Session>>,
}

impl Env {
    pub fn session(&self) -> Result<&dyn Session> {
        self.session.as_deref().ok_or_else(|| SqlError::unsupported("reading the catalog outside a session"))
    }
}

impl Default for Env {
    fn default() -> Self {
        let now = jiff::Timestamp::now().as_microsecond();
        Self {
            dialect: Dialect::default(),
            time_zone: TimeZone::UTC,
            writes_iso_intervals: false,
            transaction_start: now,
            statement_start: now,
            user: String::new(),
            database: String::new(),
            casts_empty_to_null: false,
            session: None,
        }
    }
}
