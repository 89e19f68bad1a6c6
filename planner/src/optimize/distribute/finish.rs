//! Puts the chosen drafts together, and tells each exchange which columns and filters it carries.

use super::Distributor;
use super::draft::{Draft, Spread};
use crate::column_set::ColumnSet;
use crate::expr::ColumnId;
use crate::physical::{FilterId, Fragment, Node, Nodes, Operator, PhysicalPlan, Route};

/// Gives `None` if there is no exchange. All shared fragments become the root's, so that each node knows them.
pub fn assemble(root: &Draft, output: Vec<ColumnId>, planner: Distributor) -> Option<PhysicalPlan> {
    let mut assembler = Assembler { last_id: planner.last_id, exchanges: 0 };
    let mut fragment = |draft: &Draft, output: Vec<_>| {
        let node = assembler.node(draft, &output.iter().copied().collect(), &[]);
        Fragment { node, output, children: Vec::new(), runs_on: draft.spread.nodes() }
    };
    let children = planner.ctes.iter().map(|(id, draft, output)| (*id, fragment(draft, output.clone()))).collect();
    let root = Fragment { children, ..fragment(root, output) };
    (assembler.exchanges > 0).then_some(PhysicalPlan { root, columns: planner.context.columns })
}

struct Assembler {
    last_id: u32,
    exchanges: usize,
}

impl Assembler {
    /// The `partial` filters may differ from node to node.
    fn node(&mut self, draft: &Draft, wanted: &ColumnSet, partial: &[FilterId]) -> Node {
        let mut node = draft.step.node.clone();
        if node.id == 0 {
            self.last_id += 1;
            node.id = self.last_id;
        }
        let below = wanted_below(&node, wanted);
        match &mut *node.operator {
            Operator::Join(join) => {
                join.build = self.node(&draft.inputs[1], &below, partial);
                let is_same_everywhere = draft.inputs[1].spread == Spread::Everywhere
                    && filters_used(&join.build).iter().all(|filter| !partial.contains(filter));
                let own = join.keys.iter().filter_map(|key| key.filter).filter(|_| !is_same_everywhere);
                join.probe = self.node(&draft.inputs[0], &below, &Vec::from_iter(partial.iter().copied().chain(own)));
            }
            Operator::Exchange(exchange) => {
                self.exchanges += 1;
                let still_partial = if exchange.senders == Nodes::Foreman { partial } else { &[] };
                exchange.input = self.node(&draft.inputs[0], &below, still_partial);
                exchange.columns = exchange.input.columns();
                exchange.columns.retain(|column| wanted.contains(*column) || is_merge_key(&draft.step.node, *column));
                exchange.filters = filters_used(&exchange.input);
                exchange.filters.retain(|filter| partial.contains(filter));
            }
            _ => {
                for (place, input) in node.inputs_mut().into_iter().zip(&draft.inputs) {
                    *place = self.node(input, &below, partial);
                }
            }
        }
        node
    }
}

fn is_merge_key(node: &Node, column: ColumnId) -> bool {
    matches!(&*node.operator, Operator::Exchange(exchange) if matches!(exchange.route, Route::Merge { .. }))
        && node.expressions().iter().any(|key| key.as_column() == Some(column))
}

/// The columns that a node, or one above it, uses.
pub fn wanted_below(node: &Node, wanted: &ColumnSet) -> ColumnSet {
    let mut below = wanted.clone();
    node.expressions().into_iter().for_each(|expr| expr.add_columns(&mut below));
    if let Operator::Union { inputs, .. } = &*node.operator {
        below.extend(inputs.iter().flat_map(|(_, columns)| columns).copied());
    }
    below
}

/// By the scans at or below a node.
pub fn filters_used(node: &Node) -> Vec<FilterId> {
    let mut filters = Vec::new();
    node.walk(&mut |below| {
        if let Operator::Scan(scan) = &*below.operator {
            filters.extend(scan.runtime_filters.iter().map(|(filter, _)| *filter));
        }
    });
    filters.sort_by_key(|filter| filter.0);
    filters.dedup();
    filters
}
