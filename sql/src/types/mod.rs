//! SQL types, and how a value of each is held in a [`Datum`](crate::Datum).

mod catalog;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Digits that fit a scaled 128-bit integer.
pub const DECIMAL_DIGITS_MAX: u8 = 38;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// A quoted literal, NULL or parameter whose type the context has yet to decide.
    Unknown,
    /// 0 or 1.
    Bool,
    Int2,
    Int4,
    Int8,
    /// Held as the `f64` of the same value.
    Float4,
    Float8,
    /// A `numeric` whose values all have one scale: an integer scaled by `10^scale`, below `10^precision`.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A `numeric` whose values each carry their own scale. See [`crate::numeric`].
    Numeric,
    Text,
    Varchar(Option<u32>),
    /// `char(n)`, held with its padding.
    Char(Option<u32>),
    Bytea,
    /// Days since 1970-01-01. The ends of `i32` are the infinities.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970-01-01. The ends of `i64` are the infinities.
    Timestamp,
    TimestampTz,
    /// See [`crate::datetime::Interval`].
    Interval,
    /// The 16 bytes, read as a big-endian integer.
    Uuid,
    /// The text as it was written.
    Json,
    /// See [`crate::json`].
    Jsonb,
    /// An SQL/JSON path, held as the text that it prints as.
    JsonPath,
    /// See [`crate::nested`].
    Array(Arc<Type>),
    /// `ROW(…)` or a whole-row reference: `record` on the wire.
    Row(Arc<[Field]>),
    /// An object in a file. Held like a `Row`, and `jsonb` on the wire.
    Struct(Arc<[Field]>),
    /// A file's column that holds both numbers and strings. It is `text` that casts to a number where one is needed.
    Drifted,
    /// JSON text that paths reach, such as a map whose keys are data. It is `jsonb` on the wire.
    Variant,
    /// A `Variant` for a file's column that holds several shapes, or none. It is `text` on the wire, where a string has
    /// no quotes.
    Mixed,
    /// Names an object of the catalog. It is unsigned, with 32 bits.
    Oid,
    /// An `oid` that reads and prints as its object's name.
    Reg(Reg),
    /// A name in the catalog. Unlike PostgreSQL's it has no limit on its length, since a file's name has none.
    Name,
    /// `"char"`: at most one character, such as a `pg_class.relkind`.
    InternalChar,
    /// The empty text that a function gives if it has no result.
    Void,
}

/// The kind of object that a [`Type::Reg`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reg {
    Class,
    Namespace,
    Proc,
    /// A function with the types of its parameters.
    Procedure,
    Role,
    Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

/// The [`Datum`](crate::Datum) variant that holds a type's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Int,
    Float,
    Wide,
    Text,
    Bytes,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

impl Type {
    pub fn array(element: Type) -> Type {
        Type::Array(Arc::new(element))
    }

    #[inline]
    pub fn class(&self) -> Class {
        use Type::*;
        match self {
            Bool | Int2 | Int4 | Int8 | Date | Time | Timestamp | TimestampTz | Oid | Reg(_) => Class::Int,
            Float4 | Float8 => Class::Float,
            Decimal { .. } | Interval | Uuid => Class::Wide,
            Unknown | Text | Varchar(_) | Char(_) | Json | JsonPath | Drifted | Variant | Mixed | Name
            | InternalChar | Void => Class::Text,
            Numeric | Bytea | Jsonb | Array(_) | Row(_) | Struct(_) => Class::Bytes,
        }
    }

    /// Whether values compare as their integers or their bytes do. Others compare by [`crate::compare`].
    pub fn compares_as_held(&self) -> bool {
        use Type::*;
        self.class() == Class::Int
            || matches!(self, Decimal { .. } | Unknown | Text | Varchar(_) | Drifted | Bytea | Name | InternalChar)
    }

    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Array(element) => Some(element),
            _ => None,
        }
    }

    pub fn fields(&self) -> Option<&[Field]> {
        match self {
            Type::Row(fields) | Type::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    /// The type of the innermost items of an array. Any other type is its own.
    pub fn leaf(&self) -> &Type {
        self.element().map_or(self, Type::leaf)
    }

    /// How deep arrays nest in it: 0 for a type that is not an array.
    pub fn dimensions(&self) -> usize {
        self.element().map_or(0, |element| element.dimensions() + 1)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Type::Int2 | Type::Int4 | Type::Int8)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::Float4 | Type::Float8)
    }

    /// Whether clients see it as `numeric`.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Type::Decimal { .. } | Type::Numeric)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float() || self.is_numeric()
    }

    #[inline]
    pub fn is_string(&self) -> bool {
        matches!(self, Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Drifted | Type::Name | Type::InternalChar)
    }

    pub fn is_oid(&self) -> bool {
        matches!(self, Type::Oid | Type::Reg(_))
    }

    pub fn is_datetime(&self) -> bool {
        matches!(self, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval)
    }

    pub fn is_variant(&self) -> bool {
        matches!(self, Type::Variant | Type::Mixed)
    }

    /// Whether it is a nested value from a file that stands for `jsonb` where that is needed.
    pub fn is_document(&self) -> bool {
        matches!(self.leaf(), Type::Struct(_) | Type::Variant | Type::Mixed)
    }

    /// The `Decimal` that holds every value of an integer or a decimal type.
    pub fn as_decimal(&self) -> Option<Type> {
        self.precision_and_scale().map(|(precision, scale)| Type::Decimal { precision, scale })
    }

    pub fn precision_and_scale(&self) -> Option<(u8, u8)> {
        match *self {
            Type::Int2 => Some((5, 0)),
            Type::Int4 => Some((10, 0)),
            Type::Int8 => Some((19, 0)),
            Type::Decimal { precision, scale } => Some((precision, scale)),
            _ => None,
        }
    }

    /// The type without its length, precision or scale.
    pub fn unconstrained(&self) -> Type {
        match self {
            Type::Decimal { .. } => Type::Numeric,
            Type::Varchar(_) => Type::Varchar(None),
            Type::Char(_) => Type::Char(None),
            Type::Array(element) => Type::array(element.unconstrained()),
            other => other.clone(),
        }
    }
}
