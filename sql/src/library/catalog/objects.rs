//! What clients ask about tables and types as they browse.

use super::NO_PARAMS;
use crate::Type::{Bool, Int4, Name, Oid, Text};
use crate::function::{Call, Function, Kernel, Param, Returns, Rows};
use crate::library::strings::keywords;
use crate::{Datum, Field, Reg, Result, SqlState, Type, nested};

/// `pg_database.encoding` of UTF8.
const UTF8: i64 = 6;

/// Functions that describe constraints, indexes, sequences or triggers, of which there are none.
const ALWAYS_NULL: [(&str, &[Type]); 12] = [
    ("shobj_description", &[Oid, Name]),
    ("pg_get_constraintdef", &[Oid]),
    ("pg_get_constraintdef", &[Oid, Bool]),
    ("pg_get_indexdef", &[Oid]),
    ("pg_get_indexdef", &[Oid, Int4, Bool]),
    ("pg_get_partkeydef", &[Oid]),
    ("pg_get_ruledef", &[Oid]),
    ("pg_get_ruledef", &[Oid, Bool]),
    ("pg_get_serial_sequence", &[Text, Text]),
    ("pg_get_statisticsobjdef_columns", &[Oid]),
    ("pg_get_triggerdef", &[Oid]),
    ("pg_get_triggerdef", &[Oid, Bool]),
];

pub(super) fn declare(table: &mut Vec<Function>) {
    for (name, params) in ALWAYS_NULL {
        let doc = "`NULL`: there is nothing of this kind.";
        table.push(Function::scalar(name, params.iter().cloned(), Text, doc, |_| Ok(Datum::Null)));
    }
    for params in [&[Oid][..], &[Oid, Bool], &[Oid, Int4], &[Text], &[Text, Bool]] {
        table.push(Function::scalar(
            "pg_get_viewdef",
            params.iter().cloned(),
            Text,
            "A view's query, as it was written.",
            |call| {
                let view = object(call, 0, Reg::Class)?;
                Ok(call.env.session()?.view_definition(view).map(|text| call.new_text(&text)).into())
            },
        ));
    }
    for params in [&[Text, Oid][..], &[Text, Oid, Bool]] {
        table.push(Function::scalar(
            "pg_get_expr",
            params.iter().cloned(),
            Text,
            "A default, as it was written.",
            |call| Ok(call.args[0]),
        ));
    }
    table.extend([
        Function::scalar("col_description", [Oid, Int4], Text, "The comment on a column.", |call| {
            description(call, call.int(1) as i32)
        }),
        Function::scalar("obj_description", [Oid], Text, "The comment on an object.", |call| description(call, 0)),
        Function::scalar("obj_description", [Oid, Name], Text, "The comment on an object of a catalog.", |call| {
            if call.text(1) == "pg_proc" {
                return Ok(Function::with_oid(oid(call)).map(|function| function.doc).into());
            }
            let catalog =
                if call.env.session()?.table_is_visible(oid(call)).is_some() { "pg_class" } else { "pg_namespace" };
            if call.text(1) == catalog { description(call, 0) } else { Ok(Datum::Null) }
        }),
    ]);
    for (name, kind) in [
        ("to_regclass", Reg::Class),
        ("to_regtype", Reg::Type),
        ("to_regnamespace", Reg::Namespace),
        ("to_regproc", Reg::Proc),
        ("to_regprocedure", Reg::Procedure),
        ("to_regrole", Reg::Role),
    ] {
        table.push(Function::scalar(name, [Text], Type::Reg(kind), "Finds an object by name, or gives `NULL`.", find));
    }
    let tests: [(&str, &str, Kernel); 6] = [
        ("pg_table_is_visible", "Whether a table's bare name finds it.", |call| {
            Ok(call.env.session()?.table_is_visible(oid(call)).into())
        }),
        ("pg_type_is_visible", "True: every type is built in.", |_| Ok(true.into())),
        ("pg_function_is_visible", "Whether a function's bare name finds it.", |call| {
            Ok(call.env.session()?.function_is_visible(oid(call)).into())
        }),
        ("pg_collation_is_visible", "True: every collation is built in.", |_| Ok(true.into())),
        ("pg_relation_is_publishable", "False: there is no replication.", |_| Ok(false.into())),
        ("pg_is_other_temp_schema", "Whether it is another session's temporary schema.", |call| {
            Ok(call.env.session()?.is_other_temporary_schema(oid(call)).into())
        }),
    ];
    table.extend(tests.map(|(name, doc, kernel)| Function::scalar(name, [Oid], Bool, doc, kernel)));
    let item_and_place = Returns::Computed(|args| {
        Ok(Type::Row([Field::new("x", args[0].ty.leaf().clone()), Field::new("n", Int4)].into()))
    });
    let word = Type::Row([Field::new("word", Text)].into());
    table.extend([
        Function::set("pg_get_keywords", NO_PARAMS, word, "The words that need quotes to be names.", |call| {
            let arena = call.arena;
            Ok(Box::new(keywords().map(move |word| Ok(nested::row(arena, [word.into()])))))
        }),
        Function::scalar("format_type", [Oid, Int4], Text, "A type's name, with its modifier.", format_type)
            .called_on_null(),
        Function::scalar("pg_get_userbyid", [Oid], Name, "A role's name.", |call| {
            let name = call.env.session()?.role_name(oid(call));
            Ok(call.new_text(&name.unwrap_or_else(|| format!("unknown (OID={})", oid(call)))))
        }),
        Function::scalar("pg_my_temp_schema", NO_PARAMS, Oid, "The session's temporary schema, or 0.", |call| {
            Ok(Datum::Int(call.env.session()?.temporary_schema_oid().unwrap_or(0).into()))
        }),
        Function::scalar("pg_encoding_to_char", [Int4], Name, "An encoding's name.", |call| {
            Ok(if call.int(0) == UTF8 { "UTF8" } else { "" }.into())
        }),
        Function::scalar("pg_char_to_encoding", [Name], Int4, "An encoding's number, or -1.", |call| {
            Ok(Datum::Int(if call.text(0).replace('-', "").eq_ignore_ascii_case("UTF8") { UTF8 } else { -1 }))
        }),
        Function::scalar("getdatabaseencoding", NO_PARAMS, Name, "UTF8.", |_| Ok("UTF8".into())),
        Function::set(
            "_pg_expandarray",
            [Param::Array],
            item_and_place,
            "An array's items, with their places.",
            expand_array,
        ),
    ]);
}

