//! `ORDER BY` and `DISTINCT`, whose items may be the names or the numbers of the select list's.

use wimble_sql::{Result, SqlError, Type, bail, error};

use super::naming::Positioned;
use super::scope::{self, Clause, Column};
use super::select::Target;
use super::{Binder, Locate, build, coerce, naming, refuse};
use crate::expr::{Comparison, Expr, SortKey};
use crate::logical::Plan;
use crate::parse::{ast, form};

/// A sort key that is one of the targets.
pub struct Ordering {
    target: usize,
    descending: bool,
    nulls_first: bool,
}

pub enum Distinct {
    No,
    Rows,
    /// Indexes into the targets.
    On(Vec<usize>),
}

impl Binder<'_> {
    pub(super) fn order_by<'s>(
        &mut self,
        items: &'s [ast::OrderByExpr],
        targets: &mut Vec<Target<'s>>,
    ) -> Result<Vec<Ordering>> {
        let mut order: Vec<Ordering> = Vec::new();
        for item in items {
            let (descending, nulls_first) = direction(item)?;
            let target = self.find_or_add_target(&item.expr, targets, "ORDER BY")?;
            coerce::require_comparable(&targets[target].expr.ty, "ordering").at(&item.expr)?;
            if !order.iter().any(|key| key.target == target) {
                order.push(Ordering { target, descending, nulls_first });
            }
        }
        Ok(order)
    }

    pub(super) fn keys_over(&self, order: &[Ordering], columns: &[Column]) -> Vec<SortKey> {
        let key = |&Ordering { target, descending, nulls_first }| SortKey {
            expr: self.columns.expr(columns[target].id),
            descending,
            nulls_first,
        };
        order.iter().map(key).collect()
    }

    /// The order within an aggregate or a window, where every item is an expression.
    pub(super) fn sort_keys(&mut self, items: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let key = |item: &ast::OrderByExpr| {
            let (descending, nulls_first) = direction(item)?;
            let expr = self.typed(&item.expr)?;
            coerce::require_comparable(&expr.ty, "ordering").at(&item.expr)?;
            Ok(SortKey { expr, descending, nulls_first })
        };
        items.iter().map(key).collect()
    }

    fn find_or_add_target<'s>(
        &mut self,
        item: &'s ast::Expr,
        targets: &mut Vec<Target<'s>>,
        clause: &str,
    ) -> Result<usize> {
        let index = match self.find_target(item, targets, clause)? {
            Some(index) => index,
            None => {
                let expr = self.typed(item)?;
                targets.iter().position(|target| target.expr.is_like(&expr)).unwrap_or_else(|| {
                    targets.push(Target { name: None, any_case: false, expr, syntax: Some(item) });
                    targets.len() - 1
                })
            }
        };
        Ok(index)
    }

    /// The target that an item gives by its name or its number, or repeats word for word.
    pub(super) fn find_target(
        &mut self,
        item: &ast::Expr,
        targets: &mut [Target],
        clause: &str,
    ) -> Result<Option<usize>> {
        let item = form::unwrapped(item);
        let index = match item {
            ast::Expr::Identifier(name) => self.target_named(name, targets, clause).at(name)?,
            ast::Expr::Value(literal) if !matches!(literal.value, ast::Value::Placeholder(_)) => {
                Some(target_numbered(&literal.value, targets, clause).at(item)?)
            }
            _ => targets.iter().position(|target| target.syntax.map(form::unwrapped) == Some(item)),
        };
        // Equal expressions are one target, so that DISTINCT ON and ORDER BY agree on it.
        let first = |index: usize| targets.iter().position(|target| target.expr.is_like(&targets[index].expr));
        let index =
            index.map(|index| if targets[index].expr.is_volatile() { index } else { first(index).unwrap_or(index) });
        if let Some(target) = index.map(|index| &mut targets[index]).filter(|target| target.expr.ty == Type::Unknown) {
            target.expr = self.settle(target.expr.clone())?;
        }
        Ok(index)
    }

    fn target_named(&mut self, name: &ast::Ident, targets: &[Target], clause: &str) -> Result<Option<usize>> {
        // GROUP BY prefers a column of FROM, and the other clauses a column of the result.
        let ranges = &self.levels[self.levels.len() - 1].ranges;
        if clause == Clause::GroupBy.name() && !self.matching_columns(name, scope::unqualified(ranges)).is_empty() {
            return Ok(None);
        }
        let named = targets.iter().enumerate().filter(|(_, target)| target.name.is_some());
        let found =
            self.matching(name, named, |(_, target)| (target.name.as_deref().unwrap_or_default(), target.any_case));
        if found.iter().any(|(_, target)| !target.expr.is_like(&found[0].1.expr)) {
            bail!(AMBIGUOUS_COLUMN, "{clause} \"{}\" is ambiguous", naming::identifier(name));
        }
        Ok(found.first().map(|(index, _)| *index))
    }

    pub(super) fn distinct<'s>(
        &mut self,
        distinct: Option<&'s ast::Distinct>,
        order: &[Ordering],
        targets: &mut Vec<Target<'s>>,
    ) -> Result<Distinct> {
        match distinct {
            None | Some(ast::Distinct::All) => Ok(Distinct::No),
            Some(ast::Distinct::Distinct) if targets.is_empty() => {
                bail!(SYNTAX_ERROR, "SELECT DISTINCT must have a column")
            }
            Some(ast::Distinct::Distinct) => {
                for target in targets {
                    if let (None, Some(item)) = (&target.name, target.syntax) {
                        let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
                        return Err(error!(INVALID_COLUMN_REFERENCE, "{message}")).at(item);
                    }
                    target.expr = self.settle(target.expr.clone())?;
                    coerce::require_comparable(&target.expr.ty, "equality")
                        .at(&target.syntax.map_or(0, Positioned::position))?;
                }
                Ok(Distinct::Rows)
            }
            Some(ast::Distinct::On(items)) => {
                let on = items.iter().map(|item| self.find_or_add_target(item, targets, "DISTINCT ON"));
                let on = on.collect::<Result<Vec<_>>>()?;
                on.iter().try_for_each(|index| coerce::require_comparable(&targets[*index].expr.ty, "equality"))?;
                let leading = &order[..order.iter().take_while(|key| on.contains(&key.target)).count()];
                let is_led = |index: &usize| leading.iter().any(|key| key.target == *index);
                if leading.len() < order.len() && !on.iter().all(is_led) {
                    let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
                    return Err(error!(INVALID_COLUMN_REFERENCE, "{message}")).at(&items[0]);
                }
                Ok(Distinct::On(on))
            }
        }
    }

    /// `DISTINCT ON`: keeps the first row, in the order of `keys`, for each value of `on`.
    pub(super) fn first_of_each(&mut self, input: Plan, on: Vec<Expr>, keys: &[SortKey]) -> Result<Plan> {
        let order = keys.iter().filter(|key| !on.contains(&key.expr)).cloned().collect();
        let (plan, number) = self.number_rows(input, "row_number", on, order)?;
        Ok(build::filter(plan, vec![Expr::compare(Comparison::Eq, number, build::integer(1, Type::Int8))]))
    }
}

