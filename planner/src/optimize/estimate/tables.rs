//! What the statistics and samples of tables say about scanned columns.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use wimble_sql::{Arena, Class, Datum, Env, Type, Value};

use super::ColumnEstimate;
use crate::catalog::{ColumnPath, Statistics, TableId};
use crate::column_set::ColumnSet;
use crate::eval::Evaluator;
use crate::expr::{ColumnId, Columns, Expr};
use crate::logical::Plan;

pub struct Tables<'a> {
    statistics: &'a dyn Statistics,
    env: &'a Env,
    scanned: HashMap<ColumnId, (TableId, ColumnPath)>,
    known: HashMap<(TableId, ColumnPath), ColumnEstimate>,
    /// A sample comes from a few stretches of a table, so it says less about these than their ranges do.
    sorted: HashSet<(TableId, ColumnPath)>,
    /// For each predicate that was tried, whether each row of its table's sample passes.
    trials: HashMap<Expr, Option<Arc<[bool]>>>,
}

impl<'a> Tables<'a> {
    pub fn new(statistics: &'a dyn Statistics, env: &'a Env) -> Self {
        Self {
            statistics,
            env,
            scanned: HashMap::default(),
            known: HashMap::default(),
            sorted: HashSet::default(),
            trials: HashMap::default(),
        }
    }

    /// Fetches the statistics of the columns that the plan examines, and does not merely pass on.
    pub fn survey(&mut self, plan: &Plan, examined: &ColumnSet, names: &Columns) {
        plan.walk(&mut |plan| {
            let Plan::Scan { table, columns, .. } = plan else { return };
            for (column, path) in columns.iter().filter(|(column, _)| examined.contains(*column)) {
                let source = (*table, path.clone());
                if !self.known.contains_key(&source) {
                    let estimate = self.fetch(*table, path, names.ty(*column));
                    self.known.insert(source.clone(), estimate);
                }
                self.scanned.insert(*column, source);
            }
        });
    }

    fn fetch(&mut self, table: TableId, path: &ColumnPath, ty: &Type) -> ColumnEstimate {
        let rows = self.rows(table);
        let statistics = self.statistics.column(table, path);
        self.sorted.extend(statistics.sorted.then(|| (table, path.clone())));
        let limit = |value: &Option<Value>| position(ty, value.as_ref()?);
        let range = limit(&statistics.min).zip(limit(&statistics.max));
        let span = range.filter(|_| ty.class() == Class::Int).map_or(rows, |(min, max)| max - min + 1.0);
        let sampled = || self.statistics.sample(table, path).map(|sample| distinct_from_sample(&sample, rows));
        let distinct = statistics.distinct.or_else(sampled).unwrap_or(rows).min(span).clamp(1.0, rows);
        let null_fraction = statistics.null_fraction;
        let is_filterable = ty.class() == Class::Int || matches!(ty, Type::Decimal { .. });
        ColumnEstimate { distinct, domain: distinct, null_fraction, range, source_rows: rows, is_filterable }
    }

    pub fn rows(&self, table: TableId) -> f64 {
        self.statistics.rows(table).max(1.0)
    }

    pub fn column(&self, column: ColumnId, rows: f64) -> ColumnEstimate {
        self.scanned.get(&column).map_or(ColumnEstimate::unique(rows), |source| self.known[source])
    }

    /// Tests a predicate over the columns of one scan on its table's sample.
    pub fn trial(&mut self, predicate: &Expr) -> Option<Arc<[bool]>> {
        if !self.trials.contains_key(predicate) {
            self.trials.insert(predicate.clone(), self.run_trial(predicate));
        }
        self.trials[predicate].clone()
    }

    fn run_trial(&self, predicate: &Expr) -> Option<Arc<[bool]>> {
        let sample = |column| {
            let (table, path) = self.scanned.get(&column).filter(|source| !self.sorted.contains(source))?;
            Some((column, self.statistics.sample(*table, path)?))
        };
        let samples: Vec<_> = predicate.columns().iter().map(sample).collect::<Option<_>>()?;
        let rows = samples
            .iter()
            .map(|(_, values)| values.len())
            .min()
            .filter(|&rows| rows > 0 && !predicate.is_volatile() && !predicate.has_external_call())?;
        let evaluator = Evaluator::new(predicate);
        let mut arena = Arena::new();
        let passes = |row: usize| {
            arena.reset();
            let value = |id| {
                samples.iter().find(|(column, _)| *column == id).map_or(Datum::Null, |(_, values)| values[row].datum())
            };
            evaluator.evaluate(&value, self.env, &arena) == Ok(Datum::from(true))
        };
        Some((0..rows).map(passes).collect())
    }
}

/// Where a value lies on its type's number line.
pub fn position(ty: &Type, value: &Value) -> Option<f64> {
    match (ty, value) {
        (_, Value::Int(value)) => Some(*value as f64),
        (_, Value::Float(value)) => value.is_finite().then_some(*value),
        (Type::Decimal { scale, .. }, Value::Wide(value)) => Some(*value as f64 / 10f64.powi(i32::from(*scale))),
        _ => None,
    }
}

/// Haas and Stokes's estimator: the more values that the sample has only once, the more it has missed.
fn distinct_from_sample(sample: &[Value], rows: f64) -> f64 {
    let mut counts = HashMap::<&Value, u32>::default();
    sample.iter().for_each(|value| *counts.entry(value).or_default() += 1);
    let once = counts.values().filter(|&&count| count == 1).count() as f64;
    let size = sample.len().max(1) as f64;
    size * counts.len() as f64 / (size - once + once * size / rows)
}
