//! The answers that catalog functions need from the session that calls them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use wimble_planner::parse::{Name, Quoting};
use wimble_sql::function::{Function, Routine};
use wimble_sql::privilege::{Object, Privilege};
use wimble_sql::session::{FunctionText, Session};
use wimble_sql::{Reg, Result, Type, bail, error, quote_ident, split_ident};

use super::relations::hashed_oid;
use super::system::io_function_names;
use super::{Schema, Scope};
use crate::database::{Namespace, Subject};
use crate::session::Interruption;

pub fn io_function_oid(name: &str) -> u32 {
    hashed_oid(&["", name])
}

/// Each function's name, and its name with the types of its parameters.
static FUNCTIONS: LazyLock<BTreeMap<u32, (String, String)>> = LazyLock::new(|| {
    let io = io_function_names().into_iter().map(|name| (io_function_oid(&name), (name.clone(), name + "(internal)")));
    io.chain(Function::documented().map(|(oid, function)| (oid, (function.name.into(), function.signature()))))
        .collect()
});

fn function_oid(scope: &Scope, text: &str, is_meant: impl Fn(&(String, String)) -> bool) -> Result<u32> {
    let created = scope.listed_functions()?.into_iter();
    let created: BTreeMap<_, _> =
        created.map(|it| (it.function.oid, (it.function.name.clone(), it.signature()))).collect();
    match FUNCTIONS.iter().chain(&created).filter(|(_, names)| is_meant(names)).collect::<Vec<_>>()[..] {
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
        self.backend.set(&self.objects, name, value, local)
    }

    fn searched_schemas(&self, implicit: bool) -> Vec<String> {
        let schemas = if implicit { self.search_path() } else { self.chosen_schemas() };
        schemas.iter().map(|schema| schema.name().into()).collect()
    }

    fn signal(&self, pid: i32, terminate: bool) -> Result<bool> {
        let why = if terminate { Interruption::Terminated } else { Interruption::Canceled };
        let Some(backend) = self.engine.backends.find(pid) else { return Ok(false) };
        if !self.rights.oversees(&backend) {
            self.rights.require_admin(if terminate { "terminate process" } else { "cancel query" })?;
        }
        backend.interrupt(why);
        Ok(true)
    }

    fn session_user(&self) -> String {
        self.settings.authorization().0.into()
    }

    fn system_user(&self) -> Option<&str> {
        self.backend.credential.system_user.as_deref()
    }

    fn role_oid(&self, name: &str) -> Result<u32> {
        self.backend.role_oid(&self.objects, name)
    }

    fn role_name(&self, oid: u32) -> Option<String> {
        Scope::role_name(self, oid)
    }

    fn has_privilege(&self, role: Option<u32>, object: Object, privilege: Privilege, to_pass_on: bool) -> Option<bool> {
        let rights = role.map_or_else(|| self.rights.clone(), |role| self.rights_of(role));
        let (is_possible, is_own) = match object {
            Object::Database => (true, rights.is_admin),
            Object::Schema(oid) | Object::Table(oid) => {
                let is_possible = match privilege {
                    Privilege::Insert | Privilege::Truncate | Privilege::Create => self.is_writable(oid),
                    Privilege::Update | Privilege::Delete | Privilege::References | Privilege::Trigger => false,
                    _ => true,
                };
                (is_possible, rights.holds(self.owner(oid)))
            }
        };
        Some(self.is_privileged(&rights, object, privilege)? && is_possible && (is_own || !to_pass_on))
    }

    fn has_role(&self, member: Option<u32>, group: u32, inherited: bool, to_pass_on: bool) -> bool {
        let member = member.unwrap_or(self.rights.role);
        self.rights_of(member).is_admin || !to_pass_on && self.objects.memberships(member, inherited).contains(&group)
    }

    fn blocking_pids(&self, pid: i32) -> Vec<i32> {
        self.engine.database.locks.blockers(pid)
    }

    fn name_of(&self, kind: Reg, oid: u32) -> Option<String> {
        match kind {
            Reg::Class => self.relation(oid).map(|(schema, name)| match self.is_visible(oid) {
                Some(true) => quote_ident(name),
                _ => format!("{}.{}", quote_ident(schema.name()), quote_ident(name)),
            }),
            Reg::Namespace => {
                self.schemas().find(|schema| schema.oid() == oid).map(|schema| quote_ident(schema.name()))
            }
            Reg::Proc | Reg::Procedure if !FUNCTIONS.contains_key(&oid) => self
                .objects
                .function(oid)
                .map(|it| if kind == Reg::Proc { quote_ident(&it.function.name) } else { it.signature() }),
            Reg::Proc => FUNCTIONS.get(&oid).map(|(name, _)| name.clone()),
            Reg::Procedure => FUNCTIONS.get(&oid).map(|(_, signature)| signature.clone()),
            Reg::Role => Scope::role_name(self, oid).map(|name| quote_ident(&name)),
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
            Reg::Proc => split().and_then(|(_, wanted, _)| function_oid(self, text, |(name, _)| *name == wanted)),
            Reg::Procedure => {
                signature(text).and_then(|wanted| function_oid(self, text, |(_, known)| *known == wanted))
            }
            Reg::Role => self.role_oid(&split()?.0),
            Reg::Type => match Type::PSEUDO.iter().find(|(_, name)| *name == text.trim_start_matches("pg_catalog.")) {
                Some((oid, _)) => Ok(*oid),
                None => Type::from_name(text).map(|ty| ty.oid()),
            },
        }
    }

    fn table_is_visible(&self, oid: u32) -> Option<bool> {
        self.is_visible(oid)
    }

    fn table_bytes(&self, oid: u32) -> Option<u64> {
        self.bytes(oid)
    }

    fn is_writable(&self, oid: u32) -> bool {
        let database = &self.engine.database;
        let is_writable = |namespace: Namespace| {
            namespace.workspace().is_none_or(|name| database.writable_root(name).is_some())
                || self.writable_mount(&namespace).is_some()
        };
        let table = self.objects.relation(oid).filter(|relation| relation.table().is_some());
        let schema = || self.all_schemas().find(|schema| schema.oid() == oid)?.namespace();
        table.map(|table| table.namespace.clone()).or_else(schema).is_some_and(is_writable)
    }

    fn view_definition(&self, oid: u32) -> Option<String> {
        Some(format!(" {};", self.objects.relation(oid).filter(|view| self.shows_created(view))?.view()?.text))
    }

    fn routine(&self, reference: &str) -> Result<Arc<dyn Routine>> {
        Ok(self.routine_for(reference)?)
    }

    fn function_text(&self, oid: u32, part: FunctionText) -> Option<String> {
        self.listed_functions().ok()?.into_iter().find(|it| it.function.oid == oid)?.text(part, self)
    }

    fn function_is_visible(&self, oid: u32) -> bool {
        let Some(created) = (!FUNCTIONS.contains_key(&oid)).then(|| self.objects.function(oid)).flatten() else {
            return true;
        };
        let name = Name { text: created.function.name.clone(), quoting: Quoting::Double };
        self.functions_within(&[name], None).is_ok_and(|visible| visible.iter().any(|it| it.function.oid == oid))
    }

    fn description(&self, oid: u32, column: i32) -> Option<String> {
        if column == 0
            && self.relation(oid).is_none()
            && let Some(schema) = self.schemas().find(|schema| schema.oid() == oid)
        {
            return self.objects.comments.get(&Subject::Schema(schema.namespace()?)).cloned();
        }
        let (descriptions, column) = (self.descriptions(oid), usize::try_from(column).ok()?);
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
