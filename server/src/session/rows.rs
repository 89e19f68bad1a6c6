//! A statement's rows, and the sink that takes them.

use std::ops::Deref;
use std::rc::Rc;

use wimble_exec::Batch;
use wimble_sql::{Datum, Env, Field, Result, SqlError, Value, io};

use crate::catalog::Origin;

const NULL_LENGTH: i32 = -1;

/// Takes what statements give. Its methods may block, which holds the statement back.
pub trait Sink {
    /// Comes before the rows of each statement of a script.
    fn describe(&mut self, heading: &Heading, formats: &Formats) -> Result<()>;
    fn row(&mut self, row: Row, formats: &Formats) -> Result<()>;
    fn start_copy(&mut self, columns: usize, binary: bool) -> Result<()>;
    /// Asks for the data of `COPY FROM`.
    fn start_copy_in(&mut self, columns: usize, binary: bool) -> Result<()>;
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

/// A result's columns.
#[derive(Clone)]
pub struct Heading {
    fields: Rc<[Field]>,
    /// Empty if no column is a table's.
    origins: Vec<Option<Origin>>,
}

impl Heading {
    pub(super) fn new(fields: Vec<Field>, origins: Vec<Option<Origin>>) -> Self {
        Self { fields: fields.into(), origins }
    }

    pub fn origin(&self, column: usize) -> Option<Origin> {
        self.origins.get(column).copied().flatten()
    }
}

impl From<Vec<Field>> for Heading {
    fn from(fields: Vec<Field>) -> Self {
        Self::new(fields, Vec::new())
    }
}

impl Deref for Heading {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.fields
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
    pub(super) fn new(fields: &'a [Field], env: &'a Env, block: &'a Block, index: usize) -> Self {
        Self { fields, env, block, index }
    }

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

pub(super) enum Block {
    Batch(Batch),
    Values(Vec<Vec<Value>>),
}

impl Block {
    pub fn rows(&self) -> usize {
        match self {
            Block::Batch(batch) => batch.rows(),
            Block::Values(rows) => rows.len(),
        }
    }
}
