//! `CREATE ROLE`, `ALTER ROLE`, `DROP ROLE`, and making one role a member of another.

use wimble_planner::parse::{AccessChange, RoleName, RoleOptions};
use wimble_sql::session::{OWNER_OID, PUBLIC_OID};
use wimble_sql::{Arena, Result, Type, bail, error, io};

use super::edit::Edit;
use crate::auth::{Grants, Role, Securable, Verifier, no_such_role};
use crate::database::{Change, Objects};

/// Lower OIDs are for what is built in, and some clients cannot read higher ones.
const ROLE_OIDS: std::ops::Range<u32> = 16_384..1 << 31;

/// One statement may change a definition twice, so each step sees the steps before it.
pub(super) struct AccessEdit<'e, 'a> {
    pub edit: &'e mut Edit<'a>,
    pub objects: Objects,
}

impl Edit<'_> {
    pub(super) fn change_access(&mut self, change: &AccessChange) -> Result<()> {
        let mut access = AccessEdit::new(self);
        match change {
            AccessChange::CreateRole { name, options } => access.create_role(name, options),
            AccessChange::AlterRole { role, options } => access.alter_role(role, options),
            AccessChange::RenameRole { role, to } => access.rename_role(role, to),
            AccessChange::DropRoles { roles, if_exists } => access.drop_roles(roles, *if_exists),
            AccessChange::Membership { grants, roles, members } => access.change_members(*grants, roles, members),
            AccessChange::Privileges { grants, privileges, on, names, roles } => {
                names.iter().try_for_each(|name| access.change_privileges(*grants, privileges, *on, name, roles))
            }
            AccessChange::SetOwner { kind, name, if_exists, owner } => access.set_owner(*kind, name, *if_exists, owner),
        }
    }
}

