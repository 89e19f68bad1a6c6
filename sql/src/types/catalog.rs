//! What clients see of a type: its OID, names, size and modifier.

use std::fmt;

use super::Type;
use crate::cast::{Category, is_preferred};
use crate::{Result, SqlError, error};

/// One row of `pg_type`, with the OID of its array type.
struct Entry {
    oid: u32,
    array_oid: u32,
    catalog_name: &'static str,
    sql_name: &'static str,
    size: i16,
}

/// A type modifier counts the length word that PostgreSQL stores before a value.
const TYPMOD_OFFSET: i32 = 4;

impl Type {
    /// One type for each OID that is not an array's, `unknown`, `record` and `void` aside.
    pub const SCALARS: [Type; 29] = {
        use Type::*;
        [
            Bool,
            Int2,
            Int4,
            Int8,
            Float4,
            Float8,
            Numeric,
            Text,
            Varchar(None),
            Char(None),
            Bytea,
            Date,
            Time,
            Timestamp,
            TimestampTz,
            Interval,
            Uuid,
            Json,
            Jsonb,
            JsonPath,
            Oid,
            Name,
            InternalChar,
            Reg(super::Reg::Class),
            Reg(super::Reg::Namespace),
            Reg(super::Reg::Proc),
            Reg(super::Reg::Procedure),
            Reg(super::Reg::Role),
            Reg(super::Reg::Type),
        ]
    };

    /// The OIDs and names of the types that only a function's signature has.
    pub const PSEUDO: [(u32, &str); 5] = [
        (2276, "\"any\""),
        (5077, "anycompatible"),
        (5078, "anycompatiblearray"),
        (2279, "trigger"),
        (2281, "internal"),
    ];

    /// Every other type of `pg_type`.
    pub fn catalogued() -> impl Iterator<Item = Type> {
        let with_arrays = Type::SCALARS.into_iter().chain([Type::Row([].into())]);
        with_arrays.flat_map(|ty| [ty.clone(), Type::array(ty)]).chain([Type::Unknown, Type::Void])
    }

    /// The fields of an interval, with their bits in its modifier.
    pub const INTERVAL_FIELD_BITS: [(&str, i32); 6] =
        [("year", 2), ("month", 1), ("day", 3), ("hour", 10), ("minute", 11), ("second", 12)];

    /// What `format_type` gives, if there is a type with that OID.
    pub fn format(oid: u32, typmod: Option<i32>) -> Option<String> {
        if let Some((_, name)) = Type::PSEUDO.iter().find(|(known, _)| *known == oid) {
            return Some((*name).into());
        }
        let ty = Type::catalogued().find(|ty| ty.oid() == oid)?;
        let name = ty.entry().sql_name;
        let name = match (ty.leaf(), typmod.map(|typmod| typmod.saturating_sub(TYPMOD_OFFSET))) {
            (Type::Numeric, Some(both @ 0..)) => format!("{name}({},{})", both >> 16, ((both & 0x7ff) ^ 1024) - 1024),
            (Type::Time | Type::Timestamp | Type::TimestampTz, _) if let Some(digits @ 0..) = typmod => {
                name.replacen(' ', &format!("({digits}) "), 1)
            }
            (Type::Interval, _) if let Some(typmod @ 0..) = typmod => format_interval(typmod),
            (Type::Varchar(_) | Type::Char(_), Some(length @ 1..)) => format!("{name}({length})"),
            (Type::Char(_), Some(_)) => ty.entry().catalog_name.into(),
            _ => name.into(),
        };
        Some(if ty.is_array_on_wire() { name + "[]" } else { name })
    }

    /// `pg_type.typcategory` and `typispreferred`.
    pub fn category(&self) -> (&'static str, bool) {
        let letter = match Category::of(self) {
            _ if *self == Type::InternalChar => "Z",
            Category::Array => "A",
            Category::Boolean => "B",
            Category::DateTime => "D",
            Category::Number => "N",
            Category::Pseudo => "P",
            Category::String => "S",
            Category::Timespan => "T",
            Category::Unknown => "X",
            Category::User => "U",
        };
        (letter, is_preferred(self))
    }

