//! Operators, with PostgreSQL's precedence.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::{Span, Token};
use wimble_sql::{Result, error};

use super::ast::{BinaryOperator, Expr, Value};
use super::form::{self, call};
use super::lexer::{self, is_word};
use super::reader::Reader;
use super::{EXPRESSION_HEIGHT_MAX, Name};

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// `BETWEEN`, `IN`, `LIKE`, `ILIKE` and `SIMILAR TO`.
    Membership,
    Other,
    Sum,
    Product,
    Power,
    AtTimeZone,
    Collate,
    Sign,
    Cast,
}

impl Precedence {
    fn of(symbol: &str) -> Self {
        match symbol {
            "=" | "<>" | "<" | "<=" | ">" | ">=" => Self::Comparison,
            "+" | "-" => Self::Sum,
            "*" | "/" | "%" => Self::Product,
            "^" => Self::Power,
            _ => Self::Other,
        }
    }
}

impl Reader<'_, '_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.operand(Precedence::Lowest)
    }

    /// Reads an expression up to the first operator that is no tighter than `floor`.
    pub fn operand(&mut self, floor: Precedence) -> Result<Expr> {
        let grammar = self.grammar;
        let (depth, siblings_height) = (grammar.depth.get(), grammar.height.replace(0));
        grammar.depth.set(depth + 1);
        let result = self.check_height(depth).and_then(|()| self.operators(floor));
        grammar.depth.set(depth);
        grammar.height.update(|height| siblings_height.max(height + 1));
        result
    }

    fn check_height(&self, height: usize) -> Result<()> {
        if height > EXPRESSION_HEIGHT_MAX {
            let error = error!(STATEMENT_TOO_COMPLEX, "expression is more than {EXPRESSION_HEIGHT_MAX} levels deep");
            return Err(error.at(form::position(self.span())));
        }
        Ok(())
    }

    /// Counts one more node above the operands that have been read.
    pub fn grow(&self) -> Result<()> {
        self.grammar.height.update(|height| height + 1);
        self.check_height(self.grammar.height.get())
    }

    fn operators(&mut self, floor: Precedence) -> Result<Expr> {
        let mut left = self.prefix()?;
        let mut follows_comparison = false;
        while let Some(precedence) = self.next_precedence().filter(|precedence| *precedence > floor) {
            if follows_comparison && precedence == Precedence::Comparison {
                return Err(self.unexpected());
            }
            left = self.infix(left, precedence)?;
            follows_comparison = precedence == Precedence::Comparison && matches!(left, Expr::Function(_));
            self.grow()?;
        }
        Ok(left)
    }

    fn next_precedence(&self) -> Option<Precedence> {
        let is_membership = |ahead| {
            is_word(self.peek(ahead), &["between", "in", "like", "ilike"])
                || is_word(self.peek(ahead), &["similar"]) && is_word(self.peek(ahead + 1), &["to"])
        };
        Some(match self.peek(0) {
            Token::DoubleColon => Precedence::Cast,
            token if let Some(symbol) = lexer::symbol(token) => Precedence::of(symbol),
            token if lexer::bare_word(token).is_none() => return None,
            _ if self.at("or") => Precedence::Or,
            _ if self.at("and") => Precedence::And,
            token if is_word(token, &["is", "isnull", "notnull"]) => Precedence::Is,
            _ if is_membership(usize::from(self.at("not"))) => Precedence::Membership,
            _ if self.at_qualified_operator() || self.at("overlaps") => Precedence::Other,
            _ if self.at("at time zone") || self.at("at local") => Precedence::AtTimeZone,
            _ if self.at("collate") => Precedence::Collate,
            _ => return None,
        })
    }

    fn at_qualified_operator(&self) -> bool {
        self.at("operator") && self.peek(1) == &Token::LParen
    }

    /// Takes `+` or `OPERATOR(pg_catalog.+)`.
    fn symbol(&mut self) -> Result<String> {
        if self.eat("operator") {
            return self.parenthesized(|reader| {
                if reader.eat("pg_catalog") {
                    reader.expect_token(&Token::Period)?;
                }
                reader.symbol()
            });
        }
        let symbol = lexer::symbol(self.peek(0)).ok_or_else(|| self.unexpected())?.to_owned();
        self.advance();
        Ok(symbol)
    }

    fn prefix(&mut self) -> Result<Expr> {
        let span = self.span();
        if self.eat("not") {
            return Ok(call(form::NOT, span, [self.operand(Precedence::Not)?]));
        }
        let floor = match lexer::symbol(self.peek(0)).map(Precedence::of) {
            Some(Precedence::Sum) => Precedence::Sign,
            Some(Precedence::Other) => Precedence::Other,
            None if self.at_qualified_operator() => Precedence::Other,
            _ => return self.primary(),
        };
        let symbol = self.symbol()?;
        let operand = self.operand(floor)?;
        // The sign is part of a literal, so that the least integer is an `integer`.
        if symbol == "-"
            && let Expr::Value(literal) = form::unwrapped(&operand)
            && let Value::Number(digits, _) = &literal.value
        {
            let negated = digits.strip_prefix('-').map_or_else(|| format!("-{digits}"), str::to_owned);
            return Ok(Expr::Value(Value::Number(negated, false).with_span(span)));
        }
        Ok(call(&symbol, span, [operand]))
    }

    fn infix(&mut self, left: Expr, precedence: Precedence) -> Result<Expr> {
        let span = self.span();
        match precedence {
            Precedence::Or | Precedence::And => {
                let (word, name) = if precedence == Precedence::Or { ("or", form::OR) } else { ("and", form::AND) };
                let mut operands = vec![left];
                while self.eat(word) {
                    operands.push(self.operand(precedence)?);
                }
                Ok(call(name, span, operands))
            }
            Precedence::Is => self.is(left),
            Precedence::Membership => self.membership(left),
            Precedence::AtTimeZone if self.eat("at local") => Ok(call("timezone", span, [left])),
            Precedence::AtTimeZone => {
                self.expect("at time zone")?;
                Ok(call("timezone", span, [self.operand(precedence)?, left]))
            }
            Precedence::Collate => {
                self.advance();
                let collation = self.delegate(|parser| parser.parse_object_name(false))?;
                Ok(Expr::Collate { expr: Box::new(left), collation })
            }
            Precedence::Cast => {
                self.advance();
                Ok(super::primary::cast(left, self.delegate(Parser::parse_data_type)?))
            }
            _ if self.eat("overlaps") => match (left, self.primary()?) {
                (Expr::Tuple(left), Expr::Tuple(right)) if left.len() == 2 && right.len() == 2 => {
                    Ok(call("overlaps", span, left.into_iter().chain(right)))
                }
                _ => Err(error!(SYNTAX_ERROR, "each side of OVERLAPS must be a pair").at(form::position(span))),
            },
            _ => {
                let symbol = self.symbol()?;
                if self.at_quantifier() {
                    return self.quantified(left, symbol);
                }
                Ok(call(&symbol, span, [left, self.operand(precedence)?]))
            }
        }
    }

    fn at_quantifier(&self) -> bool {
        is_word(self.peek(0), &["any", "some", "all"])
    }

    fn quantified(&mut self, left: Expr, symbol: String) -> Result<Expr> {
        let is_all = is_word(&self.advance(), &["all"]);
        let right = match self.at_subquery() {
            true => Expr::Subquery(self.parenthesized(Self::query)?),
            false => Expr::Nested(Box::new(self.parenthesized(Self::expression)?)),
        };
        let (left, compare_op, right) = (Box::new(left), BinaryOperator::Custom(symbol), Box::new(right));
        Ok(match is_all {
            true => Expr::AllOp { left, compare_op, right },
            false => Expr::AnyOp { left, compare_op, right, is_some: false },
        })
    }

    fn is(&mut self, left: Expr) -> Result<Expr> {
        let span = self.span();
        let left = Box::new(left);
        let tests: [(_, fn(_) -> _); _] = [
            ("isnull", Expr::IsNull),
            ("notnull", Expr::IsNotNull),
            ("is null", Expr::IsNull),
            ("is not null", Expr::IsNotNull),
            ("is true", Expr::IsTrue),
            ("is not true", Expr::IsNotTrue),
            ("is false", Expr::IsFalse),
            ("is not false", Expr::IsNotFalse),
            ("is unknown", Expr::IsUnknown),
            ("is not unknown", Expr::IsNotUnknown),
        ];
        if let Some(test) = self.choose(tests) {
            return Ok(test(left));
        }
        self.expect("is")?;
        let negated = self.eat("not");
        let test = if self.eat("distinct from") {
            Expr::IsDistinctFrom(left, Box::new(self.operand(Precedence::Is)?))
        } else if self.eat("json") {
            let kind = self.eat_any(&["value", "scalar", "array", "object"]).unwrap_or("value");
            let is_unique = self.unique_keys();
            call("$is_json", span, [*left, form::string(kind, span), boolean(is_unique, span)])
        } else {
            let normal_form = self.normal_form();
            self.expect("normalized")?;
            call("is_normalized", span, [*left].into_iter().chain(normal_form))
        };
        Ok(negate_if(negated, test, span))
    }

    pub fn normal_form(&mut self) -> Option<Expr> {
        let span = self.span();
        self.eat_any(&["NFC", "NFD", "NFKC", "NFKD"]).map(|name| form::string(name, span))
    }

    pub fn unique_keys(&mut self) -> bool {
        let is_unique = self.choose([("with unique", true), ("without unique", false)]);
        is_unique.is_some().then(|| self.eat("keys"));
        is_unique == Some(true)
    }

    fn membership(&mut self, left: Expr) -> Result<Expr> {
        let span = self.span();
        let negated = self.eat("not");
        if self.eat("between") {
            let is_symmetric = self.eat_any(&["symmetric", "asymmetric"]) == Some("symmetric");
            let low = self.operand(Precedence::Is)?;
            self.expect("and")?;
            let high = self.operand(Precedence::Membership)?;
            let name = if is_symmetric { form::BETWEEN_SYMMETRIC } else { form::BETWEEN };
            return Ok(negate_if(negated, call(name, span, [left, low, high]), span));
        }
        if self.eat("in") {
            let expr = Box::new(left);
            return Ok(match self.at_subquery() {
                true => Expr::InSubquery { expr, subquery: self.parenthesized(Self::query)?, negated },
                false => {
                    Expr::InList { expr, list: self.parenthesized(|reader| reader.list(Self::expression))?, negated }
                }
            });
        }
        let symbol = self.choose([("like", "~~"), ("ilike", "~~*"), ("similar to", "~")]);
        let is_similar = symbol == Some("~");
        let symbol = format!("{}{}", if negated { "!" } else { "" }, symbol.ok_or_else(|| self.unexpected())?);
        if !is_similar && self.at_quantifier() {
            return self.quantified(left, symbol);
        }
        let pattern = self.operand(Precedence::Membership)?;
        let pattern = match self.after("escape", |reader| reader.operand(Precedence::Membership))? {
            escape if is_similar => call("similar_to_escape", span, [pattern].into_iter().chain(escape)),
            Some(escape) => call("like_escape", span, [pattern, escape]),
            None => pattern,
        };
        Ok(call(&symbol, span, [left, pattern]))
    }

    /// The field of `EXTRACT`, which is a word or a string.
    pub fn field_name(&mut self) -> Result<Expr> {
        let span = self.span();
        let name = match self.eat_string() {
            Some(name) => name,
            None => Name::from(&self.ident()?).folded(),
        };
        Ok(form::string(name, span))
    }
}

fn negate_if(negated: bool, test: Expr, span: Span) -> Expr {
    if negated { call(form::NOT, span, [test]) } else { test }
}

pub(super) fn boolean(value: bool, span: Span) -> Expr {
    Expr::Value(Value::Boolean(value).with_span(span))
}
