//! The messages in which a client encrypts its connection and proves who it is.

use std::sync::Arc;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::messages::PgWireFrontendMessage as Frontend;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use wimble_sql::{Result, SqlError, bail, error};

use super::channel::Channel;
use super::lost_connection;
use super::reader::Reader;
use super::writer::Writer;
use crate::auth::{Arrival, Certified, Credential, Encryption, Method, Principal, Proof, TLS_FIRST_BYTE};
use crate::engine::Engine;

const SCRAM: &str = "SCRAM-SHA-256";
const SCRAM_BOUND: &str = "SCRAM-SHA-256-PLUS";

pub struct Handshake<'h, 'c> {
    engine: &'h Engine,
    channel: &'c Channel<'c>,
    pub reader: &'h mut Reader<'c>,
    pub writer: &'h mut Writer<'c>,
    arrival: Arrival,
    /// The certificate that the client was shown.
    certified: Option<Arc<Certified>>,
    /// Whose ticket encrypts the connection.
    principal: Option<Principal>,
}

impl<'h, 'c> Handshake<'h, 'c> {
    pub fn new(engine: &'h Engine, arrival: Arrival, reader: &'h mut Reader<'c>, writer: &'h mut Writer<'c>) -> Self {
        Self { engine, channel: reader.channel(), reader, writer, arrival, certified: None, principal: None }
    }

    /// For a client that starts with TLS, and does not ask first.
    pub fn accept_direct_tls(&mut self) -> Result<()> {
        match self.engine.gate.tls() {
            Some(tls) if self.channel.socket.peek().map_err(lost_connection)? == Some(TLS_FIRST_BYTE) => {
                self.start_tls(tls.current(), true)
            }
            _ => Ok(()),
        }
    }

    pub fn offer_tls(&mut self) -> Result<()> {
        let Some(tls) = self.engine.gate.tls().filter(|_| !self.channel.is_encrypted()) else {
            return self.writer.put(SslResponse::Refuse);
        };
        self.check_nothing_follows()?;
        self.writer.put(SslResponse::Accept)?;
        self.writer.send_all()?;
        self.start_tls(tls.current(), false)
    }

    fn start_tls(&mut self, certified: Arc<Certified>, is_direct: bool) -> Result<()> {
        let started = self.channel.start_tls(certified.postgres.clone(), is_direct);
        self.arrival.encryption = Some(started.map_err(|error| self.failed_to_encrypt("TLS", &error))?);
        self.certified = Some(certified);
        Ok(())
    }

    pub fn offer_kerberos(&mut self) -> Result<()> {
        let Some(acceptor) = self.engine.gate.acceptor().ok().filter(|_| !self.channel.is_encrypted()) else {
            return self.writer.put(GssEncResponse::Refuse);
        };
        self.check_nothing_follows()?;
        self.writer.put(GssEncResponse::Accept)?;
        self.writer.send_all()?;
        let started = self.channel.start_kerberos(acceptor);
        self.principal = Some(started.map_err(|error| self.failed_to_encrypt("GSSAPI", &error))?);
        self.arrival.encryption = Some(Encryption::Kerberos);
        Ok(())
    }

    /// Anyone on the way could have added such bytes, and they would pass for the client's encrypted ones.
    fn check_nothing_follows(&self) -> Result<()> {
        if self.reader.has_unread() {
            bail!(PROTOCOL_VIOLATION, "received unencrypted data after a request for encryption");
        }
        Ok(())
    }

    fn failed_to_encrypt(&self, kind: &str, reason: &std::io::Error) -> SqlError {
        self.engine.gate.audit.record("login refused", "", Some(self.arrival.client), &format!("{kind}: {reason}"));
        error!(PROTOCOL_VIOLATION, "could not accept the {kind} connection")
    }

