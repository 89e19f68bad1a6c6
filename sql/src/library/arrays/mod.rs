//! The functions and operators of PostgreSQL's chapters on arrays and on set-returning functions.
//!
//! An array of several dimensions is an array of arrays, so its type says how many it has. Its *items* are what it
//! holds directly and its *elements* are the scalars at the bottom. Every lower bound is 1.

mod build;
mod reorder;
mod search;
mod sets;
mod shape;
mod strings;

use crate::function::{Function, Returns};
use crate::nested::{Items, array_items};
use crate::{Datum, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    shape::declare(table);
    build::declare(table);
    search::declare(table);
    reorder::declare(table);
    strings::declare(table);
    sets::declare(table);
}

/// The type of the argument that has the most dimensions.
const DEEPEST: Returns = Returns::Computed(|args| {
    Ok(args.iter().map(|arg| &arg.ty).max_by_key(|ty| ty.dimensions()).expect("there are arguments").clone())
});

/// The elements in order, whatever the number of dimensions.
fn elements<'a>(ty: &Type, array: Datum<'a>) -> Elements<'a> {
    Elements { items: array_items(array), outer: Vec::new(), inner_dimensions: ty.dimensions() - 1 }
}

struct Elements<'a> {
    items: Items<'a>,
    /// Where to go on in each enclosing array.
    outer: Vec<Items<'a>>,
    inner_dimensions: usize,
}

impl<'a> Iterator for Elements<'a> {
    type Item = Datum<'a>;

    #[inline]
    fn next(&mut self) -> Option<Datum<'a>> {
        loop {
            match self.items.next() {
                None => self.items = self.outer.pop()?,
                Some(element) if self.outer.len() == self.inner_dimensions => return Some(element),
                // A file's list of lists may lack one.
                Some(Datum::Null) => {}
                Some(inner) => self.outer.push(std::mem::replace(&mut self.items, array_items(inner))),
            }
        }
    }
}
