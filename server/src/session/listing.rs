//! What `pg_prepared_statements` and `pg_cursors` show of a session's named statements and portals.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wimble_sql::Value;

/// Rows, each of which lasts as long as its [`Listed`].
#[derive(Default)]
pub struct Listing(Arc<Mutex<BTreeMap<u64, Vec<Value>>>>);

pub(super) struct Listed {
    listing: Listing,
    key: u64,
}

impl Listing {
    pub fn rows(&self) -> Vec<Vec<Value>> {
        self.0.lock().values().cloned().collect()
    }

    pub(super) fn add(&self, row: Vec<Value>) -> Listed {
        let mut rows = self.0.lock();
        let key = rows.last_key_value().map_or(0, |(last, _)| last + 1);
        rows.insert(key, row);
        Listed { listing: Self(self.0.clone()), key }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.listing.0.lock().remove(&self.key);
    }
}
