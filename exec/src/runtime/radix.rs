//! A stable sort by unsigned words, which deals them out by their highest bits that differ.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::key_set::PARALLEL_ROWS_MIN;

/// Fewer entries than this are compared.
const DEALT_ENTRIES_MIN: usize = 48;
/// The counts, and a cache line of each bucket, stay in the second-level cache.
const DIGIT_BITS_MAX: u32 = 11;

/// Once `canceled` is set, it leaves some entries in place of others.
pub fn sort<T: Copy + Send + Sync>(entries: &mut [(u64, T)], canceled: &AtomicBool) {
    if entries.len() < DEALT_ENTRIES_MIN {
        entries.sort_by_key(|entry| entry.0);
    } else if !entries.is_sorted_by_key(|entry| entry.0) {
        let mut spare = entries.to_vec();
        deal(&mut spare, entries, true, canceled);
    }
}

/// Sorts `entries`, with as many `spare`. The result is left in the spare ones if `ends_in_spare`.
fn deal<T: Copy + Send + Sync>(
    entries: &mut [(u64, T)],
    spare: &mut [(u64, T)],
    ends_in_spare: bool,
    canceled: &AtomicBool,
) {
    if canceled.load(Relaxed) {
        return;
    }
    let ends = |(min, max): (u64, u64), entry: &(u64, T)| (min.min(entry.0), max.max(entry.0));
    let (min, max) = if entries.len() < DEALT_ENTRIES_MIN { (0, 0) } else { entries.iter().fold((u64::MAX, 0), ends) };
    if min == max {
        entries.sort_by_key(|entry| entry.0);
        if ends_in_spare {
            spare.copy_from_slice(entries);
        }
        return;
    }
    let digit_bits = (entries.len().ilog2() - 2).min(DIGIT_BITS_MAX);
    let shift = ((max - min).ilog2() + 1).saturating_sub(digit_bits);
    let digit = |entry: &(u64, T)| ((entry.0 - min) >> shift) as usize;
    let mut places = vec![0; digit(&(max, entries[0].1)) + 1];
    entries.iter().for_each(|entry| places[digit(entry)] += 1);
    places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
    for entry in &*entries {
        spare[places[digit(entry)]] = *entry;
        places[digit(entry)] += 1;
    }

    let (is_large, mut rest, mut start) = (entries.len() >= PARALLEL_ROWS_MIN * 4, (spare, entries), 0);
    let buckets = places.into_iter().filter_map(|end| {
        let len = end - std::mem::replace(&mut start, end);
        rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len)).filter(|_| len > 0)
    });
    let finish = |(bucket, spare)| deal(bucket, spare, !ends_in_spare, canceled);
    if is_large { buckets.collect::<Vec<_>>().into_par_iter().for_each(finish) } else { buckets.for_each(finish) }
}
