//! `array_agg` and `string_agg`.

use super::{Start, State, start};
use crate::function::{Body, Call, Function, Param, Returns};
use crate::nested::{ArrayBuilder, array_items, array_len};
use crate::{Datum, Result, Type, bail, check_gathered};

pub(super) fn declare(table: &mut Vec<Function>) {
    let doc = "The values as an array, NULLs included.";
    let array: Start = || start(Items::finish);
    table.push(
        Function::new("array_agg", [Param::Element], Returns::Array, Body::Aggregate(array), doc).called_on_null(),
    );
    for ty in [Type::Text, Type::Bytea] {
        let doc = "Joins the values, with the second argument before each but the first.";
        table.push(Function::new(
            "string_agg",
            [ty.clone(), ty.clone()],
            ty,
            Body::Aggregate(|| start(Joined::finish)),
            doc,
        ));
    }
}

/// Values in the order they came.
#[derive(Default)]
pub(super) struct Items(ArrayBuilder);

impl Items {
    pub fn push(&mut self, item: Datum) -> Result<()> {
        self.0.push(item);
        check_gathered(self.0.datum().bytes().len())
    }

    pub fn iter(&self) -> impl Iterator<Item = Datum<'_>> {
        array_items(self.0.datum())
    }

    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        let Some(first) = self.iter().next() else { return Ok(Datum::Null) };
        if call.types[0].element().is_some() && !call.types[0].is_document() {
            for array in self.iter() {
                match array.non_null().map(array_len) {
                    None => bail!(NULL_VALUE_NOT_ALLOWED, "cannot accumulate null arrays"),
                    Some(length) if length != array_len(first) => {
                        bail!(ARRAY_SUBSCRIPT_ERROR, "cannot accumulate arrays of different dimensionality")
                    }
                    Some(0) => bail!(ARRAY_SUBSCRIPT_ERROR, "cannot accumulate empty arrays"),
                    Some(_) => {}
                }
            }
        }
        Ok(self.0.datum().copy_to(call.arena))
    }
}

impl State for Items {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.push(call.args[0])
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        later.iter().try_for_each(|item| self.push(item))
    }
}

#[derive(Default)]
struct Joined {
    /// Each value after its separator. The first separator stays, in case this is merged after another.
    bytes: Vec<u8>,
    first_separator: Option<usize>,
}

impl Joined {
    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        Ok(match self.first_separator.map(|length| &self.bytes[length..]) {
            None => Datum::Null,
            Some(bytes) if *call.returns == Type::Bytea => call.new_bytes(bytes),
            Some(bytes) => call.new_text(str::from_utf8(bytes).expect("joined text is UTF-8")),
        })
    }
}

impl State for Joined {
    fn update(&mut self, call: &Call) -> Result<()> {
        let separator = call.args[1].non_null().map_or(&[][..], Datum::bytes);
        self.first_separator.get_or_insert(separator.len());
        self.bytes.extend_from_slice(separator);
        self.bytes.extend_from_slice(call.bytes(0));
        check_gathered(self.bytes.len())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.first_separator = self.first_separator.or(later.first_separator);
        self.bytes.extend_from_slice(&later.bytes);
        check_gathered(self.bytes.len())
    }
}
