//! The list of every table and view, with its OID, and what can be said of each without a query.
//!
//! Unless a statement created an object, its OID is a hash of its name. So it is the same in every session and after
//! a restart, with nothing stored.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use sha2::{Digest, Sha256};
use wimble_planner::catalog::ColumnDefinition;
use wimble_planner::parse::{Name, Quoting};
use wimble_storage::files::Workspace;
use wimble_storage::options::Hints;
use wimble_storage::plugin::Request;

use super::system::SystemTable;
use super::{Schema, Scope};
use crate::database::Subject;

/// As in PostgreSQL, lower OIDs are for built-in objects.
const HASHED_OID_FIRST: u32 = 16_384;
/// It leaves room to step past a collision, and keeps OIDs positive for clients that read them as `integer`.
const HASHED_OID_COUNT: u32 = 1 << 30;
/// Text is read to its end to find its columns, if that takes a moment. Beyond this, browsing reads only its start.
const SURVEYED_BYTES_MAX: u64 = 64 << 20;

/// Every table at one moment.
#[derive(Default)]
pub(super) struct Relations {
    by_oid: BTreeMap<u32, Relation>,
    /// Those of one name, in the order that a bare name looks for them.
    by_name: HashMap<String, Vec<u32>>,
}

struct Relation {
    /// Its place among [`Scope::all_schemas`].
    schema: usize,
    name: String,
    /// Finds its files with no search of their folder, which would make listing every table's columns quadratic.
    path: Option<String>,
    /// Whether its bare name finds it.
    visible: bool,
    /// Whether the role may use it. The others are here so that OIDs are the same for every role.
    is_shown: bool,
}

pub(super) fn hashed_oid(parts: &[&str]) -> u32 {
    let digest = Sha256::digest(parts.join("\0"));
    HASHED_OID_FIRST + u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) % HASHED_OID_COUNT
}

fn exactly(name: &str) -> Name {
    Name { text: name.into(), quoting: Quoting::Double }
}

impl Schema<'_> {
    pub fn oid(self) -> u32 {
        match (self, self.name()) {
            (Schema::Created(oid, _), _) => oid,
            (_, "pg_catalog") => 11,
            (_, "public") => 2200,
            (_, name) => hashed_oid(&[name]),
        }
    }

    /// The OID of a table that no statement created, but for a collision.
    pub(super) fn table_oid(self, name: &str) -> u32 {
        let fixed = if let Schema::System(schema) = self { schema.table_named(&exactly(name)) } else { None };
        fixed.and_then(|table| table.oid).unwrap_or_else(|| hashed_oid(&[self.name(), name]))
    }
}

impl Relations {
    /// A folder that cannot be listed has no tables, so that it does not break browsing.
    fn list(scope: &Scope) -> Self {
        let searched = scope.search_path();
        let rank = |schema: Schema| searched.iter().position(|searched| searched.name() == schema.name());
        let mut browsed = scope.browse_tables();
        let mut schemas: Vec<_> = scope.all_schemas().enumerate().collect();
        schemas.sort_by_key(|(_, schema)| rank(*schema).unwrap_or(usize::MAX));

        let Self { mut by_oid, mut by_name } = Self::default();
        for (index, schema) in schemas {
            let (namespace, is_searched) = (schema.namespace(), rank(schema).is_some());
            let is_usable = scope.may_use(schema);
            let tables = if scope.is_mounted(schema) {
                browsed.remove(schema.drill_name())
            } else {
                scope.table_paths(schema).ok()
            };
            for (name, path) in tables.unwrap_or_default() {
                let is_shown = is_usable && scope.shows(schema, &name, path.as_deref());
                let created = namespace.as_ref().and_then(|namespace| scope.objects.relation_named(namespace, &name));
                let first = created.map_or_else(|| schema.table_oid(&name), |relation| relation.oid);
                let oid =
                    (first..u32::MAX).find(|oid| !by_oid.contains_key(oid)).expect("there are more OIDs than tables");
                let namesakes = by_name.entry(name.clone()).or_default();
                by_oid.insert(
                    oid,
                    Relation { schema: index, name, path, visible: is_searched && namesakes.is_empty(), is_shown },
                );
                namesakes.push(oid);
            }
        }
        Self { by_oid, by_name }
    }
}

impl Relation {
    fn files_name(&self) -> Name {
        self.path.as_ref().map_or_else(|| exactly(&self.name), |path| exactly(&format!("/{path}")))
    }

    fn bytes_in(&self, workspace: &Workspace) -> Option<u64> {
        Some(workspace.files(&self.files_name().text).ok()?.iter().map(|file| file.size()).sum())
    }
}

