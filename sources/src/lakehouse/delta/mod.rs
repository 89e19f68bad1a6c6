//! Delta Lake. `delta_kernel` replays the log, and refuses a table with a feature that it does not know.

mod engine;
mod statistics;

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{Error, KernelError, Snapshot, SnapshotRef};
use parking_lot::Mutex;
use serde_json::Value as Json;
use url::Url;
use wimble_sql::{Result, SqlError, Type, Value, error};
use wimble_storage::files::planned::{Deletes, PlannedColumn};
use wimble_storage::files::{Storage, join};
use wimble_storage::formats::FileReader;
use wimble_storage::plugin::{Request, Source};

use self::engine::{Log, ROOT};
use self::statistics::Statistics;
use super::schema::Grammar;
use super::{Moment, Site, fields_at, needed, parquet_file, parse_value, retain_possible, tested_columns};
use crate::stores::digest;

pub const LOG: &str = "_delta_log";

/// For all the replayed logs that are kept.
const KEPT_BYTES_MAX: usize = 128 << 20;
/// About what a replayed log takes for itself, for each file, and for each file's extremes of one column.
const LOG_BYTES: usize = 256 << 10;
const FILE_BYTES: usize = 400;
const EXTREMES_BYTES: usize = 80;

/// The last to be used comes last. The key covers the names and versions of all that is in the log's folder.
static REPLAYED: Mutex<VecDeque<(u64, Arc<Replayed>)>> = Mutex::new(VecDeque::new());

/// One version of a table.
struct Replayed {
    columns: Vec<PlannedColumn>,
    /// The places of the partition columns.
    keys: Vec<usize>,
    files: Vec<DataFile>,
    /// For each file.
    partitions: Vec<Vec<Value>>,
    bytes: usize,
}

struct DataFile {
    path: String,
    vector: DvInfo,
    extremes: Vec<(usize, [Value; 2])>,
}

fn root() -> Url {
    Url::parse(ROOT).expect("it is a URL")
}

pub fn open(storage: &Storage, site: &Site, request: &Request) -> Result<Arc<dyn Source>> {
    let log = &Log { site: site.clone(), cancel: request.cancel.clone() };
    let table = log.replayed(Moment::of(&request.options, ["version", "timestamp"])?)?;
    let all = table.files.iter().zip(&table.partitions).zip(needed(
        &fields_at(&table.columns, &table.keys),
        &table.partitions,
        request,
    ));
    let mut kept = Vec::from_iter(all.filter_map(|(file, is_needed)| is_needed.then_some(file)));
    let tested = tested_columns(&table.columns, request);
    retain_possible(&mut kept, &fields_at(&table.columns, &tested), request, |(file, _), at| {
        file.extremes.iter().find(|(place, _)| *place == tested[at]).map(|(_, ends)| ends)
    });
    let files = site.files(&Vec::from_iter(kept.iter().map(|(file, _)| &*file.path)), table.files.len(), request)?;
    let files = files.into_iter().zip(kept).map(|(file, (DataFile { vector, .. }, values))| {
        let find = |_: &dyn FileReader| {
            Ok(vector.get_row_indexes(log, &root()).map_err(|error| log.failure(error))?.unwrap_or_default())
        };
        let deletes = vector.has_vector().then(|| Deletes { key: digest(format!("{vector:?}")), find: Box::new(find) });
        parquet_file(file, table.keys.iter().copied().zip(values.clone()).collect(), deletes)
    });
    storage.open_planned(&table.columns, files.collect(), request)
}

impl Log {
    fn replayed(&self, moment: Moment) -> Result<Arc<Replayed>> {
        let (store, folder) = (&self.site.store, join(&self.site.folder, LOG));
        let mut names = store.list(&folder)?;
        names.sort();
        let version = |name: &String| Ok(store.metadata(&join(&folder, name))?.map(|found| found.version));
        let key = digest((
            store.cache_key(),
            &folder,
            moment,
            &names,
            names.iter().map(version).collect::<Result<Vec<_>>>()?,
        ));
        let known = REPLAYED.lock().iter().find(|(known, _)| *known == key).map(|(_, table)| table.clone());
        let table = known.map_or_else(|| self.replay(moment).map(Arc::new), Ok)?;
        let (mut kept, mut bytes) = (REPLAYED.lock(), 0);
        kept.retain(|(known, _)| *known != key);
        kept.push_back((key, table.clone()));
        let last_to_go = kept.iter().rposition(|(_, table)| {
            bytes += table.bytes;
            bytes > KEPT_BYTES_MAX
        });
        kept.drain(..last_to_go.map_or(0, |place| place + 1));
        Ok(table)
    }

