//! Joins that pair each row with many others, which the planner has ways to avoid.

use super::scope::{Column, Generator};
use super::statement::checksum;
use super::value::Kind;

/// Large enough for those plans to pay, and small enough for PostgreSQL's nested loops.
const ROWS: std::ops::RangeInclusive<usize> = 300..=600;

impl Generator<'_> {
    pub fn many_pairs(&mut self) -> String {
        let table = self.tables.iter().find(|table| ROWS.contains(&table.rows)).unwrap();
        let (name, columns) = (&table.name, &table.columns[..]);
        let inequalities = ["<", "<=", ">", ">="];
        let (bound, sorted) = self.pair_test(columns, &inequalities);
        let mut on = match self.dice.below(8) {
            0..4 => bound,
            4 => format!("{bound} AND {}", self.pair_test(columns, &inequalities).0),
            5 => "q.k <= p.id AND q.id > p.k".into(),
            6 => format!("({} OR q.{sorted} IS NULL AND p.k IS NULL)", self.pair_test(columns, &["="]).0),
            _ => format!("(q.id = p.k OR {} AND {bound})", self.pair_test(columns, &["="]).0),
        };
        let few_valued: Vec<_> = columns.iter().filter(|column| column.value.copies > 100.0).collect();
        if let Some(Column { name: key, .. }) = self.dice.any(&few_valued).filter(|_| self.dice.percent(40)) {
            on += &format!(" AND q.{key} {} p.{key}", self.dice.pick(&["=", "IS NOT DISTINCT FROM"]));
        }
        let calls = ["count(*)", "count(q.k)", "sum(q.k)", "avg(q.id)", "min(q.k) FILTER (WHERE q.id % 3 = 0)"];
        let (call, join) = (self.dice.pick(&calls), self.dice.pick(&["JOIN", "LEFT JOIN"]));
        let (matches, not) = (format!("FROM {name} q WHERE {on}"), self.dice.maybe(50, "NOT "));
        let query = match self.dice.below(7) {
            0 => format!("SELECT id, (SELECT {call} {matches}) FROM {name} p"),
            1 => format!("SELECT p.k, {call} FROM {name} p {join} {name} q ON {on} GROUP BY 1"),
            2 => format!("SELECT id, k FROM {name} p WHERE {not}EXISTS (SELECT {matches})"),
            3 => format!("SELECT id, EXISTS (SELECT {matches}) FROM {name} p"),
            4 => format!("SELECT count(*), sum(p.id % 97 * (q.id % 89)) FROM {name} p {join} {name} q ON {on}"),
            5 => format!(
                "SELECT id, (SELECT id {matches} ORDER BY {sorted}{}, id LIMIT 1) FROM {name} p",
                self.direction()
            ),
            _ => format!(
                "SELECT DISTINCT ON (p.k) p.k, q.id FROM {name} p {join} {name} q ON {on} ORDER BY 1, q.{sorted}{}, 2",
                self.direction()
            ),
        };
        checksum(&query, &["c1", "c2"], "c1, c2")
    }

    /// Compares a column of `q` with one of `p`, and gives the name of the first.
    fn pair_test<'c>(&mut self, columns: &'c [Column], operators: &[&str]) -> (String, &'c str) {
        let right = &columns[self.dice.below(columns.len())];
        let is_alike = |left: &&Column| left.kind() == right.kind() || left.kind().max(right.kind()) <= Kind::Numeric;
        let left = self.dice.pick(&columns.iter().filter(is_alike).collect::<Vec<_>>());
        (format!("q.{} {} p.{}", right.name, self.dice.pick(operators), left.name), &right.name)
    }
}