    /// The entry of the type itself or, for an array, of its items.
    fn entry(&self) -> Entry {
        use Type::*;
        let (oid, array_oid, catalog_name, sql_name, size) = match self {
            Unknown => (705, 1009, "unknown", "unknown", -2),
            Bool => (16, 1000, "bool", "boolean", 1),
            Int2 => (21, 1005, "int2", "smallint", 2),
            Int4 => (23, 1007, "int4", "integer", 4),
            Int8 => (20, 1016, "int8", "bigint", 8),
            Float4 => (700, 1021, "float4", "real", 4),
            Float8 => (701, 1022, "float8", "double precision", 8),
            Decimal { .. } | Numeric => (1700, 1231, "numeric", "numeric", -1),
            Text | Drifted | Mixed => (25, 1009, "text", "text", -1),
            Varchar(_) => (1043, 1015, "varchar", "character varying", -1),
            Char(_) => (1042, 1014, "bpchar", "character", -1),
            Bytea => (17, 1001, "bytea", "bytea", -1),
            Date => (1082, 1182, "date", "date", 4),
            Time => (1083, 1183, "time", "time without time zone", 8),
            Timestamp => (1114, 1115, "timestamp", "timestamp without time zone", 8),
            TimestampTz => (1184, 1185, "timestamptz", "timestamp with time zone", 8),
            Interval => (1186, 1187, "interval", "interval", 16),
            Uuid => (2950, 2951, "uuid", "uuid", 16),
            Json => (114, 199, "json", "json", -1),
            Jsonb | Struct(_) | Variant => (3802, 3807, "jsonb", "jsonb", -1),
            JsonPath => (4072, 4073, "jsonpath", "jsonpath", -1),
            Row(_) => (2249, 2287, "record", "record", -1),
            Oid => (26, 1028, "oid", "oid", 4),
            Reg(super::Reg::Class) => (2205, 2210, "regclass", "regclass", 4),
            Reg(super::Reg::Namespace) => (4089, 4090, "regnamespace", "regnamespace", 4),
            Reg(super::Reg::Proc) => (24, 1008, "regproc", "regproc", 4),
            Reg(super::Reg::Procedure) => (2202, 2207, "regprocedure", "regprocedure", 4),
            Reg(super::Reg::Role) => (4096, 4097, "regrole", "regrole", 4),
            Reg(super::Reg::Type) => (2206, 2211, "regtype", "regtype", 4),
            Name => (19, 1003, "name", "name", 64),
            InternalChar => (18, 1002, "char", "\"char\"", 1),
            Void => (2278, 1009, "void", "void", 4),
            Array(element) => return element.entry(),
        };
        Entry { oid, array_oid, catalog_name, sql_name, size }
    }

    fn is_array_on_wire(&self) -> bool {
        self.element().is_some() && !self.is_document()
    }

    pub fn oid(&self) -> u32 {
        if self.is_array_on_wire() { self.entry().array_oid } else { self.entry().oid }
    }

    /// The type that a client means by an OID.
    pub fn from_oid(oid: u32) -> Option<Type> {
        match oid {
            0 | 705 => Some(Type::Unknown),
            _ => Type::SCALARS.into_iter().find_map(|ty| match ty.entry() {
                entry if entry.oid == oid => Some(ty),
                entry if entry.array_oid == oid => Some(Type::array(ty)),
                _ => None,
            }),
        }
    }

