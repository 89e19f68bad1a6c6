//! One number for the size of a query, which picks its queue and is shown by `EXPLAIN`.

use crate::catalog::TableId;
use crate::physical::{Fragment, Node, Operator, PhysicalPlan};

type TableRows<'a> = &'a dyn Fn(TableId) -> usize;

impl PhysicalPlan {
    /// About how many rows it reads from tables and passes between its operators.
    pub fn handled_rows(&self, table_rows: TableRows) -> f64 {
        of_fragment(&self.root, table_rows)
    }
}

fn of_fragment(fragment: &Fragment, table_rows: TableRows) -> f64 {
    let children = fragment.children.iter().map(|(_, child)| of_fragment(child, table_rows));
    of_node(&fragment.node, 1.0, table_rows) + children.sum::<f64>()
}

/// A `LIMIT` above reads only this `share` of the node's rows.
fn of_node(node: &Node, share: f64, table_rows: TableRows) -> f64 {
    let inputs = |share| node.inputs().into_iter().map(|input| of_node(input, share, table_rows)).sum::<f64>();
    let below = match &*node.operator {
        // Counting a table's rows reads none of them.
        Operator::Scan(scan) if scan.columns.is_empty() => return 0.0,
        Operator::Scan(scan) => return table_rows(scan.table) as f64 * share,
        Operator::Limit { input, offset, count: Some(count) } => {
            inputs((offset.saturating_add(*count) as f64 / input.estimated_rows).min(1.0))
        }
        Operator::Join(join) => of_node(&join.probe, share, table_rows) + of_node(&join.build, 1.0, table_rows),
        Operator::Recursive { start, step, .. } => of_fragment(start, table_rows) + of_fragment(step, table_rows),
        Operator::Aggregate { .. } | Operator::Window { .. } | Operator::Sort { .. } => inputs(1.0),
        _ => inputs(share),
    };
    below + node.estimated_rows * share
}
