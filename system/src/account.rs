//! An account of the operating system, and doing a little work with its rights.
//!
//! Invariant: the C library's look-ups write only within the buffers whose sizes they are given.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::mem::MaybeUninit;

use rustix::process::{Gid, Uid, getegid, geteuid, getgroups};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

const ENTRY_BYTES_MAX: usize = 64 << 10;
/// Linux's limit.
const GROUPS_MAX: usize = 65_536;

pub struct Account {
    user: Uid,
    group: Gid,
    groups: Vec<Gid>,
}

impl Account {
    pub fn named(name: &str) -> Option<Self> {
        let (name, mut entry, mut found) = (CString::new(name).ok()?, MaybeUninit::uninit(), std::ptr::null_mut());
        let (mut texts, mut groups, mut count) =
            (vec![0; ENTRY_BYTES_MAX], vec![0; GROUPS_MAX], GROUPS_MAX as libc::c_int);
        // SAFETY: by the invariant. `found` is null, or points at the entry once that is filled.
        let libc::passwd { pw_uid, pw_gid, .. } = unsafe {
            libc::getpwnam_r(name.as_ptr(), entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &mut found);
            let entry = *found.as_ref()?;
            (libc::getgrouplist(name.as_ptr(), entry.pw_gid as _, groups.as_mut_ptr(), &mut count) >= 0)
                .then_some(entry)?
        };
        let groups = groups[..count as usize].iter().map(|group| Gid::from_raw(*group as _)).collect();
        Some(Self { user: Uid::from_raw(pw_uid), group: Gid::from_raw(pw_gid), groups })
    }

    /// Only this thread takes the account's rights, and only root can.
    pub fn act<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        struct Restore(Account);
        impl Drop for Restore {
            fn drop(&mut self) {
                let Account { user, group, groups } = &self.0;
                let restored = set_thread_res_uid(None, *user, None)
                    .and_then(|()| set_thread_res_gid(None, *group, None))
                    .and_then(|()| set_thread_groups(groups));
                if let Err(error) = restored {
                    tracing::error!("a thread could not take back the server's rights: {error}");
                }
            }
        }
        let _restore = Restore(Self { user: geteuid(), group: getegid(), groups: getgroups()? });
        set_thread_groups(&self.groups)?;
        set_thread_res_gid(None, self.group, None)?;
        set_thread_res_uid(None, self.user, None)?;
        work()
    }
}
