//! Reads the records of one split, a window at a time.

use std::ops::Range;
use std::sync::Arc;

use wimble_sql::{Result, SqlError, SqlState, error};

use super::seen::Seen;
use super::shape::Node;
use super::source::Text;
use super::window::{Buffer, Window};
use super::{BULK_BYTES, Decoder, Fault, NOT_UTF8, Rules, Step, Syntax};
use crate::formats::SkippedRow;
use crate::formats::limit::{Limit, VALUE_BYTES};
use crate::memory::Budget;
use crate::options::Hints;

/// With its bitmaps and what is built from it, a window fits a second-level cache.
const WINDOW_BYTES: usize = 256 << 10;

/// A record must fit one window. This is PostgreSQL's limit for a value.
const RECORD_BYTES_MAX: usize = 1 << 30;

/// A longer record after a guessed start more likely means that the guess was wrong.
const GUESSED_RECORD_BYTES_MAX: usize = 16 << 20;

/// How many of a file's skipped rows are listed. All are counted.
pub const LISTED_ROWS_MAX: usize = 1000;

/// How much of a bad record is quoted.
const EXCERPT_BYTES_MAX: usize = 120;

/// One file, and all that it takes to read it.
pub struct Scanner<S> {
    pub text: Text,
    pub syntax: S,
    pub rules: Rules,
    pub budget: Arc<Budget>,
}

#[derive(Default)]
pub struct Scanned {
    pub rows: usize,
    /// Where the next split starts.
    pub end: u64,
    pub reached_end_of_file: bool,
    pub skipped_count: usize,
    /// The first few, each with its offset in place of its line.
    pub skipped: Vec<SkippedRow>,
}

/// Where a run of records is next tried in bulk. Each attempt that is not worthwhile doubles the pause.
#[derive(Default)]
struct Pace<T> {
    state: T,
    bulk_from: u64,
    pause: u64,
}

/// An error whose line has yet to be counted, which is not worth doing after a guessed start.
pub struct Failure {
    offset: Option<u64>,
    error: SqlError,
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        Self { offset: None, error }
    }
}

impl Failure {
    pub fn locate(self, text: &Text) -> SqlError {
        match self.offset {
            Some(offset) => text.locate(offset, self.error),
            None => self.error,
        }
    }
}

impl<S: Syntax> Scanner<S> {
    /// The likely start of the first record from `offset` on.
    pub fn guess(&self, offset: u64) -> Option<u64> {
        let mut buffer = Buffer::default();
        buffer.fill(&self.text, offset - 1, WINDOW_BYTES / 2).ok()?;
        self.syntax.guess(&buffer.window(self.syntax.alphabet())).map(|at| offset - 1 + at as u64)
    }

    /// Reads the records that start within the range, the first of them at its start.
    pub fn scan(
        &self,
        range: Range<u64>,
        is_guessed: bool,
        root: &mut Node,
        hints: &Hints,
    ) -> Result<Scanned, Failure> {
        let usual_size = WINDOW_BYTES.min(self.rules.split_bytes as usize);
        let size_max = if is_guessed { GUESSED_RECORD_BYTES_MAX } else { RECORD_BYTES_MAX };
        let (mut buffer, mut decoder, mut size) = (Buffer::default(), Decoder::default(), usual_size);
        let mut scanned = Scanned { end: range.start, ..Scanned::default() };
        let (mut pace, mut _reservation) = (Pace::default(), None);
        while scanned.end < range.end && !scanned.reached_end_of_file {
            let offset = scanned.end;
            buffer.fill(&self.text, offset, size)?;
            let window = buffer.window(self.syntax.alphabet());
            let limit = (range.end - offset).min(window.len as u64) as usize;
            let consumed = self.scan_window(&window, limit, root, hints, &mut scanned, &mut pace)?;
            self.check_cells(root, scanned.rows)?;
            let locate = |(at, error)| Failure { offset: Some(offset + at as u64), error };
            self.flush(root, &window, &mut decoder).map_err(locate)?;
            scanned.end += consumed as u64;
            scanned.reached_end_of_file = window.is_last && consumed == window.len;
            if consumed == 0 && !window.is_last {
                if size >= size_max {
                    let error = error!(PROGRAM_LIMIT_EXCEEDED, "a record is longer than {} MiB", size_max >> 20);
                    return Err(locate((0, error.hint("Check for a quote or a bracket that is never closed."))));
                }
                size *= 2;
                _reservation = (size > WINDOW_BYTES).then(|| self.budget.reserve(size)).transpose()?;
            }
        }
        Ok(scanned)
    }

