//! Character classes, as the locale C.UTF-8 defines them.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use crate::pattern::case;

/// Digits of other scripts count as letters, since `digit` may hold only ten.
const ALNUM: &str = r"\p{Alphabetic}\p{Nd}";
/// Spaces that forbid a line break are not white space.
const SPACE: &str = r"[\s--[\x85\xA0\u{2007}\u{202F}]]";
const PRINT: &str = r"[^\p{Cc}\p{Cn}\u{2028}\u{2029}]";

/// The class that `[:name:]` stands for.
pub fn named(name: &str, ignore_case: bool) -> Option<ClassUnicode> {
    let members = match name {
        "lower" | "upper" if ignore_case => return named("alpha", false),
        "alnum" => ALNUM,
        "alpha" => &format!("[{ALNUM}]--[0-9]"),
        "ascii" => r"\x00-\x7F",
        "blank" => r" \t",
        "cntrl" => r"\p{Cc}",
        "digit" => "0-9",
        "graph" => &format!("{PRINT}--{SPACE}"),
        "lower" => r"\p{Lowercase}",
        "print" => PRINT,
        "punct" => &format!("{PRINT}--[{SPACE}{ALNUM}]"),
        "space" => SPACE,
        "upper" => r"\p{Uppercase}\p{Lt}",
        "word" => &format!("{ALNUM}_"),
        "xdigit" => "0-9A-Fa-f",
        _ => return None,
    };
    match regex_syntax::parse(&format!("[{members}]")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        _ => None,
    }
}

/// The class that `\d`, `\s`, `\w` or their capitals stand for.
pub fn shorthand(letter: char) -> Option<ClassUnicode> {
    let name = match letter.to_ascii_lowercase() {
        'd' => "digit",
        's' => "space",
        'w' => "word",
        _ => return None,
    };
    let mut class = named(name, false)?;
    if letter.is_ascii_uppercase() {
        class.negate();
    }
    Some(class)
}

/// Each character that has another case, with that case, in order. A wide range has few of them.
static OTHER_CASES: LazyLock<Vec<(char, char)>> = LazyLock::new(|| {
    /// No later character has a case.
    const CASED_MAX: char = '\u{1E943}';
    let cases = ('A'..=CASED_MAX).flat_map(|char| [(char, case::lower(char)), (char, case::upper(char))]);
    cases.filter(|(char, other)| char != other).collect()
});

pub fn range(first: char, last: char, ignore_case: bool) -> ClassUnicode {
    let mut ranges = vec![ClassUnicodeRange::new(first, last)];
    if ignore_case {
        let later = &OTHER_CASES[OTHER_CASES.partition_point(|&(char, _)| char < first)..];
        let cases = later.iter().take_while(|&&(char, _)| char <= last).map(|&(_, other)| other);
        ranges
            .extend(cases.filter(|char| !(first..=last).contains(char)).map(|char| ClassUnicodeRange::new(char, char)));
    }
    ClassUnicode::new(ranges)
}

pub fn contains(ranges: &[ClassUnicodeRange], char: char) -> bool {
    ranges.get(ranges.partition_point(|range| range.end() < char)).is_some_and(|range| range.start() <= char)
}

pub fn is_word(char: char) -> bool {
    static WORD: LazyLock<ClassUnicode> = LazyLock::new(|| shorthand('w').expect("`\\w` is a class"));
    if char.is_ascii() { char.is_ascii_alphanumeric() || char == '_' } else { contains(WORD.ranges(), char) }
}
