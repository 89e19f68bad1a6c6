//! Every function and operator, a module for each family.

use crate::function::Function;

mod aggregates;
mod arrays;
mod catalog;
mod datetime;
mod drill;
mod formatting;
mod json;
mod math;
mod strings;
mod syntax;
mod windows;

pub(crate) use formatting::read_exactly;
pub use strings::{keywords, quote_ident, split_ident};

pub(crate) fn declare() -> Vec<Function> {
    let mut table = Vec::new();
    math::declare(&mut table);
    strings::declare(&mut table);
    datetime::declare(&mut table);
    formatting::declare(&mut table);
    json::declare(&mut table);
    arrays::declare(&mut table);
    aggregates::declare(&mut table);
    windows::declare(&mut table);
    syntax::declare(&mut table);
    let first = table.len();
    catalog::declare(&mut table);
    table[first..].iter_mut().for_each(|function| function.reads_session = true);
    drill::declare(&mut table);
    crate::function::external::declare(&mut table);
    table
}