    /// Reads the whole records that start before `limit`, and gives the start of the next.
    fn scan_window(
        &self,
        window: &Window,
        limit: usize,
        root: &mut Node,
        hints: &Hints,
        scanned: &mut Scanned,
        pace: &mut Pace<S::BulkState>,
    ) -> Result<usize, Failure> {
        // A record that will be skipped must leave no trace in the types, so it is checked first.
        let checks_first = self.rules.skips_bad_records || !window.invalid.is_empty();
        let mut at = 0;
        while at < limit {
            if !checks_first && scanned.end + at as u64 >= pace.bulk_from {
                let bulk = self.syntax.scan_bulk(&mut pace.state, window, at..limit, root, scanned.rows as u32, hints);
                (at, scanned.rows) = (bulk.next, scanned.rows + bulk.rows);
                pace.pause = if bulk.was_worthwhile { 0 } else { (pace.pause * 2).max(BULK_BYTES as u64) };
                // At least the record that it stopped at is taken singly.
                pace.bulk_from = scanned.end + at as u64 + pace.pause.max(1);
                continue;
            }
            let row = scanned.rows as u32;
            let checked = if checks_first { self.check(window, at) } else { Ok(()) };
            let fault = match checked.and_then(|()| self.syntax.scan(window, at, root, row, hints)) {
                Ok(Step { next, is_row }) => {
                    scanned.rows += usize::from(is_row);
                    at = next;
                    continue;
                }
                Err(fault) => fault,
            };
            if window.may_have_cut(fault) {
                root.forget(row);
                break;
            }
            let resumed = self.rules.skips_bad_records.then(|| self.syntax.resume(window, at));
            match resumed {
                Some(Some(next)) if !window.runs_out(next) => {
                    scanned.skip(window, at, fault);
                    at = next;
                }
                Some(_) if !window.is_last => break,
                _ => return Err(self.failure(window, scanned.end, at, fault)),
            }
        }
        Ok(at)
    }

    fn check(&self, window: &Window, at: usize) -> Result<(), Fault> {
        let outcome = self.syntax.check(window, at);
        let end = outcome.unwrap_or_else(|fault| fault.at + 1);
        window.first_invalid(at..end).map_or(outcome.map(drop), |invalid| NOT_UTF8.at(invalid))
    }

    fn failure(&self, window: &Window, offset: u64, record: usize, fault: Fault) -> Failure {
        let is_encoding = window.first_invalid(fault.at..fault.at + 1).is_some();
        let state = if is_encoding { SqlState::CHARACTER_NOT_IN_REPERTOIRE } else { SqlState::BAD_COPY_FILE_FORMAT };
        let (at, found) = if fault.at < window.len { (fault.at, "") } else { (record, ", but the file ends") };
        let line = memchr::memrchr2(b'\n', b'\r', window.bytes(record..at)).map_or(record, |end| record + end + 1);
        let shown = excerpt(window, line.max(at.saturating_sub(EXCERPT_BYTES_MAX / 2)));
        let skip = format!("To leave out bad records, set the option {} => true.", S::SKIP_OPTION);
        let hints = fault.problem.hint.into_iter().chain((!self.rules.skips_bad_records).then_some(&*skip));
        let error = SqlError::new(state, format!("{}{found}", fault.problem.message))
            .detail(format!("The fault is at byte {} of the text, in: {shown}", offset + fault.at as u64));
        let hint = hints.collect::<Vec<_>>().join(" ");
        Failure { offset: Some(offset + at as u64), error: if hint.is_empty() { error } else { error.hint(hint) } }
    }

    /// Each wanted column takes room for every row, even if it is NULL in nearly all of them.
    fn check_cells(&self, root: &mut Node, rows: usize) -> Result<()> {
        let (mut fixed, mut hinted) = (0, 0);
        root.each_capture(&mut |capture| *if capture.is_fixed { &mut fixed } else { &mut hinted } += rows as u64);
        let limit = Limit::of_split(&self.text.file, &self.budget);
        if hinted * VALUE_BYTES > limit.bytes() {
            root.each_capture(&mut |capture| {
                if !capture.is_fixed {
                    capture.abandon()
                }
            });
        }
        limit.check(fixed * VALUE_BYTES)
    }

    /// Decodes the window's values of each wanted node below `parent`.
    fn flush(&self, parent: &mut Node, window: &Window, decoder: &mut Decoder) -> Result<(), (usize, SqlError)> {
        for node in &mut parent.fields {
            if let Some(mut capture) = node.capture.take() {
                if !capture.is_whole && node.fields.iter().any(|field| field.capture.is_some()) {
                    capture.abandon();
                } else if !capture.is_fixed && node.seen != Seen::NOTHING {
                    capture.read_as(node.reading(&self.rules));
                }
                match capture.flush(&self.syntax, window, decoder) {
                    Err(error) if capture.is_fixed => return Err(error),
                    Err(_) => capture.abandon(),
                    Ok(()) => {}
                }
                node.capture = Some(capture);
            }
            self.flush(node, window, decoder)?;
        }
        Ok(())
    }
}

impl Scanned {
    fn skip(&mut self, window: &Window, at: usize, fault: Fault) {
        self.skipped_count += 1;
        if self.skipped.len() < LISTED_ROWS_MAX {
            let problem = fault.problem.message.to_owned();
            self.skipped.push(SkippedRow { line: self.end + at as u64, problem, text: excerpt(window, at) });
        }
    }
}

/// The start of the rest of the line.
fn excerpt(window: &Window, at: usize) -> String {
    let rest = window.rest(at);
    let rest = &rest[..rest.len().min(EXCERPT_BYTES_MAX)];
    let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
    String::from_utf8_lossy(line).replace('\0', "\\0")
}
