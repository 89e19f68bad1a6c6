//! Optimizes a function with LLVM and loads its machine code.
//!
//! Setting LLVM up for a processor takes longer than compiling a small function, so compilers are kept and lent out.
//!
//! Invariant: all that refers to a [`Compiler`]'s context is in that compiler, which one thread has at a time.
#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::CString;
use std::ptr::NonNull;
use std::sync::LazyLock;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::execution_engine::ExecutionEngine;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use parking_lot::Mutex;
use wimble_ir::Function;

use crate::code::{Code, Sections};
use crate::lower::lower;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Stages are simple loops with no calls to inline, so a longer list gains little and takes twice as long.
const PASSES: &str = "mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
/// The first two passes are slow and gain nothing on these loops. The last would turn selects back into branches.
const BACK_END_OPTIONS: &[&str] = &[
    "-disable-lsr",
    "-enable-misched=false",
    #[cfg(target_arch = "x86_64")]
    "-x86-cmov-converter=false",
];
/// Those that scalar code gains from. LLVM parses the list again and again, so it is kept short.
const FEATURES: [&str; 6] = ["+popcnt", "+lzcnt", "+bmi", "+bmi2", "+movbe", "+avx"];
/// An engine keeps a little of every function that it has loaded, so it is replaced after this many.
const FUNCTIONS_FOR_EACH_COMPILER: usize = 128;
const IDLE_COMPILERS_MAX: usize = 16;

/// How hard LLVM works on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// About a third of the time, for code that is half as fast.
    Quick,
    Optimized,
}

/// By their effort.
static IDLE: [Mutex<Vec<Compiler>>; 2] = [const { Mutex::new(Vec::new()) }; _];

/// The host's features, found at run time so that one binary suits every machine.
static HOST_FEATURES: LazyLock<std::result::Result<String, String>> = LazyLock::new(|| {
    Target::initialize_native(&InitializationConfig::default())?;
    let options: Vec<_> = ["wimble"].iter().chain(BACK_END_OPTIONS).flat_map(|&option| CString::new(option)).collect();
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the strings outlive the call, and no other thread uses LLVM until this is done.
    unsafe {
        inkwell::llvm_sys::support::LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr())
    };
    let all = TargetMachine::get_host_cpu_features().to_string();
    Ok(all.split(',').filter(|feature| FEATURES.contains(feature)).collect::<Vec<_>>().join(","))
});

/// `name` is what a profiler shows for the code.
pub fn compile(function: &Function, effort: Effort, name: &str) -> std::result::Result<Code, String> {
    wimble_ir::verify(function)?;
    with_compiler(effort, |compiler| compiler.load(function)).inspect(|code| code.describe_to_perf(name))
}

/// The LLVM IR that [`compile`] turns into optimized machine code.
pub fn llvm_text(function: &Function, name: &str) -> std::result::Result<String, String> {
    let text = with_compiler(Effort::Optimized, |compiler| {
        Ok(compiler.optimize(function, name)?.print_to_string().to_string())
    })?;
    let body = text.lines().skip_while(|line| !line.starts_with("define")).take_while(|line| *line != "}");
    Ok(body.chain(["}"]).flat_map(|line| [line, "\n"]).collect())
}

fn with_compiler<T>(effort: Effort, work: impl FnOnce(&Compiler) -> Result<T>) -> std::result::Result<T, String> {
    let idle = IDLE[effort as usize].lock().pop();
    let mut compiler = idle.map_or_else(|| Compiler::new(effort), Ok).map_err(|error| error.to_string())?;
    let made = work(&compiler).map_err(|error| error.to_string())?;
    compiler.functions += 1;
    let mut idle = IDLE[effort as usize].lock();
    if compiler.functions < FUNCTIONS_FOR_EACH_COMPILER && idle.len() < IDLE_COMPILERS_MAX {
        idle.push(compiler);
    }
    Ok(made)
}

struct Compiler {
    /// It borrows the context, and is dropped before it.
    engine: ExecutionEngine<'static>,
    machine: TargetMachine,
    sections: Sections,
    features: &'static str,
    effort: Effort,
    functions: usize,
    context: Box<Context>,
}

// SAFETY: the invariant. LLVM's objects are not tied to a thread.
unsafe impl Send for Compiler {}

impl Compiler {
    fn new(effort: Effort) -> Result<Self> {
        let (features, triple) = (HOST_FEATURES.as_deref().map_err(Clone::clone)?, TargetMachine::get_default_triple());
        let level = if effort == Effort::Quick { OptimizationLevel::None } else { OptimizationLevel::Less };
        let model = CodeModel::JITDefault;
        let machine = Target::from_triple(&triple)?
            .create_target_machine(&triple, "", features, level, RelocMode::Default, model)
            .ok_or("LLVM has no target for this machine")?;
        let (context, sections) = (Box::new(Context::create()), Sections::default());
        // SAFETY: the box does not move its context, and outlives the engine.
        let lasting: &'static Context = unsafe { NonNull::from(&*context).as_ref() };
        let engine = lasting.create_module("").create_mcjit_execution_engine_with_memory_manager(
            sections.clone(),
            level,
            model,
            false,
            effort == Effort::Quick,
        )?;
        Ok(Self { engine, machine, sections, features, effort, functions: 0, context })
    }

    fn optimize(&self, function: &Function, name: &str) -> Result<Module<'static>> {
        // SAFETY: callers drop the module before they give the compiler back.
        let context: &'static Context = unsafe { NonNull::from(&*self.context).as_ref() };
        let module = lower(context, function, name, self.features)?;
        module.set_data_layout(&self.machine.get_target_data().get_data_layout());
        if self.effort == Effort::Optimized {
            module.run_passes(PASSES, &self.machine, PassBuilderOptions::create())?;
        }
        Ok(module)
    }

    fn load(&self, function: &Function) -> Result<Code> {
        let symbol = format!("stage{}", self.functions);
        let module = self.optimize(function, &symbol)?;
        self.engine.add_module(&module).map_err(|()| "the module already has an engine")?;
        let address = self.engine.get_function_address(&symbol);
        self.engine.remove_module(&module)?;
        // SAFETY: `lower` gave the function that signature, and asking for its address has finished loading it.
        Ok(unsafe { self.sections.seal(address?) }?)
    }
}
