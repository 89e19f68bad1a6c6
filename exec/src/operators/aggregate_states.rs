//! The state that each aggregate keeps in a group's row, and the code that updates it.
//!
//! Counts, sums and extremes of numbers are updated in place. Every other aggregate has a boxed accumulator.

use std::cmp::Ordering;
use std::sync::Arc;

use wimble_ir::{Builder, Type as Register, Value, Width};
use wimble_planner::expr::{AggregateCall, Expr};
use wimble_sql::function::Body;
use wimble_sql::{Result, SqlError, Type};

use crate::codegen::{Pipeline, Val, agree};
use crate::form::{Form, Nulls, Range, Repr};
use crate::runtime::collector::{Collecting, Collector};
use crate::runtime::groups::{BoxedState, State};
use crate::runtime::host::{NewAccumulator, overflow};
use crate::runtime::rows::{Field, Layout};

/// Where a group's row is.
#[derive(Clone, Copy)]
pub enum Place {
    Row(Value),
    /// The only group, whose state stays in registers while a stage runs.
    Held(Value),
}

impl Place {
    fn row(self) -> Value {
        let (Place::Row(row) | Place::Held(row)) = self;
        row
    }

    /// Replaces a part of the state by a function of it, and gives what it was.
    fn modify(
        self,
        p: &mut Pipeline,
        width: Width,
        offset: usize,
        change: impl FnOnce(&mut Pipeline, Value) -> Value,
    ) -> Value {
        let old;
        match self {
            Place::Row(row) => {
                old = p.load(width, p.offset(row, offset));
                let new = change(p, old);
                p.store(width, p.offset(row, offset), new);
            }
            Place::Held(row) => {
                let variable = p.hold(width, p.hoisted(|| p.offset(row, offset)));
                old = p.get(variable);
                let new = change(p, old);
                p.set(variable, p.convert(new, width.ty()));
            }
        }
        old
    }
}

/// How one state is updated.
struct Update {
    /// For each pipeline, the arguments and then whether the row counts.
    inputs: Vec<Vec<Val>>,
    /// For a sum: whether its range does not prove that it fits its type.
    may_overflow: bool,
    /// For a boxed accumulator: whether it keeps the values that it is given.
    grows: bool,
}

pub struct States {
    /// A field for each aggregate's result.
    pub results: Vec<Field>,
    pub combined: Vec<State>,
    updates: Vec<Update>,
}

impl States {
    pub fn inputs(call: &AggregateCall) -> impl Iterator<Item = &Expr> {
        call.args.iter().chain(&call.filter).chain(call.order.iter().map(|key| &key.expr))
    }

