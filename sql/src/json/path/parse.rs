//! Reads a path.

use std::cmp::Ordering;

use super::lexer::{Token, syntax_error, tokens};
use super::{Conversion, DatetimeMethod, Expr, LAST_LEVEL, Path, Predicate, Step};
use crate::json::{Builder, Jsonb};
use crate::pattern::regex::{Flags, Regex};
use crate::{Arena, Result, SqlError, Type, bail, error};

/// Brackets, signs and steps that hold one another. Reading and evaluating recurse this deep.
const NESTING_MAX: usize = 100;

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        let tokens = tokens(text)?;
        if tokens.is_empty() {
            bail!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type jsonpath: \"{text}\"");
        }
        let mut parser = Parser { tokens: &tokens, depth: 0, in_filter: false, in_subscript: false };
        let is_lax = parser.eat("lax") || !parser.eat("strict");
        let root = parser.disjunction()?;
        if parser.tokens.is_empty() { Ok(Self { is_lax, root }) } else { Err(parser.unexpected()) }
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    tokens: &'a [(Token, &'a str)],
    depth: usize,
    in_filter: bool,
    in_subscript: bool,
}

impl From<Predicate> for Expr {
    fn from(predicate: Predicate) -> Self {
        Expr::Predicate(Box::new(predicate))
    }
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a Token> {
        self.tokens.first().map(|(token, _)| token)
    }

    fn advance(&mut self) {
        self.tokens.split_off_first();
    }

    /// Takes a symbol, or a keyword in any case.
    fn eat(&mut self, wanted: &str) -> bool {
        let found = match self.peek() {
            Some(Token::Symbol(symbol)) => *symbol == wanted,
            Some(Token::Word(word)) => word.eq_ignore_ascii_case(wanted),
            _ => false,
        };
        found.then(|| self.advance()).is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> SqlError {
        syntax_error(self.tokens.first().map_or("", |(_, text)| text))
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > NESTING_MAX {
            return Err(error!(STATEMENT_TOO_COMPLEX, "jsonpath is too complex")
                .detail(format!("The limit is {NESTING_MAX} steps and brackets inside one another.")));
        }
        Ok(())
    }

    /// Reads one level down. What `read` changes, but for the place in the text, is undone after it.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut inner = *self;
        inner.deepen()?;
        let value = read(&mut inner)?;
        self.tokens = inner.tokens;
        Ok(value)
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let inner = self.nested(Self::disjunction)?;
        self.expect(")").map(|()| inner)
    }

    fn as_predicate(&self, expr: Expr) -> Result<Predicate> {
        if let Expr::Predicate(predicate) = expr { Ok(*predicate) } else { Err(self.unexpected()) }
    }

    fn as_value(&self, expr: Expr) -> Result<Expr> {
        if let Expr::Predicate(_) = expr { Err(self.unexpected()) } else { Ok(expr) }
    }

    fn value(&mut self) -> Result<Expr> {
        self.sum().and_then(|expr| self.as_value(expr))
    }

    fn connected(
        &mut self,
        symbol: &str,
        operand: fn(&mut Self) -> Result<Expr>,
        join: fn(Vec<Predicate>) -> Predicate,
    ) -> Result<Expr> {
        let first = operand(self)?;
        if !self.eat(symbol) {
            return Ok(first);
        }
        let mut operands = vec![self.as_predicate(first)?];
        while operands.len() == 1 || self.eat(symbol) {
            operands.push(operand(self).and_then(|expr| self.as_predicate(expr))?);
        }
        Ok(join(operands).into())
    }

    fn disjunction(&mut self) -> Result<Expr> {
        self.connected("||", |parser| parser.connected("&&", Self::negation, Predicate::And), Predicate::Or)
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.eat("!") {
            let operand = if self.eat("exists") { self.exists()? } else { self.parenthesized()? };
            return Ok(Predicate::Not(Box::new(self.as_predicate(operand)?)).into());
        }
        if self.eat("exists") { self.exists() } else { self.comparison() }
    }

    fn exists(&mut self) -> Result<Expr> {
        let operand = self.parenthesized()?;
        Ok(Predicate::Exists(self.as_value(operand)?).into())
    }

