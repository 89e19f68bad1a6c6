//! `LIMIT`, `OFFSET` and `FETCH FIRST`, and the other arguments that may name no column of their own query.

use wimble_sql::{Result, SqlError, Type, Value, bail, error};

use super::query::Tail;
use super::scope::Clause;
use super::{Binder, Locate, build};
use crate::eval;
use crate::expr::{Comparison, Expr, SortKey};
use crate::logical::Plan;
use crate::parse::ast;

impl Binder<'_> {
    pub(super) fn sort_and_limit(&mut self, input: Plan, keys: Vec<SortKey>, tail: Tail) -> Result<Plan> {
        let offset = self.row_count(tail.offset, Clause::Offset)?;
        let limit = self.row_count(tail.limit, Clause::Limit)?;
        if tail.with_ties && keys.is_empty() {
            bail!(SYNTAX_ERROR, "WITH TIES cannot be specified without ORDER BY clause");
        }
        if tail.with_ties && limit.as_constant() == Some(&Value::Null) {
            bail!(INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, "row count cannot be null in FETCH FIRST ... WITH TIES clause");
        }
        let count = |value: &Value| value.datum().non_null().map(|count| count.int() as u64);
        match (offset.as_constant().map(count), limit.as_constant().map(count)) {
            (Some(None | Some(0)), Some(None)) => Ok(build::sort(input, keys)),
            (Some(offset), Some(count)) if !tail.with_ties || count == Some(0) => {
                Ok(Plan::Limit { input: Box::new(build::sort(input, keys)), offset: offset.unwrap_or(0), count })
            }
            _ => self.limit_by_numbering(input, keys, offset, limit, tail.with_ties),
        }
    }

    /// For ties, and for counts that come from a subquery or an enclosing query.
    fn limit_by_numbering(
        &mut self,
        input: Plan,
        keys: Vec<SortKey>,
        offset: Expr,
        limit: Expr,
        with_ties: bool,
    ) -> Result<Plan> {
        let offset = build::coalesce(offset, build::integer(0, Type::Int8));
        let (mut plan, number) = self.number_rows(input, "row_number", Vec::new(), keys.clone())?;
        let mut place = number.clone();
        if with_ties {
            (plan, place) = self.number_rows(plan, "rank", Vec::new(), keys.clone())?;
        }
        let args = vec![place, self.reuse(&offset)?];
        let is_within = Expr::compare(Comparison::LessOrEq, self.call("-", args)?, limit);
        let is_past_offset = Expr::compare(Comparison::Greater, number, offset);
        let predicate = build::and(vec![is_past_offset, build::is_not_false(is_within)]);
        Ok(build::sort(build::filter(plan, vec![predicate]), keys))
    }

    /// A `bigint` that is not negative: a constant if it can be known now, and NULL if the clause is absent.
    fn row_count(&mut self, count: Option<&ast::Expr>, clause: Clause) -> Result<Expr> {
        let Some(syntax) = count else { return Ok(build::null(Type::Int8)) };
        let count = self.in_clause(clause, |binder| binder.without_variables(syntax, clause.name()))?;
        let count = self.require(count, &Type::Int8, clause.name()).at(syntax)?;
        let count = build::hidden(if clause == Clause::Limit { "$limit" } else { "$offset" }, vec![count], Type::Int8);
        if count.has_subquery() || !count.columns().is_empty() {
            return Ok(count);
        }
        Ok(Expr::constant(eval::constant(&count, self.env)?, Type::Int8))
    }

    pub(super) fn without_variables(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let first_reference = self.references.len();
        let bound = self.expr(expr)?;
        match self.references[first_reference..].iter().find(|reference| reference.level == self.levels.len() - 1) {
            Some(reference) => {
                Err(error!(INVALID_COLUMN_REFERENCE, "argument of {construct} must not contain variables"))
                    .at(&reference.position)
            }
            None => Ok(bound),
        }
    }

    /// The value of an argument that must be known now, or `None` if it waits for a parameter's value.
    pub(super) fn constant_value(&self, expr: &Expr, construct: &str) -> Result<Option<Value>> {
        let columns = expr.columns();
        if expr.has_subquery() || !columns.iter().all(|column| self.placeholders.stands_for_parameter(column)) {
            return Err(SqlError::unsupported(format_args!("an argument of {construct} that is not a constant")));
        }
        columns.is_empty().then(|| eval::constant(expr, self.env)).transpose()
    }
}
