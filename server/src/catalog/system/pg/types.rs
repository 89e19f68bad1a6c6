//! Types, collations and functions.

use std::collections::BTreeSet;

use wimble_planner::function::{Returns, Stability, UserFunction};
use wimble_sql::function::{Body, Function, Volatility};
use wimble_sql::session::OWNER_OID;
use wimble_sql::{Result, Type, Value};

use super::SystemTable;
use crate::auth::Securable;
use crate::catalog::functions::io_function_oid;
use crate::catalog::system::{Rows, row};
use crate::catalog::{Schema, Scope};
use crate::functions::{Definition, LANGUAGES};

const CATALOG: u32 = 11;
const DEFAULT_COLLATION: u32 = 100;
const C_COLLATION: u32 = 950;
const INTERNAL_TYPE: u32 = 2281;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "pg_type",
        "oid oid, typname name, typnamespace oid = 11, typowner oid = 10, typlen int2, typbyval bool, typtype char,
         typcategory char, typispreferred bool, typisdefined bool = t, typdelim char, typrelid oid = 0,
         typsubscript regproc = 0, typelem oid, typarray oid, typinput regproc, typoutput regproc,
         typreceive regproc, typsend regproc, typmodin regproc = 0, typmodout regproc = 0, typanalyze regproc = 0,
         typalign char, typstorage char, typnotnull bool = f, typbasetype oid = 0, typtypmod int4 = -1,
         typndims int4 = 0, typcollation oid, typdefaultbin text =?, typdefault text =?, typacl _text =?",
        types,
    )
    .with_oid(1247),
    SystemTable::new(
        "pg_collation",
        "oid oid, collname name, collnamespace oid = 11, collowner oid = 10, collprovider char,
         collisdeterministic bool = t, collencoding int4 = -1, collcollate text =?, collctype text =?,
         colllocale text =?, collicurules text =?, collversion text =?",
        |_| Ok(vec![row![DEFAULT_COLLATION, "default", "d"], row![C_COLLATION, "C", "c"]]),
    )
    .with_hidden("colliculocale text =?")
    .with_oid(3456),
    SystemTable::new(
        "pg_language",
        "oid oid, lanname name, lanowner oid = 10, lanispl bool = f, lanpltrusted bool = f, lanplcallfoid oid = 0,
         laninline oid = 0, lanvalidator oid = 0, lanacl _text =?",
        |_| Ok(LANGUAGES.iter().map(|(oid, name)| row![oid, name]).collect()),
    )
    .with_oid(2612),
    SystemTable::new(
        "pg_proc",
        "oid oid, proname name, pronamespace oid, proowner oid, prolang oid, procost float4 = 1,
         prorows float4 = 0, provariadic oid = 0, prosupport regproc = 0, prokind char, prosecdef bool = f,
         proleakproof bool = f, proisstrict bool, proretset bool, provolatile char, proparallel char = s,
         pronargs int2, pronargdefaults int2, prorettype oid, proargtypes _oid, proallargtypes _oid,
         proargmodes _char, proargnames _text, proargdefaults text =?, protrftypes _oid =?, prosrc text,
         probin text =?, prosqlbody text =?, proconfig _text =?, proacl _text =?",
        functions,
    )
    .with_oid(1255),
];

/// How PostgreSQL would store a type. Clients print it, and nothing else depends on it.
pub(super) struct Storage {
    pub by_value: bool,
    pub alignment: &'static str,
    pub strategy: &'static str,
    pub collation: u32,
}

impl Storage {
    pub fn of(ty: &Type) -> Self {
        let alignment = match ty.size() {
            _ if *ty == Type::Uuid => "c",
            1 | 64 | -2 => "c",
            2 => "s",
            8 | 16 => "d",
            _ => "i",
        };
        let strategy = match ty.size() {
            -1 if ty.is_numeric() => "m",
            -1 => "x",
            _ => "p",
        };
        let collation = match ty.leaf() {
            Type::Name => C_COLLATION,
            leaf if leaf.is_string() && *leaf != Type::InternalChar => DEFAULT_COLLATION,
            _ => 0,
        };
        Self { by_value: (1..=8).contains(&ty.size()), alignment, strategy, collation }
    }
}

/// PostgreSQL's names for the functions that read and write a type. Some drivers choose their decoders by them.
fn io_functions(ty: &Type) -> [String; 4] {
    use Type::*;
    let prefix = match ty {
        Array(_) => "array_".into(),
        _ if ty.is_datetime() || matches!(ty, Numeric | Uuid | Json | Jsonb | JsonPath | Row(_) | Void) => {
            ty.catalog_name() + "_"
        }
        _ => ty.catalog_name(),
    };
    ["in", "out", "recv", "send"].map(|job| format!("{prefix}{job}"))
}

