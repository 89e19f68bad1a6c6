//! Drill's statements. None of them is valid PostgreSQL, so both dialects have them.

use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::{Dialect, Field, Result, SqlError};

use super::ast::Query;
use super::reader::Reader;
use super::{DrillStatement, Name, types};

/// A column of a schema that is declared for files.
pub struct DeclaredColumn {
    pub field: Field,
    pub not_null: bool,
    /// A Joda or DecimalFormat pattern.
    pub format: Option<String>,
    pub default: Option<String>,
}

impl Reader<'_, '_> {
    pub fn drill_statement(&mut self) -> Result<Option<DrillStatement>> {
        Ok(Some(if self.eat("use") {
            DrillStatement::Use(self.dotted_name()?)
        } else if self.eat("show databases") || self.eat("show schemas") {
            DrillStatement::ShowSchemas { like: self.after("like", Self::string)? }
        } else if self.eat("show tables") {
            DrillStatement::ShowTables { schema: self.place()?, like: self.after("like", Self::string)? }
        } else if self.eat("show files") {
            DrillStatement::ShowFiles { path: self.place()? }
        } else if self.eat("describe schema for table") || self.eat("desc schema for table") {
            DrillStatement::DescribeDeclared(self.dotted_name()?)
        } else if self.eat("describe") || self.eat("desc") {
            DrillStatement::Describe(self.described()?)
        } else if self.eat("explain plan") {
            self.eat_any(&["including all attributes", "including attributes", "excluding attributes"]);
            let logical = self.choose([("without implementation", true), ("with implementation", false)]);
            self.expect("for")?;
            DrillStatement::ExplainPlan { logical: logical == Some(true), query: self.query()? }
        } else if self.eat("refresh table metadata") {
            self.column_choice()?;
            DrillStatement::RefreshMetadata(self.dotted_name()?)
        } else if self.eat("analyze table") {
            self.analyze()?
        } else {
            return Ok(None);
        }))
    }

    fn place(&mut self) -> Result<Vec<Name>> {
        if self.eat("from") || self.eat("in") { self.dotted_name() } else { Ok(Vec::new()) }
    }

    fn described(&mut self) -> Result<Box<Query>> {
        if self.at_query(0) {
            return self.query();
        }
        if self.at("schema") && matches!(self.peek(1), Token::Word(_)) {
            return Err(SqlError::unsupported("DESCRIBE SCHEMA"));
        }
        self.eat("table");
        let table = self.dotted_name()?;
        self.select_from(&[], &table, "LIMIT 0")
    }

    /// Statistics are kept for every column that is read, so a choice of columns changes nothing.
    fn column_choice(&mut self) -> Result<()> {
        if !self.eat("columns none") && !self.eat("none") {
            self.eat("columns");
            self.if_parenthesized(|reader| reader.list(Self::dotted_name))?;
        }
        Ok(())
    }

    fn analyze(&mut self) -> Result<DrillStatement> {
        let table = self.dotted_name()?;
        self.column_choice()?;
        if self.eat("refresh metadata") && self.eat_string().is_some() {
            self.expect("level")?;
        }
        if self.eat_any(&["compute statistics", "estimate statistics"]).is_some() {
            self.column_choice()?;
        }
        if self.eat("sample") {
            self.unsigned()?;
            self.expect("percent")?;
        }
        if self.eat("drop") {
            self.eat_any(&["metadata", "statistics"]);
            self.eat("if exists");
            return Ok(DrillStatement::DropStatistics(table));
        }
        Ok(DrillStatement::Analyze(table))
    }

    pub fn inline_schema(&mut self) -> Result<Vec<DeclaredColumn>> {
        let columns = self.parenthesized(|reader| reader.list(Self::declared_column))?;
        if self.at_end() { Ok(columns) } else { Err(self.unexpected()) }
    }

    /// The catalog keeps only their names and types.
    pub fn declared_columns(&mut self) -> Result<Vec<Field>> {
        let column = |reader: &mut Self| match reader.declared_column()? {
            DeclaredColumn { field, not_null: false, format: None, default: None } => Ok(field),
            _ => Err(SqlError::unsupported("NOT NULL, FORMAT or DEFAULT in a stored schema")
                .hint("Use them in a view over table(name(schema => 'inline=(…)')).")),
        };
        self.parenthesized(|reader| reader.list(column))
    }

    fn declared_column(&mut self) -> Result<DeclaredColumn> {
        let name = self.ident()?.value;
        let ty = types::resolve(&self.delegate(Parser::parse_data_type)?, Dialect::Drill)?.ty;
        let not_null = self.choose([("not null", true), ("null", false)]) == Some(true);
        let (format, default) = (self.after("format", Self::string)?, self.after("default", Self::string)?);
        self.refuse_any(&["PROPERTIES"])?;
        Ok(DeclaredColumn { field: Field::new(name, ty), not_null, format, default })
    }
}
