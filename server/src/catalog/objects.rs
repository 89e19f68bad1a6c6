//! The OIDs of schemas and tables, and the answers that catalog functions need.
//!
//! Unless a statement created the object, its OID is a hash of its name, so it is the same in every session and after a restart, with nothing stored.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::net::SocketAddr;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use wimble_planner::catalog::ColumnDefinition;
use wimble_planner::parse::{Name, Quoting};
use wimble_sql::function::Function;
use wimble_sql::session::{OWNER_OID, Session};
use wimble_sql::{Reg, Result, Type, bail, error, quote_ident, split_ident};
use wimble_storage::options::Hints;
use wimble_storage::plugin::Request;

use super::system::{SystemTable, io_function_names};
use super::{Schema, Scope};
use crate::database::{Namespace, Subject};
use crate::session::Interruption;

/// As in PostgreSQL, lower OIDs are for built-in objects.
const HASHED_OID_FIRST: u32 = 16_384;
/// It leaves room to step past a collision, and keeps OIDs positive for clients that read them as `integer`.
const HASHED_OID_COUNT: u32 = 1 << 30;

/// Every table at one moment.
pub(super) struct Relations {
    by_oid: BTreeMap<u32, Relation>,
}

struct Relation {
    /// Its place among [`Scope::schemas`].
    schema: usize,
    name: String,
    /// Whether its bare name finds it.
    visible: bool,
}

pub(super) fn hashed_oid(parts: &[&str]) -> u32 {
    let digest = Sha256::digest(parts.join("\0"));
    HASHED_OID_FIRST + u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) % HASHED_OID_COUNT
}

pub fn io_function_oid(name: &str) -> u32 {
    hashed_oid(&["", name])
}

impl Schema<'_> {
    pub fn oid(self) -> u32 {
        if let Schema::Created(oid, _) = self {
            return oid;
        }
        match self.name() {
            "pg_catalog" => 11,
            "public" => 2200,
            name => hashed_oid(&[name]),
        }
    }
}

impl Relations {
    /// A folder that cannot be listed has no tables, so that it does not break browsing.
    fn list(scope: &Scope) -> Self {
        let path = scope.search_path();
        let rank = |schema: Schema| path.iter().position(|searched| searched.name() == schema.name());
        let mut schemas: Vec<_> = scope.schemas().enumerate().collect();
        schemas.sort_by_key(|(_, schema)| rank(*schema));

        let (mut by_oid, mut bare_names) = (BTreeMap::new(), HashSet::new());
        for (index, schema) in schemas {
            let namespace = schema.namespace();
            for name in scope.tables(schema).unwrap_or_default() {
                let fixed = match (schema, &namespace) {
                    (Schema::System(schema), _) => {
                        schema.tables().find(|table| table.name == name).and_then(|it| it.oid)
                    }
                    (_, Some(namespace)) => scope.objects.relation_named(namespace, &name).map(|relation| relation.oid),
                    (_, None) => None,
                };
                let first = fixed.unwrap_or_else(|| hashed_oid(&[schema.name(), &name]));
                let oid =
                    (first..u32::MAX).find(|oid| !by_oid.contains_key(oid)).expect("there are more OIDs than tables");
                let visible = rank(schema).is_some() && bare_names.insert(name.clone());
                by_oid.insert(oid, Relation { schema: index, name, visible });
            }
        }
        Self { by_oid }
    }
}

impl Scope {
    /// Every table, with its OID. It opens no file.
    pub fn relations(&self) -> impl Iterator<Item = (u32, Schema<'_>, &str)> {
        self.by_oid().iter().map(|(&oid, relation)| (oid, self.schema_of(relation), relation.name.as_str()))
    }

    fn by_oid(&self) -> &BTreeMap<u32, Relation> {
        &self.relations.get_or_init(|| Relations::list(self)).by_oid
    }

