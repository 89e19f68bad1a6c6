//! The catalog's named definitions other than relations, such as options. Each kind is a type of its own.
//!
//! The log keeps a definition as JSON, so a new kind needs no new [`Change`].

use std::any::Any;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wimble_sql::{Result, error};

use super::{Change, Objects};

/// Its JSON is a stored format: later releases must read what earlier ones wrote.
pub trait Kind: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Entry {
    json: serde_json::Value,
    #[serde(skip)]
    decoded: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Entry {
    fn decode<K: Kind>(&self, name: &str) -> Result<Arc<K>> {
        if self.decoded.get().is_none() {
            // The library's message may quote a secret.
            let damaged = |_| error!(DATA_CORRUPTED, "cannot read the definition of {} \"{name}\"", K::NAME);
            _ = self.decoded.set(Arc::new(K::deserialize(&self.json).map_err(damaged)?));
        }
        Ok(self.decoded.wait().clone().downcast().expect("each kind has a name of its own"))
    }
}

impl Objects {
    /// It gives the same `Arc` until the definition changes.
    pub fn entry<K: Kind>(&self, name: &str) -> Result<Option<Arc<K>>> {
        self.entries.get(K::NAME).and_then(|entries| entries.get(name)).map(|entry| entry.decode(name)).transpose()
    }

    /// In order of name.
    pub fn entries<K: Kind>(&self) -> Result<Vec<(&str, Arc<K>)>> {
        let entries = self.entries.get(K::NAME).into_iter().flatten();
        entries.map(|(name, entry)| Ok((&**name, entry.decode(name)?))).collect()
    }

    /// The change that sets a definition, or removes it. It fails with 40001 if another has changed it first.
    pub fn define<K: Kind>(&self, name: &str, definition: Option<&K>) -> Change {
        let json = definition.map(|it| serde_json::to_value(it).expect("a definition is plain data"));
        Change::Define {
            kind: K::NAME.into(),
            name: name.into(),
            old: self.entries.get(K::NAME).and_then(|entries| entries.get(name)).cloned(),
            new: json.map(|json| Arc::new(Entry { json, decoded: OnceLock::new() })),
        }
    }
}
