//! Chooses the order of joins by cost.
//!
//! A *region* is a tree of joins and filters that may be taken in any order. It is taken apart into a
//! [`graph::Graph`], searched, and built again.

mod graph;
mod search;

use std::mem::take;

use self::graph::{Graph, LEAVES_MAX};
use super::build::map;
use super::context::Context;
use super::estimate::{Estimate, Estimator};
use super::facts::{conjuncts, inline};
use crate::expr::Expr;
use crate::logical::{JoinKind, Plan};

pub fn order_joins(plan: &mut Plan, estimator: &mut Estimator, context: &Context) -> Estimate {
    if is_region(plan) && !context.env.cancel.is_set() {
        let mut region = Region::default();
        region.add(take(plan), 0);
        let estimates = region.leaves.iter_mut().map(|leaf| order_joins(&mut leaf.plan, estimator, context)).collect();
        let graph = Graph::new(region, estimates, context);
        let tree = search::best_tree(&graph);
        let estimate;
        (*plan, estimate) = graph.assemble(&tree, estimator);
        return estimate;
    }
    let mut inputs = Vec::new();
    for index in 0..plan.inputs().len() {
        inputs.push(order_joins(plan.inputs_mut().swap_remove(index), estimator, context));
        estimator.note_inputs(plan, &inputs);
    }
    estimator.node(plan, inputs)
}

/// A `Single` join must see exactly its own left rows, since any other might raise its error.
fn is_region(plan: &Plan) -> bool {
    match plan {
        Plan::Join { kind, on, .. } => {
            !matches!(kind, JoinKind::Full | JoinKind::Single) && !on.iter().any(Expr::is_volatile)
        }
        Plan::Filter { input, predicate } => is_region(input) && !predicate.is_volatile(),
        _ => false,
    }
}

#[derive(Default)]
struct Region {
    leaves: Vec<Leaf>,
    predicates: Vec<Expr>,
}

struct Leaf {
    plan: Plan,
    /// The join whose right side this is. Unless that is `Inner`, it keeps its conditions, and the leaf joins
    /// only a part that has all the columns that they use.
    kind: JoinKind,
    on: Vec<Expr>,
}

impl Region {
    /// `reserved` leaves are yet to come after those of this plan.
    fn add(&mut self, plan: Plan, reserved: usize) {
        let has_room = self.leaves.len() + reserved + 2 <= LEAVES_MAX;
        match (has_room && is_region(&plan), plan) {
            (true, Plan::Filter { input, predicate }) => {
                self.add(*input, reserved);
                self.predicates.extend(conjuncts(predicate));
            }
            (true, Plan::Join { kind, left, right, on }) => {
                self.add(*left, reserved + 1);
                if kind == JoinKind::Inner {
                    self.add(*right, reserved);
                    self.predicates.extend(on);
                } else {
                    self.leaves.push(Leaf { plan: *right, kind, on });
                }
            }
            (_, plan) => self.leaves.push(Leaf { plan, kind: JoinKind::Inner, on: Vec::new() }),
        }
    }
}

/// Moves a `Map` that stands between two regions above the upper one, which makes them one.
pub fn lift_maps(plan: &mut Plan) {
    let sides = match plan {
        Plan::Join { kind: JoinKind::Inner, .. } => 2,
        Plan::Join { kind: JoinKind::Full | JoinKind::Single, .. } => 0,
        Plan::Join { .. } | Plan::Filter { .. } => 1,
        _ => 0,
    };
    let mut lifted = Vec::new();
    for side in 0..sides {
        while let Plan::Map { input, columns } = plan.inputs()[side]
            && is_region_below_maps(input)
            && !columns.iter().any(|(_, expr)| expr.is_volatile())
            && let Some(inlined) =
                plan.expressions().into_iter().map(|expr| inline(expr, columns)).collect::<Option<Vec<_>>>()
        {
            plan.expressions_mut().into_iter().zip(inlined).for_each(|(expr, inlined)| *expr = inlined);
            let place = plan.inputs_mut().swap_remove(side);
            if let Plan::Map { input, columns } = take(place) {
                *place = *input;
                lifted.splice(..0, columns);
            }
        }
    }
    *plan = map(take(plan), lifted);
}

fn is_region_below_maps(plan: &Plan) -> bool {
    if let Plan::Map { input, .. } = plan { is_region_below_maps(input) } else { is_region(plan) }
}
