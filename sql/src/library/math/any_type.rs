//! Functions over values of any type.

use std::cmp::Ordering;

use crate::compare::{compare, require_order};
use crate::function::{Argument, Call, Function, Param, Returns};
use crate::{Datum, Field, Result, SqlError, SqlState, Type, io, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    let extreme =
        |name, doc, kernel| Function::scalar(name, [Param::Element], Returns::Computed(ordered_type), doc, kernel);
    let over_any = [
        extreme("greatest", "The largest argument that is not NULL.", |call| pick(call, Ordering::Greater)),
        extreme("least", "The smallest argument that is not NULL.", |call| pick(call, Ordering::Less)),
        Function::scalar("num_nulls", [Param::Any], Type::Int4, "Counts the arguments that are NULL.", |call| {
            Ok(count_nulls(call).into())
        }),
        Function::scalar("num_nonnulls", [Param::Any], Type::Int4, "Counts the arguments that are not NULL.", |call| {
            Ok((call.args.len() as i64 - count_nulls(call)).into())
        }),
    ];
    table.extend(over_any.map(|function| function.variadic().unifying().called_on_null()));
    table.push(Function::scalar(
        "pg_input_is_valid",
        [Type::Text, Type::Text],
        Type::Bool,
        "Whether the text is valid input for the named type.",
        |call| Ok(input_error(call)?.is_none().into()),
    ));
    let report = ["message", "detail", "hint", "sql_error_code"].map(|name| Field::new(name, Type::Text));
    let doc = "The error, if any, in reading the text as the named type.";
    table.push(Function::scalar(
        "pg_input_error_info",
        [Type::Text, Type::Text],
        Type::Row(report.into()),
        doc,
        input_error_info,
    ));
}

fn ordered_type(args: &[Argument]) -> Result<Type> {
    require_order(&args[0].ty)?;
    Ok(args[0].ty.clone())
}

#[inline]
fn pick<'a>(call: &Call<'a>, wanted: Ordering) -> Result<Datum<'a>> {
    let values = call.args.iter().filter(|value| !value.is_null());
    let best = values.reduce(|best, next| if compare(call.returns, *next, *best) == wanted { next } else { best });
    Ok(*best.unwrap_or(&Datum::Null))
}

fn count_nulls(call: &Call) -> i64 {
    call.args.iter().filter(|value| value.is_null()).count() as i64
}

fn input_error(call: &Call) -> Result<Option<SqlError>> {
    let (text, mut ty) = (call.text(0), Type::from_name(call.text(1))?);
    if ty.element().is_some() {
        ty = (1..io::array_literal_depth(text)).fold(ty, |ty, _| Type::array(ty));
    }
    match io::parse_strictly(&ty, text, call.env, call.arena) {
        Err(error) if error.state == SqlState::FEATURE_NOT_SUPPORTED => Err(error),
        outcome => Ok(outcome.err()),
    }
}

fn input_error_info<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let error = input_error(call)?;
    let parts = error.as_deref().map_or([None; 4], |error| {
        [Some(&*error.message), error.detail.as_deref(), error.hint.as_deref(), Some(error.state.0)]
    });
    Ok(nested::row(call.arena, parts.map(Datum::from)))
}
