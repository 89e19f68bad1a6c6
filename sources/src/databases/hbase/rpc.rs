//! One connection to an HBase server, with one call at a time.

use std::fmt::Display;
use std::time::Duration;

use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use wimble_sql::{SqlError, error};

use super::messages::{ConnectionHeader, Exception, Named, RequestHeader, ResponseHeader};
use crate::databases::CONNECT_TIMEOUT;

/// The protocol's name and version, and simple authentication.
const PREAMBLE: &[u8] = b"HBas\x00\x50";
const CELL_CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
/// HBase's own limit on a row.
pub const REPLY_BYTES_MAX: usize = 1 << 30;
/// A server that is scanning sends heartbeats in half of HBase's own limit, which is a minute.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// The server says not to retry these, by which it means with the same scanner.
const LOST_SCANNER: [&str; 4] =
    ["UnknownScannerException", "OutOfOrderScannerNextException", "ScannerResetException", "LeaseException"];

pub struct Fault {
    pub error: SqlError,
    /// Whether it may pass, as when a region moves.
    pub is_passing: bool,
}

impl Fault {
    pub fn passing(problem: impl Display) -> Self {
        Self { error: error!(IO_ERROR, "{problem}"), is_passing: true }
    }

    pub fn malformed() -> Self {
        Self { error: error!(IO_ERROR, "the server's reply is malformed"), is_passing: false }
    }
}

impl From<prost::DecodeError> for Fault {
    fn from(_: prost::DecodeError) -> Self {
        Self::malformed()
    }
}

impl From<Exception> for Fault {
    fn from(Exception { class, stack_trace, do_not_retry }: Exception) -> Self {
        let is_passing = !do_not_retry || LOST_SCANNER.iter().any(|lost| class.ends_with(lost));
        Self { is_passing, ..Self::passing(stack_trace.lines().next().unwrap_or(&class)) }
    }
}

pub struct Connection {
    stream: TcpStream,
    address: String,
    calls: u32,
    /// What must be sent before the first call.
    greeting: Vec<u8>,
}

fn add_frame(out: &mut Vec<u8>, parts: &[Vec<u8>]) {
    out.extend((parts.iter().map(Vec::len).sum::<usize>() as u32).to_be_bytes());
    parts.iter().for_each(|part| out.extend(part));
}

async fn in_time<T>(address: &str, limit: Duration, io: impl Future<Output = std::io::Result<T>>) -> Result<T, Fault> {
    let outcome = timeout(limit, io).await.unwrap_or_else(|late| Err(late.into()));
    outcome.map_err(|problem| Fault::passing(format_args!("could not talk to {address}: {problem}")))
}

impl Connection {
    pub async fn open(address: &str, service: &str, user: &str) -> Result<Self, Fault> {
        let stream = in_time(address, CONNECT_TIMEOUT, TcpStream::connect(address)).await?;
        _ = stream.set_nodelay(true);
        let user = Named { name: user.into() };
        let header = ConnectionHeader { user, service: service.into(), cell_codec: CELL_CODEC.into() };
        let mut greeting = PREAMBLE.to_vec();
        add_frame(&mut greeting, &[header.encode_to_vec()]);
        Ok(Self { stream, address: address.into(), calls: 0, greeting })
    }

    /// Gives the response and the cells that follow it. After a fault, the connection is of no more use.
    pub async fn call<R: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
    ) -> Result<(R, Vec<u8>), Fault> {
        self.calls += 1;
        let header = RequestHeader { call_id: self.calls, method: method.into(), has_request: true };
        let mut out = std::mem::take(&mut self.greeting);
        add_frame(&mut out, &[header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec()]);
        let exchange = async {
            self.stream.write_all(&out).await?;
            let length = self.stream.read_u32().await? as usize;
            if length > REPLY_BYTES_MAX {
                return Ok(None);
            }
            let mut reply = vec![0; length];
            self.stream.read_exact(&mut reply).await.map(|_| Some(reply))
        };
        let mut reply = in_time(&self.address, CALL_TIMEOUT, exchange).await?.ok_or_else(Fault::malformed)?;
        let mut rest = &reply[..];
        if let Some(exception) = ResponseHeader::decode_length_delimited(&mut rest)?.exception {
            return Err(exception.into());
        }
        let response = R::decode_length_delimited(&mut rest)?;
        reply.drain(..reply.len() - rest.len());
        Ok((response, reply))
    }
}
