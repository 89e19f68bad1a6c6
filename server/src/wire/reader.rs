//! Cuts the client's bytes into messages.

use std::io::{BufRead, BufReader, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use bytes::BytesMut;
use pgwire::messages::{DecodeContext, PgWireFrontendMessage};
use wimble_sql::{Result, SqlError, error};

use super::lost_connection;
use crate::session::client_text;

pub struct Reader<'a> {
    stream: BufReader<&'a TcpStream>,
    /// Grows only as bytes arrive, whatever length a message claims.
    buffer: BytesMut,
    pub context: DecodeContext,
    patience: Option<Patience>,
}

/// How long the client may be silent, and the error that then ends the connection.
#[derive(Clone, Copy)]
pub struct Patience {
    pub time: Duration,
    pub error: fn() -> SqlError,
}

pub struct Received {
    pub message: PgWireFrontendMessage,
    /// Set if its SQL is not UTF-8. The decoder replaces such bytes, so the message must not be run.
    pub invalid_text: Option<SqlError>,
}

impl<'a> Reader<'a> {
    pub fn new(stream: &'a TcpStream) -> Self {
        Self {
            stream: BufReader::new(stream),
            buffer: BytesMut::new(),
            context: DecodeContext::default(),
            patience: None,
        }
    }

    pub fn client(&self) -> Option<SocketAddr> {
        self.stream.get_ref().peer_addr().ok()
    }

    pub fn set_patience(&mut self, patience: Option<Patience>) -> Result<()> {
        let [before, after] = [self.patience, patience].map(|patience| patience.map(|patience| patience.time));
        self.patience = patience;
        if before == after { Ok(()) } else { self.stream.get_ref().set_read_timeout(after).map_err(lost_connection) }
    }

    /// Gives `None` once the client has closed the connection.
    pub fn next(&mut self) -> Result<Option<Received>> {
        loop {
            let invalid_text = self.check_text().and_then(Result::err);
            let message = PgWireFrontendMessage::decode(&mut self.buffer, &self.context)
                .map_err(|error| error!(PROTOCOL_VIOLATION, "invalid message: {error}"))?;
            if let Some(message) = message {
                return Ok(Some(Received { message, invalid_text }));
            }
            let bytes = self.stream.fill_buf().map_err(|error| match (error.kind(), self.patience) {
                (ErrorKind::WouldBlock | ErrorKind::TimedOut, Some(patience)) => (patience.error)(),
                _ => lost_connection(error),
            })?;
            if bytes.is_empty() {
                return Ok(None);
            }
            self.buffer.extend_from_slice(bytes);
            let count = bytes.len();
            self.stream.consume(count);
        }
    }

    /// Checks the strings of the next message, if it is a whole Query or Parse.
    fn check_text(&self) -> Option<Result<()>> {
        let (kind, rest) = self.buffer.split_first()?;
        let strings = match kind {
            b'Q' => 1,
            b'P' => 2,
            _ => return None,
        };
        let body = rest.get(4..u32::from_be_bytes(*rest.first_chunk()?) as usize)?;
        Some(body.split(|&byte| byte == 0).take(strings).try_for_each(|text| client_text(text).map(drop)))
    }
}
