//! One file under a table's columns, which may have been renamed, added, dropped or widened since it was written, and
//! without the rows that were deleted.

use std::sync::Arc;

use wimble_sql::{Class, Datum, Field, Result, SqlError, Type, Value};

use super::planned::PlannedColumn;
use crate::builder::ChunkBuilder;
use crate::chunk::Chunk;
use crate::formats::{Column, FileReader, Outline, Summary, locate};
use crate::store::File;

pub struct Mapped {
    file: File,
    stored: Box<dyn FileReader>,
    fields: Arc<[Field]>,
    origins: Vec<Origin>,
    rows: Vec<usize>,
    /// For each split, places within it, in order. It is empty if there are none at all.
    deleted: Vec<Vec<u32>>,
}

enum Origin {
    Constant(Value),
    Stored {
        name: String,
        /// The table's type, with the file's names for its fields.
        ty: Type,
        fields: Vec<Origin>,
        /// Whether reading it as that type would give other values than the table has.
        is_garbled: bool,
    },
}

/// No file has a field of this name, which therefore reads as NULL.
const ABSENT: &str = "\0";

fn find<'a>(column: &PlannedColumn, outlines: &'a [Outline]) -> Option<&'a Outline> {
    if column.id.is_some() && outlines.iter().any(|outline| outline.id.is_some()) {
        return outlines.iter().find(|outline| outline.id == column.id);
    }
    let named = |is_same: fn(&str, &str) -> bool| {
        outlines.iter().find(|outline| column.stored_names.iter().any(|name| is_same(name, &outline.name)))
    };
    named(str::eq).or_else(|| named(str::eq_ignore_ascii_case))
}

/// A map becomes JSON with the file's own names, so the structs within it must not have changed.
fn is_unchanged(columns: &[PlannedColumn], outlines: &[Outline]) -> bool {
    let is_same = |column: &PlannedColumn| {
        let found = find(column, outlines).filter(|found| found.name.eq_ignore_ascii_case(&column.field.name));
        found.is_some_and(|found| is_unchanged(&column.fields, &found.fields))
    };
    outlines.is_empty() || columns.len() == outlines.len() && columns.iter().all(is_same)
}

fn with_leaf(ty: &Type, leaf: Type) -> Type {
    match ty {
        Type::Array(item) => Type::array(with_leaf(item, leaf)),
        _ => leaf,
    }
}

impl Origin {
    fn new(column: &PlannedColumn, outlines: &[Outline], stored: &[Field]) -> Self {
        let found =
            find(column, outlines).and_then(|it| Some((it, stored.iter().find(|field| field.name == it.name)?)));
        let Some((outline, own)) = found.filter(|(_, own)| own.ty != Type::Unknown) else {
            return Self::Constant(column.default.clone());
        };
        let (name, mut ty, mut fields) = (own.name.clone(), column.field.ty.clone(), Vec::new());
        let is_garbled = match (ty.leaf(), own.ty.leaf()) {
            (Type::Struct(_), Type::Struct(own_fields)) => {
                fields.extend(column.fields.iter().map(|field| Self::new(field, &outline.fields, own_fields)));
                let field = |(origin, column): (&Self, &PlannedColumn)| match origin {
                    Self::Stored { name, ty, .. } => Field::new(name, ty.clone()),
                    Self::Constant(_) => Field::new(ABSENT, column.field.ty.clone()),
                };
                ty = with_leaf(&ty, Type::Struct(fields.iter().zip(&column.fields).map(field).collect()));
                fields.iter().any(|field| matches!(field, Self::Stored { is_garbled: true, .. }))
            }
            (Type::Struct(_), _) => true,
            (Type::Variant, _) => !is_unchanged(&column.fields, &outline.fields),
            (wanted, Type::Bytea) => wanted.class() == Class::Text,
            _ => false,
        };
        Self::Stored { name, ty, fields, is_garbled }
    }
}

enum Reading<'a> {
    Constant(&'a Value),
    Stored(Column),
    /// Impala, for one, does not mark its strings as text.
    Unmarked(Column),
    Refused,
}

impl Mapped {
    pub fn new(
        file: File,
        stored: Box<dyn FileReader>,
        fields: Arc<[Field]>,
        columns: &[PlannedColumn],
        constants: &[(usize, Value)],
    ) -> Self {
        let outlines = stored.outlines();
        let mut origins = Vec::from_iter(columns.iter().map(|column| Origin::new(column, &outlines, stored.fields())));
        constants.iter().for_each(|(place, value)| origins[*place] = Origin::Constant(value.clone()));
        Self { file, rows: stored.split_rows().to_vec(), stored, fields, origins, deleted: Vec::new() }
    }

