//! Seeded random queries, which must give the same rows with pushdown and without.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wimble_tests::answer;

use super::Sessions;

/// Values that collations, padding, patterns and quoting get wrong.
#[rustfmt::skip]
pub const TEXTS: &[&str] = &[
    "''", "' '", "'a'", "'A'", "'a '", "'ab'", "'aB'", "'b'", "'B'", "'é'", "'e'", "'ß'", "'ss'", "'😀'", "'ｚ'", "'10'", "'9'",
    "'a%'", "'o''k'", "'$ne'",
];
const PATTERNS: &[&str] = &["'a%'", "'A%'", "'a_'", "'%b'", r"'a\%'", "'é%'", "'a %'", "'ab'"];

/// An expression, and constants to compare it with.
pub type Operand<'a> = (&'a str, &'a [&'a str]);

pub struct Dice(StdRng);

impl Dice {
    /// `DATABASES_SEED` picks other data and queries.
    pub fn new() -> Self {
        Self(StdRng::seed_from_u64(std::env::var("DATABASES_SEED").map_or(1, |seed| seed.parse().unwrap())))
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).unwrap().clone()
    }

    /// The `VALUES` of a table that has an `id` and then columns of these constants.
    pub fn rows(&mut self, columns: &[&[&str]]) -> String {
        let mut row = |id| {
            let mut value = |values| if self.0.random_ratio(1, 6) { "NULL" } else { self.pick(values) };
            format!("({id}, {})", Vec::from_iter(columns.iter().map(|values| value(values))).join(", "))
        };
        Vec::from_iter((0..300).map(&mut row)).join(", ")
    }

    fn constants(&mut self, values: &[&str], around: fn(&str) -> String) -> String {
        Vec::from_iter((0..self.0.random_range(1..6)).map(|_| around(self.pick(values)))).join(", ")
    }

    fn predicate(&mut self, operands: &[Operand], depth: u32) -> String {
        let ((operand, values), not) = (self.pick(operands), self.pick(&["", "", "NOT "]));
        match self.0.random_range(0..if depth == 0 { 9 } else { 15 }) {
            0 => format!("{operand} IS {not}NULL"),
            1 => format!("{operand} {not}IN ({})", self.constants(values, str::to_owned)),
            2 => format!("{operand} {not}BETWEEN {} AND {}", self.pick(values), self.pick(values)),
            3 => format!("{operand} IS {not}DISTINCT FROM {}", self.pick(values)),
            4 if values == TEXTS => format!("{operand} {not}LIKE {}", self.pick(PATTERNS)),
            ..9 => format!("{operand} {} {}", self.pick(&["=", "=", "<>", "<", "<=", ">", ">="]), self.pick(values)),
            _ => {
                let [left, right] = [(); 2].map(|()| self.predicate(operands, depth - 1));
                format!("{not}({left} {} {right})", self.pick(&["AND", "OR"]))
            }
        }
    }

    fn query(&mut self, table: &str, key: &str, operands: &[Operand]) -> String {
        let (rows, (operand, values)) =
            (format!("FROM {table} t WHERE {}", self.predicate(operands, 2)), self.pick(operands));
        let order = self.pick(&["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]);
        match self.0.random_range(0..10) {
            0 => format!("SELECT count(*) {rows}"),
            1 => format!(
                "SELECT count(*), count({operand}), sum({key}), min({key}) {rows} GROUP BY {operand} ORDER BY 4"
            ),
            2 => format!("SELECT {key} {rows} ORDER BY {operand} {order}, {key} LIMIT 7"),
            3 => format!("SELECT count(*) FROM (SELECT 1 {rows} LIMIT 40 OFFSET 5) s"),
            4 => {
                let keys = format!("SELECT {operand} FROM {table} t WHERE {key} < 4");
                format!("SELECT {key} {rows} AND {operand} IN ({keys}) ORDER BY 1")
            }
            5 if values == TEXTS => format!("SELECT min({operand}), max({operand}) {rows}"),
            _ => format!("SELECT {key}, {operand} {rows} ORDER BY 1"),
        }
    }
}

impl Sessions {
    /// `key` is a different integer in each row.
    pub async fn check_random(&self, table: &str, key: &str, operands: &[Operand<'_>]) {
        let count = std::env::var("DATABASES_QUERIES").map_or(100, |count| count.parse().unwrap());
        let (mut dice, mut pushed, mut answered) = (Dice::new(), 0, 0);
        for _ in 0..count {
            let sql = dice.query(table, key, operands);
            let expected = answer(&self.plain, &sql).await;
            assert!(expected.get(5..7) != Some(": "), "{sql}\ngives {expected}");
            assert_eq!(answer(&self.pushing, &sql).await, expected, "{sql}");
            pushed += usize::from(answer(&self.pushing, &format!("EXPLAIN {sql}")).await.contains("pushed (where"));
            answered += usize::from(!expected.is_empty());
        }
        println!("{table}: of {count} queries, {pushed} pushed a filter and {answered} gave rows");
        assert!(pushed > count / 4 && answered > count / 2);
    }
}
