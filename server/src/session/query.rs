//! Takes a query through the binder and the optimizer to the executor.

use std::rc::Rc;
use std::sync::Arc;

use wimble_planner::bind::{Bound, Parameters, bind};
use wimble_planner::parse::ast;
use wimble_planner::physical::PhysicalPlan;
use wimble_planner::{document, logical, optimize};
use wimble_sql::{Field, Result, Type, Value, bail, error};

use super::cursor::Cursor;
use super::running::Running;
use super::{Heading, Notice, Session, Severity};
use crate::catalog::StatementCatalog;
use crate::cluster::Foreman;
use crate::profiles::State;

/// The protocol counts a row's columns in 16 bits.
const COLUMNS_MAX: usize = i16::MAX as usize;

pub(super) struct BoundQuery {
    query: logical::Query,
    pub catalog: StatementCatalog,
    pub fields: Vec<Field>,
    pub parameter_types: Vec<Type>,
}

pub(super) struct PlannedQuery {
    pub plan: Arc<PhysicalPlan>,
    pub catalog: Rc<StatementCatalog>,
    pub heading: Heading,
}

impl PlannedQuery {
    pub fn handled_rows(&self) -> f64 {
        let tables = self.catalog.tables();
        self.plan.handled_rows(&|table| tables[table.0 as usize].rows_to_scan())
    }

    /// The plan with the exchanges that it would have now.
    pub fn spread(&self) -> Result<Arc<PhysicalPlan>> {
        let spread = self.foreman(Recording::default()).map(|foreman| foreman.spread()).transpose()?;
        Ok(spread.flatten().map_or_else(|| self.plan.clone(), |(_, plan)| plan))
    }

    /// `None` unless it is worth several nodes.
    pub fn foreman(&self, recording: Recording) -> Option<Foreman> {
        Foreman::new(&self.plan, &self.catalog, || self.handled_rows(), recording)
    }
}

/// What to record while a query runs.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Recording {
    pub analyze: bool,
    pub code: bool,
}

fn check_width(columns: usize) -> Result<()> {
    if columns > COLUMNS_MAX {
        bail!(TOO_MANY_COLUMNS, "target lists can have at most {COLUMNS_MAX} entries");
    }
    Ok(())
}

impl BoundQuery {
    pub fn new(Bound { query, parameter_types }: Bound, catalog: StatementCatalog) -> Result<Self> {
        check_width(query.output.len())?;
        let fields = query.output.iter().map(|(name, id)| Field::new(name, query.columns.ty(*id).clone())).collect();
        Ok(Self { query, catalog, fields, parameter_types })
    }

    pub fn heading(&self) -> Heading {
        Heading::new(self.fields.clone(), self.catalog.origins(&self.query))
    }

    /// Its rows, if it is a `VALUES` list that the binder has reduced to constants.
    pub fn constant_rows(&self) -> Option<Vec<Vec<Value>>> {
        let logical::Plan::Values { columns, rows } = &self.query.plan else { return None };
        let is_output = columns.iter().eq(self.query.output.iter().map(|(_, column)| column));
        is_output
            .then(|| rows.iter().map(|row| row.iter().map(|value| value.as_constant().cloned()).collect()).collect())?
    }
}

impl Session {
    pub(super) fn catalog(&mut self) -> StatementCatalog {
        let repeatable = self.backend.settings.lock().reads_repeatably();
        let transaction = self.begin_implicitly();
        transaction.has_read = true;
        if repeatable {
            transaction.work.pin();
        }
        let pins = repeatable.then(|| transaction.pins.clone());
        let scope = self.scope();
        StatementCatalog::new(scope.clone(), self.env_in(scope), pins)
    }

    pub(super) fn bind_query(&mut self, query: &ast::Query, parameters: Parameters) -> Result<BoundQuery> {
        self.enter(State::Planning);
        let catalog = self.catalog();
        BoundQuery::new(bind(query, &catalog, &catalog.env, parameters)?, catalog)
    }

    pub(super) fn plan(&mut self, query: &ast::Query, arguments: &[(Type, Value)]) -> Result<PlannedQuery> {
        let bound = self.bind_query(query, Parameters::Values(arguments))?;
        self.optimize(bound)
    }

    pub(super) fn optimize(&mut self, bound: BoundQuery) -> Result<PlannedQuery> {
        self.enter(State::Planning);
        let (heading, BoundQuery { query, catalog, .. }) = (bound.heading(), bound);
        let plan = Arc::new(optimize::plan(query, &catalog, &catalog.env)?);
        let notice = |text| Notice { severity: Severity::Notice, report: error!(SUCCESSFUL_COMPLETION, "{text}") };
        self.notices.extend(catalog.report().into_iter().map(notice));
        self.enter(State::Starting);
        Ok(PlannedQuery { plan, catalog: Rc::new(catalog), heading })
    }

    /// The JSON that [`Self::read_plan`] takes.
    pub(super) fn write_plan(
        &mut self,
        query: &ast::Query,
        arguments: &[(Type, Value)],
        is_logical: bool,
    ) -> Result<String> {
        let mut catalog = self.catalog();
        catalog.notes_openings = true;
        let Bound { query, .. } = bind(query, &catalog, &catalog.env, Parameters::Values(arguments))?;
        document::write(query, is_logical, catalog.describe_tables()?, &catalog, &catalog.env)
    }

    pub(super) fn read_plan(&mut self, json: &str) -> Result<PlannedQuery> {
        self.enter(State::Planning);
        let catalog = Rc::new(self.catalog());
        let (plan, fields) = document::read(json, |table| catalog.open_described(table), &*catalog, &catalog.env)?;
        check_width(fields.len())?;
        Ok(PlannedQuery { plan: Arc::new(plan), catalog, heading: fields.into() })
    }

    pub(super) fn launch(&self, planned: &PlannedQuery, recording: Recording) -> Running {
        Running::new(self, planned, recording)
    }

    pub(super) fn open_cursor(&mut self, query: &ast::Query, arguments: &[(Type, Value)]) -> Result<Cursor> {
        self.plan(query, arguments).map(|planned| self.cursor_of(planned))
    }

    pub(super) fn cursor_of(&self, planned: PlannedQuery) -> Cursor {
        if let Some(row) = planned.plan.constant_row() {
            return Cursor::of_values(planned.heading, vec![row], planned.catalog.env.clone());
        }
        let query = self.launch(&planned, Recording::default());
        let max_rows = self.backend.settings.lock().max_rows().filter(|_| !self.is_internal);
        Cursor::of_query(planned.heading, query, planned.catalog.env.clone(), max_rows)
    }
}
