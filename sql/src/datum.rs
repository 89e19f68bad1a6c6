//! One value, borrowed ([`Datum`]) or owned ([`Value`]). Its [`Type`](crate::Type) is kept beside it.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::{Result, SqlError, error};

/// Holds the strings and bytes that functions make. They are freed together.
pub type Arena = bumpalo::Bump;

/// The limit on a value that a function makes. The memory budget learns of it only once it exists.
pub(crate) const VALUE_BYTES_MAX: usize = 256 << 20;
/// An aggregate is charged as it grows, so it has PostgreSQL's limit.
const GATHERED_BYTES_MAX: usize = 1 << 30;

/// Refuses a value of this many bytes if it is too large. Call it before making the value.
#[inline]
pub(crate) fn check_size(bytes: usize) -> Result<usize> {
    if bytes > VALUE_BYTES_MAX { Err(too_large(VALUE_BYTES_MAX)) } else { Ok(bytes) }
}

/// As [`check_size`], for what an aggregate has gathered.
#[inline]
pub(crate) fn check_gathered(bytes: usize) -> Result<()> {
    if bytes > GATHERED_BYTES_MAX { Err(too_large(GATHERED_BYTES_MAX)) } else { Ok(()) }
}

#[cold]
fn too_large(limit: usize) -> SqlError {
    error!(PROGRAM_LIMIT_EXCEEDED, "requested length too large").detail(format!("The limit is {} MB.", limit >> 20))
}

/// The accessors panic on another variant: the binder has checked the types, so that is a fault in Wimble.
/// The layout is fixed because generated code writes arguments in it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u64)]
pub enum Datum<'a> {
    Null,
    Int(i64),
    Float(f64),
    Wide(i128),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Datum<'a> {
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Datum::Null)
    }

    #[inline]
    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    #[inline]
    pub fn bool(self) -> bool {
        self.int() != 0
    }

    #[inline]
    pub fn int(self) -> i64 {
        let Datum::Int(value) = self else { mismatch("an integer") };
        value
    }

    #[inline]
    pub fn float(self) -> f64 {
        let Datum::Float(value) = self else { mismatch("a float") };
        value
    }

    #[inline]
    pub fn wide(self) -> i128 {
        let Datum::Wide(value) = self else { mismatch("a wide integer") };
        value
    }

    #[inline]
    pub fn text(self) -> &'a str {
        let Datum::Text(value) = self else { mismatch("text") };
        value
    }

    /// The bytes of `Bytes` or of `Text`.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Datum::Bytes(value) => value,
            Datum::Text(value) => value.as_bytes(),
            _ => mismatch("bytes"),
        }
    }

    pub fn to_value(self) -> Value {
        match self {
            Datum::Null => Value::Null,
            Datum::Int(value) => Value::Int(value),
            Datum::Float(value) => Value::Float(value),
            Datum::Wide(value) => Value::Wide(value),
            Datum::Text(value) => Value::Text(value.into()),
            Datum::Bytes(value) => Value::Bytes(value.into()),
        }
    }

    pub fn copy_to(self, arena: &Arena) -> Datum<'_> {
        match self {
            Datum::Null => Datum::Null,
            Datum::Int(value) => Datum::Int(value),
            Datum::Float(value) => Datum::Float(value),
            Datum::Wide(value) => Datum::Wide(value),
            Datum::Text(value) => Datum::Text(arena.alloc_str(value)),
            Datum::Bytes(value) => Datum::Bytes(arena.alloc_slice_copy(value)),
        }
    }
}

/// It does not take the value, which would make every accessor copy it to memory first.
#[cold]
fn mismatch(wanted: &str) -> ! {
    panic!("a value is not {wanted}")
}

impl From<bool> for Datum<'_> {
    #[inline]
    fn from(value: bool) -> Self {
        Datum::Int(value.into())
    }
}

impl From<i64> for Datum<'_> {
    #[inline]
    fn from(value: i64) -> Self {
        Datum::Int(value)
    }
}

impl From<f64> for Datum<'_> {
    #[inline]
    fn from(value: f64) -> Self {
        Datum::Float(value)
    }
}

impl<'a> From<&'a str> for Datum<'a> {
    #[inline]
    fn from(value: &'a str) -> Self {
        Datum::Text(value)
    }
}

impl<'a, T: Into<Datum<'a>>> From<Option<T>> for Datum<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Datum::Null, Into::into)
    }
}

/// Equality and hashing are by bits, to tell whether two constants are the same. SQL's is in [`crate::compare`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Null,
    Int(i64),
    Float(#[serde(with = "as_text")] f64),
    Wide(#[serde(with = "as_text")] i128),
    Text(Box<str>),
    Bytes(Box<[u8]>),
}

impl Value {
    #[inline]
    pub fn datum(&self) -> Datum<'_> {
        match self {
            Value::Null => Datum::Null,
            Value::Int(value) => Datum::Int(*value),
            Value::Float(value) => Datum::Float(*value),
            Value::Wide(value) => Datum::Wide(*value),
            Value::Text(value) => Datum::Text(value),
            Value::Bytes(value) => Datum::Bytes(value),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
            _ => self.datum() == other.datum(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => {}
            Value::Int(value) => value.hash(state),
            Value::Float(value) => value.to_bits().hash(state),
            Value::Wide(value) => value.hash(state),
            Value::Text(value) => value.hash(state),
            Value::Bytes(value) => value.hash(state),
        }
    }
}

/// JSON's numbers have no infinity, and not every reader keeps all their digits.
mod as_text {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(number: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(number)
    }

    pub fn deserialize<'a, T: FromStr<Err: Display>, D: Deserializer<'a>>(from: D) -> Result<T, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}
