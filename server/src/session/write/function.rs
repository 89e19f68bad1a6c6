//! `CREATE FUNCTION` and `DROP FUNCTION`, and the same for aggregates.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use wimble_planner::bind;
use wimble_planner::function::{Body, Returns, Stability, UserFunction, signature};
use wimble_planner::parse::{CreateFunction, DropFunctions, Name};
use wimble_sql::function::{Param, overloads};
use wimble_sql::session::OWNER_OID;
use wimble_sql::{Result, SqlError, SqlState, Type, bail, error};

use super::edit::{Edit, last};
use crate::auth::Securable;
use crate::catalog::dotted;
use crate::database::{Mode, Namespace, Relation, Source, View};
use crate::functions::{CODE_BYTES_MAX, Definition, OIDS, Routine};

impl<'a> Edit<'a> {
    pub(super) fn create_function(&mut self, create: &CreateFunction) -> Result<()> {
        let CreateFunction { name, or_replace, parameters, returns, strict, stability, body, code } = create.clone();
        let namespace = self.namespace_to_create_in(&name, false)?;
        if namespace.is_temporary() {
            return Err(SqlError::unsupported("a temporary function"));
        }
        let (scope, env, name) = (self.scope, &self.catalog.env, last(&name).identifier());
        if !matches!(body, Body::Sql { .. }) {
            scope.rights.require_admin("add a function that runs code")?;
        }
        scope.engine.database.check_owned()?;
        self.lock_functions(&namespace, &name);
        let code = code.map(|code| self.read_code(&code, &body)).transpose()?;

        let mut oids = std::iter::repeat_with(|| rand::random_range(OIDS));
        let oid = oids.find(|oid| scope.objects.function(*oid).is_none()).expect("it has no end");
        // JSON holds any integer of 53 bits exactly.
        let revision = rand::random::<u64>() >> 11;
        let mut function =
            UserFunction { oid, revision, name, parameters, returns, strict, stability: Stability::Volatile, body };
        let mut others = scope.objects.functions_named(&function.name)?;
        let is_same =
            |old: &mut Arc<Definition>| old.namespace == namespace && old.function.has_parameters_of(&function);
        let replaced = others.extract_if(.., is_same).next();
        if let Some(old) = replaced {
            if !or_replace {
                bail!(DUPLICATE_FUNCTION, "function \"{}\" already exists with same argument types", function.name);
            }
            scope.require_owner(old.function.oid, "function", &function.name)?;
            check_replaces(&old, &function)?;
            function.oid = old.function.oid;
        } else {
            self.set_function_owner(oid, scope.rights.role);
        }

        let trial = Definition::new(namespace.clone(), function.clone(), Vec::new(), code.as_deref());
        bind::check_function(&trial.function, scope.settings.is_on("check_function_bodies"), self.catalog, env)?;
        function.stability = stability.unwrap_or(Routine::new(trial, "", scope).check(env)?);
        let types: Vec<_> = function.parameter_types().cloned().map(Param::Is).collect();
        if overloads(&function.name, env.dialect)
            .any(|built_in| built_in.get().params == types || function.returns == Returns::Inferred)
        {
            let (name, schema) = (&function.name, scope.schema_for(&namespace).map_or("", |schema| schema.name()));
            self.notice(format!("a built-in function may hide {name}; call it as {schema}.{name}"));
        }
        let name = function.name.clone();
        others.push(Definition::new(namespace, function, self.catalog.named_sources(), code.as_deref()));
        self.changes.push(scope.objects.define_functions(&name, others));
        Ok(())
    }

    /// No table's name has a NUL.
    fn lock_functions(&mut self, namespace: &Namespace, name: &str) {
        self.lock_name(None, &format!("\0{name}"));
        if let Namespace::Created(oid) = namespace {
            self.lock(*oid, Mode::Shared);
        }
    }

    /// `text` is WebAssembly's text format, the bytes in Base64 or as `bytea` spells them, or the path of a file.
    fn read_code(&self, text: &str, body: &Body) -> Result<Vec<u8>> {
        let is_wasm = matches!(body, Body::Wasm { .. });
        let (kind, magic, magic_in_base64) =
            if is_wasm { ("module", b"\0asm", "AGFzb") } else { ("jar", b"PK\x03\x04", "UEsDB") };
        let invalid =
            |problem: &dyn std::fmt::Display| error!(INVALID_FUNCTION_DEFINITION, "invalid {kind}: {problem}");
        let compact = || text.replace(char::is_whitespace, "");
        let bytes = match text.trim_start() {
            source if is_wasm && source.starts_with(['(', ';']) => return Ok(text.into()),
            digits if digits.starts_with("\\x") => hex::decode(&compact()[2..]).map_err(|error| invalid(&error))?,
            digits if digits.starts_with(magic_in_base64) => {
                BASE64_STANDARD.decode(compact()).map_err(|error| invalid(&error))?
            }
            _ => self.read_code_file(text.strip_prefix("file://").unwrap_or(text))?,
        };
        if !bytes.starts_with(magic) {
            return Err(invalid(&"it does not start as one does"));
        }
        if bytes.len() > CODE_BYTES_MAX {
            let error =
                error!(PROGRAM_LIMIT_EXCEEDED, "the {kind} is larger than the limit of {} MB", CODE_BYTES_MAX >> 20);
            return Err(if is_wasm {
                error
            } else {
                error.hint("Put it in --hive-classpath, and leave out USING JAR.")
            });
        }
        Ok(bytes)
    }

