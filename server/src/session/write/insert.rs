//! `INSERT`, and the way from a query's rows to a table's parts.

use std::path::PathBuf;
use std::sync::Arc;

use wimble_exec::Batch;
use wimble_planner::bind::{self, Parameters};
use wimble_planner::parse::{Insert, Write};
use wimble_sql::{Datum, Env, Result, Type, Value, error, io};
use wimble_storage::pool;
use wimble_storage::write::{RUN_ROWS, Rows, TableWriter, TakeRow};

use crate::database::{Change, Part, PartWriter, Relation};
use crate::session::Session;
use crate::session::command::Reply;
use crate::session::portal::Tag;
use crate::session::query::{BoundQuery, Recording};

/// A run of wide rows ends at about this size, or sooner if all those in flight would take a quarter of the budget.
const RUN_BYTES_MAX: usize = 64 << 20;
/// How much of a value an error shows, as in PostgreSQL.
const SHOWN_BYTES_MAX: usize = 64;

#[derive(Default)]
pub(super) struct Stored {
    pub parts: Vec<Arc<Part>>,
    pub rows: u64,
    /// The query's columns after the table's.
    returned: Vec<Vec<Value>>,
}

/// Checks the rows on their way into a table.
pub(super) struct Constraints {
    table: Arc<Relation>,
    not_null: Vec<usize>,
    pub env: Arc<Env>,
}

struct Run {
    batches: Vec<Batch>,
    constraints: Arc<Constraints>,
}

/// Rows that need no query to be run, which is most of what a small `INSERT` would cost.
struct Constants {
    rows: Vec<Vec<Value>>,
    constraints: Constraints,
}

impl Session {
    pub(super) fn bind_insert(
        &mut self,
        insert: &Insert,
        table: &Relation,
        parameters: Parameters,
    ) -> Result<BoundQuery> {
        let catalog = self.catalog();
        BoundQuery::new(bind::insert(insert, &table.columns, &catalog, &catalog.env, parameters)?, catalog)
    }

    pub(super) fn insert(&mut self, write: &Write, insert: &Insert, arguments: &[(Type, Value)]) -> Result<Reply> {
        let table = self.edit(write, |edit| edit.table_to_fill(&insert.table, "insert into"))?;
        let bound = self.bind_insert(insert, &table, Parameters::Values(arguments))?;
        let returning = bound.fields[table.columns.len()..].to_vec();
        let Stored { parts, rows, returned } = match bound.constant_rows() {
            Some(rows) => {
                let (count, constraints) = (rows.len(), Constraints::new(&table, bound.catalog.env.clone()));
                let parts = PartWriter::new(&self.engine.database, &table)?
                    .finish_with(Constants { rows, constraints }, count)?;
                Stored { parts, rows: count as u64, returned: Vec::new() }
            }
            None => self.store(bound, &table, true)?,
        };
        self.append(&table, parts)?;
        Ok(match returning.is_empty() {
            true => Reply::Done(format!("INSERT 0 {rows}")),
            false => Reply::Rows(self.table(returning, returned), Tag::Counted("INSERT 0")),
        })
    }

    pub(super) fn append(&mut self, table: &Relation, parts: Vec<Arc<Part>>) -> Result<()> {
        if parts.is_empty() { Ok(()) } else { self.change(Change::Append { oid: table.oid, parts }) }
    }

    pub(super) fn run_bytes_max(&self) -> usize {
        RUN_BYTES_MAX.min(self.engine.budget.limit() / 4 / (pool::threads() + 2))
    }

    /// Runs the query and writes its rows. If it `may_log`, a few rows get no file.
    pub(super) fn store(&mut self, bound: BoundQuery, table: &Arc<Relation>, may_log: bool) -> Result<Stored> {
        let database = self.engine.database.clone();
        let mut writer = PartWriter::new(&database, table)?;
        let (mut stored, last) = self.run_in_runs(bound, table, &mut |run| writer.push(run))?;
        let rows = last.batches.iter().map(Batch::rows).sum();
        stored.parts = match stored.rows {
            0 => Vec::new(),
            all if may_log && all == rows as u64 => writer.finish_with(last, rows)?,
            _ => writer.push(last).and_then(|()| writer.finish())?,
        };
        Ok(stored)
    }

