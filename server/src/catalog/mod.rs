//! Finds a statement's tables for the binder, and keeps them for the optimizer and the executor.

mod created;
mod functions;
mod launch;
mod mounts;
mod permissions;
mod relations;
mod samples;
mod scope;
mod sharing;
pub mod system;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::iter::successors;
use std::rc::Rc;
use std::sync::Arc;

use wimble_planner::catalog::{
    Catalog, ColumnPath, ColumnStatistics, Statistics, TableColumn, TableId, TableRequest, TableSource,
};
use wimble_planner::function::UserFunction;
use wimble_planner::logical::{Plan, Query};
use wimble_planner::parse::{Name, Quoting};
use wimble_sql::function::Argument;
use wimble_sql::privilege::Privilege;
use wimble_sql::pushdown::Abilities;
use wimble_sql::{Dialect, Env, Field, Result, SqlError, Type, Value, error};
use wimble_storage::files::Workspace;
use wimble_storage::formats::{COLUMNS_ARRAY, COLUMNS_ARRAY_OPTION};
use wimble_storage::options::Hints;
use wimble_storage::plugin::{Request, Source};
use wimble_storage::store::Version;
use wimble_storage::table::Table;

pub use self::created::Found;
pub use self::samples::Samples;
pub use self::scope::{Schema, Scope, dotted, temporary_schema_name};
pub use self::sharing::Opening;
pub(crate) use self::system::row;
use crate::auth::Rights;
use crate::database::{self, Relation};
use crate::functions::{Routine, source_key};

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
    pub notes_openings: bool,
    openings: RefCell<HashMap<TableId, Opening>>,
    /// The OID of each table that the statement's own text names, if the catalog lists its columns as they were opened.
    oids: RefCell<HashMap<TableId, u32>>,
    /// What each table name in the statement's own text stood for.
    named: RefCell<BTreeMap<Vec<String>, database::Source>>,
}

/// A column as `pg_attribute` knows it.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub table: u32,
    pub column: i16,
}

pub enum Opened {
    /// With its definition, if a statement created it.
    Table(Arc<dyn Source>, Option<Arc<Relation>>),
    View(TableSource),
}

impl StatementCatalog {
    pub fn new(scope: Arc<Scope>, env: Arc<Env>, pins: Option<Pins>) -> Self {
        let (sources, openings, oids, named) = Default::default();
        Self { notes_openings: scope.engine.cluster.get().is_some(), scope, env, pins, sources, openings, oids, named }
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
        sources.iter().flat_map(|source| source.notices()).chain(self.scope.unanswered()).collect()
    }

    /// For each column of a result, the table's column that it is, if any.
    pub fn origins(&self, query: &Query) -> Vec<Option<Origin>> {
        let (oids, mut scanned, mut copies) = (self.oids.borrow(), HashMap::new(), HashMap::new());
        query.plan.walk(&mut |plan| match plan {
            Plan::Scan { table, columns, .. } if let Some(&oid) = oids.get(table) => {
                let listed = columns.iter().take(self.source(*table).visible_fields().min(i16::MAX as usize));
                scanned.extend(listed.map(|(id, path)| (*id, Origin { table: oid, column: path[0] as i16 + 1 })));
            }
            Plan::Map { columns, .. } | Plan::Aggregate { keys: columns, .. } => {
                copies.extend(columns.iter().filter_map(|(id, expr)| Some((*id, expr.as_column()?))));
            }
            _ => {}
        });
        let first = |id| successors(Some(id), |id| copies.get(id).copied().filter(|source| source != id)).last();
        query.output.iter().map(|(_, id)| scanned.get(&first(*id)?).copied()).collect()
    }

    /// The OID of a table that was just opened by this name.
    fn oid_of(&self, name: &[Name]) -> Option<u32> {
        let key = Vec::from_iter(name.iter().map(Name::folded));
        match self.named.borrow().get(&key)? {
            database::Source::Created { oid, .. } => Some(*oid),
            database::Source::Function(_) => None,
            database::Source::Schema(schema) => {
                let bare = key.last().filter(|name| !name.contains(['/', '.', '*', '?', '[', '{']))?;
                Some(self.scope.schema_named(schema)?.table_oid(bare))
            }
        }
    }

    pub fn named_sources(&self) -> Vec<(Vec<String>, database::Source)> {
        self.named.borrow().clone().into_iter().collect()
    }

