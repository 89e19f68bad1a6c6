//! Gives users' code the rows that one stage left, and writes its results for the next.

use std::sync::Arc;

use wimble_ir::Width;
use wimble_sql::function::{Call, Memo, Routine};
use wimble_sql::{Datum, Result};

use super::expand::Expander;
use super::host::Signature;
use super::memory::Strings;
use super::rows::{Field, Row};
use super::task::Context;

pub struct BatchCall {
    pub routine: Arc<dyn Routine>,
    pub signature: Signature,
    /// The offset in an input row of a byte that says whether to make the call. If not, the result is NULL.
    pub flag: usize,
    pub result: Field,
    /// The offset in the frame, and the row width, of the buffers of arguments and of results.
    pub inputs: (usize, usize),
    pub outputs: (usize, usize),
    pub parents: usize,
}

pub struct BatchCaller {
    plan: Arc<BatchCall>,
    rows: usize,
    /// Those of the last batch's results.
    strings: Option<Strings>,
}

impl BatchCaller {
    pub fn new(plan: Arc<BatchCall>) -> Self {
        Self { plan, rows: 0, strings: None }
    }
}

impl Expander for BatchCaller {
    fn start(&mut self, _: Row, parents: usize) {
        self.rows = parents;
    }

    fn fill(&mut self, frame: Row, context: &Context) -> Result<usize> {
        let BatchCall { routine, signature, flag, result, inputs, outputs, parents } = &*self.plan;
        let (rows, Signature { arguments, types, returns }) = (std::mem::take(&mut self.rows), signature);
        let strings = self.strings.get_or_insert_with(|| Strings::new(&context.local.budget));
        strings.arena.reset();
        let input = |row: usize| frame.at(inputs.0 + row * inputs.1);
        let output = |row: usize| frame.at(outputs.0 + row * outputs.1);
        let mut called = Vec::with_capacity(rows);
        for row in 0..rows {
            frame.store(Width::U16, parents + row * 2, row as i128);
            match input(row).load(Width::U8, *flag) {
                0 => result.write(output(row), Datum::Null),
                _ => called.push(row),
            }
        }
        if !called.is_empty() {
            let mut args = Vec::with_capacity(called.len() * arguments.len());
            called.iter().for_each(|&row| args.extend(arguments.iter().map(|argument| argument.read(input(row)))));
            let (env, memo) = (&context.job.run.env, &Memo::default());
            let results =
                routine.call(&Call { args: &args, types, returns, env, arena: &strings.arena, memo }, called.len())?;
            called.into_iter().zip(results).for_each(|(row, value)| result.write(output(row), value));
        }
        strings.charge().map(|()| rows)
    }
}
