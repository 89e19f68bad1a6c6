//! The tables of an aggregation, and the merging of each thread's groups.
//!
//! A group's row has its states and then its tag: its keys packed into 64 bits if they fit, and otherwise their hash.
//! A thread finds rows through a directory that stays in cache. When that is full it is emptied, and the rows stay
//! in their partitions; so a key may have several rows, which are merged a partition at a time at the end.
//! Where the packed keys are dense there is no directory: each thread has an array with a row for every key.

use std::ops::Range;
use std::sync::Arc;

use wimble_ir::Width;
use wimble_sql::function::{Call, Memo};
use wimble_sql::{Result, Type, compare};

use super::host::{NewAccumulator, accumulator, overflow};
use super::memory::{Block, Strings};
use super::rows::{Field, Row};
use super::sink::{Local, count_rows, pages_of, rows_of, word};
use super::source::Morsel;
use super::{BATCH_ROWS, mix, prefetch};
use crate::form::Repr;
use crate::run::Run;

/// A directory entry is a row's address, under these bits of its hash. Zero is an empty entry.
pub const ENTRY_HASH_SHIFT: u32 = 48;
pub const ENTRY_ADDRESS_MASK: u64 = (1 << ENTRY_HASH_SHIFT) - 1;
/// A hash is shifted left by this much to put bits that neither the slot nor the partition uses in an entry.
pub const HASH_TO_ENTRY_SHIFT: u32 = 8;

const DIRECTORY_ENTRIES_MIN: usize = 4 * BATCH_ROWS;
/// 8 MiB. With its rows, that is about a thread's share of the last-level cache.
const DIRECTORY_ENTRIES_MAX: usize = 1 << 20;

/// How two states of one aggregate combine.
pub enum State {
    Sum(Field),
    /// Keeps the value that is on this side of the other.
    Extreme(Field, std::cmp::Ordering),
    /// Keeps any value that is not NULL.
    Any(Field),
    Boxed(BoxedState),
}

pub struct BoxedState {
    /// Of the accumulator's address in the row.
    pub offset: usize,
    pub new: NewAccumulator,
    pub types: Vec<Type>,
    pub result: Field,
}

pub struct Groups {
    pub width: usize,
    pub tag: Field,
    /// Empty if equal tags mean equal keys.
    pub keys: Vec<Field>,
    pub states: Vec<State>,
    pub run: Arc<Run>,
}

#[inline]
fn entry(hash: u64, row: Row) -> u64 {
    hash << HASH_TO_ENTRY_SHIFT & !ENTRY_ADDRESS_MASK | row.0 as u64
}

#[inline]
fn row_in(entry: u64) -> Row {
    Row((entry & ENTRY_ADDRESS_MASK) as usize)
}

/// Keeps the directory at most half full after another batch.
pub fn make_room(local: &mut Local, tag: &Field, bytes_max: usize) -> Result<()> {
    local.rows_seen += BATCH_ROWS;
    let (words, entries) = (local.words(), local.table.as_ref().map_or(0, |table| table.bytes() / 8));
    let groups = words.word(word::GROUPS) as usize;
    if (groups + BATCH_ROWS) * 2 <= entries {
        return Ok(());
    }
    // Once nearly every row has made a group, a large directory only costs cache misses.
    let keys_repeat = groups * 8 < local.rows_seen * 7;
    let entries_max = (1 << (bytes_max / 8).max(1).ilog2()).clamp(DIRECTORY_ENTRIES_MIN, DIRECTORY_ENTRIES_MAX);
    let grows = entries < entries_max && (!local.has_duplicates || keys_repeat);
    let size = if grows {
        entries * 4
    } else if keys_repeat {
        entries
    } else {
        0
    };
    let size = size.clamp(DIRECTORY_ENTRIES_MIN, entries_max);
    let mut table = Block::zeroed(&local.budget, size * 8)?;
    if grows && !local.has_duplicates {
        let directory = table.words_mut::<u64>();
        for row in (0..local.sink.partitions).flat_map(|partition| local.pages(partition)).flat_map(|page| page.rows())
        {
            let hash = mix(tag.bits(row) as i64);
            let mut slot = hash as usize & (size - 1);
            while directory[slot] != 0 {
                slot = (slot + 1) & (size - 1);
            }
            directory[slot] = entry(hash, row);
        }
    } else {
        words.set_word(word::GROUPS, 0);
        (local.has_duplicates, local.rows_seen) = (true, BATCH_ROWS);
    }
    words.set_word(word::MASK, size as i64 - 1);
    local.set_table(table);
    Ok(())
}

