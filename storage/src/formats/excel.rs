//! Excel workbooks. A sheet is written out as delimited text, so it gets the same titles, header and types as CSV.

use std::io::{self, BufReader, Read, Seek, Write};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use wimble_sql::{Result, error};

use super::arrow::guarded;
use super::limit::Limit;
use super::text::shape::COLUMNS_MAX;
use super::text::source::Text;
use super::{FileReader, Format, Opening, csv};
use crate::store::File;

/// As many as a sheet can have.
const ROWS_MAX: u32 = 1 << 20;

const READ_BYTES: usize = 64 << 10;

/// The library holds a style in about this many times the bytes of its text.
const STYLE_WEIGHT: u64 = 16;

/// Sheets compress about 10 times. They are streamed, but a cell of any length is held whole.
const SHEET_RATIO_MAX: u64 = 100;

const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// Doubles below this hold every integer.
const EXACT_INTEGER_MAX: f64 = (1_u64 << 53) as f64;

pub struct Excel;

impl Format for Excel {
    fn options(&self) -> &'static [&'static str] {
        &["sheetName", "headerRow", "extractHeader", "allTextMode"]
    }

    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let wanted = opening.options.get("sheetName").map(str::to_owned);
        let invalid = |_| super::text::invalid_option("headerRow", "the number of rows above the header");
        let first_row = opening.options.get("headerRow").map_or(Ok(0), str::parse).map_err(invalid)?;
        let limit = Limit::of_split(opening.file, opening.budget).advising("Save the sheet as CSV, and query that.");
        let text = Text::rendered(opening.file, move |file, out| {
            if file.size() == 0 {
                return Ok(());
            }
            guarded(file, || {
                let mut stream = BufReader::with_capacity(READ_BYTES, file.stream());
                check_parts(file, &mut stream, &limit)?;
                let mut book = Xlsx::new(stream).map_err(|error| file.failure(&error))?;
                let name = choose_sheet(file, &mut book, wanted.as_deref())?;
                write_sheet(file, &mut book, &name, first_row, out)
            })
        });
        csv::open_sheet(opening, text)
    }
}

/// No part unpacks to more than it says. Damage is left for the workbook's reader to report.
fn check_parts(file: &File, stream: impl Read + Seek, limit: &Limit) -> Result<()> {
    let Ok(mut archive) = zip::ZipArchive::new(stream) else { return Ok(()) };
    let mut held = 0_u64;
    for index in 0..archive.len() {
        let Ok(part) = archive.by_index_raw(index) else { continue };
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        let is_ordinary = part.size() / SHEET_RATIO_MAX <= part.compressed_size().min(file.size());
        if name.ends_with("styles.xml") {
            held = held.saturating_add(part.size().saturating_mul(STYLE_WEIGHT));
        } else if name.ends_with("sharedstrings.xml") || !is_ordinary {
            held = held.saturating_add(part.size());
        }
    }
    limit.check(held)
}

/// Unless one is named, the first visible sheet that has a table in it, and not only notes in one column.
fn choose_sheet(file: &File, book: &mut Xlsx<impl Read + Seek>, wanted: Option<&str>) -> Result<String> {
    let sheets: Vec<_> =
        book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).cloned().collect();
    if let Some(wanted) = wanted {
        let found = sheets.iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let names: Vec<_> = sheets.iter().map(|sheet| format!("'{}'", sheet.name)).collect();
            error!(UNDEFINED_OBJECT, "file \"{}\" has no sheet \"{wanted}\"", file.path)
                .hint(format!("Its sheets are {}.", names.join(", ")))
        });
    }
    let mut first_filled = None;
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let mut cells = book.worksheet_cells_reader(&sheet.name).map_err(|error| file.failure(&error))?;
        let mut first_column = None;
        while let Some(cell) = cells.next_cell().map_err(|error| file.failure(&error))? {
            let (column, value) = (cell.get_position().1, cell.get_value());
            if *value == DataRef::Empty {
                continue;
            }
            first_filled.get_or_insert(sheet);
            let is_text = matches!(value, DataRef::String(_) | DataRef::SharedString(_));
            if !is_text || *first_column.get_or_insert(column) != column {
                return Ok(sheet.name.clone());
            }
        }
    }
    first_filled.or(sheets.first()).map(|sheet| sheet.name.clone()).ok_or_else(|| file.damaged("it has no sheet"))
}

fn write_sheet(
    file: &File,
    book: &mut Xlsx<impl Read + Seek>,
    name: &str,
    first_row: u32,
    out: &mut dyn Write,
) -> Result<()> {
    let mut cells = book.worksheet_cells_reader(name).map_err(|error| file.failure(&error))?;
    let mut last = None;
    while let Some(cell) = cells.next_cell().map_err(|error| file.failure(&error))? {
        let position @ (row, column) = cell.get_position();
        if *cell.get_value() == DataRef::Empty || row < first_row {
            continue;
        }
        if last >= Some(position) || row >= ROWS_MAX || column as usize >= COLUMNS_MAX {
            return Err(file.damaged(format_args!("a cell of row {} is out of place", u64::from(row) + 1)));
        }
        let (last_row, last_column) = last.replace(position).unwrap_or_default();
        let gap = "\n".repeat((row - last_row) as usize)
            + &",".repeat((column - if row == last_row { last_column } else { 0 }) as usize);
        let written = out.write_all(gap.as_bytes()).and_then(|()| write_value(cell.get_value(), out));
        written.map_err(|error| file.failure(&error))?;
    }
    Ok(())
}

fn write_value(value: &DataRef, out: &mut dyn Write) -> io::Result<()> {
    let mut write_text = |text: &str| write!(out, "\"{}\"", text.trim_matches(' ').replace('"', "\"\""));
    match value {
        DataRef::Empty => Ok(()),
        DataRef::SharedString(text) => write_text(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => write_text(text),
        DataRef::Error(error) => write_text(&error.to_string()),
        DataRef::Bool(value) => write!(out, "{value}"),
        DataRef::Int(value) => write!(out, "{value}"),
        DataRef::Float(value) if value.abs() < EXACT_INTEGER_MAX => write!(out, "{value}"),
        DataRef::Float(value) => write!(out, "{value:e}"),
        DataRef::DateTime(value) => write_time(value, out),
    }
}

/// A duration, or a time of day with no date, is written as hours and so reads as text.
fn write_time(value: &ExcelDateTime, out: &mut dyn Write) -> io::Result<()> {
    let fraction = |millis: u64| if millis == 0 { String::new() } else { format!(".{millis:03}") };
    if value.is_duration() || value.as_f64() < 1.0 {
        let sign = if value.as_f64() < 0.0 { "-" } else { "" };
        let millis = (value.as_f64().abs() * MILLIS_PER_DAY).round() as u64;
        let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
        return write!(out, "{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(millis % 1000));
    }
    let (year, month, day, hour, minute, second, millis) = value.to_ymd_hms_milli();
    write!(out, "{year:04}-{month:02}-{day:02}")?;
    if (hour, minute, second, millis) == (0, 0, 0, 0) {
        return Ok(());
    }
    write!(out, " {hour:02}:{minute:02}:{second:02}{}", fraction(millis.into()))
}
