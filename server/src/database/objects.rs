//! The schemas, tables and views that statements created, at one moment. A copy takes constant time.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};
use wimble_planner::catalog::ColumnDefinition;
use wimble_planner::parse::{ObjectKind, OnCommit};
use wimble_sql::{Dialect, Field};
use wimble_storage::write::Encoding;

use super::Part;
use super::entries::Entry;
use crate::engine::SERVED;

/// Created objects have OIDs above those that are hashed from names, and below 2³¹, which some clients cannot read.
pub(super) const OID_FIRST: u32 = 0x4100_0000;
pub(super) const TEMPORARY_OID_FIRST: u32 = 0x7000_0000;
pub(super) const OID_END: u32 = 0x8000_0000;

pub fn is_temporary(oid: u32) -> bool {
    oid >= TEMPORARY_OID_FIRST
}

/// A schema that can hold created objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Namespace {
    /// By its name as a workspace.
    Workspace(Arc<str>),
    Created(u32),
}

impl Namespace {
    /// The workspace in which its tables have folders. Those of any other schema are only in the state folder.
    pub fn workspace(&self) -> Option<&str> {
        match self {
            Self::Workspace(name) if &**name != SERVED => Some(name),
            _ => None,
        }
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Created(oid) if is_temporary(*oid))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Relation {
    pub oid: u32,
    pub namespace: Namespace,
    pub name: Arc<str>,
    pub columns: Arc<[ColumnDefinition]>,
    pub body: Body,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Table(Table),
    View(View),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    /// Each column as the parts have it: by its first name, and with its plain type. A `numeric` column has the scale
    /// that `CREATE TABLE AS` found its values to share, until other rows join them.
    pub stored: Arc<[Field]>,
    pub encoding: Encoding,
    #[serde(skip)]
    pub on_commit: Option<OnCommit>,
    pub parts: Vec<Arc<Part>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub text: Arc<str>,
    pub dialect: Dialect,
    /// Each column's name in the query's result.
    pub origins: Vec<String>,
    /// What each table name in the text meant, so that neither `search_path` nor a rename changes it.
    pub sources: Vec<(Vec<String>, Source)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// With the names that its columns had.
    Created { oid: u32, columns: Vec<String> },
    /// Files or a system table, in the schema of this name.
    Schema(String),
    /// One overload. Its OID comes after the name as it was written.
    Function(u32),
}

/// What a comment is on. A column goes by its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Schema(Namespace),
    Created { oid: u32, column: Option<String> },
    Files { workspace: String, table: String, column: Option<String> },
}

/// A file or a folder of a user's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub workspace: String,
    pub path: String,
}

/// A file's inode and the time of its creation, which tell it from a later one of the same name.
pub type Identity = (u64, Option<std::time::SystemTime>);

#[derive(Clone, Default)]
pub struct Objects {
    /// Counts the entries of the log.
    pub version: u64,
    pub(super) last_oid: u32,
    pub(super) schemas: OrdMap<u32, Arc<str>>,
    pub(super) schema_names: OrdMap<Arc<str>, u32>,
    pub(super) relations: OrdMap<u32, Arc<Relation>>,
    pub(super) names: OrdMap<(Namespace, Arc<str>), u32>,
    /// Each relation with a view that reads it.
    pub(super) readers: OrdSet<(u32, u32)>,
    pub comments: OrdMap<Subject, String>,
    /// The types that `CREATE SCHEMA … FOR TABLE` gave to the columns of files.
    pub declared: OrdMap<Location, Vec<Field>>,
    /// By kind, and then by name.
    pub(super) entries: OrdMap<Arc<str>, OrdMap<Arc<str>, Arc<Entry>>>,
    /// The tables whose folders have yet to show their last changes, as their folders have them.
    pub(super) unpublished: OrdMap<u32, Option<Arc<Relation>>>,
    /// Counts the changes that folders have to show.
    pub(super) folder_changes: u64,
    /// Users' files that were dropped, and have yet to be removed.
    pub dropped_files: OrdMap<Location, Identity>,
}

impl Objects {
    pub fn schemas(&self) -> impl Iterator<Item = (u32, &str)> {
        self.schemas.iter().map(|(oid, name)| (*oid, &**name))
    }

    pub fn schema_name(&self, oid: u32) -> Option<&str> {
        self.schemas.get(&oid).map(|name| &**name)
    }

    pub fn schema_named(&self, name: &str) -> Option<(u32, &str)> {
        self.schema_names.get_key_value(name).map(|(name, oid)| (*oid, &**name))
    }

    pub fn relation(&self, oid: u32) -> Option<&Arc<Relation>> {
        self.relations.get(&oid)
    }

    pub fn relation_named(&self, namespace: &Namespace, name: &str) -> Option<&Arc<Relation>> {
        self.relation(*self.names.get(&(namespace.clone(), name.into()))?)
    }

    /// In order of name.
    pub fn relations_in(&self, namespace: Namespace) -> impl Iterator<Item = &Arc<Relation>> {
        let names = self.names.range((namespace.clone(), Arc::<str>::from(""))..);
        names.take_while(move |((own, _), _)| *own == namespace).map(|(_, oid)| &self.relations[oid])
    }

    /// The views that name it.
    pub fn readers_of(&self, oid: u32) -> impl Iterator<Item = &Arc<Relation>> {
        self.readers.range((oid, 0)..=(oid, u32::MAX)).map(|(_, view)| &self.relations[view])
    }

    /// Whether a folder of this name is left from a table that was dropped or renamed.
    pub fn is_vacated(&self, namespace: &Namespace, name: &str) -> bool {
        self.unpublished
            .values()
            .flatten()
            .any(|old| old.namespace == *namespace && old.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn is_published(&self) -> bool {
        self.unpublished.is_empty() && self.dropped_files.is_empty()
    }

    /// Whether a schema or a relation is the same in both, apart from its rows.
    pub fn agrees_with(&self, other: &Self, oid: u32) -> bool {
        let [own, others] = [self, other].map(|objects| {
            let relation = objects.relation(oid);
            (objects.schema_name(oid), relation.map(|it| (&it.namespace, &it.name, &it.columns, it.view())))
        });
        own == others
    }
}

impl Relation {
    pub fn table(&self) -> Option<&Table> {
        if let Body::Table(table) = &self.body { Some(table) } else { None }
    }

    pub fn view(&self) -> Option<&View> {
        if let Body::View(view) = &self.body { Some(view) } else { None }
    }

    pub fn kind(&self) -> ObjectKind {
        if self.view().is_some() { ObjectKind::View } else { ObjectKind::Table }
    }

    pub fn parts(&self) -> &[Arc<Part>] {
        self.table().map_or(&[], |table| &table.parts)
    }

    /// The same, with stored types that hold any of its values.
    pub fn generalized(self: &Arc<Self>) -> Arc<Self> {
        let Some(table) = self.table() else { return self.clone() };
        match table.general_fields(&self.columns) {
            stored if Arc::ptr_eq(&stored, &table.stored) => self.clone(),
            stored => Arc::new(Self { body: Body::Table(Table { stored, ..table.clone() }), ..Self::clone(self) }),
        }
    }

    /// The created relations that it reads.
    pub fn sources(&self) -> impl Iterator<Item = u32> {
        let sources = self.view().into_iter().flat_map(|view| &view.sources);
        sources.filter_map(|(_, source)| if let Source::Created { oid, .. } = source { Some(*oid) } else { None })
    }
}
