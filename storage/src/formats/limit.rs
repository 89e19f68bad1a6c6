//! How far a file may unpack. A few bytes can stand for gigabytes, and a failed allocation ends the process.
//!
//! No budget covers a split while it is decoded, so its size is worked out first and compared with a [`Limit`].

use std::fmt::Display;
use std::sync::Arc;

use wimble_sql::{Result, SqlError, error};

use crate::memory::Budget;
use crate::store::File;

/// What any file may unpack to, however small it is.
const FREE_BYTES: u64 = 1 << 30;

/// Logs compress up to about 100 times, and gzip packs one repeated byte 1,000 times.
const TEXT_RATIO_MAX: u64 = 500;

/// Columns that are nearly all NULL or zero take little room in a file.
const SPLIT_RATIO_MAX: u64 = 1000;

/// A column that a file lacks still takes memory for each row of a split.
const SPLIT_ROWS_MAX: u64 = 1 << 28;

/// Levels of lists and objects, which are read, typed and written by recursion.
pub const DEPTH_MAX: usize = 200;

/// What a value is taken to need, NULL or not, besides the bytes of a string.
pub const VALUE_BYTES: u64 = 8;

const TEXT_ADVICE: &str = "If the file is sound, unpack it and query that.";
const SPLIT_ADVICE: &str =
    "Write it in smaller row groups, blocks or batches, or for JSON or CSV set the option blockSize lower.";

#[derive(Clone)]
pub struct Limit {
    path: Arc<str>,
    bytes: u64,
    advice: &'static str,
}

impl Limit {
    /// For what one split, or anything else that is read whole, holds in memory.
    pub fn of_split(file: &File, budget: &Budget) -> Self {
        let bytes = file.size().saturating_mul(SPLIT_RATIO_MAX).min(budget.limit() as u64 / 2).max(FREE_BYTES);
        Self { path: file.path.clone(), bytes, advice: SPLIT_ADVICE }
    }

    /// For the text, on disk, that so many of the file's bytes unpack to.
    pub fn of_text(file: &File, packed_bytes: u64) -> Self {
        let bytes = packed_bytes.saturating_mul(TEXT_RATIO_MAX).max(FREE_BYTES);
        Self { path: file.path.clone(), bytes, advice: TEXT_ADVICE }
    }

    pub fn at_most(&self, bytes: u64) -> Self {
        Self { bytes: self.bytes.min(bytes), ..self.clone() }
    }

    pub fn advising(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn check(&self, bytes: u64) -> Result<()> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let error = refusal(&self.path, format_args!("it unpacks past the limit of {} MiB", self.bytes >> 20));
        let rule = format!(
            "Past {} GiB, text may be {TEXT_RATIO_MAX} times its packed size, and what is read at once \
             {SPLIT_RATIO_MAX} times the file's size and half of --memory-limit.",
            FREE_BYTES >> 30
        );
        Err(error.detail(rule).hint(self.advice))
    }
}

pub fn check_rows(file: &File, rows: u64) -> Result<()> {
    if rows <= SPLIT_ROWS_MAX {
        return Ok(());
    }
    let problem = format_args!("it has more than the limit of {SPLIT_ROWS_MAX} rows in one piece");
    Err(refusal(&file.path, problem).hint(SPLIT_ADVICE))
}

pub fn refusal(path: &str, problem: impl Display) -> SqlError {
    error!(PROGRAM_LIMIT_EXCEEDED, "cannot read file \"{path}\": {problem}")
}
