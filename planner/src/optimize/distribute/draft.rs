//! One way to run a part of the plan, with where its rows end up and what it costs.

use std::rc::Rc;

use super::{Distributor, Step, WHOLE_SCAN_SURCHARGE, hole, source};
use crate::expr::{ColumnId, Expr};
use crate::physical::{Exchange, Nodes, Operator, Partitioning, Route};

/// The divided drafts that are kept for one operator.
const DIVIDED_MAX: usize = 6;
/// To route, encode, encrypt and decode a row, and each of its bytes.
const EXCHANGED_ROW_COST: f64 = 4.0;
const EXCHANGED_BYTE_COST: f64 = 0.8;
/// To start a fragment, for each row that is worth one.
const START_COST_FOR_EACH_SLICE_ROW: f64 = 0.1;

#[derive(Clone, PartialEq)]
pub enum Spread {
    Foreman,
    /// Each node has all the rows.
    Everywhere,
    /// Each row is on one node, which any of these keys tells.
    Divided(Vec<Key>),
}

impl Spread {
    pub fn nodes(&self) -> Nodes {
        if *self == Self::Foreman { Nodes::Foreman } else { Nodes::All }
    }
}

#[derive(Clone, PartialEq)]
pub struct Key {
    pub columns: Vec<ColumnId>,
    pub by: Partitioning,
}

impl Key {
    /// `None` unless all the expressions are columns.
    pub fn of(exprs: &[Expr], by: &Partitioning) -> Option<Self> {
        Some(Self { columns: exprs.iter().map(source).collect::<Option<_>>()?, by: by.clone() })
    }

    pub fn renamed(&self, rename: impl Fn(ColumnId) -> Option<ColumnId>) -> Option<Self> {
        Some(Self { columns: self.columns.iter().copied().map(rename).collect::<Option<_>>()?, by: self.by.clone() })
    }

    /// Where each of its columns is among these expressions, if all are.
    pub fn places_in(&self, exprs: &[Expr]) -> Option<Vec<usize>> {
        self.columns.iter().map(|column| exprs.iter().position(|expr| source(expr) == Some(*column))).collect()
    }
}

#[derive(Clone)]
pub struct Draft {
    pub step: Rc<Step>,
    pub inputs: Vec<Rc<Draft>>,
    pub spread: Spread,
    /// With that of its inputs.
    pub cost: f64,
}

impl Draft {
    pub fn keys(&self) -> &[Key] {
        if let Spread::Divided(keys) = &self.spread { keys } else { &[] }
    }

    fn is_divided(&self) -> bool {
        matches!(self.spread, Spread::Divided(_))
    }

    fn outdoes(&self, other: &Self) -> bool {
        let serves =
            self.is_divided() && other.is_divided() && other.keys().iter().all(|key| self.keys().contains(key));
        self.cost <= other.cost && (serves || self.spread == other.spread)
    }
}

/// The drafts of one operator that no other outdoes, the cheapest first.
#[derive(Default)]
pub struct Drafts(Vec<Rc<Draft>>);

