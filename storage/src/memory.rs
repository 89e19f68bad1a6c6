//! The one memory budget that the column cache and all queries draw on.

use std::sync::Arc;

use wimble_sql::Result;

pub struct Budget {}

impl Budget {
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        todo!("{limit_bytes}")
    }

    pub fn limit(&self) -> usize {
        todo!()
    }

    /// Takes bytes for a query, evicting cached columns if need be. Fails with 53200 if that is not enough.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation> {
        todo!("{bytes}")
    }
}

/// Gives its bytes back when dropped.
pub struct Reservation {}
