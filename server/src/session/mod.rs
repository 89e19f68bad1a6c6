//! One client's state: settings, transaction, prepared statements and portals.
//!
//! Every method blocks, and needs a thread with a stack of [`crate::engine::STACK_BYTES`].
//! After any error, call [`Session::abort`]; after each script or run of portals, [`Session::sync`].

mod backend;
mod backup;
mod command;
mod copy;
mod cursor;
mod drill;
mod explain;
mod listing;
mod portal;
mod query;
mod record;
mod rows;
mod running;
mod storage;
mod transaction;
mod write;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;

use wimble_planner::parse::parse;
use wimble_sql::privilege::Privilege;
use wimble_sql::{Env, Result, SqlError, SqlState, error};
use wimble_storage::pool::Counted;

pub use self::backend::{Backend, Backends, CONNECTIONS_MAX, Interruption, Persona};
pub use self::copy::CopyFormat;
pub use self::portal::{Argument, Progress};
use self::portal::{Portal, Prepared};
pub use self::query::Recording;
pub use self::rows::{Formats, Heading, Notice, Row, Severity, Sink};
pub use self::transaction::Status;
use self::transaction::Transaction;
pub use self::write::{CopyInput, Input};
use crate::auth::Credential;
use crate::catalog::Scope;
use crate::database::Objects;
use crate::engine::Engine;
use crate::profiles::Recorder;

pub struct Login {
    pub user: String,
    pub credential: Credential,
    pub database: String,
    /// The client's end of the connection and the server's.
    pub addresses: Option<[SocketAddr; 2]>,
    /// They become the session's defaults. A later one overrides an earlier one.
    pub settings: Vec<(String, String)>,
}

pub struct Session {
    engine: Arc<Engine>,
    backend: Arc<Backend>,
    transaction: Option<Transaction>,
    statements: HashMap<String, Rc<Prepared>>,
    portals: HashMap<String, Portal>,
    /// Counts portals as they are made, so that a rollback can tell which came after a savepoint.
    portals_made: u64,
    statement_start: i64,
    notices: Vec<Notice>,
    /// Whether its statements are the server's own, which get all their rows and leave no profile.
    is_internal: bool,
    /// Of the query that it is working on.
    recorder: Option<Recorder>,
    next_query_id: Option<uuid::Uuid>,
}

impl Session {
    pub fn open(engine: Arc<Engine>, login: Login) -> Result<Self> {
        let given = Vec::from_iter(login.settings.iter().map(|(name, _)| name.clone()));
        let session = Self {
            backend: engine.backends.register(&engine, login)?,
            engine,
            transaction: None,
            statements: HashMap::new(),
            portals: HashMap::new(),
            portals_made: 0,
            statement_start: now(),
            notices: Vec::new(),
            is_internal: false,
            recorder: None,
            next_query_id: None,
        };
        session.follow_catalog()?;
        let scope = session.scope();
        let (backend, audit) = (&session.backend, &session.engine.gate.audit);
        let rights = backend.checked_rights(&scope.objects, &scope.settings);
        let admitted = rights.and_then(|_| scope.require_in_database(Privilege::Connect));
        let admitted = admitted.and_then(|()| given.iter().try_for_each(|name| backend.check_may_set(name)));
        admitted.inspect_err(|refusal| audit.session("refused", backend, &refusal.message))?;
        if scope.rights.name != backend.user {
            audit.session("set role", backend, &scope.rights.name);
        }
        Ok(session)
    }

    fn follow_catalog(&self) -> Result<()> {
        *self.backend.outdated.lock() = self.engine.database.catch_up().err();
        self.backend.settings.lock().follow(&self.engine.database.latest())?;
        self.note_rights();
        Ok(())
    }

    fn note_rights(&self) {
        let settings = &mut *self.backend.settings.lock();
        settings.note("is_superuser", self.backend.rights_in(&self.objects(), settings).is_admin);
    }

