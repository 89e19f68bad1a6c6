//! A result as a file to save: CSV, JSON or Parquet.

use wimble_sql::{Field, Result, Type, error, json};
use wimble_storage::write::parquet::{Assembler, Encoder as RowGroup};
use wimble_storage::write::{RUN_ROWS, plain_type};

use super::query::{Ending, Form};
use super::reply::{Encoder, Outlet};
use crate::output::distinct_names;
use crate::session::{CopyFormat, Row};

/// A row group also ends once it has this many values, so that a wide result takes no more memory than a narrow one.
const GROUP_VALUES_MAX: usize = 2 << 20;

trait File: Encoder + Default {
    const CONTENT_TYPE: &str;
}

impl<F: File> Form for F {
    const CONTENT_TYPE: &str = <F as File>::CONTENT_TYPE;
    /// To save a result is to run its query again, which must not change anything twice.
    const IS_READ_ONLY: bool = true;

    fn start(_: &str, _: u64, _: &mut Outlet) -> Result<Self> {
        Ok(Self::default())
    }

    fn finish(self, ending: &Ending, _: &mut Outlet) -> Result<()> {
        ending.result.clone()
    }
}

/// For a spreadsheet, which would run text that looks like a formula. Such text gets an apostrophe before it.
pub struct Csv(CopyFormat);

impl Default for Csv {
    fn default() -> Self {
        Self(CopyFormat::csv())
    }
}

impl File for Csv {
    const CONTENT_TYPE: &str = "text/csv; charset=utf-8";
}

impl Encoder for Csv {
    fn describe(&mut self, fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
        // Without the mark, Excel does not read UTF-8.
        out.extend_from_slice("\u{feff}".as_bytes());
        self.0.write_values(fields.len(), &vec![true; fields.len()], out, |column, out| {
            let start = out.len();
            out.extend_from_slice(fields[column].name.as_bytes());
            defuse(start, out);
            true
        });
        Ok(())
    }

    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        // Some spreadsheets also cut a bare value at a semicolon or a tab, and would find a formula after it.
        let is_text: Vec<_> = row.fields.iter().map(|field| !field.ty.is_number()).collect();
        self.0.write_values(row.fields.len(), &is_text, out, |column, out| {
            let start = out.len();
            let is_present = row.write_text(column, out);
            if is_text[column] {
                defuse(start, out);
            }
            is_present
        });
        Ok(())
    }
}

fn defuse(start: usize, out: &mut Vec<u8>) {
    let text = String::from_utf8_lossy(&out[start..]);
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        out.insert(start, b'\'');
    }
}

/// An array of objects, with values as `to_json` has them.
#[derive(Default)]
pub struct JsonArray {
    names: Vec<String>,
    has_rows: bool,
}

impl File for JsonArray {
    const CONTENT_TYPE: &str = "application/json";
}

impl Encoder for JsonArray {
    fn describe(&mut self, fields: &[Field], _: &mut Vec<u8>) -> Result<()> {
        self.names = distinct_names(fields);
        Ok(())
    }

    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(if std::mem::replace(&mut self.has_rows, true) { b",\n{" } else { b"[\n{" });
        for (column, (name, field)) in self.names.iter().zip(row.fields).enumerate() {
            out.extend((column > 0).then_some(b','));
            json::to_json(&Type::Text, name.as_str().into(), row.env, out);
            out.push(b':');
            json::to_json(&field.ty, row.value(column), row.env, out);
        }
        out.push(b'}');
        Ok(())
    }

    fn complete(&mut self, _: &str, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(if self.has_rows { b"\n]\n" } else { b"[]\n" });
        Ok(())
    }
}

#[derive(Default)]
pub struct Parquet {
    fields: Vec<Field>,
    file: Option<Assembler>,
    /// With the count of its rows.
    group: Option<(RowGroup, usize)>,
}

impl File for Parquet {
    const CONTENT_TYPE: &str = "application/vnd.apache.parquet";
}

impl Parquet {
    fn end_group(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if let Some(((mut group, _), file)) = self.group.take().zip(self.file.as_mut()) {
            group.end_group()?;
            out.append(&mut file.add(group)?);
        }
        Ok(())
    }
}

impl Encoder for Parquet {
    fn describe(&mut self, fields: &[Field], _: &mut Vec<u8>) -> Result<()> {
        let plain = |(name, field): (String, &Field)| Field::new(name, plain_type(&field.ty));
        self.fields = distinct_names(fields).into_iter().zip(fields).map(plain).collect();
        self.file = (!fields.is_empty()).then(|| Assembler::new(&self.fields)).transpose()?;
        Ok(())
    }

    fn row(&mut self, row: Row, out: &mut Vec<u8>) -> Result<()> {
        let (group, rows) = self.group.get_or_insert_with(|| (RowGroup::new(&self.fields, "snappy"), 0));
        group.push(&Vec::from_iter((0..self.fields.len()).map(|column| row.value(column))))?;
        *rows += 1;
        let is_full = *rows >= RUN_ROWS || *rows * self.fields.len() >= GROUP_VALUES_MAX || group.has_ended_a_group();
        if is_full { self.end_group(out) } else { Ok(()) }
    }

    fn complete(&mut self, _: &str, out: &mut Vec<u8>) -> Result<()> {
        self.end_group(out)?;
        let file = self.file.take().ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "the query gives no columns"))?;
        out.append(&mut file.finish()?);
        Ok(())
    }
}
