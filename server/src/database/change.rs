//! The changes that the log is made of, and what each does to the catalog.
//!
//! Applying one reads no clock and no file, so the same log gives the same catalog on any node. A change that does not
//! fit the catalog fails with 40001: locks keep that from happening, unless its transaction saw an older catalog.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_planner::catalog::ColumnDefinition;
use wimble_sql::{Field, Result, SqlError, error};
use wimble_storage::write::plain_type;

use super::entries::Entry;
use super::objects::*;
use super::{Part, PartId};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Creates a schema, or renames it.
    NameSchema {
        oid: u32,
        name: Arc<str>,
    },
    DropSchema {
        oid: u32,
    },
    Create(Arc<Relation>),
    /// The relations go together, since views may read each other.
    Drop {
        oids: Vec<u32>,
    },
    Move {
        oid: u32,
        namespace: Namespace,
        name: Arc<str>,
    },
    RenameColumn {
        oid: u32,
        column: usize,
        name: String,
    },
    ReplaceView {
        oid: u32,
        columns: Arc<[ColumnDefinition]>,
        view: View,
    },
    Append {
        oid: u32,
        parts: Vec<Arc<Part>>,
    },
    Truncate {
        oid: u32,
    },
    /// The new parts have the rows of the old ones, and take the place of the first of them.
    Merge {
        oid: u32,
        old: Vec<PartId>,
        new: Vec<Arc<Part>>,
    },
    Comment {
        subject: Subject,
        text: Option<String>,
    },
    Declare {
        location: Location,
        columns: Option<Vec<Field>>,
    },
    DropFiles {
        location: Location,
        identity: Identity,
    },
    /// Made by [`Objects::define`].
    Define {
        kind: Arc<str>,
        name: Arc<str>,
        old: Option<Arc<Entry>>,
        new: Option<Arc<Entry>>,
    },
    /// The workspaces' folders show every change before this one.
    Published,
    /// Starts a log that replaces a longer one. Views come in any order here.
    Restore {
        last_oid: u32,
        relations: Vec<Arc<Relation>>,
    },
}

impl Change {
    /// The change without what it does to temporary objects, which are not logged.
    pub fn durable(&self) -> Option<Self> {
        let oid = match self {
            Self::Drop { oids } => {
                let oids: Vec<_> = oids.iter().copied().filter(|oid| !is_temporary(*oid)).collect();
                return (!oids.is_empty()).then_some(Self::Drop { oids });
            }
            Self::Create(relation) => relation.oid,
            Self::NameSchema { oid, .. }
            | Self::DropSchema { oid }
            | Self::Move { oid, .. }
            | Self::RenameColumn { oid, .. }
            | Self::ReplaceView { oid, .. }
            | Self::Append { oid, .. }
            | Self::Truncate { oid }
            | Self::Merge { oid, .. }
            | Self::Comment {
                subject: Subject::Created { oid, .. } | Subject::Schema(Namespace::Created(oid)), ..
            } => *oid,
            _ => OID_FIRST,
        };
        (!is_temporary(oid)).then(|| self.clone())
    }

    /// What [`Self::durable`] leaves out.
    pub fn temporary(&self) -> Option<Self> {
        match self {
            Self::Drop { oids } => {
                Some(Self::Drop { oids: oids.iter().copied().filter(|oid| is_temporary(*oid)).collect() })
            }
            _ => self.durable().is_none().then(|| self.clone()),
        }
    }

    pub fn frees_space(&self) -> bool {
        matches!(
            self,
            Self::Drop { .. }
                | Self::DropSchema { .. }
                | Self::DropFiles { .. }
                | Self::Truncate { .. }
                | Self::Published
        )
    }

    pub fn added_parts(&self) -> &[Arc<Part>] {
        match self {
            Self::Create(relation) => relation.parts(),
            Self::Append { parts, .. } | Self::Merge { new: parts, .. } => parts,
            _ => &[],
        }
    }
}

pub fn conflict() -> SqlError {
    error!(SERIALIZATION_FAILURE, "could not serialize access due to concurrent update")
        .detail("Another transaction has changed a table, view or schema that this one changes.")
}

fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(conflict()) }
}

