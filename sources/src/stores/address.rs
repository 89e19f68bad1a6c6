//! Hadoop's URLs, whose paths are not escaped.

use std::fmt;

use wimble_sql::{Result, SqlError, bail};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Local,
    S3,
    Gcs,
    Azure,
    Hdfs,
}

#[derive(Clone)]
pub struct Address {
    pub kind: Kind,
    pub scheme: String,
    /// The bucket, or the host and port.
    pub authority: String,
    /// With no `/` at either end, and no `.` or `..`.
    pub path: String,
}

impl Address {
    /// A path with no scheme is a local one.
    pub fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("file", url));
        let kind = match &*scheme.to_lowercase() {
            "file" => Kind::Local,
            "s3" | "s3a" | "s3n" => Kind::S3,
            "gs" | "gcs" => Kind::Gcs,
            "abfs" | "abfss" | "wasb" | "wasbs" => Kind::Azure,
            "hdfs" | "viewfs" => Kind::Hdfs,
            _ => return Err(SqlError::unsupported(format_args!("the file system \"{scheme}\""))),
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None if rest.starts_with('/') => ("", rest),
            None => bail!(INVALID_PARAMETER_VALUE, "expected a URL such as s3a://bucket or file:///"),
        };
        match kind {
            Kind::Local if !matches!(authority, "" | "localhost") => {
                bail!(INVALID_PARAMETER_VALUE, "a file URL has no host")
            }
            Kind::S3 | Kind::Gcs if !is_host_name(authority) => {
                bail!(INVALID_PARAMETER_VALUE, "expected the name of a bucket, with no keys, after \"{scheme}://\"")
            }
            Kind::Azure
                if !authority.split_once('@').is_some_and(|(name, host)| is_host_name(name) && is_host_name(host)) =>
            {
                bail!(INVALID_PARAMETER_VALUE, "expected {scheme}://container@account.dfs.core.windows.net")
            }
            _ => {}
        }
        let authority = if kind == Kind::Local { "" } else { authority }.into();
        Self { kind, scheme: scheme.to_lowercase(), authority, path: String::new() }.join(path)
    }

    pub fn is_local(&self) -> bool {
        self.kind == Kind::Local
    }

    /// Its path within another, if it is there.
    pub fn within(&self, outer: &Self) -> Option<String> {
        let rest = std::path::Path::new(&self.path).strip_prefix(&outer.path).ok()?.to_str()?;
        (self.kind == outer.kind && self.authority == outer.authority).then(|| rest.into())
    }

    pub fn join(&self, path: &str) -> Result<Self> {
        let names = self.path.split('/').chain(path.split('/')).filter(|name| !matches!(*name, "" | "."));
        let names = Vec::from_iter(names);
        if names.contains(&"..") {
            bail!(INSUFFICIENT_PRIVILEGE, "path \"{path}\" may not contain \"..\"");
        }
        Ok(Self { path: names.join("/"), ..self.clone() })
    }
}

fn is_host_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._$".contains(&byte))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slash = if self.path.is_empty() { "" } else { "/" };
        write!(f, "{}://{}{slash}{}", self.scheme, self.authority, self.path)
    }
}
