//! Computes window functions over sorted rows, and writes the results into them.
//!
//! A large partition is cut into runs that threads compute apart. A frame that only grows extends one accumulator;
//! any other is put together from a tree of accumulators, so no frame takes time in proportion to its size.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wimble_ir::Width;
use wimble_planner::expr::FrameExclusion;
use wimble_sql::function::{Accumulator, Body, Call, Function, Memo, WindowFunction};
use wimble_sql::{Arena, Datum, Result, bail, compare};
use wimble_storage::memory::Reservation;

use super::external_sort::{self, Sorted};
use super::host::{ACCUMULATOR_BYTES, Argument, Signature, overflow};
use super::memory::Strings;
use super::order::{self, Level, Order};
use super::rows::{Field, Row};
use super::sink::Local;
use super::source::Morsel;
use super::spill::spill_strings;
use super::{BATCH_ROWS, Keep};
use crate::form::{self, Repr};
use crate::run::Run;

/// An accumulator, and the frame that it holds.
type Running = (Box<dyn Accumulator>, [Range<usize>; 3]);

const RUN_ROWS: usize = 1 << 14;
/// What a result is taken to need, to make runs shorter under a small budget.
const RESULT_BYTES: usize = 32;
/// The children of a node of the tree.
const FANOUT: usize = 8;
/// A frame of floats up to this size is added up in its order, as PostgreSQL does, and not through the tree.
const ROUNDED_IN_ORDER_ROWS: usize = 400;

#[expect(clippy::large_enum_variant, reason = "a call has only two")]
pub enum Bound {
    Unbounded,
    Rows(i64),
    Groups(i64),
    Range { key: Field, target: Field },
}

pub struct WindowCall {
    pub function: &'static Function,
    pub signature: Signature,
    pub filter: Option<Field>,
    pub start: Bound,
    pub end: Bound,
    pub exclude: FrameExclusion,
    pub result: Field,
}

impl WindowCall {
    fn rounds(&self) -> bool {
        matches!(self.result.form.repr, Repr::Float) && !matches!(self.function.name, "min" | "max")
    }
}

pub struct Window {
    pub run: Arc<Run>,
    /// The levels of the partition keys, and then those of the order.
    pub levels: Vec<Level>,
    pub partition_levels: usize,
    /// Whether the first sort key descends, and whether its NULLs come first.
    pub direction: (bool, bool),
    pub calls: Vec<WindowCall>,
    /// Only this many of a partition's first rows are wanted, and those that tie with them.
    pub wanted_rows: Option<usize>,
    /// Whether a large part is sorted on disk.
    pub may_copy: bool,
}

/// Each level holds the accumulators of `FANOUT` of the level below. Runs only read them, to merge them.
struct Tree {
    levels: Vec<Vec<Mutex<Box<dyn Accumulator>>>>,
    /// More than `FANOUT` if memory is short.
    leaf_rows: usize,
    _memory: Reservation,
}

impl Tree {
    /// The children of a node above this level. Level 0 is the rows.
    fn fanout(&self, level: usize) -> usize {
        if level == 0 { self.leaf_rows } else { FANOUT }
    }
}

struct Partition<'a> {
    window: &'a Window,
    call: &'a WindowCall,
    rows: &'a [Row],
    /// Where each group of peers starts, and then the end.
    peers: &'a [usize],
    tree: OnceLock<Result<Tree>>,
}

impl Window {
    /// Sorts one part of the sink's rows, and fills in their results.
    pub fn compute(&self, locals: &[Local], part: usize) -> Result<Morsel> {
        let Sorted { rows, runs } =
            external_sort::sort(&self.run, &self.levels, locals, part, self.may_copy, |rows| self.sort(rows))?;
        let mut keep = self.fill_in(&rows)?;
        keep.extend(runs);
        Ok(Morsel { rows, _keep: keep })
    }

