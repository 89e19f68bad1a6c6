//! Probes a join's table.
//!
//! A probe row first finds the range of build rows in its slot. If the join gives it at most one row, a loop in the
//! same stage searches that range. Otherwise an expander pairs the row with each of them for the next stage.

use std::sync::Arc;

use wimble_ir::{Type as Register, Unary, Value, Width};
use wimble_planner::expr::{ColumnId, Expr};
use wimble_planner::physical::{Join, JoinKind, Node, Operator};
use wimble_sql::{Cancel, Result, error};

use super::join_build::{Built, build, eval_range_word, gives_build_rows};
use super::partition::{self, Morsels};
use super::{Demand, Reading, bind_expr, bind_nulls, filter, open as open_input};
use crate::codegen::{Pipeline, Root, Val, finish_all};
use crate::form::Range;
use crate::run::Run;
use crate::runtime::expand::Pairs;
use crate::runtime::key_set::Members;
use crate::runtime::memory::Block;
use crate::runtime::range_search::{RangeSearch, search_word};
use crate::runtime::rows::{Layout, Row};
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::Sink;
use crate::runtime::source::{RowSource, only};
use crate::runtime::{BATCH_ROWS, bloom};

/// A larger table is prefetched, which takes a stage for each step into it.
const CACHED_BYTES_MAX: usize = 1 << 20;
/// A search through more rows than this looks whether the query was canceled.
const UNCHECKED_SEARCH_ROWS_MAX: usize = 1024;

pub(super) fn open(run: &Arc<Run>, node: &Node, join: &Join, demand: &Demand) -> Result<Vec<Pipeline>> {
    let built = Arc::new(build(run, join, node.estimated_rows, demand)?);
    let probe = Probe { join, built: &built };
    let mut pipelines = Vec::new();
    // Other nodes may be waiting for this one to take part in an exchange below.
    let is_joint = |node: &Node| matches!(*node.operator, Operator::Exchange(_) | Operator::CteScan { .. });
    if built.table.len > 0 || !probe.drops_misses() || run.place.is_some() && join.probe.any(is_joint) {
        let bounds = join.range.iter().flat_map(|range| range.lower.iter().chain(&range.upper));
        let mut below = demand.clone().and(join.keys.iter().map(|key| &key.probe).chain(bounds).chain(&join.residual));
        if probe.only_marks() {
            below.reading = Reading::Whole;
        }
        pipelines = open_input(run, &join.probe, &below)?;
        if built.is_spilled && !join.keys.is_empty() {
            // The table's parts are then read one after another.
            let hash = |p: &mut Pipeline| {
                let keys = built.keys.of_probe(p, join)?;
                let (tag, _) = built.keys.tag_of(p, &keys);
                Ok(p.bloom_hash(tag))
            };
            pipelines = vec![partition::by_hash(run, pipelines, below.of(&join.probe), Morsels::Pages, hash)?];
        }
        pipelines.iter_mut().try_for_each(|p| probe.add_to(p))?;
    }
    if probe.only_marks() && !pipelines.is_empty() {
        let (jobs, _) =
            finish_all(std::mem::take(&mut pipelines), "Mark", Sink::passing(Layout::default().shape(), 0))?;
        run_to_end(jobs)?;
    }
    if gives_build_rows(join.kind) {
        pipelines.push(probe.build_rows(run, demand.of(&join.probe)));
    }
    if pipelines.is_empty() {
        bind_nulls(pipelines.push_mut(Pipeline::new(run, "No rows", 0)), demand.of(node));
    }
    Ok(pipelines)
}

struct Probe<'a> {
    join: &'a Join,
    built: &'a Arc<Built>,
}

/// What a probe row is looking for.
struct Sought {
    tag: Root,
    keys: Vec<Val>,
}

