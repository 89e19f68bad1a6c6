//! Joins an array's elements into text.

use super::elements;
use crate::Type::Text;
use crate::function::{Call, Function, Param};
use crate::{Datum, Result, check_size, io};

pub(super) fn declare(table: &mut Vec<Function>) {
    for count in [2, 3] {
        let params = [Param::Array, Text.into(), Text.into()].into_iter().take(count);
        let doc = "Joins the elements with a delimiter. NULLs are left out, or written as the third argument.";
        table.push(Function::scalar("array_to_string", params, Text, doc, array_to_string).called_on_null());
    }
}

fn array_to_string<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (Some(array), Some(delimiter)) = (call.args[0].non_null(), call.args[1].non_null()) else {
        return Ok(Datum::Null);
    };
    let (ty, for_null) = (call.types[0].leaf(), call.args.get(2).and_then(|text| text.non_null()));
    let written = elements(&call.types[0], array).filter(|element| !element.is_null() || for_null.is_some());
    call.build_text(|out| {
        for (index, element) in written.enumerate() {
            if index > 0 {
                out.extend_from_slice(delimiter.bytes());
            }
            match for_null {
                Some(text) if element.is_null() => out.extend_from_slice(text.bytes()),
                _ => io::write_text(ty, element, call.env, out),
            }
            check_size(out.len())?;
        }
        Ok(())
    })
}
