//! The leaves of a region and the conditions between them: which parts may be joined, and at what cost.

use std::mem::take;

use super::{Leaf, Region};
use crate::column_set::ColumnSet;
use crate::expr::{Comparison, Expr, ExprKind};
use crate::logical::{JoinKind, Plan};
use crate::optimize::build::{filter, join};
use crate::optimize::context::Context;
use crate::optimize::estimate::join::{Choice, Key, Link, filters_probe_side, nulls_match, with_leak};
use crate::optimize::estimate::{ColumnEstimate, Estimate, Estimator, Size};
use crate::optimize::implied::{equated_columns, equivalence_classes};

/// A set of leaves, by their places.
pub type Leaves = u128;
pub const LEAVES_MAX: usize = Leaves::BITS as usize;

pub fn members(mut leaves: Leaves) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (leaves != 0).then_some(leaves.trailing_zeros() as usize);
        leaves &= leaves.wrapping_sub(1);
        first
    })
}

pub enum Tree {
    Leaf(usize),
    /// A leaf that is not of an inner join is always on the right.
    Join(Box<Tree>, Box<Tree>),
}

/// Leaves that are already joined.
#[derive(Clone, Copy)]
pub struct Part {
    pub leaves: Leaves,
    pub size: Size,
    neighbors: Leaves,
    /// The dearest build sides that its rows pass. They run after those of joins above, whose keys can shrink them.
    builds: [(Leaves, f64); 3],
}

/// An expression that may be one side of a key.
struct Operand {
    expr: Expr,
    leaves: Leaves,
    estimate: ColumnEstimate,
}

/// Columns that are all equal, those of larger tables first.
struct Class {
    leaves: Leaves,
    columns: Vec<Operand>,
}

struct Condition {
    expr: Expr,
    leaves: Leaves,
    /// The outer, semi or like join that it belongs to, as that join's right leaf. It is empty for a filter.
    owner: Leaves,
    /// The leaves of each side, if it is an equality.
    key: Option<([Leaves; 2], Key)>,
    selectivity: f64,
}

pub struct Graph {
    leaves: Vec<(Leaf, Estimate)>,
    /// The leaves that are not of inner joins.
    dependents: Leaves,
    /// For each leaf, the others that the conditions of its own join use.
    needs: Vec<Leaves>,
    neighbors: Vec<Leaves>,
    classes: Vec<Class>,
    conditions: Vec<Condition>,
}

impl Graph {
    pub fn new(mut region: Region, estimates: Vec<Estimate>, context: &Context) -> Self {
        let outputs: Vec<ColumnSet> = (region.leaves.iter().zip(&estimates))
            .map(|(leaf, estimate)| match leaf.kind {
                JoinKind::Mark(mark) | JoinKind::In(mark) => estimate.column_set().union(&ColumnSet::from_iter([mark])),
                _ => estimate.column_set(),
            })
            .collect();
        let leaves_of = |expr: &Expr| -> Leaves {
            let columns = expr.columns();
            outputs.iter().enumerate().map(|(leaf, output)| Leaves::from(output.intersects(&columns)) << leaf).sum()
        };
        let mut all = Estimate::default();
        for estimate in &estimates {
            all.columns.extend(&estimate.columns);
            all.size.rows = all.size.rows.max(estimate.size.rows);
        }
        let kinds = region.leaves.iter().enumerate();
        let dependents = kinds.map(|(index, leaf)| Leaves::from(leaf.kind != JoinKind::Inner) << index).sum::<Leaves>();

        let is_transitive =
            |predicate: &Expr| equated_columns(predicate).is_some() && leaves_of(predicate) & dependents == 0;
        let (equalities, filters) = region.predicates.into_iter().partition::<Vec<_>, _>(is_transitive);
        let operand = |expr: Expr| Operand { leaves: leaves_of(&expr), estimate: all.of(&expr), expr };
        let classes = equivalence_classes(&equalities).into_iter().map(|class| {
            let mut columns: Vec<_> = class.into_iter().map(|column| operand(context.expr(column))).collect();
            columns.sort_by(|a, b| b.estimate.source_rows.total_cmp(&a.estimate.source_rows));
            Class { leaves: columns.iter().fold(0, |leaves, column| leaves | column.leaves), columns }
        });
        let classes = classes.collect();

        let owned = region
            .leaves
            .iter_mut()
            .enumerate()
            .flat_map(|(index, leaf)| take(&mut leaf.on).into_iter().map(move |expr| (1 << index, expr)));
        let conditions = owned.chain(filters.into_iter().map(|expr| (0, expr))).map(|(owner, expr)| {
            let key = match &expr.kind {
                ExprKind::Compare(comparison @ (Comparison::Eq | Comparison::Same), left, right) => {
                    let key = [all.of(left), all.of(right)];
                    Some((
                        [leaves_of(left), leaves_of(right)],
                        if *comparison == Comparison::Eq { key } else { nulls_match(key) },
                    ))
                }
                _ => None,
            };
            Condition { leaves: leaves_of(&expr), owner, key, selectivity: all.selectivity(&[&expr]), expr }
        });
        let conditions = conditions.collect();
        let count = estimates.len();
        let leaves = region.leaves.into_iter().zip(estimates).collect();
        let mut graph =
            Self { leaves, dependents, needs: vec![0; count], neighbors: vec![0; count], classes, conditions };
        graph.connect();
        graph
    }

