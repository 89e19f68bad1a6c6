//! The one place where a request becomes a user, and that user a session.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde_json::Value;
use wimble_sql::{Result, SqlError};

use super::failure::Failure;
use super::{login, reply};
use crate::auth::{Credential, Encryption};
use crate::engine::Engine;
use crate::session::{Login, Session};

/// What is known of a request from its connection.
#[derive(Clone)]
pub struct Peer {
    /// The client's end and the server's.
    pub addresses: [SocketAddr; 2],
    /// Whether the client is the operating-system user who started the server.
    pub is_owner: bool,
    pub encryption: Option<Encryption>,
}

/// An endpoint that takes one answers only those who are admitted.
#[derive(Clone)]
pub struct Caller {
    engine: Arc<Engine>,
    user: String,
    credential: Credential,
    /// The user that it acts for.
    target: Option<String>,
    addresses: [SocketAddr; 2],
}

impl FromRequestParts<Arc<Engine>> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, engine: &Arc<Engine>) -> Result<Self, Failure> {
        let peer: &Peer = request.extensions.get().expect("each connection has its peer");
        let (user, credential) = login::identify(engine, peer, &request.headers).await?;
        Ok(Self { engine: engine.clone(), user, credential, target: None, addresses: peer.addresses })
    }
}

impl Caller {
    /// For the `userName` of a query. A session opens only if the caller may act for that user.
    pub fn acting_as(self, target: Option<String>) -> Self {
        Self { target, ..self }
    }

    /// Starts the work on a thread of its own, in a new session that speaks Drill's dialect.
    pub fn in_session<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + 'static {
        let Self { engine, user, credential, target, addresses } = self.clone();
        let settings = [("dialect", "drill"), ("application_name", "http")];
        let settings = settings.map(|(name, value)| (name.into(), value.into()));
        let settings = settings.into_iter().chain(target.map(|user| ("session_authorization".into(), user))).collect();
        let login = Login { user, credential, database: "wimble".into(), addresses: Some(addresses), settings };
        let thread = tokio::task::spawn_blocking(move || work(&mut Session::open(engine, login)?));
        async { thread.await.map_err(|_| SqlError::internal("the request failed unexpectedly"))? }
    }

    /// The rows of a query that an endpoint makes, each as an object.
    pub async fn read(&self, sql: impl Into<String>) -> Result<Vec<Value>> {
        let sql = sql.into();
        self.in_session(move |session| read_all(session, &sql)).await
    }

    /// Runs a command that an endpoint makes.
    pub async fn change(&self, sql: String) -> Result<()> {
        self.in_session(move |session| reply::objects(session, &sql).map(drop)).await
    }
}

pub fn read_all(session: &mut Session, sql: &str) -> Result<Vec<Value>> {
    session.make_internal();
    reply::objects(session, sql)
}

/// A client's text as a string in SQL.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A client's text as a name in SQL.
pub fn identifier(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}