    fn objects(&self) -> Arc<Objects> {
        self.transaction.as_ref().map_or_else(|| self.engine.database.latest(), |it| it.work.objects())
    }

    pub fn backend(&self) -> &Arc<Backend> {
        &self.backend
    }

    /// Runs a script, up to its first error. Unless it says otherwise, it is one transaction.
    pub fn run(&mut self, script: &str, input: &mut impl CopyInput, sink: &mut impl Sink) -> Result<()> {
        self.backend.announce(script);
        self.close_statement("");
        self.close_portal("");
        let recorder = self.begin_query(script);
        self.recorded(recorder, |session| {
            let statements = parse(script, session.backend.settings.lock().dialect())?;
            if statements.is_empty() {
                return sink.complete(None);
            }
            for (statement, left) in statements.iter().zip((0..statements.len()).rev()) {
                session.begin_implicitly().is_block |= statements.len() > 1;
                session.backend.begin_statement();
                let _timer = session.backend.start_timer()?;
                session.run_to_completion(statement, left == 0, input, sink)?;
            }
            Ok(())
        })
    }

    pub fn make_internal(&mut self) {
        self.is_internal = true;
    }

    /// As `SET` does.
    pub fn configure(&mut self, name: &str, value: &str) -> Result<()> {
        self.set(name, Some(value), false)
    }

    /// The settings that clients track, where they differ from the last call's.
    pub fn changed_settings(&mut self) -> Vec<(&'static str, String)> {
        self.note_rights();
        self.backend.settings.lock().take_changes()
    }

    pub fn deliver_notices(&mut self, sink: &mut impl Sink) {
        for notice in self.notices.drain(..) {
            if self.backend.settings.lock().shows(notice.severity.name()) {
                sink.notice(&notice);
            }
        }
    }

    fn warn(&mut self, report: SqlError) {
        self.notices.push(Notice { severity: Severity::Warning, report });
    }

    /// Does one piece of a client's work. A panic fails that work alone.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.statement_start = now();
        self.follow_catalog()?;
        let transaction_start = self.begin_implicitly().start;
        self.backend.forget_cancel();
        self.backend.begin_statement();
        let _statement = Counted::statement();
        let mut activity = self.backend.activity.lock();
        activity.running = true;
        (activity.statement_start, activity.transaction_start) = (Some(self.statement_start), Some(transaction_start));
        drop(activity);

        let result = panic::catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(SqlError::internal(format!("internal error: {}", message.unwrap_or("a panic"))))
        });
        self.backend.end_statement();
        let mut activity = self.backend.activity.lock();
        (activity.running, activity.statement_end) = (false, Some(now()));
        drop(activity);
        if let Some(refusal) = result.as_ref().err().filter(|error| error.state == SqlState::INSUFFICIENT_PRIVILEGE) {
            self.engine.gate.audit.session("refused", &self.backend, &refusal.message);
        }
        result.map_err(|error| self.backend.explain(error))
    }

    fn scope(&self) -> Arc<Scope> {
        Arc::new(Scope::new(self.engine.clone(), self.backend.clone(), self.objects()))
    }

    fn env(&self) -> Arc<Env> {
        self.env_in(self.scope())
    }

    fn env_in(&self, scope: Arc<Scope>) -> Arc<Env> {
        scope.env([self.transaction.as_ref().map_or(self.statement_start, |it| it.start), self.statement_start])
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.transaction = None;
        if let Err(error) = self.drop_temporary_schema() {
            tracing::warn!(%error, "could not drop a session's temporary tables");
        }
        self.engine.backends.remove(self.backend.pid);
    }
}

/// Checks bytes that a client sent as text.
pub fn client_text(bytes: &[u8]) -> Result<&str> {
    let invalid =
        |byte| error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\": {byte:#04x}");
    if bytes.contains(&0) {
        return Err(invalid(0));
    }
    str::from_utf8(bytes).map_err(|error| invalid(bytes[error.valid_up_to()]))
}

/// As a `timestamptz`.
fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}
