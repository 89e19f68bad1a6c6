//! Loads a scan's columns whole, and gives each string column one dictionary or none.
//!
//! Re-encoded chunks replace those in the cache, so the next scan finds the work done.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::Array;
use rayon::prelude::*;
use wimble_sql::{Class, Result, SqlError};

use super::table::{FileTable, Place, TableColumn};
use crate::chunk::Chunk;
use crate::dictionary::{self, Merge};
use crate::table::{ColumnPath, Split};

/// Chunks by column and split, or `None` if they do not fit.
type Pinned = Option<Vec<Vec<Arc<Chunk>>>>;

/// One scan's columns may take this many percent of the budget. The rest is left for its query's own work.
const PINNED_PERCENT_MAX: usize = 55;

pub fn pin(table: &FileTable, splits: &[Split], paths: &[ColumnPath], keys: &[ColumnPath]) -> Result<Pinned> {
    let columns: Vec<_> = paths.iter().map(|path| table.column(path)).collect();
    let places: Vec<Place> = splits.iter().map(|split| table.places[split.id]).collect();
    let peek = |column: &Arc<TableColumn>| {
        let chunks = table.each_cached(places.iter().copied(), column, |place, _, cached| cached.peek(place.split));
        chunks.into_iter().collect::<Option<Vec<_>>>()
    };
    let pinned = match columns.iter().map(peek).collect() {
        None => load(table, &places, &columns)?,
        cached => cached,
    };
    let Some(mut pinned) = pinned else { return Ok(None) };
    for ((chunks, column), path) in pinned.iter_mut().zip(&columns).zip(paths) {
        if matches!(column.ty.class(), Class::Text | Class::Bytes)
            && unify(table, splits, column, keys.contains(path), chunks).is_none()
        {
            return Ok(None);
        }
    }
    Ok(Some(pinned))
}

fn load(table: &FileTable, places: &[Place], columns: &[Arc<TableColumn>]) -> Result<Pinned> {
    // The first split tells whether the rest are worth trying. Its dictionaries may be those of all.
    let (first, _) = table.load(places[0], columns)?;
    let row_bytes = first.iter().map(|chunk| own_memory(chunk) - size_of::<Chunk>()).sum::<usize>() as f64;
    let rows: usize = places.iter().map(|place| place.rows).sum();
    if row_bytes / places[0].rows as f64 * rows as f64 > (table.budget.limit() / 100 * PINNED_PERCENT_MAX) as f64 {
        return Ok(None);
    }
    // An error of `None` stops the other threads when memory runs out.
    let load = |&place: &Place| match table.load(place, columns) {
        Ok((chunks, true)) => Ok(chunks),
        Ok((_, false)) => Err(None),
        Err(error) => Err(Some(error)),
    };
    match places.par_iter().with_max_len(1).map(load).collect::<Result<Vec<_>, Option<SqlError>>>() {
        Ok(splits) => {
            Ok(Some((0..columns.len()).map(|at| splits.iter().map(|split| split[at].clone()).collect()).collect()))
        }
        Err(error) => error.map_or(Ok(None), Err),
    }
}

fn dictionary_memory(chunk: &Chunk) -> usize {
    chunk.dictionary().map_or(0, |dictionary| dictionary.values.get_buffer_memory_size())
}

fn own_memory(chunk: &Chunk) -> usize {
    chunk.memory() - dictionary_memory(chunk)
}

/// Gives `None` if memory runs out.
fn unify(
    table: &FileTable,
    splits: &[Split],
    column: &TableColumn,
    is_key: bool,
    chunks: &mut [Arc<Chunk>],
) -> Option<()> {
    let dictionary = |chunk: &Arc<Chunk>| chunk.dictionary().map(Arc::as_ptr);
    let first = chunks.first().and_then(dictionary);
    let rows: usize = splits.iter().map(|split| split.rows).sum();
    let worth_trying = is_key && rows > 2 * column.refused_rows.load(Relaxed);
    if chunks.iter().all(|chunk| dictionary(chunk) == first) && (first.is_some() || !worth_trying) {
        return Some(());
    }

    // Other cached splits join in. Scans of overlapping splits would otherwise undo each other's work for ever.
    let mut cached =
        table.each_cached(table.places.iter().copied(), column, |place, _, cached| cached.peek(place.split));
    splits.iter().zip(&*chunks).for_each(|(split, chunk)| cached[split.id] = Some(chunk.clone()));
    let (ids, all): (Vec<usize>, Vec<Arc<Chunk>>) =
        cached.into_iter().enumerate().filter_map(|(id, chunk)| Some((id, chunk?))).unzip();
    let replace = |id: usize, chunk: Chunk, bytes, shared| {
        let (place, chunk) = (table.places[id], Arc::new(chunk));
        table.cached(place, column).put(place.split, chunk.clone(), table.budget.reserve(bytes).ok()?, shared);
        Some(chunk)
    };

    let merge = Merge::new(&all);
    if (worth_trying || merge.surely_pays())
        && let Ok(scratch) = table.budget.reserve(merge.scratch_bytes())
    {
        if let Some(merged) = merge.run() {
            drop(scratch);
            let shared = Arc::new(table.budget.reserve(dictionary_memory(&merged[0])).ok()?);
            let replace = |(&id, chunk)| {
                let bytes = own_memory(&chunk);
                replace(id, chunk, bytes, Some(shared.clone()))
            };
            let merged = ids.iter().zip(merged).map(replace).collect::<Option<Vec<_>>>()?;
            for (split, chunk) in splits.iter().zip(chunks) {
                *chunk = merged[ids.partition_point(|&id| id < split.id)].clone();
            }
            return Some(());
        }
        column.refused_rows.fetch_max(rows, Relaxed);
    }

    let coded = splits.par_iter().zip(chunks).filter(|(_, chunk)| chunk.dictionary().is_some());
    coded.try_for_each(|(split, chunk)| {
        let expanded = dictionary::expand(chunk);
        let bytes = expanded.memory();
        *chunk = replace(split.id, expanded, bytes, None)?;
        Some(())
    })
}
