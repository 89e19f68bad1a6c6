//! A function's parameters and result, as the catalog shows them.

use crate::Type::{Oid, Text};
use crate::function::{Body, Call, Function, FunctionId, Kernel, Param, Returns};
use crate::session::FunctionText as Part;
use crate::{Datum, Result, Type};

/// Above PostgreSQL's built-in objects, and below those that users make.
const FUNCTION_OID_FIRST: u32 = 10_000;

pub(super) fn declare(table: &mut Vec<Function>) {
    let parts: [(_, _, Kernel); _] = [
        ("pg_get_function_arguments", "A function's parameters.", |call| describe(call, Part::Arguments)),
        ("pg_get_function_identity_arguments", "A function's parameters, without defaults.", |call| {
            describe(call, Part::IdentityArguments)
        }),
        ("pg_get_function_result", "A function's result type.", |call| describe(call, Part::Result)),
        ("pg_get_function_sqlbody", "A body that was not written as a string.", |call| describe(call, Part::SqlBody)),
        ("pg_get_functiondef", "The statement that creates a function.", |call| describe(call, Part::Definition)),
    ];
    table.extend(parts.map(|(name, doc, kernel)| Function::scalar(name, [Oid], Text, doc, kernel)));
}

fn describe<'a>(call: &Call<'a>, part: Part) -> Result<Datum<'a>> {
    let oid = call.int(0) as u32;
    let text = match (Function::with_oid(oid), part) {
        (Some(function), Part::Arguments | Part::IdentityArguments) => Some(function.arguments_text()),
        (Some(function), Part::Result) => Some(function.result_text()),
        (Some(_), _) => None,
        (None, _) => call.env.session()?.function_text(oid, part),
    };
    Ok(text.map(|text| call.new_text(&text)).into())
}

impl Function {
    pub fn with_oid(oid: u32) -> Option<&'static Function> {
        FunctionId::all().nth(oid.checked_sub(FUNCTION_OID_FIRST)? as usize).map(FunctionId::get)
    }

    /// The functions that users call by name, with their OIDs.
    pub fn documented() -> impl Iterator<Item = (u32, &'static Function)> {
        let all = (FUNCTION_OID_FIRST..).zip(FunctionId::all().map(FunctionId::get));
        all.filter(|(_, function)| !function.doc.is_empty() && function.name.contains(char::is_alphabetic))
    }

    /// The OID and name of each parameter's type.
    pub fn parameter_types(&self) -> impl Iterator<Item = (u32, String)> {
        self.params.iter().map(|param| match param {
            Param::Is(ty) => (ty.oid(), ty.name()),
            Param::Any => pseudo_type(0),
            Param::Element => pseudo_type(1),
            Param::Array | Param::DeepArray => pseudo_type(2),
        })
    }

    pub fn result_type(&self) -> (u32, String) {
        match &self.returns {
            Returns::Is(ty) => (ty.oid(), ty.name()),
            Returns::Computed(_) => pseudo_type(0),
            Returns::Element => pseudo_type(1),
            Returns::Array => pseudo_type(2),
        }
    }

    pub fn arguments_text(&self) -> String {
        let mut names: Vec<_> = self.parameter_types().map(|(_, name)| name).collect();
        if let Some(last) = names.last_mut().filter(|_| self.variadic) {
            last.insert_str(0, "VARIADIC ");
        }
        names.join(", ")
    }

    /// As `regprocedure` prints it.
    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.parameter_types().map(|(_, name)| name).collect::<Vec<_>>().join(","))
    }

    pub fn result_text(&self) -> String {
        format!("{}{}", if matches!(self.body, Body::Set(_)) { "SETOF " } else { "" }, self.result_type().1)
    }
}

fn pseudo_type(index: usize) -> (u32, String) {
    let (oid, name) = Type::PSEUDO[index];
    (oid, name.into())
}
