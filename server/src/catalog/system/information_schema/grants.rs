//! The grants and memberships that concern the current role.

use wimble_sql::Result;
use wimble_sql::privilege::Privilege;
use wimble_sql::session::PUBLIC_OID;

use super::{Rows, SystemTable, row, yes_or_no};
use crate::catalog::Scope;

const GRANT_COLUMNS: &str = "grantor name, grantee name, table_catalog name, table_schema name, table_name name,
    privilege_type varchar, is_grantable varchar = NO, with_hierarchy varchar";

pub const TABLES: &[SystemTable] = &[
    SystemTable::new("applicable_roles", "grantee name, role_name name, is_grantable varchar = NO", |scope| {
        let own = scope.objects.memberships(scope.rights.role, false).into_iter();
        let mut rows = Vec::new();
        for role in own.filter_map(|oid| scope.objects.role(oid)) {
            rows.extend(role.member_of.iter().map(|group| row![role.name, scope.role_name(*group)]));
        }
        Ok(rows)
    }),
    SystemTable::new("role_table_grants", GRANT_COLUMNS, |scope| table_grants(scope, false)),
    SystemTable::new("table_privileges", GRANT_COLUMNS, |scope| table_grants(scope, true)),
];

fn table_grants(scope: &Scope, with_public: bool) -> Result<Rows> {
    let mut rows = Vec::new();
    for (oid, schema, table) in scope.relations() {
        let Some(grants) = scope.table_securable(oid).map(|object| scope.objects.grants(object)) else { continue };
        let is_own = scope.rights.holds(grants.owner);
        for (&role, privileges) in &grants.granted {
            if is_own || scope.rights.holds(role) && (with_public || role != PUBLIC_OID) {
                let (grantor, grantee) =
                    (scope.role_name(grants.owner), scope.role_name(role).unwrap_or("PUBLIC".into()));
                rows.extend(privileges.iter().map(|privilege| {
                    let has_hierarchy = yes_or_no(*privilege == Privilege::Select);
                    row![
                        grantor,
                        grantee,
                        scope.backend.database,
                        schema.name(),
                        table,
                        privilege.name(),
                        has_hierarchy
                    ]
                }));
            }
        }
    }
    Ok(rows)
}
