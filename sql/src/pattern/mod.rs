//! PostgreSQL's three pattern languages: `LIKE`, `SIMILAR TO` and regular expressions.

mod like;

pub use like::Like;
