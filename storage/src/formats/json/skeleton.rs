//! Strips JSON down to its skeleton, 512 bytes at a time: string values are emptied, and each run of digits is `0`.
//!
//! Invariant: two records with the same skeleton, if it has no [`POISON`], are valid or not together, and have the
//! same keys and kinds of value at the same places in it. What could make a difference if dropped is poisoned.

use std::ops::Range;

use crate::formats::text::window::Window;
use crate::lanes::{self, BLOCK, Bytes, Carry, Lanes, LongRuns, Mask, STRIPE_BLOCKS, Shift, Stripe, Words, only};

/// Stands for a byte that calls for a closer look. UTF-8 never has it.
pub const POISON: u8 = 0xFF;

const EVEN_BITS: u64 = 0x5555_5555_5555_5555;

#[derive(Default)]
pub struct Skeleton {
    classes: Vec<[Words; 10]>,
    stripes: Vec<Roles>,
    bytes: Vec<u8>,
    positions: Vec<u16>,
}

/// What the bytes of one stripe are.
struct Roles {
    /// From an opening quote up to the closing one.
    strings: Words,
    /// What lies between quotes, and the digits after a sign or a digit.
    droppable: Words,
    numbers: Words,
    /// Outside strings. Each follows a key's closing quote, or is poisoned.
    colons: Words,
    poisoned: Words,
}

impl lanes::Work for (&mut Skeleton, &[Stripe]) {
    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> usize {
        let (skeleton, text) = self;
        skeleton.classify(lanes, text);
        skeleton.spare_keys(lanes);
        skeleton.strip(lanes, text)
    }
}

impl Skeleton {
    /// The skeleton of text that starts outside any string, and where each of its bytes is, counted from the start.
    /// It is empty on a processor that cannot make one quickly.
    pub fn of(&mut self, window: &Window, span: Range<usize>) -> (&[u8], &[u16]) {
        let len = lanes::run((&mut *self, window.stripes(span)));
        (&self.bytes[..len.unwrap_or(0)], &self.positions[..len.unwrap_or(0)])
    }

    #[inline(always)]
    fn classify(&mut self, lanes: impl Lanes, text: &[Stripe]) {
        let ranges = [
            only(b'\\'),
            only(b'"'),
            only(b':'),
            0..=0x1F,
            b'0'..=b'9',
            only(b'0'),
            only(b'.'),
            only(b'-'),
            only(b'e'),
            only(b'E'),
        ];
        lanes.classify(text, ranges, &mut self.classes);

        self.stripes.clear();
        let [mut escape, mut quote, mut digit, mut digit_or_point, mut sign, mut zero] = [Shift::new(lanes); 6];
        let (mut hex_digits, mut long_runs, mut is_in_string) = ([Shift::new(lanes); 4], LongRuns::new(lanes), false);
        let (nothing, even) = (lanes.repeat(0), lanes.repeat(EVEN_BITS));
        for (stripe, classes) in text.iter().zip(&self.classes) {
            let [all_backslashes, all_quotes, all_colons, controls, all_digits, zeros, points, dashes, e, upper_e] =
                lanes.masks(classes);

            // In a run of backslashes every second one escapes the next byte. The carry of an addition tells a run
            // that starts on an odd bit from one that starts on an even bit.
            let backslashes = all_backslashes & !nothing.shift(1, escape.0);
            let odd_starts = backslashes & !backslashes.shift(1, nothing) & !even;
            let odd_runs = backslashes & !Carry::default().add(backslashes, odd_starts);
            let escaped = escape.after(backslashes & (even ^ odd_runs));
            let quotes = all_quotes & !escaped;
            let strings = quotes.between(&mut is_in_string);

            let (mut poisoned, mut unicode) = (strings & controls, nothing);
            let mut unknown = escaped & !all_quotes & !all_backslashes;
            if unknown.any() {
                unicode = escaped & lanes.within(stripe, only(b'u'));
                for &known in b"/bfnrt" {
                    unknown = unknown & !lanes.within(stripe, only(known));
                }
                poisoned = poisoned | (unknown & !unicode);
            }
            let mut hex = nothing;
            for next in &mut hex_digits {
                unicode = next.after(unicode);
                hex = hex | unicode;
            }
            if hex.any() {
                let valid = all_digits | lanes.within(stripe, b'a'..=b'f') | lanes.within(stripe, b'A'..=b'F');
                poisoned = poisoned | (hex & !valid);
            }

            let (digits, colons) = (all_digits & !strings, all_colons & !strings);
            let follows_digit = digit.after(digits);
            let may_start = !digit_or_point.after(digits | points) & !strings;
            let signs = dashes & may_start;
            let follows_sign = sign.after(signs);
            // A long number or an exponent may overflow, and so change the type.
            let poisoned = poisoned
                | long_runs.mark(digits)
                | (follows_digit & (e | upper_e))
                | (follows_sign & !digits)
                | (zero.after(zeros & may_start) & digits)
                | (colons & !quote.after(quotes));
            let droppable = (strings & !quotes) | (digits & (follows_digit | follows_sign));
            self.stripes.push(Roles {
                strings: strings.stored(),
                droppable: droppable.stored(),
                numbers: (digits | signs).stored(),
                colons: colons.stored(),
                poisoned: poisoned.stored(),
            });
        }
    }

    /// A string is a key if a colon follows it. With the bits reversed, a carry runs from its end to its start.
    #[inline(always)]
    fn spare_keys(&mut self, lanes: impl Lanes) {
        let (mut colon, mut carry) = (Shift::new(lanes), Carry::default());
        for stripe in self.stripes.iter_mut().rev() {
            let (key_ends, strings) = (colon.by(2, lanes.mask(stripe.colons).reversed()), lanes.mask(stripe.strings));
            let values = carry.add(strings.reversed(), key_ends).reversed();
            stripe.droppable = (lanes.mask(stripe.droppable) & (values | !strings)).stored();
        }
    }

    #[inline(always)]
    fn strip(&mut self, lanes: impl Lanes, text: &[Stripe]) -> usize {
        self.bytes.resize(size_of_val(text) + BLOCK, 0);
        self.positions.resize(self.bytes.len(), 0);
        let (bytes, positions, mut len) = (&mut self.bytes[..], &mut self.positions[..], 0);
        for (index, (stripe, roles)) in text.iter().zip(&self.stripes).enumerate() {
            let kept = (!lanes.mask(roles.droppable) | lanes.mask(roles.poisoned)).words();
            let (numbers, poisoned) = (&roles.numbers.0, &roles.poisoned.0);
            for (at, block) in stripe.iter().enumerate() {
                let mut replaced = lanes.load(block).replace(numbers[at], b'0');
                if poisoned[at] != 0 {
                    replaced = replaced.replace(poisoned[at], POISON);
                }
                replaced.store_marked(kept[at], &mut bytes[len..]);
                lanes.store_positions(kept[at], true, (index * STRIPE_BLOCKS + at) * BLOCK, &mut positions[len..]);
                len += kept[at].count_ones() as usize;
            }
        }
        len
    }
}
