//! Lays a number's digits out along a template.

use super::template::Pattern::*;
use super::template::{Node, Template};
use super::{digits, roman};
use crate::function::Call;
use crate::library::formatting::{Case, ordinal_suffix};
use crate::{Datum, Result, bail};

/// Writes the call's first argument to an empty buffer.
pub(super) fn write(call: &Call, template: &Template, out: &mut Vec<u8>) -> Result<()> {
    if template.has(Exponent) {
        return digits::write_scientific(call, template, out);
    }
    let places = digits::write_plain(call, template, out)?;
    let number = &*call.arena.alloc_slice_copy(out);
    out.clear();
    let mut layout = Layout::new(call, template, number, places);
    for node in &template.nodes {
        match *node {
            Node::Literal(ref text) => out.extend_from_slice(text.as_bytes()),
            Node::Pattern(Nine | Zero | Point, _) if template.has(Roman) => {}
            Node::Pattern(pattern @ (Nine | Zero | Point), _) => {
                if !layout.write_place(pattern == Zero, out) {
                    break;
                }
            }
            Node::Pattern(Group, _) if layout.after_digit => out.push(b','),
            Node::Pattern(Minus | Sign, _) if layout.negative => out.push(b'-'),
            Node::Pattern(Plus | Sign, _) if !layout.negative => out.push(b'+'),
            Node::Pattern(Group | Minus | Plus, _) => layout.pad(out),
            Node::Pattern(Currency, _) => out.push(b' '),
            Node::Pattern(Roman, case) => write_roman(call.args[0], number, case, layout.fill_mode, out),
            Node::Pattern(Ordinal, case) if !layout.negative && !template.has_any(&[Roman, Point]) => {
                match layout.digits.last() {
                    Some(b'0'..=b'9') => out.extend(case.apply(ordinal_suffix(layout.digits))),
                    _ if layout.digits.starts_with(b"#") => {}
                    _ => bail!(INVALID_TEXT_REPRESENTATION, "\"{}\" is not a number", layout.digits.escape_ascii()),
                }
            }
            Node::Pattern(..) => {}
        }
    }
    Ok(())
}

fn write_roman(value: Datum, rounded: &[u8], case: Case, fill_mode: bool, out: &mut Vec<u8>) {
    let whole = if let Datum::Int(value) = value {
        Some(value)
    } else {
        str::from_utf8(rounded).ok().and_then(|text| text.parse().ok())
    };
    let numeral = whole.and_then(roman::write).unwrap_or_else(|| "#".repeat(roman::WIDTH));
    if !fill_mode {
        out.resize(out.len() + roman::WIDTH - numeral.len(), b' ');
    }
    out.extend(case.apply(&numeral));
}

/// Where the sign goes, unless `MI` or `SG` gives it a place of its own.
#[derive(Clone, Copy, PartialEq)]
enum SignStyle {
    Placed,
    /// A minus or a space before the first digit.
    Plain,
    Leading,
    Trailing,
    Bracketed,
}

/// A *place* is a `9`, a `0` or the point.
struct Layout<'a> {
    /// Without the sign, or all `#` if the number does not fit.
    digits: &'a [u8],
    negative: bool,
    fill_mode: bool,
    sign: SignStyle,
    sign_written: bool,
    /// The places before the first digit.
    blank_places: usize,
    zeros_from: Option<usize>,
    /// The `0` of `0.5` is left blank.
    hides_zero: bool,
    /// In fill mode, the last of `digits` that is written.
    last_kept: Option<usize>,
    /// The count of places after which a trailing sign comes.
    end: usize,
    place: usize,
    next_digit: usize,
    after_digit: bool,
}