    fn schema_of(&self, relation: &Relation) -> Schema<'_> {
        self.schemas().nth(relation.schema).expect("the schemas do not change")
    }

    /// The comments on a relation and its columns, each with the number of its column, or 0.
    pub fn descriptions(&self, oid: u32, schema: Schema, name: &str) -> Vec<(usize, &str)> {
        let subject = |column| match self.objects.relation(oid) {
            Some(_) => Subject::Created { oid, column },
            None => Subject::Files { workspace: schema.drill_name().into(), table: name.into(), column },
        };
        let (comments, columns) =
            (self.objects.comments.range(subject(None)..), LazyCell::new(|| self.columns(schema, name)));
        let own = comments.map_while(|(key, text)| match key {
            Subject::Created { column, .. } | Subject::Files { column, .. } if *key == subject(column.clone()) => {
                Some((column, text))
            }
            _ => None,
        });
        let number = |name: &String| Some(columns.iter().position(|column| column.name == *name)? + 1);
        own.filter_map(|(column, text)| Some((column.as_ref().map_or(Some(0), number)?, text.as_str()))).collect()
    }

    /// A table that cannot be read has no columns, so that one damaged file does not break browsing.
    pub fn columns(&self, schema: Schema, table: &str) -> Vec<ColumnDefinition> {
        let name = Name { text: table.into(), quoting: Quoting::Double };
        let created = self.created_named(schema, &name).filter(|relation| self.engine.database.is_intact(relation.oid));
        let fields = match (created, schema) {
            (Some(relation), _) => return relation.columns.to_vec(),
            (None, Schema::System(schema)) => schema.table_named(&name).map(SystemTable::fields),
            (None, Schema::Files(name_of_workspace, workspace)) => {
                let request = Request { hints: Hints { preview_rows: Some(0), ..Hints::default() }, ..self.request() };
                let source = self.open_files(name_of_workspace, workspace, &name, &request).ok().flatten();
                source.map(|source| source.fields()[..source.visible_fields()].to_vec())
            }
            (None, Schema::Created(..)) => None,
        };
        fields.into_iter().flatten().map(|field| ColumnDefinition::new(field.name, field.ty)).collect()
    }

    fn relation_oid(&self, schema: Option<Schema>, name: &str) -> Option<u32> {
        let is_in_schema = |relation: &Relation| {
            schema.map_or(relation.visible, |schema| schema.name() == self.schema_of(relation).name())
        };
        self.by_oid().iter().find(|(_, relation)| relation.name == name && is_in_schema(relation)).map(|(&oid, _)| oid)
    }
}

/// Each function's name, and its name with the types of its parameters.
static FUNCTIONS: LazyLock<BTreeMap<u32, (String, String)>> = LazyLock::new(|| {
    let io = io_function_names().into_iter().map(|name| (io_function_oid(&name), (name.clone(), name + "(internal)")));
    io.chain(Function::documented().map(|(oid, function)| (oid, (function.name.into(), function.signature()))))
        .collect()
});

fn function_oid(text: &str, is_meant: impl Fn(&(String, String)) -> bool) -> Result<u32> {
    match FUNCTIONS.iter().filter(|(_, names)| is_meant(names)).collect::<Vec<_>>()[..] {
        [(oid, _)] => Ok(*oid),
        [] => Err(error!(UNDEFINED_FUNCTION, "function \"{text}\" does not exist")),
        _ => Err(error!(AMBIGUOUS_FUNCTION, "more than one function named \"{text}\"")),
    }
}

/// Respells `lower( TEXT )` as [`Function::signature`] has it.
fn signature(text: &str) -> Result<String> {
    let Some((name, types)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) else {
        bail!(INVALID_TEXT_REPRESENTATION, "expected a list of types in parentheses");
    };
    let types = types.trim().split_terminator(',').map(|ty| Type::from_name(ty).map(|ty| ty.name()));
    let name = split_ident(name, true)?.pop().unwrap_or_default();
    Ok(format!("{name}({})", types.collect::<Result<Vec<_>>>()?.join(",")))
}

impl Session for Scope {
    fn pid(&self) -> i32 {
        self.backend.pid
    }

    fn setting(&self, name: &str) -> Result<String> {
        self.backend.settings.lock().show(name).map(String::from)
    }

    fn change_setting(&self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        self.backend.settings.lock().set(name, value, local)
    }

    fn searched_schemas(&self, implicit: bool) -> Vec<String> {
        let schemas = if implicit { self.search_path() } else { self.chosen_schemas() };
        schemas.iter().map(|schema| schema.name().into()).collect()
    }

    fn signal(&self, pid: i32, terminate: bool) -> bool {
        let why = if terminate { Interruption::Terminated } else { Interruption::Canceled };
        self.engine.backends.find(pid).map(|backend| backend.interrupt(why)).is_some()
    }

    fn blocking_pids(&self, pid: i32) -> Vec<i32> {
        self.engine.database.locks.blockers(pid)
    }

    fn check_interrupted(&self) -> Result<()> {
        self.backend.check_interrupted()
    }

