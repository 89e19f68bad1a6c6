//! Functions that tell of the session and of the catalog's objects.

mod absent;
mod objects;
mod privileges;
mod session;
mod signature;
mod sizes;

use crate::function::{Function, Param};

const NO_PARAMS: [Param; 0] = [];

pub(super) fn declare(table: &mut Vec<Function>) {
    session::declare(table);
    objects::declare(table);
    privileges::declare(table);
    absent::declare(table);
    signature::declare(table);
    sizes::declare(table);
}
