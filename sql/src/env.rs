//! What a function may know about the session that calls it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::session::Session;
use crate::{Cancel, Datum, Result, SqlError, error};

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
    pub cancel: Cancel,
    /// The bytes of the large constants that planning has computed, which no memory budget covers.
    pub folded_bytes: Arc<AtomicUsize>,
}

/// Smaller constants are bounded by the length of the statement.
const LARGE_BYTES: usize = 4096;
const FOLDED_BYTES_MAX: usize = 512 << 20;

impl Env {
    /// Counts a constant that planning has computed, and fails once there are too many bytes of them.
    pub fn count_folded(&self, value: Datum) -> Result<()> {
        let bytes = if matches!(value, Datum::Text(_) | Datum::Bytes(_)) { value.bytes().len() } else { 0 };
        let bytes = if bytes < LARGE_BYTES { 0 } else { bytes };
        if self.folded_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > FOLDED_BYTES_MAX {
            let error = error!(PROGRAM_LIMIT_EXCEEDED, "the statement's constants are too large");
            return Err(error.detail(format!("The limit is {} MB in all.", FOLDED_BYTES_MAX >> 20)));
        }
        Ok(())
    }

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
            cancel: Cancel::default(),
            folded_bytes: Arc::default(),
        }
    }
}