impl Objects {
    /// Gives the parts that no table has any more. After an error, the catalog is of no further use.
    pub fn apply(&mut self, change: &Change) -> Result<Vec<Arc<Part>>> {
        match change {
            Change::NameSchema { oid, name } => {
                if let Some(old) = self.schemas.insert(*oid, name.clone()) {
                    self.schema_names.remove(&old);
                }
                require(self.schema_names.insert(name.clone(), *oid).is_none())?;
                self.note_oid(*oid);
            }
            Change::DropSchema { oid } => {
                require(self.relations_in(Namespace::Created(*oid)).next().is_none())?;
                self.schema_names.remove(&self.schemas.remove(oid).ok_or_else(conflict)?);
                self.comments.remove(&Subject::Schema(Namespace::Created(*oid)));
            }
            Change::Create(relation) => {
                self.note_unpublished(relation, None);
                self.insert(relation.clone())?;
                self.check_sources(relation.oid)?;
                self.note_oid(relation.oid);
            }
            Change::Drop { oids } => return self.drop_relations(oids),
            Change::Move { oid, namespace, name } => {
                self.redefine(*oid, |relation| (relation.namespace, relation.name) = (namespace.clone(), name.clone()))?
            }
            Change::RenameColumn { oid, column, name } => {
                let old =
                    self.relation(*oid).and_then(|relation| relation.columns.get(*column)).ok_or_else(conflict)?;
                let subject = |name: &str| Subject::Created { oid: *oid, column: Some(name.into()) };
                if let Some(text) = self.comments.remove(&subject(&old.name)) {
                    self.comments.insert(subject(name), text);
                }
                self.redefine(*oid, |relation| Arc::make_mut(&mut relation.columns)[*column].name = name.clone())?
            }
            Change::ReplaceView { oid, columns, view } => {
                self.redefine(*oid, |old| (old.columns, old.body) = (columns.clone(), Body::View(view.clone())))?;
                self.check_sources(*oid)?
            }
            Change::Append { oid, parts } => {
                let (table, columns) = self.table_mut(*oid)?;
                table.parts.extend_from_slice(parts);
                table.stored = table.general_fields(columns);
            }
            Change::Truncate { oid } => return Ok(std::mem::take(&mut self.table_mut(*oid)?.0.parts)),
            Change::Merge { oid, old, new } => return replace_parts(&mut self.table_mut(*oid)?.0.parts, old, new),
            Change::Comment { subject, text } => {
                require(!matches!(subject, Subject::Created { oid, .. } if self.relation(*oid).is_none()))?;
                self.comments = self.comments.alter(|_| text.clone(), subject.clone());
            }
            Change::Declare { location, columns } => {
                self.declared = self.declared.alter(|_| columns.clone(), location.clone());
            }
            Change::DropFiles { location, identity } => {
                self.folder_changes += 1;
                self.dropped_files.insert(location.clone(), *identity);
                self.declared.remove(location);
            }
            Change::Define { kind, name, old, new } => {
                let entries = self.entries.entry(kind.clone()).or_default();
                require(entries.get(name) == old.as_ref())?;
                *entries = entries.alter(|_| new.clone(), name.clone());
            }
            Change::Published => (self.unpublished, self.dropped_files) = Default::default(),
            Change::Restore { last_oid, relations } => {
                self.note_oid(*last_oid);
                relations.iter().try_for_each(|relation| self.insert(relation.clone()))?;
            }
        }
        Ok(Vec::new())
    }

    /// The changes that make what is durable in it out of nothing.
    pub(super) fn as_changes(&self) -> Vec<Change> {
        let schemas = self.schemas.iter().map(|(oid, name)| Change::NameSchema { oid: *oid, name: name.clone() });
        let relations = self.relations.range(..TEMPORARY_OID_FIRST).map(|(_, relation)| relation.clone()).collect();
        let comments =
            self.comments.clone().into_iter().map(|(subject, text)| Change::Comment { subject, text: Some(text) });
        let declared = self.declared.clone().into_iter();
        let declared = declared.map(|(location, columns)| Change::Declare { location, columns: Some(columns) });
        let changes = schemas.chain([Change::Restore { last_oid: self.last_oid, relations }]).chain(comments);
        let entries = self.entries.iter().flat_map(|(kind, entries)| {
            let define = |(name, entry)| Change::Define { kind: kind.clone(), name, old: None, new: Some(entry) };
            entries.clone().into_iter().map(define)
        });
        changes.chain(declared).chain(entries).filter_map(|change| change.durable()).collect()
    }

