//! Arrow IPC streams, and IPC (Feather) files, which are a stream between a magic word and an index.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::root_as_message;
use wimble_sql::Result;

use super::blocks::{Blocks, Decode};
use super::guarded;
use crate::formats::limit::Limit;
use crate::formats::{FileReader, Format, Opening};
use crate::store::File;

const MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: u32 = u32::MAX;

/// Writers pad the magic word with zeros, to at most this length.
const ALIGNMENT_MAX: u64 = 64;

pub struct Ipc;

enum Kind {
    Schema,
    Dictionary { id: i64, is_delta: bool },
    Rows(u32),
}

impl Format for Ipc {
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let file = opening.file;
        let Some((Kind::Schema, header)) = message(file, stream_start(file)?)? else {
            return Err(file.damaged("expected an Arrow schema at its start"));
        };
        let bytes = file.read(header.clone())?;
        let reader = guarded(file, || StreamReader::try_new(&*bytes, None).map_err(|error| file.failure(&error)))?;
        let mut blocks = Blocks::new(opening, &reader.schema(), Ipc);

        let mut start = header.end;
        // The schema, and the messages that make up each dictionary as it now stands.
        let mut context = vec![(None, header)];
        while let Some((kind, range)) = message(file, start)? {
            start = range.end;
            match kind {
                Kind::Schema => return Err(file.damaged(format_args!("unexpected schema at byte {}", range.start))),
                Kind::Dictionary { id, is_delta } => {
                    context.retain(|(other, _)| is_delta || *other != Some(id));
                    context.push((Some(id), range));
                }
                Kind::Rows(rows) => blocks.push(context.iter().map(|(_, part)| part.clone()), range, rows)?,
            }
        }
        Ok(Box::new(blocks))
    }
}

fn stream_start(file: &File) -> Result<u64> {
    let head = file.read(0..file.size().min(ALIGNMENT_MAX))?;
    let Some(rest) = head.strip_prefix(MAGIC) else { return Ok(0) };
    if file.read(file.size() - MAGIC.len() as u64..file.size())? != MAGIC {
        return Err(file.damaged("expected \"ARROW1\" at its end"));
    }
    Ok((MAGIC.len() + rest.iter().take_while(|&&byte| byte == 0).count()) as u64)
}

/// The message that starts at a byte, or `None` at the end of the stream.
fn message(file: &File, start: u64) -> Result<Option<(Kind, Range<u64>)>> {
    if start == file.size() {
        return Ok(None);
    }
    let damaged = || file.damaged(format_args!("expected a whole Arrow message at byte {start}"));
    let mut head = [[0; 4]; 2];
    file.read_into(start, head.as_flattened_mut())?;
    let metadata = match head.map(u32::from_le_bytes) {
        [CONTINUATION, 0] => return Ok(None),
        [CONTINUATION, len] => start + 8..start + 8 + u64::from(len),
        _ => return Err(damaged()),
    };
    let bytes = file.read(metadata.clone())?;
    let message = root_as_message(&bytes).map_err(|_| damaged())?;
    let end =
        metadata.end.checked_add(message.bodyLength() as u64).filter(|&end| end <= file.size()).ok_or_else(damaged)?;
    let kind = if let Some(batch) = message.header_as_record_batch() {
        Kind::Rows(batch.length().try_into().map_err(|_| damaged())?)
    } else if let Some(dictionary) = message.header_as_dictionary_batch() {
        Kind::Dictionary { id: dictionary.id(), is_delta: dictionary.isDelta() }
    } else {
        message.header_as_schema().map(|_| Kind::Schema).ok_or_else(damaged)?
    };
    Ok(Some((kind, start..end)))
}

impl Decode for Ipc {
    fn decode(&self, file: &File, bytes: &[u8], projection: &[usize], limit: &Limit) -> Result<Vec<RecordBatch>> {
        let mut rest = bytes;
        limit.check(std::iter::from_fn(|| take_unpacked_bytes(&mut rest)).fold(0, u64::saturating_add))?;
        let batches = StreamReader::try_new(bytes, Some(projection.to_vec())).and_then(Iterator::collect);
        batches.map_err(|error| file.failure(&error))
    }
}

/// Takes a message, and gives what its buffers say that they unpack to. The library holds them to that.
fn take_unpacked_bytes(bytes: &mut &[u8]) -> Option<u64> {
    let len = u32::from_le_bytes(*bytes.split_off(..8)?.last_chunk()?);
    let message = root_as_message(bytes.split_off(..len as usize)?).ok()?;
    let body = bytes.split_off(..message.bodyLength() as usize)?;
    let batch = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
    let Some(batch) = batch else { return Some(0) };
    let unpacked =
        |buffer: &arrow::ipc::Buffer| match body.get(buffer.offset() as usize..).and_then(<[u8]>::first_chunk) {
            Some(&len) if batch.compression().is_some() && buffer.length() > 0 => {
                i64::from_le_bytes(len).max(buffer.length())
            }
            _ => buffer.length(),
        };
    // Some types have no buffer, and the library may yet give each of their values a bit.
    let bits = batch.nodes().into_iter().flatten().map(|node| node.length() as u64 / 8);
    let buffers = batch.buffers().into_iter().flatten().map(|buffer| unpacked(buffer).max(0) as u64);
    Some(buffers.chain(bits).fold(0, u64::saturating_add))
}
