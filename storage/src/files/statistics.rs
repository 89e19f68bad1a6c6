//! Estimates a column's statistics from the files' metadata and a few evenly spaced splits.

use std::sync::Arc;

use wimble_sql::compare::compare;
use wimble_sql::{Cancel, Class, Datum, Result, Type, Value};

use super::table::{FileTable, Place, TableColumn};
use crate::cache::CachedFile;
use crate::chunk::{Chunk, Data};
use crate::distinct::{self, Sketch};
use crate::formats::Summary;
use crate::plugin::{ColumnStatistics, Source};
use crate::pool;

const SAMPLE_ROWS: usize = 1024;

/// A sample larger than this, of long strings or documents, is not worth keeping.
const SAMPLE_BYTES_MAX: usize = 1 << 20;

/// Splits to read: enough to see values that cluster, and more where they are so small that rows would be few.
const SPLITS_READ: std::ops::RangeInclusive<usize> = 8..=256;
const ROWS_READ_MIN: usize = 16 * SAMPLE_ROWS;

pub(super) fn estimate(table: &FileTable, column: &Arc<TableColumn>) -> Result<ColumnStatistics> {
    let (ty, rows, splits) = (&column.ty, table.rows(), table.places.len());
    if rows == 0 {
        return Ok(ColumnStatistics { distinct: Some(0.0), ..Default::default() });
    }
    let count = (ROWS_READ_MIN * splits / rows).clamp(*SPLITS_READ.start(), *SPLITS_READ.end()).min(splits);
    let read = |at: usize| {
        let place = table.places[at * (splits - 1) / (count - 1).max(1)];
        let chunk = table.load(place, std::slice::from_ref(column))?.0.remove(0);
        Ok((Sketch::new(&chunk), chunk))
    };
    let (sketches, chunks): (Vec<Sketch>, Vec<Arc<Chunk>>) =
        pool::map(0..count, &Cancel::default(), read)?.into_iter().unzip();
    let summary = |place: Place, file: &CachedFile, cached: &_| file.summaries(cached)[place.split].clone();
    let summaries = table.each_cached(table.places.iter().copied(), column, summary);

    let rows_read: usize = chunks.iter().map(|chunk| chunk.rows).sum();
    let nulls_read: usize = chunks.iter().flat_map(|chunk| &chunk.nulls).map(|nulls| nulls.null_count()).sum();
    let null_fraction = match summaries.iter().map(|summary| summary.nulls).sum::<Option<usize>>() {
        Some(nulls) => (nulls as f64 / rows as f64).min(1.0),
        None => nulls_read as f64 / rows_read as f64,
    };
    let sample = sample(&chunks, rows_read, ty);
    let sample_bytes: usize = sample.iter().map(|value| heap_bytes(*value)).sum();
    let sample = if sample_bytes <= SAMPLE_BYTES_MAX { sample } else { Vec::new() };
    let (min, max) = extremes(ty, &summaries, &chunks, &sample).unzip();

    let mut most = rows as f64 * (1.0 - null_fraction);
    let range_is_whole = count == splits || summaries.iter().all(|summary| summary.max.is_some());
    if let (Some(Value::Int(min)), Some(Value::Int(max)), true) = (&min, &max, range_is_whole) {
        most = most.min(max.abs_diff(*min) as f64 + 1.0);
    }
    let distinct = distinct::estimate(&sketches, rows as f64 / rows_read as f64, most);
    let sample = (!sample.is_empty()).then(|| sample.iter().map(|value| value.to_value()).collect());
    Ok(ColumnStatistics { distinct: Some(distinct), null_fraction, min, max, sorted: is_sorted(&chunks), sample })
}

pub(super) fn memory(statistics: &ColumnStatistics) -> usize {
    let sample = statistics.sample.as_deref().unwrap_or_default();
    size_of_val(sample) + sample.iter().map(|value| heap_bytes(value.datum())).sum::<usize>()
}

fn heap_bytes(value: Datum) -> usize {
    if matches!(value, Datum::Text(_) | Datum::Bytes(_)) { value.bytes().len() } else { 0 }
}

/// One row from each of many equal stretches. Which one depends only on the stretch, so columns line up,
/// and is irregular, so that it does not fall in step with periodic data.
fn sample<'a>(chunks: &'a [Arc<Chunk>], rows: usize, ty: &Type) -> Vec<Datum<'a>> {
    let count = SAMPLE_ROWS.min(rows);
    let (mut chunk, mut first_row) = (0, 0);
    let pick = |stretch: usize| {
        let (start, end) = (stretch * rows / count, (stretch + 1) * rows / count);
        let row = start + distinct::hash(stretch) as usize % (end - start);
        while row >= first_row + chunks[chunk].rows {
            first_row += chunks[chunk].rows;
            chunk += 1;
        }
        chunks[chunk].value(row - first_row, ty)
    };
    (0..count).map(pick).collect()
}

fn extremes(ty: &Type, summaries: &[Summary], chunks: &[Arc<Chunk>], sample: &[Datum]) -> Option<(Value, Value)> {
    if ty.class() == Class::Bytes {
        return None;
    }
    let from_metadata = summaries.iter().flat_map(|summary| [&summary.min, &summary.max]).flatten().map(Value::datum);
    let has_values = |chunk: &&Arc<Chunk>| chunk.nulls.as_ref().is_none_or(|nulls| nulls.null_count() < chunk.rows);
    let from_chunks = chunks.iter().filter(has_values).filter_map(|chunk| match chunk.data {
        Data::Int { min, max, .. } if ty.class() == Class::Int => Some([min, max].map(Datum::Int)),
        Data::Int { min, max, .. } => Some([min, max].map(|value| Datum::Wide(value.into()))),
        _ => None,
    });
    let values = from_metadata.chain(from_chunks.flatten()).chain(sample.iter().filter_map(|value| value.non_null()));
    let order = |left: &Datum, right: &Datum| compare(ty, *left, *right);
    Some((values.clone().min_by(order)?.to_value(), values.max_by(order)?.to_value()))
}

fn is_sorted(chunks: &[Arc<Chunk>]) -> bool {
    let ends = |chunk: &Arc<Chunk>| match chunk.data {
        Data::Int { min, max, sorted: true, .. } => Some([min, max]),
        _ => None,
    };
    chunks.iter().map(ends).collect::<Option<Vec<_>>>().is_some_and(|ends| ends.as_flattened().is_sorted())
}
