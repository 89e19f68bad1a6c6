//! Roles as the catalog keeps them, and the rights that one has through others.
//!
//! The admin that the configuration names is not among them. It has PostgreSQL's first OID, and is there even when
//! the catalog is empty.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::session::{OWNER_OID, PUBLIC_OID};
use wimble_sql::{Result, SqlError, error};

use crate::database::{Change, Kind, Objects};

/// Kept by its OID, which grants refer to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Role {
    pub name: String,
    pub is_admin: bool,
    pub can_login: bool,
    pub inherits: bool,
    /// A SCRAM verifier, in PostgreSQL's form.
    pub password: Option<String>,
    /// When the password expires, as a `timestamptz`.
    pub valid_until: Option<i64>,
    pub member_of: BTreeSet<u32>,
}

impl Kind for Role {
    const NAME: &'static str = "role";
}

#[derive(Serialize, Deserialize)]
struct RoleOid(u32);

impl Kind for RoleOid {
    const NAME: &'static str = "role name";
}

/// A definition that cannot be read counts as absent, and so gives no right.
impl Objects {
    pub fn role(&self, oid: u32) -> Option<Arc<Role>> {
        self.entry(&oid.to_string()).ok()?
    }

    pub fn role_named(&self, name: &str) -> Option<u32> {
        Some(self.entry::<RoleOid>(name).ok()??.0)
    }

    pub fn roles(&self) -> Result<Vec<(u32, Arc<Role>)>> {
        Ok(self.entries()?.into_iter().filter_map(|(oid, role)| Some((oid.parse().ok()?, role))).collect())
    }

    /// The changes that create, alter or drop a role.
    pub fn define_role(&self, oid: u32, role: Option<&Role>) -> Vec<Change> {
        let old = self.role(oid);
        let [old_name, name] = [old.as_deref(), role].map(|role| role.map(|role| role.name.as_str()));
        let mut changes = vec![self.define(&oid.to_string(), role)];
        if old_name != name {
            changes.extend(old_name.map(|name| self.define::<RoleOid>(name, None)));
            changes.extend(name.map(|name| self.define(name, Some(&RoleOid(oid)))));
        }
        changes
    }

    /// The role and all that it is a member of. If `inherited`, only those whose rights it has without `SET ROLE`.
    pub fn memberships(&self, oid: u32, inherited: bool) -> BTreeSet<u32> {
        let (mut found, mut next) = (BTreeSet::new(), vec![oid]);
        while let Some(oid) = next.pop() {
            if let Some(role) = self.role(oid)
                && found.insert(oid)
                && (role.inherits || !inherited)
            {
                next.extend(&role.member_of);
            }
        }
        found
    }
}

/// What one role may do, at one version of the catalog.
#[derive(Clone)]
pub struct Rights {
    pub role: u32,
    pub name: String,
    pub is_admin: bool,
    /// The roles whose grants it has. It is empty for a role that was dropped.
    held: BTreeSet<u32>,
}

impl Rights {
    /// `name` stands in where the catalog has none.
    pub fn of(objects: &Objects, oid: u32, name: &str) -> Self {
        let role = if oid == OWNER_OID { None } else { objects.role(oid) };
        let mut held = role.as_ref().map(|_| objects.memberships(oid, true)).unwrap_or_default();
        held.extend((role.is_some() || oid == PUBLIC_OID).then_some(PUBLIC_OID));
        match role {
            Some(role) => Self { role: oid, name: role.name.clone(), is_admin: role.is_admin, held },
            None => Self { role: oid, name: name.into(), is_admin: oid == OWNER_OID, held },
        }
    }

    /// For a session whose role is gone, or is no longer its to take.
    pub fn none(name: &str) -> Self {
        Self { role: PUBLIC_OID, name: name.into(), is_admin: false, held: BTreeSet::new() }
    }

    /// Whether it has the rights of that role.
    pub fn holds(&self, role: u32) -> bool {
        self.is_admin || self.held.contains(&role)
    }

    pub fn require_admin(&self, action: &str) -> Result<()> {
        let denied = || error!(INSUFFICIENT_PRIVILEGE, "permission denied to {action}").detail("Only an admin may.");
        if self.is_admin { Ok(()) } else { Err(denied()) }
    }
}

pub fn no_such_role(name: &str) -> SqlError {
    error!(UNDEFINED_OBJECT, "role \"{name}\" does not exist")
}
