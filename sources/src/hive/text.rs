//! Hive's own text format, `LazySimpleSerDe`. It has no quotes, each level of nesting has a separator of its own, and
//! a field that does not read as its type is NULL.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wimble_sql::function::{Call, Memo};
use wimble_sql::{Arena, Datum, Env, Field, Result, SqlError, Type, cast, error, io, json, nested};
use wimble_storage::builder::ChunkBuilder;
use wimble_storage::chunk::Chunk;
use wimble_storage::formats::{Column, FileReader, Format, Opening, Text, locate};

use super::metastore::Parameters;
use super::types::HiveType;

const SPLIT_ROWS: usize = 1 << 17;
const SPLIT_BYTES: u64 = 16 << 20;
const SPLIT_BYTES_MAX: u64 = 1 << 30;
const PIECE_BYTES: usize = 4 << 20;
/// By depth, unless the table sets the first three.
const SEPARATORS: [u8; 24] = [1, 2, 3, 4, 5, 6, 7, 8, 11, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 28, 29];
const UNREAD_COMPRESSIONS: [&str; 5] = [".deflate", ".snappy", ".lzo", ".lzo_deflate", ".lz4"];

#[derive(Clone, Hash)]
pub struct Delimited {
    columns: Arc<[(String, HiveType)]>,
    separators: [u8; 24],
    escape: Option<u8>,
    null: String,
    last_takes_rest: bool,
    header_lines: usize,
    encoding: Option<String>,
}

struct Reader {
    layout: Delimited,
    text: Text,
    fields: Vec<Field>,
    /// Where each split starts, and where the last ends.
    starts: Vec<u64>,
    rows: Vec<usize>,
}

impl Delimited {
    /// The table's parameters beat the serializer's.
    pub fn new(columns: &[(String, HiveType)], table: &Parameters, serde: &Parameters) -> Result<Self> {
        let get = |key: &str| table.get(key).or_else(|| serde.get(key)).map(String::as_str);
        let is_on = |key| get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let flags = ["serialization.escape.crlf", "hive.lazysimple.extended_boolean_literal"];
        let mut unread =
            ["timestamp.formats", "textinputformat.record.delimiter"].into_iter().filter(|key| get(key).is_some());
        let footer = Some("skip.footer.line.count").filter(|key| get(key).is_some_and(|count| count != "0"));
        if let Some(key) = unread.next().or(footer).or(flags.into_iter().find(|key| is_on(key))) {
            return Err(SqlError::unsupported(format_args!("the table property \"{key}\"")));
        }
        // A number stands for the byte of that value.
        let byte = |key| {
            get(key)
                .and_then(|text| text.parse::<i8>().map(|n| n as u8).ok().or(text.chars().next().map(|it| it as u8)))
        };
        let mut separators = SEPARATORS;
        // Hive misspelled the second key before its version 3.
        let keys =
            [["field.delim", "serialization.format"], ["collection.delim", "colelction.delim"], ["mapkey.delim"; 2]];
        for (separator, keys) in separators.iter_mut().zip(keys) {
            *separator = keys.into_iter().find_map(byte).unwrap_or(*separator);
        }
        Ok(Self {
            columns: columns.into(),
            separators,
            escape: get("escape.delim").map(|_| byte("escape.delim").unwrap_or(b'\\')),
            null: get("serialization.null.format").unwrap_or("\\N").into(),
            last_takes_rest: is_on("serialization.last.column.takes.rest"),
            header_lines: get("skip.header.line.count").and_then(|count| count.parse().ok()).unwrap_or(0),
            encoding: get("serialization.encoding").map(String::from),
        })
    }

