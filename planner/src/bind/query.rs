//! A query: its CTEs, its body, and the clauses that follow the body.

use wimble_sql::{Dialect, Result, SqlError, bail, error};

use super::order::Distinct;
use super::scope::{Clause, Range, Table};
use super::select::Target;
use super::{Binder, Locate, coerce, naming, refuse};
use crate::logical::Plan;
use crate::parse::{ast, form};

/// What becomes of a select item that is a literal of no type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literals {
    Text,
    /// The set operation above decides.
    Untyped,
}

/// The clauses that follow a body. As in PostgreSQL, those outside parentheses join those within.
#[derive(Clone, Copy, Default)]
pub struct Tail<'a> {
    pub order: &'a [ast::OrderByExpr],
    pub limit: Option<&'a ast::Expr>,
    pub offset: Option<&'a ast::Expr>,
    pub with_ties: bool,
}

impl<'a> Tail<'a> {
    pub fn of(query: &'a ast::Query) -> Result<Self> {
        let ast::Query {
            with: _,
            body: _,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse([
            (!locks.is_empty(), "locking rows"),
            (fetch.is_some(), "this form of FETCH"),
            (for_clause.is_some(), "FOR after a query"),
            (settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty(), "this clause after a query"),
        ])?;
        let order = match order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(order), interpolate: None }) => order,
            Some(other) => return Err(SqlError::unsupported(other)),
        };
        let (limit, offset) = match limit_clause {
            None => (None, None),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(other) => return Err(SqlError::unsupported(other)),
        };
        let ties = limit.and_then(|limit| form::arguments(limit, form::WITH_TIES)?.pop());
        Ok(Self { order, limit: ties.or(limit), offset, with_ties: ties.is_some() })
    }

    fn merge(self, outer: Self) -> Result<Self> {
        let repeated = [
            (!self.order.is_empty() && !outer.order.is_empty(), "ORDER BY"),
            (self.limit.and(outer.limit).is_some(), "LIMIT"),
            (self.offset.and(outer.offset).is_some(), "OFFSET"),
        ];
        if let Some((_, clause)) = repeated.iter().find(|(is_repeated, _)| *is_repeated) {
            bail!(SYNTAX_ERROR, "multiple {clause} clauses not allowed");
        }
        Ok(Self {
            order: if self.order.is_empty() { outer.order } else { self.order },
            limit: self.limit.or(outer.limit),
            offset: self.offset.or(outer.offset),
            with_ties: self.with_ties || outer.with_ties,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty() && self.limit.is_none() && self.offset.is_none()
    }
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query, literals: Literals) -> Result<Table> {
        self.query_with_tail(query, Tail::default(), literals)
    }

    fn query_with_tail(&mut self, query: &ast::Query, outer: Tail, literals: Literals) -> Result<Table> {
        let tail = Tail::of(query)?.merge(outer)?;
        self.with(query.with.as_ref(), |binder| binder.body(&query.body, tail, literals))
    }

    pub(super) fn body(&mut self, body: &ast::SetExpr, tail: Tail, literals: Literals) -> Result<Table> {
        let table = match body {
            ast::SetExpr::Select(select) => return self.in_level(|binder| binder.select(select, tail, literals)),
            ast::SetExpr::Query(query) => return self.query_with_tail(query, tail, literals),
            ast::SetExpr::Values(values) => self.in_level(|binder| binder.values(values))?,
            ast::SetExpr::SetOperation { .. } => self.set_operation(body)?,
            _ => return Err(SqlError::unsupported("changing a table within a query")),
        };
        if tail.is_empty() {
            return Ok(table);
        }
        self.in_level(|binder| {
            binder.level().ranges.push(Range { columns: table.columns, ..Range::default() });
            let mut targets: Vec<_> = binder.expand_star(0)?.into_iter().map(Target::from).collect();
            let width = targets.len();
            let order = binder.order_by(tail.order, &mut targets)?;
            if targets.len() > width && matches!(body, ast::SetExpr::SetOperation { .. }) {
                return Err(error!(FEATURE_NOT_SUPPORTED, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
                    .detail("Only result column names can be used, not expressions or functions."));
            }
            let level = binder.level();
            refuse([(
                !(level.aggregates.is_empty() && level.windows.is_empty() && level.set_calls.is_empty()),
                "sorting VALUES by an aggregate, a window function or a set-returning function",
            )])?;
            let Table { plan, columns } = binder.finish(table.plan, targets, &Distinct::No, &order, tail)?;
            Ok(Table { plan, columns: columns[..width].to_vec() })
        })
    }

    fn values(&mut self, values: &ast::Values) -> Result<Table> {
        let ast::Values { explicit_row, value_keyword, rows: lists } = values;
        refuse([(*explicit_row || *value_keyword, "this form of VALUES")])?;
        let mut rows: Vec<Vec<_>> = Vec::with_capacity(lists.len());
        for list in lists {
            let row = self.in_clause(Clause::Values, |binder| binder.exprs(&list.content))?;
            if rows.first().is_some_and(|first| first.len() != row.len()) {
                return Err(error!(SYNTAX_ERROR, "VALUES lists must all be the same length")).at(&list.content[0]);
            }
            rows.push(row);
        }
        let types = (0..rows[0].len()).map(|index| coerce::common_type(rows.iter().map(|row| &row[index]), "VALUES"));
        let types = types.collect::<Result<Vec<_>>>()?;
        let cast_row = |row: Vec<_>| row.into_iter().zip(&types).map(|(item, ty)| self.convert(item, ty)).collect();
        let rows = rows.into_iter().map(cast_row).collect::<Result<_>>()?;
        let column = |(index, ty)| match self.dialect {
            Dialect::Postgres => self.new_column(format!("column{}", index + 1), ty),
            Dialect::Drill => self.new_column(naming::drill_name(index), ty),
        };
        let columns: Vec<_> = types.into_iter().enumerate().map(column).collect();
        Ok(Table { plan: Plan::Values { columns: columns.iter().map(|column| column.id).collect(), rows }, columns })
    }
}
