//! PostgreSQL's protocol, version 3, on one connection's own thread.

mod channel;
mod login;
mod reader;
mod startup;
mod watch;
mod writer;

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Describe, Parse, ParseComplete, PortalSuspended, TARGET_TYPE_BYTE_PORTAL,
    TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use wimble_sql::{Result, SqlError, bail, error};

use self::channel::Channel;
use self::reader::{Patience, Reader, Received};
pub use self::watch::Watch;
use self::writer::Writer;
use crate::engine::Engine;
use crate::session::{Argument, Formats, Progress, Session, Sink, Status};

/// Blocks until the connection ends.
pub fn serve(engine: Arc<Engine>, watch: &Watch, stream: TcpStream, is_owner: bool) -> io::Result<()> {
    let stream = Arc::new(stream);
    let channel = Channel::new(&stream);
    let (mut reader, mut writer) = (Reader::new(&channel), Writer::new(&channel));
    let ended = startup::open_session(engine, is_owner, &mut reader, &mut writer).and_then(|session| {
        let Some(session) = session else { return Ok(()) };
        watch.add(&stream, session.backend().clone());
        Connection { session, writer: &mut writer, skipping: false }.run(&mut reader)
    });
    if let Err(error) = ended {
        writer.error("FATAL", &error);
    }
    writer.flush().and_then(|()| channel.close())
}

struct Connection<'c, 'w> {
    session: Session,
    writer: &'c mut Writer<'w>,
    /// After an error in the extended protocol, messages are dropped until the next Sync.
    skipping: bool,
}

impl Connection<'_, '_> {
    /// An error that it returns ends the connection.
    fn run(&mut self, reader: &mut Reader) -> Result<()> {
        self.ready()?;
        loop {
            reader.set_patience(self.patience())?;
            let received = reader.next();
            if !matches!(&received, Ok(Some(Received { message, .. })) if is_copy_data(message)) {
                self.session.backend().set_idle(false);
            }
            self.session.backend().check_alive()?;
            let Some(Received { message, invalid_text }) = received? else { return Ok(()) };
            let ends_exchange = matches!(message, Frontend::Query(_) | Frontend::Sync(_));
            match message {
                Frontend::Terminate(_) => return Ok(()),
                Frontend::Sync(_) => self.skipping = false,
                Frontend::Flush(_) => {
                    self.await_client()?;
                    continue;
                }
                _ if self.skipping || is_copy_data(&message) => continue,
                _ => {}
            }
            if let Err(error) = invalid_text.map_or_else(|| self.handle(message, reader), Err) {
                self.session.backend().check_alive()?;
                self.session.abort();
                self.session.deliver_notices(self.writer);
                self.writer.error("ERROR", &error);
                self.skipping = !ends_exchange;
                if self.skipping {
                    self.writer.send_all()?;
                }
            }
            if ends_exchange {
                if let Err(error) = self.session.sync() {
                    self.writer.error("ERROR", &error);
                }
                self.ready()?;
            }
        }
    }

    fn patience(&self) -> Option<Patience> {
        let (setting, error): (_, fn() -> SqlError) = match self.session.status() {
            Status::Idle => ("idle_session_timeout", || {
                error!(IDLE_SESSION_TIMEOUT, "terminating connection due to idle-session timeout")
            }),
            _ => ("idle_in_transaction_session_timeout", || {
                error!(IDLE_IN_TRANSACTION_SESSION_TIMEOUT, "terminating connection due to idle-in-transaction timeout")
            }),
        };
        Some(Patience { time: self.session.backend().settings.lock().timeout(setting)?, error })
    }

