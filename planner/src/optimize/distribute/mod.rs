//! Spreads a plan over the nodes of a cluster, by placing exchanges in it.
//!
//! From the scans up, each operator gets a few [`Draft`]s: the cheapest way to give its rows on the foreman, on every
//! node, or divided among them by one key or another. The root takes the cheapest that ends on the foreman.
//! Costs are nanoseconds on the busiest node, and decide no answer.

mod draft;
mod finish;
mod grouping;
mod joins;
mod keys;
pub mod placement;

use std::collections::HashMap;
use std::rc::Rc;

use wimble_sql::{Env, Result, Type};

use self::draft::{Draft, Drafts, Key, Spread};
use self::keys::KeyFacts;
use super::context::Context;
use super::runtime_filters::source;
use crate::catalog::{ColumnPath, Statistics, TableId};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Expr, ExprKind};
use crate::logical::{CteId, Plan};
use crate::physical::*;

/// What a plan needs to know of where tables can be read.
pub trait Layout: Statistics {
    /// Whether other nodes can read it.
    fn is_shared(&self, table: TableId) -> bool;

    /// For each split in order, its rows and the bounds of an integer column, if it is certain that none has a NULL.
    fn split_bounds(&self, table: TableId, column: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>>;
}

/// A range is uneven under a filter and is cached apart from the table's splits, so it has to save an exchange.
const RANGE_SURCHARGE: f64 = 1.05;
/// Each node also has to cache all of a table that it reads whole.
const WHOLE_SCAN_SURCHARGE: f64 = 1.5;

/// Gives `None` if the plan is best left on one node. An operator whose input has more than `slice_rows` is spread
/// wherever it can be.
pub fn distribute(
    plan: &PhysicalPlan,
    nodes: usize,
    slice_rows: f64,
    layout: &dyn Layout,
    env: &Env,
) -> Result<Option<PhysicalPlan>> {
    let (mut last_id, mut needs_session, mut local_ctes) = (0, false, Vec::new());
    plan.root.walk(&mut |node| {
        last_id = last_id.max(node.id);
        needs_session |= reads_session(node);
        if let Operator::Recursive { .. } = *node.operator {
            node.walk(&mut |below| local_ctes.extend(cte_of(below)));
        }
    });
    if needs_session {
        return Ok(None);
    }
    let mut planner = Distributor {
        context: Context::new(plan.columns.clone(), env, &Plan::default()),
        facts: KeyFacts::new(plan, nodes, layout),
        layout,
        nodes: nodes as f64,
        slice_rows,
        last_id,
        selectivities: HashMap::new(),
        local_ctes,
        ctes: Vec::new(),
    };
    let drafts = planner.fragment(plan.root.clone())?;
    let root = planner.on_foreman(&drafts);
    Ok(finish::assemble(&root, plan.root.output.clone(), planner))
}

fn cte_of(node: &Node) -> Option<CteId> {
    if let Operator::CteScan { id, .. } = *node.operator { Some(id) } else { None }
}

fn reads_session(node: &Node) -> bool {
    fn names_objects(ty: &Type) -> bool {
        matches!(ty.leaf(), Type::Reg(_))
            || ty.leaf().fields().unwrap_or_default().iter().any(|it| names_objects(&it.ty))
    }
    let asks =
        |part: &Expr| names_objects(&part.ty) || matches!(&part.kind, ExprKind::Call(id, _) if id.get().reads_session);
    node.expressions().into_iter().any(|expr| expr.any(&asks))
        || matches!(&*node.operator, Operator::Expand { calls, .. } if calls.iter().any(|call| call.function.get().reads_session))
}

struct Distributor<'a> {
    context: Context<'a>,
    facts: KeyFacts<'a>,
    layout: &'a dyn Layout,
    nodes: f64,
    slice_rows: f64,
    last_id: u32,
    /// The share of rows that each filter of the joins above is expected to keep.
    selectivities: HashMap<FilterId, f64>,
    /// Those that a recursion reads. It runs on the foreman, and has no exchange, since each round would repeat it.
    local_ctes: Vec<CteId>,
    /// With their outputs, each after those that it reads.
    ctes: Vec<(CteId, Rc<Draft>, Vec<ColumnId>)>,
}

