//! A function's parameters and result, as the catalog shows them.

use crate::Type::{Oid, Text};
use crate::function::{Body, Call, Function, FunctionId, Param, Returns};
use crate::{Datum, Type};

/// Above PostgreSQL's built-in objects, and below those that users make.
const FUNCTION_OID_FIRST: u32 = 10_000;

pub(super) fn declare(table: &mut Vec<Function>) {
    for name in ["pg_get_function_arguments", "pg_get_function_identity_arguments"] {
        table.push(Function::scalar(name, [Oid], Text, "A function's parameters.", |call| {
            Ok(describe(call, Function::arguments_text))
        }));
    }
    table.push(Function::scalar("pg_get_function_result", [Oid], Text, "A function's result type.", |call| {
        Ok(describe(call, Function::result_text))
    }));
}

fn describe<'a>(call: &Call<'a>, text: fn(&Function) -> String) -> Datum<'a> {
    Function::with_oid(call.int(0) as u32).map(|function| call.new_text(&text(function))).into()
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
