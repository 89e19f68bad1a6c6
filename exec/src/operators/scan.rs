//! Scans. A scan that will be read whole first pins its columns in memory, and its code is made for what they hold.
//! Any other reads a split at a time, in forms that hold every value of their types.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wimble_ir::{Type as Register, Width};
use wimble_planner::expr::{ColumnId, Comparison, Expr};
use wimble_planner::physical::{self, Share};
use wimble_sql::{Result, Type, Value};
use wimble_storage::chunk::{Chunk, Data};

use super::{Demand, Reading, bind_nulls, filter, scan_tests};
use crate::codegen::{Pipeline, Root, Val};
use crate::form::{Dictionary, Form, Range, Repr};
use crate::run::Run;
use crate::runtime::Keep;
use crate::runtime::scan::{Chunks, Scan, ScanColumn, column_word, packed_width};
use crate::runtime::source::only;
use crate::runtime::task::slot;
use crate::runtime::view::View;

/// A dictionary is made for a column that is grouped by, unless the query reads less than this share of its rows.
const ENCODED_SHARE_MIN: f64 = 0.2;

pub(super) fn open(run: &Arc<Run>, scan: &physical::Scan, output_rows: f64, demand: &Demand) -> Result<Pipeline> {
    let ranged = within_range(run, scan);
    let (whole, scan, table) = (scan, ranged.as_ref().unwrap_or(scan), &run.tables[scan.table.0 as usize]);
    if let Some(remote) = table.remote() {
        return super::remote::open(run, scan, remote, demand);
    }
    let runtime_filters = scan_tests::runtime_filters(run, scan);
    let mut wanted = demand.clone().and(&scan.predicates).columns;
    wanted.extend(runtime_filters.iter().map(|(column, _)| column));
    let (ids, paths): (Vec<ColumnId>, Vec<_>) =
        scan.columns.iter().filter(|(column, _)| wanted.contains(column)).cloned().unzip();

    let mut splits = table.splits(&scan_tests::bounds(run, scan, &runtime_filters))?;
    if let (Some(Share::Splits), Some(place)) = (&scan.share, &run.place) {
        splits.retain(|split| place.splits[scan.table.0 as usize].binary_search(&split.id).is_ok());
    }
    let mut coverage = table.coverage(&splits, &paths);
    // What other nodes read was not pruned, and what was is counted once.
    if let (Some(_), Some(place)) = (&scan.share, &run.place) {
        let unpruned =
            (place.node == 0).then(|| table.splits(&scan_tests::bounds(run, whole, &runtime_filters))).transpose()?;
        let all = unpruned.map(|splits| table.coverage(&splits, &[])).unwrap_or_default();
        (coverage.pruned_files, coverage.pruned_splits) = (all.pruned_files, all.pruned_splits);
    }
    run.note_scan(scan.table, coverage);
    let rows: usize = splits.iter().map(|split| split.rows).sum();
    let mut p = Pipeline::new(run, format!("Scan {}", scan.name), rows as u64);
    if rows == 0 {
        bind_nulls(&mut p, ids);
        return Ok(p);
    }
    let is_filtered = !scan.predicates.is_empty() || !runtime_filters.is_empty();
    let pins =
        splits.len() == 1 || demand.reading == Reading::Whole || demand.reading == Reading::AsItComes && is_filtered;
    let keys: Vec<_> = ids
        .iter()
        .zip(&paths)
        .filter(|(column, _)| demand.group_keys.contains(column) && output_rows >= rows as f64 * ENCODED_SHARE_MIN)
        .map(|(_, path)| path.clone())
        .collect();
    table.note_scan(&splits, &paths);
    let pinned = if pins { table.pin(&splits, &paths, &keys, &run.env.cancel)?.map(Arc::new) } else { None };

    let columns = lay_out(&mut p, &ids, pinned.as_deref());
    let (tests, rest) = scan_tests::tests(run, &ids, &columns, &scan.predicates, runtime_filters, rows)?;
    bind(&mut p, &ids, &columns, !tests.is_empty());
    let chunks = match pinned {
        Some(chunks) => {
            // The others may leave the cache as soon as the scan is done.
            let has_strings = |(_, column): &(_, &ScanColumn)| !matches!(column.form.repr, Repr::Int(_) | Repr::Float);
            p.strings
                .extend(chunks.iter().zip(&columns).filter(has_strings).map(|(all, _)| Arc::new(all.clone()) as Keep));
            Chunks::Pinned(chunks)
        }
        None => Chunks::OnDemand(table.clone(), paths),
    };
    p.read_from(only(Scan::new(columns, tests, splits, chunks)));
    filter(&mut p, rest.into_iter())?;
    Ok(p)
}