    fn snapshot(&self, moment: Moment) -> Result<SnapshotRef> {
        let latest = || Snapshot::builder_for(ROOT).build(self).map_err(|error| self.failure(error));
        let absent =
            |what: &dyn Display| error!(INVALID_PARAMETER_VALUE, "table \"{}\" has no {what}", self.site.folder);
        let version = match moment {
            Moment::Latest => return latest(),
            Moment::Number(version) => {
                let last = latest()?.version();
                u64::try_from(version)
                    .ok()
                    .filter(|version| *version <= last)
                    .ok_or_else(|| absent(&format!("version {version}")))?
            }
            Moment::Time(millis) => {
                let commit = latest_version_as_of(&*latest()?, self, millis, HistoryCommitType::Recreatable);
                commit.map_err(|error| absent(&"version of that time").detail(error.to_string()))?.version
            }
        };
        Snapshot::builder_for(ROOT).at_version(version).build(self).map_err(|error| self.failure(error))
    }

    fn replay(&self, moment: Moment) -> Result<Replayed> {
        let snapshot = self.snapshot(moment)?;
        let mode = snapshot.table_configuration().column_mapping_mode();
        let identify = |column: &mut PlannedColumn, field: &Json, _| {
            let mapping = |key: &str| &field["metadata"][format!("delta.columnMapping.{key}")];
            if let Some(name) = mapping("physicalName").as_str().filter(|_| mode != ColumnMappingMode::None) {
                column.stored_names = vec![name.into()];
            }
            column.id = mapping("id").as_i64().filter(|_| mode == ColumnMappingMode::Id).map(|id| id as i32);
            Ok(())
        };
        let schema = serde_json::to_value(&*snapshot.schema()).map_err(|error| self.damaged(error))?;
        let columns = Grammar { timestamp: Type::TimestampTz, identify: &identify }.columns(&schema)?;
        let place = |key: &String| columns.iter().position(|column| column.field.name.eq_ignore_ascii_case(key));
        let keys: Option<Vec<_>> =
            snapshot.table_configuration().logical_partition_columns().iter().map(place).collect();
        let keys = keys.ok_or_else(|| self.damaged("it is partitioned by a column that it lacks"))?;

        let mut statistics = Statistics::new();
        let mut list = || {
            let (scan, mut found) = (snapshot.clone().scan_builder().without_row_transforms().build()?, Vec::new());
            for batch in scan.scan_metadata(self)? {
                let batch = batch?;
                found = batch.visit_scan_files(found, Vec::<ScanFile>::push)?;
                statistics::gather(batch, &columns, &mut statistics);
            }
            Ok::<_, Error>(found)
        };
        let mut found = list().map_err(|error| self.failure(error))?;
        found.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
        let (mut files, mut partitions) = (Vec::new(), Vec::new());
        for ScanFile { path, dv_info, partition_values, .. } in found {
            let value = |column: &PlannedColumn| match partition_values.get(&column.stored_names[0]).map(String::as_str)
            {
                None | Some("") => Ok(Value::Null),
                Some(text) if column.field.ty == Type::Bytea => Ok(partition_bytes(text)),
                Some(text) => parse_value(&column.field.ty, text).map_err(|error| self.damaged(&error.message)),
            };
            partitions.push(keys.iter().map(|&place| value(&columns[place])).collect::<Result<_>>()?);
            let extremes = statistics.remove(&path).unwrap_or_default();
            let path = self.path_of(&root().join(&path).map_err(|error| self.damaged(error))?)?;
            files.push(DataFile { path, vector: dv_info, extremes });
        }
        let bytes =
            LOG_BYTES + files.iter().map(|file| FILE_BYTES + EXTREMES_BYTES * file.extremes.len()).sum::<usize>();
        Ok(Replayed { columns, keys, files, partitions, bytes })
    }

    fn damaged(&self, problem: impl Display) -> SqlError {
        let problem = problem.to_string().replace(ROOT, "");
        error!(
            DATA_CORRUPTED,
            "cannot read Delta table \"{}\": {}",
            self.site.folder,
            problem.lines().next().unwrap_or_default()
        )
    }

    fn failure(&self, error: Error) -> SqlError {
        let Error::Kernel(mut error) = error else { return self.damaged(error) };
        while let KernelError::Backtraced { source, .. } = error {
            error = *source;
        }
        match error {
            KernelError::GenericError { source } => {
                source.downcast().map_or_else(|other| self.damaged(other), |own| *own)
            }
            KernelError::Unsupported(what) => {
                SqlError::unsupported(format_args!("a feature of Delta table \"{}\"", self.site.folder)).detail(what)
            }
            other => self.damaged(other),
        }
    }
}

/// Some writers spell each byte out, as `\u0061`.
fn partition_bytes(text: &str) -> Value {
    let byte = |unit: &[u8]| u8::from_str_radix(str::from_utf8(unit.strip_prefix(br"\u00")?).ok()?, 16).ok();
    let spelled: Option<Vec<u8>> = text.as_bytes().chunks(6).map(byte).collect();
    Value::Bytes(spelled.as_deref().unwrap_or(text.as_bytes()).into())
}
