//! Expressions: columns, logic and conditionals, and the choice of how to compute everything else.

use wimble_ir::Value;
use wimble_planner::expr::{ColumnId, Expr, ExprKind};
use wimble_sql::function::{Body, Volatility};
use wimble_sql::{Result, SqlError};

use super::{Pipeline, Val};
use crate::form::{Form, Nulls};

impl Pipeline {
    pub fn column(&mut self, column: ColumnId) -> Result<Val> {
        self.eval(&self.run.plan.columns.expr(column))
    }

    pub fn eval_all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Val>> {
        exprs.into_iter().map(|expr| self.eval(expr)).collect()
    }

    /// Whether the expression is true, rather than false or NULL.
    pub fn test(&mut self, predicate: &Expr) -> Result<Value> {
        let val = self.eval(predicate)?;
        Ok(self.is_true(&val))
    }

    /// Whether every predicate is true. None is tested after one has failed.
    pub fn test_all<'a>(&mut self, predicates: impl IntoIterator<Item = &'a Expr>) -> Result<Value> {
        predicates.into_iter().try_fold(self.bool(true), |passed, predicate| {
            let passes = self.guarded(passed, |p| p.test(predicate))?;
            Ok(self.and(passed, passes))
        })
    }

    pub fn eval(&mut self, expr: &Expr) -> Result<Val> {
        if let ExprKind::Constant(value) = &expr.kind {
            return Ok(self.literal(value, &expr.ty));
        }
        if let Some((val, guard)) = self.known.get(expr)
            && (guard.is_none() || *guard == self.guard)
        {
            self.guard_uses += usize::from(guard.is_some());
            let val = val.clone();
            return Ok(match &val.constant {
                Some(value) => self.literal(value, &expr.ty),
                None => self.fetch(&val),
            });
        }
        let guard_uses = self.guard_uses;
        let mut val = self.tabulate_nest(expr)?.map_or_else(|| self.compute(expr), Ok)?;
        val.form.ty = expr.ty.clone();
        if !expr.is_volatile() {
            self.known.insert(expr.clone(), (val.clone(), self.guard.filter(|_| self.guard_uses > guard_uses)));
        }
        Ok(val)
    }

    /// Emits code whose errors and calls count only for the rows where the condition holds.
    pub fn guarded<T>(&mut self, condition: Value, emit: impl FnOnce(&mut Self) -> T) -> T {
        if self.as_constant(condition) == Some(1) {
            return emit(self);
        }
        let outer = self.guard;
        self.guard = Some(self.root(outer.map_or(condition, |outer| self.and(outer.value, condition))));
        let emitted = emit(self);
        self.guard = outer;
        emitted
    }

    /// Whether the row reaches the expression at hand. Where it does not, values may be outside their ranges.
    pub(super) fn is_reached(&mut self) -> Value {
        self.guard_uses += 1;
        self.guard.map_or_else(|| self.bool(true), |guard| guard.value)
    }

    fn compute(&mut self, expr: &Expr) -> Result<Val> {
        Ok(match &expr.kind {
            ExprKind::Column(column) => {
                let unbound = || {
                    SqlError::internal(format!(
                        "the plan uses column \"{}\" where it has no value",
                        self.run.plan.columns.name(*column)
                    ))
                };
                self.bindings.get(column).cloned().ok_or_else(unbound)?(self)?
            }
            ExprKind::Call(function, args) => {
                let (function, args) = (function.get(), self.eval_all(args)?);
                let Body::Scalar(kernel) = function.body else {
                    return Err(SqlError::internal(format!("{} is not scalar", function.name)));
                };
                match self.inline_call(function.name, kernel, &args, &expr.ty)? {
                    Some(val) => val,
                    None if let Some(ordinary) = function.ordinary => self.of_floats(ordinary, kernel, &args),
                    None if function.strict && function.volatility == Volatility::Stable && !function.is_external() => {
                        self.call_pure(kernel, &args, &expr.ty)?
                    }
                    None => self.call_kernel(kernel, function.strict, &args, &expr.ty),
                }
            }
            ExprKind::Cast(operand) => {
                let operand = self.eval(operand)?;
                self.cast(operand, &expr.ty)?
            }
            ExprKind::Compare(comparison, left, right) => {
                let (left, right) = (self.eval(left)?, self.eval(right)?);
                self.compare_vals(*comparison, left, right)?
            }
            ExprKind::InList(operand, values) => {
                let operand = self.eval(operand)?;
                self.in_list(operand, values)?
            }
            ExprKind::And(operands) => self.connective(operands, false)?,
            ExprKind::Or(operands) => self.connective(operands, true)?,
            ExprKind::Not(operand) => {
                let operand = self.eval(operand)?;
                self.bool_val(self.not(self.ne(operand.data, 0)), operand.null)
            }
            ExprKind::IsNull(operand) => {
                let operand = self.eval(operand)?;
                self.bool_val(operand.null, self.bool(false))
            }
            ExprKind::Case(branches, otherwise) => self.case(branches, otherwise)?,
            ExprKind::Coalesce(operands) => self.coalesce(operands)?,
            ExprKind::Field(row, index) => {
                let row = self.eval(row)?;
                self.field(row, *index as usize, &expr.ty)?
            }
            ExprKind::Constant(_) | ExprKind::Subquery(_) => {
                return Err(SqlError::internal("the plan still has a subquery"));
            }
        })
    }

    /// `OR` if `decisive` is true, and `AND` if it is false.
    fn connective(&mut self, operands: &[Expr], decisive: bool) -> Result<Val> {
        let (mut decided, mut null) = (self.bool(false), self.bool(false));
        for operand in operands {
            let val = self.guarded(self.not(decided), |p| p.eval(operand))?;
            let matches = self.xor(self.ne(val.data, 0), i128::from(!decisive));
            decided = self.or(decided, self.and(matches, self.not(val.null)));
            null = self.or(null, val.null);
        }
        Ok(self.bool_val(self.xor(decided, i128::from(!decisive)), self.and(null, self.not(decided))))
    }

    fn case(&mut self, branches: &[(Expr, Expr)], otherwise: &Expr) -> Result<Val> {
        let (mut open, mut choices) = (self.bool(true), Vec::new());
        for (when, then) in branches {
            let holds = self.guarded(open, |p| p.test(when))?;
            choices.push((holds, self.guarded(self.and(open, holds), |p| p.eval(then))?));
            open = self.and(open, self.not(holds));
        }
        let otherwise = self.guarded(open, |p| p.eval(otherwise))?;
        Ok(self.choose(&choices, &otherwise))
    }

    fn coalesce(&mut self, operands: &[Expr]) -> Result<Val> {
        let (mut open, mut choices) = (self.bool(true), Vec::new());
        for operand in operands {
            let val = self.guarded(open, |p| p.eval(operand))?;
            open = self.and(open, val.null);
            choices.push((self.not(val.null), val));
        }
        let (_, last) = choices.pop().ok_or_else(|| SqlError::internal("COALESCE has no operand"))?;
        let chosen = self.choose(&choices, &last);
        Ok(self.val(chosen.ty(), chosen.form.repr.clone(), chosen.data, open))
    }

    /// The first value whose condition holds.
    fn choose(&mut self, choices: &[(Value, Val)], otherwise: &Val) -> Val {
        let form = choices.iter().fold(otherwise.form.clone(), |form: Form, (_, val)| form.merge(&val.form));
        let Val { mut data, mut null, .. } = self.coerce(otherwise, &form);
        for (holds, val) in choices.iter().rev() {
            let val = self.coerce(val, &form);
            if val.form.nulls != Nulls::Always {
                data = self.select(*holds, val.data, data);
            }
            null = self.select(*holds, val.null, null);
        }
        self.val(&form.ty, form.repr.clone(), data, null)
    }
}
