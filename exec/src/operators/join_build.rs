//! Runs a join's build side into a table, and publishes its keys to the scans on the probe side.

use std::sync::Arc;

use wimble_ir::{Type as Register, Width};
use wimble_planner::expr::{ColumnId, Expr};
use wimble_planner::physical::{Join, JoinKind, Node, Operator};
use wimble_sql::{Result, Type, Value};

use super::{Demand, open};
use crate::codegen::{Pipeline, Val, agree, finish_all};
use crate::form::{Form, Nulls, Range, Repr};
use crate::run::Run;
use crate::runtime::Keep;
use crate::runtime::join_table::JoinTable;
use crate::runtime::key_set::KeySet;
use crate::runtime::memory::Block;
use crate::runtime::rows::{Field, Layout, Row};
use crate::runtime::scheduler::run_to_end;
use crate::runtime::sink::{Sink, count_rows, pages_of, rows_of};

/// The sink's partitions: rows that can match, and rows that cannot because a key is NULL.
const KEYED: usize = 0;
const UNKEYED: usize = 1;

/// A bitmap of keys may have this many words for each build row, or one for this many rows on the probe side.
const BITMAP_WORDS_FOR_EACH_ROW: usize = 4;
const PROBE_ROWS_FOR_EACH_WORD: f64 = 4.0;
const BITMAP_WORDS: std::ops::RangeInclusive<usize> = 256..=1 << 21;

pub(super) struct Built {
    pub table: JoinTable,
    pub tag: Field,
    /// Empty if the tag is the key.
    pub keys: Vec<Field>,
    pub columns: Vec<(ColumnId, Field)>,
    /// The offset of the word that a range join's rows are sorted by.
    pub order: Option<usize>,
    /// The offset of the byte that says that a row has a match, if the join gives build rows by that.
    pub matched: Option<usize>,
    pub unkeyed: Vec<Row>,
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

/// One side's keys, as they compare. A join with no keys has one that is always 0.
pub(super) fn eval_keys<'a>(p: &mut Pipeline, keys: impl ExactSizeIterator<Item = &'a Expr>) -> Result<Vec<Val>> {
    if keys.len() == 0 {
        return Ok(vec![p.literal(&Value::Int(0), &Type::Bool)]);
    }
    let comparable = |key| {
        let val = p.eval(key)?;
        p.comparable(val).map(|val| p.decode(val))
    };
    keys.map(comparable).collect()
}

/// The word that orders a range join's operand, which is NULL if the operand is.
pub(super) fn eval_range_word(p: &mut Pipeline, operand: &Expr) -> Result<Val> {
    let val = p.eval(operand)?;
    let (null, key) = (val.null, p.comparable(val)?);
    let word = p.order_word(key);
    Ok(p.val(&Type::Int8, Repr::Int(Range::INT), word, null))
}

