//! `GRANT` and `REVOKE` of privileges, and changes of owner.

use wimble_planner::parse::{GrantedOn, Name, ObjectKind, Quoting, RoleName};
use wimble_sql::privilege::Privilege::{self, *};
use wimble_sql::session::PUBLIC_OID;
use wimble_sql::{Result, SqlError, bail, error};
use wimble_storage::formats::split_extension;

use super::drop::is_absence;
use super::edit::{Edit, last, not_a};
use super::role::AccessEdit;
use crate::auth::{Securable, no_such_role};
use crate::catalog::{Found, Schema, dotted};
use crate::database::{Change, Mode, is_temporary};
use crate::engine::SERVED;

/// On a schema or a plugin, the privileges of tables are for all of its tables, now and later.
const THROUGHOUT: &[Privilege] = &[Usage, Create, Select, Insert, Truncate];

impl AccessEdit<'_, '_> {
    pub(super) fn change_privileges(
        &mut self,
        grants: bool,
        named: &[Privilege],
        on: GrantedOn,
        name: &[Name],
        roles: &[RoleName],
    ) -> Result<()> {
        let scope = self.edit.scope;
        let (kind, possible) = match on {
            GrantedOn::Database => ("database", Privilege::ON_DATABASE),
            GrantedOn::Plugin => ("plugin", THROUGHOUT),
            GrantedOn::Schema => ("schema", THROUGHOUT),
            GrantedOn::Table | GrantedOn::TablesInSchema => ("relation", Privilege::ON_TABLE),
            GrantedOn::Role => ("role", &[Impersonate][..]),
        };
        if let Some(privilege) = named.iter().find(|privilege| !possible.contains(privilege)) {
            bail!(INVALID_GRANT_OPERATION, "invalid privilege type {} for {kind}", privilege.name());
        }
        let privileges = match named {
            // In PostgreSQL it gives no right to read the schema's tables.
            [] if grants && on == GrantedOn::Schema => Privilege::ON_SCHEMA,
            [] => possible,
            _ => named,
        };
        let roles = roles.iter().map(|role| self.grantee(role)).collect::<Result<Vec<_>>>()?;
        let change = |access: &mut Self, object: Securable| {
            match object {
                Securable::Created(oid) if is_temporary(oid) => {
                    return Err(SqlError::unsupported("a grant on a temporary object"));
                }
                Securable::Created(oid) => access.edit.lock(oid, Mode::Shared),
                _ => scope.rights.require_admin(&format!("change the grants on {kind} {}", dotted(name)))?,
            }
            access.apply(access.objects.change_grants(object, |held| {
                for role in &roles {
                    let held = held.granted.entry(*role).or_default();
                    if grants { held.extend(privileges) } else { held.retain(|it| !privileges.contains(it)) }
                }
            }))
        };
        let revoked = if grants { &[] } else { privileges };
        let change_table = |access: &mut Self, schema: Schema, table: &Name| {
            if let Some(relation) = scope.created_named(schema, table) {
                scope.require_owner(relation.oid, relation.kind().name(), &relation.name)?;
                access.note_wider_grants(schema, "", revoked, &roles);
                return change(access, Securable::Created(relation.oid));
            }
            match scope.granted_path(schema, table)?.filter(|path| !path.is_empty()) {
                Some(path) if schema.securable().is_some() => {
                    access.note_wider_grants(schema, &path, revoked, &roles);
                    change(access, Securable::Table { schema: schema.drill_name(), path: &path })
                }
                _ => Err(SqlError::unsupported(format_args!("a grant on \"{table}\""))),
            }
        };
        match on {
            // There is one, whatever a client calls it.
            GrantedOn::Database => change(self, Securable::Database),
            GrantedOn::Role => change(self, Securable::Role(scope.backend.role_oid(&self.objects, &dotted(name))?)),
            GrantedOn::Plugin => {
                let name = dotted(name).to_lowercase();
                // What a plugin had been granted can be revoked after it is gone.
                if grants && !scope.all_schemas().any(|schema| schema.plugin_name() == Some(&name)) {
                    bail!(UNDEFINED_OBJECT, "plugin \"{name}\" does not exist");
                }
                change(self, Securable::Plugin(&name))
            }
            GrantedOn::Schema => {
                let schema = scope.existing_schema(&dotted(name))?;
                if let Schema::Created(oid, name) = schema {
                    scope.require_owner(oid, "schema", name)?;
                }
                // The schema's owner need not own the tables in it.
                if grants && privileges.iter().any(|privilege| !Privilege::ON_SCHEMA.contains(privilege)) {
                    scope.rights.require_admin("grant a privilege on every table of a schema")?;
                }
                change(self, schema.securable().ok_or_else(|| SqlError::unsupported("a grant on a system schema"))?)
            }
            GrantedOn::Table => match self.edit.existing(name) {
                // A file that is gone keeps its grants, since it may be about to be replaced.
                Err(absence) if !grants && is_absence(&absence) => {
                    let (table, qualifier) = name.split_last().expect("a name has a part");
                    let schema = match qualifier {
                        [] => SERVED,
                        _ => scope.existing_schema(&dotted(qualifier))?.drill_name(),
                    };
                    let is_meant = |path: &String| [&**path, split_extension(path).0].contains(&&*table.text);
                    let path = self.objects.granted_paths(schema)?.into_iter().find(is_meant).ok_or(absence)?;
                    change(self, Securable::Table { schema, path: &path })
                }
                found => change_table(self, found?.0, last(name)),
            },
            GrantedOn::TablesInSchema => {
                let schema = scope.existing_schema(&dotted(name))?;
                scope.require_in_schema(schema, Usage)?;
                for path in self.objects.granted_paths(schema.drill_name())?.iter().filter(|_| !grants) {
                    change(self, Securable::Table { schema: schema.drill_name(), path })?;
                }
                scope.table_paths(schema)?.into_iter().try_for_each(|(table, path)| {
                    let table = Name { text: table, quoting: Quoting::Double };
                    match path.filter(|_| scope.created_named(schema, &table).is_none()) {
                        Some(path) => change(self, Securable::Table { schema: schema.drill_name(), path: &path }),
                        None => change_table(self, schema, &table),
                    }
                })
            }
        }
    }

