//! `UNION`, `INTERSECT` and `EXCEPT`.

use wimble_sql::{Result, SqlError, Type, bail};

use super::query::{Literals, Tail};
use super::scope::{Column, Table};
use super::{Binder, Locate, build, coerce};
use crate::expr::Expr;
use crate::logical::{Plan, Relation, SetOperator};
use crate::parse::ast::{self, SetExpr, SetQuantifier};

/// The operator, and whether it keeps duplicates.
pub fn operator_of(operator: &ast::SetOperator, quantifier: &SetQuantifier) -> Result<(SetOperator, bool)> {
    let all = match quantifier {
        SetQuantifier::All => true,
        SetQuantifier::None | SetQuantifier::Distinct => false,
        other => return Err(SqlError::unsupported(format_args!("{operator} {other}"))),
    };
    match operator {
        ast::SetOperator::Union => Ok((SetOperator::Union, all)),
        ast::SetOperator::Intersect => Ok((SetOperator::Intersect, all)),
        ast::SetOperator::Except | ast::SetOperator::Minus => Ok((SetOperator::Except, all)),
    }
}

fn name(operator: SetOperator) -> &'static str {
    match operator {
        SetOperator::Union => "UNION",
        SetOperator::Intersect => "INTERSECT",
        SetOperator::Except => "EXCEPT",
    }
}

impl Binder<'_> {
    /// Follows a chain without recursing, and makes one node of each run of the same `UNION`.
    pub(super) fn set_operation(&mut self, mut first: &SetExpr) -> Result<Table> {
        let mut chain = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            chain.push((operator_of(op, set_quantifier)?, &**right));
            first = left;
        }
        chain.reverse();
        let mut table = self.set_operand(first)?;
        for run in chain.chunk_by(|(a, _), (b, _)| a == b && a.0 == SetOperator::Union) {
            let mut inputs = vec![table];
            for (_, operand) in run {
                inputs.push(self.set_operand(operand)?);
            }
            table = self.combine(run[0].0, inputs)?;
        }
        Ok(table)
    }

    pub(super) fn set_operand(&mut self, operand: &SetExpr) -> Result<Table> {
        self.body(operand, Tail::default(), Literals::Untyped)
    }

    pub(super) fn combine(&mut self, (operator, all): (SetOperator, bool), inputs: Vec<Table>) -> Result<Table> {
        self.count_plan_level()?;
        let types = self.set_types(operator, all, &inputs)?;
        let columns = self.columns_like(&inputs[0].columns, &types);
        let inputs = inputs.into_iter().map(|input| self.conform(input, &types)).collect::<Result<_>>()?;
        let plan =
            Plan::SetOperation { operator, all, inputs, columns: columns.iter().map(|column| column.id).collect() };
        Ok(Table { plan, columns })
    }

    /// As in PostgreSQL, types are matched two inputs at a time, so two literals are text whatever follows them.
    pub(super) fn set_types(&self, operator: SetOperator, all: bool, inputs: &[Table]) -> Result<Vec<Type>> {
        let mut so_far: Vec<_> = inputs[0].columns.iter().map(|column| self.value_of(column)).collect();
        for input in &inputs[1..] {
            if input.columns.len() != so_far.len() {
                bail!(SYNTAX_ERROR, "each {} query must have the same number of columns", name(operator));
            }
            for (left, right) in so_far.iter_mut().zip(&input.columns) {
                *left = build::null(
                    coerce::common_type([&*left, &self.value_of(right)], name(operator)).at(&right.position)?,
                );
            }
        }
        if !all || operator != SetOperator::Union {
            so_far.iter().try_for_each(|value| coerce::require_comparable(&value.ty, "equality"))?;
        }
        Ok(so_far.into_iter().map(|value| value.ty).collect())
    }

    pub(super) fn value_of(&self, column: &Column) -> Expr {
        column.untyped.clone().unwrap_or_else(|| self.columns.expr(column.id))
    }

    /// New columns with the same names.
    pub(super) fn columns_like(&mut self, models: &[Column], types: &[Type]) -> Vec<Column> {
        let column = |(model, ty): (&Column, &Type)| Column {
            any_case: model.any_case,
            ..self.new_column(&model.name, ty.clone())
        };
        models.iter().zip(types).map(column).collect()
    }

    pub(super) fn conform(&mut self, table: Table, types: &[Type]) -> Result<Relation> {
        let (mut casts, mut columns) = (Vec::new(), Vec::new());
        for (column, ty) in table.columns.iter().zip(types) {
            let value = self.convert(self.value_of(column), ty)?;
            columns.push(match value.as_column() {
                Some(id) if id == column.id => id,
                _ => casts.push_mut((self.columns.add(&column.name, ty.clone()), value)).0,
            });
        }
        Ok(Relation { plan: build::map(table.plan, casts), columns })
    }
}
