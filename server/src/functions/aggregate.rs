//! One group of a user's aggregate. The code keeps nothing between calls: the state is bytes that it is given back.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use wimble_sql::function::{Accumulator, Call};
use wimble_sql::{Arena, Datum, Env, Result, Type, Value, nested};
use wimble_storage::memory::Reservation;

use super::{Routine, batch};

/// A group gathers rows up to this size before it calls the code.
const PENDING_BYTES_MAX: usize = 16 << 10;

pub(super) struct Group {
    routine: Arc<Routine>,
    progress: RefCell<Progress>,
}

struct Progress {
    /// NULL until the code has seen a row.
    state: Value,
    /// The arguments of the rows that the code has yet to see.
    pending: Vec<u8>,
    /// What `merge` is not given.
    context: Option<Arc<(Vec<Type>, Env)>>,
    memory: Reservation,
}

impl Group {
    pub fn new(memory: Reservation, routine: Arc<Routine>) -> Self {
        Self { routine, progress: Progress { state: Value::Null, pending: Vec::new(), context: None, memory }.into() }
    }
}

impl Progress {
    fn charge(&mut self) -> Result<()> {
        let bytes = self.pending.capacity() + self.state.datum().non_null().map_or(0, |state| state.bytes().len());
        if bytes == self.memory.bytes() { Ok(()) } else { self.memory.resize(bytes) }
    }

    /// Runs a step whose input is the state, and then `rest`, and whose result is the next state.
    fn advance(&mut self, routine: &Routine, step: (&'static str, usize), rest: (&[Type], &[Datum])) -> Result<()> {
        let (env, mut input, arena) = (&self.context.as_ref().expect("it has had a row").1, Vec::new(), Arena::new());
        batch::write_rows(&[Type::Bytea], &[self.state.datum()], env, &mut input);
        batch::write_rows(rest.0, rest.1, env, &mut input);
        self.state = routine.run(step, &input, (1, &Type::Bytea), env, &arena)?[0].to_value();
        self.charge()
    }

    fn flush(&mut self, routine: &Routine) -> Result<()> {
        let Some(context) = self.context.clone().filter(|_| !self.pending.is_empty()) else { return Ok(()) };
        let pending = std::mem::take(&mut self.pending);
        let args: Vec<_> = nested::row_items(Datum::Bytes(&pending)).collect();
        self.advance(routine, ("_update", args.len() / context.0.len()), (&context.0, &args))
    }
}

impl Accumulator for Group {
    fn update(&mut self, call: &Call) -> Result<()> {
        if self.routine.definition.function.strict && call.args.iter().any(|arg| arg.is_null()) {
            return Ok(());
        }
        let progress = self.progress.get_mut();
        if progress.context.is_none() {
            let context = call.memo.get("", || Ok(Arc::new((call.types.to_vec(), call.env.clone()))))?;
            progress.context = Some(context.clone());
        }
        call.args.iter().for_each(|arg| nested::push_item(&mut progress.pending, *arg));
        if progress.pending.len() > PENDING_BYTES_MAX { progress.flush(&self.routine) } else { progress.charge() }
    }

    fn merge(&mut self, later: &dyn Accumulator) -> Result<()> {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("both are of one function");
        let (progress, later) = (self.progress.get_mut(), later.progress.borrow());
        progress.context = progress.context.take().or_else(|| later.context.clone());
        if !later.state.is_null() {
            progress.flush(&self.routine)?;
            match progress.state {
                Value::Null => progress.state = later.state.clone(),
                _ => progress.advance(&self.routine, ("_merge", 1), (&[Type::Bytea], &[later.state.datum()]))?,
            }
        }
        progress.pending.extend(&later.pending);
        if progress.pending.len() > PENDING_BYTES_MAX { progress.flush(&self.routine) } else { progress.charge() }
    }

    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        let (mut progress, mut input) = (self.progress.borrow_mut(), Vec::new());
        progress.flush(&self.routine)?;
        if progress.state.is_null() {
            return Ok(Datum::Null);
        }
        batch::write_rows(&[Type::Bytea], &[progress.state.datum()], call.env, &mut input);
        Ok(self.routine.run(("_finish", 1), &input, (1, call.returns), call.env, call.arena)?[0])
    }
}
