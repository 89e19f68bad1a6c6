//! `FROM`: tables, subqueries, functions and the joins between them, within the budget of rows.

use std::mem::{replace, take};

use super::data::{NAMES, Table};
use super::query::Wanted;
use super::scope::{Column, Generator, Relation};
use super::value::Kind::{self, *};
use super::value::{INT4, INT8, Precedence, Shape, Value};

pub struct Source {
    pub relation: Relation,
    /// Columns that together tell its rows apart, and that are never NULL all at once.
    pub identity: Option<Vec<Value>>,
    /// What `WHERE` must require to keep the rows within their bound.
    pub required: Vec<Value>,
}

/// An equality between two sides, and the most rows of the other side that it pairs a row of each with.
struct Link {
    columns: [Column; 2],
    fans: [f64; 2],
}

impl Generator<'_> {
    pub fn from(&mut self) -> Source {
        if let Some(source) = self.looked_up() {
            return source;
        }
        let mut source = self.joined();
        while self.spend(12, 2) {
            source = self.join(source, ",");
        }
        source
    }

    /// A table that is too large to read for each outer row, but that PostgreSQL can search by an index.
    fn looked_up(&mut self) -> Option<Source> {
        let table = &self.tables[self.dice.below(self.tables.len())];
        let key = &table.columns[self.dice.below(2)];
        let is_apt = table.rows as f64 > self.budget
            && table.rows as f64 <= self.whole_budget
            && key.value.copies <= self.budget;
        let outer = is_apt.then(|| self.outer_column(Int))??;
        let mut source = self.table(table);
        // The table's own names might shadow the outer one.
        let alias = source.relation.columns[0].table.clone()?;
        if !outer.sql.contains('.') || outer.sql.contains(&format!("{alias}.")) {
            return None;
        }
        source.required.push(Value::boolean(format!("{alias}.{} = {}", key.name, outer.sql), Precedence::Comparison));
        source.relation.rows = key.value.copies;
        Some(source)
    }

    fn joined(&mut self) -> Source {
        let mut source = self.item(true);
        while self.spend(38, 2) {
            let kind = self.dice.pick(&["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]);
            source = self.join(source, kind);
        }
        source
    }

    fn join(&mut self, left: Source, kind: &str) -> Source {
        let (right, link) = self.right_side(&left.relation, kind);
        let (left_rows, right_rows) = (left.relation.rows, right.relation.rows);
        let fans = link.as_ref().map_or([right_rows, left_rows], |link| link.fans).map(|fan| fan.max(1.0));
        let pairs = (left_rows * fans[0]).min(right_rows * fans[1]);
        let rows = match kind {
            "LEFT JOIN" => left_rows * fans[0],
            "RIGHT JOIN" => right_rows * fans[1],
            "FULL JOIN" => pairs + left_rows + right_rows,
            _ => pairs,
        };
        let mut columns = [left.relation.columns, right.relation.columns];
        for (side, fan) in columns.iter_mut().zip(fans) {
            side.iter_mut().for_each(|column| column.value.copies *= fan);
        }
        let identity = left.identity.zip(right.identity).map(|(left, right)| [left, right].concat());
        let (mut required, left, right) = (left.required, left.relation.sql, right.relation.sql);
        let equality = link.as_ref().and_then(|link| self.equality(link));
        let merged =
            link.as_ref().filter(|_| kind != "," && self.dice.percent(35)).and_then(|link| using(&columns, link));
        let sql = if kind == "," {
            required.extend(equality);
            format!("{left}, {right}")
        } else if let Some((names, is_natural)) = merged {
            merge(&mut columns, &names);
            match is_natural {
                true => format!("{left} NATURAL {kind} {right}"),
                false => format!("{left} {kind} {right} USING ({})", names.join(", ")),
            }
        } else if equality.is_none() && kind == "JOIN" && self.dice.percent(30) {
            format!("{left} CROSS JOIN {right}")
        } else {
            format!("{left} {kind} {right} ON {}", self.join_condition(columns.concat(), rows, equality, kind))
        };
        Source { relation: Relation { sql, columns: columns.concat(), rows }, identity, required }
    }

    /// Tries a side of any size if an equality can bound the join, and otherwise one small enough for a product.
    fn right_side(&mut self, left: &Relation, kind: &str) -> (Source, Option<Link>) {
        let is_barred = matches!(kind, "RIGHT JOIN" | "FULL JOIN");
        let before = self.level().columns.len();
        self.level().columns.extend(left.columns.iter().map(|column| Column { is_barred, ..column.clone() }));
        let (budget, may_be_lateral) = (self.budget, !is_barred);
        let mut found = None;
        if self.dice.percent(60) {
            let right = self.joined_item(false);
            found = self.link(left, &right.relation).map(|link| (right, Some(link)));
        }
        let found = found.unwrap_or_else(|| {
            self.budget /= left.rows.max(1.0);
            let right = self.joined_item(may_be_lateral);
            self.budget = budget;
            let link = self.link(left, &right.relation).filter(|_| kind == "FULL JOIN" || self.dice.percent(40));
            (right, link)
        });
        self.level().columns.truncate(before);
        found
    }

    fn joined_item(&mut self, may_be_lateral: bool) -> Source {
        if !self.spend(8, 2) {
            return self.item(may_be_lateral);
        }
        let (first, kind) = (self.item(may_be_lateral), self.dice.pick(&["JOIN", "LEFT JOIN", "FULL JOIN"]));
        let mut source = self.join(first, kind);
        source.relation.sql = format!("({})", source.relation.sql);
        source
    }

    fn link(&mut self, left: &Relation, right: &Relation) -> Option<Link> {
        let attempt = |this: &mut Self| {
            let a = this.dice.any(&left.columns).filter(|column| column.table.is_some())?;
            let is_named_alike = this.dice.percent(50);
            let is_match = |b: &&Column| {
                let are_numbers = a.kind() <= Numeric && b.kind() <= Numeric;
                b.table.is_some() && (a.kind() == b.kind() || are_numbers) && (!is_named_alike || a.name == b.name)
            };
            let b = this.dice.any(&right.columns.iter().filter(is_match).collect::<Vec<_>>())?.clone();
            let fans = [b.value.copies.min(right.rows), a.value.copies.min(left.rows)];
            let fits = (left.rows * fans[0]).min(right.rows * fans[1]) <= this.budget;
            (fits && (a.kind() == Int || this.dice.percent(40))).then_some(Link { columns: [a, b], fans })
        };
        (0..12).find_map(|_| attempt(self))
    }

    fn equality(&mut self, link: &Link) -> Option<Value> {
        let mut sides = [link.columns[0].qualified()?, link.columns[1].qualified()?];
        self.dice.shuffle(&mut sides);
        Some(self.binary(&sides[0], "=", &sides[1], Precedence::Comparison, Shape::of(Bool)))
    }

    /// Only the two sides are in scope.
    fn join_condition(&mut self, columns: Vec<Column>, rows: f64, equality: Option<Value>, kind: &str) -> String {
        // PostgreSQL runs a full join only on an equality or a constant.
        if kind == "FULL JOIN" && equality.is_none() {
            return self.dice.pick(&["true", "false"]).into();
        }
        let saved = (replace(&mut self.level().columns, columns), replace(&mut self.level().rows, rows));
        let mut conditions = Vec::from_iter(equality);
        while conditions.is_empty() || self.spend(30, 1) {
            let kind = self.kind();
            conditions.push(match (self.own_column(kind), self.own_column(kind)) {
                (Some(a), Some(b)) if self.dice.percent(50) => self.comparison(&a, &b),
                _ => self.predicate(),
            });
        }
        (self.level().columns, self.level().rows) = saved;
        conditions.iter().map(|condition| condition.at(Precedence::And)).collect::<Vec<_>>().join(" AND ")
    }

    fn item(&mut self, may_be_lateral: bool) -> Source {
        let ctes: Vec<_> = self.ctes.iter().filter(|cte| cte.rows <= self.budget).cloned().collect();
        if let Some(cte) = self.dice.any(&ctes).filter(|_| self.dice.percent(60)) {
            return self.aliased(cte, false);
        }
        if self.spend(28, 2) {
            let is_lateral = may_be_lateral && !self.level().columns.is_empty() && self.dice.percent(60);
            let hidden = (!is_lateral).then(|| take(&mut self.level().columns));
            let kinds: Vec<_> =
                (0..self.dice.within(1..=4)).map(|index| if index == 0 { Int } else { self.kind() }).collect();
            let mut query = self.query(&Wanted::of(&kinds));
            self.level().columns.extend(hidden.into_iter().flatten());
            query.sql = format!("{}({})", if is_lateral { "LATERAL " } else { "" }, query.sql);
            if is_lateral {
                query.columns.iter_mut().for_each(|column| column.value.copies = f64::INFINITY);
            }
            return self.aliased(query, true);
        }
        if may_be_lateral && self.spend(8, 1) {
            return self.function();
        }
        // Most are among the largest that fit, and few are the empty one.
        let fitting = self.tables.iter().filter(|table| table.rows as f64 <= self.budget.max(5.0)).count();
        let back = if self.whole_budget > 5000.0 {
            self.dice.pick(&[0, 0, 0, 0, 1, 2, 4])
        } else {
            self.dice.pick(&[0, 1, 2, 2, 3, 3, 4, 4, 5])
        };
        let index = (fitting - 1).checked_sub(back).filter(|&index| index > 1 || self.dice.percent(25));
        self.table(&self.tables[index.unwrap_or(fitting - 1)])
    }

    fn table(&mut self, table: &Table) -> Source {
        let relation = Relation { sql: table.name.clone(), columns: table.columns.clone(), rows: table.rows as f64 };
        let mut source = self.aliased(relation, false);
        source.identity = source.relation.columns[0].qualified().map(|id| vec![id]);
        source
    }

    fn function(&mut self) -> Source {
        let number = |name| Column::new(name, &Value::atom("", Shape::int(1000.0, INT4)));
        let (sql, mut columns) = match self.dice.percent(50) {
            true => {
                let [first, last] = [(); 2].map(|()| self.expression(Int).small_int4().at(Precedence::Product));
                (format!("generate_series({first}%2, {last}%4)"), vec![number("k")])
            }
            false => (format!("unnest(({})[:5])", self.expression(Array).sql), vec![number("j")]),
        };
        let ordinality = self.dice.maybe(30, " WITH ORDINALITY");
        columns.extend((!ordinality.is_empty()).then(|| Column::new("id", &Value::atom("", Shape::int(5.0, INT8)))));
        let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
        let mut source = self.aliased(Relation { sql: sql + ordinality, columns, rows: 5.0 }, false);
        source.relation.sql += &format!("({})", names.join(", "));
        source
    }

    fn aliased(&mut self, mut relation: Relation, may_rename: bool) -> Source {
        let alias = self.alias();
        relation.sql = format!("{} {}{alias}", relation.sql, self.dice.maybe(20, "AS "));
        if may_rename && self.dice.percent(15) {
            let names = self.names(relation.columns.len());
            relation.sql += &format!("({})", names.join(", "));
            relation.columns =
                names.iter().zip(&relation.columns).map(|(name, column)| Column::new(name, &column.value)).collect();
        }
        relation.columns.iter_mut().for_each(|column| column.table = Some(alias.clone()));
        Source { relation, identity: None, required: Vec::new() }
    }

    pub fn names(&mut self, count: usize) -> Vec<&'static str> {
        let mut names = NAMES.to_vec();
        self.dice.shuffle(&mut names[..count + 2]);
        names[..count].to_vec()
    }
}

