//! `wimble shell`: reads statements and commands from a terminal or a script, and runs them here or on a server.

mod backup;
mod commands;
mod completion;
mod connect;
mod editor;
mod embedded;
mod remote;
mod script;

use std::io::{self, BufRead, IsTerminal};
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use wimble_sql::error;

pub use self::backup::{back_up, restore};
pub use self::connect::is_url;
pub use self::embedded::Embedded;
use self::remote::Remote;
use self::script::{Piece, Splitter};
use crate::Config;
use crate::database::Access;
use crate::output::Printer;
use crate::session::{CopyInput, Status};

/// What shells give for a command that SIGINT ended.
const INTERRUPTED: u8 = 130;
/// How long a query beside the user's own may take.
const SIDE_TIMEOUT: Duration = Duration::from_secs(5);

trait Connection {
    fn run(&mut self, sql: &str, data: &mut Data, printer: &mut Printer) -> wimble_sql::Result<()>;
    fn status(&self) -> Status;
    fn is_closed(&self) -> bool;
    fn describe(&self) -> String;
    fn side(&self) -> Arc<dyn Side>;
}

/// What can be done beside a connection's own statements, from any thread.
trait Side: Send + Sync {
    fn cancel(&self);
    /// How far its running query is, from 0 to 1.
    fn progress(&self) -> Option<f64>;
    /// Runs a short query in another session. It gives no rows if that fails.
    fn rows(&self, sql: &str) -> Vec<Vec<String>>;
}

/// The data of `COPY FROM STDIN`: the input's next lines, up to one with only `\.`.
struct Data<'a> {
    input: &'a mut dyn BufRead,
    lines: usize,
    has_ended: bool,
    asks: bool,
}

impl CopyInput for Data<'_> {
    fn read(&mut self, data: &mut Vec<u8>) -> wimble_sql::Result<bool> {
        const CHUNK_BYTES: usize = 64 << 10;
        if std::mem::take(&mut self.asks) {
            eprintln!("Enter the rows, and then a line with only \\. to end them.");
        }
        let first = data.len();
        while !self.has_ended && data.len() < first + CHUNK_BYTES {
            let start = data.len();
            let read = self.input.read_until(b'\n', data);
            let length = read.map_err(|error| error!(IO_ERROR, "could not read the input: {error}"))?;
            self.lines += 1;
            self.has_ended = length == 0 || data[start..].trim_ascii_end() == b"\\.";
            data.truncate(if self.has_ended { start } else { data.len() });
        }
        Ok(data.len() > first)
    }
}

/// How a statement, a command or a script came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done,
    Failed,
    Quit,
}

#[derive(Default)]
struct Interrupts {
    is_running: bool,
    /// Since the statement began.
    count: u32,
}

struct Shell {
    connection: Box<dyn Connection>,
    printer: Printer,
    shows_timing: bool,
    /// Scripts within scripts.
    depth: usize,
    interrupts: Arc<Mutex<Interrupts>>,
}

fn new_runtime() -> io::Result<Arc<Runtime>> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map(Arc::new)
}

/// With no `url` it serves itself, from the configured folder.
pub fn run(config: &Config, url: Option<&str>) -> Result<ExitCode> {
    let runtime = new_runtime()?;
    let connection: Box<dyn Connection> = match url {
        Some(url) => Box::new(Remote::open(url, runtime.clone())?),
        None => Box::new(Embedded::open(config, Access::OwnIfFree)?),
    };
    let is_interactive = io::stdin().is_terminal();
    let mut printer = Printer::new(config.format.unwrap_or_default());
    printer.shows_tags = true;
    let mut shell = Shell { connection, printer, shows_timing: is_interactive, depth: 0, interrupts: Arc::default() };
    shell.handle_interrupts(runtime, is_interactive)?;
    let outcome =
        if is_interactive { shell.converse()? } else { shell.run_script(&mut io::stdin().lock(), "the input") };
    let has_ended = !is_interactive && outcome != Outcome::Failed && !shell.printer.is_closed;
    let outcome = match check_ended(shell.connection.status()) {
        Err(error) if has_ended => shell.fail(error),
        _ => outcome,
    };
    Ok(match outcome {
        _ if !is_interactive && shell.interrupts.lock().count > 0 => INTERRUPTED.into(),
        Outcome::Failed => ExitCode::FAILURE,
        Outcome::Done | Outcome::Quit => ExitCode::SUCCESS,
    })
}

/// A script whose writes are about to be rolled back has not succeeded.
fn check_ended(status: Status) -> wimble_sql::Result<()> {
    (status == Status::Idle).ok_or_else(|| {
        error!(ACTIVE_SQL_TRANSACTION, "the script left its transaction open, so it was rolled back")
            .hint("End it with COMMIT or ROLLBACK.")
    })
}

impl Shell {
    /// Ctrl-C cancels the running statement. If that does not stop it, the third ends the shell.
    fn handle_interrupts(&self, runtime: Arc<Runtime>, is_interactive: bool) -> Result<()> {
        let mut signals = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
        let (side, interrupts) = (Arc::downgrade(&self.connection.side()), self.interrupts.clone());
        thread::Builder::new().spawn(move || {
            while runtime.block_on(signals.recv()).is_some() {
                let mut interrupts = interrupts.lock();
                interrupts.count += 1;
                match (interrupts.is_running, side.upgrade()) {
                    (true, Some(side)) if interrupts.count < 3 => side.cancel(),
                    (false, _) if is_interactive => {}
                    _ => process::exit(INTERRUPTED.into()),
                }
            }
        })?;
        Ok(())
    }

