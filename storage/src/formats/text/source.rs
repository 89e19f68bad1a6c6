//! A file's text as UTF-8 that can be read at any offset, whatever its compression and encoding.
//!
//! A plain file is read in place. Any other is unpacked into a spool, only as far as has been asked for.
//! A spool is a temporary file once it is large, and only a few exist at a time.

use std::collections::VecDeque;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::{Mutex, MutexGuard};
use tempfile::SpooledTempFile;
use wimble_sql::{Result, SqlError, error};

use super::invalid_option;
use crate::formats::COMPRESSION_EXTENSIONS;
use crate::formats::limit::Limit;
use crate::options::Options;
use crate::store::{File, Stream};

/// Idle spools that are kept for columns that are wanted later. Each may hold a descriptor.
const SPOOLS_MAX: usize = 32;
const SPOOL_MEMORY_BYTES_MAX: usize = 2 << 20;

/// What is read or unpacked at once.
const PIECE_BYTES: usize = 128 << 10;
const REMOTE_PIECE_BYTES: usize = 2 << 20;

type Slot = Mutex<Option<Spool>>;
type Start = dyn Fn(&File) -> Result<Spool> + Send + Sync;

static SPOOLS: Mutex<VecDeque<Weak<Slot>>> = Mutex::new(VecDeque::new());

#[derive(Clone)]
pub struct Text {
    pub file: File,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Plain { bom_len: u64 },
    Packed { start: Arc<Start>, slot: Arc<Slot> },
}

struct Spool {
    /// What has yet to be unpacked.
    rest: Option<Box<dyn Read + Send>>,
    unpacked: SpooledTempFile,
    len: u64,
    /// How much of the file has been read.
    packed_len: Arc<AtomicU64>,
    /// Kept, because a decoder that has failed may go on as if it had not.
    failure: Option<SqlError>,
}

impl Text {
    pub fn open(file: &File, options: &Options) -> Result<Self> {
        let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
        let unknown = || invalid_option("encoding", "a name such as 'windows-1252', 'gbk' or 'utf-16le'");
        let encoding = options.get("encoding").map(|label| find(label).ok_or_else(unknown)).transpose()?;
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        let extension = file.path.rsplit('.').next().unwrap_or_default();
        let compression = COMPRESSION_EXTENSIONS.iter().copied().find(|known| known.eq_ignore_ascii_case(extension));
        if compression.is_none() && encoding.is_none() || file.size() == 0 {
            let (marked, bom_len) = Encoding::for_bom(&file.read(0..file.size().min(3))?).unwrap_or((UTF_8, 0));
            if marked == UTF_8 {
                return Ok(Self { file: file.clone(), form: Form::Plain { bom_len: bom_len as u64 } });
            }
        }
        Ok(Self::packed(file, move |file| unpack(file, compression, encoding)))
    }

    /// The text that `write` makes of the file.
    pub fn rendered(file: &File, write: impl Fn(&File, &mut dyn Write) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::packed(file, move |file| Spool::written(file, |out| write(file, out)))
    }

    fn packed(file: &File, start: impl Fn(&File) -> Result<Spool> + Send + Sync + 'static) -> Self {
        Self { file: file.clone(), form: Form::Packed { start: Arc::new(start), slot: Arc::default() } }
    }

    pub fn known_len(&self) -> Option<u64> {
        match self.form {
            Form::Plain { bom_len } => Some(self.file.size() - bom_len),
            Form::Packed { .. } => None,
        }
    }

    /// Gives the number of bytes read, which is less than the buffer's only at the end of the text.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let (start, slot) = match &self.form {
            Form::Packed { start, slot } => (start, slot),
            Form::Plain { bom_len } => {
                let len = self.file.size().saturating_sub(offset + bom_len).min(buffer.len() as u64) as usize;
                if len > 0 {
                    self.file.read_into(offset + bom_len, &mut buffer[..len])?;
                }
                return Ok(len);
            }
        };
        // The extra owner keeps the spool from being evicted while it is in use.
        let slot = slot.clone();
        let mut guard = slot.lock();
        loop {
            let spool = match &mut *guard {
                Some(spool) => spool,
                None => {
                    enlist(&slot);
                    guard.insert(start(&self.file)?)
                }
            };
            if spool.rest.is_none() || spool.len >= offset + buffer.len() as u64 {
                return spool.read(offset, buffer).map_err(|error| spool_error(&self.file, &error));
            }
            spool.extend(&self.file)?;
            // Lets others read what is already unpacked.
            MutexGuard::bump(&mut guard);
        }
    }

    /// The line, counted from 1, of each of these ascending offsets.
    pub fn lines(&self, offsets: &[u64]) -> Result<Vec<u64>> {
        let mut piece = vec![0; PIECE_BYTES];
        let (mut at, mut feeds, mut returns) = (0, 0, 0);
        let line_of = |&offset: &u64| {
            while at < offset {
                let piece = &mut piece[..(offset - at).min(PIECE_BYTES as u64) as usize];
                self.read(at, piece)?;
                feeds += memchr::memchr_iter(b'\n', piece).count() as u64;
                returns += memchr::memchr_iter(b'\r', piece).count() as u64;
                at += piece.len() as u64;
            }
            Ok(feeds.max(returns) + 1)
        };
        offsets.iter().map(line_of).collect()
    }

    /// Puts the file and the line before the error's message.
    pub fn locate(&self, offset: u64, error: SqlError) -> SqlError {
        let line = match self.lines(&[offset]) {
            Ok(lines) => lines[0],
            Err(error) => return error,
        };
        let message = format!("cannot read file \"{}\" at line {line}: {}", self.file.path, error.message);
        let located = SqlError::new(error.state, message);
        let located = error.detail.iter().fold(located, SqlError::detail);
        error.hint.iter().fold(located, SqlError::hint)
    }
}

