//! Runs a join's build side into a table, and publishes its keys to the scans on the probe side.

use std::sync::Arc;

use wimble_ir::{Type as Register, Width};
use wimble_planner::expr::{ColumnId, Expr};
use wimble_planner::physical::{Join, JoinKind, Node, Operator};
use wimble_sql::{Result, Type};

use super::join_keys::Keys;
use super::remote::SentKeys;
use super::{Demand, open};
use crate::codegen::{Pipeline, Val, agree, finish_all};
use crate::form::{Form, Range, Repr};
use crate::run::Run;
use crate::runtime::Keep;
use crate::runtime::codes::intern;
use crate::runtime::join_table::{JoinTable, SPILLED_PART_BITS, spilled_part};
use crate::runtime::key_set::KeySet;
use crate::runtime::memory::Block;
use crate::runtime::rows::{Field, Layout, RowList};
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Arrangement, Sink, count_rows, finish_spilling, list_rows, pages_of};

/// The sink's partitions: rows that can match, and rows that cannot because a key is NULL.
const KEYED: usize = 0;
const UNKEYED: usize = 1;
/// Keyed rows are spilled to the partitions from here on.
const FIRST_SPILLED: usize = 2;

/// A bitmap of keys may have this many words for each build row, or one for this many rows on the probe side.
const BITMAP_WORDS_FOR_EACH_ROW: usize = 4;
const PROBE_ROWS_FOR_EACH_WORD: f64 = 4.0;
const BITMAP_WORDS: std::ops::RangeInclusive<usize> = 256..=1 << 21;

/// Strings that will be grouped by are given codes, if each row is expected to come out of the join this often.
const USES_OF_EACH_INTERNED_ROW: f64 = 4.0;

pub(super) struct Built {
    pub table: JoinTable,
    pub keys: Keys,
    /// Whether a scan on the probe side was given the very set of tags.
    pub filters_exactly: bool,
    pub columns: Vec<(ColumnId, Field)>,
    /// The offset of the word that a range join's rows are sorted by.
    pub order: Option<usize>,
    /// The offset of the byte that says that a row has a match, if the join gives build rows by that.
    pub matched: Option<usize>,
    pub unkeyed: RowList,
    pub is_spilled: bool,
    /// A row of zeros, which stands for no match.
    pub no_row: Block,
    pub _keep: Vec<Keep>,
}

pub(super) fn gives_build_rows(kind: JoinKind) -> bool {
    matches!(
        kind,
        JoinKind::BuildOuter | JoinKind::Full | JoinKind::BuildSemi | JoinKind::BuildAnti | JoinKind::BuildMark(_)
    )
}

/// The word that orders a range join's operand, which is NULL if the operand is.
pub(super) fn eval_range_word(p: &mut Pipeline, operand: &Expr) -> Result<Val> {
    let val = p.eval(operand)?;
    let (null, key) = (val.null, p.comparable(val)?);
    let word = p.order_word(key);
    Ok(p.val(&Type::Int8, Repr::Int(Range::INT), word, null))
}

