//! Runs of strings as Arrow views over one data buffer, and a set that numbers distinct ones.
//!
//! Invariant, on which the `unsafe` calls rest: every view in a [`Strings`] was made by [`view`] from bytes
//! that lie at the offset it names in that run's data.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::BinaryViewArray;
use arrow::buffer::Buffer;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// A string this short lies within its view.
const INLINE_BYTES_MAX: usize = 12;

#[derive(Default)]
pub struct Strings {
    views: Vec<u128>,
    data: Vec<u8>,
}

/// The view of `value`, which lies at `offset` in the data buffer unless it is short.
#[inline]
fn view(value: &[u8], offset: usize) -> u128 {
    let len = value.len();
    let word = |at: usize| u128::from(u32::from_le_bytes(value[at..at + 4].try_into().expect("four bytes")));
    // Overlapping loads spare a call to `memcpy`.
    let body = match len {
        0 => 0,
        1..4 => [0, len / 2, len - 1].iter().fold(0, |body, &at| body | u128::from(value[at]) << (8 * at)),
        4..8 => word(0) | word(len - 4) << (8 * (len - 4)),
        8..=INLINE_BYTES_MAX => word(0) | word(4) << 32 | word(len - 4) << (8 * (len - 4)),
        _ => {
            assert!(offset + len <= u32::MAX as usize, "a chunk's strings fit 4 GiB");
            word(0) | (offset as u128) << 64
        }
    };
    body << 32 | len as u128
}

#[inline]
fn is_inline(view: u128) -> bool {
    view as u32 as usize <= INLINE_BYTES_MAX
}

/// Takes a string that follows its length as a little-endian `u32`.
#[inline]
pub fn split_prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    bytes.split_off(..u32::from_le_bytes(*len) as usize)
}

/// The strings at these indexes, or an empty one for `None`. The data is shared.
#[allow(unsafe_code)]
pub fn pick(strings: &BinaryViewArray, indexes: impl Iterator<Item = Option<usize>>) -> BinaryViewArray {
    let views: Vec<u128> = indexes.map(|index| index.map_or(0, |index| strings.views()[index])).collect();
    // SAFETY: each view is empty or one of an array with these same buffers.
    unsafe { BinaryViewArray::new_unchecked(views.into(), strings.data_buffers().to_vec().into(), None) }
}

impl Strings {
    /// No strings yet, but data in which [`Self::push_prefixed`] finds them. Gives `None` if it passes 4 GiB.
    pub fn over(data: Vec<u8>) -> Option<Self> {
        u32::try_from(data.len()).is_ok().then_some(Self { views: Vec::new(), data })
    }

    pub fn reserve(&mut self, strings: usize) {
        self.views.reserve_exact(strings);
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.views.push(view(value, self.data.len()));
        if value.len() > INLINE_BYTES_MAX {
            self.data.extend_from_slice(value);
        }
    }

    /// Appends strings that lie in the data, each after its length as a little-endian `u32`.
    /// Gives `None` if the range ends too soon.
    pub fn push_prefixed(&mut self, range: Range<usize>, count: usize) -> Option<()> {
        let mut rest = &self.data[range.clone()];
        for _ in 0..count {
            let value = split_prefixed(&mut rest)?;
            self.views.push(view(value, range.end - rest.len() - value.len()));
        }
        Some(())
    }

    /// Gives `None` if the data would pass 4 GiB.
    pub fn append(&mut self, other: Self) -> Option<()> {
        u32::try_from(self.data.len() + other.data.len()).ok()?;
        let shift = (self.data.len() as u128) << 96;
        self.data.extend_from_slice(&other.data);
        self.views.extend(other.views.iter().map(|&view| if is_inline(view) { view } else { view + shift }));
        Some(())
    }

    /// Where a string that is not short lies in the data.
    #[inline]
    fn range(view: u128) -> Range<usize> {
        let start = (view >> 96) as usize;
        start..start + view as u32 as usize
    }

    /// The strings that the codes pick, or an empty one for a row that is not valid.
    pub fn gather(self, codes: &[u32], is_valid: impl Fn(usize) -> bool) -> Self {
        let pick = |(row, &code)| if is_valid(row) { self.views[code as usize] } else { 0 };
        Self { views: codes.iter().enumerate().map(pick).collect(), data: self.data }
    }

    #[allow(unsafe_code)]
    pub fn finish(mut self) -> BinaryViewArray {
        self.views.shrink_to_fit();
        if self.views.iter().all(|&view| is_inline(view)) {
            self.data.clear();
        }
        self.data.shrink_to_fit();
        // SAFETY: by the module's invariant, each view is well formed and lies within buffer 0.
        unsafe { BinaryViewArray::new_unchecked(self.views.into(), vec![Buffer::from_vec(self.data)].into(), None) }
    }
}

/// Numbers distinct strings from zero, in the order they are first seen.
#[derive(Default)]
pub struct Interner {
    strings: Strings,
    codes: HashTable<u32>,
    hasher: RandomState,
}

impl Interner {
    pub fn len(&self) -> usize {
        self.strings.len()
    }

    #[inline]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        let Self { strings, codes, hasher } = self;
        let hash_of = |code: &u32| match strings.views[*code as usize] {
            short if is_inline(short) => hasher.hash_one(short),
            long => hasher.hash_one(&strings.data[Strings::range(long)]),
        };
        let wanted = view(value, 0);
        let entry = if value.len() <= INLINE_BYTES_MAX {
            codes.entry(hasher.hash_one(wanted), |&code| strings.views[code as usize] == wanted, hash_of)
        } else {
            let equals = |&code: &u32| {
                let held = strings.views[code as usize];
                held as u64 == wanted as u64 && strings.data[Strings::range(held)] == *value
            };
            codes.entry(hasher.hash_one(value), equals, hash_of)
        };
        match entry {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let code = *entry.insert(strings.len() as u32).get();
                strings.push(value);
                code
            }
        }
    }

    pub fn into_strings(self) -> Strings {
        self.strings
    }
}
