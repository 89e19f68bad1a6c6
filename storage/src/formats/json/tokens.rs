//! JSON's tokens. Each function takes the start of one and gives its end, having checked all of it.

use crate::formats::limit::DEPTH_MAX;
use crate::formats::text::seen::Seen;
use crate::formats::text::window::Window;
use crate::formats::text::{FENCE, Fault, Problem};

/// Any integer of this many digits fits 64 bits.
const SHORT_DIGITS_MAX: usize = 18;

pub const VALUE: Problem = Problem::new("expected a JSON value");
pub const NEXT_ITEM: Problem = Problem::new("expected ',' or ']'");
pub const TOO_DEEP: Problem = Problem::new("expected at most 200 levels of nesting");
pub const LAST_COMMA: Problem =
    Problem::new("expected a value after the comma").hint("JSON allows no comma before a closing bracket.");
const NEXT_FIELD: Problem = Problem::new("expected ',' or '}'");
const KEY: Problem = Problem::new("expected a key in double quotes");
const COLON: Problem = Problem::new("expected ':'");
const DIGIT: Problem = Problem::new("expected a digit");
const LEADING_ZERO: Problem = Problem::new("expected a number with no leading zero");
const CLOSING_QUOTE: Problem = Problem::new("expected the string's closing quote");
const HEX_DIGITS: Problem = Problem::new("expected four hexadecimal digits after \\u");
const ESCAPE: Problem = Problem::new("expected one of \" \\ / b f n r t u after a backslash")
    .hint("To accept any character there, set the option escapeAnyChar => true.");

/// What is accepted beyond the standard.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub nan_inf: bool,
    pub escapes_any: bool,
}

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub window: Window<'a>,
    pub dialect: Dialect,
}

/// A key within its quotes, and the start of its value.
pub struct Member {
    pub key: std::ops::Range<usize>,
    pub value: usize,
}

#[inline(always)]
pub fn skip_blanks(window: &Window, mut at: usize) -> usize {
    while matches!(window.byte(at), b' ' | b'\n' | b'\r' | b'\t') {
        at += 1;
    }
    at
}

/// Passes over what may lie between records: blanks, and comments, which Drill accepts.
#[inline(always)]
pub fn skip_gap(window: &Window, mut at: usize) -> usize {
    loop {
        at = skip_blanks(window, at);
        let end: &[u8] = match window.load(at) {
            [b'/', b'/', _] | FENCE => b"\n",
            [b'/', b'*', _] => b"*/",
            _ => return at,
        };
        match memchr::memmem::find(window.rest(at + 2), end) {
            Some(len) => at += 2 + len + end.len(),
            None if window.is_last && end != b"\n" => return at,
            None => return window.len,
        }
    }
}

/// One comparison for digits and the sign, since a branch on the sign would be hard to predict.
#[inline(always)]
pub fn starts_number(byte: u8) -> bool {
    (b'-'..=b'9').contains(&byte)
}

