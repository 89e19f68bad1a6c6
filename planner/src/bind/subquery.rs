//! Subqueries within expressions.

use wimble_sql::{Result, Type, bail, cast};

use super::compare::{self, Operand};
use super::query::Literals;
use super::scope::Table;
use super::{Binder, build};
use crate::expr::Expr;
use crate::logical::{Plan, SetCall, SubqueryKind};
use crate::parse::ast;

impl Binder<'_> {
    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        Ok(build::subquery(SubqueryKind::Exists, self.query(query, Literals::Text)?.plan, Vec::new(), Type::Bool))
    }

    fn one_column(&mut self, query: &ast::Query) -> Result<(Plan, Expr)> {
        let Table { plan, columns } = self.query(query, Literals::Text)?;
        let [column] = &columns[..] else { bail!(SYNTAX_ERROR, "subquery must return only one column") };
        self.level().subquery_name.clone_from(&column.name);
        Ok((plan, self.columns.expr(column.id)))
    }

    fn scalar_of(&mut self, mut plan: Plan, value: Expr) -> Expr {
        let ty = value.ty.clone();
        let column = value.as_column().unwrap_or_else(|| self.columns.add("row", ty.clone()));
        if value.as_column().is_none() {
            plan = build::map(plan, vec![(column, value)]);
        }
        build::subquery(SubqueryKind::Scalar(column), plan, Vec::new(), ty)
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let (plan, value) = self.one_column(query)?;
        Ok(self.scalar_of(plan, value))
    }

    fn of_width(&mut self, query: &ast::Query, width: usize) -> Result<(Plan, Vec<Expr>)> {
        let Table { plan, columns } = self.query(query, Literals::Text)?;
        if columns.len() != width {
            bail!(SYNTAX_ERROR, "subquery has too {} columns", if columns.len() > width { "many" } else { "few" });
        }
        Ok((plan, columns.iter().map(|column| self.columns.expr(column.id)).collect()))
    }

    /// The right side of `(a, b) = (SELECT …)`.
    pub(super) fn row_subquery(&mut self, query: &ast::Query, width: usize) -> Result<Operand> {
        let (plan, values) = self.of_width(query, width)?;
        let row = self.scalar_of(plan, build::anonymous_row(values));
        self.fields(row).map(Operand::Row)
    }

    /// An aggregate of a subquery's one column.
    pub(super) fn aggregate_of_query(&mut self, name: &str, query: &ast::Query) -> Result<Expr> {
        let (plan, value) = self.one_column(query)?;
        let call = build::aggregate_call(name, vec![value])?;
        let column = self.columns.add(name, call.ty.clone());
        Ok(self.scalar_of(build::aggregate(plan, Vec::new(), vec![(column, call)]), self.columns.expr(column)))
    }

    pub(super) fn any_of_query(
        &mut self,
        left: &ast::Expr,
        symbol: &str,
        negated: bool,
        query: &ast::Query,
    ) -> Result<Expr> {
        let operands = match self.operand(left)? {
            Operand::Scalar(value) => vec![value],
            Operand::Row(items) => items,
        };
        let (plan, values) = self.of_width(query, operands.len())?;
        self.any_of_plan(operands, symbol, negated, plan, values)
    }

    /// `ANY` over an array whose items are not known, with an operator that is not a comparison.
    pub(super) fn any_of_items(&mut self, value: Expr, symbol: &str, negated: bool, array: Expr) -> Result<Expr> {
        let is_null = build::is_null(self.reuse(&array)?);
        let (function, args, ty) = self.resolve("unnest", vec![array])?;
        let column = self.columns.add("item", ty);
        let calls = vec![SetCall { function, args, column }];
        let plan = Plan::Expand { input: Box::default(), calls, ordinality: None };
        let any = self.any_of_plan(vec![value], symbol, negated, plan, vec![self.columns.expr(column)])?;
        Ok(build::case(vec![(is_null, build::null(Type::Bool))], any))
    }

    fn any_of_plan(
        &mut self,
        given: Vec<Expr>,
        symbol: &str,
        negated: bool,
        plan: Plan,
        mut values: Vec<Expr>,
    ) -> Result<Expr> {
        let mut operands = Vec::new();
        for (operand, value) in given.into_iter().zip(&values) {
            let compared = compare::comparison_of(symbol).and(cast::comparison_type(&operand.ty, &value.ty));
            operands.push(match compared {
                Some(ty) if operand.ty == Type::Unknown => self.convert(operand, &ty)?,
                _ => self.settle(operand)?,
            });
        }
        let operand_columns: Vec<_> =
            operands.iter().map(|operand| self.columns.add("operand", operand.ty.clone())).collect();
        let mut left: Vec<_> = operand_columns.iter().map(|column| self.columns.expr(*column)).collect();
        let test = match values.len() {
            1 => self.test(symbol, negated, Operand::Scalar(left.remove(0)), Operand::Scalar(values.remove(0)))?,
            _ => self.test(symbol, negated, Operand::Row(left), Operand::Row(values))?,
        };
        Ok(build::subquery(SubqueryKind::Any { operand_columns, test }, plan, operands, Type::Bool))
    }
}
