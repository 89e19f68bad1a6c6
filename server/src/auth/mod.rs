//! Who gets in, and what they may do.
//!
//! ```text
//! Arrival ─ Gate::method ─ the port's own exchange ─ Proof ─ Gate::decide ─ Credential ─ session ─ Rights
//! ```

mod acting;
mod audit;
mod config;
mod files;
mod grants;
mod kerberos;
mod login;
mod pam;
mod roles;
mod scram;
mod throttle;
mod tickets;
mod tls;

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wimble_sql::session::OWNER_OID;
use wimble_system::Account;

use self::audit::Audit;
pub use self::config::{Method, Rule, Security};
use self::files::PrivateFiles;
pub use self::files::{FileGuard, IsGranted};
pub use self::grants::{Grants, Securable};
pub use self::kerberos::{Acceptor, Principal};
pub use self::login::{Arrival, Proof};
pub use self::roles::{Rights, Role, no_such_role};
pub use self::scram::Verifier;
use self::throttle::Throttle;
pub use self::tickets::TICKET_SECONDS;
pub use self::tls::{Certified, POSTGRES_PROTOCOL, TLS_FIRST_BYTE, Tls};
use crate::Config;
use crate::database::Kind;

/// What logins leave in the catalog. A backup leaves it out, and a catalog with nothing else counts as empty.
pub const INCIDENTAL_KINDS: [&str; 2] = [login::SaltKey::NAME, tickets::Ticket::NAME];

/// What a login proved. With the user's name and the settings, it is all that another node needs to act for a session.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    pub role: u32,
    /// The method and the name that it vouched for, as `system_user` shows them.
    pub system_user: Option<String>,
    pub encryption: Option<Encryption>,
}

impl Credential {
    /// That of the operating-system user who runs the process.
    pub const OWNER: Self = Self { role: OWNER_OID, system_user: None, encryption: None };
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Encryption {
    Tls { version: String, cipher: String, client_name: Option<String> },
    Kerberos,
}

/// What the configuration says of access, and what logins share.
pub struct Gate {
    pub config: Security,
    pub admin_name: String,
    pub audit: Audit,
    tls: OnceLock<Tls>,
    private: Arc<PrivateFiles>,
    throttle: Throttle,
    /// With a digest of what it was made from.
    admin_verifier: Mutex<Option<([u8; 32], Verifier)>>,
    spare_salt_key: [u8; 32],
}

impl Gate {
    /// `owner` is the operating-system user.
    pub fn new(config: &Config, state_dir: &Path, owner: &str) -> Result<Self> {
        let mut security = config.security.clone();
        let others = security
            .paths()
            .map(|path| path.clone())
            .chain(config.file.clone())
            .chain(config.storage_file.clone())
            .chain(config.cluster.cluster_secret_file.clone())
            .chain(config.cluster.shared_dir.iter().map(|shared| shared.join("tables")))
            .chain([wimble_system::PROCESS_FOLDER.into()]);
        let private = PrivateFiles { state_dir: state_dir.canonicalize()?, others: others.collect() };
        let unnamed = if security.has_admin_password() { "admin" } else { owner };
        Ok(Self {
            admin_name: security.admin_user.clone().unwrap_or_else(|| unnamed.into()),
            audit: Audit::new(security.audit_log.clone().unwrap_or_else(|| state_dir.join("audit.log"))),
            config: security,
            tls: OnceLock::new(),
            private: Arc::new(private),
            throttle: Throttle::default(),
            admin_verifier: Mutex::default(),
            spare_salt_key: rand::random(),
        })
    }

    /// Makes ready to take logins at these addresses. What would make each of them fail stops the server now.
    pub fn open(&self, addresses: [SocketAddr; 2]) -> Result<()> {
        let (config, addresses) = (&self.config, addresses.map(|address| address.ip()));
        self.admin_password()?;
        if config.uses(Method::Pam) {
            pam::check_installed().map_err(|reason| anyhow!(reason))?;
        }
        ensure!(config.keytab.is_some() || !config.uses(Method::Kerberos), "the method kerberos needs --keytab");
        if let Some(keytab) = &config.keytab {
            Acceptor::new(keytab).map_err(|reason| anyhow!("cannot use the keytab {}: {reason}", keytab.display()))?;
        }
        let checks_certificates = config.tls_client_ca.is_some();
        ensure!(
            checks_certificates || !config.uses(Method::Certificate),
            "the method certificate needs --tls-client-ca"
        );
        let is_root = rustix::process::geteuid().is_root();
        ensure!(is_root || !config.impersonation, "--impersonation needs the server to run as root");
        if let Some(path) = &config.audit_log {
            self.audit.append("").with_context(|| format!("could not write {}", path.display()))?;
        }
        let (chain, key) = match (config.tls_cert.clone(), config.tls_key.clone()) {
            (Some(chain), Some(key)) => (chain, key),
            (None, None) if !checks_certificates && addresses.iter().all(|it| it.is_loopback()) => return Ok(()),
            (None, None) => {
                tls::self_signed(&self.private.state_dir, &addresses).context("could not make a certificate")?
            }
            _ => bail!("--tls-cert and --tls-key go together"),
        };
        _ = self.tls.set(Tls::new(chain, key, config.tls_client_ca.clone())?);
        Ok(())
    }

    /// It reads the keytab as it is now.
    pub fn acceptor(&self) -> Result<Acceptor, String> {
        Acceptor::new(self.config.keytab.as_ref().ok_or("there is no keytab")?)
    }

    pub fn tls(&self) -> Option<&Tls> {
        self.tls.get()
    }

    /// What follows the `psql` line that a server prints.
    pub fn greeting(&self) -> String {
        let user = self.config.has_logins().then(|| format!(" -U {}", self.admin_name));
        let certificate = self.tls().map(|tls| format!("\nTLS:        {}", tls.certificate_path().display()));
        user.into_iter().chain(certificate).collect()
    }

    fn admin_password(&self) -> Result<Option<String>> {
        let password = match (&self.config.admin_password_file, &self.config.admin_password) {
            (Some(path), _) => {
                let text = fs::read_to_string(path).with_context(|| format!("could not read {}", path.display()))?;
                text.trim_end_matches(['\r', '\n']).to_owned()
            }
            (None, Some(password)) => password.0.clone(),
            (None, None) => return Ok(None),
        };
        ensure!(!password.is_empty(), "the admin's password is empty");
        Ok(Some(password))
    }

    pub fn has_private_files(&self, real: &Path, workspace: &Path) -> bool {
        self.private.resolved().overlap(real, workspace)
    }

    /// `None` if the role reads whatever the server can.
    pub fn file_guard(&self, rights: &Rights) -> Option<Arc<FileGuard>> {
        let impersonates = self.config.impersonation && rights.role != OWNER_OID;
        let impersonated = impersonates.then(|| (rights.name.clone(), Account::named(&rights.name)));
        let private = (!rights.is_admin).then(|| self.private.resolved());
        (impersonates || private.is_some()).then(|| Arc::new(FileGuard { private, impersonated }))
    }
}
