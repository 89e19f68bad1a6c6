//! Writes rows to new files. Runs of rows are encoded on the pool, and appended in the order that they came in.

pub mod cells;
mod columns;
pub mod parquet;
mod scanned;
mod text;

use std::collections::VecDeque;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use foldhash::quality::FixedState;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use wimble_sql::{Datum, Field, Result, SqlError, SqlState, Type, bail, error, nested};

pub use self::parquet::COMPRESSIONS;
pub use self::scanned::Scanned;
use crate::faults::{Faults, Point};
use crate::pool::Counted;

/// The rows to give a writer at a time, which become a row group.
pub const RUN_ROWS: usize = 122_880;

/// Files that one statement may write. Each has an encoder in memory while a run of rows is cut among them.
const PARTITIONS_MAX: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Parquet,
    Json,
    Csv,
    Tsv,
    Psv,
}

impl FileFormat {
    pub const ALL: [Self; 5] = [Self::Parquet, Self::Json, Self::Csv, Self::Tsv, Self::Psv];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Psv => "psv",
        }
    }

    pub fn delimiter(self) -> Option<u8> {
        match self {
            Self::Parquet | Self::Json => None,
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Psv => Some(b'|'),
        }
    }
}

/// How a table's rows are laid out in files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub format: FileFormat,
    /// One of [`COMPRESSIONS`].
    pub compression: String,
    /// The places of the columns whose values have a file each.
    pub partition_by: Vec<usize>,
}

/// The plain type that a file gives values of this one as. Both are held alike.
pub fn plain_type(ty: &Type) -> Type {
    match ty {
        Type::Varchar(_) | Type::Char(_) | Type::Name | Type::InternalChar | Type::Drifted => Type::Text,
        Type::Oid | Type::Reg(_) => Type::Int8,
        Type::Array(element) => Type::array(plain_type(element)),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Field::new(&field.name, plain_type(&field.ty))).collect())
        }
        other => other.clone(),
    }
}

pub type TakeRow<'a> = dyn FnMut(&[Datum]) -> Result<()> + 'a;

/// A run of rows, which are made on the thread that encodes them.
pub trait Rows: Send {
    fn each(&self, take: &mut TakeRow) -> Result<()>;
}

/// A file that is whole and on the disk.
pub struct Written<F> {
    pub file: F,
    pub rows: u64,
    pub bytes: u64,
    /// A hash of the values that its rows share, if there are partitions.
    pub partition: Option<u64>,
}

pub type CreateFile<'a, F> = Box<dyn Fn() -> Result<F> + 'a>;

/// `F` is an empty file that the caller made, and that it removes if writing fails.
pub struct TableWriter<'a, F> {
    shape: Arc<Shape>,
    create: CreateFile<'a, F>,
    faults: &'a Faults,
    encoding: VecDeque<Receiver<Result<Vec<Piece>>>>,
    outputs: Vec<Output<F>>,
    /// Each partition's place among `outputs`.
    partitions: HashMap<Vec<u8>, usize>,
}

struct Shape {
    fields: Vec<Field>,
    encoding: Encoding,
}

/// One partition's share of a run.
struct Piece {
    partition: Vec<u8>,
    rows: u64,
    encoder: Encoder,
}

enum Encoder {
    Parquet(parquet::Encoder),
    Text(text::Encoder),
}

struct Output<F> {
    written: Written<F>,
    parquet: Option<parquet::Assembler>,
}

impl<'a, F: AsRef<Path>> TableWriter<'a, F> {
    pub fn new(fields: Vec<Field>, encoding: Encoding, create: CreateFile<'a, F>, faults: &'a Faults) -> Self {
        let shape = Arc::new(Shape { fields, encoding });
        Self { shape, create, faults, encoding: VecDeque::new(), outputs: Vec::new(), partitions: HashMap::new() }
    }

    /// Blocks while every thread has a run to encode. Call it from a thread outside rayon's pool.
    pub fn push(&mut self, rows: impl Rows + 'static) -> Result<()> {
        let (shape, (sender, receiver), slice) = (self.shape.clone(), sync_channel(1), Counted::slice());
        rayon::spawn(move || {
            if let Ok(pieces) = catch_unwind(AssertUnwindSafe(|| shape.encode(&rows))) {
                drop((rows, slice));
                _ = sender.send(pieces);
            }
        });
        self.encoding.push_back(receiver);
        self.store_until(rayon::current_num_threads())
    }