    pub fn delete(&mut self, mut places: Vec<u64>) {
        places.sort_unstable();
        places.dedup();
        let (mut places, mut start) = (places.into_iter().peekable(), 0);
        for rows in &mut self.rows {
            let end = start + *rows as u64;
            let within = std::iter::from_fn(|| places.next_if(|place| *place < end));
            let within = Vec::from_iter(within.map(|place| (place - start) as u32));
            (*rows, start) = (*rows - within.len(), end);
            self.deleted.push(within);
        }
    }

    fn reading(&self, column: &Column) -> Reading<'_> {
        let (mut origins, mut stored, mut garbled) =
            (&self.origins, Column { path: Vec::new(), ty: Type::Unknown }, false);
        for place in locate(&self.fields, &column.path).0 {
            match origins.get(place) {
                Some(Origin::Stored { name, ty, fields, is_garbled }) => {
                    stored.path.push(name.clone());
                    (origins, stored.ty, garbled) = (fields, ty.clone(), *is_garbled);
                }
                Some(Origin::Constant(value)) => return Reading::Constant(value),
                None => return Reading::Refused,
            }
        }
        match garbled {
            false => Reading::Stored(stored),
            true if matches!(stored.ty, Type::Text | Type::Varchar(_)) => {
                Reading::Unmarked(Column { ty: Type::Bytea, ..stored })
            }
            true => Reading::Refused,
        }
    }

    fn deleted(&self, split: usize) -> &[u32] {
        self.deleted.get(split).map_or(&[], Vec::as_slice)
    }

    fn without_deleted(&self, chunk: Chunk, split: usize, ty: &Type) -> Chunk {
        let (mut deleted, mut builder) = (self.deleted(split).iter().peekable(), ChunkBuilder::new(ty));
        if deleted.peek().is_none() {
            return chunk;
        }
        let kept = (0..chunk.rows).filter(|row| deleted.next_if(|place| **place as usize == *row).is_none());
        kept.for_each(|row| builder.push(chunk.value(row, ty)));
        builder.finish()
    }
}

impl FileReader for Mapped {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn split_rows(&self) -> &[usize] {
        &self.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let readings = Vec::from_iter(columns.iter().map(|column| self.reading(column)));
        let stored = readings.iter().filter_map(|reading| match reading {
            Reading::Stored(column) | Reading::Unmarked(column) => Some(column),
            _ => None,
        });
        let stored = Vec::from_iter(stored);
        let mut chunks = if stored.is_empty() { Vec::new() } else { self.stored.read(split, &stored)? }.into_iter();
        let finish = |(reading, column): (&Reading, &&Column)| {
            let (name, path) = (column.path.join("."), &self.file.path);
            let chunk = match reading {
                Reading::Constant(value) => return Ok(Chunk::constant(&column.ty, value.datum(), self.rows[split])),
                Reading::Refused => {
                    return Err(SqlError::unsupported(format_args!("the way that file \"{path}\" has column \"{name}\""))
                        .detail("A struct has changed within a map or was something else, or nested text is not marked as text."));
                }
                _ => chunks.next().expect("a chunk for each column"),
            };
            let is_text =
                |row| !matches!(chunk.value(row, &Type::Bytea), Datum::Bytes(bytes) if str::from_utf8(bytes).is_err());
            if matches!(reading, Reading::Unmarked(_)) && !(0..chunk.rows).all(is_text) {
                return Err(self.file.damaged(format_args!("expected UTF-8 in column \"{name}\"")));
            }
            Ok(self.without_deleted(chunk, split, &column.ty))
        };
        readings.iter().zip(columns).map(finish).collect()
    }

    fn summary(&self, split: usize, column: &Column) -> Summary {
        match self.reading(column) {
            Reading::Constant(Value::Null) => Summary { nulls: Some(self.rows[split]), ..Summary::default() },
            Reading::Constant(value) => Summary { min: Some(value.clone()), max: Some(value.clone()), nulls: Some(0) },
            Reading::Stored(column) => {
                let summary = self.stored.summary(split, &column);
                Summary {
                    nulls: summary.nulls.filter(|&nulls| nulls == 0 || self.deleted(split).is_empty()),
                    ..summary
                }
            }
            _ => Summary::default(),
        }
    }

    fn may_contain(&self, split: usize, column: &Column, value: &Value) -> Result<bool> {
        match self.reading(column) {
            Reading::Stored(column) => self.stored.may_contain(split, &column, value),
            _ => Ok(true),
        }
    }
}
