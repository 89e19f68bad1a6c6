//! PostgreSQL's three pattern languages: `LIKE`, `SIMILAR TO` and regular expressions.

pub(crate) mod case;
mod like;
pub(crate) mod regex;
pub(crate) mod similar;

pub use like::Like;
