//! `COPY … FROM STDIN`. The session's thread only finds where records end; the pool parses and encodes them.

mod fields;
mod records;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use wimble_planner::bind;
use wimble_planner::eval::Evaluator;
use wimble_planner::expr::{ColumnId, Expr};
use wimble_planner::parse::{Name, StatementOption, Write};
use wimble_sql::{Arena, Datum, Field, Result, SqlError, Type, bail, cast, error, io};
use wimble_storage::pool;
use wimble_storage::write::{RUN_ROWS, Rows, TakeRow};

use self::fields::{Given, Splitter};
use self::records::Framer;
use super::insert::{Constraints, shorten};
use crate::database::{PartWriter, Relation};
use crate::session::command::Reply;
use crate::session::copy::{Direction, Header, Kind};
use crate::session::{CopyFormat, Session, Sink, client_text};

/// How much of a line or a value an error shows, as in PostgreSQL.
const SHOWN_BYTES_MAX: usize = 100;

/// Where the data comes from.
pub trait CopyInput {
    /// Appends some more of it, or gives false at its end.
    fn read(&mut self, data: &mut Vec<u8>) -> Result<bool>;
}

pub struct Input<R>(pub R);

impl<R: Read> CopyInput for Input<R> {
    fn read(&mut self, data: &mut Vec<u8>) -> Result<bool> {
        let read = self.0.by_ref().take(1 << 20).read_to_end(data);
        read.map(|bytes| bytes > 0).map_err(|error| error!(IO_ERROR, "could not read the input: {error}"))
    }
}

pub struct Load {
    table: Arc<Relation>,
    format: CopyFormat,
    /// The column that each field of a record is for.
    places: Vec<usize>,
    /// For each column, how to make its value if not just by reading it.
    made: Vec<Option<Expr>>,
    /// For each column, if a field can ask for it.
    defaults: Vec<Option<Expr>>,
    constraints: Constraints,
}

/// Whole records.
struct Block {
    load: Arc<Load>,
    data: Vec<u8>,
    records: Vec<Range<usize>>,
    /// The lines, or binary rows, before its data.
    lines_before: u64,
}

impl Session {
    pub(super) fn start_load(
        &mut self,
        write: &Write,
        name: &[Name],
        columns: &[Name],
        options: &[StatementOption],
    ) -> Result<Reply> {
        let table = self.edit(write, |edit| edit.table_to_fill(name, "copy to"))?;
        let places = bind::named_columns(columns, &table.columns, &table.name)?;
        let fields = places.iter().map(|place| &table.columns[*place]).map(|it| Field::new(&it.name, it.ty.clone()));
        let format = CopyFormat::new(options, &Vec::from_iter(fields), Direction::In)?;
        let catalog = self.catalog();
        let loaded = |given: &[usize]| bind::loaded_columns(&table.columns, given, &catalog, &catalog.env);
        let (made, defaults) = (loaded(&places)?, if format.default.is_some() { loaded(&[])? } else { Vec::new() });
        let constraints = Constraints::new(&table, catalog.env.clone());
        Ok(Reply::Load(Arc::new(Load { table, format, places, made, defaults, constraints })))
    }

