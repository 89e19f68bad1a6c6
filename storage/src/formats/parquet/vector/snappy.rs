//! Snappy, up to 32 elements at a time.
//!
//! A stream is a run of elements, each a literal or a copy of earlier output, and each one's start depends on the one
//! before. Columns compress into very short ones, so following that chain is most of a scalar decoder's time. Here
//! every byte of a window is read as if it started an element, and five rounds of pointer doubling find those that do.
//!
//! Invariants, on which the `unsafe` calls rest:
//! 1. A batch is made only where the input has `INPUT_REACH` bytes, and run only where the output has room for
//!    `OUTPUT_REACH`. So each element may move 64 bytes, whatever its length.
//! 2. A batch's copies start within the stream's own output, so the first `length` bytes of each move are initialized.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::hint::black_box;
use std::mem::transmute;
use std::ptr;

use super::Vector;
use crate::lanes::PLACES;
use crate::varint;

const WINDOW: usize = 64;
const BATCH: usize = 32;

/// The longest element of a batch. A longer literal has its length in bytes of its own.
const LONG: usize = 64;
const SHORT: usize = 16;
const LITERAL_TAG_MAX: usize = 60;

const INPUT_REACH: usize = WINDOW + LONG;
const OUTPUT_REACH: usize = BATCH * LONG;

/// No stream grows more than this: three bytes copy 64.
const RATIO_MAX: usize = 22;

impl Vector {
    /// Appends what the stream holds. Gives `None` if it is malformed.
    pub fn decompress_snappy(self, mut input: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let len = usize::try_from(varint::take(&mut input)?).ok().filter(|&len| len <= input.len() * RATIO_MAX)?;
        let (start, end) = (out.len(), out.len() + len);
        out.reserve(len);
        while !input.is_empty() && out.len() < end {
            // SAFETY: `self` proves that the processor has the features.
            unsafe { run_batches(&mut input, out, start) };
            if !input.is_empty() {
                run_element(&mut input, out, start)?;
            }
        }
        (input.is_empty() && out.len() == end).then_some(())
    }
}

fn run_element(input: &mut &[u8], out: &mut Vec<u8>, start: usize) -> Option<()> {
    let tag = usize::from(*input.split_off_first()?);
    let mut number = |bytes| Some(input.split_off(..bytes)?.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte)));
    let (len, offset) = match (tag & 3, (tag >> 2) + 1) {
        (0, len) => {
            let len = if len > LITERAL_TAG_MAX { number(len - LITERAL_TAG_MAX)? + 1 } else { len };
            out.extend_from_slice(input.split_off(..len)?);
            return Some(());
        }
        (1, _) => ((tag >> 2 & 7) + 4, (tag >> 5) << 8 | number(1)?),
        (2, len) => (len, number(2)?),
        (_, len) => (len, number(4)?),
    };
    let from = out.len().checked_sub(offset).filter(|&from| from >= start && offset > 0)?;
    let end = out.len() + len;
    while out.len() < end {
        out.extend_from_within(from..out.len().min(from + end - out.len()));
    }
    Some(())
}

/// The elements that start in one window. Masks have a bit for each.
struct Batch {
    count: usize,
    /// Where each starts and ends in the window.
    tags: [u16; BATCH],
    input_ends: [u16; BATCH],
    /// Where each starts and ends in the batch's output.
    starts: [u16; BATCH],
    ends: [u16; BATCH],
    offsets: [u16; BATCH],
    literals: u32,
    /// Longer than `SHORT`, or a copy that overlaps its own output.
    slow: u32,
    /// Left to [`run_element`].
    unusual: u32,
}