    fn connect(&mut self) {
        let mut edges: Vec<_> = self.classes.iter().map(|class| class.leaves).collect();
        for condition in &self.conditions {
            match members(condition.owner).next() {
                Some(owner) => self.needs[owner] |= condition.leaves & !condition.owner,
                None => edges.push(condition.leaves),
            }
        }
        // Parts with no condition between them meet in cross products, by way of their smallest leaves.
        let mut components: Vec<Leaves> = members(self.all() & !self.dependents).map(|leaf| 1 << leaf).collect();
        for edge in edges.iter().filter(|&edge| edge & self.dependents == 0) {
            let merged: Leaves = components.extract_if(.., |component| *component & edge != 0).sum();
            components.extend((merged != 0).then_some(merged));
        }
        let smallest =
            |component| members(component).min_by(|&a, &b| self.leaf(a).size.rows.total_cmp(&self.leaf(b).size.rows));
        edges.push(components.into_iter().filter_map(smallest).map(|leaf| 1 << leaf).sum());
        for edge in edges {
            members(edge).for_each(|leaf| self.neighbors[leaf] |= edge);
        }
    }

    pub fn all(&self) -> Leaves {
        Leaves::MAX >> (LEAVES_MAX - self.leaves.len())
    }

    pub fn leaf(&self, leaf: usize) -> Part {
        Part {
            leaves: 1 << leaf,
            neighbors: self.neighbors[leaf],
            size: self.leaves[leaf].1.size,
            builds: Default::default(),
        }
    }

    /// The place of a leaf that is alone and is not of an inner join.
    fn as_dependent(&self, part: Leaves) -> Option<usize> {
        (part & !self.dependents == 0).then_some(part.trailing_zeros() as usize)
    }

    pub fn is_dependent(&self, part: Leaves) -> bool {
        self.as_dependent(part).is_some()
    }

    fn kind(&self, right: Leaves) -> JoinKind {
        self.as_dependent(right).map_or(JoinKind::Inner, |leaf| self.leaves[leaf].0.kind)
    }

    /// The conditions that two parts can test together and neither could alone, each with whether it decides a match.
    /// The others filter the result of an outer join or the like.
    fn conditions_between(&self, left: Leaves, right: Leaves) -> impl Iterator<Item = (&Condition, bool)> {
        let is_dependent = self.is_dependent(right);
        self.conditions.iter().filter_map(move |condition| {
            if condition.owner != 0 {
                return (condition.owner == right).then_some((condition, true));
            }
            let is_new = condition.leaves & right != 0 && (is_dependent || condition.leaves & left != 0);
            (is_new && condition.leaves & !(left | right) == 0).then_some((condition, !is_dependent))
        })
    }

    fn classes_between(&self, left: Leaves, right: Leaves) -> impl Iterator<Item = &Class> {
        self.classes.iter().filter(move |class| class.leaves & left != 0 && class.leaves & right != 0)
    }

    /// Joins two parts, if they may be joined in this order.
    pub fn join(&self, left: &Part, right: &Part) -> Option<Part> {
        let is_linked = match self.as_dependent(right.leaves) {
            Some(leaf) => self.needs[leaf] & !left.leaves == 0,
            None => left.neighbors & right.leaves != 0,
        };
        if !is_linked || self.is_dependent(left.leaves) {
            return None;
        }
        let (kind, rows) = (self.kind(right.leaves), [left.size.rows, right.size.rows]);
        let (keys, residual, kept) = self.tests_between(left.leaves, right.leaves);
        let Choice { mut size, builds_left, build_cost } =
            Link::new(&keys, rows, residual).choose(kind, left.size, right.size);
        size.rows = (size.rows * kept).max(1.0);

        let (probe, build) = if builds_left { (right, left) } else { (left, right) };
        let mut builds = probe.builds;
        let filters = self.classes_between(left.leaves, right.leaves).zip(&keys);
        for (class, key) in filters.filter(|_| filters_probe_side(kind, builds_left)) {
            for (_, cost) in builds.iter_mut().filter(|(leaves, _)| leaves & class.leaves != 0) {
                let saved = *cost * (1.0 - with_leak(Link::new(&[*key], rows, 1.0).passed[usize::from(builds_left)]));
                *cost -= saved;
                size.cost -= saved;
            }
        }
        if let Some(least) = builds.iter_mut().min_by(|a, b| a.1.total_cmp(&b.1)).filter(|least| least.1 < build_cost) {
            *least = (build.leaves, build_cost);
        }
        Some(Part { leaves: left.leaves | right.leaves, neighbors: left.neighbors | right.neighbors, size, builds })
    }

