//! Finds the cells of delimited text 512 bytes at a time, and sums up each one's spelling in a byte of flags.
//!
//! The index stops at the first quote that does not stand around a whole cell. Up to there, whether a separator lies
//! within quotes follows from the number of quotes before it.

use std::ops::Range;

use super::cells::Dialect;
use crate::formats::text::window::Window;
use crate::lanes::{self, BLOCK, Bytes, Carry, Lanes, LongRuns, Mask, STRIPE_BLOCKS, Shift, Stripe, Words, only};

/// It is not empty, nor up to 18 digits with no leading zero, with at most a sign before and a fraction after.
pub const NOT_NUMBER: u8 = 1;
pub const HAS_POINT: u8 = 1 << 1;
pub const HAS_COMMA: u8 = 1 << 2;
pub const STARTS_LIKE_NUMBER: u8 = 1 << 3;
pub const IS_PADDED: u8 = 1 << 4;
pub const ENDS_LINE: u8 = 1 << 5;

#[derive(Default)]
pub struct Index {
    classes: Vec<[Words; 11]>,
    ends: Vec<u16>,
    flags: Vec<u8>,
}

impl lanes::Work for (&mut Index, &[Stripe], Dialect) {
    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> usize {
        let (index, text, dialect) = self;
        index.fill(lanes, text, dialect)
    }
}

impl Index {
    /// Where each cell ends, counted from the start and after an entry of -1, and each one's flags. The two bytes of a
    /// line end have an empty cell between them. There are none on a processor that cannot find them quickly.
    pub fn of(&mut self, window: &Window, span: Range<usize>, dialect: &Dialect) -> (&[u16], &[u8]) {
        let text = if dialect.escape == dialect.quote { window.stripes(span) } else { &[] };
        self.flags.resize(size_of_val(text) + BLOCK, 0);
        self.ends.resize(self.flags.len() + 1, u16::MAX);
        let len = lanes::run((&mut *self, text, *dialect));
        (&self.ends[..=len.unwrap_or(0)], &self.flags[..len.unwrap_or(0)])
    }

    #[inline(always)]
    fn fill(&mut self, lanes: impl Lanes, text: &[Stripe], dialect: Dialect) -> usize {
        let ranges = [
            only(dialect.quote),
            only(dialect.separator),
            only(dialect.line_ends[0]),
            only(dialect.line_ends[1]),
            only(dialect.padding),
            b'0'..=b'9',
            only(b'0'),
            only(b'.'),
            only(b','),
            only(b'-'),
            b'+'..=b'9',
        ];
        lanes.classify(text, ranges, &mut self.classes);

        let (all_ends, all_flags) = (&mut self.ends[1..], &mut self.flags[..]);
        let [mut quote, mut close, mut digit, mut sign, mut mark, mut zero, mut blank] = [Shift::new(lanes); 7];
        let [mut fraction, mut flaw, mut point, mut comma, mut start, mut pad]: [Carry; 6] = Default::default();
        let (mut end, mut long_runs) = (Shift(lanes.repeat(u64::MAX)), LongRuns::new(lanes));
        let harmless_quotes = lanes.repeat(if dialect.quotes_mean_text { 0 } else { u64::MAX });
        let (mut is_quoted, mut len) = (false, 0);
        for (index, classes) in self.classes.iter().enumerate() {
            let [quotes, separators, returns, feeds, blanks, digits, zeros, points, commas, dashes, like_number] =
                lanes.masks(classes);
            let line_ends = returns | feeds;
            let quoted = quotes.between(&mut is_quoted);
            let ends = (separators | line_ends) & !quoted;
            let (body, starts, follows_quote) = (!ends, end.after(ends), quote.after(quotes));
            let odd = (quotes & quoted & !starts & !follows_quote) | (close.after(quotes & !quoted) & body & !quotes);

            // After any quote, not only the opening one: a quote within a value is flagged as a flaw anyway.
            let firsts = starts | follows_quote;
            let (signs, marks) = (dashes & firsts, (points | commas) & body);
            let (follows_sign, follows_mark) = (sign.after(signs), mark.after(marks));
            let flaws = (body & !(digits | marks | signs | (quotes & !follows_quote & harmless_quotes)))
                | long_runs.mark(digits)
                | ((follows_sign | follows_mark) & !digits)
                | (marks & (!digit.after(digits) | fraction.add(digits, follows_mark)))
                | (zero.after(zeros & (firsts | follows_sign)) & digits);

            let flagged = [
                ((flaw.add(body, flaws) | flaws).words(), NOT_NUMBER),
                (point.add(body, points).words(), HAS_POINT),
                (comma.add(body, commas).words(), HAS_COMMA),
                (start.add(body, firsts & like_number).words(), STARTS_LIKE_NUMBER),
                ((pad.add(body, starts & blanks) | blank.after(blanks)).words(), IS_PADDED),
                (line_ends.words(), ENDS_LINE),
            ];
            // Subtracting one keeps the bits below the first odd one, or all if there is none.
            let ends = (ends & !odd & odd.carrying_add(lanes.repeat(u64::MAX), false).0).words();
            for (block, ends) in ends.into_iter().enumerate() {
                let mut flags = lanes.load(&[0; BLOCK]);
                for (words, flag) in &flagged {
                    flags = flags.increase(words[block], *flag);
                }
                flags.store_marked(ends, &mut all_flags[len..]);
                let (count, base) = (ends.count_ones() as usize, (index * STRIPE_BLOCKS + block) * BLOCK);
                lanes.store_positions(ends, count > BLOCK / 2, base, &mut all_ends[len..]);
                len += count;
            }
            if odd.any() {
                break;
            }
        }
        len
    }
}
