//! Runs a stage in the interpreter or as machine code, and decides when compiling it repays.
//!
//! Each stage is compiled alone. So one that few rows reach is never compiled, and threads compile several at once.

use std::sync::Arc;
use std::time::Instant;

use wimble_ir::Interpreter;
use wimble_llvm::{Code, Entry};
use wimble_sql::{Result, SqlError};

use super::rows::Row;
use super::task::Job;
use crate::ExecutionMode;

/// What LLVM takes for any function, and for each of its instructions, in the time of one step of the interpreter.
const COMPILE_STEPS: (u64, u64) = (250_000, 4_000);
/// A stage that an earlier query has interpreted is likely to run this many more times.
const EXPECTED_REPEATS: u64 = 32;

pub struct Stage {
    entry: Arc<Entry>,
    is_repeat: bool,
}

impl Stage {
    pub fn new(entry: Arc<Entry>) -> Self {
        Self { is_repeat: entry.add_interpreted_steps(0) > 0, entry }
    }
}

/// One task's way of running a job's stages.
#[derive(Default)]
pub struct Tiers {
    interpreter: Interpreter,
    /// For each stage, the steps that this task has interpreted.
    steps: Vec<u64>,
    pub ran_compiled: bool,
}

impl Tiers {
    /// `remaining` is the work that is left in the job, as a multiple of what this task has done.
    ///
    /// # Safety
    /// The frame must be laid out for the job, and hold a batch of `rows` for the stage.
    pub unsafe fn run(&mut self, job: &Job, stage: usize, frame: Row, rows: i64, remaining: f64) -> Result<i64> {
        let Stage { entry, is_repeat } = &job.stages[stage];
        let code = match (job.run.mode, entry.code()) {
            (ExecutionMode::Interpreted, _) => None,
            (ExecutionMode::Compiled, None) => Some(compile(job, stage)?),
            (_, code) => code,
        };
        if let Some(code) = code {
            self.ran_compiled = true;
            // SAFETY: the caller vouches for the frame, and the job keeps all that it points to.
            return Ok(unsafe { code.run(frame.0 as *mut u8, rows) });
        }
        // SAFETY: as above.
        let passed = unsafe { self.interpreter.run(&entry.function, frame.0 as *mut u8, rows) };
        if job.run.mode == ExecutionMode::Auto {
            // What is left is projected from what was seen, so no estimate of the planner's is needed.
            self.steps.resize(job.stages.len(), 0);
            self.steps[stage] += self.interpreter.steps;
            let projected = (self.steps[stage] as f64 * remaining) as u64;
            let saving = projected.max(entry.add_interpreted_steps(self.interpreter.steps));
            let cost = COMPILE_STEPS.0 + COMPILE_STEPS.1 * entry.function.code.len() as u64;
            if saving > cost / if *is_repeat { EXPECTED_REPEATS } else { 1 } && entry.claim() {
                compile(job, stage)?;
            }
        }
        Ok(passed)
    }
}

fn compile(job: &Job, stage: usize) -> Result<&Code> {
    let start = Instant::now();
    let code = job.stages[stage].entry.compile(&format!("{} #{stage}", job.name));
    job.run.record(job.profile, |profile, pipeline| profile.pipelines[pipeline].compile_time += start.elapsed());
    code.map_err(|error| SqlError::internal("could not compile a pipeline").detail(error))
}
