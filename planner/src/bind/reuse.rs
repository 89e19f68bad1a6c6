//! Copies of an operand, for the forms that PostgreSQL defines by repeating one, such as `BETWEEN` and `CASE x WHEN`.

use foldhash::HashMap;
use wimble_sql::function::Volatility;
use wimble_sql::{Result, SqlError};

use super::{Binder, build};
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::logical::{CteId, Plan, Subquery, SubqueryKind};

impl Binder<'_> {
    /// A copy whose subqueries define columns of their own.
    pub(super) fn reuse(&mut self, expr: &Expr) -> Result<Expr> {
        let mut copy = expr.clone();
        let (mut columns, mut ctes, mut nodes) = (HashMap::default(), HashMap::default(), 0);
        let mut define = |binder: &mut Self, id: ColumnId| {
            columns.insert(id, binder.columns.add(binder.columns.name(id).to_owned(), binder.columns.ty(id).clone()));
        };
        visit(&mut copy, &mut |node| {
            nodes += 1;
            match node {
                Node::Expr(Expr { kind: ExprKind::Subquery(subquery), .. }) => {
                    if let SubqueryKind::Any { operand_columns, .. } = &subquery.kind {
                        operand_columns.iter().for_each(|id| define(self, *id));
                    }
                }
                Node::Expr(_) => {}
                Node::Plan(plan) => {
                    plan.defined_columns().into_iter().for_each(|id| define(self, *id));
                    if let Plan::With { id, .. } | Plan::Recursive { id, .. } = plan {
                        ctes.insert(*id, self.new_cte_id());
                    }
                }
            }
        });
        if !columns.is_empty() {
            renumber(&mut copy, &columns, &ctes);
        }
        self.count_nodes(nodes)?;
        Ok(copy)
    }

    /// Puts columns in the place of an operand's volatile calls, so that all its copies have one value.
    pub(super) fn evaluate_once(&mut self, expr: &mut Expr) {
        if matches!(&expr.kind, ExprKind::Call(function, _) if function.get().volatility == Volatility::Volatile) {
            let column = self.columns.add("draw", expr.ty.clone());
            let call = std::mem::replace(expr, self.columns.expr(column));
            self.draws.insert(column, call);
        }
        expr.children_mut().into_iter().for_each(|child| self.evaluate_once(child));
    }

    /// Computes the columns of [`Self::evaluate_once`] just below the nodes that use them.
    pub(super) fn place_draws(&mut self, plan: &mut Plan) -> Result<()> {
        if self.draws.is_empty() {
            return Ok(());
        }
        visit_plan(plan, &mut |node| {
            let Node::Plan(plan) = node else { return };
            if plan.inputs().len() == 1 {
                let mut draws = Vec::new();
                for expr in plan.expressions() {
                    expr.walk_deep(&mut |expr| {
                        draws.extend(expr.as_column().and_then(|id| self.draws.remove_entry(&id)))
                    });
                }
                let input = plan.inputs_mut().remove(0);
                *input = build::map(std::mem::replace(input, build::one_row()), draws);
            }
        });
        match self.draws.keys().any(|draw| plan.free_columns().contains(*draw)) {
            true => Err(SqlError::unsupported("repeating a volatile operand in a join condition or in VALUES")),
            false => Ok(()),
        }
    }
}

pub enum Node<'a> {
    Expr(&'a mut Expr),
    Plan(&'a mut Plan),
}

/// Calls `action` on an expression and on all that is below it, the plans of subqueries too, parents first.
pub fn visit(expr: &mut Expr, action: &mut dyn FnMut(Node)) {
    action(Node::Expr(expr));
    expr.children_mut().into_iter().for_each(|child| visit(child, action));
    if let ExprKind::Subquery(subquery) = &mut expr.kind {
        visit_subquery(subquery, action);
    }
}

/// Leaves out the operands, which belong to the enclosing query.
pub fn visit_subquery(subquery: &mut Subquery, action: &mut dyn FnMut(Node)) {
    visit_plan(&mut subquery.plan, action);
    if let SubqueryKind::Any { test, .. } = &mut subquery.kind {
        visit(test, action);
    }
}

fn visit_plan(plan: &mut Plan, action: &mut dyn FnMut(Node)) {
    action(Node::Plan(plan));
    plan.expressions_mut().into_iter().for_each(|expr| visit(expr, action));
    plan.inputs_mut().into_iter().for_each(|input| visit_plan(input, action));
}

fn renumber(expr: &mut Expr, columns: &HashMap<ColumnId, ColumnId>, ctes: &HashMap<CteId, CteId>) {
    let renew = |id: &mut ColumnId| *id = columns.get(id).copied().unwrap_or(*id);
    visit(expr, &mut |node| match node {
        Node::Expr(Expr { kind: ExprKind::Column(id), .. }) => renew(id),
        Node::Expr(Expr { kind: ExprKind::Subquery(subquery), .. }) => match &mut subquery.kind {
            SubqueryKind::Scalar(id) => renew(id),
            SubqueryKind::Any { operand_columns, .. } => operand_columns.iter_mut().for_each(renew),
            SubqueryKind::Exists => {}
        },
        Node::Expr(_) => {}
        Node::Plan(plan) => {
            plan.defined_columns_mut().into_iter().for_each(renew);
            plan.relations_mut().into_iter().flat_map(|relation| &mut relation.columns).for_each(renew);
            if let Plan::With { id, .. } | Plan::Recursive { id, .. } | Plan::CteScan { id, .. } = plan {
                *id = ctes.get(id).copied().unwrap_or(*id);
            }
        }
    });
}
