//! Normal forms, assigned characters and Unicode escapes.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_public_assigned;

use crate::Type::{Bool, Text};
use crate::function::{Call, Function};
use crate::{Datum, Result, Type, bail, check_size, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::scalar("normalize", [Text, Text], Text, "Converts to NFC, NFD, NFKC or NFKD.", |call| {
            Ok(call.new_text(&normalize(call)?))
        })
        .defaults(&["NFC"]),
        Function::scalar("is_normalized", [Text, Text], Bool, "Whether a string is in a normal form.", |call| {
            Ok((normalize(call)? == call.text(0)).into())
        })
        .defaults(&["NFC"]),
        Function::scalar("unicode_assigned", [Text], Bool, "Whether Unicode has assigned every character.", |call| {
            let is_private = |char| matches!(char as u32, 0xE000..=0xF8FF | 0xF0000..=0xFFFFD | 0x100000..=0x10FFFD);
            Ok(call.text(0).chars().all(|char| is_public_assigned(char) || is_private(char)).into())
        }),
        Function::scalar::<Type>(
            "unicode_version",
            [],
            Text,
            "The version of Unicode that changes of case follow.",
            |call| {
                let (major, minor, _) = char::UNICODE_VERSION;
                Ok(call.new_text(&format!("{major}.{minor}")))
            },
        ),
        Function::scalar("unistr", [Text], Text, "Evaluates Unicode escapes such as `\\00e9`.", unistr),
    ]);
}

fn normalize(call: &Call) -> Result<String> {
    /// The most that a compatibility form lengthens a text.
    const GROWTH_MAX: usize = 11;
    let text = call.text(0);
    check_size(text.len() * if text.is_ascii() { 1 } else { GROWTH_MAX })?;
    Ok(match &*call.text(1).to_ascii_uppercase() {
        "NFC" => text.nfc().collect(),
        "NFD" => text.nfd().collect(),
        "NFKC" => text.nfkc().collect(),
        "NFKD" => text.nfkd().collect(),
        _ => bail!(INVALID_PARAMETER_VALUE, "invalid normalization form: {}", call.text(1)),
    })
}

fn unistr<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let mut units = Vec::new();
    let mut rest = call.text(0);
    while let Some((before, after)) = rest.split_once('\\') {
        units.extend(before.encode_utf16());
        let (skipped, digits) = match after.as_bytes().first() {
            Some(b'\\') => {
                units.push(b'\\'.into());
                rest = &after[1..];
                continue;
            }
            Some(b'u') => (1, 4),
            Some(b'+') => (1, 6),
            Some(b'U') => (1, 8),
            _ => (0, 4),
        };
        let code = (after.get(skipped..skipped + digits))
            .and_then(|digits| digits.chars().try_fold(0, |code, digit| Some(code << 4 | digit.to_digit(16)?)))
            .ok_or_else(|| {
                error!(SYNTAX_ERROR, "invalid Unicode escape")
                    .hint("Unicode escapes must be \\XXXX, \\+XXXXXX, \\uXXXX, or \\UXXXXXXXX.")
            })?;
        match (code, char::from_u32(code)) {
            (1..=0xFFFF, _) => units.push(code as u16),
            (1.., Some(char)) => units.extend_from_slice(char.encode_utf16(&mut [0; 2])),
            _ => bail!(INVALID_PARAMETER_VALUE, "invalid Unicode code point: {code:04X}"),
        }
        rest = &after[skipped + digits..];
    }
    units.extend(rest.encode_utf16());
    let text = String::from_utf16(&units).map_err(|_| error!(SYNTAX_ERROR, "invalid Unicode surrogate pair"))?;
    Ok(call.new_text(&text))
}
