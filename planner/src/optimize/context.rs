//! What the passes share: the statement's columns, and fresh names for what they add.

use std::mem::take;

use wimble_sql::{Env, Result, Type, bail};

use super::build;
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Columns, Expr, Frame, FrameBound, FrameExclusion, SortKey, WindowCall};
use crate::logical::{CteId, Plan, Relation};
pub use crate::renaming::Renaming;

/// Rewrites that copy plans can multiply them at each level of nesting. No sane statement comes near this.
const COLUMNS_MAX: usize = 200_000;

pub struct Context<'a> {
    pub columns: Columns,
    pub env: &'a Env,
    next_cte: u32,
}

impl<'a> Context<'a> {
    pub fn new(columns: Columns, env: &'a Env, plan: &Plan) -> Self {
        let mut next_cte = 0;
        plan.walk(&mut |plan| {
            if let Plan::With { id, .. } | Plan::Recursive { id, .. } = plan {
                next_cte = next_cte.max(id.0 + 1);
            }
        });
        Self { columns, env, next_cte }
    }

    pub fn expr(&self, column: ColumnId) -> Expr {
        self.columns.expr(column)
    }

    pub fn new_cte(&mut self) -> CteId {
        self.next_cte += 1;
        CteId(self.next_cte - 1)
    }

    /// A new column with the name and type of another.
    pub fn twin(&mut self, column: ColumnId) -> ColumnId {
        self.columns.add(self.columns.name(column).to_owned(), self.columns.ty(column).clone())
    }

    pub fn twins(&mut self, columns: &[ColumnId]) -> Vec<ColumnId> {
        columns.iter().map(|&column| self.twin(column)).collect()
    }

    /// A new column for an expression. It is called `name` unless the expression is a column.
    pub fn define(&mut self, name: &str, expr: Expr) -> (ColumnId, Expr) {
        match expr.as_column() {
            Some(column) => (self.twin(column), expr),
            None => (self.columns.add(name, expr.ty.clone()), expr),
        }
    }

    /// Makes `plan` give the value of an expression as a column.
    pub fn compute(&mut self, plan: &mut Plan, name: &str, expr: Expr) -> ColumnId {
        let (column, expr) = self.define(name, expr);
        *plan = build::map(take(plan), vec![(column, expr)]);
        column
    }

    /// Pairs each of `columns` with the column in the same place of `sources`.
    pub fn assign(&self, columns: &[ColumnId], sources: &[ColumnId]) -> Vec<(ColumnId, Expr)> {
        columns.iter().zip(sources).map(|(&column, &source)| (column, self.expr(source))).collect()
    }

    /// Makes `plan` count its rows from 1 within each partition.
    pub fn number_rows(&mut self, plan: &mut Plan, partition: Vec<Expr>, order: Vec<SortKey>) -> Result<ColumnId> {
        let (function, args, ty) = build::resolve("row_number", Vec::new())?;
        let frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Rows(0), exclude: FrameExclusion::NoOthers };
        let number = self.columns.add("row_number", Type::Int8);
        let calls = vec![(number, WindowCall { function, args, filter: None, frame, ty })];
        *plan = Plan::Window { input: Box::new(take(plan)), partition, order, calls };
        Ok(number)
    }

    /// Gives new ids to all that `plan` defines, so that it can stand beside the plan that it was cloned from.
    pub fn refresh(&mut self, plan: &mut Plan) -> Result<Renaming> {
        let renaming = Renaming::fresh(plan, &mut self.columns, &mut self.next_cte);
        if self.columns.count() > COLUMNS_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "statement is too complex to plan");
        }

        renaming.apply(plan);
        Ok(renaming)
    }

    /// The same rows under new ids.
    pub fn refreshed(&mut self, mut relation: Relation) -> Result<Relation> {
        let renaming = self.refresh(&mut relation.plan)?;
        relation.columns.iter_mut().for_each(|column| renaming.column(column));
        Ok(relation)
    }

    /// The rows of all the parts. Each gives its own values for `columns`, and NULL for those that it lacks.
    pub fn union_padded(&mut self, parts: Vec<Plan>, columns: &ColumnSet) -> Result<Plan> {
        let pad = |part: Plan| {
            let lacking = columns.clone().without(&part.output_columns());
            let nulls = lacking.iter().map(|column| (column, build::null(self.columns.ty(column).clone()))).collect();
            self.refreshed(Relation { plan: build::map(part, nulls), columns: columns.iter().collect() })
        };
        Ok(build::union_all(parts.into_iter().map(pad).collect::<Result<_>>()?, columns.iter().collect()))
    }
}

/// A plan that runs once and is read several times.
pub struct Shared {
    id: CteId,
    rows: Relation,
}

impl Shared {
    pub fn new(plan: Plan, context: &mut Context) -> Self {
        Self { id: context.new_cte(), rows: Relation { columns: plan.output_columns().iter().collect(), plan } }
    }

    /// Its rows under their own ids, so all readers but one must be refreshed.
    pub fn read(&self) -> Plan {
        Plan::CteScan { id: self.id, columns: self.rows.columns.clone() }
    }

    /// `body` holds all its readers.
    pub fn around(self, body: Plan, context: &mut Context) -> Result<Plan> {
        Ok(with(self.id, context.refreshed(self.rows)?, body))
    }
}

/// Runs `definition` once for all that read `id` within `body`.
pub fn with(id: CteId, definition: Relation, body: Plan) -> Plan {
    Plan::With { id, definition: Box::new(definition), materialized: true, body: Box::new(body) }
}
