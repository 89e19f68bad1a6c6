//! What a `postgres://` URL and libpq's variables say of a server, and the asking for a password.

use std::env;
use std::fs::File;
use std::io::{Read, Write};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode_str;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;
use wimble_sources::postgres_tls;

const PORT_DEFAULT: u16 = 5447;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub fn is_url(target: &str) -> bool {
    target.starts_with("postgres://") || target.starts_with("postgresql://")
}

#[derive(Clone)]
pub struct Target {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
    /// `host:port`.
    pub address: String,
}

impl Target {
    /// No message quotes the URL, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let mut url = Url::parse(text).context("the URL is not like postgres://user@host:port/database")?;
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        if url.host_str().is_none_or(str::is_empty) {
            url.set_host(Some(&variable("PGHOST").unwrap_or("localhost".into())))
                .context("PGHOST is not a host's name")?;
        }
        let port = variable("PGPORT").map(|port| port.parse()).transpose().context("PGPORT is not a port")?;
        let port = url.port().or(port).unwrap_or(PORT_DEFAULT);
        _ = url.set_port(Some(port));

        // The client library knows neither how to verify nor where the roots are.
        let query = url.query().unwrap_or_default().to_owned();
        let mut options: Vec<_> = query.split_terminator('&').collect();
        let mut take = |name: &str, fallback| {
            let option = options.extract_if(.., |option| option.split('=').next() == Some(name)).last();
            let value = option.and_then(|option| option.split_once('='));
            value
                .map(|(_, value)| percent_decode_str(value).decode_utf8_lossy().into_owned())
                .or_else(|| variable(fallback))
        };
        let (mode, roots) = (take("sslmode", "PGSSLMODE"), take("sslrootcert", "PGSSLROOTCERT"));
        url.set_query(Some(&options.join("&")).filter(|query| !query.is_empty()).map(String::as_str));
        let mut config: tokio_postgres::Config = url.as_str().parse()?;

        let host = url.host_str().unwrap_or_default();
        let is_loopback =
            host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_local = is_loopback && config.get_hosts().len() == 1 && config.get_hostaddrs().is_empty();
        let (mode, verifies) = match mode.as_deref() {
            None if is_local && roots.is_none() => (SslMode::Prefer, false),
            None | Some("verify-full" | "verify-ca") => (SslMode::Require, true),
            Some("require") => (SslMode::Require, roots.is_some()),
            Some("prefer" | "allow") => (SslMode::Prefer, false),
            Some("disable") => (SslMode::Disable, false),
            Some(other) => bail!("sslmode cannot be \"{other}\"; use disable, prefer, require or verify-full"),
        };
        config.ssl_mode(mode);
        if config.get_user().is_none() {
            config.user(variable("PGUSER").map_or_else(whoami::username, Ok)?);
        }
        if let Some(password) = variable("PGPASSWORD").filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        if let Some(database) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
            config.dbname(database);
        }
        if let Some(options) = variable("PGOPTIONS").filter(|_| config.get_options().is_none()) {
            config.options(options);
        }
        config.application_name(config.get_application_name().unwrap_or("wimble shell").to_owned());
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
        let roots = roots.as_deref().filter(|roots| verifies && *roots != "system");
        let tls = postgres_tls::connector(verifies, roots).map_err(|error| anyhow!("{}", error.message))?;
        Ok(Self { config, tls, address: format!("{host}:{port}") })
    }
}

/// Asks on the terminal, even if the input is a script.
pub fn ask_password(user: &str) -> Result<Vec<u8>> {
    const CTRL_C: u8 = 3;
    let opened = File::options().read(true).write(true).open("/dev/tty");
    let mut terminal = opened.map_err(|_| anyhow!("the server wants a password; set PGPASSWORD"))?;
    let usual = tcgetattr(&terminal)?;
    let mut hidden = usual.clone();
    // Ctrl-C ends the line instead of the process, so that the echo is always turned on again.
    hidden.local_modes -= LocalModes::ECHO | LocalModes::ISIG;
    hidden.special_codes[rustix::termios::SpecialCodeIndex::VEOL] = CTRL_C;
    tcsetattr(&terminal, OptionalActions::Drain, &hidden)?;
    let mut line = [0; 4096];
    let read = write!(terminal, "Password for {user}: ").and_then(|()| terminal.read(&mut line));
    tcsetattr(&terminal, OptionalActions::Drain, &usual)?;
    writeln!(terminal)?;
    line[..read?].strip_suffix(b"\n").map(Vec::from).context("no password was given")
}