pub(super) fn build(run: &Arc<Run>, join: &Join, demand: &Demand) -> Result<Built> {
    let wanted = demand.whole().and(&join.residual);
    let columns = wanted.of(&join.build);
    let key_exprs = || join.keys.iter().map(|key| &key.build);
    let mut pipelines =
        open(run, &join.build, &wanted.and(key_exprs().chain(join.range.iter().map(|range| &range.build))))?;
    let (mut key_forms, key_vals) = agree(&mut pipelines, |p| eval_keys(p, key_exprs()))?;
    let (_, range_vals) =
        agree(&mut pipelines, |p| join.range.iter().map(|range| eval_range_word(p, &range.build)).collect())?;
    let (column_forms, column_vals) =
        agree(&mut pipelines, |p| columns.iter().map(|&column| p.column(column)).collect())?;

    let nulls_match = |index: usize| join.keys.get(index).is_some_and(|key| key.nulls_match);
    key_forms
        .iter_mut()
        .enumerate()
        .filter(|(index, _)| !nulls_match(*index))
        .for_each(|(_, form)| form.nulls = Nulls::Never);
    let is_exact = matches!(&key_forms[..], [Form { nulls: Nulls::Never, repr: Repr::Int(range), .. }] if range.within(Range::INT));
    let keeps_unkeyed = gives_build_rows(join.kind) || matches!(join.kind, JoinKind::ProbeIn(_));
    let mut layout = Layout::default();
    let tag =
        layout.add(if is_exact { key_forms.remove(0) } else { Form::new(Type::Int8, false, Repr::Int(Range::INT)) });
    let keys: Vec<_> = key_forms.into_iter().map(|form| layout.add(form)).collect();
    let is_tag = |column: ColumnId, form: &Form| {
        is_exact
            && !form.nullable()
            && form.ty.compares_as_held()
            && key_exprs().any(|key| key.as_column() == Some(column))
    };
    let fields: Vec<_> = columns
        .iter()
        .zip(column_forms)
        .map(|(&column, form)| if is_tag(column, &form) { tag.clone() } else { layout.add(form) })
        .collect();
    let order = join.range.as_ref().map(|_| layout.reserve(8));
    let matched = gives_build_rows(join.kind).then(|| layout.reserve(1));
    let width = layout.width();

    for (index, p) in pipelines.iter_mut().enumerate() {
        let strict_keys =
            key_vals[index].iter().enumerate().filter(|(index, _)| !nulls_match(*index)).map(|(_, key)| key);
        let is_unkeyed = p.any_null(strict_keys.chain(&range_vals[index]));
        if !keeps_unkeyed {
            p.skip_unless(p.not(is_unkeyed));
        }
        let row = p.append(if keeps_unkeyed { p.convert(is_unkeyed, Register::Int) } else { p.int(0) }, width);
        p.store(
            tag.width,
            p.offset(row, tag.offset),
            if is_exact { key_vals[index][0].data } else { p.hash(&key_vals[index]) },
        );
        p.store_all(row, &keys, &key_vals[index]);
        p.store_all(row, &fields, &column_vals[index]);
        order.into_iter().for_each(|offset| p.store(Width::Int, p.offset(row, offset), range_vals[index][0].data));
        matched.into_iter().for_each(|offset| p.store(Width::U8, p.offset(row, offset), 0));
    }
    let (jobs, mut keep) = finish_all(pipelines, "Build", Sink::rows(width, 2))?;
    let mut locals = run_to_end(jobs)?;

    let (budget, pages) = (run.budget(), pages_of(&locals, KEYED));
    let worth_for_probes = ((rows_read(run, &join.probe) / PROBE_ROWS_FOR_EACH_WORD) as usize)
        .clamp(*BITMAP_WORDS.start(), *BITMAP_WORDS.end());
    let words_max = worth_for_probes.max(count_rows(&pages) * BITMAP_WORDS_FOR_EACH_ROW);
    let key_set = |field: &Field, words_max| KeySet::of_rows(budget, &pages, words_max, |row| field.bits(row) as i64);
    let tags = key_set(&tag, if is_exact { words_max } else { 0 })?;
    for (index, key) in join.keys.iter().enumerate() {
        let Some(filter) = key.filter else { continue };
        let field = keys.get(index).unwrap_or(&tag);
        let is_integer =
            key.build.ty.compares_as_held() && matches!(field.form.repr, Repr::Int(range) if range.within(Range::INT));
        if is_integer && !field.form.nullable() {
            let keys = if is_exact { tags.clone() } else { key_set(field, words_max)? };
            run.filters.lock().insert(filter, keys);
        } else {
            run.filters.lock().remove(&filter);
        }
    }
    let table = JoinTable::new(budget, &pages, width, &tag, tags, order)?;
    let unkeyed = rows_of(&locals, UNKEYED);
    locals.iter_mut().for_each(|local| drop(local.take_pages(KEYED)));
    keep.push(Arc::new(locals));
    Ok(Built {
        table,
        tag,
        keys,
        columns: columns.into_iter().zip(fields).collect(),
        order,
        matched,
        unkeyed,
        no_row: Block::zeroed(budget, width)?,
        _keep: keep,
    })
}

/// About how many rows the largest scan at or below a node reads.
fn rows_read(run: &Run, node: &Node) -> f64 {
    let below = match &*node.operator {
        Operator::Scan(scan) => {
            let splits = run.tables[scan.table.0 as usize].splits(&[]).unwrap_or_default();
            splits.iter().map(|split| split.rows as f64).sum()
        }
        Operator::Join(join) => rows_read(run, &join.probe).max(rows_read(run, &join.build)),
        Operator::Union { inputs, .. } => inputs.iter().map(|(input, _)| rows_read(run, input)).sum(),
        Operator::Filter { input, .. } | Operator::Map { input, .. } | Operator::Aggregate { input, .. } => {
            rows_read(run, input)
        }
        _ => 0.0,
    };
    node.estimated_rows.max(below)
}
