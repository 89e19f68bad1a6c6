//! System tables. Each is made when a statement names it, and is then read like any other table.

pub mod drill;
mod information_schema;
mod pg;
mod profiles;
mod source;
mod sys;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use wimble_planner::parse::{Name, Quoting};
use wimble_sql::{Arena, Datum, Field, Result, Type, Value, nested};
use wimble_storage::plugin::{FileFilter, Source};

use self::source::SystemSource;
use super::{Schema, Scope, StatementCatalog};

pub static PG_CATALOG: SystemSchema = SystemSchema { name: "pg_catalog", groups: pg::GROUPS };
pub static INFORMATION_SCHEMA: SystemSchema = SystemSchema {
    name: "information_schema",
    groups: &[information_schema::TABLES, information_schema::absent::TABLES, information_schema::grants::TABLES],
};
pub static DRILL_INFORMATION_SCHEMA: SystemSchema =
    SystemSchema { name: "information_schema", groups: &[drill::TABLES] };
pub static SYS: SystemSchema = SystemSchema { name: "sys", groups: &[sys::TABLES, profiles::TABLES] };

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
    /// Constant columns that `*` leaves out. Older versions of PostgreSQL had them, and their clients ask for them.
    hidden_columns: &'static str,
    /// Gives the values of the columns that are not constant.
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Whole(fn(&Scope) -> Result<Rows>),
    PerTable(PerTable),
}

/// Rows that describe one table each, and may take reading its files. Only those that a statement needs are made.
#[derive(Clone, Copy)]
struct PerTable {
    /// The columns that say which table a row is about.
    key_columns: &'static str,
    key: fn(u32, Schema, &str) -> Vec<Value>,
    rows: fn(&Scope, u32, Schema, &str) -> Rows,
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
        let Some(table) = self.table_named(name) else { return Ok(None) };
        Ok(Some(Arc::new(SystemSource::open(table, &catalog.scope, &catalog.env, filter)?)))
    }
}

impl SystemTable {
    const fn new(name: &'static str, columns: &'static str, rows: fn(&Scope) -> Result<Rows>) -> Self {
        Self { oid: None, name, columns, hidden_columns: "", content: Content::Whole(rows) }
    }

    const fn empty(name: &'static str, columns: &'static str) -> Self {
        Self::new(name, columns, |_| Ok(Vec::new()))
    }

    const fn per_table(name: &'static str, columns: &'static str, content: PerTable) -> Self {
        Self { content: Content::PerTable(content), ..Self::empty(name, columns) }
    }

    const fn with_oid(self, oid: u32) -> Self {
        Self { oid: Some(oid), ..self }
    }

    const fn with_hidden(self, hidden_columns: &'static str) -> Self {
        Self { hidden_columns, ..self }
    }

    pub fn fields(&self) -> Vec<Field> {
        fields(self.columns)
    }
}

/// Reads a list of columns, as [`SystemTable::columns`] has it.
pub fn fields(list: &str) -> Vec<Field> {
    columns(list).map(|(field, _)| field).collect()
}

fn columns(list: &str) -> impl Iterator<Item = (Field, Option<&str>)> {
    static TYPES: LazyLock<HashMap<String, Type>> =
        LazyLock::new(|| Type::catalogued().map(|ty| (ty.catalog_name(), ty)).collect());
    list.split_terminator(',').map(|column| {
        let (declaration, constant) =
            column.split_once('=').map_or((column, None), |(left, right)| (left, Some(right.trim())));
        let (name, ty) = declaration.trim().rsplit_once(' ').expect("a column has a name and a type");
        (Field::new(name, TYPES[ty].clone()), constant)
    })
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
