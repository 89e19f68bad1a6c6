//! PostgreSQL's functions on strings and binary strings, and pattern matching.

mod basic;
mod binary;
mod charsets;
mod encode;
mod format;
mod keywords;
mod like;
mod quote;
mod regexp;
mod split;
mod substring;
mod translation;
mod unicode;

pub use keywords::keywords;
pub use quote::{quote_ident, split_ident};

use crate::function::{Call, Function};
use crate::{Class, Datum, Result, Type, check_size, io};

pub(super) fn declare(table: &mut Vec<Function>) {
    basic::declare(table);
    substring::declare(table);
    split::declare(table);
    unicode::declare(table);
    format::declare(table);
    quote::declare(table);
    like::declare(table);
    regexp::declare(table);
    binary::declare(table);
    encode::declare(table);
    charsets::declare(table);
}

/// Appends to a result, if that leaves it within the limit.
#[inline]
pub(super) fn append(result: &mut Vec<u8>, text: &str) -> Result<()> {
    check_size(result.len() + text.len())?;
    result.extend_from_slice(text.as_bytes());
    Ok(())
}

/// The first byte at which `piece` occurs.
#[inline]
fn find(text: &[u8], piece: &[u8]) -> Option<usize> {
    /// Up to here, trying each place of the first byte is quicker than setting up a search.
    const SHORT_BYTES: usize = 128;
    match piece {
        [] => Some(0),
        [byte] => memchr::memchr(*byte, text),
        [first, ..] if text.len() <= SHORT_BYTES => {
            memchr::memchr_iter(*first, text).find(|&at| text[at..].starts_with(piece))
        }
        _ => memchr::memmem::find(text, piece),
    }
}

/// The fields between the occurrences of a delimiter that is not empty.
#[inline]
fn split<'a>(text: &'a str, delimiter: &'a str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = find(text.as_bytes(), delimiter.as_bytes()) else { return Some(text) };
        rest = Some(&text[at + delimiter.len()..]);
        Some(&text[..at])
    })
}

/// A string that grows in the call's arena, so that it need not be copied there.
type ArenaString<'a> = bumpalo::collections::String<'a>;

#[inline]
fn join<'a>(call: &Call<'a>, pieces: &[&str]) -> Result<Datum<'a>> {
    let len = check_size(pieces.iter().map(|piece| piece.len()).sum())?;
    let mut joined = ArenaString::with_capacity_in(len, call.arena);
    pieces.iter().for_each(|piece| joined.push_str(piece));
    Ok(Datum::Text(joined.into_bump_str()))
}

/// An argument of any type, not NULL, as it is printed.
#[inline]
fn printed<'a>(call: &Call<'a>, index: usize) -> &'a str {
    let ty = &call.types[index];
    match ty {
        Type::Variant | Type::Mixed => crate::json::variant_text(call.text(index), call.arena),
        _ if ty.class() == Class::Text => call.text(index),
        _ => call.build(|out| {
            io::write_text(ty, call.args[index], call.env, out);
            call.arena.alloc_str(str::from_utf8(out).expect("text forms are UTF-8"))
        }),
    }
}

/// An argument of any type, not NULL, as a cast to `text` gives it.
fn cast_to_text<'a>(call: &Call<'a>, index: usize) -> &'a str {
    match call.types[index] {
        Type::Bool if call.bool(index) => "true",
        Type::Bool => "false",
        Type::Char(_) => call.text(index).trim_end_matches(' '),
        _ => printed(call, index),
    }
}

#[inline]
fn char_count(text: &str) -> i64 {
    (if text.is_ascii() { text.len() } else { text.chars().count() }) as i64
}

/// Cuts `text` after this many characters, or at the nearer end.
#[inline]
fn split_after(text: &str, characters: i64) -> (&str, &str) {
    let at = (characters.max(0) as usize).min(text.len());
    if text.as_bytes()[..at].is_ascii() {
        return text.split_at(at);
    }
    text.split_at(text.char_indices().nth(at).map_or(text.len(), |(at, _)| at))
}
