//! Arrays and rows as text.

use super::{is_space, parse_text, write_text};
use crate::nested::{ArrayBuilder, array_items, row_items};
use crate::{Arena, Datum, Env, Field, Result, SqlError, Type, bail, check_size, error};

/// PostgreSQL's limit on an array's dimensions.
pub(super) const DIMENSIONS_MAX: usize = 6;

pub(super) fn write_array(element: &Type, array: Datum, env: &Env, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, item) in array_items(array).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if item.is_null() {
            out.extend_from_slice(b"NULL");
            continue;
        }
        let start = out.len();
        write_text(element, item, env, out);
        let text = &out[start..];
        if element.element().is_none() && (text.eq_ignore_ascii_case(b"null") || needs_quotes(text, b"{}")) {
            quote(out, start, |_| b'\\');
        }
    }
    out.push(b'}');
}

pub(super) fn write_row(fields: &[Field], row: Datum, env: &Env, out: &mut Vec<u8>) {
    out.push(b'(');
    for (index, (field, item)) in fields.iter().zip(row_items(row)).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if !item.is_null() {
            let start = out.len();
            write_text(&field.ty, item, env, out);
            if needs_quotes(&out[start..], b"()") {
                quote(out, start, |doubled| doubled);
            }
        }
    }
    out.push(b')');
}

fn needs_quotes(text: &[u8], brackets: &[u8]) -> bool {
    text.is_empty()
        || text.iter().any(|byte| b"\"\\,".contains(byte) || brackets.contains(byte) || is_space(char::from(*byte)))
}

/// Quotes all from `start` on. `escape` gives what goes before a quote or a backslash.
fn quote(out: &mut Vec<u8>, start: usize, escape: fn(u8) -> u8) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(escape(byte));
        }
        out.push(byte);
    }
    out.push(b'"');
}

/// The dimensions of an array literal. A type has its dimensions, so the binder must pick one that has these.
pub fn array_literal_depth(text: &str) -> usize {
    let braces = text.trim_start_matches(|c| c != '{').chars().filter(|c| !is_space(*c));
    braces.take_while(|c| *c == '{').count().clamp(1, DIMENSIONS_MAX)
}

pub(super) fn parse_array<'a>(element: &Type, text: &str, env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    let mut parser = ArrayParser { whole: text, rest: text, lengths: Vec::new(), leaf_depth: None, items: 0 };
    let declared = parser.bounds()?;
    if !parser.eat('{') {
        return Err(parser.malformed("Array value must start with \"{\" or dimension information."));
    }
    let items = parser.items(0)?;
    if !parser.rest.chars().all(is_space) {
        return Err(parser.malformed("Junk after closing right brace."));
    }
    if !declared.is_empty() && !declared.into_iter().map(Some).eq(parser.lengths.iter().copied()) {
        return Err(parser.malformed("Specified array dimensions do not match array contents."));
    }
    build(element, if parser.leaf_depth.is_some() { &items } else { &[] }, env, arena)
}

enum Item {
    Null,
    Text(String),
    Array(Vec<Item>),
}

fn build<'a>(element: &Type, items: &[Item], env: &Env, arena: &'a Arena) -> Result<Datum<'a>> {
    let mut array = ArrayBuilder::default();
    for item in items {
        array.push(match (item, element.element()) {
            (Item::Null, None) => Datum::Null,
            (Item::Text(text), None) => parse_text(element, text, env, arena)?,
            (Item::Array(items), Some(inner)) => build(inner, items, env, arena)?,
            _ => return Err(other_dimensions()),
        });
        check_size(array.datum().bytes().len())?;
    }
    Ok(array.datum().copy_to(arena))
}

pub(super) fn other_dimensions() -> SqlError {
    SqlError::unsupported("an array value with other dimensions than its type")
}

pub(super) fn other_lower_bound() -> SqlError {
    SqlError::unsupported("an array whose lower bound is not 1")
}

struct ArrayParser<'t> {
    whole: &'t str,
    rest: &'t str,
    /// The length that the arrays at each depth share, once one has ended.
    lengths: Vec<Option<usize>>,
    /// The depth at which the first element was found.
    leaf_depth: Option<usize>,
    /// Those read so far, at any depth.
    items: usize,
}

