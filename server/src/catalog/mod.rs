//! Finds a statement's tables for the binder, and keeps them for the optimizer and the executor.

mod objects;
mod samples;
mod scope;
pub mod system;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use wimble_planner::catalog::{
    Catalog, ColumnPath, ColumnStatistics, Statistics, TableColumn, TableId, TableRequest, TableSource,
};
use wimble_planner::parse::{Name, Quoting};
use wimble_sql::{Dialect, Env, Result, SqlError, Value, error};
use wimble_storage::files::Workspace;
use wimble_storage::formats::{COLUMNS_ARRAY, COLUMNS_ARRAY_OPTION};
use wimble_storage::options::Hints;
use wimble_storage::plugin::{Plugin, Request, Source};
use wimble_storage::store::Version;
use wimble_storage::table::Table;

pub use self::samples::Samples;
pub use self::scope::{Schema, Scope, dotted};
pub(crate) use self::system::row;

pub type Pins = Rc<RefCell<Pinned>>;

/// What a repeatable-read transaction has read. Keys start with the schema.
#[derive(Default)]
pub struct Pinned {
    /// Each table's files. It shows one that is added or removed.
    tables: HashMap<(String, String), Vec<Arc<str>>>,
    /// Each file's version, by whatever name it was read.
    files: HashMap<(String, Arc<str>), Version>,
}

pub struct StatementCatalog {
    pub scope: Arc<Scope>,
    pub env: Arc<Env>,
    pins: Option<Pins>,
    /// Indexed by `TableId`.
    sources: RefCell<Vec<Arc<dyn Source>>>,
}

impl StatementCatalog {
    pub fn new(scope: Arc<Scope>, env: Arc<Env>, pins: Option<Pins>) -> Self {
        Self { scope, env, pins, sources: RefCell::default() }
    }

    pub fn tables(&self) -> Vec<Arc<dyn Table>> {
        self.sources.borrow().iter().map(|source| source.clone() as Arc<dyn Table>).collect()
    }

    /// What to tell the client of the statement's tables. Their skipped rows go to `sys.skipped_rows`.
    pub fn report(&self) -> Vec<String> {
        let mut sources = self.sources.borrow().clone();
        sources.sort_by_key(|source| source.version());
        sources.dedup_by_key(|source| source.version());
        let skipped: Vec<_> = sources.iter().flat_map(|source| source.skipped_rows()).collect();
        if !skipped.is_empty() {
            *self.scope.backend.skipped_rows.lock() = skipped;
        }
        sources.iter().flat_map(|source| source.notices()).collect()
    }

    /// Opens a table by its name, qualified or not.
    pub fn open(&self, name: &[Name], request: &Request) -> Result<Arc<dyn Source>> {
        let (table, qualifier) = name.split_last().expect("a name has a part");
        let schemas = match qualifier {
            [] => self.scope.search_path(),
            _ => Vec::from_iter(self.scope.schema(&dotted(qualifier))),
        };
        for schema in &schemas {
            let source = match *schema {
                Schema::System(schema) => schema.open(table, self, request.filter)?,
                Schema::Files(schema, workspace) => {
                    let request = Request { exact_name: table.quoting == Quoting::Double, ..request.clone() };
                    let source = workspace.open(&table.text, &request)?;
                    self.pin(schema, workspace, &table.text)?;
                    source
                }
            };
            if let Some(source) = source {
                return Ok(source);
            }
        }
        Err(no_such_table(name, &schemas))
    }

    /// Under repeatable read, fails if the table's files are not those that the transaction first saw.
    /// It is called after the table is opened, so that a change between the two is caught.
    fn pin(&self, schema: &str, workspace: &Workspace, table: &str) -> Result<()> {
        let Some(pins) = &self.pins else { return Ok(()) };
        let files = workspace.files(table)?;
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        let Pinned { tables, files: versions } = &mut *pins.borrow_mut();
        let same_files = *tables.entry((schema.into(), table.into())).or_insert_with(|| paths.clone()) == paths;
        if !same_files
            || files
                .into_iter()
                .any(|file| *versions.entry((schema.into(), file.path)).or_insert(file.version) != file.version)
        {
            return Err(error!(SERIALIZATION_FAILURE, "could not serialize access due to concurrent update").detail(
                format!("The files of table \"{table}\" have changed since this transaction first read them."),
            ));
        }
        Ok(())
    }

