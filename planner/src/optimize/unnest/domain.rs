//! Rewrites a correlated plan so that one run of it serves all outer rows.
//!
//! Each outer column that a part of the plan needs is *bound* to a column of that part. The invariant is that the
//! rows whose bound columns hold an outer row's values are the rows that the part gave for that outer row.
//! An equality binds a column for free. Otherwise its values come from the *domain*: the distinct outer values.

use std::mem::take;

use foldhash::HashMap;
use wimble_sql::{Result, Type};

use super::lateral::defaults_for_no_rows;
use crate::column_set::ColumnSet;
use crate::expr::{AggregateCall, ColumnId, Comparison, Expr, ExprKind};
use crate::logical::{CteId, JoinKind, Plan, Relation};
use crate::optimize::build::{self, aggregate, cast, coalesce, distinct, filter, integer, is_null, map, not};
use crate::optimize::context::{Context, with};
use crate::optimize::facts::{conjuncts, may_fail, order_of, sides};

pub fn join(
    kind: JoinKind,
    left: Plan,
    right: Plan,
    on: Vec<Expr>,
    outer: &ColumnSet,
    context: &mut Context,
) -> Result<Plan> {
    join_with(kind, left, right, on, outer, context, Domain::rewrite)
}

/// Gives each left row the aggregates over its rows of `input`, or NULLs if it has none.
pub fn join_groups(
    left: Plan,
    input: Plan,
    aggregates: Vec<(ColumnId, AggregateCall)>,
    outer: &ColumnSet,
    context: &mut Context,
) -> Result<Plan> {
    let right = aggregate(input, Vec::new(), aggregates);
    join_with(JoinKind::Left, left, right, Vec::new(), outer, context, Domain::rewrite_unary)
}

fn join_with<'a, 'c>(
    kind: JoinKind,
    mut left: Plan,
    mut right: Plan,
    on: Vec<Expr>,
    outer: &ColumnSet,
    context: &'a mut Context<'c>,
    rewrite: fn(&mut Domain<'a, 'c>, &mut Plan) -> Result<Bindings>,
) -> Result<Plan> {
    compute_outer_keys(&mut left, &mut right, outer, context);
    let mut outer = right.free_columns().intersection(&left.output_columns());
    let mut is_exact = right.any(|plan| plan.expressions().into_iter().any(may_fail));
    for column in outer.clone().iter() {
        // 1.0 and 1.00 are equal but print differently, so their text keeps them apart.
        if matches!(context.columns.ty(column), Type::Numeric | Type::Interval) {
            outer.insert(context.compute(&mut left, "text", cast(context.expr(column), Type::Text)));
            is_exact = true;
        }
    }
    // Each outer row gets draws of its own, even if another has the same values.
    if right.is_volatile() {
        outer.insert(context.number_rows(&mut left, Vec::new(), Vec::new())?);
        is_exact = true;
    }
    let left_columns: Vec<_> = left.output_columns().iter().collect();
    let id = context.new_cte();
    let mut domain = Domain { context, outer, is_exact, id, left_columns, is_read: false, ctes: HashMap::default() };
    let bindings = rewrite(&mut domain, &mut right)?;
    let on = bindings.iter().map(|binding| domain.matches(binding.outer, binding)).chain(on).collect();
    if !domain.is_read {
        return Ok(build::join(kind, left, right, on));
    }
    let definition = domain.context.refreshed(Relation { plan: left, columns: domain.left_columns.clone() })?;
    Ok(with(id, definition, build::join(kind, Plan::CteScan { id, columns: domain.left_columns }, right, on)))
}

/// Whether the predicates tie both sides of a join in the plan to the outer row. Without the outer rows between
/// them, those sides might have little or nothing to join on.
pub fn links_tables(plan: &Plan, predicates: &[Expr], outer: &ColumnSet) -> bool {
    let mut tied = ColumnSet::default();
    for predicate in predicates {
        if let Some((Comparison::Eq, _, inner)) = sides(predicate, outer) {
            inner.add_columns(&mut tied);
        }
    }
    tied.iter().nth(1).is_some()
        && plan.any(|node| {
            matches!(node, Plan::Join { kind: JoinKind::Inner, .. })
                && node.inputs().iter().all(|side| side.output_columns().intersects(&tied))
        })
}

