//! Turns each row that one stage left into several for the next, a batch at a time.

use std::sync::Arc;

use wimble_ir::Width;
use wimble_sql::function::{Call, Memo, Rows, SetKernel};
use wimble_sql::{Datum, Result, nested};

use super::BATCH_ROWS;
use super::host::Signature;
use super::memory::Strings;
use super::rows::{Field, Row};
use super::task::Context;

pub trait Expander: Send {
    /// Begins on the rows that the stage before has just left.
    fn start(&mut self, frame: Row, parents: usize);
    /// Writes the next batch, with each row's parent, and gives its length: 0 when there are no more.
    fn fill(&mut self, frame: Row, context: &Context) -> Result<usize>;
}

pub type NewExpander = Box<dyn Fn() -> Box<dyn Expander> + Send + Sync>;

/// Pairs each probe row with every build row in its range. The fields are offsets of buffers in the frame.
#[derive(Clone, Default)]
pub struct Pairs {
    /// For each parent, the addresses of its first row and of the end of its last.
    pub ranges: usize,
    pub parents: usize,
    pub rows: usize,
    pub width: usize,
    /// For an outer join: a row of NULLs that ends each parent's pairs, and the parents' flags for "matched".
    pub padding: Option<(Row, usize)>,
    pub progress: std::ops::Range<usize>,
}

impl Expander for Pairs {
    fn start(&mut self, frame: Row, parents: usize) {
        self.progress = 0..parents;
        if let Some((_, matched)) = self.padding {
            (0..parents).for_each(|parent| frame.store(Width::U8, matched + parent, 0));
        }
    }

    fn fill(&mut self, frame: Row, _: &Context) -> Result<usize> {
        let mut filled = 0;
        for parent in self.progress.clone() {
            let range = frame.at(self.ranges + parent * 16);
            let mut push = |row: i64| {
                let has_room = filled < BATCH_ROWS;
                if has_room {
                    frame.store(Width::U16, self.parents + filled * 2, parent as i128);
                    frame.set_word(self.rows + filled * 8, row);
                    filled += 1;
                }
                has_room
            };
            let (mut row, end) = (range.word(0), range.word(8));
            while row < end && push(row) {
                row += self.width as i64;
            }
            if row < end || self.padding.is_some_and(|(nulls, _)| !push(nulls.0 as i64)) {
                range.set_word(0, row);
                break;
            }
            self.progress.start += 1;
        }
        Ok(filled)
    }
}

/// Set-returning functions that advance in step.
pub struct SetCalls {
    /// Each with whether it is strict, and its field in an output row.
    pub calls: Vec<(SetKernel, bool, Signature, Field)>,
    pub ordinality: Field,
    /// The offset in the frame, and the row width, of the buffers of arguments and of results.
    pub inputs: (usize, usize),
    pub outputs: (usize, usize),
    pub parents: usize,
}

/// Invariant: `running` borrows from the fields after it, so it is dropped or cleared before they change.
pub struct SetExpander {
    running: Vec<Rows<'static>>,
    arguments: Vec<Vec<Datum<'static>>>,
    memos: Box<[Memo]>,
    strings: Option<Box<Strings>>,
    plan: Arc<SetCalls>,
    progress: std::ops::Range<usize>,
    position: i64,
}

// SAFETY: the iterators hold only references into this struct and its task, which move between threads together.
unsafe impl Send for SetExpander {}

impl SetExpander {
    pub fn new(plan: Arc<SetCalls>) -> Self {
        let (arguments, memos) = plan.calls.iter().map(|_| (Vec::new(), Memo::default())).collect::<(_, Vec<_>)>();
        Self { running: Vec::new(), arguments, memos: memos.into(), strings: None, plan, progress: 0..0, position: 0 }
    }