/// Stops at an unusual element, or near the end of the input or of the room for output.
#[target_feature(enable = "avx512vbmi,avx512vl")]
fn run_batches(input: &mut &[u8], out: &mut Vec<u8>, start: usize) {
    let (mut waiting, mut end) = (None::<(Batch, &_)>, out.len());
    loop {
        let window = input.first_chunk::<INPUT_REACH>().filter(|_| out.capacity() - end >= OUTPUT_REACH);
        // Finding a window's elements is one long chain, which the processor follows while it runs the batch before.
        let next = window.map(|window| (Batch::new(window, end - start), window));
        black_box(&next);
        if let Some((batch, window)) = &waiting {
            // SAFETY: see the invariants.
            unsafe { batch.run(batch.count, window, out) };
        }
        let Some((batch, window)) = &next else { return };
        let first_unusual = batch.unusual.trailing_zeros() as usize;
        if first_unusual < batch.count {
            // SAFETY: see the invariants.
            unsafe { batch.run(first_unusual, window, out) };
            *input = &input[batch.tags[first_unusual].into()..];
            return;
        }
        *input = &input[batch.input_ends[batch.count - 1].into()..];
        end += usize::from(batch.ends[batch.count - 1]);
        waiting = next;
    }
}

impl Batch {
    #[inline]
    #[target_feature(enable = "avx512vbmi,avx512vl")]
    fn new(window: &[u8; INPUT_REACH], produced: usize) -> Self {
        // SAFETY: the slice has 64 bytes.
        let load = |bytes: &[u8]| unsafe { _mm512_loadu_si512(bytes[..WINDOW].as_ptr().cast()) };
        // SAFETY: both are 64 plain bytes.
        let array = |words: __m512i| unsafe { transmute::<__m512i, [u16; BATCH]>(words) };
        let (bytes, words) = (|byte| _mm512_set1_epi8(byte), |word: usize| _mm512_set1_epi16(word as i16));

        // A literal takes its tag and its bytes, and a copy of kind 1 or 2 as many bytes after its tag.
        let (tags, places) = (load(window), load(&PLACES));
        let copy_sizes = _mm512_add_epi8(_mm512_and_si512(tags, bytes(3)), bytes(1));
        let upper = _mm512_and_si512(_mm512_srli_epi16::<2>(tags), bytes(63));
        let sizes = _mm512_mask_add_epi8(copy_sizes, _mm512_testn_epi8_mask(tags, bytes(3)), upper, bytes(2));
        let nexts = _mm512_add_epi8(places, sizes);

        // Lane n takes n jumps from the first byte. A jump that would leave the window stays where it is.
        let mut jumps = _mm512_mask_mov_epi8(nexts, _mm512_cmpgt_epu8_mask(nexts, bytes(63)), places);
        let mut found = _mm512_setzero_si512();
        for lanes in [0xaaaa_aaaa, 0xcccc_cccc, 0xf0f0_f0f0, 0xff00_ff00, 0xffff_0000] {
            found = _mm512_mask_permutexvar_epi8(found, lanes, found, jumps);
            jumps = _mm512_permutexvar_epi8(jumps, jumps);
        }
        let pick = |bytes| _mm512_cvtepu8_epi16(_mm512_castsi512_si256(_mm512_permutexvar_epi8(found, bytes)));
        let input_ends = pick(nexts);
        let leaving = _mm512_cmpge_epu16_mask(input_ends, words(WINDOW)) | 1 << (BATCH - 1);

        let (tags, first, second) = (pick(tags), pick(load(&window[1..])), pick(load(&window[2..])));
        let is_kind = |kind| _mm512_cmpeq_epi16_mask(_mm512_and_si512(tags, words(3)), words(kind));
        let (literals, near, upper) = (is_kind(0), is_kind(1), _mm512_srli_epi16::<2>(tags));
        let lengths = _mm512_add_epi16(upper, words(1));
        let lengths = _mm512_mask_add_epi16(lengths, near, _mm512_and_si512(upper, words(7)), words(4));
        let offsets = _mm512_or_si512(first, _mm512_slli_epi16::<8>(_mm512_mask_srli_epi16::<5>(second, near, tags)));
        let ends = running_sums(lengths);

        let reach = words(produced.min(u16::MAX.into()));
        let out_of_reach = _mm512_cmpge_epu16_mask(_mm512_sub_epi16(offsets, words(1)), reach);
        let longer_than = |bytes| _mm512_cmpgt_epu16_mask(lengths, bytes);
        Self {
            count: leaving.trailing_zeros() as usize + 1,
            tags: array(pick(places)),
            input_ends: array(input_ends),
            starts: array(_mm512_sub_epi16(ends, lengths)),
            ends: array(ends),
            offsets: array(offsets),
            literals,
            slow: longer_than(words(SHORT)) | (!literals & longer_than(offsets)),
            unusual: is_kind(3) | (literals & longer_than(words(LITERAL_TAG_MAX))) | (!literals & out_of_reach),
        }
    }

