//! The functions that generated code calls.
//!
//! Those that can fail take the frame first. They return 0, or 1 once the task's context holds the error.
//! A string is passed as the two halves of its view.

use std::sync::Arc;

use foldhash::HashSet;
use wimble_ir::Host;
use wimble_sql::function::{Accumulator, Call, Kernel, OfFloats};
use wimble_sql::pattern::Like;
use wimble_sql::{Datum, Result, SqlError, Type, Value, compare, error, nested};

use super::codes::{Codes, hash_bytes};
use super::datums;
use super::rows::{Field, Row};
use super::scheduler::contain_panic;
use super::sink::Local;
use super::task::{Context, slot};
use super::view::View;

/// What a boxed accumulator is charged for, besides the values that it collects.
pub const ACCUMULATOR_BYTES: usize = 96;
const COLLECTED_VALUE_BYTES: usize = 16;

pub type NewAccumulator = Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>;

pub enum Argument {
    Constant(Value),
    Stored(Field),
}

/// The arguments of a call that is made later, as they are laid out in a row.
pub struct Signature {
    pub arguments: Vec<Argument>,
    pub types: Vec<Type>,
    pub returns: Type,
}

impl Argument {
    #[inline(always)]
    pub fn read(&self, row: Row) -> Datum<'_> {
        match self {
            Argument::Constant(value) => value.datum(),
            Argument::Stored(field) => field.read(row),
        }
    }
}

impl Signature {
    #[inline(always)]
    pub fn with_arguments<T>(&self, row: Row, call: impl FnOnce(&[Datum]) -> T) -> T {
        // Each is written in place: a copy of what was just stored in pieces would wait for those stores.
        let (mut few, mut many) = ([Datum::Null; 4], Vec::new());
        let args = few.get_mut(..self.arguments.len()).unwrap_or_else(|| {
            many.resize(self.arguments.len(), Datum::Null);
            &mut many
        });
        for (arg, argument) in args.iter_mut().zip(&self.arguments) {
            match argument {
                Argument::Constant(value) => *arg = value.datum(),
                Argument::Stored(field) => field.read_with(
                    row,
                    #[inline(always)]
                    |value| *arg = value,
                ),
            }
        }
        call(args)
    }
}

/// One place in a pipeline that calls into the SQL library. Its arguments and result are in the frame.
pub struct Site {
    /// The offset of the first argument.
    pub arguments: usize,
    pub types: Vec<Type>,
    pub returns: Type,
    pub callee: Callee,
}

pub enum Callee {
    Kernel(Kernel, Field),
    /// Takes a row's field by its index.
    Field(usize, Field),
    /// `grows` says that the accumulator keeps its arguments.
    Accumulator {
        new: NewAccumulator,
        grows: bool,
    },
}

/// The values of an `IN` list.
pub enum ValueSet {
    Numbers(HashSet<i128>),
    Strings(HashSet<Box<[u8]>>),
}

macro_rules! host {
    ($(#[$doc:meta])* $name:ident |$a:pat_param, $b:pat_param, $c:pat_param, $d:pat_param| $body:expr) => {
        $(#[$doc])*
        pub static $name: Host = {
            extern "C" fn function($a: i64, $b: i64, $c: i64, $d: i64) -> i64 {
                $body
            }
            Host { name: stringify!($name), function }
        };
    };
}

#[inline(always)]
fn fallible(frame: i64, work: impl FnOnce(&mut Context, Row) -> Result<()>) -> i64 {
    let frame = Row(frame as usize);
    // SAFETY: the task put its context's address here, and does not touch the context while its stage runs.
    let context = unsafe { &mut *(frame.word(slot::CONTEXT) as *mut Context) };
    let Err(error) = contain_panic(
        #[inline(always)]
        || work(context, frame),
    ) else {
        return 0;
    };
    context.error = Some(error);
    1
}

#[inline]
fn with_bytes<T>(head: i64, tail: i64, work: impl FnOnce(&[u8]) -> T) -> T {
    let view = View { head: head as u64, tail: tail as u64 };
    // SAFETY: generated code passes only valid views.
    work(unsafe { View::bytes_at(&raw const view) })
}

/// Reads something of the job's by the address that its code was given.
#[inline]
fn shared<'a, T>(address: i64) -> &'a T {
    // SAFETY: the job keeps it alive, and the generator passed the address of a `T`.
    unsafe { &*(address as *const T) }
}

/// The accumulator that a group's state points to, once it has seen a row.
pub fn accumulator<'a>(state: Row) -> Option<&'a mut Box<dyn Accumulator>> {
    // SAFETY: the state is zero or the address of a box that a `Local` keeps, and one thread works on a group.
    unsafe { (state.word(0) as *mut Box<dyn Accumulator>).as_mut() }
}

/// Makes a site's call with the arguments in the frame.
#[inline(always)]
fn call_site(
    context: &mut Context,
    frame: Row,
    site: i64,
    callee: impl FnOnce(&Callee, &Call, &mut Local) -> Result<()>,
) -> Result<()> {
    context.cancel.check()?;
    let (Site { arguments, types, returns, callee: target }, memo) =
        (&context.job.sites[site as usize], &context.memos[site as usize]);
    let (args, scratch) = (datums::read(frame.at(*arguments), types.len()), &mut context.scratch[context.stage]);
    callee(target, &Call { args, types, returns, env: &context.env, arena: &scratch.arena, memo }, &mut context.local)?;
    scratch.charge()
}

host! {
    CALL |frame, site, _, _| fallible(frame, #[inline(always)] |context, frame| call_site(context, frame, site, #[inline(always)] |callee, call, _| {
        let Callee::Kernel(kernel, result) = callee else { unreachable!("the site has a kernel") };
        result.write(frame, kernel(call)?);
        Ok(())
    }))
}

