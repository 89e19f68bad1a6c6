//! The first messages of a connection, which open a session or cancel another's statement.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pgwire::messages::startup::{Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup};
use pgwire::messages::{PgWireFrontendMessage as Frontend, ProtocolVersion, SslNegotiationMetaMessage as Encryption};
use wimble_sql::{Result, bail, error};

use super::login::Handshake;
use super::reader::{Patience, Reader};
use super::writer::Writer;
use super::{lost_connection, report_settings};
use crate::auth::Arrival;
use crate::engine::Engine;
use crate::session::{Interruption, Login, Session};

/// A client that connects and says nothing must not hold a thread for ever.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);
/// A client may have to fetch a Kerberos ticket.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

/// Gives `None` if the client wants no session.
pub fn open_session<'c>(
    engine: Arc<Engine>,
    is_owner: bool,
    reader: &mut Reader<'c>,
    writer: &mut Writer<'c>,
) -> Result<Option<Session>> {
    reader.set_patience(Some(Patience {
        time: STARTUP_TIMEOUT,
        error: || error!(PROTOCOL_VIOLATION, "timed out waiting for a startup message"),
    }))?;
    let socket = &reader.channel().socket;
    socket.deadline.set(Some(Instant::now() + STARTUP_TIMEOUT));
    let [client, server] =
        [socket.stream.peer_addr(), socket.stream.local_addr()].map(|end| end.map_err(lost_connection));
    let addresses = [client?, server?];
    let mut handshake =
        Handshake::new(&engine, Arrival { client: addresses[0], is_owner, encryption: None }, reader, writer);
    handshake.accept_direct_tls()?;
    let startup = loop {
        let Some(received) = handshake.reader.next()? else { return Ok(None) };
        match received.message {
            Frontend::SslNegotiation(Encryption::PostgresSsl(_)) => handshake.offer_tls()?,
            Frontend::SslNegotiation(Encryption::PostgresGss(_)) => handshake.offer_kerberos()?,
            Frontend::SslNegotiation(Encryption::None) => handshake.reader.context.awaiting_frontend_ssl = false,
            // The secret is the credential: a client may close this socket before its owner can be looked up.
            Frontend::CancelRequest(request) => {
                let backend = engine.backends.find(request.pid);
                if let Some(backend) = backend.filter(|backend| request.secret_key.as_i32() == Some(backend.secret)) {
                    backend.interrupt(Interruption::Canceled);
                }
                return Ok(None);
            }
            Frontend::Startup(startup) => break startup,
            _ => bail!(PROTOCOL_VIOLATION, "expected a startup message"),
        }
        handshake.writer.send_all()?;
    };
    let Handshake { reader, writer, .. } = &mut handshake;
    reader.context.awaiting_frontend_startup = false;
    reader.context.protocol_version = ProtocolVersion::PROTOCOL3_0;

    let Startup { protocol_number_minor, mut parameters, .. } = startup;
    let extensions: Vec<_> =
        parameters.extract_if(.., |name, _| name.starts_with("_pq_.")).map(|(name, _)| name).collect();
    // Version 3.2 differs only in allowing a longer secret.
    if protocol_number_minor > 2 || !extensions.is_empty() {
        let version =
            if protocol_number_minor < 2 { ProtocolVersion::PROTOCOL3_0 } else { ProtocolVersion::PROTOCOL3_2 };
        writer.put(NegotiateProtocolVersion::new(version.into(), extensions))?;
    }
    let Some(user) = parameters.remove("user") else {
        bail!(INVALID_AUTHORIZATION_SPECIFICATION, "no PostgreSQL user name specified in startup packet");
    };
    reader.set_patience(Some(Patience {
        time: LOGIN_TIMEOUT,
        error: || error!(PROTOCOL_VIOLATION, "timed out waiting for the client to log in"),
    }))?;
    socket.deadline.set(Some(Instant::now() + LOGIN_TIMEOUT));
    let credential = handshake.log_in(&user)?;
    socket.deadline.set(None);
    let Handshake { writer, .. } = handshake;

    let database = parameters.remove("database").filter(|name| !name.is_empty()).unwrap_or_else(|| user.clone());
    let mut settings = command_line_settings(&parameters.remove("options").unwrap_or_default())?;
    settings.extend(parameters);
    // Drill's name for it.
    for (name, _) in settings.iter_mut().filter(|(name, _)| name == "impersonation_target") {
        *name = "session_authorization".into();
    }

    let mut session =
        Session::open(engine.clone(), Login { user, credential, database, addresses: Some(addresses), settings })?;
    writer.put(Authentication::Ok)?;
    report_settings(&mut session, writer)?;
    writer.put(BackendKeyData::new(session.backend().pid, SecretKey::I32(session.backend().secret)))?;
    Ok(Some(session))
}

/// Reads `-c name=value` and `--name=value`, as `PGOPTIONS` holds them. A backslash escapes a space.
fn command_line_settings(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = vec![String::new()];
    let mut characters = options.chars();
    while let Some(character) = characters.next() {
        let word = words.last_mut().expect("there is a word");
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_whitespace() => words.push(String::new()),
            _ => word.push(character),
        }
    }
    let mut words = words.iter().map(String::as_str).filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = if word == "-c" { words.next() } else { word.strip_prefix("--").or(word.strip_prefix("-c")) };
        let Some((name, value)) = assignment.and_then(|assignment| assignment.split_once('=')) else {
            bail!(SYNTAX_ERROR, "invalid command-line argument for server process: {word}");
        };
        settings.push((name.replace('-', "_"), value.into()));
    }
    Ok(settings)
}
