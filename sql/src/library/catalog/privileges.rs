//! What a role may do.

use super::objects::object;
use crate::Type::{Bool, Int2, Name, Oid, Text};
use crate::function::{Call, Function, Kernel};
use crate::privilege::{Object, Privilege};
use crate::session::{OWNER_OID, PUBLIC_OID};
use crate::{Datum, Reg, Result, SqlError, Type, error};

/// Roles of PostgreSQL's that clients ask about. Only an admin has their rights.
const PREDEFINED_ROLES: [&str; 7] = [
    "pg_database_owner",
    "pg_monitor",
    "pg_read_all_data",
    "pg_read_all_settings",
    "pg_read_all_stats",
    "pg_signal_backend",
    "pg_write_all_data",
];

pub(super) fn declare(table: &mut Vec<Function>) {
    let tests: [(&str, Kernel); _] = [
        ("has_any_column_privilege", |call| on_table(call, 2, Privilege::ON_COLUMN)),
        ("has_database_privilege", |call| on(call, 2, Object::Database, Privilege::ON_DATABASE)),
        ("has_function_privilege", |call| open_to_all(call, &["execute"])),
        ("has_language_privilege", |call| open_to_all(call, &["usage"])),
        ("has_schema_privilege", |call| {
            on(call, 2, Object::Schema(object(call, call.args.len() - 2, Reg::Namespace)?), Privilege::ON_SCHEMA)
        }),
        ("has_sequence_privilege", |call| open_to_all(call, &["usage", "select", "update"])),
        ("has_table_privilege", |call| on_table(call, 2, Privilege::ON_TABLE)),
        ("has_tablespace_privilege", |call| open_to_all(call, &["create"])),
        ("has_type_privilege", |call| open_to_all(call, &["usage"])),
    ];
    for (name, kernel) in tests {
        declare_forms(table, name, &[&[Text], &[Oid]], kernel);
    }
    let columns: [&[Type]; _] = [&[Text, Text], &[Text, Int2], &[Oid, Text], &[Oid, Int2]];
    declare_forms(table, "has_column_privilege", &columns, |call| on_table(call, 3, Privilege::ON_COLUMN));
    declare_forms(table, "pg_has_role", &[&[Name], &[Oid]], has_role);
}

/// Each takes perhaps a role, then one way of naming an object, and then the privileges.
fn declare_forms(table: &mut Vec<Function>, name: &'static str, objects: &[&[Type]], kernel: Kernel) {
    for role in [&[][..], &[Name], &[Oid]] {
        for object in objects {
            let doc = "Whether a role, or else the current one, has any of these privileges.";
            table.push(Function::scalar(name, [role, object, &[Text]].concat(), Bool, doc, kernel));
        }
    }
}

fn on_table<'a>(call: &Call<'a>, from_end: usize, known: &[Privilege]) -> Result<Datum<'a>> {
    on(call, from_end, Object::Table(object(call, call.args.len() - from_end, Reg::Class)?), known)
}

/// `from_end` is the place of the argument that names the object.
fn on<'a>(call: &Call<'a>, from_end: usize, object: Object, known: &[Privilege]) -> Result<Datum<'a>> {
    let (session, role) = (call.env.session()?, subject(call, from_end)?);
    any(call, |name, to_pass_on| {
        let privilege = Privilege::named(name).filter(|it| known.contains(it)).ok_or_else(|| unrecognized(name))?;
        Ok(session.has_privilege(role, object, privilege, to_pass_on))
    })
}

fn open_to_all<'a>(call: &Call<'a>, known: &[&str]) -> Result<Datum<'a>> {
    any(call, |name, _| match known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
        true => Ok(Some(!name.eq_ignore_ascii_case("update"))),
        false => Err(unrecognized(name)),
    })
}

fn has_role<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (session, member, place) = (call.env.session()?, subject(call, 2)?, call.args.len() - 2);
    let is_predefined = matches!(call.args[place], Datum::Text(name) if PREDEFINED_ROLES.contains(&name));
    let group = if is_predefined { OWNER_OID } else { role(call, place)? };
    any(call, |name, to_pass_on| match &*name.to_ascii_lowercase() {
        name @ ("member" | "set" | "usage") => Ok(Some(session.has_role(member, group, name == "usage", to_pass_on))),
        _ => Err(unrecognized(name)),
    })
}

/// The role that is asked about, if one is named.
fn subject(call: &Call, from_end: usize) -> Result<Option<u32>> {
    (call.args.len() > from_end).then(|| role(call, 0)).transpose()
}

fn role(call: &Call, place: usize) -> Result<u32> {
    match call.args[place] {
        Datum::Text("public") => Ok(PUBLIC_OID),
        Datum::Text(name) => call.env.session()?.role_oid(name),
        oid => Ok(oid.int() as u32),
    }
}

/// Tests each privilege in the last argument, with whether it asks for the right to grant it.
fn any<'a>(call: &Call<'a>, has: impl Fn(&str, bool) -> Result<Option<bool>>) -> Result<Datum<'a>> {
    let mut has_any = None;
    for given in call.text(call.args.len() - 1).split(',').map(str::trim) {
        let folded = given.to_ascii_lowercase();
        let length = folded.trim_end_matches(" with grant option").trim_end_matches(" with admin option").len();
        has_any = has_any.max(has(&given[..length], length < given.len())?);
    }
    Ok(has_any.into())
}

fn unrecognized(name: &str) -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "unrecognized privilege type: \"{name}\"")
}
