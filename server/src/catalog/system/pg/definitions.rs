//! What statements said of the objects that they created: views and what they read, defaults, and comments.
//!
//! A view's rule has the view's own OID, and a stored expression is its text.

use wimble_sql::Result;
use wimble_sql::session::Session;

use super::SystemTable;
use crate::catalog::Scope;
use crate::catalog::relations::hashed_oid;
use crate::catalog::system::{Rows, row};
use crate::database::Subject;

const PG_CLASS: u32 = 1259;
const PG_NAMESPACE: u32 = 2615;
const PG_REWRITE: u32 = 2618;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new("pg_attrdef", "oid oid, adrelid oid, adnum int2, adbin text", defaults).with_oid(2604),
    SystemTable::new(
        "pg_depend",
        "classid oid, objid oid, objsubid int4 = 0, refclassid oid, refobjid oid, refobjsubid int4 = 0, deptype char",
        dependencies,
    )
    .with_oid(2608),
    SystemTable::new("pg_description", "objoid oid, classoid oid, objsubid int4, description text", descriptions)
        .with_oid(2609),
    SystemTable::new(
        "pg_rewrite",
        "oid oid, rulename name = _RETURN, ev_class oid, ev_type char = 1, ev_enabled char = O, is_instead bool = t,
         ev_qual text = <>, ev_action text",
        |scope| Ok(scope.created().filter_map(|(_, it)| Some(row![it.oid, it.oid, *it.view()?.text])).collect()),
    )
    .with_oid(PG_REWRITE),
    SystemTable::new("pg_views", "schemaname name, viewname name, viewowner name, definition text", views),
];

fn defaults(scope: &Scope) -> Result<Rows> {
    let mut rows = Vec::new();
    for (_, table) in scope.created() {
        for (default, number) in
            table.columns.iter().zip(1..).filter_map(|(it, number)| Some((it.default.as_ref()?, number)))
        {
            rows.push(row![hashed_oid(&[&format!("{}.{number}", table.oid)]), table.oid, number, default]);
        }
    }
    Ok(rows)
}

fn dependencies(scope: &Scope) -> Result<Rows> {
    let mut rows = Vec::new();
    for (schema, relation) in scope.created() {
        let oid = relation.oid;
        rows.push(row![PG_CLASS, oid, PG_NAMESPACE, schema.oid(), "n"]);
        rows.extend(relation.view().map(|_| row![PG_REWRITE, oid, PG_CLASS, oid, "i"]));
        rows.extend(relation.sources().map(|source| row![PG_REWRITE, oid, PG_CLASS, source, "n"]));
    }
    Ok(rows)
}

fn descriptions(scope: &Scope) -> Result<Rows> {
    let mut rows = Vec::new();
    for schema in scope.schemas() {
        let text = schema.namespace().and_then(|namespace| scope.objects.comments.get(&Subject::Schema(namespace)));
        rows.extend(text.map(|text| row![schema.oid(), PG_NAMESPACE, 0, text]));
    }
    for (oid, ..) in scope.relations() {
        rows.extend(scope.descriptions(oid).into_iter().map(|(column, text)| row![oid, PG_CLASS, column, text]));
    }
    Ok(rows)
}

fn views(scope: &Scope) -> Result<Rows> {
    let views = scope.created().filter_map(|(schema, view)| {
        Some(row![schema.name(), *view.name, scope.owner_name(view.oid), scope.view_definition(view.oid)?])
    });
    Ok(views.collect())
}
