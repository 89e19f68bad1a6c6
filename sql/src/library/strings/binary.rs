//! Functions on `bytea`: bytes, bits and digests.

use crc::{CRC_32_ISCSI, CRC_32_ISO_HDLC, Crc};
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::check_size;
use crate::Type::{Bytea, Int4, Int8, Text};
use crate::function::{Call, Function};
use crate::{Datum, Result, bail, io};

static CRC32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
static CRC32C: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

pub(super) fn declare(table: &mut Vec<Function>) {
    for name in ["length", "octet_length"] {
        table.push(Function::scalar(name, [Bytea], Int4, "The number of bytes.", |call| {
            Ok(Datum::Int(call.bytes(0).len() as i64))
        }));
    }
    for ty in [Text, Bytea] {
        table.push(Function::scalar("md5", [ty], Text, "The MD5 digest, in hexadecimal.", |call| {
            call.build_text(|out| {
                io::write_hex(&Md5::digest(call.bytes(0)), out);
                Ok(())
            })
        }));
    }
    table.extend([
        Function::scalar("||", [Bytea, Bytea], Bytea, "Joins two binary strings.", |call| {
            check_size(call.bytes(0).len() + call.bytes(1).len())?;
            Ok(call.new_bytes(&[call.bytes(0), call.bytes(1)].concat()))
        }),
        Function::scalar("bit_length", [Bytea], Int4, "The number of bits.", |call| {
            Ok(Datum::Int(call.bytes(0).len() as i64 * 8))
        }),
        Function::scalar("bit_count", [Bytea], Int8, "The number of bits that are set.", |call| {
            Ok(Datum::Int(call.bytes(0).iter().map(|byte| i64::from(byte.count_ones())).sum()))
        }),
        Function::scalar("btrim", [Bytea, Bytea], Bytea, "Removes the given bytes from both ends.", |call| {
            Ok(Datum::Bytes(trim_end(trim_start(call.bytes(0), call.bytes(1)), call.bytes(1))))
        }),
        Function::scalar("ltrim", [Bytea, Bytea], Bytea, "Removes the given bytes from the start.", |call| {
            Ok(Datum::Bytes(trim_start(call.bytes(0), call.bytes(1))))
        }),
        Function::scalar("rtrim", [Bytea, Bytea], Bytea, "Removes the given bytes from the end.", |call| {
            Ok(Datum::Bytes(trim_end(call.bytes(0), call.bytes(1))))
        }),
        Function::scalar("reverse", [Bytea], Bytea, "Reverses the order of the bytes.", |call| {
            Ok(edited(call, <[u8]>::reverse))
        }),
        Function::scalar("get_byte", [Bytea, Int4], Int4, "The nth byte, counted from 0.", |call| {
            Ok(Datum::Int(call.bytes(0)[index(call, 1)?].into()))
        }),
        Function::scalar("set_byte", [Bytea, Int4, Int4], Bytea, "Sets the nth byte, counted from 0.", |call| {
            let index = index(call, 1)?;
            Ok(edited(call, |bytes| bytes[index] = call.int(2) as u8))
        }),
        Function::scalar("get_bit", [Bytea, Int8], Int4, "The nth bit, from the first byte's lowest.", |call| {
            let index = index(call, 8)?;
            Ok(Datum::Int((call.bytes(0)[index / 8] >> (index % 8) & 1).into()))
        }),
        Function::scalar("set_bit", [Bytea, Int8, Int4], Bytea, "Sets the nth bit.", set_bit),
        Function::scalar("crc32", [Bytea], Int8, "The CRC-32 checksum.", |call| {
            Ok(Datum::Int(CRC32.checksum(call.bytes(0)).into()))
        }),
        Function::scalar("crc32c", [Bytea], Int8, "The CRC-32C checksum.", |call| {
            Ok(Datum::Int(CRC32C.checksum(call.bytes(0)).into()))
        }),
        Function::scalar("sha224", [Bytea], Bytea, "The SHA-224 digest.", digest::<Sha224>),
        Function::scalar("sha256", [Bytea], Bytea, "The SHA-256 digest.", digest::<Sha256>),
        Function::scalar("sha384", [Bytea], Bytea, "The SHA-384 digest.", digest::<Sha384>),
        Function::scalar("sha512", [Bytea], Bytea, "The SHA-512 digest.", digest::<Sha512>),
    ]);
}

fn digest<'a, D: Digest>(call: &Call<'a>) -> Result<Datum<'a>> {
    Ok(call.new_bytes(&D::digest(call.bytes(0))))
}

fn trim_start<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[bytes.iter().take_while(|byte| set.contains(byte)).count()..]
}

fn trim_end<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[..bytes.iter().rposition(|byte| !set.contains(byte)).map_or(0, |last| last + 1)]
}

fn edited<'a>(call: &Call<'a>, edit: impl FnOnce(&mut [u8])) -> Datum<'a> {
    let bytes = call.arena.alloc_slice_copy(call.bytes(0));
    edit(bytes);
    Datum::Bytes(bytes)
}

/// The second argument, checked as an index of bytes or bits.
fn index(call: &Call, per_byte: i64) -> Result<usize> {
    let (index, count) = (call.int(1), call.bytes(0).len() as i64 * per_byte);
    if !(0..count).contains(&index) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "index {index} out of valid range, 0..{}", count - 1);
    }
    Ok(index as usize)
}

fn set_bit<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let index = index(call, 8)?;
    let mask = 1 << (index % 8);
    match call.int(2) {
        0 => Ok(edited(call, |bytes| bytes[index / 8] &= !mask)),
        1 => Ok(edited(call, |bytes| bytes[index / 8] |= mask)),
        _ => bail!(INVALID_PARAMETER_VALUE, "new bit must be 0 or 1"),
    }
}