impl<'e, 'a> AccessEdit<'e, 'a> {
    pub fn new(edit: &'e mut Edit<'a>) -> Self {
        Self { objects: Objects::clone(&edit.scope.objects), edit }
    }

    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change>) -> Result<()> {
        for change in changes {
            self.objects.apply(&change)?;
            self.edit.changes.push(change);
        }
        Ok(())
    }

    pub fn grantee(&self, role: &RoleName) -> Result<u32> {
        let scope = self.edit.scope;
        match role {
            RoleName::Named(name) => scope.backend.role_oid(&self.objects, name),
            RoleName::Current if scope.rights.role == PUBLIC_OID => Err(no_such_role(&scope.rights.name)),
            RoleName::Current => Ok(scope.rights.role),
            RoleName::Session => Ok(scope.backend.authorized_as(&self.objects, scope.settings.authorization().0)?.role),
            RoleName::Public => Ok(PUBLIC_OID),
        }
    }

    /// A copy of a role that the catalog keeps.
    fn kept(&self, name: &RoleName) -> Result<(u32, Role)> {
        let oid = self.grantee(name)?;
        match self.objects.role(oid) {
            Some(role) => Ok((oid, Role::clone(&role))),
            None if oid == OWNER_OID => Err(error!(FEATURE_NOT_SUPPORTED, "cannot change the server's own admin")
                .hint("Its name and password are in the configuration. Other admins are roles with SUPERUSER.")),
            None => Err(no_such_role("public")),
        }
    }

    fn require_admin(&self, action: &str) -> Result<()> {
        self.edit.scope.rights.require_admin(action)
    }

    fn claim_name(&self, name: &str) -> Result<()> {
        if name.starts_with("pg_") || matches!(name, "public" | "none") {
            bail!(RESERVED_NAME, "role name \"{name}\" is reserved");
        }
        if self.objects.role_named(name).is_some() || name == self.edit.scope.engine.gate.admin_name {
            bail!(DUPLICATE_OBJECT, "role \"{name}\" already exists");
        }
        Ok(())
    }

    fn create_role(&mut self, name: &str, options: &RoleOptions) -> Result<()> {
        self.require_admin("create role")?;
        self.claim_name(name)?;
        // Chosen at random, so that a new role does not take over the sessions of one that was dropped.
        let mut oids = std::iter::repeat_with(|| rand::random_range(ROLE_OIDS));
        let oid = oids.find(|oid| self.objects.role(*oid).is_none()).expect("it has no end");
        self.define(oid, Role { name: name.into(), inherits: true, ..Role::default() }, options)?;
        let own = [RoleName::Named(name.into())];
        self.change_members(true, &options.member_of, &own)?;
        self.change_members(true, &own, &options.members)
    }

    fn alter_role(&mut self, name: &RoleName, options: &RoleOptions) -> Result<()> {
        let RoleOptions { is_admin, can_login, inherits, valid_until, .. } = options;
        let is_only_password = is_admin.or(*can_login).or(*inherits).is_none() && valid_until.is_none();
        // A service that acts for a user, or a member that has taken a role, must not come by its password.
        let scope = self.edit.scope;
        if !is_only_password || [scope.backend.credential.role, scope.rights.role] != [self.grantee(name)?; 2] {
            self.require_admin("alter role")?;
        }
        let (oid, role) = self.kept(name)?;
        self.define(oid, role, options)
    }

    fn define(&mut self, oid: u32, mut role: Role, options: &RoleOptions) -> Result<()> {
        role.is_admin = options.is_admin.unwrap_or(role.is_admin);
        role.can_login = options.can_login.unwrap_or(role.can_login);
        role.inherits = options.inherits.unwrap_or(role.inherits);
        if let Some(password) = &options.password {
            let verifier = (!password.0.is_empty()).then(|| Verifier::given(&password.0)).transpose()?;
            role.password = verifier.map(|verifier| verifier.to_string());
        }
        if let Some(text) = &options.valid_until {
            let arena = Arena::new();
            role.valid_until = Some(io::parse_text(&Type::TimestampTz, text, &self.edit.catalog.env, &arena)?.int());
        }
        self.apply(self.objects.define_role(oid, Some(&role)))
    }

    fn rename_role(&mut self, name: &RoleName, to: &str) -> Result<()> {
        self.require_admin("rename role")?;
        let (oid, role) = self.kept(name)?;
        self.claim_name(to)?;
        self.apply(self.objects.define_role(oid, Some(&Role { name: to.into(), ..role })))
    }

    fn drop_roles(&mut self, names: &[RoleName], if_exists: bool) -> Result<()> {
        self.require_admin("drop role")?;
        for name in names {
            match self.grantee(name) {
                Err(error) => self.edit.skip_or_fail(if_exists, error)?,
                Ok(_) => self.drop_role(name)?,
            }
        }
        Ok(())
    }

    fn drop_role(&mut self, name: &RoleName) -> Result<()> {
        let (scope, (oid, role)) = (self.edit.scope, self.kept(name)?);
        if [scope.rights.role, scope.backend.credential.role].contains(&oid) {
            bail!(OBJECT_IN_USE, "current user cannot be dropped");
        }
        let mut changes = self.objects.define_role(oid, None);
        for (key, grants) in self.objects.entries::<Grants>()? {
            if grants.owner == oid {
                let name = &role.name;
                return Err(error!(
                    DEPENDENT_OBJECTS_STILL_EXIST,
                    "role \"{name}\" cannot be dropped because some objects depend on it"
                )
                .hint("Drop the tables, views, functions and schemas that it owns, or give them away with ALTER … OWNER TO."));
            }
            if grants.granted.contains_key(&oid) {
                let mut grants = Grants::clone(&grants);
                grants.granted.remove(&oid);
                changes.push(self.objects.define(key, Some(&grants)));
            }
        }
        self.apply(changes)?;
        self.apply(self.objects.change_grants(Securable::Role(oid), |grants| grants.granted.clear()))?;
        for (member_oid, member) in self.objects.roles()?.into_iter().filter(|(_, it)| it.member_of.contains(&oid)) {
            let mut member = Role::clone(&member);
            member.member_of.remove(&oid);
            self.apply(self.objects.define_role(member_oid, Some(&member)))?;
        }
        Ok(())
    }

    fn change_members(&mut self, grants: bool, roles: &[RoleName], members: &[RoleName]) -> Result<()> {
        self.require_admin(if grants { "grant role" } else { "revoke role" })?;
        for (role, member) in roles.iter().flat_map(|role| members.iter().map(move |member| (role, member))) {
            let ((group, role), (oid, mut member)) = (self.kept(role)?, self.kept(member)?);
            if grants && self.objects.memberships(group, false).contains(&oid) {
                bail!(INVALID_GRANT_OPERATION, "role \"{}\" is a member of role \"{}\"", role.name, member.name);
            }
            if if grants { member.member_of.insert(group) } else { member.member_of.remove(&group) } {
                self.apply(self.objects.define_role(oid, Some(&member)))?;
            }
        }
        Ok(())
    }
}
