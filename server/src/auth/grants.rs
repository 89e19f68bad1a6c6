//! Who owns each object, and what others were granted on it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::Result;
use wimble_sql::privilege::Privilege;
use wimble_sql::session::{OWNER_OID, PUBLIC_OID};

use super::Rights;
use crate::database::{Change, Kind, Location, Objects, is_temporary};
use crate::engine::SERVED;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Securable<'a> {
    Database,
    Plugin(&'a str),
    /// A plugin's, by its full name.
    Schema(&'a str),
    /// A schema, table or view that a statement created.
    Created(u32),
    /// What lies at a path of a workspace, or has this name in another plugin's schema.
    Table {
        schema: &'a str,
        path: &'a str,
    },
    Role(u32),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    pub owner: u32,
    pub granted: BTreeMap<u32, BTreeSet<Privilege>>,
}

impl Kind for Grants {
    const NAME: &'static str = "grants";
}

impl Securable<'_> {
    /// A stored format.
    fn key(self) -> String {
        match self {
            Self::Database => "database".into(),
            Self::Plugin(name) => format!("plugin {name}"),
            Self::Schema(name) => format!("schema {name}"),
            Self::Created(oid) => format!("object {oid}"),
            Self::Table { schema, path } => format!("table {schema:?} {path}"),
            Self::Role(oid) => format!("role {oid}"),
        }
    }

    /// As in PostgreSQL, anyone may connect, have temporary tables and look names up in `public`.
    fn initial_grants(self) -> Grants {
        let public: &[_] = match self {
            Self::Database => &[Privilege::Connect, Privilege::Temporary],
            Self::Schema(SERVED) => &[Privilege::Usage],
            _ => &[],
        };
        let granted = (!public.is_empty()).then(|| (PUBLIC_OID, public.iter().copied().collect()));
        Grants { owner: OWNER_OID, granted: granted.into_iter().collect() }
    }
}

impl Objects {
    /// Grants that cannot be read leave the object to admins.
    pub fn grants(&self, object: Securable) -> Arc<Grants> {
        match self.entry(&object.key()) {
            Ok(grants) => grants.unwrap_or_else(|| object.initial_grants().into()),
            Err(_) => Grants { owner: OWNER_OID, granted: BTreeMap::new() }.into(),
        }
    }

    /// `None` if nothing changes. Grants that are as they began are not stored.
    pub fn change_grants(&self, object: Securable, change: impl FnOnce(&mut Grants)) -> Option<Change> {
        let old = self.grants(object);
        let mut new = Grants::clone(&old);
        change(&mut new);
        new.granted.retain(|_, privileges| !privileges.is_empty());
        (new != *old).then(|| self.define(&object.key(), Some(&new).filter(|new| **new != object.initial_grants())))
    }

    /// The paths in a schema that have grants, whether or not anything is there now.
    pub fn granted_paths(&self, schema: &str) -> Result<Vec<String>> {
        let start = Securable::Table { schema, path: "" }.key();
        Ok(self
            .entries::<Grants>()?
            .into_iter()
            .filter_map(|(key, _)| Some(key.strip_prefix(&start)?.into()))
            .collect())
    }

    /// The changes that take away the grants on a plugin and on all in it, lest another of its name inherit them.
    pub fn revoke_plugin(&self, name: &str) -> Result<Vec<Change>> {
        let starts = [format!("schema {name}."), format!("table \"{}.", name.escape_debug())];
        let is_within =
            |key: &str| key == Securable::Plugin(name).key() || starts.iter().any(|start| key.starts_with(start));
        let within = self.entries::<Grants>()?.into_iter().filter(|(key, _)| is_within(key));
        Ok(within.map(|(key, _)| self.define::<Grants>(key, None)).collect())
    }

    /// The changes that take away the grants at a path and below it.
    pub fn revoke_files(&self, Location { workspace: schema, path: dropped }: &Location) -> Vec<Change> {
        let paths = self.granted_paths(schema).unwrap_or_else(|_| vec![dropped.clone()]);
        let within = paths.iter().filter(|path| Path::new(path).starts_with(dropped));
        within.map(|path| self.define::<Grants>(&Securable::Table { schema, path }.key(), None)).collect()
    }

    /// What goes with a change that `role` makes: a new object is that role's, and a dropped one's grants go.
    pub fn grants_following(&self, change: &Change, role: u32) -> Vec<Change> {
        let start_anew = |object, owner| match object {
            Securable::Created(oid) if is_temporary(oid) => None,
            _ => self.change_grants(object, |grants| *grants = Grants { owner, granted: BTreeMap::new() }),
        };
        let created = |oid: &u32, owner| start_anew(Securable::Created(*oid), owner);
        match change {
            Change::Create(relation) => Vec::from_iter(created(&relation.oid, role)),
            Change::NameSchema { oid, .. } if self.schema_name(*oid).is_none() => Vec::from_iter(created(oid, role)),
            Change::DropSchema { oid } => Vec::from_iter(created(oid, OWNER_OID)),
            Change::Drop { oids } => oids.iter().filter_map(|oid| created(oid, OWNER_OID)).collect(),
            Change::DropFiles { location, .. } => self.revoke_files(location),
            _ => Vec::new(),
        }
    }
}

impl Rights {
    /// By a grant on that very object.
    pub fn is_granted(&self, objects: &Objects, object: Securable, privilege: Privilege) -> bool {
        let has = |(role, privileges): (&u32, &BTreeSet<_>)| privileges.contains(&privilege) && self.holds(*role);
        self.is_admin || objects.grants(object).granted.iter().any(has)
    }

    pub fn owns(&self, objects: &Objects, object: Securable) -> bool {
        self.is_admin || self.holds(objects.grants(object).owner)
    }
}