    /// The keys of a join, those of classes first; the selectivity of its other conditions; and that of filters on its result.
    fn tests_between(&self, left: Leaves, right: Leaves) -> (Vec<Key>, f64, f64) {
        let mut keys: Vec<Key> =
            self.classes_between(left, right).map(|class| [class.estimate(left), class.estimate(right)]).collect();
        let (mut residual, mut kept) = (1.0, 1.0);
        let splits =
            |first: Leaves, second: Leaves| first != 0 && second != 0 && first & !left == 0 && second & !right == 0;
        for (condition, decides_match) in self.conditions_between(left, right) {
            match condition.key {
                _ if !decides_match => kept *= condition.selectivity,
                Some(([a, b], key)) if splits(a, b) => keys.push(key),
                Some(([a, b], [first, second])) if splits(b, a) => keys.push([second, first]),
                _ => residual *= condition.selectivity,
            }
        }
        (keys, residual, kept)
    }

    pub fn assemble(mut self, tree: &Tree, estimator: &mut Estimator) -> (Plan, Estimate) {
        let (_, plan, estimate) = self.assemble_part(tree, estimator);
        let constant = self.conditions.into_iter().filter(|condition| condition.leaves | condition.owner == 0);
        (filter(plan, constant.map(|condition| condition.expr).collect()), estimate)
    }

    fn assemble_part(&mut self, tree: &Tree, estimator: &mut Estimator) -> (Leaves, Plan, Estimate) {
        let equal = |a: &Operand, b: &Operand| Expr::compare(Comparison::Eq, a.expr.clone(), b.expr.clone());
        let mut filters = Vec::new();
        let (part, plan, estimate) = match tree {
            Tree::Leaf(index) => {
                let part = 1 << index;
                for class in &self.classes {
                    let own: Vec<_> = class.within(part).collect();
                    filters.extend(own.windows(2).map(|pair| equal(pair[0], pair[1])));
                }
                let is_own = |condition: &&Condition| {
                    condition.leaves == part && condition.owner == 0 && !self.is_dependent(part)
                };
                filters.extend(self.conditions.iter().filter(is_own).map(|condition| condition.expr.clone()));
                let (leaf, estimate) = &mut self.leaves[*index];
                (part, take(&mut leaf.plan), take(estimate))
            }
            Tree::Join(left, right) => {
                let (left, left_plan, left_estimate) = self.assemble_part(left, estimator);
                let (right, right_plan, right_estimate) = self.assemble_part(right, estimator);
                let key = |class: &Class| Some(equal(class.within(left).next()?, class.within(right).next()?));
                let mut on: Vec<_> = self.classes_between(left, right).filter_map(key).collect();
                for (condition, decides_match) in self.conditions_between(left, right) {
                    if decides_match { &mut on } else { &mut filters }.push(condition.expr.clone());
                }
                let plan = join(self.kind(right), left_plan, right_plan, on);
                let estimate = estimator.node(&plan, vec![left_estimate, right_estimate]);
                (left | right, plan, estimate)
            }
        };
        if filters.is_empty() {
            return (part, plan, estimate);
        }
        let plan = filter(plan, filters);
        let estimate = estimator.node(&plan, vec![estimate]);
        (part, plan, estimate)
    }
}

impl Class {
    fn within(&self, part: Leaves) -> impl Iterator<Item = &Operand> {
        self.columns.iter().filter(move |column| column.leaves & part != 0)
    }

    /// The values that are left once a part's columns have been joined to each other.
    fn estimate(&self, part: Leaves) -> ColumnEstimate {
        let narrow = |a: ColumnEstimate, b: ColumnEstimate| ColumnEstimate {
            distinct: a.distinct.min(b.distinct),
            domain: a.domain.min(b.domain),
            null_fraction: 0.0,
            range: a.range.zip(b.range).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1))),
            is_filterable: a.is_filterable || b.is_filterable,
            ..a
        };
        self.within(part).map(|column| column.estimate).reduce(narrow).unwrap_or(self.columns[0].estimate)
    }
}
