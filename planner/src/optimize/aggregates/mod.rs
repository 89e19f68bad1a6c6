//! Rewrites of aggregation. Most rest on computing an aggregate in two steps, which [`partial`] knows how to do.

pub mod distinct;
pub mod eager;
pub mod grouping_sets;
pub mod partial;

use std::mem::take;

use wimble_sql::{Result, Type};

use super::build::{aggregate_call, boolean, call, cast, map};
use super::context::Context;
use super::facts::standard_name;
use super::narrowing::digits;
use crate::expr::{AggregateCall, ColumnId, Expr};
use crate::logical::Plan;

pub type Calls = Vec<(ColumnId, AggregateCall)>;

/// The squares of numbers this long can be summed in a `Decimal`.
const SQUARED_DIGITS_MAX: u8 = 15;

pub fn is_spread(name: &str) -> bool {
    matches!(name, "variance" | "var_samp" | "var_pop" | "stddev" | "stddev_samp" | "stddev_pop")
}

fn is_of_pairs(name: &str) -> bool {
    name == "corr" || name.starts_with("covar_") || name.starts_with("regr_") && name != "regr_count"
}

/// Restates an `Aggregate` in terms of the functions that the executor compiles, each computed once.
pub fn simplify_calls(plan: &mut Plan, context: &mut Context) -> Result<()> {
    let Plan::Aggregate { aggregates, .. } = plan else { return Ok(()) };
    let mut basics = Basics { calls: Vec::new(), context };
    let mut results = Vec::new();
    for (column, call) in take(aggregates) {
        results.push((column, basics.restate(column, call)?));
    }
    *aggregates = basics.calls;
    results.retain(|(column, result)| result.as_column() != Some(*column));
    *plan = map(take(plan), results);
    Ok(())
}

struct Basics<'a, 'c> {
    calls: Calls,
    context: &'a mut Context<'c>,
}

impl Basics<'_, '_> {
    /// The call's result, in terms of the basic calls.
    fn restate(&mut self, column: ColumnId, mut original: AggregateCall) -> Result<Expr> {
        let name = standard_name(original.function).filter(|_| !original.expressions().any(Expr::is_volatile));
        if matches!(name, Some("count" | "min" | "max")) || name == Some("sum") && digits(&original.ty).is_some() {
            original.order.clear();
            original.distinct &= !matches!(name, Some("min" | "max"));
        }
        match (name, &original.args[..]) {
            (Some("avg"), [arg]) if matches!(original.ty, Type::Numeric | Type::Float8) => {
                let value = if original.ty == Type::Float8 { cast(arg.clone(), Type::Float8) } else { arg.clone() };
                let sum = self.like(&original, "sum", value)?;
                let count = self.like(&original, "count", arg.clone())?;
                let quotient = call("/", vec![cast(sum, original.ty.clone()), cast(count, original.ty.clone())])?;
                Ok(cast(quotient, original.ty))
            }
            (Some(name), [arg])
                if is_spread(name)
                    && !original.distinct
                    && let Some((whole, scale)) = digits(&arg.ty)
                    && whole + scale <= SQUARED_DIGITS_MAX =>
            {
                let value = cast(arg.clone(), Type::Decimal { precision: whole + scale, scale });
                let square = call("*", vec![value.clone(), value])?;
                let sums = [("count", arg.clone()), ("sum", arg.clone()), ("sum", square)];
                let sums = sums.into_iter().map(|(name, arg)| self.like(&original, name, arg));
                let mut args = sums.collect::<Result<Vec<_>>>()?;
                args.extend([boolean(!name.ends_with("_pop")), boolean(name.starts_with("stddev"))]);
                call("spread of sums", args)
            }
            (Some(name), [_, _]) if is_of_pairs(name) => {
                let sums = aggregate_call("sums of pairs", original.args.clone())?;
                let sums = self.share(AggregateCall { function: sums.function, ty: sums.ty, ..original }, None);
                call(&format!("{name} of sums"), vec![sums])
            }
            (Some(_), _) => Ok(self.share(original, Some(column))),
            (None, _) => {
                self.calls.push((column, original));
                Ok(self.context.expr(column))
            }
        }
    }

    /// Another function over the same rows as a call.
    fn like(&mut self, original: &AggregateCall, name: &str, arg: Expr) -> Result<Expr> {
        let mut call = aggregate_call(name, vec![arg])?;
        (call.distinct, call.filter) = (original.distinct, original.filter.clone());
        Ok(self.share(call, None))
    }

    fn share(&mut self, call: AggregateCall, column: Option<ColumnId>) -> Expr {
        if let Some((known, _)) = self.calls.iter().find(|(_, known)| *known == call) {
            return self.context.expr(*known);
        }
        let column = column.unwrap_or_else(|| self.context.columns.add(call.function.get().name, call.ty.clone()));
        self.calls.push((column, call));
        self.context.expr(column)
    }
}
