//! Which types convert to which, and the conversions.

mod rules;

pub(crate) use rules::{Category, is_preferred};
pub use rules::{Coercion, coercion, common_type, comparison_type};

use crate::function::{Call, Kernel, Memo};
use crate::{Arena, Datum, Env, Result, Type};

/// The strict kernel that converts its one argument to the call's result type.
pub fn kernel(from: &Type, to: &Type) -> Kernel {
    todo!("{from} {to}")
}

/// Casts one value, which may be NULL.
pub fn convert<'a>(from: &Type, to: &Type, value: Datum<'a>, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    if value.is_null() || from == to {
        return Ok(value);
    }
    let call =
        Call { args: &[value], types: std::slice::from_ref(from), returns: to, env, arena, memo: &Memo::default() };
    Ok(kernel(from, to)(&call)?.copy_to(arena))
}