impl Probe<'_> {
    /// Whether a probe row with no match has no effect.
    fn drops_misses(&self) -> bool {
        matches!(self.join.kind, JoinKind::Inner | JoinKind::BuildOuter | JoinKind::ProbeSemi) || self.only_marks()
    }

    /// Whether probe rows only flag the build rows that they match.
    fn only_marks(&self) -> bool {
        matches!(self.join.kind, JoinKind::BuildSemi | JoinKind::BuildAnti | JoinKind::BuildMark(_))
    }

    /// Whether every row in a probe row's slot matches it.
    fn slot_decides(&self) -> bool {
        !self.built.table.is_hashed() && self.join.residual.is_empty()
    }

    fn keep_table(&self, p: &mut Pipeline) {
        p.keep_rows([self.built.clone() as _], self.built.columns.iter().map(|(_, field)| field));
    }

    fn add_to(&self, p: &mut Pipeline) -> Result<()> {
        let (kind, table) = (self.join.kind, &self.built.table);
        p.describe("Probe");
        if self.join.keys.is_empty()
            && table.len == 1
            && (kind == JoinKind::Inner || kind == JoinKind::Single && self.join.residual.is_empty())
        {
            // The one row's values are constants, which functions and comparisons can prepare for.
            for (column, field) in &self.built.columns {
                bind_expr(p, *column, Expr::constant(field.read(table.row(0)).to_value(), field.form.ty.clone()));
            }
            return filter(p, self.join.residual.iter());
        }
        self.keep_table(p);
        let keys = self.built.keys.of_probe(p, self.join)?;
        let key_is_null = p.root(keys[0].null);
        let (sought, hit, slot) = self.locate(p, keys);
        let tests_existence =
            matches!(kind, JoinKind::ProbeSemi | JoinKind::ProbeAnti | JoinKind::ProbeMark(_) | JoinKind::ProbeIn(_));
        let found = if tests_existence && self.slot_decides() {
            hit
        } else {
            let (start, end) = self.range(p, hit, slot)?;
            if table.repeats_max > 1
                && matches!(kind, JoinKind::Inner | JoinKind::ProbeOuter | JoinKind::BuildOuter | JoinKind::Full)
            {
                return self.pair(p, &sought, start, end);
            }
            self.search(p, &sought, start, end)?
        };
        let bind_mark = |p: &mut Pipeline, mark: ColumnId, null| {
            let val = p.bool_val(found, null);
            p.bind(mark, move |p| Ok(p.fetch(&val)));
        };
        match kind {
            JoinKind::Inner | JoinKind::BuildOuter | JoinKind::ProbeSemi if p.as_constant(found) == Some(1) => {}
            JoinKind::Inner | JoinKind::BuildOuter | JoinKind::ProbeSemi
                if self.join.residual.is_empty() && self.is_prefiltered() =>
            {
                p.skip_unless(found)
            }
            JoinKind::Inner | JoinKind::BuildOuter | JoinKind::ProbeSemi => p.drop_unless(found),
            JoinKind::ProbeAnti => p.drop_unless(p.not(found)),
            JoinKind::ProbeMark(mark) => bind_mark(p, mark, p.bool(false)),
            JoinKind::ProbeIn(mark) => {
                let is_unknown = if self.built.unkeyed.is_empty() { p.import(key_is_null) } else { p.bool(true) };
                let has_rows = table.len + self.built.unkeyed.len() > 0;
                bind_mark(p, mark, p.and(p.and(is_unknown, p.not(found)), i128::from(has_rows)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a scan below has dropped the rows with no match, so that a branch on one is easy to predict.
    fn is_prefiltered(&self) -> bool {
        self.built.filters_exactly || self.join.keys.is_empty()
    }

    /// Gives whether the table may hold the keys, and their slot if so.
    fn locate(&self, p: &mut Pipeline, keys: Vec<Val>) -> (Sought, Value, Value) {
        let Built { table, keys: built_keys, .. } = &**self.built;
        let (tag, has_tag) = built_keys.tag_of(p, &keys);
        let mut hit = p.and(p.not(built_keys.are_unmatchable(p, &keys)), has_tag);
        let held = Range::new(table.keys.min.into(), table.keys.max.into());
        let is_inside = built_keys.tag_is_key()
            && !keys[0].form.nullable()
            && keys[0].int_range().is_some_and(|range| range.within(held));
        let sought = Sought { tag: p.root(tag), keys };
        if table.len == 0 {
            return (sought, p.bool(false), p.int(0));
        }
        if let Members::Bloom(words) = &table.keys.members {
            let (start, mask) = (p.address(words.address()), p.argument(Register::Int, words.bytes() as i128 / 8 - 1));
            let (shift, hash) = (p.argument(Register::Int, table.shift.into()), p.bloom_hash(tag));
            let word =
                p.load_element(Width::Int, start, p.and(p.shift_right(hash, i128::from(bloom::WORD_SHIFT)), mask));
            let bits = bloom::BIT_SHIFTS.map(|from| p.shift_right(word, p.shift_right(hash, i128::from(from))));
            let passes = p.ne(bits.into_iter().fold(p.int(1), |all, bit| p.and(all, bit)), 0);
            return (sought, p.and(hit, passes), p.shift_right(hash, shift));
        }
        let (min, span) = (p.argument(Register::Int, held.min), p.argument(Register::Int, held.span() as i128));
        let mut offset = p.sub(tag, min);
        if !is_inside {
            hit = p.and(hit, p.not(p.below(span, offset)));
            offset = p.select(hit, offset, p.int(0));
        }
        let (Members::Bitmap(words), Some(ranks)) = (&table.keys.members, &table.ranks) else {
            return (sought, hit, offset);
        };
        let (words, ranks, index) = (p.address(words.address()), p.address(ranks.address()), p.shift_right(offset, 6));
        let (word, bit) = (p.load_element(Width::Int, words, index), p.shift_left(p.int(1), offset));
        let rank =
            p.add(p.load_element(Width::U32, ranks, index), p.unary(Unary::CountOnes, p.and(word, p.sub(bit, 1))));
        (sought, p.and(hit, p.ne(p.and(word, bit), 0)), rank)
    }

    /// The addresses of the first build row to look at, and of the end of the last.
    fn range(&self, p: &mut Pipeline, hit: Value, slot: Value) -> Result<(Value, Value)> {
        let table = &self.built.table;
        let is_large = table.rows.bytes() + table.offsets.as_ref().map_or(0, Block::bytes) > CACHED_BYTES_MAX;
        let row = |p: &mut Pipeline, index| {
            let first = p.address(table.rows.address());
            p.element(first, index, table.width)
        };
        let first_touch = match &table.offsets {
            Some(offsets) => {
                let offsets = p.address(offsets.address());
                p.element(offsets, slot, 4)
            }
            None => row(p, slot),
        };
        if is_large {
            p.prefetch(p.select(hit, first_touch, p.frame_address(0)));
        }
        let first_touch = if self.drops_misses() || table.offsets.is_none() {
            first_touch
        } else {
            // A miss reads an entry that is in cache.
            let offsets = p.address(table.offsets.as_ref().map_or(0, Block::address));
            p.select(hit, first_touch, offsets)
        };
        let (mut hit, touch) = (p.root(hit), p.root(first_touch));
        if self.drops_misses() {
            let passes = p.import(hit);
            if !is_large && (self.is_prefiltered() || p.as_constant(passes).is_some()) {
                p.skip_unless(passes)
            } else {
                p.drop_unless(passes)
            }
            hit = p.root(p.bool(true));
        } else if is_large {
            p.drop_unless(p.bool(true));
        }
        let (hit, touch) = (p.import(hit), p.import(touch));
        if table.offsets.is_none() {
            return Ok((touch, p.select(hit, p.offset(touch, table.width), touch)));
        }
        let first = p.load(Width::U32, touch);
        let (first, last) = self.narrow(p, first, p.select(hit, p.load(Width::U32, p.offset(touch, 4)), first))?;
        let ends = [row(p, first), row(p, last)];
        let roots = ends.map(|address| p.root(address));
        if is_large {
            p.prefetch(ends[0]);
            p.drop_unless(p.bool(true));
        }
        Ok((p.import(roots[0]), p.import(roots[1])))
    }

    /// For a range join, the part of a slot's sorted rows that lies within the probe row's bounds.
    fn narrow(&self, p: &mut Pipeline, first: Value, mut end: Value) -> Result<(Value, Value)> {
        let (Some(range), Some(order), table) = (&self.join.range, self.built.order, &self.built.table) else {
            return Ok((first, end));
        };
        let [searches, parents] = [search_word::BYTES, 2].map(|bytes| p.allocate(BATCH_ROWS * bytes));
        let word = |p: &Pipeline, row, word| p.element(p.frame_address(searches + word), row, search_word::BYTES);
        let exit = p.exit_position();
        for (bound, place) in [(&range.lower, search_word::LOWER), (&range.upper, search_word::UPPER)] {
            let Some(bound) = bound else { continue };
            let bound = eval_range_word(p, bound)?;
            end = p.select(bound.null, first, end);
            p.store(Width::Int, word(p, exit, place), bound.data);
        }
        p.store(Width::Int, word(p, exit, search_word::FIRST), first);
        p.store(Width::Int, word(p, exit, search_word::END), end);
        let (words, has_lower, has_upper) = (table.row(0).at(order), range.lower.is_some(), range.upper.is_some());
        let search = RangeSearch { searches, parents, words, width: table.width, has_lower, has_upper, rows_left: 0 };
        p.expand(p.bool(true), parents, Box::new(move || Box::new(search.clone())));
        Ok([search_word::FIRST, search_word::END].map(|place| p.load(Width::Int, word(p, p.position(), place))).into())
    }

    /// Binds the build side's columns to a row, all NULL where `absent` holds.
    fn bind_row(&self, p: &mut Pipeline, row: Value, absent: Value) {
        let (row, absent) = (p.root(row), p.root(absent));
        for (column, field) in self.built.columns.iter().cloned() {
            p.bind(column, move |p| {
                let (row, absent) = (p.import(row), p.import(absent));
                let val = p.load_field(row, &field);
                Ok(p.val(val.ty(), val.form.repr.clone(), val.data, p.or(val.null, absent)))
            });
        }
    }

    /// Whether a row of the slot matches. Its columns must be bound.
    fn matches(&self, p: &mut Pipeline, sought: &Sought, row: Value) -> Result<Value> {
        let mut equal = p.bool(true);
        if self.built.table.is_hashed() {
            let (tag, stored) = (p.import(sought.tag), self.built.keys.stored());
            let keys: Vec<_> = sought.keys.iter().take(stored.len()).map(|key| p.fetch(key)).collect();
            let keys_match = p.matches_row(&keys, row, stored);
            equal = p.and(p.eq(p.load_field(row, &self.built.keys.tag).data, tag), keys_match);
        }
        let passes = p.guarded(equal, |p| p.test_all(&self.join.residual))?;
        Ok(p.and(equal, passes))
    }

    fn flag(&self, p: &Pipeline, row: Value) {
        self.built.matched.into_iter().for_each(|offset| p.store(Width::U8, p.offset(row, offset), 1));
    }

    /// Looks through the range, binds the row that it finds, and gives whether there is one.
    fn search(&self, p: &mut Pipeline, sought: &Sought, start: Value, end: Value) -> Result<Value> {
        let (kind, table) = (self.join.kind, &self.built.table);
        if table.offsets.is_none() && self.drops_misses() && self.built.matched.is_none() {
            self.bind_row(p, start, p.bool(false));
            return self.matches(p, sought, start);
        }
        if table.repeats_max > UNCHECKED_SEARCH_ROWS_MAX {
            let flag = p.address(p.run.env.cancel.address());
            p.raise_if(p.ne(p.load(Width::U8, flag), 0), Cancel::error());
        }
        let no_row = p.address(self.built.no_row.address());
        let (cursor, found, [again, done]) =
            (p.variable(start), p.variable(no_row), std::array::from_fn(|_| p.label()));
        p.place(again);
        let row = p.get(cursor);
        p.jump_unless(p.below(row, end), done);
        p.set(cursor, p.offset(row, table.width));
        self.bind_row(p, row, p.bool(false));
        let matches = p.scoped(|p| self.matches(p, sought, row))?;
        p.jump_unless(matches, again);
        if kind == JoinKind::Single {
            let error = error!(CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression");
            p.raise_if(p.ne(p.get(found), no_row), error);
        }
        if let Some(offset) = self.built.matched.filter(|_| self.only_marks() && self.join.residual.is_empty()) {
            // Whoever flagged this row flags all that have its key.
            p.jump_if(p.ne(p.load(Width::U8, p.offset(row, offset)), 0), done);
        }
        p.set(found, row);
        self.flag(p, row);
        p.jump(if table.repeats_max > 1 && (kind == JoinKind::Single || self.only_marks()) { again } else { done });
        p.place(done);
        let (row, is_found) = (p.get(found), p.ne(p.get(found), no_row));
        self.bind_row(p, row, if self.drops_misses() { p.bool(false) } else { p.not(is_found) });
        Ok(is_found)
    }

    /// Goes on with every match. For an outer join, a row of NULLs follows them, and is kept if there was none.
    fn pair(&self, p: &mut Pipeline, sought: &Sought, start: Value, end: Value) -> Result<()> {
        let (table, no_row) = (&self.built.table, Row(self.built.no_row.address()));
        let padding = (!self.drops_misses()).then(|| (no_row, p.allocate(BATCH_ROWS)));
        let [ranges, parents, rows] = [16, 2, 8].map(|bytes| p.allocate(BATCH_ROWS * bytes));
        let exit = p.exit_position();
        let range = p.element(p.frame_address(ranges), exit, 16);
        p.store(Width::Int, range, start);
        p.store(Width::Int, p.offset(range, 8), end);
        let pairs = Pairs { ranges, parents, rows, width: table.width, padding, progress: 0..0 };
        p.expand(p.bool(true), parents, Box::new(move || Box::new(pairs.clone())));
        p.multiply_rows(table.repeats_max as u64);

        let row = p.load_element(Width::Int, p.frame_address(rows), p.position());
        self.bind_row(p, row, p.bool(false));
        let Some((_, matched)) = padding else {
            let matches = self.matches(p, sought, row)?;
            if self.built.matched.is_some() {
                p.when(matches, || self.flag(p, row));
            }
            if p.as_constant(matches) != Some(1) {
                p.drop_unless(matches);
            }
            return Ok(());
        };
        let (no_row, has_match) = (p.address(no_row.0), p.add(p.frame_address(matched), p.parent()));
        let (is_padding, [pad, go_on]) = (p.eq(row, no_row), std::array::from_fn(|_| p.label()));
        p.jump_if(is_padding, pad);
        let matches = p.scoped(|p| self.matches(p, sought, row))?;
        p.skip_unless(matches);
        p.store(Width::U8, has_match, 1);
        self.flag(p, row);
        p.jump(go_on);
        p.place(pad);
        p.skip_unless(p.eq(p.load(Width::U8, has_match), 0));
        p.place(go_on);
        self.bind_row(p, row, is_padding);
        Ok(())
    }

    /// The pipeline that reads the build rows by their flags, once all probes are done.
    fn build_rows(&self, run: &Arc<Run>, probe_columns: Vec<ColumnId>) -> Pipeline {
        let built = self.built.clone();
        let (keyed, rows) = (built.table.len, built.table.len + built.unkeyed.len());
        let mut p = Pipeline::new(run, "Build rows", rows as u64);
        let row = p.source_row();
        let row = p.import(row);
        self.keep_table(&mut p);
        let never = p.bool(false);
        self.bind_row(&mut p, row, never);
        bind_nulls(&mut p, probe_columns);
        let matched = p.ne(p.load(Width::U8, p.offset(row, built.matched.expect("the rows have flags"))), 0);
        match self.join.kind {
            JoinKind::BuildMark(mark) => {
                let val = p.bool_val(matched, p.bool(false));
                p.bind(mark, move |p| Ok(p.fetch(&val)));
            }
            JoinKind::BuildSemi => p.drop_unless(matched),
            _ => p.drop_unless(p.not(matched)),
        }
        let row_at =
            move |index: usize| if index < keyed { built.table.row(index) } else { built.unkeyed[index - keyed] };
        p.read_from(only(RowSource::ranges(rows, move |range| Ok(range.map(&row_at).collect::<Vec<_>>().into()))));
        p
    }
}
