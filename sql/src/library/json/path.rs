//! The operators and functions that evaluate an SQL/JSON path.

use std::cell::Cell;

use super::jsonb;
use crate::Type::{Bool, JsonPath};
use crate::function::{Body, Call, Function, Rows};
use crate::json::path::{Path, Query, Stop};
use crate::json::{Builder, Jsonb, Kind};
use crate::{Datum, Result, Type, bail, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::scalar("@?", [Type::Jsonb, JsonPath], Bool, "Whether a path finds anything.", exists::<false>),
        Function::scalar(
            "@@",
            [Type::Jsonb, JsonPath],
            Bool,
            "The outcome of a path that is a predicate.",
            matches::<false>,
        ),
    ]);
    declare_family::<false>(
        table,
        [
            "jsonb_path_exists",
            "jsonb_path_match",
            "jsonb_path_query",
            "jsonb_path_query_array",
            "jsonb_path_query_first",
        ],
    );
    declare_family::<true>(
        table,
        [
            "jsonb_path_exists_tz",
            "jsonb_path_match_tz",
            "jsonb_path_query_tz",
            "jsonb_path_query_array_tz",
            "jsonb_path_query_first_tz",
        ],
    );
}

/// `ZONED` says whether comparisons and methods may use the session's time zone.
fn declare_family<const ZONED: bool>(table: &mut Vec<Function>, names: [&'static str; 5]) {
    let family = [
        (Bool, Body::Scalar(exists::<ZONED>), "Whether a path finds anything."),
        (Bool, Body::Scalar(matches::<ZONED>), "The outcome of a path that is a predicate."),
        (Type::Jsonb, Body::Set(query::<ZONED>), "A row for each item that a path finds."),
        (Type::Jsonb, Body::Scalar(query_array::<ZONED>), "An array of the items that a path finds."),
        (Type::Jsonb, Body::Scalar(query_first::<ZONED>), "The first item that a path finds."),
    ];
    table.extend(names.into_iter().zip(family).map(|(name, (returns, body, doc))| {
        Function::new(name, [Type::Jsonb, JsonPath, Type::Jsonb, Bool], returns, body, doc)
            .named(&["target", "path", "vars", "silent"])
            .defaults(&["{}", "false"])
    }));
}

/// Evaluates the path in the second argument against the first, with the variables in the third.
/// The inner error is a mismatch of the value and the path, which a caller may ignore.
pub(super) fn evaluate<T>(
    call: &Call,
    uses_time_zone: bool,
    run: impl FnOnce(&Query) -> Result<T, Stop>,
) -> Result<Result<T>> {
    let path = &*call.memo.get(call.text(1), || Path::parse(call.text(1)))?;
    let variables = call.args.get(2).map_or(Jsonb::NULL, |variables| Jsonb::of(*variables));
    if call.args.len() > 2 && variables.kind() != Kind::Object {
        bail!(INVALID_PARAMETER_VALUE, "\"vars\" argument is not an object");
    }
    let (root, steps) = (jsonb(call, 0), Cell::new(0));
    match run(&Query { path, root, variables, uses_time_zone, env: call.env, arena: call.arena, steps }) {
        Ok(outcome) => Ok(Ok(outcome)),
        Err(Stop::Mismatch(error)) => Ok(Err(error)),
        Err(Stop::Fatal(error)) => Err(error),
        Err(Stop::Found) => unreachable!("whoever stops a search handles the stop"),
    }
}

/// Appends the items found, those before a mismatch too.
pub(super) fn find_all<'a>(call: &Call<'a>, uses_time_zone: bool, found: &mut Vec<Jsonb<'a>>) -> Result<Result<()>> {
    evaluate(call, uses_time_zone, |query| {
        query.for_each(|item| found.push(Jsonb::of(item.datum().copy_to(call.arena))))
    })
}

/// The operators are always silent.
fn unless_silent<T>(call: &Call, outcome: Result<T>) -> Result<Option<T>> {
    if call.args.get(3).is_none_or(|silent| silent.bool()) { Ok(outcome.ok()) } else { outcome.map(Some) }
}

fn items<'a>(call: &Call<'a>, uses_time_zone: bool) -> Result<Vec<Jsonb<'a>>> {
    let mut found = Vec::new();
    unless_silent(call, find_all(call, uses_time_zone, &mut found)?)?;
    Ok(found)
}

fn exists<'a, const ZONED: bool>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(unless_silent(call, evaluate(call, ZONED, |query| query.finds_any())?)?.into())
}

fn matches<'a, const ZONED: bool>(call: &Call<'a>) -> Result<Datum<'a>> {
    let outcome = match items(call, ZONED)?[..] {
        [only] if matches!(only.kind(), Kind::Bool | Kind::Null) => Ok(only.as_bool()),
        _ => Err(error!(SINGLETON_SQL_JSON_ITEM_REQUIRED, "single boolean result is expected")),
    };
    Ok(unless_silent(call, outcome)?.into())
}

fn query<'a, const ZONED: bool>(call: &Call<'a>) -> Result<Rows<'a>> {
    Ok(Box::new(items(call, ZONED)?.into_iter().map(|item| Ok(item.datum()))))
}

fn query_array<'a, const ZONED: bool>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(Builder::default().array(items(call, ZONED)?).finish(call.arena)?.datum())
}

fn query_first<'a, const ZONED: bool>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(items(call, ZONED)?.first().map(|item| item.datum()).into())
}
