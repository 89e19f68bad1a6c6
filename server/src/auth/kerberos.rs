//! Accepts Kerberos tickets through MIT's GSSAPI library, which is loaded only if there is a keytab.
//!
//! Invariants:
//! 1. The types and constants are those of RFC 2744 and `gssapi_ext.h`, and the library is never unloaded.
//! 2. Each handle is null or live, and has one owner, which releases it once.
//! 3. The library only reads an input buffer, during the call, and allocates each output buffer.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use super::Proof;

const COMPLETE: u32 = 0;
const CONTINUE_NEEDED: u32 = 1;
const FOR_ACCEPTING: c_int = 2;
const INDEFINITE: u32 = u32::MAX;
/// The kinds of status.
const GENERAL: c_int = 1;
const OF_MECHANISM: c_int = 2;

type Handle = *mut c_void;
/// A place for a result that is not wanted, or an option that is not given.
type Unused = *mut c_void;
const NONE: Unused = null_mut();

#[repr(C)]
struct Buffer {
    length: usize,
    bytes: *const u8,
}

#[repr(C)]
struct Store {
    count: u32,
    pairs: *const [*const c_char; 2],
}

#[rustfmt::skip]
struct Gss {
    acquire: unsafe extern "C" fn(&mut u32, Unused, u32, Unused, c_int, &Store, &mut Handle, Unused, Unused) -> u32,
    accept: unsafe extern "C" fn(&mut u32, &mut Handle, Handle, &Buffer, Unused, Unused, Unused, &mut Buffer, Unused, Unused, Unused) -> u32,
    inquire: unsafe extern "C" fn(&mut u32, Handle, &mut Handle, &mut Handle, Unused, Unused, Unused, Unused, Unused) -> u32,
    wrap: unsafe extern "C" fn(&mut u32, Handle, c_int, u32, &Buffer, &mut c_int, &mut Buffer) -> u32,
    unwrap: unsafe extern "C" fn(&mut u32, Handle, &Buffer, &mut Buffer, &mut c_int, Unused) -> u32,
    display_name: unsafe extern "C" fn(&mut u32, Handle, &mut Buffer, Unused) -> u32,
    display_status: unsafe extern "C" fn(&mut u32, u32, c_int, Unused, &mut u32, &mut Buffer) -> u32,
    release_buffer: unsafe extern "C" fn(&mut u32, &mut Buffer) -> u32,
    release_name: unsafe extern "C" fn(&mut u32, &mut Handle) -> u32,
    release_keys: unsafe extern "C" fn(&mut u32, &mut Handle) -> u32,
    delete: unsafe extern "C" fn(&mut u32, &mut Handle, Unused) -> u32,
}

static GSS: LazyLock<Result<Gss, String>> = LazyLock::new(|| {
    // SAFETY: by invariant 1.
    let load = || unsafe {
        let library = Box::leak(Box::new(Library::new("libgssapi_krb5.so.2")?));
        Ok(Gss {
            acquire: *library.get("gss_acquire_cred_from")?,
            accept: *library.get("gss_accept_sec_context")?,
            inquire: *library.get("gss_inquire_context")?,
            wrap: *library.get("gss_wrap")?,
            unwrap: *library.get("gss_unwrap")?,
            display_name: *library.get("gss_display_name")?,
            display_status: *library.get("gss_display_status")?,
            release_buffer: *library.get("gss_release_buffer")?,
            release_name: *library.get("gss_release_name")?,
            release_keys: *library.get("gss_release_cred")?,
            delete: *library.get("gss_delete_sec_context")?,
        })
    };
    load().map_err(|error: libloading::Error| {
        format!("could not load libgssapi_krb5.so.2: {:#}", anyhow::Error::from(error))
    })
});

