//! Avro object container files. Opening one reads the head of each block, for its rows and its length.
//!
//! Blocks are unpacked and checked here, since the library's reader unpacks any size and spins on a wrong count.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder, read_header_info};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use wimble_sql::{Result, SqlError};

use super::avro_shape::{FIELDS_MAX, Shape};
use super::blocks::{Blocks, Decode};
use super::guarded;
use crate::formats::limit::{DEPTH_MAX, Limit, refusal};
use crate::formats::{FileReader, Format, Opening};
use crate::store::File;
use crate::varint;

const BATCH_ROWS: usize = 1 << 14;

/// A block starts with two numbers of up to ten bytes each, and ends with the file's marker.
const BLOCK_HEAD_BYTES_MAX: u64 = 20;
const MARKER_BYTES: usize = 16;

/// Blocks are small, so a request for the head of each would cost more than reading them all.
const PRELOADED_BYTES: u64 = 8 << 20;

pub struct Avro;

struct Header {
    schema: AvroSchema,
    shape: Arc<Shape>,
    codec: Option<CompressionCodec>,
}

impl Format for Avro {
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let file = opening.file;
        let (mut blocks, mut start, marker) = guarded(file, || {
            let info = read_header_info(BufReader::new(file.stream())).map_err(|error| file.failure(&error))?;
            let schema = info.writer_schema().map_err(|error| file.failure(&error))?;
            let codec = info.compression().map_err(|error| file.failure(&error))?;
            let header = Header { shape: shape(file, &schema)?, schema, codec };
            let schema = header.decoder(ReaderBuilder::new()).map_err(|error| file.failure(&error))?.schema();
            Ok((Blocks::new(opening, &schema, header), info.header_len(), info.sync()))
        })?;
        let (whole, mut near, mut near_end) = (file, file.clone(), 0);
        while start < whole.size() {
            if start >= near_end {
                near_end = start + PRELOADED_BYTES;
                near = whole.preloaded(Some(start..near_end))?;
            }
            let file = &near;
            let head = file.read(start..file.size().min(start + BLOCK_HEAD_BYTES_MAX))?;
            let mut rest = head.as_slice();
            let damaged = || file.damaged(format_args!("expected a whole block at byte {start}"));
            let (rows, bytes) = take_block_head(&mut rest).ok_or_else(damaged)?;
            let data_end = start + (head.len() - rest.len()) as u64 + u64::from(bytes);
            let end = data_end + MARKER_BYTES as u64;
            if end > file.size() || file.read(data_end..end)? != marker {
                return Err(damaged());
            }
            blocks.push([], start..end, rows)?;
            start = end;
        }
        Ok(Box::new(blocks))
    }
}

fn shape(file: &File, schema: &AvroSchema) -> Result<Arc<Shape>> {
    match Shape::parse(schema.json_string.as_bytes()) {
        None => Err(file.damaged("expected a valid schema in which no type contains itself")),
        Some(shape) if shape.is_too_large() => Err(refusal(&file.path, "its schema is too large")
            .detail(format!("The limits are {FIELDS_MAX} types and {DEPTH_MAX} levels."))),
        Some(shape) => Ok(shape),
    }
}

/// Its rows and its length.
fn take_block_head(bytes: &mut &[u8]) -> Option<(u32, u32)> {
    let mut number = || varint::take_signed(bytes).and_then(|number| u32::try_from(number).ok());
    number().zip(number())
}

impl Header {
    fn decoder(&self, builder: ReaderBuilder) -> Result<Decoder, ArrowError> {
        let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
        schemas.set(Fingerprint::Id(0), self.schema.clone())?;
        builder.with_writer_schema_store(schemas).with_decoder_mode(DecoderMode::UnframedDatum).build_decoder()
    }

    fn unpack(&self, packed: &[u8], limit: &Limit, out: &mut Vec<u8>) -> io::Result<()> {
        let stream: &mut dyn Read = match self.codec {
            None => &mut { packed },
            Some(CompressionCodec::Deflate) => &mut flate2::bufread::DeflateDecoder::new(packed),
            Some(CompressionCodec::ZStandard) => &mut zstd::Decoder::with_buffer(packed)?,
            Some(CompressionCodec::Bzip2) => &mut bzip2::bufread::BzDecoder::new(packed),
            Some(CompressionCodec::Xz) => &mut liblzma::bufread::XzDecoder::new(packed),
            Some(CompressionCodec::Snappy) => {
                let (packed, checksum) = packed.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
                limit.check(snap::raw::decompress_len(packed)? as u64).map_err(io::Error::other)?;
                *out = snap::raw::Decoder::new().decompress_vec(packed)?;
                let is_sound = crc32fast::hash(out) == u32::from_be_bytes(*checksum);
                return is_sound
                    .then_some(())
                    .ok_or_else(|| io::Error::other("expected a block to match its checksum"));
            }
        };
        out.clear();
        stream.take(limit.bytes() + 1).read_to_end(out)?;
        limit.check(out.len() as u64).map_err(io::Error::other)
    }
}

impl Decode for Header {
    fn decode(&self, file: &File, mut bytes: &[u8], projection: &[usize], limit: &Limit) -> Result<Vec<RecordBatch>> {
        let builder = ReaderBuilder::new().with_batch_size(BATCH_ROWS).with_projection(projection.to_vec());
        let mut decoder = self.decoder(builder).map_err(|error| file.failure(&error))?;
        let damaged = || file.damaged("expected a block to hold as many records as it says");
        let failure = |error| -> SqlError { file.failure(&ArrowError::from(error)) };
        // The wanted columns count together. Each of the others counts too, since it takes time to skip.
        let columns = self.shape.columns();
        let tally = |at| if projection.binary_search(&at).is_ok() { columns.len() } else { at };
        let (tallies, mut weights) = (Vec::from_iter((0..columns.len()).map(tally)), vec![0_u64; columns.len() + 1]);
        let (mut batches, mut block) = (Vec::new(), Vec::new());
        while let Some((rows, len)) = take_block_head(&mut bytes) {
            let packed = bytes.split_off(..len as usize + MARKER_BYTES).ok_or_else(damaged)?;
            if rows == 0 {
                continue;
            }
            self.unpack(&packed[..len as usize], limit, &mut block).map_err(|error| file.failure(&error))?;
            let mut rest = &block[..];
            for _ in 0..rows {
                let record = rest;
                for (column, &tally) in columns.iter().zip(&tallies) {
                    let weight = column.take(&mut rest, limit.bytes() - weights[tally]).ok_or_else(damaged)?;
                    weights[tally] = weights[tally].saturating_add(weight);
                    limit.check(weights[tally])?;
                }
                decoder.decode(&record[..record.len() - rest.len()]).map_err(failure)?;
                if decoder.batch_is_full() {
                    batches.extend(decoder.flush().map_err(failure)?);
                }
            }
            if !rest.is_empty() {
                return Err(damaged());
            }
        }
        batches.extend(decoder.flush().map_err(failure)?);
        Ok(batches)
    }
}
