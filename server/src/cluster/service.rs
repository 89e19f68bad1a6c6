//! The Arrow Flight service that the other nodes call. `DoGet` pulls an exchange's rows, and the rest are actions.

use std::sync::Arc;

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::*;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tonic::{Request, Response, Status, Streaming};
use wimble_exec::WINDOW_BYTES;

use super::peers::{CONNECTION_WINDOW_BYTES, FRAME_BYTES, PING_INTERVAL, PING_TIME, RAFT_ACTION};
use super::{Cluster, questions, worker};

type Reply<T> = std::result::Result<Response<T>, Status>;
type Flow<T> = BoxStream<'static, std::result::Result<T, Status>>;

pub fn serve(cluster: Arc<Cluster>, listener: TcpListener, tls: ServerTlsConfig) -> anyhow::Result<()> {
    let server = Server::builder()
        .tls_config(tls)?
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIME))
        .initial_stream_window_size(WINDOW_BYTES as u32)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(u32::MAX)
        // A query that ends early resets all its streams at once.
        .http2_max_pending_accept_reset_streams(Some(usize::MAX))
        .add_service(FlightServiceServer::new(Service(cluster)).max_decoding_message_size(usize::MAX));
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))));
    Ok(())
}

struct Service(Arc<Cluster>);

fn unused<T>() -> Reply<T> {
    Err(Status::unimplemented("this port serves only the nodes of a Wimble cluster"))
}

#[tonic::async_trait]
impl FlightService for Service {
    type DoActionStream = Flow<arrow_flight::Result>;
    type DoGetStream = Flow<FlightData>;
    type DoExchangeStream = Flow<FlightData>;
    type DoPutStream = Flow<PutResult>;
    type HandshakeStream = Flow<HandshakeResponse>;
    type ListActionsStream = Flow<ActionType>;
    type ListFlightsStream = Flow<FlightInfo>;

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        let (Action { r#type: kind, body }, cluster) = (request.into_inner(), self.0.clone());
        let results = match &*kind {
            RAFT_ACTION => stream::iter([cluster.node.handle(&body).await]).boxed(),
            questions::ACTION => stream::iter([questions::answer(cluster, body).await?]).boxed(),
            worker::ACTION => worker::host(cluster, body),
            _ => return unused(),
        };
        Ok(Response::new(results.map(|body| Ok(arrow_flight::Result::new(body))).boxed()))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let batches =
            self.0.pull(request.into_inner().ticket).map_err(|failure| FlightError::from(Status::from(failure)));
        let encoder = FlightDataEncoderBuilder::new().with_max_flight_data_size(usize::MAX / 2).build(batches);
        Ok(Response::new(encoder.map_err(Status::from).boxed()))
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        unused()
    }

    async fn do_put(&self, _: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        unused()
    }

    async fn handshake(&self, _: Request<Streaming<HandshakeRequest>>) -> Reply<Self::HandshakeStream> {
        unused()
    }

    async fn list_actions(&self, _: Request<Empty>) -> Reply<Self::ListActionsStream> {
        unused()
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        unused()
    }

    async fn get_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        unused()
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        unused()
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        unused()
    }
}
