//! Calls of users' code, which the table cannot hold.
//!
//! A plan calls one of the few functions here, with a last argument that the session finds the code by. So the plan
//! means the same on every node that has the same catalog.

use std::any::Any;
use std::sync::Arc;

use super::{Accumulator, Body, Call, Function, FunctionId, Param, overloads};
use crate::{Datum, Dialect, Result, Type};

/// The names of these functions start so.
pub const EXTERNAL: &str = "$external";
const AGGREGATE: &str = "$external aggregate";

/// A user's function, ready to run for one statement. Its calls lack the last argument.
pub trait Routine: Send + Sync {
    /// `call.args` holds `rows` rows, one after another. Gives a result for each.
    fn call<'a>(&self, call: &Call<'a>, rows: usize) -> Result<Vec<Datum<'a>>>;
    fn accumulator(self: Arc<Self>) -> Box<dyn Accumulator>;
}

pub(crate) fn declare(table: &mut Vec<Function>) {
    let function = |name, body| Function::new(name, [Param::Any], Type::Unknown, body, "").variadic();
    let scalar = || function(EXTERNAL, Body::Scalar(call_once));
    table.extend([scalar(), scalar().volatile(), scalar().called_on_null(), scalar().called_on_null().volatile()]);
    table.push(function(AGGREGATE, Body::Aggregate(|| Box::new(Deferred(None)))).called_on_null());
}

impl FunctionId {
    pub fn external_scalar(strict: bool, volatility: super::Volatility) -> Self {
        let fits = |id: &Self| (id.get().strict, id.get().volatility) == (strict, volatility);
        overloads(EXTERNAL, Dialect::Postgres).find(fits).expect("each combination is declared")
    }

    pub fn external_aggregate() -> Self {
        overloads(AGGREGATE, Dialect::Postgres).next().expect("it is declared")
    }
}

impl Function {
    pub fn is_external(&self) -> bool {
        self.name.starts_with(EXTERNAL)
    }
}

/// What an external call's last argument holds.
pub struct Reference<'a> {
    pub name: &'a str,
    /// Tells a definition from those that it replaces.
    pub revision: u64,
    /// What the code must know of the call before any row. It has no space.
    pub setup: &'a str,
}

impl<'a> Reference<'a> {
    pub fn to_text(&self) -> String {
        format!("{} {} {}", self.revision, self.setup, self.name)
    }

    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(3, ' ');
        Some(Self { revision: parts.next()?.parse().ok()?, setup: parts.next()?, name: parts.next()? })
    }
}

fn routine(call: &Call) -> Result<Arc<dyn Routine>> {
    call.env.session()?.routine(call.text(call.args.len() - 1))
}

fn without_reference<'a>(call: &Call<'a>) -> Call<'a> {
    let count = call.types.len() - 1;
    Call { args: call.args.get(..count).unwrap_or_default(), types: &call.types[..count], ..*call }
}

/// For constants, and for the few places that have no batch.
fn call_once<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(routine(call)?.call(&without_reference(call), 1)?[0])
}

/// Only a row tells it which aggregate it is, so its result for no rows is NULL.
struct Deferred(Option<(Arc<dyn Routine>, Box<dyn Accumulator>)>);

impl Deferred {
    fn started(&mut self, routine: Arc<dyn Routine>) -> &mut dyn Accumulator {
        &mut *self.0.get_or_insert_with(|| (routine.clone(), routine.accumulator())).1
    }
}

impl Accumulator for Deferred {
    fn update(&mut self, call: &Call) -> Result<()> {
        match &mut self.0 {
            Some((_, accumulator)) => accumulator.update(&without_reference(call)),
            None => self.started(routine(call)?).update(&without_reference(call)),
        }
    }

    fn merge(&mut self, later: &dyn Accumulator) -> Result<()> {
        let Self(later) = (later as &dyn Any).downcast_ref().expect("both are of one function");
        later.as_ref().map_or(Ok(()), |(routine, later)| self.started(routine.clone()).merge(&**later))
    }

    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        self.0.as_ref().map_or(Ok(Datum::Null), |(_, accumulator)| accumulator.finish(&without_reference(call)))
    }
}
