//! A client for simple queries that keeps the types of the columns, which drivers leave out.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use tokio_postgres::config::{Config, Host};

const FLOAT8: u32 = 701;

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// Each column's name and type, and each row with `|` after each value.
    Rows(Vec<(String, u32)>, Vec<String>),
    /// The SQLSTATE, and the message.
    Error(String, String),
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    /// The server must listen on TCP and ask for no password.
    pub fn connect(dsn: &str, settings: &str) -> Self {
        let config: Config = dsn.parse().unwrap();
        let Some(Host::Tcp(host)) = config.get_hosts().first() else { panic!("{dsn} names no TCP host") };
        let address = (&**host, config.get_ports().first().copied().unwrap_or(5432));
        let user = config.get_user().unwrap_or("postgres");
        let mut client = Self(BufReader::new(TcpStream::connect(address).unwrap()));
        client.0.get_ref().set_nodelay(true).unwrap();
        client.send("", &format!("\0\x03\0\0user\0{user}\0database\0{}\0\0", config.get_dbname().unwrap_or(user)));
        assert!(matches!(client.answer(), Answer::Rows(..)), "could not log in at {dsn}");
        client.run(&format!("SET TimeZone = 'UTC'; {settings}"));
        client
    }

    pub fn ask(&mut self, sql: &str) -> Answer {
        self.send("Q", &format!("{sql}\0"));
        self.answer()
    }

    pub fn run(&mut self, sql: &str) {
        let answer = self.ask(sql);
        assert!(matches!(answer, Answer::Rows(..)), "{sql}: {answer:?}");
    }

    pub fn copy(&mut self, table: &str, lines: &str) {
        self.send("Q", &format!("COPY {table} FROM STDIN\0"));
        self.send("d", lines);
        self.send("c", "");
        assert_eq!(self.answer(), Answer::Rows(Vec::new(), Vec::new()));
    }

    fn send(&mut self, kind: &str, body: &str) {
        let message = [kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat();
        self.0.get_mut().write_all(&message).unwrap();
    }

    fn answer(&mut self) -> Answer {
        let (mut columns, mut rows, mut error) = (Vec::new(), Vec::new(), None);
        loop {
            let mut head = [0; 5];
            if let Err(lost) = self.0.read_exact(&mut head) {
                return error.unwrap_or(Answer::Error("08006".into(), lost.to_string()));
            }
            let mut body = vec![0; number(&head[1..]) as usize - 4];
            self.0.read_exact(&mut body).unwrap();
            match head[0] {
                b'T' => columns = described(&body[2..]),
                b'D' => rows.push(row(&body[2..], &columns)),
                b'E' => {
                    let text = String::from_utf8_lossy(&body);
                    let field = |code| text.split('\0').find_map(|field| field.strip_prefix(code)).unwrap().to_owned();
                    error = Some(Answer::Error(field('C'), field('M')));
                }
                b'Z' => return error.unwrap_or(Answer::Rows(columns, rows)),
                _ => {}
            }
        }
    }
}

fn number(bytes: &[u8]) -> u32 {
    u32::from_be_bytes(*bytes.first_chunk().unwrap())
}

fn described(mut body: &[u8]) -> Vec<(String, u32)> {
    let mut columns = Vec::new();
    while let Some(end) = body.iter().position(|&byte| byte == 0) {
        columns.push((String::from_utf8_lossy(&body[..end]).into(), number(&body[end + 7..])));
        body = &body[end + 19..];
    }
    columns
}

fn row(mut body: &[u8], columns: &[(String, u32)]) -> String {
    let mut row = Vec::new();
    for (_, ty) in columns {
        let length = number(body) as i32;
        let value;
        (value, body) = body[4..].split_at(length.max(0) as usize);
        row.extend_from_slice(match value {
            _ if length < 0 => b"\\N",
            // The two zeros are equal, so a group or a tie may keep either.
            b"-0" if *ty == FLOAT8 => b"0",
            _ => value,
        });
        row.push(b'|');
    }
    String::from_utf8(row).unwrap()
}
