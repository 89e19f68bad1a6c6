//! Runs WebAssembly. A module imports nothing, so all that it can reach is its own memory.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};
use std::thread;

use parking_lot::Mutex;
use wasmtime::{Config, Engine, Memory, Module, ResourceLimiter, Store, Trap, TypedFunc, UpdateDeadline};
use wimble_planner::function::Returns;
use wimble_sql::{Cancel, Result, SqlError, error};
use wimble_storage::memory::Reservation;

use super::Definition;
use super::routine::{Instance, Limits, MEMORY_LIMIT, TICK, Watch};

/// The export that gives room for a call's input. Its name says which version of the interface the module speaks.
const INPUT: &str = "wimble_v1_input";
const AGGREGATE_STEPS: [&str; 3] = ["_update", "_merge", "_finish"];

pub(super) type Compiled = OnceLock<Result<Module>>;

static ENGINE: LazyLock<Result<Engine>> = LazyLock::new(|| {
    let failed = |error: &dyn std::fmt::Display| error!(INSUFFICIENT_RESOURCES, "could not start WebAssembly: {error}");
    let mut config = Config::new();
    // Every node must give the same answer.
    config.epoch_interruption(true).relaxed_simd_deterministic(true).wasm_memory64(false);
    let engine = Engine::new(&config).map_err(|error| failed(&error))?;
    let clock = engine.clone();
    let tick = move || {
        loop {
            thread::sleep(TICK);
            clock.increment_epoch();
        }
    };
    thread::Builder::new().name("wimble-wasm-clock".into()).spawn(tick).map_err(|error| failed(&error))?;
    Ok(engine)
});

fn invalid(problem: impl std::fmt::Display) -> SqlError {
    error!(INVALID_FUNCTION_DEFINITION, "invalid WebAssembly module: {problem:#}")
}

fn compile(definition: &Definition) -> Result<Module> {
    /// Several functions often come from one module, and each is checked just before its first use.
    static LATEST: Mutex<Option<(Vec<u8>, Module)>> = Mutex::new(None);
    let code = definition.code()?.unwrap_or_default();
    if let Some((_, module)) = LATEST.lock().as_ref().filter(|(known, _)| *known == code) {
        return Ok(module.clone());
    }
    let module = Module::new(ENGINE.as_ref().map_err(Clone::clone)?, &code).map_err(invalid)?;
    if let Some(import) = module.imports().next() {
        return Err(invalid(format_args!("it imports {}.{}", import.module(), import.name()))
            .hint("A module can import nothing. Build it for wasm32-unknown-unknown."));
    }
    *LATEST.lock() = Some((code, module.clone()));
    Ok(module)
}

struct Usage {
    memory: Reservation,
    bytes_max: usize,
    watch: Watch,
}

impl Usage {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        if self.memory.bytes().saturating_add(bytes) > self.bytes_max {
            let error = error!(OUT_OF_MEMORY, "the function needs more than {} bytes of memory", self.bytes_max);
            return Err(error.hint(format!("If that is meant, raise \"{MEMORY_LIMIT}\".")).into());
        }
        Ok(self.memory.grow(bytes).map(|()| true)?)
    }
}

impl ResourceLimiter for Usage {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) { Ok(false) } else { self.grow(desired - current) }
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        let bytes = |items: usize| items.saturating_mul(size_of::<usize>());
        self.memory_growing(bytes(current), bytes(desired), maximum.map(bytes))
    }

    /// Each takes gigabytes of address space.
    fn memories(&self) -> usize {
        1
    }
}

pub(super) struct Sandbox {
    store: Store<Usage>,
    memory: Memory,
    input: TypedFunc<u32, u32>,
    /// Each takes the count of rows and the input's address, and gives its reply's address and length in one number.
    steps: HashMap<&'static str, TypedFunc<(u32, u32), u64>>,
}

impl Sandbox {
    pub fn new(definition: &Definition, export: &str, limits: &Limits, cancel: &Cancel) -> Result<Self> {
        let module = definition.compiled.get_or_init(|| compile(definition)).as_ref().map_err(Clone::clone)?;
        let watch = Watch::start(cancel, limits.time);
        let usage = Usage { memory: limits.budget.reservation(), bytes_max: limits.memory_bytes, watch };
        let mut store = Store::new(module.engine(), usage);
        store.limiter(|usage| usage);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| Ok(store.data().watch.check().map(|()| UpdateDeadline::Continue(1))?));

        let instance = wasmtime::Instance::new(&mut store, module, &[]).map_err(failure)?;
        let lacks = |name: &str, shape: &str| invalid(format_args!("it does not export \"{name}\" as {shape}"));
        let memory = instance.get_memory(&mut store, "memory").ok_or_else(|| lacks("memory", "a memory"))?;
        let input = instance.get_typed_func(&mut store, INPUT).map_err(|_| lacks(INPUT, "a function (i32) -> i32"))?;
        let is_aggregate = matches!(definition.function.returns, Returns::Aggregate(_));
        let find = |step: &&'static str| {
            let name = format!("{export}{step}");
            let function = instance.get_typed_func(&mut store, &name);
            Ok((*step, function.map_err(|_| lacks(&name, "a function (i32, i32) -> i64"))?))
        };
        let steps = if is_aggregate { &AGGREGATE_STEPS[..] } else { &[""] }.iter().map(find).collect::<Result<_>>()?;
        Ok(Self { store, memory, input, steps })
    }
}

impl Instance for Sandbox {
    fn run(&mut self, step: &'static str, rows: usize, input: &[u8], watch: Watch) -> Result<Vec<u8>> {
        let outside =
            || error!(EXTERNAL_ROUTINE_INVOCATION_EXCEPTION, "the function gave an address outside its memory");
        let function =
            self.steps.get(step).ok_or_else(|| error!(WRONG_OBJECT_TYPE, "the function is of another kind"))?;
        let length =
            u32::try_from(input.len()).map_err(|_| error!(PROGRAM_LIMIT_EXCEEDED, "the arguments are too large"))?;
        self.store.data_mut().watch = watch;
        let address = self.input.call(&mut self.store, length).map_err(failure)?;
        self.memory.write(&mut self.store, address as usize, input).map_err(|_| outside())?;
        let reply = function.call(&mut self.store, (rows as u32, address)).map_err(failure)?;
        let (start, length) = ((reply >> 32) as usize, reply as u32 as usize);
        Ok(self.memory.data(&self.store).get(start..start + length).ok_or_else(outside)?.to_vec())
    }
}

fn failure(error: wasmtime::Error) -> SqlError {
    match (error.downcast_ref::<SqlError>(), error.downcast_ref::<Trap>()) {
        (Some(own), _) => own.clone(),
        (_, Some(trap)) => error!(EXTERNAL_ROUTINE_EXCEPTION, "{trap}"),
        _ => error!(EXTERNAL_ROUTINE_EXCEPTION, "{error:#}"),
    }
}
