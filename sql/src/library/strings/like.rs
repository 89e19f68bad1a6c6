//! `LIKE`, `ILIKE` and the rewriting of their patterns and of `SIMILAR TO`'s.

use super::basic::lower;
use crate::Type::{Bool, Bytea, Char, Text};
use crate::function::{Call, Function};
use crate::pattern::{Like, similar};
use crate::{Cancel, Result, SqlError, SqlState, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    // A `char(n)` is matched with its padding.
    for ty in [Text, Char(None)] {
        let operator = |name, doc, kernel| Function::scalar(name, [ty.clone(), Text], Bool, doc, kernel);
        table.extend([
            operator("~~", "`LIKE`.", |call| Ok(like(call)?.into())),
            operator("!~~", "`NOT LIKE`.", |call| Ok((!like(call)?).into())),
            operator("~~*", "`ILIKE`.", |call| Ok(ilike(call)?.into())),
            operator("!~~*", "`NOT ILIKE`.", |call| Ok((!ilike(call)?).into())),
        ]);
    }
    table.extend([
        Function::scalar("~~", [Bytea, Bytea], Bool, "`LIKE`, by bytes.", |call| Ok(like_bytes(call)?.into())),
        Function::scalar("!~~", [Bytea, Bytea], Bool, "`NOT LIKE`, by bytes.", |call| Ok((!like_bytes(call)?).into())),
        Function::scalar("like_escape", [Text, Text], Text, "", |call| {
            Ok(call.new_text(&with_backslashes(call.text(0), call.text(1))?))
        }),
        Function::scalar("like_escape", [Bytea, Bytea], Bytea, "", |call| {
            let pattern = with_backslashes(&latin1(call.bytes(0)), &latin1(call.bytes(1)))?;
            Ok(call.new_bytes(&pattern.chars().map(|char| char as u8).collect::<Vec<_>>()))
        }),
        Function::scalar("similar_to_escape", [Text, Text], Text, "", |call| {
            Ok(call.new_text(&similar::to_regex(call.text(0), escape_character(call.text(1))?)?))
        })
        .defaults(&["\\"]),
    ]);
}

/// An escape at the end of a pattern is an error only for a text that gets that far, and has more.
struct Pattern {
    like: Like,
    error: Option<SqlError>,
}

impl Pattern {
    fn new(pattern: &str, cancel: &Cancel) -> Result<Self> {
        Ok(match (Like::new(pattern, cancel), pattern.strip_suffix('\\')) {
            (Err(error), Some(start)) if error.state == SqlState::INVALID_ESCAPE_SEQUENCE => {
                Self { like: Like::new(&format!("{start}_%"), cancel)?, error: Some(error) }
            }
            (like, _) => Self { like: like?, error: None },
        })
    }

    #[inline]
    fn matches(&self, text: &str) -> Result<bool> {
        match (self.like.matches(text.as_bytes()), &self.error) {
            (true, Some(error)) => Err(error.clone()),
            (matches, _) => Ok(matches),
        }
    }
}

fn like(call: &Call) -> Result<bool> {
    let pattern = call.text(1);
    call.memo.get(pattern, || Pattern::new(pattern, &call.env.cancel))?.matches(call.text(0))
}

fn ilike(call: &Call) -> Result<bool> {
    let pattern = call.text(1);
    call.memo.get(pattern, || Pattern::new(lower(call, pattern), &call.env.cancel))?.matches(lower(call, call.text(0)))
}

fn like_bytes(call: &Call) -> Result<bool> {
    let pattern = latin1(call.bytes(1));
    call.memo.get(&pattern, || Pattern::new(&pattern, &call.env.cancel))?.matches(&latin1(call.bytes(0)))
}

/// A character for each byte.
pub(super) fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(super) fn escape_character(escape: &str) -> Result<Option<char>> {
    let invalid = |_| {
        error!(INVALID_ESCAPE_SEQUENCE, "invalid escape string").hint("Escape string must be empty or one character.")
    };
    if escape.is_empty() { Ok(None) } else { escape.parse().map(Some).map_err(invalid) }
}

/// Rewrites a `LIKE` pattern so that its escape character is the backslash.
fn with_backslashes(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    let mut rewritten = String::new();
    let mut chars = pattern.chars();
    while let Some(char) = chars.next() {
        if Some(char) == escape {
            rewritten.push('\\');
            rewritten.extend(chars.next());
        } else {
            rewritten.extend((char == '\\').then_some('\\'));
            rewritten.push(char);
        }
    }
    Ok(rewritten)
}
