//! What the planner asks about tables.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::function::Argument;
use wimble_sql::pushdown::Abilities;
use wimble_sql::{Dialect, Field, Result, SqlError, Type, Value};

use crate::function::UserFunction;
use crate::parse::Name;
use crate::parse::types::{INTERVAL_FIELDS, TypeName};

/// A place in the list of tables that one statement reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableId(pub u32);

/// A top-level column's index, then the index of a field in each `Struct` below it.
pub type ColumnPath = Vec<u32>;

/// Estimates. They decide costs and never an answer.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    pub distinct: Option<f64>,
    pub null_fraction: f64,
    pub min: Option<Value>,
    pub max: Option<Value>,
    /// Whether the rows are stored in this column's order.
    pub sorted: bool,
}

pub trait Statistics {
    fn rows(&self, table: TableId) -> f64;
    fn column(&self, table: TableId, path: &ColumnPath) -> ColumnStatistics;
    /// The values of the same few rows for every column of a table, if they are cheap to get.
    fn sample(&self, table: TableId, path: &ColumnPath) -> Option<Arc<[Value]>>;
    /// Present if the table's source may be given some of the work.
    fn abilities(&self, _table: TableId) -> Option<Arc<dyn Abilities>> {
        None
    }
}

/// Finds tables by name for the binder.
pub trait Catalog {
    /// Fails with 42P01 if there is no such table.
    fn table(&self, request: &TableRequest) -> Result<TableSource>;

    /// The names of the folders directly within a table's folder, for `MAXDIR` and its family.
    /// Both arguments are as the user wrote them, such as `dfs.data` and `logs`.
    fn directories(&self, workspace: &str, table: Option<&str>) -> Result<Vec<String>>;

    fn has_schema(&self, _name: &str) -> bool {
        false
    }

    /// The created functions that a name may mean, here or in the text of the view or the function with this id.
    /// One that another with the same parameters hides is left out.
    fn functions(&self, _name: &[Name], _within: Option<u32>) -> Result<Vec<Arc<UserFunction>>> {
        Ok(Vec::new())
    }

    /// Learns which function a name has been taken for, where that was not fixed beforehand.
    fn note_call(&self, _name: &[Name], _function: &UserFunction) {}

    /// The type that a function's code gives for these arguments, and what it will need to know of them when it runs.
    fn infer_call(&self, function: &UserFunction, _args: &[Argument]) -> Result<(Type, String)> {
        Err(SqlError::unsupported(format_args!("calling {} here", function.name)))
    }
}

/// One mention of a table in `FROM`, with what is known of its use before its columns are.
pub struct TableRequest<'a> {
    pub name: &'a [Name],
    /// What the rest of the statement calls it.
    pub alias: &'a str,
    /// The [`View::id`] of the view whose query names it, or the OID of a function whose names are fixed.
    pub view: Option<u32>,
    /// The arguments of `table(name(option => value, …))`, with names as written and values as text.
    /// An inline schema is not among them.
    pub options: &'a [(String, String)],
    /// The columns that the option `schema => 'inline=(…)'` declares.
    pub schema: Option<&'a [Field]>,
    pub mentions: &'a Mentions,
    /// The `LIMIT` plus the `OFFSET` of a statement that reads only this table, with no filter, order or grouping.
    pub preview: Option<u64>,
    /// Present if a `WHERE` clause may rule out whole files.
    pub file_filter: Option<&'a FileFilter<'a>>,
}

/// Takes the columns that a file's path alone decides (`dir0`, `key=value` folders, `filename`…) and a row of their
/// values for each file. Gives, for each file, whether the statement may need it. No file may hold a column of its
/// own that takes the place of one of these.
///
/// It also takes stored columns. A row then has each one's least value, and then each one's greatest, or NULL for either.
pub type FileFilter<'a> = dyn Fn(&[Field], &[Vec<Value>]) -> Vec<bool> + 'a;

/// The columns that a statement may read, of any of its tables.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    /// The statement has a `*` or the like, so it may read every column.
    pub all: bool,
    /// Every name and dotted path, as spelled, and to be matched in any case. Since a path may start with a table's
    /// name, each of its tails is here too: `t.a.b` gives `[t, a, b]`, `[a, b]` and `[b]`.
    pub paths: Vec<Vec<String>>,
}