    /// The columns that `*` gives.
    pub fn fields(&self, name: &[Name]) -> Result<Vec<Field>> {
        if let Some((_, Found::Created(relation))) = self.scope.find(name)? {
            self.scope.require_on_created(&self.scope.rights, relation, Privilege::Select)?;
            return Ok(relation.columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect());
        }
        let hints = Hints { preview_rows: Some(0), ..Hints::default() };
        Ok(match self.open(name, None, &Request { hints, ..self.scope.request() })? {
            Opened::Table(source, _) => source.fields()[..source.visible_fields()].to_vec(),
            Opened::View(_) => Vec::new(),
        })
    }

    pub fn gather_statistics(&self, name: &[Name]) -> Result<()> {
        if let Opened::Table(table, _) = self.open(name, None, &self.scope.request())? {
            (0..table.visible_fields()).for_each(|column| _ = table.statistics(&vec![column as u32]));
        }
        Ok(())
    }

    /// Opens a table by its name, qualified or not. Within a view, a name means what it did when the view was created,
    /// and is read with the rights of the view's owner. Every table that a statement reads is checked here.
    pub fn open(&self, name: &[Name], view: Option<u32>, request: &Request) -> Result<Opened> {
        let (table, qualifier) = name.split_last().expect("a name has a part");
        let (scope, key) = (&*self.scope, Vec::from_iter(name.iter().map(Name::folded)));
        let (view_oid, view) = (view, view.map(|oid| scope.fixed_sources(oid)));
        let fixed = view.iter().flatten().find(|(written, _)| *written == key);
        // A function has its caller's rights.
        let rights =
            &*scope.rights_within(view_oid.filter(|oid| fixed.is_some() && scope.objects.relation(*oid).is_some()));
        let schemas = match fixed {
            Some((_, database::Source::Created { oid, columns })) => {
                let relation = scope.objects.relation(*oid).ok_or_else(|| no_such_table(scope, name))?;
                return self.open_created(rights, relation, Some(columns), request);
            }
            Some((_, database::Source::Schema(schema))) => Vec::from_iter(scope.schema_named(schema)),
            _ if qualifier.is_empty() => scope.search_path(),
            _ => Vec::from_iter(scope.schema(&dotted(qualifier)).map(|it| scope.usable(it)).transpose()?),
        };
        for schema in schemas {
            let (opened, source) = match scope.created_named(schema, table).filter(|_| view.is_none()) {
                Some(relation) => {
                    let columns = relation.columns.iter().map(|column| column.name.clone()).collect();
                    (
                        self.open_created(rights, relation, None, request)?,
                        database::Source::Created { oid: relation.oid, columns },
                    )
                }
                None if !scope.require_readable(rights, schema, table)? => continue,
                None => match self.open_in(rights, schema, table, request)? {
                    Some(source) => (Opened::Table(source, None), database::Source::Schema(schema.drill_name().into())),
                    None => continue,
                },
            };
            self.named.borrow_mut().extend(view.is_none().then_some((key, source)));
            return Ok(opened);
        }
        Err(no_such_table(scope, name))
    }

    /// Opens what no statement created.
    fn open_in(
        &self,
        rights: &Rights,
        schema: Schema,
        table: &Name,
        request: &Request,
    ) -> Result<Option<Arc<dyn Source>>> {
        let request = &Request { admit: self.scope.admit(rights, Some(schema)), ..request.clone() };
        match schema {
            Schema::System(schema) => schema.open(table, self, request.filter),
            Schema::Files(name, workspace) => {
                let source = self.scope.open_files(name, workspace, table, request);
                // This comes second, since a commit may be changing the folder.
                if self.scope.is_withheld(schema, workspace, table)? {
                    return Ok(None);
                }
                source.and_then(|source| self.pin(name, workspace, &table.text).map(|()| source))
            }
            Schema::Source(schema) => schema
                .open(&table.folded(), &Request { exact_name: table.quoting == Quoting::Double, ..request.clone() }),
            Schema::Created(..) => Ok(None),
        }
    }

