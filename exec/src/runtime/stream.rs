//! Hands out a pipeline's rows as they are made, in the order of its source.
//!
//! Tasks run ahead of the reader by a bounded number of batches and then stay parked, holding no thread.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use wimble_sql::Result;
use wimble_storage::pool::TIME_SLICE;

use super::rows::{Field, Relation, Row, RowList, Shape};
use super::scheduler::{Crew, contain_panic};
use super::sink::{Local, rows_of};
use super::source::Sources;
use super::spill::Copied;
use super::task::{Job, Step, Task};
use super::{BATCH_ROWS, Keep};
use crate::run::Run;

/// A task hands its rows over once it has this many, or this many bytes.
const OUTPUT_ROWS: usize = 4 * BATCH_ROWS;
const OUTPUT_BYTES: usize = 4 << 20;
/// Batches that may wait for the reader, for each thread, unless they are large for the budget.
const BATCHES_AHEAD: usize = 4;

enum Event {
    Rows(Box<Local>),
    /// The morsel has no more rows. Its error, if any, comes after the rows before it, so a `LIMIT` may never meet it.
    End(Result<()>),
}

struct Slice {
    events: Vec<(usize, Event)>,
    finished: bool,
}

pub struct Stream {
    pub fields: Arc<[Field]>,
    run: Arc<Run>,
    shape: Shape,
    /// Whether it has moved rows to disk.
    has_spilled: bool,
    /// Of all the rows that it has given.
    pub kept_bytes: usize,
    strings: Vec<Keep>,
    jobs: VecDeque<(Arc<Job>, Sources)>,
    current: Option<Ordering>,
    skip: u64,
    remaining: u64,
    /// The `Limit` that it stands for, if no pipeline will count the rows of that.
    pub limit_node: Option<u32>,
}

impl Stream {
    pub fn new(
        fields: Arc<[Field]>,
        strings: Vec<Keep>,
        jobs: Vec<(Arc<Job>, Sources)>,
        offset: u64,
        count: Option<u64>,
    ) -> Self {
        let (run, shape) = (jobs[0].0.run.clone(), jobs[0].0.sink.shape.clone());
        let (jobs, remaining) = (jobs.into(), count.unwrap_or(u64::MAX));
        Self {
            fields,
            run,
            shape,
            has_spilled: false,
            kept_bytes: 0,
            strings,
            jobs,
            current: None,
            skip: offset,
            remaining,
            limit_node: None,
        }
    }

    /// The next rows, of which there is at least one.
    pub fn next(&mut self) -> Result<Option<Relation>> {
        while self.remaining > 0
            && let Some(local) = self.next_local()?
        {
            let mut rows = rows_of(std::slice::from_ref(&local), 0);
            let skipped = self.skip.min(rows.len() as u64);
            self.skip -= skipped;
            rows.drain(..skipped as usize);
            rows.truncate(self.remaining.min(rows.len() as u64) as usize);
            self.remaining -= rows.len() as u64;
            if let Some(node) = self.limit_node {
                *self.run.profile.lock().node_rows.entry(node).or_default() += rows.len() as u64;
            }
            if !rows.is_empty() {
                self.kept_bytes += local.bytes() + size_of_val(&rows[..]);
                let keep = self.strings.iter().cloned().chain([Arc::new(local) as Keep]).collect();
                return Ok(Some(Relation { fields: self.fields.clone(), rows: rows.into(), keep }));
            }
        }
        if let Some(ordering) = self.current.take() {
            ordering.stop();
        }
        Ok(None)
    }

    /// Like [`Self::next`], for a reader that keeps all the rows. They are on disk if memory is short.
    pub fn next_to_keep(&mut self) -> Result<Option<Relation>> {
        let Some(first) = self.next()? else { return Ok(None) };
        if self.kept_bytes <= self.run.unspilled_bytes()
            || !self.has_spilled && self.run.has_room(4 * self.run.unspilled_bytes())
        {
            return Ok(Some(first));
        }
        let (mut batches, enough) = (vec![first], self.kept_bytes + self.run.unspilled_bytes());
        while self.kept_bytes < enough
            && let Some(batch) = self.next()?
        {
            batches.push(batch);
        }
        let rows = batches.iter().flat_map(|batch| batch.rows.iter().copied());
        let (page, file) = Copied::in_order(&self.run, &self.shape, rows)?;
        self.has_spilled = true;
        let rows = RowList::Many(self.run.disk_block(page.len * size_of::<Row>())?).filled(&self.run, page.rows())?;
        Ok(Some(Relation { fields: self.fields.clone(), rows, keep: vec![file] }))
    }

    pub fn collect(mut self) -> Result<Relation> {
        let mut keep = std::mem::take(&mut self.strings);
        let batches: Vec<_> = std::iter::from_fn(|| self.next_to_keep().transpose()).collect::<Result<_>>()?;
        let len = batches.iter().map(|batch| batch.rows.len()).sum();
        let rows = RowList::zeroed(&self.run, len)?
            .filled(&self.run, batches.iter().flat_map(|batch| batch.rows.iter().copied()))?;
        keep.extend(batches.into_iter().flat_map(|batch| batch.keep));
        Ok(Relation {
            fields: self.fields.iter().map(|field| field.spilled_if(self.has_spilled)).collect(),
            rows,
            keep,
        })
    }

