//! Turns grouping sets into a union of plain aggregates that read the input once.

use std::mem::take;

use wimble_sql::{Result, Type};

use super::partial::{Combination, is_decomposable};
use super::{Calls, simplify_calls};
use crate::expr::{ColumnId, Expr};
use crate::logical::{CteId, GroupingSets, Plan, Relation};
use crate::optimize::build::{self, aggregate, integer, map, null, union_all};
use crate::optimize::context::{Context, Renaming, with};

/// The sets whose rows are kept for coarser ones. Each makes the plan a level deeper.
const KEPT_LEVELS_MAX: usize = 32;

pub fn lower(plan: &mut Plan, context: &mut Context) -> Result<()> {
    if !matches!(plan, Plan::Aggregate { sets: Some(_), .. }) {
        return Ok(());
    }
    simplify_calls(plan, context)?;
    let plan = if let Plan::Map { input, .. } = plan { &mut **input } else { plan };
    if let Plan::Aggregate { input, keys, aggregates, sets: Some(sets) } = take(plan) {
        let lowering = Lowering { keys, aggregates, sets, context };
        let rolls_up = lowering.aggregates.iter().all(|(_, call)| is_decomposable(call));
        *plan = if rolls_up { lowering.roll_up(*input)? } else { lowering.group_each(*input)? };
    }
    Ok(())
}

struct Lowering<'a, 'c> {
    keys: Vec<(ColumnId, Expr)>,
    aggregates: Calls,
    sets: GroupingSets,
    context: &'a mut Context<'c>,
}

/// The rows of one set: its keys, and then the aggregates.
struct Level {
    id: CteId,
    set: Vec<usize>,
    rows: Relation,
}

impl Lowering<'_, '_> {
    /// Groups the input by all keys, and computes each set from the smallest one that contains it.
    fn roll_up(mut self, input: Plan) -> Result<Plan> {
        let keys: Vec<_> = self.keys.iter().map(|(key, expr)| (self.context.twin(*key), expr.clone())).collect();
        let calls: Calls = self.aggregates.iter().map(|(id, call)| (self.context.twin(*id), call.clone())).collect();
        let columns = keys.iter().map(|(id, _)| *id).chain(calls.iter().map(|(id, _)| *id)).collect();
        let finest = Level {
            id: self.context.new_cte(),
            set: (0..keys.len()).collect(),
            rows: Relation { plan: aggregate(input, keys, calls), columns },
        };
        let mut levels = vec![finest];
        let mut sets: Vec<_> = self.normalized_sets().into_iter().enumerate().collect();
        sets.sort_by_key(|(_, set)| std::cmp::Reverse(set.len()));
        let mut branches = Vec::new();
        for (index, set) in sets {
            let contains_set = |level: &Level| set.iter().all(|key| level.set.contains(key));
            let source = levels.iter().rfind(|level| contains_set(level)).unwrap_or(&levels[0]);
            let rows = if source.set == set {
                self.read(source.id, &source.rows)
            } else {
                let coarser = self.coarser(source, set.clone())?;
                if levels.len() == KEPT_LEVELS_MAX {
                    coarser.rows
                } else {
                    let kept = levels.push_mut(coarser);
                    self.read(kept.id, &kept.rows)
                }
            };
            branches.push((index, self.branch(rows, index, &set)));
        }
        branches.sort_by_key(|(index, _)| *index);
        let union = self.union(branches.into_iter().map(|(_, branch)| branch).collect());
        Ok(levels.into_iter().rev().fold(union, |body, level| with(level.id, level.rows, body)))
    }

    fn coarser(&mut self, finer: &Level, set: Vec<usize>) -> Result<Level> {
        let Relation { plan, columns: sources } = self.read(finer.id, &finer.rows);
        let kept = finer.set.iter().zip(&sources).filter(|(key, _)| set.contains(key));
        let keys: Vec<_> = kept.map(|(_, &source)| (self.context.twin(source), self.context.expr(source))).collect();
        let mut combination = Combination::default();
        for ((_, call), &partial) in self.aggregates.iter().zip(&sources[finer.set.len()..]) {
            combination.add(self.context.twin(partial), call, partial, self.context)?;
        }
        let columns = keys.iter().chain(&combination.results).map(|(column, _)| *column).collect();
        let plan = map(aggregate(plan, keys, combination.calls), combination.results);
        Ok(Level { id: self.context.new_cte(), set, rows: Relation { plan, columns } })
    }

    /// Keeps the keys and arguments of the input's rows, and groups them again for each set.
    fn group_each(mut self, input: Plan) -> Result<Plan> {
        let mut definitions = Vec::new();
        let arguments = self.aggregates.iter_mut().flat_map(|(_, call)| call.expressions_mut());
        for expr in self.keys.iter_mut().map(|(_, key)| key).chain(arguments) {
            if expr.as_constant().is_none() {
                let known = definitions.iter().find(|(_, known)| known == expr).map(|(column, _)| *column);
                let column = known.unwrap_or_else(|| {
                    definitions.push(self.context.define("value", build::take(expr)));
                    definitions[definitions.len() - 1].0
                });
                *expr = self.context.expr(column);
            }
        }
        let columns = definitions.iter().map(|(column, _)| *column).collect();
        let (id, rows) = (self.context.new_cte(), Relation { plan: map(input, definitions), columns });
        let mut branches = Vec::new();
        for (index, set) in self.normalized_sets().into_iter().enumerate() {
            let read = self.read(id, &rows);
            let keys: Vec<_> =
                set.iter().map(|&key| (self.context.twin(self.keys[key].0), self.keys[key].1.clone())).collect();
            let calls: Calls =
                self.aggregates.iter().map(|(id, call)| (self.context.twin(*id), call.clone())).collect();
            let columns = keys.iter().map(|(id, _)| *id).chain(calls.iter().map(|(id, _)| *id)).collect();
            let mut plan = aggregate(read.plan, keys, calls);
            Renaming::new(rows.columns.iter().copied().zip(read.columns)).uses(&mut plan);
            branches.push(self.branch(Relation { plan, columns }, index, &set));
        }
        Ok(with(id, rows, self.union(branches)))
    }

    fn normalized_sets(&self) -> Vec<Vec<usize>> {
        let in_key_order = |set: &Vec<usize>| (0..self.keys.len()).filter(|key| set.contains(key)).collect();
        self.sets.sets.iter().map(in_key_order).collect()
    }

    fn read(&mut self, id: CteId, rows: &Relation) -> Relation {
        let columns = self.context.twins(&rows.columns);
        Relation { plan: Plan::CteScan { id, columns: columns.clone() }, columns }
    }

    /// Fills in the keys that a set leaves out, and its index.
    fn branch(&mut self, rows: Relation, index: usize, set: &[usize]) -> Relation {
        let mut columns = rows.columns;
        let mut constants = Vec::new();
        for (place, (key, expr)) in self.keys.iter().enumerate().filter(|(place, _)| !set.contains(place)) {
            constants.push((self.context.twin(*key), null(expr.ty.clone())));
            columns.insert(place, constants[constants.len() - 1].0);
        }
        let set_index = self.context.twin(self.sets.set_index);
        constants.push((set_index, integer(index as i64, Type::Int4)));
        columns.push(set_index);
        Relation { plan: map(rows.plan, constants), columns }
    }

    fn union(&self, branches: Vec<Relation>) -> Plan {
        let results = self.keys.iter().map(|(id, _)| *id).chain(self.aggregates.iter().map(|(id, _)| *id));
        union_all(branches, results.chain([self.sets.set_index]).collect())
    }
}
