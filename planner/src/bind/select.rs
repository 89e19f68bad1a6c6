//! One `SELECT`. Its clauses are bound over the columns of `FROM`, and then stacked in the order that they apply.

use std::mem::take;

use wimble_sql::{Dialect, Result, SqlError, Type, bail};

use super::call::multiplies;
use super::naming::Positioned;
use super::order::{Distinct, Ordering};
use super::query::{Literals, Tail};
use super::scope::{Clause, Column, Table};
use super::{Binder, build, naming, refuse};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Expr};
use crate::logical::{Plan, SetCall};
use crate::parse::ast::{self, AccessExpr, SelectItem};
use crate::parse::{form, types};

/// The protocol counts a row's columns in 16 bits.
const COLUMNS_MAX: usize = i16::MAX as usize;

/// An item of the select list, or an expression that only `ORDER BY` or `DISTINCT ON` needs.
pub struct Target<'a> {
    /// Absent if the result does not have it.
    pub name: Option<String>,
    pub any_case: bool,
    pub expr: Expr,
    pub syntax: Option<&'a ast::Expr>,
}

impl From<(Column, Expr)> for Target<'_> {
    fn from((column, expr): (Column, Expr)) -> Self {
        Self { name: Some(column.name), any_case: column.any_case, expr, syntax: None }
    }
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, tail: Tail, literals: Literals) -> Result<Table> {
        #[rustfmt::skip]
        let ast::Select {
            select_token: _, optimizer_hints: _, top_before_distinct: _, window_before_qualify: _,
            distinct, projection, from, selection, group_by, having, named_window,
            into, qualify, top, select_modifiers, exclude, lateral_views, prewhere, connect_by, cluster_by,
            distribute_by, sort_by, value_table_mode, flavor,
        } = select;
        refuse([
            (into.is_some(), "SELECT INTO"),
            (qualify.is_some() || top.is_some() || prewhere.is_some() || exclude.is_some(), "this clause"),
            (
                select_modifiers.is_some() || value_table_mode.is_some() || *flavor != ast::SelectFlavor::Standard,
                "this form of SELECT",
            ),
            (!(lateral_views.is_empty() && connect_by.is_empty()), "this clause"),
            (!(cluster_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty()), "this clause"),
        ])?;
        let input = self.from(from, selection.as_ref())?;
        self.name_windows(named_window)?;
        let mut targets = self.targets(projection)?;
        let width = targets.len();
        let predicate = self.predicate(Clause::Where, selection.as_ref())?;
        let mut having = self.predicate(Clause::Having, having.as_ref())?;
        let order = self.order_by(tail.order, &mut targets)?;
        let groups = self.group_by(group_by, &mut targets)?;
        let distinct = self.distinct(distinct.as_ref(), &order, &mut targets)?;
        let untyped = self.settle_targets(&mut targets, literals)?;

        let mut plan = build::filter(input, Vec::from_iter(predicate));
        let level = self.level();
        if groups.is_some() || having.is_some() || !level.aggregates.is_empty() || !level.groupings.is_empty() {
            let above = targets.iter_mut().map(|target| &mut target.expr).chain(&mut having);
            plan = self.group(plan, groups.unwrap_or_default(), above.collect())?;
            plan = build::filter(plan, Vec::from_iter(having));
        }
        plan = take(&mut self.level().windows).into_iter().fold(plan, |plan, window| window.apply(plan));
        let Table { plan, mut columns } = self.finish(plan, targets, &distinct, &order, tail)?;
        columns.truncate(width);
        columns.iter_mut().zip(untyped).for_each(|(column, untyped)| column.untyped = untyped);
        Ok(Table { plan, columns })
    }

    /// Computes the targets, and applies `DISTINCT`, `ORDER BY` and `LIMIT`.
    pub(super) fn finish(
        &mut self,
        input: Plan,
        targets: Vec<Target>,
        distinct: &Distinct,
        order: &[Ordering],
        tail: Tail,
    ) -> Result<Table> {
        let (mut definitions, columns) = self.name_targets(targets);
        let mut keys = self.keys_over(order, &columns);
        let on: Vec<_> = match distinct {
            Distinct::On(on) => on.iter().map(|index| self.columns.expr(columns[*index].id)).collect(),
            Distinct::No | Distinct::Rows => Vec::new(),
        };
        // As in PostgreSQL, sets are expanded after the rows are sorted and picked, unless that needs their values.
        let is_key = |id| on.iter().chain(keys.iter().map(|key| &key.expr)).any(|key| key.as_column() == Some(id));
        let expands_first = matches!(distinct, Distinct::Rows)
            || definitions.iter().any(|(id, expr)| is_key(*id) && self.calls_set_function(expr));
        let late: Vec<_> =
            definitions.extract_if(.., |(_, expr)| !expands_first && self.calls_set_function(expr)).collect();
        let mut calls = take(&mut self.level().set_calls);

        let mut plan = if expands_first { expand(input, take(&mut calls)) } else { input };
        plan = match distinct {
            Distinct::No => build::map(plan, definitions),
            Distinct::Rows => build::distinct(plan, definitions),
            Distinct::On(_) => self.first_of_each(build::map(plan, definitions), on, &keys)?,
        };
        if !calls.is_empty() {
            let sorted = if tail.with_ties { plan } else { build::sort(plan, take(&mut keys)) };
            plan = build::map(expand(sorted, calls), late);
        }
        Ok(Table { plan: self.sort_and_limit(plan, keys, tail)?, columns })
    }

    pub(super) fn predicate(&mut self, clause: Clause, expr: Option<&ast::Expr>) -> Result<Option<Expr>> {
        let construct = if clause == Clause::On { "JOIN/ON" } else { clause.name() };
        expr.map(|expr| self.in_clause(clause, |binder| binder.condition(expr, construct))).transpose()
    }

    pub(super) fn targets<'s>(&mut self, items: &'s [SelectItem]) -> Result<Vec<Target<'s>>> {
        let mut targets = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) if form::is_name(expr, form::NOTHING) => {}
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }
                    if let Some(columns) = self.expansion(expr)? =>
                {
                    targets.extend(columns.into_iter().map(Target::from));
                }
                SelectItem::UnnamedExpr(expr) => targets.push(self.unnamed_target(expr, targets.len())?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let (name, any_case) = (Some(self.label(alias)), alias.quote_style == Some('`'));
                    targets.push(Target { name, any_case, expr: self.expr(expr)?, syntax: Some(expr) });
                }
                SelectItem::Wildcard(options) => {
                    targets.extend(self.expand_star(plain_star(options)?)?.into_iter().map(Target::from));
                }
                other => return Err(SqlError::unsupported(format_args!("the select item {other}"))),
            }
            if targets.len() > COLUMNS_MAX {
                bail!(TOO_MANY_COLUMNS, "target lists can have at most {COLUMNS_MAX} entries");
            }
        }
        Ok(targets)
    }

    /// The columns that an item stands for, if it ends in `.*` or is Drill's `**`.
    pub(super) fn expansion(&mut self, expr: &ast::Expr) -> Result<Option<Vec<(Column, Expr)>>> {
        match form::unwrapped(expr) {
            ast::Expr::Identifier(name) if name.value == "**" && name.quote_style == Some('`') => {
                self.expand_star(form::position(name.span)).map(Some)
            }
            ast::Expr::QualifiedWildcard(name, _) => self.expand_range(name).map(Some),
            ast::Expr::CompoundFieldAccess { root, access_chain }
                if let [path @ .., AccessExpr::Dot(ast::Expr::Wildcard(_))] = &access_chain[..] =>
            {
                let value = self.access(root, path)?;
                self.expand_fields(value).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn unnamed_target<'s>(&mut self, syntax: &'s ast::Expr, index: usize) -> Result<Target<'s>> {
        let expr = self.expr(syntax)?;
        let (name, any_case) = match (naming::last_ident(syntax), form::unwrapped(syntax)) {
            (Some(ident), _) if self.dialect == Dialect::Drill => (ident.value.clone(), true),
            (None, _) if self.dialect == Dialect::Drill => (naming::drill_name(index), true),
            // A column is named as its file spells it.
            (Some(ident), path) => {
                let names =
                    if let ast::Expr::CompoundIdentifier(names) = path { names } else { std::slice::from_ref(ident) };
                match self.find_column(names)? {
                    (_, column, []) => (column.name, column.any_case),
                    _ => (naming::identifier(ident), true),
                }
            }
            (None, _) => {
                let level = self.level();
                let name = naming::column_name(syntax, &|| level.subquery_name.clone());
                (name.map_or(naming::NAMELESS.into(), |name| name.0), false)
            }
        };
        Ok(Target { name: Some(name), any_case, expr, syntax: Some(syntax) })
    }

    /// Makes text of the literals that have no type. Gives those that a set operation may yet give another.
    fn settle_targets(&mut self, targets: &mut [Target], literals: Literals) -> Result<Vec<Option<Expr>>> {
        let settle = |target: &mut Target| {
            let untyped = (target.expr.ty == Type::Unknown).then(|| target.expr.clone());
            match (untyped, literals) {
                (Some(literal), Literals::Untyped) => {
                    target.expr = build::null(Type::Text);
                    return Ok(Some(literal));
                }
                (Some(literal), Literals::Text) => target.expr = self.settle(literal)?,
                (None, _) => {}
            }
            Ok(None)
        };
        targets.iter_mut().map(settle).collect()
    }

    fn name_targets(&mut self, targets: Vec<Target>) -> (Vec<(ColumnId, Expr)>, Vec<Column>) {
        let name = |Target { name, any_case, expr, syntax }| {
            let position = syntax.map_or(0, Positioned::position);
            let column =
                Column { any_case, position, ..self.new_column(name.unwrap_or_else(|| "key".into()), expr.ty.clone()) };
            let is_declared = match syntax.map(form::unwrapped) {
                Some(ast::Expr::Cast { data_type, .. }) => types::has_modifiers(data_type),
                _ => expr.as_column().is_some_and(|source| self.declared.contains(source)),
            };
            self.declared.extend(is_declared.then_some(column.id));
            ((column.id, expr), column)
        };
        targets.into_iter().map(name).unzip()
    }
}

/// The position of a `*` that has no options.
fn plain_star(options: &ast::WildcardAdditionalOptions) -> Result<usize> {
    refuse([(*options != ast::WildcardAdditionalOptions::default(), "an option after *")])?;
    Ok(form::position(options.wildcard_token.0.span))
}

/// Calls that are nested equally deep advance in step, and each comes before those that take its values.
pub fn expand(mut plan: Plan, mut calls: Vec<SetCall>) -> Plan {
    while !calls.is_empty() {
        let waiting: ColumnSet = calls.iter().map(|call| call.column).collect();
        let ready = calls.extract_if(.., |call| !call.args.iter().any(|arg| arg.columns().intersects(&waiting)));
        let (alone, in_step): (Vec<_>, Vec<_>) = ready.partition(|call| multiplies(call.function));
        for calls in alone.into_iter().map(|call| vec![call]).chain([in_step]).filter(|calls| !calls.is_empty()) {
            plan = Plan::Expand { input: Box::new(plan), calls, ordinality: None };
        }
    }
    plan
}