    fn comparison(&mut self) -> Result<Expr> {
        let left = self.sum()?;
        let holds: Option<fn(Ordering) -> bool> = match self.peek() {
            Some(Token::Symbol("==")) => Some(Ordering::is_eq),
            Some(Token::Symbol("!=" | "<>")) => Some(Ordering::is_ne),
            Some(Token::Symbol("<")) => Some(Ordering::is_lt),
            Some(Token::Symbol("<=")) => Some(Ordering::is_le),
            Some(Token::Symbol(">")) => Some(Ordering::is_gt),
            Some(Token::Symbol(">=")) => Some(Ordering::is_ge),
            _ => None,
        };
        Ok(Expr::from(if let Some(holds) = holds {
            let left = self.as_value(left)?;
            self.advance();
            Predicate::Compare(left, holds, self.value()?)
        } else if self.eat("starts") {
            self.expect("with")?;
            if !matches!(self.peek(), Some(Token::String(_) | Token::Variable(_))) {
                return Err(self.unexpected());
            }
            Predicate::StartsWith(self.as_value(left)?, self.primary()?)
        } else if self.eat("like_regex") {
            let pattern = self.string()?;
            let flags = if self.eat("flag") { self.string()? } else { "" };
            let regex = Box::new(Regex::new(pattern, regex_flags(flags)?)?);
            Predicate::LikeRegex(self.as_value(left)?, regex, [pattern, flags].map(Into::into))
        } else if self.eat("is") {
            self.expect("unknown")?;
            Predicate::IsUnknown(Box::new(self.as_predicate(left)?))
        } else {
            return Ok(left);
        }))
    }