impl Drafts {
    pub fn add(&mut self, draft: Rc<Draft>) {
        if !self.0.iter().any(|known| known.outdoes(&draft)) {
            self.0.retain(|known| !draft.outdoes(known));
            self.0.insert(self.0.partition_point(|known| known.cost <= draft.cost), draft);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn step(&self) -> &Step {
        &self.0[0].step
    }

    pub fn divided(&self) -> impl Iterator<Item = &Rc<Draft>> {
        self.0.iter().filter(|draft| draft.is_divided()).take(DIVIDED_MAX)
    }

    /// Those that have each row once, and so can send it.
    pub fn sendable(&self) -> impl Iterator<Item = &Rc<Draft>> {
        self.0.iter().filter(|draft| draft.spread != Spread::Everywhere)
    }
}

impl Distributor<'_> {
    pub fn draft(&self, step: &Rc<Step>, spread: Spread, inputs: impl IntoIterator<Item = Rc<Draft>>) -> Rc<Draft> {
        let inputs = Vec::from_iter(inputs);
        let is_divided = matches!(spread, Spread::Divided(_));
        let rows_of = |draft: &Rc<Draft>| draft.step.rows / if draft.is_divided() { self.nodes } else { 1.0 };
        let (read, given) =
            (inputs.iter().map(rows_of).sum::<f64>(), step.rows / if is_divided { self.nodes } else { 1.0 });
        let work = match &*step.node.operator {
            Operator::Scan(_) if is_divided => self.table_rows(step) / self.nodes,
            Operator::Scan(_) => self.table_rows(step) * WHOLE_SCAN_SURCHARGE,
            Operator::Join(_) => 2.0 * rows_of(&inputs[0]) + 6.0 * rows_of(&inputs[1]) + given,
            Operator::Aggregate { .. } => 2.0 * read + 10.0 * given,
            Operator::Sort { limit: None, .. } | Operator::Window { .. } => 30.0 * read,
            _ => read,
        };
        let cost = work + inputs.iter().map(|input| input.cost).sum::<f64>();
        Rc::new(Draft { step: step.clone(), inputs, spread, cost })
    }

    pub fn exchange(&self, input: &Rc<Draft>, route: Route, spread: Spread) -> Rc<Draft> {
        let Step { rows, row_bytes, ref node } = *input.step;
        let busiest_rows = match (&route, input.is_divided()) {
            (Route::Partition { by: Partitioning::Hash, .. }, true) => rows / self.nodes,
            (Route::Partition { .. }, true) => rows / self.nodes * super::RANGE_SURCHARGE,
            (Route::Broadcast, false) => rows * self.nodes / 2.0,
            _ => rows,
        };
        let cost = input.cost
            + busiest_rows * (EXCHANGED_ROW_COST + row_bytes * EXCHANGED_BYTE_COST)
            + self.slice_rows * START_COST_FOR_EACH_SLICE_ROW;
        let (senders, receivers) = (input.spread.nodes(), spread.nodes());
        let exchange = Exchange { input: hole(), columns: Vec::new(), senders, receivers, route, filters: Vec::new() };
        let mut step = self.added(Operator::Exchange(exchange), rows, row_bytes);
        Rc::get_mut(&mut step).expect("it is new").node.estimated_rows = node.estimated_rows;
        Rc::new(Draft { step, inputs: vec![input.clone()], spread, cost })
    }

    pub fn on_foreman(&self, drafts: &Drafts) -> Rc<Draft> {
        self.cheapest(drafts, Route::Gather, Spread::Foreman)
    }

    pub fn everywhere(&self, drafts: &Drafts) -> Rc<Draft> {
        self.cheapest(drafts, Route::Broadcast, Spread::Everywhere)
    }

    pub fn partitioned(&self, drafts: &Drafts, keys: Vec<Expr>, by: &Partitioning) -> Rc<Draft> {
        let key = Key::of(&keys, by);
        let kept = drafts.divided().find(|draft| key.as_ref().is_some_and(|key| draft.keys().contains(key)));
        let route = Route::Partition { keys, by: by.clone(), hot: None };
        let spread = Spread::Divided(Vec::from_iter(key));
        let sent = drafts.sendable().map(|draft| self.exchange(draft, route.clone(), spread.clone()));
        least(kept.cloned().into_iter().chain(sent))
    }

    fn cheapest(&self, drafts: &Drafts, route: Route, spread: Spread) -> Rc<Draft> {
        let kept = drafts.0.iter().filter(|draft| draft.spread == spread).cloned();
        let others = drafts.sendable().filter(|draft| draft.spread != spread);
        least(kept.chain(others.map(|draft| self.exchange(draft, route.clone(), spread.clone()))))
    }

    /// The ways to have rows with equal keys on one node. Rows that are only on the foreman may have an order, and stay.
    pub fn together(&self, drafts: &Drafts, keys: &[Expr]) -> Vec<Rc<Draft>> {
        let is_together = |draft: &&Rc<Draft>| draft.keys().iter().any(|key| key.places_in(keys).is_some());
        let mut ways = Vec::from_iter(drafts.divided().filter(is_together).cloned());
        if drafts.divided().next().is_some() && !keys.is_empty() && !keys.iter().any(Expr::is_volatile) {
            ways.push(self.partitioned(drafts, keys.to_vec(), &Partitioning::Hash));
            for key in keys {
                let cuts = source(key).and_then(|column| self.facts.cuts(column));
                ways.extend(cuts.map(|cuts| self.partitioned(drafts, vec![key.clone()], &Partitioning::Range(cuts))));
            }
        }
        ways
    }
}

fn least(drafts: impl Iterator<Item = Rc<Draft>>) -> Rc<Draft> {
    drafts.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("each operator has a draft that gives each row once")
}
