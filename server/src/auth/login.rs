//! The steps of a login that both ports share: choosing its method, and deciding it.
//!
//! A client that fails learns nothing of why. The reason goes to the audit log.

use std::net::SocketAddr;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wimble_sql::session::OWNER_OID;
use wimble_sql::{Result, SqlError, error};

use super::scram::SALT_BYTES;
use super::{Credential, Encryption, Gate, Method, Rule, Verifier, pam};
use crate::database::{Database, Kind, Objects};

/// What is known of a client before it logs in.
#[derive(Clone)]
pub struct Arrival {
    pub client: SocketAddr,
    /// Whether it is the operating-system user who started the server, over loopback.
    pub is_owner: bool,
    pub encryption: Option<Encryption>,
}

/// The name that a method vouches for, or why it does not.
pub type Proof = Result<String, String>;

/// Makes the salts that no role holds. They must look like real ones: the same each time, and on each node.
#[derive(Serialize, Deserialize)]
pub(super) struct SaltKey([u8; 32]);

impl Kind for SaltKey {
    const NAME: &'static str = "salt key";
}

impl Gate {
    /// It depends on the name alone, never on whether a role has it.
    pub fn ruled_method(&self, user: &str, arrival: &Arrival) -> Option<Method> {
        let (config, address) = (&self.config, arrival.client.ip().to_canonical());
        let admins = (config.has_admin_password() && user == self.admin_name).then_some(Method::Scram);
        // A rule for everyone must not make the admin of whoever has that name in another system.
        let is_meant = |rule: &&Rule| {
            admins.is_none() || rule.users.is_some() || matches!(rule.method, Method::Reject | Method::Owner)
        };
        let ruled = config.rules.iter().filter(|rule| rule.covers(user, address)).filter(is_meant).map(|it| it.method);
        let others = config.login_method.or(config.has_admin_password().then_some(Method::Scram));
        let unconfigured = (!config.has_logins()).then_some(Method::Owner);
        ruled.chain(admins).chain(others).chain(unconfigured).find(|it| *it != Method::Owner || arrival.is_owner)
    }

    /// Fails if the client is not to be asked for anything.
    pub fn method(&self, user: &str, arrival: &Arrival) -> Result<Method> {
        let address = arrival.client.ip().to_canonical();
        let refusal = match self.ruled_method(user, arrival) {
            None if !self.config.has_logins() => {
                error!(INVALID_AUTHORIZATION_SPECIFICATION, "peer authentication failed")
                    .detail("Only the operating-system user who started the server may connect.")
            }
            None | Some(Method::Reject) => {
                error!(INVALID_AUTHORIZATION_SPECIFICATION, "no rule admits user \"{user}\" from {address}")
            }
            Some(method) if address.is_loopback() || arrival.encryption.is_some() => return Ok(method),
            Some(_) => {
                error!(INVALID_AUTHORIZATION_SPECIFICATION, "a connection from another machine must be encrypted")
                    .hint("Use sslmode=require, or https.")
            }
        };
        self.audit.record("login refused", user, Some(arrival.client), &refusal.message);
        Err(refusal)
    }

    /// For a user who has no password, one that nothing matches.
    pub fn verifier(&self, catalog: &Database, user: &str) -> Verifier {
        let (salt, objects) = (self.salt(catalog, user), catalog.latest());
        let own = match self.login_role(&objects, user) {
            Some(OWNER_OID) => self.admin_verifier(&salt),
            role => role.and_then(|oid| {
                let (role, now) = (objects.role(oid)?, jiff::Timestamp::now().as_microsecond());
                Verifier::parse(role.password.as_ref().filter(|_| role.valid_until.is_none_or(|until| now < until))?)
            }),
        };
        own.unwrap_or_else(|| Verifier::decoy(&salt))
    }

    fn salt(&self, catalog: &Database, user: &str) -> Vec<u8> {
        let stored = || catalog.latest().entry::<SaltKey>("").ok().flatten();
        if stored().is_none() {
            let objects = catalog.latest();
            // It fails if another session or node was first, or if nothing can be written now.
            if matches!(objects.entry::<SaltKey>(""), Ok(None)) {
                _ = catalog.commit(vec![objects.define("", Some(&SaltKey(self.spare_salt_key)))]);
            }
        }
        let key = stored().map_or(self.spare_salt_key, |key| key.0);
        Sha256::new_with_prefix(key).chain_update(user).finalize()[..SALT_BYTES].to_vec()
    }

