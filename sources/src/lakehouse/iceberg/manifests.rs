//! Reads manifests as any other Avro file is read, so the column cache keeps them.

use std::sync::Arc;

use wimble_sql::{Datum, Result, SqlError, Type, Value, nested};
use wimble_storage::files::join;
use wimble_storage::files::planned::PlannedColumn;
use wimble_storage::plugin::Source;
use wimble_storage::pool;
use wimble_storage::table::{ColumnPath, column_type};

use super::Reading;

const STATUS_DELETED: i64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Data,
    PositionDeletes,
    EqualityDeletes,
}

/// A file of the snapshot.
pub struct Entry {
    pub content: Content,
    pub url: String,
    pub format: String,
    pub sequence: i64,
    pub spec: i64,
    pub partition: Vec<Value>,
    /// One manifest's entries share it.
    pub partition_types: Arc<[Type]>,
    pub equality_ids: Vec<i32>,
    /// The only data file that it deletes from.
    pub referenced: Option<String>,
    /// Where a deletion vector is in its file.
    pub vector: Option<(u64, u64)>,
    /// The least and greatest value of each column that was asked for, or NULL.
    pub extremes: Vec<[Value; 2]>,
}

impl Entry {
    pub fn check_is_parquet(&self) -> Result<()> {
        match self.format.eq_ignore_ascii_case("parquet") {
            true => Ok(()),
            false => {
                Err(SqlError::unsupported(format_args!("an Iceberg table with files of the format {}", self.format)))
            }
        }
    }
}

fn path_of(table: &dyn Source, dotted: &str) -> Option<ColumnPath> {
    let mut fields = &table.fields()[..table.visible_fields()];
    let descend = |name| {
        let place = fields.iter().position(|field| field.name == name)?;
        fields = fields[place].ty.fields().unwrap_or_default();
        Some(place as u32)
    };
    dotted.split('.').map(descend).collect()
}

/// Visits each row. A column that is `None` gives NULL.
pub fn each_row(
    table: &dyn Source,
    columns: &[Option<ColumnPath>],
    mut visit: impl FnMut(&[Datum]) -> Result<()>,
) -> Result<()> {
    let paths = Vec::from_iter(columns.iter().flatten().cloned());
    for split in table.splits(&[])? {
        let (chunks, mut values) = (table.read(split, &paths)?, Vec::new());
        for row in 0..split.rows {
            let mut chunks = chunks.iter();
            let mut value = |path: &ColumnPath| Some(chunks.next()?.value(row, column_type(table.fields(), path)));
            values.clear();
            values.extend(columns.iter().map(|path| path.as_ref().and_then(&mut value).unwrap_or(Datum::Null)));
            visit(&values)?;
        }
    }
    Ok(())
}

pub fn paths_of<const N: usize>(table: &dyn Source, names: [&str; N]) -> [Option<ColumnPath>; N] {
    names.map(|name| path_of(table, name))
}

pub fn integer(value: Datum) -> Option<i64> {
    if let Datum::Int(number) = value { Some(number) } else { None }
}

pub fn string(value: Datum<'_>) -> Option<&str> {
    if let Datum::Text(text) = value { Some(text) } else { None }
}

/// From a list of ids and bytes. A column that was widened has its old width in old files.
fn bound(bounds: Datum, column: &PlannedColumn) -> Option<Value> {
    let mut entries = nested::array_items(bounds.non_null()?).filter_map(Datum::non_null).map(nested::row_items);
    let bytes = entries
        .find_map(|mut entry| (integer(entry.next()?)? == i64::from(column.id?)).then(|| entry.next()?.non_null())?)?
        .bytes();
    Some(match (&column.field.ty, bytes.len()) {
        (Type::Int4 | Type::Int8 | Type::Date, 4) => Value::Int(i32::from_le_bytes(bytes.try_into().ok()?).into()),
        (Type::Int8 | Type::Timestamp | Type::TimestampTz, 8) => Value::Int(i64::from_le_bytes(bytes.try_into().ok()?)),
        (Type::Decimal { .. }, 1..=16) => {
            Value::Wide(bytes[1..].iter().fold((bytes[0] as i8).into(), |high: i128, &low| high << 8 | i128::from(low)))
        }
        (Type::Text, _) => Value::Text(str::from_utf8(bytes).ok()?.into()),
        _ => return None,
    })
}

