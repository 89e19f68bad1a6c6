//! A table's rows, to be written again.

use std::sync::Arc;

use wimble_sql::Result;

use super::{RUN_ROWS, Rows, TakeRow};
use crate::table::{Split, Table};

pub struct Scanned {
    table: Arc<dyn Table>,
    splits: Vec<Split>,
    columns: usize,
}

impl Scanned {
    /// All the rows, with the table's first `columns` columns.
    pub fn runs(table: Arc<dyn Table>, columns: usize) -> Result<Vec<Self>> {
        let (mut runs, mut rows) = (Vec::<Self>::new(), 0);
        for split in table.splits(&[])? {
            rows += split.rows;
            match runs.last_mut() {
                Some(run) if rows <= RUN_ROWS => run.splits.push(split),
                _ => {
                    runs.push(Self { table: table.clone(), splits: vec![split], columns });
                    rows = split.rows;
                }
            }
        }
        Ok(runs)
    }
}

impl Rows for Scanned {
    fn each(&self, take: &mut TakeRow) -> Result<()> {
        let paths = Vec::from_iter((0..self.columns as u32).map(|column| vec![column]));
        for split in &self.splits {
            let (chunks, mut row) = (self.table.read(*split, &paths)?, Vec::new());
            for place in 0..split.rows {
                row.clear();
                row.extend(chunks.iter().zip(self.table.fields()).map(|(chunk, field)| chunk.value(place, &field.ty)));
                take(&row)?;
            }
        }
        Ok(())
    }
}