    /// The password's file may be replaced while the server runs.
    fn admin_verifier(&self, salt: &[u8]) -> Option<Verifier> {
        let password = self.admin_password().inspect_err(|error| tracing::error!("{error:#}")).ok()??;
        let source = Sha256::new_with_prefix(salt).chain_update(&password).finalize().into();
        let mut made = self.admin_verifier.lock();
        made.take_if(|(known, _)| *known != source);
        Some(made.get_or_insert_with(|| (source, Verifier::new(&password, salt))).1.clone())
    }

    /// For a password that the client sent as it is.
    pub fn check_password(
        &self,
        catalog: &Database,
        method: Method,
        user: &str,
        password: &str,
        client: SocketAddr,
    ) -> Proof {
        match method {
            Method::Scram if self.verifier(catalog, user).matches(password) => Ok(user.into()),
            Method::Scram => Err("wrong password".into()),
            Method::Pam => {
                let service = self.config.pam_service.as_deref().unwrap_or("wimble");
                pam::authenticate(service, user, password, client.ip().to_canonical()).map(|()| user.into())
            }
            _ => Err("the method takes no password".into()),
        }
    }

    /// The role that a proven name logs in as. The admin has a name only where the configuration gives it a login.
    pub fn login_role(&self, objects: &Objects, user: &str) -> Option<u32> {
        if user == self.admin_name && (self.config.has_admin_password() || self.config.admin_user.is_some()) {
            return Some(OWNER_OID);
        }
        objects.role_named(user).filter(|oid| objects.role(*oid).is_some_and(|role| role.can_login))
    }

    /// It may sleep, if the client has failed before.
    pub fn decide(
        &self,
        objects: &Objects,
        user: &str,
        arrival: &Arrival,
        method: Method,
        proof: Proof,
    ) -> Result<Credential> {
        let (client, encryption) = (arrival.client, arrival.encryption.clone());
        if method == Method::Owner {
            self.audit.record("login", user, Some(client), "owner");
            return Ok(Credential { encryption, ..Credential::OWNER });
        }
        let role = self.login_role(objects, user).ok_or_else(|| "no role of that name may log in".to_owned());
        let outcome = role.and_then(|role| Ok((role, proof?)));
        let name = &user[..user.floor_char_boundary(64)];
        let Some(wait) = self.throttle.turn(client.ip().to_canonical(), name, outcome.is_ok(), Instant::now()) else {
            self.audit.record("login refused", user, Some(client), "too many failed logins");
            return Err(error!(CONFIGURATION_LIMIT_EXCEEDED, "too many failed logins").hint("Try again in a minute."));
        };
        std::thread::sleep(wait);
        match outcome {
            Ok((role, name)) => {
                let system_user = format!("{method}:{name}");
                self.audit.record("login", user, Some(client), &system_user);
                Ok(Credential { role, system_user: Some(system_user), encryption })
            }
            Err(reason) => {
                self.audit.record("login refused", user, Some(client), &format!("{method}: {reason}"));
                Err(failure(method, user))
            }
        }
    }
}

impl Arrival {
    /// The common name of the client's certificate, if an authority that the server trusts has signed it.
    pub fn certified_name(&self) -> Option<&str> {
        if let Some(Encryption::Tls { client_name, .. }) = &self.encryption { client_name.as_deref() } else { None }
    }

    pub fn check_certificate(&self, user: &str) -> Proof {
        match self.certified_name() {
            Some(name) if name == user => Ok(name.into()),
            Some(name) => Err(format!("the certificate is that of \"{name}\"")),
            None => Err("the client gave no certificate".into()),
        }
    }
}

/// In PostgreSQL's words.
fn failure(method: Method, user: &str) -> SqlError {
    let name = match method {
        Method::Pam => "PAM",
        Method::Kerberos => "GSSAPI",
        Method::Certificate => "certificate",
        _ => return error!(INVALID_PASSWORD, "password authentication failed for user \"{user}\""),
    };
    error!(INVALID_AUTHORIZATION_SPECIFICATION, "{name} authentication failed for user \"{user}\"")
}
