//! Syntax trees to typed plans, with PostgreSQL's rules for scopes, coercions and names.
//!
//! Invariants:
//! 1. Every struct of the syntax tree is taken apart in full. A clause that is not supported is an error.
//! 2. One plan node defines each column id. An expression that is needed twice goes through [`Binder::reuse`].
//! 3. No expression in the finished plan has the type `Unknown`.
//!
//! An aggregate, a window function or a set-returning function is recorded in its query's [`scope::Level`] when it is
//! met, and a column stands for it. [`select`] then stacks the plan nodes that compute those columns.

mod access;
mod aggregate;
mod build;
mod call;
mod coerce;
mod column;
mod compare;
mod conditional;
mod created;
mod cte;
mod drill_dates;
mod extremes;
mod group;
mod inline;
mod inline_schema;
mod intrinsic;
mod join;
mod json_table;
mod limit;
mod literal;
mod mentions;
mod naming;
mod order;
mod query;
mod recursion;
mod reuse;
mod scalar;
mod scope;
mod select;
mod set_operation;
mod subquery;
mod table;
mod table_function;
mod window;
mod write;

use foldhash::HashMap;
use wimble_sql::cast::Coercion;
use wimble_sql::{Dialect, Env, Result, SqlError, Type, Value, bail};

use self::cte::Cte;
use self::inline::Frame;
pub use self::inline::check_function;
pub use self::intrinsic::drill_names;
use self::literal::Placeholders;
use self::mentions::Survey;
use self::query::Literals;
use self::scope::{Clause, Level, Reference, Table};
pub use self::write::{insert, loaded_columns, named_columns, table_query};
use crate::column_set::ColumnSet;
use crate::expr::{ColumnId, Columns, Expr};
use crate::logical::Query;
use crate::parse::ast;
use crate::{Catalog, eval};

/// Joins, CTEs, views and changes of set operator in one statement. Each makes the plan a level deeper.
pub const PLAN_LEVELS_MAX: usize = 2_000;

/// Nodes of expressions that one statement may copy. `BETWEEN` and the like repeat an operand, so nesting multiplies it.
pub const COPIED_NODES_MAX: usize = 1_000_000;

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

pub fn bind(query: &ast::Query, catalog: &dyn Catalog, env: &Env, parameters: Parameters) -> Result<Bound> {
    let mut binder = Binder::new(catalog, env, parameters);
    binder.survey = Survey::of(query, catalog, env.dialect)?;
    let table = binder.query(query, Literals::Text)?;
    let table = binder.lists_of_lists_as_jsonb(table)?;
    binder.conclude(table)
}

/// Evaluates an argument of `EXECUTE` as a value of a parameter's type.
pub fn constant(expr: &ast::Expr, ty: &Type, catalog: &dyn Catalog, env: &Env) -> Result<Value> {
    let mut binder = Binder::new(catalog, env, Parameters::Values(&[]));
    let bound = binder.in_level(|binder| binder.expr_in(Clause::Parameter, expr))?;
    let given = bound.ty.clone();
    match binder.try_coerce(bound, ty, Coercion::Assignment)? {
        Some(coerced) => eval::constant(&coerced, env),
        None => bail!(DATATYPE_MISMATCH, "parameter of type {given} cannot be coerced to the expected type {ty}"),
    }
}

struct Binder<'a> {
    catalog: &'a dyn Catalog,
    env: &'a Env,
    /// The session's, but within a view.
    dialect: Dialect,
    survey: Survey,
    columns: Columns,
    placeholders: Placeholders<'a>,
    /// The queries that enclose what is being bound, outermost first.
    levels: Vec<Level>,
    /// The CTEs in scope, innermost last.
    ctes: Vec<Cte>,
    /// Every name that was resolved to a column, in order.
    references: Vec<Reference>,
    /// Where each string literal was last seen, to point at one that its type cannot read.
    literal_positions: HashMap<Box<str>, usize>,
    /// Volatile calls that a column stands for. See [`Binder::evaluate_once`].
    draws: HashMap<ColumnId, Expr>,
    /// How each column that `USING` computes comes from the two sides, which may be grouped by in its place.
    merged_columns: HashMap<ColumnId, Expr>,
    /// The columns whose precision a table or a cast declares. PostgreSQL knows that of no others.
    declared: ColumnSet,
    /// Some table has a list within a list, and so one subscript of such a value gives a list.
    reads_lists_of_lists: bool,
    /// How many `COLLATE` clauses so far have named a collation that knows only the letters of ASCII.
    ascii_collations: usize,
    cte_count: u32,
    /// The views that are being bound, innermost last.
    views: Vec<u32>,
    /// The functions whose bodies are being bound, innermost last.
    frames: Vec<Frame>,
    /// The first of those is being created.
    is_checking_function: bool,
    plan_levels: usize,
    copied_nodes: usize,
}

impl<'a> Binder<'a> {
    fn new(catalog: &'a dyn Catalog, env: &'a Env, parameters: Parameters<'a>) -> Self {
        Self {
            catalog,
            env,
            dialect: env.dialect,
            survey: Survey::default(),
            columns: Columns::default(),
            placeholders: Placeholders::new(parameters),
            levels: Vec::new(),
            ctes: Vec::new(),
            references: Vec::new(),
            literal_positions: HashMap::default(),
            draws: HashMap::default(),
            merged_columns: HashMap::default(),
            declared: ColumnSet::default(),
            reads_lists_of_lists: false,
            ascii_collations: 0,
            cte_count: 0,
            views: Vec::new(),
            frames: Vec::new(),
            is_checking_function: false,
            plan_levels: 0,
            copied_nodes: 0,
        }
    }

    fn conclude(mut self, mut table: Table) -> Result<Bound> {
        self.place_draws(&mut table.plan)?;
        let output = table.columns.into_iter().map(|column| (column.name, column.id)).collect();
        let parameter_types = self.placeholders.into_types();
        Ok(Bound { query: Query { plan: table.plan, output, columns: self.columns }, parameter_types })
    }

    fn count_plan_level(&mut self) -> Result<()> {
        self.plan_levels += 1;
        if self.plan_levels > PLAN_LEVELS_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "statement has more than {PLAN_LEVELS_MAX} joins, CTEs and set operators");
        }
        Ok(())
    }

    fn count_copies(&mut self, nodes: usize) -> Result<()> {
        self.copied_nodes += nodes;
        if self.copied_nodes > COPIED_NODES_MAX {
            bail!(STATEMENT_TOO_COMPLEX, "statement repeats more than {COPIED_NODES_MAX} operands");
        }
        Ok(())
    }
}

/// Fails on the first of these clauses that is present.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    clauses.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(SqlError::unsupported(name)))
}

trait Locate {
    /// Points an error at a place, unless it already points at one. The place is only worked out on failure.
    fn at(self, place: &impl naming::Positioned) -> Self;
}

impl<T> Locate for Result<T> {
    fn at(self, place: &impl naming::Positioned) -> Self {
        self.map_err(|error| naming::locate(error, place))
    }
}
