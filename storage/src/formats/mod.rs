//! File formats. A [`Format`] opens one version of one file, and the [`FileReader`] that it gives reads columns.

mod arrow;
mod csv;
mod excel;
mod json;
mod limit;
mod orc;
mod parquet;
mod text;

use serde::{Deserialize, Serialize};
use wimble_sql::{Field, Result, Type, Value};

pub use self::arrow::types::locate;
pub use self::csv::{COLUMNS_ARRAY, COLUMNS_ARRAY_OPTION};
pub use self::orc::Orc;
pub use self::parquet::Parquet;
pub use self::text::source::Text;
pub(crate) use self::text::source::zip_member;
use crate::chunk::Chunk;
pub use crate::opening::Opening;

/// Each format's name in the `type` option, and its extensions.
pub(crate) const FORMATS: &[(&str, &[&str], &dyn Format)] = &[
    ("parquet", &["parquet", "parq", "pq"], &Parquet),
    ("json", &["json", "jsonl", "ndjson", "geojson"], &json::Json),
    ("text", &["csv", "csvh", "tsv", "tab", "tbl", "psv"], &csv::Csv),
    ("excel", &["xlsx", "xlsm"], &excel::Excel),
    ("avro", &["avro"], &arrow::Avro),
    ("arrow", &["arrow", "arrows", "feather", "ipc"], &arrow::Ipc),
    ("orc", &["orc"], &Orc),
];

/// Extensions that may follow a format's own. The format unpacks the file.
pub const COMPRESSION_EXTENSIONS: &[&str] = &["gz", "zst", "bz2", "zip"];

/// Splits a file's name into its stem and its format's extension, leaving out that of any compression.
pub fn split_extension(name: &str) -> (&str, &str) {
    match name.rsplit_once('.') {
        Some((rest, last)) if COMPRESSION_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(last)) => {
            rest.rsplit_once('.').unwrap_or((rest, last))
        }
        parts => parts.unwrap_or((name, "")),
    }
}

/// The place in [`FORMATS`] of the format that a file's name calls for.
pub(crate) fn by_extension(name: &str) -> Option<usize> {
    with_extension(split_extension(name).1)
}

/// A format also goes by its extensions, as `csv` for `text`.
pub(crate) fn by_name(name: &str) -> Option<usize> {
    FORMATS.iter().position(|(known, ..)| known.eq_ignore_ascii_case(name)).or_else(|| with_extension(name))
}

fn with_extension(extension: &str) -> Option<usize> {
    FORMATS.iter().position(|(_, known, _)| known.iter().any(|known| known.eq_ignore_ascii_case(extension)))
}

pub trait Format: Sync {
    /// The names of its options, apart from `type` and `schema`.
    fn options(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether opening a file takes a pass over all of it, which a preview may cut short.
    fn needs_pass(&self) -> bool {
        false
    }

    /// May use the current rayon pool. The reader is kept for as long as the file and the options stay the same.
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>>;
}

/// A column or a field of a struct, and the type to read it as.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// Exact names, from the top level down through structs.
    pub path: Vec<String>,
    /// The table's type: the file's own merged with other files', or a declared one. It has no `Unknown` in it.
    pub ty: Type,
}

/// How a file names a column, or a field within one.
pub struct Outline {
    pub name: String,
    pub id: Option<i32>,
    /// Those of the struct that it is, or that its lists or maps hold.
    pub fields: Vec<Outline>,
}

fn outlines(fields: &[Field]) -> Vec<Outline> {
    let within = |field: &Field| outlines(field.ty.leaf().fields().unwrap_or_default());
    fields.iter().map(|field| Outline { name: field.name.clone(), id: None, fields: within(field) }).collect()
}

/// What a file's metadata says of one column of one split. Values are of the column's type.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// No value is below it, though none need equal it.
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub nulls: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SkippedRow {
    pub line: u64,
    pub problem: String,
    /// The start of the row.
    pub text: String,
}

/// It holds no descriptor and little memory, since a table may have very many.
pub trait FileReader: Send + Sync {
    /// Names are distinct. What is always NULL has type `Unknown`.
    fn fields(&self) -> &[Field];

    fn outlines(&self) -> Vec<Outline> {
        outlines(self.fields())
    }

    /// The exact number of rows in each split.
    fn split_rows(&self) -> &[usize];

    /// A chunk for each column. The file has each of them, with a type other than `Unknown`.
    /// This must not use rayon: other threads of the pool may be waiting for the result.
    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>>;

    fn summary(&self, _split: usize, _column: &Column) -> Summary {
        Summary::default()
    }

    /// False only if no row of the split has this value. It may do a little I/O.
    fn may_contain(&self, _split: usize, _column: &Column, _value: &Value) -> Result<bool> {
        Ok(true)
    }

    /// Whether it describes only the start of the file, as [`Opening::preview_rows`] allows.
    fn is_partial(&self) -> bool {
        false
    }

    /// What each statement that reads the file should be told, such as that rows were skipped.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// The first of the bad rows that were left out on request.
    fn skipped_rows(&self) -> &[SkippedRow] {
        &[]
    }
}
