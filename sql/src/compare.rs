//! The order of each type's values.

use std::cmp::Ordering;

use crate::{Datum, Type};

/// Compares two values that are not NULL.
pub fn compare(ty: &Type, left: Datum, right: Datum) -> Ordering {
    todo!("{ty} {left:?} {right:?}")
}

/// Appends a key for a value that is not NULL. Keys compare, byte by byte, as [`compare`] does,
/// and no key is a prefix of another, so keys can be joined end to end.
pub fn write_key(ty: &Type, value: Datum, out: &mut Vec<u8>) {
    todo!("{ty} {value:?} {out:?}")
}
