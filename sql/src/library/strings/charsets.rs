//! Conversion between text and bytes in a named encoding.

use std::borrow::Cow;

use encoding_rs::Encoding;

use super::char_count;
use super::like::latin1;
use crate::Type::{Bytea, Int4, Text};
use crate::function::Function;
use crate::io::utf8;
use crate::{Datum, Result, SqlError, bail, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::scalar("convert_from", [Bytea, Text], Text, "Reads bytes as text in an encoding.", |call| {
            Ok(match Charset::named(call.text(1), "source")?.decode(call.bytes(0))? {
                Cow::Borrowed(text) => text.into(),
                Cow::Owned(text) => call.new_text(&text),
            })
        }),
        Function::scalar("convert_to", [Text, Text], Bytea, "Writes text in an encoding.", |call| {
            Ok(call.new_bytes(&Charset::named(call.text(1), "destination")?.encode(call.text(0))?))
        }),
        Function::scalar("convert", [Bytea, Text, Text], Bytea, "Converts from one encoding to another.", |call| {
            let (from, to) = (Charset::named(call.text(1), "source")?, Charset::named(call.text(2), "destination")?);
            if from != to && from != Charset::Utf8 && to != Charset::Utf8 && !call.bytes(0).is_empty() {
                return Err(SqlError::unsupported("conversion between two encodings that are not UTF8"));
            }
            Ok(call.new_bytes(&to.encode(&from.decode(call.bytes(0))?)?))
        }),
        Function::scalar("length", [Bytea, Text], Int4, "The number of characters in an encoding.", |call| {
            Ok(Datum::Int(char_count(&Charset::named(call.text(1), "source")?.decode(call.bytes(0))?)))
        }),
    ]);
}

#[derive(PartialEq)]
enum Charset {
    Utf8,
    /// The web's encodings take this name to mean Windows-1252.
    Latin1,
    Other(&'static Encoding),
}

impl Charset {
    fn named(name: &str, role: &str) -> Result<Self> {
        use encoding_rs::*;
        let key = name.replace(|char: char| !char.is_ascii_alphanumeric(), "").to_ascii_lowercase();
        Ok(Charset::Other(match &*key.replace("windows", "win") {
            "utf8" | "unicode" | "sqlascii" => return Ok(Charset::Utf8),
            "latin1" | "iso88591" => return Ok(Charset::Latin1),
            "latin2" | "iso88592" => ISO_8859_2,
            "latin3" | "iso88593" => ISO_8859_3,
            "latin4" | "iso88594" => ISO_8859_4,
            "iso88595" => ISO_8859_5,
            "iso88596" => ISO_8859_6,
            "iso88597" => ISO_8859_7,
            "iso88598" => ISO_8859_8,
            "latin6" | "iso885910" => ISO_8859_10,
            "latin7" | "iso885913" => ISO_8859_13,
            "latin8" | "iso885914" => ISO_8859_14,
            "latin9" | "iso885915" => ISO_8859_15,
            "latin10" | "iso885916" => ISO_8859_16,
            "koi8" | "koi8r" => KOI8_R,
            "win866" => IBM866,
            "win874" => WINDOWS_874,
            "win1250" => WINDOWS_1250,
            "win1251" => WINDOWS_1251,
            "win1252" => WINDOWS_1252,
            "win1253" => WINDOWS_1253,
            "win1254" => WINDOWS_1254,
            "win1255" => WINDOWS_1255,
            "win1256" => WINDOWS_1256,
            "win1257" => WINDOWS_1257,
            "win1258" => WINDOWS_1258,
            "sjis" | "shiftjis" => SHIFT_JIS,
            "eucjp" => EUC_JP,
            "euckr" | "uhc" => EUC_KR,
            "gbk" => GBK,
            "gb18030" => GB18030,
            "big5" => BIG5,
            "latin5" | "iso88599" | "koi8u" | "euccn" | "euctw" | "eucjis2004" | "shiftjis2004" | "johab" => {
                return Err(SqlError::unsupported(format!("encoding \"{name}\"")));
            }
            _ => bail!(INVALID_PARAMETER_VALUE, "invalid {role} encoding name \"{name}\""),
        }))
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
        let text = match self {
            Charset::Utf8 => return utf8(bytes).map(Cow::Borrowed),
            Charset::Latin1 => Some(latin1(bytes).into()),
            Charset::Other(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
        };
        text.filter(|text| !text.contains('\0'))
            .ok_or_else(|| error!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for the source encoding"))
    }

    fn encode<'a>(&self, text: &'a str) -> Result<Cow<'a, [u8]>> {
        let bytes = match self {
            Charset::Utf8 => Some(text.as_bytes().into()),
            Charset::Latin1 => text.chars().map(|char| u8::try_from(char).ok()).collect(),
            Charset::Other(encoding) => {
                let (bytes, _, had_errors) = encoding.encode(text);
                (!had_errors).then_some(bytes)
            }
        };
        bytes.ok_or_else(|| {
            error!(UNTRANSLATABLE_CHARACTER, "a character has no equivalent in the destination encoding")
        })
    }
}
