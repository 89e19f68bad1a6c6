//! Aggregates and window functions whose results do not depend on the order in which rows arrive.

use super::scope::Generator;
use super::value::Kind::{self, *};
use super::value::{INEXACT, INT4, INT8, Precedence, Shape, Value, list};

/// The most rows that are collected into one string or array.
const COLLECTED_ROWS_MAX: f64 = 500.0;

impl Generator<'_> {
    /// An aggregate of the current level, which is grouped.
    pub fn aggregate(&mut self, kind: Kind) -> Value {
        let keys = self.level().group_keys.take();
        let call = match self.dice.percent(10) && kind != Array {
            true => self.ordered_set(kind),
            false => self.aggregate_call(kind, false),
        };
        self.level().group_keys = keys;
        call
    }

    /// An expression that names a column of the current level, without which an aggregate might be an outer one's.
    pub fn own_expression(&mut self, kind: Kind) -> Option<Value> {
        let uses = self.level().uses;
        let value = self.expression(kind);
        if self.level().uses > uses { Some(value) } else { self.own_column(kind) }
    }

    fn ordered_set(&mut self, kind: Kind) -> Value {
        let Some(value) = self.own_expression(kind).map(Value::uniform) else { return self.literal(kind) };
        let fraction = self.dice.pick(&["0", "0.25", "0.5", "1"]);
        let (call, shape) = match (kind, self.dice.below(3)) {
            (Int, 0) => (format!("{}(3)", self.dice.pick(&["rank", "dense_rank"])), Shape::int(1e6, INT8)),
            (Float, 0) => {
                (format!("percentile_cont({fraction})"), Shape { scale: value.shape.scale + 2, ..value.shape })
            }
            (_, 1) => ("mode()".into(), value.shape),
            _ => (format!("percentile_disc({fraction})"), value.shape),
        };
        Value::atom(format!("{call} WITHIN GROUP (ORDER BY {}{})", value.sql, self.direction()), shape)
    }

    fn aggregate_call(&mut self, kind: Kind, is_window: bool) -> Value {
        let rows = self.level().rows.max(1.0);
        let distinct = self.dice.maybe(if is_window { 0 } else { 20 }, "DISTINCT ");
        let counts = kind == Int && self.dice.percent(45);
        let collects =
            matches!(kind, Text | Array) && !is_window && rows <= COLLECTED_ROWS_MAX && self.dice.percent(50);
        let argument_kind = match kind {
            _ if counts => self.kind(),
            Numeric if self.dice.percent(30) => Int,
            Array if collects => Int,
            _ => kind,
        };
        let argument =
            if is_window { Some(self.expression(argument_kind)) } else { self.own_expression(argument_kind) };
        let call = match argument {
            Some(argument) if counts && self.dice.percent(60) => {
                Value::atom(format!("count({distinct}{})", argument.sql), Shape::int(rows, INT8))
            }
            Some(argument) if collects => {
                let (name, argument, rest) = if kind == Text {
                    ("string_agg", argument, ", ','")
                } else {
                    ("array_agg", argument.small_int4(), "")
                };
                Value::atom(
                    format!("{name}({distinct}{0}{rest} ORDER BY {0}{1})", argument.sql, self.direction()),
                    Shape::of(kind),
                )
            }
            Some(argument) if !counts => self.summary(kind, argument, distinct, rows),
            // With no column to name, a filter could make this an outer query's aggregate.
            _ if kind == Int => return Value::atom("count(*)", Shape::int(rows, INT8)),
            _ => return self.literal(kind),
        };
        match self.spend(15, 1) {
            true => Value::atom(format!("{} FILTER (WHERE {})", call.sql, self.expression(Bool).sql), call.shape),
            false => call,
        }
    }

    fn summary(&mut self, kind: Kind, argument: Value, distinct: &str, rows: f64) -> Value {
        let argument = if distinct.is_empty() { argument } else { argument.uniform() };
        let call =
            |name: &str, argument: &Value, shape| Value::atom(format!("{name}({distinct}{})", argument.sql), shape);
        let given = argument.shape;
        let total = Shape { max: given.max * rows, is_uniform: given.is_uniform || kind != Numeric, ..given };
        let quotient = Shape { kind, max: given.max, scale: INEXACT, is_uniform: kind == Float, ..given };
        let is_exact = if kind == Float {
            total.max * 2f64.powi(given.scale) < 2f64.powi(52)
        } else {
            Shape { kind: Numeric, ..total }.fits()
        };
        match (kind, given.kind, self.dice.below(10)) {
            (Bool, ..) => call(self.dice.pick(&["bool_and", "bool_or", "every"]), &argument, given),
            (Int, _, 0) => {
                call(self.dice.pick(&["bit_and", "bit_or"]), &argument, Shape { max: 2.0 * given.max + 2.0, ..given })
            }
            (Int, _, 1..6) if given.limit <= INT4 => call("sum", &argument, Shape::int(total.max, INT8)),
            (Numeric, _, 0) => {
                let name = self.dice.pick(&["var_pop", "var_samp", "stddev_pop", "stddev"]);
                call(name, &argument.small(), Shape { max: 4e6, ..quotient })
            }
            (Numeric, Int, 1..6) => call("sum", &argument.cast("bigint", given), Shape { kind, ..total }),
            (Numeric, Int, _) => call("avg", &argument, quotient),
            (Numeric | Float, _, 1..5) if is_exact => call("sum", &argument, total),
            (Numeric | Float, _, 5 | 6) if is_exact && given.max < 1e18 && given.scale < 16 => {
                call("avg", &argument, quotient)
            }
            _ => {
                let argument = argument.uniform();
                call(self.dice.pick(&["min", "max"]), &argument, argument.shape)
            }
        }
    }

    pub fn direction(&mut self) -> &'static str {
        self.dice.pick(&["", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
    }

    /// Something to sort or partition by, which is never a literal.
    pub fn key(&mut self) -> Option<Value> {
        (0..3).find_map(|_| {
            let kind = self.kind();
            self.own_expression(kind)
        })
    }

    pub fn window_call(&mut self, kind: Kind) -> Value {
        let mut spec = String::new();
        let partition: Vec<_> = (0..self.dice.pick(&[0, 1, 1, 2])).filter_map(|_| self.key()).collect();
        if !partition.is_empty() {
            spec = format!("PARTITION BY {} ", list(&partition));
        }
        if self.dice.percent(15) {
            let name = format!("w{}", self.level().windows.len());
            self.level().windows.push(format!("{name} AS ({spec})"));
            spec = format!("{name} ");
        }
        let keys: Vec<_> = (0..self.dice.pick(&[0, 1, 1, 1, 2])).filter_map(|_| self.key()).collect();
        // What counts rows needs an order with no ties.
        let identity = self.level().identity.clone().filter(|_| self.dice.percent(55));
        let order: Vec<_> = keys
            .iter()
            .chain(identity.iter().flatten())
            .map(|key| format!("{}{}", key.sql, self.direction()))
            .collect();
        if !order.is_empty() {
            spec += &format!("ORDER BY {}", order.join(", "));
        }
        let is_total = identity.is_some() && !order.is_empty();
        let range_key =
            (order.len() == 1).then(|| keys.first().or(identity.as_ref()?.first())).flatten().map(|key| key.shape.kind);
        let frame = self.frame(is_total, !order.is_empty(), range_key);
        let (count, fraction) = (Shape::int(self.level().rows, INT8), Shape::number(Float, 1.0, INEXACT));
        let call = match (kind, self.dice.below(10)) {
            (Int, 0 | 1) => Value::atom(self.dice.pick(&["rank()", "dense_rank()"]), count),
            (Float, 0 | 1) => Value::atom(self.dice.pick(&["percent_rank()", "cume_dist()"]), fraction),
            (Int, 2) if is_total => Value::atom("row_number()", count),
            (Int, 3) if is_total => Value::atom(format!("ntile({})", self.dice.within(1..=5)), Shape::int(5.0, INT4)),
            (_, 4..7) if is_total => self.window_value(kind),
            _ => self.aggregate_call(kind, true),
        };
        Value::new(format!("{} OVER ({spec}{frame})", call.sql), Precedence::Atom, call.shape)
    }

    fn window_value(&mut self, kind: Kind) -> Value {
        let value = self.expression(kind);
        let (neighbor, offset) = (self.dice.pick(&["lag", "lead"]), self.dice.within(-1..=3));
        let (sql, shape) = match self.dice.below(6) {
            0 => (format!("{neighbor}({})", value.sql), value.shape),
            1 => (
                format!("{neighbor}({}, {}%3)", value.sql, self.expression(Int).small_int4().at(Precedence::Product)),
                value.shape,
            ),
            2 => {
                let default = self.expression(kind);
                (format!("{neighbor}({}, {offset}, {})", value.sql, default.sql), value.shape.or(default.shape))
            }
            3 => (format!("nth_value({}, {})", value.sql, offset + 2), value.shape),
            _ => (format!("{}({})", self.dice.pick(&["first_value", "last_value"]), value.sql), value.shape),
        };
        Value::atom(sql, shape)
    }

    fn frame(&mut self, is_total: bool, is_ordered: bool, range_key: Option<Kind>) -> String {
        // PostgreSQL may read the whole of a frame for each row.
        let is_small = self.level().rows.powi(2) <= 30.0 * self.budget;
        let counts: &[&str] = &["0", "1", "1", "2", "3", "20"];
        let (units, offsets) = match (self.dice.below(4), range_key) {
            (0 | 1, _) if is_total => ("ROWS", counts),
            _ if !is_small || self.dice.percent(25) => return String::new(),
            (2, _) if is_ordered => ("GROUPS", counts),
            (_, Some(Int)) => ("RANGE", &["0", "1", "2", "1000", "9223372036854775807"][..]),
            (_, Some(Numeric | Float)) => ("RANGE", &["0", "0.25", "1", "2.5"][..]),
            (_, Some(Date | Timestamp)) => ("RANGE", &["'1 day'", "'7 hours'", "INTERVAL '1 month'"][..]),
            _ => ("RANGE", &[][..]),
        };
        let mut bounds = vec![(0, "UNBOUNDED PRECEDING".to_owned()), (2, "CURRENT ROW".into())];
        bounds.extend(is_small.then(|| (4, "UNBOUNDED FOLLOWING".into())));
        for (place, side) in [(1, "PRECEDING"), (3, "FOLLOWING")].repeat(2) {
            bounds.extend(self.dice.any(offsets).map(|offset| (place, format!("{offset} {side}"))));
        }
        let (first, start) =
            self.dice.pick(&bounds.iter().filter(|(place, _)| *place < 4).cloned().collect::<Vec<_>>());
        bounds.retain(|(place, _)| *place >= first.max(1));
        let exclusions = ["", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"];
        let exclusion = if is_small || first > 0 { self.dice.pick(&exclusions) } else { "" };
        format!(" {units} BETWEEN {start} AND {}{exclusion}", self.dice.pick(&bounds).1)
    }
}
