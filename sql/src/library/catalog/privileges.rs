//! What the one role may do: read everything, and write where Wimble writes.

use super::objects::object;
use crate::Type::{Bool, Int2, Name, Oid, Text};
use crate::function::{Call, Function, Kernel};
use crate::{Datum, Reg, Result, Type, bail};

const TABLE: &[&str] = &["select", "insert", "update", "delete", "truncate", "references", "trigger", "maintain"];
const COLUMN: &[&str] = &["select", "insert", "update", "references"];

pub(super) fn declare(table: &mut Vec<Function>) {
    let tests: [(&str, Kernel); _] = [
        ("has_any_column_privilege", |call| on_object(call, 2, Reg::Class, COLUMN)),
        ("has_database_privilege", |call| test(call, &["create", "connect", "temporary", "temp"], true)),
        ("has_function_privilege", |call| test(call, &["execute"], false)),
        ("has_language_privilege", |call| test(call, &["usage"], false)),
        ("has_schema_privilege", |call| on_object(call, 2, Reg::Namespace, &["create", "usage"])),
        ("has_sequence_privilege", |call| test(call, &["usage", "select", "update"], false)),
        ("has_table_privilege", |call| on_object(call, 2, Reg::Class, TABLE)),
        ("has_tablespace_privilege", |call| test(call, &["create"], true)),
        ("has_type_privilege", |call| test(call, &["usage"], false)),
    ];
    for (name, kernel) in tests {
        declare_forms(table, name, &[&[Text], &[Oid]], kernel);
    }
    let columns: [&[Type]; _] = [&[Text, Text], &[Text, Int2], &[Oid, Text], &[Oid, Int2]];
    declare_forms(table, "has_column_privilege", &columns, |call| on_object(call, 3, Reg::Class, COLUMN));
    declare_forms(table, "pg_has_role", &[&[Name], &[Oid]], |call| test(call, &["member", "usage", "set"], false));
}

/// Each takes perhaps a role, then one way of naming an object, and then the privileges.
fn declare_forms(table: &mut Vec<Function>, name: &'static str, objects: &[&[Type]], kernel: Kernel) {
    for role in [&[][..], &[Name], &[Oid]] {
        for object in objects {
            let doc = "True for reading, and for the writing that Wimble does there.";
            table.push(Function::scalar(name, [role, object, &[Text]].concat(), Bool, doc, kernel));
        }
    }
}

/// `from_end` is the place of the argument that names the object.
fn on_object<'a>(call: &Call<'a>, from_end: usize, kind: Reg, known: &[&str]) -> Result<Datum<'a>> {
    let (session, oid) = (call.env.session()?, object(call, call.args.len() - from_end, kind)?);
    if session.name_of(kind, oid).is_none() { Ok(Datum::Null) } else { test(call, known, session.is_writable(oid)) }
}

/// Whether the role has any of the privileges in the last argument.
fn test<'a>(call: &Call<'a>, known: &[&str], is_writable: bool) -> Result<Datum<'a>> {
    let mut has_any = false;
    for given in call.text(call.args.len() - 1).split(',').map(str::trim) {
        let folded = given.to_ascii_lowercase();
        has_any |= match folded.trim_end_matches(" with grant option").trim_end_matches(" with admin option") {
            privilege if !known.contains(&privilege) => {
                bail!(INVALID_PARAMETER_VALUE, "unrecognized privilege type: \"{given}\"")
            }
            "insert" | "truncate" | "create" => is_writable,
            "update" | "delete" | "references" | "trigger" => false,
            _ => true,
        };
    }
    Ok(has_any.into())
}
