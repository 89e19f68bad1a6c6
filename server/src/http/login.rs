//! Who a request is from: by a password, a Kerberos ticket, a cookie from Drill's login form, or its connection.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method as Verb, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Form, Router};
use base64::prelude::{BASE64_STANDARD as BASE64, Engine as _};
use serde::Deserialize;
use wimble_sql::{Result, SqlError, SqlState, error};

use super::caller::Peer;
use super::failure::{Answer, Failure};
use crate::auth::{Arrival, Credential, Method, TICKET_SECONDS};
use crate::engine::Engine;

const COOKIE: &str = "Drill-Session-Id";
/// Anyone may send a form.
const FORM_BYTES_MAX: usize = 16 << 10;
const PAGE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";

pub fn routes() -> Router<Arc<Engine>> {
    Router::new()
        .route("/login", get(show_form))
        .route("/j_security_check", post(submit_form).layer(DefaultBodyLimit::max(FORM_BYTES_MAX)))
        .route("/logout", get(log_out).post(log_out))
}

impl Peer {
    fn arrival(&self) -> Arrival {
        Arrival { client: self.addresses[0], is_owner: self.is_owner, encryption: self.encryption.clone() }
    }

    fn is_safe_for_passwords(&self) -> bool {
        self.encryption.is_some() || self.addresses[0].ip().to_canonical().is_loopback()
    }
}

/// Checking a password takes a while, and a failure is slowed.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| SqlError::internal("the login failed unexpectedly"))?
}

pub async fn identify(engine: &Arc<Engine>, peer: &Peer, headers: &HeaderMap) -> Answer<(String, Credential)> {
    let (gate, arrival) = (&engine.gate, peer.arrival());
    if !gate.config.has_logins() {
        gate.method(&engine.owner, &arrival)?;
        return Ok((engine.owner.clone(), Credential { encryption: arrival.encryption, ..Credential::OWNER }));
    }
    if !peer.is_safe_for_passwords() {
        return Err(Failure::new(StatusCode::FORBIDDEN, "a request from another machine must use https"));
    }
    let (engine, headers) = (engine.clone(), headers.clone());
    match blocking(move || find_user(&engine, &arrival, &headers)).await {
        Ok(Some(user)) => Ok(user),
        Ok(None) => Err(Failure::new(StatusCode::UNAUTHORIZED, "log in first")),
        Err(error) => Err(Failure::new(refusal_status(&error), &error.message)),
    }
}

