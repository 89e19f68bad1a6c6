//! The columns that a file's path gives: `dir0`…, `key=value` folders and the implicit columns.

use percent_encoding::percent_decode_str;
use wimble_sql::{Arena, Env, Field, Type, Value, io};

use crate::store::File;

/// The value in the name of a folder of rows whose key is NULL.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    /// How many folders lead to the table's root.
    root_depth: usize,
    pub columns: Vec<PathColumn>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PathColumn {
    pub field: Field,
    pub hidden: bool,
    part: Part,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Key,
    Dir(usize),
    Filename,
    Filepath,
    Fqn,
    Suffix,
}

impl PathColumn {
    /// A key below the table's root takes the place of a stored column of its name. Any other gives way to one.
    pub fn overrides_stored(&self) -> bool {
        self.part == Part::Key && !self.hidden
    }
}

impl Layout {
    pub fn new(root: &str, files: &[&File]) -> Self {
        let root_depth = root.split_terminator('/').count();
        let mut columns: Vec<PathColumn> = Vec::new();
        // For each level, whether all its folders are `key=value`, which makes its `dirN` redundant.
        let mut keyed_levels: Vec<bool> = Vec::new();
        let mut folders: Vec<&str> = files.iter().map(|file| split_folder(&file.path).0).collect();
        folders.dedup();
        for (depth, name) in folders.iter().flat_map(|folder| folder.split_terminator('/').enumerate()) {
            let key = key_and_value(name).map(|(key, _)| key);
            if let Some(level) = depth.checked_sub(root_depth) {
                keyed_levels.resize(keyed_levels.len().max(level + 1), true);
                keyed_levels[level] &= key.is_some();
            }
            if let Some(key) = key.filter(|key| columns.iter().all(|column| column.field.name != *key)) {
                let ty = key_type(folders.iter().filter_map(|folder| key_value(folder, key)).collect());
                columns.push(PathColumn { field: Field::new(key, ty), hidden: depth < root_depth, part: Part::Key });
            }
        }
        let dirs =
            keyed_levels.iter().enumerate().map(|(level, &keyed)| (format!("dir{level}"), keyed, Part::Dir(level)));
        let implicit =
            [("filename", Part::Filename), ("filepath", Part::Filepath), ("fqn", Part::Fqn), ("suffix", Part::Suffix)];
        for (name, hidden, part) in dirs.chain(implicit.map(|(name, part)| (name.to_string(), true, part))) {
            if columns.iter().all(|column| column.field.name != name) {
                let ty = match part {
                    Part::Dir(level) => text_type(
                        folders.iter().filter_map(|folder| folder.split_terminator('/').nth(root_depth + level)),
                    ),
                    _ => Type::Text,
                };
                columns.push(PathColumn { field: Field::new(name, ty), hidden, part });
            }
        }
        Self { root_depth, columns }
    }

    pub fn value(&self, column: &PathColumn, file: &File) -> Value {
        let (folder, name) = split_folder(&file.path);
        let fqn = || format!("{}/{}", file.store.location().trim_end_matches('/'), file.path);
        let text = |text: &str| Value::Text(text.into());
        match column.part {
            Part::Key => key_value(folder, &column.field.name)
                .and_then(|value| parse(&column.field.ty, &value))
                .unwrap_or(Value::Null),
            Part::Dir(level) => folder.split_terminator('/').nth(self.root_depth + level).map_or(Value::Null, text),
            Part::Filename => text(name),
            Part::Filepath => text(split_folder(&fqn()).0),
            Part::Fqn => text(&fqn()),
            Part::Suffix => text(name.rsplit_once('.').map_or("", |(_, suffix)| suffix)),
        }
    }
}

pub fn split_folder(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn key_and_value(name: &str) -> Option<(&str, &str)> {
    name.split_once('=').filter(|(key, _)| !key.is_empty())
}

/// `None` stands for NULL.
fn key_value(folder: &str, wanted: &str) -> Option<String> {
    let (_, value) = folder.rsplit('/').filter_map(key_and_value).find(|(key, _)| *key == wanted)?;
    (value != NULL_PARTITION).then(|| percent_decode_str(value).decode_utf8_lossy().into_owned())
}

/// Values have a type other than text only if it prints each of them as it is spelled, so `007` stays text.
fn key_type(values: Vec<String>) -> Type {
    let holds_all = |ty: &Type| !values.is_empty() && values.iter().all(|value| parse(ty, value).is_some());
    let text = text_type(values.iter().map(String::as_str));
    [Type::Int8, Type::Date, Type::Timestamp, Type::Bool].into_iter().find(holds_all).unwrap_or(text)
}

/// Names that are all digits cast where a number is needed, as in `dir0 = 2024` or `month = 7`.
fn text_type<'a>(mut names: impl Iterator<Item = &'a str>) -> Type {
    let is_digits = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit());
    if names.all(is_digits) { Type::Drifted } else { Type::Text }
}

fn parse(ty: &Type, text: &str) -> Option<Value> {
    match ty {
        Type::Text | Type::Drifted => Some(Value::Text(text.into())),
        Type::Bool => text.parse::<bool>().ok().map(|value| Value::Int(value.into())),
        _ => {
            let (env, arena, mut printed) = (Env::default(), Arena::new(), Vec::new());
            let value = io::parse_text(ty, text, &env, &arena).ok()?;
            io::write_text(ty, value, &env, &mut printed);
            (printed == text.as_bytes()).then(|| value.to_value())
        }
    }
}
