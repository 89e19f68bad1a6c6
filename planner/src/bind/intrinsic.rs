//! What is written as a call but is not in the library's table, or needs what only the binder knows.

use wimble_sql::{Dialect, Reg, Result, Type, Value, bail};

use super::compare::comparison_of;
use super::{Binder, build};
use crate::expr::Expr;
use crate::parse::{ast, form};

impl Binder<'_> {
    pub(super) fn intrinsic(&mut self, name: &str, args: &[&ast::Expr]) -> Result<Option<Expr>> {
        Ok(Some(match (name, args) {
            (_, [left, right]) if let Some(comparison) = comparison_of(name) => {
                self.comparison(comparison, left, right)?
            }
            (form::AND, _) => build::and(self.conditions(args, "AND")?),
            (form::OR, _) => build::or(self.conditions(args, "OR")?),
            (form::NOT, [operand]) => build::not(self.condition(operand, "NOT")?),
            (form::BETWEEN | form::BETWEEN_SYMMETRIC, _) => self.between(args, name == form::BETWEEN_SYMMETRIC)?,
            (form::ARRAY_OF_QUERY, [ast::Expr::Subquery(query)]) => {
                let array = self.aggregate_of_query("array_agg", query)?;
                let empty = self.fold(build::hidden("$make_array", Vec::new(), array.ty.clone()));
                build::coalesce(array, empty)
            }
            (form::JSON_ARRAY_OF_QUERY, [ast::Expr::Subquery(query)]) => {
                self.aggregate_of_query("json_arrayagg", query)?
            }
            ("coalesce", [_, ..]) => self.coalesce(args)?,
            ("nullif", [value, other]) => self.nullif(value, other)?,
            ("grouping", [_, ..]) => self.grouping(args)?,
            ("coalesce" | "nullif" | "grouping" | form::GROUPING_SETS, _) => {
                bail!(SYNTAX_ERROR, "syntax error at or near \"{}\"", name.trim_start_matches('$'))
            }
            ("greatest" | "least", [_, ..]) => {
                let args = self.exprs(args.iter().copied())?;
                let args = self.unify(args, &name.to_uppercase())?;
                self.call(name, args)?
            }
            ("pg_typeof", [value]) => {
                self.describe(value, |ty| build::integer(ty.oid().into(), Type::Reg(Reg::Type)))?
            }
            ("typeof" | "drilltypeof", [value]) => self.drill_type(value, |(name, _)| name)?,
            ("sqltypeof", [value]) => self.drill_type(value, |(_, sql_name)| sql_name)?,
            ("modeof", [value]) => self.mode_of(value)?,
            ("maxdir" | "mindir" | "imaxdir" | "imindir", [_] | [_, _]) => self.extreme_directory(name, args)?,
            _ if self.dialect == Dialect::Drill => return self.drill_date_function(name, args),
            _ => return Ok(None),
        }))
    }

    fn conditions(&mut self, args: &[&ast::Expr], construct: &str) -> Result<Vec<Expr>> {
        args.iter().map(|arg| self.condition(arg, construct)).collect()
    }

    /// A fact about a value's type. The value stays in the plan so that the rules of grouping hold for it.
    fn describe(&mut self, value: &ast::Expr, fact: impl Fn(&Type) -> Expr) -> Result<Expr> {
        let value = self.expr(value)?;
        let fact = fact(&value.ty);
        let is_null = build::is_null(self.settle(value)?);
        Ok(build::case(vec![(build::and(vec![build::boolean(false), is_null]), fact.clone())], fact))
    }

    fn drill_type(
        &mut self,
        value: &ast::Expr,
        pick: fn((&'static str, &'static str)) -> &'static str,
    ) -> Result<Expr> {
        let is_string = literal_of(value).is_some_and(|literal| matches!(literal, ast::Value::SingleQuotedString(_)));
        self.describe(value, |ty| build::text(pick(drill_names(if is_string { &Type::Text } else { ty })), Type::Text))
    }

    fn mode_of(&mut self, value: &ast::Expr) -> Result<Expr> {
        let is_literal = literal_of(value).is_some_and(|literal| *literal != ast::Value::Null);
        let scalar_mode = if is_literal { "NOT NULL" } else { "NULLABLE" };
        self.describe(value, |ty| build::text(if ty.element().is_some() { "ARRAY" } else { scalar_mode }, Type::Text))
    }

    /// The last or first folder below a table's.
    fn extreme_directory(&mut self, name: &str, args: &[&ast::Expr]) -> Result<Expr> {
        let mut texts = Vec::new();
        for arg in args {
            let arg = self.expr(arg).and_then(|arg| self.require(arg, &Type::Text, name))?;
            match self.constant_value(&arg, name)? {
                Some(Value::Text(text)) => texts.push(text),
                _ => return Ok(build::null(Type::Text)),
            }
        }
        let mut folders = self.catalog.directories(&texts[0], texts.get(1).map(|table| &**table))?;
        folders.sort_by_cached_key(|folder| if name.starts_with('i') { folder.to_lowercase() } else { folder.clone() });
        let extreme = if name.ends_with("maxdir") { folders.last() } else { folders.first() };
        Ok(extreme.map_or(build::null(Type::Text), |folder| build::text(folder, Type::Text)))
    }
}

fn literal_of(expr: &ast::Expr) -> Option<&ast::Value> {
    if let ast::Expr::Value(literal) = form::unwrapped(expr) { Some(&literal.value) } else { None }
}

/// What Drill's `typeof` and `sqlTypeOf` call a type. A list has the names of its items.
pub fn drill_names(ty: &Type) -> (&'static str, &'static str) {
    use Type::*;
    match ty {
        Unknown => ("NULL", "NULL"),
        Bool => ("BIT", "BOOLEAN"),
        Int2 => ("SMALLINT", "SMALLINT"),
        Int4 => ("INT", "INTEGER"),
        Int8 => ("BIGINT", "BIGINT"),
        Float4 => ("FLOAT4", "FLOAT"),
        Float8 => ("FLOAT8", "DOUBLE"),
        Decimal { .. } | Numeric => ("VARDECIMAL", "DECIMAL"),
        Bytea => ("VARBINARY", "BINARY VARYING"),
        Date => ("DATE", "DATE"),
        Time => ("TIME", "TIME"),
        Timestamp | TimestampTz => ("TIMESTAMP", "TIMESTAMP"),
        Interval => ("INTERVAL", "INTERVAL"),
        Row(_) | Struct(_) => ("MAP", "STRUCT"),
        Array(element) => drill_names(element),
        _ => ("VARCHAR", "CHARACTER VARYING"),
    }
}
