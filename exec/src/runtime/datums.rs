//! The layout of a [`Datum`], in which generated code writes a call's arguments so that the callee need not convert them.
//!
//! Invariant: a place that [`read`] is given holds a valid `Datum`. One that is all zeros is NULL.

use std::mem::transmute;

use wimble_sql::{Class, Datum};

use super::rows::Row;

pub const BYTES: usize = size_of::<Datum>();

/// The offsets of what follows the tag, by the rules of `repr(u64)`.
pub const WORD: usize = 8;
pub const WIDE: usize = WORD.next_multiple_of(align_of::<i128>());
pub const ADDRESS: usize = WORD;
pub const LENGTH: usize = WORD + 8;

// The language leaves the order of a slice's two words open.
// SAFETY: a dangling address is a plain number.
const _: () = unsafe {
    let empty = std::slice::from_raw_parts(std::ptr::dangling::<u8>(), 0);
    assert!(matches!(transmute::<&[u8], [usize; 2]>(empty), [1, 0]));
    assert!(matches!(transmute::<&str, [usize; 2]>(str::from_utf8_unchecked(empty)), [1, 0]));
};

pub fn tag(class: Class) -> i64 {
    tag_of(match class {
        Class::Int => Datum::Int(0),
        Class::Float => Datum::Float(0.0),
        Class::Wide => Datum::Wide(0),
        Class::Text => Datum::Text(""),
        Class::Bytes => Datum::Bytes(&[]),
    })
}

fn tag_of(value: Datum) -> i64 {
    // SAFETY: it is `repr(u64)`, so it starts with its tag.
    unsafe { *(&raw const value).cast() }
}

/// The words of a value, by their offsets. A string is not copied.
pub fn words(value: Datum) -> Vec<(usize, i64)> {
    let mut words = match value {
        Datum::Null => vec![],
        Datum::Int(value) => vec![(WORD, value)],
        Datum::Float(value) => vec![(WORD, value.to_bits() as i64)],
        Datum::Wide(value) => vec![(WIDE, value as i64), (WIDE + 8, (value >> 64) as i64)],
        Datum::Text(_) | Datum::Bytes(_) => {
            vec![(ADDRESS, value.bytes().as_ptr() as i64), (LENGTH, value.bytes().len() as i64)]
        }
    };
    words.push((0, tag_of(value)));
    words
}

#[inline(always)]
pub fn read<'a>(first: Row, count: usize) -> &'a [Datum<'a>] {
    debug_assert!((first.0 as *const Datum).is_aligned());
    // SAFETY: see the module's invariant.
    unsafe { std::slice::from_raw_parts(first.0 as *const Datum, count) }
}
