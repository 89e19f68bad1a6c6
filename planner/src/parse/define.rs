//! Reads `CREATE`, `ALTER`, `DROP` and `COMMENT`. A clause that Wimble would not honour is refused.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::{Dialect, Result, SqlError, bail, error};

use super::ast::{self, Query, SetExpr};
use super::expression::Precedence;
use super::reader::Reader;
use super::write::*;
use super::{AccessChange, Name, RoleName, Statement, form, keywords, lexer, types};
use crate::catalog::ColumnDefinition;

const KINDS: [(&str, ObjectKind); 3] =
    [("table", ObjectKind::Table), ("view", ObjectKind::View), ("schema", ObjectKind::Schema)];
const CONSTRAINTS: &[&str] = &["PRIMARY KEY", "UNIQUE", "CHECK", "FOREIGN KEY", "REFERENCES", "EXCLUDE USING"];
const SERIAL_TYPES: &[&str] = &["serial", "smallserial", "bigserial", "serial2", "serial4", "serial8"];

impl Reader<'_, '_> {
    /// Gives `None`, having read nothing, for any other statement.
    pub fn definition(&mut self) -> Result<Option<Write>> {
        if let Some(write) = self.function_definition()? {
            return Ok(Some(write));
        }
        let modifiers = ["or", "replace", "local", "global", "temp", "temporary", "unlogged"];
        let object = (1..).find(|ahead| !lexer::is_word(self.peek(*ahead), &modifiers)).unwrap_or(1);
        let is_known = lexer::is_word(self.peek(object), &["table", "view", "schema", "index"]);
        Ok(Some(if self.eat("comment on") {
            self.comment()?
        } else if !is_known {
            return Ok(None);
        } else if self.eat("create") {
            self.create()?
        } else if self.eat("drop") {
            self.drop_objects()?
        } else if !self.at("alter index") && self.eat("alter") {
            self.alter_object()?
        } else {
            return Ok(None);
        }))
    }

    /// Fails if one of these clauses comes next.
    pub fn refuse_any(&mut self, clauses: &[&'static str]) -> Result<()> {
        let position = form::position(self.span());
        self.eat_any(clauses).map_or(Ok(()), |clause| Err(SqlError::unsupported(clause).at(position)))
    }

    fn refuse_constraints(&mut self) -> Result<()> {
        self.refuse_any(CONSTRAINTS).map_err(|error| error.hint("The only constraint that is enforced is NOT NULL."))
    }

    /// A name that is not a reserved word.
    pub fn object_name(&mut self) -> Result<Vec<Name>> {
        self.unexpected_if_reserved()?;
        self.dotted_name()
    }

    pub fn plain_name(&mut self) -> Result<Name> {
        self.unexpected_if_reserved()?;
        Ok(Name::from(&self.ident()?))
    }

    fn unexpected_if_reserved(&self) -> Result<()> {
        let is_reserved = lexer::bare_word(self.peek(0)).is_some_and(keywords::is_reserved);
        if is_reserved { Err(self.unexpected()) } else { Ok(()) }
    }

    /// The name to give a column. Drill keeps its case.
    pub fn label(&mut self) -> Result<String> {
        let name = self.plain_name()?;
        Ok(if self.grammar.dialect == Dialect::Drill { name.text } else { name.identifier() })
    }

    /// Also gives the text that `read` went over.
    pub fn with_text<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = form::position(self.span());
        let result = read(self)?;
        let length = self.end_of_last().saturating_sub(start);
        Ok((result, self.grammar.text.chars().skip(start - 1).take(length).collect()))
    }

    fn create(&mut self) -> Result<Write> {
        if self.eat("index") {
            return self.create_index();
        }
        let or_replace = self.eat("or replace");
        if self.eat("schema") {
            return self.create_schema(or_replace);
        }
        self.eat_any(&["local", "global"]);
        let temporary = self.eat_any(&["temporary", "temp"]).is_some();
        if self.eat("view") {
            return self.create_view(temporary, or_replace);
        }
        if or_replace {
            return Err(self.unexpected());
        }
        // An unlogged table may lose its rows in a crash, but need not.
        self.eat("unlogged");
        self.expect("table")?;
        self.create_table(temporary)
    }

    fn create_schema(&mut self, or_replace: bool) -> Result<Write> {
        if self.peek(0) == &Token::LParen {
            let columns = self.declared_columns()?;
            self.refuse_any(&["PATH"])?;
            self.expect("for table")?;
            let table = self.dotted_name()?;
            self.refuse_any(&["PROPERTIES"])?;
            return Ok(Write::DeclareColumns { table, columns, or_replace });
        }
        if or_replace {
            return Err(self.unexpected());
        }
        let if_not_exists = self.eat("if not exists");
        let name = (!self.at("authorization")).then(|| self.plain_name()).transpose()?;
        let owner = self.after("authorization", Self::role_name)?;
        let name = match (name, &owner) {
            (Some(name), _) => name.identifier(),
            (_, Some(RoleName::Named(name))) => name.clone(),
            _ => return Err(SqlError::unsupported("a schema with no name")),
        };
        if self.at("create") || self.at("grant") {
            return Err(SqlError::unsupported("a statement within CREATE SCHEMA"));
        }
        Ok(Write::CreateSchema { name, if_not_exists, owner })
    }

