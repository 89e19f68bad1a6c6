//! The option `schema` of Drill's table function. Storage reads the declared types, and the plan does the rest.

use wimble_sql::{Dialect, Field, Result, SqlError, Type, bail};

use super::scope::Table;
use super::{Binder, build};
use crate::expr::Expr;
use crate::parse::{self, DeclaredColumn};

pub struct InlineSchema(Vec<DeclaredColumn>);

impl InlineSchema {
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((kind, columns)) if kind.trim().eq_ignore_ascii_case("inline") => {
                // The position would be within the option, not within the statement.
                let invalid =
                    |error: SqlError| SqlError::new(error.state, format!("invalid inline schema: {}", error.message));
                parse::parse_schema(columns).map(Self).map_err(invalid)
            }
            _ => {
                Err(SqlError::unsupported("a schema that is not inline")
                    .hint("Write schema => 'inline=(name type, …)'."))
            }
        }
    }

    /// A column that has a format is read as text.
    pub fn stored_fields(&self) -> Vec<Field> {
        let stored = |column: &DeclaredColumn| match column.format {
            Some(_) => Field::new(&column.field.name, Type::Text),
            None => column.field.clone(),
        };
        self.0.iter().map(stored).collect()
    }
}

impl Binder<'_> {
    pub(super) fn apply_schema(&mut self, Table { plan, mut columns }: Table, schema: &InlineSchema) -> Result<Table> {
        let mut values = Vec::new();
        for declared in schema.0.iter().filter(|column| column.not_null || column.format.is_some()) {
            let Field { name, ty } = &declared.field;
            let in_any_case = || columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
            let Some(at) = columns.iter().position(|column| column.name == *name).or_else(in_any_case) else {
                continue;
            };
            let mut value = self.by_format(self.columns.expr(columns[at].id), declared)?;
            // As in Drill, a default serves only a column that may not be NULL.
            value = match &declared.default {
                _ if !declared.not_null => value,
                Some(default) => build::coalesce(value, self.by_format(build::text(default, Type::Text), declared)?),
                None => build::hidden("$not_null", vec![value, build::text(name, Type::Text)], ty.clone()),
            };
            columns[at].id = self.columns.add(&columns[at].name, ty.clone());
            values.push((columns[at].id, value));
        }
        Ok(Table { plan: build::map(plan, values), columns })
    }

    fn by_format(&mut self, value: Expr, declared: &DeclaredColumn) -> Result<Expr> {
        let ty = &declared.field.ty;
        let Some(format) = &declared.format else { return self.convert(value, ty) };
        let function = match ty {
            Type::Date => "to_date",
            Type::Time => "to_time",
            Type::Timestamp => "to_timestamp",
            _ if ty.is_number() => "to_number",
            _ => bail!(DATATYPE_MISMATCH, "a column of type {ty} cannot have a FORMAT"),
        };
        let dialect = std::mem::replace(&mut self.dialect, Dialect::Drill);
        let value = self.call(function, vec![value, build::text(format, Type::Text)]);
        self.dialect = dialect;
        self.convert(value?, ty)
    }
}
