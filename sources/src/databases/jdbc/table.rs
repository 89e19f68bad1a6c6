//! A table of a SQL database, and what may be asked of each of its columns.

use std::sync::Arc;

use wimble_sql::pushdown::{Abilities, Filter, Output, Selection, Support, Test};
use wimble_sql::{Cancel, Field, Result, Type};
use wimble_storage::memory::Budget;
use wimble_storage::plugin::ColumnStatistics;
use wimble_storage::remote::{Batches, Remote};

use super::statement::Statement;
use super::{Database, Driver};
use crate::databases::feed::{self, Outlet, Part};

/// For a table whose size the database does not know, such as a view.
const ROWS_GUESS: usize = 100_000;

pub struct Description {
    pub columns: Vec<Column>,
    pub rows: Option<usize>,
}

/// Its strings are SQL.
pub struct Column {
    pub field: Field,
    pub read: String,
    /// A form that the database compares as Wimble does, if there is one.
    pub compared: Option<String>,
    pub index: Index,
    /// Whether the database also groups and sorts by all of `compared`.
    pub sorts: bool,
    pub is_nullable: bool,
    pub statistics: ColumnStatistics,
}

/// How a search for equal values can use an index, where `compared` would hide it.
pub enum Index {
    None,
    /// `read` is equal just where `compared` is.
    Decides,
    /// `read` is equal at least where `compared` is. Its character set may lack all but ASCII.
    Narrows {
        is_unicode: bool,
    },
}

impl Column {
    /// One that is only read.
    pub fn new(field: Field, read: String, is_nullable: bool) -> Self {
        let statistics = ColumnStatistics::default();
        Self { field, read, compared: None, index: Index::None, sorts: false, is_nullable, statistics }
    }

    pub fn compared_as_read(self) -> Self {
        Self { compared: Some(self.read.clone()), sorts: true, ..self }
    }
}

pub(super) struct Table<D> {
    database: Arc<Database<D>>,
    /// As SQL.
    name: String,
    fields: Vec<Field>,
    description: Description,
}

impl<D: Driver> Table<D> {
    pub fn new(database: &Arc<Database<D>>, name: String, description: Description) -> Self {
        let fields = description.columns.iter().map(|column| column.field.clone()).collect();
        Self { database: database.clone(), name, fields, description }
    }

    fn column(&self, path: &[u32]) -> &Column {
        &self.description.columns[path[0] as usize]
    }
}

impl<D: Driver> Abilities for Table<D> {
    fn filter(&self, filter: &Filter) -> Support {
        filter.support(|path, test| {
            let Column { field, compared, .. } = self.column(path);
            let compares = compared.is_some() && test.values().iter().all(|value| D::takes(&field.ty, value));
            if compares || matches!(test, Test::Null | Test::NotNull) { Support::Exact } else { Support::None }
        })
    }

    fn looks_up(&self, path: &[u32]) -> bool {
        let Column { field, compared, .. } = self.column(path);
        compared.is_some() && (field.ty.compares_as_held() || field.ty == Type::Uuid)
    }

    fn groups(&self, output: &Output) -> bool {
        let Some(Column { field: Field { ty, .. }, sorts, .. }) = output.column().map(|path| self.column(path)) else {
            return true;
        };
        match output {
            Output::CountRows | Output::Count(_) => true,
            Output::Column(_) => *sorts,
            // A sum of floats depends on its order.
            Output::Sum(_) => *sorts && (ty.is_integer() || ty.is_numeric()),
            Output::Min(_) | Output::Max(_) => *sorts && !matches!(ty, Type::Bool | Type::Uuid | Type::Bytea),
        }
    }

    fn orders(&self, path: &[u32]) -> bool {
        self.column(path).sorts
    }
}

impl<D: Driver> Remote for Table<D> {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn estimated_rows(&self) -> usize {
        self.description.rows.unwrap_or(ROWS_GUESS)
    }

    fn statistics(&self, path: &[u32]) -> ColumnStatistics {
        self.column(path).statistics.clone()
    }

    fn scan(self: Arc<Self>, selection: Selection, budget: &Arc<Budget>, cancel: &Cancel) -> Result<Batches> {
        let statement = Statement::new::<D>(&self.name, &self.description.columns, &selection)?;
        let query = Query(self.database.clone(), statement);
        Ok(feed::start(&self.database.origin, &selection, (vec![query], 1), budget, cancel))
    }
}

struct Query<D>(Arc<Database<D>>, Statement);

impl<D: Driver> Part for Query<D> {
    async fn read(self, outlet: &mut Outlet) -> Result<()> {
        self.0.driver.run(self.1, outlet).await
    }
}
