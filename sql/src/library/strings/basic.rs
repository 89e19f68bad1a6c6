//! Joining, measuring, padding, trimming and replacing text.

use super::translation::Translation;
use super::{ArenaString, append, cast_to_text, char_count, check_size, join, split, split_after};
use crate::Type::{Bool, Char, Int4, Int8, Text};
use crate::function::{Call, Function, Param};
use crate::pattern::case;
use crate::{Datum, Result, bail};

pub(super) fn declare(table: &mut Vec<Function>) {
    let with_any = |params: [Param; 2]| {
        Function::scalar("||", params, Text, "Joins text and a value as text.", |call| {
            join(call, &[cast_to_text(call, 0), cast_to_text(call, 1)])
        })
    };
    table.extend([
        Function::scalar("||", [Text, Text], Text, "Joins two strings.", |call| {
            join(call, &[call.text(0), call.text(1)])
        }),
        with_any([Text.into(), Param::Any]),
        with_any([Param::Any, Text.into()]),
        Function::scalar("bit_length", [Text], Int4, "The number of bits.", |call| {
            Ok(Datum::Int(call.text(0).len() as i64 * 8))
        }),
        Function::scalar("lower", [Text], Text, "Converts to lower case.", |call| Ok(lower(call, call.text(0)).into())),
        Function::scalar("casefold", [Text], Text, "Removes differences of case.", |call| {
            Ok(lower(call, call.text(0)).into())
        }),
        Function::scalar("upper", [Text], Text, "Converts to upper case.", |call| {
            Ok(change_case(call, call.text(0), str::make_ascii_uppercase, case::upper).into())
        }),
        Function::scalar("initcap", [Text], Text, "Capitalizes each word and lowers its other letters.", initcap),
        Function::scalar("ascii", [Text], Int4, "The code of the first character.", |call| {
            Ok(Datum::Int(call.text(0).chars().next().map_or(0, |char| char as i64)))
        }),
        Function::scalar("chr", [Int4], Text, "The character with this code.", chr),
        Function::scalar("lpad", [Text, Int4, Text], Text, "Fills on the left, or cuts, to a length.", |call| {
            pad(call, true)
        })
        .defaults(&[" "]),
        Function::scalar("rpad", [Text, Int4, Text], Text, "Fills on the right, or cuts, to a length.", |call| {
            pad(call, false)
        })
        .defaults(&[" "]),
        Function::scalar("btrim", [Text, Text], Text, "Removes the given characters from both ends.", |call| {
            trim(call, true, true)
        })
        .defaults(&[" "]),
        Function::scalar("ltrim", [Text, Text], Text, "Removes the given characters from the start.", |call| {
            trim(call, true, false)
        })
        .defaults(&[" "]),
        Function::scalar("rtrim", [Text, Text], Text, "Removes the given characters from the end.", |call| {
            trim(call, false, true)
        })
        .defaults(&[" "]),
        Function::scalar("repeat", [Text, Int4], Text, "Repeats a string.", |call| {
            let times = call.int(1).max(0) as usize;
            check_size(call.text(0).len().saturating_mul(times))?;
            Ok(call.new_text(&call.text(0).repeat(times)))
        }),
        Function::scalar("replace", [Text, Text, Text], Text, "Replaces every occurrence of a substring.", replace),
        Function::scalar("reverse", [Text], Text, "Reverses the order of the characters.", |call| match call.text(0) {
            text if text.is_ascii() => call.build_text(|out| {
                out.extend(text.bytes().rev());
                Ok(())
            }),
            text => Ok(collect(call, text.len(), text.chars().rev()).into()),
        }),
        Function::scalar(
            "translate",
            [Text, Text, Text],
            Text,
            "Replaces each character of one set by its counterpart in another, or drops it if there is none.",
            translate,
        ),
    ]);
    for name in ["length", "char_length", "character_length"] {
        table.push(Function::scalar(name, [Text], Int4, "The number of characters.", |call| {
            Ok(char_count(call.text(0)).into())
        }));
    }
    for ty in [Text, Char(None)] {
        table.push(Function::scalar("octet_length", [ty], Int4, "The number of bytes.", |call| {
            Ok(Datum::Int(call.text(0).len() as i64))
        }));
    }
    for name in ["starts_with", "^@"] {
        table.push(Function::scalar(name, [Text, Text], Bool, "Whether a string starts with another.", |call| {
            Ok(call.text(0).starts_with(call.text(1)).into())
        }));
    }
    for ty in [Int4, Int8] {
        table.extend([
            Function::scalar("to_bin", [ty.clone()], Text, "The two's complement in base 2.", |call| {
                Ok(call.new_text(&format!("{:b}", unsigned(call))))
            }),
            Function::scalar("to_oct", [ty.clone()], Text, "The two's complement in base 8.", |call| {
                Ok(call.new_text(&format!("{:o}", unsigned(call))))
            }),
            Function::scalar("to_hex", [ty], Text, "The two's complement in base 16.", |call| {
                Ok(call.new_text(&format!("{:x}", unsigned(call))))
            }),
        ]);
    }
}

