//! What sqlparser is told of PostgreSQL's grammar, and how errors cross between its part and ours.

use std::any::TypeId;
use std::cell::{Cell, RefCell};

use datafusion_sql::sqlparser::dialect::{Dialect, PostgreSqlDialect};
use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::{SqlError, SqlState, error};

use super::ast::Expr;
use super::reader::Reader;
use super::{form, keywords, lexer};

#[derive(Debug)]
pub(super) struct Grammar {
    pub text: String,
    pub dialect: wimble_sql::Dialect,
    /// The expressions that are being read, one within another.
    pub depth: Cell<usize>,
    /// The height of the tallest operand so far of the expression that is being read.
    pub height: Cell<usize>,
    /// The furthest error in an expression. sqlparser's errors hold only text, and it drops some to try another rule.
    failure: RefCell<Option<SqlError>>,
}

impl Grammar {
    pub fn new(text: &str, dialect: wimble_sql::Dialect) -> Self {
        Self { text: text.into(), dialect, depth: Cell::new(0), height: Cell::new(0), failure: RefCell::new(None) }
    }

    /// Words one of sqlparser's errors as PostgreSQL would.
    pub fn translate(&self, error: ParserError, parser: &Parser) -> SqlError {
        let failure = self.failure.borrow().clone();
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return failure.unwrap_or_else(|| error!(STATEMENT_TOO_COMPLEX, "statement is nested too deeply"));
        };
        let position = message.rsplit_once("Column: ").and_then(|(_, column)| column.parse::<usize>().ok());
        let mut tokens = (0..).map(|index| parser.token_at(index)).take_while(|token| token.token != Token::EOF);
        let error = match position {
            Some(position) => tokens.find(|token| form::position(token.span) >= position),
            None => Some(parser.peek_token_ref()),
        };
        let error = lexer::syntax_error(&self.text, error.map_or(parser.token_at(usize::MAX).span, |token| token.span));
        failure.filter(|failure| position.is_none() || failure.position >= error.position).unwrap_or(error)
    }

    fn fail(&self, error: SqlError) -> ParserError {
        let is_syntax = error.state == SqlState::SYNTAX_ERROR;
        let mut failure = self.failure.borrow_mut();
        if !is_syntax || failure.as_ref().is_none_or(|failure| failure.position <= error.position) {
            *failure = Some(error);
        }
        // This is the one error after which sqlparser tries no other rule.
        if is_syntax { ParserError::ParserError(String::new()) } else { ParserError::RecursionLimitExceeded }
    }
}

/// Whether the word that sqlparser just took passes the test, or is in quotes.
fn current_word_is(parser: &Parser, test: impl Fn(&str) -> bool) -> bool {
    lexer::bare_word(&parser.get_current_token().token).is_none_or(test)
}

impl Dialect for Grammar {
    /// sqlparser turns on `AS MATERIALIZED` and the like by this.
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        PostgreSqlDialect {}.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        PostgreSqlDialect {}.is_identifier_part(c)
    }

    /// Reads the whole expression, so that no operator is left for sqlparser.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        Some(Reader::new(parser, self).expression().map_err(|error| self.fail(error)))
    }

    fn get_next_precedence(&self, _: &Parser) -> Option<Result<u8, ParserError>> {
        Some(Ok(self.prec_unknown()))
    }

    fn is_select_item_alias(&self, explicit: bool, _: &Keyword, parser: &mut Parser) -> bool {
        explicit || current_word_is(parser, keywords::is_bare_label)
    }

    fn is_table_factor_alias(&self, _: bool, _: &Keyword, parser: &mut Parser) -> bool {
        current_word_is(parser, |word| !keywords::is_reserved(word))
    }

    fn supports_array_typedef_with_brackets(&self) -> bool {
        true
    }

    fn supports_empty_projections(&self) -> bool {
        true
    }

    fn supports_interval_options(&self) -> bool {
        true
    }

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn supports_order_by_using_operator(&self) -> bool {
        true
    }
}
