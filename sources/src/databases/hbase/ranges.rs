//! Sets of row keys.

use wimble_sql::Value;
use wimble_sql::pushdown::{Filter, Test};

/// From `start` up to, but without, `end`. As in HBase, an empty end is none.
#[derive(Clone, Default)]
pub struct Range {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

/// The first key after this one.
pub fn after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

impl Range {
    pub fn from(start: Vec<u8>) -> Self {
        Self { start, end: Vec::new() }
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.end.is_empty() || *self.end > *key
    }
}

/// In order, none empty, and no two touching.
#[derive(Clone)]
pub struct Ranges(pub Vec<Range>);

impl Ranges {
    pub fn all() -> Self {
        Self(vec![Range::default()])
    }

    /// All the filter's tests are of the key.
    pub fn of(filter: &Filter) -> Self {
        let key = |value: &Value| value.datum().bytes().to_vec();
        let from = |value, is_included| {
            Self(vec![Range::from(if is_included { key(value) } else { after(value.datum().bytes()) })])
        };
        let points = |values: &[Value]| {
            Self::union(values.iter().map(|value| Range { start: key(value), end: after(value.datum().bytes()) }))
        };
        match filter {
            Filter::All(parts) => parts.iter().fold(Self::all(), |ranges, part| ranges.and(Self::of(part))),
            Filter::Any(parts) => Self::union(parts.iter().flat_map(|part| Self::of(part).0)),
            Filter::Test(_, Test::In(values)) => points(values),
            Filter::Test(_, Test::NotIn(values)) => points(values).others(),
            Filter::Test(_, Test::Above { value, or_equal }) => from(value, *or_equal),
            Filter::Test(_, Test::Below { value, or_equal }) => from(value, !or_equal).others(),
            Filter::Test(_, Test::Null) => Self(Vec::new()),
            Filter::Test(_, Test::NotNull) => Self::all(),
        }
    }

    fn union(ranges: impl Iterator<Item = Range>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|later, earlier| {
            let touches = earlier.ends_after(&later.start) || earlier.end == later.start;
            if touches && !earlier.end.is_empty() && later.ends_after(&earlier.end) {
                earlier.end = std::mem::take(&mut later.end);
            }
            touches
        });
        Self(ranges)
    }

    fn others(self) -> Self {
        let (mut gaps, mut start) = (Vec::new(), Vec::new());
        for range in self.0 {
            if !range.start.is_empty() {
                gaps.push(Range { start, end: range.start });
            }
            if range.end.is_empty() {
                return Self(gaps);
            }
            start = range.end;
        }
        gaps.push(Range::from(start));
        Self(gaps)
    }

    pub fn and(self, other: Self) -> Self {
        Self::union(self.others().0.into_iter().chain(other.others().0)).others()
    }

    pub fn within(&self, bounds: &Range) -> Self {
        let first = self.0.partition_point(|range| !range.ends_after(&bounds.start));
        let overlapping = self.0[first..].iter().take_while(|range| bounds.ends_after(&range.start));
        Self(overlapping.cloned().collect()).and(Self(vec![bounds.clone()]))
    }
}
