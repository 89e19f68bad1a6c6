//! What names mean at each level of a query, and what a level has collected so far.

use wimble_sql::{Dialect, Result, error};

use super::window::{PendingWindow, WindowDefinition};
use super::{Binder, Locate, naming};
use crate::expr::{AggregateCall, ColumnId, Expr};
use crate::logical::{Plan, Relation, SetCall};
use crate::parse::{Name, Quoting, ast};

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub id: ColumnId,
    /// Left out of `*`.
    pub hidden: bool,
    /// It is named by a file, so a name without double quotes matches it in any case.
    pub any_case: bool,
    /// Where the select item that gives it is, or 0.
    pub position: usize,
    /// The literal that it is, while a set operation has yet to choose its type.
    pub untyped: Option<Expr>,
}

impl Column {
    pub fn new(name: impl Into<String>, id: ColumnId) -> Self {
        Self { name: name.into(), id, hidden: false, any_case: false, position: 0, untyped: None }
    }
}

/// A plan with named columns.
pub struct Table {
    pub plan: Plan,
    pub columns: Vec<Column>,
}

impl Table {
    pub fn into_relation(self) -> Relation {
        Relation { plan: self.plan, columns: self.columns.iter().map(|column| column.id).collect() }
    }
}

/// An item of `FROM`, as names see it.
#[derive(Clone, Debug, Default)]
pub struct Range {
    pub name: Option<String>,
    /// The schema that may qualify `name`.
    pub schema: Option<String>,
    pub columns: Vec<Column>,
    /// Its columns need its name, because a join above it gives the unqualified ones.
    pub joined: bool,
    /// What its name alone stands for, if the statement uses that.
    pub row: Option<ColumnId>,
    /// It is on the left of a `RIGHT` or `FULL` join whose right side is being bound.
    pub barred: bool,
}

/// A plan, and the names that its part of `FROM` brings into scope.
pub struct Source {
    pub plan: Plan,
    pub ranges: Vec<Range>,
}

pub struct Reference {
    pub level: usize,
    pub column: ColumnId,
    pub position: usize,
}

#[derive(Default)]
pub struct Level {
    pub ranges: Vec<Range>,
    /// A subquery in `FROM` that is not lateral is being bound, and sees none of `ranges`.
    pub shut: bool,
    pub clause: Clause,
    pub aggregates: Vec<(ColumnId, AggregateCall)>,
    /// The direct arguments of ordered-set aggregates, which must be the same for all the rows of a group.
    pub direct_arguments: Vec<Expr>,
    /// Calls of `grouping()`, with their arguments.
    pub groupings: Vec<(ColumnId, Vec<Expr>)>,
    pub named_windows: Vec<(String, WindowDefinition)>,
    pub windows: Vec<PendingWindow>,
    pub set_calls: Vec<SetCall>,
    /// Its `FROM` reads the rows of the round before, within a recursive CTE.
    pub recurses: bool,
    /// The name of the column of the scalar subquery that was bound last.
    pub subquery_name: String,
}

/// The part of a query that is being bound, which decides what it may call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clause {
    #[default]
    Select,
    On,
    Where,
    GroupBy,
    Having,
    Filter,
    WindowDefinition,
    Limit,
    Offset,
    Values,
    FromFunction,
    Parameter,
    Default,
    Returning,
}

impl Clause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Select => "the select list",
            Self::On => "JOIN conditions",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::Filter => "FILTER",
            Self::WindowDefinition => "window definitions",
            Self::Limit => "LIMIT",
            Self::Offset => "OFFSET",
            Self::Values => "VALUES",
            Self::FromFunction => "functions in FROM",
            Self::Parameter => "EXECUTE parameters",
            Self::Default => "DEFAULT expressions",
            Self::Returning => "RETURNING",
        }
    }
}

impl Binder<'_> {
    pub(super) fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("expressions are bound within a level")
    }

    pub(super) fn in_level<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.levels.push(Level::default());
        let result = bind(self);
        self.levels.pop();
        result
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.level().clause, clause);
        let result = bind(self);
        self.level().clause = outer;
        result
    }

    /// The items that a name matches best. A name in double quotes is exact. Any other is folded as PostgreSQL folds
    /// it, but it matches a file's names in any case, and there its own spelling wins.
    pub(super) fn matching<T: Copy>(
        &self,
        ident: &ast::Ident,
        items: impl Iterator<Item = T> + Clone,
        describe: impl Fn(&T) -> (&str, bool),
    ) -> Vec<T> {
        let name = Name::from(ident);
        let (folded, cut) = (name.folded(), naming::identifier(ident));
        let is_loose = name.quoting == Quoting::Backtick || self.dialect == Dialect::Drill;
        let rank = |item: &T| match describe(item) {
            (text, any_case) if (any_case || is_loose) && text == name.text => Some(0),
            (text, _) if text == folded || text == cut => Some(u8::from(folded != name.text)),
            (text, any_case) => {
                let ignores_case = (any_case || is_loose) && name.quoting != Quoting::Double;
                (ignores_case && lower_case(text).eq(lower_case(&name.text))).then_some(2)
            }
        };
        let best = items.clone().filter_map(|item| rank(&item)).min();
        items.filter(|item| best.is_some() && rank(item) == best).collect()
    }

    pub(super) fn matching_columns<'c>(
        &self,
        ident: &ast::Ident,
        columns: impl Iterator<Item = &'c Column> + Clone,
    ) -> Vec<&'c Column> {
        let mut found = self.matching(ident, columns, |column| (&column.name, column.any_case));
        if found.iter().any(|column| !column.hidden) {
            found.retain(|column| !column.hidden);
        }
        found
    }

    /// The name that an alias gives. Drill keeps its case.
    pub(super) fn label(&self, ident: &ast::Ident) -> String {
        if self.dialect == Dialect::Drill { ident.value.clone() } else { naming::identifier(ident) }
    }

    /// Gives the first columns, but for hidden ones, the names that an alias lists.
    pub(super) fn rename(&self, columns: &mut [Column], alias: &ast::TableAlias, kind: &str) -> Result<()> {
        let ast::TableAlias { explicit: _, name, columns: names, at } = alias;
        super::refuse([(at.is_some(), "AT after an alias")])?;
        let mut visible: Vec<_> = columns.iter_mut().filter(|column| !column.hidden).collect();
        if names.len() > visible.len() {
            let (name, available, given) = (self.label(name), visible.len(), names.len());
            let message = format!("{kind} \"{name}\" has {available} columns available but {given} columns specified");
            return Err(error!(INVALID_COLUMN_REFERENCE, "{message}"));
        }
        for (column, ast::TableAliasColumnDef { name, data_type }) in visible.iter_mut().zip(names) {
            if data_type.is_some() {
                let message = "a column definition list is only allowed for functions returning \"record\"";
                return Err(error!(SYNTAX_ERROR, "{message}")).at(name);
            }
            (column.name, column.any_case) = (self.label(name), name.quote_style == Some('`'));
        }
        Ok(())
    }
}

fn lower_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

/// The columns that `*` gives.
pub fn star(ranges: &[Range]) -> impl Iterator<Item = &Column> + Clone {
    unqualified(ranges).filter(|column| !column.hidden)
}

/// The columns that a name reaches without a table's name.
pub fn unqualified(ranges: &[Range]) -> impl Iterator<Item = &Column> + Clone {
    ranges.iter().filter(|range| !range.joined).flat_map(|range| &range.columns)
}
