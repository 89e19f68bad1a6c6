//! PostgreSQL's statements other than queries.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::datetime::{Interval, MICROS_PER_HOUR};
use wimble_sql::{Arena, Env, Result, Type, bail, io};

use super::ast::Query;
use super::lexer::{self, is_word};
use super::reader::Reader;
use super::statement::*;
use super::{Name, Quoting, Write, define, types};

/// The first words of the statements that are refused as unsupported, not as bad syntax.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "alter", "call", "checkpoint", "cluster", "create", "delete", "do", "drop",
    "import", "listen", "load", "lock", "merge", "notify", "reassign", "refresh", "reindex",
    "security", "update",
];

impl Reader<'_, '_> {
    pub fn statement(&mut self) -> Result<Statement> {
        if let Some(statement) = self.drill_statement()? {
            return Ok(Statement::Drill(statement));
        }
        if let Some(transaction) = self.transaction()? {
            return Ok(Statement::Transaction(transaction));
        }
        if let Some(change) = self.access_change()? {
            return Ok(Write::Access(change).into());
        }
        if let Some(write) = self.definition()? {
            return Ok(write.into());
        }
        let commands: [(_, fn(&mut Self) -> _); _] = [
            ("alter cluster drop node", |reader| reader.string().map(Statement::DropNode)),
            ("alter session", |reader| reader.alter(SettingScope::AlterSession)),
            ("alter storage", Self::alter_storage),
            ("alter system", |reader| reader.alter(SettingScope::AlterSystem)),
            ("analyse", |reader| reader.maintain(false)),
            ("analyze", |reader| reader.maintain(false)),
            ("backup last known to stdout", |_| Ok(Statement::Backup { takes_last_known: true })),
            ("backup to stdout", |_| Ok(Statement::Backup { takes_last_known: false })),
            ("close", |reader| reader.name_or_all().map(Statement::Close)),
            ("copy", Self::copy),
            ("create or replace storage", |reader| reader.create_storage(true)),
            ("create storage", |reader| reader.create_storage(false)),
            ("deallocate prepare", |reader| reader.name_or_all().map(Statement::Deallocate)),
            ("deallocate", |reader| reader.name_or_all().map(Statement::Deallocate)),
            ("declare", Self::declare),
            ("discard", Self::discard),
            ("drop storage", Self::drop_storage),
            ("execute", Self::execute),
            ("explain", Self::explain),
            ("fetch", |reader| reader.fetch(false)),
            ("move", |reader| reader.fetch(true)),
            ("prepare", Self::prepare),
            ("reset", |reader| reader.reset(SettingScope::Session)),
            ("restore from stdin", |_| Ok(Statement::Restore)),
            ("set local", |reader| reader.set(SettingScope::Transaction)),
            ("set", |reader| reader.set(SettingScope::Session)),
            ("show", |reader| reader.setting_or_all().map(Statement::Show)),
            ("submit plan", |reader| reader.string().map(Statement::Submit)),
            ("truncate", |reader| reader.truncate().map(Statement::from)),
            ("unlisten", Self::unlisten),
            ("vacuum", |reader| reader.maintain(true)),
        ];
        match self.choose(commands) {
            Some(command) => command(self),
            None => self.query_or_unsupported(),
        }
    }

    fn query_or_unsupported(&mut self) -> Result<Statement> {
        if self.eat("insert into") {
            return self.insert().map(Statement::from);
        }
        if !is_word(self.peek(0), UNSUPPORTED) {
            return self.query().and_then(define::query_statement);
        }
        let words = if is_word(self.peek(0), &["alter", "create", "drop"]) { 4 } else { 1 };
        let mut name = Vec::new();
        for word in (0..words).map_while(|ahead| lexer::bare_word(self.peek(ahead))).map(str::to_uppercase) {
            let is_last = !name.is_empty() && !["OR", "REPLACE", "TEMP", "TEMPORARY"].contains(&&*word);
            name.push(word);
            if is_last {
                break;
            }
        }
        Ok(self.unsupported(&name.join(" ")))
    }

    fn unsupported(&mut self, name: &str) -> Statement {
        self.skip_to_end();
        Statement::Unsupported(name.into())
    }

    pub fn skip_to_end(&mut self) {
        while !self.at_end() {
            self.advance();
        }
    }

    fn name_or_all(&mut self) -> Result<Option<String>> {
        if self.eat("all") { Ok(None) } else { self.name().map(Some) }
    }