impl<'a> Layout<'a> {
    fn new(call: &Call<'a>, template: &Template, number: &'a [u8], fraction_places: usize) -> Self {
        let (negative, whole_places, fill_mode) = (number[0] == b'-', template.whole_places, template.has(FillMode));
        let mut digits = &number[usize::from(negative)..];
        let point = |digits: &[u8]| digits.iter().position(|&byte| byte == b'.');
        let whole_digits = point(digits).unwrap_or(digits.len());
        if whole_digits > whole_places {
            let overflow = |index| if index == whole_places { b'.' } else { b'#' };
            digits = call.arena.alloc_slice_fill_with(whole_places + 1 + fraction_places, overflow);
        }
        let blank_places = whole_places.saturating_sub(whole_digits);
        let last_kept = point(digits).filter(|_| fill_mode && template.has(Point)).map(|point| {
            let last_nonzero = digits.iter().rposition(|&byte| byte != b'0').unwrap_or(point);
            last_nonzero.max(template.zeros_end.saturating_sub(blank_places).min(digits.len() - 1))
        });
        let sign = match template.sign_after {
            _ if template.has_any(&[Minus, Sign]) => SignStyle::Placed,
            Some(places) if places != whole_places => SignStyle::Leading,
            _ if template.has(AnchoredSign) => SignStyle::Trailing,
            _ if fill_mode && !negative && !template.has(Plus) => SignStyle::Placed,
            _ if template.has(Brackets) => SignStyle::Bracketed,
            _ => SignStyle::Plain,
        };
        Self {
            digits,
            negative,
            fill_mode,
            sign,
            sign_written: false,
            blank_places,
            zeros_from: template.zeros_from,
            hides_zero: template.zeros_from.is_none() && digits[0] == b'0' && fraction_places > 0,
            last_kept,
            end: whole_places + fraction_places + usize::from(template.has(Point)),
            place: 0,
            next_digit: 0,
            after_digit: false,
        }
    }

    fn pad(&self, out: &mut Vec<u8>) {
        if !self.fill_mode {
            out.push(b' ');
        }
    }

    /// Gives false if the digits have run out, which ends the output.
    fn write_place(&mut self, keeps_zero: bool, out: &mut Vec<u8>) -> bool {
        let blank = self.place < self.blank_places;
        let zero_filled = self.zeros_from.is_some_and(|first| first <= self.place);
        let hidden_zero = self.hides_zero && self.next_digit == 0;
        let ends_at_point = self.last_kept.is_some_and(|last| self.digits[last] == b'.');
        if !self.sign_written && (!blank || zero_filled) && (!hidden_zero || ends_at_point) {
            self.sign_written = true;
            match (self.sign, self.negative) {
                (SignStyle::Placed | SignStyle::Trailing, _) => {}
                (SignStyle::Bracketed, true) => out.push(b'<'),
                (_, true) => out.push(b'-'),
                (SignStyle::Leading, false) => out.push(b'+'),
                (_, false) => self.pad(out),
            }
        }
        self.after_digit = false;
        let digit = if blank { zero_filled.then_some(b'0') } else { self.digits.get(self.next_digit).copied() };
        match digit {
            None if blank => self.pad(out),
            Some(b'.') => out.push(b'.'),
            _ if !blank && !keeps_zero && self.last_kept.is_some_and(|last| self.next_digit > last) => {}
            None => return false,
            Some(zero) if hidden_zero && ends_at_point => out.push(zero),
            Some(_) if hidden_zero => self.pad(out),
            Some(digit) => {
                out.push(digit);
                self.after_digit = true;
            }
        }
        self.write_trailing_sign(!blank, out);
        true
    }

    fn write_trailing_sign(&mut self, took_digit: bool, out: &mut Vec<u8>) {
        let was_last_kept = took_digit && self.last_kept == Some(self.next_digit);
        self.next_digit += usize::from(took_digit);
        self.place += 1;
        if self.last_kept.map_or(self.place == self.end, |_| was_last_kept) {
            match self.sign {
                SignStyle::Bracketed => out.push(if self.negative { b'>' } else { b' ' }),
                SignStyle::Trailing => out.push(if self.negative { b'-' } else { b'+' }),
                _ => {}
            }
        }
    }
}
