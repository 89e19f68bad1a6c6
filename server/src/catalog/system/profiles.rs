//! The tables of `sys` that hold profiles.

use wimble_sql::{Result, Value};

use super::{Rows, SystemTable, row};
use crate::catalog::Scope;
use crate::cluster::Question;
use crate::profiles::Summary;

pub(super) const TABLES: &[SystemTable] = &[
    SystemTable::new(
        "profiles",
        "queryId text, startTime timestamp, foreman text, fragments int8, user text, queue text, planTime int8,
         queueTime int8, executeTime int8, totalTime int8, state text, query text, compileTime int8, endTime timestamp,
         totalNanos int8, rows int8, memoryBytes int8, spilledBytes int8, error text, pid int4, totalCost float8,
         progress float8",
        profiles,
    ),
    SystemTable::new("profiles_json", "queryId text, json text", |scope| {
        let others = scope.engine.ask_others::<Vec<_>>(&Question::Documents).flatten();
        let all = scope.engine.profiles.documents().into_iter().chain(others);
        Ok(all
            .filter(|(query, _)| scope.oversees(query.role_id))
            .map(|(query, json)| row![query.query_id, json])
            .collect())
    }),
];

impl Scope {
    /// Whether the session may see and cancel the queries of the role with this OID.
    pub fn oversees(&self, role: u32) -> bool {
        self.rights.is_admin || self.rights.role == role
    }
}

fn profiles(scope: &Scope) -> Result<Rows> {
    let millis = |nanos: u64| nanos / 1_000_000;
    let row = |query: Summary| {
        let mut row = row![
            query.query_id,
            query.start * 1000,
            query.foreman,
            query.total_fragments,
            query.user,
            query.queue_name,
            millis(query.plan_nanos),
            millis(query.queue_nanos),
            millis(query.execute_nanos),
            millis(query.total_nanos),
            query.state.name(),
            query.query,
            millis(query.compile_nanos),
            query.end.map(|end| end * 1000),
            query.total_nanos,
            query.rows,
            query.peak_memory_bytes,
            query.spilled_bytes,
            query.error,
            query.pid,
        ];
        row.extend([query.total_cost, query.progress].map(Value::Float));
        row
    };
    let mut all = scope.engine.profiles.list();
    all.extend(scope.engine.ask_others::<Vec<Summary>>(&Question::Summaries).flatten());
    all.sort_by_key(|query| std::cmp::Reverse(query.start));
    Ok(all.into_iter().filter(|query| scope.oversees(query.role_id)).map(row).collect())
}
