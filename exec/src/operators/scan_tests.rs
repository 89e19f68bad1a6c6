//! Finds the predicates that a scan can use to skip splits, and those that it can test without generated code.

use wimble_planner::eval::Evaluator;
use wimble_planner::expr::{ColumnId, Comparison, Expr, ExprKind};
use wimble_planner::physical::Scan;
use wimble_sql::pattern::Like;
use wimble_sql::{Arena, Class, Datum, Result, Type, Value};
use wimble_storage::table::Bound;

use super::Demand;
use crate::form::{Dictionary, Range, Repr};
use crate::run::Run;
use crate::runtime::key_set::KeySet;
use crate::runtime::rows::register_bits;
use crate::runtime::scan::{Condition, Pattern, ScanColumn, Test};

/// An `IN` list becomes a bitmap if that stays in cache.
const LIST_BITMAP_WORDS_MAX: usize = 1 << 15;
const ENTRIES_IN_PARALLEL: usize = 4096;

pub(super) fn runtime_filters(run: &Run, scan: &Scan) -> Vec<(ColumnId, KeySet)> {
    let published = run.filters.lock();
    scan.runtime_filters.iter().filter_map(|(filter, column)| Some((*column, published.get(filter)?.clone()))).collect()
}

/// The column, if the expression is one or a cast that leaves its numbers as they are.
fn bare_column(expr: &Expr) -> Option<ColumnId> {
    let is_integer = |ty: &Type| matches!(ty, Type::Int2 | Type::Int4 | Type::Int8);
    match &expr.kind {
        ExprKind::Cast(inner)
            if is_integer(&inner.ty) && is_integer(&expr.ty) && Range::of(&inner.ty).within(Range::of(&expr.ty)) =>
        {
            inner.as_column()
        }
        _ => expr.as_column(),
    }
}

fn column_and_constant(predicate: &Expr) -> Option<(ColumnId, Comparison, &Value)> {
    let ExprKind::Compare(comparison, left, right) = &predicate.kind else { return None };
    let sides = [(left, *comparison, right), (right, comparison.flipped(), left)];
    sides.into_iter().find_map(|(column, comparison, constant)| {
        Some((bare_column(column)?, comparison, constant.as_constant().filter(|value| !value.is_null())?))
    })
}

/// An integer column, and the largest value of it that the predicate may pass.
pub(super) fn upper_bound(predicate: &Expr) -> Option<(ColumnId, i64)> {
    let (column, comparison, &Value::Int(value)) = column_and_constant(predicate)? else { return None };
    (!comparison.holds(std::cmp::Ordering::Greater)).then_some((column, value))
}

pub(super) fn bounds(run: &Run, scan: &Scan, runtime_filters: &[(ColumnId, KeySet)]) -> Vec<Bound> {
    let bound = |id: ColumnId, min: Option<Value>, max: Option<Value>| {
        let (_, path) = scan.columns.iter().find(|(column, _)| *column == id)?;
        Some(Bound { column: path.clone(), min, max })
    };
    let of_predicate = |predicate: &Expr| {
        if let ExprKind::InList(operand, values) = &predicate.kind {
            let order = |a: &&Value, b: &&Value| wimble_sql::compare::compare(&operand.ty, a.datum(), b.datum());
            return bound(
                bare_column(operand)?,
                values.iter().min_by(order).cloned(),
                values.iter().max_by(order).cloned(),
            );
        }
        let (column, comparison, value) = column_and_constant(predicate)?;
        let limit = |beyond| (!comparison.holds(beyond)).then(|| value.clone());
        bound(column, limit(std::cmp::Ordering::Less), limit(std::cmp::Ordering::Greater))
    };
    let of_filter = |(column, keys): &(ColumnId, KeySet)| {
        let is_wide = run.plan.columns.ty(*column).class() == Class::Wide;
        let [min, max] =
            [keys.min, keys.max].map(|key| Some(if is_wide { Value::Wide(key.into()) } else { Value::Int(key) }));
        bound(*column, min, max)
    };
    scan.predicates.iter().filter_map(of_predicate).chain(runtime_filters.iter().filter_map(of_filter)).collect()
}

/// Gives the tests, and the predicates that are left for generated code.
pub(super) fn tests<'a>(
    run: &Run,
    ids: &[ColumnId],
    columns: &[ScanColumn],
    predicates: &'a [Expr],
    runtime_filters: Vec<(ColumnId, KeySet)>,
    rows: usize,
) -> Result<(Vec<Test>, Vec<&'a Expr>)> {
    let (mut tests, mut rest) = (Vec::<Test>::new(), Vec::new());
    let position = |id| ids.iter().position(|&other| other == id);
    let is_narrow = |column: usize| matches!(columns[column].form.repr, Repr::Int(range) if range.within(Range::INT));
    for predicate in predicates {
        let used = Demand::new([], super::Reading::Whole).and([predicate]).columns;
        let column = used.first().filter(|_| used.len() == 1 && !predicate.is_volatile()).and_then(|&id| position(id));
        let condition = match column.map(|column| (column, &columns[column].form)) {
            Some((column, _)) if is_narrow(column) => on_integers(run, predicate)?,
            Some((_, form)) => match &form.repr {
                Repr::Code(dictionary) if dictionary.len() <= rows => {
                    on_dictionary(run, predicate, dictionary, &form.ty)?
                }
                Repr::View { .. } => like(run, predicate).map(|pattern| Condition::Like(Box::new(pattern))),
                _ => None,
            },
            None => None,
        };
        match column.zip(condition) {
            Some((column, condition)) => add(&mut tests, Test { column, condition }),
            None => rest.push(predicate),
        }
    }
    for (id, keys) in runtime_filters {
        if let Some(column) = position(id).filter(|&column| is_narrow(column)) {
            add(&mut tests, Test { column, condition: Condition::In { keys, optional: true } });
        }
    }
    Ok((tests, rest))
}

