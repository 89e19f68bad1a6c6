//! Reads `INSERT` and `TRUNCATE`.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::{Result, SqlError};

use super::lexer::is_word;
use super::reader::Reader;
use super::write::{Insert, InsertSource, Write};

impl Reader<'_, '_> {
    pub fn insert(&mut self) -> Result<Write> {
        let table = self.object_name()?;
        let alias = self.after("as", Self::label)?;
        let columns = if self.at_query(0) { None } else { self.if_parenthesized(|list| list.list(Self::plain_name))? };
        // No column is an identity column.
        self.eat_any(&["overriding system value", "overriding user value"]);
        let source = if columns.is_none() && self.eat("default values") {
            InsertSource::Values(vec![Vec::new()])
        } else if self.at_plain_values() {
            self.advance();
            let item = |reader: &mut Self| (!reader.eat("default")).then(|| reader.expression()).transpose();
            InsertSource::Values(self.list(|reader| reader.parenthesized(|reader| reader.list(item)))?)
        } else {
            InsertSource::Query(self.query()?)
        };
        // No table has a unique constraint, so no row conflicts.
        if !self.eat("on conflict do nothing") && self.at("on conflict") {
            return Err(SqlError::unsupported("ON CONFLICT with a target").hint("No table has a unique constraint."));
        }
        let returning = self.after("returning", |reader| reader.delegate(Parser::parse_projection))?;
        let (columns, returning) = (columns.unwrap_or_default(), returning.unwrap_or_default());
        Ok(Write::Insert(Insert { table, alias, columns, source, returning }))
    }

    /// Whether `VALUES` comes next, with no clause of a query after its rows.
    fn at_plain_values(&self) -> bool {
        if !self.at("values") {
            return false;
        }
        let mut depth = 0_usize;
        let after = (1..).map(|ahead| self.peek(ahead)).find(|token| {
            match token {
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                Token::Comma => {}
                _ => return depth == 0 || **token == Token::EOF,
            }
            false
        });
        after.is_some_and(|token| !matches!(token, Token::Word(_)) || is_word(token, &["on", "returning"]))
    }

    pub fn truncate(&mut self) -> Result<Write> {
        self.eat("table");
        let tables = self.list(|reader| {
            reader.eat("only");
            reader.object_name()
        })?;
        // There are no sequences and no foreign keys for these to act on.
        self.eat_any(&["restart identity", "continue identity"]);
        self.eat_any(&["cascade", "restrict"]);
        Ok(Write::Truncate(tables))
    }
}
