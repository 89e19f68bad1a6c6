//! The wire protocol's binary form: four 16-bit words of header, and then digits in base 10,000.

use super::arithmetic::GROUP_DIGITS;
use super::text::integer_of;
use super::{Finite, Numeric, Repr, SCALE_MAX};

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;

const GROUP_BASE: u16 = 10_000;

impl Finite {
    /// The power of 10,000 of the first group, and the groups without the zeros at either end.
    fn groups(&self) -> (i32, Vec<u16>) {
        let weight = self.leading_group().0;
        let lead = (GROUP_DIGITS - 1 - self.exponent().rem_euclid(GROUP_DIGITS)) as usize;
        let mut digits = vec![b'0'; lead];
        self.units.with_digits(|text| digits.extend_from_slice(text.trim_end_matches('0').as_bytes()));
        digits.resize(digits.len().next_multiple_of(GROUP_DIGITS as usize), b'0');
        let group = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
        (weight, digits.chunks(GROUP_DIGITS as usize).map(group).collect())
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
        let (weight, groups) = self.finite().filter(|_| !self.is_zero()).map(Finite::groups).unwrap_or_default();
        let header = [groups.len() as u16, weight as u16, sign, self.scale().unwrap_or(0) as u16];
        out.extend(header.into_iter().chain(groups).flat_map(u16::to_be_bytes));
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
