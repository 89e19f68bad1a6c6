//! Reads a plugin's JSON.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use wimble_sql::{Result, SqlError, error};

pub fn invalid_config(name: &str, problem: impl Display) -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "invalid configuration of storage \"{name}\": {problem}")
}

pub fn parse_config<T: DeserializeOwned>(name: &str, config: &Json) -> Result<T> {
    T::deserialize(config).map_err(|problem| invalid_config(name, problem))
}

/// Hadoop's kind of configuration, such as `fs.s3a.endpoint`. A value may be written as a number or a Boolean.
#[derive(Clone, Default)]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    /// An empty value is none.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = Option::<BTreeMap<String, Json>>::deserialize(deserializer)?.unwrap_or_default();
        Ok(Self(values.into_iter().filter_map(|(key, value)| Some((key, text(&value)?))).collect()))
    }
}

/// A string without its quotes, and anything else but null as JSON.
pub fn text(value: &Json) -> Option<String> {
    value.as_str().map(String::from).or_else(|| (!value.is_null()).then(|| value.to_string()))
}
