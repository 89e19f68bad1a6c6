//! An error as HTTP clients get it.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wimble_sql::{SqlError, SqlState};

pub type Answer<T = Json<Value>> = Result<T, Failure>;

pub struct Failure {
    status: StatusCode,
    body: Value,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, body: json!({"errorMessage": message.into()}) }
    }

    pub fn no_page() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such page")
    }
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        let status = match (error.state, &error.state.0[..2]) {
            (SqlState::INSUFFICIENT_PRIVILEGE, _) | (_, "28") => StatusCode::FORBIDDEN,
            (SqlState::UNDEFINED_OBJECT, _) => StatusCode::NOT_FOUND,
            (SqlState::TOO_MANY_CONNECTIONS | SqlState::CANNOT_CONNECT_NOW, _) => StatusCode::SERVICE_UNAVAILABLE,
            (_, "0A" | "22" | "25" | "2B" | "3F" | "42" | "54" | "55") => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, body: error_json(&error) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(self.body)).into_response()
    }
}

/// Drill's `errorMessage`, and the other parts that the wire would give.
pub fn error_json(error: &SqlError) -> Value {
    let mut object = json!({
        "errorMessage": error.message,
        "sqlState": error.state.0,
        "detail": error.detail,
        "hint": error.hint,
        "context": error.context,
        "position": error.position,
    });
    object.as_object_mut().expect("it is an object").retain(|_, part| !part.is_null());
    object
}

/// The name in a path that ends in `NAME.json`.
pub fn without_extension(file: &str) -> Answer<String> {
    file.strip_suffix(".json").map(str::to_lowercase).ok_or_else(Failure::no_page)
}

/// Reads a body as JSON, whatever its `Content-Type`: `curl -d` says that it is a form.
pub fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    serde_json::from_slice(body)
        .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("invalid request body: {error}")))
}
