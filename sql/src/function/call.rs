//! What a kernel is given.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use crate::numeric::Numeric;
use crate::{Arena, Datum, Env, Result, Type};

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
    #[inline]
    pub fn numeric(&self, index: usize) -> Numeric {
        Numeric::from_datum(&self.types[index], self.args[index])
    }

    /// Gives a number as the call's result, whether that is a `Decimal` or a `Numeric`.
    #[inline]
    pub fn new_numeric(&self, number: &Numeric) -> Result<Datum<'a>> {
        number.to_typed(self.returns, self.arena)
    }

    /// Copies a string that the kernel made. A slice of an argument can be returned as it is.
    pub fn new_text(&self, text: &str) -> Datum<'a> {
        Datum::Text(self.arena.alloc_str(text))
    }

    /// Gives the UTF-8 that `write` appends to a buffer, which is kept from call to call.
    pub fn build_text(&self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Datum<'a>> {
        let mut buffer = self.memo.1.take();
        buffer.clear();
        write(&mut buffer)?;
        let text = self.new_text(str::from_utf8(&buffer).expect("text is UTF-8"));
        self.memo.1.replace(buffer);
        Ok(text)
    }

    pub fn new_bytes(&self, bytes: &[u8]) -> Datum<'a> {
        Datum::Bytes(self.arena.alloc_slice_copy(bytes))
    }
}

/// Keeps what one call site last prepared on one thread, such as a compiled pattern.
#[derive(Default)]
pub struct Memo(RefCell<Option<(Box<str>, Prepared)>>, RefCell<Vec<u8>>);

type Prepared = Arc<dyn Any + Send + Sync>;

impl Memo {
    /// Gives the value kept for `key`, or prepares and keeps a new one.
    pub fn get<T: Any + Send + Sync>(&self, key: &str, prepare: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some((kept_key, kept)) = &*self.0.borrow()
            && **kept_key == *key
            && let Ok(kept) = kept.clone().downcast()
        {
            return Ok(kept);
        }
        let prepared = Arc::new(prepare()?);
        self.0.replace(Some((key.into(), prepared.clone())));
        Ok(prepared)
    }
}
