//! A pseudo-terminal, with a command running in it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

const STALL: Duration = Duration::from_secs(120);

pub struct Terminal {
    child: Child,
    keyboard: File,
    chunks: Receiver<Vec<u8>>,
    /// All that it has printed.
    raw: Vec<u8>,
    /// How much of the plain text has been waited for.
    seen: usize,
}

impl Terminal {
    pub fn start(command: &Command, columns: u16) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        tcsetwinsize(&master, Winsize { ws_row: 40, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let device = || ioctl_tiocgptpeer(&master, flags).unwrap();
        // It must be the command's controlling terminal, for Ctrl-C to reach it.
        let child = Command::new("/usr/bin/setsid")
            .args(["--ctty", "--wait"])
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .env("TERM", "xterm")
            .current_dir(command.get_current_dir().unwrap())
            .stdin(device())
            .stdout(device())
            .stderr(device())
            .spawn()
            .unwrap();
        let (keyboard, (sender, chunks)) = (File::from(master), mpsc::channel());
        let mut screen = keyboard.try_clone().unwrap();
        thread::spawn(move || {
            let (mut chunk, mut last) = ([0; 4096], [0; 4]);
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                for byte in &chunk[..length] {
                    last = [last[1], last[2], last[3], *byte];
                    // The editor asks where the cursor is.
                    if last == *b"\x1b[6n" {
                        _ = screen.write_all(b"\x1b[2;1R");
                    }
                }
                _ = sender.send(chunk[..length].to_vec());
            }
        });
        Self { child, keyboard, chunks, raw: Vec::new(), seen: 0 }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.raw).into()
    }

    /// Without escape sequences and carriage returns.
    fn plain(&self) -> String {
        let raw = self.raw();
        let mut parts = raw.split('\x1b');
        let first = parts.next();
        let rest = parts.map(|part| match part.strip_prefix('[') {
            Some(sequence) => sequence.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text),
            None => part.get(1..).unwrap_or_default(),
        });
        first.into_iter().chain(rest).collect::<String>().replace('\r', "")
    }

    /// Gives what was printed since the last wait, up to the end of this text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        loop {
            let plain = self.plain();
            let unseen = plain.get(self.seen..).unwrap_or_default();
            if let Some(at) = unseen.find(text) {
                self.seen += at + text.len();
                return unseen[..at + text.len()].into();
            }
            let Ok(chunk) = self.chunks.recv_timeout(STALL) else { panic!("{text:?} never came after {unseen}") };
            self.raw.extend(chunk);
        }
    }

    /// Types at the prompt, and gives what is printed before the statement's time.
    #[track_caller]
    pub fn run(&mut self, keys: &str) -> String {
        self.wait_for("> ");
        let printed = self.press(keys).wait_for("Time: ");
        // The editor's last drawing ends in the semicolon.
        printed.rsplit_once(";\n").map_or(&*printed, |(_, result)| result).trim_end_matches("Time: ").into()
    }

    pub fn exit_status(&mut self) -> i32 {
        while let Ok(chunk) = self.chunks.recv_timeout(STALL) {
            self.raw.extend(chunk);
        }
        _ = self.child.kill();
        self.child.wait().unwrap().code().expect("it ended by itself")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
