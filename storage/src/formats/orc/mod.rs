//! ORC. A split is a stripe.

mod columns;
mod messages;
mod runs;

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, Fields, TimeUnit};
use prost::Message;
use wimble_sql::{DECIMAL_DIGITS_MAX, Field, Result, SqlError, Type, Value};

use self::columns::{FIRST_GREGORIAN_DAY, StripeReader};
use self::messages::*;
use super::arrow::convert::read_column;
use super::arrow::guarded;
use super::arrow::types::{locate, outlines, sql_fields};
use super::limit::{DEPTH_MAX, Limit, check_rows};
use super::{Column, FileReader, Format, Opening, Outline, Summary};
use crate::chunk::Chunk;
use crate::store::File;

const TAIL_BYTES_USUAL: u64 = 64 << 10;
/// A block's length has 23 bits.
const BLOCK_BYTES_MAX: u64 = 1 << 23;
/// Decoded, a message takes many times as much.
const MESSAGE_BYTES_MAX: u64 = 32 << 20;

pub struct Orc;

struct Reader {
    file: File,
    codec: Codec,
    footer: Footer,
    statistics: Metadata,
    schema: Fields,
    fields: Vec<Field>,
    rows: Vec<usize>,
    limit: Limit,
}

struct Codec {
    /// Fills the start of the buffer, and says how much of it.
    unpack: Option<Unpack>,
    block_bytes: usize,
}

type Unpack = fn(&[u8], &mut [u8]) -> io::Result<usize>;

impl Codec {
    fn new(file: &File, script: &PostScript) -> Result<Self> {
        let unpack: Option<Unpack> = match script.compression {
            0 => None,
            1 => Some(|packed, out| drain(flate2::bufread::DeflateDecoder::new(packed), out)),
            2 => Some(|packed, out| Ok(snap::raw::Decoder::new().decompress(packed, out)?)),
            4 => Some(|packed, out| lz4_flex::block::decompress_into(packed, out).map_err(io::Error::other)),
            5 => Some(zstd::bulk::decompress_to_buffer),
            6 => Some(|packed, out| drain(brotli::Decompressor::new(packed, 4096), out)),
            _ => return Err(SqlError::unsupported(format_args!("the compression of file \"{}\"", file.path))),
        };
        Ok(Self { unpack, block_bytes: script.block_bytes.min(BLOCK_BYTES_MAX) as usize })
    }

    fn read(&self, file: &File, range: Range<u64>, limit: &Limit) -> Result<Vec<u8>> {
        limit.check(range.end.saturating_sub(range.start))?;
        let stored = file.read(range.clone())?;
        let Some(unpack) = self.unpack else { return Ok(stored) };
        let (mut rest, mut out, mut block) = (&stored[..], Vec::new(), Vec::new());
        let damaged = || file.damaged(format_args!("expected compressed blocks from byte {}", range.start));
        while !rest.is_empty() {
            let head = rest.split_off(..3).ok_or_else(damaged)?;
            let head = u32::from_le_bytes([head[0], head[1], head[2], 0]) as usize;
            let mut bytes = rest.split_off(..head >> 1).ok_or_else(damaged)?;
            if head & 1 == 0 {
                block.resize(self.block_bytes, 0);
                let len = unpack(bytes, &mut block).map_err(|_| damaged())?;
                bytes = &block[..len];
            }
            limit.check((out.len() + bytes.len()) as u64)?;
            out.extend_from_slice(bytes);
        }
        Ok(out)
    }

    fn message<T: Message + Default>(&self, file: &File, range: Range<u64>, limit: &Limit) -> Result<T> {
        let damaged = |_| file.damaged(format_args!("expected a footer at byte {}", range.start));
        T::decode(&*self.read(file, range.clone(), &limit.at_most(MESSAGE_BYTES_MAX))?).map_err(damaged)
    }
}

fn drain(mut stream: impl Read, mut out: &mut [u8]) -> io::Result<usize> {
    io::copy(&mut stream, &mut out).map(|len| len as usize)
}

/// `next` is the place of the next type to be read. Each is read once, so the tree is no larger than the list.
fn data_type(types: &[Node], next: &mut usize, depth: usize) -> Option<DataType> {
    let node = types.get(*next).filter(|_| depth <= DEPTH_MAX)?;
    *next += 1;
    let child = |&child: &u32| (child as usize == *next).then(|| data_type(types, next, depth + 1))?;
    let children: Vec<_> = node.children.iter().map(child).collect::<Option<_>>()?;
    let field = |name: &str, at: usize| Some(ArrowField::new(name, children.get(at)?.clone(), true));
    Some(match Kind::try_from(node.kind).unwrap_or(Kind::Union) {
        Kind::Boolean => DataType::Boolean,
        Kind::Byte => DataType::Int8,
        Kind::Short => DataType::Int16,
        Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::String | Kind::Varchar | Kind::Char => DataType::Utf8View,
        Kind::Binary => DataType::BinaryView,
        Kind::Date => DataType::Date32,
        Kind::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Kind::Instant => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        // Hive 0.11 declared neither.
        Kind::Decimal if node.precision == 0 => DataType::Decimal128(DECIMAL_DIGITS_MAX, 18),
        Kind::Decimal if node.precision > DECIMAL_DIGITS_MAX.into() || node.scale > node.precision => return None,
        Kind::Decimal => DataType::Decimal128(node.precision as u8, node.scale as i8),
        Kind::List => DataType::LargeList(field("item", 0)?.into()),
        Kind::Map => {
            let entry = DataType::Struct(vec![field("key", 0)?.with_nullable(false), field("value", 1)?].into());
            DataType::Map(Arc::new(ArrowField::new("entries", entry, false)), false)
        }
        Kind::Struct => {
            DataType::Struct(node.names.iter().enumerate().map(|(at, name)| field(name, at)).collect::<Option<_>>()?)
        }
        // Reading such a column fails, and the others can be read.
        Kind::Union => DataType::Binary,
    })
}

