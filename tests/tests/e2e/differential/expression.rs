//! Scalar expressions that raise no error, whatever rows reach them and in whatever order.

use super::data::WORDS;
use super::scope::Generator;
use super::value::Kind::{self, *};
use super::value::Precedence::{self, *};
use super::value::{INEXACT, INT2, INT4, INT8, Shape, Value, list};

/// Integers are the most common, as in real statements.
const KINDS: [Kind; 16] =
    [Int, Int, Int, Int, Int, Int, Numeric, Numeric, Float, Bool, Text, Text, Text, Date, Timestamp, Array];

/// A hole stands for any value of the kind with that initial (`s` for a timestamp), and `{k}` for a small `integer`.
#[rustfmt::skip]
const CALLS: &[(&str, Shape)] = &[
    ("length({t})", Shape::int(1e6, INT4)), ("strpos({t}, {t})", Shape::int(1e6, INT4)),
    ("ascii({t})", Shape::int(2e5, INT4)), ("cardinality({a})", Shape::int(1e6, INT4)),
    ("({a})[{k}%4]", Shape::int(1e3, INT4)), ("array_position({a}, {k})", Shape::int(1e6, INT4)),
    ("CAST({b} AS int)", Shape::int(1.0, INT4)), ("(({d}) - ({d}))", Shape::int(5e6, INT4)),
    ("extract(year FROM {d})::int", Shape::int(2e4, INT4)), ("extract(dow FROM {s})::smallint", Shape::int(6.0, INT2)),
    ("num_nulls({i}, {t})", Shape::int(2.0, INT4)), ("width_bucket({k}, -9, 9, 4)", Shape::int(5.0, INT4)),
    ("gcd({k}, {k})", Shape::int(1e3, INT4)),
    ("extract(month FROM {d})", Shape::number(Numeric, 12.0, 0)), ("extract(day FROM {s})", Shape::number(Numeric, 31.0, 0)),
    ("extract(epoch FROM {s})", Shape::number(Numeric, 1e12, 6)), ("sign({n})", Shape::number(Numeric, 1.0, 0)),
    ("date_part('hour', {s})", Shape::number(Float, 23.0, 0)), ("sign({f})", Shape::number(Float, 1.0, 0)),
    ("sqrt(abs({k}))", Shape::number(Float, 32.0, INEXACT)),
    ("starts_with({t}, {t})", Shape::of(Bool)), ("CAST({k} AS boolean)", Shape::of(Bool)), ("isfinite({d})", Shape::of(Bool)),
    ("(({a}) && ({a}))", Shape::of(Bool)), ("(({a}) @> ({a}))", Shape::of(Bool)),
    ("upper({t})", Shape::of(Text)), ("lower({t})", Shape::of(Text)), ("trim({t})", Shape::of(Text)),
    ("reverse({t})", Shape::of(Text)), ("left({t}, {k})", Shape::of(Text)), ("right({t}, {k}%5)", Shape::of(Text)),
    ("substr({t}, {k}%4, 2)", Shape::of(Text)), ("substring({t} FROM 1 FOR 13)", Shape::of(Text)),
    ("replace({t}, 'a', 'xy')", Shape::of(Text)), ("split_part({t}, ' ', 2)", Shape::of(Text)),
    ("concat({t}, {i}, {b})", Shape::of(Text)), ("lpad({t}, 4, '.')", Shape::of(Text)),
    ("CAST({t} AS varchar(3))::text", Shape::of(Text)), ("to_char({d}, 'YYYY-MM')", Shape::of(Text)),
    ("array_to_string({a}, '-')", Shape::of(Text)), ("ROW({i}, {t})::text", Shape::of(Text)),
    ("(({d}) + ({k}))", Shape::of(Date)), ("(({d}) - ({k}))", Shape::of(Date)), ("CAST({s} AS date)", Shape::of(Date)),
    ("date_trunc('month', {d})::date", Shape::of(Date)),
    ("CAST({d} AS timestamp)", Shape::of(Timestamp)), ("(({d}) + INTERVAL '1 month')", Shape::of(Timestamp)),
    ("(({s}) - INTERVAL '36 hours')", Shape::of(Timestamp)), ("(({s}) + ({k})*INTERVAL '1 minute')", Shape::of(Timestamp)),
    ("date_trunc('hour', {s})", Shape::of(Timestamp)), ("date_trunc('week', {s})", Shape::of(Timestamp)),
    ("date_trunc('year', {s})", Shape::of(Timestamp)),
    ("ARRAY[{k}, {k}]", Shape::of(Array)), ("array_append({a}, {k})", Shape::of(Array)), ("({a})[2:]", Shape::of(Array)),
    ("array_remove({a}, {k})", Shape::of(Array)),
];