    /// Into at most `count` parts, the last of which takes the rest.
    fn split<'a>(&self, text: &'a [u8], level: usize, count: usize) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (separator, escape, mut is_escaped) = (self.separators.get(level).copied(), self.escape, false);
        text.splitn(count, move |&byte| {
            let was_escaped = std::mem::take(&mut is_escaped);
            is_escaped = !was_escaped && Some(byte) == escape;
            !was_escaped && Some(byte) == separator
        })
    }

    fn unescaped<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(escape) = self.escape.filter(|escape| text.contains(escape)) else { return text.into() };
        let mut bytes = text.iter().copied();
        std::iter::from_fn(|| bytes.next().map(|byte| if byte == escape { bytes.next().unwrap_or(byte) } else { byte }))
            .collect()
    }

    fn value<'a>(&self, ty: &HiveType, text: Option<&[u8]>, level: usize, env: &Env, arena: &'a Arena) -> Datum<'a> {
        let Some(text) = text.filter(|text| *text != self.null.as_bytes()) else { return Datum::Null };
        let items = || self.split(text, level, usize::MAX).filter(|_| !text.is_empty());
        match ty {
            HiveType::TinyInt => {
                scalar(&Type::Int2, text, env, arena).filter(|it| i8::try_from(it.int()).is_ok()).into()
            }
            HiveType::Scalar(ty) => scalar(ty, &self.unescaped(text), env, arena).into(),
            HiveType::Array(item) => nested::array(
                arena,
                Vec::from_iter(items().map(|it| self.value(item, Some(it), level + 1, env, arena))),
            ),
            HiveType::Struct(fields) => {
                let mut parts = self.split(text, level, fields.len() + usize::from(!self.last_takes_rest));
                nested::row(
                    arena,
                    Vec::from_iter(fields.iter().map(|(_, ty)| self.value(ty, parts.next(), level + 1, env, arena))),
                )
            }
            HiveType::Map(key_type, value_type) => {
                let (mut object, mut keys) = (vec![b'{'], std::collections::HashSet::new());
                for mut pair in items().map(|entry| self.split(entry, level + 1, 2)) {
                    let key = self.value(key_type, pair.next(), level + 2, env, arena).non_null();
                    let Some(key) = key.map(|key| io::to_text(&key_type.sql_type(), key, env)) else { continue };
                    if keys.insert(key.clone()) {
                        object.extend((keys.len() > 1).then_some(b','));
                        json::to_json(&Type::Text, Datum::Text(&key), env, &mut object);
                        object.push(b':');
                        json::to_json(
                            &value_type.sql_type(),
                            self.value(value_type, pair.next(), level + 2, env, arena),
                            env,
                            &mut object,
                        );
                    }
                }
                object.push(b'}');
                Datum::Text(arena.alloc_str(&String::from_utf8_lossy(&object)))
            }
        }
    }
}

/// Takes only the spellings that Hive does, which are fewer than SQL's.
fn scalar<'a>(ty: &Type, bytes: &[u8], env: &Env, arena: &'a Arena) -> Option<Datum<'a>> {
    if *ty == Type::Bytea {
        return Some(Datum::Bytes(arena.alloc_slice_copy(STANDARD.decode(bytes).as_deref().unwrap_or(bytes))));
    }
    let text = &*arena.alloc_str(&String::from_utf8_lossy(bytes));
    let is_made_of = |others: &str| text.chars().all(|letter| letter.is_ascii_digit() || others.contains(letter));
    let text = match ty {
        Type::Text => return Some(Datum::Text(text)),
        Type::Varchar(_) | Type::Char(_) => {
            let call = Call {
                args: &[Datum::Text(text)],
                types: &[Type::Text],
                returns: ty,
                env,
                arena,
                memo: &Memo::default(),
            };
            return cast::kernel(&Type::Text, ty)(&call).ok().map(|cut| Datum::Text(arena.alloc_str(cut.text())));
        }
        Type::Bool if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => text,
        // A fraction is cut off.
        Type::Int2 | Type::Int4 | Type::Int8 if is_made_of("+-.") => match text.split_once('.') {
            Some((whole, fraction)) => fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(whole)?,
            None => text,
        },
        Type::Float4 | Type::Float8 if matches!(text, "NaN" | "Infinity" | "-Infinity") => text,
        Type::Float4 | Type::Float8 | Type::Decimal { .. } if is_made_of("+-.eE ") => text,
        Type::Date | Type::Timestamp if is_made_of("-:.T ") && text.find('-') == Some(4) => text,
        Type::TimestampTz if text.find('-') == Some(4) => text,
        _ => return None,
    };
    io::parse_text(ty, text, env, arena).ok()
}