    fn transaction(&mut self) -> Result<Option<Transaction>> {
        let verb = self.eat_any(&["begin", "commit", "end", "rollback", "abort"]);
        if verb.is_some() {
            self.eat_any(&["work", "transaction"]);
        }
        let mut chain = || self.eat_any(&["and chain", "and no chain"]) == Some("and chain");
        Ok(Some(match verb {
            Some("begin") => Transaction::Begin(self.transaction_modes()?),
            Some("commit" | "end") => Transaction::Commit { chain: chain() },
            Some(_) => match (chain(), self.eat_any(&["to savepoint", "to"])) {
                (false, Some(_)) => Transaction::RollbackTo(self.name()?),
                (chain, _) => Transaction::Rollback { chain },
            },
            None if self.eat("start transaction") => Transaction::Start(self.transaction_modes()?),
            None if self.eat("savepoint") => Transaction::Savepoint(self.name()?),
            None if self.eat("release savepoint") || self.eat("release") => Transaction::Release(self.name()?),
            None if self.eat("set transaction") => Transaction::SetModes(self.transaction_modes()?),
            None if self.eat("set session characteristics as transaction") => {
                Transaction::SetDefaultModes(self.transaction_modes()?)
            }
            None => return Ok(None),
        }))
    }

    fn transaction_modes(&mut self) -> Result<TransactionModes> {
        let mut modes = TransactionModes::default();
        while !self.at_end() {
            if self.eat("isolation level") {
                let level = self.eat_any(&["serializable", "repeatable read", "read committed", "read uncommitted"]);
                modes.isolation = Some(level.ok_or_else(|| self.unexpected())?);
            } else if let Some(read_only) = self.choose([("read only", true), ("read write", false)]) {
                modes.read_only = Some(read_only);
            } else {
                let deferrable = self.choose([("deferrable", true), ("not deferrable", false)]);
                modes.deferrable = Some(deferrable.ok_or_else(|| self.unexpected())?);
            }
            self.eat_token(&Token::Comma);
        }
        Ok(modes)
    }

    fn alter(&mut self, scope: SettingScope) -> Result<Statement> {
        if self.eat("reset") {
            return self.reset(scope);
        }
        self.expect("set")?;
        self.set(scope)
    }

    fn reset(&mut self, scope: SettingScope) -> Result<Statement> {
        Ok(Statement::Reset { scope, name: self.setting_or_all()? })
    }

    fn setting_or_all(&mut self) -> Result<Option<String>> {
        if self.eat("all") { Ok(None) } else { self.setting().map(Some) }
    }

    fn setting(&mut self) -> Result<String> {
        let phrase = self.choose([
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
        ]);
        match phrase {
            Some(name) => Ok(name.into()),
            None => Ok(self.dotted_name()?.iter().map(Name::folded).collect::<Vec<_>>().join(".")),
        }
    }

    fn set(&mut self, scope: SettingScope) -> Result<Statement> {
        if !self.at("session authorization") && self.peek(1) != &Token::Period {
            self.eat("session");
        }
        let is_phrase = self.at("time zone") || self.at("session authorization") || self.at("role");
        let alias = self.choose([("schema", "search_path"), ("names", "client_encoding")]);
        let name = alias.map_or_else(|| self.setting(), |name| Ok(name.into()))?;
        if !(self.eat_symbol("=") || self.eat("to") || is_phrase || alias.is_some()) {
            return Err(self.unexpected());
        }
        let is_default = self.eat("default") || name == "timezone" && self.eat("local");
        let values = match name.as_str() {
            _ if is_default => Vec::new(),
            "timezone" if self.eat("interval") => vec![self.offset_in_hours()?],
            _ => self.list(Self::option_value)?,
        };
        Ok(Statement::Set { scope, name, values })
    }

    /// Reads `'-08:00' HOUR TO MINUTE`.
    fn offset_in_hours(&mut self) -> Result<String> {
        let text = self.string()?;
        let text = if self.eat_any(&["hour to minute", "hour"]) == Some("hour") { text + " hours" } else { text };
        match Interval::from_wide(io::parse_text(&Type::Interval, &text, &Env::default(), &Arena::new())?.wide()) {
            Interval { months: 0, days: 0, micros } => Ok((micros as f64 / MICROS_PER_HOUR as f64).to_string()),
            _ => bail!(INVALID_PARAMETER_VALUE, "a time zone's interval cannot have months or days"),
        }
    }