impl Tokens<'_> {
    #[inline(always)]
    pub fn string(&self, start: usize) -> Result<usize, Fault> {
        let window = &self.window;
        let mut at = window.stops.next(start + 1);
        loop {
            match window.load(at) {
                [b'"', _] => return Ok(at + 1),
                [b'\\', b'"' | b'n'] => at += 2,
                _ => at = self.escape(at)?,
            }
            at = window.stops.next(at);
        }
    }

    fn escape(&self, at: usize) -> Result<usize, Fault> {
        match self.window.load::<6>(at) {
            [b'\\', b'\\' | b'/' | b'b' | b'f' | b'r' | b't', ..] => Ok(at + 2),
            [b'\\', b'u', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => Ok(at + 6),
            [b'\\', b'u', ..] => HEX_DIGITS.at(at),
            [b'\\', 0x20..=0xFF, ..] if self.dialect.escapes_any => Ok(at + 2),
            [b'\\', ..] => ESCAPE.at(at + 1),
            _ => CLOSING_QUOTE.at(at),
        }
    }

    #[inline(always)]
    pub fn number(&self, start: usize) -> Result<(usize, Seen), Fault> {
        let window = &self.window;
        let first = start + usize::from(window.byte(start) == b'-');
        let mut end = window.non_digits.next(first);
        let digits = end - first;
        let mut is_plain = (digits.wrapping_sub(1) < SHORT_DIGITS_MAX) & ((window.byte(first) != b'0') | (digits == 1));
        let mut seen = Seen::INT;
        if window.byte(end) == b'.' {
            let fraction = end + 1;
            end = window.non_digits.next(fraction);
            is_plain &= end > fraction;
            seen = Seen::FLOAT;
        }
        if is_plain & (window.byte(end) | 0x20 != b'e') { Ok((end, seen)) } else { self.unusual_number(start) }
    }

    #[inline(never)]
    fn unusual_number(&self, start: usize) -> Result<(usize, Seen), Fault> {
        let window = &self.window;
        let digits = |at| Some(window.non_digits.next(at)).filter(|&end| end > at).map_or_else(|| DIGIT.at(at), Ok);
        let first = start + usize::from(window.byte(start) == b'-');
        if !window.byte(first).is_ascii_digit() {
            return self.word(start);
        }
        let whole = digits(first)?;
        if window.byte(first) == b'0' && whole > first + 1 {
            return LEADING_ZERO.at(first);
        }
        let mut end = if window.byte(whole) == b'.' { digits(whole + 1)? } else { whole };
        if window.byte(end) | 0x20 == b'e' {
            end = digits(end + 1 + usize::from(matches!(window.byte(end + 1), b'+' | b'-')))?;
        }
        match end {
            _ if window.runs_out(end) => DIGIT.at(end),
            _ if end == whole => Ok((end, Seen::of_integer(window.text(start..end)))),
            _ if window.float(start..end).is_some() => Ok((end, Seen::FLOAT)),
            // Too large for a double, so it keeps its spelling.
            _ => Ok((end, Seen::FLOAT | Seen::TEXT)),
        }
    }

    #[inline(always)]
    pub fn word(&self, at: usize) -> Result<(usize, Seen), Fault> {
        match &self.window.load::<4>(at) {
            b"null" => Ok((at + 4, Seen::NOTHING)),
            b"true" => Ok((at + 4, Seen::BOOL)),
            b"fals" if self.window.byte(at + 4) == b'e' => Ok((at + 5, Seen::BOOL)),
            _ => self.not_finite(at),
        }
    }

    fn not_finite(&self, at: usize) -> Result<(usize, Seen), Fault> {
        let is_here = |word: &&str| self.dialect.nan_inf && self.window.rest(at).starts_with(word.as_bytes());
        let found = ["NaN", "Infinity", "-Infinity", "+Infinity"].into_iter().find(is_here);
        let follows_comma = || self.window.bytes(0..at).trim_ascii_end().ends_with(b",");
        let problem = || if self.window.byte(at) == b']' && follows_comma() { &LAST_COMMA } else { &VALUE };
        found.map_or_else(|| problem().at(at), |word| Ok((at + word.len(), Seen::FLOAT)))
    }

    /// The member that follows an object's opening brace or a value in it, or else the end of the object.
    #[inline(always)]
    pub fn member(&self, at: usize, is_first: bool) -> Result<Result<Member, usize>, Fault> {
        let window = &self.window;
        let at = skip_blanks(window, at + usize::from(is_first));
        let quote = match window.byte(at) {
            b'}' => return Ok(Err(at + 1)),
            _ if is_first => at,
            b',' => skip_blanks(window, at + 1),
            _ => return NEXT_FIELD.at(at),
        };
        if window.byte(quote) != b'"' {
            return if window.byte(quote) == b'}' { LAST_COMMA.at(quote) } else { KEY.at(quote) };
        }
        let end = self.string(quote)?;
        let colon = skip_blanks(window, end);
        if window.byte(colon) != b':' {
            return COLON.at(colon);
        }
        Ok(Ok(Member { key: quote + 1..end - 1, value: skip_blanks(window, colon + 1) }))
    }

    /// Calls `item` with the start of each item of an array, to get its end.
    #[inline(always)]
    pub fn items<E: From<Fault>>(
        &self,
        at: usize,
        mut item: impl FnMut(usize) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let window = &self.window;
        let mut at = skip_blanks(window, at + 1);
        if window.byte(at) == b']' {
            return Ok(at + 1);
        }
        loop {
            at = skip_blanks(window, item(at)?);
            match window.byte(at) {
                b',' => at = skip_blanks(window, at + 1),
                b']' => return Ok(at + 1),
                _ => return Ok(NEXT_ITEM.at(at)?),
            }
        }
    }

    /// Passes over any value.
    #[inline(always)]
    pub fn skip(&self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.window.byte(at) {
            b'"' => self.string(at),
            byte if starts_number(byte) => Ok(self.number(at)?.0),
            _ => self.skip_other(at, depth),
        }
    }

    fn skip_other(&self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.window.byte(at) {
            b'{' | b'[' if depth == DEPTH_MAX => TOO_DEEP.at(at),
            b'{' => self.skip_members(at, true, depth),
            b'[' => self.items(at, |at| self.skip(at, depth + 1)),
            _ => Ok(self.word(at)?.0),
        }
    }

    /// Passes over the rest of an object that lies at `depth`.
    pub fn skip_members(&self, mut at: usize, mut is_first: bool, depth: usize) -> Result<usize, Fault> {
        loop {
            match self.member(at, is_first)? {
                Ok(member) => (at, is_first) = (self.skip(member.value, depth + 1)?, false),
                Err(end) => return Ok(end),
            }
        }
    }
}
