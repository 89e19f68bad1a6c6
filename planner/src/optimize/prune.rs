//! Drops the columns that nothing uses, and the operators that only they needed.

use std::mem::take;

use foldhash::HashMap;
use wimble_sql::Type;

use super::build::map;
use super::context::Renaming;
use super::facts::{is_unique_on, matches_at_most_once};
use crate::catalog::ColumnPath;
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Columns, Expr, ExprKind};
use crate::logical::{CteId, JoinKind, Plan};

pub fn prune(plan: &mut Plan, output: &[ColumnId]) {
    Pruner { used: output.iter().copied().collect() }.prune(plan)
}

/// Ids are unique, so one set serves the whole plan: a column's users are all visited before its definition.
struct Pruner {
    used: ColumnSet,
}

impl Pruner {
    fn prune(&mut self, plan: &mut Plan) {
        if let Plan::With { id, definition, body, .. } = plan {
            self.prune(body);
            let Some(keep) = self.prune_readers(*id, body) else {
                *plan = take(body);
                return;
            };
            retain(&mut definition.columns, &keep);
            self.used.extend(definition.columns.iter().copied());
            return self.prune(&mut definition.plan);
        }
        while let Some(input) = self.trim(plan) {
            *plan = input;
            if matches!(plan, Plan::With { .. }) {
                return self.prune(plan);
            }
        }
        plan.expressions().into_iter().for_each(|expr| expr.add_columns(&mut self.used));
        self.used.extend(plan.relations().into_iter().flat_map(|relation| relation.columns.iter().copied()));
        plan.inputs_mut().into_iter().for_each(|input| self.prune(input))
    }

    /// Drops a node's unused columns. Gives what takes its place if the node is of no more use.
    fn trim(&mut self, plan: &mut Plan) -> Option<Plan> {
        match plan {
            Plan::Scan { columns, .. } => columns.retain(|(column, _)| self.used.contains(*column)),
            Plan::Values { columns, rows } => {
                let keep = self.marks(columns);
                retain(columns, &keep);
                rows.iter_mut().for_each(|row| retain(row, &keep));
            }
            Plan::Map { input, columns } => {
                for (column, expr) in columns.iter().rev() {
                    if self.used.contains(*column) || expr.is_volatile() {
                        self.used.insert(*column);
                        expr.add_columns(&mut self.used);
                    }
                }
                columns.retain(|(column, _)| self.used.contains(*column));
                return columns.is_empty().then(|| take(&mut **input));
            }
            Plan::Aggregate { input, keys, aggregates, .. } => {
                aggregates.retain(|(column, _)| self.used.contains(*column));
                if aggregates.is_empty() && keys.is_empty() {
                    return Some(Plan::default());
                }
                let is_distinct = || is_unique_on(input, &keys.iter().filter_map(|(_, key)| key.as_column()).collect());
                return (aggregates.is_empty() && is_distinct()).then(|| map(take(input), take(keys)));
            }
            Plan::Window { input, calls, .. } => {
                calls.retain(|(column, _)| self.used.contains(*column));
                return calls.is_empty().then(|| take(&mut **input));
            }
            Plan::Expand { ordinality, .. } => *ordinality = ordinality.filter(|&column| self.used.contains(column)),
            Plan::Join { kind, left, right, on } => {
                let is_needless = match kind {
                    JoinKind::Mark(mark) | JoinKind::In(mark) => !self.used.contains(*mark),
                    JoinKind::Single => !right.output_columns().intersects(&self.used),
                    JoinKind::Left => !right.output_columns().intersects(&self.used) && matches_at_most_once(right, on),
                    _ => false,
                };
                return is_needless.then(|| take(&mut **left));
            }
            Plan::SetOperation { inputs, columns, .. } => {
                let keep = self.marks(columns);
                retain(columns, &keep);
                inputs.iter_mut().for_each(|input| retain(&mut input.columns, &keep));
            }
            _ => {}
        }
        None
    }

    /// Drops the positions that no reader of a CTE uses, and tells which are left. Gives `None` if it has no reader.
    fn prune_readers(&self, cte: CteId, body: &mut Plan) -> Option<Vec<bool>> {
        let mut keep: Option<Vec<bool>> = None;
        body.walk(&mut |plan| {
            if let Plan::CteScan { id, columns } = plan
                && *id == cte
            {
                let keep = keep.get_or_insert(vec![false; columns.len()]);
                keep.iter_mut().zip(self.marks(columns)).for_each(|(keep, used)| *keep |= used);
            }
        });
        body.update(|plan| {
            if let (Plan::CteScan { id, columns }, Some(keep)) = (plan, &keep)
                && *id == cte
            {
                retain(columns, keep);
            }
        });
        keep
    }

    fn marks(&self, columns: &[ColumnId]) -> Vec<bool> {
        columns.iter().map(|&column| self.used.contains(column)).collect()
    }
}

fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    items.retain(|_| keep.next() == Some(&true));
}

/// Makes every use of a column that only copies another use the original, and makes the fields of scanned
/// structs columns of their scans. [`prune`] then drops what was used before.
pub fn use_sources(plan: &mut Plan, output: &mut [ColumnId], names: &mut Columns) {
    let mut renaming = Renaming::default();
    let mut fields = Fields::default();
    plan.update(|plan| match plan {
        Plan::Scan { columns, .. } => {
            let structs = columns.iter().filter(|(column, _)| matches!(names.ty(*column), Type::Struct(_)));
            fields.paths.extend(structs.map(|(column, path)| (*column, (*column, path.clone()))));
        }
        Plan::Map { columns, .. } => {
            for (column, expr) in columns.iter_mut() {
                renaming.expr(expr);
                fields.replace(expr, names);
                renaming.columns.extend(expr.as_column().map(|source| (*column, source)));
            }
        }
        _ => {
            renaming.uses(plan);
            plan.expressions_mut().into_iter().for_each(|expr| fields.replace(expr, names));
        }
    });
    output.iter_mut().for_each(|column| renaming.column(column));
    if fields.made.is_empty() {
        return;
    }
    plan.update(|plan| {
        if let Plan::Scan { columns, .. } = plan {
            let own: ColumnSet = columns.iter().map(|(column, _)| *column).collect();
            let mut added: Vec<_> = fields.made.values().filter(|field| own.contains(fields.paths[field].0)).collect();
            added.sort();
            columns.extend(added.into_iter().map(|field| (*field, fields.paths[field].1.clone())));
        }
    })
}

#[derive(Default)]
struct Fields {
    /// For each scanned struct and each field made of one: the column that its scan first had, and its own path.
    paths: HashMap<ColumnId, (ColumnId, ColumnPath)>,
    made: HashMap<(ColumnId, u32), ColumnId>,
}

impl Fields {
    fn replace(&mut self, expr: &mut Expr, names: &mut Columns) {
        if self.paths.is_empty() {
            return;
        }
        expr.rewrite(&mut |expr| {
            if let ExprKind::Field(parent, index) = &expr.kind
                && let (Some(column), Type::Struct(fields)) = (parent.as_column(), &parent.ty)
                && let Some((root, path)) = self.paths.get(&column).cloned()
            {
                let field = *self.made.entry((column, *index)).or_insert_with(|| {
                    names.add(format!("{}.{}", names.name(column), fields[*index as usize].name), expr.ty.clone())
                });
                self.paths.insert(field, (root, [&path[..], &[*index]].concat()));
                expr.kind = ExprKind::Column(field);
            }
        });
    }
}
