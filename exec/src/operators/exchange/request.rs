//! What a receiver tells its senders: how it will read, and the keys of its joins. It is little-endian words.

use wimble_planner::physical::Exchange;
use wimble_sql::{Result, SqlError};

use super::Reading;
use crate::run::Run;
use crate::runtime::key_set::{KeySet, Members};
use crate::runtime::memory::Block;

/// A receiver sends at most this much of one filter, to all its senders together. A larger one goes as its range.
const FILTER_BYTES_MAX: usize = 64 << 20;

const READINGS: [Reading; 3] = [Reading::Whole, Reading::AsItComes, Reading::UpToLimit];
const ABSENT: u64 = 0;
const RANGE: u64 = 1;
const BITMAP: u64 = 2;
const BLOOM: u64 = 3;

pub fn write(run: &Run, exchange: &Exchange, reading: Reading, senders: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut push = |words: &[u64]| bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    push(&[READINGS.iter().take_while(|other| **other != reading).count() as u64]);
    let fits = |bits: &Block| bits.bytes() * senders <= FILTER_BYTES_MAX;
    for filter in &exchange.filters {
        let Some(KeySet { min, max, members }) = run.filters.lock().get(filter).cloned() else {
            push(&[ABSENT, 0, 0, 0]);
            continue;
        };
        let (kind, words) = match &members {
            Members::Bitmap(bits) if fits(bits) => (BITMAP, bits.words()),
            Members::Bloom(bits) if fits(bits) => (BLOOM, bits.words()),
            _ => (RANGE, &[][..]),
        };
        push(&[kind, min as u64, max as u64, words.len() as u64]);
        push(words);
    }
    bytes
}

/// Publishes the union of each filter. It may replace this node's own set, since a larger set is as right.
pub fn apply(run: &Run, exchange: &Exchange, requests: &[&[u8]]) -> Result<Reading> {
    let cut_short = || SqlError::internal("a node's request for rows is cut short");
    let mut requests = Vec::from_iter(requests.iter().map(|request| request.as_chunks::<8>().0));
    let take = |request: &mut &[[u8; 8]]| {
        request.split_off_first().map(|word| u64::from_le_bytes(*word)).ok_or_else(cut_short)
    };
    let readings = requests.iter_mut().map(take).collect::<Result<Vec<_>>>()?;
    for filter in &exchange.filters {
        let read = |request: &mut &[[u8; 8]]| {
            let (kind, min, max, len) = (take(request)?, take(request)? as i64, take(request)? as i64, take(request)?);
            let words = request.split_off(..len as usize).ok_or_else(cut_short)?;
            let block = || {
                let mut block = Block::zeroed(run.budget(), size_of_val(words))?;
                block.words_mut().iter_mut().zip(words).for_each(|(word, sent)| *word = u64::from_le_bytes(*sent));
                Ok(block.into())
            };
            let members = match kind {
                ABSENT => return Ok(None),
                BITMAP => block().map(Members::Bitmap),
                BLOOM => block().map(Members::Bloom),
                _ => Ok(Members::All),
            };
            // With no memory for its members, its range still holds.
            Ok(Some(KeySet { min, max, members: members.unwrap_or_else(|_: SqlError| Members::All) }))
        };
        if requests.len() > 1 {
            // They are those of this node alone.
            run.key_values.lock().remove(filter);
        }
        let sets = requests.iter_mut().map(read).collect::<Result<Vec<_>>>()?;
        match sets.into_iter().collect::<Option<Vec<_>>>().map(|sets| KeySet::union(run, sets)).transpose()? {
            Some(union) => run.filters.lock().insert(*filter, union),
            None => run.filters.lock().remove(filter),
        };
    }
    READINGS.get(readings[0] as usize).copied().ok_or_else(cut_short)
}
