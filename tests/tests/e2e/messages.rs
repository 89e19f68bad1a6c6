//! The order of messages and the status bytes, which drivers hide, and what only a faulty client sends.

use std::io::{Read, Write};
use std::net::TcpStream;

use wimble_tests::TestServer;

struct RawClient(TcpStream);

impl RawClient {
    fn connect(server: &TestServer) -> Self {
        let mut client = Self(TcpStream::connect(server.server.address()).unwrap());
        client.send("", b"\0\x03\0\0user\0tester\0\0");
        assert!(client.replies().ends_with("K Z:I"));
        client
    }

    fn send(&mut self, kind: &str, body: &[u8]) {
        self.0.write_all(&[kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body].concat()).unwrap();
    }

    fn query(&mut self, sql: &str) -> String {
        self.send("Q", format!("{sql}\0").as_bytes());
        self.replies()
    }

    /// Parse, Bind and Execute, with no names and no parameters.
    fn send_extended(&mut self, sql: &str) {
        self.send("P", format!("\0{sql}\0\0\0").as_bytes());
        self.send("B", &[0; 8]);
        self.send("E", &[0; 5]);
    }

    /// The kind of each message up to ReadyForQuery or the connection's end, with the telling part of some.
    fn replies(&mut self) -> String {
        let mut replies = Vec::new();
        let mut head = [0; 5];
        while head[0] != b'Z' && self.0.read_exact(&mut head).is_ok() {
            let mut body = vec![0; u32::from_be_bytes(*head.last_chunk().unwrap()) as usize - 4];
            self.0.read_exact(&mut body).unwrap();
            let (kind, body) = (head[0] as char, String::from_utf8_lossy(&body));
            let mut parts = body.split_terminator('\0');
            replies.push(match kind {
                'Z' | 'C' | 'S' => format!("{kind}:{}", parts.collect::<Vec<_>>().join("=")),
                'E' | 'N' => format!("{kind}:{}", parts.find_map(|part| part.strip_prefix('C')).unwrap()),
                _ => kind.into(),
            });
        }
        replies.join(" ")
    }
}

#[test]
fn status_bytes_follow_the_transaction() {
    let server = TestServer::on_samples();
    let mut client = RawClient::connect(&server);
    for (sql, replies) in [
        ("", "I Z:I"),
        ("COMMIT", "N:25P01 C:COMMIT Z:I"),
        ("BEGIN; BEGIN", "C:BEGIN N:25001 C:BEGIN Z:T"),
        ("SAVEPOINT s; SET TimeZone = 'europe/oslo'", "C:SAVEPOINT C:SET S:TimeZone=Europe/Oslo Z:T"),
        ("SELECT nothing", "E:42703 Z:E"),
        ("SELECT 1", "E:25P02 Z:E"),
        ("ROLLBACK TO s", "C:ROLLBACK S:TimeZone=UTC Z:T"),
        ("SELECT 1; SELECT nothing; SELECT 2", "T D C:SELECT 1 E:42703 Z:E"),
        ("COMMIT", "C:ROLLBACK Z:I"),
    ] {
        assert_eq!(client.query(sql), replies, "{sql}");
    }
}

#[test]
fn an_error_skips_a_pipeline_until_sync() {
    let server = TestServer::on_samples();
    let mut client = RawClient::connect(&server);
    for sql in ["SET application_name = 'undone'", "SELECT nothing", "SELECT 1"] {
        client.send_extended(sql);
    }
    client.send("S", b"");
    assert_eq!(client.replies(), "1 2 C:SET E:42703 Z:I");
    client.send_extended("");
    client.send("S", b"");
    assert_eq!(client.replies(), "1 2 I Z:I");
}

#[test]
fn bad_messages_get_errors() {
    let server = TestServer::on_samples();
    let mut client = RawClient::connect(&server);
    client.send("Q", b"SELECT '\xff'\0");
    assert_eq!(client.replies(), "E:22021 Z:I");
    client.send("B", b"\0missing\0\0\0\0\0\0\0");
    client.send("S", b"");
    assert_eq!(client.replies(), "E:26000 Z:I");
    client.send_extended("SELECT $1::int");
    client.send("S", b"");
    assert_eq!(client.replies(), "1 E:08P01 Z:I");
    client.send("?", b"");
    assert_eq!(client.replies(), "E:08P01");
    assert_eq!(RawClient::connect(&server).query("SELECT 1"), "T D C:SELECT 1 Z:I");
}

#[test]
fn an_idle_session_is_ended_if_it_asks_for_that() {
    let server = TestServer::on_samples();
    for (sql, state) in
        [("SET idle_session_timeout = 1", "E:57P05"), ("BEGIN; SET idle_in_transaction_session_timeout = 1", "E:25P03")]
    {
        let mut client = RawClient::connect(&server);
        client.query(sql);
        assert_eq!(client.replies(), state);
    }
}

#[test]
fn a_session_can_be_terminated_while_its_client_does_not_read() {
    let server = TestServer::on_samples();
    let mut stuck = RawClient::connect(&server);
    stuck.send("Q", b"SELECT repeat('x', 50000000)\0");
    stuck.0.read_exact(&mut [0]).unwrap();
    let terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
    let mut client = RawClient::connect(&server);
    while client.query(terminate) != "T C:SELECT 0 Z:I" {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

#[test]
fn a_newer_protocol_is_negotiated_down() {
    let server = TestServer::on_samples();
    for (minor, first_reply) in [(2, 'R'), (3, 'v')] {
        let mut client = RawClient(TcpStream::connect(server.server.address()).unwrap());
        client.send("", &[&[0, 3, 0, minor][..], b"user\0tester\0\0"].concat());
        assert!(client.replies().starts_with(first_reply));
        assert_eq!(client.query("SELECT 1"), "T D C:SELECT 1 Z:I");
    }
}

#[test]
fn http_reports_the_status() {
    let server = TestServer::on_samples();
    let get = |path| {
        let mut stream = TcpStream::connect(server.server.http_address()).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    assert!(get("/status.json").ends_with(r#"{"status": "Running!"}"#));
    assert!(get("/query.json").starts_with("HTTP/1.1 404"));
}