impl Groups {
    /// The groups of one partition of hashed keys.
    pub fn merge_partition(&self, locals: &[Local], partition: usize) -> Result<Morsel> {
        if let [local] = locals
            && !local.has_duplicates
        {
            return self.finish(rows_of(locals, partition));
        }
        let pages = pages_of(locals, partition);
        let mask = (count_rows(&pages) * 2).next_power_of_two() - 1;
        let mut directory = self.run.block((mask + 1) * 8)?;
        let directory = directory.words_mut::<u64>();
        let (mut groups, mut pairs, mut hashes) = (Vec::with_capacity(count_rows(&pages)), Vec::new(), Vec::new());
        for page in pages {
            self.run.checkpoint()?;
            hashes.clear();
            hashes.extend(page.rows().map(|row| mix(self.tag.bits(row) as i64)));
            for (index, (row, &hash)) in page.rows().zip(&hashes).enumerate() {
                const ROWS_AHEAD: usize = 8;
                if let Some(&ahead) = hashes.get(index + ROWS_AHEAD) {
                    prefetch((&raw const directory[ahead as usize & mask]) as usize);
                }
                let (mut slot, own) = (hash as usize & mask, entry(hash, row));
                loop {
                    let found = directory[slot];
                    if found == 0 {
                        directory[slot] = own;
                        break groups.push(row);
                    }
                    if found ^ own <= ENTRY_ADDRESS_MASK && self.have_same_keys(row_in(found), row) {
                        break pairs.push((row_in(found), row));
                    }
                    slot = (slot + 1) & mask;
                }
            }
            self.combine(&pairs)?;
            pairs.clear();
        }
        self.finish(groups)
    }

    /// The groups in one range of the threads' arrays. A row's tag is zero until it has a group.
    pub fn merge_range(&self, locals: &[Local], range: Range<usize>, keeps_empty: bool) -> Result<Morsel> {
        let mut arrays = locals.iter().filter_map(|local| Some(Row(local.table.as_ref()?.address())));
        let Some(first) = arrays.next() else { return Ok(Morsel::default()) };
        let offsets = range.map(|index| index * self.width);
        let mut pairs = Vec::new();
        for other in arrays {
            pairs.clear();
            for offset in offsets.clone() {
                let tag = self.tag.bits(other.at(offset));
                if tag != 0 {
                    self.tag.set_bits(first.at(offset), Some(tag));
                    pairs.push((first.at(offset), other.at(offset)));
                }
            }
            self.combine(&pairs)?;
        }
        let (mut groups, mut kept) = (vec![first; offsets.len() + 1], 0);
        for row in offsets.map(|offset| first.at(offset)) {
            groups[kept] = row;
            kept += usize::from(keeps_empty | (self.tag.bits(row) != 0));
        }
        groups.truncate(kept);
        self.finish(groups)
    }

    #[inline]
    fn have_same_keys(&self, a: Row, b: Row) -> bool {
        self.tag.bits(a) == self.tag.bits(b)
            && self.keys.iter().all(|key| match (key.is_null(a), key.is_null(b)) {
                (false, false) => {
                    key.bits(a) == key.bits(b)
                        || matches!(key.form.repr, Repr::View { .. }) && key.bytes(a) == key.bytes(b)
                }
                (a, b) => a == b,
            })
    }

    /// Takes each pair's second row into its first.
    pub fn combine(&self, pairs: &[(Row, Row)]) -> Result<()> {
        for state in &self.states {
            match state {
                State::Sum(field) => pairs.iter().try_for_each(|&(into, from)| add(field, into, from))?,
                State::Extreme(field, _) | State::Any(field) => {
                    for &(into, from) in pairs.iter().filter(|(_, from)| !field.is_null(*from)) {
                        let wins = |side| compare::compare(&field.form.ty, field.read(from), field.read(into)) == side;
                        if !matches!(state, State::Extreme(_, side) if !field.is_null(into) && !wins(*side)) {
                            field.set_bits(into, Some(field.bits(from)));
                        }
                    }
                }
                State::Boxed(BoxedState { offset, .. }) => {
                    for &(into, from) in pairs {
                        match (accumulator(into.at(*offset)), accumulator(from.at(*offset))) {
                            (Some(into), Some(from)) => into.merge(&**from)?,
                            (None, _) => into.set_word(*offset, from.word(*offset)),
                            (_, None) => {}
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes the results of the boxed accumulators.
    fn finish(&self, rows: Vec<Row>) -> Result<Morsel> {
        let mut strings = Strings::new(self.run.budget());
        for state in &self.states {
            let State::Boxed(BoxedState { offset, new, types, result }) = state else { continue };
            let (memo, empty) = (Memo::default(), new());
            for &row in &rows {
                self.run.env.cancel.check()?;
                let call = Call {
                    args: &[],
                    types,
                    returns: &result.form.ty,
                    env: &self.run.env,
                    arena: &strings.arena,
                    memo: &memo,
                };
                result.write(row, accumulator(row.at(*offset)).map_or(&empty, |state| state).finish(&call)?);
                strings.charge()?;
            }
        }
        Ok(Morsel { rows: rows.into(), _keep: vec![Arc::new(strings)] })
    }
}

#[inline]
fn add(field: &Field, into: Row, from: Row) -> Result<()> {
    if field.is_null(from) {
        return Ok(());
    }
    let (a, b) = (field.bits(into), field.bits(from));
    let sum = match field.form.repr {
        Repr::Int(range) => a.checked_add(b).filter(|sum| (range.min..=range.max).contains(sum)),
        _ => {
            debug_assert_eq!(field.width, Width::Float);
            let [a, b] = [a, b].map(|bits| f64::from_bits(bits as u64));
            (!(a + b).is_infinite() || a.is_infinite() || b.is_infinite()).then(|| (a + b).to_bits().into())
        }
    };
    field.set_bits(into, Some(sum.ok_or_else(|| overflow(&field.form.ty))?));
    Ok(())
}
