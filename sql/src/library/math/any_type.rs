//! Functions over values of any type.

use std::cmp::Ordering;

use crate::compare::{compare, require_order};
use crate::function::{Argument, Call, Function, Param, Returns};
use crate::{Datum, Result, Type, io};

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
    table.extend(over_any.map(|function| function.variadic().called_on_null()));
    table.push(Function::scalar(
        "pg_input_is_valid",
        [Type::Text, Type::Text],
        Type::Bool,
        "Whether the text is valid input for the named type.",
        input_is_valid,
    ));
}

fn ordered_type(args: &[Argument]) -> Result<Type> {
    require_order(&args[0].ty)?;
    Ok(args[0].ty.clone())
}

fn pick<'a>(call: &Call<'a>, wanted: Ordering) -> Result<Datum<'a>> {
    let values = call.args.iter().filter_map(|value| value.non_null());
    Ok(values.reduce(|best, next| if compare(call.returns, next, best) == wanted { next } else { best }).into())
}

fn count_nulls(call: &Call) -> i64 {
    call.args.iter().filter(|value| value.is_null()).count() as i64
}

fn input_is_valid<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (text, mut ty) = (call.text(0), Type::from_name(call.text(1))?);
    if ty.element().is_some() {
        ty = (1..io::array_literal_depth(text)).fold(ty, |ty, _| Type::array(ty));
    }
    let valid = match ty {
        Type::Varchar(Some(length)) | Type::Char(Some(length)) => {
            text.trim_end_matches(' ').chars().count() <= length as usize
        }
        _ => io::parse_text(&ty, text, call.env, call.arena).is_ok(),
    };
    Ok(valid.into())
}
