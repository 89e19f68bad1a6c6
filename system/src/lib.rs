//! Every call that only Linux has. A port to another system gives each of these a version of its own.

#[cfg(not(target_os = "linux"))]
compile_error!("Wimble runs only on Linux so far. A port starts with this crate.");

mod account;
mod sockets;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate};

pub use self::account::Account;
pub use self::sockets::{is_owner, limit_unacknowledged_time};

/// Where the kernel shows each process's environment and memory as files.
pub const PROCESS_FOLDER: &str = "/proc";

/// What the process has in memory, in bytes.
pub struct Resident {
    pub total: usize,
    /// The touched pages of mapped files, the program's own among them.
    pub mapped: usize,
}

/// `None` where the system does not tell.
pub fn resident() -> Option<Resident> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let bytes = |name| Some(status.split_once(name)?.1.split_whitespace().next()?.parse::<usize>().ok()? << 10);
    let total = bytes("VmRSS:")?;
    Some(Resident { total, mapped: total.saturating_sub(bytes("RssAnon:")?) })
}

/// Where an open file is, which no link that is swapped in meanwhile can change.
pub fn real_path(file: &File) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Takes the disk's blocks now, so that writing through a mapping cannot find the disk full.
pub fn allocate(file: &File, bytes: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::empty(), 0, bytes)?)
}

/// From now on, this thread runs only when the others leave a core idle, or nearly so.
pub fn lower_thread_priority() {
    _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
}
