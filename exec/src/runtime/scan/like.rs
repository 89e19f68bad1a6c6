//! `LIKE` over many strings at once. One search through their buffer for the pattern's longest literal rules out
//! most of them, at a fraction of the cost of starting a search in each.

use memchr::memmem::Finder;
use wimble_sql::pattern::Like;

use crate::runtime::view::View;

/// How far past a string one search looks.
const SEARCHED_BYTES: usize = 8 << 10;
/// A shorter literal is found too often to rule much out.
const LITERAL_BYTES_MIN: usize = 3;

pub struct Pattern {
    like: Like,
    literal: Option<Finder<'static>>,
    /// False for `NOT LIKE`.
    pub wanted: bool,
}

impl Pattern {
    pub fn new(like: Like, wanted: bool) -> Self {
        let literal = like.searched_piece().filter(|piece| piece.len() >= LITERAL_BYTES_MIN);
        Self { literal: literal.map(|piece| Finder::new(piece).into_owned()), like, wanted }
    }

    #[inline]
    pub fn passes(&self, text: &[u8]) -> bool {
        self.like.matches(text) == self.wanted
    }

    /// Tests views into `data`. It is quick if they come in the buffer's order, and right in any.
    #[inline]
    pub fn tester<'a>(&'a self, data: &'a [u8]) -> impl FnMut(&u128) -> bool + 'a {
        // The literal starts nowhere in this range.
        let mut clear = 0..0;
        move |view| {
            let (start, len) = ((*view >> 96) as usize, *view as u32 as usize);
            if let Some(literal) = self.literal.as_ref().filter(|_| len > View::INLINE_BYTES) {
                let starts_end = (start + len + 1).saturating_sub(literal.needle().len());
                if start < clear.start || start > clear.end {
                    let window = &data[start..data.len().min(start + len + SEARCHED_BYTES)];
                    clear = start
                        ..start
                            + literal.find(window).unwrap_or((window.len() + 1).saturating_sub(literal.needle().len()));
                }
                if starts_end <= clear.end {
                    return !self.wanted;
                }
            }
            self.passes(View::arrow_bytes(view, data))
        }
    }
}
