//! Casts that the context calls for, and the choice of one type for several expressions.

use wimble_sql::cast::{self, Coercion};
use wimble_sql::numeric::Numeric;
use wimble_sql::{Arena, Result, SqlError, Type, Value, bail, error, io, nested};

use super::{Binder, Locate, build};
use crate::eval;
use crate::expr::{Expr, ExprKind};
use crate::parse::ast;

impl Binder<'_> {
    /// Casts to a type that the caller knows the expression converts to.
    pub(super) fn convert(&mut self, expr: Expr, ty: &Type) -> Result<Expr> {
        if expr.ty == *ty {
            return Ok(expr);
        }
        match (&expr.ty, &expr.kind) {
            (_, ExprKind::Constant(Value::Null)) => Ok(build::null(ty.clone())),
            (Type::Unknown, ExprKind::Constant(Value::Text(text))) => self.read_literal(text, ty),
            (Type::Unknown, ExprKind::Column(column)) => {
                let parameter = self.infer_parameter(*column, ty);
                self.convert(parameter, ty)
            }
            _ => Ok(self.fold(Expr { kind: ExprKind::Cast(Box::new(expr)), ty: ty.clone() })),
        }
    }

    /// As in PostgreSQL, a literal is read without a length or a scale, and then cast to one.
    fn read_literal(&mut self, text: &str, ty: &Type) -> Result<Expr> {
        let plain = ty.unconstrained();
        let position = self.literal_positions.get(text).copied().unwrap_or_default();
        let value = io::parse_text(&plain, text, self.env, &Arena::new()).at(&position)?.to_value();
        self.convert(Expr::constant(value, plain), ty)
    }

    /// Evaluates an expression whose operands are constants. One that fails is left to fail if a row reaches it.
    pub(super) fn fold(&self, expr: Expr) -> Expr {
        if expr.children().iter().all(|child| child.as_constant().is_some())
            && let Ok(value) = eval::constant(&expr, self.env)
        {
            return Expr::constant(value, expr.ty);
        }
        expr
    }

    /// Gives `None` if the context does not allow the cast.
    pub(super) fn try_coerce(&mut self, expr: Expr, ty: &Type, context: Coercion) -> Result<Option<Expr>> {
        let is_allowed = cast::coercion(&expr.ty, ty).is_some_and(|needed| needed <= context);
        is_allowed.then(|| self.convert(expr, ty)).transpose()
    }

    /// Coerces the argument of a construct, such as `LIMIT`, to the one type that it takes.
    pub(super) fn require(&mut self, expr: Expr, ty: &Type, construct: &str) -> Result<Expr> {
        let given = expr.ty.name();
        // A file's column of several types is read as the one that is needed.
        let is_loose = matches!(expr.ty, Type::Drifted | Type::Variant | Type::Mixed);
        let coerced = self.try_coerce(expr, ty, if is_loose { Coercion::Explicit } else { Coercion::Assignment })?;
        coerced.ok_or_else(|| error!(DATATYPE_MISMATCH, "argument of {construct} must be type {ty}, not type {given}"))
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let bound = self.expr(expr)?;
        if self.calls_set_function(&bound) {
            return Err(error!(DATATYPE_MISMATCH, "argument of {construct} must not return a set")).at(expr);
        }
        self.require(bound, &Type::Bool, construct).at(expr)
    }

    /// Makes text of a literal whose type nothing decided.
    pub(super) fn settle(&mut self, expr: Expr) -> Result<Expr> {
        if expr.ty == Type::Unknown { self.convert(expr, &Type::Text) } else { Ok(expr) }
    }

    pub(super) fn typed(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let bound = self.expr(expr)?;
        self.settle(bound)
    }

    /// Casts the branches of a construct such as `CASE` to their common type.
    pub(super) fn unify(&mut self, mut exprs: Vec<Expr>, construct: &str) -> Result<Vec<Expr>> {
        // An empty array has no dimensions of its own.
        let dimensions = exprs.iter().map(|expr| expr.ty.dimensions()).max().unwrap_or(0);
        for expr in exprs.iter_mut().filter(|expr| expr.ty.element().is_some()) {
            if expr.as_constant().is_some_and(|array| array.is_null() || nested::array_len(array.datum()) == 0) {
                expr.ty = super::literal::nested(expr.ty.leaf(), dimensions);
            }
        }
        let ty = common_type(&exprs, construct)?;
        exprs.into_iter().map(|expr| self.convert(expr, &ty)).collect()
    }

    /// Types a constant number by its own digits, so that arithmetic with it stays within a `Decimal`.
    pub(super) fn narrow(&mut self, expr: Expr) -> Result<Expr> {
        match expr.as_constant() {
            Some(value) if !value.is_null() && (expr.ty.is_integer() || expr.ty == Type::Numeric) => {
                number(&Numeric::from_datum(&expr.ty, value.datum()))
            }
            _ => Ok(expr),
        }
    }
}

pub fn number(value: &Numeric) -> Result<Expr> {
    let ty = value.literal_type();
    Ok(Expr::constant(value.to_typed(&ty, &Arena::new())?.to_value(), ty))
}

pub fn common_type<'a>(exprs: impl IntoIterator<Item = &'a Expr>, construct: &str) -> Result<Type> {
    let is_bare_null = |expr: &&Expr| expr.ty == Type::Unknown && expr.as_constant() == Some(&Value::Null);
    let mut types: Vec<_> = exprs.into_iter().filter(|expr| !is_bare_null(expr)).map(|expr| expr.ty.clone()).collect();
    types.dedup();
    if let Some(common) = cast::common_type(&types) {
        return Ok(common);
    }
    types.retain(|ty| *ty != Type::Unknown);
    let clash = types.iter().find(|ty| cast::common_type(&[types[0].clone(), (*ty).clone()]).is_none());
    let (first, other) = (&types[0], clash.unwrap_or(&types[types.len() - 1]));
    if first.element().is_some() && other.element().is_some() && first.dimensions() != other.dimensions() {
        return Err(SqlError::unsupported(format_args!("{construct} over arrays of different dimensions")));
    }
    // PostgreSQL finds a common type within one category of types, and only then that there is no cast to it.
    let categories: [fn(&Type) -> bool; _] = [
        |ty| ty.element().is_some(),
        |ty| ty.is_datetime() && *ty != Type::Interval,
        |ty| matches!(ty, Type::Json | Type::Jsonb | Type::Bytea | Type::Uuid),
    ];
    if categories.iter().any(|holds| holds(first) && holds(other)) {
        bail!(CANNOT_COERCE, "{construct} could not convert type {} to {}", other.name(), first.name());
    }
    bail!(DATATYPE_MISMATCH, "{construct} types {} and {} cannot be matched", first.name(), other.name())
}

/// Fails unless values of the type can be grouped and sorted. `operator` is `equality` or `ordering`.
pub fn require_comparable(ty: &Type, operator: &str) -> Result<()> {
    if cast::comparison_type(ty, ty).is_none() {
        bail!(UNDEFINED_FUNCTION, "could not identify an {operator} operator for type {}", ty.name());
    }
    Ok(())
}
