//! Whole statements. Each has one right answer, whatever plan runs it:
//!
//! - An order that is seen ends in every column, or in a key, so that rows that tie are alike.
//! - Floats are summed only if every partial sum is exact.
//! - Where a group keeps one of several equal numbers, they all have one scale.
//! - An expression fails only if it is the statement's one mistake, or is certain to meet every row of a table.
//! - No number has more than the 38 digits that Wimble holds.

use super::data::Table;
use super::dice::Dice;
use super::query::Wanted;
use super::scope::{Column, Generator, Level};
use super::value::{Kind, Value, list};

/// Larger results are mostly compared by a checksum of their rows.
const LISTED_ROWS_MAX: f64 = 400.0;

pub struct Statement {
    pub sql: String,
    pub is_ordered: bool,
}

pub fn statement(seed: u64, tables: &[Table]) -> Statement {
    let mut dice = Dice::new(seed);
    let budget = match dice.below(100) {
        0..3 => 150_000.0,
        3..8 => 15_000.0,
        _ => dice.pick(&[100.0, 300.0, 800.0]),
    };
    let (fuel, wants_mistake) = (dice.pick(&[3, 6, 10, 15, 22]), dice.percent(3));
    let (levels, ctes) = (Vec::new(), Vec::new());
    let mut generator = Generator {
        dice,
        tables,
        levels,
        first_open_level: 0,
        ctes,
        fuel,
        budget,
        whole_budget: budget,
        wants_mistake,
    };
    match generator.dice.below(100) {
        0 => Statement { sql: generator.many_pairs(), is_ordered: false },
        1..4 => generator.risky(),
        _ => generator.safe(),
    }
}

impl Generator<'_> {
    fn safe(&mut self) -> Statement {
        let kinds: Vec<_> = (0..self.dice.within(1..=4)).map(|_| self.kind()).collect();
        let is_top = self.budget < 5000.0 || self.dice.percent(10);
        let query = self.query(&Wanted { is_top, ..Wanted::of(&kinds) });
        if query.rows <= LISTED_ROWS_MAX || is_top && query.rows <= 20.0 * LISTED_ROWS_MAX {
            return Statement { is_ordered: is_ordered(&query.sql), sql: query.sql };
        }
        let names = &["c1", "c2", "c3", "c4"][..kinds.len()];
        let values =
            names.iter().zip(&query.columns).map(|(name, column)| Column::new(name, &column.value).value.printable());
        Statement { sql: checksum(&query.sql, names, &list(&values.collect::<Vec<_>>())), is_ordered: false }
    }

    /// One operation that may fail, over all the rows of a table or those that pass a test.
    fn risky(&mut self) -> Statement {
        let fitting: Vec<_> = self.tables.iter().filter(|table| table.rows as f64 <= self.budget).collect();
        let (table, other) = (self.dice.pick(&fitting), &self.tables[self.dice.below(6)].name);
        let columns: Vec<_> =
            table.columns.iter().map(|column| Column { table: Some("p".into()), ..column.clone() }).collect();
        let numbers: Vec<Value> =
            columns.iter().filter(|column| column.kind() <= Kind::Numeric).filter_map(Column::qualified).collect();
        let integers: Vec<_> = numbers.iter().filter(|number| number.shape.kind == Kind::Int).cloned().collect();
        let (a, b, number) =
            (self.dice.pick(&integers).sql, self.dice.pick(&integers).sql, self.dice.pick(&numbers).sql);
        let constant = self.dice.pick(&["1", "2", "1000", "65536", "2147483647", "4611686018427387904"]);
        let operation = match self.dice.below(8) {
            0 | 1 => format!("{a} {} {b}", self.dice.pick(&["+", "-", "*", "%"])),
            2 | 3 => format!("{a} {} {constant}", self.dice.pick(&["+", "-", "*"])),
            4 => format!("100 / {a}"),
            5 => format!("{}({a})", self.dice.pick(&["abs", "-"])),
            6 => {
                format!("{number}::{}", self.dice.pick(&["smallint", "int", "bigint", "numeric(4,1)", "numeric(12,3)"]))
            }
            _ => format!("(SELECT q.id FROM {other} q WHERE q.k {} {a})", self.dice.pick(&["=", "=", ">"])),
        };
        self.levels.push(Level { columns, rows: table.rows as f64, ..Level::default() });
        self.wants_mistake = false;
        let test = if self.dice.percent(50) { self.predicate().sql } else { "true".into() };
        let sql = format!("SELECT count(*), sum({operation}) FROM {} p WHERE {test}", table.name);
        Statement { sql, is_ordered: false }
    }
}

/// Sums up the rows of a query in any order. `values` are expressions of its columns, which get the given names.
pub fn checksum(query: &str, names: &[&str], values: &str) -> String {
    let sum = format!("sum(crc32(convert_to(ROW({values})::text, 'UTF8')))");
    format!("SELECT count(*), {sum} FROM ({query}) result({})", names.join(", "))
}

/// Whether the query has an `ORDER BY` outside all parentheses.
fn is_ordered(sql: &str) -> bool {
    sql.rfind(" ORDER BY ").is_some_and(|at| sql[at..].matches('(').count() == sql[at..].matches(')').count())
}