impl Format for Orc {
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let (file, limit) = (opening.file, Limit::of_split(opening.file, opening.budget));
        let tail = file.preloaded(Some(file.size().saturating_sub(TAIL_BYTES_USUAL)..file.size()))?;
        let damaged = || file.damaged("expected an ORC footer at its end");
        let before = |end: u64, len: u64| end.checked_sub(len).map(|start| start..end).ok_or_else(damaged);
        let last = before(file.size(), 1)?;
        let place = before(last.start, tail.read(last)?[0].into())?;
        let script = PostScript::decode(&*tail.read(place.clone())?).map_err(|_| damaged())?;
        let (codec, place) = (Codec::new(file, &script)?, before(place.start, script.footer_length)?);
        let footer: Footer = codec.message(&tail, place.clone(), &limit)?;
        if footer.encryption.as_ref().is_some_and(|keys| !keys.is_empty()) {
            return Err(SqlError::unsupported(format_args!("the encryption of file \"{}\"", file.path)));
        }
        let statistics = codec.message(&tail, before(place.start, script.metadata_length)?, &limit)?;
        let Some(DataType::Struct(schema)) = data_type(&footer.types, &mut 0, 0) else {
            return Err(file.damaged("expected a struct as its schema"));
        };
        let rows = footer.stripes.iter().map(|stripe| check_rows(file, stripe.rows).map(|()| stripe.rows as usize));
        let (rows, fields) = (rows.collect::<Result<_>>()?, sql_fields(&schema));
        Ok(Box::new(Reader { file: file.clone(), codec, footer, statistics, schema, fields, rows, limit }))
    }
}

impl Reader {
    fn is_julian(&self) -> bool {
        self.footer.calendar == 1 || self.footer.calendar == 0 && self.footer.writer == 0
    }

    /// The types that make up a top-level column.
    fn nodes(&self, place: usize) -> Range<usize> {
        let Footer { types, .. } = &self.footer;
        types[0].children[place] as usize..types[0].children.get(place + 1).map_or(types.len(), |next| *next as usize)
    }

    fn stripe(&self, split: usize, places: &[usize]) -> Result<StripeReader<'_>> {
        let Stripe { offset, index_length, data_length, footer_length, .. } = self.footer.stripes[split];
        let start = offset.saturating_add(index_length).saturating_add(data_length);
        let footer: StripeFooter =
            self.codec.message(&self.file, start..start.saturating_add(footer_length), &self.limit)?;
        let (mut streams, mut start) = (hashbrown::HashMap::new(), offset);
        for &Stream { kind, column, length } in &footer.streams {
            let (column, end) = (column as usize, start.saturating_add(length));
            if kind <= SECONDARY && (column == 0 || places.iter().any(|&place| self.nodes(place).contains(&column))) {
                streams.insert((column, kind), start..end);
            }
            start = end;
        }
        let file = self.file.preloaded(streams.values().cloned())?;
        Ok(StripeReader { reader: self, file, footer, streams, weight: 0.into() })
    }
}

impl FileReader for Reader {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn outlines(&self) -> Vec<Outline> {
        outlines(&self.schema)
    }

    fn split_rows(&self) -> &[usize] {
        &self.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let found = Vec::from_iter(columns.iter().map(|column| locate(&self.fields, &column.path)));
        guarded(&self.file, || {
            let stripe = self.stripe(split, &Vec::from_iter(found.iter().map(|(indexes, _)| indexes[0])))?;
            let read = |(column, (indexes, ty)): (&&Column, &(Vec<usize>, &Type))| {
                let array = stripe.column(
                    self.nodes(indexes[0]).start,
                    self.schema[indexes[0]].data_type(),
                    self.rows[split],
                )?;
                read_column(&self.file, &array, &indexes[1..], ty, column)
            };
            columns.iter().zip(&found).map(read).collect()
        })
    }

    fn summary(&self, split: usize, column: &Column) -> Summary {
        let (indexes, ty) = locate(&self.fields, &column.path);
        let extremes = || {
            let statistics = self.statistics.stripes.get(split)?.columns.get(self.nodes(indexes[0]).start)?;
            match ty {
                _ if *ty != column.ty || indexes.len() > 1 => None,
                Type::Int2 | Type::Int4 | Type::Int8 => statistics.integers.as_ref(),
                Type::Date => statistics.dates.as_ref().filter(|days| days.min >= Some(FIRST_GREGORIAN_DAY)),
                _ => None,
            }
        };
        extremes().map_or_else(Summary::default, |it| Summary {
            min: it.min.map(Value::Int),
            max: it.max.map(Value::Int),
            nulls: None,
        })
    }
}
