//! The threads that drive every source's connections, apart from those that serve clients.

use std::pin::pin;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use wimble_sql::{Cancel, Result};
use wimble_storage::pool::CANCEL_POLL;

/// It starts when a source is first used.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().thread_name("wimble-source").enable_all().build().expect("threads can be started")
    });
    &RUNTIME
}

/// Runs the future on this thread, which must not be one of tokio's, and drops it if the statement is canceled.
pub fn block_on<F: Future>(future: F, cancel: &Cancel) -> Result<F::Output> {
    runtime().block_on(async {
        let mut future = pin!(future);
        loop {
            cancel.check()?;
            if let Ok(output) = timeout(CANCEL_POLL, &mut future).await {
                return Ok(output);
            }
        }
    })
}