fn unsigned(call: &Call) -> u64 {
    if call.types[0] == Int4 { (call.int(0) as u32).into() } else { call.int(0) as u64 }
}

fn collect<'a>(call: &Call<'a>, capacity: usize, chars: impl Iterator<Item = char>) -> &'a str {
    let mut text = ArenaString::with_capacity_in(capacity, call.arena);
    chars.for_each(|char| text.push(char));
    text.into_bump_str()
}

pub(super) fn lower<'a>(call: &Call<'a>, text: &str) -> &'a str {
    change_case(call, text, str::make_ascii_lowercase, case::lower)
}

fn change_case<'a>(call: &Call<'a>, text: &str, ascii: impl Fn(&mut str), other: impl Fn(char) -> char) -> &'a str {
    if !text.is_ascii() {
        return collect(call, text.len(), text.chars().map(other));
    }
    let changed = call.arena.alloc_str(text);
    ascii(changed);
    changed
}

fn initcap<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let mut in_word = false;
    let chars = call.text(0).chars().map(|char| {
        let change = if in_word { case::lower } else { case::upper };
        in_word = char != '_' && crate::pattern::regex::is_word(char);
        change(char)
    });
    Ok(collect(call, call.text(0).len(), chars).into())
}

fn chr<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    match call.int(0) {
        ..0 => bail!(INVALID_PARAMETER_VALUE, "character number must be positive"),
        0 => bail!(PROGRAM_LIMIT_EXCEEDED, "null character not permitted"),
        code @ 0x110000.. => bail!(PROGRAM_LIMIT_EXCEEDED, "requested character too large for encoding: {code}"),
        code => match char::from_u32(code as u32) {
            Some(char) => Ok(call.new_text(char.encode_utf8(&mut [0; 4]))),
            None => bail!(PROGRAM_LIMIT_EXCEEDED, "requested character not valid for encoding: {code}"),
        },
    }
}

fn pad<'a>(call: &Call<'a>, on_left: bool) -> Result<Datum<'a>> {
    let (length, fill) = (call.int(1).max(0), call.text(2));
    let text = split_after(call.text(0), length).0;
    let (missing, fill_length) = (length - char_count(text), char_count(fill));
    if missing == 0 || fill.is_empty() {
        return Ok(text.into());
    }
    let (copies, part) = ((missing / fill_length) as usize, split_after(fill, missing % fill_length).0);
    check_size(text.len() + copies * fill.len())?;
    call.build_text(|out| {
        if !on_left {
            append(out, text)?;
        }
        match fill.as_bytes() {
            &[byte] => out.resize(out.len() + copies, byte),
            fill => (0..copies).for_each(|_| out.extend_from_slice(fill)),
        }
        append(out, part)?;
        append(out, if on_left { text } else { "" })
    })
}

#[inline]
fn trim<'a>(call: &Call<'a>, start: bool, end: bool) -> Result<Datum<'a>> {
    fn trimmed(text: &str, start: bool, end: bool, is_dropped: impl Fn(char) -> bool) -> Datum<'_> {
        let text = if start { text.trim_start_matches(&is_dropped) } else { text };
        if end { text.trim_end_matches(is_dropped) } else { text }.into()
    }
    let (text, set) = (call.text(0), call.text(1));
    if let &[only] = set.as_bytes() {
        return Ok(trimmed(text, start, end, |char| char == only.into()));
    }
    let translation = call.memo.get(set, || Ok(Translation::new(set, "")))?;
    Ok(trimmed(text, start, end, |char| translation.of(char).is_none()))
}

fn replace<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (text, from, to) = (call.text(0), call.text(1), call.text(2));
    let mut pieces = split(text, from);
    let Some(first) = pieces.next().filter(|first| !from.is_empty() && first.len() < text.len()) else {
        return Ok(text.into());
    };
    call.build_text(|out| {
        append(out, first)?;
        pieces.try_for_each(|piece| append(out, to).and_then(|()| append(out, piece)))
    })
}

fn translate<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let (text, from, to) = (call.text(0), call.text(1), call.text(2));
    // No text holds a zero byte.
    let translation = call.memo.get(join(call, &[from, "\0", to])?.text(), || Ok(Translation::new(from, to)))?;
    call.build_text(|out| {
        for char in text.chars().filter_map(|char| translation.of(char)) {
            match u8::try_from(char) {
                Ok(ascii @ ..0x80) => out.push(ascii),
                _ => append(out, char.encode_utf8(&mut [0; 4]))?,
            }
        }
        Ok(())
    })
}
