//! Ways to walk logical plans and expressions, and the columns that they define and use.

use std::convert::Infallible;

use wimble_sql::function::Volatility;

use crate::column_set::ColumnSet;
use crate::expr::{AggregateCall, ColumnId, Expr, ExprKind, FrameBound, WindowCall};
use crate::logical::{JoinKind, Plan, Relation, SubqueryKind};

/// Defines each accessor once, for shared and for mutable references.
macro_rules! accessors {
    ($expressions:ident, $inputs:ident, $relations:ident, $defined:ident, $iter:ident, $($mut:tt)?) => {
        impl AggregateCall {
            pub fn $expressions(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Expr> {
                let order = self.order.$iter().map(|key| &$($mut)? key.expr);
                self.args.$iter().chain(self.filter.$iter()).chain(order)
            }
        }

        impl WindowCall {
            pub fn $expressions(&$($mut)? self) -> impl Iterator<Item = &$($mut)? Expr> {
                let bounds = [&$($mut)? self.frame.start, &$($mut)? self.frame.end].into_iter();
                let ranges = bounds.filter_map(|bound| match bound {
                    FrameBound::Range { key, target } => Some([key, target]),
                    _ => None,
                });
                self.args.$iter().chain(self.filter.$iter()).chain(ranges.flatten())
            }
        }

        impl Plan {
            /// This node's own expressions.
            pub fn $expressions(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                match self {
                    Plan::Values { rows, .. } => rows.$iter().flatten().collect(),
                    Plan::Filter { predicate, .. } => vec![predicate],
                    Plan::Map { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
                    Plan::Join { on, .. } => on.$iter().collect(),
                    Plan::Aggregate { keys, aggregates, .. } => {
                        let calls = aggregates.$iter().flat_map(|(_, call)| call.$expressions());
                        keys.$iter().map(|(_, key)| key).chain(calls).collect()
                    }
                    Plan::Window { partition, order, calls, .. } => {
                        let calls = calls.$iter().flat_map(|(_, call)| call.$expressions());
                        partition.$iter().chain(order.$iter().map(|key| &$($mut)? key.expr)).chain(calls).collect()
                    }
                    Plan::Expand { calls, .. } => calls.$iter().flat_map(|call| call.args.$iter()).collect(),
                    Plan::Sort { keys, .. } => keys.$iter().map(|key| &$($mut)? key.expr).collect(),
                    Plan::Scan { .. }
                    | Plan::Limit { .. }
                    | Plan::SetOperation { .. }
                    | Plan::With { .. }
                    | Plan::CteScan { .. }
                    | Plan::Recursive { .. } => Vec::new(),
                }
            }

            /// The plans directly below this node. Those of its subqueries are not among them.
            pub fn $inputs(&$($mut)? self) -> Vec<&$($mut)? Plan> {
                match self {
                    Plan::Scan { .. } | Plan::Values { .. } | Plan::CteScan { .. } => Vec::new(),
                    Plan::Filter { input, .. }
                    | Plan::Map { input, .. }
                    | Plan::Aggregate { input, .. }
                    | Plan::Window { input, .. }
                    | Plan::Expand { input, .. }
                    | Plan::Sort { input, .. }
                    | Plan::Limit { input, .. } => vec![input],
                    Plan::Join { left, right, .. } => vec![left, right],
                    Plan::SetOperation { inputs, .. } => inputs.$iter().map(|input| &$($mut)? input.plan).collect(),
                    Plan::With { definition, body, .. } => vec![&$($mut)? definition.plan, body],
                    Plan::Recursive { start, step, .. } => vec![&$($mut)? start.plan, &$($mut)? step.plan],
                }
            }

            /// The inputs that this node takes by position.
            pub fn $relations(&$($mut)? self) -> Vec<&$($mut)? Relation> {
                match self {
                    Plan::SetOperation { inputs, .. } => inputs.$iter().collect(),
                    Plan::With { definition, .. } => vec![definition],
                    Plan::Recursive { start, step, .. } => vec![start, step],
                    _ => Vec::new(),
                }
            }

            /// The columns that this node itself defines.
            pub fn $defined(&$($mut)? self) -> Vec<&$($mut)? ColumnId> {
                match self {
                    Plan::Scan { columns, .. } => columns.$iter().map(|(id, _)| id).collect(),
                    Plan::Map { columns, .. } => columns.$iter().map(|(id, _)| id).collect(),
                    Plan::Values { columns, .. }
                    | Plan::SetOperation { columns, .. }
                    | Plan::CteScan { columns, .. }
                    | Plan::Recursive { columns, .. } => columns.$iter().collect(),
                    Plan::Join { kind: JoinKind::Mark(mark) | JoinKind::In(mark), .. } => vec![mark],
                    Plan::Aggregate { keys, aggregates, sets, .. } => (keys.$iter().map(|(id, _)| id))
                        .chain(aggregates.$iter().map(|(id, _)| id))
                        .chain(sets.$iter().map(|sets| &$($mut)? sets.set_index))
                        .collect(),
                    Plan::Window { calls, .. } => calls.$iter().map(|(id, _)| id).collect(),
                    Plan::Expand { calls, ordinality, .. } => {
                        calls.$iter().map(|call| &$($mut)? call.column).chain(ordinality).collect()
                    }
                    Plan::Filter { .. } | Plan::Join { .. } | Plan::Sort { .. } | Plan::Limit { .. } | Plan::With { .. } => {
                        Vec::new()
                    }
                }
            }
        }
    };
}

accessors!(expressions, inputs, relations, defined_columns, iter,);
accessors!(expressions_mut, inputs_mut, relations_mut, defined_columns_mut, iter_mut, mut);

impl Plan {
    /// Calls `visit` on this node and on all below it, those of subqueries too, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Plan)) {
        visit(self);
        let mut below = self.inputs();
        for expr in self.expressions() {
            expr.walk_deep(&mut |expr| {
                if let ExprKind::Subquery(subquery) = &expr.kind {
                    below.push(&subquery.plan);
                }
            });
        }
        below.into_iter().for_each(|plan| plan.walk(visit));
    }

    /// Calls `rewrite` on each node, those of subqueries too, children first.
    pub fn rewrite<E>(&mut self, rewrite: &mut impl FnMut(&mut Plan) -> Result<(), E>) -> Result<(), E> {
        for input in self.inputs_mut() {
            input.rewrite(rewrite)?;
        }
        let mut subqueries = Vec::new();
        self.expressions_mut().into_iter().for_each(|expr| expr.add_subquery_plans(&mut subqueries));
        for plan in subqueries {
            plan.rewrite(rewrite)?;
        }
        rewrite(self)
    }

    /// [`Plan::rewrite`] for a change that cannot fail.
    pub fn update(&mut self, mut update: impl FnMut(&mut Plan)) {
        let Ok(()) = self.rewrite::<Infallible>(&mut |plan| {
            update(plan);
            Ok(())
        });
    }

    /// Whether this node, or one below it, passes the test.
    pub fn any(&self, test: impl Fn(&Plan) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |plan| found = found || test(plan));
        found
    }

    /// The columns of the rows that this plan gives.
    pub fn output_columns(&self) -> ColumnSet {
        let mut output = ColumnSet::default();
        self.add_output(&mut output);
        output
    }

    fn add_output(&self, output: &mut ColumnSet) {
        output.extend(self.defined_columns().into_iter().copied());
        match self {
            Plan::Aggregate { .. } | Plan::SetOperation { .. } | Plan::Recursive { .. } => {}
            Plan::Join {
                kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) | JoinKind::In(_),
                left: only,
                ..
            }
            | Plan::With { body: only, .. } => only.add_output(output),
            _ => self.inputs().into_iter().for_each(|input| input.add_output(output)),
        }
    }

    /// The columns that this plan uses and does not define: its references to enclosing queries.
    pub fn free_columns(&self) -> ColumnSet {
        let (mut used, mut defined) = (ColumnSet::default(), ColumnSet::default());
        self.walk(&mut |plan| {
            defined.extend(plan.defined_columns().into_iter().copied());
            used.extend(plan.relations().into_iter().flat_map(|relation| relation.columns.iter().copied()));
            for expr in plan.expressions() {
                expr.walk_deep(&mut |expr| match &expr.kind {
                    ExprKind::Column(column) => used.insert(*column),
                    ExprKind::Subquery(subquery) => match &subquery.kind {
                        SubqueryKind::Scalar(column) => used.insert(*column),
                        SubqueryKind::Any { operand_columns, .. } | SubqueryKind::Let(operand_columns) => {
                            defined.extend(operand_columns.iter().copied())
                        }
                        SubqueryKind::Exists => {}
                    },
                    _ => {}
                });
            }
        });
        used.without(&defined)
    }

    /// Whether two runs of this plan may differ because of a function that it calls.
    pub fn is_volatile(&self) -> bool {
        self.any(|plan| plan.expressions().into_iter().any(|expr| expr.any(&Expr::is_volatile_call)))
    }
}

