//! Rewrites a bound query and chooses how to run it. [`plan`] lists the passes in their order.
//!
//! A rewrite rests only on the form of the query. Statistics choose among plans that all give the same answer.

mod aggregates;
mod bounds;
mod context;
mod ctes;
pub mod distribute;
mod estimate;
mod external;
mod facts;
mod implied;
mod join_order;
mod narrowing;
mod operators;
mod order;
mod pairs;
mod prune;
mod pushdown;
mod quotients;
mod remote;
mod runtime_filters;
mod scales;
mod set_operations;
mod sharing;
mod simplify;
mod unnest;

use wimble_sql::{Env, Result};

use self::context::Context;
use self::estimate::Estimator;
pub(crate) use self::facts::{is_null_with, order_of, size};
use crate::build;
use crate::catalog::Statistics;
use crate::expr::{ColumnId, Columns};
use crate::logical::{Plan, Query};
use crate::physical::{Fragment, PhysicalPlan};

pub fn plan(query: Query, statistics: &dyn Statistics, env: &Env) -> Result<PhysicalPlan> {
    Ok(finish(choose_plan(query, statistics, env, |_, _| ())?, statistics))
}

/// `look` is shown the last logical plan, and its output.
pub(crate) fn choose_plan(
    query: Query,
    statistics: &dyn Statistics,
    env: &Env,
    look: impl FnOnce(&Plan, &[ColumnId]),
) -> Result<PhysicalPlan> {
    let Query { mut plan, output, columns } = query;
    let mut output: Vec<_> = output.into_iter().map(|(_, column)| column).collect();
    let mut context = Context::new(columns, env, &plan);

    // Down to a few kinds of node, with no subqueries.
    simplify::simplify_plan(&mut plan, env);
    plan.rewrite(&mut |plan| ctes::inline(plan, &mut context))?;
    plan.rewrite(&mut |plan| {
        set_operations::lower(plan, &mut context)?;
        aggregates::grouping_sets::lower(plan, &mut context)
    })?;
    plan.rewrite(&mut |plan| unnest::unnest(plan, &mut context))?;
    tidy(&mut plan, &mut output, &mut context)?;
    simplify::raise_constant_errors(&plan, env)?;
    order::drop_needless_sorts(&mut plan, true);

    // Rewrites that always pay.
    pushdown::push_filters(&mut plan, &mut context);
    tidy(&mut plan, &mut output, &mut context)?;
    plan.rewrite(&mut |plan| aggregates::simplify_calls(plan, &mut context))?;
    tidy(&mut plan, &mut output, &mut context)?;
    scales::use_decimals(&mut plan, &mut context)?;
    tidy(&mut plan, &mut output, &mut context)?;
    sharing::share(&mut plan, &mut context);
    plan.rewrite(&mut |plan| aggregates::distinct::lower(plan, &mut context))?;
    tidy(&mut plan, &mut output, &mut context)?;
    plan.update(join_order::lift_maps);

    // Choices by cost.
    let mut estimator = Estimator::new(statistics, env);
    estimator.survey(&plan, &output, &context.columns);
    join_order::order_joins(&mut plan, &mut estimator, &context);
    env.cancel.check()?;
    pairs::avoid(&mut plan, &mut estimator, &mut context)?;
    plan.rewrite(&mut |plan| aggregates::eager::group_early(plan, &mut estimator, &mut context))?;
    plan.rewrite(&mut |plan| bounds::round_bounds(plan, &mut estimator, &mut context))?;
    plan.update(|plan| external::lift_calls(plan, &mut context));
    look(&plan, &output);
    Ok(PhysicalPlan { root: operators::choose(plan, output, &mut estimator)?, columns: context.columns })
}

/// For a logical plan that has had its rewrites.
pub(crate) fn choose_operators(
    plan: Plan,
    output: Vec<ColumnId>,
    columns: &Columns,
    statistics: &dyn Statistics,
    env: &Env,
) -> Result<Fragment> {
    let mut estimator = Estimator::new(statistics, env);
    estimator.survey(&plan, &output, columns);
    operators::choose(plan, output, &mut estimator)
}

pub(crate) fn finish(mut plan: PhysicalPlan, statistics: &dyn Statistics) -> PhysicalPlan {
    runtime_filters::add(&mut plan.root);
    remote::push(&mut plan.root, statistics);
    plan
}

fn tidy(plan: &mut Plan, output: &mut [ColumnId], context: &mut Context) -> Result<()> {
    prune::use_sources(plan, output, &mut context.columns);
    prune::prune(plan, output);
    context.env.cancel.check()
}