    /// Reads a name that was given as a string, such as `int4`, `character varying(10)` or `numeric(10,2)[]`.
    pub fn from_name(text: &str) -> Result<Type> {
        let lower = text.trim().to_ascii_lowercase();
        if let Some((element, _)) = lower.split_once('[') {
            return Type::from_name(element).map(Type::array);
        }
        let (head, rest) = lower.split_once('(').unwrap_or((&lower, ""));
        let (modifiers, tail) = rest.split_once(')').unwrap_or((rest, ""));
        let words: Vec<&str> = head.split_whitespace().chain(tail.split_whitespace()).collect();
        let name = words.join(" ");
        let name = match name.trim_start_matches("pg_catalog.") {
            "int" => "int4",
            "float" => "float8",
            "decimal" => "numeric",
            "char" => "character",
            name => name,
        };
        let named = Type::SCALARS.into_iter().find(|ty| [ty.entry().catalog_name, ty.entry().sql_name].contains(&name));
        let ty = named.ok_or_else(|| error!(UNDEFINED_OBJECT, "type \"{text}\" does not exist"))?;
        let modifiers: Option<Vec<u16>> =
            modifiers.split_terminator(',').map(|number| number.trim().parse().ok()).collect();
        let decimal = |precision, scale| Type::Decimal { precision: precision as u8, scale: scale as u8 };
        Ok(match (ty, modifiers.as_deref()) {
            (Type::Char(_), Some([])) if name == "character" => Type::Char(Some(1)),
            (ty, Some([])) => ty,
            (ty, Some([_])) if ty.is_datetime() => ty,
            (Type::Char(_), Some(&[length @ (1..)])) => Type::Char(Some(length.into())),
            (Type::Varchar(_), Some(&[length @ (1..)])) => Type::Varchar(Some(length.into())),
            (Type::Numeric, Some(&[precision @ 1..=38])) => decimal(precision, 0),
            (Type::Numeric, Some(&[precision @ 1..=38, scale @ ..=38])) => decimal(precision, scale),
            _ => return Err(SqlError::unsupported(format_args!("the type modifier in \"{text}\""))),
        })
    }

    /// `pg_type.typname`, such as `int4` or `_text`.
    pub fn catalog_name(&self) -> String {
        format!("{}{}", if self.is_array_on_wire() { "_" } else { "" }, self.entry().catalog_name)
    }

    /// The name without length or precision, as `pg_typeof` and error messages give it.
    pub fn name(&self) -> String {
        format!("{}{}", self.entry().sql_name, if self.is_array_on_wire() { "[]" } else { "" })
    }

    /// `pg_type.typlen`: the bytes in a value, or a negative number if that varies.
    pub fn size(&self) -> i16 {
        if self.element().is_some() { -1 } else { self.entry().size }
    }

    /// `atttypmod`, or -1 if the type has no length or precision.
    pub fn typmod(&self) -> i32 {
        match *self.leaf() {
            Type::Decimal { precision, scale } => (i32::from(precision) << 16 | i32::from(scale)) + TYPMOD_OFFSET,
            Type::Varchar(Some(length)) | Type::Char(Some(length)) => length as i32 + TYPMOD_OFFSET,
            _ => -1,
        }
    }
}

/// An interval's modifier has a bit for each of its fields, and then the digits of a second.
fn format_interval(typmod: i32) -> String {
    let fields: Vec<_> = Type::INTERVAL_FIELD_BITS.iter().filter(|(_, bit)| typmod >> 16 >> bit & 1 == 1).collect();
    let digits = if typmod & 0xffff == 0xffff { String::new() } else { format!("({})", typmod & 0xffff) };
    match fields[..] {
        [(only, _)] => format!("interval {only}{digits}"),
        [(first, _), .., (last, _)] if typmod >> 16 != 0x7fff => format!("interval {first} to {last}{digits}"),
        _ => format!("interval{digits}"),
    }
}

/// PostgreSQL's name for the type, as `format_type` gives it with the modifier. See also [`Type::name`].
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.entry().sql_name)?;
        match self.leaf() {
            Type::Decimal { precision, scale } => write!(f, "({precision},{scale})")?,
            Type::Varchar(Some(length)) | Type::Char(Some(length)) => write!(f, "({length})")?,
            _ => {}
        }
        if self.is_array_on_wire() { f.write_str("[]") } else { Ok(()) }
    }
}
