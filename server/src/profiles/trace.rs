//! What is recorded of a query while it runs. A query is all that a client asked at once, so a script is one.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;
use wimble_exec::{Monitor, Profile};
use wimble_planner::explain::{Line, outline};
use wimble_planner::physical::PhysicalPlan;
use wimble_sql::{Cancel, Result, SqlError, SqlState};

use super::document::{self, Entered, State, Summary, nanos};
use super::{Profiles, recorded_text, shortened};
use crate::session::{Backend, Interruption};

/// A longer script's later plans are left out.
const PLANS_MAX: usize = 100;
/// An error may quote a value of any length.
const ERROR_BYTES_MAX: usize = 4 << 10;
/// Tables may all have been read while much is left to do.
const PROGRESS_MAX: f64 = 0.99;

pub fn new_id() -> Uuid {
    let millis = jiff::Timestamp::now().as_millisecond() as u64;
    uuid::Builder::from_unix_timestamp_millis(millis, &rand::random()).into_uuid()
}

pub(super) struct Trace {
    pub id: Uuid,
    pub is_saved: bool,
    backend: Arc<Backend>,
    text: String,
    schema: String,
    foreman: String,
    start: jiff::Timestamp,
    started: Instant,
    course: Mutex<Course>,
}

#[derive(Default)]
struct Course {
    /// Each state that it has been in, with when it first was and for how long, but for the present stay.
    states: Vec<(State, Duration, Duration)>,
    /// The place in `states` of the present one, and since when.
    present: (usize, Duration),
    /// Whether its session is working on it. An open cursor's may be doing something else.
    is_attended: bool,
    is_canceled: bool,
    is_forgotten: bool,
    queue: Option<&'static str>,
    rows: u64,
    error: Option<SqlError>,
    plans: Vec<Plan>,
}

/// A plan's lines, which are worded when they are first read.
pub(super) type Outline = Arc<LazyLock<Vec<Line>, Box<dyn FnOnce() -> Vec<Line> + Send>>>;

fn outline_later(plan: Arc<PhysicalPlan>) -> Outline {
    Arc::new(LazyLock::new(Box::new(move || outline(&plan))))
}

struct Plan {
    outline: Outline,
    handled_rows: f64,
    cancel: Cancel,
    monitor: Monitor,
    /// Once it has ended.
    profile: Option<Profile>,
}

impl Course {
    fn enter(&mut self, state: State, now: Duration) {
        let (place, since) = self.present;
        self.states.get_mut(place).into_iter().for_each(|(_, _, time)| *time += now.saturating_sub(since));
        let place = self.states.iter().position(|&(earlier, ..)| earlier == state).unwrap_or_else(|| {
            self.states.push((state, now, Duration::ZERO));
            self.states.len() - 1
        });
        self.present = (place, now);
    }

    fn state(&self) -> State {
        self.states[self.present.0].0
    }
}

impl Trace {
    fn enter(&self, state: State) {
        let mut course = self.course.lock();
        if !course.is_canceled {
            course.enter(state, self.started.elapsed());
        }
    }

    pub fn cancel(&self) {
        let mut course = self.course.lock();
        if course.state().is_final() {
            return;
        }
        course.enter(State::CancellationRequested, self.started.elapsed());
        course.is_canceled = true;
        if course.is_attended {
            self.backend.interrupt(Interruption::Canceled);
        }
        course.plans.iter().for_each(|plan| plan.cancel.set());
    }

    /// Each plan, with what it has done so far.
    fn plans(&self) -> Vec<(Outline, Profile)> {
        let profile = |plan: &Plan| plan.profile.clone().or_else(|| plan.monitor.profile()).unwrap_or_default();
        self.course.lock().plans.iter().map(|plan| (plan.outline.clone(), profile(plan))).collect()
    }

    pub fn document(&self) -> (Summary, String) {
        let summary = self.summary();
        let json = document::write(&summary, &self.plans());
        (summary, json)
    }

