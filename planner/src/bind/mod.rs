//! Syntax trees to typed plans.

use wimble_sql::{Env, Result, SqlError, Type, Value};

use crate::Catalog;
use crate::logical::Query;
use crate::parse::ast;

/// What is known of `$1`, `$2`…
#[derive(Clone, Copy, Debug)]
pub enum Parameters<'a> {
    /// For Describe: the types that the client gave. Those that are `Unknown` or left out are inferred.
    /// The plan that results only describes the statement, and must not be run.
    Types(&'a [Type]),
    /// For Execute, and empty for a simple query. Each becomes a constant.
    Values(&'a [(Type, Value)]),
}

#[derive(Debug)]
pub struct Bound {
    pub query: Query,
    /// None is `Unknown`.
    pub parameter_types: Vec<Type>,
}

pub fn bind(_query: &ast::Query, _catalog: &dyn Catalog, _env: &Env, _parameters: Parameters) -> Result<Bound> {
    Err(SqlError::unsupported("binding"))
}

/// Evaluates an argument of `EXECUTE` as a value of a parameter's type.
pub fn constant(_expr: &ast::Expr, _ty: &Type, _catalog: &dyn Catalog, _env: &Env) -> Result<Value> {
    Err(SqlError::unsupported("binding"))
}
