//! PostgreSQL's types, casts, text and binary forms, functions and errors.
//!
//! Everything here works on one value at a time and knows nothing of plans, files or the wire.
//! The planner folds constants with these functions and compiled pipelines call the same ones,
//! so the two cannot disagree.

mod cancel;
pub mod cast;
pub mod compare;
pub mod datetime;
mod datum;
mod env;
mod error;
pub mod function;
pub mod io;
pub mod json;
mod library;
pub mod nested;
pub mod numeric;
pub mod pattern;
pub mod privilege;
pub mod pushdown;
pub mod session;
mod types;

pub use cancel::Cancel;
pub use datum::{Arena, Datum, Value};
pub(crate) use datum::{VALUE_BYTES_MAX, check_gathered, check_size};
pub use env::{Dialect, Env};
pub use error::{Result, SqlError, SqlState};
pub use library::{keywords, quote_ident, split_ident};
pub use types::{Class, DECIMAL_DIGITS_MAX, Field, Reg, Type};