/// Adds a spool to the list, and drops the oldest ones that are not in use.
fn enlist(slot: &Arc<Slot>) {
    let mut spools = SPOOLS.lock();
    spools.push_back(Arc::downgrade(slot));
    let mut excess = spools.len().saturating_sub(SPOOLS_MAX);
    spools.retain(|old| {
        let is_dropped = excess > 0
            && old.strong_count() <= 1
            && old.upgrade().is_none_or(|old| old.try_lock().map(|mut spool| *spool = None).is_some());
        excess -= usize::from(is_dropped);
        !is_dropped
    });
}

fn unpack(file: &File, compression: Option<&str>, encoding: Option<&'static Encoding>) -> Result<Spool> {
    let mut decoding = DecodeReaderBytesBuilder::new();
    decoding.encoding(encoding).utf8_passthru(true).strip_bom(true).bom_override(true);
    let packed_len = Arc::<AtomicU64>::default();
    let stream = Counted { stream: file.stream(), len: packed_len.clone() };
    let piece_bytes = if file.store.is_remote() { REMOTE_PIECE_BYTES } else { PIECE_BYTES };
    let stream = BufReader::with_capacity(piece_bytes.min(file.size() as usize), stream);
    let bytes: Box<dyn Read + Send> = match compression {
        None => Box::new(stream),
        Some("gz") => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
        Some("bz2") => Box::new(bzip2::bufread::MultiBzDecoder::new(stream)),
        Some("zst") => Box::new(zstd::Decoder::with_buffer(stream).map_err(|error| file.failure(&error))?),
        Some(_) => {
            let mut archive = zip::ZipArchive::new(BufReader::with_capacity(piece_bytes, file.stream()))
                .map_err(|error| file.failure(&error))?;
            let index = only_member(file, &archive)?;
            let member = archive.by_index(index).map_err(|error| file.failure(&error))?;
            Limit::of_text(file, member.compressed_size().min(file.size())).check(member.size())?;
            let copy = |out: &mut dyn Write| io::copy(&mut decoding.build(member), out).map(drop);
            return Spool::written(file, |out| copy(out).map_err(|error| file.failure(&error)));
        }
    };
    Ok(Spool { rest: Some(Box::new(decoding.build(bytes))), packed_len, ..Spool::new() })
}

struct Counted {
    stream: Stream,
    len: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&len| _ = self.len.fetch_add(len as u64, Relaxed))
    }
}

/// Appends to a spool, as far as the limit allows.
struct Appender<'a> {
    spool: &'a mut Spool,
    file: &'a File,
}

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spool.append(self.file, bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The name of the file in a zip archive of one.
pub fn zip_member(file: &File) -> Option<String> {
    let archive = zip::ZipArchive::new(BufReader::new(file.stream())).ok()?;
    let name = archive.file_names_raw().nth(only_member(file, &archive).ok()?)?;
    Some(String::from_utf8_lossy(name).into_owned())
}

/// Folders and the hidden files that archivers add do not count.
fn only_member(file: &File, archive: &zip::ZipArchive<impl Read + Seek>) -> Result<usize> {
    let is_data = |name: &[u8]| {
        let base = name.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        !base.is_empty() && !base.starts_with(b".")
    };
    let members: Vec<_> = archive.file_names_raw().enumerate().filter(|(_, name)| is_data(name)).collect();
    match members[..] {
        [(index, _)] => Ok(index),
        _ => Err(SqlError::unsupported(format_args!("a zip archive of {} files", members.len()))
            .hint(format!("Unpack \"{}\" into a folder, and query that.", file.path))),
    }
}

fn spool_error(file: &File, error: &io::Error) -> SqlError {
    error!(IO_ERROR, "could not unpack file \"{}\" into a temporary file: {error}", file.path)
        .hint("Set TMPDIR to a folder with room for the unpacked text.")
}

impl Spool {
    fn new() -> Self {
        let unpacked = SpooledTempFile::new(SPOOL_MEMORY_BYTES_MAX);
        Self { rest: None, unpacked, len: 0, packed_len: Arc::default(), failure: None }
    }

    fn written(file: &File, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let mut spool = Self { packed_len: Arc::new(file.size().into()), ..Self::new() };
        let mut out = BufWriter::with_capacity(PIECE_BYTES, Appender { spool: &mut spool, file });
        write(&mut out)?;
        out.flush().map_err(|error| file.failure(&error))?;
        drop(out);
        Ok(spool)
    }

    fn append(&mut self, file: &File, piece: &[u8]) -> Result<()> {
        Limit::of_text(file, self.packed_len.load(Relaxed)).check(self.len + piece.len() as u64)?;
        let appended = self.unpacked.seek(SeekFrom::End(0)).and_then(|_| self.unpacked.write_all(piece));
        appended.map_err(|error| spool_error(file, &error))?;
        self.len += piece.len() as u64;
        Ok(())
    }

    fn extend(&mut self, file: &File) -> Result<()> {
        if self.failure.is_none() {
            self.failure = self.unpack_piece(file).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn unpack_piece(&mut self, file: &File) -> Result<()> {
        let Some(rest) = &mut self.rest else { return Ok(()) };
        let mut piece = Vec::with_capacity(PIECE_BYTES);
        rest.take(PIECE_BYTES as u64).read_to_end(&mut piece).map_err(|error| file.failure(&error))?;
        self.append(file, &piece)?;
        if piece.len() < PIECE_BYTES {
            self.rest = None;
        }
        Ok(())
    }

    fn read(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.unpacked.seek(SeekFrom::Start(offset))?;
        self.unpacked.read_exact(&mut buffer[..len])?;
        Ok(len)
    }
}