    fn converse(&mut self) -> Result<Outcome> {
        let mut editor = editor::Editor::new(self.connection.side());
        eprintln!(
            "Wimble {}, {}\nType \\? for help, and \\q to leave.",
            env!("CARGO_PKG_VERSION"),
            self.connection.describe()
        );
        while let Some(entry) = editor.read(self.connection.status()).context("could not use the terminal")? {
            self.interrupts.lock().count = 0;
            let mut splitter = Splitter::default();
            splitter.push(&(entry + "\n"));
            match self.run_pieces(&mut splitter, &mut io::stdin().lock(), true) {
                _ if self.connection.is_closed() => return Ok(Outcome::Failed),
                Outcome::Quit => break,
                Outcome::Done | Outcome::Failed => {}
            }
        }
        Ok(Outcome::Done)
    }

    /// Runs each statement as soon as it has been read, and stops at the first that fails.
    fn run_script(&mut self, input: &mut dyn BufRead, name: &str) -> Outcome {
        let (mut splitter, mut line, mut is_first) = (Splitter::default(), String::new(), true);
        loop {
            line.clear();
            let outcome = match input.read_line(&mut line) {
                Err(error) => self.fail(error!(IO_ERROR, "could not read {name}: {error}")),
                Ok(0) => match splitter.finish().map(|last| self.run_piece(last, &mut splitter, input, false)) {
                    Some(Outcome::Failed) => Outcome::Failed,
                    last => return last.unwrap_or(Outcome::Done),
                },
                Ok(_) => {
                    let byte_order_mark = if std::mem::take(&mut is_first) { "\u{feff}" } else { "" };
                    line.extend((!line.ends_with('\n')).then_some('\n'));
                    splitter.push(line.strip_prefix(byte_order_mark).unwrap_or(&line));
                    self.run_pieces(&mut splitter, input, false)
                }
            };
            if outcome == Outcome::Failed {
                let line = splitter.line() - usize::from(line.is_empty() && splitter.line() > 1);
                eprintln!("wimble: stopped at line {line} of {name}");
            }
            if outcome != Outcome::Done {
                return outcome;
            }
        }
    }

    fn run_pieces(&mut self, splitter: &mut Splitter, input: &mut dyn BufRead, is_typed: bool) -> Outcome {
        let mut outcome = Outcome::Done;
        while outcome == Outcome::Done
            && let Some(piece) = splitter.next_piece()
        {
            outcome = self.run_piece(piece, splitter, input, is_typed);
        }
        outcome
    }

    fn run_piece(&mut self, piece: Piece, splitter: &mut Splitter, input: &mut dyn BufRead, is_typed: bool) -> Outcome {
        match piece {
            Piece::Command(ref command) if let ending @ ("\\g" | "\\gx") = command.trim_end() => {
                let expanded = self.printer.expanded;
                self.printer.expanded = if ending == "\\gx" { Some(true) } else { expanded };
                let outcome = splitter.take_unfinished().map(|piece| self.run_piece(piece, splitter, input, is_typed));
                self.printer.expanded = expanded;
                outcome.unwrap_or(Outcome::Done)
            }
            Piece::Command(command) => self.command(&command).unwrap_or_else(|error| self.fail(error)),
            Piece::Statement(sql, line) => {
                let (mut data, started) = (Data { input, lines: 0, has_ended: false, asks: is_typed }, Instant::now());
                let outcome = self.run_statement(&sql, Some(line), &mut data);
                splitter.skip_lines(data.lines);
                if self.shows_timing {
                    eprintln!("Time: {:.3} ms", started.elapsed().as_secs_f64() * 1000.0);
                }
                outcome
            }
        }
    }

    /// A statement that the user did not write has no `line`, and its errors point at nothing.
    fn run_statement(&mut self, sql: &str, line: Option<usize>, data: &mut Data) -> Outcome {
        let (side, meter) = (self.connection.side(), self.printer.meter.clone());
        self.interrupts.lock().is_running = true;
        let mut run = || self.connection.run(sql, data, &mut self.printer);
        // A bar would be drawn over the rows that are being typed.
        let is_copy = sql.get(..4).is_some_and(|verb| verb.eq_ignore_ascii_case("copy"));
        let result =
            if is_copy && io::stdin().is_terminal() { run() } else { meter.during(move || side.progress(), run) };
        let mut interrupts = self.interrupts.lock();
        interrupts.is_running = false;
        let result = if line.is_some() { result } else { result.map_err(wimble_sql::SqlError::nowhere) };
        match self.printer.conclude(result, sql, line.unwrap_or(1)) {
            _ if self.printer.is_closed => Outcome::Quit,
            true if interrupts.count == 0 => Outcome::Done,
            _ => Outcome::Failed,
        }
    }

    fn fail(&mut self, error: wimble_sql::SqlError) -> Outcome {
        if self.printer.conclude(Err(error), "", 1) { Outcome::Quit } else { Outcome::Failed }
    }
}
