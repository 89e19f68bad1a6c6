//! The text of `EXPLAIN`.

use std::collections::HashMap;

use crate::physical::PhysicalPlan;

/// A line for each operator. `actual_rows` is by node id.
pub fn render(plan: &PhysicalPlan, _actual_rows: Option<&HashMap<u32, u64>>) -> String {
    format!("{:#?}", plan.root)
}
