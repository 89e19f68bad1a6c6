//! Aggregates that can be computed for small groups first, and then for larger groups from those results.

use wimble_sql::{Result, Type};

use super::Calls;
use crate::expr::{AggregateCall, ColumnId, Expr};
use crate::optimize::build::{aggregate_call, cast, coalesce, integer};
use crate::optimize::context::Context;
use crate::optimize::facts::standard_name;

/// The aggregate that combines this call's results.
fn combiner(call: &AggregateCall) -> Option<&'static str> {
    if call.distinct || !call.order.is_empty() {
        return None;
    }
    match standard_name(call.function)? {
        "count" => Some("sum"),
        name @ ("sum" | "min" | "max" | "bool_and" | "bool_or" | "every" | "bit_and" | "bit_or" | "bit_xor") => {
            Some(name)
        }
        _ => None,
    }
}

pub fn is_decomposable(call: &AggregateCall) -> bool {
    combiner(call).is_some()
}

/// The second step: the calls of an `Aggregate`, and the columns of a `Map` above it.
#[derive(Default)]
pub struct Combination {
    pub calls: Calls,
    pub results: Vec<(ColumnId, Expr)>,
}

impl Combination {
    /// Makes `result` what the decomposable `call` gives, from the column of its `partial` results.
    /// Gives the call that it has added.
    pub fn add(
        &mut self,
        result: ColumnId,
        call: &AggregateCall,
        partial: ColumnId,
        context: &mut Context,
    ) -> Result<&mut AggregateCall> {
        let name = call.function.get().name;
        let combining = aggregate_call(combiner(call).unwrap_or(name), vec![context.expr(partial)])?;
        let combined = context.columns.add(name, combining.ty.clone());
        let value = cast(context.expr(combined), call.ty.clone());
        self.results.push((result, if name == "count" { coalesce(value, integer(0, Type::Int8)) } else { value }));
        Ok(&mut self.calls.push_mut((combined, combining)).1)
    }
}

/// Splits decomposable calls into their first step, under new ids, and their second.
pub fn split(calls: Calls, context: &mut Context) -> Result<(Calls, Combination)> {
    let mut partials = Vec::new();
    let mut combination = Combination::default();
    for (column, call) in calls {
        let partial = context.twin(column);
        combination.add(column, &call, partial, context)?;
        partials.push((partial, call));
    }
    Ok((partials, combination))
}
