//! Measures one task's share of a pipeline, a batch at a time.

use std::time::{Duration, Instant};

use super::rows::Row;
use super::task::Work;

/// Reading the clock around every stage of every batch would slow a quick scan. It is prime, so that it keeps in step
/// with no morsel's length.
const STEPS_FOR_EACH_SAMPLE: u32 = 31;

/// Where the count of an operator's rows is found.
#[derive(Clone, Copy)]
pub enum Count {
    /// They are all that this stage is given, so its code need not count them.
    Input(usize),
    /// At this offset in the frame.
    Word(usize),
}

/// The operators of a pipeline, by their ids in the plan.
#[derive(Default)]
pub struct Operators {
    /// From the source on.
    pub counts: Vec<(u32, Count)>,
    /// For each stage, the operator that ends it and so gets its time.
    pub owners: Vec<u32>,
}

pub struct Meter {
    steps: u32,
    /// While a step is timed: since when, and how many steps it stands for.
    timing: Option<(Instant, u32)>,
    /// In proportion to the time of the source, and then of each stage.
    weights: Vec<Duration>,
    /// What follows is since the last report.
    inputs: Vec<u64>,
    morsels: usize,
}

impl Meter {
    pub fn new(stages: usize) -> Self {
        Self { steps: 0, timing: None, weights: vec![Duration::ZERO; stages + 1], inputs: vec![0; stages], morsels: 0 }
    }

    /// The first steps are all timed, and so is any that is rare and may be long.
    #[inline]
    pub fn begin_step(&mut self, is_rare: bool) {
        self.steps = self.steps.wrapping_add(1);
        self.timing = match self.steps {
            steps if is_rare || steps < STEPS_FOR_EACH_SAMPLE => Some((Instant::now(), 1)),
            steps if steps % STEPS_FOR_EACH_SAMPLE == 0 => Some((Instant::now(), STEPS_FOR_EACH_SAMPLE)),
            _ => None,
        };
    }

    #[inline]
    pub fn after_source(&mut self) {
        self.lap(0);
    }

    #[inline]
    pub fn after_stage(&mut self, stage: usize, rows_given: usize) {
        self.inputs[stage] += rows_given as u64;
        self.lap(stage + 1);
    }

    pub fn after_morsel(&mut self) {
        self.morsels += 1;
    }

    #[inline]
    fn lap(&mut self, part: usize) {
        if let Some((since, steps)) = &mut self.timing {
            let now = Instant::now();
            self.weights[part] += (now - std::mem::replace(since, now)) * *steps;
        }
    }

    /// Adds to the query's profile what has been done since the last call, which took `time`.
    pub fn report(&mut self, work: &Work, frame: Row, time: Duration) {
        let (run, Operators { counts, owners }) = (&work.job.run, &work.job.operators);
        let Some(source) = counts.first().map(|(source, _)| source).or(owners.first()) else { return };
        run.sample_memory();
        run.note_reading(*source, std::mem::take(&mut self.morsels) as f64 / work.source.morsels().max(1) as f64);

        let mut profile = run.profile.lock();
        for &(operator, count) in counts {
            *profile.node_rows.entry(operator).or_default() += match count {
                Count::Input(stage) => self.inputs[stage],
                Count::Word(offset) => frame.word(offset) as u64,
            };
        }
        let total = self.weights.iter().sum::<Duration>().max(Duration::from_nanos(1));
        for (&operator, weight) in [source].into_iter().chain(owners).zip(&self.weights) {
            profile.operators.entry(operator).or_default().work_time += time.mul_f64(weight.div_duration_f64(total));
        }
        drop(profile);

        self.inputs.fill(0);
        for (_, count) in counts {
            if let Count::Word(offset) = count {
                frame.set_word(*offset, 0);
            }
        }
    }
}
