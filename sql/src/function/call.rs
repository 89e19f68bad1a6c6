//! What a kernel is given.

use std::any::Any;
use std::cell::{Ref, RefCell};

use crate::numeric::Numeric;
use crate::{Arena, Datum, Env, Result, Type, check_size, error};

/// A call site keeps this many patterns, for those that come from a column.
const PREPARED_MAX: usize = 16;
/// What is prepared is many times larger than its text.
const PATTERN_BYTES_MAX: usize = 1 << 20;
/// A buffer that has grown beyond this is not kept.
const BUFFER_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub args: &'a [Datum<'a>],
    pub types: &'a [Type],
    pub returns: &'a Type,
    pub env: &'a Env,
    pub arena: &'a Arena,
    pub memo: &'a Memo,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn bool(&self, index: usize) -> bool {
        self.args[index].bool()
    }

    #[inline]
    pub fn int(&self, index: usize) -> i64 {
        self.args[index].int()
    }

    #[inline]
    pub fn float(&self, index: usize) -> f64 {
        self.args[index].float()
    }

    #[inline]
    pub fn text(&self, index: usize) -> &'a str {
        self.args[index].text()
    }

    #[inline]
    pub fn bytes(&self, index: usize) -> &'a [u8] {
        self.args[index].bytes()
    }

    /// Reads an argument that is a `Decimal`, a `Numeric` or an integer.
    #[inline(always)]
    pub fn numeric(&self, index: usize) -> Numeric {
        Numeric::from_datum(&self.types[index], self.args[index])
    }

    /// Gives a number as the call's result, whether that is a `Decimal` or a `Numeric`.
    #[inline(always)]
    pub fn new_numeric(&self, number: &Numeric) -> Result<Datum<'a>> {
        number.to_typed(self.returns, self.arena)
    }

    /// Copies a string that the kernel made. A slice of an argument can be returned as it is.
    #[inline]
    pub fn new_text(&self, text: &str) -> Datum<'a> {
        Datum::Text(self.arena.alloc_str(text))
    }

    /// Gives the UTF-8 that `write` appends to a buffer, which is kept from call to call.
    #[inline]
    pub fn build_text(&self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Datum<'a>> {
        self.build(|out| {
            write(out)?;
            check_size(out.len())?;
            Ok(self.new_text(simdutf8::basic::from_utf8(out).expect("text is UTF-8")))
        })
    }

    /// Lends an empty buffer, which is kept from call to call.
    #[inline]
    pub fn build<T>(&self, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut buffer = self.memo.buffer.borrow_mut();
        buffer.clear();
        let result = work(&mut buffer);
        if buffer.capacity() > BUFFER_BYTES_MAX {
            *buffer = Vec::new();
        }
        result
    }

    #[inline]
    pub fn new_bytes(&self, bytes: &[u8]) -> Datum<'a> {
        Datum::Bytes(self.arena.alloc_slice_copy(bytes))
    }
}

/// Keeps what one call site has prepared on one thread, such as compiled patterns.
#[derive(Default)]
pub struct Memo {
    /// The one that was last used comes first.
    prepared: RefCell<Vec<Prepared>>,
    buffer: RefCell<Vec<u8>>,
}

struct Prepared {
    key: Box<str>,
    value: Box<dyn Any + Send>,
}

impl Memo {
    /// Gives the value kept for `key`, or prepares and keeps a new one. Drop it before asking for another.
    #[inline]
    pub fn get<T: Any + Send>(&self, key: &str, prepare: impl FnOnce() -> Result<T>) -> Result<Ref<'_, T>> {
        if self.prepared.borrow().first().is_none_or(|latest| *latest.key != *key) {
            self.bring_forward(key, prepare)?;
        }
        Ok(Ref::map(self.prepared.borrow(), |all| all[0].value.downcast_ref().expect("a call site prepares one type")))
    }

    #[cold]
    fn bring_forward<T: Any + Send>(&self, key: &str, prepare: impl FnOnce() -> Result<T>) -> Result<()> {
        let mut all = self.prepared.borrow_mut();
        match all.iter().position(|prepared| *prepared.key == *key) {
            Some(index) => all[..=index].rotate_right(1),
            None if key.len() > PATTERN_BYTES_MAX => {
                let error = error!(PROGRAM_LIMIT_EXCEEDED, "pattern or template is too long");
                return Err(error.detail(format!("The limit is {} MB.", PATTERN_BYTES_MAX >> 20)));
            }
            None => {
                all.truncate(PREPARED_MAX - 1);
                all.insert(0, Prepared { key: key.into(), value: Box::new(prepare()?) });
            }
        }
        Ok(())
    }
}
