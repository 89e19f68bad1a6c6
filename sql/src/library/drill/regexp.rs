//! Drill's regular expressions, which are Java's: the first branch that matches wins, and groups are `$1`.

use std::cell::Ref;

use fancy_regex::Regex;

use crate::Type::{Bool, Text};
use crate::function::{Call, Function};

use crate::{Datum, Dialect, Result, SqlError, bail, error};

pub(super) fn declare(table: &mut Vec<Function>) {
    table.extend([
        Function::scalar("regexp_matches", [Text, Text], Bool, "Whether the whole string matches.", |call| {
            let regex = call.memo.get(call.text(1), || {
                // A pattern with a stray parenthesis would be sound inside the group.
                Regex::new(call.text(1)).and_then(|_| Regex::new(&format!(r"\A(?:{})\z", call.text(1)))).map_err(failed)
            })?;
            Ok(regex.is_match(call.text(0)).map_err(failed)?.into())
        })
        .only_in(Dialect::Drill),
        Function::scalar("regexp_replace", [Text, Text, Text], Text, "Replaces every match. Groups are `$1`.", replace)
            .only_in(Dialect::Drill),
    ]);
}

fn failed(error: fancy_regex::Error) -> SqlError {
    error!(INVALID_REGULAR_EXPRESSION, "invalid regular expression: {error}")
}

fn compile<'a>(call: &Call<'a>, pattern: &str) -> Result<Ref<'a, Regex>> {
    call.memo.get(pattern, || Regex::new(pattern).map_err(failed))
}

pub(super) fn is_found(call: &Call, pattern: &str, text: &str) -> Result<bool> {
    compile(call, pattern)?.is_match(text).map_err(failed)
}

fn replace<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (text, regex) = (call.text(0), compile(call, call.text(1))?);
    let (mut replaced, mut copied) = (String::new(), 0);
    for groups in regex.captures_iter(text) {
        let groups = groups.map_err(failed)?;
        let whole = groups.get(0).expect("a match has a group 0").range();
        replaced.push_str(&text[copied..whole.start]);
        copied = whole.end;
        let mut chars = call.text(2).chars().peekable();
        while let Some(char) = chars.next() {
            if char != '$' {
                replaced.extend(if char == '\\' { chars.next() } else { Some(char) });
                continue;
            }
            let group = if chars.next_if_eq(&'{').is_some() {
                groups.name(&chars.by_ref().take_while(|char| *char != '}').collect::<String>())
            } else {
                // The number takes as many digits as still name a group.
                let mut number = None;
                while let Some(digit) = chars.peek().and_then(|char| char.to_digit(10))
                    && let longer = number.unwrap_or(0) * 10 + digit as usize
                    && longer < groups.len()
                {
                    number = Some(longer);
                    chars.next();
                }
                let Some(number) = number else {
                    bail!(INVALID_REGULAR_EXPRESSION, "invalid group reference in replacement \"{}\"", call.text(2))
                };
                groups.get(number)
            };
            replaced.push_str(group.map_or("", |group| group.as_str()));
            crate::check_size(replaced.len())?;
        }
        crate::check_size(replaced.len())?;
    }
    replaced.push_str(&text[copied..]);
    Ok(call.new_text(&replaced))
}
