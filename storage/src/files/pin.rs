//! Loads a scan's columns whole, and gives each string column one dictionary or none.
//!
//! Re-encoded chunks replace those in the cache, so the next scan finds the work done.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::Array;
use wimble_sql::{Cancel, Class, Result, SqlState};

use super::table::{FileTable, Place, TableColumn};
use crate::chunk::Chunk;
use crate::dictionary::{self, Merge};
use crate::pool;
use crate::table::{ColumnPath, Split};

/// Chunks by column and split.
type Pinned = Vec<Vec<Arc<Chunk>>>;

/// One scan's columns may take this many percent of the budget. The rest is left for its query's own work.
const PINNED_PERCENT_MAX: usize = 55;
/// The scans of all queries together leave one part in this many unpinned.
const UNPINNED_SHARE: usize = 5;

pub fn pin(
    table: &FileTable,
    splits: &[Split],
    paths: &[ColumnPath],
    keys: &[ColumnPath],
    cancel: &Cancel,
) -> Result<Option<Pinned>> {
    let columns: Vec<_> = paths.iter().map(|path| table.column(path)).collect();
    let places: Vec<Place> = splits.iter().map(|split| table.places[split.id]).collect();
    let peek = |column: &Arc<TableColumn>| {
        let chunks = table.each_cached(places.iter().copied(), column, |place, _, cached| cached.peek(place.split));
        chunks.into_iter().collect::<Option<Vec<_>>>()
    };
    let pin_all = || {
        let mut pinned = columns
            .iter()
            .map(peek)
            .collect::<Option<_>>()
            .map_or_else(|| load(table, &places, &columns, cancel), Ok)?;
        for ((chunks, column), path) in pinned.iter_mut().zip(&columns).zip(paths) {
            if matches!(column.ty.class(), Class::Text | Class::Bytes) {
                unify(table, splits, column, keys.contains(path), chunks, cancel)?;
            }
        }
        check_room(table, true).map(|()| pinned)
    };
    match pin_all() {
        Err(error) if error.state == SqlState::OUT_OF_MEMORY => Ok(None),
        pinned => pinned.map(Some),
    }
}

fn check_room(table: &FileTable, fits: bool) -> Result<()> {
    if fits && table.budget.make_room(0, UNPINNED_SHARE) { Ok(()) } else { Err(table.budget.exhausted(0)) }
}

fn load(table: &FileTable, places: &[Place], columns: &[Arc<TableColumn>], cancel: &Cancel) -> Result<Pinned> {
    // The first split tells whether the rest are worth trying. Its dictionaries may be those of all.
    let (first, _) = table.load(places[0], columns)?;
    let row_bytes = first.iter().map(|chunk| own_memory(chunk) - size_of::<Chunk>()).sum::<usize>() as f64;
    let rows: usize = places.iter().map(|place| place.rows).sum();
    let bytes = row_bytes / places[0].rows as f64 * rows as f64;
    check_room(table, bytes <= (table.budget.limit() / 100 * PINNED_PERCENT_MAX) as f64)?;
    let splits = pool::map(places, cancel, |&place| {
        let (chunks, are_kept) = table.load(place, columns)?;
        check_room(table, are_kept).map(|()| chunks)
    })?;
    Ok((0..columns.len()).map(|at| splits.iter().map(|split| split[at].clone()).collect()).collect())
}

fn dictionary_memory(chunk: &Chunk) -> usize {
    chunk.dictionary().map_or(0, |dictionary| dictionary.values.get_buffer_memory_size())
}

fn own_memory(chunk: &Chunk) -> usize {
    chunk.memory() - dictionary_memory(chunk)
}

fn unify(
    table: &FileTable,
    splits: &[Split],
    column: &TableColumn,
    is_key: bool,
    chunks: &mut [Arc<Chunk>],
    cancel: &Cancel,
) -> Result<()> {
    let dictionary = |chunk: &Arc<Chunk>| chunk.dictionary().map(Arc::as_ptr);
    let first = chunks.first().and_then(dictionary);
    let rows: usize = splits.iter().map(|split| split.rows).sum();
    let worth_trying = is_key && rows > 2 * column.refused_rows.load(Relaxed);
    if chunks.iter().all(|chunk| dictionary(chunk) == first) && (first.is_some() || !worth_trying) {
        return Ok(());
    }

    // Other cached splits join in. Scans of overlapping splits would otherwise undo each other's work for ever.
    let mut cached =
        table.each_cached(table.places.iter().copied(), column, |place, _, cached| cached.peek(place.split));
    splits.iter().zip(&*chunks).for_each(|(split, chunk)| cached[split.id] = Some(chunk.clone()));
    let (ids, all): (Vec<usize>, Vec<Arc<Chunk>>) =
        cached.into_iter().enumerate().filter_map(|(id, chunk)| Some((id, chunk?))).unzip();
    let replace = |id: usize, chunk: Chunk, bytes, shared| {
        let (place, chunk) = (table.places[id], Arc::new(chunk));
        table.cached(place, column).put(place.split, chunk.clone(), table.budget.reserve(bytes)?, shared);
        Ok(chunk)
    };

    let merge = Merge::new(&all);
    if (worth_trying || merge.surely_pays())
        && let Ok(scratch) = table.budget.reserve(merge.scratch_bytes())
    {
        if let Some(merged) = merge.run(cancel)? {
            drop(scratch);
            let shared = Arc::new(table.budget.reserve(dictionary_memory(&merged[0]))?);
            let replace = |(&id, chunk)| {
                let bytes = own_memory(&chunk);
                replace(id, chunk, bytes, Some(shared.clone()))
            };
            let merged = ids.iter().zip(merged).map(replace).collect::<Result<Vec<_>>>()?;
            for (split, chunk) in splits.iter().zip(chunks) {
                *chunk = merged[ids.partition_point(|&id| id < split.id)].clone();
            }
            return Ok(());
        }
        column.refused_rows.fetch_max(rows, Relaxed);
    }

    let coded = splits.iter().zip(chunks).filter(|(_, chunk)| chunk.dictionary().is_some());
    let expand = |(split, chunk): (&Split, &mut Arc<Chunk>)| {
        let expanded = dictionary::expand(chunk);
        let bytes = expanded.memory();
        replace(split.id, expanded, bytes, None).map(|expanded| *chunk = expanded)
    };
    pool::map(coded, cancel, expand).map(drop)
}