host! {
    /// Gives a site's arguments to the accumulator at `state`.
    ACCUMULATE |frame, site, state, _| fallible(frame, #[inline(always)] |context, frame| call_site(context, frame, site, #[inline(always)] |callee, call, local| {
        let Callee::Accumulator { new, grows } = callee else { unreachable!("the site has an accumulator") };
        let state = Row(state as usize);
        if state.word(0) == 0 {
            local.charge_accumulators(ACCUMULATOR_BYTES)?;
            state.set_word(0, (&raw mut **local.accumulators.push_mut(Box::new(new()))) as i64);
        }
        if *grows {
            let size = |arg: &Datum| if matches!(arg, Datum::Text(_) | Datum::Bytes(_)) { arg.bytes().len() } else { 0 };
            local.charge_accumulators(call.args.iter().map(|arg| COLLECTED_VALUE_BYTES + size(arg)).sum())?;
        }
        accumulator(state).map_or(Ok(()), |accumulator| accumulator.update(call))
    }))
}

host! {
    /// Writes one field of a row to the site's result.
    FIELD |frame, site, head, tail| fallible(frame, #[inline(always)] |context, frame| with_bytes(head, tail, #[inline(always)] |row| {
        let Callee::Field(index, result) = &context.job.sites[site as usize].callee else { unreachable!("the site has a field") };
        let mut items = nested::row_items(Datum::Bytes(row));
        (0..*index).for_each(|_| _ = items.next_as_held());
        result.write(frame, items.next_as_held().unwrap_or(Datum::Null));
        Ok(())
    }))
}

host! {
    ADD_PAGE |frame, partition, _, _| fallible(frame, |context, _| context.local.add_page(partition as usize))
}

host! {
    /// Copies a long string to the sink's memory, and points the view at `view` to the copy.
    KEEP_STRING |frame, view, _, _| fallible(frame, |context, _| {
        let view = Row(view as usize);
        with_bytes(view.word(0), view.word(8), |bytes| {
            view.set_word(8, context.local.strings.arena.alloc_slice_copy(bytes).as_ptr() as i64);
        });
        Ok(())
    })
}

host! {
    /// Always fails, with a copy of the error at `error`.
    RAISE |frame, error, _, _| fallible(frame, |_, _| Err(shared::<SqlError>(error).clone()))
}

host! {
    /// Takes floats and gives one, as their bits.
    OF_FLOATS |function, x, y, _| shared::<OfFloats>(function)(f64::from_bits(x as u64), f64::from_bits(y as u64)).to_bits() as i64
}

host! {
    HASH_STRING |head, tail, _, _| with_bytes(head, tail, |bytes| hash_bytes(bytes) as i64)
}

host! {
    CODE_OF |codes, head, tail, _| with_bytes(head, tail, |bytes| shared::<Codes>(codes).of(bytes))
}

host! {
    /// Negative, zero or positive, by the order of the bytes.
    COMPARE_STRINGS |a, b, c, d| with_bytes(a, b, |left| with_bytes(c, d, |right| left.cmp(right) as i64))
}

host! {
    LIKE |pattern, head, tail, _| with_bytes(head, tail, |text| shared::<Like>(pattern).matches(text).into())
}

host! {
    /// Takes the halves of a view or of a wide integer.
    IS_IN_SET |set, low, high, _| match shared::<ValueSet>(set) {
        ValueSet::Numbers(set) => set.contains(&(i128::from(high) << 64 | i128::from(low as u64))).into(),
        ValueSet::Strings(set) => with_bytes(low, high, |bytes| set.contains(bytes).into()),
    }
}

/// The kernel that orders two values of one type.
pub fn compare_kernel<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(Datum::Int(compare::compare(&call.types[0], call.args[0], call.args[1]) as i64))
}

/// The kernel that gives bytes that compare as the value does.
pub fn key_kernel<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    call.build(|key| {
        compare::write_key(&call.types[0], call.args[0], key);
        Ok(call.new_bytes(key))
    })
}

pub fn overflow(ty: &Type) -> SqlError {
    match ty {
        Type::Float8 => error!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow"),
        Type::Decimal { .. } => wimble_sql::numeric::too_many_digits(),
        _ => error!(NUMERIC_VALUE_OUT_OF_RANGE, "{ty} out of range"),
    }
}
