//! A stretch of a file's text with its bitmaps, small enough to stay in the processor's cache.
//!
//! Invariants:
//! 1. The text is UTF-8: a byte that was not is replaced, and its place is noted.
//! 2. Zeros follow the text, and every bitmap marks them, so a search always ends and may load past the end.

use std::ops::Range;

use wimble_sql::Result;

use super::Fault;
use super::marks::{Alphabet, Marks};
use super::source::Text;
use crate::lanes::{BLOCK, Stripe};

/// No token that is cut short fails further than this from the cut.
const CUT_BYTES_MAX: usize = 16;

/// Decimal digits that a double always holds exactly.
const EXACT_DIGITS_MAX: usize = 15;

const POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The memory behind one window after another.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
    is_last: bool,
    invalid: Vec<usize>,
    marks: Marks,
}

impl Buffer {
    pub fn fill(&mut self, text: &Text, offset: u64, size: usize) -> Result<()> {
        let size = text.known_len().map_or(size, |len| size.min(len.saturating_sub(offset) as usize + 1));
        self.bytes.resize(size, 0);
        self.len = text.read(offset, &mut self.bytes)?;
        self.is_last = self.len < size;
        if !self.is_last {
            // The last character may be cut short.
            let tail = self.bytes.iter().rev().take(4).position(|&byte| !(0x80..0xC0).contains(&byte));
            self.len -= tail.map_or(0, |continuations| continuations + 1);
        }
        self.bytes.truncate(self.len);
        self.bytes.resize(self.len.next_multiple_of(BLOCK) + size_of::<Stripe>(), 0);
        self.invalid.clear();
        Ok(())
    }

    pub fn window(&mut self, alphabet: Alphabet) -> Window<'_> {
        let Self { bytes, len, is_last, invalid, marks } = self;
        if simdutf8::basic::from_utf8(bytes).is_err() {
            let mut at = 0;
            for piece in bytes.utf8_chunks() {
                at += piece.valid().len();
                invalid.extend(at..at + piece.invalid().len());
                at += piece.invalid().len();
            }
            invalid.iter().for_each(|&at| bytes[at] = b'?');
        }
        let text = simdutf8::basic::from_utf8(bytes).expect("invalid bytes were replaced");
        marks.mark(text.as_bytes().as_chunks().0, alphabet);
        for map in [&mut marks.stops, &mut marks.quotes] {
            let map = map.as_flattened_mut();
            map[*len / 8] |= 0xFF << (*len % 8);
            map[*len / 8 + 1..].fill(0xFF);
        }
        Window {
            text,
            len: *len,
            is_last: *is_last,
            invalid,
            stops: Bitmap(marks.stops.as_flattened()),
            quotes: Bitmap(marks.quotes.as_flattened()),
            non_digits: Bitmap(marks.non_digits.as_flattened()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Bitmap<'a>(&'a [u8]);

impl Bitmap<'_> {
    /// The marks of at least 57 bytes from `at` on.
    #[inline(always)]
    pub fn bits(self, at: usize) -> u64 {
        u64::from_le_bytes(load(self.0, at / 8)) >> (at % 8)
    }

    /// The first marked byte from `at` on.
    #[inline(always)]
    pub fn next(self, mut at: usize) -> usize {
        loop {
            let bits = self.bits(at);
            if bits != 0 {
                return at + bits.trailing_zeros() as usize;
            }
            at += 56;
        }
    }
}

#[inline(always)]
fn load<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    // Through `u32`, so that the sum cannot overflow and one comparison checks the bounds.
    let at = at as u32 as usize;
    bytes[at..at + N].try_into().expect("the length is N")
}

#[derive(Clone, Copy)]
pub struct Window<'a> {
    text: &'a str,
    pub len: usize,
    /// Whether the file ends where the window does.
    pub is_last: bool,
    /// Where the file's bytes were not UTF-8, in order.
    pub invalid: &'a [usize],
    pub stops: Bitmap<'a>,
    pub quotes: Bitmap<'a>,
    pub non_digits: Bitmap<'a>,
}

