//! A statement's rows, and the sink that takes them.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use wimble_exec::{Batch, Query};
use wimble_sql::{Datum, Env, Field, Result, SqlError, Value, io};

const NULL_LENGTH: i32 = -1;

/// Takes what statements give. Its methods may block, which holds the statement back.
pub trait Sink {
    /// Comes before the rows of each statement of a script.
    fn describe(&mut self, fields: &[Field], formats: &Formats) -> Result<()>;
    fn row(&mut self, row: Row, formats: &Formats) -> Result<()>;
    fn start_copy(&mut self, columns: usize, binary: bool) -> Result<()>;
    /// `write` appends one row of `COPY`'s output.
    fn copy_data(&mut self, write: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()>;
    fn end_copy(&mut self) -> Result<()>;
    /// Ends a statement with its command tag. An empty statement has none.
    fn complete(&mut self, tag: Option<String>) -> Result<()>;
    fn notice(&mut self, notice: &Notice);
}

pub struct Notice {
    pub severity: Severity,
    pub report: SqlError,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Notice,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Notice => "NOTICE",
            Severity::Warning => "WARNING",
        }
    }
}

/// Which values are binary: none if it is empty, all or none if it has one entry, and else one entry for each.
#[derive(Clone, Debug, Default)]
pub struct Formats(pub Vec<bool>);

impl Formats {
    pub fn fit(&self, count: usize) -> bool {
        self.0.len() <= 1 || self.0.len() == count
    }

    #[inline]
    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(index).or(self.0.first()) == Some(&true)
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub fields: &'a [Field],
    pub env: &'a Env,
    block: &'a Block,
    index: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn value(&self, column: usize) -> Datum<'a> {
        match self.block {
            Block::Batch(batch) => batch.value(self.index, column),
            Block::Values(rows) => rows[self.index][column].datum(),
        }
    }

    /// Appends a value's text, or gives false for NULL.
    pub fn write_text(&self, column: usize, out: &mut Vec<u8>) -> bool {
        self.value(column)
            .non_null()
            .map(|value| io::write_text(&self.fields[column].ty, value, self.env, out))
            .is_some()
    }

    /// Appends the count of values and then each with its length, as DataRow and binary `COPY` have them.
    #[inline]
    pub fn write_tuple(&self, formats: &Formats, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&(self.fields.len() as i16).to_be_bytes());
        for (column, Field { ty, .. }) in self.fields.iter().enumerate() {
            let start = out.len();
            out.extend_from_slice(&NULL_LENGTH.to_be_bytes());
            match self.value(column) {
                Datum::Null => continue,
                value if formats.is_binary(column) => io::write_binary(ty, value, self.env, out)?,
                value => io::write_text(ty, value, self.env, out),
            }
            let length = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }
}

enum Block {
    Batch(Batch),
    Values(Vec<Vec<Value>>),
}

struct Stream {
    /// `None` once it has given its last batch, which frees its memory.
    query: Option<Query>,
    block: Block,
    unread: Range<usize>,
    env: Arc<Env>,
    /// What `exec.query.max_rows` still allows.
    allowed: u64,
}

/// A place in a result. `FETCH` makes a second cursor, with a limit, that moves the first.
#[derive(Clone)]
pub struct Cursor {
    pub fields: Rc<[Field]>,
    stream: Rc<RefCell<Stream>>,
    left: u64,
}

impl Cursor {
    pub fn of_query(fields: Vec<Field>, query: Query, env: Arc<Env>, max_rows: Option<u64>) -> Self {
        let allowed = max_rows.unwrap_or(u64::MAX);
        Self::new(fields, Stream { query: Some(query), block: Block::Values(Vec::new()), unread: 0..0, env, allowed })
    }

    pub fn of_values(fields: Vec<Field>, rows: Vec<Vec<Value>>, env: Arc<Env>) -> Self {
        Self::new(
            fields,
            Stream { query: None, unread: 0..rows.len(), block: Block::Values(rows), env, allowed: u64::MAX },
        )
    }

    fn new(fields: Vec<Field>, stream: Stream) -> Self {
        Self { fields: fields.into(), stream: Rc::new(RefCell::new(stream)), left: u64::MAX }
    }

    pub fn limited_to(&self, rows: Option<u64>) -> Self {
        Self { left: rows.unwrap_or(u64::MAX), ..self.clone() }
    }

    /// Gives up to `limit` rows to `take`, and counts them.
    pub fn fetch(&mut self, limit: Option<u64>, mut take: impl FnMut(Row) -> Result<()>) -> Result<u64> {
        let stream = &mut *self.stream.borrow_mut();
        let limit = limit.unwrap_or(u64::MAX).min(self.left).min(stream.allowed);
        let mut count = 0;
        while count < limit {
            if let Some(index) = stream.unread.next() {
                take(Row { fields: &self.fields, env: &stream.env, block: &stream.block, index })?;
                count += 1;
            } else if let Some(mut query) = stream.query.take()
                && let Some(batch) = query.next_batch()?
            {
                (stream.query, stream.unread, stream.block) = (Some(query), 0..batch.rows(), Block::Batch(batch));
            } else {
                break;
            }
        }
        self.left -= count;
        stream.allowed -= count;
        Ok(count)
    }
}
