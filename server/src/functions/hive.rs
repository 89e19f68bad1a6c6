//! Runs a Hive function in a JVM of its own, which `HiveHelper.java` describes the other end of.
//!
//! A JVM takes seconds to start, so those that are idle are kept with the function's definition. One that is stopped in
//! the middle of a request is killed.

use std::io::{self, ErrorKind, Read, Write};
use std::iter;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wimble_planner::function::{Body, Stability};
use wimble_sql::function::Argument;
use wimble_sql::{Arena, Datum, Env, Result, SqlError, Type, error};

use super::jdk::{Jdk, Process};
use super::routine::{Instance, Limits, TICK, Watch};
use super::{Definition, batch};

const START_TIME_MAX: Duration = Duration::from_secs(300);
/// A helper ends itself when it has been idle for twice as long.
const IDLE_TIME_MAX: Duration = Duration::from_secs(300);
/// Loading Hive takes this much.
const HEAP_BYTES_MIN: usize = 256 << 20;
/// In the place of a count of rows, it says that the request is a setup.
const PREPARE: u32 = u32::MAX;

/// Those that are idle, the latest last.
pub(super) type Helpers = Mutex<Vec<Helper>>;

pub(super) struct Helper {
    process: Process,
    socket: UnixStream,
    heap_bytes: usize,
    stability: Stability,
    last_used: Instant,
}

/// A helper in use, which goes back among the idle ones unless it has failed.
pub(super) struct Lease {
    definition: Arc<Definition>,
    helper: Option<Helper>,
}

impl Helper {
    fn start(definition: &Definition, jdk: &Jdk, heap_bytes: usize, env: &Env) -> Result<Self> {
        let Body::Hive { class } = &definition.function.body else {
            unreachable!("only Hive's functions have helpers")
        };
        let pair = UnixStream::pair().and_then(|(ours, theirs)| {
            ours.set_read_timeout(Some(TICK)).and_then(|()| ours.set_write_timeout(Some(TICK))).map(|()| (ours, theirs))
        });
        let (socket, theirs) = pair.map_err(|error| error!(IO_ERROR, "could not make a socket: {error}"))?;
        let watch = Watch::start(&env.cancel, Some(START_TIME_MAX));
        let process = jdk.start_helper((class, definition.code()?), heap_bytes, theirs.into(), &watch)?;
        let mut helper =
            Self { process, socket, heap_bytes, stability: Stability::Volatile, last_used: Instant::now() };
        let greeting = helper.receive(&watch)?;
        if text_of(&greeting, env)? == "deterministic" {
            helper.stability = Stability::Stable;
        }
        Ok(helper)
    }

    fn request(&mut self, rows: u32, input: &[u8], watch: &Watch) -> Result<Vec<u8>> {
        let request = [&rows.to_le_bytes(), &(input.len() as u32).to_le_bytes(), input].concat();
        self.transfer(request.len(), watch, |mut socket, done| socket.write(&request[done..]))?;
        self.receive(watch)
    }

    fn receive(&mut self, watch: &Watch) -> Result<Vec<u8>> {
        let mut length = [0; 4];
        self.transfer(length.len(), watch, |mut socket, done| socket.read(&mut length[done..]))?;
        let mut reply = vec![0; (u32::from_le_bytes(length) as usize).min(self.heap_bytes)];
        self.transfer(reply.len(), watch, |mut socket, done| socket.read(&mut reply[done..]))?;
        self.last_used = Instant::now();
        Ok(reply)
    }

    fn transfer(
        &self,
        bytes: usize,
        watch: &Watch,
        mut step: impl FnMut(&UnixStream, usize) -> io::Result<usize>,
    ) -> Result<()> {
        let mut done = 0;
        while done < bytes {
            watch.check()?;
            match step(&self.socket, done) {
                Ok(moved @ 1..) => done += moved,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => {
                    return Err(self.process.explain(error!(EXTERNAL_ROUTINE_EXCEPTION, "the Java process has ended")));
                }
            }
        }
        Ok(())
    }
}

fn text_of(reply: &[u8], env: &Env) -> Result<String> {
    let arena = Arena::new();
    Ok(batch::read_reply(reply, &Type::Text, 1, env, &arena)?[0].non_null().map_or("", Datum::text).into())
}