impl<'a> Window<'a> {
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes()[at]
    }

    /// Up to 64 bytes from anywhere in the window, with zeros past its end.
    #[inline(always)]
    pub fn load<const N: usize>(&self, at: usize) -> [u8; N] {
        load(self.text.as_bytes(), at)
    }

    #[inline(always)]
    pub fn bytes(&self, span: Range<usize>) -> &'a [u8] {
        &self.text.as_bytes()[span]
    }

    #[inline(always)]
    pub fn text(&self, span: Range<usize>) -> &'a str {
        &self.text[span]
    }

    /// As much of the span as the window has, and then enough to make whole stripes.
    pub fn stripes(&self, span: Range<usize>) -> &'a [Stripe] {
        let len = span.end.min(self.len) - span.start;
        self.bytes(span.start..span.start + len.next_multiple_of(size_of::<Stripe>())).as_chunks().0.as_chunks().0
    }

    pub fn rest(&self, at: usize) -> &'a [u8] {
        self.bytes(at.min(self.len)..self.len)
    }

    /// Whether more of the file follows, and `at` is not before it.
    #[inline(always)]
    pub fn runs_out(&self, at: usize) -> bool {
        at >= self.len && !self.is_last
    }

    /// Whether the fault may go away once more of the file is in view.
    pub fn may_have_cut(&self, fault: Fault) -> bool {
        self.runs_out(fault.at + CUT_BYTES_MAX)
    }

    pub fn first_invalid(&self, span: Range<usize>) -> Option<usize> {
        let first = self.invalid.partition_point(|&at| at < span.start);
        self.invalid.get(first).copied().filter(|&at| at < span.end)
    }

    /// The value of one to eight digits, all at once.
    #[inline(always)]
    fn digits(&self, at: usize, count: usize) -> u64 {
        let word = (u64::from_le_bytes(self.load(at)) << (64 - 8 * count)) & 0x0F0F_0F0F_0F0F_0F0F;
        let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    }

    #[inline(always)]
    pub fn int(&self, span: Range<usize>) -> Option<i64> {
        let is_negative = self.byte(span.start) == b'-';
        let start = span.start + usize::from(is_negative);
        let count = span.end - start;
        if !(1..=8).contains(&count) || self.non_digits.next(start) != span.end {
            return self.text(span).parse().ok();
        }
        let value = self.digits(start, count) as i64;
        Some(if is_negative { -value } else { value })
    }

    /// The quick way with a short number that has no exponent. Gives `None` for anything else.
    #[inline(always)]
    pub fn decimal(&self, span: Range<usize>, mark: u8) -> Option<f64> {
        let is_negative = self.byte(span.start) == b'-';
        let start = span.start + usize::from(is_negative);
        let marks = self.non_digits.bits(start);
        let (whole, len) = (marks.trailing_zeros() as usize, span.end - start);
        let fraction = len.wrapping_sub(whole + 1);
        let magnitude = match (whole, fraction) {
            (1..=8, _) if whole == len => self.digits(start, whole) as i64 as f64,
            (1..=8, 1..=8)
                if whole + fraction <= EXACT_DIGITS_MAX
                    && self.byte(start + whole) == mark
                    && (marks & (marks - 1)).trailing_zeros() as usize == len =>
            {
                // Both operands are exact, so the quotient is correctly rounded.
                let scale = POWERS_OF_TEN[fraction];
                let scaled = self.digits(start, whole) * scale + self.digits(start + whole + 1, fraction);
                scaled as i64 as f64 / scale as i64 as f64
            }
            _ => return None,
        };
        Some(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63))
    }

    /// Gives `None` for what is not a finite number.
    pub fn float(&self, span: Range<usize>) -> Option<f64> {
        fast_float2::parse(self.bytes(span)).ok().filter(|value: &f64| value.is_finite())
    }
}