    /// Gives the count of rows.
    pub(in crate::session) fn load(
        &mut self,
        load: &Arc<Load>,
        input: &mut impl CopyInput,
        sink: &mut impl Sink,
    ) -> Result<u64> {
        sink.start_copy_in(load.places.len(), load.format.kind == Kind::Binary)?;
        let (database, bytes_max) = (self.engine.database.clone(), self.run_bytes_max());
        let (mut writer, mut framer) = (PartWriter::new(&database, &load.table)?, Framer::new(&load.format));
        let (mut block, mut rows) =
            (Block { load: load.clone(), data: Vec::new(), records: Vec::new(), lines_before: 0 }, 0);
        let (mut header, mut memory) = (load.format.header, self.engine.executor.budget.reservation());
        loop {
            let has_more = input.read(&mut block.data)?;
            self.backend.check_interrupted()?;
            let framed = framer.frame(&mut block.data, !has_more, &mut block.records);
            if header != Header::Absent && !block.records.is_empty() {
                block.take_header(std::mem::replace(&mut header, Header::Absent))?;
            }
            if let Err(error) = framed {
                let line = block.line_of(block.records.len(), framer.record_start());
                // An earlier record's error comes first.
                writer.push(block).and_then(|()| writer.finish())?;
                return Err(error.context(format!("COPY {}, line {line}", load.table.name)));
            }
            if !has_more {
                break;
            }
            // Each thread may have a block as large, and its encoded form.
            memory.grow((block.data.len() * (pool::threads() + 2)).saturating_sub(memory.bytes()))?;
            if block.records.len() >= RUN_ROWS || block.data.len() >= bytes_max / 2 && !block.records.is_empty() {
                let lines_before = block.line_of(block.records.len(), framer.record_start()) - 1;
                let (mut data, records) =
                    (Vec::with_capacity(block.data.len() / 8 * 9), Vec::with_capacity(block.records.len()));
                data.extend(block.data.drain(framer.restart()..));
                rows += block.records.len();
                writer
                    .push(std::mem::replace(&mut block, Block { load: load.clone(), data, records, lines_before }))?;
            }
        }
        // psql before 18 sends the line that ends a script's CSV data, which cannot be a row of several columns.
        block.records.pop_if(|record| load.places.len() > 1 && block.data[record.clone()] == *br"\.");
        let last = block.records.len();
        let parts = match (rows, last) {
            (0, 0) => Vec::new(),
            (0, _) => writer.finish_with(block, last)?,
            (_, 0) => writer.finish()?,
            _ => writer.push(block).and_then(|()| writer.finish())?,
        };
        self.append(&load.table, parts)?;
        Ok((rows + last) as u64)
    }
}

impl Block {
    /// The number of the line on which a record starts, from its place among the records and in the data.
    fn line_of(&self, record: usize, start: usize) -> u64 {
        let count = |end| memchr::memchr_iter(end, &self.data[..start]).count();
        let before = match self.load.format.kind {
            Kind::Binary => record,
            _ => Some(count(b'\n')).filter(|lines| *lines > 0).unwrap_or_else(|| count(b'\r')),
        };
        self.lines_before + before as u64 + 1
    }

    fn take_header(&mut self, header: Header) -> Result<()> {
        let (record, Load { table, format, places, .. }) = (&self.data[self.records.remove(0)], &*self.load);
        if header != Header::Matching {
            return Ok(());
        }
        let check = || {
            let (arena, mut names) = (Arena::new(), Vec::new());
            Splitter::new(format).split(client_text(record)?, &arena, |name| names.push(name))?;
            if names.len() != places.len() {
                let (given, wanted) = (names.len(), places.len());
                bail!(BAD_COPY_FILE_FORMAT, "wrong number of fields in header line: got {given}, expected {wanted}");
            }
            for ((given, place), number) in names.into_iter().zip(places).zip(1..) {
                let (wanted, given) = (
                    &table.columns[*place].name,
                    match given {
                        Given::Text(name) if name == table.columns[*place].name => continue,
                        Given::Text(name) => format!("\"{name}\""),
                        _ => format!("null value (\"{}\")", format.null),
                    },
                );
                bail!(
                    BAD_COPY_FILE_FORMAT,
                    "column name mismatch in header line field {number}: got {given}, expected \"{wanted}\""
                );
            }
            Ok(())
        };
        check().map_err(|error| error.context(format!("COPY {}, line 1: \"{}\"", table.name, shown(record))))
    }

    /// Says where in the input an error is: in which record, and in which column and value if it has one.
    #[cold]
    fn locate(&self, error: SqlError, record: usize, value: Option<(usize, Given)>) -> SqlError {
        let (Load { table, format, .. }, range) = (&*self.load, self.records[record].clone());
        let place = format!("COPY {}, line {}", table.name, self.line_of(record, range.start));
        error.context(match value {
            Some((column, Given::Text(text))) => {
                format!("{place}, column {}: \"{}\"", table.columns[column].name, shown(text.as_bytes()))
            }
            Some((column, Given::Binary(_))) => format!("{place}, column {}", table.columns[column].name),
            _ if format.kind == Kind::Binary => place,
            _ => format!("{place}: \"{}\"", shown(&self.data[range])),
        })
    }
}

fn shown(text: &[u8]) -> String {
    shorten(&String::from_utf8_lossy(&text[..text.len().min(2 * SHOWN_BYTES_MAX)]), SHOWN_BYTES_MAX)
}

/// How to read a field as a value of a column.
struct Reading {
    place: usize,
    ty: Type,
    /// The type without a length, if it has one. Reading it as its own would cut a long string.
    unlimited: Option<Type>,
    is_plain_text: bool,
}

