//! Reads dates, times and intervals.

use crate::{Datum, Env, Result, SqlError, Type};

pub fn parse_text(ty: &Type, _text: &str, _env: &Env) -> Result<Datum<'static>> {
    Err(SqlError::unsupported(format_args!("reading {ty}")))
}
