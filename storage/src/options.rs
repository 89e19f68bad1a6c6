//! How to read a table's files, as a table function or the session says.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::{Field, Result, bail, error};

/// Names the format of the files whose name and content do not tell theirs.
pub const DEFAULT_FORMAT_OPTION: &str = "defaultInputFormat";

/// Options have the names of Drill's format options, in any case. `type` names the format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    values: BTreeMap<String, Setting>,
    /// Declared column types, which replace the discovered ones.
    pub schema: Vec<Field>,
    /// Those of the plugin's configuration.
    pub formats: Option<Arc<[NamedFormat]>>,
}

/// A format with options of its own, for the files with these extensions.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NamedFormat {
    pub name: String,
    /// What the option `type` would be.
    pub kind: String,
    pub extensions: Vec<String>,
    pub options: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Setting {
    value: String,
    explicit: bool,
}

impl Options {
    /// Sets an option that the statement spells out. It is an error if a file's format has no such option.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.to_lowercase(), Setting { value: value.into(), explicit: true });
    }

    /// Sets an option, such as a session's, for the formats that have it, unless it is already set.
    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        self.values.entry(name.to_lowercase()).or_insert(Setting { value: value.into(), explicit: false });
    }

    /// Whether the statement gives any, or a schema.
    pub fn is_spelled_out(&self) -> bool {
        !self.schema.is_empty() || self.values.values().any(|setting| setting.explicit)
    }

    /// Those that decide what a plan's columns are, whichever session runs it.
    pub fn spelled_out(&self) -> Vec<(String, String)> {
        let is_own = |(name, setting): &(&String, &Setting)| {
            setting.explicit || name.eq_ignore_ascii_case(crate::formats::COLUMNS_ARRAY_OPTION)
        };
        self.values.iter().filter(is_own).map(|(name, setting)| (name.clone(), setting.value.clone())).collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(&name.to_lowercase()).map(|setting| setting.value.as_str())
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |value: &str| value.to_lowercase().parse::<bool>();
        let invalid = |_| error!(INVALID_PARAMETER_VALUE, "option \"{name}\" requires a Boolean value");
        self.get(name).map(parse).transpose().map_err(invalid)
    }

    /// Adds those of a configured format, unless the statement spells them out.
    pub(crate) fn with(&self, format: &NamedFormat) -> Self {
        let mut options = self.clone();
        for (name, value) in &format.options {
            if !self.values.get(&name.to_lowercase()).is_some_and(|setting| setting.explicit) {
                options.set(name, value);
            }
        }
        options
    }

    /// Keeps only the options that a format has.
    pub fn restricted_to(&self, known: &[&str]) -> Result<Self> {
        let mut kept = Self { formats: None, ..self.clone() };
        for (name, setting) in &self.values {
            if ["type", "extensions", DEFAULT_FORMAT_OPTION]
                .iter()
                .chain(known)
                .any(|known| known.eq_ignore_ascii_case(name))
            {
                continue;
            }
            if setting.explicit {
                let known = [&["type", "schema"], known].concat().join(", ");
                bail!(INVALID_PARAMETER_VALUE, "option \"{name}\" not recognized; this format has {known}");
            }
            kept.values.remove(name);
        }
        Ok(kept)
    }
}

/// What a statement's text says about the reading that will follow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hints {
    /// Every identifier in the statement, and so every name on a path that it may read.
    pub names: Vec<String>,
    /// Every dotted path in the statement, with each of its tails.
    pub paths: Vec<Vec<String>>,
    /// Whether the statement has a `*` that stands for columns.
    pub star: bool,
    /// The rows that are enough, for a `LIMIT` with no filter, order or grouping. The catalog asks for none.
    pub preview_rows: Option<usize>,
    /// Files that have fewer bytes than this in all are read whole, even for a preview.
    pub previewed_bytes_min: u64,
}

impl Hints {
    pub fn mentions(&self, name: &str) -> bool {
        self.names.iter().any(|mentioned| mentioned.eq_ignore_ascii_case(name))
    }
}
