//! The form in which `jsonb` is held.
//!
//! A value is a tag byte and a payload. It does not hold its own length, so any part of a value is itself a value and
//! `->` copies nothing. A number's payload is a `Numeric`, and a string's is UTF-8.
//!
//! A container's payload is its pieces, the offset of each piece's end (`u32`), the number of pieces (`u32`) and its
//! depth (`u16`). An array has a piece for each item. An object has two for each member, a bare key and a value,
//! in PostgreSQL's order: shorter keys first, then by bytes. No key occurs twice.

use std::ops::Range;

use foldhash::HashSet;

use super::{DEPTH_MAX, Kind, too_deep};
use crate::numeric::Numeric;
use crate::{Arena, Datum, Result, bail};

/// PostgreSQL's limit, which also keeps the offsets within 32 bits.
const BYTES_MAX: usize = (1 << 28) - 1;
/// Up to this many items, comparing each pair beats hashing.
const SCANNED_ITEMS_MAX: usize = 32;
const FOOTER_BYTES: usize = 6;

const NULL: u8 = 1;
const STRING: u8 = 2;
const NUMBER: u8 = 3;
const FALSE: u8 = 4;
const TRUE: u8 = 5;
const ARRAY: u8 = 6;
const OBJECT: u8 = 7;

#[derive(Clone, Copy, Debug)]
pub struct Jsonb<'a>(&'a [u8]);

fn as_text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("jsonb holds UTF-8")
}

fn key_order(key: &[u8]) -> (usize, &[u8]) {
    (key.len(), key)
}

impl<'a> Jsonb<'a> {
    pub const NULL: Self = Self(&[NULL]);

    pub fn of(value: Datum<'a>) -> Self {
        Self(value.bytes())
    }

    pub fn from_bool(value: bool) -> Self {
        Self(if value { &[TRUE] } else { &[FALSE] })
    }

    pub fn datum(self) -> Datum<'a> {
        Datum::Bytes(self.0)
    }

    pub fn kind(self) -> Kind {
        match self.0[0] {
            NULL => Kind::Null,
            STRING => Kind::String,
            NUMBER => Kind::Number,
            FALSE | TRUE => Kind::Bool,
            ARRAY => Kind::Array,
            _ => Kind::Object,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then_some(self.0[0] == TRUE)
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.0.strip_prefix(&[STRING]).map(as_text)
    }

    pub fn as_number(self) -> Option<Numeric> {
        self.0.strip_prefix(&[NUMBER]).map(Numeric::decode)
    }

    fn read_u32(self, at: usize) -> usize {
        u32::from_le_bytes(*self.0[at..].first_chunk().expect("a container is whole")) as usize
    }

    fn depth(self) -> usize {
        match self.0 {
            [ARRAY | OBJECT, .., low, high] => u16::from_le_bytes([*low, *high]).into(),
            _ => 0,
        }
    }

    fn pieces(self) -> usize {
        self.read_u32(self.0.len() - FOOTER_BYTES)
    }

    fn piece(self, index: usize) -> &'a [u8] {
        let entry = self.0.len() - FOOTER_BYTES - 4 * (self.pieces() - index);
        &self.0[if index == 0 { 1 } else { self.read_u32(entry - 4) }..self.read_u32(entry)]
    }

    /// The number of items or members. A scalar has none.
    pub fn len(self) -> usize {
        match self.0[0] {
            ARRAY => self.pieces(),
            OBJECT => self.pieces() / 2,
            _ => 0,
        }
    }

    /// None unless it is an array.
    pub fn items(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        (0..if self.0[0] == ARRAY { self.len() } else { 0 }).map(move |index| Self(self.piece(index)))
    }

    /// None unless it is an object.
    pub fn members(self) -> impl DoubleEndedIterator<Item = (&'a str, Self)> + Clone {
        (0..if self.0[0] == OBJECT { self.len() } else { 0 })
            .map(move |index| (as_text(self.piece(2 * index)), Self(self.piece(2 * index + 1))))
    }

    /// An array's items or an object's values.
    pub fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        self.items().chain(self.members().map(|(_, value)| value))
    }

    pub fn item(self, index: usize) -> Option<Self> {
        (self.0[0] == ARRAY && index < self.len()).then(|| Self(self.piece(index)))
    }

    pub fn member(self, key: &str) -> Option<Self> {
        let mut range = 0..if self.0[0] == OBJECT { self.len() } else { 0 };
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match key_order(self.piece(2 * middle)).cmp(&key_order(key.as_bytes())) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(Self(self.piece(2 * middle + 1))),
                std::cmp::Ordering::Greater => range.end = middle,
            }
        }
        None
    }

    /// `@>`.
    pub fn contains(self, other: Self) -> bool {
        match (self.kind(), other.kind()) {
            (Kind::Array, kind) if kind.is_scalar() => self.items().any(|item| item.covers(other)),
            _ => self.covers(other),
        }
    }

    fn covers(self, other: Self) -> bool {
        match (self.0[0], other.0[0]) {
            (OBJECT, OBJECT) => other.members().all(|(key, part)| self.member(key).is_some_and(|own| own.covers(part))),
            (ARRAY, ARRAY) if self.len().min(other.len()) > SCANNED_ITEMS_MAX => {
                let equals: HashSet<_> = self.items().map(Self::key).collect();
                let containers: Vec<_> = self.items().filter(|own| !own.kind().is_scalar()).collect();
                other.items().all(|part| equals.contains(&part.key()) || containers.iter().any(|own| own.covers(part)))
            }
            (ARRAY, ARRAY) => other.items().all(|part| self.items().any(|own| own.covers(part))),
            (NUMBER, NUMBER) => self.as_number() == other.as_number(),
            _ => self.0 == other.0,
        }
    }

    fn key(self) -> Vec<u8> {
        let mut key = Vec::new();
        self.write_key(&mut key);
        key
    }

    /// The tags are numbered in the order of their kinds, and a shorter container comes first.
    pub(super) fn write_key(self, out: &mut Vec<u8>) {
        out.push(self.0[0]);
        match self.0[0] {
            STRING => out.extend(self.0[1..].iter().chain(&[0])),
            NUMBER => Numeric::decode(&self.0[1..]).write_key(out),
            ARRAY | OBJECT => {
                out.extend((self.len() as u32).to_be_bytes());
                self.items().for_each(|item| item.write_key(out));
                for (key, value) in self.members() {
                    out.extend(key.bytes().chain([0]));
                    value.write_key(out);
                }
            }
            _ => {}
        }
    }
}

