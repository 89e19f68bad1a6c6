//! Runs a stage in the interpreter, as quick code or as optimized code, and decides when the next of these repays.
//!
//! Each stage is compiled alone. So one that few rows reach is never compiled, and threads compile several at once.
//! The work that is left is projected from the work that was seen, so no estimate of the planner's is needed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use wimble_ir::Interpreter;
use wimble_llvm::{Code, Effort, Entry, Usage};
use wimble_sql::{Result, SqlError};

use super::rows::Row;
use super::task::Job;
use crate::ExecutionMode;

/// A stage that an earlier query has run is likely to run this many more times.
const EXPECTED_REPEATS: f64 = 32.0;

/// Work is counted in the interpreter's steps, not timed: better code saves nothing of its calls and cache misses.
fn step_nanos(tier: Option<Effort>) -> f64 {
    tier.map_or(2.0, |effort| if effort == Effort::Quick { 0.25 } else { 0.08 })
}

fn compiling_nanos(effort: Effort, instructions: usize) -> f64 {
    let (fixed, each) = if effort == Effort::Quick { (350e3, 3e3) } else { (1200e3, 10e3) };
    fixed + each * instructions as f64
}

pub struct Stage {
    entry: Arc<Entry>,
    /// What each earlier query ran of it.
    earlier_steps: u64,
}

impl Stage {
    pub fn new(entry: Arc<Entry>, query: u64) -> Self {
        let Usage { queries, query: latest, steps, .. } = &entry.usage;
        let is_first_use = u64::from(latest.swap(query, Relaxed) != query);
        let earlier_queries = (queries.fetch_add(is_first_use, Relaxed) + is_first_use).saturating_sub(1);
        Self { earlier_steps: steps.load(Relaxed).checked_div(earlier_queries).unwrap_or(0), entry }
    }
}

/// How far a task has come.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The batches that it has taken from the source, and about how many the source has for all tasks.
    pub taken: usize,
    pub total: usize,
}

/// One task's way of running a job's stages.
#[derive(Default)]
pub struct Tiers {
    interpreter: Interpreter,
    /// For each stage, the steps that this task has run.
    steps: Vec<u64>,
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
        let passed = unsafe {
            match code {
                Some((code, _)) => code.run(frame, rows),
                None => self.interpreter.run(&entry.function, frame, rows),
            }
        };
        let tier = code.map(|(_, effort)| effort);
        if job.run.mode == ExecutionMode::Auto && tier != Some(Effort::Optimized) {
            if tier.is_none() {
                entry.usage.steps_for_each_row.store(self.interpreter.steps / rows as u64, Relaxed);
            }
            self.compile_if_it_repays(
                job,
                stage,
                tier,
                rows as u64 * entry.usage.steps_for_each_row.load(Relaxed),
                progress,
            )?;
        }
        Ok(passed)
    }

    fn compile_if_it_repays(
        &mut self,
        job: &Job,
        stage: usize,
        tier: Option<Effort>,
        steps: u64,
        Progress { taken, total }: Progress,
    ) -> Result<()> {
        let Stage { entry, earlier_steps } = &job.stages[stage];
        self.steps.resize(job.stages.len(), 0);
        self.steps[stage] += steps;
        let projected = self.steps[stage] as f64 / taken as f64 * total.saturating_sub(taken) as f64;
        // Where the projection keeps falling short, as much may be left as has been done.
        let done = entry.usage.steps.fetch_add(steps, Relaxed) + steps;
        let left = projected.max(done as f64).max(*earlier_steps as f64 * EXPECTED_REPEATS);
        let time_with = |effort| compiling_nanos(effort, entry.function.code.len()) + left * step_nanos(Some(effort));
        let best = std::cmp::min_by(Effort::Quick, Effort::Optimized, |&a, &b| time_with(a).total_cmp(&time_with(b)));
        if time_with(best) < left * step_nanos(tier) && entry.claim() {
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
