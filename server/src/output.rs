//! Prints results for `wimble query` and `wimble shell`.

mod meter;
mod table;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use serde::Deserialize;
use unicode_width::UnicodeWidthStr;
use wimble_sql::{Arena, Datum, Env, Field, Result, SqlError, Type, error, json};

pub use self::meter::Meter;
use self::table::{Table, printable};
use crate::session::{CopyFormat, Formats, Heading, Notice, Row, Sink};

const PRINT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Aligned, as psql prints it
    #[default]
    Table,
    /// With a header line
    Csv,
    /// One object on each line
    Json,
}

#[derive(Default)]
pub struct Printer {
    pub format: Format,
    /// Whether a table has a line for each value. `None` says so only for one that the terminal is too narrow for.
    pub expanded: Option<bool>,
    /// Whether it says what a statement that gives no rows has done.
    pub shows_tags: bool,
    /// Takes the place of standard output.
    pub file: Option<File>,
    pub meter: Arc<Meter>,
    /// Whoever read the output has stopped, as `head` does. That is no failure.
    pub is_closed: bool,
    buffer: Vec<u8>,
    /// Those of the result that is being printed.
    fields: Option<Vec<Field>>,
    table: Option<Table>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// Reports a statement's error, if it has one, and says whether all is well. `sql` starts on `first_line`.
    pub fn conclude(&mut self, result: Result<()>, sql: &str, first_line: usize) -> bool {
        (self.buffer, self.fields, self.table) = Default::default();
        result.inspect_err(|error| self.report("ERROR", error, sql, first_line)).is_ok() || self.is_closed
    }

    pub fn report(&self, severity: &str, report: &SqlError, sql: &str, first_line: usize) {
        let mut text = format!("{severity} {report}\n");
        let mut places = sql.char_indices().map(|(at, _)| at).chain([sql.len()]);
        if let Some(at) = report.position.and_then(|position| places.nth(position.checked_sub(1)?)) {
            let before = sql[..at].rsplit('\n').next().unwrap_or_default();
            let lead = format!("LINE {}: {before}", sql[..at].matches('\n').count() + first_line).replace('\t', " ");
            let rest = sql[at..].lines().next().unwrap_or_default().replace('\t', " ");
            text += &format!("{lead}{rest}\n{}^\n", " ".repeat(printable(&lead).width()));
        }
        text.extend(report.detail.iter().map(|detail| format!("DETAIL: {detail}\n")));
        text.extend(report.hint.iter().map(|hint| format!("HINT: {hint}\n")));
        text.extend(report.context.iter().map(|context| format!("CONTEXT: {context}\n")));
        // A message may quote a file's data.
        let text: String = text.lines().map(|line| printable(line) + "\n").collect();
        if !self.is_closed {
            _ = self.meter.paused(|| io::stderr().write_all(text.as_bytes()));
        }
    }

    pub fn print_line(&mut self, line: &str) -> Result<()> {
        self.buffer.extend([line.as_bytes(), b"\n"].concat());
        self.print_if_over(0)
    }

    fn print_if_over(&mut self, bytes: usize) -> Result<()> {
        if self.buffer.len() <= bytes {
            return Ok(());
        }
        let print = || io::stdout().write_all(&self.buffer).and_then(|()| io::stdout().flush());
        let written = match &mut self.file {
            Some(file) => file.write_all(&self.buffer),
            None if io::stdout().is_terminal() => self.meter.paused(print),
            None => print(),
        };
        self.buffer.clear();
        self.is_closed = written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        written.map_err(|error| error!(IO_ERROR, "could not write the output: {error}"))
    }