impl Scope {
    /// Every table that the role is shown, with its OID. It opens no file.
    pub fn relations(&self) -> impl Iterator<Item = (u32, Schema<'_>, &str)> {
        let schemas: Vec<_> = self.all_schemas().collect();
        self.listed()
            .by_oid
            .iter()
            .filter(|(_, relation)| relation.is_shown)
            .map(move |(&oid, relation)| (oid, schemas[relation.schema], relation.name.as_str()))
    }

    pub fn relation(&self, oid: u32) -> Option<(Schema<'_>, &str)> {
        self.entry(oid).map(|(schema, relation)| (schema, relation.name.as_str()))
    }

    /// With no schema, it finds what the bare name does.
    pub(super) fn relation_oid(&self, schema: Option<Schema>, name: &str) -> Option<u32> {
        let is_meant = |oid: &u32| {
            self.any_entry(*oid)
                .is_some_and(|(own, it)| schema.map_or(it.visible, |schema| schema.name() == own.name()))
        };
        self.listed().by_name.get(name)?.iter().copied().find(is_meant)
    }

    pub(super) fn is_visible(&self, oid: u32) -> Option<bool> {
        self.listed().by_oid.get(&oid).filter(|relation| relation.is_shown).map(|relation| relation.visible)
    }

    pub(super) fn bytes(&self, oid: u32) -> Option<u64> {
        if let Some(created) = self.objects.relation(oid).filter(|created| self.shows_created(created)) {
            return Some(created.parts().iter().map(|part| part.bytes + part.copy_bytes.unwrap_or(0)).sum());
        }
        match self.entry(oid)? {
            (schema @ Schema::Files(_, workspace), relation) if !self.is_mounted(schema) => {
                relation.bytes_in(workspace)
            }
            _ => Some(0),
        }
    }

    /// A table that cannot be read has no columns, so that one damaged file does not break browsing.
    pub fn columns(&self, oid: u32) -> Vec<ColumnDefinition> {
        if let Some(created) = self.objects.relation(oid).filter(|_| self.engine.database.is_intact(oid)) {
            return created.columns.to_vec();
        }
        let fields = self.entry(oid).and_then(|(schema, relation)| match schema {
            _ if self.is_mounted(schema) => self.browse_columns(schema, &relation.files_name().text),
            Schema::System(schema) => schema.table_named(&exactly(&relation.name)).map(SystemTable::fields),
            Schema::Files(name, workspace) => {
                let hints =
                    Hints { preview_rows: Some(0), previewed_bytes_min: SURVEYED_BYTES_MAX, ..Hints::default() };
                let request = Request { hints, ..self.request_in(schema) };
                let source = self.open_files(name, workspace, &relation.files_name(), &request).ok()??;
                Some(source.fields()[..source.visible_fields()].to_vec())
            }
            Schema::Created(..) | Schema::Source(_) => None,
        });
        fields.into_iter().flatten().map(|field| ColumnDefinition::new(field.name, field.ty)).collect()
    }

    /// The comments on a relation and its columns, each with the number of its column, or 0.
    pub fn descriptions(&self, oid: u32) -> Vec<(usize, &str)> {
        let Some((schema, name)) = self.relation(oid) else { return Vec::new() };
        let subject = |column| match self.objects.relation(oid) {
            Some(_) => Subject::Created { oid, column },
            None => Subject::Files { workspace: schema.drill_name().into(), table: name.into(), column },
        };
        let (comments, columns) = (self.objects.comments.range(subject(None)..), LazyCell::new(|| self.columns(oid)));
        let own = comments.map_while(|(key, text)| match key {
            Subject::Created { column, .. } | Subject::Files { column, .. } if *key == subject(column.clone()) => {
                Some((column, text))
            }
            _ => None,
        });
        let number = |name: &String| Some(columns.iter().position(|column| column.name == *name)? + 1);
        own.filter_map(|(column, text)| Some((column.as_ref().map_or(Some(0), number)?, text.as_str()))).collect()
    }

    fn listed(&self) -> &Relations {
        self.relations.get_or_init(|| Relations::list(self))
    }

    /// The path that a table's grants go by, whether or not the role is shown it.
    pub(super) fn path_of(&self, oid: u32) -> Option<(Schema<'_>, &str)> {
        self.any_entry(oid).map(|(schema, relation)| (schema, relation.path.as_deref().unwrap_or(&relation.name)))
    }

    fn entry(&self, oid: u32) -> Option<(Schema<'_>, &Relation)> {
        self.any_entry(oid).filter(|(_, relation)| relation.is_shown)
    }

    fn any_entry(&self, oid: u32) -> Option<(Schema<'_>, &Relation)> {
        let relation = self.listed().by_oid.get(&oid)?;
        Some((self.all_schemas().nth(relation.schema)?, relation))
    }
}
