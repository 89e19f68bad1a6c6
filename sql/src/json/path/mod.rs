//! The SQL/JSON path language.

mod datetime;
mod evaluate;
mod item;
mod lexer;
mod method;
mod parse;
mod predicate;
mod print;

use std::cmp::Ordering;

pub use evaluate::{Query, Stop};

use crate::pattern::regex::Regex;
use crate::{Type, Value};

pub struct Path {
    /// In lax mode, arrays are unwrapped and other values wrapped as needed, and a missing part is no error.
    is_lax: bool,
    root: Expr,
}

enum Expr {
    Root,
    Current,
    Last,
    Variable(String),
    /// A `jsonb`.
    Constant(Value),
    Steps(Box<Expr>, Vec<Step>),
    Sign(char, Box<Expr>),
    /// Operators of one precedence, from left to right.
    Arithmetic(Box<Expr>, Vec<(char, Expr)>),
    Predicate(Box<Predicate>),
}

enum Predicate {
    Compare(Expr, fn(Ordering) -> bool, Expr),
    StartsWith(Expr, Expr),
    /// With the pattern and its flags as they were written.
    LikeRegex(Expr, Box<Regex>, [String; 2]),
    Exists(Expr),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    Not(Box<Predicate>),
    IsUnknown(Box<Predicate>),
}

enum Step {
    Key(String),
    AnyKey,
    AnyIndex,
    /// Single indexes and ranges.
    Indexes(Vec<(Expr, Option<Expr>)>),
    /// `.**{first to last}`, where [`LAST_LEVEL`] stands for `last`.
    Descendants(u32, u32),
    Filter(Predicate),
    Type,
    Size,
    KeyValue,
    /// With its name, for errors.
    Convert(&'static str, Conversion),
}

const LAST_LEVEL: u32 = u32::MAX;

/// The methods that take one scalar to another.
enum Conversion {
    Abs,
    Floor,
    Ceiling,
    Double,
    /// With the precision and scale of `.decimal()`.
    Number(Option<(i32, Option<i32>)>),
    Integer(Type),
    Boolean,
    String,
    Datetime(DatetimeMethod),
}

enum DatetimeMethod {
    /// To whichever type the string's ISO form has.
    Any,
    Template(String),
    /// With the number of digits after the seconds.
    To(Type, Option<i32>),
}