impl Rows for Block {
    fn each(&self, take: &mut TakeRow) -> Result<()> {
        /// Rows that share an arena and buffers.
        const STRETCH_ROWS: usize = 512;
        let Load { table, format, places, made, defaults, constraints } = &*self.load;
        let (env, splitter, mut arena) = (&*constraints.env, Splitter::new(format), Arena::new());
        let evaluators =
            |exprs: &[Option<Expr>]| Vec::from_iter(exprs.iter().map(|expr| expr.as_ref().map(Evaluator::new)));
        let (made, defaults) = (evaluators(made), evaluators(defaults));
        let made = Vec::from_iter(made.iter().enumerate().filter_map(|(place, made)| Some((place, made.as_ref()?))));
        let readings = Vec::from_iter(places.iter().map(|&place| {
            let ty = table.columns[place].ty.clone();
            let (unlimited, is_plain_text) = (cast::has_length(&ty).then(|| ty.unconstrained()), ty == Type::Text);
            Reading { place, ty, unlimited, is_plain_text }
        }));
        // One check of the whole block is much quicker than one of each line.
        let text = (format.kind != Kind::Binary).then(|| client_text(&self.data).ok()).flatten();

        for (stretch, records) in self.records.chunks(STRETCH_ROWS).enumerate() {
            arena.reset();
            let (arena, mut given, mut row) = (&arena, Vec::new(), vec![Datum::Null; table.columns.len()]);
            for (range, record) in records.iter().zip(stretch * STRETCH_ROWS..) {
                given.clear();
                let split = match text {
                    _ if format.kind == Kind::Binary => {
                        fields::split_binary(&self.data[range.clone()], &mut given);
                        Ok(())
                    }
                    Some(text) => splitter.split(&text[range.clone()], arena, |field| given.push(field)),
                    None => client_text(&self.data[range.clone()])
                        .and_then(|line| splitter.split(line, arena, |field| given.push(field))),
                };
                split
                    .and_then(|()| self.load.check_count(given.len()))
                    .map_err(|error| self.locate(error, record, None))?;
                for (reading, &field) in readings.iter().zip(&given) {
                    let ty = reading.unlimited.as_ref().unwrap_or(&reading.ty);
                    let mut value = match field {
                        Given::Null => Ok(Datum::Null),
                        Given::Text(text) if reading.is_plain_text => Ok(Datum::Text(text)),
                        Given::Text(text) => io::parse_text(ty, text, env, arena),
                        Given::Binary(bytes) => io::parse_binary(ty, bytes, arena),
                        Given::Default => self.load.default_value(reading.place, &defaults, arena),
                    };
                    if reading.unlimited.is_some() {
                        value = value.and_then(|value| cast::fit_length(&reading.ty, value, env, arena));
                    }
                    row[reading.place] =
                        value.map_err(|error| self.locate(error, record, Some((reading.place, field))))?;
                }
                for (place, evaluator) in &made {
                    let value = evaluator.evaluate(&|ColumnId(read)| row[read as usize], env, arena);
                    row[*place] = value.map_err(|error| self.locate(error, record, None))?;
                }
                constraints.check(&row).map_err(|error| self.locate(error, record, None))?;
                take(&row)?;
            }
        }
        Ok(())
    }
}

impl Load {
    #[inline]
    fn check_count(&self, given: usize) -> Result<()> {
        match self.places.get(given) {
            None if given == self.places.len() => Ok(()),
            _ if self.format.kind == Kind::Binary => {
                bail!(BAD_COPY_FILE_FORMAT, "row field count is {given}, expected {}", self.places.len())
            }
            Some(place) => {
                bail!(BAD_COPY_FILE_FORMAT, "missing data for column \"{}\"", self.table.columns[*place].name)
            }
            None => bail!(BAD_COPY_FILE_FORMAT, "extra data after last expected column"),
        }
    }

    fn default_value<'a>(
        &'a self,
        place: usize,
        defaults: &'a [Option<Evaluator>],
        arena: &'a Arena,
    ) -> Result<Datum<'a>> {
        let column = &self.table.columns[place];
        match &defaults[place] {
            Some(default) if column.default.is_some() => {
                default.evaluate(&|_| Datum::Null, &self.constraints.env, arena)
            }
            _ => Err(error!(BAD_COPY_FILE_FORMAT, "unexpected default marker in COPY data")
                .detail(format!("Column \"{}\" has no default value.", column.name))),
        }
    }
}