    /// The options and columns of `ANALYZE` and `VACUUM` only say how to do the work, so they are not kept.
    fn maintain(&mut self, is_vacuum: bool) -> Result<Statement> {
        if self.peek(0) == &Token::LParen {
            self.parenthesized(Self::options)?;
        }
        while self.eat_any(&["full", "freeze", "verbose", "analyze", "analyse"]).is_some() {}
        let table = |reader: &mut Self| {
            let name = reader.dotted_name()?;
            if reader.peek(0) == &Token::LParen {
                reader.parenthesized(|reader| reader.list(Self::name))?;
            }
            Ok(name)
        };
        Ok(Statement::Maintain { is_vacuum, tables: if self.at_end() { Vec::new() } else { self.list(table)? } })
    }

    /// A word, a string or a number.
    fn option_value(&mut self) -> Result<String> {
        let sign = if self.eat_symbol("-") { Some("-") } else { self.eat_symbol("+").then_some("") };
        match (self.peek(0).clone(), sign) {
            (Token::Number(digits, _), _) => {
                self.advance();
                Ok(format!("{}{digits}", sign.unwrap_or_default()))
            }
            (Token::Word(_), None) => self.name(),
            (Token::Mul, None) => Ok(self.advance().to_string()),
            (_, None) => self.string(),
            _ => Err(self.unexpected()),
        }
    }

    fn options(&mut self) -> Result<Vec<StatementOption>> {
        self.list(|reader| {
            let name = reader.name()?;
            let values = match reader.peek(0) {
                Token::Comma | Token::RParen => Vec::new(),
                Token::LParen => reader.parenthesized(|reader| reader.list(Self::option_value))?,
                _ => vec![reader.option_value()?],
            };
            Ok(StatementOption { name, values })
        })
    }

    fn discard(&mut self) -> Result<Statement> {
        let choices = [
            ("all", Discard::All),
            ("plans", Discard::Plans),
            ("sequences", Discard::Sequences),
            ("temp", Discard::Temporary),
            ("temporary", Discard::Temporary),
        ];
        self.choose(choices).map(Statement::Discard).ok_or_else(|| self.unexpected())
    }

    fn unlisten(&mut self) -> Result<Statement> {
        if !self.eat_token(&Token::Mul) {
            self.name()?;
        }
        Ok(Statement::Unlisten)
    }

    fn explain(&mut self) -> Result<Statement> {
        let options = if self.peek(0) == &Token::LParen && !self.at_query(0) {
            self.parenthesized(Self::options)?
        } else {
            let flags = [self.eat_any(&["analyze", "analyse"]).and(Some("analyze")), self.eat_any(&["verbose"])];
            flags.into_iter().flatten().map(|name| option(name, [])).collect()
        };
        let statement = if self.eat("execute") { self.execute()? } else { self.query_or_unsupported()? };
        Ok(Statement::Explain { options, statement: Box::new(statement) })
    }

    fn prepare(&mut self) -> Result<Statement> {
        let name = self.name()?;
        let dialect = self.grammar.dialect;
        let parameter = |reader: &mut Self| Ok(types::resolve(&reader.delegate(Parser::parse_data_type)?, dialect)?.ty);
        let types = self.if_parenthesized(|reader| reader.list(parameter))?.unwrap_or_default();
        self.expect("as")?;
        Ok(match self.query_or_unsupported()? {
            unsupported @ Statement::Unsupported(_) => unsupported,
            statement => Statement::Prepare { name, types, statement: Box::new(statement) },
        })
    }

    fn execute(&mut self) -> Result<Statement> {
        let name = self.name()?;
        let arguments = self.if_parenthesized(|reader| reader.list(Self::expression))?.unwrap_or_default();
        Ok(Statement::Execute { name, arguments })
    }

    fn declare(&mut self) -> Result<Statement> {
        let name = self.name()?;
        let traits: Vec<_> =
            std::iter::from_fn(|| self.eat_any(&["binary", "asensitive", "insensitive", "no scroll", "scroll"]))
                .collect();
        self.expect("cursor")?;
        let hold = self.eat_any(&["with hold", "without hold"]) == Some("with hold");
        self.expect("for")?;
        let (binary, scroll) = (traits.contains(&"binary"), traits.contains(&"scroll"));
        Ok(Statement::Declare { name, binary, scroll, hold, query: self.query()? })
    }

