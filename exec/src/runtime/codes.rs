//! Turns strings into dictionary codes.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::rows::{Field, Row};
use crate::form::{Dictionary, Repr};

pub struct Codes {
    dictionary: Dictionary,
    table: HashTable<u32>,
}

#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

impl Codes {
    pub fn new(dictionary: &Dictionary) -> Self {
        let mut table = HashTable::with_capacity(dictionary.len());
        let hash = |&code: &u32| hash_bytes(dictionary.bytes(code as usize));
        (0..dictionary.len() as u32).for_each(|code| _ = table.insert_unique(hash(&code), code, hash));
        Self { dictionary: dictionary.clone(), table }
    }

    /// The dictionary's length stands for a string that it lacks.
    #[inline]
    pub fn of(&self, bytes: &[u8]) -> i64 {
        let found = self.table.find(hash_bytes(bytes), |&code| self.dictionary.bytes(code as usize) == bytes);
        found.map_or(self.dictionary.len() as i64, |&code| code.into())
    }
}

/// Replaces the views in a field by codes in a new dictionary, and gives the field that reads them.
pub fn intern(rows: impl ExactSizeIterator<Item = Row> + Clone, field: &Field) -> Option<Field> {
    let (mut codes, mut distinct) = (HashMap::with_capacity_and_hasher(rows.len(), Default::default()), Vec::new());
    let mut code_of = |bytes| *codes.entry(bytes).or_insert_with(|| (distinct.push(bytes), distinct.len() - 1).1);
    let coded: Vec<_> = rows.clone().map(|row| code_of(field.bytes(row))).collect();
    let field =
        field.narrowed(Repr::Code(Dictionary::from_distinct(distinct.into_iter()).filter(|all| all.len() > 0)?));
    rows.zip(coded).for_each(|(row, code)| row.store(field.width, field.offset, code as i128));
    Some(field)
}
