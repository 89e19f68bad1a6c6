//! One thread's share of a pipeline.
//!
//! A pipeline is a chain of stages, each a function that loops over a batch and leaves its surviving rows
//! in the frame for the next. Before a stage that gets several rows for one stands an [`Expander`].
//! A step takes one batch from the source, or from the last expander that has rows left, down to the sink.
//! All state between steps is in the task, so it can pause after any of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use wimble_sql::function::Memo;
use wimble_sql::{Cancel, Env, Result, SqlError};

use super::expand::{Expander, NewExpander};
use super::host::Site;
use super::memory::{Block, Strings};
use super::meter::{Meter, Operators};
use super::rows::Row;
use super::sink::{Local, Sink};
use super::source::{Reader, Source};
use super::tier::{Progress, Stage, Tiers};
use super::{BATCH_ROWS, Keep};
use crate::run::Run;

/// Byte offsets of the words that every frame starts with.
pub mod slot {
    pub const CONTEXT: usize = 0;
    /// The address of the words that the sink shares with its code.
    pub const SINK: usize = 8;
    /// The address of the batch's selection vector, or of its rows' addresses.
    pub const INPUT: usize = 16;
    pub const FIRST_FREE: usize = 24;
}

/// Once the context holds an error, a stage returns this less the count of the rows that it had passed on.
pub const FAILED: i64 = -1;

/// A finished pipeline: its code, and all that the code points to.
pub struct Job {
    pub run: Arc<Run>,
    pub name: String,
    /// Its place in the run's profile, if that had room.
    pub profile: Option<usize>,
    pub stages: Vec<Stage>,
    pub frame_bytes: usize,
    /// Literals and addresses, by their offsets in the frame. They are not in the code, so it can be cached.
    pub arguments: Vec<(usize, i64)>,
    pub operators: Operators,
    pub sites: Vec<Site>,
    /// By the stage that each feeds.
    pub expanders: Vec<Option<NewExpander>>,
    pub sink: Arc<Sink>,
    /// Whether the sink must get the rows in the source's order.
    pub serial: bool,
    pub _keep: Vec<Keep>,
}

/// A job on one source.
pub struct Work {
    pub job: Arc<Job>,
    pub source: Arc<dyn Source>,
    next_morsel: AtomicUsize,
    pub stopped: AtomicBool,
}

impl Work {
    pub fn new(job: &Arc<Job>, source: Arc<dyn Source>, first_morsel: usize) -> Arc<Self> {
        Arc::new(Self { job: job.clone(), source, next_morsel: first_morsel.into(), stopped: false.into() })
    }
}

/// What host functions reach through the frame.
pub struct Context {
    pub job: Arc<Job>,
    /// The run's own. Each call needs them, and the way through `job` is long.
    pub env: Arc<Env>,
    pub cancel: Cancel,
    pub local: Local,
    /// For each stage, the strings that it has made for the current batch.
    pub scratch: Vec<Strings>,
    pub stage: usize,
    pub memos: Vec<Memo>,
    pub error: Option<SqlError>,
}

pub enum Step {
    Worked,
    EndOfMorsel,
    Finished,
}

pub struct Task {
    pub work: Arc<Work>,
    pub context: Context,
    /// The morsel that it is reading, or last read.
    pub morsel: usize,
    in_morsel: bool,
    frame: Block,
    reader: Box<dyn Reader>,
    expanders: Vec<Option<Box<dyn Expander>>>,
    /// The stages whose expanders have rows left, in order.
    pending: Vec<usize>,
    /// An error waits for the rows before it, which may be all that a `LIMIT` needs.
    deferred: Option<SqlError>,
    tiers: Tiers,
    progress: Progress,
    meter: Meter,
    rows: u64,
}

impl Task {
    pub fn new(work: &Arc<Work>, local: Local) -> Result<Box<Self>> {
        let job = &work.job;
        let frame = Block::zeroed(&local.budget, job.frame_bytes)?;
        job.arguments.iter().for_each(|&(offset, value)| Row(frame.address()).set_word(offset, value));
        let context = Context {
            job: job.clone(),
            env: job.run.env.clone(),
            cancel: job.run.env.cancel.clone(),
            scratch: job.expanders.iter().map(|_| Strings::new(&local.budget)).collect(),
            local,
            stage: 0,
            memos: job.sites.iter().map(|_| Memo::default()).collect(),
            error: None,
        };
        Ok(Box::new(Self {
            work: work.clone(),
            context,
            morsel: 0,
            in_morsel: false,
            frame,
            reader: work.source.clone().reader(),
            expanders: job.expanders.iter().map(|new| new.as_ref().map(|new| new())).collect(),
            pending: Vec::new(),
            deferred: None,
            tiers: Tiers::default(),
            progress: Progress { taken: 0, total: work.source.rows().div_ceil(BATCH_ROWS).max(work.source.morsels()) },
            meter: Meter::new(job.stages.len()),
            rows: 0,
        }))
    }

