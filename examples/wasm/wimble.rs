//! The module's side of Wimble's interface, version 1. Copy it as it is.

use std::cell::RefCell;

thread_local! {
    static INPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static REPLY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Wimble calls this before each call, and writes the input at the address that it gives.
#[unsafe(no_mangle)]
extern "C" fn wimble_v1_input(bytes: usize) -> *mut u8 {
    INPUT.with_borrow_mut(|input| {
        input.resize(bytes, 0);
        input.as_mut_ptr()
    })
}

/// The columns of a call's input that have yet to be read.
pub struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(bytes.next_multiple_of(8));
        self.0 = rest;
        &taken[..bytes]
    }

    /// Reads the next column.
    pub fn column<T: Value>(&mut self, rows: usize) -> Vec<Option<T>> {
        let (nulls, (words, _)) = (self.take(rows), self.take(rows * 8).as_chunks());
        let end = |word: &[u8; 8]| if T::HAS_BYTES { u64::from_le_bytes(*word) as usize } else { 0 };
        let (bytes, mut start) = (self.take(words.last().map_or(0, end)), 0);
        let read = |(&null, word)| {
            let bytes = &bytes[std::mem::replace(&mut start, end(word))..end(word)];
            (null == 0).then(|| T::read(*word, bytes))
        };
        nulls.iter().zip(words).map(read).collect()
    }
}

/// Runs one call. A message in the place of the results fails the query.
pub fn call<T: Value>(work: impl FnOnce(Input) -> Result<Vec<Option<T>>, String>) -> u64 {
    let outcome = INPUT.with_borrow(|input| work(Input(input)));
    REPLY.with_borrow_mut(|reply| {
        reply.clear();
        reply.extend(u64::from(outcome.is_err()).to_le_bytes());
        match outcome {
            Err(message) => reply.extend(message.bytes()),
            Ok(results) => {
                let mut bytes = Vec::new();
                reply.extend(results.iter().map(|result| u8::from(result.is_none())));
                reply.resize(reply.len().next_multiple_of(8), 0);
                for result in results {
                    let word = result.and_then(|value| value.write(&mut bytes));
                    reply.extend(word.unwrap_or((bytes.len() as u64).to_le_bytes()));
                }
                reply.extend(bytes);
            }
        }
        (reply.as_ptr() as u64) << 32 | reply.len() as u64
    })
}

pub trait Value {
    const HAS_BYTES: bool;
    fn read(word: [u8; 8], bytes: &[u8]) -> Self;
    /// Gives its word, or else appends its bytes.
    fn write(self, bytes: &mut Vec<u8>) -> Option<[u8; 8]>;
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            const HAS_BYTES: bool = false;

            fn read(word: [u8; 8], _: &[u8]) -> Self {
                Self::from_le_bytes(word)
            }

            fn write(self, _: &mut Vec<u8>) -> Option<[u8; 8]> {
                Some(self.to_le_bytes())
            }
        }
    )*};
}

numbers!(i64, f64);

impl Value for Vec<u8> {
    const HAS_BYTES: bool = true;

    fn read(_: [u8; 8], bytes: &[u8]) -> Self {
        bytes.to_vec()
    }

    fn write(self, bytes: &mut Vec<u8>) -> Option<[u8; 8]> {
        bytes.extend(self);
        None
    }
}

impl Value for String {
    const HAS_BYTES: bool = true;

    fn read(_: [u8; 8], bytes: &[u8]) -> Self {
        Self::from_utf8_lossy(bytes).into()
    }

    fn write(self, bytes: &mut Vec<u8>) -> Option<[u8; 8]> {
        self.into_bytes().write(bytes)
    }
}
