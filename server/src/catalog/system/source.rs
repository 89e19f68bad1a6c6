//! A system table as one statement reads it.

use std::sync::Arc;

use parking_lot::Mutex;
use wimble_sql::compare::compare;
use wimble_sql::{Arena, Cancel, Env, Field, Result, Type, Value, io};
use wimble_storage::builder::ChunkBuilder;
use wimble_storage::chunk::Chunk;
use wimble_storage::plugin::{ColumnStatistics, FileFilter, Source};
use wimble_storage::table::{Bound, ColumnPath, Split, Table, next_version};

use super::{Content, PerTable, Rows, SystemTable, columns, fields};
use crate::catalog::Scope;

/// Far more than any table has. A side that seems large is read last in a join, when the other side's keys can keep
/// files shut. Its rows also keep their order, on which some drivers count.
const ESTIMATED_ROWS_PER_TABLE: usize = 100_000;

pub(super) struct SystemSource {
    fields: Vec<Field>,
    visible_fields: usize,
    cells: Vec<Cell>,
    version: u64,
    /// Set if the rows are made only once a scan says which it needs.
    pending: Option<Pending>,
    /// The rows of each split.
    made: Mutex<Vec<Arc<Rows>>>,
}

/// Where a column's values come from.
enum Cell {
    Constant(Value),
    Place(usize),
}

struct Pending {
    scope: Arc<Scope>,
    content: PerTable,
    /// The tables that the statement may need, each with the values of its key.
    tables: Vec<(u32, Vec<Value>)>,
}

impl SystemSource {
    pub fn open(table: &SystemTable, scope: &Arc<Scope>, env: &Env, filter: Option<FileFilter>) -> Result<Self> {
        let (mut fields, mut cells, mut places) = (Vec::new(), Vec::new(), 0..);
        for (field, constant) in columns(table.columns).chain(columns(table.hidden_columns)) {
            cells.push(match constant {
                None => Cell::Place(places.next().expect("the range has no end")),
                Some("?") => Cell::Constant(Value::Null),
                Some(text) => Cell::Constant(io::parse_text(&field.ty, text, env, &Arena::new())?.to_value()),
            });
            fields.push(field);
        }
        let visible_fields = fields.len() - columns(table.hidden_columns).count();
        if let Some(oid) = table.oid {
            fields.push(Field::new("tableoid", Type::Oid));
            cells.push(Cell::Constant(Value::Int(oid.into())));
        }
        let (pending, made) = match table.content {
            Content::Whole(rows) => (None, vec![Arc::new(rows(scope)?)]),
            Content::PerTable(content) => (Some(Pending::new(scope, content, filter)), Vec::new()),
        };
        Ok(Self { fields, visible_fields, cells, version: next_version(), pending, made: Mutex::new(made) })
    }

    fn chunk(&self, split: Split, path: &ColumnPath) -> Arc<Chunk> {
        let (column, rows) = (path[0] as usize, self.made.lock()[split.id].clone());
        let mut builder = ChunkBuilder::new(&self.fields[column].ty);
        for row in rows.iter() {
            builder.push(match &self.cells[column] {
                Cell::Constant(value) => value.datum(),
                Cell::Place(place) => row[*place].datum(),
            });
        }
        Arc::new(builder.finish())
    }
}

impl Pending {
    fn new(scope: &Arc<Scope>, content: PerTable, filter: Option<FileFilter>) -> Self {
        let keyed = scope.relations().map(|(oid, schema, name)| (oid, (content.key)(oid, schema, name)));
        let (oids, keys): (Vec<_>, Vec<_>) = keyed.unzip();
        let needed =
            filter.map_or_else(|| vec![true; keys.len()], |filter| filter(&fields(content.key_columns), &keys));
        let tables = oids.into_iter().zip(keys).zip(needed).filter_map(|(table, needed)| needed.then_some(table));
        Self { scope: scope.clone(), content, tables: tables.collect() }
    }

    /// The rows of the tables whose keys lie within the bounds.
    fn rows(&self, all_fields: &[Field], bounds: &[Bound]) -> Result<Rows> {
        let key_fields = fields(self.content.key_columns);
        let admits = |key: &[Value], Bound { column, min, max }: &Bound| {
            let field = &all_fields[column[0] as usize];
            key_fields.iter().position(|key| key == field).is_none_or(|place| {
                let order = |limit: &Value| compare(&field.ty, key[place].datum(), limit.datum());
                min.as_ref().is_none_or(|min| order(min).is_ge()) && max.as_ref().is_none_or(|max| order(max).is_le())
            })
        };
        let mut rows = Vec::new();
        for (oid, _) in self.tables.iter().filter(|(_, key)| bounds.iter().all(|bound| admits(key, bound))) {
            self.scope.backend.check_interrupted()?;
            let (schema, name) = self.scope.relation(*oid).expect("it was listed");
            rows.extend((self.content.rows)(&self.scope, *oid, schema, name));
        }
        Ok(rows)
    }
}

impl Table for SystemSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn splits(&self, bounds: &[Bound]) -> Result<Vec<Split>> {
        let new = self.pending.as_ref().map(|pending| pending.rows(&self.fields, bounds)).transpose()?;
        let mut made = self.made.lock();
        made.extend(new.map(Arc::new));
        let id = made.len() - 1;
        Ok(Vec::from_iter(Some(Split { id, rows: made[id].len() }).filter(|split| split.rows > 0)))
    }

    /// It counts one for each table, which is about what a join leaves of them.
    fn rows_to_scan(&self) -> usize {
        self.pending.as_ref().map_or_else(|| self.rows(), |pending| pending.tables.len())
    }

    fn read(&self, split: Split, columns: &[ColumnPath]) -> Result<Vec<Arc<Chunk>>> {
        Ok(columns.iter().map(|path| self.chunk(split, path)).collect())
    }

    fn pin(
        &self,
        splits: &[Split],
        columns: &[ColumnPath],
        _: &[ColumnPath],
        _: &Cancel,
    ) -> Result<Option<Vec<Vec<Arc<Chunk>>>>> {
        Ok(Some(columns.iter().map(|path| splits.iter().map(|split| self.chunk(*split, path)).collect()).collect()))
    }
}

impl Source for SystemSource {
    fn visible_fields(&self) -> usize {
        self.visible_fields
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    fn rows(&self) -> usize {
        match &self.pending {
            Some(pending) => pending.tables.len() * ESTIMATED_ROWS_PER_TABLE,
            None => self.made.lock()[0].len(),
        }
    }

    fn statistics(&self, column: &ColumnPath) -> Arc<ColumnStatistics> {
        let is_key =
            |pending: &&Pending| fields(pending.content.key_columns).contains(&self.fields[column[0] as usize]);
        let distinct = self.pending.as_ref().filter(is_key).map(|pending| pending.tables.len() as f64);
        Arc::new(ColumnStatistics { distinct, ..ColumnStatistics::default() })
    }
}
