//! Runs a stage in the interpreter, as quick code or as optimized code, and decides when the next of these repays.
//!
//! Each stage is compiled alone. So one that few rows reach is never compiled, and threads compile several at once.
//! The work that is left is projected from the work that was seen, so no estimate of the planner's is needed.

use std::sync::Arc;
use std::time::Instant;

use wimble_ir::Interpreter;
use wimble_llvm::{Code, Effort, Entry};
use wimble_sql::{Result, SqlError};

use super::rows::Row;
use super::task::Job;
use crate::ExecutionMode;

/// The interpreter's steps are counted, not timed, since compiling saves nothing of the calls that it makes.
const STEP_NANOS: u64 = 2;
/// A stage that an earlier query has run is likely to run this many more times.
const EXPECTED_REPEATS: f64 = 32.0;

/// The time that code takes, where the interpreter takes 1.
fn running_time(effort: Option<Effort>) -> f64 {
    effort.map_or(1.0, |effort| if effort == Effort::Quick { 0.1 } else { 0.05 })
}

fn compiling_nanos(effort: Effort, instructions: usize) -> f64 {
    let (fixed, each) = if effort == Effort::Quick { (350e3, 3e3) } else { (1200e3, 10e3) };
    fixed + each * instructions as f64
}

pub struct Stage {
    entry: Arc<Entry>,
    is_repeat: bool,
}

impl Stage {
    pub fn new(entry: Arc<Entry>) -> Self {
        Self { is_repeat: entry.add_nanos(false, 0) > 0, entry }
    }
}

/// How far a task has come.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The batches that it has taken from the source, and about how many the source has for all tasks.
    pub taken: usize,
    pub total: usize,
}

/// What a task has spent on a stage since the stage last changed its tier.
#[derive(Clone, Copy, Default)]
struct Spent {
    tier: Option<Effort>,
    since_batch: usize,
    nanos: u64,
}

/// One task's way of running a job's stages.
#[derive(Default)]
pub struct Tiers {
    interpreter: Interpreter,
    spent: Vec<Spent>,
    pub ran_compiled: bool,
}

impl Tiers {
    /// # Safety
    /// The frame must be laid out for the job, and hold a batch of `rows` for the stage.
    pub unsafe fn run(&mut self, job: &Job, stage: usize, frame: Row, rows: i64, progress: Progress) -> Result<i64> {
        let (entry, frame) = (&job.stages[stage].entry, frame.0 as *mut u8);
        let code = match (job.run.mode, entry.code()) {
            (ExecutionMode::Interpreted, _) => None,
            (ExecutionMode::Auto, code) | (_, code @ Some((_, Effort::Optimized))) => code,
            _ => Some((compile(job, stage, Effort::Optimized)?, Effort::Optimized)),
        };
        self.ran_compiled |= code.is_some();
        // SAFETY: the caller vouches for the frame, and the job keeps all that it points to.
        let (passed, nanos) = unsafe {
            match code {
                Some((code, Effort::Optimized)) => return Ok(code.run(frame, rows)),
                Some((code, Effort::Quick)) => {
                    let start = Instant::now();
                    (code.run(frame, rows), start.elapsed().as_nanos() as u64)
                }
                None => (self.interpreter.run(&entry.function, frame, rows), self.interpreter.steps * STEP_NANOS),
            }
        };
        if job.run.mode == ExecutionMode::Auto {
            self.compile_if_it_repays(job, stage, code.map(|(_, effort)| effort), nanos, progress)?;
        }
        Ok(passed)
    }

    fn compile_if_it_repays(
        &mut self,
        job: &Job,
        stage: usize,
        tier: Option<Effort>,
        nanos: u64,
        Progress { taken, total }: Progress,
    ) -> Result<()> {
        let Stage { entry, is_repeat } = &job.stages[stage];
        self.spent.resize(job.stages.len(), Spent::default());
        let spent = &mut self.spent[stage];
        if spent.tier != tier {
            // The first run of new code waits for its pages, and says little about the rest.
            *spent = Spent { tier, since_batch: taken, nanos: 0 };
            return Ok(());
        }
        spent.nanos += nanos;
        let batches_left =
            if *is_repeat { total as f64 * EXPECTED_REPEATS } else { total.saturating_sub(taken) as f64 };
        let projected = spent.nanos as f64 / (taken - spent.since_batch).max(1) as f64 * batches_left;
        // Where the projection keeps falling short, as much may be left as has been spent.
        let left = projected.max(entry.add_nanos(tier.is_some(), nanos) as f64);
        let time_with = |effort| {
            compiling_nanos(effort, entry.function.code.len()) + left * running_time(Some(effort)) / running_time(tier)
        };
        let best = std::cmp::min_by(Effort::Quick, Effort::Optimized, |&a, &b| time_with(a).total_cmp(&time_with(b)));
        if time_with(best) < left && entry.claim() {
            compile(job, stage, best)?;
        }
        Ok(())
    }
}

fn compile(job: &Job, stage: usize, effort: Effort) -> Result<&Code> {
    let start = Instant::now();
    let code = job.stages[stage].entry.compile(effort, &format!("{} #{stage} {effort:?}", job.name));
    job.run.record(job.profile, |profile, pipeline| profile.pipelines[pipeline].compile_time += start.elapsed());
    code.map_err(|error| SqlError::internal("could not compile a pipeline").detail(error))
}
