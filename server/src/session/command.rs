//! What each kind of statement does, and what columns it gives.

use std::sync::Arc;

use wimble_planner::bind::{self, Parameters};
use wimble_planner::parse::{Discard, SettingScope, Statement, StatementOption, ast};
use wimble_sql::io::parse_bool;
use wimble_sql::{Dialect, Field, Result, SqlError, Type, Value, bail, error};

use super::copy::Direction;
use super::cursor::Cursor;
use super::portal::{Tag, Traits};
use super::transaction::outside_block;
use super::write::Load;
use super::{CopyFormat, Heading, Session, drill, explain};
use crate::catalog::row;
use crate::profiles::State;
use crate::settings;

pub(super) enum Reply {
    Empty,
    Done(String),
    Rows(Cursor, Tag),
    Copy(Cursor, CopyFormat),
    Load(Arc<Load>),
    Backup,
    Restore,
}

/// The types of the parameters, and the columns if there are rows.
pub(super) type Description = (Vec<Type>, Option<Heading>);

impl Session {
    pub(super) fn describe(&mut self, statement: &Statement, types: &[Type]) -> Result<Description> {
        self.check_not_failed(statement)?;
        let fields = match statement {
            Statement::Query(query) => {
                let bound = self.bind_query(query, Parameters::Types(types))?;
                let heading = bound.heading();
                return Ok((bound.parameter_types, Some(heading)));
            }
            Statement::Declare { query, .. } | Statement::CopyOut { query, .. } => {
                return Ok((self.bind_query(query, Parameters::Types(types))?.parameter_types, None));
            }
            Statement::Explain { statement, options } => {
                return Ok((self.describe(statement, types)?.0, Some(explain::fields(options)?.into())));
            }
            Statement::Submit(json) => Some(self.read_plan(json)?.heading),
            Statement::Set { scope, name, .. } => {
                self.replies_as_drill(*scope, Some(name)).then(|| drill::summary_fields().into())
            }
            Statement::Reset { scope, name } => {
                self.replies_as_drill(*scope, name.as_deref()).then(|| drill::summary_fields().into())
            }
            Statement::Show(name) => Some(self.show(name.as_deref())?.fields),
            Statement::Execute { name, .. } => self.prepared(name)?.fields.clone(),
            Statement::Fetch { cursor, skip: false, .. } => {
                self.cursor(cursor).ok().map(|cursor| cursor.fields.clone())
            }
            Statement::Write(write) => match self.describe_write(write, types)? {
                Some(description) => return Ok(description),
                None => self.drill_fields(write).map(Heading::from),
            },
            Statement::Drill(statement) => Some(drill::fields(statement).into()),
            Statement::Unsupported(what) => return Err(refusal(what)),
            _ => None,
        };
        Ok((types.iter().map(|ty| if *ty == Type::Unknown { Type::Text } else { ty.clone() }).collect(), fields))
    }

