//! `CASE`, `COALESCE` and `NULLIF`, which evaluate only the operands that they need.

use wimble_sql::{Result, Type, bail};

use super::{Binder, Locate, build};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::parse::ast;

impl Binder<'_> {
    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let mut operand = operand.map(|operand| self.typed(operand)).transpose()?;
        operand.iter_mut().for_each(|operand| self.evaluate_once(operand));
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for ast::CaseWhen { condition, result } in branches {
            conditions.push(match &operand {
                Some(operand) => {
                    let (operand, value) = (self.reuse(operand)?, self.expr(condition)?);
                    self.compare(Comparison::Eq, operand, value).at(condition)?
                }
                None => self.condition(condition, "CASE/WHEN")?,
            });
            results.push(self.expr(result)?);
        }
        // PostgreSQL weighs the type of `ELSE` first.
        results.insert(0, otherwise.map_or(Ok(build::null(Type::Unknown)), |otherwise| self.expr(otherwise))?);
        let mut results = self.unify(results, "CASE")?;
        let otherwise = results.remove(0);
        let case = build::case(conditions.into_iter().zip(results).collect(), otherwise);
        self.refuse_set_calls(&case, "CASE")?;
        Ok(case)
    }

    pub(super) fn coalesce(&mut self, args: &[&ast::Expr]) -> Result<Expr> {
        let args = self.exprs(args.iter().copied())?;
        let args = self.unify(args, "COALESCE")?;
        let coalesce = Expr { ty: args[0].ty.clone(), kind: ExprKind::Coalesce(args) };
        self.refuse_set_calls(&coalesce, "COALESCE")?;
        Ok(coalesce)
    }

    pub(super) fn nullif(&mut self, value: &ast::Expr, other: &ast::Expr) -> Result<Expr> {
        let (mut value, other) = (self.expr(value)?, self.expr(other)?);
        self.evaluate_once(&mut value);
        // The result is the first operand as its `=` takes it, and some take two different types.
        let compared = super::compare::comparison_type(Comparison::Eq, &value.ty, &other.ty)?;
        let families: [fn(&Type) -> bool; _] = [Type::is_integer, Type::is_float, Type::is_numeric, |ty| {
            matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz)
        }];
        let is_kept = (other.ty == Type::Unknown && matches!(value.ty, Type::Name | Type::InternalChar))
            || families.iter().any(|family| family(&value.ty) && family(&compared))
            || value.ty.oid() == compared.oid();
        let ty = match value.ty.as_decimal() {
            _ if is_kept && value.ty != Type::Unknown => value.ty.clone(),
            Some(decimal) if compared.is_numeric() => decimal,
            _ => compared,
        };
        let copy = self.reuse(&value)?;
        let equal = self.compare(Comparison::Eq, copy, other)?;
        Ok(build::case(vec![(equal, build::null(ty.clone()))], self.convert(value, &ty)?))
    }

    fn refuse_set_calls(&mut self, expr: &Expr, construct: &str) -> Result<()> {
        if self.calls_set_function(expr) {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {construct}");
        }
        Ok(())
    }
}
