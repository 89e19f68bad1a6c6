//! Text to statements.
//!
//! sqlparser reads the clauses of a query and the names of types. Where it would read them differently from
//! PostgreSQL, this module steps in:
//!
//! - [`lexer`] cuts the tokens by PostgreSQL's rules.
//! - [`clauses`] respells the clauses that sqlparser lacks as ones that it has.
//! - [`dialect`] hands every expression to [`expression`], which has PostgreSQL's precedence.
//! - [`command`], [`access`], [`define`], [`insert`] and [`drill`] read the statements that are not queries.
//!
//! What sqlparser's tree has no node for is marked with a name from [`form`].

mod access;
mod call;
mod clauses;
mod command;
mod define;
mod dialect;
mod drill;
mod expression;
pub(crate) mod form;
mod function;
mod insert;
mod json;
mod keywords;
mod lexer;
mod name;
mod primary;
mod reader;
mod secrets;
mod statement;
mod storage;
pub(crate) mod types;
mod write;

pub use access::*;
pub use datafusion_sql::sqlparser::ast;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
pub(crate) use drill::DeclaredColumn;
pub(crate) use function::not_one_query;
pub use function::{CreateFunction, DropFunctions};
pub use name::{Name, Quoting};
pub use secrets::{MASK, mask_secrets};
pub use statement::*;
pub use storage::StorageAction;
use wimble_sql::{Dialect, Result, bail};
pub use write::*;

use self::dialect::Grammar;
use self::reader::Reader;

/// Bytes in the text of one request. Its syntax tree takes a few hundred times as many.
pub const TEXT_BYTES_MAX: usize = 8 << 20;

/// Brackets within brackets. Every later stage recurses on them.
pub const NESTING_MAX: usize = 500;

/// Levels of one expression's tree, which `1 + 1 + …` adds to without brackets. `AND` and `OR` chains are flat.
pub const EXPRESSION_HEIGHT_MAX: usize = 2_000;

/// `UNION`, `INTERSECT` and `EXCEPT` in one request. sqlparser's tree is a level deeper for each.
pub const SET_OPERATIONS_MAX: usize = 50_000;

/// `JOIN` in one request. sqlparser recurses on each that comes before the condition of the last.
pub const JOINS_MAX: usize = 2_000;

/// Parses statements separated by semicolons. Empty ones are left out. Positions count from the start of `text`.
pub fn parse(text: &str, dialect: Dialect) -> Result<Vec<Statement>> {
    read(text, dialect, |reader| {
        let mut statements = Vec::new();
        loop {
            while reader.eat_token(&Token::SemiColon) {}
            if reader.at_end() {
                return Ok(statements);
            }
            statements.push(reader.statement()?);
            if !reader.at_end() {
                return Err(reader.unexpected());
            }
        }
    })
    .map_err(|error| secrets::without_secrets(error, text))
}

/// Parses Drill's list of columns: `(zip varchar, n int)`.
pub(crate) fn parse_schema(text: &str) -> Result<Vec<DeclaredColumn>> {
    read(text, Dialect::Drill, |reader| reader.inline_schema())
}

/// Parses a column's default.
pub(crate) fn parse_expression(text: &str) -> Result<ast::Expr> {
    read(text, Dialect::Postgres, |reader| reader.expression())
}

fn read<T>(text: &str, dialect: Dialect, parse: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    if text.len() > TEXT_BYTES_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "statement is longer than the limit of {TEXT_BYTES_MAX} bytes");
    }
    let grammar = Grammar::new(text, dialect);
    let tokens = clauses::respell(lexer::tokens(text)?, text)?;
    let mut parser = Parser::new(&grammar).with_tokens_with_locations(tokens).with_recursion_limit(4 * NESTING_MAX);
    parse(&mut Reader::new(&mut parser, &grammar))
}