    fn source(&self, table: TableId) -> Arc<dyn Source> {
        self.sources.borrow()[table.0 as usize].clone()
    }
}

/// Drill's `columns[n]` has a row for the header too, so a table is read either that way or by name.
/// It is read by name if the statement qualifies its columns, and qualifies `columns` only with other tables.
fn wants_columns_array(table: &TableRequest) -> bool {
    let is_array = |name: &String| name.eq_ignore_ascii_case(COLUMNS_ARRAY);
    let is_own = |name: &String| name.eq_ignore_ascii_case(table.alias);
    let has_pair = |test: &dyn Fn(&String, &String) -> bool| {
        table.mentions.paths.iter().any(|path| matches!(&path[..], [first, second, ..] if test(first, second)))
    };
    let is_by_name = has_pair(&|owner, _| is_own(owner))
        && has_pair(&|_, name| is_array(name))
        && !has_pair(&|owner, name| is_own(owner) && is_array(name));
    table.mentions.paths.iter().flatten().any(is_array) && !is_by_name
}

impl Catalog for StatementCatalog {
    fn table(&self, wanted: &TableRequest) -> Result<TableSource> {
        let mut names: Vec<_> = wanted.mentions.paths.iter().flatten().cloned().collect();
        names.sort();
        names.dedup();
        let hints = Hints { names, star: wanted.mentions.all, preview_rows: wanted.preview.map(|rows| rows as usize) };
        let mut request = Request { hints, filter: wanted.file_filter, ..self.scope.request() };
        for (name, value) in wanted.options {
            request.options.set(name, value);
        }
        if self.scope.settings.dialect() == Dialect::Drill && wants_columns_array(wanted) {
            request.options.set_default(COLUMNS_ARRAY_OPTION, "true");
        }
        request.options.schema = wanted.schema.unwrap_or_default().to_vec();

        let source = self.open(wanted.name, &request)?;
        let columns = source.fields().iter().enumerate().map(|(index, field)| TableColumn {
            name: field.name.clone(),
            ty: field.ty.clone(),
            hidden: index >= source.visible_fields(),
        });
        let columns = columns.collect();
        let mut sources = self.sources.borrow_mut();
        let place = sources.iter().position(|known| known.version() == source.version()).unwrap_or_else(|| {
            sources.push(source);
            sources.len() - 1
        });
        Ok(TableSource::Table { id: TableId(place as u32), columns })
    }

    fn directories(&self, workspace: &str, table: Option<&str>) -> Result<Vec<String>> {
        self.scope.workspace(workspace)?.subfolders(table.unwrap_or_default())
    }
}

impl Statistics for StatementCatalog {
    fn rows(&self, table: TableId) -> f64 {
        self.source(table).rows() as f64
    }

    fn column(&self, table: TableId, path: &ColumnPath) -> ColumnStatistics {
        let known = self.source(table).statistics(path);
        ColumnStatistics {
            distinct: known.distinct,
            null_fraction: known.null_fraction,
            min: known.min.clone(),
            max: known.max.clone(),
            sorted: known.sorted,
        }
    }

    fn sample(&self, table: TableId, path: &ColumnPath) -> Option<Arc<[Value]>> {
        self.source(table).statistics(path).sample.clone()
    }
}

fn no_such_table(name: &[Name], searched: &[Schema]) -> SqlError {
    /// How alike two names must be, from 0 to 1, for one to be offered for the other.
    const LIKENESS_MIN: f64 = 0.7;
    let error = error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", dotted(name));
    let wanted = name[name.len() - 1].text.to_lowercase();
    let tables = searched.iter().flat_map(|schema| schema.tables().unwrap_or_default());
    let likeness = |table: String| (strsim::normalized_damerau_levenshtein(&table.to_lowercase(), &wanted), table);
    match tables.map(likeness).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, table)) if likeness >= LIKENESS_MIN => {
            error.hint(format!("Perhaps you meant the table \"{table}\"."))
        }
        _ if searched.is_empty() => {
            error.hint("No schema has that name. To name a file, put its path in double quotes.")
        }
        _ => error,
    }
}
