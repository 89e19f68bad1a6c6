//! Carries `USE` and `SET` from one request to the next.
//!
//! The client keeps them, in a cookie, so the server holds nothing for it and any node can take its next request.
//! They are no credential: each is set again as if the client had asked.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, HeaderValue, header};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

const COOKIE: &str = "wimble-settings=";

/// Values by the names of their settings.
pub type Values = BTreeMap<String, String>;

pub fn from_cookie(headers: &HeaderMap) -> Values {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let cookie = lines.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(COOKIE));
    let json = cookie.and_then(|cookie| BASE64_URL_SAFE_NO_PAD.decode(cookie).ok());
    json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

pub fn to_cookie(values: &Values) -> HeaderValue {
    let encoded = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(values).to_string());
    format!("{COOKIE}{encoded}; Path=/; HttpOnly; SameSite=Strict").try_into().expect("it is plain ASCII")
}

/// Makes the changes that turned `before` into `after`.
pub fn apply_changes(values: &mut Values, before: &Values, after: &Values) {
    values.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
    let changed = after.iter().filter(|&(name, value)| before.get(name) != Some(value));
    values.extend(changed.map(|(name, value)| (name.clone(), value.clone())));
}
