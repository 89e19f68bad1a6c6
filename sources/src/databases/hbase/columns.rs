//! Where in a row of HBase a column's value is, and how its bytes are read.

use wimble_sql::{Arena, Datum, Env, Result, Type, bail, io, json, nested};

use super::cells::{self, Cell};
use super::filters::Cells;

/// What Hive writes for NULL.
const HIVE_NULL: &[u8] = br"\N";

#[derive(Clone)]
pub enum Place {
    Key,
    Cell {
        family: Vec<u8>,
        qualifier: Vec<u8>,
    },
    /// A struct of these cells.
    Record {
        family: Vec<u8>,
        qualifiers: Vec<Vec<u8>>,
    },
    /// JSON with a member for each of the family's cells.
    Map {
        family: Vec<u8>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Raw,
    HiveText,
    /// Numbers are big-endian.
    HiveBinary,
}

#[derive(Clone)]
pub struct Column {
    pub place: Place,
    pub encoding: Encoding,
}

/// A family's or a qualifier's name. Bytes that are not text are escaped.
pub fn name_of(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
}

impl Column {
    pub fn field(&self, index: u32) -> Self {
        let Place::Record { family, qualifiers } = &self.place else { unreachable!("a path goes through structs") };
        let place = Place::Cell { family: family.clone(), qualifier: qualifiers[index as usize].clone() };
        Self { place, encoding: self.encoding }
    }

    pub fn add_to(&self, cells: &mut Cells) {
        match &self.place {
            Place::Key => {}
            Place::Cell { family, qualifier } => {
                let only = cells.entry(family.clone()).or_insert_with(|| Some([].into()));
                only.iter_mut().for_each(|only| _ = only.insert(qualifier.clone()));
            }
            Place::Record { family, .. } | Place::Map { family } => _ = cells.insert(family.clone(), None),
        }
    }

    #[inline]
    pub fn value<'a>(&self, ty: &Type, row: &[Cell<'a>], env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
        match &self.place {
            Place::Key => self.decode(ty, row[0].row, env, arena),
            Place::Cell { family, qualifier } => match cells::find(row, family, qualifier) {
                Some(HIVE_NULL) if self.encoding == Encoding::HiveText => Ok(Datum::Null),
                Some(bytes) => self.decode(ty, bytes, env, arena),
                None => Ok(Datum::Null),
            },
            Place::Record { family, .. } | Place::Map { family }
                if self.encoding == Encoding::Raw && row.iter().all(|cell| cell.family != family) =>
            {
                Ok(Datum::Null)
            }
            Place::Record { family, qualifiers } => {
                let item = |qualifier: &Vec<u8>| cells::find(row, family, qualifier).map_or(Datum::Null, Datum::Bytes);
                Ok(nested::row(arena, qualifiers.iter().map(item)))
            }
            Place::Map { family } => {
                let item = if self.encoding == Encoding::Raw { Type::Bytea } else { Type::Text };
                let mut text = vec![b'{'];
                for (index, cell) in row.iter().filter(|cell| cell.family == family).enumerate() {
                    text.extend((index > 0).then_some(b','));
                    json::to_json(&Type::Text, Datum::Text(&name_of(cell.qualifier)), env, &mut text);
                    text.push(b':');
                    json::to_json(&item, self.decode(&item, cell.value, env, arena)?, env, &mut text);
                }
                text.push(b'}');
                io::parse_text(ty, arena.alloc_str(&String::from_utf8_lossy(&text)), env, arena)
            }
        }
    }

    /// As in Hive, bytes that are no value of the type are NULL.
    #[inline]
    fn decode<'a>(&self, ty: &Type, bytes: &'a [u8], env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
        let is_binary = self.encoding == Encoding::HiveBinary;
        Ok(match (ty, bytes) {
            (Type::Bytea, _) => Datum::Bytes(bytes),
            (Type::Bool, &[byte]) if is_binary => (byte != 0).into(),
            (Type::Int2, &[byte]) if is_binary => Datum::Int(byte.cast_signed().into()),
            (Type::Int2, &[a, b]) if is_binary => Datum::Int(i16::from_be_bytes([a, b]).into()),
            (Type::Int4, _) if is_binary => bytes.try_into().ok().map(|it| i64::from(i32::from_be_bytes(it))).into(),
            (Type::Int8, _) if is_binary => bytes.try_into().ok().map(i64::from_be_bytes).into(),
            (Type::Float4, _) if is_binary => bytes.try_into().ok().map(|it| f64::from(f32::from_be_bytes(it))).into(),
            (Type::Float8, _) if is_binary => bytes.try_into().ok().map(f64::from_be_bytes).into(),
            (Type::Bool | Type::Int2, _) if is_binary => Datum::Null,
            _ => match str::from_utf8(bytes) {
                Ok(text) => io::parse_text(ty, text, env, arena).unwrap_or(Datum::Null),
                Err(_) if ty.is_string() => {
                    bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\"")
                }
                Err(_) => Datum::Null,
            },
        })
    }
}
