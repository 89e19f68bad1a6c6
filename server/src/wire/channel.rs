//! A connection's bytes: plain, within TLS, or within GSSAPI's encryption.

use std::cell::{Cell, RefCell};
use std::io::{self, Cursor, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use rustls::{ServerConfig, ServerConnection, Stream};

use crate::auth::{Acceptor, Encryption, POSTGRES_PROTOCOL, Principal};

/// The protocol's limits on a GSSAPI packet, with its length: of data, and of the handshake.
const PACKET_BYTES_MAX: usize = 16 << 10;
const TOKEN_BYTES_MAX: usize = 64 << 10;
/// It leaves room for what encryption adds.
const PACKET_DATA_BYTES: usize = 15 << 10;

/// The reader and the writer share it, on the connection's one thread.
pub struct Channel<'a> {
    pub socket: Socket<'a>,
    layer: RefCell<Layer>,
}

pub struct Socket<'a> {
    pub stream: &'a TcpStream,
    /// Sending a byte now and then does not buy a client more time to log in.
    pub deadline: Cell<Option<Instant>>,
}

enum Layer {
    Plain,
    Tls(Box<ServerConnection>),
    /// With what has been decrypted and not yet read.
    Kerberos(Acceptor, Cursor<Vec<u8>>),
}

impl<'a> Channel<'a> {
    pub fn new(stream: &'a TcpStream) -> Self {
        Self { socket: Socket { stream, deadline: Cell::new(None) }, layer: RefCell::new(Layer::Plain) }
    }

    pub fn is_encrypted(&self) -> bool {
        !matches!(*self.layer.borrow(), Layer::Plain)
    }

    /// A client that starts with TLS must name the protocol, lest it be one that was meant for another service.
    pub fn start_tls(&self, config: Arc<ServerConfig>, is_direct: bool) -> io::Result<Encryption> {
        let mut connection = ServerConnection::new(config).map_err(io::Error::other)?;
        while connection.is_handshaking() {
            connection.complete_io(&mut &self.socket)?;
        }
        let (encryption, is_named) =
            (Encryption::of_tls(&connection), connection.alpn_protocol() == Some(POSTGRES_PROTOCOL));
        self.layer.replace(Layer::Tls(Box::new(connection)));
        if is_direct && !is_named { Err(io::Error::other("direct TLS needs ALPN")) } else { Ok(encryption) }
    }

    pub fn start_kerberos(&self, mut acceptor: Acceptor) -> io::Result<Principal> {
        while !acceptor.is_established {
            let answer = acceptor.step(&self.socket.read_packet(TOKEN_BYTES_MAX)?).map_err(io::Error::other)?;
            if !answer.is_empty() {
                self.socket.write_packet(&answer)?;
            }
        }
        let principal = acceptor.principal().map_err(io::Error::other)?;
        self.layer.replace(Layer::Kerberos(acceptor, Cursor::default()));
        Ok(principal)
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        match &mut *self.layer.borrow_mut() {
            Layer::Plain => (&self.socket).write_all(bytes),
            Layer::Tls(connection) => {
                let mut socket = &self.socket;
                let mut stream = Stream::new(&mut **connection, &mut socket);
                stream.write_all(bytes).and_then(|()| stream.flush())
            }
            Layer::Kerberos(acceptor, _) => bytes
                .chunks(PACKET_DATA_BYTES)
                .try_for_each(|data| self.socket.write_packet(&acceptor.encrypt(data).map_err(io::Error::other)?)),
        }
    }

    pub fn close(&self) -> io::Result<()> {
        if let Layer::Tls(connection) = &mut *self.layer.borrow_mut() {
            connection.send_close_notify();
            connection.write_tls(&mut &self.socket)?;
        }
        Ok(())
    }
}

impl Read for &Channel<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = match &mut *self.layer.borrow_mut() {
            Layer::Plain => (&self.socket).read(buffer),
            Layer::Tls(connection) => Stream::new(&mut **connection, &mut &self.socket).read(buffer),
            Layer::Kerberos(acceptor, unread) => loop {
                if unread.position() < unread.get_ref().len() as u64 {
                    break unread.read(buffer);
                }
                match self.socket.read_packet(PACKET_BYTES_MAX) {
                    Ok(packet) => *unread = Cursor::new(acceptor.decrypt(&packet).map_err(io::Error::other)?),
                    Err(error) => break Err(error),
                }
            },
        };
        // Each message has its length, so one that is cut short is never acted on.
        read.or_else(|error| if error.kind() == ErrorKind::UnexpectedEof { Ok(0) } else { Err(error) })
    }
}

impl Socket<'_> {
    /// The next byte, which stays unread.
    pub fn peek(&self) -> io::Result<Option<u8>> {
        let mut byte = [0];
        Ok((self.stream.peek(&mut byte)? > 0).then_some(byte[0]))
    }

    fn read_packet(mut self: &Self, bytes_max: usize) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > bytes_max - size_of::<u32>() {
            return Err(io::Error::other(format!("a GSSAPI packet of {length} bytes is too long")));
        }
        let mut packet = vec![0; length];
        self.read_exact(&mut packet).map(|()| packet)
    }

    fn write_packet(mut self: &Self, packet: &[u8]) -> io::Result<()> {
        self.write_all(&[&(packet.len() as u32).to_be_bytes(), packet].concat())
    }
}

impl Read for &Socket<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.deadline.get().is_some_and(|deadline| Instant::now() > deadline) {
            return Err(ErrorKind::TimedOut.into());
        }
        { self.stream }.read(buffer)
    }
}

impl Write for &Socket<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        { self.stream }.write(bytes)
    }

    fn write_vectored(&mut self, pieces: &[io::IoSlice]) -> io::Result<usize> {
        { self.stream }.write_vectored(pieces)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