    fn string(&mut self) -> Result<&'a str> {
        let Some(Token::String(string)) = self.peek() else { return Err(self.unexpected()) };
        self.advance();
        Ok(string)
    }

    fn operator(&mut self, among: &str) -> Option<char> {
        among.chars().find(|operator| self.eat(operator.encode_utf8(&mut [0; 4])))
    }

    fn arithmetic(&mut self, operators: &str, operand: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(operator) = self.operator(operators) {
            rest.push((operator, operand(self).and_then(|expr| self.as_value(expr))?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Arithmetic(Box::new(self.as_value(first)?), rest) })
    }

    fn sum(&mut self) -> Result<Expr> {
        self.arithmetic("+-", |parser| parser.arithmetic("*/%", Self::signed))
    }

    fn signed(&mut self) -> Result<Expr> {
        if let Some(sign) = self.operator("+-") {
            let operand = self.nested(Self::signed)?;
            return Ok(match &operand {
                Expr::Constant(value) if let Some(number) = Jsonb::of(value.datum()).as_number() => {
                    constant(Builder::default().number(&if sign == '-' { -&number } else { number }))?
                }
                _ => Expr::Sign(sign, Box::new(self.as_value(operand)?)),
            });
        }
        let primary = self.primary()?;
        let steps = self.nested(|parser| {
            let mut steps = Vec::new();
            while let Some(step) = parser.step()? {
                parser.deepen()?;
                steps.push(step);
            }
            Ok(steps)
        })?;
        Ok(if steps.is_empty() { primary } else { Expr::Steps(Box::new(primary), steps) })
    }

    fn primary(&mut self) -> Result<Expr> {
        let builder = &mut Builder::default();
        let expr = match self.peek() {
            Some(Token::Symbol("(")) => return self.parenthesized(),
            Some(Token::Symbol("$")) => Expr::Root,
            Some(Token::Symbol("@")) if self.in_filter => Expr::Current,
            Some(Token::Symbol("@")) => bail!(SYNTAX_ERROR, "@ is not allowed in root expressions"),
            Some(Token::Variable(name)) => Expr::Variable(name.clone()),
            Some(Token::String(string)) => constant(builder.string(string))?,
            Some(Token::Number(number)) => constant(builder.number(number))?,
            Some(Token::Word(word)) => match &**word {
                "null" => Expr::Constant(Jsonb::NULL.datum().to_value()),
                "true" | "false" => Expr::Constant(Jsonb::from_bool(word == "true").datum().to_value()),
                _ if !word.eq_ignore_ascii_case("last") => return Err(self.unexpected()),
                _ if self.in_subscript => Expr::Last,
                _ => bail!(SYNTAX_ERROR, "LAST is allowed only in array subscripts"),
            },
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(expr)
    }

    fn step(&mut self) -> Result<Option<Step>> {
        Ok(Some(if self.eat("?") {
            let condition = self.nested(|parser| {
                parser.in_filter = true;
                parser.parenthesized()
            })?;
            Step::Filter(self.as_predicate(condition)?)
        } else if self.eat("[") {
            let step = if self.eat("*") { Step::AnyIndex } else { self.nested(Self::indexes)? };
            self.expect("]").map(|()| step)?
        } else if !self.eat(".") {
            return Ok(None);
        } else if self.eat("*") {
            Step::AnyKey
        } else if self.eat("**") {
            self.levels()?
        } else if let Some(Token::Word(word)) = self.peek() {
            self.advance();
            if self.eat("(") { self.method(word)? } else { Step::Key(word.clone()) }
        } else {
            Step::Key(self.string()?.into())
        }))
    }

    fn indexes(&mut self) -> Result<Step> {
        self.in_subscript = true;
        let mut indexes = Vec::new();
        while indexes.is_empty() || self.eat(",") {
            indexes.push((self.value()?, if self.eat("to") { Some(self.value()?) } else { None }));
        }
        Ok(Step::Indexes(indexes))
    }

    fn levels(&mut self) -> Result<Step> {
        if !self.eat("{") {
            return Ok(Step::Descendants(0, LAST_LEVEL));
        }
        let level = |parser: &mut Self| if parser.eat("last") { Ok(LAST_LEVEL) } else { Ok(parser.natural()? as u32) };
        let first = level(self)?;
        let last: Result<u32> = if self.eat("to") { level(self) } else { Ok(first) };
        let step = Step::Descendants(first, last?);
        self.expect("}").map(|()| step)
    }

    fn natural(&mut self) -> Result<i32> {
        let natural = match self.peek() {
            Some(Token::Number(number)) if number.scale() == Some(0) => number.to_i64().and_then(|n| n.try_into().ok()),
            _ => None,
        };
        natural.ok_or_else(|| self.unexpected()).inspect(|_| self.advance())
    }

    /// Reads a number, unless the arguments end here.
    fn argument(&mut self) -> Result<Option<i32>> {
        if self.peek() == Some(&Token::Symbol(")")) {
            return Ok(None);
        }
        Ok(Some(if self.operator("+-") == Some('-') { -self.natural()? } else { self.natural()? }))
    }

    /// Reads what follows the opening parenthesis.
    fn method(&mut self, name: &str) -> Result<Step> {
        use Conversion::*;
        use DatetimeMethod::*;
        let step = match &*name.to_ascii_lowercase() {
            "type" => Step::Type,
            "size" => Step::Size,
            "keyvalue" => Step::KeyValue,
            "abs" => Step::Convert("abs", Abs),
            "floor" => Step::Convert("floor", Floor),
            "ceiling" => Step::Convert("ceiling", Ceiling),
            "double" => Step::Convert("double", Double),
            "number" => Step::Convert("number", Number(None)),
            "decimal" => {
                let precision = self.argument()?;
                let scale = if self.eat(",") { self.argument()? } else { None };
                Step::Convert("decimal", Number(precision.map(|precision| (precision, scale))))
            }
            "integer" => Step::Convert("integer", Integer(Type::Int4)),
            "bigint" => Step::Convert("bigint", Integer(Type::Int8)),
            "boolean" => Step::Convert("boolean", Boolean),
            "string" => Step::Convert("string", String),
            "datetime" if let Ok(template) = self.string() => {
                Step::Convert("datetime", Datetime(Template(template.into())))
            }
            "datetime" => Step::Convert("datetime", Datetime(Any)),
            "date" => Step::Convert("date", Datetime(To(Type::Date, None))),
            "time" => Step::Convert("time", Datetime(To(Type::Time, self.argument()?))),
            "timestamp" => Step::Convert("timestamp", Datetime(To(Type::Timestamp, self.argument()?))),
            "timestamp_tz" => Step::Convert("timestamp_tz", Datetime(To(Type::TimestampTz, self.argument()?))),
            "time_tz" => return Err(SqlError::unsupported("type time with time zone")),
            _ => return Err(syntax_error("(")),
        };
        self.expect(")").map(|()| step)
    }
}

fn constant(builder: &mut Builder) -> Result<Expr> {
    Ok(Expr::Constant(builder.finish(&Arena::new())?.datum().to_value()))
}

/// XQuery's flags, as the options of a regular expression.
fn regex_flags(letters: &str) -> Result<Flags> {
    if let Some(letter) = letters.chars().find(|letter| !"ismxq".contains(*letter)) {
        return Err(error!(SYNTAX_ERROR, "invalid input syntax for type jsonpath")
            .detail(format!("Unrecognized flag character \"{letter}\" in LIKE_REGEX predicate.")));
    }
    if letters.contains('x') && !letters.contains('q') {
        return Err(SqlError::unsupported("XQuery \"x\" flag (expanded regular expressions)"));
    }
    let mut flags = Flags::default();
    flags.set(match (letters.contains('s'), letters.contains('m')) {
        (false, false) => 'p',
        (false, true) => 'n',
        (true, false) => 's',
        (true, true) => 'w',
    });
    for letter in letters.matches(['i', 'q']).flat_map(str::chars) {
        flags.set(letter);
    }
    Ok(flags)
}
