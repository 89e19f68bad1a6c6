//! `to_char` and `to_number` with templates such as `9,990.00`, in the C locale.

mod digits;
mod read;
mod roman;
mod template;
mod write;

use std::cell::Ref;

use template::Template;

use crate::Type::{Float4, Float8, Int4, Int8, Numeric, Text};
use crate::function::{Call, Function};
use crate::{Datum, Result};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Int4, Int8, Float4, Float8, Numeric] {
        table.push(Function::scalar("to_char", [ty, Text], Text, "Writes a number by a template.", |call| {
            call.build_text(|out| write::write(call, &*template(call)?, out))
        }));
    }
    table.push(Function::scalar("to_number", [Text, Text], Numeric, "Reads a number by a template.", |call| {
        if call.text(1).is_empty() {
            return Ok(Datum::Null);
        }
        call.new_numeric(&read::read(call.text(0), &*template(call)?)?)
    }));
}

fn template<'a>(call: &Call<'a>) -> Result<Ref<'a, Template>> {
    call.memo.get(call.text(1), || Template::parse(call.text(1)))
}
