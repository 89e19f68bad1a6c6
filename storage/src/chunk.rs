//! One column of one split, in a form that compiled code reads directly.
//!
//! Invariants, which compiled code relies on for its memory safety:
//! 1. Every buffer has a value for each row, and a NULL row holds a harmless one:
//!    zero, an empty string, or a valid code.
//! 2. `Int` offsets are at most `max - min`, and dictionary codes are below the dictionary's length.
//! 3. The values of a type of class `Text` are UTF-8.
//! 4. A view array has at most one data buffer, and a null buffer starts at bit 0.

use std::sync::Arc;

use arrow::array::BinaryViewArray;
use arrow::buffer::{NullBuffer, ScalarBuffer};

#[derive(Clone, Debug)]
pub struct Chunk {
    pub rows: usize,
    /// `None` if no row is NULL.
    pub nulls: Option<NullBuffer>,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// Types of class `Int`, and decimals that all fit 64 bits. A value is `min` plus its offset, wrapping.
    /// `sorted` promises that there is no NULL and that values never decrease.
    Int {
        min: i64,
        max: i64,
        sorted: bool,
        offsets: Packed,
    },
    Float(ScalarBuffer<f64>),
    Wide(ScalarBuffer<i128>),
    /// Types of class `Text` or `Bytes`.
    Strings(BinaryViewArray),
    /// Types of class `Text` or `Bytes`.
    Dictionary {
        codes: Packed,
        dictionary: Arc<Dictionary>,
    },
}

/// Unsigned integers at the narrowest width that holds them.
#[derive(Clone, Debug)]
pub enum Packed {
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
    U64(ScalarBuffer<u64>),
}

/// Distinct values, at least one and none NULL, in no particular order. Equal codes mean equal bytes, and the reverse.
#[derive(Debug)]
pub struct Dictionary {
    pub values: BinaryViewArray,
}
