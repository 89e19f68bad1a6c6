//! New ids for the columns and CTEs of a plan.

use foldhash::HashMap;

use crate::expr::{ColumnId, Columns, Expr, ExprKind};
use crate::logical::{CteId, Plan, SubqueryKind};

/// New ids for old ones. Ids that it does not list stay as they are.
#[derive(Default)]
pub struct Renaming {
    pub columns: HashMap<ColumnId, ColumnId>,
    ctes: HashMap<CteId, CteId>,
}

impl Renaming {
    pub fn new(pairs: impl IntoIterator<Item = (ColumnId, ColumnId)>) -> Self {
        Self { columns: pairs.into_iter().collect(), ctes: HashMap::default() }
    }

    /// New ids for all that a plan defines. `next_cte` is the first id that no CTE has.
    pub fn fresh(plan: &Plan, columns: &mut Columns, next_cte: &mut u32) -> Self {
        let twin = |column| (column, columns.add(columns.name(column).to_owned(), columns.ty(column).clone()));
        let mut renaming = Self::new(definitions(plan).into_iter().map(twin));
        for id in defined_ctes(plan) {
            renaming.ctes.insert(id, CteId(*next_cte));
            *next_cte += 1;
        }
        renaming
    }

    pub fn get(&self, column: ColumnId) -> ColumnId {
        self.columns.get(&column).copied().unwrap_or(column)
    }

    pub fn column(&self, column: &mut ColumnId) {
        *column = self.get(*column);
    }

    /// Renames within an expression, but not within the plans of its subqueries.
    pub fn expr(&self, expr: &mut Expr) {
        expr.rewrite(&mut |expr| match &mut expr.kind {
            ExprKind::Column(column) => self.column(column),
            ExprKind::Subquery(subquery) => match &mut subquery.kind {
                SubqueryKind::Scalar(column) => self.column(column),
                SubqueryKind::Exists => {}
                SubqueryKind::Let(columns) => columns.iter_mut().for_each(|column| self.column(column)),
                SubqueryKind::Any { operand_columns, test } => {
                    operand_columns.iter_mut().for_each(|column| self.column(column));
                    self.expr(test);
                }
            },
            _ => {}
        });
    }

    /// Renames what one node uses.
    pub fn uses(&self, plan: &mut Plan) {
        plan.expressions_mut().into_iter().for_each(|expr| self.expr(expr));
        let positions = plan.relations_mut().into_iter().flat_map(|relation| &mut relation.columns);
        positions.for_each(|column| self.column(column));
    }

    pub fn apply(&self, plan: &mut Plan) {
        plan.update(|plan| {
            self.uses(plan);
            plan.defined_columns_mut().into_iter().for_each(|column| self.column(column));
            if let Plan::With { id, .. } | Plan::Recursive { id, .. } | Plan::CteScan { id, .. } = plan {
                *id = *self.ctes.get(id).unwrap_or(id);
            }
        });
    }
}

impl Expr {
    /// Whether the two are the same, but for the ids that their subqueries define.
    pub fn is_like(&self, other: &Expr) -> bool {
        if self.ty != other.ty || !self.has_subquery() || !other.has_subquery() {
            return self == other;
        }
        let [mut own, other] = [self, other].map(|expr| Plan::holding(expr.clone()));
        let ctes = defined_ctes(&own).into_iter().zip(defined_ctes(&other)).collect();
        Renaming { ctes, ..Renaming::new(definitions(&own).into_iter().zip(definitions(&other))) }.apply(&mut own);
        own == other
    }
}

impl Plan {
    /// A plan whose only expression is this one.
    pub(crate) fn holding(expr: Expr) -> Self {
        Plan::Values { columns: Vec::new(), rows: vec![vec![expr]] }
    }
}

fn defined_ctes(plan: &Plan) -> Vec<CteId> {
    let mut ctes = Vec::new();
    plan.walk(&mut |plan| {
        if let Plan::With { id, .. } | Plan::Recursive { id, .. } = plan {
            ctes.push(*id);
        }
    });
    ctes
}

/// Every column that is defined anywhere within a plan, in the order of a walk.
fn definitions(plan: &Plan) -> Vec<ColumnId> {
    let mut columns = Vec::new();
    plan.walk(&mut |plan| {
        columns.extend(plan.defined_columns());
        for expr in plan.expressions() {
            expr.walk(&mut |expr| {
                if let ExprKind::Subquery(subquery) = &expr.kind
                    && let SubqueryKind::Any { operand_columns, .. } | SubqueryKind::Let(operand_columns) =
                        &subquery.kind
                {
                    columns.extend(operand_columns);
                }
            });
        }
    });
    columns
}
