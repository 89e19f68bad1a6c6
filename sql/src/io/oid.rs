//! The text forms of `oid`, and of the `reg` types, which are OIDs that read and print as names.

use super::{invalid_syntax, number, trim_space};
use crate::{Env, Reg, Result, Type, error};

pub(super) fn reg_text(kind: Reg, oid: u32, env: &Env) -> String {
    match oid {
        0 => "-".into(),
        _ => env.session().ok().and_then(|session| session.name_of(kind, oid)).unwrap_or_else(|| oid.to_string()),
    }
}

pub(super) fn parse_reg(kind: Reg, text: &str, env: &Env) -> Result<u32> {
    match text {
        "-" => Ok(0),
        _ if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => parse_oid(text),
        _ => env.session()?.oid_of(kind, trim_space(text)),
    }
}

/// A negative `integer` stands for the OID with the same bits.
pub(super) fn parse_oid(text: &str) -> Result<u32> {
    let number = number::parse_integer(&Type::Int8, text).map_err(|_| invalid_syntax(&Type::Oid, text))?;
    let oid = u32::try_from(number).ok().or(i32::try_from(number).ok().map(i32::cast_unsigned));
    oid.ok_or_else(|| error!(NUMERIC_VALUE_OUT_OF_RANGE, "value \"{text}\" is out of range for type oid"))
}
