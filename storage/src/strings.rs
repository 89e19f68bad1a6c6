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

/// A string this short lies within its view.
const INLINE_BYTES_MAX: usize = 12;

#[derive(Default)]
pub struct Strings {
    views: Vec<u128>,
    data: Vec<u8>,
}

/// The view of `value`, which lies at `offset` in the data buffer unless it is short.
#[inline(always)]
fn view(value: &[u8], offset: usize) -> u128 {
    let len = value.len();
    let word = |at: usize| u128::from(u32::from_le_bytes(value[at..at + 4].try_into().expect("four bytes")));
    // Overlapping loads spare a call to `memcpy`.
    let body = match len {
        0 => 0,
        1..4 => [0, len / 2, len - 1].iter().fold(0, |body, &at| body | u128::from(value[at]) << (8 * at)),
        4..=INLINE_BYTES_MAX => {
            let (middle, last) = ((len - 4).min(4), len - 4);
            u128::from((word(0) | word(middle) << (8 * middle)) as u64) | word(last) << (8 * last)
        }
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
        let view = self.store(value);
        self.views.push(view);
    }

    /// Adds empty strings.
    pub fn lengthen(&mut self, len: usize) {
        self.views.resize(len, 0);
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: &[u8]) {
        self.views[index] = self.store(value);
    }

    #[inline(always)]
    fn store(&mut self, value: &[u8]) -> u128 {
        let view = view(value, self.data.len());
        if value.len() > INLINE_BYTES_MAX {
            self.data.extend_from_slice(value);
        }
        view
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
    /// Each with half of its string's hash, which spares looking at the strings when the table grows.
    codes: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// The table looks at both ends of a hash.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    pub fn len(&self) -> usize {
        self.strings.len()
    }

    #[inline(always)]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        let Self { strings, codes, hasher } = &*self;
        let wanted = view(value, 0);
        let (hash, found);
        if is_inline(wanted) {
            hash = hasher.hash_one(wanted) as u32;
            found = codes.find(spread(hash), |&(code, _)| strings.views[code as usize] == wanted);
        } else {
            hash = hasher.hash_one(value) as u32;
            found = codes.find(spread(hash), |&(code, held_hash)| {
                held_hash == hash && {
                    let held = strings.views[code as usize];
                    held as u64 == wanted as u64 && strings.data[Strings::range(held)] == *value
                }
            });
        }
        found.map(|&(code, _)| code).unwrap_or_else(|| self.add(value, hash))
    }

    #[inline(never)]
    fn add(&mut self, value: &[u8], hash: u32) -> u32 {
        let code = self.strings.len() as u32;
        self.codes.insert_unique(spread(hash), (code, hash), |&(_, hash)| spread(hash));
        self.strings.push(value);
        code
    }

    pub fn into_strings(self) -> Strings {
        self.strings
    }
}