pub(super) fn build(run: &Arc<Run>, join: &Join, output_rows: f64, demand: &Demand) -> Result<Built> {
    let wanted = demand.whole().and(&join.residual);
    let columns = wanted.of(&join.build);
    let key_exprs = || join.keys.iter().map(|key| &key.build);
    let mut pipelines =
        open(run, &join.build, &wanted.and(key_exprs().chain(join.range.iter().map(|range| &range.build))))?;
    let mut layout = Layout::default();
    let (keys, key_vals) = Keys::new(&mut pipelines, join, &mut layout)?;
    let sent_keys = SentKeys::new(&mut pipelines, join, &mut layout)?;
    let (_, range_vals) =
        agree(&mut pipelines, |p| join.range.iter().map(|range| eval_range_word(p, &range.build)).collect())?;
    let (column_forms, column_vals) =
        agree(&mut pipelines, |p| columns.iter().map(|&column| p.column(column)).collect())?;

    let keeps_unkeyed = gives_build_rows(join.kind) || matches!(join.kind, JoinKind::ProbeIn(_));
    let tag = &keys.tag;
    let is_tag = |column: ColumnId, form: &Form| {
        keys.tag_is_key()
            && !form.nullable()
            && form.ty.compares_as_held()
            && key_exprs().any(|key| key.as_column() == Some(column))
    };
    let mut fields: Vec<_> = columns
        .iter()
        .zip(column_forms)
        .map(|(&column, form)| if is_tag(column, &form) { tag.clone() } else { layout.add(form) })
        .collect();
    let order = join.range.as_ref().map(|_| layout.reserve(8));
    let matched = gives_build_rows(join.kind).then(|| layout.reserve(1));
    let width = layout.width();

    for (index, p) in pipelines.iter_mut().enumerate() {
        let is_unkeyed = p.or(keys.are_unmatchable(p, &key_vals[index]), p.any_null(&range_vals[index]));
        if !keeps_unkeyed {
            p.skip_unless(p.not(is_unkeyed));
        }
        let row = p.append(if keeps_unkeyed { p.convert(is_unkeyed, Register::Int) } else { p.int(0) }, width);
        let (tag_bits, _) = keys.tag_of(p, &key_vals[index]);
        p.store(tag.width, p.offset(row, tag.offset), tag_bits);
        p.store_all(row, keys.stored(), &key_vals[index]);
        let (sent_fields, sent_vals) = sent_keys.stored(index);
        p.store_all(row, sent_fields, sent_vals);
        p.store_all(row, &fields, &column_vals[index]);
        order.into_iter().for_each(|offset| p.store(Width::Int, p.offset(row, offset), range_vals[index][0].data));
        matched.into_iter().for_each(|offset| p.store(Width::U8, p.offset(row, offset), 0));
    }
    let spilled_tag = tag.clone();
    let regroup = move |partition, row| match partition {
        KEYED => FIRST_SPILLED + spilled_part(spilled_tag.bits(row) as i64),
        _ => partition,
    };
    let sink = Sink { arrangement: Arrangement::Regrouped(Box::new(regroup)), ..Sink::spilling(layout.shape(), 2) };
    let (jobs, mut keep) = finish_all(pipelines, "Build", sink)?;
    let mut locals = run_to_end(jobs)?;
    let table_bytes = JoinTable::bytes_to_build(count_rows(&pages_of(&locals, KEYED)), width);
    let is_short = table_bytes > run.unspilled_bytes() && !run.has_room(table_bytes);
    let is_spilled = finish_spilling(run, &mut locals, is_short)?;
    keep.retain(|_| !is_spilled);

    let partitions =
        if is_spilled { FIRST_SPILLED..FIRST_SPILLED + (1 << SPILLED_PART_BITS) } else { KEYED..KEYED + 1 };
    let parts: Vec<_> = partitions.map(|partition| pages_of(&locals, partition)).collect();
    let (budget, pages) = (run.budget(), parts.concat());
    let worth_for_probes = ((rows_read(run, &join.probe) / PROBE_ROWS_FOR_EACH_WORD) as usize)
        .clamp(*BITMAP_WORDS.start(), *BITMAP_WORDS.end());
    let words_max = worth_for_probes.max(count_rows(&pages) * BITMAP_WORDS_FOR_EACH_ROW).min(run.unspilled_bytes() / 8);
    let tag_words_max = if keys.stored().is_empty() { words_max } else { 0 };
    let tags =
        (!is_spilled).then(|| KeySet::of_rows(run, &pages, tag_words_max, |row| tag.bits(row) as i64)).transpose()?;
    sent_keys.publish(run, &pages, is_spilled);
    let mut filters_exactly = false;
    for (index, key) in join.keys.iter().enumerate() {
        let Some(filter) = key.filter else { continue };
        run.filters.lock().remove(&filter);
        if let Some(read) = keys.integer_reader(index).filter(|_| key.build.ty.compares_as_held()) {
            let known = tags.clone().filter(|_| keys.tag_is_key());
            filters_exactly = known.is_some();
            let set = known.map_or_else(|| KeySet::of_rows(run, &pages, words_max, read), Ok)?;
            run.filters.lock().insert(filter, set);
        }
    }
    let table = match tags {
        Some(tags) => JoinTable::new(run, &pages, width, tag, tags, order)?,
        None => JoinTable::on_disk(run, &parts, width, tag, order)?,
    };
    let unkeyed = list_rows(run, &locals, UNKEYED)?;
    fields.iter_mut().for_each(|field| *field = field.spilled_if(is_spilled));
    if !is_spilled && unkeyed.is_empty() && table.len as f64 * USES_OF_EACH_INTERNED_ROW <= output_rows {
        let is_grouped = |(column, field): &(&ColumnId, &mut Field)| {
            demand.group_keys.contains(column) && matches!(field.form.repr, Repr::View { .. })
        };
        run.in_parallel(columns.iter().zip(&mut fields).filter(is_grouped), |(_, field)| {
            if let Some(coded) = intern((0..table.len).map(|index| table.row(index)), field) {
                *field = coded;
            }
            Ok(())
        })?;
    }
    locals.iter_mut().for_each(|local| drop(local.take_pages(KEYED)));
    if !unkeyed.is_empty() || !layout.shape().views.is_empty() {
        keep.push(Arc::new(locals));
    }
    Ok(Built {
        table,
        keys,
        filters_exactly,
        columns: columns.into_iter().zip(fields).collect(),
        order,
        matched,
        unkeyed,
        is_spilled,
        no_row: Block::zeroed(budget, width)?,
        _keep: keep,
    })
}

/// About how many rows the largest scan at or below a node reads.
fn rows_read(run: &Run, node: &Node) -> f64 {
    let below = match &*node.operator {
        Operator::Scan(scan) => run.tables[scan.table.0 as usize].rows_to_scan() as f64,
        Operator::Join(join) => rows_read(run, &join.probe).max(rows_read(run, &join.build)),
        Operator::Union { inputs, .. } => inputs.iter().map(|(input, _)| rows_read(run, input)).sum(),
        Operator::Filter { input, .. } | Operator::Map { input, .. } | Operator::Aggregate { input, .. } => {
            rows_read(run, input)
        }
        _ => 0.0,
    };
    node.estimated_rows.max(below)
}
