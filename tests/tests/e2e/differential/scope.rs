//! What a statement may name at each point, and how to spell it so that no other name shadows it.

use super::data::Table;
use super::dice::Dice;
use super::value::{Kind, Value};

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub table: Option<String>,
    /// Its text is filled in for each use.
    pub value: Value,
    /// Whether its name alone reaches it, as it does unless `USING` has merged it.
    pub is_bare: bool,
    /// It is in scope, but naming it is an error.
    pub is_barred: bool,
    pub is_group_key: bool,
}

impl Column {
    pub fn new(name: &str, value: &Value) -> Self {
        let value = Value { copies: value.copies, samples: value.samples.clone(), ..Value::atom(name, value.shape) };
        Self { name: name.into(), table: None, value, is_bare: true, is_barred: false, is_group_key: false }
    }

    pub fn kind(&self) -> Kind {
        self.value.shape.kind
    }

    pub fn qualified(&self) -> Option<Value> {
        Some(Value { sql: format!("{}.{}", self.table.as_ref()?, self.name), ..self.value.clone() })
    }
}

/// One `SELECT`.
#[derive(Default)]
pub struct Level {
    pub columns: Vec<Column>,
    pub aliases: Vec<String>,
    /// The most rows that its expressions are evaluated for.
    pub rows: f64,
    /// While what is above its grouping is written: the keys that are not plain columns.
    pub group_keys: Option<Vec<Value>>,
    /// How often its columns were named.
    pub uses: usize,
    /// Columns or keys that tell its rows apart.
    pub identity: Option<Vec<Value>>,
    /// The definitions of its `WINDOW` clause.
    pub windows: Vec<String>,
}

/// A query or an item of `FROM`.
#[derive(Clone)]
pub struct Relation {
    pub sql: String,
    pub columns: Vec<Column>,
    /// At most.
    pub rows: f64,
}

pub struct Generator<'a> {
    pub dice: Dice,
    pub tables: &'a [Table],
    /// Outermost first.
    pub levels: Vec<Level>,
    /// The levels before this one are not named, which leaves a subquery uncorrelated.
    pub first_open_level: usize,
    /// The text of each is its name.
    pub ctes: Vec<Relation>,
    /// Each part of a statement uses some. When it runs out, the rest are the simplest of their kind.
    pub fuel: i32,
    /// The most rows that the query being written may have at any point.
    pub budget: f64,
    /// The budget of a query that runs once.
    pub whole_budget: f64,
    /// The statement has yet to get its one mistake.
    pub wants_mistake: bool,
}

impl Generator<'_> {
    pub fn level(&mut self) -> &mut Level {
        self.levels.last_mut().unwrap()
    }

    /// Whether to write one more optional part.
    pub fn spend(&mut self, chance: u32, fuel: i32) -> bool {
        let spends = self.fuel > 0 && self.dice.percent(chance);
        self.fuel -= if spends { fuel } else { 0 };
        spends
    }

    pub fn errs(&mut self) -> bool {
        self.wants_mistake && self.dice.percent(15) && std::mem::take(&mut self.wants_mistake)
    }

    /// A name for an item of `FROM` that its own level does not have yet.
    pub fn alias(&mut self) -> String {
        let names = ["p", "q", "r", "x", "y", "z"]
            .map(String::from)
            .into_iter()
            .chain((1..).map(|number| format!("a{number}")));
        let free: Vec<_> = names.filter(|name| !self.level().aliases.contains(name)).take(4).collect();
        let alias = self.dice.pick(&free);
        self.level().aliases.push_mut(alias).clone()
    }

    /// Any column of this kind, of this level or an enclosing one.
    pub fn column(&mut self, kind: Kind) -> Option<Value> {
        let own = self.levels.len().checked_sub(1)?;
        let outer = self.dice.within(self.first_open_level.min(own) as i64..=own as i64) as usize;
        let order = if self.dice.percent(45) { [outer, own] } else { [own, outer] };
        order.into_iter().find_map(|level| self.column_of(level, kind))
    }

    pub fn own_column(&mut self, kind: Kind) -> Option<Value> {
        self.column_of(self.levels.len() - 1, kind)
    }

    pub fn outer_column(&mut self, kind: Kind) -> Option<Value> {
        (self.first_open_level..self.levels.len() - 1).rev().find_map(|level| self.column_of(level, kind))
    }

    fn column_of(&mut self, level: usize, kind: Kind) -> Option<Value> {
        let is_own = level == self.levels.len() - 1;
        let Level { columns, group_keys, .. } = &self.levels[level];
        let is_ungrouped = |column: &Column| group_keys.is_some() && !column.is_group_key;
        // An aggregate over an enclosing query's column belongs to that query.
        let may_aggregate = !is_own && !matches!(kind, Kind::Bool | Kind::Numeric);
        let is_usable =
            |column: &&Column| column.kind() == kind && !column.is_barred && (may_aggregate || !is_ungrouped(column));
        let column = self.dice.any(&columns.iter().filter(is_usable).collect::<Vec<_>>())?.clone();
        let is_aggregated = is_ungrouped(&column);
        let value = self.spell(level, &column)?;
        Some(if is_aggregated { Value::atom(format!("max({})", value.sql), value.shape) } else { value })
    }

    pub fn spell(&mut self, level: usize, column: &Column) -> Option<Value> {
        let visible = || self.levels[level..].iter().flat_map(|level| &level.columns);
        let is_alone =
            column.is_bare && visible().filter(|other| other.is_bare && other.name == column.name).count() == 1;
        let is_shadowed = visible().skip(self.levels[level].columns.len()).any(|other| other.table == column.table);
        let qualified = column.qualified().filter(|_| !is_shadowed);
        let is_ambiguous = column.is_bare && !is_alone && level == self.levels.len() - 1;
        let is_bare = is_alone && (qualified.is_none() || self.dice.percent(50)) || is_ambiguous && self.errs();
        let value = if is_bare { column.value.clone() } else { qualified? };
        self.levels[level].uses += 1;
        Some(value)
    }

    /// Writes a query within the current one. A correlated one runs for each row, so it must be that much smaller.
    pub fn nested<T>(&mut self, is_correlated: bool, write: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.budget, self.first_open_level);
        if is_correlated {
            self.budget /= self.levels.last().map_or(1.0, |level| level.rows.max(1.0));
        } else {
            (self.budget, self.first_open_level) = (self.whole_budget / self.runs().sqrt(), self.levels.len());
        }
        let written = write(self);
        (self.budget, self.first_open_level) = saved;
        written
    }

    fn runs(&self) -> f64 {
        (self.whole_budget / self.budget.max(1.0)).max(1.0)
    }
}
