//! Delta Lake and Iceberg. Their metadata says which files to read, and Wimble's own Parquet reader reads them.

pub mod delta;
pub mod iceberg;
pub mod schema;

use std::sync::Arc;

use wimble_sql::{Arena, Env, Field, Result, SqlError, Type, Value, bail, error, io};
use wimble_storage::files::planned::{Deletes, PlannedColumn, PlannedFile};
use wimble_storage::files::{Storage, join};
use wimble_storage::formats::Parquet;
use wimble_storage::options::Options;
use wimble_storage::plugin::{Admit, Request, Source};
use wimble_storage::pool;
use wimble_storage::store::{File, Store, outside};

use crate::stores::{Address, FileSystems};

/// One page of a listing stands for about this many requests for single files.
const FILES_FOR_LISTING: usize = 200;
/// Of a file that is read whole.
const METADATA_BYTES_MAX: u64 = 1 << 30;

/// Where a table's files are, and what else its metadata may lead to.
#[derive(Clone)]
pub struct Site {
    pub store: Arc<dyn Store>,
    /// Within the store.
    pub folder: String,
    admit: Option<Admit>,
    /// Whether its files must lie in its folder, which may be all that the reader was granted.
    is_confined: bool,
}

/// See [`wimble_storage::files::OpenFolder`].
pub fn open_folder(
    storage: &Storage,
    store: &Arc<dyn Store>,
    folder: &str,
    request: &Request,
) -> Result<Option<Arc<dyn Source>>> {
    let wanted = request.options.get("type").map(str::to_lowercase);
    let may_be = |kind: &str| wanted.as_ref().is_none_or(|wanted| wanted == kind);
    if store.is_remote() {
        // Reading plain files takes this listing too, and it answers the questions below.
        store.list(folder)?;
    }
    let site = Site::new(store.clone(), folder.into(), request);
    if may_be("delta") && site.has_folder(delta::LOG)? {
        return delta::open(storage, &site, request).map(Some);
    }
    if may_be("iceberg")
        && let Some(metadata) = iceberg::latest_metadata(&site)?
    {
        return iceberg::open(storage, &site, &iceberg::read_metadata(&site.file(&metadata)?)?, request).map(Some);
    }
    match wanted.as_deref() {
        Some(kind @ ("delta" | "iceberg")) => bail!(WRONG_OBJECT_TYPE, "folder \"{folder}\" has no {kind} table"),
        _ => Ok(None),
    }
}

impl Site {
    pub fn new(store: Arc<dyn Store>, folder: String, request: &Request) -> Self {
        Self { store, folder, admit: request.admit.clone(), is_confined: request.admit.is_some() }
    }

    /// For a table that a catalog places. Its files may be anywhere in the same bucket or file system.
    pub fn at(systems: &FileSystems, address: &Address, request: &Request) -> Result<Self> {
        let root = Address { path: String::new(), ..address.clone() };
        Ok(Self {
            is_confined: false,
            ..Self::new(systems.store(&root, &request.cancel)?, address.path.clone(), request)
        })
    }

    fn has_folder(&self, name: &str) -> Result<bool> {
        Ok(self.store.metadata(&join(&self.folder, name))?.is_some_and(|found| found.is_folder))
    }

    /// The path within the store of a URL, which must not lead outside it.
    pub fn path_of(&self, url: &str) -> Result<String> {
        let within = Address::parse(url)?.within(&Address::parse(self.store.location())?);
        let within = within.filter(|path| !self.is_confined || std::path::Path::new(path).starts_with(&self.folder));
        within.ok_or_else(|| outside(url).detail(format!("The metadata of table \"{}\" names it.", self.folder)))
    }

    pub fn file(&self, path: &str) -> Result<File> {
        let found = self.store.metadata(path)?.filter(|found| !found.is_folder);
        let missing = || error!(UNDEFINED_FILE, "file \"{path}\" of table \"{}\" does not exist", self.folder);
        let store = self.store.lasting().unwrap_or_else(|| self.store.clone());
        let file = File { store, path: path.into(), version: found.ok_or_else(missing)?.version };
        self.admit.iter().try_for_each(|admit| admit(std::slice::from_ref(&file))).map(|()| file)
    }