impl Expr {
    /// Like [`Expr::walk`], and also through the test of an `ANY` subquery.
    pub fn walk_deep<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        self.walk(&mut |expr| {
            visit(expr);
            if let ExprKind::Subquery(subquery) = &expr.kind
                && let SubqueryKind::Any { test, .. } = &subquery.kind
            {
                test.walk_deep(visit);
            }
        });
    }

    /// Whether this expression, or one below it, passes the test.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// The columns that it needs, those that its subqueries take from outside included.
    pub fn columns(&self) -> ColumnSet {
        let mut columns = ColumnSet::default();
        self.add_columns(&mut columns);
        columns
    }

    pub fn add_columns(&self, columns: &mut ColumnSet) {
        let mut bound = Vec::<ColumnId>::new();
        self.walk(&mut |expr| match &expr.kind {
            ExprKind::Column(column) if !bound.contains(column) => columns.insert(*column),
            ExprKind::Subquery(subquery) if let SubqueryKind::Let(own) = &subquery.kind => bound.extend(own),
            ExprKind::Subquery(subquery) => {
                let read = match &subquery.kind {
                    SubqueryKind::Scalar(column) => ColumnSet::from_iter([*column]),
                    SubqueryKind::Exists | SubqueryKind::Let(_) => ColumnSet::default(),
                    SubqueryKind::Any { operand_columns, test } => {
                        test.columns().without(&operand_columns.iter().copied().collect())
                    }
                };
                let used = read.without(&subquery.plan.output_columns()).union(&subquery.plan.free_columns());
                columns.extend(used.iter().filter(|column| !bound.contains(column)));
            }
            _ => {}
        });
    }

    pub fn is_volatile(&self) -> bool {
        self.any(&|expr| match &expr.kind {
            ExprKind::Subquery(subquery) => subquery.plan.is_volatile(),
            _ => expr.is_volatile_call(),
        })
    }

    pub fn has_subquery(&self) -> bool {
        self.any(&|expr| matches!(expr.kind, ExprKind::Subquery(_)))
    }

    /// Calls `rewrite` on each part of this expression, children first.
    pub fn rewrite(&mut self, rewrite: &mut impl FnMut(&mut Expr)) {
        self.children_mut().into_iter().for_each(|child| child.rewrite(rewrite));
        rewrite(self);
    }

    fn add_subquery_plans<'a>(&'a mut self, plans: &mut Vec<&'a mut Plan>) {
        if !matches!(self.kind, ExprKind::Subquery(_)) {
            self.children_mut().into_iter().for_each(|child| child.add_subquery_plans(plans));
        } else if let ExprKind::Subquery(subquery) = &mut self.kind {
            subquery.operands.iter_mut().for_each(|operand| operand.add_subquery_plans(plans));
            plans.push(&mut subquery.plan);
        }
    }

    fn is_volatile_call(&self) -> bool {
        matches!(&self.kind, ExprKind::Call(function, _) if function.get().volatility == Volatility::Volatile)
    }
}
