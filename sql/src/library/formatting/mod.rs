//! PostgreSQL's chapter on formatting, `to_char` and its inverses, and Drill's functions of the same names.

mod drill;
mod moment;
mod number;

pub(crate) use moment::read_exactly;

use crate::function::Function;

pub(super) fn declare(table: &mut Vec<Function>) {
    moment::declare(table);
    number::declare(table);
    drill::declare(table);
}

/// Takes the text at the front of a template that is no pattern: one character, or a run in double quotes.
fn take_literal(template: &mut &str) -> String {
    let mut chars = template.chars();
    let mut literal = String::new();
    match chars.next() {
        Some('"') => {
            while let Some(next) = chars.next().filter(|&next| next != '"') {
                literal.push(if next == '\\' { chars.next().unwrap_or(next) } else { next });
            }
        }
        Some('\\') if chars.as_str().starts_with('"') => literal.extend(chars.next()),
        other => literal.extend(other),
    }
    *template = chars.as_str();
    literal
}

/// Takes an upper-case keyword, or its lower-case form, and tells which it was.
fn take_keyword(template: &mut &str, keyword: &str) -> Option<Case> {
    let head = template.get(..keyword.len())?;
    let case = [Case::Upper, Case::Lower].into_iter().find(|case| case.apply(keyword).eq(head.bytes()))?;
    *template = &template[keyword.len()..];
    Some(case)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Case {
    Upper,
    Lower,
    Capitalized,
}

impl Case {
    fn apply(self, word: &str) -> impl Iterator<Item = u8> {
        word.bytes().enumerate().map(move |(index, byte)| match self {
            Self::Upper => byte.to_ascii_uppercase(),
            Self::Capitalized if index == 0 => byte.to_ascii_uppercase(),
            _ => byte.to_ascii_lowercase(),
        })
    }
}

/// The `st`, `nd`, `rd` or `th` that follows these digits.
fn ordinal_suffix(digits: &[u8]) -> &'static str {
    match digits {
        [.., b'1', _] => "th",
        [.., b'1'] => "st",
        [.., b'2'] => "nd",
        [.., b'3'] => "rd",
        _ => "th",
    }
}

/// Takes the first of `words` that the text starts with, in any case, and gives its place.
fn take_word<'a>(text: &mut &str, words: impl IntoIterator<Item = &'a str>) -> Option<usize> {
    let starts = |word: &str| text.get(..word.len()).is_some_and(|head| head.eq_ignore_ascii_case(word));
    let (index, word) = words.into_iter().enumerate().find(|(_, word)| starts(word))?;
    *text = &text[word.len()..];
    Some(index)
}

/// Takes the next character if `wanted` accepts it.
fn take_if(text: &mut &str, wanted: impl FnMut(char) -> bool) -> bool {
    text.strip_prefix(wanted).map(|rest| *text = rest).is_some()
}

/// The names of months or days, whole or in three letters.
fn names(all: &'static [&'static str], whole: bool) -> impl Iterator<Item = &'static str> {
    all.iter().map(move |name| if whole { name } else { &name[..3] })
}
