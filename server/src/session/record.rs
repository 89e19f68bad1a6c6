//! Gives each piece of a client's work to the profile of its query.

use serde_json::Value;
use uuid::Uuid;
use wimble_sql::{Result, error};

use super::Session;
use crate::cluster::Question;
use crate::profiles::{Recorder, State, new_id};

impl Session {
    /// The id that its next query will have.
    pub fn next_query_id(&mut self) -> Uuid {
        *self.next_query_id.get_or_insert_with(new_id)
    }

    pub(super) fn begin_query(&mut self, text: &str) -> Option<Recorder> {
        let id = self.next_query_id.take().unwrap_or_else(new_id);
        (!self.is_internal).then(|| Recorder::start(&self.engine.profiles, id, &self.backend, text))
    }

    /// As [`Self::guarded`].
    pub(super) fn recorded<T>(
        &mut self,
        recorder: Option<Recorder>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.recorder = recorder;
        let result = self.guarded(|session| {
            session.recorder.as_ref().map_or(Ok(()), Recorder::attend)?;
            work(session)
        });
        self.recorder.take().inspect(|recorder| recorder.leave(result.as_ref().err()));
        result
    }

    pub(super) fn enter(&self, state: State) {
        self.recorder.as_ref().inspect(|recorder| recorder.enter(state));
    }

    /// One row of `sys.profiles_json`.
    pub fn profile(&self, id: &str) -> Result<Value> {
        let is_visible =
            |profile: &Value| profile["roleId"].as_u64().is_some_and(|role| self.scope().oversees(role as u32));
        let elsewhere = || self.engine.ask_others(&Question::Profile(id.into())).next();
        let profile = self.engine.profiles.get(id).or_else(elsewhere).filter(is_visible);
        profile.ok_or_else(|| error!(UNDEFINED_OBJECT, "there is no profile of query \"{id}\""))
    }

    /// Whether it was running.
    pub fn cancel_query(&self, id: &str) -> Result<bool> {
        let elsewhere = || self.engine.ask_others(&Question::Cancel(id.into())).any(|was_running| was_running);
        self.profile(id).map(|_| self.engine.profiles.cancel(id) || elsewhere())
    }
}
