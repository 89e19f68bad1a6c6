//! The aggregates that gather rows into a JSON array or object.

use std::any::Any;

use super::build::{require_unique_keys, write_member};
use super::{name_for, result};
use crate::function::{Accumulator, Body, Call, Function, Param};
use crate::json::to_json;
use crate::{Datum, Result, Type, check_size};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Type::Json, Type::Jsonb] {
        let mut add = |json, jsonb, arguments, doc, start| {
            let (name, params) =
                (name_for(&ty, json, jsonb), if arguments == 1 { vec![Param::Element] } else { vec![Param::Any; 2] });
            table.push(Function::new(name, params, ty.clone(), Body::Aggregate(start), doc).called_on_null());
        };
        add("json_agg", "jsonb_agg", 1, "Gathers values into an array.", start::<false, false>);
        add("json_agg_strict", "jsonb_agg_strict", 1, "Gathers values that are not NULL.", start::<true, false>);
        add("json_object_agg", "jsonb_object_agg", 2, "Gathers keys and values into an object.", start::<false, false>);
        let doc = "Gathers the members whose values are not NULL.";
        add("json_object_agg_strict", "jsonb_object_agg_strict", 2, doc, start::<true, false>);
        let doc = "Gathers members, and fails if a key repeats.";
        add("json_object_agg_unique", "jsonb_object_agg_unique", 2, doc, start::<false, true>);
        let doc = "Gathers the members whose values are not NULL, and fails if a key repeats.";
        add("json_object_agg_unique_strict", "jsonb_object_agg_unique_strict", 2, doc, start::<true, true>);
    }
    let standard = |name, arguments, doc, start| {
        Function::new(name, vec![Param::Any; arguments], Type::Json, Body::Aggregate(start), doc).called_on_null()
    };
    table.extend([
        standard("json_arrayagg", 1, "Gathers values that are not NULL into an array.", start::<true, false>),
        standard("json_objectagg", 2, "Gathers `key : value` into an object.", start::<false, false>),
    ]);
}

fn start<const OMITS_NULLS: bool, const IS_UNIQUE: bool>() -> Box<dyn Accumulator> {
    Box::new(Gatherer { omits_nulls: OMITS_NULLS, is_unique: IS_UNIQUE, ..Gatherer::default() })
}

#[derive(Default)]
struct Gatherer {
    omits_nulls: bool,
    is_unique: bool,
    has_rows: bool,
    /// The items or members, each after a separator.
    text: Vec<u8>,
    /// The members that were left out, whose keys still count as taken.
    omitted: Vec<u8>,
}

const SEPARATOR: &[u8] = b", ";
/// PostgreSQL starts a line for each row or array after the first.
const LINE_BREAK: &[u8] = b"\n ";

impl Accumulator for Gatherer {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.has_rows = true;
        let is_omitted = self.omits_nulls && call.args.last().is_some_and(|value| value.is_null());
        if is_omitted && !self.is_unique && !(call.args.len() == 2 && call.args[0].is_null()) {
            return Ok(());
        }
        let out = if is_omitted { &mut self.omitted } else { &mut self.text };
        out.extend_from_slice(SEPARATOR);
        let ([ty], [value]) = (call.types, call.args) else { return write_member(call, call.types, call.args, out) };
        if !value.is_null() && matches!(ty, Type::Array(_) | Type::Row(_)) {
            out.extend_from_slice(LINE_BREAK);
        }
        to_json(ty, *value, call.env, out);
        check_size(out.len()).map(drop)
    }

    fn merge(&mut self, later: &dyn Accumulator) -> Result<()> {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("accumulators of one function have one type");
        check_size(self.text.len() + later.text.len())?;
        self.has_rows |= later.has_rows;
        self.text.extend_from_slice(&later.text);
        self.omitted.extend_from_slice(&later.omitted);
        Ok(())
    }

    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        if !self.has_rows {
            return Ok(Datum::Null);
        }
        if self.is_unique {
            require_unique_keys(&[b"{", &self.text[..], &self.omitted, b"}"].concat(), false)?;
        }
        let body = self.text.strip_prefix(SEPARATOR).unwrap_or_default();
        let body = body.strip_prefix(LINE_BREAK).unwrap_or(body);
        result(call, &if call.types.len() == 1 { [b"[", body, b"]"] } else { [b"{ ", body, b" }"] }.concat())
    }
}
