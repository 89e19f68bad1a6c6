//! Queries that run and that have ended, and this node's metrics.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::caller::Caller;
use super::failure::{Answer, without_extension};
use crate::engine::Engine;
use crate::metrics;

#[derive(Deserialize)]
pub struct Listing {
    /// The most finished queries to list.
    max: Option<usize>,
}

pub async fn list(caller: Caller, Query(Listing { max }): Query<Listing>) -> Answer {
    let sql = r#"SELECT "queryId", "startTime", "endTime", foreman, query, state, "user", "totalCost",
        queue AS "queueName", "totalNanos", "rows", error, progress FROM sys.profiles"#;
    let (running, mut finished): (Vec<_>, Vec<_>) =
        caller.read(sql).await?.into_iter().partition(|query| query["endTime"].is_null());
    finished.truncate(max.unwrap_or(usize::MAX));
    Ok(Json(json!({"runningQueries": running, "finishedQueries": finished})))
}

pub async fn show(caller: Caller, Path(file): Path<String>) -> Answer {
    let id = without_extension(&file)?;
    Ok(Json(caller.in_session(move |session| session.profile(&id)).await?))
}

pub async fn cancel(caller: Caller, Path(id): Path<String>) -> Answer<String> {
    let cancel = caller.in_session(move |session| {
        let was_running = session.cancel_query(&id)?;
        Ok(if was_running { format!("Cancelled query {id}.") } else { format!("Query {id} has already ended.") })
    });
    Ok(cancel.await?)
}

pub async fn prometheus(_: Caller, State(engine): State<Arc<Engine>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics::text(&engine))
}

/// The same, in the shape of Drill's.
pub async fn metrics(_: Caller, State(engine): State<Arc<Engine>>) -> Json<Value> {
    let gauges = metrics::gauges(&engine).into_iter().map(|(name, _, value)| (name.into(), json!({"value": value})));
    let counters = (engine.profiles.metrics.ended())
        .map(|(state, counter)| (format!("queries_{}", state.name().to_lowercase()), json!({"count": counter.get()})));
    Json(json!({"gauges": Map::from_iter(gauges), "counters": Map::from_iter(counters)}))
}
