//! Variance, covariance and linear regression.
//!
//! Integers and `numeric` use exact sums. Floats keep sums of squared distances from the mean (Youngs and Cramer),
//! which do not cancel as sums of plain squares would.

use super::{Start, State, start};
use crate::cast::float_overflow;
use crate::function::{Body, Call, Function};
use crate::numeric::Numeric;
use crate::{Datum, Result, Type};

pub(super) fn declare(table: &mut Vec<Function>) {
    declare_spread::<true, false>(table, &["var_samp", "variance"], "The sample variance.");
    declare_spread::<false, false>(table, &["var_pop"], "The population variance.");
    declare_spread::<true, true>(table, &["stddev_samp", "stddev"], "The sample standard deviation.");
    declare_spread::<false, true>(table, &["stddev_pop"], "The population standard deviation.");
    // The planner keeps the three sums itself, where they are decimals.
    let params = [Type::Int8, Type::Numeric, Type::Numeric, Type::Bool, Type::Bool];
    let of_sums = Body::Scalar(|call| {
        let sums = ExactSums { count: call.int(0), sum: call.numeric(1), squares: call.numeric(2) };
        sums.spread(call.bool(3), call.bool(4), call)
    });
    table.push(Function::new("spread of sums", params, Type::Numeric, of_sums, ""));

    declare_of_pairs(table);
}

/// Each is also a function of the sums, so that the planner can have several share them.
fn declare_of_pairs(table: &mut Vec<Function>) {
    let aggregate = |name, returns, doc, start| {
        Function::new(name, [Type::Float8, Type::Float8], returns, Body::Aggregate(start), doc)
    };
    let count: Start = || start(|count: &PairCount, _| Ok(count.0.into()));
    table.push(aggregate("regr_count", Type::Int8, "Counts the pairs (y, x) that have no NULL.", count));
    let sums: Start = || start(|pairs: &Pairs, call| Ok(call.new_bytes(pairs.to_words().as_flattened())));
    table.push(aggregate("sums of pairs", Type::Bytea, "", sums));

    macro_rules! add {
        ($name:literal, $doc:literal, $finish:expr) => {
            table.push(aggregate($name, Type::Float8, $doc, || start(|pairs: &Pairs, _| Ok(pairs.finish($finish)))));
            table.push(Function::scalar(concat!($name, " of sums"), [Type::Bytea], Type::Float8, "", |call| {
                Ok(Pairs::from_bytes(call.bytes(0)).finish($finish))
            }));
        };
    }
    add!("regr_avgx", "The mean of x over the pairs (y, x).", |p| Some(p.x.sum / p.x.count));
    add!("regr_avgy", "The mean of y over the pairs (y, x).", |p| Some(p.y.sum / p.x.count));
    add!("regr_sxx", "The sum of squares of x about its mean.", |p| Some(p.x.squares));
    add!("regr_syy", "The sum of squares of y about its mean.", |p| Some(p.y.squares));
    add!("regr_sxy", "The sum of products of x and y about their means.", |p| Some(p.products));
    add!("covar_pop", "The population covariance.", |p| Some(p.products / p.x.count));
    add!("covar_samp", "The sample covariance.", |p| (p.x.count > 1.0).then(|| p.products / (p.x.count - 1.0)));
    add!("corr", "The correlation coefficient.", |p| {
        (p.x.varies() && p.y.varies()).then(|| p.products / (p.x.squares * p.y.squares).sqrt())
    });
    add!("regr_r2", "The square of the correlation coefficient.", |p| {
        p.x.varies().then(|| if p.y.varies() { p.products.powi(2) / (p.x.squares * p.y.squares) } else { 1.0 })
    });
    add!("regr_slope", "The slope of the least-squares line through the pairs (y, x).", |p| {
        p.x.varies().then(|| p.products / p.x.squares)
    });
    add!("regr_intercept", "The intercept of the least-squares line through the pairs (y, x).", |p| {
        p.x.varies().then(|| (p.y.sum - p.x.sum * p.products / p.x.squares) / p.x.count)
    });
}

fn declare_spread<const SAMPLE: bool, const ROOT: bool>(
    table: &mut Vec<Function>,
    names: &[&'static str],
    doc: &'static str,
) {
    let exact: Start = || start(|sums: &ExactSums, call| sums.spread(SAMPLE, ROOT, call));
    let inexact: Start = || {
        start(|moments: &Moments, _| {
            let divisor = moments.count - f64::from(SAMPLE);
            let variance = (divisor > 0.0).then(|| moments.squares / divisor);
            Ok(if ROOT { variance.map(f64::sqrt) } else { variance }.into())
        })
    };
    for name in names {
        for ty in [Type::Int2, Type::Int4, Type::Int8, Type::Numeric] {
            table.push(Function::new(name, [ty], Type::Numeric, Body::Aggregate(exact), doc));
        }
        table.push(Function::new(name, [Type::Float8], Type::Float8, Body::Aggregate(inexact), doc));
    }
}

#[derive(Default)]
struct ExactSums {
    count: i64,
    sum: Numeric,
    squares: Numeric,
}

impl ExactSums {
    fn spread<'a>(&self, sample: bool, root: bool, call: &Call<'a>) -> Result<Datum<'a>> {
        let (count, divisor) = (Numeric::from(self.count), self.count - i64::from(sample));
        if divisor <= 0 {
            return Ok(Datum::Null);
        }
        let scatter = &(&count * &self.squares) - &(&self.sum * &self.sum);
        if scatter <= Numeric::default() {
            return call.new_numeric(&Numeric::default());
        }
        let variance = scatter.divide(&(&count * &divisor.into()))?;
        call.new_numeric(&if root { variance.sqrt_at_own_scale() } else { variance })
    }
}

