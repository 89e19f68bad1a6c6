//! A place in a statement's result, which is computed as it is read.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use wimble_planner::parse::Direction;
use wimble_sql::{Env, Result, SqlError, Value, bail, error};

use super::rows::{Block, Heading, Row};
use super::running::Running;

/// `FETCH` makes a second cursor, with a limit and a direction, that moves the first.
#[derive(Clone)]
pub struct Cursor {
    pub fields: Heading,
    stream: Rc<RefCell<Stream>>,
    left: u64,
    backward: bool,
}

struct Stream {
    source: Source,
    /// Each with the count of rows before it. Unless the cursor scrolls, only the last is kept.
    blocks: Vec<(u64, Block)>,
    scrolls: bool,
    /// Rows count from 1. The cursor starts at 0, and ends one past the last row.
    position: u64,
    /// What `exec.query.max_rows` allows.
    rows_max: u64,
    env: Arc<Env>,
}

enum Source {
    Running(Box<Running>),
    Ended,
    /// A cursor can outlive an error, and must not then seem to have reached its end.
    Failed,
}

impl Cursor {
    pub(super) fn of_query(fields: Heading, query: Running, env: Arc<Env>, rows_max: Option<u64>) -> Self {
        Self::new(fields, Source::Running(Box::new(query)), Vec::new(), env, rows_max)
    }

    pub fn of_values(fields: Heading, rows: Vec<Vec<Value>>, env: Arc<Env>) -> Self {
        Self::new(fields, Source::Ended, vec![(0, Block::Values(rows))], env, None)
    }

    fn new(fields: Heading, source: Source, blocks: Vec<(u64, Block)>, env: Arc<Env>, rows: Option<u64>) -> Self {
        let stream = Stream { source, blocks, scrolls: false, position: 0, rows_max: rows.unwrap_or(u64::MAX), env };
        Self { fields, stream: Rc::new(RefCell::new(stream)), left: u64::MAX, backward: false }
    }

    /// Keeps the rows that it passes, on disk if need be, so that it can go back to them.
    pub fn allow_scrolling(&self) {
        self.stream.borrow_mut().scrolls = true;
    }

    /// A copy that ended early would pass for a whole one.
    pub fn allow_all_rows(&self) {
        self.stream.borrow_mut().rows_max = u64::MAX;
    }

    /// The cursor that gives the rows of a `FETCH`.
    pub fn towards(&self, direction: Direction) -> Result<Self> {
        let stream = &mut *self.stream.borrow_mut();
        let (left, backward) = match direction {
            Direction::Forward(count) => (count.unwrap_or(u64::MAX), false),
            Direction::Backward(_) if !stream.scrolls => return Err(forward_only()),
            Direction::Backward(count) => (count.unwrap_or(u64::MAX), true),
            Direction::Relative(rows) => (stream.stop_before(stream.position.saturating_add_signed(rows))?, false),
            Direction::Absolute(row @ 0..) => (stream.stop_before(row.unsigned_abs())?, false),
            Direction::Absolute(_) if !stream.scrolls => return Err(forward_only()),
            Direction::Absolute(from_end) => {
                let end = stream.load(u64::MAX)? + 1;
                (stream.stop_before(end.saturating_add_signed(from_end))?, false)
            }
        };
        Ok(Self { left, backward, ..self.clone() })
    }

    /// Gives up to `limit` rows to `take`, and counts them.
    pub fn fetch(&mut self, limit: Option<u64>, mut take: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        let stream = &mut *self.stream.borrow_mut();
        let limit = limit.unwrap_or(u64::MAX).min(self.left);
        let mut count = 0;
        while count < limit {
            let next = if self.backward { stream.position.saturating_sub(1) } else { stream.position + 1 };
            let loaded = stream.load(next)?;
            stream.position = next.min(loaded + 1);
            if !(1..=loaded).contains(&next) {
                break;
            }
            let (before, block) = &stream.blocks[stream.blocks.partition_point(|(before, _)| *before < next) - 1];
            let wanted = if self.backward { 1 } else { limit - count };
            let last = loaded.min(before + block.rows() as u64).min((next - 1).saturating_add(wanted));
            for row in next..=last {
                take(Row::new(&self.fields, &stream.env, block, (row - before - 1) as usize))?;
            }
            (stream.position, count) = (last, count + last + 1 - next);
        }
        self.left -= count;
        Ok(count)
    }
}

impl Stream {
    /// Runs the query until it has given this many rows or ends. Gives the count so far.
    fn load(&mut self, rows: u64) -> Result<u64> {
        loop {
            let loaded = self.blocks.last().map_or(0, |(before, block)| before + block.rows() as u64);
            let query = match &mut self.source {
                Source::Failed => bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot read a cursor whose query failed"),
                Source::Running(query) if loaded < rows.min(self.rows_max) => query,
                _ => return Ok(loaded.min(self.rows_max)),
            };
            let batch = if self.scrolls { query.next_batch_to_keep() } else { query.next_batch() };
            match batch.inspect_err(|_| self.source = Source::Failed)? {
                Some(batch) => {
                    self.blocks.retain(|_| self.scrolls);
                    self.blocks.push((loaded, Block::Batch(batch)));
                }
                None => self.source = Source::Ended,
            }
        }
    }

    /// Moves so that the next row is this one. Gives the rows to fetch: one, or none for the place before the first.
    fn stop_before(&mut self, row: u64) -> Result<u64> {
        let before = row.saturating_sub(1);
        if before < self.position && !self.scrolls {
            return Err(forward_only());
        }
        self.position = before.min(self.load(before)?);
        Ok(row.min(1))
    }
}

fn forward_only() -> SqlError {
    error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "cursor can only scan forward")
        .hint("Declare it with SCROLL option to enable backward scan.")
}
