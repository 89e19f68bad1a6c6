//! Values to and from the bytes that stores such as HBase hold them as.

use crate::Type::{Bool, Bytea, Date, Float4, Float8, Int4, Int8, Text, Time, Timestamp, Variant};
use crate::datetime::{EPOCH_JULIAN_DAY, MICROS_PER_DAY, checked_timestamp, split_timestamp};
use crate::function::{Argument, Call, Function, Param, Returns};
use crate::io::utf8;
use crate::json::{self, Document};
use crate::library::strings::append;
use crate::{Datum, Dialect, Result, Type, bail, cast, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Bytea, Text] {
        let doc = "Reads bytes in an encoding such as `UTF8`, `JSON` or `INT_BE`.";
        let from = Function::scalar("convert_from", [ty.clone(), Text], Returns::Computed(decoded_type), doc, decode);
        table.extend([
            from.only_in(Dialect::Drill),
            Function::scalar("string_binary", [ty], Text, "Writes bytes as text with `\\xNN` escapes.", string_binary),
        ]);
    }
    table.extend([
        Function::scalar("convert_to", [Param::Any, Text.into()], Bytea, "Writes a value in an encoding.", encode)
            .only_in(Dialect::Drill),
        Function::scalar("binary_string", [Text], Bytea, "Reads text with `\\xNN` escapes as bytes.", binary_string),
    ]);
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Utf8,
    Utf16,
    Json,
    /// A number of this many bytes. A date or a time is one of milliseconds.
    Number {
        bytes: usize,
        is_big_endian: bool,
    },
    /// Nanoseconds in eight bytes, and the Julian day in four.
    Impala,
}

fn encoding(name: &str) -> Result<(Type, Form)> {
    let upper = name.to_ascii_uppercase();
    let (base, is_big_endian) = upper.strip_suffix("_BE").map_or((&*upper, false), |base| (base, true));
    let number = |bytes| Form::Number { bytes, is_big_endian };
    Ok(match (base, is_big_endian) {
        ("UTF8", false) => (Text, Form::Utf8),
        ("UTF16", false) => (Text, Form::Utf16),
        ("JSON", false) => (Variant, Form::Json),
        ("TIMESTAMP_IMPALA", false) => (Timestamp, Form::Impala),
        ("BOOLEAN_BYTE", false) => (Bool, number(1)),
        ("INT", _) => (Int4, number(4)),
        ("BIGINT", _) => (Int8, number(8)),
        ("FLOAT", _) => (Float4, number(4)),
        ("DOUBLE", _) => (Float8, number(8)),
        ("DATE_EPOCH", _) => (Date, number(8)),
        ("TIME_EPOCH", _) => (Time, number(8)),
        ("TIMESTAMP_EPOCH", _) => (Timestamp, number(8)),
        _ => {
            return Err(error!(INVALID_PARAMETER_VALUE, "invalid encoding name \"{name}\"").hint(
                "Use UTF8, UTF16, JSON, BOOLEAN_BYTE, TIMESTAMP_IMPALA, or with or without _BE: INT, BIGINT, FLOAT, \
                 DOUBLE, DATE_EPOCH, TIME_EPOCH or TIMESTAMP_EPOCH.",
            ));
        }
    })
}

fn decoded_type(args: &[Argument]) -> Result<Type> {
    match args[1].constant {
        Some(Datum::Text(name)) => Ok(encoding(name)?.0),
        _ => bail!(INVALID_PARAMETER_VALUE, "the encoding of convert_from must be a constant"),
    }
}

/// Reads a signed integer of up to eight bytes.
fn integer(bytes: &[u8], is_big_endian: bool) -> i64 {
    let append = |value: i64, byte: &u8| value << 8 | i64::from(*byte);
    let value = if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    let unused_bits = 64 - 8 * bytes.len();
    value << unused_bits >> unused_bits
}

