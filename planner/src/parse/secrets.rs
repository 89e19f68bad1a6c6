//! Hides the passwords and keys in a script, for wherever its text is kept or shown.

use std::borrow::Cow;

use datafusion_sql::sqlparser::tokenizer::Token;
use wimble_sql::SqlError;

use super::lexer::{self, is_word};

pub const MASK: &str = "********";

/// `CREATE` or `ALTER` of one of these may hold a secret in any string.
const SECRETIVE: [&str; 4] = ["role", "user", "storage", "plugin"];
/// A string after one of these is hidden in any statement.
const BEFORE_SECRETS: [&str; 3] = ["password", "config", "identified"];
/// As in `CREATE OR REPLACE STORAGE`.
const HEAD_WORDS: usize = 4;

/// It works on text that does not parse too, since a mistyped statement holds the same secret.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    if !may_hold_secret(text) {
        return text.into();
    }
    let (mut masked, mut copied) = (String::new(), 0);
    let (mut place, mut defines, mut is_secretive, mut follows_keyword) = (0, false, false, false);
    // The rest of a statement whose secret lacks its quotes.
    let mut is_in_secret = false;
    for (token, range) in lexer::pieces(text) {
        let is_secret = match &token {
            Some(Token::SemiColon) => false,
            Some(Token::EscapedStringLiteral(_)) | None => is_secretive || follows_keyword,
            Some(token) => {
                is_in_secret |= is_secretive && follows_keyword && !is_word(token, &["null"]);
                is_in_secret
            }
        };
        // What follows a token that cannot be read is unknown.
        if is_secret || token.is_none() && may_hold_secret(&text[range.clone()]) {
            masked.extend([&text[copied..range.start], "'", MASK, "'"]);
            copied = range.end;
        }
        let Some(token) = token else { break };
        defines |= place == 0 && is_word(&token, &["create", "alter"]);
        is_secretive |= defines && place < HEAD_WORDS && is_word(&token, &SECRETIVE);
        defines &= !is_word(&token, &["table", "view"]);
        (place, follows_keyword) = (place + 1, is_word(&token, &BEFORE_SECRETS));
        if token == Token::SemiColon {
            (place, defines, is_secretive, is_in_secret) = (0, false, false, false);
        }
    }
    if copied == 0 { text.into() } else { (masked + &text[copied..]).into() }
}

/// Spares nearly every statement a second pass of the lexer.
fn may_hold_secret(text: &str) -> bool {
    let is_telling =
        |word: &[u8]| ["create", "alter", "password"].iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
    text.as_bytes().split(|byte| !byte.is_ascii_alphabetic()).any(is_telling)
}

/// A syntax error quotes a token, and errors are logged. Its position is enough for the client.
pub(super) fn without_secrets(error: SqlError, text: &str) -> SqlError {
    match error.message.split_once(" at or near \"") {
        Some((problem, quoted)) if !mask_secrets(text).contains(quoted.strip_suffix('"').unwrap_or(quoted)) => {
            let bare = SqlError::new(error.state, format!("{problem} at or near \"{MASK}\""));
            error.position.into_iter().fold(bare, SqlError::at)
        }
        _ => error,
    }
}
