//! A session on a server.
//!
//! The client library's simple queries give text, but no types, tags or state of the transaction. So a query is prepared
//! first for its types, and the rest is worked out from the statement.

use std::error::Error as _;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use bytes::Bytes;
use futures::{SinkExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::error::DbError;
use tokio_postgres::{AsyncMessage, CancelToken, Client, SimpleQueryMessage};
use wimble_planner::parse::{Content, CreateTable, Statement, Transaction, Write, parse};
use wimble_sql::{Dialect, Env, Field, Result, SqlError, SqlState, Type, error};

use super::connect::{Target, ask_password};
use super::{Connection, Data, SIDE_TIMEOUT, Side};
use crate::output::{Format, Printer};
use crate::session::{CopyInput, Sink, Status};

/// Each look at a query's progress is itself a query.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Notices, and the error that ended the connection while it was idle.
type Notices = Arc<Mutex<Vec<DbError>>>;

pub struct Remote {
    client: Client,
    notices: Notices,
    status: Status,
    side: Arc<Neighbour>,
}

struct Neighbour {
    runtime: Arc<Runtime>,
    target: Target,
    token: CancelToken,
    pid: String,
    /// It is made when it is first needed.
    client: Mutex<Option<Client>>,
    progress: Mutex<Option<(Instant, Option<f64>)>>,
}

async fn connect(target: &Target, notices: Notices) -> Result<Client, tokio_postgres::Error> {
    let (client, mut connection) = target.config.connect(target.tls.clone()).await?;
    tokio::spawn(async move {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            match message {
                Ok(AsyncMessage::Notice(notice)) => notices.lock().push(notice),
                Ok(_) => {}
                Err(error) => return notices.lock().extend(error.as_db_error().cloned()),
            }
        }
    });
    Ok(client)
}

async fn text_rows(client: &Client, sql: &str) -> Result<Vec<Vec<String>>, tokio_postgres::Error> {
    let rows = client.simple_query(sql).await?.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|at| row.get(at).unwrap_or_default().into()).collect()),
        _ => None,
    });
    Ok(rows.collect())
}

fn report(sent: &DbError) -> SqlError {
    let mut error = SqlError::new(SqlState(sent.code().code().to_owned().leak()), sent.message());
    error = sent.detail().into_iter().fold(error, SqlError::detail);
    error = sent.hint().into_iter().fold(error, SqlError::hint);
    error = sent.where_().into_iter().fold(error, SqlError::context);
    match sent.position() {
        Some(tokio_postgres::error::ErrorPosition::Original(position)) => error.at(*position as usize),
        _ => error,
    }
}

fn failure(error: tokio_postgres::Error) -> SqlError {
    let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
    error.as_db_error().map_or_else(|| error!(CONNECTION_FAILURE, "{error}{cause}"), report)
}

impl Remote {
    pub fn open(url: &str, runtime: Arc<Runtime>) -> anyhow::Result<Self> {
        let (mut target, notices) = (Target::parse(url)?, Notices::default());
        let mut connected = runtime.block_on(connect(&target, notices.clone()));
        if connected.as_ref().is_err_and(|error| error.source().is_some_and(|it| it.to_string() == "password missing"))
        {
            let password = ask_password(target.config.get_user().unwrap_or_default())?;
            target.config.password(password);
            connected = runtime.block_on(connect(&target, notices.clone()));
        }
        let client = connected.map_err(failure).map_err(|error| {
            let hint = match &error.message {
                text if text.contains("certificate") => {
                    "\nAdd ?sslrootcert=FILE to trust it, or ?sslmode=require to skip the check."
                }
                text if text.contains("support TLS") => "\nAdd ?sslmode=disable to connect without encryption.",
                _ => "",
            };
            anyhow!("could not connect to {}: {}{hint}", target.address, error.message)
        })?;
        let pid = runtime.block_on(text_rows(&client, "SELECT pg_backend_pid()")).map_err(failure)?.concat().concat();
        let token = client.cancel_token();
        let side = Arc::new(Neighbour { runtime, target, token, pid, client: None.into(), progress: None.into() });
        Ok(Self { client, notices, status: Status::Idle, side })
    }

    fn print_notices(&self, printer: &Printer) {
        let notices = std::mem::take(&mut *self.notices.lock());
        notices.iter().for_each(|notice| printer.report(notice.severity(), &report(notice), "", 1));
    }

    /// Gives the count of rows.
    async fn query(&self, sql: &str, has_rows: bool, printer: &mut Printer) -> Result<u64> {
        let (mut types, mut count, env) = (Vec::new(), 0, Env::default());
        if has_rows && printer.format != Format::Csv {
            let prepared = self.client.prepare(sql).await.map_err(failure)?;
            types.extend(prepared.columns().iter().map(|column| Type::from_oid(column.type_().oid())));
        }
        let mut messages = pin!(self.client.simple_query_raw(sql).await.map_err(failure)?);
        while let Some(message) = messages.try_next().await.map_err(failure)? {
            match message {
                SimpleQueryMessage::RowDescription(columns) => {
                    self.print_notices(printer);
                    let types = types.drain(..).chain(std::iter::repeat(None)).map(|ty| ty.unwrap_or(Type::Text));
                    printer.start_rows(columns.iter().zip(types).map(|(it, ty)| Field::new(it.name(), ty)).collect());
                }
                SimpleQueryMessage::Row(row) => {
                    printer.text_row(&(0..row.len()).map(|column| row.get(column)).collect::<Vec<_>>(), &env)?
                }
                SimpleQueryMessage::CommandComplete(rows) => count = rows,
                _ => {}
            }
        }
        Ok(count)
    }

