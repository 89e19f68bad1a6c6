//! Copies of an operand, for the forms that PostgreSQL defines by repeating one, such as `BETWEEN` and `CASE x WHEN`.

use std::mem::take;

use wimble_sql::function::Volatility;
use wimble_sql::{Result, SqlError};

use super::{Binder, build};
use crate::expr::{Expr, ExprKind};
use crate::logical::Plan;
use crate::renaming::Renaming;

impl Binder<'_> {
    /// A copy whose subqueries define columns of their own.
    pub(super) fn reuse(&mut self, expr: &Expr) -> Result<Expr> {
        let mut holder = Plan::holding(expr.clone());
        let mut nodes = 0;
        holder.walk(&mut |plan| plan.expressions().into_iter().for_each(|expr| expr.walk(&mut |_| nodes += 1)));
        self.count_copies(nodes)?;
        if expr.has_subquery() {
            Renaming::fresh(&holder, &mut self.columns, &mut self.cte_count).apply(&mut holder);
        }
        Ok(build::take(holder.expressions_mut()[0]))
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
        plan.rewrite(&mut |plan| {
            let mut draws = Vec::new();
            for expr in plan.expressions() {
                expr.walk(&mut |expr| draws.extend(expr.as_column().and_then(|id| self.draws.remove_entry(&id))));
            }
            match &mut plan.inputs_mut()[..] {
                _ if draws.is_empty() => {}
                [input] => **input = build::map(take(input), draws),
                _ => {
                    return Err(SqlError::unsupported("repeating a volatile operand in a join condition or in VALUES"));
                }
            }
            Ok(())
        })
    }
}
