//! `EXPLAIN`, with `ANALYZE` and `CODE`.

use std::time::{Duration, Instant};

use wimble_exec::PipelineProfile;
use wimble_planner::explain::render;
use wimble_planner::parse::{Statement, StatementOption};
use wimble_planner::physical::Fragment;
use wimble_sql::{Field, Result, SqlError, Type, Value, bail};

use super::Session;
use super::command::switch;
use super::cursor::Cursor;
use super::query::{PlannedQuery, Recording};
use crate::catalog::row;

pub(super) fn fields() -> Vec<Field> {
    vec![Field::new("QUERY PLAN", Type::Text)]
}

struct Options {
    recording: Recording,
    /// Whether to print times, which differ from run to run.
    timing: bool,
    costs: bool,
}

impl Options {
    fn new(options: &[StatementOption]) -> Result<Self> {
        let mut chosen = Self { recording: Recording::default(), timing: true, costs: true };
        for option in options {
            match option.name.as_str() {
                "analyze" | "analyse" => chosen.recording.analyze = switch(option)?,
                "code" => chosen.recording.code = switch(option)?,
                "timing" => chosen.timing = switch(option)?,
                "costs" => chosen.costs = switch(option)?,
                "format" if option.values.concat().eq_ignore_ascii_case("text") => {}
                "format" => return Err(SqlError::unsupported("EXPLAIN in a format other than text")),
                // A plan has one level of detail, and none of the counters that these add.
                "verbose" | "summary" | "buffers" | "settings" | "wal" => _ = switch(option)?,
                name => bail!(SYNTAX_ERROR, "unrecognized EXPLAIN option \"{name}\""),
            }
        }
        Ok(chosen)
    }
}

impl Session {
    pub(super) fn explain(
        &mut self,
        statement: &Statement,
        options: &[StatementOption],
        arguments: &[(Type, Value)],
    ) -> Result<Cursor> {
        let Options { recording, timing, costs } = Options::new(options)?;
        let planning = Instant::now();
        let planned = match statement {
            Statement::Query(query) | Statement::Declare { query, .. } => self.plan(query, arguments)?,
            Statement::Execute { name, arguments } => {
                let arguments = self.evaluate_arguments(name, arguments)?;
                self.plan(self.prepared(name)?.query()?, &arguments)?
            }
            _ => return Err(SqlError::unsupported("EXPLAIN of a statement that is not a query")),
        };
        let planning = planning.elapsed();

        let mut paragraphs = Vec::new();
        // Code is specialized on the data that reaches it, so `CODE` has to run the query too.
        if recording.analyze || recording.code {
            let running = Instant::now();
            let mut query = self.launch(&planned, recording);
            while query.next_batch()?.is_some() {}
            let (running, profile) = (running.elapsed(), query.profile());
            paragraphs.push(render(&query.plan, recording.analyze.then_some(&profile.node_rows)));
            for (pipeline, number) in profile.pipelines.into_iter().zip(1..) {
                let measures = if recording.analyze { measures(&pipeline, timing) } else { String::new() };
                let node = pipeline.node.as_ref().map_or_else(String::new, |node| format!(" on {node}"));
                paragraphs.push(format!("Pipeline {number}{node}: {}{measures}", pipeline.description));
                paragraphs.extend(pipeline.ir.into_iter().chain(pipeline.llvm_ir));
            }
            if profile.spilled_bytes > 0 {
                paragraphs.push(format!("Spilled: {}", bytesize::ByteSize(profile.spilled_bytes)));
            }
            if recording.analyze && timing {
                paragraphs.push(format!("Planning Time: {}\nExecution Time: {}", millis(planning), millis(running)));
            }
        } else {
            paragraphs.push(render(&*planned.spread()?, None));
        }
        let mut lines: Vec<_> = paragraphs.iter().flat_map(|text| text.lines()).map(String::from).collect();
        if costs {
            lines[0] += &summary(&planned);
        }
        Ok(self.table(fields(), lines.iter().map(|line| row![line]).collect()))
    }
}

/// What ends the first line of PostgreSQL's plans. `postgres_fdw` and tools that estimate a query's cost read it.
fn summary(planned: &PlannedQuery) -> String {
    /// PostgreSQL's cost of handling a row, and its guess at the bytes in a string.
    const ROW_COST: f64 = 0.01;
    const VARYING_WIDTH: usize = 32;
    let plan = &planned.plan;
    let Fragment { node, output, .. } = &plan.root;
    let width = |column: &_| usize::try_from(plan.columns.ty(*column).size()).unwrap_or(VARYING_WIDTH);
    let (cost, width) = (planned.handled_rows() * ROW_COST, output.iter().map(width).sum::<usize>());
    format!("  (cost=0.00..{cost:.2} rows={:.0} width={width})", node.estimated_rows)
}

fn measures(pipeline: &PipelineProfile, timing: bool) -> String {
    let tier = if pipeline.compiled { "compiled" } else { "interpreted" };
    let times = format!(" time={} compile={}", millis(pipeline.time), millis(pipeline.compile_time));
    format!(" (rows={}{} {tier})", pipeline.rows, if timing { &times } else { "" })
}

fn millis(duration: Duration) -> String {
    format!("{:.3} ms", duration.as_secs_f64() * 1000.0)
}
