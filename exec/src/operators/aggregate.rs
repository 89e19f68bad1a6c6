//! `GROUP BY`: finds each row's group, by an index into an array or through a hash directory.
//!
//! Groups' rows spill, but boxed accumulators cannot. If those outgrow memory, the input is run again into parts, by the
//! hash of its keys, and each part is grouped as one morsel of the next pipeline.

use std::sync::Arc;

use wimble_ir::{Type as Register, Value, Width};
use wimble_planner::expr::{AggregateCall, ColumnId, Expr};
use wimble_planner::physical::Node;
use wimble_sql::{Result, SqlState, Type};

use super::aggregate_states::{Place, States};
use super::partition::{self, Morsels};
use super::{Demand, Reading, open as open_input, rows_max};
use crate::codegen::{Packing, Pipeline, Val, agree, finish_all};
use crate::form::{Form, Range, Repr};
use crate::run::Run;
use crate::runtime::groups::{ENTRY_ADDRESS_MASK, ENTRY_HASH_SHIFT, Groups, HASH_TO_ENTRY_SHIFT, State, make_room};
use crate::runtime::memory::Block;
use crate::runtime::rows::{Field, Layout};
use crate::runtime::runs::group_runs;
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Local, Prepare, Sink, finish_spilling, word};
use crate::runtime::source::{RowSource, only};
use crate::runtime::task::Task;

/// An array is used if it has at most this many rows for each input row, or very few, and is not too large for each
/// thread to have its own.
const ARRAY_ROWS_FOR_EACH_INPUT_ROW: f64 = 4.0;
const ARRAY_ROWS_ALWAYS: f64 = 1024.0;
const ARRAY_BYTES_MAX: u64 = 128 << 20;
/// A larger array is prefetched.
const CACHED_BYTES_MAX: u64 = 512 << 10;
const PARTITION_BITS: u32 = 8;
const UNPARTITIONED_ROWS_MAX: u64 = 1 << 14;

/// The layout of a group's row.
struct Shape {
    packing: Option<Packing>,
    tag: Field,
    /// The keys as they compare, unless they are packed in the tag.
    keys: Vec<Field>,
    /// The first values seen of the keys that do not compare as they are held.
    originals: Vec<Field>,
    width: usize,
    partition_bits: u32,
}

pub(super) fn open(
    run: &Arc<Run>,
    input: &Node,
    keys: &[(ColumnId, Expr)],
    aggregates: &[(ColumnId, AggregateCall)],
    groups: f64,
    demand: &Demand,
) -> Result<Pipeline> {
    let aggregates: Vec<_> = aggregates.iter().filter(|(column, _)| demand.columns.contains(column)).collect();
    let key_exprs = || keys.iter().map(|(_, expr)| expr);
    let mut below = Demand::new([], Reading::Whole)
        .and(key_exprs())
        .and(aggregates.iter().flat_map(|(_, call)| States::inputs(call)));
    below.group_keys = key_exprs().flat_map(|key| key.columns().iter().collect::<Vec<_>>()).collect();
    let grouping = Grouping { run, keys, aggregates: &aggregates, input_rows: input.estimated_rows, groups };
    if let Some(pipeline) = grouping.open(open_input(run, input, &below)?, Plan::Whole)? {
        return Ok(pipeline);
    }
    let hash = |p: &mut Pipeline| {
        // A string must hash alike in every pipeline, whether or not it has a code there.
        let general = |p: &mut Pipeline, key: &Expr| {
            let val = p.eval(key)?;
            let val = p.coerce(&val, &Form::general(&key.ty));
            p.comparable(val)
        };
        let vals = key_exprs().map(|key| general(p, key)).collect::<Result<Vec<_>>>()?;
        Ok(p.bloom_hash(p.hash(&vals)))
    };
    let parts = partition::by_hash(run, open_input(run, input, &below)?, below.of(input), Morsels::Parts, hash)?;
    Ok(grouping.open(vec![parts], Plan::ByParts)?.expect("grouping by parts does not give up"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    Whole,
    /// Each morsel of the one pipeline has all the rows of its groups.
    ByParts,
}

struct Grouping<'a> {
    run: &'a Arc<Run>,
    keys: &'a [(ColumnId, Expr)],
    aggregates: &'a [&'a (ColumnId, AggregateCall)],
    /// Estimates.
    input_rows: f64,
    groups: f64,
}

