//! Finds the cells of delimited text 64 bytes at a time, and sums up each one's spelling in a byte of flags.
//!
//! The index stops at the first quote that does not stand around a whole cell. Up to there, whether a separator lies
//! within quotes follows from the number of quotes before it.

use std::ops::Range;

use super::cells::Dialect;
use crate::formats::text::window::Window;
use crate::lanes::{self, BLOCK, Carry, Lanes, Shift, long_runs};

/// It is not empty, nor up to 18 digits with no leading zero, with at most a sign before and a fraction after.
pub const NOT_NUMBER: u8 = 1;
pub const HAS_POINT: u8 = 1 << 1;
pub const HAS_COMMA: u8 = 1 << 2;
pub const STARTS_LIKE_NUMBER: u8 = 1 << 3;
pub const IS_PADDED: u8 = 1 << 4;
pub const ENDS_LINE: u8 = 1 << 5;

#[derive(Default)]
pub struct Index {
    ends: Vec<u16>,
    flags: Vec<u8>,
}

impl Index {
    /// Where each cell ends, counted from the start, and its flags. The two bytes of a line end have an empty cell
    /// between them. There are none on a processor that cannot find them quickly.
    pub fn of(&mut self, window: &Window, span: Range<usize>, dialect: &Dialect) -> (&[u16], &[u8]) {
        let text = if dialect.escape == dialect.quote { window.blocks(span) } else { &[] };
        let len = lanes::run(
            #[inline(always)]
            |lanes| self.fill(lanes, text, *dialect),
        );
        (&self.ends[..len.unwrap_or(0)], &self.flags[..len.unwrap_or(0)])
    }

    #[inline(always)]
    fn fill(&mut self, lanes: Lanes, text: &[[u8; BLOCK]], dialect: Dialect) -> usize {
        self.ends.resize((text.len() + 1) * BLOCK, 0);
        self.flags.resize(self.ends.len(), 0);
        let (all_ends, all_flags) = (&mut self.ends[..], &mut self.flags[..]);
        let [mut quote, mut close, mut digit, mut sign, mut mark, mut zero, mut blank]: [Shift; 7] = Default::default();
        let [mut fraction, mut flaw, mut point, mut comma, mut start, mut pad]: [Carry; 6] = Default::default();
        let (mut end, mut quoted, mut len) = (Shift(u64::MAX), 0, 0);
        let harmless_quotes = if dialect.quotes_mean_text { 0 } else { u64::MAX };
        for (index, text) in text.iter().enumerate() {
            let bytes = lanes.load(text);
            let quotes = bytes.equal(dialect.quote);
            quoted = lanes.between(quotes, quoted);
            let line_ends = bytes.equal(dialect.line_ends[0]) | bytes.equal(dialect.line_ends[1]);
            let ends = (bytes.equal(dialect.separator) | line_ends) & !quoted;
            let (body, starts, follows_quote) = (!ends, end.after(ends), quote.after(quotes));
            let odd = (quotes & quoted & !starts & !follows_quote) | (close.after(quotes & !quoted) & body & !quotes);

            // After any quote, not only the opening one: a quote within a value is flagged as a flaw anyway.
            let firsts = starts | follows_quote;
            let (digits, points, commas) = (bytes.within(b'0', b'9'), bytes.equal(b'.'), bytes.equal(b','));
            let (signs, marks) = (bytes.equal(b'-') & firsts, (points | commas) & body);
            let (follows_sign, follows_mark) = (sign.after(signs), mark.after(marks));
            let flaws = (body & !(digits | marks | signs | (quotes & !follows_quote & harmless_quotes)))
                | long_runs(digits, digit.0)
                | ((follows_sign | follows_mark) & !digits)
                | (marks & (!digit.after(digits) | fraction.add(digits, follows_mark)))
                | (zero.after(bytes.equal(b'0') & (firsts | follows_sign)) & digits);
            let blanks = bytes.equal(dialect.padding);

            let flags = lanes
                .load(&[0; BLOCK])
                .increase(flaw.add(body, flaws) | flaws, NOT_NUMBER)
                .increase(point.add(body, points), HAS_POINT)
                .increase(comma.add(body, commas), HAS_COMMA)
                .increase(start.add(body, firsts & bytes.within(b'+', b'9')), STARTS_LIKE_NUMBER)
                .increase(pad.add(body, starts & blanks) | blank.after(blanks), IS_PADDED)
                .increase(line_ends, ENDS_LINE);
            // Keeps the bits below the first odd one, or all if there is none.
            let ends = ends & !odd & odd.wrapping_sub(1);
            flags.store_marked(ends, &mut all_flags[len..]);
            lanes.store_positions(ends, index * BLOCK, &mut all_ends[len..]);
            len += ends.count_ones() as usize;
            if odd != 0 {
                break;
            }
        }
        len
    }
}