impl Reading<'_> {
    pub fn entries(&self, list: &str, tested: &[&PlannedColumn]) -> Result<Vec<Entry>> {
        if self.site.store.is_remote() {
            self.site.store.list(&join(&self.site.folder, "metadata"))?;
        }
        let (file, mut manifests) = (self.file(list)?, Vec::new());
        let table = &*self.storage.open_file(file.clone(), "avro", &self.request())?;
        each_row(table, &paths_of(table, ["manifest_path", "partition_spec_id", "sequence_number"]), |row| {
            let (url, spec) =
                string(row[0]).zip(integer(row[1])).ok_or_else(|| file.damaged("expected a list of manifests"))?;
            manifests.push((url.to_owned(), spec, integer(row[2]).unwrap_or(0)));
            Ok(())
        })?;
        // The newest comes first in the list.
        let read = pool::map(manifests.iter().rev(), self.cancel, |(url, spec, sequence)| {
            self.manifest(url, *spec, *sequence, tested)
        })?;
        Ok(read.into_iter().flatten().collect())
    }

    fn manifest(&self, url: &str, spec: i64, sequence: i64, tested: &[&PlannedColumn]) -> Result<Vec<Entry>> {
        let (file, mut entries) = (self.file(url)?, Vec::new());
        let table = &*self.storage.open_file(file.clone(), "avro", &self.request())?;
        #[rustfmt::skip]
        let mut columns = Vec::from(paths_of(table, [
            "status", "sequence_number", "data_file.content", "data_file.file_path", "data_file.file_format",
            "data_file.referenced_data_file", "data_file.content_offset", "data_file.content_size_in_bytes",
        ]));
        let is_list = |path: &ColumnPath| column_type(table.fields(), path).element().is_some();
        columns.push(path_of(table, "data_file.equality_ids").filter(is_list));
        let is_wanted = |path: &ColumnPath| {
            let entry = column_type(table.fields(), path).element().and_then(Type::fields);
            !tested.is_empty()
                && entry.is_some_and(|fields| fields.iter().map(|field| &field.ty).eq([&Type::Int4, &Type::Bytea]))
        };
        columns.extend(
            paths_of(table, ["data_file.lower_bounds", "data_file.upper_bounds"]).map(|path| path.filter(is_wanted)),
        );
        let (partition, first_key) = (path_of(table, "data_file.partition"), columns.len());
        let keys = partition.as_ref().and_then(|path| column_type(table.fields(), path).fields()).unwrap_or_default();
        let partition_types: Arc<[Type]> = keys.iter().map(|key| key.ty.clone()).collect();
        columns.extend((0..keys.len() as u32).map(|key| Some([partition.as_deref()?, &[key]].concat())));
        let damaged = || file.damaged("expected a manifest");
        each_row(table, &columns, |row| {
            if integer(row[0]).ok_or_else(damaged)? == STATUS_DELETED {
                return Ok(());
            }
            let contents = [Content::Data, Content::PositionDeletes, Content::EqualityDeletes];
            let ids = row[8].non_null().into_iter().flat_map(nested::array_items).filter_map(integer);
            entries.push(Entry {
                content: *contents.get(integer(row[2]).unwrap_or(0) as usize).ok_or_else(damaged)?,
                url: string(row[3]).ok_or_else(damaged)?.into(),
                format: string(row[4]).ok_or_else(damaged)?.into(),
                sequence: integer(row[1]).unwrap_or(sequence),
                spec,
                partition: row[first_key..].iter().map(|value| value.to_value()).collect(),
                partition_types: partition_types.clone(),
                extremes: tested
                    .iter()
                    .map(|column| [row[9], row[10]].map(|all| bound(all, column).unwrap_or(Value::Null)))
                    .collect(),
                equality_ids: ids.map(|id| id as i32).collect(),
                referenced: string(row[5]).map(String::from),
                vector: integer(row[6]).zip(integer(row[7])).map(|(offset, bytes)| (offset as u64, bytes as u64)),
            });
            Ok(())
        })?;
        Ok(entries)
    }
}