    fn sort(&self, rows: &mut Vec<Row>) -> Result<()> {
        let Some(wanted) = self.wanted_rows else { return Order::new(&self.levels, &self.run).sort(rows) };
        let (partition_levels, order_levels) = self.levels.split_at(self.partition_levels);
        Order::new(partition_levels, &self.run).sort(rows)?;
        let mut kept = Vec::new();
        for partition in rows.chunk_by_mut(|&a, &b| order::compare(partition_levels, a, b).is_eq()) {
            let first = order::select_first(order_levels, partition, wanted);
            Order::new(order_levels, &self.run).sort(&mut partition[..first])?;
            kept.extend_from_slice(&partition[..first]);
        }
        *rows = kept;
        Ok(())
    }

    /// Gives what holds the strings among the results.
    fn fill_in(&self, rows: &[Row]) -> Result<Vec<Keep>> {
        let (partition_levels, order_levels) = self.levels.split_at(self.partition_levels);
        let needs_peers = self.calls.iter().any(|call| {
            !matches!(
                call.function.body,
                Body::Window(WindowFunction::RowNumber | WindowFunction::Lag | WindowFunction::Lead)
            )
        });
        let (mut strings, memo) = (Strings::new(self.run.budget()), Memo::default());
        let (mut keep, mut peers) =
            (Vec::<Keep>::new(), self.run.block((usize::from(needs_peers) * rows.len() + 2) * 8)?);
        let is_one_partition = partition_levels.is_empty();
        for rows in rows.chunk_by(|&a, &b| is_one_partition || order::compare(partition_levels, a, b).is_eq()) {
            let (peers, mut groups) = (peers.words_mut::<usize>(), 1);
            for at in (1..rows.len()).take_while(|_| needs_peers) {
                if at.is_multiple_of(RUN_ROWS) {
                    self.run.checkpoint()?;
                }
                peers[groups] = at;
                groups += usize::from(order::compare(order_levels, rows[at - 1], rows[at]).is_ne());
            }
            peers[groups] = rows.len();
            let peers = &peers[..=groups];
            for call in &self.calls {
                let partition = Partition { window: self, call, rows, peers, tree: OnceLock::new() };
                // A float's rounding depends on the order of its terms, so a running one is not cut into runs.
                if rows.len() <= RUN_ROWS || call.rounds() && matches!(call.start, Bound::Unbounded) {
                    partition.compute(0..rows.len(), &mut strings, &memo)?;
                    continue;
                }
                let run_rows = (self.run.unspilled_bytes() / RESULT_BYTES).clamp(BATCH_ROWS, RUN_ROWS);
                let runs = (0..rows.len()).step_by(run_rows).map(|start| start..rows.len().min(start + run_rows));
                keep.extend(self.run.in_parallel(runs, |positions| partition.compute_run(positions))?);
            }
        }
        keep.push(Arc::new(strings));
        Ok(keep)
    }
}

