//! The first pass over a file: its types, its splits, and chunks of the columns that the statement names.
//!
//! The text is cut at fixed offsets, and a split is the records that start between two of them. A thread that cannot
//! yet know where its split's first record starts makes a guess.
//!
//! Invariant: a split counts only if it starts exactly where the one before it ended. If not, it is read again from
//! there, so neither the rows nor the errors depend on a guess.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wimble_sql::{Field, Result, SqlError};

use super::scan::{Failure, LISTED_ROWS_MAX, Scanned, Scanner};
use super::seen::Seen;
use super::shape::Node;
use super::{Reading, Syntax};
use crate::chunk::Chunk;
use crate::formats::{Column, Opening, SkippedRow};
use crate::memory::Reservation;
use crate::options::Hints;
use crate::pool::{self, Turn};

/// A preview reads on in steps of this size until it has its rows.
const PREVIEW_SPLIT_BYTES: u64 = 1 << 20;

/// A compressed file is taken to unpack to at most this many times its size, to decide how many threads it gets.
const UNPACKED_RATIO: u64 = 32;

/// Enough for the last row of a report.
const ENDING_BYTES: u64 = 1 << 10;

/// What is learned about a file, and kept in the state folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    pub fields: Vec<Field>,
    /// For each field.
    pub conventions: Vec<Seen>,
    /// Whether the records have too many distinct keys to be columns. There are no fields then.
    pub is_map: bool,
    pub is_partial: bool,
    /// How many columns the syntax knew beforehand, which tells apart the ways that one file may be read.
    pub known_columns: usize,
    pub ranges: Vec<Range<u64>>,
    pub rows: Vec<usize>,
    pub notices: Vec<String>,
    pub skipped_count: usize,
    pub skipped: Vec<SkippedRow>,
}

impl Survey {
    /// Change it whenever a file could get another survey than before.
    pub const LAYOUT: u32 = 4;
}

struct Built {
    path: Vec<String>,
    reading: Reading,
    chunk: Chunk,
    memory: Reservation,
}

struct Part {
    start: u64,
    root: Node,
    scanned: Result<Scanned, Failure>,
    built: Vec<Built>,
}

struct Progress {
    /// The number of splits that threads have taken, and of those that count.
    taken: u64,
    merged: u64,
    /// Where the last split that counts ended.
    end: u64,
    /// Splits that are done, or had no start to guess, and wait for those before them.
    waiting: BTreeMap<u64, Option<Part>>,
    is_over: bool,
    error: Option<SqlError>,
    root: Node,
    survey: Survey,
    built: Vec<(usize, Built)>,
}

struct Pass<'a, S> {
    scanner: &'a Scanner<S>,
    opening: &'a Opening<'a>,
    split_bytes: u64,
    progress: Mutex<Progress>,
}

pub fn survey<S: Syntax>(scanner: &Scanner<S>, opening: &Opening) -> Result<Survey> {
    let Scanner { text, syntax, rules, .. } = scanner;
    let progress = Progress {
        taken: 0,
        merged: 0,
        end: syntax.start(),
        waiting: BTreeMap::new(),
        is_over: false,
        error: None,
        root: Node::root(),
        survey: Survey::default(),
        built: Vec::new(),
    };
    let is_preview = opening.preview_rows.is_some();
    let split_bytes = if is_preview { rules.split_bytes.min(PREVIEW_SPLIT_BYTES) } else { rules.split_bytes };
    let pass = Pass { scanner, opening, split_bytes, progress: Mutex::new(progress) };
    let len = text.known_len().unwrap_or(text.file.size().saturating_mul(UNPACKED_RATIO));
    pool::take_turns(if is_preview { 1 } else { len.div_ceil(split_bytes) as usize }, |turn| pass.work(turn));

    let Progress { error, end, mut root, mut survey, built, .. } = pass.progress.into_inner();
    error.map_or(Ok(()), Err)?;
    syntax.settle(&mut root);
    for (split, Built { path, reading, chunk, memory }) in built {
        if root.descend(&path).is_some_and(|node| node.reading(rules) == reading) {
            opening.keep(split, Column { path, ty: reading.ty }, chunk, memory);
        }
    }
    root.fields.retain(|field| !syntax.is_filler(field));
    survey.fields = root.field_types(rules);
    survey.conventions = root.fields.iter().map(|field| field.seen.conventions()).collect();
    survey.known_columns = syntax.root(&Hints::default()).fields.len();
    survey.is_map = root.seen.has(Seen::MAP);
    let mut ending = vec![0; if survey.is_partial { 0 } else { end.min(ENDING_BYTES) as usize }];
    text.read(end - ending.len() as u64, &mut ending)?;
    survey.notices = syntax.notices(&String::from_utf8_lossy(&ending));
    if !survey.skipped.is_empty() {
        let lines = text.lines(&survey.skipped.iter().map(|row| row.line).collect::<Vec<_>>())?;
        survey.skipped.iter_mut().zip(lines).for_each(|(row, line)| row.line = line);
    }
    Ok(survey)
}

