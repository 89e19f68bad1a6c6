//! Hadoop's properties for S3, GCS and Azure, as `object_store` wants them.
//!
//! Given no keys, that library asks the platform for its identity. So unless the configuration asks for that, each
//! builder gets a credential of its own, and with no keys requests go unsigned.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use wimble_sql::{Result, SqlError};

use super::address::{Address, Kind};
use crate::config::{Properties, invalid_config};

pub const CONNECT_TIME_MAX: Duration = Duration::from_secs(5);
/// How long a store may send nothing.
pub const SILENCE_MAX: Duration = Duration::from_secs(30);
const RETRIES_MAX: usize = 5;

/// Ignoring one of these would act as someone else, or write without the encryption that was asked for.
const UNSUPPORTED_PREFIXES: [&str; 6] = [
    "fs.s3a.assumed.role",
    "fs.s3a.encryption",
    "fs.s3a.server-side-encryption",
    "fs.s3a.proxy",
    "fs.gs.auth.impersonation",
    "fs.gs.encryption",
];

/// Words in the names of the providers that stand for the platform's identity, in Hadoop and the AWS SDK.
const AWS_IDENTITIES: [&str; 6] =
    ["IAMInstance", "InstanceProfile", "WebIdentity", "Container", "Default", "Environment"];

pub type Build = Box<dyn FnOnce() -> object_store::Result<Arc<dyn ObjectStore>>>;

pub fn check_honoured(properties: &Properties) -> Result<()> {
    let has = |key: &str, prefix: &str| match key.strip_prefix("fs.s3a.bucket.").zip(prefix.strip_prefix("fs.s3a")) {
        Some((of_bucket, option)) => of_bucket.contains(option),
        None => key.starts_with(prefix),
    };
    let is_unsupported = |key: &&String| UNSUPPORTED_PREFIXES.iter().any(|prefix| has(key, prefix));
    let unsupported = properties.0.keys().find(is_unsupported);
    unsupported.map_or(Ok(()), |key| Err(SqlError::unsupported(format_args!("the property \"{key}\""))))
}

pub fn builder(name: &str, address: &Address, properties: &Properties) -> Result<Build> {
    let build = match address.kind {
        Kind::S3 => s3(&address.authority, properties),
        Kind::Gcs => gcs(&address.authority, properties),
        _ => azure(&address.authority, properties),
    };
    build.map_err(|problem| invalid_config(name, problem))
}

fn retries() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: RETRIES_MAX, retry_timeout: SILENCE_MAX }
}

fn client(endpoint: Option<&str>) -> ClientOptions {
    let options = ClientOptions::new().with_connect_timeout(CONNECT_TIME_MAX).with_timeout_disabled();
    options.with_read_timeout(SILENCE_MAX).with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")))
}

fn endpoint(text: Option<&str>, is_secure: bool) -> Result<Option<String>, String> {
    let scheme = if is_secure { "https" } else { "http" };
    let Some(url) = text.map(|text| if text.contains("://") { text.into() } else { format!("{scheme}://{text}") })
    else {
        return Ok(None);
    };
    match url::Url::parse(&url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.password().is_none() => {
            Ok(Some(url.as_str().trim_end_matches('/').into()))
        }
        _ => Err("the endpoint is not a plain HTTP or HTTPS address".into()),
    }
}

/// The library panics on a credential that a header cannot hold.
fn header_text(text: &str) -> Result<&str, String> {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        Ok(text)
    } else {
        Err("a key, token or region has a space or a special character".into())
    }
}

fn s3(bucket: &str, properties: &Properties) -> Result<Build, String> {
    let get = |key: &str| {
        properties.get(&format!("fs.s3a.bucket.{bucket}.{key}")).or_else(|| properties.get(&format!("fs.s3a.{key}")))
    };
    let flag = |key| get(key).map(|value| value.eq_ignore_ascii_case("true"));
    let provider = get("aws.credentials.provider").unwrap_or_default();
    let fixed = |id, secret| AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret);
    let mut builder = match (get("access.key"), get("secret.key")) {
        (Some(id), Some(secret)) => fixed(header_text(id)?, secret),
        (None, None) if AWS_IDENTITIES.iter().any(|word| provider.contains(word)) => AmazonS3Builder::from_env(),
        (None, None) if provider.is_empty() || provider.contains("Anonymous") => {
            fixed("", "").with_skip_signature(true)
        }
        (None, None) => return Err(format!("the credentials provider \"{provider}\" needs keys, or is not known")),
        _ => return Err("fs.s3a.access.key and fs.s3a.secret.key go together".into()),
    };
    if let Some(token) = get("session.token") {
        builder = builder.with_token(header_text(token)?);
    }
    let endpoint = endpoint(get("endpoint"), flag("connection.ssl.enabled") != Some(false))?;
    let endpoint_region = || {
        let (_, region) = endpoint.as_deref()?.strip_suffix(".amazonaws.com")?.split_once("//s3")?;
        region.get(1..)
    };
    if let Some(region) = get("endpoint.region").or_else(endpoint_region) {
        builder = builder.with_region(header_text(region)?);
    }
    let is_path_style = flag("path.style.access").unwrap_or(endpoint.is_some() || bucket.contains('.'));
    if let Some(url) = &endpoint {
        let url = if is_path_style { url.clone() } else { url.replacen("://", &format!("://{bucket}."), 1) };
        builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, url);
    }
    let builder = builder.with_bucket_name(bucket).with_virtual_hosted_style_request(!is_path_style);
    let builder = builder.with_request_payer(flag("requester.pays.enabled") == Some(true));
    let builder = builder.with_client_options(client(endpoint.as_deref())).with_retry(retries());
    Ok(Box::new(|| Ok(Arc::new(builder.build()?))))
}