    /// With no rows it gives one file, which names the columns.
    pub fn finish(mut self) -> Result<Vec<Written<F>>> {
        self.store_until(0)?;
        if self.outputs.is_empty() {
            self.output(Vec::new())?;
        }
        let finish = |Output { mut written, parquet }: Output<F>| {
            let footer = parquet.map(parquet::Assembler::finish).transpose()?.unwrap_or_default();
            written
                .append(&footer, self.faults)?
                .sync_data()
                .map_err(|error| write_error(written.file.as_ref(), &error))?;
            Ok(written)
        };
        self.outputs.into_iter().map(finish).collect()
    }

    fn store_until(&mut self, left: usize) -> Result<()> {
        while self.encoding.len() > left
            && let Some(receiver) = self.encoding.pop_front()
        {
            for piece in receiver.recv().map_err(|_| SqlError::internal("encoding rows failed unexpectedly"))?? {
                let (faults, Output { written, parquet }) = (self.faults, self.output(piece.partition)?);
                written.rows += piece.rows;
                let bytes = match piece.encoder {
                    Encoder::Parquet(encoder) => parquet.as_mut().expect("the file is Parquet").add(encoder)?,
                    Encoder::Text(encoder) => encoder.into_bytes(),
                };
                written.append(&bytes, faults)?;
            }
        }
        Ok(())
    }

    fn output(&mut self, partition: Vec<u8>) -> Result<&mut Output<F>> {
        let place = *self.partitions.entry_ref(&*partition).or_insert(self.outputs.len());
        if place == self.outputs.len() {
            check_partitions(place + 1)?;
            let Shape { fields, encoding } = &*self.shape;
            let partition = (!partition.is_empty()).then(|| FixedState::default().hash_one(&partition));
            let mut written = Written { file: (self.create)()?, rows: 0, bytes: 0, partition };
            let is_parquet = encoding.format == FileFormat::Parquet;
            if !is_parquet {
                written.append(&text::header(fields, encoding.format), self.faults)?;
            }
            let parquet = is_parquet.then(|| parquet::Assembler::new(fields)).transpose()?;
            self.outputs.push(Output { written, parquet });
        }
        Ok(&mut self.outputs[place])
    }
}

impl<F: AsRef<Path>> Written<F> {
    /// It keeps no descriptor, since there may be more partitions than a process has those.
    fn append(&mut self, bytes: &[u8], faults: &Faults) -> Result<File> {
        let path = self.file.as_ref();
        let file = faults.pass(Point::Write).and_then(|()| File::options().append(true).open(path));
        let file = file.and_then(|mut file| file.write_all(bytes).map(|()| file));
        self.bytes += bytes.len() as u64;
        file.map_err(|error| write_error(path, &error))
    }
}

impl Shape {
    fn encode(&self, rows: &dyn Rows) -> Result<Vec<Piece>> {
        let (mut pieces, mut places, mut key) = (Vec::<Piece>::new(), HashMap::<Vec<u8>, usize>::new(), Vec::new());
        let mut place = 0;
        rows.each(&mut |row| {
            key.clear();
            self.encoding.partition_by.iter().for_each(|&column| nested::push_item(&mut key, row[column]));
            if pieces.get(place).is_none_or(|piece| !key.is_empty() && piece.partition != key) {
                place = *places.entry_ref(&*key).or_insert(pieces.len());
                if place == pieces.len() {
                    check_partitions(place + 1)?;
                    pieces.push(Piece { partition: key.clone(), rows: 0, encoder: self.encoder() });
                }
            }
            pieces[place].rows += 1;
            match &mut pieces[place].encoder {
                Encoder::Parquet(encoder) => encoder.push(row),
                Encoder::Text(encoder) => encoder.push(&self.fields, row),
            }
        })?;
        for piece in &mut pieces {
            if let Encoder::Parquet(encoder) = &mut piece.encoder {
                encoder.end_group()?;
            }
        }
        Ok(pieces)
    }

    fn encoder(&self) -> Encoder {
        match self.encoding.format {
            FileFormat::Parquet => Encoder::Parquet(parquet::Encoder::new(&self.fields, &self.encoding.compression)),
            format => Encoder::Text(text::Encoder::new(format)),
        }
    }
}

fn check_partitions(count: usize) -> Result<()> {
    if count > PARTITIONS_MAX {
        bail!(PROGRAM_LIMIT_EXCEEDED, "cannot write more than {PARTITIONS_MAX} partitions in one statement");
    }
    Ok(())
}

pub fn write_error(path: &Path, error: &io::Error) -> SqlError {
    use io::ErrorKind::*;
    let message = format!("could not write \"{}\": {error}", path.display());
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => error!(DISK_FULL, "{message}").hint("Check free disk space."),
        PermissionDenied | ReadOnlyFilesystem => SqlError::new(SqlState::INSUFFICIENT_PRIVILEGE, message),
        _ => SqlError::new(SqlState::IO_ERROR, message),
    }
}