    pub fn start_rows(&mut self, mut fields: Vec<Field>) {
        match self.format {
            Format::Table => {
                let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|_| self.file.is_none());
                let width = size.map(|size| size.ws_col.into()).filter(|width| *width > 0);
                self.table = Some(Table::new(&fields, width, self.expanded));
            }
            Format::Csv => CopyFormat::csv().write_header(&fields, &mut self.buffer),
            Format::Json => distinct_names(&fields).into_iter().zip(&mut fields).for_each(|(name, it)| it.name = name),
        }
        self.fields = Some(fields);
    }

    /// A row as a server sends it.
    pub fn text_row(&mut self, values: &[Option<&str>], env: &Env) -> Result<()> {
        let arena = Arena::new();
        let write_json = |column: usize, ty: &Type, out: &mut Vec<u8>| match values[column]
            .map(|text| wimble_sql::io::parse_text(ty, text, env, &arena))
        {
            Some(Ok(value)) => json::to_json(ty, value, env, out),
            _ => json::to_json(&Type::Text, values[column].into(), env, out),
        };
        self.add_row(|column, out| values[column].map(|text| out.extend(text.bytes())).is_some(), write_json, env)
    }

    /// `write_text` gives false for NULL.
    fn add_row(
        &mut self,
        write_text: impl Fn(usize, &mut Vec<u8>) -> bool,
        write_json: impl Fn(usize, &Type, &mut Vec<u8>),
        env: &Env,
    ) -> Result<()> {
        let (fields, out) = (self.fields.as_deref().unwrap_or_default(), &mut self.buffer);
        match &mut self.table {
            Some(table) => table.push(write_text, out),
            None if self.format == Format::Csv => CopyFormat::csv().write_values(fields.len(), &[], out, write_text),
            None => {
                let start = out.len();
                out.push(b'{');
                for (column, field) in fields.iter().enumerate() {
                    out.extend((column > 0).then_some(b','));
                    json::to_json(&Type::Text, Datum::Text(&field.name), env, out);
                    out.push(b':');
                    write_json(column, &field.ty, out);
                }
                // A `json` value keeps the line breaks that it was written with, and they can only be white space.
                out[start..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
                out.extend(b"}\n");
            }
        }
        self.print_if_over(PRINT_BYTES)
    }
}

impl Sink for Printer {
    fn describe(&mut self, fields: &Heading, _: &Formats) -> Result<()> {
        self.start_rows(fields.to_vec());
        Ok(())
    }

    fn row(&mut self, row: Row, _: &Formats) -> Result<()> {
        let write_json = |column, ty: &Type, out: &mut Vec<u8>| json::to_json(ty, row.value(column), row.env, out);
        self.add_row(|column, out| row.write_text(column, out), write_json, row.env)
    }

    fn start_copy(&mut self, _columns: usize, _binary: bool) -> Result<()> {
        self.fields = Some(Vec::new());
        Ok(())
    }

    fn start_copy_in(&mut self, _columns: usize, _binary: bool) -> Result<()> {
        Ok(())
    }

    fn copy_data(&mut self, write: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        write(&mut self.buffer)?;
        self.print_if_over(PRINT_BYTES)
    }

    fn end_copy(&mut self) -> Result<()> {
        Ok(())
    }

    fn complete(&mut self, tag: Option<String>) -> Result<()> {
        self.table.take().into_iter().for_each(|table| table.finish(&mut self.buffer));
        match (self.fields.take(), tag) {
            (None, Some(tag)) if self.shows_tags && self.format == Format::Table => self.print_line(&tag),
            _ => self.print_if_over(0),
        }
    }

    fn notice(&mut self, notice: &Notice) {
        self.report(notice.severity.name(), &notice.report, "", 1);
    }
}

/// Names for the keys of an object. As in Drill, `a` is followed by `a0` and `a1`.
pub fn distinct_names(fields: &[Field]) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().map(|field| field.name.clone()).collect();
    let mut repeats = HashMap::new();
    let name = |Field { name, .. }: &Field| match repeats.get_mut(name) {
        None => {
            repeats.insert(name.clone(), 0usize..);
            name.clone()
        }
        Some(numbers) => {
            numbers.map(|number| format!("{name}{number}")).find(|name| taken.insert(name.clone())).unwrap_or_default()
        }
    };
    fields.iter().map(name).collect()
}
