//! System tables. Each is made when a statement names it, and is then read like any other table.

pub mod drill;
mod information_schema;
mod pg;
mod sys;

use std::sync::Arc;

use wimble_planner::parse::{Name, Quoting};
use wimble_sql::{Arena, Datum, Env, Field, Result, Type, Value, io, nested};
use wimble_storage::plugin::{FileFilter, Source};
use wimble_storage::rows::RowsTable;

use super::{Scope, StatementCatalog};

pub static PG_CATALOG: SystemSchema = SystemSchema { name: "pg_catalog", groups: pg::GROUPS };
pub static INFORMATION_SCHEMA: SystemSchema = SystemSchema {
    name: "information_schema",
    groups: &[information_schema::TABLES, information_schema::absent::TABLES],
};
pub static DRILL_INFORMATION_SCHEMA: SystemSchema =
    SystemSchema { name: "information_schema", groups: &[drill::TABLES] };
pub static SYS: SystemSchema = SystemSchema { name: "sys", groups: &[sys::TABLES] };

pub use self::pg::io_function_names;

pub type Rows = Vec<Vec<Value>>;

pub struct SystemSchema {
    pub name: &'static str,
    groups: &'static [&'static [SystemTable]],
}

pub struct SystemTable {
    /// Its OID in PostgreSQL, where that is the same on every server.
    pub oid: Option<u32>,
    pub name: &'static str,
    /// `name type` for each, with commas between them and types as `pg_type` names them.
    /// A column with the same value in every row ends in `= value`, or in `=?` for NULL.
    columns: &'static str,
    /// Gives the values of the other columns.
    rows: fn(&Reading) -> Result<Rows>,
}

/// What a table's rows are made from.
pub struct Reading<'a> {
    pub scope: &'a Scope,
    filter: Option<FileFilter<'a>>,
}

impl SystemSchema {
    pub fn tables(&self) -> impl Iterator<Item = &'static SystemTable> {
        self.groups.iter().copied().flatten()
    }

    pub fn table_named(&self, name: &Name) -> Option<&'static SystemTable> {
        self.tables().find(|table| match name.quoting {
            Quoting::Double => table.name == name.text,
            _ => table.name.eq_ignore_ascii_case(&name.text),
        })
    }

    pub fn open(
        &self,
        name: &Name,
        catalog: &StatementCatalog,
        filter: Option<FileFilter>,
    ) -> Result<Option<Arc<dyn Source>>> {
        self.table_named(name)
            .map(|table| table.open(&Reading { scope: &catalog.scope, filter }, &catalog.env))
            .transpose()
    }
}

impl SystemTable {
    const fn new(name: &'static str, columns: &'static str, rows: fn(&Reading) -> Result<Rows>) -> Self {
        Self { oid: None, name, columns, rows }
    }

    const fn empty(name: &'static str, columns: &'static str) -> Self {
        Self::new(name, columns, |_| Ok(Vec::new()))
    }

    const fn with_oid(self, oid: u32) -> Self {
        Self { oid: Some(oid), ..self }
    }

    pub fn fields(&self) -> Vec<Field> {
        columns(self.columns).map(|(field, _)| field).collect()
    }

    fn open(&self, reading: &Reading, env: &Env) -> Result<Arc<dyn Source>> {
        let arena = Arena::new();
        let parse = |(field, text): (Field, Option<&str>)| match text {
            None => Ok(None),
            Some("?") => Ok(Some(Value::Null)),
            Some(text) => Ok(Some(io::parse_text(&field.ty, text, env, &arena)?.to_value())),
        };
        let constants = columns(self.columns).map(parse).collect::<Result<Vec<_>>>()?;
        let complete = |row: Vec<Value>| {
            let mut values = row.into_iter();
            let value =
                |constant: &Option<Value>| constant.clone().or_else(|| values.next()).expect("the row is whole");
            constants.iter().map(value).collect()
        };
        Ok(RowsTable::new(self.fields(), (self.rows)(reading)?.into_iter().map(complete).collect()))
    }
}

/// Reads a list of columns, as [`SystemTable::columns`] has it.
pub fn fields(list: &str) -> Vec<Field> {
    columns(list).map(|(field, _)| field).collect()
}

fn columns(list: &str) -> impl Iterator<Item = (Field, Option<&str>)> {
    list.split(',').map(|column| {
        let (declaration, constant) =
            column.split_once('=').map_or((column, None), |(left, right)| (left, Some(right.trim())));
        let (name, ty) = declaration.trim().rsplit_once(' ').expect("a column has a name and a type");
        let ty = Type::catalogued().find(|known| known.catalog_name() == ty).expect("the type exists");
        (Field::new(name, ty), constant)
    })
}

impl Reading<'_> {
    /// Drops the items that the statement's `WHERE` clause rules out by these columns, so that their files stay shut.
    fn wanted<T>(&self, items: Vec<T>, columns: &str, values: impl Fn(&T) -> Vec<Value>) -> Vec<T> {
        let Some(filter) = self.filter else { return items };
        let keep = filter(&fields(columns), &items.iter().map(values).collect::<Vec<_>>());
        items.into_iter().zip(keep).filter_map(|(item, keep)| keep.then_some(item)).collect()
    }
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "YES" } else { "NO" }
}

/// A Rust value that stands for a value in a system table.
pub trait Cell {
    fn value(&self) -> Value;
}

macro_rules! integer_cells {
    ($($ty:ty),*) => {$(
        impl Cell for $ty {
            fn value(&self) -> Value {
                Value::Int(*self as i64)
            }
        }
    )*};
}
integer_cells!(bool, u8, i16, u16, i32, u32, i64, u64, usize);

impl Cell for f32 {
    fn value(&self) -> Value {
        Value::Float((*self).into())
    }
}

impl Cell for str {
    fn value(&self) -> Value {
        Value::Text(self.into())
    }
}

impl Cell for String {
    fn value(&self) -> Value {
        self.as_str().value()
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn value(&self) -> Value {
        T::value(self)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn value(&self) -> Value {
        let items: Vec<_> = self.iter().map(T::value).collect();
        Datum::to_value(nested::array(&Arena::new(), items.iter().map(Value::datum)))
    }
}

macro_rules! row {
    ($($cell:expr),* $(,)?) => {
        vec![$($crate::catalog::system::Cell::value(&$cell)),*]
    };
}
pub(crate) use row;
