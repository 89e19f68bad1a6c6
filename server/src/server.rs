//! Listens on both ports and gives each PostgreSQL connection a thread.
//!
//! A connection's thread reads its socket, plans, waits for rows and writes them, so a statement is never handed from
//! one thread to another, and a slow client holds back its own query and no other. Tokio accepts connections, serves
//! HTTP and watches for clients that hang up.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use wimble_storage::faults::Faults;

use crate::auth::Gate;
use crate::cluster::{Cluster, Threads};
use crate::config::existing_folder;
use crate::database::Access;
use crate::engine::{Engine, STACK_BYTES};
use crate::http::Http;
use crate::session::{CONNECTIONS_MAX, Interruption};
use crate::wire::Watch;
use crate::{Config, wire};

/// How long to wait when `accept` fails, as it does while the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// A running server. Dropping it ends its sessions.
pub struct Server {
    engine: Arc<Engine>,
    watch: Arc<Watch>,
    http: Arc<Http>,
    runtime: Option<Runtime>,
    _cluster: Option<Threads>,
    address: SocketAddr,
    http_address: SocketAddr,
}

impl Server {
    pub fn start(config: &Config) -> Result<Self> {
        let (listener, address) = bind(config.listen_address()?, "--listen")?;
        let (http_listener, http_address) = bind(config.http_address()?, "--http")?;
        let access = match config.cluster.is_on() {
            true => {
                Access::Member { shared_dir: config.cluster.shared_dir.as_deref().map(existing_folder).transpose()? }
            }
            false => Access::Own,
        };
        if config.cluster.cluster_secret_file.is_some() && !config.cluster.is_on() {
            tracing::warn!("this server is in no cluster, since it has neither --cluster-listen nor --join");
        }
        let engine = Engine::new(config, access)?;
        engine.gate.open([address, http_address])?;
        engine.ports.get_or_init(|| (address.port(), http_address.port()));
        let join = || Cluster::start(&engine, &config.cluster, &config.create_state_dir()?);
        let cluster = config.cluster.is_on().then(join).transpose()?;
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            // The spare threads take cancel requests, and refuse connections, when the server is full.
            .max_blocking_threads(2 * CONNECTIONS_MAX)
            .thread_stack_size(STACK_BYTES)
            .thread_name("wimble-session")
            .enable_all()
            .build()?;

        let entered = runtime.enter();
        // With a handler, a write past the limit on a file's size fails instead of ending the process.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        let watch = Arc::<Watch>::default();
        runtime.spawn(watch.clone().run());
        let shared = (engine.clone(), watch.clone());
        runtime.spawn(accept(TcpListener::from_std(listener)?, move |stream, admitted| {
            serve_postgres(shared.clone(), stream, admitted)
        }));
        let http = Http::new(engine.clone(), config);
        let shared = http.clone();
        runtime.spawn(accept(TcpListener::from_std(http_listener)?, move |stream, admitted| {
            shared.clone().serve(stream, admitted)
        }));
        drop(entered);
        Ok(Self { engine, watch, http, runtime: Some(runtime), _cluster: cluster, address, http_address })
    }

    /// Where PostgreSQL clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    pub(crate) fn gate(&self) -> &Gate {
        &self.engine.gate
    }

    /// Where other nodes connect, if it is in a cluster.
    pub fn cluster_address(&self) -> Option<&str> {
        self.engine.cluster.get().map(|cluster| &*cluster.address)
    }

    /// For tests.
    pub fn faults(&self) -> &Faults {
        &self.engine.budget.faults
    }

    /// Serves until SIGINT, SIGTERM or its removal from the cluster, and then lets the running statements finish, unless there is another signal.
    /// `announce` is called once a signal would be handled.
    pub fn run_until_signal(self, announce: impl FnOnce()) -> io::Result<()> {
        async fn next([interrupt, terminate]: &mut [Signal; 2]) {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        }
        self.runtime.as_ref().expect("only drop takes the runtime").block_on(async {
            let mut signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
            announce();
            let cluster = self.engine.cluster.get();
            let fault = tokio::select! {
                () = next(&mut signals) => None,
                Some(fault) = OptionFuture::from(cluster.map(|cluster| cluster.dismissed())) => fault,
            };
            self.engine.backends.close();
            if self.engine.backends.all().iter().any(|backend| backend.activity.lock().running) {
                _ = writeln!(io::stderr(), "wimble: finishing the running statements; a second signal stops them");
            }
            let fragments = OptionFuture::from(cluster.map(|cluster| cluster.drain()));
            let drained = futures::future::join3(self.watch.until_all_have_ended(), self.http.drain(), fragments);
            tokio::select! { _ = drained => {}, () = next(&mut signals) => {} }
            OptionFuture::from(cluster.map(|cluster| cluster.stop())).await;
            fault.map_or(Ok(()), |fault| Err(io::Error::other(format!("the cluster's log has failed: {fault}"))))
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        for backend in self.engine.backends.all() {
            backend.interrupt(Interruption::Terminated);
        }
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
        self.engine.profiles.flush();
        self.engine.disk.iter().for_each(|disk| disk.flush());
    }
}

fn bind(address: SocketAddr, flag: &str) -> Result<(std::net::TcpListener, SocketAddr)> {
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("could not listen on {address}; choose another address with {flag}"))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

async fn accept<F>(listener: TcpListener, serve: impl Fn(TcpStream, bool) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    loop {
        match listener.accept().await {
            Ok((stream, client)) => {
                let admitted = stream.local_addr().and_then(|server| wimble_system::is_owner(client, server));
                let admitted =
                    admitted.inspect_err(|error| tracing::warn!(%client, %error, "could not identify a client"));
                // An I/O error means that the client has gone, which is no one else's concern.
                tokio::spawn(serve(stream, admitted.unwrap_or(false)));
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn serve_postgres(
    (engine, watch): (Arc<Engine>, Arc<Watch>),
    stream: TcpStream,
    admitted: bool,
) -> io::Result<()> {
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    tokio::task::spawn_blocking(move || wire::serve(engine, &watch, stream, admitted)).await?
}
