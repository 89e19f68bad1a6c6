//! The HTTP port, which reports that the server is up.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

/// The request line and the headers together.
const HEAD_BYTES_MAX: u64 = 16 << 10;
/// A client that never finishes its request must not hold a socket for ever.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Answers one request.
pub async fn serve(mut stream: TcpStream, admitted: bool) -> io::Result<()> {
    let request = tokio::time::timeout(REQUEST_TIMEOUT, request_line(&mut stream)).await??;
    let mut words = request.split([' ', '?']);
    let (status, body) = match (words.next(), words.next()) {
        _ if !admitted => ("403 Forbidden", r#"{"errorMessage": "Only the user who started the server may connect."}"#),
        (Some("GET"), Some("/status.json")) => ("200 OK", r#"{"status": "Running!"}"#),
        _ => ("404 Not Found", r#"{"errorMessage": "Not found."}"#),
    };
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes()).await
}

/// Reads past the headers too: closing a socket with unread bytes would reset it and lose the reply.
async fn request_line(stream: &mut TcpStream) -> io::Result<String> {
    let mut lines = BufReader::new(stream.take(HEAD_BYTES_MAX)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    Ok(request)
}
