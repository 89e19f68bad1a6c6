//! The options of logins and TLS, and the rules that choose a login's method.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize};
use wimble_planner::parse::Password;

// Its keys are under `[security]` in the file. A doc comment here would become the help of `serve`.
#[derive(Args, Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(next_help_heading = "Security")]
pub struct Security {
    /// A file with the admin's password, which turns logins on; or set WIMBLE_ADMIN_PASSWORD
    #[arg(long, env = "WIMBLE_ADMIN_PASSWORD_FILE", value_name = "FILE")]
    pub admin_password_file: Option<PathBuf>,
    #[arg(skip = std::env::var("WIMBLE_ADMIN_PASSWORD").ok().map(Password))]
    #[serde(skip)]
    pub admin_password: Option<Password>,
    /// The admin's name [default: admin]
    #[arg(long, env = "WIMBLE_ADMIN_USER", value_name = "NAME")]
    pub admin_user: Option<String>,
    /// How users log in, where no rule says [default: scram if there is an admin password]
    #[arg(long, env = "WIMBLE_LOGIN_METHOD", value_name = "METHOD")]
    pub login_method: Option<Method>,
    /// The server's certificate chain, as PEM [default: a self-signed one, if the server listens beyond loopback]
    #[arg(long, env = "WIMBLE_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, env = "WIMBLE_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// The authorities that sign clients' certificates, as PEM
    #[arg(long, env = "WIMBLE_TLS_CLIENT_CA", value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,
    /// The PAM service that checks passwords [default: wimble]
    #[arg(long, env = "WIMBLE_PAM_SERVICE", value_name = "NAME")]
    pub pam_service: Option<String>,
    /// The Kerberos keytab with the server's keys
    #[arg(long, env = "WIMBLE_KEYTAB", value_name = "FILE")]
    pub keytab: Option<PathBuf>,
    /// Read files with each user's own rights, and let trusted services act for users
    #[arg(long, env = "WIMBLE_IMPERSONATION")]
    pub impersonation: bool,
    /// Where logins and refusals are recorded [default: audit.log in the state folder]
    #[arg(long, env = "WIMBLE_AUDIT_LOG", value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
    #[arg(skip)]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Scram,
    Pam,
    Kerberos,
    Certificate,
    Owner,
    Reject,
}

/// With no `users` or no `addresses`, it is for any.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub users: Option<Vec<String>>,
    #[serde(default, deserialize_with = "networks")]
    pub addresses: Option<Vec<IpNet>>,
    pub method: Method,
}

fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<IpNet>>, D::Error> {
    let parse = |text: String| {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map_err(|_| {
            serde::de::Error::custom(format!("\"{text}\" is not an address or a range such as 10.0.0.0/8"))
        })
    };
    Vec::<String>::deserialize(deserializer)?.into_iter().map(parse).collect::<Result<_, _>>().map(Some)
}

impl Rule {
    pub(super) fn covers(&self, user: &str, address: IpAddr) -> bool {
        self.users.as_ref().is_none_or(|users| users.iter().any(|it| it == user))
            && self.addresses.as_ref().is_none_or(|networks| networks.iter().any(|it| it.contains(&address)))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is hidden").get_name())
    }
}

impl Security {
    /// Takes from `file` what `self` leaves open.
    pub(crate) fn or(self, file: Self) -> Self {
        let has_password = self.has_admin_password();
        Self {
            admin_password_file: if has_password { self.admin_password_file } else { file.admin_password_file },
            admin_password: self.admin_password,
            admin_user: self.admin_user.or(file.admin_user),
            login_method: self.login_method.or(file.login_method),
            tls_cert: self.tls_cert.or(file.tls_cert),
            tls_key: self.tls_key.or(file.tls_key),
            tls_client_ca: self.tls_client_ca.or(file.tls_client_ca),
            pam_service: self.pam_service.or(file.pam_service),
            keytab: self.keytab.or(file.keytab),
            impersonation: self.impersonation || file.impersonation,
            audit_log: self.audit_log.or(file.audit_log),
            rules: file.rules.into_iter().chain(self.rules).collect(),
        }
    }

    pub(crate) fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Self { admin_password_file, tls_cert, tls_key, tls_client_ca, keytab, audit_log, .. } = self;
        [admin_password_file, tls_cert, tls_key, tls_client_ca, keytab, audit_log].into_iter().flatten()
    }

    pub(super) fn has_admin_password(&self) -> bool {
        self.admin_password_file.is_some() || self.admin_password.is_some()
    }

    pub(crate) fn uses(&self, method: Method) -> bool {
        self.login_method == Some(method)
            || self.rules.iter().any(|rule| rule.method == method)
            || method == Method::Scram && self.has_admin_password()
    }

    /// Whether anyone but the server's owner can get in.
    pub(crate) fn has_logins(&self) -> bool {
        [Method::Scram, Method::Pam, Method::Kerberos, Method::Certificate].into_iter().any(|it| self.uses(it))
    }
}
