//! Cuts a path into tokens.

use crate::json::text::control_character;
use crate::numeric::Numeric;
use crate::{Result, SqlError, error};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Symbol(&'static str),
    Word(String),
    String(String),
    Variable(String),
    Number(Numeric),
}

/// Longer ones come first.
const SYMBOLS: [&str; 28] = [
    "==", "!=", "<>", "<=", ">=", "&&", "||", "**", "<", ">", "!", "$", "@", ".", ",", "?", "(", ")", "[", "]", "{",
    "}", "+", "-", "*", "/", "%", ":",
];

fn is_word_part(char: char) -> bool {
    !char.is_ascii_whitespace() && !"?%$.[]{}()|&!=<>@#,*:-+/\"".contains(char)
}

pub fn syntax_error(rest: &str) -> SqlError {
    match rest.split_whitespace().next() {
        Some(near) => error!(SYNTAX_ERROR, "syntax error at or near \"{near}\" of jsonpath input"),
        None => error!(SYNTAX_ERROR, "syntax error at end of jsonpath input"),
    }
}

/// Each token comes with its text.
pub fn tokens(mut rest: &str) -> Result<Vec<(Token, &str)>> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        let start = rest;
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| syntax_error(""))?.1;
            continue;
        }
        let token = match rest.as_bytes() {
            [] => return Ok(tokens),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Token::Number(number(&mut rest)?),
            [b'"', ..] => Token::String(name(&mut rest)?),
            [b'$', ..] if rest[1..].starts_with(|char| char == '"' || is_word_part(char)) => {
                rest = &rest[1..];
                Token::Variable(name(&mut rest)?)
            }
            _ if rest.starts_with(is_word_part) => Token::Word(name(&mut rest)?),
            _ => {
                let symbol =
                    SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)).ok_or_else(|| syntax_error(rest))?;
                rest = &rest[symbol.len()..];
                Token::Symbol(symbol)
            }
        };
        tokens.push((token, &start[..start.len() - rest.len()]));
    }
}

fn number(rest: &mut &str) -> Result<Numeric> {
    let is_digit = |char: char| char.is_ascii_digit() || char == '_';
    let mut after = rest.trim_start_matches(is_digit);
    if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..] = rest.as_bytes() {
        after = rest.trim_start_matches(is_word_part);
    } else {
        after = after.strip_prefix('.').map_or(after, |fraction| fraction.trim_start_matches(is_digit));
        if let Some(exponent) = after.strip_prefix(['e', 'E']) {
            after = exponent.strip_prefix(['+', '-']).unwrap_or(exponent).trim_start_matches(is_digit);
        }
    }
    let text = &rest[..rest.len() - after.len()];
    if after.starts_with(is_word_part) || matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return Err(syntax_error(rest));
    }
    *rest = after;
    Numeric::parse(text).map_err(|_| syntax_error(text))
}

/// Reads a word, or a string in quotes. Either may hold JavaScript's escapes.
fn name(rest: &mut &str) -> Result<String> {
    let start = *rest;
    let is_quoted = rest.strip_prefix('"').map(|body| *rest = body).is_some();
    let mut units = Vec::new();
    loop {
        let mut chars = rest.chars();
        let char = match chars.next() {
            Some('"') if is_quoted => {
                *rest = chars.as_str();
                break;
            }
            None if is_quoted => return Err(syntax_error("")),
            Some('\\') => {
                *rest = chars.as_str();
                escape(rest, &mut units).ok_or_else(|| syntax_error(start))?;
                continue;
            }
            Some(char) if is_quoted || is_word_part(char) => char,
            _ => break,
        };
        units.extend_from_slice(char.encode_utf16(&mut [0; 2]));
        *rest = chars.as_str();
    }
    if units.contains(&0) {
        return Err(error!(UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence"));
    }
    String::from_utf16(&units)
        .map_err(|_| error!(INVALID_TEXT_REPRESENTATION, "invalid input syntax for type jsonpath"))
}

fn escape(rest: &mut &str, units: &mut Vec<u16>) -> Option<()> {
    let mut chars = rest.chars();
    let letter = chars.next()?;
    let after = chars.as_str();
    let hex = |(digits, after)| Some((u32::from_str_radix(digits, 16).ok()?, after));
    let code;
    (code, *rest) = match letter {
        'u' if after.starts_with('{') => hex(after[1..].split_once('}')?)?,
        'u' => hex(after.split_at_checked(4)?)?,
        'x' => hex(after.split_at_checked(2)?)?,
        'v' => (0x0B, after),
        _ => (control_character(letter).into(), after),
    };
    match u16::try_from(code) {
        Ok(unit) => units.push(unit),
        Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
    }
    Some(())
}
