//! The SQL standard's `JSON_EXISTS`, `JSON_VALUE` and `JSON_QUERY`. The parser turns their clauses into arguments.
//!
//! All start with the value, the path and an object of variables. A clause such as `ON ERROR` is two arguments:
//! whether to raise, and the value to give if not. That value also has the type that `RETURNING` names.

use super::path::{evaluate, find_all};
use crate::Type::{Bool, JsonPath, Jsonb, Text};
use crate::function::{Call, Function, Param, Returns};
use crate::json::{self, Builder, Document, Kind, populate};
use crate::{Datum, Result, Type, bail, error, io};

const ON_ERROR: usize = 3;
const ON_EMPTY: usize = 5;
/// For `JSON_QUERY`: `keep` or `omit` for quotes, or `conditional` or `unconditional` for a wrapper.
const STYLE: usize = 7;

pub(super) fn declare(table: &mut Vec<Function>) {
    let behavior = || [Bool.into(), Param::Any];
    let params = || [Jsonb, JsonPath, Jsonb].map(Param::Is).into_iter().chain(behavior()).chain(behavior());
    let returns = || Returns::Computed(|args| Ok(args[ON_ERROR + 1].ty.clone()));
    let functions = [
        Function::scalar("json_exists", [Jsonb, JsonPath, Jsonb, Bool, Bool], Bool, "", |call| {
            if lacks_input(call) {
                return Ok(Datum::Null);
            }
            evaluate(call, true, |query| query.finds_any())?.map(Datum::from).or_else(|error| on_error(call, error))
        }),
        Function::scalar("json_value", params(), returns(), "", |call| search(call, scalar)),
        Function::scalar("json_query", params().chain([Text.into()]), returns(), "", |call| search(call, fragment)),
    ];
    table.extend(functions.map(Function::called_on_null));
}

fn lacks_input(call: &Call) -> bool {
    call.args[0].is_null() || call.args[1].is_null()
}

fn on_error<'a>(call: &Call<'a>, error: crate::SqlError) -> Result<Datum<'a>> {
    if call.bool(ON_ERROR) { Err(error) } else { Ok(call.args[ON_ERROR + 1]) }
}

fn search<'a>(call: &Call<'a>, convert: fn(&Call<'a>, &[json::Jsonb<'a>]) -> Result<Datum<'a>>) -> Result<Datum<'a>> {
    if lacks_input(call) {
        return Ok(Datum::Null);
    }
    let mut found = Vec::new();
    match find_all(call, true, &mut found)? {
        Ok(()) if found.is_empty() && call.bool(ON_EMPTY) => {
            bail!(NO_SQL_JSON_ITEM, "no SQL/JSON item found for specified path")
        }
        Ok(()) if found.is_empty() => Ok(call.args[ON_EMPTY + 1]),
        outcome => outcome.and_then(|()| convert(call, &found)).or_else(|error| on_error(call, error)),
    }
}

fn scalar<'a>(call: &Call<'a>, found: &[json::Jsonb<'a>]) -> Result<Datum<'a>> {
    let problem = "JSON path expression in JSON_VALUE must return single scalar item";
    let &[item] = found else { bail!(MORE_THAN_ONE_SQL_JSON_ITEM, "{problem}") };
    match item.as_bool() {
        _ if !item.kind().is_scalar() => bail!(SQL_JSON_SCALAR_REQUIRED, "{problem}"),
        // A boolean reaches text by way of its SQL form.
        Some(value) if call.returns.is_string() => {
            io::parse_text(call.returns, if value { "t" } else { "f" }, call.env, call.arena)
        }
        _ => populate(call.returns, Document::Binary(item), call.env, call.arena),
    }
}

fn fragment<'a>(call: &Call<'a>, found: &[json::Jsonb<'a>]) -> Result<Datum<'a>> {
    let item = match (call.text(STYLE), found) {
        ("keep" | "omit" | "conditional", &[only]) => only,
        ("keep" | "omit", _) => {
            let problem = "JSON path expression in JSON_QUERY must return single item when no wrapper is requested";
            return Err(error!(MORE_THAN_ONE_SQL_JSON_ITEM, "{problem}")
                .hint("Use the WITH WRAPPER clause to wrap SQL/JSON items into an array."));
        }
        _ => Builder::default().array(found.iter().copied()).finish(call.arena)?,
    };
    let text = match item.as_str() {
        Some(string) if call.text(STYLE) == "omit" => string,
        _ if item.kind() != Kind::String && matches!(call.returns, Type::Array(_) | Type::Row(_)) => {
            return populate(call.returns, Document::Binary(item), call.env, call.arena);
        }
        _ if item.kind() == Kind::Null && !matches!(call.returns, Jsonb) => return Ok(Datum::Null),
        _ => Document::Binary(item).to_json(call.arena)?,
    };
    io::parse_strictly(call.returns, text, call.env, call.arena)
}
