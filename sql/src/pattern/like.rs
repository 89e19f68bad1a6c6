//! `LIKE` patterns.
//!
//! A pattern is cut at each `%` into segments of a fixed number of characters. The first must start the text and the
//! last must end it. Each one between is taken at its leftmost place, which is never worse than a later one, so
//! nothing is ever tried again.

use memchr::memmem::Finder;

use crate::{Cancel, Result, SqlError, bail, error};

/// A segment in the middle is tried at each place in the text, so its length multiplies the work.
const RETRIED_BYTES_MAX: usize = 256;
/// Each piece has a searcher of some hundred bytes.
const SYMBOLS_MAX: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Like {
    first: Segment,
    middle: Vec<Segment>,
    /// `None` if the pattern has no `%`.
    last: Option<Segment>,
    cancel: Cancel,
}

/// Literals, each after some number of `_`, and then more `_`.
#[derive(Clone, Debug, Default)]
struct Segment {
    pieces: Vec<(usize, Finder<'static>)>,
    trailing: usize,
}

impl Like {
    /// The escape character is the backslash. Once `cancel` is set, a long text may be taken not to match.
    pub fn new(pattern: &str, cancel: &Cancel) -> Result<Like> {
        if pattern.matches(['%', '_']).count() > SYMBOLS_MAX {
            return Err(too_complex(format!("The limit is {SYMBOLS_MAX} wildcards.")));
        }
        let mut segments = Vec::new();
        let mut segment = Segment::default();
        let mut literal = String::new();
        let mut chars = pattern.chars();
        while let Some(char) = chars.next() {
            match char {
                '%' => {
                    segment.push(&mut literal);
                    segments.push(std::mem::take(&mut segment));
                }
                '_' => {
                    segment.push(&mut literal);
                    segment.trailing += 1;
                }
                '\\' => match chars.next() {
                    Some(escaped) => literal.push(escaped),
                    None => bail!(INVALID_ESCAPE_SEQUENCE, "LIKE pattern must not end with escape character"),
                },
                _ => literal.push(char),
            }
        }
        segment.push(&mut literal);
        if segments.iter().skip(1).any(|middle: &Segment| middle.retried_bytes() > RETRIED_BYTES_MAX) {
            return Err(too_complex(format!(
                "Between two of \"%\", a part that has \"_\" may be {RETRIED_BYTES_MAX} bytes long."
            )));
        }
        let (mut segments, cancel) = (segments.into_iter(), cancel.clone());
        Ok(match segments.next() {
            None => Like { first: segment, middle: Vec::new(), last: None, cancel },
            Some(first) => Like { first, middle: segments.collect(), last: Some(segment), cancel },
        })
    }

    /// Whether the whole of `text`, which is UTF-8, matches.
    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        let Some(rest) = self.first.strip_start(text) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        last.strip_end(rest)
            .and_then(|rest| {
                self.middle.iter().try_fold(rest, |rest, segment| segment.after_leftmost(rest, &self.cancel))
            })
            .is_some()
    }

    /// The longest literal that every match contains, and that is not at a fixed place in it.
    pub fn searched_piece(&self) -> Option<&[u8]> {
        self.middle
            .iter()
            .flat_map(|segment| &segment.pieces)
            .map(|(_, piece)| piece.needle())
            .max_by_key(|piece| piece.len())
    }
}

fn too_complex(detail: String) -> SqlError {
    error!(STATEMENT_TOO_COMPLEX, "LIKE pattern is too complex").detail(detail)
}

impl Segment {
    /// What each try may pass again. One literal is found at the first try.
    fn retried_bytes(&self) -> usize {
        let retries = self.pieces.len() + usize::from(self.trailing > 0) > 1;
        let bytes: usize = self.pieces.iter().map(|(before, piece)| before + piece.needle().len()).sum();
        if retries { bytes + self.trailing } else { 0 }
    }

    fn push(&mut self, literal: &mut String) {
        if !literal.is_empty() {
            self.pieces.push((std::mem::take(&mut self.trailing), Finder::new(literal.as_bytes()).into_owned()));
            literal.clear();
        }
    }

    #[inline]
    fn strip_start<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.strip_pieces(&self.pieces, text)
    }

    #[inline]
    fn strip_pieces<'a>(&self, pieces: &[(usize, Finder)], mut text: &'a [u8]) -> Option<&'a [u8]> {
        for (wildcards, piece) in pieces {
            text = skip_start(text, *wildcards)?.strip_prefix(piece.needle())?;
        }
        skip_start(text, self.trailing)
    }

    #[inline]
    fn strip_end<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let mut text = skip_end(text, self.trailing)?;
        for (wildcards, piece) in self.pieces.iter().rev() {
            text = skip_end(text.strip_suffix(piece.needle())?, *wildcards)?;
        }
        Some(text)
    }

    /// What follows the first place where this segment matches.
    #[inline]
    fn after_leftmost<'a>(&self, text: &'a [u8], cancel: &Cancel) -> Option<&'a [u8]> {
        let Some(((wildcards, anchor), others)) = self.pieces.split_first() else {
            return skip_start(text, self.trailing);
        };
        let mut text = skip_start(text, *wildcards)?;
        while !cancel.is_set() {
            let found = anchor.find(text)?;
            if let Some(rest) = self.strip_pieces(others, &text[found + anchor.needle().len()..]) {
                return Some(rest);
            }
            text = &text[found + 1..];
        }
        None
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

#[inline]
fn skip_start(mut text: &[u8], characters: usize) -> Option<&[u8]> {
    for _ in 0..characters {
        let rest = text.get(1..)?;
        text = &rest[rest.iter().position(|&byte| starts_character(byte)).unwrap_or(rest.len())..];
    }
    Some(text)
}

#[inline]
fn skip_end(mut text: &[u8], characters: usize) -> Option<&[u8]> {
    for _ in 0..characters {
        text = &text[..text.iter().rposition(|&byte| starts_character(byte))?];
    }
    Some(text)
}
