//! Which role a session acts as.
//!
//! `role` and `session_authorization` are settings, so transactions undo them like any other. They hold names, and are
//! checked against the catalog at each use: a right to take a role ends as soon as it is revoked.

use wimble_sql::privilege::Privilege;
use wimble_sql::session::OWNER_OID;
use wimble_sql::{Result, SqlError, SqlState, error};

use super::{Rights, Securable, no_such_role};
use crate::database::Objects;
use crate::session::Backend;
use crate::settings::Settings;

impl Backend {
    /// Fails with 42501 unless the current role is an admin. `action` completes "permission denied to …".
    pub fn require_admin(&self, action: &str) -> Result<()> {
        self.rights().require_admin(action)
    }

    /// Those of the current role, by what is committed.
    pub fn rights(&self) -> Rights {
        self.rights_in(&self.catalog.latest(), &self.settings.lock())
    }

    pub fn rights_in(&self, objects: &Objects, settings: &Settings) -> Rights {
        let (user, role) = settings.authorization();
        self.checked_rights(objects, settings).unwrap_or_else(|_| Rights::none(role.unwrap_or(user)))
    }

    pub fn check_may_set(&self, name: &str) -> Result<()> {
        let limits_code = name.to_lowercase().starts_with("exec.udf.");
        if limits_code { self.require_admin(&format!("set parameter \"{name}\"")) } else { Ok(()) }
    }

    /// Changes any setting, and checks those that choose a role.
    pub fn set(&self, objects: &Objects, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        self.check_may_set(name)?;
        let mut settings = self.settings.lock();
        let is_user = name.eq_ignore_ascii_case("session_authorization");
        if !is_user && !name.eq_ignore_ascii_case("role") {
            return settings.set(name, value, local);
        }
        let mut changed = settings.clone();
        changed.set(name, value, local)?;
        if is_user {
            changed.set("role", Some("none"), local)?;
        }
        let rights = self.checked_rights(objects, &changed).map_err(|error| match error.state {
            SqlState::UNDEFINED_OBJECT => SqlError::new(SqlState::INVALID_PARAMETER_VALUE, &error.message),
            _ => error,
        })?;
        changed.note("is_superuser", rights.is_admin);
        *settings = changed;
        drop(settings);
        self.gate.audit.session("set role", self, &rights.name);
        Ok(())
    }

    pub fn checked_rights(&self, objects: &Objects, settings: &Settings) -> Result<Rights> {
        let (user, role) = settings.authorization();
        // A service that connects for a user passes on that user's SQL.
        if ![&*self.user, user].contains(&settings.first_user()) {
            return Err(authorization_denied(user));
        }
        self.acting_as(objects, self.authorized_as(objects, user)?, role)
    }

    /// The admin goes by whatever name it logged in with, unless a role has that.
    pub fn admin_name(&self, objects: &Objects) -> &str {
        let is_own = self.credential.role == OWNER_OID && objects.role_named(&self.user).is_none();
        if is_own { &self.user } else { &self.gate.admin_name }
    }

    pub fn role_oid(&self, objects: &Objects, name: &str) -> Result<u32> {
        let is_admin = || name == self.admin_name(objects) || name == self.gate.admin_name;
        objects.role_named(name).or_else(|| is_admin().then_some(OWNER_OID)).ok_or_else(|| no_such_role(name))
    }

    /// The rights of `session_user`.
    pub fn authorized_as(&self, objects: &Objects, user: &str) -> Result<Rights> {
        let own = Rights::of(objects, self.credential.role, &self.user);
        if user == self.user {
            return Ok(own);
        }
        let other = Rights::of(objects, self.role_oid(objects, user)?, user);
        let is_trusted_for = |group| own.is_granted(objects, Securable::Role(group), Privilege::Impersonate);
        let groups = objects.memberships(other.role, false);
        // A member of an admin role could take that role.
        let reaches_admin = other.is_admin || groups.iter().any(|&it| objects.role(it).is_some_and(|it| it.is_admin));
        match own.is_admin || self.gate.config.impersonation && !reaches_admin && groups.into_iter().any(is_trusted_for)
        {
            true => Ok(other),
            false => Err(authorization_denied(user)),
        }
    }

    fn acting_as(&self, objects: &Objects, user: Rights, role: Option<&str>) -> Result<Rights> {
        let Some(name) = role else { return Ok(user) };
        let oid = self.role_oid(objects, name)?;
        match user.is_admin || objects.memberships(user.role, false).contains(&oid) {
            true => Ok(Rights::of(objects, oid, name)),
            false => Err(error!(INSUFFICIENT_PRIVILEGE, "permission denied to set role \"{name}\"")),
        }
    }
}

fn authorization_denied(user: &str) -> SqlError {
    error!(INSUFFICIENT_PRIVILEGE, "permission denied to set session authorization \"{user}\"")
}

impl Rights {
    /// Whether it may see what a session runs, and stop it.
    pub fn oversees(&self, session: &Backend) -> bool {
        self.is_admin || self.role == session.credential.role
    }
}
