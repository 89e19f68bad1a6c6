//! What the tables say of the keys that a plan joins and groups by: where ranges of them lie, and which are common.
//!
//! Every node can read every shared table. So two tables that are stored in the order of their join key need no
//! exchange: each node reads the same range of both.

use std::collections::HashMap;
use std::sync::Arc;

use wimble_sql::{Class, Value};

use super::{Layout, source};
use crate::catalog::{ColumnPath, TableId};
use crate::column_set::ColumnSet;
use crate::expr::ColumnId;
use crate::physical::{Operator, PhysicalPlan};

/// With fewer splits for each node, ranges would be uneven.
const SPLITS_FOR_EACH_NODE_MIN: usize = 2;
/// A value is common if it alone is this share of what a node should get, and the sample has it this often.
const COMMON_SHARE_OF_NODE: f64 = 0.25;
const COMMON_SIGHTINGS_MIN: usize = 8;

pub struct KeyFacts<'a> {
    layout: &'a dyn Layout,
    nodes: usize,
    origins: HashMap<ColumnId, (TableId, ColumnPath)>,
    /// Columns that are copied from each other or joined form a class. This leads from each towards its first.
    links: HashMap<ColumnId, ColumnId>,
    /// By the first column of a class. They suit its largest table that is stored in order.
    cuts: HashMap<ColumnId, Arc<[i64]>>,
    stored_in_order: ColumnSet,
}

impl<'a> KeyFacts<'a> {
    pub fn new(plan: &PhysicalPlan, nodes: usize, layout: &'a dyn Layout) -> Self {
        let (origins, links, cuts, stored_in_order) = Default::default();
        let mut facts = Self { layout, nodes, origins, links, cuts, stored_in_order };
        let (mut keys, mut tested) = (Vec::new(), ColumnSet::default());
        plan.root.walk(&mut |node| match &*node.operator {
            Operator::Scan(scan) => {
                facts.origins.extend(scan.columns.iter().map(|(column, path)| (*column, (scan.table, path.clone()))));
                scan.predicates.iter().for_each(|predicate| predicate.add_columns(&mut tested));
            }
            Operator::Map { columns, .. } | Operator::Aggregate { keys: columns, .. } => {
                for (copy, original) in columns.iter().filter_map(|(column, expr)| Some((*column, source(expr)?))) {
                    facts.add_copy(copy, original);
                    keys.extend(matches!(*node.operator, Operator::Aggregate { .. }).then_some(copy));
                }
            }
            Operator::Join(join) => {
                for (probe, build) in join.keys.iter().filter_map(|key| source(&key.probe).zip(source(&key.build))) {
                    facts.add_copy(probe, build);
                    keys.push(probe);
                }
            }
            Operator::Window { partition, .. } => keys.extend(partition.iter().filter_map(source)),
            _ => {}
        });
        // A filter on a key may leave all its rows in one node's range.
        let classes =
            |columns: &mut dyn Iterator<Item = ColumnId>| ColumnSet::from_iter(columns.map(|it| facts.class(it)));
        let classes = classes(&mut keys.into_iter()).without(&classes(&mut tested.iter()));
        let mut columns = Vec::from_iter(facts.origins.clone().into_iter().filter(|(column, (table, _))| {
            plan.columns.ty(*column).class() == Class::Int
                && classes.contains(facts.class(*column))
                && layout.is_shared(*table)
        }));
        columns.sort_by_key(|(column, (table, _))| (layout.rows(*table) as u64, *column));
        for (column, (table, path)) in columns {
            if let Some(cuts) = layout.split_bounds(table, &path).and_then(|splits| even_cuts(&splits, nodes)) {
                facts.stored_in_order.insert(column);
                facts.cuts.insert(facts.class(column), cuts);
            }
        }
        facts
    }

    pub fn add_copy(&mut self, copy: ColumnId, original: ColumnId) {
        let (copy, original) = (self.class(copy), self.class(original));
        self.links.extend((copy != original).then_some((copy, original)));
    }

    fn class(&self, column: ColumnId) -> ColumnId {
        std::iter::successors(Some(column), |column| self.links.get(column).copied()).last().unwrap_or(column)
    }

    pub fn cuts(&self, column: ColumnId) -> Option<Arc<[i64]>> {
        self.cuts.get(&self.class(column)).cloned()
    }

    /// Only for a scanned column whose ranges can be read without the rest of its table.
    pub fn scan_cuts(&self, column: ColumnId) -> Option<Arc<[i64]>> {
        self.cuts(column).filter(|_| self.stored_in_order.contains(column))
    }

    /// NULL may be one.
    pub fn common_values(&self, column: ColumnId) -> Vec<Value> {
        let sample =
            self.origins.get(&column).and_then(|(table, path)| self.layout.sample(*table, path)).unwrap_or_default();
        let enough =
            COMMON_SIGHTINGS_MIN.max((sample.len() as f64 * COMMON_SHARE_OF_NODE / self.nodes as f64) as usize);
        let mut counts = HashMap::<_, usize>::new();
        let mut is_enough = |value| *counts.entry(value).and_modify(|count| *count += 1).or_insert(1) == enough;
        sample.iter().filter(|value| is_enough(*value)).cloned().collect()
    }
}

/// Where each node but the first should start, if the splits are in order and no value fills more than one.
fn even_cuts(splits: &[(usize, [i64; 2])], nodes: usize) -> Option<Arc<[i64]>> {
    let is_ordered = splits.array_windows().all(|[(_, [min, max]), (_, [next, _])]| min < next && max <= next);
    if !is_ordered || splits.len() < nodes * SPLITS_FOR_EACH_NODE_MIN {
        return None;
    }
    let total: usize = splits.iter().map(|(rows, _)| rows).sum();
    let (mut cuts, mut before) = (Vec::new(), 0);
    for &(rows, [min, max]) in splits {
        let start = |node: usize| (total as u128 * node as u128 / nodes as u128) as usize;
        while cuts.len() + 1 < nodes && start(cuts.len() + 1) < before + rows {
            let within = (start(cuts.len() + 1) - before) as i128;
            cuts.push((i128::from(min) + (i128::from(max) - i128::from(min)) * within / rows as i128) as i64);
        }
        before += rows;
    }
    (cuts.len() + 1 == nodes).then(|| cuts.into())
}
