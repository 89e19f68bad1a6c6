//! One look over a whole statement, for what must be known before its first table is opened.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use foldhash::HashSet;
use wimble_sql::function::{self, Body};
use wimble_sql::{Dialect, Result, error};

use super::query::Tail;
use crate::catalog::{Catalog, Mentions};
use crate::parse::ast::{self, AccessExpr, Expr, SelectItem, TableFactor, Visit, Visitor};
use crate::parse::{Name, form};

#[derive(Default)]
pub struct Survey {
    pub mentions: Mentions,
    /// The rows that a statement needs, if it only takes a first look at one table.
    pub preview: Option<u64>,
    /// In lower case, the names that stand alone or before `.*` within an expression.
    lone_names: HashSet<String>,
    pub queries: usize,
    /// The functions that it calls, if it may be a first look.
    called: Vec<Vec<Name>>,
}

impl Survey {
    pub fn of(query: &ast::Query, catalog: &dyn Catalog, dialect: Dialect) -> Result<Self> {
        let mut survey = Self::with_preview(query, preview(query), dialect)?;
        // A created function may be an aggregate.
        let is_created = |name: &Vec<Name>| catalog.functions(name, None).is_ok_and(|functions| !functions.is_empty());
        survey.preview.take_if(|_| survey.called.iter().any(is_created));
        Ok(survey)
    }

    /// For a statement that stores its rows, and so is never a first look.
    pub fn of_part(part: &impl Visit, dialect: Dialect) -> Result<Self> {
        Self::with_preview(part, None, dialect)
    }

    fn with_preview(part: &impl Visit, preview: Option<u64>, dialect: Dialect) -> Result<Self> {
        let mut seen = Seen { dialect, called: preview.map(|_| Vec::new()), ..Seen::default() };
        let _ = part.visit(&mut seen);
        if dialect == Dialect::Postgres && seen.has_backticks && seen.has_subscripts {
            return Err(error!(FEATURE_NOT_SUPPORTED, "a statement with backticks cannot have subscripts").hint(
                "Drill's subscripts count from 0 and PostgreSQL's from 1. SET dialect = 'drill', or use double quotes.",
            ));
        }
        let all = seen.has_star || seen.range_names.iter().any(|name| seen.lone_names.contains(name));
        let preview = preview.filter(|_| seen.queries == 1 && !seen.combines_rows);
        Ok(Self {
            mentions: Mentions { all, paths: seen.paths.into_iter().collect() },
            preview,
            lone_names: seen.lone_names,
            queries: seen.queries,
            called: seen.called.unwrap_or_default(),
        })
    }

    /// Whether the statement may use the name of this item of `FROM` for its whole row.
    pub fn may_be_row(&self, name: &str) -> bool {
        self.lone_names.contains(&name.to_lowercase())
    }
}

fn preview(query: &ast::Query) -> Option<u64> {
    let (select, tail) = (query.body.as_select()?, Tail::of(query).ok()?);
    let is_one_table = matches!(&select.from[..], [only] if only.joins.is_empty());
    let is_ungrouped = matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let is_plain = select.selection.is_none() && select.having.is_none() && select.distinct.is_none();
    let count = |expr: &Expr| match form::unwrapped(expr) {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => digits.parse::<u64>().ok(),
        _ => None,
    };
    let rows = count(tail.limit?)?.checked_add(tail.offset.map_or(Some(0), count)?)?;
    (is_one_table && is_ungrouped && is_plain && tail.order.is_empty()).then_some(rows)
}

pub fn has_query(expr: &Expr) -> bool {
    let mut seen = Seen::default();
    let _ = expr.visit(&mut seen);
    seen.queries > 0
}

#[derive(Default)]
struct Seen {
    dialect: Dialect,
    paths: BTreeSet<Vec<String>>,
    lone_names: HashSet<String>,
    range_names: Vec<String>,
    queries: usize,
    called: Option<Vec<Vec<Name>>>,
    has_star: bool,
    has_backticks: bool,
    has_subscripts: bool,
    /// It calls a function that does not give one row for each row.
    combines_rows: bool,
}

impl Seen {
    fn add_path<'a>(&mut self, names: impl IntoIterator<Item = &'a ast::Ident>) {
        let path: Vec<_> = names.into_iter().map(|name| name.value.clone()).collect();
        // At most a database, a schema and a table come before a column.
        self.paths.extend((0..path.len().min(4)).map(|start| path[start..].to_vec()));
    }

    fn add_joins(&mut self, item: &ast::TableWithJoins) {
        for join in &item.joins {
            match super::join::constraint_of(join) {
                Some(ast::JoinConstraint::Using(names)) => {
                    names.iter().for_each(|name| self.add_path(form::parts(name)))
                }
                Some(ast::JoinConstraint::Natural) => self.has_star = true,
                _ => {}
            }
        }
    }
}

impl Visitor for Seen {
    type Break = ();

    fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.queries += 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        self.has_star |= select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
        select.from.iter().for_each(|item| self.add_joins(item));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        let (name, alias) = match factor {
            TableFactor::Table { name, alias, args: None, sample, .. } => {
                self.has_star |= sample.is_some();
                (form::parts(name).pop(), alias)
            }
            TableFactor::TableFunction { alias, .. } => (None, alias),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                self.add_joins(table_with_joins);
                (None, alias)
            }
            TableFactor::Derived { .. } => return ControlFlow::Continue(()),
            _ => {
                self.combines_rows = true;
                return ControlFlow::Continue(());
            }
        };
        self.has_star |= alias.as_ref().is_some_and(|alias| !alias.columns.is_empty());
        self.range_names.extend(alias.as_ref().map(|alias| &alias.name).or(name).map(|name| name.value.to_lowercase()));
        ControlFlow::Continue(())
    }

    fn pre_visit_ident(&mut self, ident: &ast::Ident) -> ControlFlow<()> {
        self.has_backticks |= ident.quote_style == Some('`');
        self.has_star |= ident.value == "**";
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(name) => {
                self.lone_names.insert(name.value.to_lowercase());
                self.add_path([name]);
            }
            Expr::CompoundIdentifier(names) => self.add_path(names),
            Expr::QualifiedWildcard(name, _) => {
                self.lone_names.extend(form::parts(name).pop().map(|name| name.value.to_lowercase()));
                self.has_star = true;
            }
            Expr::CompoundFieldAccess { access_chain, .. } => {
                self.has_subscripts |= access_chain.iter().any(|access| matches!(access, AccessExpr::Subscript(_)));
            }
            Expr::Function(call) => {
                let name = form::parts(&call.name).pop().map(|name| name.value.to_lowercase()).unwrap_or_default();
                self.called
                    .iter_mut()
                    .for_each(|called| called.push(form::parts(&call.name).into_iter().map(Name::from).collect()));
                let mut overloads = function::overloads(&name, self.dialect);
                self.combines_rows |= overloads.any(|function| !matches!(function.get().body, Body::Scalar(_)));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