    pub fn log_in(&mut self, user: &str) -> Result<Credential> {
        let Engine { gate, database, .. } = self.engine;
        // A node that is cut off goes by the roles that it last knew.
        _ = database.catch_up();
        let method = gate.method(user, &self.arrival)?;
        let mut last_word = None;
        self.reader.context.authentication_in_progress = true;
        let proof = match method {
            Method::Scram => self.scram(user)?.map(|signature| {
                last_word = Some(Authentication::SASLFinal(signature.into()));
                user.into()
            }),
            Method::Pam => {
                let password =
                    self.ask(Authentication::CleartextPassword)?.into_password().map_err(malformed)?.password;
                gate.check_password(database, method, user, &password, self.arrival.client)
            }
            Method::Kerberos => self.kerberos(user, &mut last_word)?,
            Method::Certificate => self.arrival.check_certificate(user),
            Method::Owner | Method::Reject => Err("nothing was proved".into()),
        };
        self.reader.context.authentication_in_progress = false;
        let credential = gate.decide(&database.latest(), user, &self.arrival, method, proof)?;
        last_word.map_or(Ok(()), |message| self.writer.put(message))?;
        Ok(credential)
    }

    fn ask(&mut self, request: Authentication) -> Result<PasswordMessageFamily> {
        self.writer.put(request)?;
        self.writer.send_all()?;
        match self.reader.next()?.map(|received| received.message) {
            Some(Frontend::PasswordMessageFamily(answer)) => Ok(answer),
            // `psql` hangs up here, asks its user for the password, and comes back.
            None | Some(Frontend::Terminate(_)) => bail!(CONNECTION_FAILURE, "the client left without logging in"),
            Some(_) => bail!(PROTOCOL_VIOLATION, "expected a password message"),
        }
    }

    /// Gives the server's signature if the client knows the password.
    fn scram(&mut self, user: &str) -> Result<Proof> {
        let server = self.certified.as_ref().map_or_else(ScramServerAuth::new, |certified| certified.scram.clone());
        let offered = if server.supports_channel_binding() { &[SCRAM_BOUND, SCRAM][..] } else { &[SCRAM] };
        let request = Authentication::SASL(offered.iter().map(|name| name.to_string()).collect());
        let first = self.ask(request)?.into_sasl_initial_response().map_err(malformed)?;
        let (mechanism, first) = (first.auth_method, first.data.unwrap_or_default());
        if !offered.contains(&&*mechanism) || first.starts_with(b"p=") != (mechanism == SCRAM_BOUND) {
            bail!(PROTOCOL_VIOLATION, "client selected an invalid SASL authentication mechanism");
        }
        let secret = self.engine.gate.verifier(&self.engine.database, user).into();
        let (challenge, server) = server.on_client_first_message_with_secret(&first, secret).map_err(malformed)?;
        let last = self.ask(Authentication::SASLContinue(challenge.into()))?.into_sasl_response().map_err(malformed)?;
        Ok(server.on_client_final_message(&last.data).map_err(|_| "wrong password, or another certificate".into()))
    }

    fn kerberos(&mut self, user: &str, last_word: &mut Option<Authentication>) -> Result<Proof> {
        if let Some(principal) = &self.principal {
            return Ok(principal.check(user));
        }
        let (mut acceptor, mut request) = (self.engine.gate.acceptor(), Authentication::GSSAPI);
        loop {
            let acceptor = match &mut acceptor {
                Ok(acceptor) => acceptor,
                Err(reason) => return Ok(Err(reason.clone())),
            };
            match acceptor.step(&self.ask(request)?.into_gss_response().map_err(malformed)?.data) {
                Ok(answer) if acceptor.is_established => {
                    *last_word = (!answer.is_empty()).then(|| Authentication::GSSAPIContinue(answer.into()));
                    return Ok(acceptor.principal().and_then(|principal| principal.check(user)));
                }
                Ok(answer) => request = Authentication::GSSAPIContinue(answer.into()),
                Err(reason) => return Ok(Err(reason)),
            }
        }
    }
}

fn malformed(error: pgwire::error::PgWireError) -> SqlError {
    error!(PROTOCOL_VIOLATION, "invalid authentication message: {error}")
}
