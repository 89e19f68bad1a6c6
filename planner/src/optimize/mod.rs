//! Rewrites a bound query and chooses how to run it.

use wimble_sql::{Env, Result, SqlError};

use crate::catalog::Statistics;
use crate::logical::Query;
use crate::physical::PhysicalPlan;

pub fn plan(_query: Query, _statistics: &dyn Statistics, _env: &Env) -> Result<PhysicalPlan> {
    Err(SqlError::unsupported("planning"))
}