impl Grouping<'_> {
    /// Gives `None` if the accumulators do not fit, and would in parts.
    fn open(&self, mut pipelines: Vec<Pipeline>, plan: Plan) -> Result<Option<Pipeline>> {
        let Self { run, keys, aggregates, input_rows, groups } = *self;
        let (key_exprs, input_rows_max) = (|| keys.iter().map(|(_, expr)| expr), rows_max(&pipelines));

        let (key_forms, key_vals) =
            agree(&mut pipelines, |p| p.eval_all(key_exprs())?.into_iter().map(|key| p.comparable(key)).collect())?;
        let inexact = || key_exprs().filter(|key| !key.ty.compares_as_held());
        let (original_forms, original_vals) = agree(&mut pipelines, |p| p.eval_all(inexact()))?;
        let mut layout = Layout::default();
        let states = States::new(
            &mut pipelines,
            aggregates.iter().map(|(_, call)| call),
            input_rows_max,
            keys.is_empty(),
            &mut layout,
        )?;

        let packing = Packing::new(&key_forms);
        if let ([p], [(column, key)], Some(packing)) = (&pipelines[..], keys, &packing)
            && key.as_column().is_some_and(|key| p.ascending.contains(&key))
            && (ARRAY_ROWS_ALWAYS as u64..u64::MAX).contains(&packing.max)
            && states.combined.iter().all(|state| matches!(state, State::Sum(_) | State::Extreme(..)))
        {
            let outputs = aggregates.iter().map(|(column, _)| *column).collect();
            return open_runs(pipelines, (*column, &key_vals[0][0]), packing, states, outputs, layout).map(Some);
        }
        let array_rows = packing.as_ref().map(|packing| packing.max.saturating_add(1)).filter(|&rows| {
            let expected = input_rows.min(input_rows_max as f64);
            plan == Plan::Whole
                && original_forms.is_empty()
                && rows as f64 <= ARRAY_ROWS_ALWAYS.max(expected * ARRAY_ROWS_FOR_EACH_INPUT_ROW)
                && rows.saturating_mul(layout.width() as u64 + 4)
                    <= ARRAY_BYTES_MAX.min(4 * run.unspilled_bytes() as u64).max(CACHED_BYTES_MAX)
        });
        let tags = array_rows.map_or(Range::INT, |rows| Range::new(0, rows.into()));
        let shape = Shape {
            tag: layout.add(Form::new(Type::Int8, false, Repr::Int(tags))),
            keys: key_forms.into_iter().filter(|_| packing.is_none()).map(|form| layout.add(form)).collect(),
            originals: original_forms.into_iter().map(|form| layout.add(form)).collect(),
            packing,
            width: layout.width(),
            partition_bits: if plan == Plan::Whole && array_rows.is_none() && input_rows_max > UNPARTITIONED_ROWS_MAX {
                PARTITION_BITS
            } else {
                0
            },
        };
        for (index, p) in pipelines.iter_mut().enumerate() {
            let place = match array_rows {
                Some(_) if keys.is_empty() => Place::Held(shape.only_row(p)),
                Some(rows) => Place::Row(shape.array_row(p, &key_vals[index], rows)),
                None => Place::Row(shape.hashed_row(p, &key_vals[index], &original_vals[index], groups)),
            };
            states.update(p, index, place);
        }

        let (tag, width, partitions) = (shape.tag.clone(), shape.width, 1 << shape.partition_bits);
        let add_array = move |local: &mut Local, rows: u64| {
            Block::zeroed(&local.budget, rows as usize * width).map(|table| local.set_table(table))
        };
        let may_give_up = plan == Plan::Whole
            && !keys.is_empty()
            && !key_exprs().any(Expr::is_volatile)
            && states.combined.iter().any(|state| matches!(state, State::Boxed(_)));
        let (directory_bytes_max, shared) = (run.unspilled_bytes(), run.clone());
        let prepare: Prepare = Box::new(move |local| {
            // Growing and merging take as much again.
            let held = local.accumulator_bytes;
            if may_give_up && held > directory_bytes_max && !shared.has_room(held * shared.threads) {
                return Err(local.budget.exhausted(held));
            }
            match array_rows {
                Some(rows) if local.table.is_none() => add_array(local, rows),
                Some(_) => Ok(()),
                None => make_room(local, &tag, directory_bytes_max),
            }
        });
        let spills = plan == Plan::Whole && array_rows.is_none();
        let sink = Sink { prepare: Some(prepare), spills, ..Sink::passing(layout.shape(), partitions) };
        let (mut jobs, mut keep) = finish_all(pipelines, "Aggregate", sink)?;
        let groups = Groups {
            width,
            tag: shape.tag.clone(),
            keys: shape.keys.clone(),
            states: states.combined,
            run: run.clone(),
        };

        let (source, stored, outlives_morsel) = if plan == Plan::ByParts {
            let (job, mut sources) = jobs.remove(0);
            let parts = sources.next().expect("the parts are a source")?;
            let source = RowSource::new(parts.morsels(), parts.rows(), move |part| {
                let locals = [Task::run_morsel(&job, &parts, part, Local::new(&job.sink, &job.run)?)?];
                let mut morsel = groups.merge_partition(&locals, 0)?;
                morsel._keep.push(Arc::new(locals));
                Ok(morsel)
            });
            (source, input_rows_max, false)
        } else {
            let sink = jobs[0].0.sink.clone();
            let mut locals = match run_to_end(jobs) {
                Err(error) if may_give_up && error.state == SqlState::OUT_OF_MEMORY => return Ok(None),
                locals => locals?,
            };
            if keys.is_empty() && locals.iter().all(|local| local.table.is_none()) {
                add_array(locals.push_mut(Local::new(&sink, run)?), 1)?;
            }
            let is_spilled = finish_spilling(run, &mut locals, false)?;
            keep.retain(|_| !is_spilled);
            let stored = array_rows.unwrap_or_else(|| locals.iter().map(|local| local.rows() as u64).sum());
            if array_rows.is_none() {
                locals.iter_mut().for_each(|local| local.table = None);
            }
            let (locals, keeps_empty) = (Arc::new(locals), keys.is_empty());
            keep.push(locals.clone());
            let source = match array_rows {
                Some(rows) => {
                    RowSource::ranges(rows as usize, move |range| groups.merge_range(&locals, range, keeps_empty))
                }
                None => RowSource::new(if stored == 0 { 0 } else { partitions }, stored as usize, move |partition| {
                    groups.merge_partition(&locals, partition)
                }),
            };
            (source, stored, !is_spilled)
        };

        let mut p = Pipeline::new(run, "Groups", stored.min(input_rows_max.max(1)));
        let row = p.source_row();
        shape.bind_keys(&mut p, keys, array_rows.is_some(), !outlives_morsel);
        for ((column, _), field) in aggregates.iter().zip(&states.results) {
            p.bind_field(*column, row, field.spilled_if(!outlives_morsel));
        }
        p.keep_rows(keep, shape.keys.iter().chain(&shape.originals).chain(&states.results));
        p.read_from(only(source));
        Ok(Some(p))
    }
}