fn decode<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (bytes, (ty, form)) = (call.bytes(0), encoding(call.text(1))?);
    let require_len = |len: usize| match bytes.len() {
        found if found == len => Ok(()),
        found => bail!(INVALID_BINARY_REPRESENTATION, "encoding {} takes {len} bytes, not {found}", call.text(1)),
    };
    let micros = match form {
        Form::Utf8 => return Ok(utf8(bytes)?.into()),
        Form::Utf16 => {
            let (text, _, is_malformed) = encoding_rs::UTF_16BE.decode(bytes);
            if is_malformed {
                bail!(CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF16\"");
            }
            return Ok(call.new_text(utf8(text.as_bytes())?));
        }
        Form::Json => {
            return utf8(bytes)
                .and_then(|text| json::validate(text).map(|()| Document::of(text.into()).datum_or_null()));
        }
        Form::Impala => {
            require_len(12)?;
            let days = integer(&bytes[8..], false) - EPOCH_JULIAN_DAY;
            days.saturating_mul(MICROS_PER_DAY).saturating_add(integer(&bytes[..8], false) / 1000)
        }
        Form::Number { bytes: len, is_big_endian } => {
            require_len(len)?;
            let bits = integer(bytes, is_big_endian);
            match ty {
                Bool => return Ok((bits != 0).into()),
                Int4 | Int8 => return Ok(bits.into()),
                Float4 => return Ok(Datum::Float(f32::from_bits(bits as u32).into())),
                Float8 => return Ok(f64::from_bits(bits as u64).into()),
                _ => bits.saturating_mul(1000),
            }
        }
    };
    cast::convert(&Timestamp, &ty, checked_timestamp(micros)?.into(), call.env, call.arena)
}

fn encode<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (from, (ty, form)) = (&call.types[0], encoding(call.text(1))?);
    if form == Form::Json {
        return Ok(Datum::Bytes(json::to_variant(from, call.args[0], call.env, call.arena)?.bytes()));
    }
    if cast::coercion(from, &ty).is_none() {
        bail!(CANNOT_COERCE, "cannot convert type {from} to encoding {}", call.text(1));
    }
    let Some(value) = cast::convert(from, &ty, call.args[0], call.env, call.arena)?.non_null() else {
        return Ok(Datum::Null);
    };
    let bytes: Vec<u8> = match form {
        Form::Utf8 | Form::Json => return Ok(Datum::Bytes(value.bytes())),
        Form::Utf16 => {
            "\u{FEFF}".encode_utf16().chain(value.text().encode_utf16()).flat_map(u16::to_be_bytes).collect()
        }
        Form::Impala => {
            let (days, micros) = split_timestamp(value.int());
            [&(micros * 1000).to_le_bytes()[..], &((days + EPOCH_JULIAN_DAY) as i32).to_le_bytes()].concat()
        }
        Form::Number { bytes, is_big_endian } => {
            let bits = match ty {
                Float4 => (value.float() as f32).to_bits().into(),
                Float8 => value.float().to_bits() as i64,
                Date => value.int() * (MICROS_PER_DAY / 1000),
                Time | Timestamp => value.int().div_euclid(1000),
                _ => value.int(),
            };
            if is_big_endian { bits.to_be_bytes()[8 - bytes..].into() } else { bits.to_le_bytes()[..bytes].into() }
        }
    };
    Ok(call.new_bytes(&bytes))
}

fn string_binary<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    call.build_text(|out| {
        for &byte in call.bytes(0) {
            match byte {
                b' '..=b'~' if byte != b'\\' => out.push(byte),
                _ => append(out, &format!("\\x{byte:02X}"))?,
            }
        }
        Ok(())
    })
}

fn binary_string<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (mut rest, mut bytes) = (call.bytes(0), Vec::new());
    while let Some((&first, after)) = rest.split_first() {
        let mut byte = [first];
        rest = match rest {
            [b'\\', b'x' | b'X', high, low, after @ ..] if let Ok(escaped) = hex::FromHex::from_hex([*high, *low]) => {
                byte = escaped;
                after
            }
            _ => after,
        };
        bytes.extend(byte);
    }
    Ok(call.new_bytes(&bytes))
}
