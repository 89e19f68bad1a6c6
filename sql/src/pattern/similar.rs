//! Rewrites a `SIMILAR TO` pattern as a regular expression.

use crate::{Result, bail};

/// What lies between two escaped double quotes becomes the first group, for `substring`.
pub fn to_regex(pattern: &str, escape: Option<char>) -> Result<String> {
    let mut regex = String::from("^(?:");
    let mut quotes = 0;
    let mut bracket_depth = 0;
    // The number of members seen in a bracket expression, or -1 while `^` could still negate it.
    let mut members = 0;
    let mut chars = pattern.chars();
    while let Some(char) = chars.next() {
        if Some(char) == escape {
            match chars.next() {
                Some('"') if bracket_depth == 0 => {
                    regex.push_str(match quotes {
                        0 => "){1,1}?(",
                        1 => "){1,1}(?:",
                        _ => bail!(
                            INVALID_USE_OF_ESCAPE_CHARACTER,
                            "SQL regular expression may not contain more than two escape-double-quote separators"
                        ),
                    });
                    quotes += 1;
                }
                Some(escaped) => {
                    regex.extend(['\\', escaped]);
                    members = 1;
                }
                None => {}
            }
        } else if bracket_depth > 0 {
            if char == '\\' {
                regex.push('\\');
            }
            regex.push(char);
            match char {
                ']' if members > 0 => bracket_depth -= 1,
                '[' => (bracket_depth, members) = (bracket_depth + 1, 1),
                '^' if members < 0 => members = 0,
                _ => members = 1,
            }
        } else {
            match char {
                '[' => {
                    regex.push('[');
                    (bracket_depth, members) = (1, -1);
                }
                '%' => regex.push_str(".*"),
                '_' => regex.push('.'),
                '(' => regex.push_str("(?:"),
                '\\' | '.' | '^' | '$' => regex.extend(['\\', char]),
                _ => regex.push(char),
            }
        }
    }
    Ok(regex + ")$")
}
