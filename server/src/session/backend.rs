//! The part of a session that other threads see: who it is, what it is doing, and how to stop it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wimble_planner::parse::mask_secrets;
use wimble_sql::{Cancel, Result, SqlError, SqlState, bail, error};
use wimble_storage::formats::SkippedRow;

use super::listing::Listing;
use super::{Login, Status, now};
use crate::auth::{Credential, Gate};
use crate::database::Database;
use crate::engine::Engine;
use crate::settings::Settings;

/// Each has a thread and a file descriptor, and a process often gets only 1,024 descriptors.
pub const CONNECTIONS_MAX: usize = 500;
/// How much of a statement's text `pg_stat_activity` shows.
const ACTIVITY_TEXT_BYTES_MAX: usize = 1024;

pub struct Backend {
    pub pid: i32,
    /// What a cancel request must quote.
    pub secret: i32,
    /// The name that the client logged in with. [`Backend::rights`] has the role that it acts as.
    pub user: String,
    pub credential: Credential,
    pub gate: Arc<Gate>,
    pub catalog: Arc<Database>,
    pub database: String,
    pub addresses: Option<[SocketAddr; 2]>,
    pub started: i64,
    pub statements: Listing,
    pub cursors: Listing,
    pub settings: Mutex<Settings>,
    pub activity: Mutex<Activity>,
    /// What `sys.skipped_rows` lists: those of the last statement that skipped any, each with its file.
    pub skipped_rows: Mutex<Vec<(Arc<str>, SkippedRow)>>,
    /// Why the catalog could not be brought up to date for the running statement, if it could not.
    pub(super) outdated: Mutex<Option<SqlError>>,
    /// Set exactly while there is an interruption.
    is_interrupted: AtomicBool,
    control: Mutex<Control>,
    on_terminate: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct Control {
    interruption: Option<Interruption>,
    /// What an interruption stops: the running statement, and then any earlier one whose rows it reads.
    cancels: Vec<Cancel>,
    /// Whether the client has had the answer to all that it asked.
    is_idle: bool,
    ends_when_idle: bool,
}

#[derive(Clone, Default)]
pub struct Activity {
    pub running: bool,
    pub status: Status,
    /// The running statement, or else the last one.
    pub text: String,
    pub statement_start: Option<i64>,
    pub statement_end: Option<i64>,
    pub transaction_start: Option<i64>,
    pub statements: i64,
}

/// A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    Canceled,
    TimedOut,
    Terminated,
}

impl Interruption {
    fn error(self) -> SqlError {
        match self {
            Self::Canceled => Cancel::error(),
            Self::TimedOut => error!(QUERY_CANCELED, "canceling statement due to statement timeout"),
            Self::Terminated => error!(ADMIN_SHUTDOWN, "terminating connection due to administrator command"),
        }
    }
}

/// What another node needs in order to read tables as a session would.
#[derive(Serialize, Deserialize)]
pub struct Persona {
    user: String,
    credential: Credential,
    database: String,
    settings: Settings,
}

impl Backend {
    fn new(engine: &Engine, pid: i32, persona: Persona, addresses: Option<[SocketAddr; 2]>) -> Arc<Self> {
        let Persona { user, credential, database, settings } = persona;
        Arc::new(Self {
            pid,
            secret: rand::random(),
            user,
            credential,
            gate: engine.gate.clone(),
            catalog: engine.database.clone(),
            database,
            addresses,
            started: now(),
            statements: Listing::default(),
            cursors: Listing::default(),
            settings: Mutex::new(settings),
            activity: Mutex::default(),
            skipped_rows: Mutex::default(),
            outdated: Mutex::default(),
            is_interrupted: false.into(),
            control: Mutex::default(),
            on_terminate: OnceLock::new(),
        })
    }

    /// For this node's part in another's query. It is in no list of sessions, and its pid is no session's.
    pub fn standing_in(engine: &Engine, persona: Persona, cancel: &Cancel) -> Arc<Self> {
        let backend = Self::new(engine, 0, persona, None);
        backend.watch(cancel);
        backend
    }

    pub fn persona(&self, settings: &Settings) -> Persona {
        let (user, credential, database) = (self.user.clone(), self.credential.clone(), self.database.clone());
        Persona { user, credential, database, settings: settings.clone() }
    }

    /// Fails if the statement's catalog may lack what other nodes have committed.
    pub fn check_up_to_date(&self) -> Result<()> {
        self.outdated.lock().clone().map_or(Ok(()), Err)
    }

    pub fn interrupt(&self, why: Interruption) {
        let mut control = self.control.lock();
        control.interruption = Some(why).max(control.interruption);
        control.cancels.iter().for_each(Cancel::set);
        self.is_interrupted.store(true, SeqCst);
        if why == Interruption::Terminated
            && let Some(wake) = self.on_terminate.get()
        {
            wake();
        }
    }

    pub fn set_idle(&self, is_idle: bool) {
        self.end_if_due(|control| control.is_idle = is_idle);
    }

    fn end_if_due(&self, change: impl FnOnce(&mut Control)) {
        let mut control = self.control.lock();
        change(&mut control);
        if control.is_idle && control.ends_when_idle {
            drop(control);
            self.interrupt(Interruption::Terminated);
        }
    }

