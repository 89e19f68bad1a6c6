//! Steps through sqlparser's tokens by words, for the parts of the grammar that are ours.

use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::{Span, Token};
use wimble_sql::{Result, SqlError};

use super::Name;
use super::ast::{Ident, Query};
use super::dialect::Grammar;
use super::lexer::{self, is_word};

pub(super) struct Reader<'r, 'p> {
    parser: &'r mut Parser<'p>,
    pub grammar: &'r Grammar,
}

impl<'r, 'p> Reader<'r, 'p> {
    pub fn new(parser: &'r mut Parser<'p>, grammar: &'r Grammar) -> Self {
        Self { parser, grammar }
    }

    /// Lets sqlparser read on.
    pub fn delegate<T>(&mut self, read: impl FnOnce(&mut Parser<'p>) -> Result<T, ParserError>) -> Result<T> {
        read(self.parser).map_err(|error| self.grammar.translate(error, self.parser))
    }

    /// Like [`Self::delegate`], but takes no token if sqlparser fails.
    pub fn attempt<T>(&mut self, read: impl FnMut(&mut Parser) -> Result<T, ParserError>) -> Option<T> {
        self.parser.try_parse(read).ok()
    }

    /// Whether what comes next passes a test that may read on. It takes no token.
    pub fn looks_ahead(&mut self, test: impl Fn(&mut Parser) -> bool) -> bool {
        let mut passes = false;
        self.attempt::<()>(|parser| {
            passes = test(parser);
            Err(ParserError::ParserError(String::new()))
        });
        passes
    }

    pub fn query(&mut self) -> Result<Box<Query>> {
        self.delegate(Parser::parse_query)
    }

    pub fn peek(&self, ahead: usize) -> &Token {
        &self.parser.token_at(self.parser.index() + ahead).token
    }

    /// The span of the next token.
    pub fn span(&self) -> Span {
        self.parser.peek_token_ref().span
    }

    /// The position just after the token that was taken last.
    pub fn end_of_last(&self) -> usize {
        self.parser.token_at(self.parser.index().saturating_sub(1)).span.end.column as usize
    }

    pub fn advance(&mut self) -> Token {
        self.parser.next_token().token
    }

    pub fn at_end(&self) -> bool {
        matches!(self.peek(0), Token::EOF | Token::SemiColon)
    }

    pub fn unexpected(&self) -> SqlError {
        lexer::syntax_error(&self.grammar.text, self.span())
    }

    /// Whether these words, given with spaces between them, come next.
    pub fn at(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| is_word(self.peek(ahead), &[word]))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            words.split(' ').for_each(|_| self.parser.advance_token());
        }
        found
    }

    /// Takes the first of the choices that comes next.
    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.eat(words))
    }

    /// Takes the first of the choices that comes next, and gives what it stands for.
    pub fn choose<T>(&mut self, choices: impl IntoIterator<Item = (&'static str, T)>) -> Option<T> {
        choices.into_iter().find(|(words, _)| self.eat(words)).map(|(_, meaning)| meaning)
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        words.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { Err(self.unexpected()) })
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        let found = lexer::symbol(self.peek(0)) == Some(symbol);
        if found {
            self.advance();
        }
        found
    }

    pub fn eat_string(&mut self) -> Option<String> {
        let Token::EscapedStringLiteral(text) = self.peek(0).clone() else { return None };
        self.advance();
        Some(text)
    }

    pub fn string(&mut self) -> Result<String> {
        self.eat_string().ok_or_else(|| self.unexpected())
    }

    pub fn unsigned(&mut self) -> Result<u64> {
        self.delegate(Parser::parse_literal_uint)
    }

    /// Any word, reserved or not.
    pub fn ident(&mut self) -> Result<Ident> {
        self.delegate(Parser::parse_identifier)
    }

    pub fn name(&mut self) -> Result<String> {
        Ok(Name::from(&self.ident()?).folded())
    }

    pub fn dotted_name(&mut self) -> Result<Vec<Name>> {
        self.separated(&Token::Period, |reader| Ok(Name::from(&reader.ident()?)))
    }

    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.separated(&Token::Comma, item)
    }

    fn separated<T>(&mut self, separator: &Token, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect_token(&Token::LParen)?;
        let result = inner(self)?;
        self.expect_token(&Token::RParen)?;
        Ok(result)
    }

    /// Reads what `inner` does if an opening parenthesis comes next.
    pub fn if_parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.peek(0) == &Token::LParen).then(|| self.parenthesized(inner)).transpose()
    }

    /// Reads what `inner` does if these words come next.
    pub fn after<T>(&mut self, words: &str, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(words).then(|| inner(self)).transpose()
    }

    /// Whether a query starts here. `(SELECT 1) UNION …` is one, and `(SELECT 1) + 1` is not.
    pub fn at_query(&self, ahead: usize) -> bool {
        let parentheses = (ahead..).take_while(|ahead| self.peek(*ahead) == &Token::LParen).count();
        let first = ahead + parentheses;
        let is_values = is_word(self.peek(first), &["values"]) && self.peek(first + 1) == &Token::LParen;
        if !is_values && !is_word(self.peek(first), &["select", "with"]) {
            return false;
        }
        let (mut unclosed, mut depth, mut next) = (parentheses, parentheses, first);
        while unclosed > 0 {
            next += 1;
            match self.peek(next - 1) {
                Token::EOF => break,
                Token::LParen => depth += 1,
                Token::RParen if depth > unclosed => depth -= 1,
                Token::RParen => {
                    (unclosed, depth) = (unclosed - 1, depth - 1);
                    let clauses = ["union", "intersect", "except", "order", "limit", "offset", "for"];
                    let ends = matches!(self.peek(next), Token::RParen | Token::SemiColon | Token::EOF);
                    if !ends && !is_word(self.peek(next), &clauses) {
                        return false;
                    }
                }
                _ => {}
            }
        }
        true
    }

    /// Whether a query in parentheses comes next.
    pub fn at_subquery(&self) -> bool {
        self.peek(0) == &Token::LParen && self.at_query(1)
    }
}
