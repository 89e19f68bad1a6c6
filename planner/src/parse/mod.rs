//! Text to statements.

mod name;
mod statement;

pub use datafusion_sql::sqlparser::ast;
pub use name::{NAME_BYTES_MAX, Name, Quoting};
pub use statement::*;
use wimble_sql::{Dialect, Result, SqlError};

/// Parses statements separated by semicolons. Empty ones are left out. Positions count from the start of `text`.
pub fn parse(_text: &str, _dialect: Dialect) -> Result<Vec<Statement>> {
    Err(SqlError::unsupported("parsing"))
}
