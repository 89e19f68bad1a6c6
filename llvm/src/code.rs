//! Optimizes a module and loads its machine code.
//!
//! Invariant: [`Code`] owns the pages that its entry points lie in, and nothing of LLVM's.
//! LLVM's own structures are many times the size of the code, and are freed as soon as it is made.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use std::sync::LazyLock;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_manager::McjitMemoryManager;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use memmap2::{Mmap, MmapMut};
use wimble_ir::Program;

use crate::lower::{function_name, lower};

/// Pipelines are simple loops with no calls to inline, so a longer list gains little and takes twice as long.
const PASSES: &str = "mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";

type EntryPoint = unsafe extern "C" fn(*mut u8, i64) -> i64;

/// A compiled program.
pub struct Code {
    entry_points: Vec<EntryPoint>,
    _pages: Vec<Mmap>,
}

impl Code {
    /// # Safety
    /// The function's loads, stores and calls must be valid for these arguments.
    pub unsafe fn run(&self, function: usize, frame: *mut u8, count: i64) -> i64 {
        // SAFETY: the pages live as long as `self`, and the caller vouches for the rest.
        unsafe { self.entry_points[function](frame, count) }
    }
}

/// The host's processor and its features, found at run time so that one binary suits every machine.
static HOST: LazyLock<Result<(String, String), String>> = LazyLock::new(|| {
    Target::initialize_native(&InitializationConfig::default())?;
    Ok((TargetMachine::get_host_cpu_name().to_string(), TargetMachine::get_host_cpu_features().to_string()))
});

fn optimized_module<'c>(context: &'c Context, program: &Program) -> Result<Module<'c>, String> {
    let (cpu, features) = HOST.as_ref()?;
    let triple = TargetMachine::get_default_triple();
    let machine = Target::from_triple(&triple)
        .map_err(|error| error.to_string())?
        .create_target_machine(
            &triple,
            cpu,
            features,
            OptimizationLevel::Less,
            RelocMode::Default,
            CodeModel::JITDefault,
        )
        .ok_or("LLVM has no target for this machine")?;
    let module = lower(context, program, cpu, features).map_err(|error| error.to_string())?;
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    module.run_passes(PASSES, &machine, PassBuilderOptions::create()).map_err(|error| error.to_string())?;
    Ok(module)
}

/// The LLVM IR that [`compile`] turns into machine code.
pub fn llvm_text(program: &Program) -> Result<String, String> {
    let context = Context::create();
    let module = optimized_module(&context, program)?;
    let text = module.print_to_string().to_string();
    Ok(text.lines().filter(|line| !line.starts_with("attributes #")).flat_map(|line| [line, "\n"]).collect())
}

/// `name` is what a profiler shows for the code.
pub fn compile(program: &Program, name: &str) -> Result<Code, String> {
    program.functions.iter().try_for_each(wimble_ir::verify)?;
    let context = Context::create();
    let sections = Sections::default();
    let engine = optimized_module(&context, program)?
        .create_mcjit_execution_engine_with_memory_manager(
            sections.clone(),
            OptimizationLevel::Less,
            CodeModel::JITDefault,
            false,
            false,
        )
        .map_err(|error| error.to_string())?;
    let addresses = (0..program.functions.len()).map(|index| engine.get_function_address(&function_name(index)));
    let addresses = addresses.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    drop(engine);

    let pages = sections
        .0
        .take()
        .into_iter()
        .map(|(pages, is_code)| if is_code { pages.make_exec() } else { pages.make_read_only() });
    let pages = pages.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    describe_to_perf(&addresses, &pages, name);
    // SAFETY: LLVM put a function of this signature at each address.
    let entry_points = addresses.iter().map(|&address| unsafe { std::mem::transmute::<usize, EntryPoint>(address) });
    Ok(Code { entry_points: entry_points.collect(), _pages: pages })
}

/// The memory that LLVM asks for, each with whether it holds code.
#[derive(Clone, Debug, Default)]
struct Sections(Rc<RefCell<Vec<(MmapMut, bool)>>>);

impl Sections {
    fn allocate(&self, size: usize, is_code: bool) -> *mut u8 {
        let Ok(mut pages) = MmapMut::map_anon(size.max(1)) else { return std::ptr::null_mut() };
        let start = pages.as_mut_ptr();
        self.0.borrow_mut().push((pages, is_code));
        start
    }
}

impl McjitMemoryManager for Sections {
    fn allocate_code_section(&mut self, size: usize, _alignment: u32, _id: u32, _name: &str) -> *mut u8 {
        self.allocate(size, true)
    }

    fn allocate_data_section(
        &mut self,
        size: usize,
        _alignment: u32,
        _id: u32,
        _name: &str,
        _read_only: bool,
    ) -> *mut u8 {
        self.allocate(size, false)
    }

    fn finalize_memory(&mut self) -> Result<(), String> {
        Ok(())
    }

    fn destroy(&mut self) {}
}

/// With `WIMBLE_PERF_MAP` set, lists the functions where `perf` looks for the names of generated code.
fn describe_to_perf(addresses: &[usize], pages: &[Mmap], name: &str) {
    if std::env::var_os("WIMBLE_PERF_MAP").is_none() {
        return;
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let Ok(mut file) = std::fs::File::options().append(true).create(true).open(path) else { return };
    for (stage, &start) in addresses.iter().enumerate() {
        let ends = addresses.iter().copied().chain(pages.iter().map(|pages| pages.as_ptr_range().end.addr()));
        let size = ends.filter(|&end| end > start).min().map_or(0, |end| end - start);
        _ = writeln!(file, "{start:x} {size:x} [compiled] {name} #{stage}");
    }
}