impl Gss {
    /// Makes a call that has a place for its minor status and one for its output.
    fn call(&self, call: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> ([u32; 2], Vec<u8>) {
        let (mut minor, mut output) = (0, Buffer { length: 0, bytes: null() });
        let major = call(&mut minor, &mut output);
        // SAFETY: by invariant 3.
        unsafe {
            let bytes =
                if output.bytes.is_null() { &[] } else { std::slice::from_raw_parts(output.bytes, output.length) }
                    .to_vec();
            (self.release_buffer)(&mut 0, &mut output);
            ([major, minor], bytes)
        }
    }

    fn complete(&self, call: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> Result<Vec<u8>, String> {
        match self.call(call) {
            ([COMPLETE, _], output) => Ok(output),
            (status, _) => Err(self.describe(status)),
        }
    }

    fn describe(&self, [major, minor]: [u32; 2]) -> String {
        let (status, kind) = if minor == 0 { (major, GENERAL) } else { (minor, OF_MECHANISM) };
        // SAFETY: by invariant 3.
        let (_, text) =
            self.call(|minor, text| unsafe { (self.display_status)(minor, status, kind, NONE, &mut 0, text) });
        String::from_utf8_lossy(&text).into()
    }
}

fn input(bytes: &[u8]) -> Buffer {
    Buffer { length: bytes.len(), bytes: bytes.as_ptr() }
}

/// The server's side of one client's exchange.
pub struct Acceptor {
    gss: &'static Gss,
    keys: Handle,
    context: Handle,
    pub is_established: bool,
}

/// Who a ticket is for.
#[derive(Clone)]
pub struct Principal {
    full_name: String,
    /// With no realm if that is the server's own.
    pub user: String,
}

impl Principal {
    pub fn check(&self, user: &str) -> Proof {
        let Self { full_name, user: own } = self;
        if user == own || user == full_name {
            Ok(full_name.clone())
        } else {
            Err(format!("the ticket is that of {full_name}"))
        }
    }
}

impl Acceptor {
    pub fn new(keytab: &Path) -> Result<Self, String> {
        let gss = GSS.as_ref().map_err(Clone::clone)?;
        let path =
            CString::new([b"FILE:", keytab.as_os_str().as_bytes()].concat()).map_err(|error| error.to_string())?;
        let (pair, mut keys) = ([c"keytab".as_ptr(), path.as_ptr()], null_mut());
        let store = Store { count: 1, pairs: &pair };
        // SAFETY: the store outlives the call.
        gss.complete(|minor, _| unsafe {
            (gss.acquire)(minor, NONE, INDEFINITE, NONE, FOR_ACCEPTING, &store, &mut keys, NONE, NONE)
        })?;
        Ok(Self { gss, keys, context: null_mut(), is_established: false })
    }

    /// Gives the token to answer with, which may be empty.
    pub fn step(&mut self, token: &[u8]) -> Result<Vec<u8>, String> {
        let Self { gss, keys, context, .. } = self;
        // SAFETY: by invariants 2 and 3.
        let (status, answer) = gss.call(|minor, answer| unsafe {
            (gss.accept)(minor, context, *keys, &input(token), NONE, NONE, NONE, answer, NONE, NONE, NONE)
        });
        self.is_established = status[0] == COMPLETE;
        if matches!(status[0], COMPLETE | CONTINUE_NEEDED) { Ok(answer) } else { Err(self.gss.describe(status)) }
    }

    pub fn principal(&self) -> Result<Principal, String> {
        if !self.is_established {
            return Err("the exchange is not finished".into());
        }
        let (gss, mut client, mut server) = (self.gss, null_mut(), null_mut());
        // SAFETY: by invariant 2.
        gss.complete(|minor, _| unsafe {
            (gss.inquire)(minor, self.context, &mut client, &mut server, NONE, NONE, NONE, NONE, NONE)
        })?;
        // SAFETY: each name is live until it is released here.
        let [client, server] = [client, server].map(|mut name| unsafe {
            let text = gss.complete(|minor, text| (gss.display_name)(minor, name, text, NONE));
            (gss.release_name)(&mut 0, &mut name);
            String::from_utf8(text?).map_err(|_| "the principal's name is not UTF-8".to_owned())
        });
        let (full_name, server) = (client?, server?);
        let own_realm = server.rsplit_once('@').map(|(_, realm)| realm);
        let user = full_name.rsplit_once('@').filter(|(_, realm)| Some(*realm) == own_realm).map(|(user, _)| user);
        Ok(Principal { user: user.unwrap_or(&full_name).into(), full_name })
    }

    pub fn encrypt(&mut self, plain: &[u8]) -> Result<Vec<u8>, String> {
        let (gss, mut is_encrypted) = (self.gss, 0);
        // SAFETY: by invariants 2 and 3.
        let packet = gss.complete(|minor, packet| unsafe {
            (gss.wrap)(minor, self.context, 1, 0, &input(plain), &mut is_encrypted, packet)
        })?;
        if is_encrypted == 0 { Err("the mechanism does not encrypt".into()) } else { Ok(packet) }
    }

    pub fn decrypt(&mut self, packet: &[u8]) -> Result<Vec<u8>, String> {
        let (gss, mut is_encrypted) = (self.gss, 0);
        // SAFETY: by invariants 2 and 3.
        let plain = gss.complete(|minor, plain| unsafe {
            (gss.unwrap)(minor, self.context, &input(packet), plain, &mut is_encrypted, NONE)
        })?;
        if is_encrypted == 0 { Err("a packet was not encrypted".into()) } else { Ok(plain) }
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        // SAFETY: by invariant 2. Both calls refuse a null handle.
        unsafe {
            (self.gss.delete)(&mut 0, &mut self.context, NONE);
            (self.gss.release_keys)(&mut 0, &mut self.keys);
        }
    }
}
