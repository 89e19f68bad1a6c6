//! Connections that are kept for a while, since one statement asks a database several things.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const CONNECTIONS_MAX: usize = 4;
const LIFETIME: Duration = Duration::from_secs(30);

pub struct Idle<C>(Arc<Mutex<Vec<(Instant, C)>>>);

impl<C> Default for Idle<C> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<C: Send + 'static> Idle<C> {
    pub fn take(&self) -> Option<C> {
        self.0.lock().pop().map(|(_, connection)| connection)
    }

    /// Call it within the runtime.
    pub fn keep(&self, connection: C) {
        let (mut kept, expiry) = (self.0.lock(), Instant::now() + LIFETIME);
        if kept.len() < CONNECTIONS_MAX {
            kept.push((expiry, connection));
            let kept = Arc::downgrade(&self.0);
            tokio::spawn(async move {
                tokio::time::sleep_until(expiry).await;
                kept.upgrade().inspect(|kept| kept.lock().retain(|(own, _)| *own > expiry));
            });
        }
    }
}