/// A line ends with `\n`, `\r\n` or `\r`.
fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line = (!text.is_empty())
            .then(|| text.split_off(..memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())))??;
        text = text.strip_prefix(b"\r\n").unwrap_or(&text[text.len().min(1)..]);
        Some(line)
    })
}

impl Format for Delimited {
    fn open(&self, opening: &Opening) -> Result<Box<dyn FileReader>> {
        let (file, mut options) = (opening.file, opening.options.clone());
        if UNREAD_COMPRESSIONS.iter().any(|extension| file.path.ends_with(extension)) {
            return Err(SqlError::unsupported(format_args!("the compression of file \"{}\"", file.path)));
        }
        self.encoding.iter().for_each(|encoding| options.set("encoding", encoding));
        let (text, mut piece) = (Text::open(file, &options)?, vec![0; PIECE_BYTES.min(file.size() as usize * 8 + 1)]);
        let (mut starts, mut rows, mut to_skip, mut offset, mut line_start) =
            (vec![0], vec![0], self.header_lines, 0, 0);
        let mut last_return = None;
        loop {
            opening.cancel.check()?;
            let len = text.read(offset, &mut piece)?;
            for place in memchr::memchr2_iter(b'\n', b'\r', &piece[..len]) {
                let (end, split) = (offset + place as u64 + 1, rows.len() - 1);
                line_start = end;
                if piece[place] == b'\n' && last_return == Some(end - 1) {
                    starts[split] += u64::from(starts[split] == end - 1);
                    continue;
                }
                last_return = (piece[place] == b'\r').then_some(end);
                if to_skip > 0 {
                    (to_skip, starts[0]) = (to_skip - 1, end);
                    continue;
                }
                rows[split] += 1;
                if rows[split] >= SPLIT_ROWS || end - starts[split] >= SPLIT_BYTES {
                    starts.push(end);
                    rows.push(0);
                }
            }
            offset += len as u64;
            if offset - line_start > SPLIT_BYTES_MAX {
                return Err(error!(
                    PROGRAM_LIMIT_EXCEEDED,
                    "a line of file \"{}\" is longer than {SPLIT_BYTES_MAX} bytes", file.path
                ));
            }
            if len < piece.len() {
                break;
            }
        }
        rows.last_mut().into_iter().for_each(|rows| *rows += usize::from(line_start < offset && to_skip == 0));
        starts.push(offset);
        let fields = self.columns.iter().map(|(name, ty)| Field::new(name, ty.sql_type())).collect();
        Ok(Box::new(Reader { layout: self.clone(), text, fields, starts, rows }))
    }
}

impl FileReader for Reader {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn split_rows(&self) -> &[usize] {
        &self.rows
    }

    fn read(&self, split: usize, columns: &[&Column]) -> Result<Vec<Chunk>> {
        let (layout, env, mut arena) = (&self.layout, Env::default(), Arena::new());
        let mut bytes = vec![0; (self.starts[split + 1] - self.starts[split]) as usize];
        self.text.read(self.starts[split], &mut bytes)?;
        let places = Vec::from_iter(columns.iter().map(|column| locate(&self.fields, &column.path).0));
        let (needed, mut parts) = (places.iter().map(|place| place[0] + 1).max().unwrap_or(0), Vec::new());
        let mut builders = Vec::from_iter(columns.iter().map(|column| ChunkBuilder::new(&column.ty)));
        for line in lines(&bytes) {
            parts.clear();
            parts.extend(layout.split(line, 0, self.fields.len() + usize::from(!layout.last_takes_rest)).take(needed));
            arena.reset();
            for (builder, place) in builders.iter_mut().zip(&places) {
                let whole = layout.value(&layout.columns[place[0]].1, parts.get(place[0]).copied(), 1, &env, &arena);
                builder.push(
                    place[1..].iter().try_fold(whole, |row, &at| nested::row_items(row.non_null()?).nth(at)).into(),
                );
            }
        }
        Ok(builders.into_iter().map(ChunkBuilder::finish).collect())
    }
}