/// Groups rows that come in the order of their one key.
fn open_runs(
    mut pipelines: Vec<Pipeline>,
    key: (ColumnId, &Val),
    packing: &Packing,
    states: States,
    outputs: Vec<ColumnId>,
    mut layout: Layout,
) -> Result<Pipeline> {
    let tag = layout.add(Form::new(Type::Int8, false, Repr::Int(Range::new(0, (packing.max + 1).into()))));
    let (input, width) = (&mut pipelines[0], layout.width());
    let [group, current] = [word::TABLE, word::MASK].map(|word| input.hold(Width::Int, input.sink_word(word)));
    let packed = packing.pack(input, std::slice::from_ref(key.1));
    let packed = input.add(packed, 1);
    let row =
        input.element(input.get(group), input.convert(input.ne(packed, input.get(current)), Register::Int), width);
    input.set(group, row);
    input.set(current, packed);
    input.store(tag.width, input.offset(row, tag.offset), packed);
    states.update(input, 0, Place::Row(row));

    let run = input.run.clone();
    let mut p = Pipeline::new(&run, "Runs", input.rows_max);
    let row = p.source_row();
    bind_packed(&mut p, key.0, packing, 0, &tag, 1);
    outputs.into_iter().zip(states.results).for_each(|(column, field)| p.bind_field(column, row, field));
    let (job, mut sources) = finish_all(pipelines, "Aggregate", Sink::passing(layout.shape(), 0))?.0.remove(0);
    let groups = Groups { width, tag, keys: Vec::new(), states: states.combined, run: run.clone() };
    p.read_from(group_runs(job, sources.next().expect("a scan has a source")?, groups)?);
    Ok(p)
}

/// Binds one of the keys that are packed in the tags of the source's rows, which are `bias` above them.
fn bind_packed(p: &mut Pipeline, column: ColumnId, packing: &Packing, index: usize, tag: &Field, bias: i128) {
    let (row, packing, tag) = (p.source_row(), packing.clone(), tag.clone());
    p.bind(column, move |p| {
        let row = p.import(row);
        let packed = p.sub(p.load_field(row, &tag).data, bias);
        Ok(packing.unpack(p, packed, index))
    });
}

