//! Sources that are databases of their own. They are asked for rows, and do what they can of a query's work.

mod feed;
pub mod hbase;
pub mod jdbc;
pub mod mongo;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use wimble_sql::{Cancel, Result, SqlError, bail, error};
use wimble_storage::plugin::Request;

use crate::block_on;
use crate::secrets::Secrets;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The storage plugin that errors are put down to.
#[derive(Clone)]
struct Origin(Arc<(String, Secrets)>);

impl Origin {
    fn new(name: &str, config: &Json) -> Self {
        Self(Arc::new((name.into(), Secrets::of(config))))
    }

    fn blame(&self, error: SqlError) -> SqlError {
        self.0.1.blame(&self.0.0, error)
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>, cancel: &Cancel) -> Result<T> {
        block_on(work, cancel)?.map_err(|error| self.blame(error))
    }
}

/// A client library's error, with the causes that its message leaves out.
pub(crate) fn failure(error: impl Error) -> SqlError {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    error!(IO_ERROR, "{message}")
}

async fn connect_in_time<T>(connecting: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| error!(IO_ERROR, "could not connect within {} seconds", CONNECT_TIMEOUT.as_secs());
    tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(late)?
}

/// Both of rustls's providers are linked in, so libraries that use its default need to be told which.
pub(crate) fn choose_tls_provider() {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

/// The name as the source spells it. An exact match wins.
fn find_name(known: Vec<String>, name: &str, is_exact: bool) -> Result<Option<String>> {
    if known.iter().any(|known| known == name) {
        return Ok(Some(name.into()));
    }
    let folded = name.to_lowercase();
    let mut alike = known.into_iter().filter(|known| !is_exact && known.to_lowercase() == folded);
    match (alike.next(), alike.next()) {
        (Some(one), Some(other)) => bail!(AMBIGUOUS_ALIAS, "the name \"{name}\" could be \"{one}\" or \"{other}\""),
        (only, _) => Ok(only),
    }
}

fn refuse_options(table: &str, request: &Request) -> Result<()> {
    if request.options.is_spelled_out() {
        bail!(WRONG_OBJECT_TYPE, "table \"{table}\" takes no options of a file format");
    }
    Ok(())
}
