//! Watches connections from outside.
//!
//! A session's thread does not read its socket while a statement runs, so it cannot see the client leave.
//! Nor can it see that it was terminated while it writes to a client that has stopped reading.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use parking_lot::Mutex;

use crate::session::{Backend, Interruption};

const ROUND: Duration = Duration::from_millis(25);
/// How long a terminated session has to tell its client why.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Watch(Mutex<Vec<Watched>>);

struct Watched {
    stream: Weak<TcpStream>,
    backend: Arc<Backend>,
    terminated: Option<Instant>,
}

impl Watch {
    pub(super) fn add(&self, stream: &Arc<TcpStream>, backend: Arc<Backend>) {
        let waker = Arc::downgrade(stream);
        backend.on_terminate(move || _ = waker.upgrade().map(|stream| stream.shutdown(Shutdown::Read)));
        self.0.lock().push(Watched { stream: Arc::downgrade(stream), backend, terminated: None });
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            tokio::time::sleep(ROUND).await;
            self.0.lock().retain_mut(|watched| watched.stream.upgrade().map(|stream| watched.look(&stream)).is_some());
        }
    }

    pub async fn until_all_have_ended(&self) {
        while !self.0.lock().is_empty() {
            tokio::time::sleep(ROUND).await;
        }
    }
}

impl Watched {
    fn look(&mut self, stream: &TcpStream) {
        if self.backend.check_alive().is_err() {
            if self.terminated.get_or_insert_with(Instant::now).elapsed() > FAREWELL_TIME {
                _ = stream.shutdown(Shutdown::Both);
            }
        } else if self.backend.activity.lock().running && has_hung_up(stream).unwrap_or(false) {
            self.backend.interrupt(Interruption::Terminated);
        }
    }
}

/// It is true even if the client's last messages are still unread.
fn has_hung_up(stream: &TcpStream) -> io::Result<bool> {
    let (mut poll, mut events) = (mio::Poll::new()?, mio::Events::with_capacity(1));
    poll.registry().register(&mut SourceFd(&stream.as_raw_fd()), mio::Token(0), mio::Interest::READABLE)?;
    poll.poll(&mut events, Some(Duration::ZERO))?;
    Ok(events.iter().any(|event| event.is_read_closed()))
}
