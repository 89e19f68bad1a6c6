//! Checks a password with Linux-PAM, whose library is loaded only if a rule asks for it.
//!
//! Invariants:
//! 1. The types and constants are those of `security/_pam_types.h`, and the library is never unloaded.
//! 2. A handle lives within one call of [`authenticate`], as does all that it points to.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::net::IpAddr;
use std::ptr;
use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

const SUCCESS: c_int = 0;
const CONVERSATION_FAILED: c_int = 19;
const PROMPT_ECHO_OFF: c_int = 1;
const REMOTE_HOST: c_int = 4;
const DISALLOW_EMPTY_PASSWORD: c_int = 1;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    converse: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *const c_char) -> c_int,
    password: *const c_char,
}

type Handle = *mut c_void;
type Step = unsafe extern "C" fn(Handle, c_int) -> c_int;

struct Pam {
    start: unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut Handle) -> c_int,
    set_item: unsafe extern "C" fn(Handle, c_int, *const c_char) -> c_int,
    describe: unsafe extern "C" fn(Handle, c_int) -> *const c_char,
    authenticate: Step,
    check_account: Step,
    end: Step,
}

static PAM: LazyLock<Result<Pam, String>> = LazyLock::new(|| {
    // SAFETY: by invariant 1.
    let load = || unsafe {
        std::mem::forget(Library::open(Some("libpam.so.0"), RTLD_NOW | RTLD_GLOBAL)?);
        // Names resolve as if the library had been linked, so one that is preloaded stands in for it.
        let process = Library::this();
        Ok(Pam {
            start: *process.get("pam_start")?,
            set_item: *process.get("pam_set_item")?,
            describe: *process.get("pam_strerror")?,
            authenticate: *process.get("pam_authenticate")?,
            check_account: *process.get("pam_acct_mgmt")?,
            end: *process.get("pam_end")?,
        })
    };
    load().map_err(|error: libloading::Error| format!("could not load libpam.so.0: {:#}", anyhow::Error::from(error)))
});

pub fn check_installed() -> Result<(), String> {
    PAM.as_ref().map(drop).map_err(Clone::clone)
}

pub fn authenticate(service: &str, user: &str, password: &str, client: IpAddr) -> Result<(), String> {
    let pam = PAM.as_ref().map_err(Clone::clone)?;
    let texts = [service, user, password, &client.to_string()].map(CString::new);
    let [Ok(service), Ok(user), Ok(password), Ok(client)] = &texts else {
        return Err("the name or the password has a NUL in it".into());
    };
    let (conversation, mut handle) = (Conversation { converse, password: password.as_ptr() }, ptr::null_mut());
    // SAFETY: by invariant 2. `pam_strerror` gives a static string.
    unsafe {
        if (pam.start)(service.as_ptr(), user.as_ptr(), &conversation, &mut handle) != SUCCESS {
            return Err(format!("could not start the service {service:?}"));
        }
        let mut status = (pam.set_item)(handle, REMOTE_HOST, client.as_ptr());
        for step in [pam.authenticate, pam.check_account] {
            if status == SUCCESS {
                status = step(handle, DISALLOW_EMPTY_PASSWORD);
            }
        }
        let reason =
            (status != SUCCESS).then(|| CStr::from_ptr((pam.describe)(handle, status)).to_string_lossy().into());
        (pam.end)(handle, status);
        reason.map_or(Ok(()), Err)
    }
}

/// Answers each hidden prompt with the password.
unsafe extern "C" fn converse(
    count: c_int,
    messages: *const *const Message,
    responses: *mut *mut Response,
    password: *const c_char,
) -> c_int {
    let count = usize::try_from(count).unwrap_or(0);
    // SAFETY: PAM passes `count` messages, and frees the responses with `free`.
    unsafe {
        // A module may pass no place for responses when it only has something to say.
        if responses.is_null() {
            return SUCCESS;
        }
        let answers: *mut Response = libc::calloc(count, size_of::<Response>()).cast();
        if answers.is_null() {
            return CONVERSATION_FAILED;
        }
        for place in (0..count).filter(|place| (**messages.add(*place)).style == PROMPT_ECHO_OFF) {
            (*answers.add(place)).text = libc::strdup(password);
        }
        *responses = answers;
    }
    SUCCESS
}
