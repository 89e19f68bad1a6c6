//! The statements that write. Each first works out an [`Edit`], under the locks that it asks for.

mod alter;
mod copy;
mod create;
mod drop;
mod edit;
mod files;
mod function;
mod grant;
mod insert;
mod role;
mod temporary;
mod view;

use wimble_planner::bind::Parameters;
use wimble_planner::parse::{Content, CreateTable, Write};
use wimble_sql::{Dialect, Field, Result, SqlError, Type, Value, bail};

pub use self::copy::{CopyInput, Input, Load};
use self::edit::{Edit, SKIPPING};
use super::command::{Description, Reply};
use super::portal::Tag;
use super::{Session, drill};
use crate::catalog::{dotted, row, system};

impl Session {
    /// Gives `None` for the types if the statement has no parameters to infer.
    pub(super) fn describe_write(&mut self, write: &Write, types: &[Type]) -> Result<Option<Description>> {
        let bound = match write {
            Write::Insert(insert) => {
                let catalog = self.catalog();
                let table = Edit::new(&catalog).table_to_fill(&insert.table, "insert into")?;
                let mut bound = self.bind_insert(insert, &table, Parameters::Types(types))?;
                bound.fields.drain(..table.columns.len());
                let fields = (!bound.fields.is_empty()).then(|| bound.fields.into());
                return Ok(Some((bound.parameter_types, fields)));
            }
            Write::CreateTable(CreateTable { content: Content::Query { query, .. }, .. }) => {
                self.bind_table_query(query, Parameters::Types(types))?.0
            }
            _ => return Ok(None),
        };
        Ok(Some((bound.parameter_types, self.drill_fields(write).map(Into::into))))
    }

    /// In Drill's dialect, the statements that Drill has reply with a row.
    pub(super) fn drill_fields(&self, write: &Write) -> Option<Vec<Field>> {
        let is_drill = self.backend.settings.lock().dialect() == Dialect::Drill;
        match write {
            Write::CreateTable(CreateTable { content: Content::Query { .. }, .. }) if is_drill => {
                Some(system::fields("Fragment text, Number of records written int8"))
            }
            Write::CreateView(_) | Write::Drop { .. } if is_drill => Some(drill::summary_fields()),
            Write::DeclareColumns { .. } | Write::UndeclareColumns { .. } => Some(drill::summary_fields()),
            _ => None,
        }
    }

    pub(super) fn write(&mut self, write: &Write, arguments: &[(Type, Value)]) -> Result<Reply> {
        let (mut rows, notices) = (None, self.notices.len());
        match write {
            Write::Insert(insert) => return self.insert(write, insert, arguments),
            Write::CopyIn { table, columns, options } => return self.start_load(write, table, columns, options),
            Write::CreateTable(create) => rows = self.create_table(write, create, arguments)?,
            Write::CreateView(create) => self.edit(write, |edit| edit.create_view(create))?,
            Write::CreateFunction(create) => self.edit(write, |edit| edit.create_function(create))?,
            Write::DropFunctions(drop) => self.edit(write, |edit| edit.drop_functions(drop))?,
            Write::CreateSchema { name, if_not_exists, owner } => {
                self.edit(write, |edit| edit.create_schema(name, *if_not_exists, owner.as_ref()))?
            }
            Write::Access(change) => {
                self.edit(write, |edit| edit.change_access(change))?;
                let script = self.backend.activity.lock().text.clone();
                self.engine.gate.audit.session("access changed", &self.backend, &script);
            }
            Write::CreateIndex { table, columns } => self.edit(write, |edit| edit.create_index(table, columns))?,
            Write::Truncate(tables) => {
                self.edit(write, |edit| tables.iter().try_for_each(|table| edit.truncate(table)))?
            }
            Write::Drop { kind, names, if_exists, cascade } => {
                self.edit(write, |edit| edit.drop_objects(*kind, names, *if_exists, *cascade))?
            }
            Write::Alter { kind, name, if_exists, alteration } => {
                self.edit(write, |edit| edit.alter(*kind, name, *if_exists, alteration))?
            }
            Write::Comment { kind, name, text } => self.edit(write, |edit| edit.comment(*kind, name, text.clone()))?,
            Write::DeclareColumns { table, columns, or_replace } => {
                self.edit(write, |edit| edit.declare(table, Some(columns), *or_replace))?
            }
            Write::UndeclareColumns { table, if_exists } => {
                self.edit(write, |edit| edit.declare(table, None, *if_exists))?
            }
        }
        let Some(fields) = self.drill_fields(write) else {
            return Ok(Reply::Done(rows.map_or_else(|| write.command(), |rows| format!("SELECT {rows}"))));
        };
        let skipped = self.notices[notices..].iter().find(|notice| notice.report.message.ends_with(SKIPPING));
        let reply = match write {
            Write::CreateTable(_) => row!["0_0", rows.unwrap_or(0)],
            _ if let Some(notice) = skipped => row![false, notice.report.message],
            Write::CreateView(view) => row![true, format!("View '{}' created successfully", dotted(&view.name))],
            Write::DeclareColumns { table, .. } => row![true, format!("Created schema for [{}]", dotted(table))],
            Write::UndeclareColumns { table, .. } => {
                row![true, format!("Dropped schema for table [{}]", dotted(table))]
            }
            Write::Drop { kind, names, .. } => {
                let (names, (first, rest)) =
                    (Vec::from_iter(names.iter().map(|name| dotted(name))), kind.name().split_at(1));
                row![true, format!("{}{rest} [{}] dropped", first.to_uppercase(), names.join(", "))]
            }
            _ => unreachable!("no other statement replies with a row"),
        };
        Ok(Reply::Rows(self.table(fields, vec![reply]), Tag::Counted("SELECT")))
    }

    fn check_may_write(&self, write: &Write, only_fills_temporary: bool) -> Result<()> {
        let modes = self.backend.settings.lock().transaction_modes();
        if modes.read_only == Some(true) && !only_fills_temporary {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute {} in a read-only transaction", write.command());
        }
        if modes.isolation == Some("serializable") {
            return Err(SqlError::unsupported(format_args!("{} in a SERIALIZABLE transaction", write.command()))
                .hint("Write at the level READ COMMITTED or REPEATABLE READ."));
        }
        Ok(())
    }
}
