//! Prepared statements and portals, for the extended protocol and for `PREPARE` and `DECLARE`.

use std::rc::Rc;

use wimble_planner::parse::{Statement, ast, mask_secrets, parse};
use wimble_sql::{Arena, Datum, Field, Result, SqlError, Type, Value, bail, error, io};

use super::command::Reply;
use super::cursor::Cursor;
use super::listing::Listed;
use super::{CopyInput, Formats, Heading, Session, Sink, client_text};
use crate::catalog::row;
use crate::profiles::Recorder;

/// It is planned anew for each execution, with its arguments as constants and the files as they are then.
pub struct Prepared {
    /// `None` for text with no statement in it.
    statement: Option<Statement>,
    text: String,
    pub parameter_types: Vec<Type>,
    /// `None` if the statement gives no rows.
    pub fields: Option<Heading>,
    _listed: Option<Listed>,
}

impl Prepared {
    /// A client can prepare an `EXECUTE` too, which could then name itself.
    pub(super) fn check_executable(&self) -> Result<()> {
        if let Some(Statement::Write(_)) = self.statement { Ok(()) } else { self.query().map(drop) }
    }

    pub(super) fn query(&self) -> Result<&ast::Query> {
        match &self.statement {
            Some(Statement::Query(query)) => Ok(query),
            _ => Err(SqlError::unsupported("EXECUTE of a statement that is not a query")),
        }
    }
}

pub enum Argument<'a> {
    Null,
    Text(&'a [u8]),
    Binary(&'a [u8]),
}

pub enum Progress {
    Complete,
    /// The row limit was reached.
    Suspended,
}

pub(super) struct Portal {
    state: State,
    formats: Formats,
    /// Whether it outlives a commit.
    pub hold: bool,
    pub number: u64,
    /// Until it has been executed to its end.
    recorder: Option<Recorder>,
    _listed: Option<Listed>,
}

/// What `DECLARE` can say of a cursor.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub hold: bool,
    pub binary: bool,
    pub scroll: bool,
}

enum State {
    Bound(Rc<Prepared>, Vec<(Type, Value)>),
    Open(Cursor, Tag),
    Done,
}