impl ArrayParser<'_> {
    fn malformed(&self, detail: &str) -> SqlError {
        error!(INVALID_TEXT_REPRESENTATION, "malformed array literal: \"{}\"", self.whole).detail(detail)
    }

    fn unexpected(&self) -> SqlError {
        match self.rest.chars().next() {
            Some(c) => self.malformed(&format!("Unexpected \"{c}\" character.")),
            None => self.malformed("Unexpected end of input."),
        }
    }

    fn ragged(&self) -> SqlError {
        self.malformed("Multidimensional arrays must have sub-arrays with matching dimensions.")
    }

    /// Skips white space, and then `wanted` if it comes next.
    fn eat(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char> {
        let c = self.rest.chars().next().ok_or_else(|| self.unexpected())?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    /// Reads a leading `[1:2][1:3]=`, if there is one, as lengths.
    fn bounds(&mut self) -> Result<Vec<usize>> {
        let mut lengths = Vec::new();
        while self.eat('[') {
            let (bounds, rest) =
                self.rest.split_once(']').ok_or_else(|| self.malformed("Missing \"]\" after array dimensions."))?;
            let (lower, upper) = bounds.split_once(':').unwrap_or(("1", bounds));
            match (lower.parse::<i32>(), upper.parse::<i32>()) {
                (Ok(lower), Ok(upper)) if upper < lower => {
                    bail!(ARRAY_SUBSCRIPT_ERROR, "upper bound cannot be less than lower bound")
                }
                (Ok(1), Ok(upper)) => lengths.push(upper as usize),
                (Ok(_), Ok(_)) => return Err(other_lower_bound()),
                _ => return Err(self.malformed("\"[\" must introduce explicitly-specified array dimensions.")),
            }
            self.rest = rest;
        }
        if !lengths.is_empty() && !self.eat('=') {
            return Err(self.malformed("Missing \"=\" after array dimensions."));
        }
        Ok(lengths)
    }

    /// Reads from after an opening brace to after its closing one.
    fn items(&mut self, depth: usize) -> Result<Vec<Item>> {
        if depth == DIMENSIONS_MAX {
            bail!(PROGRAM_LIMIT_EXCEEDED, "number of array dimensions exceeds the maximum allowed ({DIMENSIONS_MAX})");
        }
        self.lengths.resize(self.lengths.len().max(depth + 1), None);
        let mut items = Vec::new();
        while !self.eat('}') {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.unexpected());
            }
            self.items += 1;
            check_size(self.items * size_of::<Item>())?;
            items.push(if self.eat('{') { Item::Array(self.items(depth + 1)?) } else { self.element(depth)? });
        }
        let deeper_than_elements = self.leaf_depth.is_some_and(|leaf_depth| self.lengths.len() != leaf_depth + 1);
        if *self.lengths[depth].get_or_insert(items.len()) != items.len() || deeper_than_elements {
            return Err(self.ragged());
        }
        Ok(items)
    }

    fn element(&mut self, depth: usize) -> Result<Item> {
        if self.rest.starts_with([',', '}']) {
            return Err(self.unexpected());
        }
        if *self.leaf_depth.get_or_insert(depth) != depth {
            return Err(self.ragged());
        }
        let quoted = self.eat('"');
        let (mut text, mut escaped) = (String::new(), false);
        // White space after an unquoted element is not part of it.
        let mut kept = 0;
        while quoted || !self.rest.starts_with([',', '}']) {
            match self.next()? {
                '"' if quoted => break,
                '"' => return Err(self.malformed("Incorrectly quoted array element.")),
                '{' if !quoted => return Err(self.malformed("Unexpected \"{\" character.")),
                '\\' => {
                    text.push(self.next()?);
                    escaped = true;
                }
                c if is_space(c) && !quoted => {
                    text.push(c);
                    continue;
                }
                c => text.push(c),
            }
            kept = text.len();
        }
        text.truncate(kept);
        Ok(if !quoted && !escaped && text.eq_ignore_ascii_case("null") { Item::Null } else { Item::Text(text) })
    }
}
