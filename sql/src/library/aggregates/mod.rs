//! PostgreSQL's chapter on aggregates, but for those that build JSON.
//!
//! Aggregates that keep the same running [`State`], such as `sum` and `avg`, differ only in how they finish.

mod collect;
mod general;
mod hypothetical;
mod ordered_set;
mod statistics;
mod sum;

use std::any::Any;

use crate::function::{Accumulator, Call, Function};
use crate::{Datum, Result};

pub(super) fn declare(table: &mut Vec<Function>) {
    general::declare(table);
    sum::declare(table);
    collect::declare(table);
    statistics::declare(table);
    ordered_set::declare(table);
    hypothetical::declare(table);
}

/// What an aggregate keeps of the rows that it has seen. See [`Accumulator`].
trait State: Default + Send + 'static {
    fn update(&mut self, call: &Call) -> Result<()>;
    fn merge(&mut self, later: &Self) -> Result<()>;
    fn sort_by_itself(&mut self, _descending: bool) -> bool {
        false
    }
}

type Start = fn() -> Box<dyn Accumulator>;

struct Running<S, F> {
    state: S,
    finish: F,
}

fn start<S: State>(
    finish: impl for<'a> Fn(&S, &Call<'a>) -> Result<Datum<'a>> + Send + 'static,
) -> Box<dyn Accumulator> {
    Box::new(Running { state: S::default(), finish })
}

impl<S: State, F> Accumulator for Running<S, F>
where
    F: for<'a> Fn(&S, &Call<'a>) -> Result<Datum<'a>> + Send + 'static,
{
    fn update(&mut self, call: &Call) -> Result<()> {
        self.state.update(call)
    }

    fn merge(&mut self, later: &dyn Accumulator) -> Result<()> {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("both are of one function");
        self.state.merge(&later.state)
    }

    fn sort_by_itself(&mut self, descending: bool) -> bool {
        self.state.sort_by_itself(descending)
    }

    fn finish<'a>(&self, call: &Call<'a>) -> Result<Datum<'a>> {
        (self.finish)(&self.state, call)
    }
}
