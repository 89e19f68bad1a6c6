//! What the text formats share: one parallel pass that finds a file's types and fills the cache.
//!
//! A [`source::Text`] gives a file's UTF-8 at any offset. [`survey`] cuts it into splits and has [`scan`] read each,
//! a [`window::Window`] at a time. The format's [`Syntax`] takes records apart and notes what it sees in a tree of
//! [`shape::Node`]s, with the place of each value that is wanted. Those values are decoded while the window is still
//! in the processor's cache. Columns that are wanted later take the same way, from the splits' known boundaries.

mod capture;
pub mod marks;
pub mod reader;
mod scan;
pub mod seen;
pub mod shape;
pub mod source;
mod survey;
pub mod window;

use std::ops::Range;

use wimble_sql::{Arena, Datum, Env, Result, SqlError, Type, error};

use self::marks::Alphabet;
use self::seen::Seen;
use self::shape::Node;
use self::window::Window;
use crate::options::{Hints, Options};

/// Gives splits of 50,000 to 500,000 ordinary rows.
const SPLIT_BYTES: u64 = 16 << 20;

/// What [`Syntax::scan_bulk`] looks at in one go. It fits a first-level cache, and places in it fit 16 bits.
pub const BULK_BYTES: usize = 16 << 10;

/// The grammar of one file. A record's start is all that is needed to read on from it.
pub trait Syntax: Send + Sync + 'static {
    /// The option that has bad records skipped.
    const SKIP_OPTION: &str;
    /// The first byte of a value that is NULL, and of no other.
    const NULL_START: Option<u8> = None;

    /// What `scan_bulk` keeps while it fills one tree.
    type BulkState: Default;

    fn alphabet(&self) -> Alphabet;

    /// Where the first record starts.
    fn start(&self) -> u64;

    /// The columns that are known before any record is read.
    fn root(&self, hints: &Hints) -> Node;

    /// Reads the record at `at` into the tree, as the row `row`.
    fn scan(&self, window: &Window, at: usize, root: &mut Node, row: u32, hints: &Hints) -> Result<Step, Fault>;

    /// Does what `scan` would for as many of the records that start within `span` as a quicker way can take.
    fn scan_bulk(
        &self,
        state: &mut Self::BulkState,
        window: &Window,
        span: Range<usize>,
        root: &mut Node,
        row: u32,
        hints: &Hints,
    ) -> Bulk;

    /// Where the next record starts. It fails wherever `scan` would.
    fn check(&self, window: &Window, at: usize) -> Result<usize, Fault>;

    /// Where to go on after the bad record at `at`, if there is such a place in the window.
    fn resume(&self, window: &Window, at: usize) -> Option<usize>;

    /// The likely start of the first record after the window's first byte. A wrong guess costs only time.
    fn guess(&self, window: &Window) -> Option<usize>;

    /// The quick way to a value of class `Int`. This and the next two give `None` for what they leave to `decode`.
    fn int(&self, window: &Window, span: Range<usize>, ty: &Type) -> Option<i64>;

    fn float(&self, window: &Window, span: Range<usize>, reading: &Reading) -> Option<f64>;

    /// Where a string lies, if it needs no unescaping.
    fn verbatim(&self, window: &Window, span: Range<usize>) -> Option<Range<usize>>;

    /// Gives the value that `scan` found at `span`. What does not lie in the window is built in `out`.
    fn decode<'a>(
        &self,
        window: &Window<'a>,
        span: Range<usize>,
        reading: &Reading,
        out: &'a mut Vec<u8>,
        decoder: &'a mut Decoder,
    ) -> Result<Datum<'a>>;

    /// Revises the columns once every record has been seen.
    fn settle(&self, _root: &mut Node) {}

    /// Whether the column is only an artefact of how the file was written, and so is left out.
    fn is_filler(&self, _column: &Node) -> bool {
        false
    }

    /// What each statement that reads the file should be told, given the end of its text.
    fn notices(&self, _ending: &str) -> Vec<String> {
        Vec::new()
    }
}

pub struct Bulk {
    /// Where the first record that was not taken starts.
    pub next: usize,
    pub rows: usize,
    /// Whether it was quicker than a record at a time would have been.
    pub was_worthwhile: bool,
}

pub struct Step {
    /// Where the next record starts.
    pub next: usize,
    /// False for a blank line or a comment.
    pub is_row: bool,
}

/// A record that breaks the grammar or, near the end of a window, one that may only be cut short.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub at: usize,
    pub problem: &'static Problem,
}

#[derive(Debug)]
pub struct Problem {
    pub message: &'static str,
    pub hint: Option<&'static str>,
}

impl Problem {
    pub const fn new(message: &'static str) -> Self {
        Self { message, hint: None }
    }

    pub const fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    #[cold]
    pub fn at<T>(&'static self, at: usize) -> Result<T, Fault> {
        Err(Fault { at, problem: self })
    }
}

/// Starts the lines around text that was copied from Markdown.
pub const FENCE: [u8; 3] = *b"```";

pub const NOT_UTF8: Problem = Problem::new("expected UTF-8 text")
    .hint("Name the file's encoding, as in table(\"name\"(encoding => 'windows-1252')).");

/// How to turn a column's text into values.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub ty: Type,
    /// See [`Seen::conventions`].
    pub conventions: Seen,
}

/// Memory that decoding reuses from one value to the next.
#[derive(Default)]
pub struct Decoder {
    pub buffers: Vec<Vec<u8>>,
    pub spans: Vec<Range<usize>>,
    arena: Arena,
    env: Env,
}

impl Decoder {
    /// Reads text as PostgreSQL does, for the types that have no quicker way.
    pub fn parse<'a>(&'a mut self, ty: &Type, text: &str) -> Result<Datum<'a>> {
        self.arena.reset();
        wimble_sql::io::parse_text(ty, self.arena.alloc_str(text), &self.env, &self.arena)
    }
}

/// The options that mean the same in every text format.
#[derive(Clone, Copy)]
pub struct Rules {
    pub all_text: bool,
    pub numbers_as_double: bool,
    pub skips_bad_records: bool,
    pub split_bytes: u64,
}

impl Rules {
    pub fn new<S: Syntax>(options: &Options) -> Result<Self> {
        let parse = |text: &str| text.parse().ok().filter(|bytes| (1..=SPLIT_BYTES * 16).contains(bytes));
        let split_bytes = options.get("blockSize").map_or(Some(SPLIT_BYTES), parse);
        Ok(Self {
            all_text: options.flag("allTextMode")?.unwrap_or(false),
            numbers_as_double: options.flag("readNumbersAsDouble")?.unwrap_or(false),
            skips_bad_records: options.flag(S::SKIP_OPTION)?.unwrap_or(false),
            split_bytes: split_bytes.ok_or_else(|| invalid_option("blockSize", "a number of bytes up to 256 MiB"))?,
        })
    }
}

pub fn invalid_option(name: &str, requirement: &str) -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "option \"{name}\" requires {requirement}")
}
