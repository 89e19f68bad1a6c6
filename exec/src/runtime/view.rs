//! Strings in 16 bytes: the length, and then either the bytes or their first four and their address.
//!
//! This is Arrow's view with an address in place of the buffer index and offset.
//! Invariant: an inline view is padded with zeros, so two of them are equal if their bits are.

use wimble_sql::{Class, Datum};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct View {
    pub head: u64,
    pub tail: u64,
}

impl View {
    pub const INLINE_BYTES: usize = 12;
    pub const INLINE_OFFSET: usize = 4;
    pub const ADDRESS_OFFSET: usize = 8;

    /// Borrows the bytes unless they fit inline.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let len = bytes.len();
        let word = |at: usize| u64::from(u32::from_le_bytes(*bytes[at..].first_chunk().expect("four bytes are left")));
        // Overlapping loads are shifted so that each byte comes once.
        let last = |kept: usize| word(len - 4) >> (8 * (4 - kept));
        let (prefix, tail) = match len {
            0 => (0, 0),
            1..4 => ([0, len / 2, len - 1].into_iter().fold(0, |all, at| all | u64::from(bytes[at]) << (8 * at)), 0),
            4..8 => (word(0), last(len - 4)),
            8..=Self::INLINE_BYTES => (word(0), word(4) | last(len - 8) << 32),
            _ => (word(0), bytes.as_ptr() as u64),
        };
        Self { head: len as u64 | prefix << 32, tail }
    }

    #[inline]
    pub fn bits(self) -> i128 {
        i128::from(self.head) | i128::from(self.tail) << 64
    }

    /// # Safety
    /// `view` must point to a view, which may be unaligned. It and its bytes must outlive `'a`.
    #[inline]
    pub unsafe fn bytes_at<'a>(view: *const View) -> &'a [u8] {
        // SAFETY: the caller vouches for the view.
        unsafe {
            let View { head, tail } = view.read_unaligned();
            let len = head as u32 as usize;
            let start =
                if len > Self::INLINE_BYTES { tail as *const u8 } else { view.cast::<u8>().add(Self::INLINE_OFFSET) };
            std::slice::from_raw_parts(start, len)
        }
    }

    /// The bytes of one of Arrow's views into a single buffer.
    #[inline]
    pub fn arrow_bytes<'a>(view: &'a u128, data: &'a [u8]) -> &'a [u8] {
        let len = *view as u32 as usize;
        if len > Self::INLINE_BYTES {
            return &data[(*view >> 96) as usize..][..len];
        }
        // SAFETY: an inline view holds its own bytes.
        unsafe { Self::bytes_at(std::ptr::from_ref(view).cast()) }
    }

    /// `bytes` must come from a value of this class.
    #[inline]
    pub fn datum(bytes: &[u8], class: Class) -> Datum<'_> {
        match class {
            // SAFETY: storage and kernels give only UTF-8 for a type of this class.
            Class::Text => Datum::Text(unsafe { str::from_utf8_unchecked(bytes) }),
            _ => Datum::Bytes(bytes),
        }
    }
}
