//! The endpoints that run a client's own SQL.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use wimble_sql::{Result, SqlError, error};

use super::caller::{Caller, literal};
use super::console::Lines;
use super::drill_json::DrillJson;
use super::failure::{Answer, Failure, parse_body};
use super::reply::{self, Encoder, Outlet};
use super::settings::{self, Values};
use crate::session::{Backend, Interruption, Session};

/// Chunks that may wait for the socket.
const CHUNKS_AHEAD: usize = 2;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    query: String,
    query_type: Option<String>,
    /// A number, or its text.
    auto_limit: Option<Value>,
    default_schema: Option<String>,
    user_name: Option<String>,
    options: Option<BTreeMap<String, Value>>,
}

/// All of a reply's body.
pub trait Form: Encoder + Sized {
    const CONTENT_TYPE: &str;
    const IS_READ_ONLY: bool = false;
    /// Whether Drill's dialect is the default and settings go in a cookie, as its clients expect.
    const SPEAKS_DRILL: bool = true;
    /// `limit` is the most rows that will come, or 0.
    fn start(id: &str, limit: u64, outlet: &mut Outlet) -> Result<Self>;
    /// An error is an HTTP error, or cuts the reply short if that has begun.
    fn finish(self, ending: &Ending, outlet: &mut Outlet) -> Result<()>;
}

pub struct Ending {
    pub result: Result<()>,
    /// What the client has set so far.
    pub settings: Values,
}

pub async fn json(caller: Caller, headers: HeaderMap, body: Bytes) -> Answer<Response> {
    respond::<DrillJson>(caller, settings::from_cookie(&headers), parse_body(&body)?).await
}

pub async fn export<F: Form>(caller: Caller, headers: HeaderMap, body: Bytes) -> Answer<Response> {
    respond::<F>(caller, settings::from_cookie(&headers), parse_body(&body)?).await
}

/// The console keeps its settings itself, and sends them as options.
pub async fn console(caller: Caller, body: Bytes) -> Answer<Response> {
    let mut request: Request = parse_body(&body)?;
    let kept = request.options.take().into_iter().flatten().map(|(name, value)| (name, text_of(&value)));
    respond::<Lines>(caller, kept.collect(), request).await
}

async fn respond<F: Form>(caller: Caller, cookie: Values, mut request: Request) -> Answer<Response> {
    match request.query_type.as_deref().map(str::to_uppercase).as_deref() {
        None | Some("SQL") => {}
        Some("PHYSICAL" | "LOGICAL") => request.query = format!("SUBMIT PLAN {}", literal(&request.query)),
        _ => return Err(Failure::new(StatusCode::BAD_REQUEST, "queryType must be SQL, PHYSICAL or LOGICAL")),
    }
    // A service's next request may be for another user.
    let cookie = request.user_name.is_none().then_some(cookie);
    let (sender, mut chunks) = mpsc::channel(CHUNKS_AHEAD);
    let client = Client::default();
    let (watched, carried) = (client.0.clone(), cookie.clone().unwrap_or_default());
    let session = caller.acting_as(request.user_name.take()).in_session(move |session| {
        watched.get_or_init(|| session.backend().clone());
        if sender.is_closed() {
            return Err(error!(CONNECTION_FAILURE, "lost the connection to the client"));
        }
        run::<F>(session, &request, carried, Outlet::to(sender, session))
    });

    let content_type = [(header::CONTENT_TYPE, F::CONTENT_TYPE)];
    let Some(first) = chunks.recv().await else {
        let (whole, settings) = session.await?;
        let cookie = cookie
            .filter(|before| F::SPEAKS_DRILL && *before != settings)
            .map(|_| [(header::SET_COOKIE, settings::to_cookie(&settings))]);
        return Ok((content_type, cookie, whole).into_response());
    };
    let last = async move {
        let _client = client;
        session.await.map(|(rest, _)| rest)
    };
    let all_but_last = stream::iter([first]).chain(stream::poll_fn(move |context| chunks.poll_recv(context)));
    Ok((content_type, Body::from_stream(all_but_last.map(Ok).chain(stream::once(last)))).into_response())
}

/// Gives the end of the reply, and the settings for the next request.
fn run<F: Form>(
    session: &mut Session,
    request: &Request,
    mut carried: Values,
    mut outlet: Outlet,
) -> Result<(Vec<u8>, Values)> {
    if !F::SPEAKS_DRILL {
        session.backend().settings.lock().forget_own_values();
    }
    // One that no longer holds must not fail every request to come.
    for (name, value) in user_first(&carried.clone()) {
        session.configure(name, value).unwrap_or_else(|_| _ = carried.remove(name));
    }
    let limit = configure(session, request)?;
    if F::IS_READ_ONLY {
        session.configure("default_transaction_read_only", "on")?;
    }
    let own_values = |session: &Session| session.backend().settings.lock().own_values();
    let before = own_values(session);
    let mut form = F::start(&session.next_query_id().to_string(), limit, &mut outlet)?;
    let result = reply::run(session, &request.query, &mut form, &mut outlet);
    if result.is_ok() {
        settings::apply_changes(&mut carried, &before, &own_values(session));
    }
    let ending = Ending { result, settings: carried };
    form.finish(&ending, &mut outlet)?;
    Ok((outlet.buffer, ending.settings))
}

/// Sets what holds for this request alone. Gives the most rows that it may have, or 0.
fn configure(session: &mut Session, request: &Request) -> Result<u64> {
    for (name, value) in request.options.iter().flat_map(user_first) {
        session.configure(name, &text_of(value)).map_err(as_bad_value)?;
    }
    if let Some(schema) = request.default_schema.as_ref().filter(|schema| !schema.is_empty()) {
        session.use_schema(&schema.replace('`', ""))?;
    }
    let asked = match request.auto_limit.as_ref().map(text_of).as_deref() {
        None | Some("") => 0,
        Some(text) => text.parse().map_err(|_| error!(INVALID_PARAMETER_VALUE, "autoLimit must be a count of rows"))?,
    };
    let allowed = session.backend().settings.lock().max_rows();
    let limit = allowed.into_iter().chain([asked]).filter(|&rows| rows > 0).min().unwrap_or(0);
    session.configure("exec.query.max_rows", &limit.to_string())?;
    Ok(limit)
}

/// Setting `session_authorization` resets `role`.
fn user_first<T>(values: &BTreeMap<String, T>) -> impl Iterator<Item = (&String, &T)> {
    values.iter().rev()
}

/// An unknown option is a fault in the request, and not a missing page.
fn as_bad_value(error: SqlError) -> SqlError {
    match error.state {
        wimble_sql::SqlState::UNDEFINED_OBJECT => error!(INVALID_PARAMETER_VALUE, "{}", error.message),
        _ => error,
    }
}

pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Ends the session when the reply is dropped, as it is if the client hangs up.
#[derive(Default)]
struct Client(Arc<OnceLock<Arc<Backend>>>);

impl Drop for Client {
    fn drop(&mut self) {
        self.0.get().inspect(|backend| backend.interrupt(Interruption::Terminated));
    }
}
