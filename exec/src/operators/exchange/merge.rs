//! Merges senders' sorted rows into one order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use wimble_planner::expr::{ColumnId, SortKey};
use wimble_sql::{Result, Type};
use wimble_storage::builder::ChunkBuilder;

use super::Batch;
use crate::run::Run;
use crate::runtime::collector::write_sort_key;

type Receive<'a> = &'a mut dyn FnMut(usize) -> Result<Option<Batch>>;

pub struct Merge {
    types: Vec<Type>,
    /// Each with its column's place.
    keys: Vec<(usize, SortKey)>,
    rows_left: u64,
    /// For each sender, its batch and the next row of that.
    cursors: Vec<Option<(Batch, usize)>>,
    /// The senders whose batches are used up.
    awaited: Vec<usize>,
    /// The key of each other sender's next row.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

impl Merge {
    pub fn new(run: &Run, columns: &[ColumnId], keys: &[SortKey], limit: Option<u64>, senders: usize) -> Self {
        let place = |key: &SortKey| columns.iter().position(|column| key.expr.as_column() == Some(*column));
        Self {
            types: columns.iter().map(|column| run.plan.columns.ty(*column).clone()).collect(),
            keys: keys.iter().map(|key| (place(key).expect("a key is among the columns"), key.clone())).collect(),
            rows_left: limit.unwrap_or(u64::MAX),
            cursors: (0..senders).map(|_| None).collect(),
            awaited: (0..senders).collect(),
            heads: BinaryHeap::new(),
        }
    }

    /// The rows up to the end of some sender's batch.
    pub fn next(&mut self, receive: Receive) -> Result<Option<Batch>> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        while let Some(sender) = self.awaited.pop() {
            self.cursors[sender] = receive(sender)?.map(|batch| (batch, 0));
            self.offer(sender, Vec::new());
        }
        let (mut builders, mut rows) = (Vec::from_iter(self.types.iter().map(ChunkBuilder::new)), 0);
        while self.awaited.is_empty()
            && self.rows_left > 0
            && let Some(Reverse((key, sender))) = self.heads.pop()
        {
            let (batch, row) = self.cursors[sender].as_mut().expect("a sender with a next row has a batch");
            for ((builder, chunk), ty) in builders.iter_mut().zip(&batch.chunks).zip(&self.types) {
                builder.push(chunk.value(*row, ty));
            }
            (*row, rows, self.rows_left) = (*row + 1, rows + 1, self.rows_left - 1);
            if *row == batch.rows { self.awaited.push(sender) } else { self.offer(sender, key) }
        }
        let chunks = builders.into_iter().map(|builder| Arc::new(builder.finish())).collect();
        Ok((rows > 0).then_some(Batch { rows, chunks, _memory: None }))
    }

    fn offer(&mut self, sender: usize, mut key: Vec<u8>) {
        let Some((batch, row)) = &self.cursors[sender] else { return };
        key.clear();
        for (place, SortKey { descending, nulls_first, .. }) in &self.keys {
            let ty = &self.types[*place];
            write_sort_key(ty, batch.chunks[*place].value(*row, ty), *descending, *nulls_first, &mut key);
        }
        self.heads.push(Reverse((key, sender)));
    }
}
