//! The kinds of value that a column has held, and the type that they add up to.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};
use wimble_sql::{DECIMAL_DIGITS_MAX, Type};

use super::Rules;
use crate::drift::{self, WIDE_INTEGER};

/// A set of kinds. Since sets merge by union, the order of rows and splits cannot change a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen(u32);

impl Seen {
    pub const NOTHING: Self = Self(0);
    pub const TEXT: Self = Self(1);
    pub const BOOL: Self = Self(1 << 1);
    pub const INT: Self = Self(1 << 2);
    pub const WIDE: Self = Self(1 << 3);
    /// A number that is not an integer, and reads the same whatever the decimal mark.
    pub const FLOAT: Self = Self(1 << 4);
    /// `1.5`
    pub const POINT: Self = Self(1 << 5);
    /// `1.234`, which is a whole number beside decimal commas.
    pub const POINT_OR_THOUSANDS: Self = Self(1 << 6);
    /// `1.234.567`, which is a number only beside decimal commas.
    pub const THOUSANDS: Self = Self(1 << 7);
    /// `1,5`
    pub const COMMA: Self = Self(1 << 8);
    /// `NaN` or `inf`, which is a number only beside numbers.
    pub const NOT_FINITE: Self = Self(1 << 9);
    pub const DATE: Self = Self(1 << 10);
    pub const TIMESTAMP: Self = Self(1 << 11);
    pub const ZONED: Self = Self(1 << 12);
    /// `31/01/2024`
    pub const DAY_FIRST: Self = Self(1 << 13);
    /// `01/31/2024`
    pub const MONTH_FIRST: Self = Self(1 << 14);
    /// `01/02/2024`
    pub const EITHER_FIRST: Self = Self(1 << 15);
    pub const OBJECT: Self = Self(1 << 16);
    pub const LIST: Self = Self(1 << 17);
    /// An object of too many distinct keys to follow.
    pub const MAP: Self = Self(1 << 18);
    /// `1,234.5` or `1,234,567`
    pub const COMMA_GROUPS: Self = Self(1 << 19);
    /// `1,234` where commas are not decimal marks, which is a number only beside values that show so.
    pub const COMMA_OR_THOUSANDS: Self = Self(1 << 20);
    /// `(7)`, which is a number only beside numbers.
    pub const BRACKETED: Self = Self(1 << 21);

    const FRACTION: Self = Self(Self::FLOAT.0 | Self::POINT.0 | Self::POINT_OR_THOUSANDS.0 | Self::COMMA.0);
    pub const NUMBER: Self = Self(Self::INT.0 | Self::WIDE.0 | Self::FRACTION.0);

    /// The kind of an optional minus sign and digits. One too long for any number type keeps its spelling.
    pub fn of_integer(text: &str) -> Self {
        match text.trim_start_matches('-').len() {
            _ if text.parse::<i64>().is_ok() => Self::INT,
            digits if digits <= usize::from(DECIMAL_DIGITS_MAX) => Self::WIDE,
            _ => Self::WIDE | Self::TEXT,
        }
    }

    /// Whether the two sets have a kind in common.
    #[inline(always)]
    pub fn has(self, kinds: Self) -> bool {
        self.0 & kinds.0 != 0
    }

    pub fn without(self, kinds: Self) -> Self {
        Self(self.0 & !kinds.0)
    }

    /// The kinds that decide how the column's ambiguous values are read.
    pub fn conventions(self) -> Self {
        let has_groups = self.has(Self::COMMA_OR_THOUSANDS) && self.has(Self::POINT);
        let seen = if has_groups { self | Self::COMMA_GROUPS } else { self };
        Self(seen.0 & (Self::COMMA | Self::COMMA_GROUPS | Self::DAY_FIRST | Self::MONTH_FIRST).0)
    }

    /// The type of a column of scalars.
    pub fn scalar_type(self, rules: &Rules) -> Type {
        if rules.all_text && self != Self::NOTHING {
            return Type::Text;
        }
        let (day_first, month_first) = (self.has(Self::DAY_FIRST), self.has(Self::MONTH_FIRST));
        let is_unclear = (day_first == month_first && (day_first || self.has(Self::EITHER_FIRST)))
            || (self.has(Self::ZONED) && self.has(Self::DATE | Self::TIMESTAMP))
            || self.has(if self.has(Self::COMMA) { Self::POINT | Self::COMMA_GROUPS } else { Self::THOUSANDS })
            || (self.has(Self::COMMA_OR_THOUSANDS) && !self.conventions().has(Self::COMMA_GROUPS));
        let double_or = |ty| if rules.numbers_as_double { Type::Float8 } else { ty };
        let parts = [
            (Self::TEXT, Type::Text),
            (Self::BOOL, Type::Bool),
            (Self::INT, double_or(Type::Int8)),
            (Self::WIDE, double_or(WIDE_INTEGER)),
            (Self::FRACTION, Type::Float8),
            (Self::NOT_FINITE, if self.has(Self::NUMBER) { Type::Float8 } else { Type::Text }),
            (Self::BRACKETED, if self.has(Self::NUMBER) { Type::Int8 } else { Type::Text }),
            (Self::DATE, Type::Date),
            (Self::TIMESTAMP, Type::Timestamp),
            (Self::ZONED, Type::TimestampTz),
        ];
        let first = if is_unclear { Type::Text } else { Type::Unknown };
        parts.iter().filter(|(kinds, _)| self.has(*kinds)).fold(first, |merged, (_, ty)| drift::merge(&merged, ty))
    }
}

impl BitOr for Seen {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Seen {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
