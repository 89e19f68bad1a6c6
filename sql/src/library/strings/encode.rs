//! `encode` and `decode`: bytes as `hex`, `base64` or `escape` text.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};

use super::check_size;
use crate::Type::{Bytea, Text};
use crate::function::{Call, Function};
use crate::{Datum, Result, SqlError, bail, error, io};

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
/// The bytes that fill a line of 76 characters.
const BASE64_LINE_BYTES: usize = 57;

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::scalar("encode", [Bytea, Text], Text, "Writes bytes as `hex`, `base64` or `escape` text.", encode),
        Function::scalar("decode", [Text, Text], Bytea, "Reads `hex`, `base64` or `escape` text.", decode),
    ]);
}

fn unrecognized(call: &Call) -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "unrecognized encoding: \"{}\"", call.text(1))
}

fn encode<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let bytes = call.bytes(0);
    let mut text = String::new();
    match &*call.text(1).to_ascii_lowercase() {
        "hex" => {
            check_size(bytes.len() * 2)?;
            return call.build_text(|out| {
                io::write_hex(bytes, out);
                Ok(())
            });
        }
        "base64" => {
            check_size(bytes.len() / BASE64_LINE_BYTES * 77)?;
            for line in bytes.chunks(BASE64_LINE_BYTES) {
                BASE64.encode_string(line, &mut text);
                text.extend((line.len() == BASE64_LINE_BYTES).then_some('\n'));
            }
        }
        "escape" => {
            for &byte in bytes {
                match byte {
                    0 | 0x80.. => text += &format!("\\{byte:03o}"),
                    b'\\' => text += "\\\\",
                    _ => text.push(byte.into()),
                }
                check_size(text.len())?;
            }
        }
        _ => return Err(unrecognized(call)),
    }
    Ok(call.new_text(&text))
}

fn decode<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let text = call.text(0);
    match &*call.text(1).to_ascii_lowercase() {
        "hex" => Ok(call.new_bytes(&io::parse_hex(text)?)),
        "escape" => Ok(call.new_bytes(&io::parse_escaped_bytes(text)?)),
        "base64" => match BASE64.decode(text.replace([' ', '\t', '\n', '\r'], "")) {
            Ok(bytes) => Ok(call.new_bytes(&bytes)),
            Err(base64::DecodeError::InvalidByte(_, byte)) if byte.is_ascii_graphic() => bail!(
                INVALID_PARAMETER_VALUE,
                "invalid symbol \"{}\" found while decoding base64 sequence",
                char::from(byte)
            ),
            Err(_) => Err(error!(INVALID_PARAMETER_VALUE, "invalid base64 end sequence")
                .hint("Input data is missing padding, is truncated, or is otherwise corrupted.")),
        },
        _ => Err(unrecognized(call)),
    }
}