    fn create_index(&mut self) -> Result<Write> {
        self.eat("concurrently");
        if self.eat("if not exists") || !self.at("on") {
            self.plain_name()?;
        }
        self.expect("on")?;
        self.eat("only");
        let table = self.object_name()?;
        self.after("using", Self::name)?;
        let column = |reader: &mut Self| {
            if reader.peek(0) == &Token::LParen || reader.peek(1) == &Token::LParen {
                return Err(SqlError::unsupported("an index on an expression"));
            }
            let name = reader.plain_name()?;
            reader.eat_any(&["asc", "desc"]);
            reader.eat_any(&["nulls first", "nulls last"]);
            Ok(name)
        };
        let columns = self.parenthesized(|reader| reader.list(column))?;
        self.refuse_any(&["INCLUDE", "WITH", "TABLESPACE", "WHERE"])?;
        Ok(Write::CreateIndex { table, columns })
    }

    fn create_view(&mut self, temporary: bool, or_replace: bool) -> Result<Write> {
        let if_not_exists = !or_replace && self.eat("if not exists");
        let name = self.object_name()?;
        let names = self.if_parenthesized(|reader| reader.list(Self::label))?.unwrap_or_default();
        self.refuse_any(&["WITH"])?;
        self.expect("as")?;
        let (query, text) = self.with_text(Self::query)?;
        self.refuse_any(&["WITH CHECK OPTION", "WITH LOCAL CHECK OPTION", "WITH CASCADED CHECK OPTION"])?;
        Ok(Write::CreateView(CreateView { name, temporary, or_replace, if_not_exists, names, query, text }))
    }

    fn create_table(&mut self, temporary: bool) -> Result<Write> {
        let if_not_exists = self.eat("if not exists");
        let name = self.object_name()?;
        self.refuse_any(&["PARTITION OF", "OF"])?;
        if self.peek(0) == &Token::LParen && self.peek(1) == &Token::RParen {
            return Err(SqlError::unsupported("a table with no columns"));
        }
        let has_types = self.peek(0) == &Token::LParen && !matches!(self.peek(2), Token::Comma | Token::RParen);
        let columns = has_types.then(|| self.parenthesized(|reader| reader.list(Self::column))).transpose()?;
        let names = self.if_parenthesized(|reader| reader.list(Self::label))?.unwrap_or_default();

        self.refuse_any(&["INHERITS", "PARTITION BY RANGE", "PARTITION BY LIST", "PARTITION BY HASH"])?;
        let partition_by =
            self.after("partition by", |reader| reader.parenthesized(|reader| reader.list(Self::plain_name)))?;
        self.eat("without oids");
        self.refuse_any(&["USING", "WITH"])?;
        let on_commit = self.choose([
            ("on commit preserve rows", OnCommit::PreserveRows),
            ("on commit delete rows", OnCommit::DeleteRows),
            ("on commit drop", OnCommit::Drop),
        ]);
        self.refuse_any(&["TABLESPACE"])?;
        let content = match columns {
            Some(columns) => Content::Columns(columns),
            None => {
                self.expect("as")?;
                self.refuse_any(&["EXECUTE"])?;
                let query = self.query()?;
                let with_data = self.eat_any(&["with data", "with no data"]) != Some("with no data");
                Content::Query { names, query, with_data }
            }
        };
        let partition_by = partition_by.unwrap_or_default();
        Ok(Write::CreateTable(CreateTable { name, temporary, if_not_exists, on_commit, partition_by, content }))
    }