pub enum TableSource {
    Table {
        /// Two requests get the same id only if they have the same fields and rows, which pruning may prevent.
        id: TableId,
        /// In the order of the table's fields.
        columns: Vec<TableColumn>,
    },
    View(View),
}

pub struct View {
    /// No other view has the same.
    pub id: u32,
    pub name: String,
    /// The query.
    pub text: String,
    pub dialect: Dialect,
    /// Each column's name in the query's result, and then in the view.
    pub columns: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    pub ty: Type,
    /// Left out of `*`, as `filename` is.
    pub hidden: bool,
    /// A name without double quotes matches it in any case, and best in its own.
    pub any_case: bool,
    /// Its type has a scale that its values share, but that no one declared.
    pub inferred: bool,
    /// Lists within its lists may differ in length, as a file's may and an array's may not.
    pub ragged: bool,
}

/// Whether each of these names of columns is alone but for case, so that matching it in any case finds no other column
/// than PostgreSQL's rule would.
pub fn differ_beyond_case<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<bool> {
    let mut counts = foldhash::HashMap::<String, usize>::default();
    names.clone().for_each(|name| *counts.entry(name.to_lowercase()).or_default() += 1);
    names.map(|name| counts[&name.to_lowercase()] == 1).collect()
}

/// A column of a table that is written to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnDefinition {
    pub name: String,
    pub ty: Type,
    pub modifier: Option<Modifier>,
    pub not_null: bool,
    /// An expression in the `postgres` dialect.
    pub default: Option<String>,
    /// It was made from a column that is [`TableColumn::ragged`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ragged: bool,
}

/// A modifier of a type that [`Type`] does not keep. It rounds the values that are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Modifier {
    /// The digits of a second, and an interval's fields, such as `day to second`.
    Time {
        precision: Option<i64>,
        fields: Option<String>,
    },
    Numeric {
        precision: i64,
        scale: i64,
    },
}

impl ColumnDefinition {
    pub fn new(name: String, ty: Type) -> Self {
        Self { name, ty, modifier: None, not_null: false, default: None, ragged: false }
    }

    pub(crate) fn declared(name: String, declared: TypeName) -> Self {
        let modifier = match declared {
            TypeName { digits: Some((precision, scale)), .. } => Some(Modifier::Numeric { precision, scale }),
            TypeName { precision: None, interval_fields: None, .. } => None,
            TypeName { precision, interval_fields, .. } => {
                Some(Modifier::Time { precision, fields: interval_fields.map(String::from) })
            }
        };
        Self { modifier, ..Self::new(name, declared.ty) }
    }

    pub(crate) fn type_name(&self) -> TypeName {
        let plain = TypeName::from(self.ty.clone());
        match &self.modifier {
            None => plain,
            Some(Modifier::Numeric { precision, scale }) => TypeName { digits: Some((*precision, *scale)), ..plain },
            Some(Modifier::Time { precision, fields }) => {
                let mut known = INTERVAL_FIELDS.iter().map(|(name, _)| *name);
                TypeName {
                    precision: *precision,
                    interval_fields: known.find(|name| Some(*name) == fields.as_deref()),
                    ..plain
                }
            }
        }
    }

    /// As `pg_attribute.atttypmod` has it.
    pub fn typmod(&self) -> i32 {
        const HEADER_BYTES: i64 = 4;
        const UNIT_BITS: [(&str, i32); 6] = Type::INTERVAL_FIELD_BITS;
        let range = |fields: &str| {
            let place = |unit| UNIT_BITS.iter().position(|(name, _)| *name == unit).unwrap_or_default();
            let (first, last) = fields.split_once(" to ").unwrap_or((fields, fields));
            UNIT_BITS[place(first)..=place(last)].iter().map(|(_, bit)| 1 << bit).sum::<i64>()
        };
        (match &self.modifier {
            None => return self.ty.typmod(),
            Some(Modifier::Numeric { precision, scale }) => (precision << 16 | scale & 0x7ff) + HEADER_BYTES,
            Some(Modifier::Time { precision, fields }) if self.ty == Type::Interval => {
                fields.as_deref().map_or(0x7fff, range) << 16 | precision.unwrap_or(0xffff)
            }
            Some(Modifier::Time { precision, .. }) => precision.unwrap_or(-1),
        }) as i32
    }
}
