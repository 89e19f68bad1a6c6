//! The logins that browsers keep in a cookie. They are in the catalog, so that every node knows them, and forgets them
//! at a logout. It holds only a digest of each cookie.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wimble_sql::{Result, SqlState};

use super::{Arrival, Credential, Gate, Method};
use crate::database::{Change, Database, Kind, Objects};

pub const TICKET_SECONDS: i64 = 12 * 3600;
/// A script that logs in for each request must not grow the catalog without end. The oldest go first.
const TICKETS_PER_ROLE_MAX: usize = 100;

#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    user: String,
    role: u32,
    method: Method,
    /// A digest of the password's verifier, so that changing the password ends the login.
    password: String,
    /// As a `timestamptz`.
    issued: i64,
}

impl Kind for Ticket {
    const NAME: &'static str = "login";
}

impl Ticket {
    fn has_expired(&self) -> bool {
        jiff::Timestamp::now().as_microsecond() - self.issued >= TICKET_SECONDS * 1_000_000
    }
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Gate {
    /// Gives the cookie's value.
    pub fn issue_ticket(&self, catalog: &Database, user: &str, role: u32, method: Method) -> Result<String> {
        let cookie = hex::encode(rand::random::<[u8; 32]>());
        let password = self.password_digest(catalog, user, method, &cookie);
        let ticket =
            Ticket { user: user.into(), role, method, password, issued: jiff::Timestamp::now().as_microsecond() };
        commit(catalog, |objects| {
            let mut tickets = objects.entries::<Ticket>()?;
            tickets.sort_by_key(|(_, ticket)| std::cmp::Reverse(ticket.issued));
            let mut room = 1..TICKETS_PER_ROLE_MAX;
            tickets.retain(|(_, old)| old.has_expired() || old.role == role && room.next().is_none());
            let ended = tickets.into_iter().map(|(key, _)| objects.define::<Ticket>(key, None));
            Ok(ended.chain([objects.define(&digest(&cookie), Some(&ticket))]).collect())
        })?;
        Ok(cookie)
    }

    /// The user whose cookie it is, if they could still log in as they did.
    pub fn check_ticket(&self, catalog: &Database, cookie: &str, arrival: &Arrival) -> Option<(String, Credential)> {
        let objects = catalog.latest();
        let ticket = objects.entry::<Ticket>(&digest(cookie)).ok()??;
        let Ticket { user, role, method, password, .. } = &*ticket;
        let holds = !ticket.has_expired()
            && self.ruled_method(user, arrival) == Some(*method)
            && self.login_role(&objects, user) == Some(*role)
            && self.password_digest(catalog, user, *method, cookie) == *password;
        let (system_user, encryption) = (Some(format!("{method}:{user}")), arrival.encryption.clone());
        holds.then(|| (user.clone(), Credential { role: *role, system_user, encryption }))
    }

    pub fn end_ticket(&self, catalog: &Database, cookie: &str) -> Result<()> {
        let key = digest(cookie);
        commit(catalog, |objects| {
            Ok(Vec::from_iter(objects.entry::<Ticket>(&key)?.map(|_| objects.define::<Ticket>(&key, None))))
        })
    }

    fn password_digest(&self, catalog: &Database, user: &str, method: Method, cookie: &str) -> String {
        if method == Method::Scram {
            digest(&format!("{cookie}{}", self.verifier(catalog, user)))
        } else {
            String::new()
        }
    }
}

/// Two logins may end the same old one, and the second then has to look again.
fn commit(catalog: &Database, changes: impl Fn(&Objects) -> Result<Vec<Change>>) -> Result<()> {
    const TRIES: usize = 10;
    let mut outcome = Ok(());
    for _ in 0..TRIES {
        let changes = changes(&catalog.latest())?;
        outcome = if changes.is_empty() { Ok(()) } else { catalog.commit(changes) };
        if !outcome.as_ref().is_err_and(|error| error.state == SqlState::SERIALIZATION_FAILURE) {
            break;
        }
    }
    outcome
}