    fn column(&mut self) -> Result<ColumnDefinition> {
        self.after("constraint", Self::name)?;
        self.refuse_constraints()?;
        self.refuse_any(&["LIKE"])?;
        let name = self.label()?;
        self.refuse_any(SERIAL_TYPES)?;
        let position = form::position(self.span());
        let ty = types::resolve_column(&self.delegate(Parser::parse_data_type)?, self.grammar.dialect);
        let mut column = ColumnDefinition::declared(name, ty.map_err(|error| error.at(position))?);
        let mut not_null = None;
        while !matches!(self.peek(0), Token::Comma | Token::RParen) {
            self.after("constraint", Self::name)?;
            self.refuse_constraints()?;
            self.refuse_any(&["GENERATED", "COLLATE", "COMPRESSION", "STORAGE", "DEFERRABLE", "INITIALLY"])?;
            let name = &column.name;
            if let Some(wanted) = self.choose([("not null", true), ("null", false)]) {
                if not_null.replace(wanted) == Some(!wanted) {
                    bail!(SYNTAX_ERROR, "conflicting NULL/NOT NULL declarations for column \"{name}\"");
                }
            } else {
                self.expect("default")?;
                let (_, text) = self.with_text(|reader| reader.operand(Precedence::Is))?;
                if column.default.replace(text).is_some() {
                    bail!(SYNTAX_ERROR, "multiple default values specified for column \"{name}\"");
                }
            }
        }
        Ok(ColumnDefinition { not_null: not_null == Some(true), ..column })
    }

    fn drop_objects(&mut self) -> Result<Write> {
        let kind = self.choose(KINDS.into_iter().chain([("index", ObjectKind::Index)]));
        let kind = kind.ok_or_else(|| self.unexpected())?;
        let if_exists = self.eat("if exists");
        if kind == ObjectKind::Schema && self.eat("for table") {
            return Ok(Write::UndeclareColumns { table: self.dotted_name()?, if_exists });
        }
        let names = self.list(Self::object_name)?;
        Ok(Write::Drop { kind, names, if_exists, cascade: self.eat_any(&["cascade", "restrict"]) == Some("cascade") })
    }

    fn alter_object(&mut self) -> Result<Write> {
        let kind = self.choose(KINDS).ok_or_else(|| self.unexpected())?;
        let command = format!("ALTER {}", kind.name().to_uppercase());
        let is_relation = kind != ObjectKind::Schema;
        if self.at("for table") {
            let error = SqlError::unsupported("ALTER SCHEMA FOR TABLE");
            return Err(error.hint("Declare the columns again, with CREATE OR REPLACE SCHEMA."));
        }
        let if_exists = is_relation && self.eat("if exists");
        self.eat("only");
        let name = self.object_name()?;
        if let Some(owner) = self.after("owner to", Self::role_name)? {
            return Ok(Write::Access(AccessChange::SetOwner { kind, name, if_exists, owner }));
        }
        let alteration = if self.eat("rename to") {
            Alteration::Rename(self.plain_name()?)
        } else if is_relation && self.eat("set schema") {
            Alteration::SetSchema(self.object_name()?)
        } else if is_relation && !self.at("rename constraint") && self.eat("rename") {
            self.eat("column");
            let from = self.plain_name()?;
            self.expect("to")?;
            Alteration::RenameColumn { from, to: self.label()? }
        } else if let Some(action) = lexer::bare_word(self.peek(0)) {
            let error = SqlError::unsupported(format_args!("{command} … {}", action.to_uppercase()));
            return Err(error.hint(format!("{command} can only rename, and change the owner.")));
        } else {
            return Err(self.unexpected());
        };
        Ok(Write::Alter { kind, name, if_exists, alteration })
    }

    fn comment(&mut self) -> Result<Write> {
        let Some(kind) = self.choose(KINDS.into_iter().chain([("column", ObjectKind::Column)])) else {
            return Err(SqlError::unsupported("COMMENT on anything but a table, a view, a column or a schema"));
        };
        let name = self.object_name()?;
        if kind == ObjectKind::Column && name.len() == 1 {
            return Err(error!(SYNTAX_ERROR, "column name must be qualified"));
        }
        self.expect("is")?;
        let text = if self.eat("null") { None } else { Some(self.string()?) };
        Ok(Write::Comment { kind, name, text: text.filter(|text| !text.is_empty()) })
    }
}

/// The statement that a query is: `SELECT … INTO` creates a table.
pub(super) fn query_statement(mut query: Box<Query>) -> Result<Statement> {
    let Some(ast::SelectInto { temporary, unlogged: _, table: _, targets }) = take_into(&mut query.body) else {
        return Ok(Statement::Query(query));
    };
    let name = match &targets[..] {
        [ast::Expr::Identifier(name)] => std::slice::from_ref(name),
        [ast::Expr::CompoundIdentifier(name)] => name,
        _ => bail!(SYNTAX_ERROR, "SELECT INTO takes the name of one table"),
    };
    Ok(Statement::from(Write::CreateTable(CreateTable {
        name: name.iter().map(Name::from).collect(),
        temporary,
        if_not_exists: false,
        on_commit: None,
        partition_by: Vec::new(),
        content: Content::Query { names: Vec::new(), query, with_data: true },
    })))
}

fn take_into(mut body: &mut SetExpr) -> Option<ast::SelectInto> {
    loop {
        body = match body {
            SetExpr::Select(select) => return select.into.take(),
            SetExpr::Query(query) => &mut query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        }
    }
}
