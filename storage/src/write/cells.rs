//! The form of rows that are too few for a file of their own, and are kept in the catalog's log.
//!
//! A value is PostgreSQL's text for it, and an array or an object is a list, so nothing depends on how types are held.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::{Arena, Class, Datum, Env, Field, Result, Type, io, nested};

use super::{Rows, TakeRow};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Text(Box<str>),
    List(Box<[Cell]>),
}

pub type Row = Box<[Cell]>;

impl Cell {
    /// `ty` is a [plain type](super::plain_type), and `env` is the default.
    fn new(ty: &Type, value: Datum, env: &Env) -> Self {
        match ty {
            _ if value.is_null() => Self::Null,
            Type::Array(element) => {
                Self::List(nested::array_items(value).map(|item| Self::new(element, item, env)).collect())
            }
            Type::Struct(fields) => {
                let items = fields.iter().zip(nested::row_items(value));
                Self::List(items.map(|(field, item)| Self::new(&field.ty, item, env)).collect())
            }
            _ => Self::Text(io::to_text(ty, value, env).into()),
        }
    }

    /// `ty` is a [plain type](super::plain_type), and `env` is the default.
    pub(crate) fn value<'a>(&'a self, ty: &Type, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
        Ok(match (self, ty) {
            (Self::Null, _) => Datum::Null,
            (Self::Text(text), _) if ty.class() == Class::Text => Datum::Text(text),
            (Self::Text(text), _) => io::parse_text(ty, text, env, arena)?,
            (Self::List(items), Type::Array(element)) => {
                let items = items.iter().map(|item| item.value(element, env, arena));
                nested::array(arena, items.collect::<Result<Vec<_>>>()?)
            }
            (Self::List(items), _) => {
                let items = items.iter().zip(ty.fields().unwrap_or_default());
                let items = items.map(|(item, field)| item.value(&field.ty, env, arena));
                nested::row(arena, items.collect::<Result<Vec<_>>>()?)
            }
        })
    }

    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Null => 0,
                Self::Text(text) => text.len(),
                Self::List(items) => items.iter().map(Self::bytes).sum(),
            }
    }
}

pub fn encode(fields: &[Field], rows: &dyn Rows) -> Result<Vec<Row>> {
    let (env, mut encoded) = (Env::default(), Vec::new());
    rows.each(&mut |row| {
        encoded.push(fields.iter().zip(row).map(|(field, value)| Cell::new(&field.ty, *value, &env)).collect());
        Ok(())
    })?;
    Ok(encoded)
}

pub struct Decoded {
    pub fields: Arc<[Field]>,
    pub rows: Arc<[Row]>,
}

impl Rows for Decoded {
    fn each(&self, take: &mut TakeRow) -> Result<()> {
        let (env, mut arena) = (Env::default(), Arena::new());
        for row in &*self.rows {
            arena.reset();
            let values = self.fields.iter().zip(row).map(|(field, cell)| cell.value(&field.ty, &env, &arena));
            take(&values.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }
}
