//! Sends each kind of expression to the code that binds it.

use wimble_sql::{Result, SqlError, Type, bail};

use super::compare::Operand;
use super::scope::Clause;
use super::{Binder, Locate, build};
use crate::expr::{Comparison, Expr};
use crate::parse::{Name, ast, form};

/// The collations that sort by code point, as Wimble does.
const COLLATIONS: [&str; 7] = ["default", "C", "POSIX", "ucs_basic", "C.utf8", "C.UTF-8", "pg_c_utf8"];

impl Binder<'_> {
    /// The result's type may be `Unknown`, for the context to decide.
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.dispatch(expr).at(expr)
    }

    pub(super) fn expr_in(&mut self, clause: Clause, expr: &ast::Expr) -> Result<Expr> {
        self.in_clause(clause, |binder| binder.expr(expr))
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn dispatch(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        match expr {
            Identifier(name) => self.column(std::slice::from_ref(name)),
            CompoundIdentifier(names) => self.column(names),
            QualifiedWildcard(name, _) => self.whole_row(name),
            CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Value(literal) => self.literal(literal),
            Nested(inner) | Named { expr: inner, name: _ } => self.expr(inner),
            Function(function) => self.function(function),
            Cast { kind: ast::CastKind::Cast, expr, data_type, format: None } => self.written_cast(expr, data_type),
            Array(array) => self.array(&array.elem, None),
            Tuple(_) => self.operand(expr).and_then(|row| self.whole(row)),
            Collate { expr, collation } => self.collate(expr, collation),
            Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            IsNull(operand) => self.null_test(operand, true),
            IsNotNull(operand) => self.null_test(operand, false),
            IsTrue(operand) => self.truth_test(operand, Some(true), "IS TRUE"),
            IsFalse(operand) => self.truth_test(operand, Some(false), "IS FALSE"),
            IsUnknown(operand) => self.truth_test(operand, None, "IS UNKNOWN"),
            IsNotTrue(operand) => self.truth_test(operand, Some(true), "IS NOT TRUE").map(build::not),
            IsNotFalse(operand) => self.truth_test(operand, Some(false), "IS NOT FALSE").map(build::not),
            IsNotUnknown(operand) => self.truth_test(operand, None, "IS NOT UNKNOWN").map(build::not),
            IsDistinctFrom(left, right) => self.comparison(Comparison::Same, left, right).map(build::not),
            InList { expr, list, negated } => Ok(build::not_if(*negated, self.in_list(expr, list)?)),
            InSubquery { expr, subquery, negated } => {
                Ok(build::not_if(*negated, self.any_of_query(expr, "=", false, subquery)?))
            }
            AnyOp { left, compare_op: ast::BinaryOperator::Custom(symbol), right, is_some: _ } => {
                self.any(left, symbol, false, right)
            }
            AllOp { left, compare_op: ast::BinaryOperator::Custom(symbol), right } => {
                self.any(left, symbol, true, right).map(build::not)
            }
            Exists { subquery, negated } => Ok(build::not_if(*negated, self.exists(subquery)?)),
            Subquery(query) => self.scalar_subquery(query),
            other => Err(SqlError::unsupported(format_args!("the expression {other}"))),
        }
    }

    fn collate(&mut self, expr: &ast::Expr, collation: &ast::ObjectName) -> Result<Expr> {
        let bound = self.expr(expr)?;
        if !bound.ty.leaf().is_string() && bound.ty != Type::Unknown {
            bail!(DATATYPE_MISMATCH, "collations are not supported by type {}", bound.ty.name());
        }
        let name = form::parts(collation).last().map(|name| Name::from(*name).folded()).unwrap_or_default();
        if !COLLATIONS.contains(&&*name) {
            let error = SqlError::unsupported(format_args!("the collation \"{name}\""));
            return Err(error.hint("Text sorts by code point.")).at(collation);
        }
        self.ascii_collations += usize::from(matches!(&*name, "C" | "POSIX" | "ucs_basic"));
        Ok(bound)
    }

    /// A row is null if all its fields are, and not null if none is.
    fn null_test(&mut self, operand: &ast::Expr, is_null: bool) -> Result<Expr> {
        let items = match self.operand(operand)? {
            Operand::Scalar(row) if matches!(row.ty, Type::Row(_)) => self.fields(row)?,
            Operand::Scalar(scalar) => vec![scalar],
            Operand::Row(items) => items,
        };
        let tests = items.into_iter().map(|item| Ok(build::not_if(!is_null, build::is_null(self.settle(item)?))));
        Ok(build::and(tests.collect::<Result<_>>()?))
    }

    fn truth_test(&mut self, operand: &ast::Expr, truth: Option<bool>, construct: &str) -> Result<Expr> {
        let operand = self.condition(operand, construct)?;
        Ok(match truth {
            Some(truth) => build::is_true(build::not_if(!truth, operand)),
            None => build::is_null(operand),
        })
    }
}