    fn next_local(&mut self) -> Result<Option<Local>> {
        loop {
            if let Some(ordering) = &mut self.current
                && let Some(local) = ordering.next()?
            {
                return Ok(Some(local));
            }
            if let Some(ordering) = self.current.take() {
                ordering.stop();
            }
            let Some((job, sources)) = self.jobs.front_mut() else { return Ok(None) };
            match sources.next() {
                Some(source) => self.current = Some(Ordering::new(Crew::new(job, source?))?),
                None => _ = self.jobs.pop_front(),
            }
        }
    }
}

/// Puts one crew's output back in the order of its morsels.
struct Ordering {
    crew: Crew<Slice>,
    #[expect(clippy::vec_box, reason = "tasks travel in their boxes")]
    parked: Vec<Box<Task>>,
    events: BTreeMap<usize, VecDeque<Event>>,
    /// The morsel whose rows come next.
    head: usize,
    waiting_batches: usize,
    waiting_bytes: usize,
}

impl Ordering {
    fn new(crew: Crew<Slice>) -> Result<Self> {
        let job = &crew.work.job;
        let parked = (0..crew.size()).map(|_| Task::new(&crew.work, Local::new(&job.sink, &job.run)?));
        Ok(Self {
            parked: parked.collect::<Result<_>>()?,
            crew,
            events: BTreeMap::new(),
            head: 0,
            waiting_batches: 0,
            waiting_bytes: 0,
        })
    }

    fn next(&mut self) -> Result<Option<Local>> {
        while self.head < self.crew.work.source.morsels() {
            match self.events.get_mut(&self.head).and_then(VecDeque::pop_front) {
                Some(Event::Rows(local)) => {
                    (self.waiting_batches, self.waiting_bytes) =
                        (self.waiting_batches - 1, self.waiting_bytes - local.bytes());
                    if self.crew.size() > 1 {
                        self.resume();
                    }
                    return Ok(Some(*local));
                }
                Some(Event::End(outcome)) => {
                    outcome?;
                    self.events.remove(&self.head);
                    self.head += 1;
                }
                None => self.receive()?,
            }
        }
        Ok(None)
    }

    fn resume(&mut self) {
        let has_room = self.waiting_batches < BATCHES_AHEAD * self.crew.size()
            && self.waiting_bytes < self.crew.work.job.run.unspilled_bytes() * self.crew.size();
        let is_awaited =
            |task: &Task| task.morsel <= self.head && self.events.get(&self.head).is_none_or(VecDeque::is_empty);
        for task in self.parked.extract_if(.., |task| has_room || is_awaited(task)) {
            self.crew.start(task, stream_a_slice);
        }
    }

    fn receive(&mut self) -> Result<()> {
        // A task that is canceled between morsels reports it under one that has already ended.
        self.crew.work.job.run.checkpoint()?;
        self.resume();
        let (task, slice) = self.crew.wait()?.expect("a task holds the next morsel");
        let Slice { events, finished } = slice?;
        for (morsel, event) in events {
            if let Event::Rows(local) = &event {
                (self.waiting_batches, self.waiting_bytes) =
                    (self.waiting_batches + 1, self.waiting_bytes + local.bytes());
            }
            self.events.entry(morsel).or_default().push_back(event);
        }
        if finished {
            _ = task.finish()
        } else {
            self.parked.push(task)
        }
        Ok(())
    }

    /// Ends the tasks, so that the profile has their counts.
    fn stop(mut self) {
        self.crew.work.stopped.store(true, std::sync::atomic::Ordering::Relaxed);
        if self.crew.work.job.run.is_analyzed {
            self.parked.extend(std::iter::from_fn(|| Some(self.crew.wait().ok()??.0)));
            self.parked.into_iter().for_each(|task| _ = task.finish());
        }
    }
}

fn stream_a_slice(task: &mut Task) -> Result<Slice> {
    let (start, mut events) = (Instant::now(), Vec::new());
    loop {
        let step = contain_panic(|| task.step());
        let local = &mut task.context.local;
        let rows = local.len(0);
        let is_full = rows >= OUTPUT_ROWS || local.bytes() >= OUTPUT_BYTES.min(task.work.job.run.unspilled_bytes());
        let hands_over = rows > 0 && (is_full || !matches!(step, Ok(Step::Worked)));
        if hands_over {
            let empty = Local::new(&local.sink, &task.work.job.run)?;
            events.push((task.morsel, Event::Rows(Box::new(std::mem::replace(local, empty)))));
        }
        let finished = matches!(step, Ok(Step::Finished) | Err(_));
        if matches!(step, Ok(Step::EndOfMorsel) | Err(_)) {
            events.push((task.morsel, Event::End(step.map(drop))));
        }
        if finished || hands_over || start.elapsed() > TIME_SLICE {
            return Ok(Slice { events, finished });
        }
    }
}