    fn note_oid(&mut self, oid: u32) {
        if !is_temporary(oid) {
            self.last_oid = self.last_oid.max(oid);
        }
    }

    fn note_unpublished(&mut self, relation: &Relation, published: Option<&Arc<Relation>>) {
        if relation.table().is_some() && relation.namespace.workspace().is_some() {
            self.folder_changes += 1;
            self.unpublished.entry(relation.oid).or_insert_with(|| published.cloned());
        }
    }

    fn insert(&mut self, relation: Arc<Relation>) -> Result<()> {
        require(!matches!(relation.namespace, Namespace::Created(oid) if self.schema_name(oid).is_none()))?;
        require(self.names.insert((relation.namespace.clone(), relation.name.clone()), relation.oid).is_none())?;
        self.readers.extend(relation.sources().map(|source| (source, relation.oid)));
        require(self.relations.insert(relation.oid, relation).is_none())
    }

    fn remove(&mut self, oid: u32) -> Option<Arc<Relation>> {
        let relation = self.relations.remove(&oid)?;
        self.note_unpublished(&relation, Some(&relation));
        self.names.remove(&(relation.namespace.clone(), relation.name.clone()));
        relation.sources().for_each(|source| _ = self.readers.remove(&(source, oid)));
        Some(relation)
    }

    fn redefine(&mut self, oid: u32, change: impl FnOnce(&mut Relation)) -> Result<()> {
        let mut relation = self.remove(oid).ok_or_else(conflict)?;
        change(Arc::make_mut(&mut relation));
        self.insert(relation)
    }

    fn check_sources(&self, oid: u32) -> Result<()> {
        require(self.relations[&oid].sources().all(|source| self.relation(source).is_some()))
    }

    /// One may be gone already, since a session's end drops its temporary views without waiting for a lock.
    fn drop_relations(&mut self, oids: &[u32]) -> Result<Vec<Arc<Part>>> {
        let dropped: Vec<_> = oids.iter().filter_map(|oid| self.remove(*oid)).collect();
        for relation in &dropped {
            require(self.readers_of(relation.oid).next().is_none())?;
            for column in relation.columns.iter().map(|column| Some(column.name.clone())).chain([None]) {
                self.comments.remove(&Subject::Created { oid: relation.oid, column });
            }
        }
        Ok(dropped.iter().flat_map(|relation| relation.parts()).cloned().collect())
    }

    fn table_mut(&mut self, oid: u32) -> Result<(&mut Table, &[ColumnDefinition])> {
        let old = self.relation(oid).cloned().ok_or_else(conflict)?;
        self.note_unpublished(&old, Some(&old));
        drop(old);
        match self.relations.get_mut(&oid).map(Arc::make_mut) {
            Some(Relation { body: Body::Table(table), columns, .. }) => Ok((table, columns)),
            _ => Err(conflict()),
        }
    }
}

impl Table {
    /// The stored columns, with types that hold any value of the table's.
    pub fn general_fields(&self, columns: &[ColumnDefinition]) -> Arc<[Field]> {
        let fields = self.stored.iter().zip(columns).map(|(field, column)| (field, plain_type(&column.ty)));
        match fields.clone().all(|(field, ty)| field.ty == ty) {
            true => self.stored.clone(),
            false => fields.map(|(field, ty)| Field::new(&field.name, ty)).collect(),
        }
    }
}

/// Gives the old parts.
pub(super) fn replace_parts(parts: &mut Vec<Arc<Part>>, old: &[PartId], new: &[Arc<Part>]) -> Result<Vec<Arc<Part>>> {
    let old: HashSet<_> = old.iter().collect();
    let first = parts.iter().position(|part| old.contains(&part.id)).ok_or_else(conflict)?;
    let removed: Vec<_> = parts.extract_if(.., |part| old.contains(&part.id)).collect();
    require(removed.len() == old.len())?;
    parts.splice(first..first, new.iter().cloned());
    Ok(removed)
}