/// How to word the end of a statement that gives rows.
#[derive(Clone, Copy)]
pub(super) enum Tag {
    Counted(&'static str),
    Plain(&'static str),
}

impl Tag {
    fn text(self, rows: u64) -> String {
        match self {
            Tag::Counted(command) => format!("{command} {rows}"),
            Tag::Plain(command) => command.into(),
        }
    }
}

impl Session {
    /// A type of 0, or one left out, is inferred.
    pub fn prepare(&mut self, name: String, text: &str, type_oids: &[u32]) -> Result<()> {
        self.backend.announce(text);
        let recorder = self.begin_query(text);
        self.recorded(recorder, |session| {
            let _timer = session.backend.start_timer()?;
            if name.is_empty() {
                session.close_statement("");
            }
            let mut statements = parse(text, session.backend.settings.lock().dialect())?;
            if statements.len() > 1 {
                bail!(SYNTAX_ERROR, "cannot insert multiple commands into a prepared statement");
            }
            let types = type_oids.iter().map(|&oid| {
                Type::from_oid(oid).ok_or_else(|| SqlError::unsupported(format_args!("a parameter of type OID {oid}")))
            });
            session.add_statement(name, statements.pop(), Some(text), &types.collect::<Result<Vec<_>>>()?)?;
            // Each execution will have a profile of its own.
            session.recorder.iter().for_each(Recorder::forget);
            Ok(())
        })
    }

    /// With no text, it comes from the `PREPARE` that is running.
    pub(super) fn add_statement(
        &mut self,
        name: String,
        statement: Option<Statement>,
        text: Option<&str>,
        types: &[Type],
    ) -> Result<()> {
        if self.statements.contains_key(&name) {
            bail!(DUPLICATE_PREPARED_STATEMENT, "prepared statement \"{name}\" already exists");
        }
        let (parameter_types, fields) = match &statement {
            Some(statement) => self.describe(statement, types)?,
            None => (types.to_vec(), None),
        };
        let from_sql = text.is_none();
        let text = text.map_or_else(|| self.backend.activity.lock().text.clone(), |text| mask_secrets(text).into());
        let _listed = (!name.is_empty()).then(|| {
            let parameters: Vec<_> = parameter_types.iter().map(Type::oid).collect();
            let results = fields.as_ref().map(|fields| fields.iter().map(|field| field.ty.oid()).collect::<Vec<_>>());
            self.backend.statements.add(row![name, text, self.statement_start, parameters, results, from_sql])
        });
        self.statements.insert(name, Rc::new(Prepared { statement, text, parameter_types, fields, _listed }));
        Ok(())
    }

    pub fn prepared(&self, name: &str) -> Result<Rc<Prepared>> {
        self.statements.get(name).cloned().ok_or_else(|| match name {
            "" => error!(INVALID_SQL_STATEMENT_NAME, "unnamed prepared statement does not exist"),
            _ => error!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist"),
        })
    }

    pub fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        self.portals.remove(name);
    }

    pub fn bind(&mut self, portal: String, statement: &str, arguments: &[Argument], formats: Formats) -> Result<()> {
        let recorder = self.prepared(statement).ok().and_then(|prepared| self.begin_query(&prepared.text));
        self.recorded(recorder, |session| {
            let (prepared, _timer) = (session.prepared(statement)?, session.backend.start_timer()?);
            session.backend.announce(&prepared.text);
            let (given, needed) = (arguments.len(), prepared.parameter_types.len());
            if given != needed {
                bail!(
                    PROTOCOL_VIOLATION,
                    "bind message supplies {given} parameters, but prepared statement \"{statement}\" requires {needed}"
                );
            }
            if let Some(fields) = prepared.fields.as_ref().filter(|fields| !formats.fit(fields.len())) {
                let (formats, columns) = (formats.0.len(), fields.len());
                bail!(PROTOCOL_VIOLATION, "bind message has {formats} result formats but query has {columns} columns");
            }
            if let Some(statement) = &prepared.statement {
                session.check_not_failed(statement)?;
            }
            if portal.is_empty() {
                session.close_portal("");
            }
            let arguments = session.decode(&prepared.parameter_types, arguments)?;
            // A query sees the files as they are now. Any other statement must not act before it is executed.
            let state = if let Some(Statement::Query(_)) = prepared.statement
                && let Reply::Rows(cursor, tag) = session.start_prepared(&prepared, &arguments)?
            {
                State::Open(cursor, tag)
            } else {
                State::Bound(prepared, arguments)
            };
            session.add_portal(portal, state, formats, Traits::default())
        })
    }

    fn decode(&self, types: &[Type], arguments: &[Argument]) -> Result<Vec<(Type, Value)>> {
        let (env, arena) = (self.env(), Arena::new());
        let decode = |(ty, argument): (&Type, &Argument)| {
            let value = match *argument {
                Argument::Null => Datum::Null,
                Argument::Text(bytes) => io::parse_text(ty, client_text(bytes)?, &env, &arena)?,
                Argument::Binary(bytes) => io::parse_binary(ty, bytes, &arena)?,
            };
            Ok((ty.clone(), value.to_value()))
        };
        types.iter().zip(arguments).map(decode).collect()
    }

    /// Fails if a file has changed the shape of the rows that the client was told to expect.
    pub(super) fn start_prepared(&mut self, prepared: &Prepared, arguments: &[(Type, Value)]) -> Result<Reply> {
        let Some(statement) = &prepared.statement else { return Ok(Reply::Empty) };
        let reply = self.start(statement, arguments)?;
        let shape =
            |fields: &[Field]| fields.iter().map(|field| (field.name.clone(), field.ty.oid())).collect::<Vec<_>>();
        if let (Reply::Rows(cursor, _), Some(described)) = (&reply, &prepared.fields)
            && shape(&cursor.fields) != shape(described)
        {
            bail!(FEATURE_NOT_SUPPORTED, "cached plan must not change result type");
        }
        Ok(reply)
    }

    pub(super) fn declare(&mut self, name: String, cursor: Cursor, traits: Traits) -> Result<()> {
        if traits.scroll {
            cursor.allow_scrolling();
        }
        self.add_portal(name, State::Open(cursor, Tag::Counted("SELECT")), Formats(vec![traits.binary]), traits)
    }

    fn add_portal(&mut self, name: String, state: State, formats: Formats, traits: Traits) -> Result<()> {
        if self.portals.contains_key(&name) {
            bail!(DUPLICATE_CURSOR, "cursor \"{name}\" already exists");
        }
        let Traits { hold, binary, scroll } = traits;
        let _listed = (!name.is_empty()).then(|| {
            let text = self.backend.activity.lock().text.clone();
            self.backend.cursors.add(row![name, text, hold, binary, scroll, self.statement_start])
        });
        let recorder = self.recorder.clone();
        self.portals.insert(name, Portal { state, formats, hold, number: self.portals_made, recorder, _listed });
        self.portals_made += 1;
        Ok(())
    }

    pub(super) fn cursor(&self, name: &str) -> Result<&Cursor> {
        match self.portals.get(name) {
            Some(Portal { state: State::Open(cursor, _), .. }) => Ok(cursor),
            _ => Err(error!(INVALID_CURSOR_NAME, "cursor \"{name}\" does not exist")),
        }
    }

    pub fn describe_portal(&self, name: &str) -> Result<(Option<Heading>, Formats)> {
        let portal = self.portals.get(name).ok_or_else(|| no_such_portal(name))?;
        let fields = match &portal.state {
            State::Bound(prepared, _) => prepared.fields.clone(),
            State::Open(cursor, _) => Some(cursor.fields.clone()),
            State::Done => None,
        };
        Ok((fields, portal.formats.clone()))
    }

    pub fn execute(
        &mut self,
        name: &str,
        limit: Option<u64>,
        input: &mut impl CopyInput,
        sink: &mut impl Sink,
    ) -> Result<Progress> {
        let recorder = self.portals.get_mut(name).and_then(|portal| portal.recorder.take());
        self.recorded(recorder, |session| {
            let _timer = session.backend.start_timer()?;
            let portal = session.portals.get_mut(name).ok_or_else(|| no_such_portal(name))?;
            let formats = portal.formats.clone();
            let mut reply = match std::mem::replace(&mut portal.state, State::Done) {
                State::Bound(prepared, arguments) => session.start_prepared(&prepared, &arguments)?,
                State::Open(cursor, tag) => session.check_transaction_works().map(|()| Reply::Rows(cursor, tag))?,
                State::Done => bail!(OBJECT_NOT_IN_PREREQUISITE_STATE, "portal \"{name}\" cannot be run"),
            };
            let progress = match session.deliver(&mut reply, &formats, limit, input, sink)? {
                Some(tag) => sink.complete(tag).map(|()| Progress::Complete)?,
                None => Progress::Suspended,
            };
            if let (Reply::Rows(cursor, tag), Some(portal)) = (reply, session.portals.get_mut(name)) {
                portal.state = State::Open(cursor, tag);
                portal.recorder = session.recorder.clone().filter(|_| matches!(progress, Progress::Suspended));
            }
            Ok(progress)
        })
    }

    /// The last statement of a script is not complete until an implicit transaction is committed.
    pub(super) fn run_to_completion(
        &mut self,
        statement: &Statement,
        is_last: bool,
        input: &mut impl CopyInput,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let mut reply = self.start(statement, &[])?;
        let formats = match statement {
            Statement::Fetch { cursor, .. } => self.describe_portal(cursor)?.1,
            _ => Formats::default(),
        };
        if let Reply::Rows(cursor, _) = &reply {
            sink.describe(&cursor.fields, &formats)?;
        }
        let tag = self.deliver(&mut reply, &formats, None, input, sink)?.flatten();
        drop(reply);
        if is_last {
            self.commit_implicit()?;
        }
        sink.complete(tag)
    }

    /// Gives the tag to end with, unless it stopped at the limit.
    fn deliver(
        &mut self,
        reply: &mut Reply,
        formats: &Formats,
        limit: Option<u64>,
        input: &mut impl CopyInput,
        sink: &mut impl Sink,
    ) -> Result<Option<Option<String>>> {
        self.deliver_notices(sink);
        Ok(Some(match reply {
            Reply::Empty => None,
            Reply::Done(tag) => Some(tag.clone()),
            Reply::Copy(cursor, format) => Some(Tag::Counted("COPY").text(format.copy(cursor, sink)?)),
            Reply::Load(load) => Some(Tag::Counted("COPY").text(self.load(load, input, sink)?)),
            Reply::Backup => Some(self.send_backup(sink)?),
            Reply::Restore => Some(self.receive_backup(input, sink)?),
            Reply::Rows(cursor, tag) => {
                let rows = cursor.fetch(limit, |row| {
                    self.backend.check_interrupted()?;
                    sink.row(row, formats)
                })?;
                self.recorder.iter().for_each(|recorder| recorder.add_rows(rows));
                if limit == Some(rows) {
                    return Ok(None);
                }
                Some(tag.text(rows))
            }
        }))
    }
}

fn no_such_portal(name: &str) -> SqlError {
    error!(INVALID_CURSOR_NAME, "portal \"{name}\" does not exist")
}
