//! Runs tasks on rayon's pool, a slice at a time.
//!
//! Invariants:
//! 1. A task is either in a slice on one thread or back with its [`Crew`]. It never waits on a worker.
//! 2. Only the query's own thread starts slices. They join the back of the pool's queue, so queries take turns.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use wimble_sql::{Result, SqlError};
use wimble_storage::pool::{self, Slices, Turn};

use super::BATCH_ROWS;
use super::sink::Local;
use super::source::{Source, Sources};
use super::task::{Job, Step, Task, Work};

/// For this long a query does not wait for a busy pool, but works on its own thread.
const HEAD_START: Duration = Duration::from_millis(15);

/// Turns a panic into an error, so that it fails one query and no more.
#[inline(always)]
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(panic_error(panic)))
}

#[cold]
fn panic_error(panic: Box<dyn std::any::Any + Send>) -> SqlError {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    SqlError::internal("the query failed unexpectedly").detail(message.unwrap_or("No more is known."))
}

/// The tasks of one job on one source. `T` is what a slice reports.
pub struct Crew<T> {
    pub work: Arc<Work>,
    slices: Slices<(Box<Task>, Result<T>)>,
    started: Instant,
}

impl<T: Send + 'static> Crew<T> {
    pub fn new(job: &Arc<Job>, source: Arc<dyn Source>) -> Self {
        Self { work: Work::new(job, source, 0), slices: Slices::default(), started: Instant::now() }
    }

    /// Whether handing the work to the pool would take longer than doing it.
    fn is_tiny(&self) -> bool {
        let Work { job, source, .. } = &*self.work;
        source.rows() <= BATCH_ROWS / 4 || source.rows() <= BATCH_ROWS && job.expanders.iter().all(Option::is_none)
    }

    pub fn size(&self) -> usize {
        let threads = if self.work.job.serial || self.is_tiny() { 1 } else { self.work.job.run.threads };
        threads.min(self.work.source.morsels())
    }

    pub fn start(&mut self, mut task: Box<Task>, slice: fn(&mut Task) -> Result<T>) {
        let skips_the_queue = pool::statements() > 1
            && pool::busy_threads() == pool::threads()
            && self.work.job.run.started.elapsed() < HEAD_START;
        let run = move || {
            let started = Instant::now();
            let outcome = contain_panic(|| slice(&mut task));
            task.report(started.elapsed());
            (task, outcome)
        };
        if self.is_tiny() || skips_the_queue { self.slices.report(run()) } else { self.slices.start(run) }
    }

    /// The next task to end its slice, or `None` if none is running.
    pub fn wait(&mut self) -> Result<Option<(Box<Task>, Result<T>)>> {
        self.slices.wait(&self.work.job.run.env.cancel)
    }
}

impl<T> Drop for Crew<T> {
    fn drop(&mut self) {
        self.work.stopped.store(true, Relaxed);
        let (job, time) = (&self.work.job, self.started.elapsed());
        job.run.record(job.profile, |profile, pipeline| profile.pipelines[pipeline].time += time);
        job.run.discount(time);
    }
}

/// Runs jobs that share a sink, one after another, and gives what their tasks put in it.
pub fn run_to_end(jobs: Vec<(Arc<Job>, Sources)>) -> Result<Vec<Local>> {
    let mut locals = Vec::new();
    for (job, sources) in jobs {
        for source in sources {
            let mut crew = Crew::new(&job, source?);
            for _ in 0..crew.size() {
                let local = locals.pop().map_or_else(|| Local::new(&job.sink, &job.run), Ok)?;
                crew.start(Task::new(&crew.work, local)?, work_a_slice);
            }
            while let Some((task, finished)) = crew.wait()? {
                if finished? { locals.push(task.finish()) } else { crew.start(task, work_a_slice) }
            }
        }
    }
    Ok(locals)
}

/// Whether the task finished.
fn work_a_slice(task: &mut Task) -> Result<bool> {
    let turn = Turn::start();
    while !matches!(task.step()?, Step::Finished) {
        if turn.is_over() {
            return Ok(false);
        }
    }
    Ok(true)
}
