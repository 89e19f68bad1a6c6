//! What a role can be granted, and on what.

use serde::{Deserialize, Serialize};

/// Its names in lower case are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Privilege {
    Insert,
    Select,
    Update,
    Delete,
    Truncate,
    References,
    Trigger,
    Maintain,
    Usage,
    Create,
    Temporary,
    Connect,
    /// To act for a role's members.
    Impersonate,
}

use Privilege::*;

/// With the letter that stands for each in a list of grants.
const NAMES: [(&str, Privilege, char); 14] = [
    ("INSERT", Insert, 'a'),
    ("SELECT", Select, 'r'),
    ("UPDATE", Update, 'w'),
    ("DELETE", Delete, 'd'),
    ("TRUNCATE", Truncate, 'D'),
    ("REFERENCES", References, 'x'),
    ("TRIGGER", Trigger, 't'),
    ("MAINTAIN", Maintain, 'm'),
    ("USAGE", Usage, 'U'),
    ("CREATE", Create, 'C'),
    ("TEMPORARY", Temporary, 'T'),
    ("TEMP", Temporary, 'T'),
    ("CONNECT", Connect, 'c'),
    ("IMPERSONATE", Impersonate, 'i'),
];

impl Privilege {
    pub const ON_TABLE: &[Self] = &[Insert, Select, Update, Delete, Truncate, References, Trigger, Maintain];
    pub const ON_COLUMN: &[Self] = &[Insert, Select, Update, References];
    pub const ON_SCHEMA: &[Self] = &[Usage, Create];
    pub const ON_DATABASE: &[Self] = &[Create, Temporary, Connect];

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).map(|(_, privilege, _)| *privilege)
    }

    pub fn name(self) -> &'static str {
        self.spelling().0
    }

    pub fn letter(self) -> char {
        self.spelling().2
    }

    fn spelling(self) -> (&'static str, Self, char) {
        NAMES.into_iter().find(|(_, privilege, _)| *privilege == self).expect("each has a name")
    }
}

/// What a function asks about, by its OID.
#[derive(Clone, Copy)]
pub enum Object {
    Database,
    Schema(u32),
    Table(u32),
}
