//! The fraction of rows that a predicate keeps.

use wimble_sql::Class;

use super::tables::position;
use super::{Estimate, Estimator};
use crate::expr::{Comparison, Expr, ExprKind};

/// For an inequality about which nothing is known.
const INEQUALITY: f64 = 0.3;
/// For a pattern match or another function that gives a boolean.
const CALL: f64 = 0.1;
/// The range of a computed column is itself a guess, so some rows may always lie outside it.
const COMPUTED_MIN: f64 = 0.01;
/// With fewer hits than this, a sample only says that the fraction is small.
const TRUSTED_HITS: f64 = 8.0;
const FILTER_COST: f64 = 0.3;

impl Estimator<'_> {
    pub(super) fn filter(&mut self, estimate: &mut Estimate, predicate: &Expr) {
        let conjuncts = match &predicate.kind {
            ExprKind::And(all) => all.iter().collect(),
            _ => vec![predicate],
        };
        // Tests of one column, such as the two ends of a range, are far from independent.
        let mut groups: Vec<(Option<_>, Vec<&Expr>)> = Vec::new();
        for &conjunct in &conjuncts {
            let columns: Vec<_> = conjunct.columns().iter().collect();
            let column = (columns.len() == 1).then(|| columns[0]);
            match groups.iter_mut().find(|(known, _)| column.is_some() && *known == column) {
                Some((_, group)) => group.push(conjunct),
                None => groups.push((column, vec![conjunct])),
            }
        }
        let fractions: Vec<_> = groups.iter().map(|(_, group)| self.fraction(estimate, group)).collect();
        let kept = self.refine(estimate, &conjuncts, fractions.iter().product());
        let before = estimate.columns.clone();
        estimate.size.cost += estimate.size.rows * FILTER_COST;
        estimate.thin(kept);
        for ((column, _), fraction) in groups.iter().zip(fractions) {
            if let Some(column) = column
                && let Some(narrowed) = estimate.columns.get_mut(column)
            {
                narrowed.domain = (narrowed.domain * fraction).max(1.0);
                narrowed.distinct = narrowed.distinct.min(before[column].distinct * fraction);
                narrowed.null_fraction = 0.0;
            }
        }
    }

    /// The fraction of the rows that pass all these predicates.
    pub fn fraction(&mut self, estimate: &Estimate, predicates: &[&Expr]) -> f64 {
        self.refine(estimate, predicates, estimate.selectivity(predicates))
    }

    /// Corrects a guess by the table's sample, if the rows are a table's and it has one.
    fn refine(&mut self, estimate: &Estimate, predicates: &[&Expr], guess: f64) -> f64 {
        let trial = |predicate: &&Expr| estimate.is_scan.then(|| self.tables.trial(predicate))?;
        let Some(trials) = predicates.iter().map(trial).collect::<Option<Vec<_>>>() else { return guess };
        let Some(rows) = trials.iter().map(|trial| trial.len()).min() else { return guess };
        let hits = (0..rows).filter(|&row| trials.iter().all(|trial| trial[row])).count() as f64;
        let rows = rows as f64;
        if hits >= TRUSTED_HITS || rows >= estimate.size.rows {
            hits / rows
        } else {
            guess.clamp(hits / 3.0 / rows, (2.0 * hits + 2.0).min(rows) / rows)
        }
    }
}

impl Estimate {
    /// From distinct counts and ranges alone.
    pub fn selectivity(&self, conjuncts: &[&Expr]) -> f64 {
        let mut fraction = 1.0;
        // For each expression with bounds: the fractions of its range that lie below and above them.
        let mut cuts: Vec<(&Expr, [f64; 2])> = Vec::new();
        for conjunct in conjuncts {
            match self.cut(conjunct) {
                Some((tested, [below, above])) => match cuts.iter_mut().find(|(known, _)| *known == tested) {
                    Some((_, known)) => *known = [known[0].max(below), known[1].max(above)],
                    None => cuts.push((tested, [below, above])),
                },
                None => fraction *= self.guess(conjunct).clamp(0.0, 1.0),
            }
        }
        let within = |(tested, [below, above]): (&Expr, [f64; 2])| {
            let values = self.of(tested);
            (1.0 - below - above).max(if values.is_filterable { 0.1 / values.distinct } else { COMPUTED_MIN })
        };
        fraction * cuts.into_iter().map(within).product::<f64>()
    }

    fn cut<'a>(&self, predicate: &'a Expr) -> Option<(&'a Expr, [f64; 2])> {
        let ExprKind::Compare(comparison, tested, constant) = &predicate.kind else { return None };
        let bound = position(&constant.ty, constant.as_constant()?)?;
        let (min, max) = self.of(tested).range?;
        let step = if constant.ty.class() == Class::Int { 1.0 } else { f64::MIN_POSITIVE };
        let below = |bound: f64| ((bound - min) / (max - min + step)).clamp(0.0, 1.0);
        let cut = match comparison {
            Comparison::Less => [0.0, 1.0 - below(bound)],
            Comparison::LessOrEq => [0.0, 1.0 - below(bound + step)],
            Comparison::Greater => [below(bound + step), 0.0],
            Comparison::GreaterOrEq => [below(bound), 0.0],
            _ => return None,
        };
        Some((tested, cut))
    }

    fn guess(&self, predicate: &Expr) -> f64 {
        let one_of = |a: &Expr, b: &Expr| 1.0 / self.of(a).distinct.max(self.of(b).distinct).max(1.0);
        match &predicate.kind {
            ExprKind::Compare(Comparison::Eq | Comparison::Same, left, right) => one_of(left, right),
            ExprKind::Compare(Comparison::NotEq, left, right) => (1.0 - one_of(left, right)).max(INEQUALITY),
            ExprKind::Compare(..) => INEQUALITY,
            ExprKind::InList(tested, values) => values.len() as f64 / self.of(tested).distinct.max(1.0),
            ExprKind::IsNull(tested) => self.of(tested).null_fraction.max(0.01),
            ExprKind::Not(operand) => (1.0 - self.selectivity(&[operand])).max(0.01),
            ExprKind::And(operands) => self.selectivity(&operands.iter().collect::<Vec<_>>()),
            ExprKind::Or(operands) => {
                1.0 - operands.iter().map(|operand| 1.0 - self.selectivity(&[operand])).product::<f64>()
            }
            ExprKind::Call(function, _) if function.get().name.starts_with('!') => 1.0 - CALL,
            ExprKind::Call(..) => CALL,
            _ => 0.5,
        }
    }
}
