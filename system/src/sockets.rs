//! What the kernel knows of a connection, such as who is at the other end.
//!
//! Any local user can reach a loopback port, so the kernel is asked who owns the client's socket.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::time::Duration;

use socket2::{Socket, Type};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_BYTES: u32 = 72;
/// Places in the reply: an `nlmsghdr`, then an `inet_diag_msg`.
const KIND_AT: usize = 4;
const REMOTE_PORT_AT: usize = 22;
const UID_AT: usize = 80;
const INODE_AT: usize = 84;

/// Ends the connection if the other end takes nothing of what was sent for so long.
pub fn limit_unacknowledged_time(socket: impl AsFd, time: Duration) -> io::Result<()> {
    Ok(rustix::net::sockopt::set_tcp_user_timeout(socket, time.as_millis() as u32)?)
}

/// Whether the client's socket belongs to the user who started the server.
pub fn is_owner(client: SocketAddr, server: SocketAddr) -> io::Result<bool> {
    let [client, server] = [client, server].map(|end| SocketAddr::new(end.ip().to_canonical(), end.port()));
    if !client.ip().is_loopback() {
        return Ok(false);
    }
    let theirs = socket_owner(client, server)?;
    Ok(theirs.is_some() && theirs == socket_owner(server, client)?)
}

/// The user who holds the `local` end of a connection, if anyone still does.
/// It is one exact `sock_diag(7)` look-up. Reading `/proc/net/tcp` instead would take milliseconds.
fn socket_owner(local: SocketAddr, remote: SocketAddr) -> io::Result<Option<u32>> {
    let mut kernel = Socket::new(libc::AF_NETLINK.into(), Type::DGRAM, Some(libc::NETLINK_SOCK_DIAG.into()))?;
    kernel.write_all(&request(local, remote))?;
    let mut reply = [0; 512];
    let length = kernel.read(&mut reply)?;
    let word = |at: usize| Some(u32::from_ne_bytes(*reply[..length].get(at..)?.first_chunk()?));
    // The kernel falls back on a listening socket, and reports a closed one, which has no inode, as root's.
    let held = reply[KIND_AT..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes())
        && reply[REMOTE_PORT_AT..].starts_with(&remote.port().to_be_bytes())
        && word(INODE_AT) != Some(0);
    Ok(word(UID_AT).filter(|_| held))
}

/// An `nlmsghdr`, then an `inet_diag_req_v2`.
fn request(local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let family = if local.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let (sequence_and_sender, any_state, any_interface, no_cookie) = ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &padded(local.ip()),
        &padded(remote.ip()),
        &any_interface,
        &no_cookie,
    ]
    .concat()
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    }
}
