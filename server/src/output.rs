//! Prints results for `wimble query`.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Deserialize;
use unicode_width::UnicodeWidthStr;
use wimble_sql::{Field, Result, SqlError, Type, error, json};

use crate::session::{CopyFormat, Formats, Heading, Notice, Row, Sink};

const PRINT_BYTES: usize = 64 << 10;
/// A table's widths come from a page of rows, so that a long result streams in bounded memory.
const PAGE_ROWS: usize = 10_000;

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

pub struct Printer {
    format: Format,
    buffer: Vec<u8>,
    table: Option<Table>,
    /// Whoever read the output has stopped, as `head` does. That is no failure.
    closed: bool,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, buffer: Vec::new(), table: None, closed: false }
    }

    pub fn finish(self, sql: &str, result: Result<()>) -> ExitCode {
        match result {
            Err(error) if !self.closed => {
                self.report("ERROR", &error, sql);
                ExitCode::FAILURE
            }
            _ => ExitCode::SUCCESS,
        }
    }

    fn report(&self, severity: &str, report: &SqlError, sql: &str) {
        let mut text = format!("{severity} {report}\n");
        if let Some((at, _)) =
            report.position.and_then(|position| sql.char_indices().chain([(sql.len(), ' ')]).nth(position - 1))
        {
            let before = sql[..at].rsplit('\n').next().unwrap_or_default();
            let lead = format!("LINE {}: {}", sql[..at].matches('\n').count() + 1, before.replace('\t', " "));
            text += &format!("{lead}{}\n{}^\n", sql[at..].lines().next().unwrap_or_default(), " ".repeat(lead.width()));
        }
        text.extend(report.detail.iter().map(|detail| format!("DETAIL: {detail}\n")));
        text.extend(report.hint.iter().map(|hint| format!("HINT: {hint}\n")));
        text.extend(report.context.iter().map(|context| format!("CONTEXT: {context}\n")));
        _ = io::stderr().write_all(text.as_bytes());
    }

    fn print_if_over(&mut self, bytes: usize) -> Result<()> {
        if self.buffer.len() <= bytes {
            return Ok(());
        }
        let written = io::stdout().write_all(&self.buffer).and_then(|()| io::stdout().flush());
        self.buffer.clear();
        self.closed = written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        written.map_err(|error| error!(IO_ERROR, "could not write the output: {error}"))
    }
}

impl Sink for Printer {
    fn describe(&mut self, fields: &Heading, _: &Formats) -> Result<()> {
        match self.format {
            Format::Table => self.table = Some(Table { fields: fields.to_vec(), page: Vec::new(), rows: 0 }),
            Format::Csv => CopyFormat::csv().write_header(fields, &mut self.buffer),
            Format::Json => {}
        }
        Ok(())
    }

    fn row(&mut self, row: Row, _: &Formats) -> Result<()> {
        match &mut self.table {
            Some(table) => table.push(row, &mut self.buffer),
            None if self.format == Format::Csv => CopyFormat::csv().write_line(row, &mut self.buffer),
            None => write_object(row, &mut self.buffer),
        }
        self.print_if_over(PRINT_BYTES)
    }

    fn start_copy(&mut self, _columns: usize, _binary: bool) -> Result<()> {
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

    fn complete(&mut self, _tag: Option<String>) -> Result<()> {
        if let Some(mut table) = self.table.take() {
            table.write_page(&mut self.buffer);
            self.buffer.extend(format!("({} row{})\n", table.rows, if table.rows == 1 { "" } else { "s" }).bytes());
        }
        self.print_if_over(0)
    }

    fn notice(&mut self, notice: &Notice) {
        self.report(notice.severity.name(), &notice.report, "");
    }
}

fn write_object(row: Row, out: &mut Vec<u8>) {
    out.push(b'{');
    for (column, field) in row.fields.iter().enumerate() {
        if column > 0 {
            out.push(b',');
        }
        json::to_json(&Type::Text, field.name.as_str().into(), row.env, out);
        out.push(b':');
        let start = out.len();
        json::to_json(&field.ty, row.value(column), row.env, out);
        // A `json` value keeps the line breaks that it was written with, and they can only be white space.
        out[start..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    }
    out.extend(b"}\n");
}

struct Table {
    fields: Vec<Field>,
    page: Vec<Vec<String>>,
    rows: u64,
}

impl Table {
    fn push(&mut self, row: Row, out: &mut Vec<u8>) {
        if self.page.len() == PAGE_ROWS {
            self.write_page(out);
        }
        let cell = |column| {
            let mut text = Vec::new();
            row.write_text(column, &mut text);
            printable(&String::from_utf8_lossy(&text))
        };
        self.page.push((0..self.fields.len()).map(cell).collect());
        self.rows += 1;
    }

    fn write_page(&mut self, out: &mut Vec<u8>) {
        let names: Vec<_> = self.fields.iter().map(|field| printable(&field.name)).collect();
        let width = |column: usize| self.page.iter().chain([&names]).map(|row| row[column].width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..names.len()).map(width).collect();
        let line = |cells: &[String], indent: &dyn Fn(usize, usize) -> usize| {
            let pad = |(column, cell): (usize, &String)| {
                let spare = widths[column] - cell.width();
                let left = indent(column, spare);
                format!(" {}{cell}{} ", " ".repeat(left), " ".repeat(spare - left))
            };
            format!("{}\n", cells.iter().enumerate().map(pad).collect::<Vec<_>>().join("|").trim_end())
        };
        out.extend(line(&names, &|_, spare| spare / 2).bytes());
        out.extend(widths.iter().map(|width| "-".repeat(width + 2)).collect::<Vec<_>>().join("+").bytes());
        out.push(b'\n');
        for row in std::mem::take(&mut self.page) {
            out.extend(line(&row, &|column, spare| if self.fields[column].ty.is_number() { spare } else { 0 }).bytes());
        }
    }
}

/// Spells out control characters, which would break the table or act on the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}
