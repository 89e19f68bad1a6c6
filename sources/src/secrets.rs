//! The secrets in a plugin's JSON: where they are, how they are shown, and how they are given by reference.

use std::ops::Range;
use std::{env, fs};

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use wimble_sql::{Result, SqlError};

use crate::config::{invalid_config, text};

pub const MASK: &str = "********";

/// A key that has one of these in it, whatever its case and punctuation, holds a secret.
const SECRET_WORDS: [&str; 13] = [
    "passphrase",
    "password",
    "passwd",
    "pwd",
    "secret",
    "token",
    "accesskey",
    "accountkey",
    "privatekey",
    "apikey",
    "encryptionkey",
    "azuresas",
    "authmechanismproperties",
];

/// Replacing a shorter text everywhere would garble a message, and so give the secret away.
const SCRUBBED_BYTES_MIN: usize = 4;

fn is_secret(key: &str) -> bool {
    let key: String = key.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
    key.trim_end_matches('s').ends_with("credential") || SECRET_WORDS.iter().any(|word| key.contains(word))
}

/// The parts of a value that are secret: all of it, or the password and such parameters of a URL.
fn secret_parts(key: &str, value: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    if is_secret(key) || !value.contains("://") && value.to_lowercase().contains("password=") {
        parts.push(0..value.len());
    } else if let Some(start) = value.find("://").map(|at| at + 3) {
        // Where another separator is in use, a semicolon may be part of a password.
        let (opens, joins) = if value.starts_with("jdbc:") && !value.contains('?') { (';', ';') } else { ('?', '&') };
        let first_parameter = value
            .match_indices(opens)
            .map(|(at, _)| at)
            .find(|&at| value[at + 1..].split_once('=').is_some_and(|(name, _)| !name.contains('@')));
        let address = &value[start..first_parameter.filter(|&at| at >= start).unwrap_or(value.len())];
        if let Some((colon, at)) = address.find(':').zip(address.rfind('@')) {
            parts.push(start + colon + 1..start + at);
        }
        let mut at = start + address.len();
        for parameter in value[at..].split_inclusive(joins) {
            if let Some((name, _)) =
                parameter.split_once('=').filter(|(name, _)| is_secret(name) || name.trim_start_matches(opens) == "sig")
            {
                parts.push(at + name.len() + 1..at + parameter.trim_end_matches(joins).len());
            }
            at += parameter.len();
        }
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// `{"$env": "NAME"}` or `{"$file": "/path"}`.
fn reference(value: &Json) -> Option<(&str, &str)> {
    let (kind, place) = value.as_object().filter(|object| object.len() == 1)?.iter().next()?;
    matches!(&**kind, "$env" | "$file").then_some((kind, place.as_str()?))
}

/// Visits each scalar and each reference, with its key and with what `twin` has in the same place.
fn visit(value: &mut Json, twin: &Json, key: &str, each: &mut dyn FnMut(&str, &mut Json, &Json)) {
    match value {
        _ if reference(value).is_some() => each(key, value, twin),
        Json::Object(fields) => fields.iter_mut().for_each(|(key, value)| visit(value, &twin[key], key, each)),
        Json::Array(items) => items.iter_mut().enumerate().for_each(|(at, item)| visit(item, &twin[at], key, each)),
        _ => each(key, value, twin),
    }
}

fn secret_text(value: &Json) -> Option<String> {
    text(value).filter(|_| value.is_string() || value.is_number())
}

fn replaced<'a>(text: &str, parts: &[Range<usize>], mut new: impl FnMut(usize) -> &'a str) -> String {
    let mut text = text.to_owned();
    parts.iter().enumerate().rev().for_each(|(at, part)| text.replace_range(part.clone(), new(at)));
    text
}

pub fn masked(config: &Json) -> Json {
    let mut config = config.clone();
    visit(&mut config, &Json::Null, "", &mut |key, value, _| {
        let Some(text) = secret_text(value) else { return };
        let parts = secret_parts(key, &text);
        if !parts.is_empty() {
            *value = replaced(&text, &parts, |_| MASK).into();
        }
    });
    config
}

/// Puts the stored secret in the place of each mask.
pub fn unmask(name: &str, config: &mut Json, stored: &Json) -> Result<()> {
    let mut outcome = Ok(());
    visit(config, stored, "", &mut |key, value, stored| {
        let (Some(new), old) = (value.as_str(), secret_text(stored).unwrap_or_default()) else { return };
        let (parts, old_parts) = (secret_parts(key, new), secret_parts(key, &old));
        if parts.iter().all(|part| new[part.clone()] != *MASK) {
            return;
        }
        if parts.len() != old_parts.len() {
            outcome = Err(invalid_config(name, format_args!("\"{key}\" is masked, but no such secret is stored")));
            return;
        }
        let part = |at: usize| Some(&new[parts[at].clone()]).filter(|part| *part != MASK);
        *value = replaced(new, &parts, |at| part(at).unwrap_or(&old[old_parts[at].clone()])).into();
    });
    outcome
}

/// The configuration as a source reads it, with its secrets.
pub struct Resolved {
    pub config: Json,
    pub secrets: Secrets,
}

/// Reads the references, and moves what Drill's `credentialsProvider` holds to the top.
pub fn resolve(name: &str, config: &Json) -> Result<Resolved> {
    let (mut config, mut outcome, mut referred) = (config.clone(), Ok(()), Vec::new());
    lift_credentials(name, &mut config)?;
    visit(&mut config, &Json::Null, "", &mut |_, value, _| {
        let found = match reference(value) {
            Some(("$env", variable)) => env::var(variable).map_err(|_| format!("the variable {variable} is not set")),
            Some((_, path)) => fs::read_to_string(path).map_err(|error| format!("could not read \"{path}\": {error}")),
            None => return,
        };
        match found {
            Ok(text) => {
                referred.push(text.trim_end_matches(['\r', '\n']).to_owned());
                *value = referred.last().cloned().into();
            }
            Err(problem) => outcome = Err(invalid_config(name, problem)),
        }
    });
    let mut secrets = Secrets::of(&config);
    secrets.0.splice(..0, referred);
    outcome.map(|()| Resolved { config, secrets })
}

fn lift_credentials(name: &str, config: &mut Json) -> Result<()> {
    let fields = config.as_object_mut().ok_or_else(|| invalid_config(name, "expected a JSON object"))?;
    let provider = fields.remove("credentialsProvider").unwrap_or_default();
    let each = |key: &str| provider[key].as_object().cloned().into_iter().flatten();
    match provider["credentialsProviderType"].as_str() {
        None | Some("PlainCredentialsProvider") => fields.extend(each("credentials")),
        Some("EnvCredentialsProvider") => {
            fields.extend(each("envVariables").map(|(key, variable)| (key, serde_json::json!({"$env": variable}))));
        }
        Some(other) => return Err(SqlError::unsupported(format_args!("the credentials provider \"{other}\""))),
    }
    match fields.remove("authMode").as_ref().and_then(Json::as_str) {
        Some(mode) if !mode.eq_ignore_ascii_case("SHARED_USER") => {
            Err(SqlError::unsupported(format_args!("the authMode \"{mode}\"")))
        }
        _ => Ok(()),
    }
}

/// Texts that no message may show.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(config: &Json) -> Self {
        let mut secrets = Vec::new();
        visit(&mut config.clone(), &Json::Null, "", &mut |key, value, _| {
            let text = secret_text(value).unwrap_or_default();
            for part in secret_parts(key, &text).into_iter().map(|part| &text[part]) {
                secrets.extend([part.to_owned(), percent_decode_str(part).decode_utf8_lossy().into_owned()]);
            }
        });
        Self(secrets)
    }

    pub fn scrub(&self, text: &str) -> String {
        let secrets = self.0.iter().filter(|secret| secret.len() >= SCRUBBED_BYTES_MIN);
        secrets.fold(text.into(), |text: String, secret| text.replace(secret, MASK))
    }

    /// The error, without secrets and with the source's name.
    pub fn blame(&self, name: &str, error: SqlError) -> SqlError {
        let is_named = error.message.contains(&format!("\"{name}\"")) || error.state.0.starts_with("57");
        let prefix = if is_named { String::new() } else { format!("storage \"{name}\": ") };
        let mut blamed = SqlError::new(error.state, prefix + &self.scrub(&error.message));
        if let Some(detail) = &error.detail {
            blamed = blamed.detail(self.scrub(detail));
        }
        error.hint.iter().fold(blamed, |blamed, hint| blamed.hint(self.scrub(hint)))
    }
}
