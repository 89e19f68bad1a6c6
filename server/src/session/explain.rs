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

pub(super) fn fields(options: &[StatementOption]) -> Result<Vec<Field>> {
    Ok(vec![Field::new("QUERY PLAN", if Options::new(options)?.json { Type::Json } else { Type::Text })])
}

struct Options {
    recording: Recording,
    /// Whether to print times, which differ from run to run.
    timing: bool,
    costs: bool,
    json: bool,
    logical: bool,
}

impl Options {
    fn new(options: &[StatementOption]) -> Result<Self> {
        let mut chosen =
            Self { recording: Recording::default(), timing: true, costs: true, json: false, logical: false };
        for option in options {
            match option.name.as_str() {
                "analyze" | "analyse" => chosen.recording.analyze = switch(option)?,
                "code" => chosen.recording.code = switch(option)?,
                "timing" => chosen.timing = switch(option)?,
                "costs" => chosen.costs = switch(option)?,
                "format" if option.values.concat().eq_ignore_ascii_case("text") => chosen.json = false,
                "format" if option.values.concat().eq_ignore_ascii_case("json") => chosen.json = true,
                "format" => return Err(SqlError::unsupported("EXPLAIN in a format other than text or JSON")),
                "logical" => chosen.logical = switch(option)?,
                // A plan has one level of detail, and none of the counters that these add.
                "verbose" | "summary" | "buffers" | "settings" | "wal" => _ = switch(option)?,
                name => bail!(SYNTAX_ERROR, "unrecognized EXPLAIN option \"{name}\""),
            }
        }
        match chosen {
            Self { json: true, recording, .. } if recording.analyze || recording.code => {
                Err(SqlError::unsupported("EXPLAIN with ANALYZE or CODE in JSON")
                    .hint("sys.profiles_json has each query's figures."))
            }
            Self { json: false, logical: true, .. } => {
                Err(SqlError::unsupported("EXPLAIN of the logical plan as text").hint("Add FORMAT JSON."))
            }
            _ => Ok(chosen),
        }
    }
}

impl Session {
    pub(super) fn explain(
        &mut self,
        statement: &Statement,
        options: &[StatementOption],
        arguments: &[(Type, Value)],
    ) -> Result<Cursor> {
        let Options { recording, timing, costs, json, logical } = Options::new(options)?;
        let (planning, prepared) = (Instant::now(), std::cell::OnceCell::new());
        let (query, arguments) = match statement {
            Statement::Query(query) | Statement::Declare { query, .. } => (&**query, arguments.to_vec()),
            Statement::Execute { name, arguments } => {
                let (arguments, statement) = (self.evaluate_arguments(name, arguments)?, self.prepared(name)?);
                (prepared.get_or_init(|| statement).query()?, arguments)
            }
            _ => return Err(SqlError::unsupported("EXPLAIN of a statement that is not a query")),
        };
        if json {
            let document = self.write_plan(query, &arguments, logical)?;
            return Ok(self.table(fields(options)?, vec![row![document]]));
        }
        let planned = self.plan(query, &arguments)?;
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
        Ok(self.table(fields(options)?, lines.iter().map(|line| row![line]).collect()))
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
