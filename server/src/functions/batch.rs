//! The bytes that users' code takes and gives. `docs/functions.md` describes them, and they cannot change.
//!
//! A batch is its columns, one after another. A column is a byte for each row, which is 1 for NULL, then a word for each
//! row, then the bytes of its values of varying length. Each of the three is padded to a multiple of 8 bytes.

use wimble_sql::nested::{self, array_items, array_len};
use wimble_sql::{Arena, Datum, Env, Result, SqlError, Type, cast, error, io};

use crate::session::client_text;

const WORD: usize = 8;

/// What a column's words hold.
enum Layout<'t> {
    Integer,
    Float,
    /// Where each value ends among the bytes.
    Bytes,
    /// Likewise, for the type's text form.
    Text,
    /// Likewise, for a word that counts the items and then a column of them.
    Array(&'t Type),
}

fn layout(ty: &Type) -> Layout<'_> {
    match ty {
        Type::Bool | Type::Int2 | Type::Int4 | Type::Int8 => Layout::Integer,
        Type::Float4 | Type::Float8 => Layout::Float,
        Type::Bytea => Layout::Bytes,
        Type::Array(item) => Layout::Array(item),
        _ => Layout::Text,
    }
}

fn pad(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(WORD), 0);
}

/// `args` holds the rows one after another.
pub fn write_rows(types: &[Type], args: &[Datum], env: &Env, out: &mut Vec<u8>) {
    for (index, ty) in types.iter().enumerate() {
        write_column(
            ty,
            &mut args.iter().skip(index).step_by(types.len()).copied(),
            args.len() / types.len(),
            env,
            out,
        );
    }
}

pub fn write_column<'a>(
    ty: &Type,
    values: &mut dyn Iterator<Item = Datum<'a>>,
    rows: usize,
    env: &Env,
    out: &mut Vec<u8>,
) {
    let (nulls, layout) = (out.len(), layout(ty));
    let words = nulls + rows.next_multiple_of(WORD);
    let data = words + rows * WORD;
    out.resize(data, 0);
    for (row, value) in values.enumerate() {
        out[nulls + row] = value.is_null().into();
        match (&layout, value) {
            (Layout::Integer | Layout::Float, _) | (_, Datum::Null) => {}
            (Layout::Bytes, _) => out.extend_from_slice(value.bytes()),
            (Layout::Text, _) => io::write_text(ty, value, env, out),
            (Layout::Array(item), _) => {
                out.extend((array_len(value) as u64).to_le_bytes());
                write_column(item, &mut array_items(value), array_len(value), env, out);
            }
        }
        let word = match (&layout, value) {
            (Layout::Integer, Datum::Int(value)) => value.to_le_bytes(),
            (Layout::Float, Datum::Float(value)) => value.to_le_bytes(),
            _ => ((out.len() - data) as u64).to_le_bytes(),
        };
        out[words + row * WORD..][..WORD].copy_from_slice(&word);
    }
    pad(out);
}

fn malformed() -> SqlError {
    error!(EXTERNAL_ROUTINE_INVOCATION_EXCEPTION, "the function's reply is malformed")
}

/// Reads a reply: a word of 0 and a column, or any other word and a message. Nothing in it is trusted.
pub fn read_reply<'a>(reply: &[u8], ty: &Type, rows: usize, env: &Env, arena: &'a Arena) -> Result<Vec<Datum<'a>>> {
    const MESSAGE_BYTES_MAX: usize = 2000;
    match reply.split_first_chunk::<WORD>().ok_or_else(malformed)? {
        ([0, 0, 0, 0, 0, 0, 0, 0], column) => read_column(column, ty, rows, env, arena),
        (_, message) => {
            let message = String::from_utf8_lossy(&message[..message.len().min(MESSAGE_BYTES_MAX)]);
            Err(error!(EXTERNAL_ROUTINE_EXCEPTION, "{}", message.replace('\0', "")))
        }
    }
}

fn read_column<'a>(column: &[u8], ty: &Type, rows: usize, env: &Env, arena: &'a Arena) -> Result<Vec<Datum<'a>>> {
    let nulls = column.get(..rows).ok_or_else(malformed)?;
    let rest = column.get(rows.next_multiple_of(WORD)..).ok_or_else(malformed)?;
    let (words, data) = rest.split_at_checked(rows * WORD).ok_or_else(malformed)?;
    let (layout, mut start) = (layout(ty), 0);
    let read = |(&null, &word): (&u8, &[u8; WORD])| {
        let mut bytes = || {
            let end = u64::from_le_bytes(word) as usize;
            data.get(std::mem::replace(&mut start, end)..end).ok_or_else(malformed)
        };
        match &layout {
            Layout::Integer | Layout::Float if null != 0 => Ok(Datum::Null),
            _ if null != 0 => bytes().map(|_| Datum::Null),
            Layout::Integer if *ty == Type::Bool => Ok((word != [0; WORD]).into()),
            Layout::Integer => narrowed(&Type::Int8, ty, Datum::Int(i64::from_le_bytes(word)), env, arena),
            Layout::Float => narrowed(&Type::Float8, ty, Datum::Float(f64::from_le_bytes(word)), env, arena),
            Layout::Bytes => Ok(Datum::Bytes(arena.alloc_slice_copy(bytes()?))),
            Layout::Text => io::parse_text(ty, arena.alloc_str(client_text(bytes()?)?), env, arena),
            Layout::Array(item) => {
                let (count, items) = bytes()?.split_first_chunk().ok_or_else(malformed)?;
                Ok(nested::array(arena, read_column(items, item, u64::from_le_bytes(*count) as usize, env, arena)?))
            }
        }
    };
    nulls.iter().zip(words.as_chunks().0).map(read).collect()
}

fn narrowed<'a>(from: &Type, to: &Type, value: Datum<'a>, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    if from == to { Ok(value) } else { cast::convert(from, to, value, env, arena) }
}
