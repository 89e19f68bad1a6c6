//! Cuts the client's bytes into messages.

use std::io::{BufRead, BufReader, ErrorKind};
use std::time::Duration;

use bytes::BytesMut;
use pgwire::messages::{DecodeContext, PgWireFrontendMessage};
use wimble_sql::{Result, SqlError, bail, error};

use super::channel::Channel;
use super::lost_connection;
use crate::session::{CopyInput, client_text};

/// A message is held whole before it is acted on, and each of hundreds of connections may be sending one.
const MESSAGE_BYTES_MAX: usize = 256 << 20;
const RECEIVE_BYTES: usize = 64 << 10;

pub struct Reader<'a> {
    stream: BufReader<&'a Channel<'a>>,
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
    /// Set if its SQL is not one string of UTF-8. The decoder would change or cut it, so the message must not be run.
    pub invalid_text: Option<SqlError>,
}

impl<'a> Reader<'a> {
    pub fn new(channel: &'a Channel<'a>) -> Self {
        Self {
            stream: BufReader::with_capacity(RECEIVE_BYTES, channel),
            buffer: BytesMut::new(),
            context: DecodeContext::default(),
            patience: None,
        }
    }

    pub fn channel(&self) -> &'a Channel<'a> {
        self.stream.get_ref()
    }

    pub fn has_unread(&self) -> bool {
        !self.buffer.is_empty()
    }

    pub fn set_patience(&mut self, patience: Option<Patience>) -> Result<()> {
        let [before, after] = [self.patience, patience].map(|patience| patience.map(|patience| patience.time));
        self.patience = patience;
        if before == after {
            Ok(())
        } else {
            self.channel().socket.stream.set_read_timeout(after).map_err(lost_connection)
        }
    }

    /// Gives `None` once the client has closed the connection.
    pub fn next(&mut self) -> Result<Option<Received>> {
        loop {
            let (invalid_text, buffered) = (self.check_message()?, self.buffer.len());
            let message = PgWireFrontendMessage::decode(&mut self.buffer, &self.context)
                .map_err(|error| error!(PROTOCOL_VIOLATION, "invalid message: {error}"))?;
            if let Some(message) = message {
                if buffered - self.buffer.len() > RECEIVE_BYTES {
                    // Lets go of the room that a long message took.
                    self.buffer = BytesMut::from(&self.buffer[..]);
                }
                return Ok(Some(Received { message, invalid_text }));
            }
            if !self.receive()? {
                return Ok(None);
            }
        }
    }

    /// Waits for more bytes, and tells whether any came.
    fn receive(&mut self) -> Result<bool> {
        let bytes = self.stream.fill_buf().map_err(|error| match (error.kind(), self.patience) {
            (ErrorKind::WouldBlock | ErrorKind::TimedOut, Some(patience)) => (patience.error)(),
            _ => lost_connection(error),
        })?;
        self.buffer.extend_from_slice(bytes);
        let count = bytes.len();
        self.stream.consume(count);
        Ok(count > 0)
    }

    /// Refuses a message that is too long. If the next is a whole Query or Parse, gives what is wrong with its text.
    fn check_message(&self) -> Result<Option<SqlError>> {
        let Some([kind, length @ ..]) = self.buffer.first_chunk::<5>().copied() else { return Ok(None) };
        let length = u32::from_be_bytes(length) as usize;
        if length > MESSAGE_BYTES_MAX && !self.context.awaiting_frontend_startup {
            bail!(PROTOCOL_VIOLATION, "a message of {length} bytes is longer than the limit of {MESSAGE_BYTES_MAX}");
        }
        Ok(match (kind, self.buffer.get(5..=length)) {
            (b'Q', Some([text @ .., 0])) => client_text(text).err(),
            (b'Q', Some(_)) => Some(error!(PROTOCOL_VIOLATION, "invalid string in message")),
            (b'P', Some(body)) => body.split(|&byte| byte == 0).take(2).find_map(|text| client_text(text).err()),
            _ => None,
        })
    }
}

impl CopyInput for Reader<'_> {
    fn read(&mut self, data: &mut Vec<u8>) -> Result<bool> {
        self.set_patience(None)?;
        match self.next()?.map(|received| received.message) {
            Some(PgWireFrontendMessage::CopyData(piece)) => data.extend_from_slice(&piece.data),
            Some(PgWireFrontendMessage::CopyDone(_)) => return Ok(false),
            Some(PgWireFrontendMessage::CopyFail(why)) => {
                bail!(QUERY_CANCELED, "COPY from stdin failed: {}", why.message)
            }
            // A client sends these after Execute, before it can know that the statement is a `COPY`.
            Some(PgWireFrontendMessage::Flush(_) | PgWireFrontendMessage::Sync(_)) => {}
            Some(_) => bail!(PROTOCOL_VIOLATION, "unexpected message during COPY from stdin"),
            None => bail!(CONNECTION_FAILURE, "unexpected EOF on client connection with an open transaction"),
        }
        Ok(true)
    }
}
