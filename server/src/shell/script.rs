//! Cuts text into statements and commands as it arrives. Unlike the parser's, this lexer takes any text, finished or not.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Space,
    Comment,
    String,
    QuotedName,
    Word,
    Number,
    /// From a backslash to the end of its line.
    Command,
    Symbol,
}

/// The first token's kind and length, and whether it has ended. Only a string, a name or a comment may not have.
fn first_token(text: &str) -> (Token, usize, bool) {
    let run = |holds: fn(char) -> bool| text.find(|c| !holds(c)).unwrap_or(text.len());
    let open = |token, length: Option<usize>| (token, length.unwrap_or(text.len()), length.is_some());
    match text.as_bytes() {
        [b'-', b'-', ..] => (Token::Comment, run(|c| c != '\n'), true),
        [b'/', b'*', ..] => open(Token::Comment, comment_length(text)),
        [b'\\', ..] => (Token::Command, run(|c| c != '\n'), true),
        // A doubled quote reads as two strings, which is as good.
        [b'\'', ..] => open(Token::String, text[1..].find('\'').map(|end| end + 2)),
        [b'e' | b'E', b'\'', ..] => open(Token::String, escape_string_length(text.as_bytes())),
        [quote @ (b'"' | b'`'), ..] => open(Token::QuotedName, text[1..].find(char::from(*quote)).map(|end| end + 2)),
        [b'$', ..] if let Some(tag) = dollar_tag(text) => {
            open(Token::String, text[tag.len()..].find(tag).map(|end| end + 2 * tag.len()))
        }
        [b'0'..=b'9', ..] => (Token::Number, run(|c| c.is_ascii_alphanumeric() || c == '.' || c == '_'), true),
        _ if text.starts_with(starts_word) => (Token::Word, run(|c| continues_word(c) || c == '$'), true),
        [first, ..] if first.is_ascii_whitespace() => (Token::Space, run(|c| c.is_ascii_whitespace()), true),
        _ => (Token::Symbol, 1, true),
    }
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
}

fn continues_word(c: char) -> bool {
    starts_word(c) || c.is_ascii_digit()
}

fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + text[1..].find(|c| !continues_word(c))?;
    (text[end..].starts_with('$') && !text[1..].starts_with(|c: char| c.is_ascii_digit())).then(|| &text[..=end])
}

fn comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

fn escape_string_length(text: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        at += match text.get(at..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => 2,
            [b'\'', ..] => return Some(at + 1),
            _ => 1,
        };
    }
}

pub fn tokens(text: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (token, length, _) = first_token(text.get(at..).filter(|rest| !rest.is_empty())?);
        at += length;
        Some((token, at - length..at))
    })
}

pub enum Piece {
    /// With the number of its first line.
    Statement(String, usize),
    Command(String),
}

#[derive(Default)]
pub struct Splitter {
    text: String,
    /// How much of it is whole tokens that have been looked at.
    scanned: usize,
    /// Where the statement that is being read starts, with that line's number.
    start: Option<(usize, usize)>,
    /// Those that are before `scanned`.
    line_breaks: usize,
    follows_begin: bool,
    /// Within `BEGIN ATOMIC`, how many `END`s are due.
    depth: usize,
}

impl Splitter {
    /// Takes whole lines, with their line breaks.
    pub fn push(&mut self, lines: &str) {
        if self.start.is_none() {
            self.text.drain(..std::mem::take(&mut self.scanned));
        }
        self.text += lines;
    }

    /// Counts lines of the input that were data.
    pub fn skip_lines(&mut self, count: usize) {
        self.line_breaks += count;
    }

    pub fn line(&self) -> usize {
        self.line_breaks + 1
    }

    pub fn next_piece(&mut self) -> Option<Piece> {
        while self.scanned < self.text.len() {
            let (at, rest) = (self.scanned, &self.text[self.scanned..]);
            let (token, length, has_ended) = match first_token(rest) {
                // Drill's shell starts its commands so.
                _ if rest.starts_with('!') && self.start.is_none() => (Token::Command, rest.find('\n')?, true),
                other => other,
            };
            let (text, line) = (&rest[..length], self.line());
            if token == Token::Command {
                return Some(Piece::Command(self.text.drain(at..at + length).collect()));
            }
            if !matches!(token, Token::Space | Token::Comment) || !has_ended {
                self.start.get_or_insert((at, line));
            }
            if !has_ended {
                return None;
            }
            self.line_breaks += text.matches('\n').count();
            self.scanned += length;
            if !matches!(token, Token::Space | Token::Comment) {
                let is = |word| text.eq_ignore_ascii_case(word);
                let opens = is("atomic") && self.follows_begin || is("case") && self.depth > 0;
                self.depth = (self.depth + usize::from(opens)).saturating_sub(is("end").into());
                self.follows_begin = is("begin");
            }
            if text == ";" && self.depth == 0 {
                return self.take_statement(self.scanned);
            }
        }
        None
    }

    pub fn is_within_statement(&self) -> bool {
        self.start.is_some()
    }

    /// What has been read of a statement, as if it ended here.
    pub fn take_unfinished(&mut self) -> Option<Piece> {
        self.take_statement(self.scanned)
    }

    /// At the end of the input, the last statement needs no semicolon.
    pub fn finish(&mut self) -> Option<Piece> {
        self.take_statement(self.text.len())
    }

    fn take_statement(&mut self, end: usize) -> Option<Piece> {
        let (start, line) = self.start.take()?;
        (self.scanned, self.depth) = (end, 0);
        Some(Piece::Statement(self.text[start..end].trim_end().into(), line))
    }
}
