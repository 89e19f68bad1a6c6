//! A profile as JSON. It has Drill's names wherever Drill has the figure.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wimble_exec::{OperatorProfile, PipelineProfile, Profile};
use wimble_planner::explain::Line;

use super::shortened;
use super::trace::Outline;

/// Of the stored form. Later ones may only add members, each with a default.
const VERSION: u32 = 1;
/// The rest of a larger plan is left out.
const LINES_MAX: usize = 2000;
const LABEL_BYTES_MAX: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Preparing,
    Planning,
    Enqueued,
    Starting,
    Running,
    CancellationRequested,
    Completed,
    Canceled,
    Failed,
}

impl State {
    pub const FINAL: [Self; 3] = [Self::Completed, Self::Canceled, Self::Failed];

    pub fn is_final(self) -> bool {
        Self::FINAL.contains(&self)
    }

    pub fn name(self) -> String {
        json!(self).as_str().unwrap_or_default().into()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entered {
    pub state: State,
    pub at: i64,
}

/// A profile without its plans. Moments are milliseconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub query_id: String,
    pub query: String,
    pub user: String,
    /// The OID of the role that logged in.
    pub role_id: u32,
    pub remote_address: Option<String>,
    pub schema: String,
    pub foreman: String,
    pub pid: i32,
    pub state: State,
    pub states: Vec<Entered>,
    pub error: Option<String>,
    pub sql_state: Option<String>,
    pub start: i64,
    pub plan_end: i64,
    pub queue_wait_end: i64,
    pub end: Option<i64>,
    pub plan_nanos: u64,
    pub queue_nanos: u64,
    /// It is part of the time of executing, and is summed over threads.
    pub compile_nanos: u64,
    pub execute_nanos: u64,
    pub total_nanos: u64,
    pub queue_name: Option<String>,
    /// The rows that the planner expected it to handle.
    pub total_cost: f64,
    pub total_fragments: usize,
    /// Those that were sent to the client.
    pub rows: u64,
    pub peak_memory_bytes: u64,
    pub spilled_bytes: u64,
    pub progress: f64,
}

impl Summary {
    pub(super) fn write_log_line(&self, out: &mut Vec<u8>) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry<'a> {
            query_id: &'a str,
            schema: &'a str,
            query_text: &'a str,
            start: i64,
            finish: Option<i64>,
            outcome: State,
            username: &'a str,
            remote_address: &'a Option<String>,
            sql_state: &'a Option<String>,
            rows: u64,
        }
        let entry = Entry {
            query_id: &self.query_id,
            schema: &self.schema,
            query_text: &self.query,
            start: self.start,
            finish: self.end,
            outcome: self.state,
            username: &self.user,
            remote_address: &self.remote_address,
            sql_state: &self.sql_state,
            rows: self.rows,
        };
        serde_json::to_writer(&mut *out, &entry).expect("writing to memory cannot fail");
        out.push(b'\n');
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    version: u32,
    #[serde(flatten)]
    summary: &'a Summary,
    plan: String,
    fragment_profile: Vec<Fragment>,
    pipelines: Vec<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fragment {
    major_fragment_id: usize,
    label: String,
    /// The operator above it in the plan.
    parent: Option<usize>,
    /// Drill has one for each thread. This has the sums.
    minor_fragment_profile: [Operators; 1],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Operators {
    minor_fragment_id: usize,
    operator_profile: Vec<Operator>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Operator {
    /// Unique within the profile.
    operator_id: usize,
    operator_type_name: String,
    label: String,
    /// The operator that takes its rows, if that is in its fragment.
    parent: Option<usize>,
    /// The rows that it gave, if they were counted.
    records: Option<u64>,
    estimated_records: f64,
    input_profile: Vec<Value>,
    setup_nanos: u64,
    process_nanos: u64,
    peak_local_memory_allocated: u64,
    spilled_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    scan: Option<Value>,
}

pub(super) fn write(summary: &Summary, plans: &[(Outline, Profile)]) -> String {
    let (plan, fragment_profile, pipelines) = Default::default();
    let mut document = Document { version: VERSION, summary, plan, fragment_profile, pipelines };
    let mut lines_before = 0;
    for (outline, profile) in plans {
        let lines = &outline[..outline.len().min(LINES_MAX - lines_before)];
        document.add_plan(lines, lines_before, profile);
        document.pipelines.extend(profile.pipelines.iter().take(LINES_MAX - document.pipelines.len()).map(pipeline));
        lines_before += lines.len();
    }
    serde_json::to_string(&document).expect("its keys are strings")
}

impl Document<'_> {
    fn add_plan(&mut self, lines: &[Line], first_id: usize, profile: &Profile) {
        // For each line above this one: its fragment, and its place there if it is an operator.
        let mut path: Vec<(usize, Option<usize>)> = Vec::new();
        for (line, id) in lines.iter().zip(first_id..) {
            path.truncate(line.depth);
            let label = shortened(&line.text, LABEL_BYTES_MAX);
            self.plan += &format!("{}{label}\n", "  ".repeat(line.depth.min(LABEL_BYTES_MAX / 10)));
            let fragments = &mut self.fragment_profile;
            let records = line.node.and_then(|(node, _)| profile.node_rows.get(&node).copied());
            let parent = path.last().and_then(|&(fragment, place)| {
                let parent = &mut fragments[fragment].minor_fragment_profile[0].operator_profile[place?];
                parent.input_profile.extend(records.map(|records| json!({"records": records})));
                Some(parent.operator_id)
            });
            path.push(match line.node.zip(path.last()) {
                Some(((node, estimated_records), &(fragment, _))) => {
                    let operators = &mut fragments[fragment].minor_fragment_profile[0].operator_profile;
                    let figures = profile.operators.get(&node).cloned().unwrap_or_default();
                    operators.push(Operator { records, estimated_records, ..operator(id, label, parent, figures) });
                    (fragment, Some(operators.len() - 1))
                }
                None => {
                    let (major_fragment_id, minor_fragment_profile) = (fragments.len(), Default::default());
                    fragments.push(Fragment { major_fragment_id, label, parent, minor_fragment_profile });
                    (major_fragment_id, None)
                }
            });
        }
    }
}

fn operator(id: usize, label: String, parent: Option<usize>, figures: OperatorProfile) -> Operator {
    let scan = figures.coverage.map(|scan| {
        json!({
            "rows": scan.rows,
            "files": scan.files,
            "prunedFiles": scan.pruned_files,
            "splits": scan.splits,
            "prunedSplits": scan.pruned_splits,
            "cacheHits": scan.cached_chunks,
            "cacheMisses": scan.uncached_chunks,
        })
    });
    Operator {
        operator_id: id,
        operator_type_name: label.split(' ').next().unwrap_or_default().into(),
        label,
        parent,
        records: None,
        estimated_records: 0.0,
        input_profile: Vec::new(),
        setup_nanos: nanos(figures.setup_time),
        process_nanos: nanos(figures.work_time),
        peak_local_memory_allocated: figures.memory_bytes,
        spilled_bytes: figures.spilled_bytes,
        scan,
    }
}

fn pipeline(pipeline: &PipelineProfile) -> Value {
    json!({
        "description": shortened(&pipeline.description, LABEL_BYTES_MAX),
        "node": pipeline.node,
        "records": pipeline.rows,
        "nanos": nanos(pipeline.time),
        "compileNanos": nanos(pipeline.compile_time),
        "compiled": pipeline.compiled,
    })
}

pub(super) fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}
