//! The operators and functions that take a regular expression.

use std::cell::Ref;
use std::ops::Range;

use super::like::escape_character;
use super::{append, char_count, check_size, split_after};
use crate::Type::{Bool, Char, Int4, Text};
use crate::function::{Call, Function, Kernel, Rows};
use crate::nested::ArrayBuilder;
use crate::pattern::regex::{Flags, Match, Regex};
use crate::pattern::similar;
use crate::{Datum, Result, Type, bail, error, nested};

pub(super) fn declare(table: &mut Vec<Function>) {
    for ty in [Text, Char(None)] {
        let operator = |name, doc, kernel| Function::scalar(name, [ty.clone(), Text], Bool, doc, kernel);
        table.extend([
            operator("~", "Matches a regular expression.", |call| Ok(is_match(call, false)?.into())),
            operator("!~", "Does not match a regular expression.", |call| Ok((!is_match(call, false)?).into())),
            operator("~*", "Matches, ignoring case.", |call| Ok(is_match(call, true)?.into())),
            operator("!~*", "Does not match, ignoring case.", |call| Ok((!is_match(call, true)?).into())),
        ]);
    }
    let texts = || Type::array(Text);
    let scalar = |name, names: &'static [&'static str], returns: Type, doc, kernel: Kernel| {
        Function::scalar(name, names.iter().copied().map(parameter_type), returns, doc, kernel).named(names)
    };
    let set = |name, returns: Type, doc, kernel| {
        Function::set(name, [Text, Text, Text], returns, doc, kernel).named(WITH_FLAGS).defaults(&[""])
    };
    const WITH_FLAGS: &[&str] = &["string", "pattern", "flags"];
    const REPLACE: &[&str] = &["string", "pattern", "replacement", "start", "N", "flags"];
    let replace_doc = "Replaces the first match, the Nth, or with the flag `g` all of them.";
    table.extend([
        Function::scalar("substring", [Text, Text], Text, "The first match, or its first group.", |call| {
            substring(&*call.memo.get(call.text(1), || Regex::new(call.text(1), Flags::default()))?, call)
        }),
        Function::scalar("substring", [Text, Text, Text], Text, "The marked part of a `SIMILAR TO` match.", |call| {
            let pattern = similar::to_regex(call.text(1), escape_character(call.text(2))?)?;
            substring(&*call.memo.get(&pattern, || Regex::new(&pattern, Flags::default()))?, call)
        }),
        scalar("regexp_like", WITH_FLAGS, Bool, "Whether there is a match.", |call| {
            Ok(compile_single(call, call.text(2), "regexp_like")?.is_match(call.text(0), &call.env.cancel)?.into())
        })
        .defaults(&[""]),
        scalar("regexp_match", WITH_FLAGS, texts(), "The groups of the first match.", |call| {
            let regex = compile_single(call, call.text(2), "regexp_match")?;
            regex
                .search(call.text(0), 0, true, &call.env.cancel)
                .next()?
                .map_or(Ok(Datum::Null), |found| group_array(call, &found))
        })
        .defaults(&[""]),
        set("regexp_matches", texts(), "The groups of the first match, or with the flag `g` of each.", matches),
        scalar("regexp_count", &["string", "pattern", "start", "flags"], Int4, "The number of matches.", count)
            .defaults(&["1", ""]),
        scalar(
            "regexp_instr",
            &["string", "pattern", "start", "N", "endoption", "flags", "subexpr"],
            Int4,
            "Where the Nth match starts or ends, or 0.",
            instr,
        )
        .defaults(&["1", "1", "0", "", "0"]),
        scalar(
            "regexp_substr",
            &["string", "pattern", "start", "N", "flags", "subexpr"],
            Text,
            "The Nth match.",
            |call| Ok(nth_match(call, 4, "regexp_substr")?.map(|span| &call.text(0)[span]).into()),
        )
        .defaults(&["1", "1", "", "0"]),
        scalar("regexp_replace", &["string", "pattern", "replacement", "flags"], Text, replace_doc, |call| {
            replace(call, 0, None, call.text(3))
        })
        .defaults(&[""]),
        scalar("regexp_replace", &REPLACE[..4], Text, replace_doc, |call| replace(call, start(call, 3)?, None, "")),
        scalar("regexp_replace", REPLACE, Text, replace_doc, |call| {
            replace(call, start(call, 3)?, Some(at_least(call, 4, 0, "n")?), call.text(5))
        })
        .defaults(&[""]),
        scalar("regexp_split_to_array", WITH_FLAGS, texts(), "Splits at each match.", |call| {
            split(call, "regexp_split_to_array")
        })
        .defaults(&[""]),
        set("regexp_split_to_table", Text, "Splits at each match.", |call| {
            Ok(Box::new(nested::array_items(split(call, "regexp_split_to_table")?).map(Ok)))
        }),
    ]);
}

