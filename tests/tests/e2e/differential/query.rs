//! Queries: `SELECT` with its clauses, set operations, `VALUES` and CTEs.

use std::mem::take;

use super::scope::{Column, Generator, Level, Relation};
use super::value::Kind::{self, *};
use super::value::{INT4, Precedence, Shape, Value, list};

/// What the text of equal numbers in a result must have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scale {
    Any,
    /// They print alike, so that it does not matter which of them a tie or a group keeps.
    Uniform,
    /// They also print like those of other queries.
    Common,
}

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub kinds: &'a [Kind],
    pub scale: Scale,
    /// At most one row.
    pub is_single: bool,
    /// It is the whole statement, so that its columns need no names.
    pub is_top: bool,
}

impl<'a> Wanted<'a> {
    pub fn of(kinds: &'a [Kind]) -> Self {
        Self { kinds, scale: Scale::Any, is_single: false, is_top: false }
    }
}

impl Generator<'_> {
    pub fn query(&mut self, wanted: &Wanted) -> Relation {
        let ctes = self.ctes.len();
        let with = self.with();
        let mut query = self.body(wanted);
        self.ctes.truncate(ctes);
        query.sql = with + &query.sql;
        query
    }

    fn body(&mut self, wanted: &Wanted) -> Relation {
        let is_set_operation = self.spend(12, 3);
        let is_total = wanted.is_single && !is_set_operation && self.dice.percent(65);
        let is_limited =
            wanted.is_single && !is_total || self.dice.percent(if self.levels.is_empty() { 25 } else { 14 });
        let is_sorted = is_limited || self.dice.percent(if wanted.is_top { 30 } else { 3 });
        let wanted = Wanted { scale: wanted.scale.max(if is_sorted { Scale::Uniform } else { Scale::Any }), ..*wanted };
        let mut query = match is_set_operation {
            true => self.set_operation(&wanted, is_sorted),
            false if !is_sorted && !is_total && self.dice.percent(4) => self.values(&wanted),
            false => self.select(&wanted, is_total, is_sorted),
        };
        if is_limited {
            let count = if wanted.is_single { 1 } else { self.dice.pick(&[0, 1, 1, 2, 3, 5, 10, 100]) };
            let offset = self.dice.pick(&[0, 0, 0, 0, 0, 1, 2, query.rows as usize / 3]);
            query.sql += &match self.dice.below(10) {
                0 => format!(" OFFSET {offset} FETCH FIRST {count} ROWS ONLY"),
                _ if offset > 0 => format!(" LIMIT {count} OFFSET {offset}"),
                _ => format!(" LIMIT {count}"),
            };
            query.rows = query.rows.min(count.into());
        }
        query
    }

    /// Ends in all the columns, so that rows that tie are alike.
    fn order_by(&mut self, mut keys: Vec<String>, width: usize) -> String {
        let mut places: Vec<_> = (1..=width).map(|place| place.to_string()).collect();
        self.dice.shuffle(&mut places);
        keys.extend(places);
        format!(
            " ORDER BY {}",
            keys.iter().map(|key| format!("{key}{}", self.direction())).collect::<Vec<_>>().join(", ")
        )
    }

    fn set_operation(&mut self, wanted: &Wanted, is_sorted: bool) -> Relation {
        let operators =
            ["UNION ALL", "UNION ALL", "UNION", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"];
        let operators: Vec<_> = (0..self.dice.pick(&[1, 1, 1, 2])).map(|_| self.dice.pick(&operators)).collect();
        let is_free = wanted.scale == Scale::Any && operators.iter().all(|operator| *operator == "UNION ALL");
        let wanted = Wanted { scale: if is_free { Scale::Any } else { Scale::Common }, ..Wanted::of(wanted.kinds) };
        let mut query = self.query(&wanted);
        query.sql = operand(&query.sql);
        for operator in operators {
            let kinds: Vec<_> = wanted
                .kinds
                .iter()
                .map(|&kind| if is_free || kind == Timestamp { self.kind_up_to(kind) } else { kind })
                .collect();
            let other = self.query(&Wanted { kinds: &kinds, ..wanted });
            query.sql += &format!(" {operator} {}", operand(&other.sql));
            query.rows += other.rows;
            for (column, other) in query.columns.iter_mut().zip(other.columns) {
                column.value.shape = column.value.shape.or(other.value.shape);
                column.value.copies += other.value.copies;
            }
        }
        if is_sorted {
            query.sql += &self.order_by(Vec::new(), wanted.kinds.len());
        }
        query
    }

    fn values(&mut self, wanted: &Wanted) -> Relation {
        self.levels.push(Level { rows: 1.0, ..Level::default() });
        let scale = if wanted.scale == Scale::Any { Scale::Any } else { Scale::Common };
        let row =
            |this: &mut Self| wanted.kinds.iter().map(|&kind| scaled(this.expression(kind), scale)).collect::<Vec<_>>();
        let rows: Vec<_> = (0..self.dice.within(1..=4)).map(|_| row(self)).collect();
        self.levels.pop();
        let column = |index: usize| {
            let shape = rows.iter().map(|row| row[index].shape).reduce(Shape::or).unwrap();
            Column::new(&format!("column{}", index + 1), &Value::atom("", shape))
        };
        let lists: Vec<_> = rows.iter().map(|row| format!("({})", list(row))).collect();
        Relation {
            sql: format!("VALUES {}", lists.join(", ")),
            columns: (0..wanted.kinds.len()).map(column).collect(),
            rows: rows.len() as f64,
        }
    }

    /// With `is_total`, it aggregates all its rows into one.
    fn select(&mut self, wanted: &Wanted, is_total: bool, is_sorted: bool) -> Relation {
        self.levels.push(Level { rows: 1.0, ..Level::default() });
        let mut clauses =
            if self.levels.len() > 1 && self.dice.percent(4) { String::new() } else { self.filtered_from() };
        let is_grouped = is_total || self.dice.percent(28);
        let mut rows = if is_grouped { self.group_by(is_total, &mut clauses) } else { self.level().rows };
        let is_distinct = self.dice.percent(8);
        let scale = wanted.scale.max(if is_distinct { Scale::Uniform } else { Scale::Any });
        let has_windows = self.dice.percent(18);
        let item = |(index, &kind): (usize, &Kind)| match has_windows
            && (index == wanted.kinds.len() - 1 || self.spend(30, 2))
        {
            true => scaled(self.window_call(kind), scale),
            false if is_total => scaled(self.over_aggregate(kind), scale),
            false => scaled(self.expression(kind), scale),
        };
        let items: Vec<_> = wanted.kinds.iter().enumerate().map(item).collect();
        let names = self.names(items.len());
        let named = |(item, name): (&Value, &&str)| match wanted.is_top && self.dice.percent(60) {
            true => item.sql.clone(),
            false => format!("{} AS {name}", item.sql),
        };
        let mut list = items.iter().zip(&names).map(named).collect::<Vec<_>>().join(", ");
        if wanted.is_top && !is_grouped && !is_sorted && !is_distinct && rows <= 100.0 && self.dice.percent(15) {
            list += ", *";
        }
        let mut quantifier = if is_distinct { "DISTINCT ".into() } else { String::new() };
        let mut order = String::new();
        if is_sorted {
            // A bare name might be that of a result's column, or of two.
            let keys = (0..self.dice.pick(&[0, 1, 1, 2])).filter_map(|_| self.key()).filter(|_| !is_distinct);
            let keys: Vec<_> =
                keys.map(|key| key.sql).filter(|key| !wanted.is_top || key.contains(['.', '('])).collect();
            if !keys.is_empty() && self.dice.percent(20) {
                quantifier = format!("DISTINCT ON ({}) ", keys.join(", "));
            }
            order = self.order_by(keys, items.len());
        }
        let level = self.levels.pop().unwrap();
        if !level.windows.is_empty() {
            clauses += &format!(" WINDOW {}", level.windows.join(", "));
        }
        rows = rows.max(1.0);
        let column = |(name, item): (&&str, &Value)| {
            let is_own = level.columns.iter().any(|column| column.qualified().is_some_and(|own| own.sql == item.sql));
            Column::new(name, &Value { copies: if is_own { item.copies } else { rows }, ..item.clone() })
        };
        let columns = names.iter().zip(&items).map(column).collect();
        Relation { sql: format!("SELECT {quantifier}{list}{clauses}{order}"), columns, rows }
    }

    fn over_aggregate(&mut self, kind: Kind) -> Value {
        // Without an aggregate of its own, `GROUP BY ()` still makes the query give one row.
        if self.dice.percent(70) { self.aggregate(kind) } else { self.expression(kind) }
    }

    fn filtered_from(&mut self) -> String {
        let source = self.from();
        let level = self.level();
        (level.columns, level.rows, level.identity) = (source.relation.columns, source.relation.rows, source.identity);
        let mut conditions = source.required;
        for chance in [75, 25] {
            let kind = self.dice.pick(&[Int, Int, Int, Int, Numeric, Text, Date]);
            if self.dice.percent(chance)
                && let (Some(outer), Some(own)) = (self.outer_column(kind), self.own_column(kind))
            {
                conditions.push(match self.dice.percent(55) {
                    true => self.binary(&own, "=", &outer, Precedence::Comparison, Shape::of(Bool)),
                    false => self.comparison(&own, &outer),
                });
            }
        }
        if self.spend(15, 3) {
            let (kind, not) = (self.kind(), self.dice.maybe(40, "NOT "));
            conditions.push(self.subquery_test(kind, not));
        }
        while self.spend(if conditions.is_empty() { 45 } else { 20 }, 1) {
            conditions.push(self.predicate());
        }
        let conditions: Vec<_> = conditions.iter().map(|condition| condition.at(Precedence::And)).collect();
        let keyword = if conditions.is_empty() { "" } else { " WHERE " };
        format!(" FROM {}{keyword}{}", source.relation.sql, conditions.join(" AND "))
    }

    /// Adds `GROUP BY` and `HAVING`, and gives the most groups.
    fn group_by(&mut self, is_total: bool, clauses: &mut String) -> f64 {
        let count = if is_total { 0 } else { self.dice.pick(&[0, 1, 1, 1, 2, 2, 3]) };
        let (mut keys, mut computed) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let (level, width) = (self.levels.len() - 1, self.level().columns.len());
            let index = self.dice.below(width.max(1));
            let column = self.level().columns.get(index).filter(|column| column.value.shape.is_uniform).cloned();
            match column.filter(|_| self.dice.percent(70)).and_then(|column| self.spell(level, &column)) {
                Some(key) => {
                    self.level().columns[index].is_group_key = true;
                    keys.push(key);
                }
                // PostgreSQL flattens `AND` and `OR`, after which it may not find such a key within an expression.
                None if let Some(key) = self.key().filter(|key| key.precedence > Precedence::And) => {
                    keys.push(computed.push_mut(key.uniform()).clone());
                }
                None => {}
            }
        }
        let (sets, sql) = match self.dice.below(12) {
            _ if keys.is_empty() => (1, "()".into()),
            0 => (keys.len() + 1, format!("ROLLUP ({})", list(&keys))),
            1 => (1 << keys.len(), format!("CUBE ({})", list(&keys))),
            2 => (keys.len() + 2, format!("GROUPING SETS (({0}), {0}, ())", list(&keys))),
            _ => (1, list(&keys)),
        };
        *clauses += &format!(" GROUP BY {sql}");
        if sets > 1 {
            computed.push(Value::atom(format!("grouping({})", list(&keys)), Shape::int(7.0, INT4)));
        }
        let level = self.level();
        let groups = if keys.is_empty() { 1.0 } else { level.rows.max(1.0) * sets as f64 };
        level.rows = level.rows.max(groups);
        level
            .columns
            .iter_mut()
            .for_each(|column| column.value.copies = if sets == 1 && keys.len() == 1 { 1.0 } else { groups });
        computed.iter_mut().for_each(|key| key.copies = groups);
        (level.group_keys, level.identity) = (Some(computed), (sets == 1).then_some(keys));
        if self.spend(25, 1) {
            *clauses += &format!(" HAVING {}", self.predicate().sql);
        }
        groups
    }

    fn with(&mut self) -> String {
        let (mut definitions, mut recursive) = (Vec::new(), "");
        while self.spend(if self.levels.is_empty() { 15 } else { 4 }, 3) {
            let name = format!("c{}", self.ctes.len());
            let kinds: Vec<_> =
                (0..self.dice.within(1..=3)).map(|index| if index == 0 { Int } else { self.kind() }).collect();
            let (query, how) = match self.dice.percent(25) {
                true => {
                    recursive = "RECURSIVE ";
                    (self.recursive(&name), "")
                }
                false => {
                    (self.query(&Wanted::of(&kinds)), self.dice.pick(&["", "", "MATERIALIZED ", "NOT MATERIALIZED "]))
                }
            };
            let names: Vec<_> = query.columns.iter().map(|column| &*column.name).collect();
            definitions.push(format!("{name}({}) AS {how}({})", names.join(", "), query.sql));
            self.ctes.push(Relation { sql: name, ..query });
        }
        if definitions.is_empty() { String::new() } else { format!("WITH {recursive}{} ", definitions.join(", ")) }
    }

    /// Counts its rounds in `j`, which ends them.
    fn recursive(&mut self, name: &str) -> Relation {
        let budget = self.budget;
        self.budget = (budget / 40.0).max(1.0);
        let (before, number) = (take(&mut self.ctes), Shape::int(1000.0, INT4));
        // A CTE within this one would take its name.
        self.ctes = before
            .iter()
            .cloned()
            .chain([Relation { sql: name.into(), columns: Vec::new(), rows: f64::INFINITY }])
            .collect();
        let start = self.query(&Wanted::of(&[Int, Text]));
        let columns = [("j", number), ("k", number), ("s", Shape::of(Text))]
            .map(|(name, shape)| Column::new(name, &Value::atom("", shape)));
        let table = &self.tables[self.dice.within(2..=3) as usize];
        let (join, fan) = match self.dice.below(3) {
            0 => (String::new(), 1.0),
            1 => (format!(" LEFT JOIN {} o ON o.id%3 = prior.k%3 AND o.k = o.id", table.name), 2.0),
            _ => (format!(" JOIN {} o ON o.id%5 = prior.k%5", table.name), 2.0),
        };
        let prior = columns.iter().map(|column| Column { table: Some("prior".into()), ..column.clone() });
        let joined = table
            .columns
            .iter()
            .filter(|_| !join.is_empty())
            .map(|column| Column { table: Some("o".into()), ..column.clone() });
        self.levels.push(Level { columns: prior.chain(joined).collect(), rows: start.rows * 4.0, ..Level::default() });
        let (number, text, test) =
            (self.expression(Int).small_int4().sql, self.expression(Text).sql, self.expression(Bool));
        self.levels.pop();
        (self.ctes, self.budget) = (before, budget);
        let (all, rounds) = (self.dice.maybe(60, " ALL"), self.dice.within(1..=3));
        let sql = format!(
            "SELECT 0, (k%1000)::int, s FROM ({}) first(k, s) UNION{all} SELECT prior.j+1, {number}, left({text}, 40) \
             FROM {name} prior{join} WHERE prior.j<{rounds} AND ({} OR prior.j=0)",
            start.sql, test.sql
        );
        Relation { sql, columns: columns.into(), rows: start.rows * 4.0 * fan * fan }
    }
}

fn scaled(value: Value, scale: Scale) -> Value {
    match scale {
        Scale::Any => value,
        Scale::Uniform => value.uniform(),
        Scale::Common => value.with_common_scale(),
    }
}

/// A query as a side of a set operation. A plain one goes without parentheses, and so tests their precedence.
fn operand(sql: &str) -> String {
    let is_plain =
        !["WITH ", "ORDER BY", "LIMIT", "FETCH", "UNION", "INTERSECT", "EXCEPT"].iter().any(|word| sql.contains(word));
    if is_plain { sql.into() } else { format!("({sql})") }
}
