//! Connections to the other nodes.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::{Action, FlightData, Ticket};
use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status, Streaming};
use wimble_exec::WINDOW_BYTES;
use wimble_raft::{Error, Transport};

pub const CONNECT_TIME: Duration = Duration::from_secs(3);
/// A connection is pinged this often, and is lost if the answer takes this long.
pub const PING_INTERVAL: Duration = Duration::from_secs(1);
pub const PING_TIME: Duration = Duration::from_secs(4);
/// As large as HTTP/2 allows, so that a stream that no one reads holds up no other.
pub const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;
pub const FRAME_BYTES: u32 = 256 << 10;

pub const RAFT_ACTION: &str = "raft";

/// Raft has a connection of its own, so that its heartbeats never queue behind rows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Raft,
    Queries,
}

type Connecting = Shared<BoxFuture<'static, Result<Channel, Status>>>;

pub struct Peers {
    tls: ClientTlsConfig,
    channels: Mutex<HashMap<(String, Lane), Connecting>>,
}

impl Peers {
    pub fn new(tls: ClientTlsConfig) -> Arc<Self> {
        Arc::new(Self { tls, channels: Mutex::default() })
    }

    /// Starts an action, and gives its results as they come.
    pub async fn act(
        &self,
        address: &str,
        lane: Lane,
        kind: &str,
        body: Vec<u8>,
    ) -> Result<BoxStream<'static, Result<Bytes, Status>>, Status> {
        let action = Action::new(kind, body);
        let results = self.call(address, lane, |mut client| async move { client.do_action(action).await }).await?;
        Ok(results.map_ok(|result| result.body).boxed())
    }

    /// For an action with one result.
    pub async fn ask(&self, address: &str, lane: Lane, kind: &str, body: Vec<u8>) -> Result<Bytes, Status> {
        let results: Vec<_> = self.act(address, lane, kind, body).await?.try_collect().await?;
        results.into_iter().next().ok_or_else(|| Status::internal("there was no answer"))
    }

    pub async fn get(&self, address: &str, ticket: Bytes) -> Result<Streaming<FlightData>, Status> {
        self.call(address, Lane::Queries, |mut client| async move { client.do_get(Ticket { ticket }).await }).await
    }

    async fn call<T, F>(
        &self,
        address: &str,
        lane: Lane,
        call: impl FnOnce(FlightServiceClient<Channel>) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<tonic::Response<T>, Status>>,
    {
        let key = (address.to_owned(), lane);
        let connecting = self.channels.lock().entry(key.clone()).or_insert_with(|| self.connect(address)).clone();
        let outcome = match connecting.await {
            Ok(channel) => call(FlightServiceClient::new(channel).max_decoding_message_size(usize::MAX)).await,
            Err(status) => Err(status),
        };
        // A channel would reconnect by itself, but for one waiting call after another.
        if outcome.as_ref().is_err_and(|status| status.code() != Code::Aborted) {
            self.channels.lock().remove(&key);
        }
        outcome.map(tonic::Response::into_inner)
    }

    fn connect(&self, address: &str) -> Connecting {
        let (address, tls) = (address.to_owned(), self.tls.clone());
        let connect = async move {
            let endpoint = Endpoint::from_shared(format!("https://{address}"))?
                .tls_config(tls)?
                .connect_timeout(CONNECT_TIME)
                .http2_keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PING_TIME)
                .initial_stream_window_size(WINDOW_BYTES as u32)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .max_frame_size(FRAME_BYTES);
            endpoint.connect().await
        };
        // It goes on even if those who wait for it give up, so that the next does not find it half done.
        let task = tokio::spawn(connect.map(|outcome| outcome.map_err(|error| connect_error(&error))));
        task.map(|joined| joined.unwrap_or_else(|_| Err(Status::unavailable("this node is stopping")))).boxed().shared()
    }
}

fn connect_error(error: &(dyn StdError + 'static)) -> Status {
    let causes = std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    });
    let cause = causes.last().unwrap_or(error);
    match cause.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(_)) => Status::unauthenticated("it has another cluster secret"),
        _ => Status::unavailable(cause.to_string()),
    }
}

impl Transport for Peers {
    fn call<'a>(&'a self, address: &'a str, request: Vec<u8>) -> BoxFuture<'a, Result<Vec<u8>, Error>> {
        let explain = move |status: Status| {
            let kind = if status.code() == Code::Unauthenticated { Error::Refused } else { Error::Unavailable };
            kind(format!("could not reach {address}: {}", status.message()))
        };
        self.ask(address, Lane::Raft, RAFT_ACTION, request)
            .map(move |reply| reply.map(Vec::from).map_err(explain))
            .boxed()
    }
}
