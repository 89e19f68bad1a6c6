//! PostgreSQL's chapter on mathematics, and the functions that take values of any type.

mod any_type;
mod bucket;
mod decimal;
pub(super) mod float;
mod integer;
mod random;
mod trigonometry;
mod uuid;

use crate::function::{Argument, Function};
use crate::{Result, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    integer::declare(table);
    decimal::declare(table);
    float::declare(table);
    trigonometry::declare(table);
    bucket::declare(table);
    random::declare(table);
    uuid::declare(table);
    any_type::declare(table);
}

pub(super) const INTEGERS: [Type; 3] = [Type::Int2, Type::Int4, Type::Int8];

pub(super) fn type_of_first(args: &[Argument]) -> Result<Type> {
    Ok(args[0].ty.clone())
}

/// The descriptions that several types' overloads share.
mod doc {
    pub const ADD: &str = "Adds.";
    pub const SUBTRACT: &str = "Subtracts.";
    pub const MULTIPLY: &str = "Multiplies.";
    pub const DIVIDE: &str = "Divides. A quotient of integers is truncated toward zero.";
    pub const REMAINDER: &str = "The remainder of a division, with the sign of the dividend.";
    pub const NEGATE: &str = "Negates.";
    pub const PLUS: &str = "The number itself.";
    pub const ABS: &str = "The absolute value.";
    pub const GCD: &str = "The greatest common divisor.";
    pub const LCM: &str = "The least common multiple.";
    pub const CEIL: &str = "The nearest integer that is not less.";
    pub const FLOOR: &str = "The nearest integer that is not greater.";
    pub const TRUNC: &str = "Rounds toward zero.";
    pub const SIGN: &str = "-1, 0 or 1.";
    pub const SQRT: &str = "The square root.";
    pub const EXP: &str = "Raises e to a power.";
    pub const LN: &str = "The natural logarithm.";
    pub const LOG10: &str = "The logarithm to base 10.";
    pub const POWER: &str = "Raises the first number to the power of the second.";
}
