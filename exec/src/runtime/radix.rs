//! A stable sort by unsigned words, which deals them out by their highest bits that differ.

use wimble_sql::{Cancel, Result};
use wimble_storage::pool;

use super::rows::Row;

pub type Entry = (u64, Row);

/// Fewer entries than this are compared.
const DEALT_ENTRIES_MIN: usize = 48;
/// The counts, and a cache line of each bucket, stay in the second-level cache.
const DIGIT_BITS_MAX: u32 = 11;
pub const PARALLEL_ENTRIES_MIN: usize = 1 << 17;

pub fn sort(entries: &mut [Entry], cancel: &Cancel) -> Result<()> {
    if entries.len() < DEALT_ENTRIES_MIN {
        entries.sort_by_key(|entry| entry.0);
    } else if !entries.is_sorted_by_key(|entry| entry.0) {
        let mut spare = Vec::with_capacity(entries.len());
        cancel.pass(entries, |stretch| spare.extend_from_slice(stretch))?;
        deal(&mut spare, entries, true, cancel)?;
    }
    Ok(())
}

/// Sorts `entries`, with as many `spare`. The result is left in the spare ones if `ends_in_spare`.
pub fn deal(entries: &mut [Entry], spare: &mut [Entry], ends_in_spare: bool, cancel: &Cancel) -> Result<()> {
    let mut ends = (u64::MAX, 0);
    if entries.len() >= DEALT_ENTRIES_MIN {
        let widen = |(min, max): (u64, u64), entry: &Entry| (min.min(entry.0), max.max(entry.0));
        cancel.pass(entries, |stretch| ends = stretch.iter().fold(ends, widen))?;
    }
    let (min, max) = ends;
    if min >= max {
        entries.sort_by_key(|entry| entry.0);
        if ends_in_spare {
            spare.copy_from_slice(entries);
        }
        return Ok(());
    }
    let digit_bits = (entries.len().ilog2() - 2).min(DIGIT_BITS_MAX);
    let shift = ((max - min).ilog2() + 1).saturating_sub(digit_bits);
    let digit = |entry: &Entry| ((entry.0 - min) >> shift) as usize;
    let mut places = vec![0; digit(&(max, entries[0].1)) + 1];
    cancel.pass(entries, |stretch| stretch.iter().for_each(|entry| places[digit(entry)] += 1))?;
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
    cancel.pass(entries, |stretch| {
        for entry in stretch {
            spare[places[digit(entry)]] = *entry;
            places[digit(entry)] += 1;
        }
    })?;

    let (is_large, mut rest, mut start) = (entries.len() >= PARALLEL_ENTRIES_MIN, (spare, entries), 0);
    let mut buckets = places.into_iter().filter_map(|end| {
        let len = end - std::mem::replace(&mut start, end);
        rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len)).filter(|_| len > 0)
    });
    let finish = |(bucket, spare)| deal(bucket, spare, !ends_in_spare, cancel);
    if is_large { pool::map(buckets, cancel, finish).map(drop) } else { buckets.try_for_each(finish) }
}