/// An operator without its inputs, and what is known of the rows that it gives.
struct Step {
    node: Node,
    /// Less those that runtime filters drop.
    rows: f64,
    /// Of the columns that the operators above use.
    row_bytes: f64,
}

impl Distributor<'_> {
    fn fragment(&mut self, Fragment { node, output, children, .. }: Fragment) -> Result<Drafts> {
        for (id, child) in children {
            let output = child.output.clone();
            let drafts = self.fragment(child)?;
            let is_large = drafts.step().rows > self.slice_rows / 10.0 && !self.local_ctes.contains(&id);
            let divided = drafts.divided().next().filter(|_| is_large).cloned();
            let chosen = divided.unwrap_or_else(|| self.on_foreman(&drafts));
            self.ctes.push((id, chosen, output));
        }
        self.drafts(node, &output.into_iter().collect())
    }

    fn drafts(&mut self, mut node: Node, wanted: &ColumnSet) -> Result<Drafts> {
        self.context.env.cancel.check()?;
        let (rows, row_bytes) = (node.estimated_rows * self.kept_share(&node), self.row_bytes(node.columns(), wanted));
        let (below, filters) = (finish::wanted_below(&node, wanted), joins::selectivities(&node));
        self.selectivities.extend(filters.iter().copied());
        let inputs = Vec::from_iter(node.inputs_mut().into_iter().map(|input| std::mem::replace(input, hole())));
        let inputs = inputs.into_iter().map(|input| self.drafts(input, &below)).collect::<Result<Vec<_>>>()?;
        filters.iter().for_each(|(filter, _)| _ = self.selectivities.remove(filter));

        let step = Rc::new(Step { node, rows, row_bytes });
        let mut drafts = Drafts::default();
        match &*step.node.operator {
            Operator::Scan(scan) => self.scan(&step, scan, &mut drafts),
            Operator::CteScan { id, columns } => self.cte_scan(&step, *id, columns, &mut drafts),
            Operator::Filter { .. } | Operator::Map { .. } | Operator::Expand { .. } => {
                for input in inputs[0].divided() {
                    drafts.add(self.draft(&step, mapped(input.keys(), &step.node), [input.clone()]));
                }
            }
            Operator::Join(join) => self.join(&step, join, &inputs[0], &inputs[1], &mut drafts),
            Operator::Aggregate { .. } => self.aggregate(&step, &inputs[0], &mut drafts)?,
            Operator::Window { partition, .. } => {
                for input in self.together(&inputs[0], partition) {
                    drafts.add(self.draft(&step, input.spread.clone(), [input]));
                }
            }
            Operator::Sort { .. } => self.sort(&step, &inputs[0], &mut drafts),
            Operator::Limit { offset, count: Some(count), .. } => {
                let first = Operator::Limit { input: hole(), offset: 0, count: Some(offset.saturating_add(*count)) };
                if let Some(input) = inputs[0].divided().next() {
                    let first = self.added(first, step.rows * self.nodes, input.step.row_bytes);
                    let first = self.draft(&first, Spread::Divided(Vec::new()), [input.clone()]);
                    drafts.add(self.draft(
                        &step,
                        Spread::Foreman,
                        [self.exchange(&first, Route::Gather, Spread::Foreman)],
                    ));
                }
            }
            Operator::Union { .. } if inputs.iter().any(|input| input.divided().next().is_some()) => {
                let spread = || Spread::Divided(Vec::new());
                let divided = |input: &Drafts| match input.divided().next() {
                    Some(divided) => divided.clone(),
                    None => self.exchange(&self.on_foreman(input), Route::Gather, spread()),
                };
                drafts.add(self.draft(&step, spread(), inputs.iter().map(divided)));
            }
            _ => {}
        }
        let input_rows =
            inputs.iter().map(|input| input.step().node.estimated_rows).fold(self.table_rows(&step), f64::max);
        if drafts.is_empty() || input_rows <= self.slice_rows && cte_of(&step.node).is_none() {
            drafts.add(self.draft(&step, Spread::Foreman, inputs.iter().map(|input| self.on_foreman(input))));
            if self.is_repeatable(&step.node) {
                let inputs = inputs.iter().map(|input| self.everywhere(input));
                drafts.add(self.draft(&step, Spread::Everywhere, inputs));
            }
        }
        Ok(drafts)
    }

    fn scan(&self, step: &Rc<Step>, scan: &Scan, drafts: &mut Drafts) {
        if !self.layout.is_shared(scan.table) {
            return;
        }
        let ranges =
            scan.columns.iter().filter_map(|(column, _)| Some(Share::Range(*column, self.facts.scan_cuts(*column)?)));
        for share in ranges.chain([Share::Splits]) {
            let (keys, surcharge) = match &share {
                Share::Range(column, cuts) => {
                    (vec![Key { columns: vec![*column], by: Partitioning::Range(cuts.clone()) }], RANGE_SURCHARGE)
                }
                Share::Splits => (Vec::new(), 1.0),
            };
            let node =
                Node { operator: Box::new(Operator::Scan(Scan { share: Some(share), ..scan.clone() })), ..step.node };
            let draft = self.draft(&Rc::new(Step { node, ..**step }), Spread::Divided(keys), []);
            drafts.add(Rc::new(Draft { cost: draft.cost * surcharge, ..Rc::unwrap_or_clone(draft) }));
        }
    }

    /// Each node keeps the rows that it computed, and a scan of them stays where they are.
    fn cte_scan(&self, step: &Rc<Step>, id: CteId, columns: &[(ColumnId, usize)], drafts: &mut Drafts) {
        let Some((_, cte, output)) = self.ctes.iter().find(|(known, ..)| *known == id) else { return };
        if let Spread::Divided(keys) = &cte.spread {
            let renamed = |old| columns.iter().find(|(_, place)| output[*place] == old).map(|(new, _)| *new);
            drafts.add(self.draft(
                step,
                Spread::Divided(keys.iter().filter_map(|key| key.renamed(renamed)).collect()),
                [],
            ));
        }
    }

    /// Whether every node would get the very same rows from the same input.
    fn is_repeatable(&self, node: &Node) -> bool {
        let is_exact = |ty: &Type| ty.compares_as_held();
        !node.expressions().into_iter().any(Expr::is_volatile)
            && match &*node.operator {
                Operator::Scan(scan) => self.layout.is_shared(scan.table),
                Operator::Values { .. } | Operator::Filter { .. } | Operator::Map { .. } => true,
                Operator::Join(_) | Operator::Union { .. } => true,
                Operator::Aggregate { keys, aggregates, .. } => {
                    keys.iter().all(|(_, key)| is_exact(&key.ty))
                        && aggregates.iter().all(|(_, call)| grouping::is_decomposable(call) && is_exact(&call.ty))
                }
                _ => false,
            }
    }

    fn table_rows(&self, step: &Step) -> f64 {
        if let Operator::Scan(scan) = &*step.node.operator { self.layout.rows(scan.table) } else { 0.0 }
    }

    /// The share of a node's estimated rows that the filters of the joins above it leave.
    fn kept_share(&self, node: &Node) -> f64 {
        let shares =
            finish::filters_used(node).into_iter().filter_map(|filter| self.selectivities.get(&filter).copied());
        shares.fold(1.0, f64::min)
    }

    fn row_bytes(&self, columns: impl IntoIterator<Item = ColumnId>, wanted: &ColumnSet) -> f64 {
        const VARYING_BYTES: f64 = 32.0;
        let bytes = |column| u8::try_from(self.context.columns.ty(column).size()).map_or(VARYING_BYTES, f64::from);
        columns.into_iter().filter(|column| wanted.contains(*column)).map(bytes).sum()
    }

    /// An operator that the plan did not have.
    fn added(&self, operator: Operator, rows: f64, row_bytes: f64) -> Rc<Step> {
        Rc::new(Step { node: Node { id: 0, estimated_rows: rows, operator: Box::new(operator) }, rows, row_bytes })
    }
}

/// What stands in for an input.
fn hole() -> Node {
    Node { id: 0, estimated_rows: 0.0, operator: Box::new(Operator::Values { columns: Vec::new(), rows: Vec::new() }) }
}

/// The keys of an operator that keeps each row where it is. A copy of a key's column is a key too.
fn mapped(keys: &[Key], node: &Node) -> Spread {
    let copies = if let Operator::Map { columns, .. } = &*node.operator { &columns[..] } else { &[] };
    let copy = |old| copies.iter().find(|(_, expr)| source(expr) == Some(old)).map(|(new, _)| *new);
    Spread::Divided(keys.iter().cloned().chain(keys.iter().filter_map(|key| key.renamed(copy))).collect())
}