fn parameter_type(name: &str) -> Type {
    if matches!(name, "start" | "N" | "endoption" | "subexpr") { Int4 } else { Text }
}

/// Compiles the second argument with these option letters.
fn compile<'a>(call: &Call<'a>, letters: &str) -> Result<Ref<'a, Regex>> {
    let pattern = call.text(1);
    // No text holds a zero byte.
    let key = if letters.is_empty() { pattern } else { super::join(call, &[letters, "\0", pattern])?.text() };
    call.memo.get(key, || {
        let mut flags = Flags::default();
        match letters.chars().find(|&letter| letter != 'g' && !flags.set(letter)) {
            Some(letter) => bail!(INVALID_PARAMETER_VALUE, "invalid regular expression option: \"{letter}\""),
            None => Regex::new(pattern, flags),
        }
    })
}

fn compile_single<'a>(call: &Call<'a>, letters: &str, function: &str) -> Result<Ref<'a, Regex>> {
    if letters.contains('g') {
        bail!(INVALID_PARAMETER_VALUE, "{function}() does not support the \"global\" option");
    }
    compile(call, letters)
}

fn is_match(call: &Call, ignore_case: bool) -> Result<bool> {
    let regex = call.memo.get(call.text(1), || {
        let mut flags = Flags::default();
        flags.set(if ignore_case { 'i' } else { 'c' });
        Regex::new(call.text(1), flags)
    })?;
    regex.is_match(call.text(0), &call.env.cancel)
}

fn at_least(call: &Call, index: usize, min: i64, name: &str) -> Result<i64> {
    let value = call.int(index);
    if value < min { Err(invalid_parameter(name, value)) } else { Ok(value) }
}

fn invalid_parameter(name: &str, value: i64) -> crate::SqlError {
    error!(INVALID_PARAMETER_VALUE, "invalid value for parameter \"{name}\": {value}")
}

/// The byte at which the `start` argument has the search begin. It may be past the end.
fn start(call: &Call, index: usize) -> Result<usize> {
    let skipped = at_least(call, index, 1, "start")? - 1;
    let before = split_after(call.text(0), skipped).0;
    Ok(before.len() + (skipped - char_count(before)) as usize)
}

fn substring<'a>(regex: &Regex, call: &Call<'a>) -> Result<Datum<'a>> {
    let (text, group) = (call.text(0), regex.group_count().min(1));
    Ok(regex
        .search(text, 0, true, &call.env.cancel)
        .next()?
        .and_then(|found| found.groups[group].clone())
        .map(|span| &text[span])
        .into())
}

fn group_array<'a>(call: &Call<'a>, found: &Match) -> Result<Datum<'a>> {
    let groups = if found.groups.len() > 1 { &found.groups[1..] } else { found.groups };
    call.new_array(groups.iter().map(|group| group.clone().map(|span| &call.text(0)[span]).into()))
}

fn matches<'a>(call: &Call<'a>) -> Result<Rows<'a>> {
    let regex = compile(call, call.text(2))?;
    let mut search = regex.search(call.text(0), 0, true, &call.env.cancel);
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while (rows.is_empty() || call.text(2).contains('g'))
        && let Some(found) = search.next()?
    {
        let row = group_array(call, &found)?;
        bytes = check_size(bytes + size_of::<Datum>() + row.bytes().len())?;
        rows.push(row);
    }
    Ok(Box::new(rows.into_iter().map(Ok)))
}

