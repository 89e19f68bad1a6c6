//! One function's code, as one statement runs it. Each thread borrows an instance for the length of a batch.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wimble_planner::function::{Body, Stability};
use wimble_sql::function::{self, Accumulator, Argument, Call};
use wimble_sql::{Arena, Cancel, Datum, Env, Result, SqlError, SqlState, Type, error};
use wimble_storage::memory::Budget;

use super::aggregate::Group;
use super::{Definition, Jdk, batch, hive, wasm};
use crate::catalog::Scope;

/// A batch with more bytes than this is halved, so that large values do not overrun the code's memory.
const INPUT_BYTES_MAX: usize = 4 << 20;

/// How often a call looks at its [`Watch`].
pub(super) const TICK: Duration = Duration::from_millis(25);

const TIME_LIMIT: &str = "exec.udf.timeout_millis";
pub(super) const MEMORY_LIMIT: &str = "exec.udf.memory_bytes";

/// What one instance of the code may use.
#[derive(Clone)]
pub(super) struct Limits {
    /// For one call.
    pub time: Option<Duration>,
    pub memory_bytes: usize,
    pub budget: Arc<Budget>,
}

/// Tells a call when to stop.
#[derive(Clone)]
pub(super) struct Watch {
    cancel: Cancel,
    limit: Option<Duration>,
    started: Instant,
}

impl Watch {
    pub fn start(cancel: &Cancel, limit: Option<Duration>) -> Self {
        Self { cancel: cancel.clone(), limit, started: Instant::now() }
    }

    pub fn check(&self) -> Result<()> {
        self.cancel.check()?;
        match self.limit {
            Some(limit) if self.started.elapsed() > limit => {
                Err(error!(CONFIGURATION_LIMIT_EXCEEDED, "the function took more than {limit:?} for one batch")
                    .hint(format!("If it needs longer, raise \"{TIME_LIMIT}\".")))
            }
            _ => Ok(()),
        }
    }
}

pub(super) trait Instance: Send {
    /// `step` ends the name of the export, for an aggregate. After an error the instance is not used again.
    fn run(&mut self, step: &'static str, rows: usize, input: &[u8], watch: Watch) -> Result<Vec<u8>>;
}

pub struct Routine {
    pub(super) definition: Arc<Definition>,
    setup: String,
    limits: Limits,
    jdk: Option<Arc<Jdk>>,
    idle: Mutex<Vec<Box<dyn Instance>>>,
    /// Planning tries a constant more than once, and must not wait out the limit each time.
    overrun: OnceLock<SqlError>,
}

impl Routine {
    pub fn new(definition: Arc<Definition>, setup: &str, scope: &Scope) -> Self {
        let limits = Limits {
            time: scope.settings.limit(TIME_LIMIT).map(|millis| Duration::from_millis(millis as u64)),
            memory_bytes: scope.settings.limit(MEMORY_LIMIT).expect("the setting is at least 1"),
            budget: scope.engine.executor.budget.clone(),
        };
        let jdk = scope.engine.jdk.clone();
        Self { definition, setup: setup.into(), limits, jdk, idle: <_>::default(), overrun: <_>::default() }
    }

    /// Fails unless the code is fit to be called. Gives what it is taken to be if the statement does not say.
    pub fn check(&self, env: &Env) -> Result<Stability> {
        match &self.definition.function.body {
            Body::Sql { .. } => Ok(Stability::Volatile),
            // With no imports it has no clock, no source of chance and no effects.
            Body::Wasm { .. } => self.instance(env).map(|_| Stability::Immutable),
            Body::Hive { .. } => Ok(self.helper(env)?.stability()),
        }
    }

    /// The type of a call's result, and its setup.
    pub fn infer(&self, args: &[Argument], env: &Env) -> Result<(Type, String)> {
        let infer = || {
            let setup = hive::setup(args, env)?;
            Ok((self.helper(env)?.prepare(&setup, env, self.limits.time)?, setup))
        };
        infer().map_err(|error| self.blame(error))
    }

    fn helper(&self, env: &Env) -> Result<hive::Lease> {
        hive::Lease::take(&self.definition, self.jdk.as_deref(), &self.limits, env)
    }

    fn instance(&self, env: &Env) -> Result<Box<dyn Instance>> {
        if let Body::Wasm { export } = &self.definition.function.body {
            return Ok(Box::new(wasm::Sandbox::new(&self.definition, export, &self.limits, &env.cancel)?));
        }
        let mut helper = self.helper(env)?;
        helper.prepare(&self.setup, env, self.limits.time)?;
        Ok(Box::new(helper))
    }

    fn blame(&self, error: SqlError) -> SqlError {
        let function = &self.definition.function;
        error.context(format!("{} function \"{}\"", function.body.language(), function.name))
    }

    /// Runs one step on `rows` rows, and reads `results` values of a type from its reply.
    pub(super) fn run<'a>(
        &self,
        (step, rows): (&'static str, usize),
        input: &[u8],
        (results, ty): (usize, &Type),
        env: &Env,
        arena: &'a Arena,
    ) -> Result<Vec<Datum<'a>>> {
        let run = || {
            self.overrun.get().cloned().map_or(Ok(()), Err)?;
            let idle = self.idle.lock().pop();
            let mut instance = idle.map_or_else(|| self.instance(env), Ok)?;
            let reply = instance.run(step, rows, input, Watch::start(&env.cancel, self.limits.time))?;
            self.idle.lock().push(instance);
            batch::read_reply(&reply, ty, results, env, arena)
        };
        run().map_err(|error| {
            if error.state == SqlState::CONFIGURATION_LIMIT_EXCEEDED {
                _ = self.overrun.set(error.clone());
            }
            self.blame(error)
        })
    }
}

impl function::Routine for Routine {
    fn call<'a>(&self, call: &Call<'a>, rows: usize) -> Result<Vec<Datum<'a>>> {
        let length = |arg: &Datum| if matches!(arg, Datum::Text(_) | Datum::Bytes(_)) { arg.bytes().len() } else { 0 };
        if rows > 1 && call.args.iter().map(length).sum::<usize>() > INPUT_BYTES_MAX {
            let (first, second) = call.args.split_at(rows / 2 * call.types.len());
            let first = self.call(&Call { args: first, ..*call }, rows / 2)?;
            return Ok([first, self.call(&Call { args: second, ..*call }, rows - rows / 2)?].concat());
        }
        let mut input = Vec::new();
        batch::write_rows(call.types, call.args, call.env, &mut input);
        self.run(("", rows), &input, (rows, call.returns), call.env, call.arena)
    }

    fn accumulator(self: Arc<Self>) -> Box<dyn Accumulator> {
        Box::new(Group::new(self.limits.budget.reservation(), self))
    }
}
