//! The functions that Drill's users rely on and PostgreSQL lacks, or has with another meaning.

mod convert;
mod nested;
mod regexp;

use crate::function::Function;

pub(super) fn declare(table: &mut Vec<Function>) {
    nested::declare(table);
    convert::declare(table);
    regexp::declare(table);
}