impl Partition<'_> {
    /// Gives what holds the strings among its results, which are on disk if memory is short.
    fn compute_run(&self, positions: Range<usize>) -> Result<Keep> {
        let (run, result) = (&self.window.run, &self.call.result);
        let mut strings = Strings::new(run.budget());
        self.compute(positions.clone(), &mut strings, &Memo::default())?;
        let bytes = strings.arena.allocated_bytes();
        Ok(match result.form.repr {
            Repr::View { .. } if bytes > 0 && !run.has_room(bytes) => {
                Arc::new(spill_strings(run, result, &self.rows[positions])?)
            }
            _ => Arc::new(strings),
        })
    }

    fn compute(&self, positions: Range<usize>, strings: &mut Strings, memo: &Memo) -> Result<()> {
        self.window.run.checkpoint()?;
        let (rows, result) = (self.rows, &self.call.result);
        match (self.call.function.body, &self.call.signature.arguments[..]) {
            (Body::Window(WindowFunction::RowNumber), _) => {
                positions.for_each(|at| result.set_bits(rows[at], Some(at as i128 + 1)))
            }
            (Body::Window(function @ (WindowFunction::Lag | WindowFunction::Lead)), [Argument::Stored(value)]) => {
                let offset = if function == WindowFunction::Lag { -1 } else { 1 };
                positions.for_each(|at| match rows.get(at.wrapping_add_signed(offset)) {
                    Some(&source) => result.copy_from(rows[at], value, source),
                    None => result.set_bits(rows[at], None),
                })
            }
            (Body::Aggregate(_), [Argument::Stored(term)]) if self.slides_a_sum(term) => {
                self.slide_sum(positions, term)?
            }
            _ => self.compute_in_general(positions, strings, memo)?,
        }
        Ok(())
    }

    /// Whether it is an exact sum, whose first frame in a run of rows is quick to add up.
    fn slides_a_sum(&self, term: &Field) -> bool {
        let WindowCall { function, filter, start, end, exclude, result, .. } = self.call;
        let is_near = |bound: &Bound| matches!(bound, Bound::Rows(offset) if offset.unsigned_abs() <= RUN_ROWS as u64);
        let is_exact = |field: &Field| matches!(field.form.repr, Repr::Int(_)) && field.form.ty.compares_as_held();
        function.name == "sum"
            && filter.is_none()
            && *exclude == FrameExclusion::NoOthers
            && is_exact(term)
            && is_exact(result)
            && term.width != Width::Wide
            && (self.rows.len() <= RUN_ROWS || is_near(start) && is_near(end))
    }

    /// Adds the rows that enter the frame, and subtracts those that leave it.
    fn slide_sum(&self, positions: Range<usize>, term: &Field) -> Result<()> {
        let (result, limits) = (&self.call.result, form::Range::of(&self.call.result.form.ty));
        let mut group = self.peers.partition_point(|&start| start <= positions.start) - 1;
        let [first, ..] = self.frame(positions.start, group);
        let (mut held, mut sum, mut count) = (first.start..first.start, 0, 0);
        for at in positions {
            group += usize::from(at == self.peers[group + 1]);
            let [frame, ..] = self.frame(at, group);
            for (from, to) in [(held.end, frame.end), (frame.start, held.start)] {
                let sign = if from <= to { 1 } else { -1 };
                for &row in self.rows[from.min(to)..from.max(to)].iter().filter(|&&row| !term.is_null(row)) {
                    (sum, count) = (sum + sign * term.bits(row), count + sign);
                }
            }
            if !form::Range::point(sum).within(limits) {
                return Err(overflow(&result.form.ty));
            }
            result.set_bits(self.rows[at], (count > 0).then_some(sum));
            held = frame;
        }
        Ok(())
    }

    fn compute_in_general(&self, positions: Range<usize>, strings: &mut Strings, memo: &Memo) -> Result<()> {
        let mut group = self.peers.partition_point(|&start| start <= positions.start) - 1;
        let mut running = None;
        for at in positions {
            if at.is_multiple_of(BATCH_ROWS) {
                self.window.run.checkpoint()?;
            }
            group += usize::from(at == self.peers[group + 1]);
            match self.call.function.body {
                Body::Window(function) => {
                    self.call.result.write(self.rows[at], self.window_value(function, at, group)?)
                }
                _ => {
                    self.aggregate(at, group, &mut running, &self.call(&[], &strings.arena, memo))?;
                    strings.charge()?;
                }
            }
        }
        Ok(())
    }

    fn call<'a>(&'a self, args: &'a [Datum<'a>], arena: &'a Arena, memo: &'a Memo) -> Call<'a> {
        let Signature { types, returns, .. } = &self.call.signature;
        Call { args, types, returns, env: &self.window.run.env, arena, memo }
    }

    fn argument(&self, index: usize, at: usize) -> Option<Datum<'_>> {
        self.call.signature.arguments.get(index).map(|argument| argument.read(self.rows[at]))
    }

    #[inline]
    fn window_value(&self, function: WindowFunction, at: usize, group: usize) -> Result<Datum<'_>> {
        let len = self.rows.len();
        let value_at =
            |position: Option<usize>| position.and_then(|position| self.argument(0, position)).unwrap_or(Datum::Null);
        let framed = || self.frame(at, group).into_iter().flatten();
        Ok(match function {
            WindowFunction::RowNumber => Datum::Int(at as i64 + 1),
            WindowFunction::Rank => Datum::Int(self.peers[group] as i64 + 1),
            WindowFunction::DenseRank => Datum::Int(group as i64 + 1),
            WindowFunction::PercentRank => Datum::Float(self.peers[group] as f64 / (len - 1).max(1) as f64),
            WindowFunction::CumeDist => Datum::Float(self.peers[group + 1] as f64 / len as f64),
            WindowFunction::Ntile => match value_at(Some(0)) {
                Datum::Int(..=0) => bail!(INVALID_ARGUMENT_FOR_NTILE, "argument of ntile must be greater than zero"),
                Datum::Int(tiles) => {
                    let (size, larger) = (len / tiles as usize, len % tiles as usize);
                    let tile = if at < larger * (size + 1) { at / (size + 1) } else { (at - larger) / size };
                    Datum::Int(tile as i64 + 1)
                }
                _ => Datum::Null,
            },
            WindowFunction::Lag | WindowFunction::Lead => {
                let Datum::Int(offset) = self.argument(1, at).unwrap_or(Datum::Int(1)) else { return Ok(Datum::Null) };
                let offset = if function == WindowFunction::Lag { offset.saturating_neg() } else { offset };
                match at.checked_add_signed(offset as isize).filter(|&position| position < len) {
                    None => self.argument(2, at).unwrap_or(Datum::Null),
                    position => value_at(position),
                }
            }
            WindowFunction::FirstValue => value_at(framed().next()),
            WindowFunction::LastValue => value_at(framed().next_back()),
            WindowFunction::NthValue => match self.argument(1, at) {
                Some(Datum::Int(..=0)) => {
                    bail!(INVALID_ARGUMENT_FOR_NTH_VALUE, "argument of nth_value must be greater than zero")
                }
                Some(Datum::Int(nth)) => value_at(framed().nth(nth as usize - 1)),
                _ => Datum::Null,
            },
        })
    }

    /// The position that a bound gives: of the frame's first row, or if `is_end` of the one after its last.
    fn position(&self, bound: &Bound, is_end: bool, at: usize, group: usize) -> usize {
        let moved = |from: usize, by: i64, last: usize| {
            (from + usize::from(is_end)).saturating_add_signed(by as isize).min(last)
        };
        match bound {
            Bound::Unbounded => usize::from(is_end) * self.rows.len(),
            Bound::Rows(offset) => moved(at, *offset, self.rows.len()),
            Bound::Groups(offset) => self.peers[moved(group, *offset, self.peers.len() - 1)],
            Bound::Range { key, target } => {
                let Some(goal) = target.read(self.rows[at]).non_null() else {
                    return self.peers[group + usize::from(is_end)];
                };
                let (descending, nulls_first) = self.window.direction;
                self.rows.partition_point(|&row| match key.read(row) {
                    Datum::Null => nulls_first,
                    value => {
                        let order = compare::compare(&target.form.ty, value, goal);
                        if order.is_eq() { is_end } else { order.is_lt() != descending }
                    }
                })
            }
        }
    }

    /// The frame's rows: those before what is excluded, the current row if it alone is kept, and those after.
    fn frame(&self, at: usize, group: usize) -> [Range<usize>; 3] {
        let start = self.position(&self.call.start, false, at, group);
        let end = self.position(&self.call.end, true, at, group).max(start);
        let clip = |range: Range<usize>| range.start.clamp(start, end)..range.end.clamp(start, end);
        let (excluded, kept) = match self.call.exclude {
            FrameExclusion::NoOthers => return [start..end, 0..0, 0..0],
            FrameExclusion::CurrentRow => (clip(at..at + 1), 0..0),
            FrameExclusion::Group => (clip(self.peers[group]..self.peers[group + 1]), 0..0),
            FrameExclusion::Ties => (clip(self.peers[group]..self.peers[group + 1]), clip(at..at + 1)),
        };
        [start..excluded.start, kept, excluded.end..end]
    }

    fn new_accumulator(&self) -> Box<dyn Accumulator> {
        let Body::Aggregate(new) = self.call.function.body else {
            unreachable!("the binder allows no other kind over a window")
        };
        new()
    }

    /// `running` is the accumulator of the row before, and its frame.
    fn aggregate(&self, at: usize, group: usize, running: &mut Option<Running>, call: &Call) -> Result<()> {
        let (frame, result) = (self.frame(at, group), &self.call.result);
        let accumulator = match running.take() {
            Some((accumulator, before)) if before == frame => {
                result.copy_from(self.rows[at], result, self.rows[at - 1]);
                *running = Some((accumulator, frame));
                return Ok(());
            }
            Some((mut accumulator, [before, ..]))
                if self.call.exclude == FrameExclusion::NoOthers
                    && before.start == frame[0].start
                    && before.end <= frame[0].end =>
            {
                self.update(&mut *accumulator, before.end..frame[0].end, call)?;
                accumulator
            }
            _ => {
                let mut accumulator = self.new_accumulator();
                for range in frame.clone() {
                    let is_cheap =
                        range.len() <= if self.call.rounds() { ROUNDED_IN_ORDER_ROWS } else { 4 * FANOUT } || at == 0;
                    if is_cheap {
                        self.update(&mut *accumulator, range, call)
                    } else {
                        self.take_in(&mut *accumulator, 0, range, call)
                    }?;
                }
                accumulator
            }
        };
        result.write(self.rows[at], accumulator.finish(call)?);
        *running = Some((accumulator, frame));
        Ok(())
    }

    fn update(&self, accumulator: &mut dyn Accumulator, positions: Range<usize>, call: &Call) -> Result<()> {
        let passes = |row: &&Row| self.call.filter.as_ref().is_none_or(|filter| filter.read(**row) == Datum::Int(1));
        self.rows[positions].iter().filter(passes).try_for_each(|&row| {
            call.env.cancel.check()?;
            self.call.signature.with_arguments(row, |args| match args.first() {
                Some(Datum::Null) if self.call.function.strict => Ok(()),
                _ => accumulator.update(&Call { args, ..*call }),
            })
        })
    }

    /// Takes in a range of one level's nodes, in order, through their parents where it can.
    fn take_in(&self, accumulator: &mut dyn Accumulator, level: usize, range: Range<usize>, call: &Call) -> Result<()> {
        let tree = self.tree.get_or_init(|| self.build_tree(call)).as_ref().map_err(Clone::clone)?;
        let fanout = tree.fanout(level);
        let parents = range.start.div_ceil(fanout)..range.end / fanout;
        if parents.is_empty() {
            return self.take_nodes(accumulator, tree, level, range, call);
        }
        self.take_nodes(accumulator, tree, level, range.start..parents.start * fanout, call)?;
        self.take_in(accumulator, level + 1, parents.clone(), call)?;
        self.take_nodes(accumulator, tree, level, parents.end * fanout..range.end, call)
    }

    fn take_nodes(
        &self,
        accumulator: &mut dyn Accumulator,
        tree: &Tree,
        level: usize,
        range: Range<usize>,
        call: &Call,
    ) -> Result<()> {
        match level {
            0 => self.update(accumulator, range, call),
            _ => tree.levels[level - 1][range].iter().try_for_each(|node| accumulator.merge(&**node.lock())),
        }
    }

    fn build_tree(&self, call: &Call) -> Result<Tree> {
        let (run, bytes) = (&self.window.run, |leaf_rows: usize| self.rows.len() / (leaf_rows - 1) * ACCUMULATOR_BYTES);
        let mut sizes = std::iter::successors(Some(FANOUT), |rows| Some(rows * 2));
        let fits = |&rows: &usize| bytes(rows) <= run.unspilled_bytes() || run.has_room(bytes(rows));
        let leaf_rows = sizes.find(fits).expect("an empty tree fits");
        let mut tree = Tree { levels: Vec::new(), leaf_rows, _memory: run.budget().reserve(bytes(leaf_rows))? };
        let mut nodes = self.rows.len() / leaf_rows;
        while nodes > 0 {
            let (below, fanout) = (tree.levels.len(), tree.fanout(tree.levels.len()));
            let level = (0..nodes).map(|node| {
                run.checkpoint()?;
                let mut accumulator = self.new_accumulator();
                self.take_nodes(&mut *accumulator, &tree, below, node * fanout..(node + 1) * fanout, call)?;
                Ok(Mutex::new(accumulator))
            });
            let level = level.collect::<Result<_>>()?;
            tree.levels.push(level);
            nodes /= FANOUT;
        }
        Ok(tree)
    }
}