    /// Says how to wake the session's thread if it is waiting for its client.
    pub fn on_terminate(&self, wake: impl Fn() + Send + Sync + 'static) {
        self.on_terminate.get_or_init(|| Box::new(wake));
    }

    pub fn check_alive(&self) -> Result<()> {
        self.interruption().filter(|&why| why == Interruption::Terminated).map_or(Ok(()), |why| Err(why.error()))
    }

    #[inline]
    pub fn check_interrupted(&self) -> Result<()> {
        if self.is_interrupted.load(SeqCst) { Err(self.explain(Interruption::Canceled.error())) } else { Ok(()) }
    }

    fn interruption(&self) -> Option<Interruption> {
        self.control.lock().interruption
    }

    /// The running statement's.
    pub fn cancel(&self) -> Cancel {
        self.control.lock().cancels.first().cloned().unwrap_or_default()
    }

    /// Each statement has a flag of its own, so that stopping one leaves the cursors of the others as they are.
    pub(super) fn begin_statement(&self) {
        self.end_statement();
        self.watch(&Cancel::default());
    }

    pub(super) fn end_statement(&self) {
        self.control.lock().cancels.clear();
    }

    /// Until the statement ends, an interruption sets this flag too.
    pub fn watch(&self, cancel: &Cancel) {
        let mut control = self.control.lock();
        if control.interruption.is_some() {
            cancel.set();
        }
        if !control.cancels.iter().any(|watched| watched.address() == cancel.address()) {
            control.cancels.push(cancel.clone());
        }
    }

    /// A cancel request that came while the session was idle, or too late, has no effect.
    pub(super) fn forget_cancel(&self) {
        let interruption = &mut self.control.lock().interruption;
        interruption.take_if(|why| *why != Interruption::Terminated);
        self.is_interrupted.store(interruption.is_some(), SeqCst);
    }

    pub(super) fn announce(&self, text: &str) {
        let text = mask_secrets(text);
        text[..text.floor_char_boundary(ACTIVITY_TEXT_BYTES_MAX)].clone_into(&mut self.activity.lock().text);
    }

    /// The executor knows only that it was stopped. This says why.
    pub(super) fn explain(&self, error: SqlError) -> SqlError {
        self.interruption().filter(|_| error.state == SqlState::QUERY_CANCELED).map_or(error, Interruption::error)
    }

    /// Starts the clock of `statement_timeout`, if that is set.
    pub(super) fn start_timer(self: &Arc<Self>) -> Result<Option<Timer>> {
        let Some(timeout) = self.settings.lock().timeout("statement_timeout") else { return Ok(None) };
        Timer::start(self.clone(), timeout).map(Some)
    }
}

/// Interrupts a session unless it is dropped in time.
pub(super) struct Timer(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Timer {
    fn start(backend: Arc<Backend>, timeout: Duration) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            if stopped.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                backend.interrupt(Interruption::TimedOut);
            }
        });
        Ok(Self(Some((stop, thread.map_err(|error| error!(OUT_OF_MEMORY, "could not start a thread: {error}"))?))))
    }
}

impl Drop for Timer {
    /// Waits for the thread, so that it cannot interrupt the next statement.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

/// The open sessions.
#[derive(Default)]
pub struct Backends(Mutex<Register>);

#[derive(Default)]
struct Register {
    open: BTreeMap<i32, Arc<Backend>>,
    last_pid: i32,
    is_closed: bool,
}

impl Backends {
    pub(super) fn register(&self, engine: &Engine, login: Login) -> Result<Arc<Backend>> {
        let Login { user, credential, database, addresses, settings } = login;
        let mut settings = Settings::new(&user, &settings)?;
        settings.note_at_login("ssl", engine.gate.tls().is_some());
        let Register { open, last_pid, is_closed } = &mut *self.0.lock();
        if *is_closed {
            bail!(CANNOT_CONNECT_NOW, "the database system is shutting down");
        }
        if open.len() >= CONNECTIONS_MAX {
            return Err(error!(TOO_MANY_CONNECTIONS, "sorry, too many clients already")
                .detail(format!("The limit is {CONNECTIONS_MAX} connections.")));
        }
        let mut pids = (*last_pid..i32::MAX).chain(0..*last_pid).map(|pid| pid + 1);
        *last_pid = pids.find(|pid| !open.contains_key(pid)).expect("there are more pids than connections");
        let backend = Backend::new(engine, *last_pid, Persona { user, credential, database, settings }, addresses);
        open.insert(backend.pid, backend.clone());
        Ok(backend)
    }

    /// Refuses new sessions, and ends each open one once it has answered its client.
    pub fn close(&self) {
        self.0.lock().is_closed = true;
        self.all().iter().for_each(|backend| backend.end_if_due(|control| control.ends_when_idle = true));
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().is_closed
    }

    pub(super) fn remove(&self, pid: i32) {
        self.0.lock().open.remove(&pid);
    }

    pub fn find(&self, pid: i32) -> Option<Arc<Backend>> {
        self.0.lock().open.get(&pid).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Backend>> {
        self.0.lock().open.values().cloned().collect()
    }
}
