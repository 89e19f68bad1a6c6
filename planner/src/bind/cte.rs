//! `WITH`: the order that CTEs are bound in, and their scope.

use std::ops::ControlFlow;

use wimble_sql::{Result, SqlError, bail, error};

use super::query::Literals;
use super::scope::{Column, Table};
use super::{Binder, Locate, naming, refuse};
use crate::logical::{CteId, Plan};
use crate::parse::ast::{self, Visit, Visitor};
use crate::parse::form;

pub struct Cte {
    pub name: String,
    pub id: CteId,
    pub columns: Vec<Column>,
    pub state: CteState,
}

pub enum CteState {
    Defined {
        is_read: bool,
    },
    /// It is being defined, and may not name itself here.
    Barred(&'static str),
    /// Its recursive term is being bound. Holds the columns of the last scan of it.
    Recursing(Vec<Column>),
}

/// A CTE with the `SEARCH` and `CYCLE` clauses that follow it. See [`form`].
pub struct Definition<'a> {
    pub name: String,
    pub cte: &'a ast::Cte,
    pub clauses: &'a [ast::Cte],
}

impl Binder<'_> {
    pub(super) fn new_cte_id(&mut self) -> CteId {
        self.cte_count += 1;
        CteId(self.cte_count - 1)
    }

    /// Binds a body with the CTEs in scope. Those that nothing reads are checked and left out.
    pub(super) fn with(
        &mut self,
        with: Option<&ast::With>,
        body: impl FnOnce(&mut Self) -> Result<Table>,
    ) -> Result<Table> {
        let Some(ast::With { with_token: _, recursive, cte_tables }) = with else { return body(self) };
        let mut bound = Vec::new();
        for (definition, names_itself) in self.definitions(cte_tables, *recursive)? {
            let ast::Cte { alias, query, from, materialized, closing_paren_token: _ } = definition.cte;
            refuse([(from.is_some(), "FROM after a CTE")])?;
            let table = if names_itself {
                self.recursive(&definition).at(&alias.name)?
            } else if let [clause, ..] = definition.clauses {
                return Err(error!(SYNTAX_ERROR, "WITH query is not recursive")).at(&clause.alias.name);
            } else {
                let mut table = self.query(query, Literals::Text)?;
                self.rename(&mut table.columns, alias, "WITH query").at(&alias.name)?;
                table
            };
            let (id, state) = (self.new_cte_id(), CteState::Defined { is_read: false });
            self.ctes.push(Cte { name: definition.name, id, columns: table.columns.clone(), state });
            bound.push((table, *materialized == Some(ast::CteAsMaterialized::Materialized)));
        }
        let Table { mut plan, columns } = body(self)?;
        for (table, materialized) in bound.into_iter().rev() {
            if let Some(Cte { id, state: CteState::Defined { is_read: true }, .. }) = self.ctes.pop() {
                plan =
                    Plan::With { id, definition: Box::new(table.into_relation()), materialized, body: Box::new(plan) };
            }
        }
        Ok(Table { plan, columns })
    }

    /// The CTEs in an order in which each names only those before it, and whether each names itself.
    fn definitions<'c>(&mut self, ctes: &'c [ast::Cte], recursive: bool) -> Result<Vec<(Definition<'c>, bool)>> {
        let is_clause = |cte: &ast::Cte| {
            [form::CYCLE, form::SEARCH_DEPTH, form::SEARCH_BREADTH].iter().any(|name| form::is(&cte.alias.name, name))
        };
        let mut waiting: Vec<(Definition, Vec<String>)> = Vec::new();
        for group in ctes.chunk_by(|_, next| is_clause(next)) {
            self.count_plan_level()?;
            let (cte, name) = (&group[0], self.label(&group[0].alias.name));
            naming::refuse_reserved(&cte.alias.name)?;
            if waiting.iter().any(|(other, _)| other.name == name) {
                return Err(error!(DUPLICATE_ALIAS, "WITH query name \"{name}\" specified more than once"))
                    .at(&cte.alias.name);
            }
            let needs = if recursive { self.tables_named(&cte.query) } else { Vec::new() };
            waiting.push((Definition { name, cte, clauses: &group[1..] }, needs));
        }
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_ready = |(cte, needs): &(Definition, Vec<String>)| {
                needs.iter().all(|need| *need == cte.name || waiting.iter().all(|(other, _)| other.name != *need))
            };
            let next = waiting.iter().position(is_ready);
            let (cte, needs) =
                waiting.remove(next.ok_or_else(|| SqlError::unsupported("mutual recursion between WITH items"))?);
            let names_itself = needs.contains(&cte.name);
            ordered.push((cte, names_itself));
        }
        Ok(ordered)
    }

    fn tables_named(&self, query: &ast::Query) -> Vec<String> {
        let mut free = FreeNames { binder: self, scopes: Vec::new(), names: Vec::new() };
        let _ = query.visit(&mut free);
        free.names
    }

    /// Reads the CTE with this name, if there is one.
    pub(super) fn cte_scan(&mut self, name: &ast::Ident) -> Result<Option<Table>> {
        let found = self.matching(name, self.ctes.iter().enumerate(), |(_, cte)| (&cte.name, false));
        let Some(&(index, cte)) = found.last() else { return Ok(None) };
        let (id, models) = (cte.id, cte.columns.clone());
        let types: Vec<_> = models.iter().map(|column| self.columns.ty(column.id).clone()).collect();
        let mut columns = self.columns_like(&models, &types);
        columns.iter_mut().zip(&models).for_each(|(column, model)| column.hidden = model.hidden);
        match &mut self.ctes[index].state {
            CteState::Defined { is_read } => *is_read = true,
            CteState::Barred(place) => {
                bail!(
                    INVALID_RECURSION,
                    "recursive reference to query \"{}\" must not appear {place}",
                    naming::identifier(name)
                )
            }
            CteState::Recursing(scanned) => {
                scanned.clone_from(&columns);
                self.level().recurses = true;
            }
        }
        Ok(Some(Table {
            plan: Plan::CteScan { id, columns: columns.iter().map(|column| column.id).collect() },
            columns,
        }))
    }
}

/// Finds the tables that a query names, but for its own CTEs.
struct FreeNames<'a, 'b> {
    binder: &'a Binder<'b>,
    /// For each open query, the names of its CTEs and how many of them are in scope so far.
    scopes: Vec<(Vec<String>, usize)>,
    names: Vec<String>,
}

impl Visitor for FreeNames<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        let names: Vec<_> = ctes.map(|cte| self.binder.label(&cte.alias.name)).collect();
        let in_scope = if query.with.as_ref().is_some_and(|with| with.recursive) { names.len() } else { 0 };
        self.scopes.push((names, in_scope));
        ControlFlow::Continue(())
    }

    /// The first queries within another are its CTEs.
    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.scopes.pop();
        if let Some((_, in_scope)) = self.scopes.last_mut() {
            *in_scope += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ast::ObjectName) -> ControlFlow<()> {
        if let [name] = form::parts(name)[..] {
            let name = self.binder.label(name);
            let mut own = self.scopes.iter().flat_map(|(names, in_scope)| names.iter().take(*in_scope));
            if own.all(|cte| *cte != name) {
                self.names.push(name);
            }
        }
        ControlFlow::Continue(())
    }
}