    /// PostgreSQL has no such grants, so its users would take the access for ended.
    fn note_wider_grants(&mut self, schema: Schema, path: &str, revoked: &[Privilege], roles: &[u32]) {
        let folders = path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .map(|path| (Securable::Table { schema: schema.drill_name(), path }, format!("folder \"{path}\"")));
        let wider = schema.securable().map(|it| (it, format!("schema {}", schema.name()))).into_iter();
        let plugin = schema.plugin_name().map(|name| (Securable::Plugin(name), format!("plugin {name}")));
        for (object, name) in wider.chain(plugin).chain(folders) {
            let grants = self.objects.grants(object);
            let mut held = roles.iter().filter_map(|role| grants.granted.get(role)).flatten();
            if let Some(privilege) = held.find(|privilege| revoked.contains(privilege)) {
                self.edit.notice(format!("{} is still granted on {name}, which holds the table", privilege.name()));
            }
        }
    }

    pub(super) fn set_owner(
        &mut self,
        kind: ObjectKind,
        name: &[Name],
        if_exists: bool,
        owner: &RoleName,
    ) -> Result<()> {
        if kind == ObjectKind::Schema {
            let (oid, _) = self.edit.created_schema(name, "change the owner of")?;
            return self.give(oid, owner);
        }
        let found = match self.edit.existing(name) {
            Err(error) if is_absence(&error) => return self.edit.skip_or_fail(if_exists, error),
            found => found?.1,
        };
        if matches!(found, Found::Created(it) if kind == ObjectKind::View && it.view().is_none()) {
            return Err(not_a(kind, name));
        }
        let relation = self.edit.owned(found, name, "change the owner of", Mode::Exclusive)?;
        if is_temporary(relation.oid) {
            return Err(SqlError::unsupported("changing the owner of a temporary object"));
        }
        self.give(relation.oid, owner)
    }

    /// A view reads with its owner's rights, so one can give an object only to a role that one could act as.
    fn give(&mut self, oid: u32, owner: &RoleName) -> Result<()> {
        let (scope, owner) = (self.edit.scope, self.grantee(owner)?);
        if owner == PUBLIC_OID {
            return Err(no_such_role("public"));
        }
        if !scope.rights.is_admin && !self.objects.memberships(scope.rights.role, false).contains(&owner) {
            let name = scope.role_name(owner).unwrap_or_default();
            return Err(error!(INSUFFICIENT_PRIVILEGE, "must be able to SET ROLE \"{name}\""));
        }
        self.apply(self.objects.change_grants(Securable::Created(oid), |grants| grants.owner = owner))
    }
}

impl Edit<'_> {
    /// For `CREATE SCHEMA … AUTHORIZATION`. It follows the change that creates the schema.
    pub(super) fn give_new_schema(&mut self, created: &Change, oid: u32, owner: &RoleName) -> Result<()> {
        let mut access = AccessEdit::new(self);
        for change in access.objects.grants_following(created, access.edit.scope.rights.role) {
            access.objects.apply(&change)?;
        }
        access.give(oid, owner)
    }
}
