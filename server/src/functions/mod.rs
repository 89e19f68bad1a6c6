//! The functions that statements create: their definitions in the catalog, and the running of their code.
//!
//! The binder inlines those in SQL. Those in WebAssembly ([`wasm`]) and Java ([`hive`]) take and give the same
//! [`batch`]es. Whatever is made from a definition is made at its first use, and goes when the definition does.

mod aggregate;
mod batch;
mod describe;
mod hive;
mod jdk;
mod routine;
mod wasm;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wimble_planner::function::UserFunction;
use wimble_planner::parse::{Name, Quoting};
use wimble_sql::function::Reference;
use wimble_sql::{Result, error};

pub use self::describe::LANGUAGES;
pub use self::jdk::Jdk;
pub use self::routine::Routine;
use crate::catalog::{Schema, Scope, dotted};
use crate::database::{Change, Kind, Namespace, Objects, Source};

/// A module or a jar is part of the catalog, which every node holds in memory.
pub const CODE_BYTES_MAX: usize = 8 << 20;

/// Between the OIDs that are hashed from names and those of relations.
pub const OIDS: std::ops::Range<u32> = 0x4080_0000..0x4100_0000;

type Sources = Vec<(Vec<String>, Source)>;

/// One name may stand for several overloads.
pub fn source_key(name: &[Name], oid: u32) -> Vec<String> {
    name.iter().map(Name::folded).chain([format!("({oid})")]).collect()
}

#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub namespace: Namespace,
    pub function: Arc<UserFunction>,
    /// What the names in its body and its defaults meant when it was created.
    sources: Sources,
    /// A module or a jar, in Base64.
    code: Option<String>,
    #[serde(skip)]
    compiled: wasm::Compiled,
    #[serde(skip)]
    helpers: hive::Helpers,
}

/// The functions of one name, in every schema.
#[derive(Default, Serialize, Deserialize)]
struct Overloads {
    functions: Vec<Arc<Definition>>,
}

impl Kind for Overloads {
    const NAME: &'static str = "function";
}

/// The code that one statement has called, by its reference.
pub type Routines = Mutex<HashMap<String, Arc<Routine>>>;

impl Definition {
    pub fn new(namespace: Namespace, function: UserFunction, sources: Sources, code: Option<&[u8]>) -> Arc<Self> {
        let code = code.map(|code| base64::Engine::encode(&base64::prelude::BASE64_STANDARD, code));
        Arc::new(Self {
            namespace,
            function: function.into(),
            sources,
            code,
            compiled: <_>::default(),
            helpers: <_>::default(),
        })
    }

    fn code(&self) -> Result<Option<Vec<u8>>> {
        let decoded = self.code.as_ref().map(|code| base64::Engine::decode(&base64::prelude::BASE64_STANDARD, code));
        decoded
            .transpose()
            .map_err(|_| error!(DATA_CORRUPTED, "cannot read the code of function {}", self.function.name))
    }
}

impl Objects {
    pub fn functions_named(&self, name: &str) -> Result<Vec<Arc<Definition>>> {
        Ok(self.entry::<Overloads>(name)?.map(|overloads| overloads.functions.clone()).unwrap_or_default())
    }

    pub fn functions(&self) -> Result<Vec<Arc<Definition>>> {
        Ok(self.entries::<Overloads>()?.into_iter().flat_map(|(_, overloads)| overloads.functions.clone()).collect())
    }

    pub fn function(&self, oid: u32) -> Option<Arc<Definition>> {
        self.functions().ok()?.into_iter().find(|definition| definition.function.oid == oid)
    }

    /// The change that leaves these as all the functions of a name.
    pub fn define_functions(&self, name: &str, functions: Vec<Arc<Definition>>) -> Change {
        self.define(name, (!functions.is_empty()).then_some(&Overloads { functions }))
    }
}

impl Scope {
    /// What the names in a view or a function meant when it was created.
    pub fn fixed_sources(&self, oid: u32) -> Sources {
        match self.objects.relation(oid) {
            Some(relation) => relation.view().map(|view| view.sources.clone()),
            None => self.objects.function(oid).map(|definition| definition.sources.clone()),
        }
        .unwrap_or_default()
    }

    /// The created functions that a name may mean, but for those that one earlier in `search_path` hides. Within a view
    /// or a function it means what it did, so that a reader's own functions cannot change which rows a view shows.
    pub fn functions_within(&self, name: &[Name], within: Option<u32>) -> Result<Vec<Arc<Definition>>> {
        let (bare, qualifier) = name.split_last().expect("a name has a part");
        let mut named = self.objects.functions_named(&bare.identifier())?;
        if named.is_empty() && bare.quoting == Quoting::Backtick {
            named = self.objects.functions_named(&bare.text.to_lowercase())?;
        }
        let schemas = match within {
            _ if named.is_empty() => return Ok(named),
            Some(oid) => {
                let sources = self.fixed_sources(oid);
                named.retain(|it| sources.iter().any(|(key, _)| *key == source_key(name, it.function.oid)));
                return Ok(named);
            }
            None if qualifier.is_empty() => self.search_path(),
            None => Vec::from_iter(self.schema(&dotted(qualifier)).map(|schema| self.usable(schema)).transpose()?),
        };
        let mut visible = Vec::<Arc<Definition>>::new();
        for namespace in schemas.into_iter().filter_map(Schema::namespace) {
            for definition in named.iter().filter(|definition| definition.namespace == namespace) {
                if !visible.iter().any(|earlier| earlier.function.has_parameters_of(&definition.function)) {
                    visible.push(definition.clone());
                }
            }
        }
        Ok(visible)
    }

    /// Those in the schemas that the role may use.
    pub fn listed_functions(&self) -> Result<Vec<Arc<Definition>>> {
        let mut functions = self.objects.functions()?;
        functions.retain(|it| self.schema_for(&it.namespace).is_some_and(|schema| self.may_use(schema)));
        Ok(functions)
    }

    /// Other nodes do not know those that its transaction has created or replaced.
    pub fn has_only_committed_functions(&self) -> bool {
        let revisions = |objects: &Objects| -> HashSet<u64> {
            objects.functions().unwrap_or_default().iter().map(|definition| definition.function.revision).collect()
        };
        revisions(&self.objects).is_subset(&revisions(&self.engine.database.latest()))
    }

    pub fn definition_of(&self, name: &str, revision: u64) -> Result<Arc<Definition>> {
        let found = self.objects.functions_named(name)?.into_iter().find(|it| it.function.revision == revision);
        found
            .ok_or_else(|| error!(SERIALIZATION_FAILURE, "function {name} has changed since the statement was planned"))
    }

    pub fn routine_for(&self, text: &str) -> Result<Arc<Routine>> {
        let mut routines = self.routines.lock();
        if !routines.contains_key(text) {
            let malformed = || error!(UNDEFINED_FUNCTION, "the plan names no function by \"{text}\"");
            let Reference { name, revision, setup } = Reference::parse(text).ok_or_else(malformed)?;
            routines.insert(text.into(), Arc::new(Routine::new(self.definition_of(name, revision)?, setup, self)));
        }
        Ok(routines[text].clone())
    }
}