    /// # Safety
    /// None of the first `count` elements may be unusual, and `out` must have room for `OUTPUT_REACH` bytes.
    #[inline]
    #[target_feature(enable = "avx512vbmi,avx512vl")]
    unsafe fn run(&self, count: usize, window: &[u8; INPUT_REACH], out: &mut Vec<u8>) {
        let Some(last) = count.checked_sub(1) else { return };
        let target = out.as_mut_ptr().wrapping_add(out.len());
        let mut sources = [0_usize; BATCH];
        for (part, sources) in sources.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            // SAFETY: the slice has 16 bytes.
            let load = |words: &[u16]| unsafe { _mm_loadu_si128(words[part * 8..][..8].as_ptr().cast()) };
            let wide = |words: &[u16]| _mm512_cvtepu16_epi64(load(words));
            let base = |pointer: *const u8| _mm512_set1_epi64(pointer.expose_provenance() as i64);
            let copies = _mm512_sub_epi64(_mm512_add_epi64(base(target), wide(&self.starts)), wide(&self.offsets));
            let literals = (self.literals >> (part * 8)) as u8;
            let all = _mm512_mask_add_epi64(copies, literals, base(window[1..].as_ptr()), wide(&self.tags));
            // SAFETY: the array has 64 bytes.
            unsafe { _mm512_storeu_si512(sources.as_mut_ptr().cast(), all) };
        }
        let moves = sources[..count]
            .iter()
            .zip(&self.starts)
            .map(|(&source, &start)| (ptr::with_exposed_provenance::<u8>(source), target.wrapping_add(start.into())));
        // SAFETY: see the invariants. What a move writes past its length, the next one overwrites.
        unsafe {
            if self.slow << (BATCH - count) == 0 {
                moves.for_each(|(from, to)| ptr::copy(from, to, SHORT));
            } else {
                for ((from, to), (end, start)) in moves.zip(self.ends.iter().zip(&self.starts)) {
                    match usize::from(end - start) {
                        len if to.addr().wrapping_sub(from.addr()) >= len => ptr::copy(from, to, LONG),
                        len => (0..len).for_each(|at| *to.add(at) = *from.add(at)),
                    }
                }
            }
            out.set_len(out.len() + usize::from(self.ends[last]));
        }
    }
}

/// Each of 32 words plus those before it.
#[inline]
#[target_feature(enable = "avx512bw")]
fn running_sums(words: __m512i) -> __m512i {
    let within_pairs = _mm512_add_epi16(words, _mm512_slli_epi32::<16>(words));
    let (pairs, zeros) = (_mm512_srli_epi32::<16>(within_pairs), _mm512_setzero_si512());
    let sums = _mm512_add_epi32(pairs, _mm512_alignr_epi32::<15>(pairs, zeros));
    let sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<14>(sums, zeros));
    let sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<12>(sums, zeros));
    let before = _mm512_sub_epi32(_mm512_add_epi32(sums, _mm512_alignr_epi32::<8>(sums, zeros)), pairs);
    _mm512_add_epi16(within_pairs, _mm512_or_si512(before, _mm512_slli_epi32::<16>(before)))
}
