//! Picks one overload for a call, by the rules of PostgreSQL's chapter on type conversion.

use super::{Argument, FunctionId};
use crate::{Dialect, Result, Type};

#[derive(Clone, Debug)]
pub struct Resolved {
    pub function: FunctionId,
    /// The type that each argument must be cast to. Any beyond the given arguments are for defaults.
    pub params: Vec<Type>,
    pub returns: Type,
}

/// Fails with 42883 if nothing fits and with 42725 if several fit equally.
pub fn resolve(name: &str, args: &[Argument], dialect: Dialect) -> Result<Resolved> {
    todo!("{name} {args:?} {dialect:?}")
}
