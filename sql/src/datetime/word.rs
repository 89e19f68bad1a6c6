//! The words of date and time input, which are matched without regard to case.

/// PostgreSQL tells words apart by this many letters.
const WORD_BYTES_MAX: usize = 10;

/// The word's significant letters in lower case, without allocating.
pub(super) fn lower_case<'a>(word: &str, buffer: &'a mut [u8; WORD_BYTES_MAX]) -> &'a str {
    let buffer = &mut buffer[..word.len().min(WORD_BYTES_MAX)];
    buffer.iter_mut().zip(word.bytes()).for_each(|(slot, byte)| *slot = byte.to_ascii_lowercase());
    str::from_utf8(buffer).unwrap_or_default()
}
