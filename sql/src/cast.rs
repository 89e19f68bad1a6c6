//! Which types convert to which, and the conversions.

use crate::Type;
use crate::function::Kernel;

/// Where a cast is allowed without being written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

/// The weakest context in which `from` converts to `to`, or `None` if it never does.
pub fn coercion(from: &Type, to: &Type) -> Option<Coercion> {
    todo!("{from} {to}")
}

/// The strict kernel that converts its one argument to the call's result type.
pub fn kernel(from: &Type, to: &Type) -> Kernel {
    todo!("{from} {to}")
}

/// The type of `CASE`, `COALESCE`, `UNION`, `VALUES` or `ARRAY[…]` over these types.
/// Each value keeps its printed form, so decimals of different scales give `Numeric`.
pub fn common_type(types: &[Type]) -> Option<Type> {
    todo!("{types:?}")
}

/// The one type that both sides of a comparison are cast to, or `None` if PostgreSQL has no such operator.
/// Decimals and integers meet at a `Decimal` wherever 38 digits hold both.
pub fn comparison_type(left: &Type, right: &Type) -> Option<Type> {
    todo!("{left} {right}")
}
