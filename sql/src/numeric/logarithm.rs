//! The natural logarithm of an ordinary value, in 128 bits of binary fixed point.

use std::sync::LazyLock;

use super::{Finite, Integer, POWERS_OF_TEN};

/// The scale of a result. All but its last digit or so are right.
const SCALE: i32 = 32;
/// A result serves for scales up to this many digits below its own.
const GUARD_DIGITS: i32 = 12;
/// A logarithm is held with these bits before the point, its sign among them.
const WHOLE_BITS: u32 = 8;
/// A mantissa's first bits after the point pick a factor that takes it just below 1.
const INDEX_BITS: u32 = 8;
const FACTOR_BITS: u32 = 16;

struct Tables {
    /// `1/2`, `1/3` and so on, as fractions of `2^128`.
    reciprocals: [u128; 128],
    /// Each factor, in units of `2^-FACTOR_BITS`, and its negated logarithm.
    factors: [(u128, i128); 1 << INDEX_BITS],
    ln_2: i128,
    ln_10: i128,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let reciprocals = std::array::from_fn(|index| u128::MAX / (index as u128 + 2));
    let factors = std::array::from_fn(|index| {
        let factor: u128 = (1 << (FACTOR_BITS + INDEX_BITS)) / ((1 << INDEX_BITS) + index as u128 + 1);
        (factor, negated_ln((factor << (128 - FACTOR_BITS)).wrapping_neg(), &reciprocals))
    });
    let ln_2 = negated_ln(1 << 127, &reciprocals);
    Tables { reciprocals, factors, ln_2, ln_10: 3 * ln_2 + negated_ln(u128::MAX / 5, &reciprocals) }
});

fn product(a: u128, fraction: u128) -> u128 {
    a.carrying_mul(fraction, 0).1
}

/// `-ln(1 - y)`, which is `y + y²/2 + y³/3 + …`, for a fraction of at most a half.
fn negated_ln(y: u128, reciprocals: &[u128]) -> i128 {
    let terms = (128 - WHOLE_BITS) / y.leading_zeros().max(1);
    let tail = reciprocals[..terms as usize].iter().rfold(0, |sum, reciprocal| product(sum + reciprocal, y));
    ((y + product(tail, y)) >> WHOLE_BITS) as i128
}

impl Finite {
    /// `None` if the value has too many digits, or too many are wanted. The value is above zero.
    pub(super) fn quick_ln(&self, wanted_scale: i32) -> Option<Self> {
        let units = u64::try_from(self.units.small()?).ok()?;
        if wanted_scale.max(self.scale) > SCALE - GUARD_DIGITS {
            return None;
        }
        let tables = &*TABLES;
        // The units are `mantissa × 2^exponent`, with a mantissa from 1 to 2 that has 63 bits after the point.
        let (exponent, mantissa) = (units.ilog2(), units << units.leading_zeros());
        let (factor, factor_ln) = tables.factors[(mantissa << 1 >> (64 - INDEX_BITS)) as usize];
        let shortfall = ((u128::from(mantissa) * factor) << (128 - 63 - FACTOR_BITS)).wrapping_neg();
        let ln = factor_ln - negated_ln(shortfall, &tables.reciprocals) + i128::from(exponent) * tables.ln_2
            - i128::from(self.scale) * tables.ln_10;
        let magnitude = product((POWERS_OF_TEN[SCALE as usize] as u128) << WHOLE_BITS, ln.unsigned_abs()) as i128;
        Some(Self { units: Integer::Small(ln.signum() * magnitude), scale: SCALE })
    }
}