fn oid(call: &Call) -> u32 {
    call.int(0) as u32
}

/// An argument that is an object's OID or its name.
pub(super) fn object(call: &Call, place: usize, kind: Reg) -> Result<u32> {
    match call.args[place] {
        Datum::Text(name) => call.env.session()?.oid_of(kind, name),
        oid => Ok(oid.int() as u32),
    }
}

fn description<'a>(call: &Call<'a>, column: i32) -> Result<Datum<'a>> {
    Ok(call.env.session()?.description(oid(call), column).map(|text| call.new_text(&text)).into())
}

fn find<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let Type::Reg(kind) = call.returns else { unreachable!("it returns a reg type") };
    match call.env.session()?.oid_of(*kind, call.text(0)) {
        Err(error) if error.state != SqlState::SYNTAX_ERROR => Ok(Datum::Null),
        found => Ok(Datum::Int(found?.into())),
    }
}

fn format_type<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.args[0].is_null() {
        return Ok(Datum::Null);
    }
    let typmod = call.args[1].non_null().map(|typmod| typmod.int() as i32);
    Ok(call.new_text(&match (Type::format(oid(call), typmod), oid(call)) {
        (Some(name), _) => name,
        (None, 0) => "-".into(),
        (None, _) => "???".into(),
    }))
}

fn expand_array<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    let arena = call.arena;
    Ok(Box::new(
        nested::array_items(call.args[0])
            .zip(1..)
            .map(move |(item, place)| Ok(nested::row(arena, [item, Datum::Int(place)]))),
    ))
}