/// Turns `inner = outer + 1` into an equality with a new outer column.
fn compute_outer_keys(left: &mut Plan, right: &mut Plan, outer: &ColumnSet, context: &mut Context) {
    right.update(|plan| {
        let predicates =
            if matches!(plan, Plan::Filter { .. } | Plan::Join { .. }) { plan.expressions_mut() } else { return };
        for predicate in predicates {
            predicate.rewrite(&mut |part| {
                if let Some((Comparison::Eq, key, inner)) = sides(part, outer)
                    && key.as_column().is_none()
                    && !may_fail(key)
                {
                    let key = context.compute(left, "key", key.clone());
                    *part = Expr::compare(Comparison::Eq, context.expr(key), inner.clone());
                }
            });
        }
    });
}

#[derive(Clone, Copy)]
struct Binding {
    outer: ColumnId,
    inner: ColumnId,
    /// The two match by `=`, so that an outer NULL has no rows. Otherwise NULL matches NULL.
    is_strict: bool,
}

/// In the order of their outer columns.
type Bindings = Vec<Binding>;

fn bound(bindings: &[Binding]) -> ColumnSet {
    bindings.iter().map(|binding| binding.outer).collect()
}

fn inner_columns(bindings: &[Binding]) -> impl Iterator<Item = ColumnId> {
    bindings.iter().map(|binding| binding.inner)
}

struct Domain<'a, 'c> {
    context: &'a mut Context<'c>,
    outer: ColumnSet,
    /// The plan must meet only combinations of values that outer rows have, as others might make it fail.
    is_exact: bool,
    /// The CTE that holds the outer rows, if anything reads it.
    id: CteId,
    left_columns: Vec<ColumnId>,
    is_read: bool,
    /// The bindings that follow the original columns of each correlated CTE.
    ctes: HashMap<CteId, Bindings>,
}

impl Domain<'_, '_> {
    fn rewrite(&mut self, plan: &mut Plan) -> Result<Bindings> {
        match plan {
            Plan::Scan { .. } | Plan::Values { .. } => Ok(Vec::new()),
            Plan::CteScan { id, columns } => {
                let bindings = self.renamed(self.ctes.get(id).cloned().unwrap_or_default());
                columns.extend(inner_columns(&bindings));
                Ok(bindings)
            }
            Plan::Filter { input, predicate } => {
                let mut bindings = self.rewrite(input)?;
                *plan = self.filter(take(input), &mut bindings, conjuncts(build::take(predicate)));
                Ok(bindings)
            }
            Plan::Aggregate { keys, .. } if keys.is_empty() => self.rewrite_total(plan),
            Plan::Map { .. }
            | Plan::Expand { .. }
            | Plan::Sort { .. }
            | Plan::Window { .. }
            | Plan::Aggregate { .. } => self.rewrite_unary(plan),
            Plan::Limit { input, offset, count } => {
                let bindings = self.rewrite(input)?;
                if !bindings.is_empty() {
                    *plan = self.limit_each(take(input), &bindings, *offset, *count)?;
                }
                Ok(bindings)
            }
            Plan::Join { kind, left, right, on } => {
                let (joined, bindings) = self.rewrite_join(*kind, take(left), take(right), take(on))?;
                *plan = joined;
                Ok(bindings)
            }
            Plan::SetOperation { inputs, columns, .. } => {
                let found = inputs.iter_mut().map(|input| self.rewrite_relation(input)).collect::<Result<Vec<_>>>()?;
                let needed = bound(&found.concat());
                for (input, bindings) in inputs.iter_mut().zip(found) {
                    self.give_columns(input, bindings, &needed);
                }
                let bindings = self.new_bindings(&needed);
                columns.extend(inner_columns(&bindings));
                Ok(bindings)
            }
            Plan::With { id, definition, body, .. } => {
                let bindings = self.rewrite_relation(definition)?;
                definition.columns.extend(inner_columns(&bindings));
                self.ctes.insert(*id, bindings);
                self.rewrite(body)
            }
            Plan::Recursive { id, start, step, columns, .. } => {
                let reads_correlated_cte = |plan: &Plan| matches!(plan, Plan::CteScan { id, .. } if self.ctes.get(id).is_some_and(|bound| !bound.is_empty()));
                let is_correlated = |part: &Relation| {
                    part.plan.free_columns().intersects(&self.outer) || part.plan.any(reads_correlated_cte)
                };
                if !is_correlated(start) && !is_correlated(step) {
                    return Ok(Vec::new());
                }
                let needed = self.outer.clone();
                let bindings = self.new_bindings(&needed);
                self.ctes.insert(*id, bindings.clone());
                for part in [start, step] {
                    let found = self.rewrite_relation(part)?;
                    self.give_columns(part, found, &needed);
                }
                columns.extend(inner_columns(&bindings));
                Ok(bindings)
            }
        }
    }

