//! Computes a function once for each value that its operand can take, so that a row only looks the result up.

use std::sync::Arc;

use foldhash::HashMap;
use wimble_ir::Type as Register;
use wimble_planner::eval::Evaluator;
use wimble_planner::expr::{Expr, ExprKind};
use wimble_sql::function::Memo;
use wimble_sql::{Arena, Class, Datum, Result, Type, Value};

use super::{Pipeline, Val};
use crate::form::{Dictionary, Form, Range, Repr};
use crate::runtime::memory::Block;
use crate::runtime::rows::{Layout, Row, register_bits};

/// A table this small costs less to fill than a call site does to compile.
const ENTRIES_ALWAYS: usize = 32;
const ENTRIES_MAX: usize = 1 << 20;
/// The rows expected for each entry, at least.
const ROWS_FOR_EACH_ENTRY: f64 = 4.0;
const ENTRIES_IN_PARALLEL: usize = 4096;

impl Pipeline {
    /// `None` if the operand has too many values, or if the function fails for one: no row may have that value.
    pub fn tabulate(
        &mut self,
        operand: &Val,
        returns: &Type,
        function: impl Fn(Datum, &Arena, &Memo) -> Result<Value> + Sync,
    ) -> Result<Option<Val>> {
        self.tabulate_with(operand, returns, Memo::default, |value, arena, memo| function(value, arena, memo))
    }

    /// Tabulates a nest of calls on one column as a whole. The values between them may be too many for tables.
    pub(super) fn tabulate_nest(&mut self, expr: &Expr) -> Result<Option<Val>> {
        let is_call = |expr: &Expr| matches!(expr.kind, ExprKind::Call(..) | ExprKind::Cast(_));
        let needs_kernel = |part: &Expr| matches!(part.ty, Type::TimestampTz | Type::Numeric) && is_call(part);
        if !is_call(expr) || !expr.children().into_iter().any(|child| child.any(&needs_kernel)) || expr.is_volatile() {
            return Ok(None);
        }
        if expr.has_external_call() {
            return Ok(None);
        }
        let [column] = Vec::from_iter(expr.columns().iter())[..] else { return Ok(None) };
        let (operand, env) = (self.column(column)?, self.run.env.clone());
        let evaluate = |value: Datum, arena: &Arena, evaluator: &Evaluator| {
            Ok(evaluator.evaluate(&|_| value, &env, arena)?.to_value())
        };
        if operand.form.nullable() && evaluate(Datum::Null, &Arena::new(), &Evaluator::new(expr)) != Ok(Value::Null) {
            return Ok(None);
        }
        self.tabulate_with(&operand, &expr.ty, || Evaluator::new(expr), evaluate)
    }

    /// Each stretch of entries has a state of its own.
    fn tabulate_with<State>(
        &mut self,
        operand: &Val,
        returns: &Type,
        new_state: impl Fn() -> State + Sync + Send,
        function: impl Fn(Datum, &Arena, &State) -> Result<Value> + Sync,
    ) -> Result<Option<Val>> {
        let Form { ty, repr, .. } = &operand.form;
        let Some(domain) = repr.range().filter(|range| range.within(Range::INT) && range.span() < ENTRIES_MAX as u128)
        else {
            return Ok(None);
        };
        let entries = domain.span() as usize + 1;
        if entries > ENTRIES_ALWAYS && entries as f64 * ROWS_FOR_EACH_ENTRY > self.estimated_rows {
            return Ok(None);
        }
        let value_at = |index: usize| match repr {
            Repr::Code(dictionary) => dictionary.value(index, ty),
            _ if ty.class() == Class::Wide => Datum::Wide(domain.min + index as i128),
            _ => Datum::Int(domain.min as i64 + index as i64),
        };
        let cancel = &self.run.env.cancel;
        let results = self.run.in_parallel((0..entries).step_by(ENTRIES_IN_PARALLEL), |first| {
            let (mut arena, state) = (Arena::new(), new_state());
            let result = |index| {
                cancel.check()?;
                arena.reset();
                value_at(index).non_null().map_or(Ok(Value::Null), |value| function(value, &arena, &state))
            };
            (first..entries.min(first + ENTRIES_IN_PARALLEL)).map(result).collect::<Result<Vec<_>>>()
        });
        let results = results.map(|results| Vec::from_iter(results.into_iter().flatten()));
        let Some((repr, bits)) = results.ok().and_then(|results| encode(&results, returns)) else {
            return Ok(None);
        };
        self.look_up(operand, returns, repr, bits).map(Some)
    }

    /// `bits` has the result for each value in the operand's range.
    pub(super) fn look_up(
        &mut self,
        operand: &Val,
        returns: &Type,
        repr: Repr,
        bits: Vec<Option<i128>>,
    ) -> Result<Val> {
        let (mut layout, entries) = (Layout::default(), bits.len());
        let field = layout.add(Form::new(returns.clone(), bits.contains(&None), repr));
        let width = layout.reserve(0);
        let table = Block::new(self.run.budget(), entries * width, false)?;
        bits.into_iter()
            .enumerate()
            .for_each(|(index, bits)| field.set_bits(Row(table.address() + index * width), bits));
        let start = self.address(table.address());
        self.keep(Arc::new(table));

        let mut index = operand.data;
        if let Repr::Int(domain) = operand.form.repr {
            // A NULL, or a row that does not reach this, may hold any number.
            let (min, entries) =
                (self.argument(Register::Int, domain.min), self.argument(Register::Int, entries as i128));
            index = self.sub(index, min);
            index = self.select(self.below(index, entries), index, self.int(0));
        }
        let found = self.load_field(self.element(start, index, width), &field);
        Ok(self.val(returns, field.form.repr, found.data, self.or(found.null, operand.null)))
    }
}

/// The narrowest form of the results, and each one's bits in it. Strings become a dictionary.
fn encode(results: &[Value], ty: &Type) -> Option<(Repr, Vec<Option<i128>>)> {
    let repr = Repr::general(ty);
    if let Repr::View { .. } = repr {
        // Code 0 is what a NULL holds, so it must exist.
        let (mut codes, mut distinct) = (HashMap::default(), Vec::new());
        let mut code =
            |bytes| *codes.entry(bytes).or_insert_with(|| (distinct.push(bytes), distinct.len() as i128 - 1).1);
        let bits = results.iter().map(|result| result.datum().non_null().map(|value| code(value.bytes()))).collect();
        return Some((
            Repr::Code(Dictionary::from_distinct(distinct.into_iter()).filter(|found| found.len() > 0)?),
            bits,
        ));
    }
    let bits: Vec<_> = results.iter().map(|result| register_bits(result.datum())).collect();
    let range = bits.iter().flatten().map(|&bits| Range::point(bits)).reduce(Range::union)?;
    Some((if let Repr::Int(_) = repr { Repr::Int(range) } else { repr }, bits))
}
