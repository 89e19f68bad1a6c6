//! Under `right.x < left.x`, a left row matches the right rows that come before it when both sides are sorted
//! together. So an aggregate of its matches is a running one.

use wimble_sql::cast::comparison_type;
use wimble_sql::{Result, Type};

use super::{Pairing, Pass, Test};
use crate::expr::{AggregateCall, ColumnId, Comparison, Expr, Frame, FrameBound, FrameExclusion, SortKey, WindowCall};
use crate::logical::{JoinKind, Plan, Relation};
use crate::optimize::aggregates::Calls;
use crate::optimize::aggregates::eager::Grouping;
use crate::optimize::aggregates::partial::split;
use crate::optimize::build::{
    aggregate, aggregate_call, boolean, by_existence, cast, filter, integer, is_null, join, map, not, null, union_all,
};
use crate::optimize::context::Shared;
use crate::optimize::facts::{conjuncts, may_fail};
use crate::optimize::narrowing::widened;

impl Pass<'_, '_, '_> {
    /// An `Aggregate` that groups by one side of a join, and sums up the other.
    pub(super) fn running_aggregates(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        let Some(grouping) = Grouping::new(plan) else { return Ok(None) };
        let is_outer = matches!(grouping.input, Plan::Join { kind: JoinKind::Left, .. });
        for pairing in Pairing::both_ways(grouping.input) {
            let (&[bound], true) = (&pairing.bounds[..], pairing.has_only_bounds()) else { continue };
            let columns = pairing.right.output_columns();
            let mut arguments = grouping.calls.iter().flat_map(|(_, call)| call.expressions());
            if grouping.keys.iter().any(|(_, key)| key.columns().intersects(&columns))
                || !arguments.all(|argument| argument.columns().is_subset(&columns))
                || is_outer && !grouping.ignores_nulls(&columns)
                || !self.is_quadratic(&pairing)
            {
                continue;
            }
            let (mut partials, combination) = split(grouping.calls.clone(), self.context)?;
            let mut is_matched = Vec::new();
            if !is_outer {
                let matches = self.context.columns.add("matches", Type::Int8);
                partials.push((matches, aggregate_call("count", Vec::new())?));
                is_matched.push(Expr::compare(Comparison::Greater, self.context.expr(matches), integer(0, Type::Int8)));
            }
            let rows = filter(self.running(&pairing, bound, partials)?, is_matched);
            return Ok(Some(map(aggregate(rows, grouping.keys, combination.calls), combination.results)));
        }
        Ok(None)
    }

    /// Some match passes a bound just when the most extreme one does.
    pub(super) fn test_extreme(&mut self, kind: JoinKind, pairing: &Pairing) -> Result<Option<Plan>> {
        let (sorted, tested) = match pairing.bounds[..] {
            [only] if !matches!(pairing.right, Plan::Aggregate { keys, .. } if keys.len() == pairing.keys.len()) => {
                (None, only)
            }
            // A search finds the values between two bounds of one expression.
            [first, second] if first.right != second.right => (Some(first), second),
            _ => return Ok(None),
        };
        let Some((extreme, call)) = self.extreme(tested.right, !tested.is_upper_bound()) else { return Ok(None) };
        let passes = Test { right: &self.context.expr(extreme), ..tested }.expr();
        if let Some(sorted) = sorted {
            return Ok(Some(by_existence(kind, self.running(pairing, sorted, vec![(extreme, call)])?, passes)));
        }
        let keys: Vec<_> = pairing.keys.iter().map(|key| self.context.define("key", key.right.clone())).collect();
        let matches =
            |(key, (column, _)): (&Test, &(ColumnId, Expr))| Test { right: &self.context.expr(*column), ..*key }.expr();
        let on = pairing.keys.iter().zip(&keys).map(matches).chain([passes]).collect();
        Ok(Some(join(kind, pairing.left.clone(), aggregate(pairing.right.clone(), keys, vec![(extreme, call)]), on)))
    }

    /// A `Filter` that keeps a row's first match in the order of its bound needs only the matches with that value.
    pub(super) fn nearest_match(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        let Plan::Filter { input, predicate } = plan else { return Ok(None) };
        let Plan::Window { input, partition, order, calls } = &**input else { return Ok(None) };
        let ([(number, call)], Some(first)) = (&calls[..], order.first()) else { return Ok(None) };
        let is_first = [Comparison::Eq, Comparison::LessOrEq]
            .map(|comparison| Expr::compare(comparison, self.context.expr(*number), integer(1, Type::Int8)));
        if !matches!(call.function.get().name, "row_number" | "rank" | "dense_rank")
            || !conjuncts(predicate.clone()).iter().any(|conjunct| is_first.contains(conjunct))
        {
            return Ok(None);
        }
        let (mut joined, mut depth) = (&**input, 2);
        while let Plan::Map { input, .. } = joined {
            (joined, depth) = (input, depth + 1);
        }
        for pairing in Pairing::both_ways(joined) {
            let (Plan::Join { kind, .. }, &[bound]) = (joined, &pairing.bounds[..]) else { continue };
            let columns = pairing.left.output_columns();
            if pairing.has_only_bounds()
                && (*bound.right == first.expr || widened(bound.right) == Some(&first.expr))
                && partition.iter().all(|key| key.columns().is_subset(&columns) && !key.is_volatile())
                && self.is_quadratic(&pairing)
                && let Some((nearest, call)) = self.extreme(&first.expr, first.descending)
            {
                let right = Shared::new(pairing.right.clone(), self.context);
                let left = self.running(
                    &Pairing { right: &right.read(), keys: pairing.keys.clone(), bounds: Vec::new(), ..pairing },
                    bound,
                    vec![(nearest, call)],
                )?;
                let is_nearest = Expr::compare(Comparison::Eq, first.expr.clone(), self.context.expr(nearest));
                let joined =
                    join(*kind, left, right.read(), pairing.keys.iter().map(Test::expr).chain([is_nearest]).collect());
                let mut plan = plan.clone();
                *(0..depth).fold(&mut plan, |node, _| node.inputs_mut().remove(0)) =
                    right.around(joined, self.context)?;
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    fn extreme(&mut self, value: &Expr, is_greatest: bool) -> Option<(ColumnId, AggregateCall)> {
        let name = if is_greatest { "max" } else { "min" };
        let call =
            aggregate_call(name, vec![value.clone()]).ok().filter(|call| call.ty == value.ty && !may_fail(value))?;
        Some((self.context.columns.add(name, call.ty.clone()), call))
    }

    /// The left rows, each with the calls over the right rows that have its keys and pass the bound.
    fn running(&mut self, pairing: &Pairing, bound: Test, calls: Calls) -> Result<Plan> {
        let mut rows = Interleaving { columns: Vec::new(), values: Default::default() };
        for column in pairing.left.output_columns().iter() {
            let value = self.context.expr(column);
            rows.push(column, value.clone(), null(value.ty));
        }
        let mut add = |name, left: Expr, right: Expr| {
            let ty = comparison_type(&left.ty, &right.ty).filter(|_| left.ty != right.ty).unwrap_or(left.ty.clone());
            let column = self.context.columns.add(name, ty.clone());
            rows.push(column, cast(left, ty.clone()), cast(right, ty));
            self.context.expr(column)
        };
        let partition = pairing.keys.iter().map(|key| add("key", key.left.clone(), key.right.clone())).collect();
        let (value, is_left) =
            (add("bound", bound.left.clone(), bound.right.clone()), add("is_left", boolean(true), boolean(false)));
        let is_strict = matches!(bound.comparison, Comparison::Less | Comparison::Greater);
        let order = [(value, !bound.is_upper_bound()), (is_left.clone(), is_strict)]
            .map(|(expr, descending)| SortKey { expr, descending, nulls_first: true });
        let frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Rows(0), exclude: FrameExclusion::NoOthers };
        let calls = calls.into_iter().map(|(column, AggregateCall { function, args, filter, ty, .. })| {
            let filter = Some(add("counts", boolean(false), filter.unwrap_or(boolean(true))));
            let args = args.into_iter().map(|arg| add("value", null(arg.ty.clone()), arg)).collect();
            (column, WindowCall { function, args, filter, frame: frame.clone(), ty })
        });
        let calls = calls.collect();

        let strict = pairing.keys.iter().chain([&bound]).filter(|test| test.comparison != Comparison::Same);
        let right = filter(pairing.right.clone(), strict.map(|test| not(is_null(test.right.clone()))).collect());
        let mut inputs = Vec::new();
        for (plan, values) in [pairing.left.clone(), right].into_iter().zip(rows.values) {
            let values: Vec<_> = values.into_iter().map(|value| self.context.define("value", value)).collect();
            let columns = values.iter().map(|(column, _)| *column).collect();
            inputs.push(self.context.refreshed(Relation { plan: map(plan, values), columns })?);
        }
        let input = Box::new(union_all(inputs, rows.columns));
        Ok(filter(Plan::Window { input, partition, order: order.into(), calls }, vec![is_left]))
    }
}

/// The columns of a union of the two sides, and their values in the left rows and in the right ones.
struct Interleaving {
    columns: Vec<ColumnId>,
    values: [Vec<Expr>; 2],
}

impl Interleaving {
    fn push(&mut self, column: ColumnId, left: Expr, right: Expr) {
        self.columns.push(column);
        self.values[0].push(left);
        self.values[1].push(right);
    }
}