    /// `may_be_empty` says that a group may have no rows.
    pub fn new<'a>(
        pipelines: &mut [Pipeline],
        calls: impl Iterator<Item = &'a AggregateCall>,
        rows_max: u64,
        may_be_empty: bool,
        layout: &mut Layout,
    ) -> Result<Self> {
        let mut states = Self { results: Vec::new(), combined: Vec::new(), updates: Vec::new() };
        let mut count_of_all_rows: Option<Field> = None;
        for call in calls {
            let function = call.function.get();
            let mut args: Vec<&Expr> = call.args.iter().collect();
            args.extend(call.order.iter().map(|key| &key.expr).filter(|key| !call.args.contains(key)));
            let mut skips_rows = false;
            let (forms, mut inputs) = agree(pipelines, |p| {
                let passes = p.test_all(&call.filter)?;
                let mut vals = p.guarded(passes, |p| p.eval_all(args.iter().copied()))?;
                let is_skipped = vals
                    .first()
                    .filter(|_| function.strict || function.name == "count")
                    .map_or(p.bool(false), |first| first.null);
                let counts = p.and(passes, p.not(is_skipped));
                skips_rows |= p.as_constant(counts) != Some(1);
                vals.push(p.bool_val(counts, p.bool(false)));
                Ok(vals)
            })?;
            let result = |repr| Form::new(call.ty.clone(), may_be_empty || skips_rows, repr);
            let is_plain = !call.distinct && call.order.is_empty();
            let (mut may_overflow, mut grows) = (false, false);
            let state = match (function.name, &forms[0].repr) {
                ("count", _) if is_plain => {
                    if !skips_rows && let Some(field) = &count_of_all_rows {
                        states.results.push(field.clone());
                        continue;
                    }
                    let field = layout.add(Form::new(Type::Int8, false, Repr::Int(Range::new(0, rows_max.into()))));
                    count_of_all_rows = count_of_all_rows.or((!skips_rows).then(|| field.clone()));
                    for (p, vals) in pipelines.iter().zip(&mut inputs) {
                        vals.splice(..vals.len() - 1, [p.bool_val(p.bool(true), p.bool(false))]);
                    }
                    State::Sum(field)
                }
                ("sum", Repr::Int(range)) if is_plain && forms[0].ty.compares_as_held() => {
                    let (limits, total) =
                        (Range::of(&call.ty), range.combine(Range::new(0, rows_max.into()), i128::checked_mul));
                    may_overflow = !total.is_some_and(|total| total.within(limits));
                    State::Sum(layout.add(result(Repr::Int(total.unwrap_or(limits).clamp(limits)))))
                }
                ("sum", Repr::Float) if is_plain && call.ty == Type::Float8 => {
                    State::Sum(layout.add(result(Repr::Float)))
                }
                (name @ ("min" | "max" | "bool_and" | "every" | "bool_or"), repr @ (Repr::Int(_) | Repr::Float))
                    if forms[0].ty.compares_as_held() || matches!(repr, Repr::Float) =>
                {
                    let field = layout.add(Form { nulls: Nulls::Maybe, ..result(repr.clone()) });
                    State::Extreme(
                        field,
                        if matches!(name, "max" | "bool_or") { Ordering::Greater } else { Ordering::Less },
                    )
                }
                ("any_value", repr) if is_plain => {
                    State::Any(layout.add(Form { nulls: Nulls::Maybe, ..result(repr.clone()) }))
                }
                (name, _) => {
                    grows = !is_plain || name.contains("_agg");
                    pipelines.iter_mut().for_each(|p| p.serial |= p.ordered && is_plain && grows);
                    let (new, types) = (new_accumulator(call, &args)?, args.iter().map(|arg| arg.ty.clone()).collect());
                    State::Boxed(BoxedState {
                        offset: layout.reserve(8),
                        new,
                        types,
                        result: layout.add(Form::general(&call.ty)),
                    })
                }
            };
            let (State::Sum(field)
            | State::Extreme(field, _)
            | State::Any(field)
            | State::Boxed(BoxedState { result: field, .. })) = &state;
            states.results.push(field.clone());
            states.combined.push(state);
            states.updates.push(Update { inputs, may_overflow, grows });
        }
        Ok(states)
    }

    pub fn update(&self, p: &mut Pipeline, pipeline: usize, place: Place) {
        for (state, update) in self.combined.iter().zip(&self.updates) {
            let mut args: Vec<_> = update.inputs[pipeline].iter().map(|val| p.fetch(val)).collect();
            let counts = p.convert(args.pop().expect("the condition comes last").data, Register::Bool);
            let mark_present = |p: &mut Pipeline, field: &Field| {
                let mark = |p: &mut Pipeline, was: Value| p.or(was, p.convert(counts, Register::Int));
                field.present.map(|offset| place.modify(p, Width::U8, offset, mark))
            };
            match state {
                State::Sum(field) => {
                    mark_present(p, field);
                    place.modify(p, field.width, field.offset, |p, sum| {
                        add(p, field, sum, &args[0], counts, update.may_overflow)
                    });
                }
                State::Extreme(field, side) => {
                    let was_present = mark_present(p, field).expect("an extreme may be NULL");
                    place.modify(p, field.width, field.offset, |p, kept| {
                        let ordered = |value| if field.width == Width::Float { p.ordered_float(value) } else { value };
                        let (new, old) = (ordered(args[0].data), ordered(kept));
                        let wins = if side.is_lt() { p.less(new, old) } else { p.less(old, new) };
                        p.select(p.and(counts, p.or(p.eq(was_present, 0), wins)), args[0].data, kept)
                    });
                }
                State::Any(field) => {
                    let is_first = p.and(counts, p.load_field(place.row(), field).null);
                    p.when(is_first, || p.store_kept(place.row(), field, &args[0]));
                }
                State::Boxed(BoxedState { offset, new, result, .. }) => {
                    p.accumulate(
                        new.clone(),
                        update.grows,
                        &args,
                        &result.form.ty,
                        p.offset(place.row(), *offset),
                        counts,
                    );
                }
            }
        }
    }
}

fn add(p: &mut Pipeline, field: &Field, sum: Value, term: &Val, counts: Value, may_overflow: bool) -> Value {
    let term = p.select(p.not(counts), 0, term.data);
    let in_register = |p: &Builder, register| p.add(p.convert(sum, register), p.convert(term, register));
    match field.form.repr {
        Repr::Int(_) if !may_overflow => in_register(p, field.width.ty()),
        Repr::Int(_) => {
            let total = in_register(p, Register::Wide);
            p.raise_if(p.is_outside(total, Range::of(&field.form.ty)), overflow(&field.form.ty));
            total
        }
        _ => {
            let (total, error) = (p.add(sum, term), p.share(overflow(&Type::Float8)));
            p.when_rarely(p.not(p.is_finite(total)), || {
                p.when(p.and(p.is_finite(sum), p.is_finite(term)), || p.raise(error))
            });
            total
        }
    }
}

/// `args` are the call's arguments, and then its other sort keys.
fn new_accumulator(call: &AggregateCall, args: &[&Expr]) -> Result<NewAccumulator> {
    let (Body::Aggregate(new) | Body::OrderedSet(new)) = call.function.get().body else {
        return Err(SqlError::internal(format!("{} is not an aggregate", call.function.get().name)));
    };
    if !call.distinct && call.order.is_empty() {
        return Ok(Arc::new(new));
    }
    if let ([key], false) = (&call.order[..], call.distinct)
        && new().sort_by_itself(key.descending)
    {
        let descending = key.descending;
        return Ok(Arc::new(move || {
            let mut accumulator = new();
            accumulator.sort_by_itself(descending);
            accumulator
        }));
    }
    let position = |key: &Expr| args.iter().position(|arg| *arg == key).expect("each sort key is passed");
    let mut order: Vec<_> =
        call.order.iter().map(|key| (position(&key.expr), key.descending, key.nulls_first)).collect();
    if call.distinct {
        order.extend((0..call.args.len()).map(|index| (index, false, false)));
    }
    let plan = Arc::new(Collecting { new, arguments: call.args.len(), order, distinct: call.distinct });
    Ok(Arc::new(move || Box::new(Collector::new(plan.clone()))))
}