    /// Runs a statement that sends data as `COPY` does.
    pub fn copy_out(&self, sql: &str, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
        self.side.runtime.block_on(async {
            let mut chunks = pin!(self.client.copy_out(sql).await.map_err(failure)?);
            while let Some(chunk) = chunks.try_next().await.map_err(failure)? {
                take(&chunk)?;
            }
            Ok(0)
        })
    }

    pub fn copy_in(&self, sql: &str, data: &mut impl CopyInput) -> Result<u64> {
        self.side.runtime.block_on(async {
            let (mut sink, mut chunk) =
                (pin!(self.client.copy_in::<_, Bytes>(sql).await.map_err(failure)?), Vec::new());
            while data.read(&mut chunk)? {
                sink.send(std::mem::take(&mut chunk).into()).await.map_err(failure)?;
            }
            sink.finish().await.map_err(failure)
        })
    }

    /// The tag of a statement that has succeeded. It follows the transaction too.
    fn conclude(&mut self, statement: Option<&Statement>, sql: &str, rows: u64) -> Option<String> {
        let was = self.status;
        Some(match statement {
            Some(Statement::Write(write)) => match &**write {
                Write::Insert(_) => format!("INSERT 0 {rows}"),
                Write::CopyIn { .. } => format!("COPY {rows}"),
                Write::CreateTable(CreateTable { content: Content::Query { .. }, .. }) => format!("SELECT {rows}"),
                other => other.command(),
            },
            Some(Statement::Transaction(
                ending @ (Transaction::Commit { chain } | Transaction::Rollback { chain }),
            )) => {
                self.status = if *chain { Status::InTransaction } else { Status::Idle };
                let commits = matches!(ending, Transaction::Commit { .. }) && was != Status::Failed;
                if commits { "COMMIT" } else { "ROLLBACK" }.into()
            }
            other => {
                if let Some(Statement::Transaction(
                    Transaction::Begin(_) | Transaction::Start(_) | Transaction::RollbackTo(_),
                )) = other
                {
                    self.status = Status::InTransaction;
                }
                sql.split(|c: char| !c.is_alphabetic()).next().filter(|verb| !verb.is_empty())?.to_uppercase()
            }
        })
    }
}

impl Connection for Remote {
    fn run(&mut self, sql: &str, data: &mut Data, printer: &mut Printer) -> Result<()> {
        let parsed = parse(sql, Dialect::Postgres).or_else(|_| parse(sql, Dialect::Drill)).unwrap_or_default();
        *self.side.progress.lock() = None;
        let query = |has_rows, printer| self.side.runtime.block_on(self.query(sql, has_rows, printer));
        let result = match parsed.first() {
            Some(Statement::CopyOut { .. } | Statement::Backup { .. }) => printer.start_copy(0, false).and_then(|()| {
                self.copy_out(sql, |chunk| {
                    printer.copy_data(&mut |out| {
                        out.extend_from_slice(chunk);
                        Ok(())
                    })
                })
            }),
            Some(Statement::Restore) => self.copy_in(sql, data),
            Some(Statement::Write(write)) => match &**write {
                Write::CopyIn { .. } => self.copy_in(sql, data),
                other => query(matches!(other, Write::Insert(insert) if !insert.returning.is_empty()), printer),
            },
            Some(Statement::Query(_) | Statement::Execute { .. } | Statement::Fetch { .. } | Statement::Drill(_)) => {
                query(true, printer)
            }
            _ => query(false, printer),
        };
        self.print_notices(printer);
        if result.is_err() && self.status != Status::Idle {
            let is_commit = matches!(parsed.first(), Some(Statement::Transaction(Transaction::Commit { .. })));
            self.status = if is_commit { Status::Idle } else { Status::Failed };
        }
        printer.complete(self.conclude(parsed.first(), sql, result?))
    }

    fn status(&self) -> Status {
        self.status
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    fn describe(&self) -> String {
        let Target { config, address, .. } = &self.side.target;
        format!("connected to {address} as {}", config.get_user().unwrap_or_default())
    }

    fn side(&self) -> Arc<dyn Side> {
        self.side.clone()
    }
}

impl Side for Neighbour {
    fn cancel(&self) {
        _ = self
            .runtime
            .block_on(async { timeout(SIDE_TIMEOUT, self.token.cancel_query(self.target.tls.clone())).await });
    }

    fn progress(&self) -> Option<f64> {
        let known = self.progress.lock().filter(|(asked, _)| asked.elapsed() < PROGRESS_INTERVAL);
        known.map_or_else(
            || {
                let sql = format!("SELECT progress FROM sys.profiles WHERE pid = {} AND endTime IS NULL", self.pid);
                let fraction = self.rows(&sql).first().and_then(|row| row[0].parse().ok());
                self.progress.lock().insert((Instant::now(), fraction)).1
            },
            |(_, fraction)| fraction,
        )
    }

    fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        let kept = self.client.lock().take();
        let ask = async {
            let client = match kept.filter(|client| !client.is_closed()) {
                Some(client) => client,
                None => {
                    let client = connect(&self.target, Notices::default()).await.ok()?;
                    // Its queries would crowd the user's out of the server's profiles.
                    _ = client.batch_execute("SET exec.query_profile.save = false").await;
                    client
                }
            };
            let rows = text_rows(&client, sql).await.ok();
            *self.client.lock() = Some(client);
            rows
        };
        self.runtime.block_on(async { timeout(SIDE_TIMEOUT, ask).await }).ok().flatten().unwrap_or_default()
    }
}
