//! What the planner and the executor are given of a statement's settings, on any node.

use std::sync::Arc;

use wimble_exec::cluster::Place;
use wimble_exec::{Query, Request};
use wimble_planner::physical::PhysicalPlan;
use wimble_sql::Env;
use wimble_storage::table::Table;

use super::Scope;
use crate::session::Recording;

impl Scope {
    pub fn env(self: &Arc<Self>, [transaction_start, statement_start]: [i64; 2]) -> Arc<Env> {
        let settings = &self.settings;
        Arc::new(Env {
            dialect: settings.dialect(),
            time_zone: settings.time_zone(),
            writes_iso_intervals: settings.writes_iso_intervals(),
            transaction_start,
            statement_start,
            user: self.rights.name.clone(),
            database: self.backend.database.clone(),
            casts_empty_to_null: settings.is_on("drill.exec.functions.cast_empty_string_to_null"),
            session: Some(self.clone()),
            cancel: self.backend.cancel(),
            folded_bytes: Arc::default(),
        })
    }

    pub fn start(
        &self,
        plan: Arc<PhysicalPlan>,
        tables: Vec<Arc<dyn Table>>,
        env: Arc<Env>,
        recording: Recording,
        place: Option<Place>,
    ) -> Query {
        self.engine.executor.start(Request {
            plan,
            tables,
            env,
            mode: self.settings.execution_mode(),
            memory_bytes_max: self.settings.limit("planner.memory.max_query_memory_per_node"),
            threads_max: self.settings.limit("planner.width.max_per_node"),
            analyze: recording.analyze,
            keep_code: recording.code,
            place,
        })
    }
}
