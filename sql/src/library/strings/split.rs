//! Splitting text at a delimiter.

use super::split;
use crate::Type::{Int4, Text};
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let doc = "The nth field between delimiters, counted from the end if n is negative.";
    table.push(Function::scalar("split_part", [Text, Text, Int4], Text, doc, split_part));
    for params in [vec![Text; 2], vec![Text; 3]] {
        let doc = "Splits at a delimiter. Fields equal to the third argument become NULL.";
        table.extend([
            Function::scalar("string_to_array", params.clone(), Type::array(Text), doc, |call| {
                if call.args[0].is_null() { Ok(Datum::Null) } else { call.new_array(fields(call)) }
            })
            .called_on_null(),
            Function::set("string_to_table", params, Text, doc, |call| Ok(Box::new(fields(call).map(Ok))))
                .called_on_null(),
        ]);
    }
}

fn split_part<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (text, delimiter, position) = (call.text(0), call.text(1), call.int(2));
    let index = match position {
        0 => bail!(INVALID_PARAMETER_VALUE, "field position must not be zero"),
        1.. => Some(position as usize - 1),
        _ if delimiter.is_empty() => (position == -1).then_some(0),
        _ => split(text, delimiter).count().checked_sub(-position as usize),
    };
    let field = index.and_then(|index| match delimiter.as_bytes() {
        [] => (index == 0).then_some(text),
        _ => split(text, delimiter).nth(index),
    });
    Ok(field.unwrap_or("").into())
}

fn fields<'a>(call: &Call<'a>) -> impl Iterator<Item = Datum<'a>> + use<'a> {
    let fields: Box<dyn Iterator<Item = &'a str>> = match (call.args[0], call.args[1]) {
        (Datum::Null | Datum::Text(""), _) => Box::new(std::iter::empty()),
        (text, Datum::Null) => Box::new(text.text().split_inclusive(|_| true)),
        (text, Datum::Text("")) => Box::new(std::iter::once(text.text())),
        (text, delimiter) => Box::new(split(text.text(), delimiter.text())),
    };
    let null = call.args.get(2).copied();
    fields.map(Datum::Text).map(move |field| if Some(field) == null { Datum::Null } else { field })
}
