//! Who gets in, and what they may do.

mod acting;
mod audit;
mod files;
mod grants;
mod roles;
mod scram;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wimble_sql::session::OWNER_OID;

use self::audit::Audit;
use self::files::{FileGuard, PrivateFiles};
pub use self::grants::{Grants, Securable};
pub use self::roles::{Rights, Role, no_such_role};
pub use self::scram::Verifier;

/// What a login proved. With the user's name and the settings, it is all that another node needs to act for a session.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    pub role: u32,
    /// The method and the name that it vouched for, as `system_user` shows them.
    pub system_user: Option<String>,
}

impl Credential {
    /// That of the operating-system user who runs the process.
    pub const OWNER: Self = Self { role: OWNER_OID, system_user: None };
}

/// What the configuration says of access.
pub struct Gate {
    pub admin_name: String,
    pub impersonates: bool,
    pub audit: Audit,
    private: Arc<PrivateFiles>,
}

impl Gate {
    pub fn new(state_dir: &Path, owner: &str) -> anyhow::Result<Self> {
        Ok(Self {
            admin_name: owner.into(),
            impersonates: false,
            audit: Audit::new(state_dir.join("audit.log")),
            private: Arc::new(PrivateFiles { state_dir: state_dir.canonicalize()?, others: Vec::new() }),
        })
    }

    /// `None` if the role reads whatever the server can.
    pub fn file_guard(&self, rights: &Rights) -> Option<FileGuard> {
        (!rights.is_admin).then(|| FileGuard { private: Some(self.private.clone()) })
    }
}