impl Lease {
    pub fn take(definition: &Arc<Definition>, jdk: Option<&Jdk>, limits: &Limits, env: &Env) -> Result<Self> {
        let jdk = jdk.ok_or_else(|| {
            error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "Hive functions are not set up on this node")
                .hint("Start Wimble with --hive-classpath, and a folder that has Hive's and Hadoop's jars.")
        })?;
        let heap_bytes = limits.memory_bytes.max(HEAP_BYTES_MIN);
        let mut idle = definition.helpers.lock();
        idle.retain_mut(|helper| {
            helper.process.is_running() && helper.heap_bytes == heap_bytes && helper.last_used.elapsed() < IDLE_TIME_MAX
        });
        let helper = idle.pop();
        drop(idle);
        let helper = helper.map_or_else(|| Helper::start(definition, jdk, heap_bytes, env), Ok)?;
        Ok(Self { definition: definition.clone(), helper: Some(helper) })
    }

    pub fn stability(&self) -> Stability {
        self.helper.as_ref().map_or(Stability::Volatile, |helper| helper.stability)
    }

    /// Has the helper make a new object of the class, for calls with these arguments. Gives the type of their results.
    pub fn prepare(&mut self, setup: &str, env: &Env, limit: Option<Duration>) -> Result<Type> {
        let setup = hex::decode(setup).map_err(|_| SqlError::internal("a call's setup is malformed"))?;
        // The first one loads much of Hive.
        let watch = Watch::start(&env.cancel, limit.map(|limit| limit.max(START_TIME_MAX)));
        Type::from_name(&text_of(&self.request(PREPARE, &setup, &watch)?, env)?)
    }

    fn request(&mut self, rows: u32, input: &[u8], watch: &Watch) -> Result<Vec<u8>> {
        let mut helper = self.helper.take().expect("a lease is not used after an error");
        let reply = helper.request(rows, input, watch)?;
        self.helper = Some(helper);
        Ok(reply)
    }
}

impl Instance for Lease {
    fn run(&mut self, _: &'static str, rows: usize, input: &[u8], watch: Watch) -> Result<Vec<u8>> {
        self.request(rows as u32, input, &watch)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.definition.helpers.lock().extend(self.helper.take());
    }
}

/// An array of the arguments' types, with `=` before that of a constant, and then a column for each constant.
pub(super) fn setup(args: &[Argument], env: &Env) -> Result<String> {
    let describe = |Argument { ty, constant }: &Argument| match constant {
        Some(Datum::Null) if *ty == Type::Text => Ok("=void".into()),
        _ => Ok(format!("{}{}", if constant.is_some() { "=" } else { "" }, hive_type(ty)?)),
    };
    let (names, arena) = (args.iter().map(describe).collect::<Result<Vec<String>>>()?, Arena::new());
    let names = wimble_sql::nested::array(&arena, names.iter().map(|name| Datum::Text(name)));
    let constants = args.iter().filter_map(|arg| Some((arg.ty.clone(), arg.constant?)));
    let ((types, values), mut setup): ((Vec<_>, Vec<_>), _) =
        (iter::once((Type::array(Type::Text), names)).chain(constants).unzip(), Vec::new());
    batch::write_rows(&types, &values, env, &mut setup);
    Ok(hex::encode(setup))
}

fn hive_type(ty: &Type) -> Result<String> {
    let name = match ty {
        Type::Decimal { precision, scale } => return Ok(format!("decimal({precision},{scale})")),
        Type::Array(item) => return Ok(format!("array<{}>", hive_type(item)?)),
        Type::Bool => "boolean",
        Type::Int2 => "smallint",
        Type::Int4 => "int",
        Type::Int8 => "bigint",
        Type::Float4 => "float",
        Type::Float8 => "double",
        Type::Numeric => "decimal(38,18)",
        Type::Bytea => "binary",
        Type::Date => "date",
        Type::Timestamp => "timestamp",
        Type::Json | Type::Jsonb | Type::Uuid => "string",
        _ if ty.is_string() || ty.is_document() => "string",
        _ => {
            let error = SqlError::unsupported(format_args!("an argument of type {} to a Hive function", ty.name()));
            return Err(error.hint("Hive has no such type. Cast it to one that it has, such as text or timestamp."));
        }
    };
    Ok(name.into())
}