pub fn io_function_names() -> BTreeSet<String> {
    Type::catalogued().flat_map(|ty| io_functions(&ty)).collect()
}

fn types(_: &Scope) -> Result<Rows> {
    let rows = Type::catalogued().map(|ty| {
        let kind = if matches!(ty.leaf(), Type::Row(_) | Type::Unknown | Type::Void) { "p" } else { "b" };
        let (category, preferred) = ty.category();
        let element = ty.element().map_or(0, Type::oid);
        let array =
            if matches!(ty, Type::Array(_) | Type::Unknown | Type::Void) { 0 } else { Type::array(ty.clone()).oid() };
        let Storage { by_value, alignment, strategy, collation } = Storage::of(&ty);
        [
            row![ty.oid(), ty.catalog_name(), ty.size(), by_value, kind, category, preferred, ",", element, array],
            io_functions(&ty).iter().flat_map(|name| row![io_function_oid(name)]).collect(),
            row![alignment, strategy, collation],
        ]
        .concat()
    });
    let pseudo = Type::PSEUDO.map(|(oid, name)| {
        row![oid, name.trim_matches('"'), 4, true, "p", "P", false, ",", 0, 0, 0, 0, 0, 0, "i", "p", 0]
    });
    Ok(rows.chain(pseudo).collect())
}

fn functions(scope: &Scope) -> Result<Rows> {
    let dialect = scope.settings.dialect();
    let callable = Function::documented().filter(|(_, function)| function.dialect.is_none_or(|only| only == dialect));
    let callable = callable.map(|(oid, function)| {
        let kind = match function.body {
            Body::Scalar(_) | Body::Set(_) => "f",
            Body::Aggregate(_) | Body::OrderedSet(_) => "a",
            Body::Window(_) => "w",
        };
        let (gives_set, volatile) =
            (matches!(function.body, Body::Set(_)), function.volatility == Volatility::Volatile);
        let parameters: Vec<_> = function.parameter_types().map(|(oid, _)| oid).collect();
        [
            row![
                oid,
                function.name,
                CATALOG,
                OWNER_OID,
                LANGUAGES[0].0,
                kind,
                function.strict,
                gives_set,
                if volatile { "v" } else { "s" }
            ],
            row![parameters.len(), function.defaults.len(), function.result_type().0, parameters],
            vec![Value::Null; 3],
            row![function.name],
        ]
        .concat()
    });
    let io = io_function_names().into_iter();
    let io = io.map(|name| {
        let head = row![io_function_oid(&name), name, CATALOG, OWNER_OID, LANGUAGES[0].0, "f", true, false, "s", 1, 0];
        [head, row![INTERNAL_TYPE, vec![INTERNAL_TYPE]], vec![Value::Null; 3], row![name]].concat()
    });
    let created = scope.listed_functions()?;
    Ok(callable.chain(io).chain(created.iter().map(|definition| created_function(definition, scope))).collect())
}

fn created_function(definition: &Definition, scope: &Scope) -> Vec<Value> {
    let UserFunction { oid, name, parameters, returns, strict, stability, .. } = &*definition.function;
    let schema = scope.schema_for(&definition.namespace).map(Schema::oid);
    let owner = scope.objects.grants(Securable::Created(*oid)).owner;
    let kind = if matches!(returns, Returns::Aggregate(_)) { "a" } else { "f" };
    let stability = match stability {
        Stability::Immutable => "i",
        Stability::Stable => "s",
        Stability::Volatile => "v",
    };
    let columns = if let Returns::Table(columns) = returns { &columns[..] } else { &[] };
    let inputs = parameters.iter().map(|it| (it.ty.oid(), "i", it.name.as_deref().unwrap_or_default()));
    let all = inputs.chain(columns.iter().map(|column| (column.ty.oid(), "t", &*column.name)));
    let (types, modes, names): (Vec<_>, Vec<_>, Vec<_>) = all.collect();
    let (is_table, is_named) = (!columns.is_empty(), names.iter().any(|name| !name.is_empty()));
    let defaults = parameters.iter().filter(|parameter| parameter.default.is_some()).count();
    [
        row![
            oid,
            name,
            schema,
            owner,
            definition.language_oid(),
            kind,
            strict,
            is_table || matches!(returns, Returns::Set(_))
        ],
        row![stability, parameters.len(), defaults, definition.result_oid(), types[..parameters.len()].to_vec()],
        row![is_table.then_some(&types), is_table.then_some(&modes), is_named.then_some(&names), definition.source()],
    ]
    .concat()
}
