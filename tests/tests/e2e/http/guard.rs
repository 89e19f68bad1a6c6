//! What the HTTP port refuses.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use wimble::Config;
use wimble_tests::{TestServer, repository_path};

/// The status of the reply to a request's head.
fn status(server: &TestServer, line: &str, headers: &[&str]) -> u16 {
    let mut stream = TcpStream::connect(server.server.http_address()).unwrap();
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    write!(stream, "{line} HTTP/1.1\r\n{headers}\r\n").unwrap();
    let reply = BufReader::new(stream).lines().next().unwrap().unwrap();
    reply.split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn answers_only_to_its_own_names() {
    let (dir, http_hosts) = (Some(repository_path("samples")), vec!["data.example".into()]);
    let server = TestServer::with_config(Config { dir, http_hosts, ..Config::default() });
    let by_name = |path, host| status(&server, &format!("GET {path}"), &[&format!("Host: {host}")]);
    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8047", "Data.Example:443"] {
        assert_eq!(by_name("/status.json", host), 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:8047"] {
        assert_eq!(by_name("/status.json", host), 403, "{host}");
        assert_eq!((by_name("/health", host), by_name("/ready", host)), (200, 200));
    }
    assert_eq!(status(&server, "GET /status.json", &[]), 400);
}

#[test]
fn refuses_the_pages_of_other_sites() {
    let server = TestServer::on_samples();
    let with = |header| status(&server, "GET /status.json", &["Host: localhost:8047", header]);
    for own in ["Origin: http://localhost:8047", "Referer: http://localhost:8047/", "Sec-Fetch-Site: same-origin"] {
        assert_eq!(with(own), 200, "{own}");
    }
    for other in [
        "Origin: http://other.example",
        "Origin: http://localhost:3000",
        "Origin: null",
        "Referer: http://other.example/localhost:8047",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
    ] {
        assert_eq!(with(other), 403, "{other}");
    }
}

#[test]
fn refuses_a_long_body_without_waiting_for_it() {
    let server = TestServer::on_samples();
    assert_eq!(status(&server, "POST /query.json", &["Host: localhost", "Content-Length: 100000000"]), 413);
}