    /// Runs a command, or plans a query.
    pub(super) fn start(&mut self, statement: &Statement, arguments: &[(Type, Value)]) -> Result<Reply> {
        self.check_not_failed(statement)?;
        self.backend.check_interrupted()?;
        self.backend.activity.lock().statements += 1;
        self.begin_implicitly();
        self.enter(if let Statement::Query(_) = statement { State::Planning } else { State::Running });
        let tag = match statement {
            Statement::Query(query) => {
                return Ok(Reply::Rows(self.open_cursor(query, arguments)?, Tag::Counted("SELECT")));
            }
            Statement::Explain { options, statement } => {
                return Ok(Reply::Rows(self.explain(statement, options, arguments)?, Tag::Plain("EXPLAIN")));
            }
            Statement::Submit(json) => {
                let planned = self.read_plan(json)?;
                return Ok(Reply::Rows(self.cursor_of(planned), Tag::Counted("SELECT")));
            }
            Statement::CopyOut { query, options } => {
                let cursor = self.open_cursor(query, arguments)?;
                cursor.allow_all_rows();
                let format = CopyFormat::new(options, &cursor.fields, Direction::Out)?;
                return Ok(Reply::Copy(cursor, format));
            }
            Statement::Set { scope, name, values } => {
                return self.change_setting("SET", *scope, Some(name), settings::join_values(name, values)?.as_deref());
            }
            Statement::Reset { scope, name } => return self.change_setting("RESET", *scope, name.as_deref(), None),
            Statement::Show(name) => return Ok(Reply::Rows(self.show(name.as_deref())?, Tag::Plain("SHOW"))),
            Statement::Discard(what) => self.discard(*what)?,
            Statement::Transaction(command) => self.control_transaction(command)?,
            Statement::Prepare { name, types, statement } => {
                self.add_statement(name.clone(), Some(Statement::clone(statement)), None, types)?;
                "PREPARE"
            }
            Statement::Execute { name, arguments } => {
                let (prepared, arguments) = (self.prepared(name)?, self.evaluate_arguments(name, arguments)?);
                prepared.check_executable()?;
                return self.start_prepared(&prepared, &arguments);
            }
            Statement::Deallocate(Some(name)) => {
                self.prepared(name)?;
                self.close_statement(name);
                "DEALLOCATE"
            }
            Statement::Deallocate(None) => {
                self.statements.clear();
                "DEALLOCATE ALL"
            }
            Statement::Declare { name, binary, scroll, hold, query } => {
                if !hold && !self.begin_implicitly().is_block {
                    return Err(outside_block("DECLARE CURSOR"));
                }
                let cursor = self.open_cursor(query, arguments)?;
                self.declare(name.clone(), cursor, Traits { hold: *hold, binary: *binary, scroll: *scroll })?;
                "DECLARE CURSOR"
            }
            Statement::Fetch { cursor, direction, skip } => {
                let mut cursor = self.cursor(cursor)?.towards(*direction)?;
                return Ok(match skip {
                    true => Reply::Done(format!("MOVE {}", cursor.fetch(None, |_| Ok(()))?)),
                    false => Reply::Rows(cursor, Tag::Counted("FETCH")),
                });
            }
            Statement::Close(Some(name)) => {
                self.cursor(name)?;
                self.close_portal(name);
                "CLOSE CURSOR"
            }
            Statement::Close(None) => {
                self.portals.clear();
                "CLOSE CURSOR ALL"
            }
            Statement::Write(write) => return self.write(write, arguments),
            // There are no dead rows, and a query gathers the statistics that it lacks. This only does so early.
            Statement::Maintain { is_vacuum, tables } => {
                tables.iter().try_for_each(|table| self.catalog().gather_statistics(table))?;
                if *is_vacuum { "VACUUM" } else { "ANALYZE" }
            }
            Statement::Storage { name, action } => self.manage_storage(name, action)?,
            Statement::Backup { takes_last_known } => return self.start_backup(*takes_last_known),
            Statement::Restore => return self.start_restore(),
            // No session can listen, so there is nothing to undo.
            Statement::Unlisten => "UNLISTEN",
            Statement::DropNode(address) => {
                self.backend.require_admin("drop a node")?;
                self.refuse_in_block("ALTER CLUSTER")?;
                let alone = || error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "this server is not in a cluster");
                self.engine.cluster.get().ok_or_else(alone)?.remove(address)?;
                "ALTER CLUSTER"
            }
            Statement::Drill(statement) => {
                let rows = self.run_drill(statement)?;
                return Ok(Reply::Rows(self.table(drill::fields(statement), rows), Tag::Counted("SELECT")));
            }
            Statement::Unsupported(what) => return Err(refusal(what)),
        };
        Ok(Reply::Done(tag.into()))
    }

    pub(super) fn table(&self, fields: Vec<Field>, rows: Vec<Vec<Value>>) -> Cursor {
        Cursor::of_values(fields.into(), rows, self.env())
    }

    /// The arguments of `EXECUTE name(…)`.
    pub(super) fn evaluate_arguments(&mut self, name: &str, arguments: &[ast::Expr]) -> Result<Vec<(Type, Value)>> {
        let types = &self.prepared(name)?.parameter_types;
        if arguments.len() != types.len() {
            return Err(error!(SYNTAX_ERROR, "wrong number of parameters for prepared statement \"{name}\"")
                .detail(format!("Expected {} parameters but got {}.", types.len(), arguments.len())));
        }
        let catalog = self.catalog();
        let evaluate = |(expr, ty): (_, &Type)| Ok((ty.clone(), bind::constant(expr, ty, &catalog, &catalog.env)?));
        arguments.iter().zip(types).map(evaluate).collect()
    }

    /// With no name it resets every setting, and with no value it resets one.
    fn change_setting(
        &mut self,
        command: &'static str,
        scope: SettingScope,
        name: Option<&str>,
        value: Option<&str>,
    ) -> Result<Reply> {
        match scope {
            SettingScope::AlterSystem => self.alter_system(name, value)?,
            SettingScope::Transaction => self.warn_outside_block("SET LOCAL"),
            SettingScope::AlterSession => name.map_or(Ok(()), settings::check_known)?,
            SettingScope::Session => {}
        }
        match name {
            _ if scope == SettingScope::AlterSystem => {}
            Some(name) => self.set(name, value, scope == SettingScope::Transaction)?,
            None if self.replies_as_drill(scope, name) => self.backend.settings.lock().reset_drill_options(),
            None => self.backend.settings.lock().reset_all(),
        }
        if !self.replies_as_drill(scope, name) {
            return Ok(Reply::Done(if scope == SettingScope::AlterSystem { "ALTER SYSTEM" } else { command }.into()));
        }
        let summary = drill::summary(format!("{} updated.", name.unwrap_or("ALL")));
        Ok(Reply::Rows(self.table(drill::summary_fields(), summary), Tag::Counted("SELECT")))
    }

    fn alter_system(&mut self, name: Option<&str>, value: Option<&str>) -> Result<()> {
        self.backend.require_admin("use ALTER SYSTEM")?;
        self.refuse_in_block("ALTER SYSTEM")?;
        let database = &self.engine.database;
        database.commit(settings::alter_system(&database.latest(), name, value)?)?;
        self.backend.settings.lock().follow(&database.latest())
    }

    /// Drill's clients expect a row from a change of one of its options, and PostgreSQL's expect none.
    fn replies_as_drill(&self, scope: SettingScope, name: Option<&str>) -> bool {
        let is_drills_dialect = || self.backend.settings.lock().dialect() == Dialect::Drill;
        scope == SettingScope::AlterSession || name.map_or_else(is_drills_dialect, settings::is_drill_option)
    }

    pub(super) fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        if name.eq_ignore_ascii_case("transaction_isolation")
            && self.begin_implicitly().has_read
            && value != self.backend.settings.lock().transaction_modes().isolation
        {
            bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION ISOLATION LEVEL must be called before any query");
        }
        if name.eq_ignore_ascii_case("transaction_read_only")
            && self.begin_implicitly().has_read
            && self.backend.settings.lock().is_on("transaction_read_only")
            && value.and_then(parse_bool) != Some(true)
        {
            bail!(ACTIVE_SQL_TRANSACTION, "transaction read-write mode must be set before any query");
        }
        self.backend.set(&self.objects(), name, value, local)
    }

    fn show(&self, name: Option<&str>) -> Result<Cursor> {
        let settings = self.backend.settings.lock().clone();
        let (names, rows) = match name {
            Some(name) => (vec![settings::spelling(name)], vec![row![settings.show(name)?]]),
            None => {
                let rows = settings.all().map(|(setting, value)| row![setting.name, value, setting.description]);
                (vec!["name", "setting", "description"], rows.collect())
            }
        };
        Ok(self.table(names.into_iter().map(|name| Field::new(name, Type::Text)).collect(), rows))
    }

    fn discard(&mut self, what: Discard) -> Result<&'static str> {
        Ok(match what {
            Discard::All => {
                self.refuse_in_block("DISCARD ALL")?;
                self.portals.clear();
                self.statements.clear();
                self.discard_temporary()?;
                self.backend.settings.lock().reset_authorization();
                self.backend.settings.lock().reset_all();
                "DISCARD ALL"
            }
            Discard::Plans => {
                self.engine.executor.discard_code();
                "DISCARD PLANS"
            }
            // There are none.
            Discard::Sequences => "DISCARD SEQUENCES",
            Discard::Temporary => self.discard_temporary().map(|()| "DISCARD TEMP")?,
        })
    }
}

fn refusal(what: &str) -> SqlError {
    match what {
        "UPDATE" | "DELETE" | "MERGE" => {
            SqlError::unsupported(what).hint("Rows are only added. Make the table again, with CREATE TABLE AS.")
        }
        _ => SqlError::unsupported(what),
    }
}

/// An option of `EXPLAIN` or `COPY` that is on if it stands alone.
pub(super) fn switch(option: &StatementOption) -> Result<bool> {
    match option.values.as_slice() {
        [] => Some(true),
        [value] => parse_bool(value),
        _ => None,
    }
    .ok_or_else(|| error!(SYNTAX_ERROR, "{} requires a Boolean value", option.name))
}