impl Shape {
    fn table(p: &Pipeline) -> Value {
        p.hoisted(|| p.load(Width::Int, p.sink_word(word::TABLE)))
    }

    fn only_row(&self, p: &Pipeline) -> Value {
        let row = Self::table(p);
        p.hoisted(|| p.store(self.tag.width, p.offset(row, self.tag.offset), 1));
        row
    }

    fn array_row(&self, p: &mut Pipeline, keys: &[Val], rows: u64) -> Value {
        let mut index = self.packing.as_ref().expect("an array's keys are packed").pack(p, keys);
        if rows * self.width as u64 > CACHED_BYTES_MAX {
            p.prefetch(p.element(Self::table(p), index, self.width));
            let root = p.root(index);
            p.break_stage(p.bool(true));
            index = p.import(root);
        }
        let row = p.element(Self::table(p), index, self.width);
        p.store(self.tag.width, p.offset(row, self.tag.offset), p.add(index, 1));
        row
    }

    fn hashed_row(&self, p: &mut Pipeline, keys: &[Val], originals: &[Val], groups: f64) -> Value {
        let mask = |p: &Pipeline| p.hoisted(|| p.load(Width::Int, p.sink_word(word::MASK)));
        let tag = match &self.packing {
            Some(packing) => packing.pack(p, keys),
            None => p.hash(keys),
        };
        let (tag, first_entry) = (p.root(tag), p.root(p.element(Self::table(p), p.and(p.mix(tag), mask(p)), 8)));
        let entry = p.import(first_entry);
        p.prefetch(entry);
        p.drop_unless(p.bool(true));
        if groups * self.width as f64 > CACHED_BYTES_MAX as f64 {
            let entry = p.import(first_entry);
            p.prefetch(p.and(p.load(Width::Int, entry), i128::from(ENTRY_ADDRESS_MASK)));
            p.drop_unless(p.bool(true));
        }

        let tag = p.import(tag);
        let (keys, hash, mask): (Vec<_>, _, _) = (keys.iter().map(|key| p.fetch(key)).collect(), p.mix(tag), mask(p));
        let hash_bits = p.and(p.shift_left(hash, i128::from(HASH_TO_ENTRY_SHIFT)), i128::from(!ENTRY_ADDRESS_MASK));
        let (slot, found) = (p.variable(hash), p.variable(p.int(0)));
        let [look, insert, done] = std::array::from_fn(|_| p.label());
        p.place(look);
        let address = p.element(Self::table(p), p.and(p.get(slot), mask), 8);
        let entry = p.load(Width::Int, address);
        p.jump_if(p.eq(entry, 0), insert);
        p.set(slot, p.add(p.get(slot), 1));
        let row = p.xor(entry, hash_bits);
        p.jump_if(p.ne(p.shift_right(row, i128::from(ENTRY_HASH_SHIFT)), 0), look);
        p.jump_if(p.ne(p.load_field(row, &self.tag).data, tag), look);
        let matches = p.matches_row(&keys, row, &self.keys);
        p.jump_unless(matches, look);
        p.set(found, row);
        p.jump(done);

        p.place(insert);
        let partition =
            if self.partition_bits == 0 { p.int(0) } else { p.shift_right(hash, i128::from(64 - self.partition_bits)) };
        let row = p.append(partition, self.width);
        p.store(Width::Int, address, p.or(row, hash_bits));
        for offset in (0..self.tag.offset).step_by(8) {
            // The states come first, and the tag after them is a word.
            p.store(Width::Int, p.offset(row, offset), 0);
        }
        let groups = p.hold(Width::Int, p.sink_word(word::GROUPS));
        p.set(groups, p.add(p.get(groups), 1));
        p.store(self.tag.width, p.offset(row, self.tag.offset), tag);
        p.store_all(row, &self.keys, &keys);
        p.store_all(row, &self.originals, originals);
        p.set(found, row);
        p.place(done);
        p.get(found)
    }

    fn bind_keys(&self, p: &mut Pipeline, keys: &[(ColumnId, Expr)], is_array: bool, is_spilled: bool) {
        let (row, mut originals) = (p.source_row(), self.originals.iter());
        for (index, (column, expr)) in keys.iter().enumerate() {
            match (&self.packing, expr.ty.compares_as_held()) {
                (_, false) => {
                    p.bind_field(*column, row, originals.next().expect("it was stored").spilled_if(is_spilled))
                }
                (None, true) => p.bind_field(*column, row, self.keys[index].spilled_if(is_spilled)),
                (Some(packing), true) => bind_packed(p, *column, packing, index, &self.tag, is_array.into()),
            }
        }
    }
}
