//! The expressions that operators join: literals, names, constructors and subqueries, with their subscripts and fields.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use wimble_sql::{Dialect, Result};

use super::ast::helpers::attached_token::AttachedToken;
use super::ast::{
    AccessExpr, Array, CaseWhen, CastKind, DataType, Expr, Ident, IntervalFields, ObjectName, Subscript, Value,
};
use super::expression::boolean;
use super::form::{self, call};
use super::reader::Reader;
use super::{keywords, lexer, types};

impl Reader<'_, '_> {
    pub fn primary(&mut self) -> Result<Expr> {
        let atom = self.atom()?;
        match self.peek(0) {
            // PostgreSQL wants parentheses around a call or a constructor before these.
            Token::Period | Token::LBracket if self.grammar.dialect == Dialect::Postgres => Err(self.unexpected()),
            _ => self.accessors(atom),
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        let span = self.span();
        let value = match self.peek(0).clone() {
            Token::Number(digits, _) => Value::Number(digits, false),
            Token::EscapedStringLiteral(text) => Value::SingleQuotedString(text),
            Token::Placeholder(name) => {
                self.advance();
                return self.accessors(Expr::Value(Value::Placeholder(name).with_span(span)));
            }
            Token::LParen => {
                let inner = self.in_parentheses()?;
                return self.accessors(inner);
            }
            Token::Word(_) => return self.word(),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(Expr::Value(value.with_span(span)))
    }

    fn in_parentheses(&mut self) -> Result<Expr> {
        if self.at_subquery() {
            return Ok(Expr::Subquery(self.parenthesized(Self::query)?));
        }
        let mut items = self.arguments_or_none()?;
        Ok(if items.len() == 1 { Expr::Nested(Box::new(items.remove(0))) } else { Expr::Tuple(items) })
    }

    /// A list of expressions in parentheses, which may be empty.
    pub fn arguments_or_none(&mut self) -> Result<Vec<Expr>> {
        self.parenthesized(|reader| match reader.peek(0) {
            Token::RParen => Ok(Vec::new()),
            _ => reader.list(Self::expression),
        })
    }

    fn word(&mut self) -> Result<Expr> {
        let span = self.span();
        let is_call = self.peek(1) == &Token::LParen;
        if let Some(word) = lexer::bare_word(self.peek(0)) {
            let is_allowed = if is_call { keywords::may_name_function(word) } else { !keywords::is_reserved(word) };
            if let Some(expr) = self.keyword_form(is_call)? {
                return Ok(expr);
            } else if !is_allowed {
                return Err(self.unexpected());
            }
        }
        if let Some(literal) = self.typed_literal()? {
            return Ok(literal);
        }
        let mut names = vec![self.ident()?];
        while self.peek(0) == &Token::Period && matches!(self.peek(1), Token::Word(_)) {
            self.advance();
            names.push(self.ident()?);
        }
        if names.pop_if(|name| form::is(name, form::STAR)).is_some() {
            // sqlparser would make a select item of a bare one, and take no alias after it.
            return Ok(Expr::Nested(Box::new(Expr::QualifiedWildcard(names.into(), AttachedToken::empty()))));
        }
        match self.peek(0) {
            Token::LParen => self.function(names.into()),
            Token::EscapedStringLiteral(_) => {
                Ok(cast(form::string(self.string()?, span), DataType::Custom(names.into(), Vec::new())))
            }

            _ if names.len() == 1 => self.accessors(Expr::Identifier(names.remove(0))),
            _ => self.accessors(Expr::CompoundIdentifier(names)),
        }
    }

    fn keyword_form(&mut self, is_call: bool) -> Result<Option<Expr>> {
        let span = self.span();
        Ok(Some(if self.eat("null") {
            Expr::Value(Value::Null.with_span(span))
        } else if let Some(value) = self.choose([("true", true), ("false", false)]) {
            boolean(value, span)
        } else if self.at("case") {
            self.case()?
        } else if self.eat("array") {
            match self.at_subquery() {
                true => call(form::ARRAY_OF_QUERY, span, [self.in_parentheses()?]),
                false => self.array()?,
            }
        } else if self.eat("cast") {
            self.parenthesized(|reader| {
                let expr = reader.expression()?;
                reader.expect("as")?;
                Ok(cast(expr, reader.delegate(Parser::parse_data_type)?))
            })?
        } else if is_call && self.eat("exists") {
            Expr::Exists { subquery: self.parenthesized(Self::query)?, negated: false }
        } else if is_call && self.eat("row") {
            Expr::Tuple(self.arguments_or_none()?)
        } else if self.peek(2) == &Token::LParen && self.eat("grouping sets") {
            call(form::GROUPING_SETS, span, self.arguments_or_none()?)
        } else if self.eat(form::JSON_TABLE) {
            self.json_table(span)?
        } else if is_call && let Some(call) = self.json_call()? {
            call
        } else {
            return self.special_call(is_call);
        }))
    }

    fn case(&mut self) -> Result<Expr> {
        let span = self.span();
        let case_token = AttachedToken(TokenWithSpan::new(self.advance(), span));
        let operand = if self.at("when") { None } else { Some(Box::new(self.expression()?)) };
        let mut conditions = Vec::new();
        while conditions.is_empty() || self.at("when") {
            self.expect("when")?;
            let condition = self.expression()?;
            self.expect("then")?;
            conditions.push(CaseWhen { condition, result: self.expression()? });
        }
        let else_result = self.after("else", Self::expression)?.map(Box::new);
        self.expect("end")?;
        Ok(Expr::Case { case_token, end_token: AttachedToken::empty(), operand, conditions, else_result })
    }

    fn array(&mut self) -> Result<Expr> {
        self.expect_token(&Token::LBracket)?;
        let elem = match self.peek(0) {
            Token::RBracket => Vec::new(),
            Token::LBracket => self.list(Self::array)?,
            _ => self.list(Self::expression)?,
        };
        self.expect_token(&Token::RBracket)?;
        Ok(Expr::Array(Array { elem, named: true }))
    }

    /// `DATE '2024-01-01'` and the like, as casts.
    fn typed_literal(&mut self) -> Result<Option<Expr>> {
        let span = self.span();
        let Some(word) = lexer::bare_word(self.peek(0)) else { return Ok(None) };
        let is_string = |ahead| matches!(self.peek(ahead), Token::EscapedStringLiteral(_));
        if self.at("interval") && is_string(1) {
            self.advance();
            let text = self.string()?;
            return Ok(Some(cast(form::string(text, span), self.interval_fields()?)));
        }
        if !is_string(1) && !keywords::starts_type(word) && !self.at("interval") {
            return Ok(None);
        }
        let literal = self.attempt(|parser| match (parser.parse_data_type()?, parser.next_token()) {
            (data_type, TokenWithSpan { token: Token::EscapedStringLiteral(text), span }) => {
                Ok((form::string(text, span), data_type))
            }
            (_, other) => parser.expected("a string", other),
        });
        Ok(literal.map(|(text, data_type)| match data_type {
            // Only in a cast does `char` mean `char(1)`.
            DataType::Char(None) | DataType::Character(None) => {
                cast(text, DataType::Custom(ObjectName::from(Ident::new("bpchar")), Vec::new()))
            }
            _ => cast(text, data_type),
        }))
    }

    fn interval_fields(&mut self) -> Result<DataType> {
        use IntervalFields::*;
        let fields = self.choose(types::INTERVAL_FIELDS);
        let precision = match fields {
            Some(Second | DayToSecond | HourToSecond | MinuteToSecond) => self.if_parenthesized(Self::unsigned)?,
            // Drill wants the digits of the leading field to be declared, which changes no value.
            Some(_) if self.grammar.dialect == Dialect::Drill => self.if_parenthesized(Self::unsigned)?.and(None),
            _ => None,
        };
        Ok(DataType::Interval { fields, precision })
    }

    /// Takes any `.field`, `.*` and `[subscript]` that follow. A `*` is a field that is a `Wildcard`.
    fn accessors(&mut self, root: Expr) -> Result<Expr> {
        let mut access_chain = Vec::new();
        loop {
            access_chain.push(if self.eat_token(&Token::Period) {
                AccessExpr::Dot(match self.eat(form::STAR) {
                    true => Expr::Wildcard(AttachedToken::empty()),
                    false => Expr::Identifier(self.ident()?),
                })
            } else if self.eat_token(&Token::LBracket) {
                AccessExpr::Subscript(self.subscript()?)
            } else if access_chain.is_empty() {
                return Ok(root);
            } else {
                return Ok(Expr::CompoundFieldAccess { root: Box::new(root), access_chain });
            });
            self.grow()?;
        }
    }

    fn subscript(&mut self) -> Result<Subscript> {
        let lower_bound = (self.peek(0) != &Token::Colon).then(|| self.expression()).transpose()?;
        let subscript = match (lower_bound, self.eat_token(&Token::Colon)) {
            (Some(index), false) => Subscript::Index { index },
            (lower_bound, _) => {
                let upper_bound = (self.peek(0) != &Token::RBracket).then(|| self.expression()).transpose()?;
                Subscript::Slice { lower_bound, upper_bound, stride: None }
            }
        };
        self.expect_token(&Token::RBracket)?;
        Ok(subscript)
    }
}

pub(super) fn cast(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type, format: None }
}
