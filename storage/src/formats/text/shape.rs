//! The tree of a file's columns, their fields and their lists' items, with what each has held.

use hashbrown::HashMap;
use wimble_sql::{Field, Type};

use super::capture::Capture;
use super::seen::Seen;
use super::window::Window;
use super::{Reading, Rules};
use crate::drift::STRUCT_FIELDS_MAX;
use crate::options::Hints;

/// As many as a spreadsheet has.
pub const COLUMNS_MAX: usize = 16_384;

/// A column with more fields than this, at all depths together, is a map of maps.
const COLUMN_NODES_MAX: usize = 20_000;

const LEAD_BYTES_MAX: usize = 32;

#[derive(Default)]
pub struct Node {
    pub seen: Seen,
    /// Present if the values are wanted.
    pub capture: Option<Box<Capture>>,
    /// What came after this field, the last time.
    pub next: Lead,
    /// What this object started with, the last time.
    pub first: Lead,
    /// In the order that they were first seen.
    pub fields: Vec<Node>,
    pub item: Option<Box<Node>>,
    pub name: String,
    positions: HashMap<String, usize>,
    pub is_root: bool,
}

/// The exact bytes that led up to a field's value. Most records repeat them, which spares parsing the key.
#[derive(Clone, Copy)]
pub struct Lead {
    bytes: [u8; LEAD_BYTES_MAX],
    mask: [u8; LEAD_BYTES_MAX],
    pub len: usize,
    pub field: usize,
}

impl Default for Lead {
    /// Matches nothing.
    fn default() -> Self {
        Self { bytes: [1; LEAD_BYTES_MAX], mask: [0; LEAD_BYTES_MAX], len: 0, field: 0 }
    }
}

impl Lead {
    pub fn new(window: &Window, at: usize, len: usize, field: usize) -> Self {
        if len > LEAD_BYTES_MAX {
            return Self::default();
        }
        let mask: [u8; LEAD_BYTES_MAX] = std::array::from_fn(|index| if index < len as u8 as usize { 0xFF } else { 0 });
        Self { bytes: masked(window.load(at), &mask), mask, len, field }
    }

    #[inline(always)]
    pub fn matches(&self, window: &Window, at: usize) -> bool {
        masked(window.load(at), &self.mask) == self.bytes
    }
}

#[inline(always)]
fn masked(bytes: [u8; LEAD_BYTES_MAX], mask: &[u8; LEAD_BYTES_MAX]) -> [u8; LEAD_BYTES_MAX] {
    std::array::from_fn(|index| bytes[index] & mask[index])
}

impl Node {
    pub fn root() -> Self {
        Self { is_root: true, ..Self::default() }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The position of the field, which is added if it is new. Gives `None` once the object is a map.
    pub fn field(&mut self, name: &str, hints: &Hints) -> Option<usize> {
        if let Some(position) = self.position(name) {
            return Some(position);
        }
        let position = self.fields.len();
        if self.seen.has(Seen::MAP) || position == if self.is_root { COLUMNS_MAX } else { STRUCT_FIELDS_MAX } {
            self.become_map();
            return None;
        }
        let is_wanted =
            (self.is_root && hints.star) || ((self.is_root || self.capture.is_some()) && hints.mentions(name));
        let capture = is_wanted.then(|| Box::new(Capture::hinted(self.is_root && hints.star)));
        self.fields.push(Node { name: name.to_owned(), capture, ..Self::default() });
        self.positions.insert(name.to_owned(), position);
        Some(position)
    }

    fn become_map(&mut self) {
        self.seen |= Seen::MAP;
        (self.fields, self.positions, self.first) = Default::default();
    }

    /// Drops the values that were noted for a row, here and below.
    pub fn forget(&mut self, row: u32) {
        if let Some(capture) = &mut self.capture {
            capture.forget(row);
        }
        self.fields.iter_mut().for_each(|field| field.forget(row));
    }

    /// Visits the captures below it.
    pub fn each_capture(&mut self, visit: &mut impl FnMut(&mut Capture)) {
        for field in &mut self.fields {
            field.capture.iter_mut().for_each(|capture| visit(capture));
            field.each_capture(visit);
        }
    }

    /// Adds what a later part of the file has held.
    pub fn absorb(&mut self, later: Node) {
        self.seen |= later.seen;
        if self.seen.has(Seen::MAP) {
            return self.become_map();
        }
        if let Some(item) = later.item {
            self.item.get_or_insert_default().absorb(*item);
        }
        for field in later.fields {
            let Some(position) = self.field(&field.name, &Hints::default()) else { return };
            let own = &mut self.fields[position];
            own.absorb(field);
            if self.is_root && own.size() > COLUMN_NODES_MAX {
                own.item = None;
                own.become_map();
            }
        }
    }

    fn size(&self) -> usize {
        1 + self.fields.iter().chain(self.item.as_deref()).map(Node::size).sum::<usize>()
    }

    pub fn ty(&self, rules: &Rules) -> Type {
        match self.seen {
            Seen::OBJECT => Type::Struct(self.field_types(rules).into()),
            Seen::LIST => Type::array(self.item.as_ref().map_or(Type::Unknown, |item| item.ty(rules))),
            seen if seen == Seen::OBJECT | Seen::MAP => Type::Variant,
            seen if seen.has(Seen::OBJECT | Seen::LIST | Seen::MAP) => Type::Mixed,
            seen => seen.scalar_type(rules),
        }
    }

    pub fn field_types(&self, rules: &Rules) -> Vec<Field> {
        self.fields.iter().map(|field| Field::new(&field.name, field.ty(rules))).collect()
    }

    /// How a table of only this file would read the node.
    pub fn reading(&self, rules: &Rules) -> Reading {
        Reading { ty: crate::drift::settle(&self.ty(rules)), conventions: self.seen.conventions() }
    }

    pub fn descend(&mut self, path: &[String]) -> Option<&mut Node> {
        path.iter().try_fold(self, |node, name| node.position(name).map(|position| &mut node.fields[position]))
    }
}