    /// An input that is taken by position may give an outer column as it is.
    fn rewrite_relation(&mut self, relation: &mut Relation) -> Result<Bindings> {
        for column in relation.columns.iter_mut().filter(|column| self.outer.contains(**column)) {
            *column = self.context.compute(&mut relation.plan, "value", self.context.expr(*column));
        }
        self.rewrite(&mut relation.plan)
    }

    /// Groups and partitions are kept apart by the bound columns.
    fn rewrite_unary(&mut self, plan: &mut Plan) -> Result<Bindings> {
        let needed = self.needed_by(plan.expressions());
        let input = plan.inputs_mut().remove(0);
        let mut bindings = self.rewrite(input)?;
        self.bind(input, &mut bindings, &needed);
        self.substitute(plan.expressions_mut(), &bindings);
        match plan {
            Plan::Window { partition, .. } => {
                partition.extend(inner_columns(&bindings).map(|id| self.context.expr(id)))
            }
            Plan::Aggregate { keys, .. } => {
                for binding in &mut bindings {
                    let key = self.context.define("key", self.context.expr(binding.inner));
                    binding.inner = key.0;
                    keys.push(key);
                }
            }
            _ => {}
        }
        Ok(bindings)
    }

    /// An aggregate with no keys gives a row even for the outer values that have no input.
    fn rewrite_total(&mut self, plan: &mut Plan) -> Result<Bindings> {
        let groups = self.rewrite_unary(plan)?;
        let (Plan::Aggregate { aggregates, .. }, false) = (&mut *plan, groups.is_empty()) else { return Ok(groups) };
        let defaults = defaults_for_no_rows(aggregates, self.context)?;
        let (values, bindings) = self.values(&bound(&groups));
        let on = self.match_all(&bindings, &groups);
        *plan = map(build::join(JoinKind::Left, values, take(plan), on), defaults);
        Ok(bindings)
    }

    fn rewrite_join(
        &mut self,
        kind: JoinKind,
        mut left: Plan,
        mut right: Plan,
        mut on: Vec<Expr>,
    ) -> Result<(Plan, Bindings)> {
        let mut bindings = self.rewrite(&mut left)?;
        let mut right_bindings = self.rewrite(&mut right)?;
        if kind == JoinKind::Inner {
            let joined = build::join(kind, left, right, self.match_all(&bindings, &right_bindings));
            bindings.extend(right_bindings);
            bindings.sort_by_key(|binding| (binding.outer, !binding.is_strict));
            bindings.dedup_by_key(|binding| binding.outer);
            return Ok((self.filter(joined, &mut bindings, on), bindings));
        }
        let needed = self.needed_by(&on).union(&bound(&right_bindings)).union(&bound(&bindings));
        self.bind(&mut left, &mut bindings, &needed);
        self.substitute(&mut on, &bindings);
        if kind != JoinKind::Full {
            on.splice(..0, self.match_all(&bindings, &right_bindings));
            return Ok((build::join(kind, left, right, on), bindings));
        }
        self.bind(&mut right, &mut right_bindings, &needed);
        self.loosen(&mut left, &mut bindings);
        self.loosen(&mut right, &mut right_bindings);
        on.splice(..0, self.match_all(&bindings, &right_bindings));
        let mut joined = build::join(kind, left, right, on);
        for (binding, other) in bindings.iter_mut().zip(right_bindings) {
            let either = coalesce(self.context.expr(binding.inner), self.context.expr(other.inner));
            binding.inner = self.context.compute(&mut joined, "key", either);
        }
        Ok((joined, bindings))
    }

    fn filter(&mut self, mut input: Plan, bindings: &mut Bindings, mut predicates: Vec<Expr>) -> Plan {
        let needs_domain = self.is_exact || links_tables(&input, &predicates, &self.outer);
        predicates.retain(|predicate| {
            let Some((Comparison::Eq, key, value)) = sides(predicate, &self.outer) else { return true };
            let can_stand_in = !needs_domain && (key.ty == value.ty || key.ty.compares_as_held());
            let Some(outer) = key.as_column().filter(|&key| can_stand_in && !bound(bindings).contains(key)) else {
                return true;
            };
            let inner = self.context.compute(&mut input, "key", value.clone());
            bindings.push(Binding { outer, inner, is_strict: true });
            false
        });
        self.bind(&mut input, bindings, &self.needed_by(&predicates));
        self.substitute(&mut predicates, bindings);
        filter(input, predicates)
    }

