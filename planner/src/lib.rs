//! Turns SQL text into physical fragments. It does no I/O: it learns of tables through [`Catalog`].
//!
//! ```text
//! text ─ parse ─ bind ─ logical::Plan ─ optimize ─ physical::Fragment
//! ```

pub mod catalog;
pub mod expr;
pub mod logical;
pub mod physical;

pub use catalog::Catalog;
