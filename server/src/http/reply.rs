//! Runs a script and sends the result of its last statement, in any form.
//!
//! The session's thread encodes rows and hands them over a chunk at a time. It waits while the client is behind, so a
//! reply of any length takes the same memory.

use std::io;
use std::sync::Arc;

use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;
use wimble_planner::parse::parse;
use wimble_sql::{Field, Result, SqlError, error};
use wimble_storage::pool::CANCEL_POLL;

use super::drill_json::Objects;
use crate::session::{Backend, CopyInput, Formats, Heading, Notice, Row, Session, Sink, Status, client_text};

const CHUNK_BYTES: usize = 64 << 10;

/// A form of reply.
pub trait Encoder {
    fn describe(&mut self, fields: &[Field], out: &mut Vec<u8>) -> Result<()>;
    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()>;
    /// `tag` says what the statement did.
    fn complete(&mut self, _tag: &str, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
    fn notice(&mut self, _notice: &Notice) {}
}

/// The bytes of a reply on their way to the client.
pub struct Outlet {
    pub buffer: Vec<u8>,
    /// Whether a chunk has been sent, and so the head too.
    pub has_begun: bool,
    /// With none, the reply stays in the buffer.
    client: Option<(Sender<Vec<u8>>, Arc<Backend>)>,
}

impl Outlet {
    pub fn to(client: Sender<Vec<u8>>, session: &Session) -> Self {
        Self { buffer: Vec::new(), has_begun: false, client: Some((client, session.backend().clone())) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let Some((client, backend)) = &self.client else { return Ok(()) };
        let room = loop {
            match Handle::current().block_on(async { tokio::time::timeout(CANCEL_POLL, client.reserve()).await }) {
                Ok(room) => break room.map_err(|_| error!(CONNECTION_FAILURE, "lost the connection to the client"))?,
                Err(_) => backend.check_interrupted()?,
            }
        };
        room.send(std::mem::replace(&mut self.buffer, Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8)));
        self.has_begun = true;
        Ok(())
    }
}

/// The script is one transaction, unless it says otherwise.
pub fn run(session: &mut Session, script: &str, encoder: &mut dyn Encoder, outlet: &mut Outlet) -> Result<()> {
    client_text(script.as_bytes())?;
    let dialect = session.backend().settings.lock().dialect();
    let statements = if script.contains(';') { parse(script, dialect).map_or(1, |all| all.len()) } else { 1 };
    let mut sink = LastResult { earlier: statements.saturating_sub(1), encoder, outlet };
    let result = session.run(script, &mut io::empty(), &mut sink);
    if result.is_err() {
        session.abort();
    }
    session.deliver_notices(&mut sink);
    result?;
    session.sync()?;
    if session.status() != Status::Idle {
        return Err(error!(ACTIVE_SQL_TRANSACTION, "the request left its transaction open, so it was rolled back")
            .hint("Send BEGIN, the statements and COMMIT in one request."));
    }
    Ok(())
}

/// A small result, as the objects of Drill's `rows`.
pub fn objects(session: &mut Session, sql: &str) -> Result<Vec<Value>> {
    let mut outlet = Outlet { buffer: vec![b'['], has_begun: false, client: None };
    run(session, sql, &mut Objects::default(), &mut outlet)?;
    outlet.buffer.push(b']');
    serde_json::from_slice(&outlet.buffer).map_err(|error| SqlError::internal(error.to_string()))
}

struct LastResult<'a> {
    /// The statements that have yet to end before the last one starts.
    earlier: usize,
    encoder: &'a mut dyn Encoder,
    outlet: &'a mut Outlet,
}

impl Sink for LastResult<'_> {
    fn describe(&mut self, heading: &Heading, _: &Formats) -> Result<()> {
        if self.earlier > 0 { Ok(()) } else { self.encoder.describe(heading, &mut self.outlet.buffer) }
    }

    fn row(&mut self, row: Row, _: &Formats) -> Result<()> {
        if self.earlier == 0 {
            self.encoder.row(row, &mut self.outlet.buffer)?;
        }
        if self.outlet.buffer.len() >= CHUNK_BYTES { self.outlet.flush() } else { Ok(()) }
    }

    fn start_copy(&mut self, _columns: usize, _binary: bool) -> Result<()> {
        Err(no_copy())
    }

    fn start_copy_in(&mut self, _columns: usize, _binary: bool) -> Result<()> {
        Err(no_copy())
    }

    fn copy_data(&mut self, _: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        Err(no_copy())
    }

    fn end_copy(&mut self) -> Result<()> {
        Err(no_copy())
    }

    fn complete(&mut self, tag: Option<String>) -> Result<()> {
        if self.earlier > 0 {
            self.earlier -= 1;
            return Ok(());
        }
        let tag = tag.ok_or_else(|| error!(SYNTAX_ERROR, "the query has no statement"))?;
        self.encoder.complete(&tag, &mut self.outlet.buffer)
    }

    fn notice(&mut self, notice: &Notice) {
        self.encoder.notice(notice);
    }
}

impl CopyInput for io::Empty {
    fn read(&mut self, _: &mut Vec<u8>) -> Result<bool> {
        Err(no_copy())
    }
}

fn no_copy() -> SqlError {
    SqlError::unsupported("COPY over HTTP")
}
