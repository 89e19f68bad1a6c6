//! `GROUP BY` with its grouping sets, and the rule that what is above it names only its keys and aggregates.

use foldhash::HashMap;
use wimble_sql::{Result, SqlError, Type, Value, bail, error};

use super::scope::Clause;
use super::select::{self, Target};
use super::{Binder, Locate, build, coerce};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::logical::{GroupingSets, Plan, SetCall};
use crate::parse::{ast, form};
use crate::renaming::Renaming;

/// As in PostgreSQL.
const GROUPING_SETS_MAX: usize = 4096;

/// Each set is indexes into the keys.
type Sets = Vec<Vec<usize>>;

pub struct Groups {
    keys: Vec<Expr>,
    sets: Sets,
}

impl Default for Groups {
    fn default() -> Self {
        Self { keys: Vec::new(), sets: vec![Vec::new()] }
    }
}

/// What expressions above an aggregation may use.
struct Grouped {
    keys: HashMap<Expr, ColumnId>,
    /// The keys that hold subqueries, which define other ids each time that they are written.
    nested_keys: Vec<(ColumnId, Expr)>,
    /// The keys that are plain columns, which are the only ones that a subquery may use.
    renaming: Renaming,
    /// The columns below the aggregation.
    input: ColumnSet,
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, group_by: &ast::GroupByExpr, targets: &mut [Target]) -> Result<Option<Groups>> {
        let (is_distinct, items) = match group_by {
            ast::GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => match &items[..] {
                [] => return Ok(None),
                [first, rest @ ..] if form::is_name(first, form::DISTINCT) => (true, rest),
                items => (false, items),
            },
            other => return Err(SqlError::unsupported(other)),
        };
        let mut groups = Groups::default();
        for item in items {
            let choices = self.grouping_sets(item, targets, &mut groups.keys)?;
            limit_sets(groups.sets.len() * choices.len())?;
            let combined = groups.sets.iter().flat_map(|set| choices.iter().map(move |more| [&set[..], more].concat()));
            groups.sets = combined.collect();
        }
        for set in &mut groups.sets {
            set.sort_unstable();
            set.dedup();
        }
        if is_distinct {
            groups.sets.sort_unstable();
            groups.sets.dedup();
        }
        Ok(Some(groups))
    }

    fn grouping_sets(&mut self, item: &ast::Expr, targets: &mut [Target], keys: &mut Vec<Expr>) -> Result<Sets> {
        if let Some(items) = form::arguments(item, form::GROUPING_SETS) {
            let mut sets = Vec::new();
            for item in items {
                sets.extend(self.grouping_sets(item, targets, keys)?);
                limit_sets(sets.len())?;
            }
            return Ok(sets);
        }
        let mut units =
            |items: Vec<_>| items.into_iter().map(|item| self.unit(item, targets, keys)).collect::<Result<Sets>>();
        if let Some(items) = form::arguments(item, "rollup") {
            limit_sets(items.len())?;
            let units = units(items)?;
            Ok((0..=units.len()).rev().map(|count| units[..count].concat()).collect())
        } else if let Some(items) = form::arguments(item, "cube") {
            limit_sets(2usize.saturating_pow(items.len() as u32))?;
            let extend =
                |sets: Sets, unit: &Vec<_>| sets.into_iter().flat_map(|set| [[&set[..], unit].concat(), set]).collect();
            Ok(units(items)?.iter().fold(vec![Vec::new()], extend))
        } else {
            units(vec![item])
        }
    }

    /// The keys of an expression, or of a list of them in parentheses.
    fn unit(&mut self, item: &ast::Expr, targets: &mut [Target], keys: &mut Vec<Expr>) -> Result<Vec<usize>> {
        let is_selected = targets.iter().any(|target| target.syntax == Some(item));
        if let (ast::Expr::Tuple(items), false) = (form::unwrapped(item), is_selected) {
            return Ok(items.iter().map(|item| self.unit(item, targets, keys)).collect::<Result<Sets>>()?.concat());
        }
        let key = match self.find_target(item, targets, Clause::GroupBy.name())? {
            Some(index) => targets[index].expr.clone(),
            None => self.in_clause(Clause::GroupBy, |binder| binder.typed(item))?,
        };
        if self.calls_aggregate(self.levels.len() - 1, &key) {
            return Err(error!(GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY")).at(item);
        }
        if self.calls_window_function(&key) {
            return Err(error!(WINDOWING_ERROR, "window functions are not allowed in GROUP BY")).at(item);
        }
        coerce::require_comparable(&key.ty, "equality").at(item)?;
        let index = keys.iter().position(|known| known.is_like(&key)).unwrap_or(keys.len());
        if index == keys.len() {
            keys.push(key);
        }
        Ok(vec![index])
    }

    /// Aggregates the input, and rewrites what is `above` it, and the level's pending calls, to read the result.
    pub(super) fn group(&mut self, input: Plan, groups: Groups, above: Vec<&mut Expr>) -> Result<Plan> {
        let Groups { keys, sets } = groups;
        let level = self.level();
        if level.recurses && !level.aggregates.is_empty() {
            bail!(INVALID_RECURSION, "aggregate functions are not allowed in a recursive query's recursive term");
        }
        let aggregates = std::mem::take(&mut level.aggregates);
        let groupings = std::mem::take(&mut level.groupings);
        let mut direct_arguments = std::mem::take(&mut level.direct_arguments);
        let mut windows = std::mem::take(&mut level.windows);
        let mut set_calls = std::mem::take(&mut level.set_calls);

        let input = select::expand(input, take_calls_under(&keys, &mut set_calls));
        let keys: Vec<_> = keys.into_iter().map(|key| (self.key_column(&key), key)).collect();
        let (constants, varying): (Vec<_>, Vec<_>) = keys.iter().partition(|(_, key)| key.as_constant().is_some());
        let grouped = Grouped {
            keys: varying.iter().map(|(id, key)| (key.clone(), *id)).collect(),
            nested_keys: keys.iter().filter(|(_, key)| key.has_subquery()).cloned().collect(),
            renaming: Renaming::new(keys.iter().filter_map(|(id, key)| Some((key.as_column()?, *id)))),
            input: input.output_columns(),
        };
        let pending = windows.iter_mut().flat_map(|window| window.expressions_mut());
        let pending = pending.chain(set_calls.iter_mut().flat_map(|call| &mut call.args)).chain(&mut direct_arguments);
        for expr in above {
            // A grouping set may leave out a constant item, but the same constant within an expression stays.
            match constants.iter().find(|(_, key)| sets.len() > 1 && key == expr) {
                Some((key, _)) => *expr = self.columns.expr(*key),
                None => self.regroup(expr, &grouped)?,
            }
        }
        pending.into_iter().try_for_each(|expr| self.regroup(expr, &grouped))?;
        (self.level().windows, self.level().set_calls) = (windows, set_calls);

        let sets = (sets.len() > 1).then(|| GroupingSets { sets, set_index: self.columns.add("set", Type::Int4) });
        let masks = groupings.into_iter().map(|(id, args)| Ok((id, self.grouping_mask(&args, &keys, sets.as_ref())?)));
        let masks = masks.collect::<Result<_>>()?;
        Ok(build::map(Plan::Aggregate { input: Box::new(input), keys, aggregates, sets }, masks))
    }

    fn key_column(&mut self, key: &Expr) -> ColumnId {
        let name = key.as_column().map_or("key", |column| self.columns.name(column)).to_owned();
        self.columns.add(name, key.ty.clone())
    }

    fn regroup(&mut self, expr: &mut Expr, grouped: &Grouped) -> Result<()> {
        let nested_key = || grouped.nested_keys.iter().find(|(_, key)| key.is_like(expr)).map(|(id, _)| id);
        if let Some(key) = grouped.keys.get(expr).or_else(nested_key) {
            *expr = self.columns.expr(*key);
            return Ok(());
        }
        match &mut expr.kind {
            ExprKind::Column(column) if grouped.input.contains(*column) => {
                let column = *column;
                *expr = self.merged_columns.get(&column).cloned().ok_or_else(|| self.ungrouped(column, false))?;
                return self.regroup(expr, grouped).map_err(|_| self.ungrouped(column, false));
            }
            ExprKind::Column(column) => {
                if let Some(mut draw) = self.draws.remove(column) {
                    self.regroup(&mut draw, grouped)?;
                    self.draws.insert(*column, draw);
                }
            }
            ExprKind::Subquery(subquery) => {
                grouped.renaming.apply(&mut subquery.plan);
                if let Some(column) = subquery.plan.free_columns().intersection(&grouped.input).iter().next() {
                    return Err(self.ungrouped(column, true));
                }
            }
            _ => {}
        }
        expr.children_mut().into_iter().try_for_each(|child| self.regroup(child, grouped))
    }

    fn ungrouped(&self, column: ColumnId, is_in_subquery: bool) -> SqlError {
        let ranges = self.levels.last().into_iter().flat_map(|level| &level.ranges);
        let name = ranges.into_iter().find_map(|range| {
            let found = range.columns.iter().find(|found| found.id == column)?;
            Some(format!("{}.{}", range.name.as_ref()?, found.name))
        });
        let name = name.unwrap_or_else(|| self.columns.name(column).into());
        let error = match is_in_subquery {
            true => error!(GROUPING_ERROR, "subquery uses ungrouped column \"{name}\" from outer query"),
            false => error!(
                GROUPING_ERROR,
                "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
            ),
        };
        let reference = self.references.iter().find(|reference| reference.column == column);
        super::naming::locate(error, &reference.map_or(0, |reference| reference.position))
    }

    /// The value of `grouping(args)`: a bit for each argument that the row's set leaves out.
    fn grouping_mask(&mut self, args: &[Expr], keys: &[(ColumnId, Expr)], sets: Option<&GroupingSets>) -> Result<Expr> {
        let indexes: Option<Vec<_>> =
            args.iter().map(|arg| keys.iter().position(|(_, key)| key.is_like(arg))).collect();
        let Some(indexes) = indexes else {
            bail!(GROUPING_ERROR, "arguments to GROUPING must be grouping expressions of the associated query level");
        };
        let zero = build::integer(0, Type::Int4);
        let Some(GroupingSets { sets, set_index }) = sets else { return Ok(zero) };
        let mut by_mask = std::collections::BTreeMap::<i64, Vec<Value>>::new();
        for (number, set) in (0..).zip(sets) {
            let mask = indexes.iter().fold(0, |mask, index| mask << 1 | i64::from(!set.contains(index)));
            by_mask.entry(mask).or_default().push(Value::Int(number));
        }
        let branch = |(mask, numbers)| {
            let kind = ExprKind::InList(Box::new(self.columns.expr(*set_index)), numbers);
            (Expr { kind, ty: Type::Bool }, build::integer(mask, Type::Int4))
        };
        Ok(build::case(by_mask.into_iter().map(branch).collect(), zero))
    }
}

fn limit_sets(count: usize) -> Result<()> {
    if count > GROUPING_SETS_MAX {
        bail!(STATEMENT_TOO_COMPLEX, "too many grouping sets present (maximum {GROUPING_SETS_MAX})");
    }
    Ok(())
}

/// Takes the set-returning calls that the keys need, which run before the rows are grouped.
fn take_calls_under(keys: &[Expr], calls: &mut Vec<SetCall>) -> Vec<SetCall> {
    let mut needed = ColumnSet::default();
    keys.iter().for_each(|key| key.add_columns(&mut needed));
    for call in calls.iter().rev() {
        if needed.contains(call.column) {
            call.args.iter().for_each(|arg| arg.add_columns(&mut needed));
        }
    }
    calls.extract_if(.., |call| needed.contains(call.column)).collect()
}
