//! The least and greatest values that a log records for each file.

use std::collections::HashMap;

use delta_kernel::arrow::array::AsArray;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::ScanMetadata;
use serde_json::Value as Json;
use wimble_sql::{Type, Value};
use wimble_storage::files::planned::PlannedColumn;

use crate::config::text;
use crate::lakehouse::parse_value;

/// By a file's path in the log, for each column that has them: its place, its least value and its greatest.
pub type Statistics = HashMap<String, Vec<(usize, [Value; 2])>>;

pub fn gather(batch: ScanMetadata, columns: &[PlannedColumn], statistics: &mut Statistics) -> Option<()> {
    let files = ArrowEngineData::try_from_engine_data(batch.scan_files.apply_selection_vector().ok()?).ok()?;
    let [paths, texts] =
        ["path", "stats"].map(|name| files.record_batch().column_by_name(name)?.as_string_opt::<i32>());
    for (path, json) in paths?.iter().zip(texts?).filter_map(|(path, json)| path.zip(json)) {
        let json: Json = serde_json::from_str(json).unwrap_or_default();
        let known = columns.iter().enumerate().filter_map(|(place, column)| Some((place, extremes(&json, column)?)));
        statistics.insert(path.into(), known.collect());
    }
    Some(())
}

/// Writers cut strings short, and times to milliseconds. They round decimals, so those are left out.
fn extremes(json: &Json, column: &PlannedColumn) -> Option<[Value; 2]> {
    let ty = &column.field.ty;
    let value = |end: &str| parse_value(ty, &text(&json[end][&column.stored_names[0]])?).ok();
    let widened = match ty {
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Date => value("maxValues")?,
        Type::Timestamp | Type::TimestampTz => Value::Int(value("maxValues")?.datum().int().saturating_add(999)),
        Type::Text => Value::Text(format!("{}{}", value("maxValues")?.datum().text(), char::MAX).into()),
        _ => return None,
    };
    Some([value("minValues")?, widened])
}