fn refusal_status(error: &SqlError) -> StatusCode {
    match error.state {
        SqlState::CONFIGURATION_LIMIT_EXCEEDED => StatusCode::TOO_MANY_REQUESTS,
        SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION => StatusCode::UNAUTHORIZED,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn find_user(engine: &Engine, arrival: &Arrival, headers: &HeaderMap) -> Result<Option<(String, Credential)>> {
    let Engine { gate, database, .. } = engine;
    // The cookie may be one that another node has just set. A node that is cut off goes by what it last knew.
    _ = database.catch_up();
    if let Some(given) = authorization(headers, "Basic") {
        let Some((user, password)) = str::from_utf8(&given).ok().and_then(|text| text.split_once(':')) else {
            return Ok(None);
        };
        return Ok(Some((user.into(), check_password(engine, arrival, user, password)?.1)));
    }
    if let Some(token) = authorization(headers, "Negotiate") {
        let principal =
            gate.acceptor().and_then(|mut acceptor| acceptor.step(&token).and_then(|_| acceptor.principal()));
        let user = principal.as_ref().map_or(String::new(), |principal| principal.user.clone());
        let is_allowed = |_: &_| gate.ruled_method(&user, arrival) == Some(Method::Kerberos);
        let proof =
            principal.and_then(|it| Some(it).filter(is_allowed).ok_or("the rules choose another method")?.check(&user));
        let credential = gate.decide(&database.latest(), &user, arrival, Method::Kerberos, proof)?;
        return Ok(Some((user, credential)));
    }
    if let Some(found) = cookies(headers).find_map(|cookie| gate.check_ticket(database, cookie, arrival)) {
        return Ok(Some(found));
    }
    if let Some(user) =
        arrival.certified_name().filter(|user| gate.ruled_method(user, arrival) == Some(Method::Certificate))
    {
        let credential = gate.decide(&database.latest(), user, arrival, Method::Certificate, Ok(user.into()))?;
        return Ok(Some((user.into(), credential)));
    }
    let is_owner = gate.ruled_method(&engine.owner, arrival) == Some(Method::Owner);
    Ok(is_owner
        .then(|| (engine.owner.clone(), Credential { encryption: arrival.encryption.clone(), ..Credential::OWNER })))
}

fn check_password(engine: &Engine, arrival: &Arrival, user: &str, password: &str) -> Result<(Method, Credential)> {
    let Engine { gate, database, .. } = engine;
    let method = gate.method(user, arrival)?;
    let proof = gate.check_password(database, method, user, password, arrival.client);
    Ok((method, gate.decide(&database.latest(), user, arrival, method, proof)?))
}

fn authorization(headers: &HeaderMap, scheme: &str) -> Option<Vec<u8>> {
    let (given, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    BASE64.decode(encoded.trim()).ok().filter(|_| given.eq_ignore_ascii_case(scheme))
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let pairs =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    pairs.filter_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

fn set_cookie(peer: &Peer, value: &str, seconds: i64) -> [(header::HeaderName, String); 1] {
    let secure = if peer.encryption.is_some() { "; Secure" } else { "" };
    [(header::SET_COOKIE, format!("{COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"))]
}

/// Sends a browser that has to log in to the form, and tells any other client how it can.
pub async fn challenge(State(engine): State<Arc<Engine>>, request: Request, next: Next) -> Response {
    let accepts_pages =
        request.headers().get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    let wants_page = request.method() == Verb::GET && accepts_pages;
    // A browser would answer a challenge to a page's own request with a dialog of its own.
    let is_from_page = request.headers().contains_key("sec-fetch-site");
    let mut response = next.run(request).await;
    if response.status() != StatusCode::UNAUTHORIZED {
        return response;
    }
    if wants_page {
        return Redirect::to("/login").into_response();
    }
    let schemes = engine.gate.config.uses(Method::Kerberos).then_some("Negotiate").into_iter();
    for scheme in schemes.chain((!is_from_page).then_some("Basic realm=\"Wimble\", charset=\"UTF-8\"")) {
        response.headers_mut().append(header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
    }
    response
}

/// It holds nothing that a client sent.
fn page(status: StatusCode, problem: &'static str) -> Response {
    let page = include_str!("login.html").replace("{problem}", problem);
    (status, [(header::CONTENT_SECURITY_POLICY, PAGE_POLICY)], Html(page)).into_response()
}

async fn show_form(State(engine): State<Arc<Engine>>, Extension(peer): Extension<Peer>) -> Answer<Response> {
    if !engine.gate.config.has_logins() || !peer.is_safe_for_passwords() {
        identify(&engine, &peer, &HeaderMap::new()).await?;
        return Ok(Redirect::to("/").into_response());
    }
    Ok(page(StatusCode::OK, ""))
}

#[derive(Deserialize)]
struct Submission {
    j_username: String,
    j_password: String,
}

async fn submit_form(
    State(engine): State<Arc<Engine>>,
    Extension(peer): Extension<Peer>,
    Form(form): Form<Submission>,
) -> Answer<Response> {
    if !engine.gate.config.has_logins() || !peer.is_safe_for_passwords() {
        return show_form(State(engine), Extension(peer)).await;
    }
    let (arrival, Submission { j_username: user, j_password: password }) = (peer.arrival(), form);
    let issued = blocking(move || {
        _ = engine.database.catch_up();
        let (method, credential) = check_password(&engine, &arrival, &user, &password)?;
        let issued = engine.gate.issue_ticket(&engine.database, &user, credential.role, method);
        issued.map_err(|error| error!(CANNOT_CONNECT_NOW, "could not keep the login: {}", error.message))
    });
    match issued.await {
        Ok(cookie) => Ok((set_cookie(&peer, &cookie, TICKET_SECONDS), Redirect::to("/")).into_response()),
        Err(error) => match refusal_status(&error) {
            // Drill's drivers look for these words, in a reply of 200.
            StatusCode::UNAUTHORIZED => Ok(page(StatusCode::OK, "Invalid username/password credentials.")),
            status @ StatusCode::TOO_MANY_REQUESTS => {
                Ok(page(status, "Too many failed logins. Try again in a minute."))
            }
            _ => Err(error.into()),
        },
    }
}

async fn log_out(
    State(engine): State<Arc<Engine>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
) -> Answer<Response> {
    blocking(move || cookies(&headers).try_for_each(|cookie| engine.gate.end_ticket(&engine.database, cookie))).await?;
    Ok((set_cookie(&peer, "", 0), Redirect::to("/login")).into_response())
}