    fn open_created(
        &self,
        rights: &Rights,
        relation: &Arc<Relation>,
        names: Option<&[String]>,
        request: &Request,
    ) -> Result<Opened> {
        let scope = &self.scope;
        scope.require_on_created(rights, scope.reachable(relation)?, Privilege::Select)?;
        if !relation.namespace.is_temporary() {
            scope.backend.check_up_to_date()?;
        }
        if let Some(view) = relation.view() {
            return Ok(Opened::View(created::view_source(relation, view, names)));
        }
        let has_folder = relation.namespace.workspace().is_some();
        if request.options.is_spelled_out() && !has_folder {
            return Err(error!(WRONG_OBJECT_TYPE, "table \"{}\" takes no options of a file format", relation.name));
        }
        if !request.options.is_spelled_out() && scope.engine.database.is_intact(relation.oid) {
            return Ok(Opened::Table(scope.open_table(relation, names)?, Some(relation.clone())));
        }
        let folder = Name { text: format!("{}/", relation.name), quoting: Quoting::Double };
        let source = scope
            .schema_for(&relation.namespace)
            .map(|schema| self.open_in(rights, schema, &folder, request))
            .transpose()?;
        let gone =
            || error!(UNDEFINED_FILE, "the folder of table \"{}\" is gone", relation.name).hint("Drop the table.");
        Ok(Opened::Table(source.flatten().ok_or_else(gone)?, None))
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
        let (paths, preview_rows) = (wanted.mentions.paths.clone(), wanted.preview.map(|rows| rows as usize));
        let hints = Hints { names, paths, star: wanted.mentions.all, preview_rows, ..Hints::default() };
        let mut request = Request { hints, filter: wanted.file_filter, ..self.scope.request() };
        for (name, value) in wanted.options {
            request.options.set(name, value);
        }
        if self.scope.settings.dialect() == Dialect::Drill && wants_columns_array(wanted) {
            request.options.set_default(COLUMNS_ARRAY_OPTION, "true");
        }
        request.options.schema = wanted.schema.unwrap_or_default().to_vec();

        let (opened, opening) = self.open_noting(wanted.name, wanted.view, &request)?;
        let (source, created) = match opened {
            Opened::Table(source, created) => (source, created),
            Opened::View(view) => return Ok(view),
        };
        let columns = source.fields().iter().enumerate().map(|(index, field)| TableColumn {
            name: field.name.clone(),
            ty: field.ty.clone(),
            hidden: index >= source.visible_fields(),
            any_case: true,
            inferred: false,
            ragged: true,
        });
        let mut columns: Vec<_> = columns.collect();
        if let Some(relation) = created {
            created::adjust_columns(&relation, &mut columns);
        }
        let mut sources = self.sources.borrow_mut();
        let place = sources.iter().position(|known| known.version() == source.version()).unwrap_or_else(|| {
            sources.push(source);
            sources.len() - 1
        });
        let id = TableId(place as u32);
        self.openings.borrow_mut().extend(opening.map(|opening| (id, opening)));
        if wanted.view.is_none() && !request.options.is_spelled_out() {
            self.oids.borrow_mut().extend(self.oid_of(wanted.name).map(|oid| (id, oid)));
        }
        Ok(TableSource::Table { id, columns })
    }

    fn directories(&self, workspace: &str, table: Option<&str>) -> Result<Vec<String>> {
        self.scope.subfolders(workspace, table.unwrap_or_default())
    }

    fn has_schema(&self, name: &str) -> bool {
        self.scope.schema(name).is_some()
    }

    fn functions(&self, name: &[Name], within: Option<u32>) -> Result<Vec<Arc<UserFunction>>> {
        let found = self.scope.functions_within(name, within)?;
        Ok(found.iter().map(|definition| definition.function.clone()).collect())
    }

    fn note_call(&self, name: &[Name], function: &UserFunction) {
        self.named.borrow_mut().insert(source_key(name, function.oid), database::Source::Function(function.oid));
    }

    fn infer_call(&self, function: &UserFunction, args: &[Argument]) -> Result<(Type, String)> {
        Routine::new(self.scope.definition_of(&function.name, function.revision)?, "", &self.scope)
            .infer(args, &self.env)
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

    fn abilities(&self, table: TableId) -> Option<Arc<dyn Abilities>> {
        let remote = self.source(table).remote()?;
        self.scope.settings.is_on("planner.enable_pushdown").then_some(remote)
    }
}

pub fn no_such_table(scope: &Scope, name: &[Name]) -> SqlError {
    /// How alike two names must be, from 0 to 1, for one to be offered for the other.
    const LIKENESS_MIN: f64 = 0.7;
    if let Err(outdated) = scope.backend.check_up_to_date() {
        return outdated;
    }
    let error = error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", dotted(name));
    let wanted = name[name.len() - 1].text.to_lowercase();
    let searched = match &name[..name.len() - 1] {
        [] => scope.search_path(),
        qualifier => Vec::from_iter(scope.schema(&dotted(qualifier))),
    };
    let tables = searched.iter().flat_map(|schema| scope.tables(*schema).unwrap_or_default());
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
