//! Golden plans, one for each rewrite. `UPDATE_EXPECT=1` rewrites them; read the diff.

mod aggregates;
mod binding;
mod catalog;
mod distribution;
mod joins;
mod limits;
mod pairs;
mod parsing;
mod predicates;
mod unnesting;

use expect_test::Expect;
use wimble_planner::bind::{Parameters, bind};
use wimble_planner::parse::{Statement, parse};
use wimble_planner::physical::PhysicalPlan;
use wimble_planner::{explain, optimize};
use wimble_sql::{Env, Result};

use crate::catalog::Shop;

fn plan(sql: &str) -> Result<PhysicalPlan> {
    let env = Env::default();
    let [Statement::Query(query)] = &parse(sql, env.dialect)?[..] else { panic!("not one query: {sql}") };
    optimize::plan(bind(query, &Shop, &env, Parameters::Values(&[]))?.query, &Shop, &env)
}

/// Compares the plan without its row estimates, which would change with every change to a formula.
#[track_caller]
fn check(sql: &str, expected: Expect) {
    let plan = plan(sql).unwrap();
    let text = explain::render(&plan, None);
    let lines = text.lines().map(|line| format!("{}\n", line.split("  (rows=").next().unwrap()));
    expected.assert_eq(&lines.collect::<String>());

    let copy: PhysicalPlan = serde_json::from_str(&serde_json::to_string(&plan).unwrap()).unwrap();
    assert_eq!(explain::render(&copy, None), text, "the plan changed when it was serialized");
}