/// Two ranges on one column become one.
fn add(tests: &mut Vec<Test>, new: Test) {
    use crate::runtime::key_set::Members::All;
    for test in tests.iter_mut().filter(|test| test.column == new.column) {
        if let (
            Condition::In { keys: keys @ KeySet { members: All, .. }, .. },
            Condition::In { keys: KeySet { members: All, min, max }, .. },
        ) = (&mut test.condition, &new.condition)
        {
            return *keys = KeySet::range(keys.min.max(*min), keys.max.min(*max));
        }
    }
    tests.push(new);
}

fn on_integers(run: &Run, predicate: &Expr) -> Result<Option<Condition>> {
    let number = |value: &Value| register_bits(value.datum()).and_then(|bits| i64::try_from(bits).ok());
    let keys = match &predicate.kind {
        ExprKind::InList(operand, values) if bare_column(operand).is_some() => KeySet::of_values(
            run.budget(),
            &values.iter().filter_map(number).collect::<Vec<_>>(),
            LIST_BITMAP_WORDS_MAX,
        )?,
        ExprKind::Not(operand) if matches!(&operand.kind, ExprKind::IsNull(column) if column.as_column().is_some()) => {
            Some(KeySet::range(i64::MIN, i64::MAX))
        }
        ExprKind::Column(_) => Some(KeySet::range(1, 1)),
        _ => match column_and_constant(predicate).and_then(|(_, comparison, value)| Some((comparison, number(value)?)))
        {
            Some((Comparison::NotEq, value)) => return Ok(Some(Condition::NotEqual(value))),
            Some((Comparison::Eq | Comparison::Same, value)) => Some(KeySet::range(value, value)),
            Some((Comparison::Less, value)) => value.checked_sub(1).map(|max| KeySet::range(i64::MIN, max)),
            Some((Comparison::LessOrEq, value)) => Some(KeySet::range(i64::MIN, value)),
            Some((Comparison::Greater, value)) => value.checked_add(1).map(|min| KeySet::range(min, i64::MAX)),
            Some((Comparison::GreaterOrEq, value)) => Some(KeySet::range(value, i64::MAX)),
            None => None,
        },
    };
    Ok(keys.map(|keys| Condition::In { keys, optional: false }))
}

/// The pattern of a `LIKE` or a `NOT LIKE` on a column.
fn like(run: &Run, predicate: &Expr) -> Option<Pattern> {
    let ExprKind::Call(function, args) = &predicate.kind else { return None };
    match (function.get().name, &args[..]) {
        (name @ ("~~" | "!~~"), [text, pattern]) if text.as_column().is_some() => {
            let Value::Text(pattern) = pattern.as_constant()? else { return None };
            Some(Pattern::new(Like::new(pattern, &run.env.cancel).ok()?, name == "~~"))
        }
        _ => None,
    }
}

/// The codes that pass. `None` if NULL passes too, or if the predicate fails for some entry.
fn on_dictionary(run: &Run, predicate: &Expr, dictionary: &Dictionary, ty: &Type) -> Result<Option<Condition>> {
    let passes = |evaluator: &Evaluator, value: Datum, arena: &Arena| -> Result<bool> {
        run.env.cancel.check()?;
        Ok(evaluator.evaluate(&|_| value, &run.env, arena)? == Datum::Int(1))
    };
    if passes(&Evaluator::new(predicate), Datum::Null, &Arena::new()) != Ok(false) {
        return Ok(None);
    }
    let pattern = like(run, predicate);
    let passing = run.in_parallel(dictionary.views.chunks(ENTRIES_IN_PARALLEL).enumerate(), |(chunk, views)| {
        let codes = (chunk * ENTRIES_IN_PARALLEL..).zip(views);
        if let Some(mut passes) = pattern.as_ref().map(|pattern| pattern.tester(&dictionary.data)) {
            return Ok(codes.filter(|(_, view)| passes(view)).map(|(code, _)| code as i64).collect());
        }
        let (evaluator, arena, mut passing) = (Evaluator::new(predicate), Arena::new(), Vec::new());
        for (code, _) in codes {
            passing.extend(passes(&evaluator, dictionary.value(code, ty), &arena)?.then_some(code as i64));
        }
        Ok(passing)
    });
    let Ok(codes) = passing else { return Ok(None) };
    let keys = KeySet::of_values(run.budget(), &codes.concat(), usize::MAX)?;
    Ok(keys.map(|keys| Condition::In { keys, optional: false }))
}
