//! Writing and reading SQL's identifiers and literals.

use super::cast_to_text;
use super::keywords::needs_quotes;
use crate::Type::{Bool, Text};
use crate::function::{Call, Function, Param};
use crate::{Datum, Result, Type, check_size, error, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::scalar("quote_ident", [Text], Text, "Quotes an identifier, if it needs quotes.", |call| {
            Ok(call.new_text(&quote_ident(call.text(0))))
        }),
        Function::scalar("parse_ident", [Text, Bool], Type::array(Text), "Splits a qualified name.", parse_ident)
            .named(&["str", "strict"])
            .defaults(&["true"]),
    ]);
    for param in [Text.into(), Param::Any] {
        table.extend([
            Function::scalar("quote_literal", [param.clone()], Text, "Quotes a value as a string literal.", quote),
            Function::scalar("quote_nullable", [param], Text, "Quotes a value as a literal, or gives `NULL`.", quote)
                .called_on_null(),
        ]);
    }
}

fn quote<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    if call.args[0].is_null() {
        return Ok("NULL".into());
    }
    let quoted = quote_literal(cast_to_text(call, 0));
    check_size(quoted.len()).map(|_| call.new_text(&quoted))
}

pub fn quote_ident(name: &str) -> String {
    let is_plain = name.starts_with(|char| matches!(char, 'a'..='z' | '_'))
        && name.chars().all(|char| matches!(char, 'a'..='z' | '0'..='9' | '_'));
    if is_plain && !needs_quotes(name) { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub(super) fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
}

fn parse_ident<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(nested::array(call.arena, split_ident(call.text(0), call.bool(1))?.iter().map(|name| Datum::Text(name))))
}

/// The parts of a qualified name. Unless it is `strict`, other text may follow them.
pub fn split_ident(text: &str, strict: bool) -> Result<Vec<String>> {
    let invalid = || error!(INVALID_PARAMETER_VALUE, "string is not a valid identifier: \"{text}\"");
    let starts_name = |char: char| char.is_ascii_alphabetic() || char == '_' || !char.is_ascii();
    let mut names = Vec::new();
    let mut rest = text.trim_ascii_start();
    loop {
        let mut name = String::new();
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (piece, after) =
                    quoted.split_once('"').ok_or_else(|| invalid().detail("String has unclosed double quotes."))?;
                name.push_str(piece);
                name.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
        } else if rest.starts_with(starts_name) {
            let after = rest.trim_start_matches(|char| starts_name(char) || matches!(char, '0'..='9' | '$'));
            name = rest[..rest.len() - after.len()].to_ascii_lowercase();
            rest = after;
        }
        if name.is_empty() {
            return Err(invalid());
        }
        names.push(name);
        check_size(names.len() * size_of::<String>())?;
        rest = rest.trim_ascii_start();
        match rest.strip_prefix('.') {
            Some(after) => rest = after.trim_ascii_start(),
            None if strict && !rest.is_empty() => return Err(invalid()),
            None => return Ok(names),
        }
    }
}