    fn read_code_file(&self, path: &str) -> Result<Vec<u8>> {
        if path.contains("://") {
            return Err(SqlError::unsupported("reading code from a URL").hint("Give the path of a file on the server."));
        }
        let (full, mut bytes) = (self.scope.engine.served_dir.join(path), Vec::new());
        // Opening a pipe would wait for ever.
        if !full.is_file() {
            return Err(error!(UNDEFINED_FILE, "there is no file \"{path}\"")
                .hint("The path is on the server, and starts at the served folder."));
        }
        let read = File::open(full).and_then(|file| file.take(CODE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|error| error!(IO_ERROR, "could not read \"{path}\": {error}"))
    }

    pub(super) fn drop_functions(&mut self, drop: &DropFunctions) -> Result<()> {
        let mut dropped = Vec::<Arc<Definition>>::new();
        for (name, types) in &drop.functions {
            match self.function_to_drop(name, types.as_deref(), drop.is_aggregate) {
                Err(error) if matches!(error.state, SqlState::UNDEFINED_FUNCTION | SqlState::INVALID_SCHEMA_NAME) => {
                    self.skip_or_fail(drop.if_exists, error)?
                }
                found => {
                    let function = &dropped.push_mut(found?).function;
                    self.scope.require_owner(function.oid, "function", &function.name)?;
                }
            }
        }
        self.drop_with_dependents(&dropped, drop.cascade)
    }

    fn function_to_drop(&self, name: &[Name], types: Option<&[Type]>, is_aggregate: bool) -> Result<Arc<Definition>> {
        if let [qualifier @ .., _] = name
            && !qualifier.is_empty()
        {
            self.scope.existing_schema(&dotted(qualifier))?;
        }
        let mut found = self.scope.functions_within(name, None)?;
        found.retain(|it| types.is_none_or(|types| it.function.parameter_types().eq(types)));
        let (kind, written) = (if is_aggregate { "aggregate" } else { "function" }, dotted(name));
        match (&found[..], types) {
            ([only], _) if matches!(only.function.returns, Returns::Aggregate(_)) == is_aggregate => Ok(only.clone()),
            ([only], _) if is_aggregate => {
                bail!(WRONG_OBJECT_TYPE, "function {} is not an aggregate", only.signature())
            }
            ([_], _) => Err(error!(WRONG_OBJECT_TYPE, "\"{written}\" is an aggregate function")
                .hint("Use DROP AGGREGATE to drop aggregate functions.")),
            ([], Some(types)) => bail!(UNDEFINED_FUNCTION, "{kind} {} does not exist", signature(&written, types)),
            ([], None) => bail!(UNDEFINED_FUNCTION, "could not find a function named \"{written}\""),
            _ => Err(error!(AMBIGUOUS_FUNCTION, "function name \"{written}\" is not unique")
                .hint("Specify the argument list to select the function unambiguously.")),
        }
    }

    /// Removes the functions, and gives the views that call them, each with the function that it calls.
    pub(super) fn remove_functions(&mut self, dropped: &[Arc<Definition>]) -> Result<Vec<(&'a Arc<Relation>, String)>> {
        let (objects, mut callers) = (&self.scope.objects, Vec::new());
        for name in BTreeSet::from_iter(dropped.iter().map(|it| &it.function.name)) {
            let mut kept = objects.functions_named(name)?;
            kept.retain(|it| dropped.iter().all(|gone| gone.function.oid != it.function.oid));
            self.changes.push(objects.define_functions(name, kept));
        }
        for (oid, definition) in BTreeMap::from_iter(dropped.iter().map(|it| (it.function.oid, it))) {
            self.lock_functions(&definition.namespace, &definition.function.name);
            self.lock(oid, Mode::Exclusive);
            self.set_function_owner(oid, OWNER_OID);
            let calls = |view: &View| view.sources.iter().any(|(_, source)| *source == Source::Function(oid));
            let namespaces = self.scope.all_schemas().filter_map(|schema| schema.namespace());
            let relations = namespaces.flat_map(|namespace| objects.relations_in(namespace));
            let views = relations.filter(|relation| relation.view().is_some_and(calls));
            callers.extend(views.map(|view| (view, format!("function {}", definition.signature()))));
        }
        Ok(callers)
    }

    fn set_function_owner(&mut self, oid: u32, owner: u32) {
        self.changes.extend(self.scope.objects.change_grants(Securable::Created(oid), |grants| grants.owner = owner));
    }
}

/// Views and other functions rely on these.
fn check_replaces(old: &Definition, new: &UserFunction) -> Result<()> {
    let is_aggregate = |function: &UserFunction| matches!(function.returns, Returns::Aggregate(_));
    if is_aggregate(&old.function) != is_aggregate(new) {
        bail!(WRONG_OBJECT_TYPE, "cannot change routine kind");
    }
    let pairs = || old.function.parameters.iter().zip(&new.parameters);
    let problem = if old.function.returns != new.returns {
        "cannot change return type of existing function".into()
    } else if let Some(name) = pairs().find_map(|(old, new)| old.name.as_ref().filter(|_| old.name != new.name)) {
        format!("cannot change name of input parameter \"{name}\"")
    } else if pairs().any(|(old, new)| old.default.is_some() && new.default.is_none()) {
        "cannot remove parameter defaults from existing function".into()
    } else {
        return Ok(());
    };
    let kind = if is_aggregate(new) { "AGGREGATE" } else { "FUNCTION" };
    Err(error!(INVALID_FUNCTION_DEFINITION, "{problem}").hint(format!("Use DROP {kind} {} first.", old.signature())))
}
