//! The order of messages and the status bytes, which drivers hide, and what only a faulty client sends.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use rand::prelude::*;
use wimble_tests::TestServer;

struct RawClient(TcpStream);

fn frame(kind: &[u8], body: &[u8]) -> Vec<u8> {
    [kind, &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

impl RawClient {
    fn connect(server: &TestServer) -> Self {
        let mut client = Self(TcpStream::connect(server.server.address()).unwrap());
        client.send("", b"\0\x03\0\0user\0tester\0\0");
        assert!(client.replies().ends_with("K Z:I"));
        client
    }

    fn send(&mut self, kind: &str, body: &[u8]) {
        self.0.write_all(&frame(kind.as_bytes(), body)).unwrap();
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
    client.send("Q", b"SELECT 1");
    assert_eq!(client.replies(), "E:08P01 Z:I");
    client.send("Q", b"SELECT 1\0 WHERE false\0");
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
fn a_huge_message_is_refused_by_its_length() {
    let server = TestServer::on_samples();
    for kind in *b"QPBdS" {
        let mut client = RawClient::connect(&server);
        client.0.write_all(&[kind, 0x20, 0, 0, 0]).unwrap();
        assert_eq!(client.replies(), "E:08P01");
    }
}

/// Sound messages in any order, some with a byte changed or cut short.
#[test]
fn garbled_messages_get_only_errors_that_blame_the_client() {
    let messages: [(u8, &[u8]); 19] = [
        (b'Q', b"BEGIN\0"),
        (b'Q', b"SAVEPOINT s; DECLARE p SCROLL CURSOR WITH HOLD FOR TABLE products\0"),
        (b'Q', b"ROLLBACK TO s; FETCH BACKWARD 1 FROM p\0"),
        (b'Q', b"COMMIT; DEALLOCATE ALL\0"),
        (b'P', b"\0SELECT name, $1 FROM products\0\0\x01\0\0\x03\xef"),
        (b'P', b"s\0SELECT $1::numeric\0\0\0"),
        (b'P', b"\0CLOSE ALL\0\0\x01\0\0\x03\xef"),
        (
            b'B',
            b"\0\0\0\x01\0\x01\0\x01\0\0\0\x1c\0\0\0\x01\0\0\0\0\0\0\0\x17\0\0\0\x01\0\0\0\x01\0\0\0\x04\0\0\0\x07\0\0",
        ),
        (b'B', b"p\0s\0\0\x01\0\x01\0\x01\0\0\0\x0a\0\x01\0\0\0\0\0\x02\0\x07\0\x01\0\x01"),
        (b'D', b"Ss\0"),
        (b'D', b"Pp\0"),
        (b'E', b"\0\0\0\0\x01"),
        (b'E', b"p\0\0\0\0\0"),
        (b'C', b"Pp\0"),
        (b'd', b"1\n"),
        (b'c', b""),
        (b'H', b""),
        (b'S', b""),
        (b'S', b""),
    ];
    let server = TestServer::on_samples();
    for seed in 0..300 {
        let (mut random, mut bytes) = (StdRng::seed_from_u64(seed), Vec::new());
        for _ in 0..30 {
            let &(kind, body) = messages.choose(&mut random).unwrap();
            let mut body = body.to_vec();
            match (random.random_range(0..30), random.random_range(0..=body.len())) {
                (0, place) => body.truncate(place),
                (1..4, place) if place < body.len() => body[place] = *[0, 1, 0x7f, 0xff].choose(&mut random).unwrap(),
                _ => {}
            }
            bytes.extend(frame(&[kind], &body));
        }
        let mut client = RawClient::connect(&server);
        client.0.write_all(&[bytes, frame(b"S", b"")].concat()).unwrap();
        _ = client.0.shutdown(Shutdown::Write);
        for replies in std::iter::repeat_with(|| client.replies()).take_while(|replies| !replies.is_empty()) {
            assert!(!replies.contains("E:XX"), "seed {seed}: {replies}");
        }
    }
    assert_eq!(RawClient::connect(&server).query("SELECT 1"), "T D C:SELECT 1 Z:I");
}

#[test]
fn a_connection_that_is_not_postgresql_is_closed() {
    let server = TestServer::on_samples();
    for greeting in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0; 16], &[0xff; 16], b"\0\0\0\x09\0\x02\0\0\0"] {
        let mut client = RawClient(TcpStream::connect(server.server.address()).unwrap());
        client.0.write_all(greeting).unwrap();
        assert_eq!(client.replies(), "E:08P01");
    }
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
