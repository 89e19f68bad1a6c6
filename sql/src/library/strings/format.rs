//! `concat`, `concat_ws` and `format`, which take values of any type.

use super::quote::{quote_ident, quote_literal};
use super::{append, char_count, check_size, printed};
use crate::Type::{Int2, Int4, Text};
use crate::function::{Call, Function, Param};
use crate::{Datum, Result, SqlError, Type, bail, error, io};

pub(super) fn declare(table: &mut Vec<Function>) {
    let format_doc = "Fills `%s`, `%I` and `%L` in a template with strings, identifiers and literals.";
    let text_and_any = || [Text.into(), Param::Any];
    table.extend([
        Function::scalar("concat", [Param::Any], Text, "Joins the arguments that are not NULL.", |call| {
            concat(call, 0, "")
        })
        .variadic()
        .called_on_null(),
        Function::scalar("concat_ws", text_and_any(), Text, "Joins those not NULL with a separator.", |call| {
            call.args[0].non_null().map_or(Ok(Datum::Null), |separator| concat(call, 1, separator.text()))
        })
        .variadic()
        .called_on_null(),
        Function::scalar("format", [Text], Text, format_doc, format),
        Function::scalar("format", text_and_any(), Text, format_doc, format).variadic().called_on_null(),
    ]);
}

fn concat<'a>(call: &Call<'a>, first: usize, separator: &str) -> Result<Datum<'a>> {
    call.build_text(|out| {
        for (count, index) in (first..call.args.len()).filter(|&index| !call.args[index].is_null()).enumerate() {
            if count > 0 && !separator.is_empty() {
                append(out, separator)?;
            }
            match &call.types[index] {
                Type::Text | Type::Variant | Type::Mixed => append(out, printed(call, index))?,
                ty => io::write_text(ty, call.args[index], call.env, out),
            }
            check_size(out.len())?;
        }
        Ok(())
    })
}

fn format<'a>(call: &Call<'a>) -> Result<Datum<'a>> {
    let Datum::Text(template) = call.args[0] else { return Ok(Datum::Null) };
    let mut formatter = Formatter { call, rest: template, next_argument: 1 };
    let mut text = String::new();
    while let Some((before, after)) = formatter.rest.split_once('%') {
        text.push_str(before);
        formatter.rest = after;
        if formatter.eat('%') { text.push('%') } else { formatter.write_specifier(&mut text)? }
    }
    text.push_str(formatter.rest);
    Ok(call.new_text(&text))
}

struct Formatter<'a, 'b> {
    call: &'b Call<'a>,
    rest: &'a str,
    next_argument: usize,
}

impl Formatter<'_, '_> {
    fn eat(&mut self, char: char) -> bool {
        self.rest.strip_prefix(char).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Result<Option<i64>> {
        let len = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(len);
        self.rest = rest;
        match digits.parse::<i32>() {
            _ if digits.is_empty() => Ok(None),
            Ok(number) => Ok(Some(number.into())),
            Err(_) => bail!(NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range"),
        }
    }

    /// Reads `n$`, if it comes next.
    fn position(&mut self) -> Result<Option<usize>> {
        let start = self.rest;
        match self.number()? {
            Some(0) if self.eat('$') => {
                bail!(INVALID_PARAMETER_VALUE, "format specifies argument 0, but arguments are numbered from 1")
            }
            Some(position) if self.eat('$') => Ok(Some(position as usize)),
            _ => {
                self.rest = start;
                Ok(None)
            }
        }
    }

    fn take_argument(&mut self, position: Option<usize>) -> Result<usize> {
        let index = position.unwrap_or(self.next_argument);
        if index >= self.call.args.len() {
            bail!(INVALID_PARAMETER_VALUE, "too few arguments for format()");
        }
        self.next_argument = index + 1;
        Ok(index)
    }

    fn width(&mut self) -> Result<i64> {
        if !self.eat('*') {
            return Ok(self.number()?.unwrap_or(0));
        }
        let position = self.position()?;
        if position.is_none() && self.number()?.is_some() {
            bail!(INVALID_PARAMETER_VALUE, "width argument position must be ended by \"$\"");
        }
        let (call, index) = (self.call, self.take_argument(position)?);
        Ok(match (call.args[index], &call.types[index]) {
            (Datum::Null, _) => 0,
            (width, Int2 | Int4) => width.int(),
            _ => io::parse_text(&Int4, printed(call, index), call.env, call.arena)?.int(),
        })
    }

    /// Handles what follows a `%`: `[position$][-][width]type`.
    fn write_specifier(&mut self, out: &mut String) -> Result<()> {
        let position = self.position()?;
        let mut align_left = false;
        while self.eat('-') {
            align_left = true;
        }
        let width = self.width()?;
        let Some(kind) = self.rest.chars().next() else {
            return Err(bad_specifier("unterminated format() type specifier"));
        };
        if !matches!(kind, 's' | 'I' | 'L') {
            return Err(bad_specifier(&format!("unrecognized format() type specifier \"{kind}\"")));
        }
        self.eat(kind);
        let index = self.take_argument(position)?;
        let value: &str = match (kind, self.call.args[index].non_null().map(|_| printed(self.call, index))) {
            ('I', Some(text)) => &quote_ident(text),
            ('I', None) => bail!(NULL_VALUE_NOT_ALLOWED, "null values cannot be formatted as an SQL identifier"),
            ('L', Some(text)) => &quote_literal(text),
            ('L', None) => "NULL",
            (_, text) => text.unwrap_or(""),
        };
        let spaces = (width.abs() - char_count(value)).max(0) as usize;
        check_size(out.len() + value.len() + spaces)?;
        let padding = &*" ".repeat(spaces);
        out.extend(if align_left || width < 0 { [value, padding] } else { [padding, value] });
        Ok(())
    }
}

fn bad_specifier(message: &str) -> SqlError {
    error!(INVALID_PARAMETER_VALUE, "{message}").hint("For a single \"%\" use \"%%\".")
}
