//! The wire protocol's binary form: four 16-bit words of header, and then digits in base 10,000.

use super::arithmetic::GROUP_DIGITS;
use super::text::integer_of;
use super::{Finite, Numeric, Repr, SCALE_MAX};

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;

/// What PostgreSQL happens to send as the scale of an infinity.
const INFINITY_SCALE: i32 = 32;
const HEADER_BYTES: usize = 8;
const GROUP_BASE: u16 = 10_000;

impl Finite {
    /// Appends the groups without the zeros at either end, and gives the power of 10,000 of the first.
    fn write_groups(&self, out: &mut Vec<u8>) -> i32 {
        self.units.with_digits(|digits| {
            let exponent = digits.len() as i32 - 1 - self.scale;
            let (mut group, mut missing) = (0, exponent.rem_euclid(GROUP_DIGITS) + 1);
            for digit in digits.trim_end_matches('0').bytes() {
                (group, missing) = (group * 10 + u16::from(digit - b'0'), missing - 1);
                if missing == 0 {
                    out.extend_from_slice(&group.to_be_bytes());
                    (group, missing) = (0, GROUP_DIGITS);
                }
            }
            if group > 0 {
                out.extend_from_slice(&(group * 10_u16.pow(missing as u32)).to_be_bytes());
            }
            exponent.div_euclid(GROUP_DIGITS)
        })
    }
}

impl Numeric {
    pub(crate) fn write_binary(&self, out: &mut Vec<u8>) {
        let sign = match self.0 {
            Repr::NegativeInfinity => NEGATIVE_INFINITY,
            Repr::Finite(_) if self.is_negative() => NEGATIVE,
            Repr::Finite(_) => POSITIVE,
            Repr::Infinity => INFINITY,
            Repr::NaN => NAN,
        };
        let start = out.len();
        out.extend_from_slice(&[0; HEADER_BYTES]);
        let weight = self.finite().filter(|_| !self.is_zero()).map_or(0, |finite| finite.write_groups(out));
        let (header, groups) = out[start..].split_at_mut(HEADER_BYTES);
        let scale = self.scale().unwrap_or(if self.is_nan() { 0 } else { INFINITY_SCALE });
        let words = [(groups.len() / 2) as u16, weight as u16, sign, scale as u16];
        header.copy_from_slice(words.map(u16::to_be_bytes).as_flattened());
    }

    pub(crate) fn parse_binary(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        let words: Vec<u16> = words.iter().copied().map(u16::from_be_bytes).collect();
        let [count, weight, sign, scale, ref groups @ ..] = words[..] else { return None };
        if groups.len() != usize::from(count)
            || groups.iter().any(|group| *group >= GROUP_BASE)
            || i32::from(scale) > SCALE_MAX
        {
            return None;
        }
        let digits = groups.iter().flat_map(|group| [1000, 100, 10, 1].map(|place| (group / place % 10) as u8));
        let places = (i32::from(count) - 1 - i32::from(weight as i16)) * GROUP_DIGITS;
        let magnitude = Self::from(Finite::new(integer_of(digits, 10).ok()?, places)).trunc(scale.into());
        match sign {
            POSITIVE => Some(magnitude),
            NEGATIVE => Some(-&magnitude),
            NAN => Some(Self::NAN),
            INFINITY => Some(Self::INFINITY),
            NEGATIVE_INFINITY => Some(Self::NEGATIVE_INFINITY),
            _ => None,
        }
    }
}