/// The scan with predicates that leave this node's range, if it reads one.
fn within_range(run: &Run, scan: &physical::Scan) -> Option<physical::Scan> {
    let (Some(Share::Range(column, cuts)), Some(place)) = (&scan.share, &run.place) else { return None };
    let (key, range) =
        (run.plan.columns.expr(*column), place.in_range_order.iter().position(|node| *node == place.node)?);
    let ends = [(Comparison::GreaterOrEq, range.checked_sub(1)), (Comparison::Less, Some(range))];
    let tests = ends.into_iter().filter_map(|(comparison, cut)| {
        Some(Expr::compare(comparison, key.clone(), Expr::constant(Value::Int(*cuts.get(cut?)?), key.ty.clone())))
    });
    Some(physical::Scan { predicates: tests.chain(scan.predicates.iter().cloned()).collect(), ..scan.clone() })
}

/// Chooses each column's form, by its chunks if they are all there.
pub(super) fn lay_out(p: &mut Pipeline, ids: &[ColumnId], pinned: Option<&Vec<Vec<Arc<Chunk>>>>) -> Vec<ScanColumn> {
    let column = |(index, &id): (usize, &ColumnId)| {
        let ty = p.run.plan.columns.ty(id);
        let (form, width) = pinned.map_or_else(|| general_form(ty), |chunks| exact_form(ty, &chunks[index]));
        p.ascending.extend(pinned.filter(|chunks| is_ascending(&chunks[index])).map(|_| id));
        ScanColumn { form, width, slot: p.allocate(column_word::BYTES), loaded: Arc::default() }
    };
    ids.iter().enumerate().map(column).collect()
}

pub(super) fn bind(p: &mut Pipeline, ids: &[ColumnId], columns: &[ScanColumn], has_selection: bool) {
    let row = p.root(match has_selection {
        true => p.load_element(Width::U16, p.frame_word(slot::INPUT), p.position()),
        false => p.position(),
    });
    for (&id, column) in ids.iter().zip(columns.to_vec()) {
        p.bind(id, move |p| Ok(load(p, &column, row)));
    }
}

fn general_form(ty: &Type) -> (Form, Width) {
    let form = Form::general(ty);
    let width = match form.repr.register() {
        Register::Float => Width::Float,
        Register::Wide => Width::Wide,
        _ => Width::Int,
    };
    (form, width)
}

fn exact_form(ty: &Type, chunks: &[Arc<Chunk>]) -> (Form, Width) {
    let of_chunk = |chunk: &Arc<Chunk>| {
        let (repr, width) = match &chunk.data {
            Data::Int { min, max, offsets, .. } => {
                (Repr::Int(Range::new((*min).into(), (*max).into())), packed_width(offsets))
            }
            Data::Float(_) => (Repr::Float, Width::Float),
            Data::Wide(_) => (Repr::general(ty), general_form(ty).1),
            Data::Strings(_) => (Repr::View { stable: true }, Width::Wide),
            Data::Dictionary { codes, dictionary } => {
                (Repr::Code(Dictionary::shared(&dictionary.values)), packed_width(codes))
            }
        };
        (Form::new(ty.clone(), chunk.nulls.is_some(), repr), width)
    };
    let merge = |(form, width): (Form, Width), (other, other_width): (Form, Width)| {
        (form.merge(&other), std::cmp::max_by_key(width, other_width, |width| width.bytes()))
    };
    let (form, width) = chunks.iter().map(of_chunk).reduce(merge).expect("there is a split");
    let width = if form.repr.register() == Register::Wide { Width::Wide } else { width };
    (form, width)
}

fn is_ascending(chunks: &[Arc<Chunk>]) -> bool {
    let follow = |before: i64, chunk: &Arc<Chunk>| match chunk.data {
        Data::Int { min, max, sorted: true, .. } if min >= before => Some(max),
        _ => None,
    };
    chunks.iter().try_fold(i64::MIN, follow).is_some()
}

fn load(p: &mut Pipeline, column: &ScanColumn, row: Root) -> Val {
    let ScanColumn { form, width, slot, loaded } = column;
    loaded.store(true, Relaxed);
    let row = p.import(row);
    let [values, base, validity] =
        [column_word::VALUES, column_word::BASE, column_word::VALIDITY].map(|word| p.frame_word(slot + word));
    let data = match form.repr {
        Repr::View { .. } => p.load_arrow_view(p.element(values, row, size_of::<View>()), base),
        Repr::Int(_) if *width != Width::Wide => p.add(p.load_element(*width, values, row), base),
        _ => p.load_element(*width, values, row),
    };
    let null = match form.nullable() {
        true => {
            p.eq(p.and(p.shift_right(p.load_element(Width::U8, validity, p.shift_right(row, 3)), p.and(row, 7)), 1), 0)
        }
        false => p.bool(false),
    };
    p.val(&form.ty, form.repr.clone(), data, null)
}