    pub fn summary(&self) -> Summary {
        let (outlines, profiles): (Vec<_>, Vec<_>) = self.plans().into_iter().unzip();
        let total_fragments = outlines.iter().flat_map(|lines| lines.iter()).filter(|line| line.node.is_none()).count();
        let compiling = profiles.iter().flat_map(|profile| &profile.pipelines).map(|pipeline| pipeline.compile_time);
        let course = self.course.lock();
        let (state, since) = (course.state(), course.present.1);
        let total = if state.is_final() { since } else { self.started.elapsed() };
        let time_in = |wanted| {
            let earlier = course.states.iter().find(|(state, ..)| *state == wanted).map(|(.., time)| *time);
            earlier.unwrap_or_default() + if state == wanted { total.saturating_sub(since) } else { Duration::ZERO }
        };
        let (planning, queued) = (time_in(State::Preparing) + time_in(State::Planning), time_in(State::Enqueued));
        let millis = |after: Duration| (self.start.as_microsecond() + after.as_micros() as i64) / 1000;
        Summary {
            query_id: self.id.to_string(),
            query: self.text.clone(),
            user: self.backend.user.clone(),
            role_id: self.backend.credential.role,
            remote_address: self.backend.addresses.map(|[client, _]| client.to_string()),
            schema: self.schema.clone(),
            foreman: self.foreman.clone(),
            pid: self.backend.pid,
            state,
            states: course.states.iter().map(|&(state, first, _)| Entered { state, at: millis(first) }).collect(),
            error: course.error.as_ref().map(|error| shortened(&error.message, ERROR_BYTES_MAX)),
            sql_state: course.error.as_ref().map(|error| error.state.0.into()),
            start: millis(Duration::ZERO),
            plan_end: millis(planning),
            queue_wait_end: millis(planning + queued),
            end: state.is_final().then(|| millis(total)),
            plan_nanos: nanos(planning),
            queue_nanos: nanos(queued),
            compile_nanos: nanos(compiling.sum()),
            execute_nanos: nanos(total.saturating_sub(planning + queued)),
            total_nanos: nanos(total),
            queue_name: course.queue.map(String::from),
            total_cost: course.plans.iter().fold(0.0, |cost, plan| (cost + plan.handled_rows).min(f64::MAX)),
            total_fragments,
            rows: course.rows,
            peak_memory_bytes: profiles.iter().map(|profile| profile.memory_bytes).max().unwrap_or(0),
            spilled_bytes: profiles.iter().map(|profile| profile.spilled_bytes).sum(),
            progress: match course.plans.last() {
                _ if state.is_final() => 1.0,
                plan => plan.and_then(|plan| plan.monitor.progress()).unwrap_or(0.0).min(PROGRESS_MAX),
            },
        }
    }
}

/// The query ends when the last clone is dropped. A cursor holds one while it has rows to give.
#[derive(Clone)]
pub struct Recorder(Arc<Registered>);

struct Registered {
    trace: Arc<Trace>,
    profiles: Arc<Profiles>,
}

impl Recorder {
    pub fn start(profiles: &Arc<Profiles>, id: Uuid, backend: &Arc<Backend>, text: &str) -> Self {
        let settings = backend.settings.lock();
        let trace = Arc::new(Trace {
            id,
            is_saved: settings.is_on("exec.query_profile.save"),
            backend: backend.clone(),
            text: recorded_text(text),
            schema: settings.show("search_path").unwrap_or_default().into(),
            foreman: profiles.node.lock().clone(),
            start: jiff::Timestamp::now(),
            started: Instant::now(),
            course: Mutex::default(),
        });
        drop(settings);
        trace.course.lock().enter(State::Preparing, Duration::ZERO);
        profiles.live.lock().running.insert(id, trace.clone());
        Self(Arc::new(Registered { trace, profiles: profiles.clone() }))
    }

    fn course(&self) -> parking_lot::MutexGuard<'_, Course> {
        self.0.trace.course.lock()
    }

    pub fn enter(&self, state: State) {
        self.0.trace.enter(state);
    }

    /// Its session turns to it. That fails if it was canceled meanwhile.
    pub fn attend(&self) -> Result<()> {
        let mut course = self.course();
        course.is_attended = true;
        if course.is_canceled { Err(Cancel::error()) } else { Ok(()) }
    }

    pub fn leave(&self, error: Option<&SqlError>) {
        let mut course = self.course();
        course.is_attended = false;
        course.error = error.cloned().or(course.error.take());
    }

    /// It will leave no profile.
    pub fn forget(&self) {
        self.course().is_forgotten = true;
    }

    pub fn add_rows(&self, rows: u64) {
        self.course().rows += rows;
    }

    pub fn launch(&self, plan: Arc<PhysicalPlan>, handled_rows: f64, cancel: Cancel, monitor: Monitor) -> Launch {
        let outline = outline_later(plan);
        let plans = &mut self.course().plans;
        let place = plans.len();
        plans.extend((place < PLANS_MAX).then_some(Plan { outline, handled_rows, cancel, monitor, profile: None }));
        Launch { recorder: self.clone(), place }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let mut course = self.trace.course.lock();
        let state = match course.error.as_ref().map(|error| error.state) {
            None => State::Completed,
            Some(SqlState::QUERY_CANCELED | SqlState::ADMIN_SHUTDOWN) => State::Canceled,
            Some(_) => State::Failed,
        };
        let (time, is_forgotten) = (self.trace.started.elapsed(), course.is_forgotten);
        course.enter(state, time);
        if !is_forgotten {
            self.profiles.metrics.count(state, time, course.rows);
        }
        drop(course);
        self.profiles.end(&self.trace, is_forgotten);
    }
}

/// One plan's part in a query.
pub struct Launch {
    recorder: Recorder,
    place: usize,
}

impl Launch {
    pub fn enqueue(&self, queue: &'static str) {
        self.recorder.course().queue = Some(queue);
        self.recorder.enter(State::Enqueued);
    }

    pub fn run(&self) {
        self.recorder.enter(State::Running);
    }

    /// It starts again, or on several nodes.
    pub fn replan(&self, plan: Arc<PhysicalPlan>, monitor: Monitor) {
        if let Some(known) = self.recorder.course().plans.get_mut(self.place) {
            (known.outline, known.monitor) = (outline_later(plan), monitor);
        }
    }

    pub fn fail(&self, error: &SqlError) {
        self.recorder.course().error = Some(error.clone());
    }

    pub fn end(&self, profile: Profile) {
        if let Some(plan) = self.recorder.course().plans.get_mut(self.place) {
            plan.profile = Some(profile);
        }
    }
}
