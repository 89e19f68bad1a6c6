//! A JDBC URL. No message here quotes a value, which might be a password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

pub struct Address {
    pub host: String,
    pub port: Option<u16>,
    pub database: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// By their names in lower case, those that have not been taken.
    options: BTreeMap<String, String>,
}

/// What a connection must have of TLS.
#[derive(Clone, Copy, PartialEq)]
pub enum Tls {
    Never,
    IfOffered,
    /// With any certificate.
    Always,
    Verified,
}

impl Address {
    pub fn parse(url: &str, user: Option<String>, password: Option<String>) -> Result<Self, String> {
        let url = Url::parse(url.trim_start_matches("jdbc:")).map_err(|problem| format!("in \"url\": {problem}"))?;
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            Some(host) if !host.to_string().contains(',') => host.to_string(),
            _ => return Err("\"url\" must name one host".into()),
        };
        let decoded = |text: &str| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let given = |text: &String| !text.is_empty();
        let mut options: BTreeMap<_, _> =
            url.query_pairs().map(|(name, value)| (name.to_lowercase(), value.into_owned())).collect();
        Ok(Self {
            host,
            port: url.port(),
            database: decoded(url.path().trim_start_matches('/')).filter(given),
            user: user.filter(given).or(options.remove("user")).or(decoded(url.username()).filter(given)),
            password: password.filter(given).or(options.remove("password")).or(url.password().and_then(decoded)),
            options,
        })
    }

    pub fn take(&mut self, option: &str) -> Option<String> {
        self.options.remove(&option.to_lowercase())
    }

    /// The meaning of the option's value, which may be in any case.
    pub fn choose<T: Copy>(&mut self, option: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.take(option) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value));
        let names = || Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        chosen.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| format!("{option} must be one of {}", names()))
    }

    pub fn flag(&mut self, option: &str) -> Result<Option<bool>, String> {
        self.choose(option, &[("true", true), ("", true), ("false", false)])
    }

    /// Refuses what is left, but for options that only tune Java's driver.
    pub fn finish(mut self, of_java_only: &[&str]) -> Result<(), String> {
        of_java_only.iter().for_each(|option| _ = self.take(option));
        self.options.into_keys().next().map_or(Ok(()), |name| Err(format!("the URL's option {name} is not supported")))
    }
}
