//! Turns SQL text into physical fragments. It does no I/O: it learns of tables through [`Catalog`].
//!
//! ```text
//! text ─ parse ─ bind ─ logical::Plan ─ optimize ─ physical::Fragment
//! ```

pub mod bind;
mod build;
pub mod catalog;
pub mod column_set;
mod cost;
pub mod document;
pub mod eval;
pub mod explain;
pub mod expr;
pub mod function;
pub mod logical;
pub mod optimize;
pub mod parse;
pub mod physical;
mod renaming;
mod traverse;

pub use catalog::Catalog;
