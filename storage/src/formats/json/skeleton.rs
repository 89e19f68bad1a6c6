//! Strips JSON down to its skeleton, 64 bytes at a time: string values are emptied, and each run of digits is `0`.
//!
//! Invariant: two records with the same skeleton, if it has no [`POISON`], are valid or not together, and have the
//! same keys and kinds of value at the same places in it. What could make a difference if dropped is poisoned.

use std::ops::Range;

use crate::formats::text::window::Window;
use crate::lanes::{self, BLOCK, Carry, Lanes, Shift, long_runs};

/// Stands for a byte that calls for a closer look. UTF-8 never has it.
pub const POISON: u8 = 0xFF;

const EVEN_BITS: u64 = 0x5555_5555_5555_5555;

#[derive(Default)]
pub struct Skeleton {
    blocks: Vec<Block>,
    bytes: Vec<u8>,
    positions: Vec<u16>,
}

/// Each field has a bit for each of 64 bytes.
#[derive(Clone, Copy, Default)]
struct Block {
    /// From an opening quote up to the closing one.
    strings: u64,
    /// What lies between quotes, and the digits after a sign or a digit.
    droppable: u64,
    numbers: u64,
    /// Outside strings. Each follows a key's closing quote, or is poisoned.
    colons: u64,
    poisoned: u64,
}

impl Skeleton {
    /// The skeleton of text that starts outside any string, and where each of its bytes is, counted from the start.
    /// It is empty on a processor that cannot make one quickly.
    pub fn of(&mut self, window: &Window, span: Range<usize>) -> (&[u8], &[u16]) {
        let text = window.blocks(span);
        let len = lanes::run(
            #[inline(always)]
            |lanes| {
                self.classify(lanes, text);
                self.spare_keys();
                self.strip(lanes, text)
            },
        );
        (&self.bytes[..len.unwrap_or(0)], &self.positions[..len.unwrap_or(0)])
    }

    #[inline(always)]
    fn classify(&mut self, lanes: Lanes, text: &[[u8; BLOCK]]) {
        self.blocks.resize(text.len(), Block::default());
        let [mut escape, mut quote, mut digit, mut digit_or_point, mut sign, mut zero]: [Shift; 6] = Default::default();
        let (mut strings, mut unicode) = (0, 0);
        for (text, block) in text.iter().zip(&mut self.blocks) {
            let bytes = lanes.load(text);
            // In a run of backslashes every second one escapes the next byte. The carry of an addition tells a run
            // that starts on an odd bit from one that starts on an even bit.
            let backslashes = bytes.equal(b'\\') & !(escape.0 >> 63);
            let odd_runs = backslashes & !backslashes.wrapping_add(backslashes & !(backslashes << 1) & !EVEN_BITS);
            let escaped = escape.after(backslashes & (EVEN_BITS ^ odd_runs));
            let quotes = bytes.equal(b'"') & !escaped;
            strings = lanes.between(quotes, strings);

            let mut poisoned = strings & bytes.within(0, 0x1F);
            let earlier_unicode = std::mem::take(&mut unicode);
            if (escaped & !bytes.equal(b'"')) | earlier_unicode >> 60 != 0 {
                unicode = escaped & bytes.equal(b'u');
                let hex = (1..5).fold(0, |hex, by| hex | unicode << by | earlier_unicode >> (64 - by));
                poisoned |= hex & !(bytes.within(b'0', b'9') | bytes.within(b'a', b'f') | bytes.within(b'A', b'F'));
                let mut unknown = escaped;
                for &known in b"\"\\/bfnrtu" {
                    unknown &= !bytes.equal(known);
                }
                poisoned |= unknown;
            }

            let digits = bytes.within(b'0', b'9') & !strings;
            // A long number or an exponent may overflow, and so change the type.
            poisoned |= long_runs(digits, digit.0);
            let follows_digit = digit.after(digits);
            poisoned |= follows_digit & (bytes.equal(b'e') | bytes.equal(b'E'));
            let may_start = !digit_or_point.after(digits | bytes.equal(b'.')) & !strings;
            let signs = bytes.equal(b'-') & may_start;
            let follows_sign = sign.after(signs);
            let colons = bytes.equal(b':') & !strings;
            poisoned |= (follows_sign & !digits) | (zero.after(bytes.equal(b'0') & may_start) & digits);
            poisoned |= colons & !quote.after(quotes);

            let droppable = (strings & !quotes) | (digits & (follows_digit | follows_sign));
            *block = Block { strings, droppable, numbers: digits | signs, colons, poisoned };
        }
    }

    /// A string is a key if a colon follows it. With the bits reversed, a carry runs from its end to its start.
    #[inline(always)]
    fn spare_keys(&mut self) {
        let (mut later_colons, mut carry) = (0, Carry::default());
        for block in self.blocks.iter_mut().rev() {
            let key_ends = block.colons >> 2 | later_colons << 62;
            let values = carry.add(block.strings.reverse_bits(), key_ends.reverse_bits()).reverse_bits();
            block.droppable &= values | !block.strings;
            later_colons = block.colons;
        }
    }

    #[inline(always)]
    fn strip(&mut self, lanes: Lanes, text: &[[u8; BLOCK]]) -> usize {
        self.bytes.resize((text.len() + 1) * BLOCK, 0);
        self.positions.resize(self.bytes.len(), 0);
        let (bytes, positions, mut len) = (&mut self.bytes[..], &mut self.positions[..], 0);
        for (index, (text, block)) in text.iter().zip(&self.blocks).enumerate() {
            let kept = !block.droppable | block.poisoned;
            let replaced = lanes.load(text).replace(block.numbers, b'0').replace(block.poisoned, POISON);
            replaced.store_marked(kept, &mut bytes[len..]);
            lanes.store_positions(kept, index * BLOCK, &mut positions[len..]);
            len += kept.count_ones() as usize;
        }
        len
    }
}
