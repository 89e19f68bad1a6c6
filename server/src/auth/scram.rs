//! Passwords, kept only as SCRAM-SHA-256 verifiers.

use std::fmt;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use pgwire::api::auth::sasl::scram::{ScramSecret, gen_salted_password};
use wimble_sql::{Result, SqlError, bail};

const PREFIX: &str = "SCRAM-SHA-256$";
/// PostgreSQL's, which is what `\password` uses.
const ITERATIONS: usize = 4096;
/// The server does these for each password that comes over HTTP.
const ITERATIONS_MAX: usize = 100_000;
const KEY_BYTES: usize = 32;
pub const SALT_BYTES: usize = 16;

#[derive(Clone)]
pub struct Verifier {
    iterations: usize,
    salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Verifier {
    /// From a statement, which has a password or else the verifier that a client made of one.
    pub fn given(text: &str) -> Result<Self> {
        if text.len() == 35 && text.strip_prefix("md5").is_some_and(|hash| hex::decode(hash).is_ok()) {
            return Err(
                SqlError::unsupported("an MD5 password").hint("Give the password, or a SCRAM-SHA-256 verifier.")
            );
        }
        match Self::parse(text) {
            Some(verifier) => Ok(verifier),
            None if text.starts_with(PREFIX) => bail!(INVALID_PARAMETER_VALUE, "invalid SCRAM-SHA-256 verifier"),
            None => Ok(Self::new(text, &rand::random::<[u8; SALT_BYTES]>())),
        }
    }

    pub fn new(password: &str, salt: &[u8]) -> Self {
        Self::derive(password, salt, ITERATIONS)
    }

    /// One that no password matches, and that takes as long to try.
    pub fn decoy(salt: &[u8]) -> Self {
        let [stored_key, server_key] = [(); 2].map(|()| rand::random::<[u8; KEY_BYTES]>().into());
        Self { iterations: ITERATIONS, salt: salt.into(), stored_key, server_key }
    }

    /// It compares digests of keys, so the time that it takes tells nothing of the password.
    pub fn matches(&self, password: &str) -> bool {
        Self::derive(password, &self.salt, self.iterations).stored_key == self.stored_key
    }

    fn derive(password: &str, salt: &[u8], iterations: usize) -> Self {
        let salted = gen_salted_password(password, salt, iterations).expect("the count is in range");
        match ScramSecret::verifier_from_salted_password(salt.into(), salted, iterations) {
            ScramSecret::Verifier { salt, iterations, stored_key, server_key } => {
                Self { iterations, salt, stored_key, server_key }
            }
            ScramSecret::SaltedPassword { .. } => unreachable!("it makes a verifier"),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (salting, keys) = text.strip_prefix(PREFIX)?.split_once('$')?;
        let ((iterations, salt), (stored_key, server_key)) = (salting.split_once(':')?, keys.split_once(':')?);
        let key = |text| BASE64.decode(text).ok().filter(|key| key.len() == KEY_BYTES);
        Some(Self {
            iterations: iterations.parse().ok().filter(|count| (1..=ITERATIONS_MAX).contains(count))?,
            salt: BASE64.decode(salt).ok().filter(|salt| !salt.is_empty())?,
            stored_key: key(stored_key)?,
            server_key: key(server_key)?,
        })
    }
}

impl From<Verifier> for ScramSecret {
    fn from(Verifier { iterations, salt, stored_key, server_key }: Verifier) -> Self {
        Self::Verifier { salt, iterations, stored_key, server_key }
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [salt, stored, server] = [&self.salt, &self.stored_key, &self.server_key].map(|bytes| BASE64.encode(bytes));
        write!(f, "{PREFIX}{}:{salt}${stored}:{server}", self.iterations)
    }
}