/// Writes one value from first to last. Inside an object, a key comes before each value.
#[derive(Default)]
pub struct Builder {
    bytes: Vec<u8>,
    /// Where each piece of the open containers ends.
    ends: Vec<usize>,
    open: Vec<Open>,
    /// For sorting an object: where each key lies, and where its value ends.
    members: Vec<(Range<usize>, usize)>,
}

struct Open {
    start: usize,
    first_piece: usize,
    depth_inside: usize,
}

impl Builder {
    pub fn clear(&mut self) -> &mut Self {
        self.bytes.clear();
        self.ends.clear();
        self.open.clear();
        self
    }

    /// Fails if what has been written is already too large.
    #[inline]
    pub fn check_size(&self) -> Result<()> {
        if self.bytes.len() + 4 * self.ends.len() > BYTES_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "total size of jsonb value exceeds the maximum of {BYTES_MAX} bytes");
        }
        Ok(())
    }

    #[inline]
    fn end_piece(&mut self, depth: usize) -> &mut Self {
        if let Some(parent) = self.open.last_mut() {
            parent.depth_inside = parent.depth_inside.max(depth);
            self.ends.push(self.bytes.len());
        }
        self
    }

    pub fn value(&mut self, value: Jsonb) -> &mut Self {
        self.bytes.extend_from_slice(value.0);
        self.end_piece(value.depth())
    }

    #[inline]
    pub fn string(&mut self, string: &str) -> &mut Self {
        self.bytes.push(STRING);
        self.key(string)
    }

    pub fn number(&mut self, number: &Numeric) -> &mut Self {
        self.bytes.push(NUMBER);
        number.encode(&mut self.bytes);
        self.end_piece(0)
    }

    #[inline]
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.bytes.extend_from_slice(key.as_bytes());
        self.end_piece(0)
    }

    /// Starts an array or an object.
    pub fn open(&mut self, kind: Kind) -> &mut Self {
        self.open.push(Open { start: self.bytes.len(), first_piece: self.ends.len(), depth_inside: 0 });
        self.bytes.push(if kind == Kind::Array { ARRAY } else { OBJECT });
        self
    }

    pub fn close(&mut self) -> &mut Self {
        let open = self.open.pop().expect("a container is open");
        if self.bytes[open.start] == OBJECT {
            self.sort_members(&open);
        }
        let pieces = self.ends.len() - open.first_piece;
        for end in self.ends.drain(open.first_piece..) {
            self.bytes.extend_from_slice(&((end - open.start) as u32).to_le_bytes());
        }
        self.bytes.extend_from_slice(&(pieces as u32).to_le_bytes());
        self.bytes.extend_from_slice(&(open.depth_inside as u16 + 1).to_le_bytes());
        self.end_piece(open.depth_inside + 1)
    }

    /// Of members with one key, the last is kept.
    fn sort_members(&mut self, open: &Open) {
        let mut start = open.start + 1;
        let spans = self.ends[open.first_piece..].as_chunks().0.iter();
        let members = &mut self.members;
        members.clear();
        members.extend(spans.map(|&[key_end, end]| (std::mem::replace(&mut start, end)..key_end, end)));
        let key = |(key, _): &(Range<usize>, usize)| key_order(&self.bytes[key.clone()]);
        if members.is_sorted_by(|first, second| key(first) < key(second)) {
            return;
        }
        members.reverse();
        members.sort_by_key(key);
        members.dedup_by(|first, second| key(first) == key(second));
        let unsorted = open.start + 1..self.bytes.len();
        self.ends.truncate(open.first_piece);
        for (key, end) in members.drain(..) {
            let start = self.bytes.len() - unsorted.len();
            self.ends.extend([start + key.len(), start + end - key.start]);
            self.bytes.extend_from_within(key.start..end);
        }
        self.bytes.drain(unsorted);
    }

    pub fn array<'v>(&mut self, items: impl IntoIterator<Item = Jsonb<'v>>) -> &mut Self {
        items.into_iter().fold(self.open(Kind::Array), Self::value).close()
    }

    pub fn object<'v>(&mut self, members: impl IntoIterator<Item = (&'v str, Jsonb<'v>)>) -> &mut Self {
        members.into_iter().fold(self.open(Kind::Object), |builder, (key, value)| builder.key(key).value(value)).close()
    }

    pub fn finish<'a>(&self, arena: &'a Arena) -> Result<Jsonb<'a>> {
        self.check_size()?;
        if Jsonb(&self.bytes).depth() > DEPTH_MAX {
            return Err(too_deep());
        }
        Ok(Jsonb(arena.alloc_slice_copy(&self.bytes)))
    }
}