impl<S: Syntax> Pass<'_, S> {
    /// Gives whether this thread has nothing more to do.
    fn work(&self, turn: &Turn) -> bool {
        let mut progress = self.progress.lock();
        while !progress.is_over {
            if let Err(error) = self.opening.cancel.check() {
                (progress.is_over, progress.error) = (true, Some(error));
                return true;
            }
            let index = progress.taken;
            progress.taken += 1;
            let known = (progress.merged == index).then_some(progress.end);
            drop(progress);
            let start = known.or_else(|| self.scanner.guess(self.boundary(index)));
            let part = start.map(|start| self.read(index, start, known.is_none()));
            progress = self.progress.lock();
            progress.waiting.insert(index, part);
            self.merge_waiting(&mut progress);
            if start.is_none() && progress.merged <= index && self.is_past_end(index) {
                return true;
            }
            if turn.is_over() {
                return progress.is_over;
            }
        }
        true
    }

    fn boundary(&self, index: u64) -> u64 {
        self.scanner.syntax.start() + index * self.split_bytes
    }

    fn is_past_end(&self, index: u64) -> bool {
        self.scanner.text.read(self.boundary(index), &mut [0]) != Ok(1)
    }

    fn read(&self, index: u64, start: u64, is_guessed: bool) -> Part {
        // A statement that wants only the first rows has no use for chunks of the rest.
        let is_wanted = self.opening.has_room() && (index == 0 || self.opening.hints.preview_rows.is_none());
        let hints = if is_wanted { self.opening.hints } else { &Hints::default() };
        let mut root = self.scanner.syntax.root(hints);
        let scanned = self.scanner.scan(start..self.boundary(index + 1), is_guessed, &mut root, hints);
        let mut built = Vec::new();
        if let Ok(scanned) = &scanned {
            self.collect(&mut root, &mut Vec::new(), scanned.rows, &mut built);
        }
        Part { start, root, scanned, built }
    }

    fn collect(&self, parent: &mut Node, path: &mut Vec<String>, rows: usize, built: &mut Vec<Built>) {
        for node in &mut parent.fields {
            let Some(capture) = node.capture.take() else { continue };
            path.push(node.name.clone());
            if let Some((reading, chunk)) = capture.finish(rows)
                && let Ok(memory) = self.opening.budget.reserve(chunk.memory())
            {
                built.push(Built { path: path.clone(), reading, chunk, memory });
            }
            self.collect(node, path, rows, built);
            path.pop();
        }
    }

    fn merge_waiting(&self, progress: &mut Progress) {
        while !progress.is_over
            && let Some(part) = progress.waiting.remove(&progress.merged)
        {
            let part = part.filter(|part| part.start == progress.end && part.scanned.is_ok());
            let part = part.unwrap_or_else(|| self.read(progress.merged, progress.end, false));
            progress.merged += 1;
            match part.scanned {
                Ok(scanned) => self.merge(progress, part.root, scanned, part.built),
                Err(failure) => (progress.is_over, progress.error) = (true, Some(failure.locate(&self.scanner.text))),
            }
        }
    }

    fn merge(&self, progress: &mut Progress, root: Node, scanned: Scanned, built: Vec<Built>) {
        let survey = &mut progress.survey;
        if scanned.rows > 0 {
            progress.built.extend(built.into_iter().map(|built| (survey.rows.len(), built)));
            survey.ranges.push(progress.end..scanned.end);
            survey.rows.push(scanned.rows);
        }
        survey.skipped_count += scanned.skipped_count;
        survey.skipped.extend(scanned.skipped.into_iter().take(LISTED_ROWS_MAX - survey.skipped.len()));
        let has_enough =
            self.opening.preview_rows.is_some_and(|enough| survey.rows.iter().sum::<usize>() >= enough.max(1));
        survey.is_partial = has_enough && !scanned.reached_end_of_file;
        progress.root.absorb(root);
        progress.end = scanned.end;
        progress.is_over = has_enough || scanned.reached_end_of_file || progress.root.seen.has(Seen::MAP);
    }
}