fn count<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let from = start(call, 2)?;
    let regex = compile_single(call, call.text(3), "regexp_count")?;
    let mut search = regex.search(call.text(0), from, false, &call.env.cancel);
    let mut count = 0;
    while search.next()?.is_some() {
        count += 1;
    }
    Ok(Datum::Int(count))
}

/// For arguments `string, pattern, start, N, …, flags, subexpr`, where `flags` has the given index.
fn nth_match(call: &Call, flags: usize, function: &str) -> Result<Option<Range<usize>>> {
    let (from, n, group) = (start(call, 2)?, at_least(call, 3, 1, "n")?, at_least(call, flags + 1, 0, "subexpr")?);
    let regex = compile_single(call, call.text(flags), function)?;
    let group = if group == 1 && regex.group_count() == 0 { 0 } else { group as usize };
    let mut search = regex.search(call.text(0), from, group > 0, &call.env.cancel);
    for _ in 1..n {
        if search.next()?.is_none() {
            return Ok(None);
        }
    }
    Ok(search.next()?.and_then(|found| found.groups.get(group)?.clone()))
}

fn instr<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let wants_end = match call.int(4) {
        option @ (0 | 1) => option == 1,
        option => return Err(invalid_parameter("endoption", option)),
    };
    let at = nth_match(call, 5, "regexp_instr")?.map(|span| if wants_end { span.end } else { span.start });
    Ok(Datum::Int(at.map_or(0, |at| char_count(&call.text(0)[..at]) + 1)))
}

/// Replaces the nth match, or all of them if `n` is 0.
fn replace<'a>(call: &Call<'a>, from: usize, n: Option<i64>, letters: &str) -> Result<Datum<'a>> {
    let (text, replacement) = (call.text(0), call.text(2));
    let n = n.unwrap_or(if letters.contains('g') { 0 } else { 1 });
    let regex = compile(call, letters)?;
    let mut search = regex.search(text, from, replacement.contains('\\'), &call.env.cancel);
    call.build_text(|out| {
        let (mut copied, mut seen) = (0, 0);
        while (n == 0 || seen < n)
            && let Some(found) = search.next()?
        {
            seen += 1;
            if seen >= n {
                append(out, &text[copied..found.whole.start])?;
                expand(replacement, text, &found, out)?;
                copied = found.whole.end;
            }
        }
        append(out, &text[copied..])
    })
}

fn expand(mut replacement: &str, text: &str, found: &Match, out: &mut Vec<u8>) -> Result<()> {
    let group = |number: u8| found.groups.get(usize::from(number)).cloned().flatten().map_or("", |span| &text[span]);
    while let Some(at) = replacement.bytes().position(|byte| byte == b'\\') {
        let (before, after) = (&replacement[..at], &replacement[at + 1..]);
        let (inserted, consumed) = match after.as_bytes().first() {
            Some(digit @ b'1'..=b'9') => (group(digit - b'0'), 1),
            Some(b'&') => (group(0), 1),
            Some(b'\\') => ("\\", 1),
            _ => ("\\", 0),
        };
        append(out, before)?;
        append(out, inserted)?;
        replacement = &after[consumed..];
    }
    append(out, replacement)
}

fn split<'a>(call: &Call<'a>, function: &str) -> Result<Datum<'a>> {
    let text = call.text(0);
    let regex = compile_single(call, call.text(2), function)?;
    let mut search = regex.search(text, 0, false, &call.env.cancel);
    let (mut fields, mut start) = (ArrayBuilder::default(), 0);
    while let Some(Match { whole, .. }) = search.next()? {
        // An empty match splits nothing at either end of the text, or right after another match.
        if whole.start < text.len() && whole.end > start {
            fields.push(text[start..whole.start].into());
            check_size(fields.datum().bytes().len())?;
            start = whole.end;
        }
    }
    fields.push(text[start..].into());
    Ok(fields.datum().copy_to(call.arena))
}
