//! A table of rows held in memory, such as a system table.

use std::sync::Arc;

use wimble_sql::{Field, Result, Value, nested};

use crate::builder::ChunkBuilder;
use crate::chunk::Chunk;
use crate::plugin::{ColumnStatistics, Source};
use crate::table::{Bound, ColumnPath, Split, Table, column_type, next_version};

pub struct RowsTable {
    fields: Vec<Field>,
    rows: Vec<Vec<Value>>,
    version: u64,
}

impl RowsTable {
    /// Each row has a value for each field, of that field's type.
    pub fn new(fields: Vec<Field>, rows: Vec<Vec<Value>>) -> Arc<Self> {
        Arc::new(Self { fields, rows, version: next_version() })
    }

    fn chunk(&self, path: &ColumnPath) -> Arc<Chunk> {
        let mut builder = ChunkBuilder::new(column_type(&self.fields, path));
        for row in &self.rows {
            let top = row[path[0] as usize].datum();
            let value = path[1..].iter().try_fold(top, |row, &at| nested::row_items(row.non_null()?).nth(at as usize));
            builder.push(value.into());
        }
        Arc::new(builder.finish())
    }
}

impl Table for RowsTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn splits(&self, _bounds: &[Bound]) -> Result<Vec<Split>> {
        Ok(Vec::from_iter((!self.rows.is_empty()).then_some(Split { id: 0, rows: self.rows.len() })))
    }

    fn read(&self, _split: Split, columns: &[ColumnPath]) -> Result<Vec<Arc<Chunk>>> {
        Ok(columns.iter().map(|path| self.chunk(path)).collect())
    }

    fn pin(&self, splits: &[Split], columns: &[ColumnPath], _: &[ColumnPath]) -> Result<Option<Vec<Vec<Arc<Chunk>>>>> {
        Ok(Some(columns.iter().map(|path| vec![self.chunk(path); splits.len()]).collect()))
    }
}

impl Source for RowsTable {
    fn visible_fields(&self) -> usize {
        self.fields.len()
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn statistics(&self, _column: &ColumnPath) -> Arc<ColumnStatistics> {
        Arc::default()
    }
}
