//! Storage plugins, through the statements that manage them.

use axum::Json;
use axum::body::Bytes;
use axum::extract::Path;
use serde_json::{Value, json};
use wimble_sql::error;

use super::caller::{Caller, identifier, literal};
use super::failure::{Answer, parse_body, without_extension};
use super::status::command;

pub async fn list(caller: Caller) -> Answer {
    Ok(Json(plugins(&caller).await?.into()))
}

pub async fn show(caller: Caller, Path(file): Path<String>) -> Answer {
    let name = without_extension(&file)?;
    let found = plugins(&caller).await?.into_iter().find(|plugin| plugin["name"] == name.as_str());
    Ok(Json(found.ok_or_else(|| error!(UNDEFINED_OBJECT, "storage plugin \"{name}\" does not exist"))?))
}

/// The body is `{name, config}`, or the configuration alone.
pub async fn put(caller: Caller, Path(file): Path<String>, body: Bytes) -> Answer {
    let body: Value = parse_body(&body)?;
    let config = body.get("config").filter(|_| body.get("type").is_none()).unwrap_or(&body);
    let name = without_extension(&file)?;
    if let Some(other) = body["name"].as_str().filter(|other| other.to_lowercase() != name.to_lowercase()) {
        return Err(error!(INVALID_PARAMETER_VALUE, "the path names \"{name}\", but the body \"{other}\"").into());
    }
    let (name, config) = (identifier(&name), literal(&config.to_string()));
    command(caller, format!("CREATE OR REPLACE STORAGE {name} CONFIG {config}")).await
}

pub async fn delete(caller: Caller, Path(file): Path<String>) -> Answer {
    command(caller, format!("DROP STORAGE {}", identifier(&without_extension(&file)?))).await
}

pub async fn enable(caller: Caller, Path((name, on)): Path<(String, bool)>) -> Answer {
    let (name, action) = (identifier(&name.to_lowercase()), if on { "ENABLE" } else { "DISABLE" });
    command(caller, format!("ALTER STORAGE {name} {action}")).await
}

async fn plugins(caller: &Caller) -> Answer<Vec<Value>> {
    let rows = caller.read("SELECT name, enabled, config::json AS config FROM sys.storage ORDER BY name").await?;
    let plugin = |mut row: Value| {
        row["config"]["enabled"] = row["enabled"].take();
        json!({"name": row["name"], "config": row["config"]})
    };
    Ok(rows.into_iter().map(plugin).collect())
}