fn target_numbered(literal: &ast::Value, targets: &[Target], clause: &str) -> Result<usize> {
    let number = if let ast::Value::Number(digits, _) = literal { digits.parse::<i32>().ok() } else { None };
    let number = number.ok_or_else(|| error!(SYNTAX_ERROR, "non-integer constant in {clause}"))?;
    let index = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
    index
        .filter(|index| targets.get(*index).is_some_and(|target| target.name.is_some()))
        .ok_or_else(|| error!(INVALID_COLUMN_REFERENCE, "{clause} position {number} is not in select list"))
}

/// Whether an item is descending, and whether its NULLs come first.
fn direction(item: &ast::OrderByExpr) -> Result<(bool, bool)> {
    let ast::OrderByExpr { expr, options: ast::OrderByOptions { sort, nulls_first }, with_fill } = item;
    refuse([(with_fill.is_some(), "WITH FILL")])?;
    let descending = match sort {
        None | Some(ast::OrderBySort::Asc) => false,
        Some(ast::OrderBySort::Desc) => true,
        Some(ast::OrderBySort::Using(operator)) => match form::parts(operator).last().map(|symbol| &*symbol.value) {
            Some("<") => false,
            Some(">") => true,
            _ => return Err(invalid_operator(operator)).at(expr),
        },
    };
    Ok((descending, nulls_first.unwrap_or(descending)))
}

fn invalid_operator(operator: &ast::ObjectName) -> SqlError {
    error!(WRONG_OBJECT_TYPE, "operator {operator} is not a valid ordering operator")
}
