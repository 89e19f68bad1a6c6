//! The HTTP port: Drill's REST API, the probes, the metrics and the console.
//!
//! ```text
//! Http::serve ─ guard ─ Caller ─ endpoint ─ session
//! ```
//!
//! All but the probes pass the guard and belong to a user, and whatever they read or change goes through a session
//! opened for that user. So the wire and HTTP have one set of permissions.

mod caller;
mod console;
mod drill_json;
mod encryption;
mod failure;
mod files;
mod guard;
mod login;
mod profiles;
mod query;
mod reply;
mod settings;
mod status;
mod storage;

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};

use self::caller::{Caller, Peer};
use self::failure::Failure;
use crate::Config;
use crate::engine::Engine;

/// With those of the other port, they fit the 1,024 descriptors that a process often gets.
const CONNECTIONS_MAX: u32 = 400;
/// One client cannot shut out the others, or the probes.
const CONNECTIONS_OF_ADDRESS_MAX: usize = 300;
/// The request line and the headers together.
const HEAD_BYTES_MAX: usize = 64 << 10;
/// How long a client may take to send a request's head, and again its body. An idle connection ends then too.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client may leave a reply unread.
const REPLY_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a server that stops waits for the last replies to be read.
const FAREWELL_TIME: Duration = Duration::from_secs(5);

pub struct Http {
    engine: Arc<Engine>,
    router: Router,
    connections: Semaphore,
    shares: Mutex<HashMap<IpAddr, Arc<Semaphore>>>,
    closing: watch::Sender<()>,
}

impl Http {
    pub fn new(engine: Arc<Engine>, config: &Config) -> Arc<Self> {
        let router = Router::new()
            .route("/", get(|_: Caller, headers| console::asset(None, headers)))
            .route("/console/{asset}", get(console::asset))
            .route("/console/query", post(query::console))
            .route("/query.json", post(query::json))
            .route("/export.csv", post(query::export::<files::Csv>))
            .route("/export.json", post(query::export::<files::JsonArray>))
            .route("/export.parquet", post(query::export::<files::Parquet>))
            .route("/profiles.json", get(profiles::list))
            .route("/profiles/{id}", get(profiles::show))
            .route("/profiles/cancel/{id}", get(profiles::cancel).post(profiles::cancel))
            .route("/metrics", get(profiles::prometheus))
            .route("/status/metrics", get(profiles::metrics))
            .route("/status.json", get(status::status))
            .route("/cluster.json", get(status::cluster))
            .route("/stats.json", get(status::stats))
            .route("/status/threads", get(status::threads))
            .route("/options.json", get(status::options))
            .route("/option/{name}", post(status::set_option).delete(status::reset_option))
            .route("/storage.json", get(storage::list))
            .route("/storage/{name}", get(storage::show).post(storage::put).delete(storage::delete))
            .route("/storage/{name}/enable/{on}", get(storage::enable).post(storage::enable))
            .merge(login::routes())
            .fallback(async || Failure::no_page())
            .layer(DefaultBodyLimit::max(guard::BODY_BYTES_MAX))
            .layer(middleware::from_fn_with_state(engine.clone(), login::challenge))
            .layer(middleware::from_fn_with_state(Arc::from(config.http_hosts.clone()), guard::guard))
            .route("/health", get(async || "ok\n"))
            .route("/ready", get(status::ready))
            .with_state(engine.clone());
        let connections = Semaphore::new(CONNECTIONS_MAX as usize);
        Arc::new(Self { engine, router, connections, shares: Mutex::default(), closing: watch::Sender::new(()) })
    }

    /// Answers a connection's requests. `is_owner` says that its client is the user who started the server.
    pub async fn serve(self: Arc<Self>, stream: TcpStream, is_owner: bool) -> io::Result<()> {
        let Ok(_place) = self.connections.try_acquire() else { return Ok(()) };
        let Ok(_share) = self.share_of(stream.peer_addr()?.ip()).try_acquire_owned() else { return Ok(()) };
        stream.set_nodelay(true)?;
        wimble_system::limit_unacknowledged_time(&stream, REPLY_TIMEOUT)?;
        let addresses = [stream.peer_addr()?, stream.local_addr()?];
        let (stream, encryption) = encryption::accept(&self.engine.gate, stream).await?;
        let peer = Peer { addresses, is_owner, encryption };
        let service = TowerToHyperService::new(self.router.clone().layer(Extension(peer)));

        let mut builder = Builder::new(TokioExecutor::new()).http1_only();
        builder.http1().timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(HEAD_BYTES_MAX);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut closing = self.closing.subscribe();
        tokio::select! {
            ended = &mut connection => return ended.map_err(io::Error::other),
            _ = closing.changed() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.map_err(io::Error::other)
    }

    fn share_of(&self, client: IpAddr) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        shares.retain(|_, share| Arc::strong_count(share) > 1);
        shares.entry(client).or_insert_with(|| Semaphore::new(CONNECTIONS_OF_ADDRESS_MAX).into()).clone()
    }

    /// Waits for the sessions to end, and then for their replies to be sent.
    pub async fn drain(&self) {
        while !self.engine.backends.all().is_empty() {
            tokio::time::sleep(wimble_storage::pool::CANCEL_POLL).await;
        }
        self.closing.send_replace(());
        _ = tokio::time::timeout(FAREWELL_TIME, self.connections.acquire_many(CONNECTIONS_MAX)).await;
    }
}
