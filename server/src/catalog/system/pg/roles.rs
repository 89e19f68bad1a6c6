//! Roles and their members. No table shows a password's verifier, even to an admin.

use wimble_sql::Result;
use wimble_sql::session::OWNER_OID;

use super::SystemTable;
use crate::auth::Role;
use crate::catalog::Scope;
use crate::catalog::system::{Rows, row};

const USER_COLUMNS: &str = "usename name, usesysid oid, usecreatedb bool = f, usesuper bool, userepl bool = f,
    usebypassrls bool = f, passwd text = ********, valuntil timestamptz, useconfig _text =?";

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "pg_roles",
        "rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool = f, rolcreatedb bool = f,
         rolcanlogin bool, rolreplication bool = f, rolconnlimit int4 = -1, rolpassword text = ********,
         rolvaliduntil timestamptz, rolbypassrls bool = f, rolconfig _text =?, oid oid",
        |scope| each(scope, |oid, it| Some(row![it.name, it.is_admin, it.inherits, it.can_login, it.valid_until, oid])),
    ),
    SystemTable::new(
        "pg_authid",
        "oid oid, rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool = f,
         rolcreatedb bool = f, rolcanlogin bool, rolreplication bool = f, rolbypassrls bool = f,
         rolconnlimit int4 = -1, rolpassword text, rolvaliduntil timestamptz",
        |scope| {
            scope.rights.require_admin("read pg_authid")?;
            each(scope, |oid, it| {
                let password = it.password.as_ref().map(|_| wimble_planner::parse::MASK);
                Some(row![oid, it.name, it.is_admin, it.inherits, it.can_login, password, it.valid_until])
            })
        },
    )
    .with_oid(1260),
    SystemTable::new("pg_user", USER_COLUMNS, users),
    SystemTable::new("pg_shadow", USER_COLUMNS, |scope| {
        scope.rights.require_admin("read pg_shadow").and_then(|()| users(scope))
    }),
    SystemTable::new(
        "pg_auth_members",
        "oid oid = 0, roleid oid, member oid, grantor oid = 10, admin_option bool = f, inherit_option bool,
         set_option bool = t",
        |scope| {
            let roles = scope.objects.roles()?;
            let rows =
                roles.iter().flat_map(|(oid, it)| it.member_of.iter().map(move |group| row![group, oid, it.inherits]));
            Ok(rows.collect())
        },
    )
    .with_oid(1261),
    SystemTable::new("pg_group", "groname name, grosysid oid, grolist _oid", |scope| {
        let roles = scope.objects.roles()?;
        let members =
            |group| Vec::from_iter(roles.iter().filter(|(_, it)| it.member_of.contains(&group)).map(|it| it.0));
        each(scope, |oid, it| (!it.can_login).then(|| row![it.name, oid, members(oid)]))
    }),
];

fn each(scope: &Scope, row: impl Fn(u32, &Role) -> Option<Vec<wimble_sql::Value>>) -> Result<Rows> {
    let name = scope.backend.admin_name(&scope.objects).into();
    let admin = Role { name, is_admin: true, can_login: true, inherits: true, ..Role::default() };
    let roles = [(OWNER_OID, admin.into())].into_iter().chain(scope.objects.roles()?);
    Ok(roles.filter_map(|(oid, role)| row(oid, &role)).collect())
}

fn users(scope: &Scope) -> Result<Rows> {
    each(scope, |oid, it| it.can_login.then(|| row![it.name, oid, it.is_admin, it.valid_until]))
}
