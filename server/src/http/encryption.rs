//! One port takes both `https` and `http`. A login is refused over `http` unless it comes over loopback.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::REQUEST_TIMEOUT;
use crate::auth::{Encryption, Gate, TLS_FIRST_BYTE};

pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

pub async fn accept(gate: &Gate, stream: TcpStream) -> io::Result<(Box<dyn Transport>, Option<Encryption>)> {
    let Some(tls) = gate.tls() else { return Ok((Box::new(stream), None)) };
    let handshake = async {
        let mut first = [0];
        stream.peek(&mut first).await?;
        if first != [TLS_FIRST_BYTE] {
            return Ok((Box::new(stream) as Box<dyn Transport>, None));
        }
        let stream = TlsAcceptor::from(tls.current().http.clone()).accept(stream).await?;
        let encryption = Encryption::of_tls(stream.get_ref().1);
        Ok((Box::new(stream), Some(encryption)))
    };
    tokio::time::timeout(REQUEST_TIMEOUT, handshake).await?
}