impl State for ExactSums {
    fn update(&mut self, call: &Call) -> Result<()> {
        let value = call.numeric(0);
        self.count += 1;
        self.sum = &self.sum + &value;
        self.squares = &self.squares + &(&value * &value);
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        *self = Self {
            count: self.count + later.count,
            sum: &self.sum + &later.sum,
            squares: &self.squares + &later.squares,
        };
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    sum: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
    first: f64,
    /// Whether any value differs from the first. Rounding leaves `squares` a little above zero even if none does.
    differs: bool,
}

impl Moments {
    #[inline(always)]
    fn of(value: f64) -> Self {
        let finite = value.is_finite();
        Self { count: 1.0, sum: value, squares: if finite { 0.0 } else { f64::NAN }, first: value, differs: !finite }
    }

    fn varies(&self) -> bool {
        self.squares != 0.0
    }

    /// The distance between the means, times both counts.
    #[inline(always)]
    fn gap(&self, later: &Self) -> f64 {
        if !self.differs && !later.differs && self.first == later.first {
            return 0.0;
        }
        if later.count == 1.0 {
            return later.sum * (self.count + 1.0) - (self.sum + later.sum);
        }
        later.sum * self.count - self.sum * later.count
    }

    /// What the product of two gaps is divided by when the runs are joined.
    fn weight(&self, later: &Self) -> f64 {
        self.count * later.count * (self.count + later.count)
    }
}

impl State for Moments {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.merge(&Self::of(call.float(0)))
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self) -> Result<()> {
        let weight = self.weight(later);
        self.join(later, |product| product / weight)
    }
}

impl Moments {
    /// PostgreSQL divides in one aggregate and multiplies by the inverse in another, and these round differently.
    #[inline(always)]
    fn join(&mut self, later: &Self, by_weight: impl Fn(f64) -> f64) -> Result<()> {
        if self.count == 0.0 || later.count == 0.0 {
            *self = if self.count == 0.0 { *later } else { *self };
            return Ok(());
        }
        let were_finite = self.sum.is_finite() && later.sum.is_finite();
        self.squares += later.squares + by_weight(self.gap(later).powi(2));
        self.differs |= later.differs || self.first != later.first;
        self.count += later.count;
        self.sum += later.sum;
        if were_finite && !(self.sum.is_finite() && self.squares.is_finite()) { Err(float_overflow()) } else { Ok(()) }
    }
}

#[derive(Default)]
struct PairCount(i64);

impl State for PairCount {
    fn update(&mut self, call: &Call) -> Result<()> {
        self.merge(&Self((!call.args[1].is_null()).into()))
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.0 += later.0;
        Ok(())
    }
}

#[derive(Default)]
struct Pairs {
    x: Moments,
    y: Moments,
    /// The sum of products of distances from the means.
    products: f64,
}

impl Pairs {
    fn finish(&self, statistic: fn(&Self) -> Option<f64>) -> Datum<'static> {
        if self.x.count > 0.0 { statistic(self) } else { None }.into()
    }

    /// What the statistics need.
    fn to_words(&self) -> [[u8; 8]; 6] {
        [self.x.count, self.x.sum, self.x.squares, self.y.sum, self.y.squares, self.products].map(f64::to_le_bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let Some(words) = bytes.as_chunks().0.first_chunk() else { return Self::default() };
        let [count, x_sum, x_squares, y_sum, y_squares, products] = words.map(f64::from_le_bytes);
        let moments = |sum, squares| Moments { count, sum, squares, ..Moments::default() };
        Self { x: moments(x_sum, x_squares), y: moments(y_sum, y_squares), products }
    }
}

impl State for Pairs {
    fn update(&mut self, call: &Call) -> Result<()> {
        let [Datum::Float(y), Datum::Float(x)] = *call.args else { return Ok(()) };
        let (x, y) = (Moments::of(x), Moments::of(y));
        self.merge(&Self { x, y, products: x.squares * y.squares })
    }

    #[inline(always)]
    fn merge(&mut self, later: &Self) -> Result<()> {
        let inverse = self.x.weight(&later.x).recip();
        let by_weight = |product: f64| product * inverse;
        self.products += later.products;
        if self.x.count > 0.0 && later.x.count > 0.0 {
            self.products += by_weight(self.x.gap(&later.x) * self.y.gap(&later.y));
        }
        self.x.join(&later.x, by_weight)?;
        self.y.join(&later.y, by_weight)
    }
}