    fn begin(&mut self, frame: Row, context: &Context) -> Result<()> {
        let input = frame.at(self.plan.inputs.0 + self.progress.start * self.plan.inputs.1);
        let arena = &self.strings.as_ref().expect("it was made for the first batch").arena;
        for (((kernel, strict, signature, _), args), memo) in
            self.plan.calls.iter().zip(&mut self.arguments).zip(&self.memos)
        {
            args.clear();
            // SAFETY: the arguments are in the plan or in the frame, where they stay until every parent is done.
            args.extend(
                signature
                    .arguments
                    .iter()
                    .map(|argument| argument.read(input))
                    .map(|arg| unsafe { std::mem::transmute::<Datum, Datum<'static>>(arg) }),
            );
            let call = Call {
                args,
                types: &signature.types,
                returns: &signature.returns,
                env: &context.job.run.env,
                arena,
                memo,
            };
            let rows = if *strict && args.iter().any(|arg| arg.is_null()) {
                Box::new(std::iter::empty())
            } else {
                kernel(&call)?
            };
            // SAFETY: the struct's invariant.
            self.running.push(unsafe { std::mem::transmute::<Rows, Rows<'static>>(rows) });
        }
        self.position = 0;
        Ok(())
    }
}

impl Expander for SetExpander {
    fn start(&mut self, _: Row, parents: usize) {
        self.progress = 0..parents;
    }

    fn fill(&mut self, frame: Row, context: &Context) -> Result<usize> {
        match &mut self.strings {
            Some(strings) if self.running.is_empty() => strings.arena.reset(),
            Some(strings) => strings.charge()?,
            None => self.strings = Some(Box::new(Strings::new(&context.local.budget))),
        }
        let mut filled = 0;
        while filled < BATCH_ROWS && !self.progress.is_empty() {
            if self.running.is_empty() {
                self.begin(frame, context)?;
            }
            let output = frame.at(self.plan.outputs.0 + filled * self.plan.outputs.1);
            let mut any = false;
            for (rows, (.., field)) in self.running.iter_mut().zip(&self.plan.calls) {
                let value = rows.next().transpose()?;
                any |= value.is_some();
                field.write(output, value.unwrap_or(Datum::Null));
                if value.is_none() {
                    *rows = Box::new(std::iter::empty());
                }
            }
            if any {
                self.position += 1;
                self.plan.ordinality.write(output, self.position.into());
                frame.store(Width::U16, self.plan.parents + filled * 2, self.progress.start as i128);
                filled += 1;
            } else {
                self.running.clear();
                self.progress.start += 1;
            }
        }
        Ok(filled)
    }
}

/// `unnest` of an array of one dimension, which is common enough to go without a call for each row.
pub struct ItemExpander {
    plan: Arc<SetCalls>,
    progress: std::ops::Range<usize>,
    /// The items of the current parent that have been given.
    given: usize,
    /// The bytes of its array that are left, once some have been.
    rest: usize,
}

impl ItemExpander {
    pub fn new(plan: Arc<SetCalls>) -> Self {
        Self { plan, progress: 0..0, given: 0, rest: 0 }
    }
}

impl Expander for ItemExpander {
    fn start(&mut self, _: Row, parents: usize) {
        self.progress = 0..parents;
    }

    fn fill(&mut self, frame: Row, _: &Context) -> Result<usize> {
        let SetCalls { calls, ordinality, inputs, outputs, parents } = &*self.plan;
        let ((_, _, signature, field), mut filled) = (&calls[0], 0);
        let (array, mut given) = (&signature.arguments[0], self.given);
        for parent in self.progress.clone() {
            let Datum::Bytes(bytes) = array.read(frame.at(inputs.0 + parent * inputs.1)) else { continue };
            let mut items = match given {
                0 => nested::array_items(Datum::Bytes(bytes)),
                _ => nested::row_items(Datum::Bytes(&bytes[bytes.len() - self.rest..])),
            };
            while let Some(item) = items.next_as_held() {
                let output = frame.at(outputs.0 + filled * outputs.1);
                field.write(output, item);
                frame.store(Width::U16, parents + filled * 2, parent as i128);
                (given, filled) = (given + 1, filled + 1);
                output.set_word(ordinality.offset, given as i64);
                if filled == BATCH_ROWS {
                    (self.progress.start, self.given, self.rest) = (parent, given, items.bytes_left());
                    return Ok(filled);
                }
            }
            given = 0;
        }
        (self.progress.start, self.given) = (self.progress.end, 0);
        Ok(filled)
    }
}