    fn handle(&mut self, message: Frontend, reader: &mut Reader) -> Result<()> {
        match message {
            Frontend::Query(query) => self.session.run(&query.query, reader, self.writer),
            Frontend::Parse(Parse { name, query, type_oids, .. }) => {
                self.session.prepare(name.unwrap_or_default(), &query, &type_oids)?;
                self.writer.put(ParseComplete::new())
            }
            Frontend::Bind(bind) => self.bind(bind),
            Frontend::Describe(describe) => self.describe(describe),
            Frontend::Execute(execute) => {
                let limit = u64::try_from(execute.max_rows).ok().filter(|&rows| rows > 0);
                match self.session.execute(&execute.name.unwrap_or_default(), limit, reader, self.writer)? {
                    Progress::Suspended => self.writer.put(PortalSuspended::new()),
                    Progress::Complete => Ok(()),
                }
            }
            Frontend::Close(close) => {
                let name = close.name.unwrap_or_default();
                match close.target_type {
                    TARGET_TYPE_BYTE_STATEMENT => self.session.close_statement(&name),
                    TARGET_TYPE_BYTE_PORTAL => self.session.close_portal(&name),
                    other => bail!(PROTOCOL_VIOLATION, "invalid CLOSE message subtype {other}"),
                }
                self.writer.put(CloseComplete::new())
            }
            Frontend::Sync(_) => Ok(()),
            _ => bail!(PROTOCOL_VIOLATION, "invalid frontend message type"),
        }
    }

    fn bind(&mut self, bind: Bind) -> Result<()> {
        let (given, count) = (formats(&bind.parameter_format_codes)?, bind.parameters.len());
        if !given.fit(count) {
            let formats = bind.parameter_format_codes.len();
            bail!(PROTOCOL_VIOLATION, "bind message has {formats} parameter formats but {count} parameters");
        }
        let arguments = bind.parameters.iter().enumerate().map(|(index, bytes)| match bytes {
            None => Argument::Null,
            Some(bytes) if given.is_binary(index) => Argument::Binary(bytes),
            Some(bytes) => Argument::Text(bytes),
        });
        self.session.bind(
            bind.portal_name.unwrap_or_default(),
            &bind.statement_name.unwrap_or_default(),
            &arguments.collect::<Vec<_>>(),
            formats(&bind.result_column_format_codes)?,
        )?;
        self.writer.put(BindComplete::new())
    }

    fn describe(&mut self, describe: Describe) -> Result<()> {
        let name = describe.name.unwrap_or_default();
        let (fields, formats) = match describe.target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                let prepared = self.session.prepared(&name)?;
                self.writer
                    .put(ParameterDescription::new(prepared.parameter_types.iter().map(|ty| ty.oid()).collect()))?;
                (prepared.fields.clone(), Formats::default())
            }
            TARGET_TYPE_BYTE_PORTAL => self.session.describe_portal(&name)?,
            other => bail!(PROTOCOL_VIOLATION, "invalid DESCRIBE message subtype {other}"),
        };
        match fields {
            Some(fields) => self.writer.describe(&fields, &formats),
            None => self.writer.put(NoData::new()),
        }
    }

    fn ready(&mut self) -> Result<()> {
        report_settings(&mut self.session, self.writer)?;
        self.writer.put(ReadyForQuery::new(match self.session.status() {
            Status::Idle => TransactionStatus::Idle,
            Status::InTransaction => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        }))?;
        self.await_client()
    }

    /// Sends all that the client has asked for. A server that is shutting down ends the session here.
    fn await_client(&mut self) -> Result<()> {
        self.writer.send_all()?;
        self.session.backend().set_idle(true);
        self.session.backend().check_alive()
    }
}

/// A client may still be sending the data of a `COPY FROM` that was refused.
fn is_copy_data(message: &Frontend) -> bool {
    matches!(message, Frontend::CopyData(_) | Frontend::CopyDone(_) | Frontend::CopyFail(_))
}

fn report_settings(session: &mut Session, writer: &mut Writer) -> Result<()> {
    session
        .changed_settings()
        .into_iter()
        .try_for_each(|(name, value)| writer.put(ParameterStatus::new(name.into(), value)))
}

fn formats(codes: &[i16]) -> Result<Formats> {
    let is_binary = |&code| match code {
        0 | 1 => Ok(code == 1),
        _ => Err(error!(INVALID_PARAMETER_VALUE, "unsupported format code: {code}")),
    };
    codes.iter().map(is_binary).collect::<Result<_>>().map(Formats)
}

fn lost_connection(error: io::Error) -> SqlError {
    error!(CONNECTION_FAILURE, "lost the connection to the client: {error}")
}