    /// Runs the query and writes its rows to files that the catalog does not keep. Gives their count.
    pub(super) fn write_rows(
        &mut self,
        bound: BoundQuery,
        table: &Arc<Relation>,
        writer: &mut TableWriter<PathBuf>,
    ) -> Result<u64> {
        let (stored, last) = self.run_in_runs(bound, table, &mut |run| writer.push(run))?;
        writer.push(last).map(|()| stored.rows)
    }

    /// Gives the last run back.
    fn run_in_runs(
        &mut self,
        bound: BoundQuery,
        table: &Arc<Relation>,
        take: &mut dyn FnMut(Run) -> Result<()>,
    ) -> Result<(Stored, Run)> {
        let (columns, fields) = (table.columns.len(), bound.fields.len());
        let constraints = Arc::new(Constraints::new(table, bound.catalog.env.clone()));
        let planned = self.optimize(bound)?;
        let mut query = self.launch(&planned, Recording::default());
        let (mut stored, mut returned_memory) = (Stored::default(), self.engine.executor.budget.reservation());
        let (mut batches, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while let Some(batch) = query.next_batch()? {
            if columns < fields {
                returned_memory.grow(estimate_bytes(&batch, columns..fields))?;
                let row = |row| (columns..fields).map(|column| batch.value(row, column).to_value()).collect();
                stored.returned.extend((0..batch.rows()).map(row));
            }
            if rows >= RUN_ROWS || bytes >= self.run_bytes_max() {
                take(Run { batches: std::mem::take(&mut batches), constraints: constraints.clone() })?;
                (rows, bytes) = (0, 0);
            }
            (rows, bytes) = (rows + batch.rows(), bytes + estimate_bytes(&batch, 0..fields));
            stored.rows += batch.rows() as u64;
            batches.push(batch);
        }
        Ok((stored, Run { batches, constraints }))
    }
}

/// From a few of its rows.
fn estimate_bytes(batch: &Batch, columns: std::ops::Range<usize>) -> usize {
    const SAMPLED_ROWS: usize = 16;
    let step = batch.rows().div_ceil(SAMPLED_ROWS);
    let bytes =
        |value| size_of::<i128>() + if let Datum::Text(_) | Datum::Bytes(_) = value { value.bytes().len() } else { 0 };
    let sampled =
        (0..batch.rows()).step_by(step).flat_map(|row| columns.clone().map(move |column| batch.value(row, column)));
    sampled.map(bytes).sum::<usize>() * step
}

impl Rows for Run {
    fn each(&self, take: &mut TakeRow) -> Result<()> {
        let mut values = vec![Datum::Null; self.constraints.table.columns.len()];
        for batch in &self.batches {
            self.constraints.env.cancel.check()?;
            for row in 0..batch.rows() {
                values.iter_mut().enumerate().for_each(|(column, value)| *value = batch.value(row, column));
                self.constraints.check(&values)?;
                take(&values)?;
            }
        }
        Ok(())
    }
}

impl Rows for Constants {
    fn each(&self, take: &mut TakeRow) -> Result<()> {
        self.rows.iter().try_for_each(|row| {
            let values = Vec::from_iter(row.iter().map(Value::datum));
            self.constraints.check(&values).and_then(|()| take(&values))
        })
    }
}

impl Constraints {
    pub fn new(table: &Arc<Relation>, env: Arc<Env>) -> Self {
        let not_null = (0..table.columns.len()).filter(|place| table.columns[*place].not_null).collect();
        Self { table: table.clone(), not_null, env }
    }

    #[inline]
    pub fn check(&self, row: &[Datum]) -> Result<()> {
        let Some(&place) = self.not_null.iter().find(|place| row[**place].is_null()) else { return Ok(()) };
        let Relation { name, columns, .. } = &*self.table;
        let shown = columns.iter().zip(row).map(|(column, value)| match value.non_null() {
            Some(value) => shorten(&io::to_text(&column.ty, value, &self.env), SHOWN_BYTES_MAX),
            None => "null".into(),
        });
        let column = &columns[place].name;
        Err(error!(
            NOT_NULL_VIOLATION,
            "null value in column \"{column}\" of relation \"{name}\" violates not-null constraint"
        )
        .detail(format!("Failing row contains ({}).", shown.collect::<Vec<_>>().join(", "))))
    }
}

pub(super) fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}
