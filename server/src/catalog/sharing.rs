//! How another node opens the tables that a statement has opened here.

use std::cell::RefCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_planner::catalog::{ColumnPath, TableId};
use wimble_planner::optimize::distribute::Layout;
use wimble_planner::parse::Name;
use wimble_sql::{Field, Result, Value, bail};
use wimble_storage::options::{Hints, Options};
use wimble_storage::plugin::{Request, Source};

use super::{Opened, StatementCatalog, dotted};

/// The arguments of one call of [`StatementCatalog::open`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    name: Vec<Name>,
    view: Option<u32>,
    options: Options,
    hints: Hints,
    /// What the request's filter said each time that it was asked, if there was one.
    kept_files: Option<Vec<Vec<bool>>>,
}

impl Opening {
    pub fn name(&self) -> String {
        dotted(&self.name)
    }
}

impl StatementCatalog {
    /// Also tells how to do the same elsewhere, if this node is in a cluster and the table is not its own.
    pub(super) fn open_noting(
        &self,
        name: &[Name],
        view: Option<u32>,
        request: &Request,
    ) -> Result<(Opened, Option<Opening>)> {
        if self.scope.engine.cluster.get().is_none() {
            return Ok((self.open(name, view, request)?, None));
        }
        let answers = RefCell::new(Vec::new());
        let noting = |fields: &[Field], rows: &[Vec<Value>]| {
            answers.borrow_mut().push_mut(request.filter.map_or_else(Vec::new, |filter| filter(fields, rows))).clone()
        };
        let opened =
            self.open(name, view, &Request { filter: request.filter.and(Some(&noting)), ..request.clone() })?;
        let is_temporary = matches!(&opened, Opened::Table(_, Some(relation)) if relation.namespace.is_temporary());
        let (options, hints, kept_files) =
            (request.options.clone(), request.hints.clone(), request.filter.map(|_| answers.take()));
        Ok((opened, (!is_temporary).then(|| Opening { name: name.to_vec(), view, options, hints, kept_files })))
    }

    /// It may find other files than the foreman did, which only the table's identity tells.
    pub fn reopen(&self, opening: &Opening) -> Result<Arc<dyn Source>> {
        let Opening { name, view, options, hints, kept_files } = opening.clone();
        let answers = RefCell::new(kept_files.clone().unwrap_or_default().into_iter());
        let repeating = |_: &[Field], rows: &[Vec<Value>]| {
            answers
                .borrow_mut()
                .next()
                .filter(|kept| kept.len() == rows.len())
                .unwrap_or_else(|| vec![false; rows.len()])
        };
        let request = Request { options, hints, filter: kept_files.and(Some(&repeating)), ..self.scope.request() };
        match self.open(&name, view, &request)? {
            Opened::Table(source, _) => Ok(source),
            Opened::View(_) => bail!(WRONG_OBJECT_TYPE, "it has a view as \"{}\"", opening.name()),
        }
    }

    /// With the table's identity. `None` if only this node can read it.
    pub fn opening(&self, table: TableId) -> Option<(Opening, u64)> {
        Some((self.openings.borrow().get(&table)?.clone(), self.source(table).sharing()?.identity))
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.sources.borrow().clone()
    }
}

impl Layout for StatementCatalog {
    fn is_shared(&self, table: TableId) -> bool {
        self.openings.borrow().contains_key(&table) && self.source(table).sharing().is_some()
    }

    fn split_bounds(&self, table: TableId, column: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>> {
        self.source(table).split_bounds(column)
    }
}
