//! Keeps out the pages of other sites, and bodies that are too large or too slow.
//!
//! A browser on the server's machine runs as the user who is admitted, whichever site's page makes the request.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};
use wimble_planner::parse::TEXT_BYTES_MAX;

use super::REQUEST_TIMEOUT;
use super::caller::Peer;
use super::failure::{Answer, Failure};

/// The longest statement, with room for its escapes.
pub const BODY_BYTES_MAX: usize = TEXT_BYTES_MAX + (1 << 20);

/// A reply is only ever data, unless it brings a policy of its own as the console's page does.
const REPLY_HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub async fn guard(
    State(hosts): State<Arc<[String]>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let checked = check_host(request.headers(), &hosts, &peer).and_then(|host| check_site(&request, host));
    let mut response = match checked.and_then(|()| limit_body(request)) {
        Ok(request) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    for (name, value) in REPLY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Any site can make its own name stand for a loopback address, and so become the server's own origin.
/// Other addresses go by names that the server cannot know, and their clients have to log in.
fn check_host(headers: &HeaderMap, listed: &[String], peer: &Peer) -> Answer<Authority> {
    let authority = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let authority = authority.ok_or_else(|| Failure::new(StatusCode::BAD_REQUEST, "the request names no host"))?;
    let host = authority.host();
    let is_known = host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || listed.iter().any(|name| name.eq_ignore_ascii_case(host))
        || listed.is_empty() && !peer.addresses[0].ip().to_canonical().is_loopback();
    if !is_known {
        let message = format!("the server does not answer to the name \"{host}\"; list it in --http-hosts");
        return Err(Failure::new(StatusCode::FORBIDDEN, message));
    }
    Ok(authority)
}

/// Drill's API changes things on `GET` too, for which a browser sends no `Origin`.
fn check_site(request: &Request, own: Authority) -> Answer<()> {
    let headers = request.headers();
    let is_own = |url: &HeaderValue| Uri::try_from(url.as_bytes()).is_ok_and(|url| url.authority() == Some(&own));
    let is_link_to_console = request.method() == Method::GET && request.uri().path() == "/";
    let is_from_here = headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none")
        && [header::ORIGIN, header::REFERER].iter().flat_map(|name| headers.get_all(name)).all(is_own);
    if is_from_here || is_link_to_console {
        return Ok(());
    }
    Err(Failure::new(StatusCode::FORBIDDEN, "the server does not answer the pages of other sites"))
}

/// The body is read only by an endpoint that has admitted its caller, so strangers cannot fill the memory.
fn limit_body(request: Request) -> Answer<Request> {
    if request.body().size_hint().lower() > BODY_BYTES_MAX as u64 {
        let message = format!("the request's body is longer than the limit of {BODY_BYTES_MAX} bytes");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let deadline = Instant::now() + REQUEST_TIMEOUT;
    let next = move |mut chunks: BodyDataStream| async move {
        let chunk = timeout_at(deadline, chunks.next()).await.unwrap_or_else(|late| Some(Err(axum::Error::new(late))));
        Some((chunk?, chunks))
    };
    Ok(request.map(|body| Body::from_stream(stream::unfold(body.into_data_stream(), next))))
}
