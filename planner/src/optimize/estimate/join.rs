//! The rows and cost of one join, and which side it should build.

use super::{ColumnEstimate, ROWS_MAX, Size};
use crate::logical::JoinKind;

const BUILD_COST: f64 = 12.0;
const BUILD_WORD_COST: f64 = 3.0;
const PROBE_COST: f64 = 2.0;
/// What a probe costs more if its key is composite.
const HASH_COST: f64 = 3.0;
/// What writing or finding a row costs more in a table that is larger than a core's cache.
const MISS_COST: f64 = 8.0;
const CACHED_ROWS: f64 = 200_000.0;
/// The share of their work that rows still cost when a filter from a higher join drops them. It makes up for
/// filters that turn out weak, and puts the more selective of two joins first.
const FILTER_LEAK: f64 = 0.02;
const RUNTIME_FILTER_COST: f64 = 0.3;
const PAIR_COST: f64 = 1.5;
/// An estimate that an anti join keeps nothing would make all above it look free.
const UNMATCHED_MIN: f64 = 0.1;

/// The two sides of an equality.
pub type Key = [ColumnEstimate; 2];

/// A key of `IS NOT DISTINCT FROM`, for which NULL is one more value and there is no runtime filter.
pub fn nulls_match(key: Key) -> Key {
    key.map(|side| ColumnEstimate { null_fraction: 0.0, is_filterable: false, ..side })
}

/// How the rows of two sides match. Arrays hold the left side's figure and then the right side's.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    keys: usize,
    /// The fraction of all pairs that have equal keys.
    equal: f64,
    /// The fraction of those that pass the other conditions.
    residual: f64,
    /// The fraction of a side's rows whose keys the other side has.
    matched: [f64; 2],
    /// The fraction of a side's rows that the other side's runtime filters let through.
    pub passed: [f64; 2],
}

pub struct Choice {
    pub size: Size,
    pub builds_left: bool,
    /// The part of the cost that shrinks if a runtime filter from above drops rows of the build side.
    pub build_cost: f64,
}

/// Whether the join has no use for probe rows that match nothing, so that its keys can filter them.
pub fn filters_probe_side(kind: JoinKind, builds_left: bool) -> bool {
    matches!(kind, JoinKind::Inner | JoinKind::Semi) || builds_left && kind != JoinKind::Full
}

/// The share of the work below that is left by a filter that passes this fraction of the rows.
pub fn with_leak(passed: f64) -> f64 {
    passed + (1.0 - passed) * FILTER_LEAK
}

/// How many values both sides of a key draw on: those of the smaller domain, as a foreign key draws on its table's keys.
/// But if one side has every value of its range, the other's may be anywhere in the range that they share.
fn shared_values(key: &Key) -> f64 {
    let span = |(min, max): (f64, f64)| max - min + 1.0;
    let is_dense =
        |side: &ColumnEstimate| side.range.is_some_and(|range| (0.9..1.1).contains(&(side.domain / span(range))));
    match key.map(|side| side.range) {
        [Some(a), Some(b)] if key.iter().any(is_dense) => span(a).min(span(b)),
        _ => key[0].domain.min(key[1].domain),
    }
}

impl Link {
    pub fn new(keys: &[Key], rows: [f64; 2], residual: f64) -> Self {
        let distinct = |key: &Key, side: usize| key[side].distinct.min(rows[side]);
        let values = |key: &Key| shared_values(key).max(distinct(key, 0)).max(distinct(key, 1));
        let mut combinations = 1.0;
        let sources = |key: &Key| key.map(|side| side.source_rows);
        for (index, key) in keys.iter().enumerate() {
            if keys[..index].iter().all(|earlier| sources(earlier) != sources(key)) {
                // Several keys between two tables are one composite key, most likely that of the smaller.
                let parts = || keys.iter().filter(|other| sources(other) == sources(key)).map(values);
                let most = key[0].source_rows.min(key[1].source_rows).max(parts().fold(1.0, f64::max));
                combinations *= parts().product::<f64>().min(most);
            }
        }
        let not_null = |side: usize| keys.iter().map(|key| 1.0 - key[side].null_fraction).product::<f64>();
        let matched = [0, 1].map(|side| {
            let offered = keys.iter().map(|key| distinct(key, 1 - side)).product::<f64>().min(rows[1 - side]);
            (offered / combinations).min(1.0) * not_null(side)
        });
        let passed = [0, 1].map(|side| {
            let filters = keys.iter().filter(|key| key[side].is_filterable);
            filters.map(|key| distinct(key, 1 - side) / values(key)).product::<f64>().max(matched[side])
        });
        Self { keys: keys.len(), equal: not_null(0) * not_null(1) / combinations, residual, matched, passed }
    }

    pub fn choose(&self, kind: JoinKind, left: Size, right: Size) -> Choice {
        let usual = self.probing(0, kind, [left, right]);
        let is_test = matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_));
        let may_build_left = !matches!(kind, JoinKind::Single | JoinKind::In(_)) && (self.keys > 0 || !is_test);
        let flipped = may_build_left.then(|| self.probing(1, kind, [left, right]));
        flipped.filter(|flipped| flipped.size.cost < usual.size.cost).unwrap_or(usual)
    }

    fn probing(&self, probed: usize, kind: JoinKind, sides: [Size; 2]) -> Choice {
        use JoinKind::*;
        let ([left, right], probe, build) = (sides, sides[probed], sides[1 - probed]);
        let candidates = left.rows * right.rows * self.equal;
        let pairs = candidates * self.residual;
        let left_matched = {
            let tries = (candidates / (left.rows * self.matched[0]).max(f64::MIN_POSITIVE)).max(1.0);
            self.matched[0] * (1.0 - (1.0 - self.residual).powf(tries))
        };
        let rows = match kind {
            Inner => pairs,
            Left => pairs + left.rows * (1.0 - left_matched),
            Full => pairs + left.rows * (1.0 - left_matched) + right.rows * (1.0 - self.matched[1]),
            Semi => left.rows * left_matched,
            Anti => left.rows * (1.0 - left_matched).max(UNMATCHED_MIN),
            Single | Mark(_) | In(_) => left.rows,
        };
        let gives_right = matches!(kind, Inner | Left | Full | Single);
        let passed = if filters_probe_side(kind, probed == 1) { self.passed[probed] } else { 1.0 };
        // A test of the probe rows stops at a row's first match.
        let visited = if gives_right || probed == 1 { candidates } else { candidates.min(left.rows / self.residual) };

        let miss_cost = if build.rows > CACHED_ROWS { MISS_COST } else { 0.0 };
        let lookup_cost = PROBE_COST + if self.keys > 1 { HASH_COST } else { 0.0 };
        let probing = probe.rows * (RUNTIME_FILTER_COST + passed * lookup_cost + self.matched[probed] * miss_cost);
        let reducible = probe.reducible * with_leak(passed) + probing + visited * PAIR_COST;
        let building = build.rows * (BUILD_COST + miss_cost + build.width * BUILD_WORD_COST);
        let size = Size {
            rows: rows.clamp(1.0, ROWS_MAX),
            cost: probe.cost - probe.reducible + reducible + build.cost + building,
            reducible,
            width: left.width + if gives_right { right.width } else { 0.0 },
        };
        Choice { size, builds_left: probed == 1, build_cost: building + build.reducible }
    }
}