    /// Some of a table's `total` files.
    fn files(&self, paths: &[&str], total: usize, request: &Request) -> Result<Vec<File>> {
        if paths.len() > 1 + total / FILES_FOR_LISTING {
            self.store.expect_walk(&self.folder)?;
        }
        pool::map(paths, &request.cancel, |path| self.file(path))
    }
}

/// The places of the columns whose least and greatest values might rule a file out.
fn tested_columns(columns: &[PlannedColumn], request: &Request) -> Vec<usize> {
    let is_tested = |place: &usize| request.filter.is_some() && request.hints.mentions(&columns[*place].field.name);
    (0..columns.len()).filter(is_tested).collect()
}

/// Keeps the files that may have rows for the statement. `extremes` takes a file and a place within `tested`.
fn retain_possible<T>(
    files: &mut Vec<T>,
    tested: &[Field],
    request: &Request,
    extremes: impl Fn(&T, usize) -> Option<&[Value; 2]>,
) {
    let row = |file| {
        let ends = [0, 1].into_iter().flat_map(|end| (0..tested.len()).map(move |place| (place, end)));
        ends.map(|(place, end)| extremes(file, place).map_or(Value::Null, |ends| ends[end].clone())).collect()
    };
    let mut needed = needed(tested, &Vec::from_iter(files.iter().map(row)), request).into_iter();
    files.retain(|_| needed.next() != Some(false));
}

fn fields_at(columns: &[PlannedColumn], places: &[usize]) -> Vec<Field> {
    places.iter().map(|&place| columns[place].field.clone()).collect()
}

/// Which of the partitions, each with its values of these columns, the statement may need.
pub fn needed(fields: &[Field], partitions: &[Vec<Value>], request: &Request) -> Vec<bool> {
    match request.filter {
        _ if request.hints.preview_rows == Some(0) => vec![false; partitions.len()],
        Some(filter) if fields.iter().any(|field| request.hints.mentions(&field.name)) => filter(fields, partitions),
        _ => vec![true; partitions.len()],
    }
}

pub fn check_options(options: &Options, known: &[&str]) -> Result<()> {
    if !options.schema.is_empty() {
        return Err(SqlError::unsupported("declaring the columns of a table that has its own schema"));
    }
    options.restricted_to(known).map(drop)
}

/// A time with no zone is in UTC.
pub fn parse_value(ty: &Type, text: &str) -> Result<Value> {
    Ok(io::parse_text(ty, text, &Env::default(), &Arena::new())?.to_value())
}

/// The version that an option asks for: by its number, or by milliseconds since 1970.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Moment {
    Latest,
    Number(i64),
    Time(i64),
}

impl Moment {
    fn of(options: &Options, names @ [number, time]: [&str; 2]) -> Result<Self> {
        check_options(options, &names)?;
        let integer = |ty: Type, text| parse_value(&ty, text).map(|value| value.datum().int());
        Ok(match (options.get(number), options.get(time)) {
            (None, None) => Self::Latest,
            (Some(text), None) => Self::Number(integer(Type::Int8, text)?),
            (None, Some(text)) if let Ok(millis) = text.parse() => Self::Time(millis),
            (None, Some(text)) => Self::Time(integer(Type::TimestampTz, text)?.div_euclid(1000)),
            _ => bail!(INVALID_PARAMETER_VALUE, "options \"{number}\" and \"{time}\" exclude each other"),
        })
    }
}

fn read_whole(file: &File) -> Result<Vec<u8>> {
    if file.size() > METADATA_BYTES_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "file \"{}\" is larger than the limit of {METADATA_BYTES_MAX} bytes", file.path);
    }
    file.read(0..file.size())
}

fn parquet_file<'a>(file: File, constants: Vec<(usize, Value)>, deletes: Option<Deletes<'a>>) -> PlannedFile<'a> {
    PlannedFile { file, format: Arc::new(Parquet), format_key: 0, constants, deletes }
}
