//! Generates a pipeline's IR: its stages, its expressions, and its reads and writes of rows.
//!
//! Expressions have no branches but around calls. Every operand of `CASE`, `AND` and `OR` is computed, under a
//! guard that says whether the row really reaches it; only what can fail or is costly looks at the guard.

mod arithmetic;
mod call;
mod cast;
mod compare;
mod expr;
mod keys;
mod numbers;
mod pipeline;
mod rows;
mod tabulate;
mod val;

pub use keys::{Packing, Purpose, SortWords};
pub use pipeline::{Pipeline, Root};
pub use rows::{agree, finish_all};
pub use val::Val;
