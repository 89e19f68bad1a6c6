//! Calls of aggregates. One belongs to the innermost query whose columns it names, which may be an enclosing one.

use wimble_sql::function::{self, Body, FunctionId};
use wimble_sql::{Result, Type, bail, error};

use super::call::Call;
use super::scope::Clause;
use super::{Binder, build, coerce};
use crate::expr::{AggregateCall, ColumnId, Expr, SortKey};
use crate::parse::ast;

/// `grouping()` gives a bit for each argument, in an `integer`.
const GROUPING_ARGUMENTS_MAX: usize = 31;

impl Binder<'_> {
    /// `first_reference` is where the call's arguments start among the references.
    pub(super) fn aggregate(
        &mut self,
        call: &Call,
        (function, args, ty): (FunctionId, Vec<Expr>, Type),
        first_reference: usize,
    ) -> Result<Expr> {
        require_star(call, &args)?;
        let mut order = self.sort_keys(call.order)?;
        if call.distinct {
            args.iter().try_for_each(|arg| coerce::require_comparable(&arg.ty, "equality"))?;
            if !order.iter().all(|key| args.iter().any(|arg| arg.is_like(&key.expr) || is_cast_of(arg, &key.expr))) {
                bail!(
                    INVALID_COLUMN_REFERENCE,
                    "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
                );
            }
            // PostgreSQL finds the distinct values by sorting them, and queries rely on the order that results.
            if order.is_empty() && keeps_order(function) {
                let key = SortKey { expr: self.reuse(&args[0])?, descending: false, nulls_first: false };
                order.push(key);
            }
        }
        let filter = self.aggregate_filter(call)?;
        self.record(AggregateCall { function, args, distinct: call.distinct, filter, order, ty }, first_reference)
    }

    pub(super) fn aggregate_filter(&mut self, call: &Call) -> Result<Option<Expr>> {
        let filter = |filter| self.in_clause(Clause::Filter, |binder| binder.condition(filter, "FILTER"));
        call.filter.map(filter).transpose()
    }

    pub(super) fn ordered_set(&mut self, call: &Call, mut args: Vec<Expr>, first_reference: usize) -> Result<Expr> {
        let name = &*call.name;
        if call.distinct || !call.order.is_empty() {
            bail!(
                SYNTAX_ERROR,
                "cannot use {} with WITHIN GROUP",
                if call.distinct { "DISTINCT" } else { "multiple ORDER BY clauses" }
            );
        }
        let mut order = self.sort_keys(call.within_group)?;
        let direct = args.len();
        // The hypothetical-set aggregates are those that are window functions too.
        let is_hypothetical =
            function::overloads(name, self.dialect).any(|id| matches!(id.get().body, Body::Window(_)));
        if is_hypothetical && direct != order.len() {
            return Err(error!(UNDEFINED_FUNCTION, "function {name} does not exist for these arguments")
                .hint("The number of hypothetical direct arguments must match the number of ordering columns."));
        }
        for (index, key) in order.iter_mut().enumerate() {
            if is_hypothetical {
                let ty = coerce::common_type([&args[index], &key.expr], "WITHIN GROUP")?;
                args[index] = self.convert(args[index].clone(), &ty)?;
                key.expr = self.convert(key.expr.clone(), &ty)?;
            }
            args.push(self.reuse(&key.expr)?);
            if is_hypothetical {
                args.extend([key.descending, key.nulls_first].map(build::boolean));
            }
        }
        let (function, args, ty) = self.resolve(name, args)?;
        match function.get().body {
            Body::OrderedSet(_) => {}
            Body::Aggregate(_) => {
                bail!(WRONG_OBJECT_TYPE, "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP")
            }
            _ => bail!(WRONG_OBJECT_TYPE, "WITHIN GROUP specified, but {name} is not an aggregate function"),
        }
        self.level().direct_arguments.extend_from_slice(&args[..direct]);
        let filter = self.aggregate_filter(call)?;
        self.record(AggregateCall { function, args, distinct: false, filter, order, ty }, first_reference)
    }

    /// The level that a call belongs to, if its clause there may have one.
    fn owning_level(&self, first_reference: usize, what: &str) -> Result<usize> {
        let current = self.levels.len() - 1;
        let levels = self.references[first_reference..].iter().map(|reference| reference.level);
        let owner = levels.filter(|level| *level <= current).max().unwrap_or(current);
        match self.levels[owner].clause {
            Clause::Select | Clause::Having | Clause::WindowDefinition => Ok(owner),
            clause => bail!(GROUPING_ERROR, "{what} are not allowed in {}", clause.name()),
        }
    }

    fn record(&mut self, call: AggregateCall, first_reference: usize) -> Result<Expr> {
        let owner = self.owning_level(first_reference, "aggregate functions")?;
        for expr in call.expressions() {
            if self.calls_aggregate(owner, expr) {
                bail!(GROUPING_ERROR, "aggregate function calls cannot be nested");
            }
            if self.calls_window_function(expr) {
                bail!(GROUPING_ERROR, "aggregate function calls cannot contain window function calls");
            }
            if self.calls_set_function(expr) {
                bail!(FEATURE_NOT_SUPPORTED, "aggregate function calls cannot contain set-returning function calls");
            }
        }
        let aggregates = &mut self.levels[owner].aggregates;
        let is_volatile = call.expressions().any(Expr::is_volatile);
        let column = match aggregates.iter().find(|(_, known)| *known == call && !is_volatile) {
            Some((column, _)) => *column,
            None => {
                let column = self
                    .columns
                    .add(crate::explain::as_written(call.function.get().name, &call.args).0, call.ty.clone());
                aggregates.push((column, call));
                column
            }
        };
        Ok(self.columns.expr(column))
    }

    pub(super) fn calls_aggregate(&self, level: usize, expr: &Expr) -> bool {
        let level = &self.levels[level];
        let calls = level.aggregates.iter().map(|call| call.0).chain(level.groupings.iter().map(|call| call.0));
        uses_any(expr, calls)
    }

    pub(super) fn grouping(&mut self, args: &[&ast::Expr]) -> Result<Expr> {
        if args.len() > GROUPING_ARGUMENTS_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "GROUPING must have fewer than {} arguments", GROUPING_ARGUMENTS_MAX + 1);
        }
        let first_reference = self.references.len();
        let args = args.iter().map(|arg| self.typed(arg)).collect::<Result<Vec<_>>>()?;
        let owner = self.owning_level(first_reference, "grouping operations")?;
        let groupings = &mut self.levels[owner].groupings;
        let column = groupings.iter().find(|(_, known)| *known == args).map(|known| known.0).unwrap_or_else(|| {
            groupings.push((self.columns.add("grouping", Type::Int4), args));
            groupings[groupings.len() - 1].0
        });
        Ok(self.columns.expr(column))
    }
}

pub fn require_star(call: &Call, args: &[Expr]) -> Result<()> {
    if args.is_empty() && !call.star {
        bail!(WRONG_OBJECT_TYPE, "{}(*) must be used to call a parameterless aggregate function", call.name);
    }
    Ok(())
}

pub fn uses_any(expr: &Expr, mut columns: impl Iterator<Item = ColumnId>) -> bool {
    let mut used = None;
    columns.any(|column| used.get_or_insert_with(|| expr.columns()).contains(column))
}

/// Whether the aggregate's result shows the order of its rows.
fn keeps_order(function: FunctionId) -> bool {
    function.get().name.contains("_agg")
}

fn is_cast_of(cast: &Expr, expr: &Expr) -> bool {
    matches!(&cast.kind, crate::expr::ExprKind::Cast(inner) if **inner == *expr && inner.ty.is_string())
}