    /// Applies a limit to the rows of each outer value.
    fn limit_each(&mut self, mut input: Plan, bindings: &[Binding], offset: u64, count: Option<u64>) -> Result<Plan> {
        let order = order_of(&input).to_vec();
        let partition = inner_columns(bindings).map(|column| self.context.expr(column)).collect();
        let number = self.context.number_rows(&mut input, partition, order.clone())?;
        let test = |comparison, limit: u64| {
            let limit = integer(limit.try_into().unwrap_or(i64::MAX), Type::Int8);
            Expr::compare(comparison, self.context.expr(number), limit)
        };
        let first = (offset > 0).then(|| test(Comparison::Greater, offset));
        let last = count.map(|count| test(Comparison::LessOrEq, offset.saturating_add(count)));
        Ok(super::sorted(filter(input, first.into_iter().chain(last).collect()), order))
    }

    /// Binds those of `needed` that are not yet bound, by joining the domain to the plan.
    fn bind(&mut self, plan: &mut Plan, bindings: &mut Bindings, needed: &ColumnSet) {
        let missing = needed.clone().without(&bound(bindings));
        if !missing.is_empty() {
            // A row meets only the values that occur together with those that it is already bound to.
            let wanted = if self.is_exact { self.outer.clone() } else { missing.union(&bound(bindings)) };
            let (values, added) = self.values(&wanted);
            let (order, on) = (order_of(plan).to_vec(), self.match_all(bindings, &added));
            *plan = super::sorted(build::join(JoinKind::Inner, take(plan), values, on), order);
            // Groups by the domain's columns alone may do without the pairs of this join.
            let is_strict = |outer| bindings.iter().any(|known| known.outer == outer && known.is_strict);
            *bindings =
                added.into_iter().map(|binding| Binding { is_strict: is_strict(binding.outer), ..binding }).collect();
        }
        bindings.sort_by_key(|binding| binding.outer);
    }

    /// The distinct values of some outer columns.
    fn values(&mut self, needed: &ColumnSet) -> (Plan, Bindings) {
        self.is_read = true;
        let columns = self.context.twins(&self.left_columns);
        let bindings = self.new_bindings(needed);
        let sources = self.left_columns.iter().zip(&columns).filter(|(outer, _)| needed.contains(**outer));
        let keys = inner_columns(&bindings).zip(sources.map(|(_, &source)| self.context.expr(source))).collect();
        (distinct(Plan::CteScan { id: self.id, columns }, keys), bindings)
    }

    /// Appends the bound columns to an input that is taken by position.
    fn give_columns(&mut self, relation: &mut Relation, mut bindings: Bindings, needed: &ColumnSet) {
        self.bind(&mut relation.plan, &mut bindings, needed);
        self.loosen(&mut relation.plan, &mut bindings);
        relation.columns.extend(inner_columns(&bindings));
    }

    /// Drops the rows that no outer row can match, so that all bindings can match NULL with NULL.
    fn loosen(&self, plan: &mut Plan, bindings: &mut Bindings) {
        let strict = bindings.iter_mut().filter_map(|binding| take(&mut binding.is_strict).then_some(binding.inner));
        *plan = filter(take(plan), strict.map(|column| not(is_null(self.context.expr(column)))).collect());
    }

    fn new_bindings(&mut self, outer: &ColumnSet) -> Bindings {
        self.renamed(outer.iter().map(|outer| Binding { outer, inner: outer, is_strict: false }).collect())
    }

    fn renamed(&mut self, mut bindings: Bindings) -> Bindings {
        bindings.iter_mut().for_each(|binding| binding.inner = self.context.twin(binding.inner));
        bindings
    }

    fn needed_by<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> ColumnSet {
        let mut columns = ColumnSet::default();
        exprs.into_iter().for_each(|expr| expr.add_columns(&mut columns));
        columns.intersection(&self.outer)
    }

    fn substitute<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>, bindings: &[Binding]) {
        for expr in exprs {
            expr.rewrite(&mut |part| {
                if let ExprKind::Column(column) = part.kind
                    && let Some(binding) = bindings.iter().find(|binding| binding.outer == column)
                {
                    *part = self.context.expr(binding.inner);
                }
            });
        }
    }

    fn matches(&self, column: ColumnId, binding: &Binding) -> Expr {
        let comparison = if binding.is_strict { Comparison::Eq } else { Comparison::Same };
        Expr::compare(comparison, self.context.expr(column), self.context.expr(binding.inner))
    }

    /// The conditions under which rows of two plans belong to the same outer values.
    fn match_all(&self, left: &[Binding], right: &[Binding]) -> Vec<Expr> {
        let pairs = left.iter().filter_map(|a| Some((a, right.iter().find(|b| b.outer == a.outer)?)));
        pairs.map(|(a, b)| self.matches(a.inner, &Binding { is_strict: a.is_strict || b.is_strict, ..*b })).collect()
    }
}
