//! Finds the code that a dictionary has for a string.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::form::Dictionary;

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