impl Generator<'_> {
    pub fn kind(&mut self) -> Kind {
        self.dice.pick(&KINDS)
    }

    /// A kind that is cast to this one implicitly.
    pub fn kind_up_to(&mut self, kind: Kind) -> Kind {
        match kind {
            Numeric | Float if self.dice.percent(30) => Int,
            Float if self.dice.percent(10) => Numeric,
            Timestamp if self.dice.percent(25) => Date,
            _ => kind,
        }
    }

    pub fn expression(&mut self, kind: Kind) -> Value {
        if self.errs() {
            let mistakes =
                ["missing", "missing.k", "missing(1)", "('a'::text + 1)", "'x'::int", "(SELECT 1, 2)", "(1 AND true)"];
            return Value::atom(self.dice.pick(&mistakes), Shape::of(kind));
        }
        if !self.spend(if kind == Bool { 90 } else { 40 }, 1) {
            return self.leaf(kind);
        }
        match (kind, self.dice.below(20)) {
            (_, 0 | 1) if self.spend(100, 3) => self.scalar_subquery(kind),
            (Bool, 4..) => self.predicate(),
            (_, 2..6) => self.conditional(kind),
            (Int | Numeric | Float, 8..) => self.number(kind),
            (Text, 6..10) => {
                let left = self.expression(Text);
                let right = self.dice.pick(&[Text, Text, Int, Numeric]);
                let right = self.expression(right);
                self.binary(&left, "||", &right, Other, left.shape)
            }
            (Text, 10 | 11) => {
                let source = self.kind();
                self.expression(source).printable().cast("text", Shape::of(Text))
            }
            _ => self.call(kind),
        }
    }

    /// A column if there is one, and above a grouping a key or an aggregate.
    pub fn leaf(&mut self, kind: Kind) -> Value {
        if let Some(keys) = self.levels.last().and_then(|level| level.group_keys.clone()) {
            let keys: Vec<_> = keys.into_iter().filter(|key| key.shape.kind == kind).collect();
            match self.dice.any(&keys).filter(|_| self.dice.percent(50)) {
                Some(key) => return key,
                None if self.dice.percent(60) => return self.aggregate(kind),
                None => {}
            }
        }
        let column = if self.dice.percent(88) { self.column(kind) } else { None };
        column.unwrap_or_else(|| self.literal(kind))
    }

    pub fn literal(&mut self, kind: Kind) -> Value {
        let types = ["int", "numeric", "float8", "bool", "text", "date", "timestamp", "int[]"];
        if self.dice.percent(6) {
            return Value::atom(format!("NULL::{}", types[kind as usize]), Shape::of(kind));
        }
        let number =
            |text: &str, shape| Value::new(text.into(), if text.starts_with('-') { Sign } else { Atom }, shape);
        let quoted = |text: &str| Value::atom(format!("'{text}'::{}", types[kind as usize]), Shape::of(kind));
        match kind {
            Int if self.dice.percent(12) => {
                let value = self.dice.pick(&[
                    127i64,
                    128,
                    255,
                    256,
                    32_767,
                    -32_768,
                    65_536,
                    2_147_483_647,
                    -2_147_483_647,
                    1 << 32,
                    i64::MAX,
                ]);
                number(&value.to_string(), Shape::int(value.abs() as f64, if value > 1 << 31 { INT8 } else { INT4 }))
            }
            Int => number(&self.dice.within(-2..=7).to_string(), Shape::int(7.0, INT4)),
            Numeric => {
                let text = self.dice.pick(&["0.0", "1.0", "1.00", "0.5", "-0.25", "2.50", "0.001", "99.99", "-3.0"]);
                number(text, Shape::number(Numeric, 100.0, (text.len() - text.find('.').unwrap() - 1) as i32))
            }
            Float => {
                let text = self.dice.pick(&["0", "-0", "1", "0.5", "-2.25", "3", "NaN", "Infinity"]);
                Value { shape: Shape::number(Float, 3.0, 2), ..quoted(text) }
            }
            Bool => Value::atom(self.dice.pick(&["true", "false"]), Shape::of(Bool)),
            Text => quoted(self.dice.pick(&WORDS)),
            Date => quoted(self.dice.pick(&["2024-02-29", "2024-03-01", "1970-01-01", "1999-12-31"])),
            Timestamp => quoted(self.dice.pick(&["2024-02-28 12:00", "2024-03-01", "1969-12-31 23:59:59.5"])),
            Array => quoted(self.dice.pick(&["{}", "{1}", "{2,4}", "{3,NULL,0}"])),
        }
    }

    /// Leaves out the spaces at random, wherever the operator then still ends where it should.
    pub fn binary(
        &mut self,
        left: &Value,
        operator: &str,
        right: &Value,
        precedence: Precedence,
        shape: Shape,
    ) -> Value {
        let tighter = match precedence {
            Comparison => Membership,
            Other => Sum,
            Sum => Product,
            Product => Power,
            _ => Sign,
        };
        let (left, right) = (left.at(if precedence == Comparison { tighter } else { precedence }), right.at(tighter));
        let takes_sign = operator == "-" || operator.contains(['!', '%', '^', '&', '|', '#', '~']);
        let is_tight = self.dice.percent(50) && !(right.starts_with('-') && takes_sign);
        let space = if is_tight { "" } else { " " };
        Value::new(format!("{left}{space}{operator}{space}{right}"), precedence, shape)
    }

    fn call(&mut self, kind: Kind) -> Value {
        let calls: Vec<_> = CALLS.iter().filter(|(_, shape)| shape.kind == kind).collect();
        let (template, shape) = *self.dice.pick(&calls);
        let mut parts = template.split(['{', '}']);
        let mut sql = String::new();
        while let (Some(text), hole) = (parts.next(), parts.next()) {
            sql += text;
            sql += &match hole.and_then(|hole| "infbtdsa".find(hole)) {
                Some(index) => self.expression([Int, Numeric, Float, Bool, Text, Date, Timestamp, Array][index]).sql,
                None if hole.is_some() => self.expression(Int).small_int4().at(Product),
                None => String::new(),
            };
        }
        Value::atom(sql, shape)
    }

    fn conditional(&mut self, kind: Kind) -> Value {
        let other_kind = self.kind_up_to(kind);
        let mut results = [self.expression(kind), self.expression(other_kind)];
        let own_shape = results[0].shape;
        let shape = own_shape.or(results[1].shape);
        if self.dice.percent(12) {
            let shape = Shape { limit: own_shape.limit, ..shape };
            return Value::atom(format!("nullif({})", list(&results)), shape);
        }
        self.dice.shuffle(&mut results);
        let [first, second] = results.each_ref().map(|result| &result.sql);
        let sql = match self.dice.below(8) {
            0 | 1 => format!("coalesce({first}, {second})"),
            2 => format!("{}({first}, {second})", self.dice.pick(&["greatest", "least"])),
            3 => {
                let kind = self.kind();
                let [tested, a, b] = [(); 3].map(|()| self.expression(kind).sql);
                format!("CASE {tested} WHEN {a} THEN {first} WHEN {b} THEN {second} END")
            }
            4 => format!(
                "CASE WHEN {} THEN {first} WHEN {} THEN {second} END",
                self.expression(Bool).sql,
                self.expression(Bool).sql
            ),
            _ => format!("CASE WHEN {} THEN {first} ELSE {second} END", self.expression(Bool).sql),
        };
        Value::atom(sql, shape)
    }

    fn number(&mut self, kind: Kind) -> Value {
        let other_kind = self.kind_up_to(kind);
        match self.dice.below(12) {
            0..6 => {
                let mut operands = [self.expression(kind), self.expression(other_kind)];
                self.dice.shuffle(&mut operands);
                let operator = self.dice.pick(&["+", "-", "*"]);
                self.arithmetic(operands, operator)
            }
            6 | 7 => self.division(kind, other_kind),
            8 | 9 => self.conversion(kind),
            10 if kind == Int => {
                let [left, right] = [(); 2].map(|()| self.expression(Int));
                let shape = left.shape.or(right.shape);
                let operator = self.dice.pick(&["&", "|", "#"]);
                self.binary(&left, operator, &right, Other, Shape { max: 2.0 * shape.max + 2.0, ..shape })
            }
            10 => {
                let value = self.expression(kind);
                let name = self.dice.pick(&["round", "floor", "ceil", "trunc"]);
                Value::atom(format!("{name}({})", value.sql), Shape::number(kind, value.shape.max + 1.0, 0))
            }
            _ => {
                let value = self.expression(kind);
                let value = if value.shape.fits() { value } else { value.small() };
                match self.dice.percent(50) {
                    true => Value::atom(format!("abs({})", value.sql), value.shape),
                    false => Value::new(format!("-{}", value.at(Atom)), Sign, value.shape),
                }
            }
        }
    }

    /// Widens or shrinks the operands if the result might not fit.
    fn arithmetic(&mut self, [left, right]: [Value; 2], operator: &str) -> Value {
        let (a, b) = (left.shape, right.shape);
        let (shape, is_uniform) = (a.or(b), a.is_uniform && b.is_uniform);
        let (shape, precedence) = match operator {
            "*" => {
                (Shape { max: a.max * b.max, scale: shape.scale.max(a.scale + b.scale), is_uniform, ..shape }, Product)
            }
            _ => (Shape { max: a.max + b.max, is_uniform, ..shape }, Sum),
        };
        let is_uniform = is_uniform || shape.kind != Numeric;
        if shape.fits() && (shape.kind == Numeric || shape.scale < 4 * INEXACT) {
            self.binary(&left, operator, &right, precedence, Shape { is_uniform, ..shape })
        } else if shape.kind == Int && shape.limit < INT8 {
            self.arithmetic([left.cast("bigint", Shape::int(a.max, INT8)), right], operator)
        } else {
            self.arithmetic([left.small(), right.small()], operator)
        }
    }

    fn division(&mut self, kind: Kind, divisor_kind: Kind) -> Value {
        let mut dividend = self.expression(kind);
        if !dividend.shape.fits() || kind != Int && dividend.shape.max * 10f64.powi(dividend.shape.scale) > 1e15 {
            dividend = dividend.small();
        }
        let mut divisor = self.expression(divisor_kind);
        if kind != Int {
            divisor = divisor.small();
        }
        let operator = if kind == Float { "/" } else { self.dice.pick(&["/", "%"]) };
        let mut shape = dividend.shape.or(divisor.shape);
        shape.is_uniform = kind != Numeric;
        if kind != Int && operator == "/" {
            (shape.max, shape.scale) = (shape.max * 1e4, INEXACT);
        }
        let guarded = match self.dice.below(3) {
            0 => Value::atom(self.dice.pick(&["2", "3", "7", "10"]), Shape::int(10.0, INT4)),
            1 if divisor.shape.kind == kind => Value::atom(format!("nullif({}, 0)", divisor.sql), divisor.shape),
            _ => {
                let quotient = self.binary(&dividend, operator, &divisor, Product, shape);
                return Value::atom(format!("CASE WHEN {}<>0 THEN {} END", divisor.at(Other), quotient.sql), shape);
            }
        };
        let limit =
            dividend.shape.limit.max(if guarded.sql.starts_with("nullif") { guarded.shape.limit } else { INT4 });
        self.binary(&dividend, operator, &guarded, Product, Shape { limit, ..shape })
    }

    fn conversion(&mut self, kind: Kind) -> Value {
        let source = self.dice.pick(&[Int, Numeric, if kind == Int { Float } else { Int }]);
        let value = self.expression(source);
        let Shape { max, scale, .. } = value.shape;
        match (kind, source) {
            (Int, _) => {
                let (name, limit) = self.dice.pick(&[("smallint", INT2), ("int", INT4), ("bigint", INT8)]);
                let cast = value.cast(name, Shape::int((max + 1.0).min(limit), limit));
                match source != Float && max + 1.0 < limit {
                    true => cast,
                    false if source == Int => value.small().cast(name, Shape::int(1000.0, limit)),
                    false => Value::atom(
                        format!("CASE WHEN abs({})<9999 THEN {} END", value.sql, cast.sql),
                        Shape::int(1e4, limit),
                    ),
                }
            }
            (Float, _) => value.cast("float8", Shape::number(Float, max, if scale == 0 { 0 } else { INEXACT })),
            _ if max < 1e9 => {
                let (name, scale) = self.dice.pick(&[("numeric(12,2)", 2), ("numeric(20,6)", 6), ("numeric(10)", 0)]);
                value.cast(name, Shape::number(Numeric, max + 1.0, scale))
            }
            _ => value.cast("numeric", Shape { kind: Numeric, ..value.shape }),
        }
    }
}