    fn fetch(&mut self, skip: bool) -> Result<Statement> {
        use Direction::*;
        let steps =
            [("next", Forward(Some(1))), ("prior", Backward(Some(1))), ("first", Absolute(1)), ("last", Absolute(-1))];
        let direction = match self.choose(steps) {
            Some(step) => step,
            None if self.eat("absolute") => Absolute(self.signed()?),
            None if self.eat("relative") => Relative(self.signed()?),
            None => {
                let backward = self.eat_any(&["forward", "backward"]) == Some("backward");
                let count = match self.peek(0) {
                    Token::Number(..) | Token::Minus | Token::Plus => Some(self.signed()?),
                    _ => (!self.eat("all")).then_some(1),
                };
                match count.map(i64::unsigned_abs) {
                    Some(0) => Relative(0),
                    rows if backward == count.is_some_and(i64::is_negative) => Forward(rows),
                    rows => Backward(rows),
                }
            }
        };
        self.eat_any(&["from", "in"]);
        Ok(Statement::Fetch { cursor: self.name()?, direction, skip })
    }

    fn signed(&mut self) -> Result<i64> {
        let sign = if !self.eat_symbol("+") && self.eat_symbol("-") { -1 } else { 1 };
        Ok(sign * i64::try_from(self.unsigned()?).unwrap_or(i64::MAX))
    }

    fn copy(&mut self) -> Result<Statement> {
        let query = match self.if_parenthesized(Self::query)? {
            Some(query) => query,
            None => {
                let table = self.dotted_name()?;
                let columns = self.if_parenthesized(|reader| reader.list(Self::ident))?.unwrap_or_default();
                let columns: Vec<_> = columns.iter().map(Name::from).collect();
                if self.eat("from") {
                    return self.copy_in(table, columns);
                }
                self.select_from(&columns, &table, "")?
            }
        };
        self.expect("to")?;
        if !self.eat("stdout") {
            return Ok(self.unsupported("COPY to a file or a program"));
        }
        Ok(Statement::CopyOut { query, options: self.copy_options()? })
    }

    fn copy_in(&mut self, table: Vec<Name>, columns: Vec<Name>) -> Result<Statement> {
        if !self.eat("stdin") {
            return Ok(self.unsupported("COPY from a file or a program"));
        }
        let options = self.copy_options()?;
        self.refuse_any(&["WHERE"])?;
        Ok(Write::CopyIn { table, columns, options }.into())
    }

    fn copy_options(&mut self) -> Result<Vec<StatementOption>> {
        self.eat("with");
        self.if_parenthesized(Self::options)?.map_or_else(|| self.old_copy_options(), Ok)
    }

    fn old_copy_options(&mut self) -> Result<Vec<StatementOption>> {
        let mut options = Vec::new();
        while !self.at_end() && !self.at("where") {
            options.push(if let Some(format) = self.eat_any(&["binary", "csv"]) {
                option("format", [format.into()])
            } else if self.eat("header") {
                option("header", [])
            } else if let Some(name) = self.eat_any(&["force quote", "force not null", "force null"]) {
                option(&name.replace(' ', "_"), self.list(Self::option_value)?)
            } else {
                let name = self.eat_any(&["delimiter", "null", "quote", "escape", "encoding"]);
                let name = name.ok_or_else(|| self.unexpected())?;
                self.eat("as");
                option(name, [self.string()?])
            });
        }
        Ok(options)
    }

    /// The query that reads these columns of a table, or all if none is given.
    pub fn select_from(&self, columns: &[Name], table: &[Name], clauses: &str) -> Result<Box<Query>> {
        let spell = |names: &[Name], separator| names.iter().map(spelled).collect::<Vec<_>>().join(separator);
        let columns = if columns.is_empty() { "*".into() } else { spell(columns, ", ") };
        let text = format!("SELECT {columns} FROM {} {clauses}", spell(table, "."));
        super::read(&text, self.grammar.dialect, |reader| reader.query())
    }
}

impl From<Write> for Statement {
    fn from(write: Write) -> Self {
        Self::Write(Box::new(write))
    }
}

fn spelled(name: &Name) -> String {
    let quote = match name.quoting {
        Quoting::Bare => return name.text.clone(),
        Quoting::Double => "\"",
        Quoting::Backtick => "`",
    };
    format!("{quote}{}{quote}", name.text.replace(quote, &quote.repeat(2)))
}

fn option(name: &str, values: impl Into<Vec<String>>) -> StatementOption {
    StatementOption { name: name.into(), values: values.into() }
}