fn gcs(bucket: &str, properties: &Properties) -> Result<Build, String> {
    let get =
        |key: &str| properties.get(&format!("fs.gs.{key}")).or_else(|| properties.get(&format!("google.cloud.{key}")));
    let plain = GoogleCloudStorageBuilder::new();
    let mut builder = match (get("auth.service.account.json.keyfile"), get("auth.access.token"), get("auth.type")) {
        (Some(path), ..) => plain.with_service_account_path(path),
        (_, Some(token), _) => plain.with_bearer_token(header_text(token)?),
        (.., Some("COMPUTE_ENGINE" | "APPLICATION_DEFAULT")) => GoogleCloudStorageBuilder::from_env(),
        (.., None | Some("UNAUTHENTICATED")) => plain.with_bearer_token("").with_skip_signature(true),
        (.., Some(other)) => return Err(format!("fs.gs.auth.type \"{other}\" needs a key file, or is not known")),
    };
    let endpoint = endpoint(get("storage.root.url"), true)?;
    if let Some(url) = &endpoint {
        builder = builder.with_base_url(url);
    }
    let builder =
        builder.with_bucket_name(bucket).with_client_options(client(endpoint.as_deref())).with_retry(retries());
    Ok(Box::new(|| Ok(Arc::new(builder.build()?))))
}

fn azure(authority: &str, properties: &Properties) -> Result<Build, String> {
    let (container, host) = authority.split_once('@').unwrap_or_default();
    let account = host.split('.').next().unwrap_or_default();
    let get = |key: &str| {
        properties.get(&format!("fs.azure.{key}.{host}")).or_else(|| properties.get(&format!("fs.azure.{key}")))
    };
    let oauth = |key: &str| get(&format!("account.oauth2.{key}"));
    let provider = get("account.oauth.provider.type").unwrap_or_default();
    let plain = MicrosoftAzureBuilder::new();
    let builder = if let Some(key) = get("account.key") {
        plain.with_access_key(key)
    } else if let Some(token) = get("sas.fixed.token").or_else(|| get(&format!("sas.{container}"))) {
        plain.with_config(AzureConfigKey::SasKey, token)
    } else if let Some(secret) = oauth("client.secret") {
        let login = oauth("client.endpoint").and_then(|url| url.split("/oauth2").next()?.rsplit_once('/'));
        let needed = "a client secret needs fs.azure.account.oauth2.client.id and .endpoint";
        let (id, (login, tenant)) = oauth("client.id").zip(login).ok_or(needed)?;
        plain.with_client_secret_authorization(id, secret, tenant).with_authority_host(login)
    } else if provider.ends_with("MsiTokenProvider") || provider.ends_with("WorkloadIdentityTokenProvider") {
        oauth("client.id").into_iter().fold(MicrosoftAzureBuilder::from_env(), MicrosoftAzureBuilder::with_client_id)
    } else if provider.is_empty() {
        plain.with_bearer_token_authorization("").with_skip_signature(true)
    } else {
        return Err(format!("the token provider \"{provider}\" needs a secret, or is not known"));
    };
    // Keys that are set for every account must not go to any host that a table's location names.
    let is_known =
        host.ends_with(".core.windows.net") || properties.0.keys().any(|key| key.ends_with(&format!(".{host}")));
    let own_endpoint = is_known.then(|| host.replacen(".dfs.", ".blob.", 1));
    let url = endpoint(get("endpoint").or(own_endpoint.as_deref()), true)?;
    let url = url.ok_or_else(|| format!("\"{host}\" is not Azure's, so it needs fs.azure.endpoint"))?;
    let builder = builder.with_account(account).with_container_name(container);
    let builder = builder.with_client_options(client(Some(&url))).with_endpoint(url).with_retry(retries());
    Ok(Box::new(|| Ok(Arc::new(builder.build()?))))
}