/// The names for a `USING` list that holds the link, and whether they are all that the sides share.
fn using(sides: &[Vec<Column>; 2], link: &Link) -> Option<(Vec<String>, bool)> {
    let kinds = |side: usize, name: &str| -> Vec<Kind> {
        sides[side].iter().filter(|column| column.is_bare && column.name == name).map(Column::kind).collect()
    };
    let is_mergeable = |name: &String| kinds(0, name).len() == 1 && kinds(0, name) == kinds(1, name);
    let shared = sides[0].iter().filter(|column| column.is_bare && !kinds(1, &column.name).is_empty());
    let shared: Vec<_> = shared.map(|column| column.name.clone()).collect();
    let [left, right] = &link.columns;
    let is_natural = shared.len() <= 3 && shared.iter().all(is_mergeable);
    let is_linked = left.name == right.name && left.is_bare && right.is_bare && is_mergeable(&left.name);
    is_linked.then(|| (if is_natural { shared } else { vec![left.name.clone()] }, is_natural))
}

fn merge(sides: &mut [Vec<Column>; 2], names: &[String]) {
    for name in names {
        let replaced = sides.iter_mut().flatten().filter(|column| column.is_bare && column.name == *name);
        let shapes = replaced.map(|column| {
            column.is_bare = false;
            column.value.shape
        });
        let shape = shapes.reduce(Shape::or).unwrap();
        sides[0].push(Column::new(name, &Value::atom("", shape)));
    }
}