    /// Runs one morsel of a source into a share of the job's sink, on this thread.
    pub fn run_morsel(job: &Arc<Job>, source: &Arc<dyn Source>, morsel: usize, local: Local) -> Result<Local> {
        let mut task = Task::new(&Work::new(job, source.clone(), morsel), local)?;
        while let Step::Worked = task.step()? {}
        // The time is part of the slice that this runs within.
        task.report(Duration::ZERO);
        Ok(task.finish())
    }

    fn frame(&self) -> Row {
        Row(self.frame.address())
    }

    pub fn step(&mut self) -> Result<Step> {
        if self.work.stopped.load(Relaxed) {
            return Ok(Step::Finished);
        }
        self.work.job.run.checkpoint()?;
        let frame = self.frame();
        self.meter.begin_step(!self.in_morsel);
        if let Some(&stage) = self.pending.last() {
            let expander = self.expanders[stage].as_mut().expect("a pending stage has an expander");
            match expander.fill(frame, &self.context)? {
                0 => _ = self.pending.pop(),
                rows => self.run_from(stage, rows)?,
            }
        } else if let Some(error) = self.deferred.take() {
            return Err(error);
        } else if !self.in_morsel {
            self.morsel = self.work.next_morsel.fetch_add(1, Relaxed);
            if self.morsel >= self.work.source.morsels() {
                return Ok(Step::Finished);
            }
            self.reader.open(self.morsel)?;
            self.meter.after_source();
            self.in_morsel = true;
        } else if let Some(rows) = self.reader.next(frame) {
            self.meter.after_source();
            self.progress.taken += 1;
            self.rows += rows as u64;
            if rows > 0 {
                self.run_from(0, rows)?;
            }
        } else {
            self.in_morsel = false;
            self.meter.after_morsel();
            return Ok(Step::EndOfMorsel);
        }
        Ok(Step::Worked)
    }

    fn run_from(&mut self, first: usize, mut rows: usize) -> Result<()> {
        self.context.local.spill_if_short(&self.work.job.run)?;
        if let Some(prepare) = &self.work.job.sink.prepare {
            prepare(&mut self.context.local)?;
        }
        self.frame().set_word(slot::SINK, self.context.local.words().0 as i64);
        for stage in first..self.expanders.len() {
            if stage > first
                && let Some(expander) = &mut self.expanders[stage]
            {
                expander.start(Row(self.frame.address()), rows);
                self.pending.push(stage);
                break;
            }
            rows = self.run_stage(stage, rows)?;
            if rows == 0 {
                break;
            }
        }
        self.context.local.strings.charge()
    }

    fn run_stage(&mut self, stage: usize, rows: usize) -> Result<usize> {
        self.context.stage = stage;
        self.context.scratch[stage].arena.reset();
        let frame = self.frame();
        frame.set_word(slot::CONTEXT, (&raw mut self.context) as i64);
        // SAFETY: the frame was made for this job, and the source or the stage before has filled it.
        let outcome = unsafe { self.tiers.run(&self.work.job, stage, frame, rows as i64, self.progress) }?;
        self.meter.after_stage(stage, rows);
        match outcome {
            passed @ 0.. => Ok(passed as usize),
            failed => {
                // What the expanders before this stage have left comes after the row that failed.
                self.pending.clear();
                self.deferred = Some(self.context.error.take().unwrap_or_else(|| SqlError::internal("a stage failed")));
                Ok((FAILED - failed) as usize)
            }
        }
    }

    /// Adds to the profile what it has done since it last did so, which took this long.
    pub fn report(&mut self, time: Duration) {
        let job = &self.work.job;
        job.run.record(job.profile, |profile, pipeline| {
            profile.pipelines[pipeline].rows += std::mem::take(&mut self.rows);
            profile.pipelines[pipeline].compiled |= self.tiers.ran_compiled;
        });
        self.meter.report(&self.work, self.frame(), time);
    }

    /// Gives up its share of the sink.
    pub fn finish(self) -> Local {
        self.context.local
    }
}
