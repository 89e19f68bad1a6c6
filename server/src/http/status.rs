//! The state of the server, its nodes and its options, in Drill's shapes.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::caller::{Caller, identifier, literal, read_all};
use super::failure::{Answer, parse_body};
use super::query::text_of;
use crate::engine::Engine;
use crate::session::Session;
use crate::settings::{self, Kind, Setting};

const NODES: &str = "SELECT * FROM sys.drillbits ORDER BY hostname, user_port";

pub async fn ready(State(engine): State<Arc<Engine>>) -> (StatusCode, &'static str) {
    if engine.is_ready() { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}

pub async fn status(_: Caller) -> Json<Value> {
    Json(json!({"status": "Running!"}))
}

pub async fn cluster(caller: Caller, State(engine): State<Arc<Engine>>) -> Answer {
    let nodes = caller.read(NODES).await?;
    let version = current(&nodes)["version"].clone();
    let port = |port: &Value| if port.is_null() { String::new() } else { port.to_string() };
    let drillbit = |node: &Value| {
        json!({
            "address": node["hostname"],
            "httpPort": port(&node["http_port"]),
            "userPort": port(&node["user_port"]),
            "controlPort": port(&node["control_port"]),
            "dataPort": port(&node["data_port"]),
            "version": node["version"],
            "current": node["current"],
            "versionMatch": node["version"] == version,
            "state": node["state"],
        })
    };
    let others = nodes.iter().map(|node| &node["version"]).filter(|&other| *other != version);
    let mismatched = BTreeSet::from_iter(others.map(text_of));
    let drillbits = Value::from_iter(nodes.iter().map(drillbit));
    Ok(Json(json!({
        "drillbits": drillbits,
        "currentVersion": version,
        "mismatchedVersions": mismatched,
        "authEnabled": engine.gate.config.has_logins(),
    })))
}

fn current(nodes: &[Value]) -> &Value {
    nodes.iter().find(|node| node["current"] == true).unwrap_or(&Value::Null)
}

/// What early releases of Drill had, and pydrill still reads.
pub async fn stats(caller: Caller) -> Answer {
    let nodes = caller.read(NODES).await?;
    let memory = caller.read("SELECT max(direct_max) AS bytes FROM sys.memory").await?;
    let mut stats = vec![("Number of Drill Bits".to_owned(), json!(nodes.len()))];
    stats.extend(nodes.iter().enumerate().map(|(number, node)| {
        (format!("Bit #{number}"), json!(format!("{} {}", text_of(&node["hostname"]), text_of(&node["state"]))))
    }));
    let own = current(&nodes);
    for (name, column) in [("User", "user_port"), ("Control", "control_port"), ("Data", "data_port")] {
        let address = own[column].as_u64().map(|port| format!("{}:{port}", text_of(&own["hostname"])));
        stats.push((format!("{name} Port Address"), json!(address)));
    }
    stats.extend(memory.iter().map(|memory| ("Maximum Direct Memory".into(), memory["bytes"].clone())));
    Ok(Json(stats.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()))
}

pub async fn threads(caller: Caller) -> Answer {
    Ok(Json(caller.read("SELECT * FROM sys.threads").await?.into()))
}

/// The values that a new session starts with.
pub async fn options(caller: Caller) -> Answer {
    let read = |session: &mut Session| {
        session.backend().settings.lock().forget_own_values();
        read_all(session, "SELECT * FROM sys.options ORDER BY lower(name)")
    };
    let option = |row: &Value| {
        let setting = settings::find(row["name"].as_str()?).filter(|setting| has_choice(setting))?;
        let typed = |text: &str| match row["kind"].as_str()? {
            "BIT" => wimble_sql::io::parse_bool(text).map(Value::from),
            "BIGINT" => text.parse::<i64>().ok().map(Value::from),
            _ => None,
        };
        let kind = match typed(setting.default) {
            Some(Value::Bool(_)) => "BOOLEAN",
            Some(_) => "LONG",
            None => "STRING",
        };
        let value = |text: &str| typed(text).unwrap_or_else(|| text.into());
        Some(json!({
            "name": setting.name,
            "value": value(row["val"].as_str()?),
            "defaultValue": setting.default,
            "accessibleScopes": row["accessibleScopes"],
            "kind": kind,
            "optionScope": row["optionScope"],
            "description": row["description"],
        }))
    };
    Ok(Json(caller.in_session(read).await?.iter().filter_map(option).collect()))
}

fn has_choice(setting: &Setting) -> bool {
    settings::is_alterable(setting) && !matches!(setting.kind, Kind::Only(..))
}

pub async fn set_option(caller: Caller, Path(name): Path<String>, body: Bytes) -> Answer {
    #[derive(Deserialize)]
    struct Change {
        value: Value,
    }
    let value = text_of(&parse_body::<Change>(&body)?.value);
    let items = if name == "search_path" { settings::split_names(&value) } else { None };
    let items: Vec<_> = items.unwrap_or_else(|| vec![value]).iter().map(|item| literal(item)).collect();
    command(caller, format!("ALTER SYSTEM SET {} = {}", identifier(&name), items.join(", "))).await
}

pub async fn reset_option(caller: Caller, Path(name): Path<String>) -> Answer {
    command(caller, format!("ALTER SYSTEM RESET {}", identifier(&name))).await
}

pub async fn command(caller: Caller, sql: String) -> Answer {
    caller.change(sql).await?;
    Ok(Json(json!({"result": "Success"})))
}
