//! Conditions, and the subqueries that expressions hold.

use super::query::{Scale, Wanted};
use super::scope::Generator;
use super::value::Kind::{self, *};
use super::value::Precedence::*;
use super::value::{Shape, Value, list};

const COMPARISONS: [&str; 9] = ["=", "=", "=", "<>", "!=", "<", "<=", ">", ">="];

impl Generator<'_> {
    pub fn predicate(&mut self) -> Value {
        let kind = self.kind();
        let not = self.dice.maybe(35, "NOT ");
        match self.dice.below(30) {
            0..6 => {
                let (word, precedence) = self.dice.pick(&[(" AND ", And), (" OR ", Or)]);
                let operands: Vec<_> =
                    (0..self.dice.within(2..=3)).map(|_| self.expression(Bool).at(precedence)).collect();
                Value::boolean(operands.join(word), precedence)
            }
            6 => Value::boolean(format!("NOT {}", self.expression(Bool).at(Not)), Not),
            7 | 8 => Value::boolean(format!("{} IS {not}NULL", self.expression(kind).at(Comparison)), Is),
            9 => {
                let truth = self.dice.pick(&["TRUE", "FALSE", "UNKNOWN"]);
                Value::boolean(format!("{} IS {not}{truth}", self.expression(Bool).at(Comparison)), Is)
            }
            10 => {
                let left = self.expression(kind);
                let right = self.comparand(&left).at(Comparison);
                Value::boolean(format!("{} IS {not}DISTINCT FROM {right}", left.at(Comparison)), Is)
            }
            11 | 12 => {
                let tested = self.expression(kind);
                let [low, high] = [(); 2].map(|()| self.comparand(&tested).at(Other));
                let symmetric = self.dice.maybe(25, "SYMMETRIC ");
                Value::boolean(format!("{} {not}BETWEEN {symmetric}{low} AND {high}", tested.at(Other)), Membership)
            }
            13 | 14 => {
                let kind = if kind == Array { Int } else { kind };
                let tested = self.expression(kind);
                let item = |this: &mut Self| {
                    if this.dice.percent(15) { this.expression(kind) } else { this.constant_for(&tested) }
                };
                let items: Vec<_> = (0..self.dice.pick(&[1, 2, 3, 5, 12])).map(|_| item(self)).collect();
                Value::boolean(format!("{} {not}IN ({})", tested.at(Other), list(&items)), Membership)
            }
            15 => {
                let patterns =
                    ["a%", "%a", "%b%", "_", "%", "a_c", "%common%1", "thirteen%", "%then 1%", "a\\%", "%1_", "%é%"];
                let (operator, pattern) = (self.dice.pick(&["LIKE", "LIKE", "ILIKE"]), self.dice.pick(&patterns));
                Value::boolean(format!("{} {not}{operator} '{pattern}'", self.expression(Text).at(Other)), Membership)
            }
            16 => {
                let kinds = [kind, self.kind()];
                let [left, right] = [(); 2].map(|()| self.row(&kinds));
                Value::boolean(format!("{left} {} {right}", self.dice.pick(&COMPARISONS)), Comparison)
            }
            17 => {
                let (tested, array) = (self.expression(Int).at(Other), self.expression(Array).sql);
                Value::boolean(format!("{tested} {} ({array})", self.quantifier()), Comparison)
            }
            18..22 if self.spend(100, 3) => self.subquery_test(kind, not),
            _ => {
                let left = self.expression(kind);
                let right = self.comparand(&left);
                self.comparison(&left, &right)
            }
        }
    }

    pub fn comparison(&mut self, left: &Value, right: &Value) -> Value {
        let operator = self.dice.pick(&COMPARISONS);
        self.binary(left, operator, right, Comparison, Shape::of(Bool))
    }

    fn quantifier(&mut self) -> String {
        format!("{} {}", self.dice.pick(&COMPARISONS), self.dice.pick(&["ANY", "ALL"]))
    }

    fn row(&mut self, kinds: &[Kind]) -> String {
        format!("({})", list(&kinds.iter().map(|&kind| self.expression(kind)).collect::<Vec<_>>()))
    }

    fn comparand(&mut self, other: &Value) -> Value {
        if self.dice.percent(50) {
            return self.constant_for(other);
        }
        let kind = match other.shape.kind {
            Int if self.dice.percent(10) => self.dice.pick(&[Numeric, Float]),
            Date if self.dice.percent(20) => Timestamp,
            kind => self.kind_up_to(kind),
        };
        self.expression(kind)
    }

    fn constant_for(&mut self, other: &Value) -> Value {
        match self.dice.any(&other.samples).filter(|_| self.dice.percent(80)) {
            Some(sample) => Value::new(sample, Sign, other.shape),
            None if other.shape.kind == Int && self.dice.percent(10) => self.literal(Numeric),
            None => self.literal(other.shape.kind),
        }
    }

    pub fn subquery_test(&mut self, kind: Kind, not: &str) -> Value {
        let is_correlated = self.dice.percent(65);
        let mut kinds = vec![kind];
        let form = self.dice.below(8);
        kinds.extend((0..if form == 3 { self.dice.within(1..=3) } else { 0 }).map(|_| self.kind()));
        // PostgreSQL hashes an uncorrelated `IN`, and reads the rows of the others for each outer row.
        let is_repeated = is_correlated || matches!(form, 3..=5);
        let query = self.nested(is_repeated, |this| this.query(&Wanted::of(&kinds))).sql;
        match form {
            0..3 => Value::boolean(format!("{not}EXISTS ({query})"), if not.is_empty() { Atom } else { Not }),
            3 => Value::boolean(format!("{} {not}IN ({query})", self.row(&kinds)), Membership),
            4 | 5 => Value::boolean(
                format!("{} {} ({query})", self.expression(kind).at(Other), self.quantifier()),
                Comparison,
            ),
            _ => Value::boolean(format!("{} {not}IN ({query})", self.expression(kind).at(Other)), Membership),
        }
    }

    pub fn scalar_subquery(&mut self, kind: Kind) -> Value {
        let is_correlated = self.dice.percent(75);
        let kinds = [kind];
        let wanted = Wanted { is_single: true, scale: Scale::Any, ..Wanted::of(&kinds) };
        let query = self.nested(is_correlated, |this| this.query(&wanted));
        Value::atom(format!("({})", query.sql), query.columns[0].value.shape)
    }
}
