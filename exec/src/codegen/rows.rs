//! Reads and writes stored rows, and feeds one sink from several pipelines.

use std::sync::Arc;

use wimble_ir::{Value, Width};
use wimble_planner::expr::ColumnId;
use wimble_sql::Result;

use super::{Pipeline, Root, Val};
use crate::form::{Form, Nulls, Repr};
use crate::runtime::rows::Field;
use crate::runtime::sink::{Sink, word};
use crate::runtime::source::Sources;
use crate::runtime::task::{Job, slot};
use crate::runtime::{Keep, host};

const APPENDED_BYTES_AHEAD: usize = 128;

/// Evaluates the same things in each pipeline, and converts them to forms that hold them all.
/// The forms are those of stored rows, whose strings are stable.
pub fn agree(
    pipelines: &mut [Pipeline],
    evaluate: impl FnMut(&mut Pipeline) -> Result<Vec<Val>>,
) -> Result<(Vec<Form>, Vec<Vec<Val>>)> {
    let mut vals = pipelines.iter_mut().map(evaluate).collect::<Result<Vec<_>>>()?;
    let merged =
        |index: usize| vals[1..].iter().fold(vals[0][index].form.clone(), |form, vals| form.merge(&vals[index].form));
    let mut forms: Vec<Form> = (0..vals[0].len()).map(merged).collect();
    for (p, vals) in pipelines.iter_mut().zip(&mut vals) {
        vals.iter_mut().zip(&forms).for_each(|(val, form)| *val = p.coerce(val, form));
    }
    for form in &mut forms {
        if let Repr::View { stable } = &mut form.repr {
            *stable = true;
        }
    }
    Ok((forms, vals))
}

type Jobs = Vec<(Arc<Job>, Sources)>;

/// Gives the jobs, and what the strings that they store may point into.
pub fn finish_all(pipelines: Vec<Pipeline>, name: &str, sink: Sink) -> Result<(Jobs, Vec<Keep>)> {
    let (sink, strings) = (Arc::new(sink), pipelines.iter().flat_map(|p| p.strings.iter().cloned()).collect());
    let jobs = pipelines.into_iter().map(|mut p| {
        p.describe(name);
        p.finish(&sink)
    });
    Ok((jobs.collect::<Result<_>>()?, strings))
}

impl Pipeline {
    pub fn load_field(&self, row: Value, field: &Field) -> Val {
        let null = match field.present {
            Some(offset) if field.form.nulls == Nulls::Maybe => {
                self.eq(self.load(Width::U8, self.offset(row, offset)), 0)
            }
            present => self.bool(present.is_some()),
        };
        self.val(&field.form.ty, field.form.repr.clone(), self.load(field.width, self.offset(row, field.offset)), null)
    }

    pub fn store_field(&self, row: Value, field: &Field, val: &Val) {
        self.store(field.width, self.offset(row, field.offset), val.data);
        if let Some(offset) = field.present {
            self.store(Width::U8, self.offset(row, offset), self.not(val.null));
        }
    }

    /// Stores a value in a row of the sink, copying a string that would not outlive its batch.
    pub fn store_kept(&self, row: Value, field: &Field, val: &Val) {
        let Repr::View { stable: false } = val.form.repr else { return self.store_field(row, field, val) };
        let view = self.select(val.null, 0, val.data);
        self.store_field(row, field, &self.val(val.ty(), val.form.repr.clone(), view, val.null));
        self.when(self.is_long(self.halves(view)[0]), || {
            self.call_checked(&host::KEEP_STRING, &[self.offset(row, field.offset)])
        });
    }

    pub fn store_all(&mut self, row: Value, fields: &[Field], vals: &[Val]) {
        for (field, val) in fields.iter().zip(vals) {
            let val = self.fetch(val);
            self.store_kept(row, field, &val);
        }
    }

    /// The address of one of the words that the sink shares with its code.
    pub fn sink_word(&self, offset: usize) -> Value {
        self.hoisted(|| self.offset(self.frame_word(slot::SINK), offset))
    }

    /// The address of a new row in one of the sink's partitions.
    pub fn append(&self, partition: Value, width: usize) -> Value {
        let cursor = self.element(self.sink_word(word::CURSORS), partition, word::CURSOR_BYTES);
        let is_full = self.eq(self.load(Width::Int, cursor), self.load(Width::Int, self.offset(cursor, 8)));
        self.when_rarely(is_full, || self.call_checked(&host::ADD_PAGE, &[partition]));
        let row = self.load(Width::Int, cursor);
        self.store(Width::Int, cursor, self.offset(row, width));
        if self.as_constant(partition).is_none() {
            // A processor follows only a few streams by itself.
            self.prefetch(self.offset(row, APPENDED_BYTES_AHEAD.max(2 * width)));
        }
        row
    }

    /// The address of the stored row that the source gave.
    pub fn source_row(&self) -> Root {
        self.root(self.load_element(Width::Int, self.frame_word(slot::INPUT), self.position()))
    }

    pub fn bind_field(&mut self, column: ColumnId, row: Root, field: Field) {
        self.bind(column, move |p| {
            let row = p.import(row);
            Ok(p.load_field(row, &field))
        });
    }

    /// Keeps stored rows alive for this pipeline, and for those after it too if they may point to their strings.
    pub fn keep_rows<'a>(&mut self, keep: impl IntoIterator<Item = Keep>, fields: impl IntoIterator<Item = &'a Field>) {
        match fields.into_iter().any(|field| matches!(field.form.repr, Repr::View { stable: true })) {
            true => self.strings.extend(keep),
            false => keep.into_iter().for_each(|keep| self.keep(keep)),
        }
    }
}
