//! Arrays and rows, each held as one run of bytes so that operators treat them like strings.
//!
//! A row is its items, one after another. An array is a little-endian `u32` count and then its items.
//! An item is a tag byte and what the tag calls for, so it can be read without its type.
//! An array of several dimensions is an array of arrays.

use crate::function::Call;
use crate::{Arena, Datum, Result, check_size};

const NULL: u8 = 0;
const INT: u8 = 1;
const FLOAT: u8 = 2;
const WIDE: u8 = 3;
const TEXT: u8 = 4;
const BYTES: u8 = 5;

/// Appends one item of a row or an array.
#[inline(always)]
pub fn push_item(out: &mut Vec<u8>, item: Datum) {
    let mut push = |tag, head: &[u8], tail: &[u8]| {
        out.push(tag);
        out.extend_from_slice(head);
        out.extend_from_slice(tail);
    };
    match item {
        Datum::Null => push(NULL, &[], &[]),
        Datum::Int(value) => push(INT, &value.to_le_bytes(), &[]),
        Datum::Float(value) => push(FLOAT, &value.to_le_bytes(), &[]),
        Datum::Wide(value) => push(WIDE, &value.to_le_bytes(), &[]),
        Datum::Text(value) => push(TEXT, &(value.len() as u32).to_le_bytes(), value.as_bytes()),
        Datum::Bytes(value) => push(BYTES, &(value.len() as u32).to_le_bytes(), value),
    }
}

/// Builds an array an item at a time.
#[derive(Clone, Debug)]
pub struct ArrayBuilder {
    bytes: Vec<u8>,
    len: u32,
}

impl Default for ArrayBuilder {
    fn default() -> Self {
        Self { bytes: vec![0; 4], len: 0 }
    }
}

impl ArrayBuilder {
    #[inline]
    pub fn push(&mut self, item: Datum) {
        push_item(&mut self.bytes, item);
        self.len += 1;
        self.bytes[..4].copy_from_slice(&self.len.to_le_bytes());
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.extend([0; 4]);
        self.len = 0;
    }

    pub fn datum(&self) -> Datum<'_> {
        Datum::Bytes(&self.bytes)
    }
}

pub fn array<'a, 'b>(arena: &'a Arena, items: impl IntoIterator<Item = Datum<'b>>) -> Datum<'a> {
    let mut builder = ArrayBuilder::default();
    items.into_iter().for_each(|item| builder.push(item));
    builder.datum().copy_to(arena)
}

impl<'a> Call<'a> {
    /// Gives the items as an array, if that is not too large.
    #[inline]
    pub(crate) fn new_array<'b>(&self, items: impl IntoIterator<Item = Datum<'b>>) -> Result<Datum<'a>> {
        self.build(|out| {
            let mut len = 0_u32;
            out.extend(len.to_le_bytes());
            for item in items {
                push_item(out, item);
                check_size(out.len())?;
                len += 1;
            }
            out[..4].copy_from_slice(&len.to_le_bytes());
            Ok(self.new_bytes(out))
        })
    }
}

pub fn row<'a, 'b>(arena: &'a Arena, items: impl IntoIterator<Item = Datum<'b>>) -> Datum<'a> {
    let mut bytes = Vec::new();
    items.into_iter().for_each(|item| push_item(&mut bytes, item));
    Datum::Bytes(&bytes).copy_to(arena)
}

#[inline]
pub fn array_len(array: Datum) -> usize {
    u32::from_le_bytes(Items(array.bytes()).take_bytes()) as usize
}

#[inline]
pub fn array_items(array: Datum) -> Items {
    Items(&array.bytes()[4..])
}

#[inline]
pub fn row_items(row: Datum) -> Items {
    Items(row.bytes())
}

#[derive(Clone, Debug)]
pub struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    pub fn bytes_left(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn take_bytes<const N: usize>(&mut self) -> [u8; N] {
        let (head, rest) = self.0.split_first_chunk().expect("an item is whole");
        self.0 = rest;
        *head
    }

    /// The next item, with text as `Bytes`, which spares the check that it is UTF-8.
    #[inline(always)]
    pub fn next_as_held(&mut self) -> Option<Datum<'a>> {
        Some(match *self.0.split_off_first()? {
            TEXT | BYTES => Datum::Bytes(self.take_slice()),
            INT => Datum::Int(i64::from_le_bytes(self.take_bytes())),
            FLOAT => Datum::Float(f64::from_le_bytes(self.take_bytes())),
            WIDE => Datum::Wide(i128::from_le_bytes(self.take_bytes())),
            _ => Datum::Null,
        })
    }

    #[inline]
    fn take_slice(&mut self) -> &'a [u8] {
        let len = u32::from_le_bytes(self.take_bytes()) as usize;
        self.0.split_off(..len).expect("an item is whole")
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Datum<'a>;

    #[inline]
    fn next(&mut self) -> Option<Datum<'a>> {
        let is_text = self.0.first() == Some(&TEXT);
        Some(match self.next_as_held()? {
            Datum::Bytes(bytes) if is_text => Datum::Text(str::from_utf8(bytes).expect("text is UTF-8")),
            item => item,
        })
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Datum<'a>> {
        (0..skipped).try_for_each(|_| self.next_as_held().map(drop))?;
        self.next()
    }
}