    fn name_of(&self, kind: Reg, oid: u32) -> Option<String> {
        match kind {
            Reg::Class => self.by_oid().get(&oid).map(|relation| match relation.visible {
                true => quote_ident(&relation.name),
                false => format!("{}.{}", quote_ident(self.schema_of(relation).name()), quote_ident(&relation.name)),
            }),
            Reg::Namespace => {
                self.schemas().find(|schema| schema.oid() == oid).map(|schema| quote_ident(schema.name()))
            }
            Reg::Proc => FUNCTIONS.get(&oid).map(|(name, _)| name.clone()),
            Reg::Procedure => FUNCTIONS.get(&oid).map(|(_, signature)| signature.clone()),
            Reg::Role => (oid == OWNER_OID).then(|| quote_ident(&self.backend.user)),
            Reg::Type => Type::format(oid, None),
        }
    }

    fn oid_of(&self, kind: Reg, text: &str) -> Result<u32> {
        let split = || {
            let mut parts = split_ident(text, true).map_err(|_| error!(INVALID_NAME, "invalid name syntax"))?;
            Ok((parts.join("."), parts.pop().unwrap_or_default(), parts.join(".")))
        };
        match kind {
            Reg::Class => split().and_then(|(whole, name, schema)| {
                let schema = (!schema.is_empty()).then(|| self.existing_schema(&schema)).transpose();
                schema
                    .ok()
                    .and_then(|schema| self.relation_oid(schema, &name))
                    .ok_or_else(|| error!(UNDEFINED_TABLE, "relation \"{whole}\" does not exist"))
            }),
            Reg::Namespace => Ok(self.existing_schema(&split()?.0)?.oid()),
            Reg::Proc => split().and_then(|(_, wanted, _)| function_oid(text, |(name, _)| *name == wanted)),
            Reg::Procedure => signature(text).and_then(|wanted| function_oid(text, |(_, known)| *known == wanted)),
            Reg::Role if split()?.0 == self.backend.user => Ok(OWNER_OID),
            Reg::Role => Err(error!(UNDEFINED_OBJECT, "role \"{text}\" does not exist")),
            Reg::Type if let Some((oid, _)) = Type::PSEUDO.iter().find(|(_, name)| *name == text) => Ok(*oid),
            Reg::Type => Type::from_name(text).map(|ty| ty.oid()),
        }
    }

    fn table_is_visible(&self, oid: u32) -> Option<bool> {
        self.by_oid().get(&oid).map(|relation| relation.visible)
    }

    fn table_bytes(&self, oid: u32) -> Option<u64> {
        if let Some(created) = self.objects.relation(oid) {
            return Some(created.parts().iter().map(|part| part.bytes + part.copy_bytes.unwrap_or(0)).sum());
        }
        let relation = self.by_oid().get(&oid)?;
        match self.schema_of(relation) {
            Schema::Files(_, workspace) => {
                Some(workspace.files(&relation.name).ok()?.iter().map(|file| file.size()).sum())
            }
            _ => Some(0),
        }
    }

    fn is_writable(&self, oid: u32) -> bool {
        let database = &self.engine.database;
        let is_writable =
            |namespace: Namespace| namespace.workspace().is_none_or(|name| database.writable_root(name).is_some());
        let table = self.objects.relation(oid).filter(|relation| relation.table().is_some());
        let schema = || self.schemas().find(|schema| schema.oid() == oid)?.namespace();
        table.map(|table| table.namespace.clone()).or_else(schema).is_some_and(is_writable)
    }

    fn view_definition(&self, oid: u32) -> Option<String> {
        Some(format!(" {};", self.objects.relation(oid)?.view()?.text))
    }

    fn description(&self, oid: u32, column: i32) -> Option<String> {
        let (class, column) = (self.by_oid().get(&oid), usize::try_from(column).ok()?);
        let Some(relation) = class else {
            let schema = self.schemas().find(|schema| schema.oid() == oid).filter(|_| column == 0)?;
            return self.objects.comments.get(&Subject::Schema(schema.namespace()?)).cloned();
        };
        let descriptions = self.descriptions(oid, self.schema_of(relation), &relation.name);
        descriptions.into_iter().find(|(number, _)| *number == column).map(|(_, text)| text.into())
    }

    fn temporary_schema_oid(&self) -> Option<u32> {
        self.temporary_schema().map(Schema::oid)
    }

    fn is_other_temporary_schema(&self, oid: u32) -> bool {
        self.is_others_temporary(oid)
    }

    fn database_bytes(&self) -> u64 {
        self.relations().filter_map(|(oid, ..)| self.table_bytes(oid)).sum()
    }

    fn server_start(&self) -> i64 {
        self.engine.started
    }

    fn addresses(&self) -> Option<[SocketAddr; 2]> {
        self.backend.addresses
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "session {}", self.backend.pid)
    }
}
